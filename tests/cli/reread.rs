//! `--reread` gives stored history what the present readers and rules make of it.

use crate::support::histories::{WEB, growing};
use crate::support::story::Story;
use crate::support::*;

const MASK: &str = "[secrets]\nmask = ['motto']";
const REVEAL: &str = "[secrets]\nreveal = ['motto']";

fn journal_entries_read_again(sandbox: &Sandbox, kind: &str) -> usize {
    let database = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    let sql = "SELECT count(*) FROM journal WHERE note = 'read again' AND kind = ?";
    database.query_row(sql, [kind], |row| row.get(0)).unwrap()
}

fn with_mottos() -> (Bucket, Vec<String>) {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    let mut apply = |motto| bucket.apply(KEY, "runner@ci", state.put(WEB, json!({"id": "i-1", "motto": motto})));
    let ids = ["first words", "second words", "third words"].map(&mut apply).to_vec();
    (bucket, ids)
}

#[test]
fn what_was_masked_by_mistake_comes_back_where_the_source_still_has_it() {
    let (mut bucket, ids) = with_mottos();
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.write("tfhist.toml", MASK);
    sandbox.ok("ingest s3://states");
    let head = sandbox.json("verify").text("journal_head").to_owned();

    bucket.expire(&ids[0]);
    server.update(&bucket);
    sandbox.write("tfhist.toml", REVEAL);
    assert_eq!(sandbox.json("ingest").column("states", "read_again"), [0]);
    assert_eq!(sandbox.json("ingest --reread").column("states", "read_again"), [2]);

    let values = sandbox.json(&format!("trace {WEB} motto")).column("changes", "after");
    assert_eq!(values, [masked(), json!("second words"), json!("third words")]);
    assert_eq!(journal_entries_read_again(&sandbox, "version"), 2);
    sandbox.ok(&format!("verify --head {head}"));
}

#[test]
fn reading_again_with_nothing_to_gain_changes_no_answer() {
    let sandbox = Recording::named("eks-failed-upgrade").laid_out();
    sandbox.ok("ingest bucket");
    sandbox.ok("evidence add evidence");
    let (answers, findings) = (sandbox.answers(), sandbox.json("diagnose --all"));
    sandbox.ok("ingest bucket --reread");
    sandbox.run("evidence add evidence --reread").success().says("again");
    sandbox.assert_answers(&answers);
    assert_eq!(sandbox.json("diagnose --all")["findings"], findings["findings"]);
    sandbox.ok("verify");
}

#[test]
fn a_plan_that_was_masked_by_mistake_comes_back() {
    let mut story = Story::new(&[(WEB, json!({"id": "i-1", "motto": "first words"}))]);
    story.plan(&[(WEB, json!({"motto": "real words"}), json!({}))]);
    let sandbox = Sandbox::new();
    sandbox.write("tfhist.toml", MASK);
    story.load_into(&sandbox, "story");
    assert_eq!(sandbox.json("diagnose --all").column("findings", "real_value"), [masked()]);

    sandbox.write("tfhist.toml", REVEAL);
    sandbox.ok("ingest story/bucket --reread");
    sandbox.ok("evidence add story/evidence --reread");
    assert_eq!(sandbox.json("diagnose --all").column("findings", "real_value"), ["real words"]);
    assert!(journal_entries_read_again(&sandbox, "evidence") > 0);
    sandbox.ok("verify");
}

#[test]
fn other_bytes_in_the_source_never_replace_a_version_that_was_read() {
    let (mut bucket, ids) = growing(3);
    let sandbox = Sandbox::with(&bucket);
    let answers = sandbox.answers();
    let forged = String::from_utf8_lossy(bucket.body(&ids[1])).replace("i-1", "i-7");
    bucket.objects.iter_mut().find(|object| object.id == ids[1]).unwrap().body = Some(forged.as_bytes().into());
    bucket.export(&sandbox.path("bucket"));
    sandbox.run("ingest bucket --reread").exits(3).says("other bytes than were recorded");
    sandbox.assert_answers(&answers);
}
