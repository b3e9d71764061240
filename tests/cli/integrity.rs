//! `verify` on databases that were damaged on purpose, `backup` and `forget`.

use rusqlite::Connection;

use crate::support::histories::{WEB, eventful, grow, growing};
use crate::support::*;

/// Something of everything that the record can hold.
fn full_database() -> Vec<u8> {
    let mut sandbox = Recording::named("eks-failed-upgrade").laid_out();
    sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY).ok("ingest bucket");
    sandbox.ok("evidence add evidence");
    sandbox.ok(&format!("ack {} --note seen", sandbox.json("diagnose")["findings"][0].text("id")));
    sandbox.read("tfhist.db")
}

fn damaged(database: &[u8], sql: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY).write("tfhist.db", database);
    let connection = Connection::open(sandbox.path("tfhist.db")).unwrap();
    connection.execute_batch(&format!("PRAGMA foreign_keys = OFF; {sql}")).unwrap();
    sandbox
}

fn is_caught(sandbox: &Sandbox) -> bool {
    let output = sandbox.run("verify --format json");
    output.status == Some(1) && output.json()["ok"] == false && !output.json().list("faults").is_empty()
}

#[test]
fn damage_to_the_record_is_found_and_no_repair_hides_it() {
    let database = full_database();
    assert_eq!(damaged(&database, "").json("verify")["ok"], true);
    let mut missed = Vec::new();
    for sql in [
        "DROP INDEX versions_in_order",
        "DROP TABLE locks",
        "DROP VIEW v1_locks; CREATE VIEW v1_locks AS SELECT 1",
        "UPDATE states SET key = 'other'",
        "UPDATE states SET alias = 'staging'",
        "UPDATE versions SET time_basis = 'snapshot' WHERE position = 3",
        "DELETE FROM originals WHERE version = (SELECT max(version) FROM originals)",
        "UPDATE evidence SET started = started + 60000 WHERE id = 6",
        "UPDATE evidence_files SET events = 0 WHERE events > 0",
        "UPDATE versions SET time = time + 1000 WHERE position = 3",
        "UPDATE versions SET sha256 = randomblob(32) WHERE position = 3",
        "UPDATE versions SET status = 'nonsense' WHERE position = 3",
        "UPDATE versions SET position = 7 - position WHERE position IN (3, 4)",
        "DELETE FROM versions WHERE position = 3",
        "UPDATE objects SET address = 'aws_eks_cluster.other' WHERE address = 'aws_eks_cluster.main'",
        "UPDATE bodies SET data = x'00' WHERE id = 1",
        "UPDATE bodies SET digest = randomblob(16) WHERE id = 1",
        "UPDATE bodies SET tainted = 1 WHERE id = 1",
        "UPDATE bodies SET (data, base) = (SELECT data, base FROM bodies WHERE id = 1) WHERE id = (SELECT max(id) FROM bodies)",
        "DELETE FROM bodies WHERE id = 2",
        "DELETE FROM revisions WHERE version = 4",
        "UPDATE originals SET data = randomblob(100) WHERE version = 4",
        "DELETE FROM originals WHERE version = 4",
        "UPDATE locks SET who = 'someone@else' WHERE id = 1",
        "DELETE FROM locks WHERE id = 2",
        "UPDATE evidence SET data = (SELECT data FROM evidence WHERE id = 2) WHERE id = 1",
        "DELETE FROM evidence WHERE id = 6",
        "DELETE FROM event_packs",
        "UPDATE acknowledgements SET who = 'someone else'",
        "DELETE FROM acknowledgements",
        "UPDATE journal SET time = time + 1 WHERE id = 5",
        "DELETE FROM journal WHERE id = 5",
        "DELETE FROM journal WHERE id = (SELECT max(id) FROM journal)",
    ] {
        let sandbox = damaged(&database, sql);
        let before = is_caught(&sandbox);
        let repair = sandbox.run("verify --repair").status;
        // Definitions are no part of the record, so a repair may restore them.
        if !before
            || !(sql.starts_with("DROP INDEX")
                || sql.starts_with("DROP VIEW")
                || (repair == Some(1) && is_caught(&sandbox)))
        {
            missed.push(sql);
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn what_an_older_edition_derived_is_no_damage_and_is_rebuilt_by_the_next_write() {
    let database = full_database();
    let intact = damaged(&database, "");
    let outdated = damaged(
        &database,
        "DELETE FROM changes WHERE version = 4; DELETE FROM event_names; DELETE FROM event_spans;
         UPDATE versions SET actor = 'someone@else';
         INSERT OR REPLACE INTO derivations VALUES ('changes', 0), ('matches', 0), ('event-names', 0), ('event-spans', 0)",
    );
    outdated.ok("verify");
    outdated.ok("redact");
    outdated.assert_answers(&intact.answers());
    assert_eq!(outdated.json("diagnose --all"), intact.json("diagnose --all"));
}

#[test]
fn damage_to_derived_tables_names_the_repair_which_mends_it() {
    let database = full_database();
    let intact = damaged(&database, "");
    let (answers, findings) = (intact.answers(), intact.json("diagnose --all"));
    let mut missed = Vec::new();
    for sql in [
        "DELETE FROM changes WHERE version = 4",
        "UPDATE changes SET after = '\"1.99\"' WHERE attribute = 'version'",
        "UPDATE changes SET action = 'nonsense' WHERE version = 4",
        "INSERT INTO changes SELECT object, 1, 99, action, attribute, before, after, noise, NULL, NULL FROM changes WHERE version = 4 LIMIT 1",
        "UPDATE versions SET actor = 'someone@else' WHERE position = 3",
        "UPDATE versions SET removed = 9 WHERE position = 3",
        "UPDATE versions SET resources = 99 WHERE position = 3",
        "UPDATE versions SET after_gap = 1 WHERE position = 3",
        "UPDATE objects SET head = NULL",
        "DELETE FROM names",
        "DELETE FROM event_names",
        "UPDATE event_spans SET account = '000000000000'",
        "UPDATE evidence SET state = NULL WHERE id = 6",
    ] {
        let sandbox = damaged(&database, sql);
        let output = sandbox.run("verify");
        if output.status != Some(1) || !output.to_string().contains("verify --repair") {
            missed.push(sql);
        }
        sandbox.ok("verify --repair");
        sandbox.assert_answers(&answers);
        assert_eq!(sandbox.json("diagnose --all")["findings"], findings["findings"]);
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn a_deletion_moved_to_another_place_in_history_is_found() {
    let (mut bucket, _) = growing(2);
    bucket.delete(KEY);
    let sql = "UPDATE versions SET position = 3 - position WHERE position > 0";
    let sandbox = damaged(&Sandbox::with(&bucket).read("tfhist.db"), sql);
    sandbox.run("verify --repair").exits(1).says("order of the versions");
}

#[test]
fn a_forged_actor_cannot_pass_quietly_as_an_unfinished_ingest() {
    let sql = "UPDATE versions SET actor = 'someone@else'; UPDATE states SET unsettled = 1";
    let sandbox = damaged(&Sandbox::with(&growing(1).0).read("tfhist.db"), sql);
    sandbox.run("verify").says("actors").says("not checked");
    assert_eq!(sandbox.json("verify --repair")["warnings"], json!([]));
    assert_eq!(sandbox.json("log").column("versions", "actor"), ["runner@ci"]);
}

#[test]
fn a_torn_file_is_a_fault() {
    let database = full_database();
    let mut overwritten = database.clone();
    overwritten[database.len() / 2..][..16384].fill(0x55);
    for bytes in [&overwritten, &database[..database.len() / 2]] {
        let sandbox = Sandbox::new();
        sandbox.write("tfhist.db", bytes);
        sandbox.run("verify").exits(1).says("backup");
    }
}

#[test]
fn a_foreign_or_newer_database_is_refused_untouched() {
    let ours = Sandbox::with(&growing(1).0).read("tfhist.db");
    let text = Sandbox::new();
    text.write("tfhist.db", "not a database at all, but long enough to look like one");
    for (sandbox, cause) in [
        (text, "not a tfhist database"),
        (damaged(&[], "CREATE TABLE theirs (x)"), "not a tfhist database"),
        (damaged(&ours, "PRAGMA user_version = 99"), "upgrade tfhist"),
    ] {
        let before = sandbox.read("tfhist.db");
        sandbox.run("log").exits(2).says(cause);
        sandbox.ingest(&growing(2).0).exits(2).says(cause);
        assert!(sandbox.read("tfhist.db") == before);
    }
}

#[test]
fn a_head_proves_that_the_database_only_grew() {
    let (bucket, ids) = growing(3);
    let sandbox = Sandbox::with(&growing(2).0);
    let head = || sandbox.json("verify").text("journal_head").to_owned();
    let early = head();
    sandbox.ok("backup early.db");
    sandbox.ingest(&bucket).success();
    sandbox.ok(&format!("verify --head {early}"));
    sandbox.run(&format!("verify --db early.db --head {}", head())).exits(1);
    sandbox.run("verify --head ''").exits(2);

    let mut censored = bucket.clone();
    censored.expire(&ids[0]);
    Sandbox::with(&censored).run(&format!("verify --head {early}")).exits(1);
}

#[test]
fn against_the_source_expiry_is_reported_and_alteration_fails() {
    let (mut bucket, ids) = growing(3);
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    bucket.expire(&ids[0]);
    server.update(&bucket);
    sandbox.run("verify --source").success().says("expired");
    sandbox.ok("ingest");
    assert_eq!(sandbox.statuses(), ["ok"; 3]);

    server.inject_at(&ids[1], |answer| answer.with_body(<[u8]>::to_ascii_uppercase));
    sandbox.run("verify --source").exits(1).says(&ids[1][..8]);
    sandbox.ok("verify");
}

#[test]
fn a_backup_answers_as_the_original_does() {
    let mut bucket = Bucket::new();
    eventful(&mut bucket, KEY, 3, 10);
    let mut sandbox = Sandbox::with(&bucket);
    let (answers, head) = (sandbox.answers(), sandbox.json("verify")["journal_head"].clone());
    sandbox.run("backup tfhist.db").exits(2);
    sandbox.ok("backup copy.db");
    sandbox.set("TFHIST_DB", "copy.db").assert_answers(&answers);
    assert_eq!(sandbox.json("verify")["journal_head"], head);
}

#[test]
fn forget_leaves_no_content_and_keeps_the_chain() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    grow(&mut bucket, "kept.tfstate", 2);
    let kept = Sandbox::with(&bucket).answers();
    bucket.apply("gone.tfstate", "gone@laptop", state.put(WEB, json!({"id": "i-forgotten"})));
    let mut sandbox = Sandbox::new();
    sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY).ingest(&bucket).success();
    let head = sandbox.json("verify").text("journal_head").to_owned();

    sandbox.ok("forget gone --yes");
    sandbox.assert_answers(&kept);
    sandbox.assert_database_hides(&["i-forgotten", "gone@laptop"]);
    sandbox.ok(&format!("verify --head {head}"));

    sandbox.ok("ingest bucket");
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
}

#[test]
fn removed_evidence_leaves_the_database_as_it_was() {
    let recording = Recording::named("eks-failed-upgrade");
    let sandbox = recording.ingested();
    let before = sandbox.answers();
    for file in ["evidence/006-20261225T104640Z-apply.jsonl", "evidence/cloudtrail.json"] {
        sandbox.ok(&format!("evidence add {file}"));
        sandbox.ok(&format!("evidence remove {file}"));
    }
    sandbox.assert_answers(&before);
    sandbox.assert_database_hides(&["Free IPs"]);
}
