//! CloudTrail records in each wrapper.

use serde_json::{Value as Json, json};

use super::{content, redactor};
use crate::evidence::{Agent, Event, FileContent};
use crate::secrets::Knowledge;

fn record(name: &str) -> Json {
    json!({
        "eventVersion": "1.10", "eventID": name, "eventTime": "2026-03-02T14:00:00Z", "eventName": name, "eventSource": "rds.amazonaws.com",
        "userIdentity": {"arn": "arn:aws:sts::1:assumed-role/Admin/sam"}, "userAgent": "aws-cli/2",
        "requestParameters": {"dBInstanceIdentifier": "orders", "masterUserPassword": "planted-one"},
    })
}

fn event(record: &Json) -> Event {
    content(record.to_string()).unwrap().1.remove(0)
}

#[test]
fn every_wrapper_gives_the_writes_and_counts_the_rest() {
    let records = [record("DescribeDBInstances"), record("ModifyDBInstance")];
    let looked_up = records.each_ref().map(|record| json!({"EventTime": 1.5, "CloudTrailEvent": record.to_string()}));
    for text in [
        json!({"Records": records}).to_string(),
        format!("{:#}", json!({"Events": looked_up})),
        format!("{}\n{}\n", records[0], records[1]),
        json!(records.each_ref().map(|record| json!({"source": "aws.rds", "detail": record}))).to_string(),
        json!({"events": records.each_ref().map(|record| json!({"timestamp": 1, "message": record.to_string()}))}).to_string(),
        json!({"results": records.each_ref().map(|record| json!([{"field": "@message", "value": record.to_string()}]))}).to_string(),
        records.iter().map(|record| format!("2026-03-02T14:00:00 1_CloudTrail_us-east-1 {record}\n")).collect(),
    ] {
        let (content, events) = content(&text).unwrap();
        assert!(matches!(content, FileContent::Trail(2)), "{text}");
        let read: Vec<_> = events.iter().map(|event| (&*event.service, &*event.name, &*event.actor)).collect();
        assert_eq!(read, [("rds", "ModifyDBInstance", "sam")]);
    }
}

#[test]
fn cloudshell_is_not_the_console_and_a_tool_that_embeds_the_provider_is_not_terraform() {
    let mut record = record("ModifyDBInstance");
    assert_eq!(event(&record).agent, Agent::Other);
    record["sessionCredentialFromConsole"] = json!("true");
    for (user_agent, agent) in [
        ("AWS Internal", Agent::Console),
        ("aws-cli/2.15.0 exec-env/CloudShell", Agent::Other),
        ("[APN/1.0 HashiCorp/1.0 Terraform/1.11.4] exec-env/CloudShell", Agent::Terraform),
        ("APN/1.0 Pulumi/3.0 terraform-provider-aws/dev", Agent::Other),
        ("APN/1.0 HashiCorp/1.0 Terraform/1.5 crossplane-provider-aws/v1 upjet-provider-aws", Agent::Other),
    ] {
        record["userAgent"] = json!(user_agent);
        assert_eq!(event(&record).agent, agent, "{user_agent}");
    }
}

#[test]
fn a_response_gives_a_version_id_or_an_error() {
    let mut record = record("PutObject");
    record["responseElements"] = json!({"x-amz-version-id": "v1", "errorCode": "Denied", "errorMessage": "no"});
    let event = event(&record);
    assert_eq!((event.version_id.as_deref(), event.error.as_deref()), (Some("v1"), Some("Denied: no")));
}

#[test]
fn a_redacted_event_names_its_resource_and_no_secret() {
    let event = redactor(Knowledge::default()).evidence(event(&record("ModifyDBInstance")));
    assert_eq!(
        event.names().iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["\"orders\"", "(sensitive)", "\"ModifyDBInstance\""]
    );
}

#[test]
fn a_file_with_no_record_is_no_evidence() {
    for text in [r#"{"Records": []}"#, r#"{"other": {"eventTime": "2026-03-02T14:00:00Z"}}"#] {
        assert!(
            matches!(content(text), Ok((FileContent::Other(what), _)) if what.contains("no CloudTrail record")),
            "{text}"
        );
    }
}

#[test]
fn a_principals_id_is_no_name() {
    let mut record = record("PutObject");
    for (id, name) in
        [("AROAEXAMPLEEXAMPLE:pipeline", Some("pipeline")), ("AIDAEXAMPLEEXAMPLE", None), ("444455556666", None)]
    {
        record["userIdentity"] = json!({"principalId": id});
        assert_eq!(event(&record).callers_name(), name);
    }
}
