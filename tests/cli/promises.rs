//! The public interface, pinned: a released database, each command's JSON, the views and the exit statuses.
//!
//! A snapshot may gain fields and lose none. `INSTA_UPDATE=always cargo test promises` accepts additions.

use std::fs;

use crate::support::histories::WEB;
use crate::support::*;

const FIXTURE: &str = "format-1.db";
const EKS: &str = "platform/eks/terraform.tfstate";

/// A recorded incident, and a small state with a secret, a move, an unreadable version and a deletion.
pub fn bucket() -> Bucket {
    let (mut bucket, mut state) = (Recording::named("eks-failed-upgrade").bucket, State::new());
    bucket.now = "2026-03-02T09:00:00Z".parse().unwrap();
    state.put(WEB, json!({"id": "i-1", "size": 1, "password": "first-throwaway"})).output("url", "a.example", false);
    bucket.apply(KEY, "ana@laptop", &mut state);
    bucket.apply(KEY, "runner@ci", state.set(WEB, "size", 2).set(WEB, "password", "second-throwaway"));
    bucket.apply(KEY, "ana@laptop", state.rename(WEB, "aws_instance.app"));
    bucket.put(KEY, "not JSON");
    bucket.delete(KEY);
    bucket
}

/// What the fixture was made by.
fn made_today(server: &ObjectStore) -> Sandbox {
    let mut sandbox = Recording::named("eks-failed-upgrade").laid_out();
    sandbox.set("AWS_ENDPOINT_URL", &server.endpoint()).set("TFHIST_SEAL_KEY", SEAL_KEY).ok("ingest s3://states");
    for file in [
        "005-20261225T104626Z.plan.json",
        "006-20261225T104640Z-apply.jsonl",
        "011-20261225T104720Z-plan.log",
        "cloudtrail.json",
    ] {
        sandbox.ok(&format!("evidence add evidence/{file}"));
    }
    let findings = sandbox.json("diagnose");
    sandbox
        .ok(&format!("ack {} --by ana --note retired", findings.entry("findings", "kind", "state-deleted").text("id")));
    sandbox
}

#[test]
fn a_format_1_database_answers_as_a_new_one_does() {
    let today = made_today(&ObjectStore::s3(&bucket()));
    today.keep_database_as(FIXTURE);
    let released = Sandbox::with_database(FIXTURE);
    released.assert_answers(&today.answers());
    for field in ["id", "kind", "confidence", "first_bad_version_id", "acknowledged"] {
        let [then, now] = [&released, &today].map(|sandbox| sandbox.json("diagnose --all").column("findings", field));
        assert_eq!(then, now);
    }
}

fn format_of(sandbox: &Sandbox) -> u32 {
    u32::from_be_bytes(sandbox.read("tfhist.db")[60..64].try_into().unwrap())
}

#[test]
fn a_format_1_database_keeps_its_findings_and_acknowledgement_when_it_is_migrated() {
    for first_write in ["redact", "verify --repair", "ack e830810935 --by sam --note seen"] {
        let sandbox = Sandbox::with_database(FIXTURE);
        let before = sandbox.json("diagnose");
        assert_eq!(before.column("findings", "id"), ["511f10cb3b", "e830810935", "7bf3527fa1"]);
        assert_eq!(before.entry("findings", "kind", "state-deleted")["acknowledgement"]["by"], "ana");
        let head = sandbox.json("verify").text("journal_head").to_owned();
        sandbox.answers();
        assert_eq!(sandbox.read("tfhist.db"), fs::read(fixture(FIXTURE)).unwrap(), "reading changed the file");

        sandbox.ok(first_write);
        assert_eq!(format_of(&sandbox), 3);
        if first_write.starts_with("ack") {
            sandbox.ok("ack e830810935 --undo --by sam");
        }
        let mut after = sandbox.json("diagnose");
        // Format 1 did not keep this, so it is null until a command stores the diagnosis.
        for finding in after["findings"].as_array_mut().unwrap() {
            finding["first_seen"].take();
        }
        assert_eq!(after, before, "after {first_write}");
        sandbox.ok(&format!("verify --head {head}"));
    }
}

#[test]
fn an_acknowledgement_of_format_1_does_not_lapse_because_the_rules_are_surer() {
    let sandbox = Sandbox::with_database(FIXTURE);
    let database = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    database.execute("UPDATE acknowledgements SET confidence = 'likely'", []).unwrap();
    drop(database);
    for _before_and_after_migration in 0..2 {
        let diagnosis = sandbox.json("diagnose");
        let finding = diagnosis.entry("findings", "kind", "state-deleted");
        assert_eq!((&finding["confidence"], &finding["acknowledged"]), (&json!("confirmed"), &json!(true)));
        sandbox.ok("redact");
    }
}

#[test]
fn a_read_only_copy_of_format_1_answers() {
    let sandbox = Sandbox::with_database(FIXTURE);
    let mut permissions = fs::metadata(sandbox.path("tfhist.db")).unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(sandbox.path("tfhist.db"), permissions).unwrap();
    assert_eq!(sandbox.json("diagnose"), Sandbox::with_database(FIXTURE).json("diagnose"));
}

#[test]
fn a_log_that_an_older_reader_stored_is_read_again_when_it_is_added_again() {
    let (sandbox, log) = (Sandbox::with_database(FIXTURE), "011-20261225T104720Z-plan.log");
    let file = fixture("incidents/eks-failed-upgrade/evidence").join(log);
    let ids = sandbox.json("diagnose").column("findings", "id");
    sandbox.run(&format!("evidence add '{}'", file.display())).success().says("Added 1 file");
    sandbox.run(&format!("evidence add '{}'", file.display())).success().says("1 known already");
    assert_eq!(sandbox.json("diagnose").column("findings", "id"), ids);
    sandbox.ok("verify");
}

#[test]
fn a_format_1_database_gives_its_originals_and_can_grow() {
    let (mut bucket, mut sandbox) = (bucket(), Sandbox::with_database(FIXTURE));
    for version in bucket.state_versions().filter(|version| version.body.is_some()) {
        assert_eq!(
            sandbox.ok(&format!("export {} --state {}", version.id, version.key)).as_bytes(),
            bucket.body(&version.id)
        );
    }
    let head = sandbox.json("verify").text("journal_head").to_owned();

    // Fingerprints stored then must still recognise a copy of a secret now.
    bucket.put(KEY, State::new().put(WEB, json!({"id": "i-2", "note": "was first-throwaway"})).bytes());
    let server = ObjectStore::s3(&bucket);
    sandbox.set("AWS_ENDPOINT_URL", &server.endpoint());
    assert_eq!(sandbox.json("ingest").column("states", "new_versions"), [0, 1]);
    sandbox.ok(&format!("verify --source --head {head}"));
    sandbox.assert_database_hides(&["throwaway"]);
}

#[test]
fn a_version_that_format_1_stored_as_unreadable_is_downloaded_once_more() {
    let mut bucket = bucket();
    let server = ObjectStore::s3(&bucket);
    let broken =
        bucket.state_versions().find(|version| version.body.as_deref() == Some(b"not JSON")).unwrap().id.clone();
    let mut sandbox = Sandbox::with_database(FIXTURE);
    sandbox.set("AWS_ENDPOINT_URL", &server.endpoint());
    for expected in [vec![broken.clone()], Vec::new()] {
        assert_eq!(sandbox.json("ingest")["warnings"], json!([]));
        assert_eq!(server.take_downloads(), expected);
    }

    // As if release 1 had been handed a proxy's page, while the bucket had a state all along.
    let mut state = State::new();
    let whole = state.put(WEB, json!({"id": "i-1", "size": 3})).bytes();
    bucket.replace_body(&broken, &whole);
    server.update(&bucket);
    let mut sandbox = Sandbox::with_database(FIXTURE);
    let head = sandbox.json("verify").text("journal_head").to_owned();
    sandbox.set("AWS_ENDPOINT_URL", &server.endpoint()).ok("ingest");
    assert_eq!(sandbox.json("log --state prod").entry("versions", "version_id", &broken)["status"], "ok");
    assert_eq!(sandbox.ok(&format!("export {broken}")).as_bytes(), whole);
    sandbox.ok(&format!("verify --head {head}"));
}

/// Blanks sentences, which may be reworded, and what differs from run to run.
fn steadied(json: &mut Value) {
    const UNSTEADY: [&str; 15] = [
        "first_seen",
        "summary",
        "title",
        "effect",
        "would_settle",
        "advice",
        "next",
        "note",
        "reason",
        "detail",
        "message",
        "repair",
        "journal_head",
        "last_ingest",
        "as_of",
    ];
    match json {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| match value {
            Value::String(text) if UNSTEADY.contains(&name.as_str()) => *text = "…".into(),
            Value::Array(warnings) if name == "warnings" => warnings.fill("…".into()),
            _ => steadied(value),
        }),
        Value::Array(items) => items.iter_mut().for_each(steadied),
        _ => {}
    }
}

#[test]
fn the_json_of_each_command() {
    let server = ObjectStore::s3(&bucket());
    let mut sandbox = Sandbox::with_database(FIXTURE);
    sandbox.set("AWS_ENDPOINT_URL", &server.endpoint()).write("apply.log", format!("{WEB}: Modifying... [id=i-1]\n"));
    let finding = sandbox.json("diagnose").entry("findings", "kind", "state-deleted").text("id").to_owned();
    for (name, line) in [
        ("states", "states"),
        ("status", "status"),
        ("log", "log --state prod"),
        ("show", "show --state prod --at 3"),
        ("diff", "diff --state prod 1 3"),
        ("trace", "trace aws_instance.app password"),
        (
            "trace_events",
            "trace aws_eks_cluster.main version --since 2026-12-25T10:46:20Z --until 2026-12-25T10:48:00Z",
        ),
        ("blame", "blame aws_instance.app --at 3"),
        ("search", "search i-1 --state prod"),
        ("evidence_list", "evidence list"),
        ("diagnose", "diagnose"),
        ("diagnose_actual", "diagnose aws_instance.app size --actual 1"),
        ("export", "export 3 --state prod -o copy.tfstate"),
        ("recover", &format!("recover {finding}")),
        ("recover_file", "recover --to 3 --state prod -o imports.tf"),
        ("verify", "verify"),
        ("sql", "sql 'SELECT state, versions FROM v1_states'"),
        ("backup", "backup copy.db"),
        ("ingest", "ingest"),
        ("evidence_add", "evidence add apply.log"),
        ("evidence_remove", "evidence remove apply.log"),
        ("ack", &format!("ack {finding} --undo --by ana")),
        ("redact", "redact"),
        ("forget", &format!("forget {EKS} --yes")),
    ] {
        if name == "ingest" {
            // The first one after an upgrade also downloads what was stored as unreadable.
            sandbox.ok(line);
        }
        let mut json = sandbox.json(line);
        steadied(&mut json);
        insta::assert_snapshot!(name, format!("{json:#}"), line);
    }
}

#[test]
fn the_columns_of_each_view() {
    let sandbox = Sandbox::with_database(FIXTURE);
    let describe = |view: &Value| {
        let name = view[0].as_str().unwrap();
        let result = sandbox.json(&format!("sql 'SELECT * FROM {name}'"));
        assert!(!result.list("rows").is_empty(), "the fixture leaves {name} empty");
        format!("{name}: {}\n", result["columns"])
    };
    let views = sandbox.rows("SELECT name FROM sqlite_schema WHERE type = 'view' ORDER BY name");
    insta::assert_snapshot!("views", views.iter().map(describe).collect::<String>());
}

#[test]
fn exit_statuses() {
    let sandbox = Sandbox::with_database(FIXTURE);
    Recording::named("opentofu-encrypted").bucket.export(&sandbox.path("encrypted"));
    let status = |line: &str| format!("{} {line}\n", sandbox.run(line).status.unwrap());
    let statuses = [
        "diagnose",
        "diagnose --fail-on low --state prod",
        "diff 1 2 --state prod",
        "search nothing-holds-this",
        "states --stale 36500d",
        "verify",
        "diff 1 2 --state prod --exit-code",
        "verify --head 0000000000000000",
        "log --no-such-flag",
        "log --db absent.db",
        "show aws_instance.absent",
        "ingest absent",
        "ingest encrypted",
        "ingest encrypted",
    ];
    insta::assert_snapshot!("exit_statuses", statuses.map(status).concat());
}
