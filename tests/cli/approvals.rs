//! The auditor's questions: was every change approved, and has anything left the database?

use crate::support::story::{Step, Story};
use crate::support::*;

const GROUP: &str = "aws_cloudwatch_log_group.app";

/// Five applies after the first, with no lock files, and a change in the console.
pub fn applies_of_each_kind() -> Sandbox {
    let mut story = Story::at(KEY, false, &[(GROUP, json!({"id": "/app", "name": "/app", "retention_in_days": 1}))]);
    let mut flags = Vec::new();
    for (days, own_flags) in [
        (3, "--commit aaaa1111 --actor alice --approved-by frank --pull-request https://git.example/pull/1"),
        (5, "--commit bbbb2222 --actor gina --approved-by gina"),
        (7, "--commit cccc3333 --actor hugo"),
    ] {
        story.bucket.wait(3600);
        story.apply(&[Step::Did("update", GROUP)], |state| _ = state.set(GROUP, "retention_in_days", days));
        flags.push((story.files.pop().unwrap(), own_flags));
    }
    story.bucket.wait(3600);
    story.bucket.apply(KEY, "lee@lee-laptop", story.state.set(GROUP, "retention_in_days", 14));
    story.console("logs", "PutRetentionPolicy", json!({"logGroupName": "/app", "retentionInDays": 90}));
    let sandbox = Sandbox::new();
    story.load_into(&sandbox, "story");
    for (number, ((_, log), own_flags)) in flags.into_iter().enumerate() {
        sandbox.write(&format!("{number}.jsonl"), log);
        sandbox.ok(&format!("evidence add {number}.jsonl {own_flags}"));
    }
    sandbox
}

#[test]
fn a_report_has_one_row_for_each_apply_with_its_exceptions() {
    let sandbox = applies_of_each_kind();
    let report = sandbox.json("report -o -");
    assert_eq!(
        json!(report.column("applies", "exceptions")),
        json!([["no-evidence"], [], ["self-approved"], ["not-approved"], ["outside-ci"]])
    );
    assert_eq!(report["applies"][1]["pull_request"], "https://git.example/pull/1");
    let sum =
        "5 applies: 1 approved by another person, 1 not approved, 1 self-approved, 1 outside CI, 1 with no evidence.";
    sandbox.run("report -o - --format markdown").success().says(sum).says("dana");
    sandbox.ok("report -o applies.csv --applies");
    assert_eq!(String::from_utf8(sandbox.read("applies.csv")).unwrap().lines().count(), 6);
}

#[test]
fn nobody_is_accused_where_approvals_were_never_fetched() {
    let mut story = Story::at(KEY, false, &[(GROUP, json!({"id": "/app", "retention_in_days": 1}))]);
    story.apply(&[Step::Did("update", GROUP)], |state| _ = state.set(GROUP, "retention_in_days", 3));
    let (name, log) = story.files.pop().unwrap();
    let sandbox = story.sandbox();
    sandbox.write(&name, log);
    sandbox.ok(&format!("evidence add {name} --commit cccc3333 --actor hugo"));
    assert_eq!(sandbox.json("report -o -")["applies"][1]["exceptions"], json!([]));
    sandbox.run("report -o - --format markdown").says("Approvals were never fetched");
}

#[test]
fn a_commit_or_a_person_leads_to_what_they_did() {
    let sandbox = applies_of_each_kind();
    assert_eq!(sandbox.json("log --commit bbbb").column("versions", "serial"), [3]);
    for word in ["aaaa1111", "frank"] {
        assert_eq!(sandbox.json(&format!("search {word}")).column("run_matches", "value"), [word]);
    }
}

#[test]
fn what_left_the_database_is_listed() {
    let sandbox = applies_of_each_kind();
    Story::at("other.tfstate", false, &[("aws_vpc.main", json!({"id": "vpc-1"}))]).load_into(&sandbox, "other");
    let head = sandbox.json("verify").text("journal_head").to_owned();
    sandbox.ok("evidence remove 1.jsonl");
    sandbox.ok("forget other.tfstate");
    for question in [format!("verify --head {head}"), "report -o - --format markdown".into()] {
        let told = sandbox.run(&question).success().says("1.jsonl").says("other.tfstate");
        assert!(!told.stdout.contains("all recorded history"), "{told}");
    }
    assert_eq!(sandbox.json("report -o -").list("removals").len(), 2);
    assert!(!sandbox.rows("SELECT * FROM v1_journal WHERE action = 'removed'").is_empty());
}
