//! What Terraform does to itself, each beside its innocent twin, with lock files and without.

use chrono::{TimeDelta, Utc};

use crate::support::bucket::timestamp;
use crate::support::story::{CI, Step, Story};
use crate::support::*;

const OLD: &str = "aws_cloudwatch_log_group.old";
const NEW: &str = "aws_cloudwatch_log_group.new";
const GROUP: &str = "aws_security_group.web";
const RULE: &str = "aws_security_group_rule.https";

fn kinds(story: &Story) -> Vec<Value> {
    story.sandbox().json("diagnose").column("findings", "kind")
}

fn ways(sandbox: &Sandbox, finding: &Value) -> Vec<Value> {
    sandbox.json(&format!("recover {}", finding.text("id"))).column("ways", "kind")
}

fn log_group(uses_locks: bool) -> Story {
    let arn = "arn:aws:logs:us-east-1:123456789012:log-group:/app";
    Story::at(KEY, uses_locks, &[(OLD, json!({"id": "/app", "name": "/app", "arn": arn, "retention_in_days": 7}))])
}

#[test]
fn a_rename_deletes_its_own_object_only_if_the_deletion_comes_last() {
    for uses_locks in [true, false] {
        let mut story = log_group(uses_locks);
        story.apply(&[Step::Did("create", NEW), Step::Did("delete", OLD)], |state| _ = state.rename(OLD, NEW));
        let finding =
            story.finds(json!({"kind": "self-deleted", "address": NEW, "status": "open", "severity": "high"}));
        assert_eq!(ways(story.sandbox(), &finding), ["recreate"]);

        let mut twin = log_group(uses_locks);
        twin.apply(&[Step::Did("delete", OLD), Step::Did("create", NEW)], |state| _ = state.rename(OLD, NEW));
        assert!(kinds(&twin).is_empty());
    }
}

#[test]
fn cloudtrail_alone_shows_a_self_deletion_unless_the_calls_have_no_order() {
    for uses_locks in [true, false] {
        for (deleted_after, expected) in [(9, vec!["self-deleted"]), (8, vec![]), (7, vec![])] {
            let mut story = log_group(uses_locks);
            story.bucket.wait(3600);
            for name in ["CreateLogGroup", "DeleteLogGroup"] {
                story.call_in_next_run("logs", name, json!({"logGroupName": "/app"}), None);
            }
            story.records[1]["eventTime"] = timestamp(story.bucket.now + TimeDelta::seconds(deleted_after)).into();
            story.unlogged(|state| _ = state.rename(OLD, NEW));
            assert_eq!(kinds(&story), expected, "{uses_locks} {deleted_after}");
        }
    }
}

#[test]
fn a_group_that_removes_the_rule_of_another_resource_is_a_conflict() {
    let member =
        |port: u32| json!({"from_port": port, "to_port": port, "protocol": "tcp", "cidr_blocks": ["10.1.0.0/16"]});
    for uses_locks in [true, false] {
        for (removed, kept, expected) in [(443, 80, vec!["conflict"]), (80, 443, vec![])] {
            let mut rule = member(443);
            (rule["id"], rule["type"], rule["security_group_id"]) =
                ("sgrule-1".into(), "ingress".into(), "sg-0a1b2c3d".into());
            let group = json!({"id": "sg-0a1b2c3d", "ingress": [member(removed), member(kept)]});
            let mut story = Story::at(KEY, uses_locks, &[(GROUP, group), (RULE, rule)]);
            story.plan(&[(GROUP, json!({}), json!({"ingress": [member(kept)]}))]);
            story.apply_plan(&[Step::Did("update", GROUP)], |state| {
                _ = state.set(GROUP, "ingress", json!([member(kept)]))
            });
            assert_eq!(kinds(&story), expected);
            if let Some(finding) = story.findings().first() {
                assert_eq!(finding["addresses"], json!([GROUP, RULE]));
                assert!(ways(story.sandbox(), finding).contains(&json!("one-owner")));
            }
        }
    }
}

#[test]
fn a_state_has_a_stale_reference_until_it_follows_the_replacement() {
    const SUBNET: &str = "aws_subnet.private";
    const SERVER: &str = "aws_instance.app";
    let (old, new) = ("subnet-0a1b2c3d4e5f60001", "subnet-0a1b2c3d4e5f60002");
    for uses_locks in [true, false] {
        let mut network = Story::at("network.tfstate", uses_locks, &[(SUBNET, json!({"id": old}))]);
        let mut app =
            Story::at("app.tfstate", uses_locks, &[(SERVER, json!({"id": "i-0a1b2c3d4e5f60003", "subnet_id": old}))]);
        network.bucket.wait(3600);
        network.apply(&[Step::Did("delete", SUBNET), Step::Did("create", SUBNET)], |state| {
            _ = state.set(SUBNET, "id", new)
        });
        let sandbox = Sandbox::new();
        network.load_into(&sandbox, "network");
        app.load_into(&sandbox, "app");
        let found = sandbox.json("diagnose");
        let finding = found.entry("findings", "kind", "stale-reference");
        assert_eq!([&finding["address"], &finding["status"]], [SERVER, "open"]);
        assert!(ways(&sandbox, finding).contains(&json!("follow")));

        app.bucket.wait(3 * 86_400);
        app.apply(&[Step::Did("update", SERVER)], |state| _ = state.set(SERVER, "subnet_id", new));
        app.load_into(&sandbox, "app");
        assert_eq!(sandbox.json("status")["findings"], json!([]));
    }
}

#[test]
fn a_lock_is_stale_only_long_after_it_was_taken() {
    let locked_since = |age: TimeDelta| {
        let mut story = Story::since(Utc::now() - age, true, &[(OLD, json!({"id": "/app"}))]);
        story.bucket.lock(KEY, CI, "OperationTypeApply");
        story
    };
    assert!(kinds(&locked_since(TimeDelta::minutes(10))).is_empty());

    let mut story = locked_since(TimeDelta::days(2));
    let finding = story.finds(json!({"kind": "stale-lock", "status": "open"}));
    story.sandbox().run(&format!("recover {}", finding.text("id"))).success().says("force-unlock");
    story.bucket.wait(86_400);
    story.bucket.unlock(KEY);
    story.finds(json!({"id": finding["id"], "status": "resolved"}));
}

#[test]
fn a_fix_in_the_console_is_undone_by_the_apply_that_takes_it_back() {
    for uses_locks in [true, false] {
        let mut story = log_group(uses_locks);
        story.console("logs", "PutRetentionPolicy", json!({"logGroupName": "/app", "retentionInDays": 90}));
        story.plan(&[(OLD, json!({"retention_in_days": 90}), json!({"retention_in_days": 7}))]);
        story.apply_plan(&[Step::Did("update", OLD)], |_| ());
        let (name, log) = story.files.pop().unwrap();
        let sandbox = story.sandbox();
        sandbox.write(&name, log);
        sandbox.ok(&format!(
            "evidence add {name} --commit 7224f997 --actor alice --pull-request https://git.example/pull/7"
        ));
        let finding = story.finds(json!({"kind": "out-of-band", "status": "resolved", "caused_by": "dana"}));
        assert_eq!(finding["undone_by"]["commit"], "7224f997");
        sandbox.run("diagnose --all").says("undone by").says("7224f997");
        sandbox.run(&format!("report -o - --format markdown --finding {}", finding.text("id"))).says("pull/7");
    }
}

#[test]
fn log_and_trace_show_the_actions_that_ran() {
    let mut story = log_group(false);
    let log = format!(
        "{OLD}: Modifying... [id=/app]\n{OLD}: Modifications complete after 1s [id=/app]\n\
         Action started: action.aws_lambda_invoke.rotate (triggered by {OLD})\n\
         Action complete: action.aws_lambda_invoke.rotate (triggered by {OLD})\n\n\
         Apply complete! Resources: 0 added, 1 changed, 0 destroyed. Actions: 1 invoked."
    );
    story.human_log("OperationTypeApply", &log, |state| _ = state.set(OLD, "retention_in_days", 30));
    for question in ["log".to_owned(), format!("trace {OLD}")] {
        story.sandbox().run(&question).success().says("aws_lambda_invoke.rotate");
    }
}

const QUEUE_ARN: &str = "arn:aws:sqs:us-east-1:123456789012:jobs";

fn state_of_its_own(lineage: &str, address: &str, attributes: Value) -> State {
    let mut state = State::new();
    state.lineage = lineage.into();
    state.put("aws_vpc.kept", json!({"id": format!("vpc-{lineage}")})).put(address, attributes);
    state
}

/// What is proven after the owner's apply has dropped the resource, while another state still has its ARN.
fn after_destroying(address: &str, mut attributes: Value, flags: &str) -> Vec<Value> {
    (attributes["id"], attributes["arn"]) = (QUEUE_ARN.into(), QUEUE_ARN.into());
    let (mut bucket, mut owner) = (Bucket::new(), state_of_its_own("owner", address, attributes));
    bucket.apply("owner.tfstate", CI, &mut owner);
    bucket.apply(
        "user.tfstate",
        CI,
        &mut state_of_its_own("user", "aws_pipes_pipe.jobs", json!({"id": "jobs", "source": QUEUE_ARN})),
    );
    bucket.apply("owner.tfstate", CI, owner.remove(address));
    let sandbox = Sandbox::new();
    bucket.export(&sandbox.path("bucket"));
    sandbox.ok(&format!("ingest bucket {flags}"));
    sandbox.json("status").column("findings", "kind")
}

#[test]
fn a_reference_is_stale_only_if_its_object_is_gone_and_has_been_for_a_while() {
    for address in ["aws_sqs_queue.jobs", r#"aws_sqs_queue.jobs["eu.data.1"]"#] {
        assert_eq!(after_destroying(address, json!({}), ""), ["stale-reference"]);
    }
    assert!(after_destroying("aws_sqs_queue.jobs", json!({"skip_destroy": true}), "").is_empty());
    assert!(after_destroying("aws_sqs_queue_policy.jobs", json!({}), "").is_empty());
    assert!(after_destroying("aws_sqs_queue.jobs", json!({}), "--until '2026-03-02 09:45'").is_empty());
}

#[test]
fn what_is_still_managed_twice_keeps_its_id_when_a_part_is_mended_or_a_namesake_arrives() {
    let queue = |name: &str| json!({"id": name, "arn": format!("{QUEUE_ARN}-{name}")});
    let (mut bucket, mut states) = (Bucket::new(), Vec::new());
    for name in ["one", "two"] {
        let mut state = state_of_its_own(name, "aws_sqs_queue.a", queue("a"));
        bucket.apply(&format!("{name}.tfstate"), CI, state.put("aws_sqs_queue.b", queue("b")));
        states.push(state);
    }
    let sandbox = Sandbox::with(&bucket);
    let open = || sandbox.json("status").entry("findings", "kind", "managed-twice")["id"].clone();
    let id = open();
    bucket.apply("one.tfstate", CI, states[0].remove("aws_sqs_queue.a"));
    sandbox.ingest(&bucket).success();
    assert_eq!(open(), id);

    Story::at("one.tfstate", true, &[("aws_vpc.other", json!({"id": "vpc-1"}))]).load_into(&sandbox, "other");
    sandbox.ok("verify");
}
