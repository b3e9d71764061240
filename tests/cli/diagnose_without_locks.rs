//! `diagnose` and `log` where locks are in DynamoDB, and CloudTrail alone shows the runs.

use chrono::{TimeDelta, Utc};

use crate::support::story::Story;
use crate::support::*;

const ROLE: &str = "aws_iam_role.app";
const TABLE: &str = "aws_dynamodb_table.orders";

/// It has had one healthy apply, which shows the role that applies this state.
fn story_since(age: TimeDelta) -> Story {
    let role = json!({"id": "app", "name": "app", "arn": "arn:aws:iam::123456789012:role/app", "description": "", "max_session_duration": 3600});
    let table = json!({"id": "orders", "name": "orders", "arn": "arn:aws:dynamodb:us-east-1:123456789012:table/orders", "deletion_protection_enabled": false});
    let mut story = Story::since(Utc::now() - age, false, &[(ROLE, role), (TABLE, table)]);
    ask_for_duration(&mut story, 7200);
    story.unlogged(|state| _ = state.set(ROLE, "max_session_duration", 7200));
    story.bucket.wait(300);
    story
}

fn story() -> Story {
    story_since(TimeDelta::days(2))
}

fn ask_for_duration(story: &mut Story, seconds: u32) {
    story.call_in_next_run("iam", "UpdateRole", json!({"roleName": "app", "maxSessionDuration": seconds}), None);
}

/// A later write elsewhere in the account, up to which a file of CloudTrail is whole.
fn end_the_trail(story: &mut Story) {
    story.console("sqs", "PurgeQueue", json!({"queueUrl": "other"}));
}

#[test]
fn a_version_is_written_with_the_credentials_of_its_calls() {
    let story = story();
    let newest = &story.sandbox().json("log")["versions"][0];
    assert_eq!([&newest["actor"], &newest["actor_basis"]], ["pipeline", "calls"]);
    story.sandbox().run("log").says("apply with the credentials of pipeline");
    story.sandbox().ok("verify");
}

#[test]
fn a_killed_apply_is_unpersisted_and_no_other_stack() {
    let mut story = story();
    ask_for_duration(&mut story, 900);
    story.finds(json!({"kind": "unpersisted", "confidence": "likely", "real_value": 900, "caused_by": "pipeline"}));
    story.sandbox().run("log").says("Only CloudTrail shows this run: UpdateRole.");
}

#[test]
fn a_call_is_not_unpersisted_while_its_run_may_be_going_on() {
    let mut story = story_since(TimeDelta::minutes(10));
    ask_for_duration(&mut story, 900);
    assert_eq!(story.findings(), [] as [Value; 0]);
    story.sandbox().run("diagnose").says("An apply by pipeline may still be going on");
}

#[test]
fn a_denied_call_with_no_parameters_explains_what_its_run_recorded() {
    for (named, findings) in [("app", 1), ("other", 0)] {
        let mut story = story();
        story.call_in_next_run("iam", "UpdateRole", Value::Null, Some("AccessDenied"));
        story.records.last_mut().unwrap()["errorMessage"] =
            json!(format!("User: ci is not authorized to perform: iam:UpdateRole on resource: role {named}"));
        story.unlogged(|state| _ = state.set(ROLE, "max_session_duration", 900));
        let found = story.findings();
        assert_eq!(found.len(), findings, "{named}");
        assert!(found.iter().all(|found| found["kind"] == "failed-apply" && found["real_value"] == 7200));
    }
}

#[test]
fn an_object_that_leaves_with_no_call_and_is_wanted_again_was_forgotten() {
    let mut story = story();
    story.unlogged(|state| _ = state.remove(TABLE));
    let log = format!(
        "  # {TABLE} will be created\n  + resource \"aws_dynamodb_table\" \"orders\" {{\n      + name = \"orders\"\n    }}\n\
         Plan: 1 to add, 0 to change, 0 to destroy."
    );
    story.human_log("OperationTypePlan", &log, |_| ());
    story.finds(json!({"kind": "forgotten", "confidence": "possible"}));
    end_the_trail(&mut story);
    let finding = story.finds(json!({"kind": "forgotten", "confidence": "likely", "address": TABLE}));
    assert!(finding.text("summary").contains("CloudTrail has no call that deleted it"));
}

#[test]
fn an_object_that_leaves_after_its_deletion_was_destroyed() {
    let mut story = story();
    story.call_in_next_run("dynamodb", "DeleteTable", json!({"tableName": "orders"}), None);
    story.unlogged(|state| _ = state.remove(TABLE));
    end_the_trail(&mut story);
    assert_eq!(story.findings(), [] as [Value; 0]);
}

#[test]
fn drift_to_the_value_that_a_plan_proposed_may_be_that_plans_apply() {
    for (read, may_be_applied) in [(900, true), (1800, false)] {
        let mut story = story();
        story.plan(&[(ROLE, json!({}), json!({"max_session_duration": 900}))]);
        story.plan(&[(ROLE, json!({"max_session_duration": read}), json!({}))]);
        let finding = story.finds(json!({"kind": "out-of-band", "confidence": "likely", "caused_by": null}));
        assert_eq!(finding.text("summary").contains("A plan had proposed this value"), may_be_applied);
    }
}

#[test]
fn a_console_change_that_a_slow_apply_saves_at_its_end_is_not_that_applys() {
    let mut story = story();
    ask_for_duration(&mut story, 900);
    story.bucket.wait(20);
    story.console("iam", "UpdateRole", json!({"roleName": "app", "description": "debug"}));
    story.unlogged(|state| _ = state.set(ROLE, "max_session_duration", 900).set(ROLE, "description", "debug"));
    story.finds(
        json!({"attribute": "description", "confidence": "confirmed", "caused_by": "dana", "recorded_by": "pipeline"}),
    );
}

#[test]
fn drift_stays_open_across_an_apply_whose_calls_do_not_touch_it() {
    let mut story = story();
    story.console("dynamodb", "UpdateTable", json!({"tableName": "orders", "deletionProtectionEnabled": true}));
    ask_for_duration(&mut story, 900);
    story.unlogged(|state| _ = state.set(ROLE, "max_session_duration", 900));
    end_the_trail(&mut story);
    story.finds(json!({"address": TABLE, "status": "open"}));
}

#[test]
fn a_hidden_value_that_versions_show_to_be_put_back_blames_only_whoever_changed_it() {
    let function = "aws_lambda_function.api";
    let environment = |mode: &str| json!([{"variables": {"MODE": mode}}]);
    let mut story = story();
    story.unlogged(|state| {
        _ = state.put(function, json!({"id": "api", "function_name": "api", "environment": environment("a")}))
    });
    for (person, mode) in [("dana", "b"), ("erin", "a")] {
        let parameters = json!({"functionName": "api", "environment": {}});
        story.console_as(person, "lambda", "UpdateFunctionConfiguration20150331v2", parameters);
        story.unlogged(|state| _ = state.set(function, "environment", environment(mode)));
    }
    end_the_trail(&mut story);
    story.finds(json!({"caused_by": "dana", "status": "resolved", "real_value": "b", "side_effects": []}));
}

#[test]
fn a_policy_that_another_state_attaches_to_this_states_role_is_no_drift() {
    let policy = "arn:aws:iam::aws:policy/ReadOnlyAccess";
    let mut story = story();
    story.unlogged(|state| _ = state.set(ROLE, "managed_policy_arns", json!([])));
    story.call_in_next_run("iam", "AttachRolePolicy", json!({"roleName": "app", "policyArn": policy}), None);
    story.records.last_mut().unwrap()["userIdentity"]["arn"] =
        json!("arn:aws:sts::123456789012:assumed-role/other/job");
    story.finds(json!({"kind": "out-of-band", "attribute": "managed_policy_arns"}));
    let mut other = State::new();
    other.lineage = "other".into();
    other.put("aws_iam_role_policy_attachment.read", json!({"id": "app-1", "role": "app", "policy_arn": policy}));
    story.bucket.wait(10);
    story.bucket.write("other/terraform.tfstate", &mut other);
    assert_eq!(story.findings(), [] as [Value; 0]);
    story.sandbox().ok("verify");
}

#[test]
fn a_console_change_is_not_resolved_by_a_move_to_another_state() {
    let mut story = story();
    story.console("iam", "UpdateRole", json!({"roleName": "app", "description": "debug"}));
    let mut other = State::new();
    other.lineage = "other".into();
    other.put(ROLE, story.state.instance(ROLE)["attributes"].clone()).set(ROLE, "description", "debug");
    story.unlogged(|state| _ = state.remove(ROLE));
    story.bucket.write("other/terraform.tfstate", &mut other);
    story.finds(json!({"kind": "out-of-band", "status": "unknown", "caused_by": "dana"}));
}

#[test]
fn a_recorded_log_goes_to_the_same_versions_as_with_locks() {
    for name in ["network-week", "state-surgery"] {
        let (with_locks, mut without) = (Recording::named(name), Recording::named(name));
        without.bucket.objects.retain(|object| !object.key.ends_with(".tflock"));
        let [expected, found] = [with_locks, without].map(|recording| recording.with_evidence().json("evidence list"));
        for piece in found.list("evidence").iter().filter(|piece| !piece.list("version_ids").is_empty()) {
            assert_eq!(
                piece["version_ids"],
                expected.entry("evidence", "id", piece.text("id"))["version_ids"],
                "{piece:#}"
            );
        }
    }
}
