//! What CloudTrail adds to a diagnosis, and what it must not be made to say.

use crate::support::story::{Step::*, Story};
use crate::support::*;

const FUNCTION: &str = "aws_lambda_function.api";
const UPDATE_FUNCTION: &str = "UpdateFunctionConfiguration20150331v2";

fn function() -> Story {
    Story::new(&[(
        FUNCTION,
        json!({
            "id": "api", "function_name": "api", "arn": "arn:aws:lambda:us-east-1:123456789012:function:api", "timeout": 3,
            "tracing_config": [{"mode": "PassThrough"}],
        }),
    )])
}

#[test]
fn a_nested_value_that_only_cloudtrail_explains() {
    let mut story = function();
    story.console("lambda", UPDATE_FUNCTION, json!({"functionName": "api", "tracingConfig": {"mode": "Active"}}));
    let absorbed = story.unlogged(|state| _ = state.set(FUNCTION, "tracing_config", json!([{"mode": "Active"}])));
    let finding = story.finds(json!({
        "kind": "out-of-band", "confidence": "confirmed", "attribute": "tracing_config[0].mode", "real_value": "Active",
        "first_bad_version_id": absorbed, "caused_by": "dana",
        "caused_by_principal": "arn:aws:sts::123456789012:assumed-role/Admin/dana",
    }));
    assert!(finding.text("summary").starts_with("dana (role Admin) changed"));
}

#[test]
fn an_apply_that_is_killed_after_a_create_call() {
    let queue = "aws_sqs_queue.jobs";
    let mut story = function();
    story.call_in_next_run("sqs", "CreateQueue", json!({"queueName": "jobs"}), None);
    story.apply(&[KilledCreating(queue)], |_| ());
    story.finds(json!({"kind": "unpersisted", "confidence": "likely", "address": queue, "status": "open"}));
}

#[test]
fn a_create_call_that_was_refused_loses_nothing() {
    let mut story = function();
    story.call_in_next_run("sqs", "CreateQueue", json!({"queueName": "jobs"}), Some("AccessDenied"));
    story.apply(&[KilledCreating("aws_sqs_queue.jobs")], |_| ());
    assert_eq!(story.sandbox().json("diagnose").list("findings"), [] as [Value; 0]);
}

#[test]
fn an_autoscalers_ten_thousand_calls_are_one_finding_and_hide_no_person() {
    let group = "aws_autoscaling_group.web";
    let mut story = Story::new(&[(group, json!({"id": "web", "name": "web", "desired_capacity": 2}))]);
    let scale = |story: &mut Story, caller: &str, size: u32| {
        let parameters = json!({"autoScalingGroupName": "web", "desiredCapacity": size});
        story.console_as(caller, "autoscaling", "SetDesiredCapacity", parameters);
    };
    for number in 0..10_000 {
        scale(&mut story, "autoscaler", 3 + number % 7);
    }
    let routine = story.finds(json!({"kind": "out-of-band", "caused_by": "autoscaler", "status": "open"}));
    assert!(routine.text("summary").contains("10000 times"), "{}", routine["summary"]);
    scale(&mut story, "dana", 0);
    let mut callers: Vec<String> = story.findings().iter().map(|found| found.text("caused_by").to_owned()).collect();
    callers.sort();
    assert_eq!(callers, ["autoscaler", "dana"]);
}

#[test]
fn a_trail_of_another_account_covers_nothing() {
    let mut story = function();
    story.console("lambda", UPDATE_FUNCTION, json!({"functionName": "api", "timeout": 60}));
    story.records[0]["recipientAccountId"] = "210987654321".into();
    let diagnosis = story.sandbox().json("diagnose --all");
    assert_eq!(diagnosis.list("findings"), [] as [Value; 0]);
    assert_eq!(diagnosis["coverage"].column("cloudtrail_intervals", "account"), ["210987654321"]);
    assert_eq!(diagnosis["coverage"].column("cloudtrail_gaps", "account"), ["123456789012"]);
    story.sandbox().run("diagnose").says("no records of account 123456789012 in us-east-1");
}
