//! Slips that would otherwise cost a database, leak a value or pass a check unseen.

use crate::support::*;

fn licensed() -> Sandbox {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.apply(
        KEY,
        "ana@laptop",
        state.put("app_server.main", json!({"id": "a-1", "settings": {"licence": "LIC-77"}})),
    );
    Sandbox::with(&bucket)
}

#[test]
fn nothing_is_handed_over_before_a_new_mask_rule_is_applied() {
    let sandbox = licensed();
    sandbox.write("tfhist.toml", "[secrets]\nmask = ['app_server.settings.licence', 'app_server.settings.license']");
    for command in ["report -o audit.md", "export latest --redacted", "backup copy.db"] {
        sandbox.run(command).exits(2).says("`tfhist redact`");
    }
    let redacted = sandbox.run("redact").success().says("app_server.settings.license matches no stored attribute");
    assert!(!redacted.stderr.contains("licence"), "{redacted}");
    assert!(!sandbox.ok("export latest --redacted").contains("LIC-77"));
}

#[test]
fn no_output_replaces_a_database() {
    let sandbox = licensed();
    sandbox.ok("backup copy.db");
    for target in ["copy.db", "tfhist.db"] {
        sandbox.run(&format!("export latest -o {target}")).exits(2).says("is a database");
        sandbox.ok(&format!("verify --db {target}"));
    }
}

#[test]
fn a_history_with_no_versions_does_not_pass() {
    let sandbox = Recording::named("state-surgery").laid_out();
    sandbox.ok("ingest bucket --since 2030-01-01");
    sandbox.run("diagnose --fail-on high").exits(2).says("no version to look at");
}

#[test]
fn a_trail_from_another_time_is_no_coverage() {
    let sandbox = licensed();
    sandbox.ok(&format!("evidence add '{}'", fixture("incidents/healthy/evidence/cloudtrail.json").display()));
    sandbox.run("diagnose").says("The CloudTrail is missing at 2026-03-02").says("Where CloudTrail is missing");
}

#[test]
fn a_version_id_chooses_its_state() {
    let sandbox = Recording::named("state-surgery").ingested();
    assert_eq!(sandbox.json("diff 33aba0a8")["changes"][0]["state"], "env:/staging/app/terraform.tfstate");
}

#[test]
fn the_folder_above_a_bucket_export_is_not_read_as_loose_files() {
    Recording::named("healthy").laid_out().run("ingest .").exits(2).says("holds a bucket export");
}

#[test]
fn a_wider_period_reads_a_trail_in_a_bucket_again() {
    let (mut bucket, trail) = (Bucket::new(), fixture("incidents/eks-failed-upgrade/evidence/cloudtrail.json"));
    bucket.now = "2027-01-01T00:00:00Z".parse().unwrap();
    bucket.put("trail/1.json", std::fs::read(trail).unwrap());
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    let kept = |since: &str| {
        sandbox.json(&format!("evidence add s3://states/trail/ --since {since}"))["cloudtrail_events"].clone()
    };
    assert_eq!([kept("2026-12-25T10:49:00Z"), kept("2026-12-01"), kept("2026-11-01")], [2, 11, 0]);
}

#[test]
fn a_log_with_a_damaged_line_or_bare_carriage_returns_does_not_pass_for_whole() {
    let sandbox = Recording::named("healthy").laid_out();
    let log = String::from_utf8(sandbox.read("evidence/004-20261225T110211Z-apply.jsonl")).unwrap();
    sandbox.write("damaged.jsonl", log.replace(r#""type":"apply_start"}"#, ""));
    sandbox.write("old-mac.jsonl", log.replace('\n', "\r"));
    assert_eq!(sandbox.json("evidence add damaged.jsonl").column("evidence", "outcome"), ["cut-short"]);
    sandbox.run("evidence add old-mac.jsonl").exits(2).says("end in CR alone");
}

#[test]
fn an_empty_name_removes_nothing_and_a_state_confines_what_does() {
    let sandbox = Recording::named("state-surgery").with_evidence();
    for command in ["forget ''", "evidence remove ''"] {
        sandbox.run(command).exits(2);
    }
    assert_eq!(sandbox.json("evidence remove '*' --state staging").list("removed").len(), 2);
}

#[test]
fn dropping_a_mask_rule_is_not_silent() {
    let sandbox = licensed();
    sandbox.write("tfhist.toml", "[secrets]\nmask = ['settings.licence']");
    sandbox.ok("redact");
    sandbox.write("tfhist.toml", "[secrets]");
    sandbox.run("ingest --quiet").success().says("no longer has the mask rule settings.licence");
}

#[test]
fn a_quiet_check_speaks_up_when_it_cannot_read() {
    let mut bucket = Bucket::new();
    bucket.put(KEY, "{");
    Sandbox::with(&bucket).run("diagnose --quiet --fail-on low").exits(2).says("no version could be read");
    bucket.write(KEY, &mut State::new());
    bucket.put(KEY, "{");
    Sandbox::with(&bucket).run("diagnose --quiet --fail-on low").success().says("is unreadable");
}

#[test]
fn a_value_is_not_held_while_the_state_is_deleted() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    let first = bucket.write(KEY, state.put("aws_vpc.main", json!({"id": "vpc-1"})));
    let (deleted, back) = (bucket.delete(KEY), bucket.write(KEY, &mut state));
    let found = Sandbox::with(&bucket).json("search vpc-1");
    assert_eq!(found.column("matches", "from_version_id"), [first, back]);
    assert_eq!(found.column("matches", "until_version_id"), [json!(deleted), Value::Null]);
}

#[test]
fn a_limit_does_not_change_how_often_a_value_changed() {
    let sandbox = Recording::named("eks-failed-upgrade").ingested();
    sandbox.run("trace aws_eks_cluster.main version --limit 1").says("Changed 5 times in 10 versions");
}
