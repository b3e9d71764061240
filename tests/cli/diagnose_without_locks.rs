//! `diagnose` and `log` where locks are in DynamoDB, and CloudTrail alone shows the runs.

use chrono::{TimeDelta, Utc};

use crate::support::story::Story;
use crate::support::*;

const ROLE: &str = "aws_iam_role.app";
const TABLE: &str = "aws_dynamodb_table.orders";

/// It has had one healthy apply, which shows the role that applies this state.
fn story_since(age: TimeDelta) -> Story {
    let role =
        json!({"id": "app", "name": "app", "arn": "arn:aws:iam::123456789012:role/app", "max_session_duration": 3600});
    let table =
        json!({"id": "orders", "name": "orders", "arn": "arn:aws:dynamodb:us-east-1:123456789012:table/orders"});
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
