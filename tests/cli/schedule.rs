//! Unattended runs: the config, exit statuses, acknowledgements and ignore rules.

use crate::support::histories::{WEB, grow, growing};
use crate::support::*;

fn deleted_state() -> Bucket {
    let (mut bucket, _) = growing(2);
    bucket.delete(KEY);
    bucket
}

#[test]
fn each_source_has_its_own_access_and_filters() {
    let (mut bucket, sandbox) = (Bucket::new(), Sandbox::new());
    for key in ["prod/a.tfstate", "prod/b.tfstate", "test/a.tfstate"] {
        grow(&mut bucket, key, 1);
    }
    let servers = [ObjectStore::s3(&bucket), ObjectStore::s3(&growing(2).0)];
    let [first, second] = servers.each_ref().map(ObjectStore::endpoint);
    sandbox.write(".aws/credentials", "[other]\naws_access_key_id = other-key\naws_secret_access_key = x\n");
    let config = format!(
        "db = 'estate.db'
         [[source]]
         url = 's3://states'
         endpoint = '{first}'
         include = ['prod/*']
         exclude = ['*/b.*']
         [[source]]
         url = 's3://states/{KEY}'
         endpoint = '{second}'
         name = 'payments'
         profile = 'other'
         region = 'eu-west-3'"
    );
    sandbox.write("tfhist.toml", config);
    assert_eq!(sandbox.json("ingest").column("states", "state"), ["prod/a.tfstate", "payments"]);
    assert!(sandbox.path("estate.db").exists() && !sandbox.path("tfhist.db").exists());
    for (server, is_other) in servers.iter().zip([false, true]) {
        for request in server.take_requests() {
            assert_eq!([request.is_signed_with("other-key"), request.is_signed_with("eu-west-3")], [is_other; 2]);
        }
    }
}

#[test]
fn the_database_is_named_by_flag_then_environment_then_config() {
    let mut sandbox = Sandbox::new();
    sandbox.write("etc/job.toml", "db = 'configured.db'");
    sandbox.run("log --config etc/job.toml").exits(2).says("configured.db");
    sandbox.set("TFHIST_DB", "environment.db").run("log --config etc/job.toml").exits(2).says("environment.db");
    sandbox.run("log --config etc/job.toml --db flag.db").exits(2).says("flag.db");
    sandbox.run("log --config absent.toml").exits(2).says("absent.toml");
}

#[test]
fn an_unknown_key_in_the_config_is_an_error() {
    for table in ["", "[[source]]\nurl = 'bucket'", "[secrets]", "[[ignore]]\nreason = 'churn'\nkind = 'flapping'"] {
        let sandbox = Sandbox::new();
        sandbox.write("tfhist.toml", format!("{table}\nmistyped = 'x'\n"));
        sandbox.run("ingest").exits(2).says("mistyped");
    }
}

#[test]
fn one_failing_source_does_not_stop_the_rest() {
    let server = ObjectStore::s3(&growing(2).0);
    let sandbox = server.sandbox();
    sandbox.write("tfhist.toml", "[[source]]\nurl = 's3://absent'\n[[source]]\nurl = 's3://states'");
    let summary = sandbox.run("ingest --format json").exits(3).json();
    assert_eq!(summary.column("states", "versions"), [2]);
    assert!(summary["warnings"].to_string().contains("s3://absent"), "{summary:#}");
    sandbox.run("ingest s3://absent").exits(2);
}

#[test]
fn output_is_plain_off_a_terminal_and_silent_on_request() {
    let sandbox = Sandbox::new();
    let ingest = sandbox.ingest(&growing(2).0).success().says(KEY);
    assert!(!ingest.to_string().contains(['\x1b', '\r']), "{ingest}");
    assert_eq!(sandbox.run("ingest --quiet").success().stderr, "");
}

#[test]
fn an_unversioned_bucket_gains_a_history_and_a_warning() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.is_versioned = false;
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    for sizes in [&[1][..], &[], &[2, 3], &[4]] {
        for size in sizes {
            bucket.apply(KEY, "runner@ci", state.put(WEB, json!({"id": "i-1", "size": size})));
        }
        server.update(&bucket);
        sandbox.run("ingest s3://states").success().says("writes between ingests are lost");
    }
    let trace = sandbox.json("trace aws_instance.web size");
    assert_eq!(trace.column("changes", "after"), [1, 3, 4]);
    assert_eq!(trace.column("changes", "after_gap"), [false, true, false]);
    sandbox.ok("verify --source");
}

#[test]
fn stale_catches_a_job_that_has_stopped() {
    let sandbox = Sandbox::with(&growing(1).0);
    sandbox.ok("states --stale 1d");
    let database = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    database.execute("UPDATE states SET last_ingest = last_ingest - 2 * 86400000", []).unwrap();
    sandbox.run("states --stale 1d").exits(1).says(KEY);
    sandbox.ok("ingest");
    sandbox.ok("states --stale 1d");
}

#[test]
fn an_acknowledgement_turns_the_job_green_until_it_is_undone() {
    let sandbox = Sandbox::with(&deleted_state());
    let red = sandbox.run("diagnose --fail-on medium --format json").exits(1).json();
    let id = red["findings"][0].text("id");
    sandbox.run(&format!("ack {id}")).exits(2).says("--note");
    sandbox.run("ack 0123456789 --note x").exits(2).says("tfhist diagnose");

    sandbox.ok(&format!("ack {id} --note 'retired in March' --by ana"));
    sandbox.ok("ingest");
    sandbox.run("diagnose --fail-on low --all").success().says("retired in March");
    assert_eq!(
        sandbox.rows("SELECT finding_id, actor, note FROM v1_acknowledgements"),
        [json!([id, "ana", "retired in March"])]
    );

    sandbox.ok(&format!("ack {id} --undo"));
    sandbox.run("diagnose --fail-on medium").exits(1);
    sandbox.ok("verify");
}

#[test]
fn an_acknowledgement_stays_when_confidence_rises() {
    let sandbox = Recording::named("eks-failed-upgrade").ingested();
    sandbox.ok("evidence add evidence/005-20261225T104626Z.plan.json evidence/006-20261225T104640Z-apply.jsonl");
    let id = sandbox.json("diagnose")["findings"][0].text("id").to_owned();
    let standing = || {
        let findings = sandbox.json("diagnose");
        let finding = findings.entry("findings", "id", &id);
        json!([finding["confidence"], finding["acknowledged"]])
    };
    sandbox.ok(&format!("ack {id} --note 'probably harmless'"));
    assert_eq!(standing(), json!(["likely", true]));
    sandbox.ok("evidence add evidence/cloudtrail.json");
    assert_eq!(standing(), json!(["confirmed", true]));
}

#[test]
fn a_resolved_finding_turns_the_job_green() {
    let mut bucket = deleted_state();
    let sandbox = Sandbox::with(&bucket);
    sandbox.run("diagnose --fail-on medium").exits(1);
    let last_good = bucket.state_versions().filter_map(|version| version.body.clone()).last().unwrap();
    bucket.put(KEY, last_good);
    sandbox.ingest(&bucket).success();
    assert_eq!(sandbox.json("diagnose --fail-on low").column("findings", "status"), ["resolved"]);
}

#[test]
fn ignore_rules_silence_only_what_they_name_and_are_counted() {
    let recording = Recording::named("flapping-order");
    let (sandbox, expected) = (recording.ingested(), &recording.truth["expected_findings"][0]);
    let diagnose = |rule: &str| {
        sandbox.write("tfhist.toml", format!("[[ignore]]\nreason = 'expected churn'\n{rule}"));
        sandbox.json("diagnose")
    };
    for (field, value) in [("state", "key"), ("address", "address"), ("attribute", "attribute"), ("kind", "kind")] {
        let silenced = diagnose(&format!("{field} = {}", expected[value]));
        assert_eq!(silenced["findings"], json!([]), "{field}");
        assert_eq!(silenced["coverage"]["ignored_findings"], 1);
        let other = if field == "kind" { "rollback" } else { "other.name" };
        assert_eq!(diagnose(&format!("{field} = '{other}'")).list("findings").len(), 1, "{field}");
    }
    sandbox.write("tfhist.toml", "[[ignore]]\nkind = 'flapping'");
    sandbox.run("diagnose").exits(2).says("reason");
}
