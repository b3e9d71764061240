//! The ways back from a wrong value.

use crate::support::histories::WEB;
use crate::support::story::{Step::*, Story};
use crate::support::*;

const GROUP: &str = "aws_security_group.db";
const DB: &str = "aws_db_instance.orders";

fn ways(story: &Story) -> Value {
    let findings = story.findings();
    let open = findings.iter().find(|finding| !finding["recover"].is_null()).unwrap();
    story.sandbox().json(&format!("recover {}", open.text("id")))
}

fn rule(port: u16, source: &str) -> Value {
    json!({"protocol": "tcp", "from_port": port, "to_port": port, "cidr_blocks": [source]})
}

fn call_about(port: u16, source: &str) -> Value {
    let ranges = json!({"items": [{"cidrIp": source}]});
    let permission = json!({"ipProtocol": "tcp", "fromPort": port, "toPort": port, "ipRanges": ranges});
    json!({"groupId": "sg-0123456789", "ipPermissions": {"items": [permission]}})
}

/// A group with two rules, of which the second is a resource of its own.
fn group(uses_locks: bool) -> Story {
    let arn = "arn:aws:ec2:us-east-1:123456789012:security-group/sg-0123456789";
    let group =
        json!({"id": "sg-0123456789", "arn": arn, "ingress": [rule(3306, "10.0.0.0/8"), rule(5432, "10.0.0.0/8")]});
    let mut own = rule(5432, "10.0.0.0/8");
    (own["id"], own["type"], own["security_group_id"]) = ("sgrule-1".into(), "ingress".into(), "sg-0123456789".into());
    let mut story = Story::at(KEY, uses_locks, &[(GROUP, group), ("aws_security_group_rule.postgres", own)]);
    story.bucket.wait(3600);
    story
}

#[test]
fn a_wrong_value_gets_commands_and_the_line_for_the_configuration() {
    let mut failed = Story::new(&[(WEB, json!({"id": "i-1", "size": 1}))]);
    failed.plan(&[(WEB, json!({}), json!({"size": 2}))]);
    failed.apply_plan(&[Failed(WEB)], |state| _ = state.set(WEB, "size", 2));
    let mut drifted = Story::new(&[(WEB, json!({"id": "i-1", "size": 2}))]);
    drifted.plan(&[(WEB, json!({"size": 1}), json!({"size": 2}))]);
    for (story, kinds) in [(failed, ["refresh", "retry"]), (drifted, ["keep", "undo"])] {
        let found = ways(&story);
        assert_eq!(found.column("ways", "kind"), kinds);
        assert_eq!(found.column("ways", "configuration"), ["size = 1", "size = 2"]);
        assert_eq!(found["ways"][0]["commands"][0], format!("terraform apply -refresh-only -target={WEB}"));
    }
}

#[test]
fn an_opened_port_is_closed_alone_and_first_at_todays_address() {
    for uses_locks in [true, false] {
        let mut story = group(uses_locks);
        story.console("ec2", "AuthorizeSecurityGroupIngress", call_about(22, "0.0.0.0/0"));
        story.bucket.wait(3600);
        story.run("state-mv", |state| _ = state.rename(GROUP, "aws_security_group.moved"));
        let found = ways(&story);
        assert_eq!(found.column("ways", "kind"), ["undo", "keep"], "{found:#}");
        let commands = &found["ways"][0]["commands"];
        assert!(
            commands[0].as_str().unwrap().starts_with("aws ec2 revoke-security-group-ingress --group-id sg-0123456789")
        );
        assert_eq!(commands[1], "terraform apply -refresh-only -target=aws_security_group.moved");
        assert!(!found.to_string().contains("3306") && found["ways"][1]["configuration"].is_null(), "{found:#}");
        let text = story.sandbox().ok(&format!("recover {}", found.text("finding_id")));
        assert!(!text.contains("safest") && text.contains("cannot tell"), "{text}");
    }
}

#[test]
fn a_closed_port_is_kept_first_and_is_opened_by_the_resource_that_has_it() {
    let mut story = group(true);
    story.console("ec2", "RevokeSecurityGroupIngress", call_about(5432, "10.0.0.0/8"));
    let findings = story.findings();
    let finding = findings.iter().find(|finding| finding["attribute"] == "ingress").unwrap_or(&findings[0]);
    let found = story.sandbox().json(&format!("recover {}", finding.text("id")));
    assert_eq!(found.column("ways", "kind"), ["keep", "undo"], "{found:#}");
    assert_eq!(found["ways"][1]["commands"], json!(["terraform apply -target=aws_security_group_rule.postgres"]));
}

#[test]
fn no_refresh_is_advised_for_a_value_that_none_reads() {
    let mut failed = Story::new(&[(DB, json!({"id": "db-1", "password_wo_version": 3}))]);
    failed.plan(&[(DB, json!({}), json!({"password_wo_version": 4}))]);
    failed.apply_plan(&[Failed(DB)], |state| _ = state.set(DB, "password_wo_version", 4));
    assert_eq!(ways(&failed).column("ways", "configuration"), ["password_wo_version = 5"]);

    let function = "aws_lambda_function.api";
    let mut rolled_back = Story::new(&[(function, json!({"id": "api", "s3_key": "1.zip"}))]);
    let old = rolled_back.state.bytes();
    rolled_back.unlogged(|state| _ = state.set(function, "s3_key", "2.zip"));
    rolled_back.bucket.put(KEY, old);
    for story in [failed, rolled_back] {
        let advice = story.findings()[0].text("advice").to_owned();
        assert!(advice.contains("No refresh reads") && !advice.contains("Refresh it"), "{advice}");
        assert!(!ways(&story).to_string().contains("-refresh-only"));
    }
}

#[test]
fn a_narrowed_rule_is_opened_again_only_with_a_warning_and_not_once_its_port_is_closed() {
    let group = json!({"id": "sg-0123456789", "ingress": [rule(22, "0.0.0.0/0")]});
    let mut story = Story::new(&[(GROUP, group)]);
    story.bucket.wait(3600);
    story.console("ec2", "RevokeSecurityGroupIngress", call_about(22, "0.0.0.0/0"));
    story.console("ec2", "AuthorizeSecurityGroupIngress", call_about(22, "10.0.0.0/8"));
    story.bucket.wait(3600);
    story.unlogged(|state| _ = state.set(GROUP, "ingress", json!([rule(22, "10.0.0.0/8")])));
    let ways_of_revoke = |story: &Story| {
        let findings = story.findings();
        let revoke = findings.iter().find(|finding| finding.text("summary").contains("0.0.0.0/0")).unwrap();
        story.sandbox().json(&format!("recover {}", revoke.text("id")))
    };
    let found = ways_of_revoke(&story);
    assert!(found.entry("ways", "kind", "undo").text("effect").starts_with("This opens access"), "{found:#}");

    story.bucket.wait(3600);
    story.unlogged(|state| _ = state.set(GROUP, "ingress", json!([])));
    let found = ways_of_revoke(&story);
    assert!(!found.to_string().contains("authorize-security-group"), "{found:#}");
}
