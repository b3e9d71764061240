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
    story.sandbox().run("diagnose").says("of account 123456789012 in us-east-1 is missing");
}

/// Each finding as `confidence status attribute caller`, in the order of those words.
fn told(story: &Story) -> Vec<String> {
    let words = |finding: &Value| {
        ["confidence", "status", "attribute", "caused_by"]
            .map(|field| finding[field].as_str().unwrap_or("-").to_owned())
    };
    let mut lines: Vec<String> = story.findings().iter().map(|finding| words(finding).join(" ")).collect();
    lines.sort();
    lines
}

fn respond(story: &mut Story, response: Value) {
    story.records.last_mut().unwrap()["responseElements"] = response;
}

const GROUP: &str = "aws_security_group.web";

fn group_with(ingress: Value) -> Story {
    Story::new(&[(GROUP, json!({"id": "sg-01234567", "ingress": ingress}))])
}

fn ssh_permission() -> Value {
    let rule =
        json!({"ipProtocol": "tcp", "fromPort": 22, "toPort": 22, "ipRanges": {"items": [{"cidrIp": "0.0.0.0/0"}]}});
    json!({"groupId": "sg-01234567", "ipPermissions": {"items": [rule]}})
}

fn ssh_rule() -> Value {
    json!([{"protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["0.0.0.0/0"]}])
}

fn revoke_by_id(story: &mut Story) {
    let ids = json!({"items": [{"securityGroupRuleId": "sgr-01234567"}]});
    story.console("ec2", "RevokeSecurityGroupIngress", json!({"groupId": "sg-01234567", "securityGroupRuleIds": ids}));
}

#[test]
fn a_rule_that_is_revoked_by_its_id_is_known_from_the_response() {
    let mut story = group_with(ssh_rule());
    revoke_by_id(&mut story);
    let rule = json!({"ipProtocol": "tcp", "fromPort": 22, "toPort": 22, "cidrIpv4": "0.0.0.0/0"});
    respond(&mut story, json!({"revokedSecurityGroupRuleSet": {"items": [rule]}}));
    assert_eq!(told(&story), ["likely open ingress dana"]);
}

#[test]
fn a_port_that_is_opened_again_is_the_second_persons_doing() {
    let mut story = group_with(json!([]));
    story.console("ec2", "AuthorizeSecurityGroupIngress", ssh_permission());
    revoke_by_id(&mut story);
    story.console_as("erik", "ec2", "AuthorizeSecurityGroupIngress", ssh_permission());
    story.plan(&[(GROUP, json!({"ingress": ssh_rule()}), json!({}))]);
    assert_eq!(told(&story), ["confirmed open ingress erik", "likely resolved ingress dana"]);
}

#[test]
fn a_call_whose_response_says_that_it_found_nothing_changed_nothing() {
    let mut story = group_with(ssh_rule());
    story.console("ec2", "RevokeSecurityGroupIngress", ssh_permission());
    respond(&mut story, json!({"unknownIpPermissionSet": ssh_permission()["ipPermissions"]}));
    assert_eq!(told(&story), [] as [&str; 0]);

    let mut story = Story::new(&[("aws_ssm_parameter.url", json!({"id": "/app/url", "name": "/app/url"}))]);
    story.console("ssm", "DeleteParameters", json!({"names": ["/app/url"]}));
    respond(&mut story, json!({"deletedParameters": [], "invalidParameters": ["/app/url"]}));
    assert_eq!(told(&story), [] as [&str; 0]);
}

#[test]
fn a_record_that_one_batch_deletes_and_creates_is_edited() {
    let record = json!({"id": "Z1234_www_A", "zone_id": "Z1234", "name": "www.example.com", "type": "A", "records": ["192.0.2.1"]});
    let mut story = Story::new(&[("aws_route53_record.www", record)]);
    let change = |action: &str, address: &str| json!({"action": action, "resourceRecordSet": {"name": "www.example.com.", "type": "A", "resourceRecords": [{"value": address}]}});
    let batch = json!({"changes": [change("DELETE", "192.0.2.1"), change("CREATE", "192.0.2.2")]});
    story.console("route53", "ChangeResourceRecordSets", json!({"hostedZoneId": "Z1234", "changeBatch": batch}));
    assert_eq!(told(&story), ["likely open records dana"]);
}

#[test]
fn a_form_that_resends_the_value_from_before_an_unlogged_apply_may_change_nothing() {
    let mut story = function();
    story.unlogged(|state| _ = state.set(FUNCTION, "timeout", 900));
    let form = json!({"functionName": "api", "timeout": 3, "tracingConfig": {"mode": "Active"}});
    story.console("lambda", UPDATE_FUNCTION, form);
    assert_eq!(told(&story), ["likely open tracing_config[0].mode dana", "possible open timeout dana"]);
}

#[test]
fn deleting_the_database_that_took_a_renamed_ones_name_is_no_deletion() {
    let mut story = Story::new(&[("aws_db_instance.shop", json!({"id": "db-ABCDEF", "identifier": "shop"}))]);
    let rename =
        json!({"dBInstanceIdentifier": "shop", "newDBInstanceIdentifier": "shop-old", "applyImmediately": true});
    story.console("rds", "ModifyDBInstance", rename);
    story.console_as("erik", "rds", "DeleteDBInstance", json!({"dBInstanceIdentifier": "shop"}));
    assert_eq!(told(&story), ["likely open identifier dana"]);
}

#[test]
fn a_deletion_that_is_cancelled_is_resolved() {
    let mut story = Story::new(&[("aws_secretsmanager_secret.db", json!({"id": "prod-db", "name": "prod-db"}))]);
    story.console("secretsmanager", "DeleteSecret", json!({"secretId": "prod-db"}));
    story.console("secretsmanager", "RestoreSecret", json!({"secretId": "prod-db"}));
    assert_eq!(told(&story), ["likely resolved - dana"]);
}

#[test]
fn of_two_calls_that_carry_a_blocks_new_value_the_first_made_the_change() {
    let (listener, arn) =
        ("aws_lb_listener.web", "arn:aws:elasticloadbalancing:us-east-1:123456789012:listener/app/web/1/2");
    let mut story = Story::new(&[(
        listener,
        json!({"id": arn, "arn": arn, "default_action": [{"target_group_arn": "group-blue"}]}),
    )]);
    for person in ["dana", "erik"] {
        let request = json!({"listenerArn": arn, "defaultActions": [{"targetGroupArn": "group-green"}]});
        story.console_as(person, "elasticloadbalancing", "ModifyListener", request);
    }
    story.plan(&[(listener, json!({"default_action": [{"target_group_arn": "group-green"}]}), json!({}))]);
    assert_eq!(told(&story), ["confirmed open default_action[0].target_group_arn dana"]);
}

#[test]
fn a_call_that_only_removes_does_not_explain_a_new_rule() {
    let mut story = group_with(json!([]));
    revoke_by_id(&mut story);
    story.plan(&[(GROUP, json!({"ingress": ssh_rule()}), json!({}))]);
    assert_eq!(told(&story), ["likely open ingress -"]);
}

#[test]
fn drift_that_has_a_call_of_its_own_is_not_put_down_to_another_call() {
    let mut story = function();
    story.console("lambda", UPDATE_FUNCTION, json!({"functionName": "api", "timeout": 60}));
    story.plan(&[(FUNCTION, json!({"timeout": 60, "tracing_config": [{"mode": "Active"}]}), json!({}))]);
    assert_eq!(told(&story), ["confirmed open timeout dana", "likely open tracing_config[0].mode -"]);
}

#[test]
fn acknowledging_one_change_does_not_acknowledge_the_routine_that_it_begins() {
    let mut story = function();
    let set_timeout = |story: &mut Story, timeout: u32| {
        story.console("lambda", UPDATE_FUNCTION, json!({"functionName": "api", "timeout": timeout}));
    };
    set_timeout(&mut story, 10);
    story.sandbox().ok(&format!("ack {} --note agreed", story.findings()[0].text("id")));
    for timeout in 11..15 {
        set_timeout(&mut story, timeout);
    }
    story.finds(json!({"real_value": 14, "acknowledged": false}));
}

#[test]
fn a_calls_value_is_masked_wherever_the_state_would_mask_it() {
    let attributes =
        json!({"id": "api", "function_name": "api", "description": "", "handler": "", "layers": ["old-layer"]});
    let mut story = Story::new(&[(FUNCTION, attributes)]);
    let request =
        json!({"functionName": "api", "description": "by-rule", "handler": "marked-later", "layers": ["in-a-list"]});
    story.console("lambda", UPDATE_FUNCTION, request);
    story.unlogged(|state| {
        _ = state.set(FUNCTION, "handler", "main").mark(FUNCTION, "handler").mark(FUNCTION, "layers")
    });
    let sandbox = story.sandbox();
    sandbox.write("tfhist.toml", "[secrets]\nmask = ['aws_lambda_function.description']\n");
    sandbox.ok("redact");
    sandbox.assert_database_hides(&["by-rule", "marked-later", "in-a-list"]);
    assert_eq!(sandbox.json("diagnose")["findings"][0]["real_value"], masked());
    for line in ["diagnose --all --format json", "trace aws_lambda_function.api --format json", "report -o - --all"] {
        let output = sandbox.ok(line);
        assert!(output.contains("dana"), "{output}");
        assert!(["by-rule", "marked-later", "in-a-list"].iter().all(|secret| !output.contains(secret)), "{output}");
    }
}

#[test]
fn a_rule_that_is_edited_by_its_id_joins_the_set_that_had_one_like_it() {
    let edited = |source: &str| {
        let rules = json!([{"protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["10.0.0.0/8"]}]);
        let mut story = group_with(rules);
        let rule = json!({"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIpv4": source, "Description": "SSH"});
        let edit = json!({"tag": 1, "SecurityGroupRuleId": "sgr-01234567", "SecurityGroupRule": rule});
        let request = json!({"ModifySecurityGroupRulesRequest": {"GroupId": "sg-01234567", "SecurityGroupRule": edit}});
        story.console("ec2", "ModifySecurityGroupRules", request);
        told(&story)
    };
    assert_eq!(edited("0.0.0.0/0"), ["likely open ingress dana"]);
    assert_eq!(edited("10.0.0.0/8"), [] as [&str; 0]);
}

#[test]
fn of_stopping_resizing_and_starting_an_instance_only_the_new_size_is_sure() {
    let instance = json!({"id": "i-01234567", "instance_type": "t3.small", "instance_state": "running"});
    let mut story = Story::new(&[("aws_instance.web", instance)]);
    let instances = json!({"instancesSet": {"items": [{"instanceId": "i-01234567"}]}});
    story.console("ec2", "StopInstances", instances.clone());
    let resize = json!({"instanceId": "i-01234567", "instanceType": {"value": "t3.large"}});
    story.console("ec2", "ModifyInstanceAttribute", resize);
    story.console("ec2", "StartInstances", instances);
    assert_eq!(told(&story), ["likely open instance_type dana", "possible open instance_state dana"]);
}

const FIREWALL: &str = "aws_wafv2_web_acl.web";

/// Two rules as a state has them, of which the first has this action.
fn firewall_rules(action: &str) -> Value {
    let rule = |name: &str, priority: u32, chosen: &str| {
        let mut action = json!({"allow": [], "block": [], "count": []});
        action[chosen] = json!([{"custom_response": []}]);
        json!({"name": name, "priority": priority, "action": [action]})
    };
    json!([rule("bots", 1, action), rule("rate", 2, "block")])
}

fn firewall() -> Story {
    Story::new(&[(FIREWALL, json!({"id": "a1b2c3d4", "rule": firewall_rules("block")}))])
}

fn update_firewall(story: &mut Story, action: &str) {
    let first = json!({"name": "bots", "priority": 1, "action": {action: {}}});
    let second = json!({"name": "rate", "priority": 2, "action": {"block": {}}});
    story.console("wafv2", "UpdateWebACL", json!({"id": "a1b2c3d4", "rules": [first, second]}));
}

#[test]
fn an_empty_block_in_a_call_is_a_value() {
    let mut story = firewall();
    update_firewall(&mut story, "block");
    assert_eq!(told(&story), [] as [&str; 0]);

    let mut story = firewall();
    update_firewall(&mut story, "count");
    assert_eq!(told(&story), ["likely open rule dana"]);
}

#[test]
fn an_empty_block_in_a_plan_is_a_value() {
    let mut story = firewall();
    story.plan(&[(FIREWALL, json!({"rule": firewall_rules("count")}), json!({}))]);
    assert_eq!(told(&story), ["likely open rule -"]);
}

#[test]
fn an_empty_block_in_a_log_is_a_value() {
    let acl = json!({"id": "a1b2c3d4", "default_action": [{"allow": [{"custom_request_handling": []}], "block": []}]});
    let mut story = Story::new(&[(FIREWALL, acl)]);
    let plan = r#"
Terraform will perform the following actions:

  # aws_wafv2_web_acl.web will be updated in-place
  ~ resource "aws_wafv2_web_acl" "web" {
        id = "a1b2c3d4"

      ~ default_action {
          + allow {
            }
          - block {
            }
        }
    }

Plan: 0 to add, 1 to change, 0 to destroy."#;
    story.human_log("OperationTypePlan", plan, |_| ());
    let finding = story.finds(json!({"kind": "out-of-band", "confidence": "likely", "attribute": "default_action"}));
    assert!(finding.text("summary").contains(r#"to [{"block": [{}]}]"#), "{}", finding["summary"]);
}

#[test]
fn an_empty_block_in_a_version_bears_a_call_out() {
    let mut story = firewall();
    update_firewall(&mut story, "count");
    story.unlogged(|state| _ = state.set(FIREWALL, "rule", firewall_rules("count")));
    story.finds(json!({"confidence": "confirmed", "attribute": "rule", "caused_by": "dana"}));
}

#[test]
fn a_setting_of_the_whole_account_is_matched_only_where_its_place_is_sure() {
    let disabled = |region: Value, other_account: &str| {
        let role = |account: &str| json!({"id": "app", "arn": format!("arn:aws:iam::{account}:role/app")});
        let mut story = Story::new(&[
            ("aws_ebs_encryption_by_default.on", json!({"id": "terraform-1", "enabled": true, "region": region})),
            ("aws_iam_role.one", role("123456789012")),
            ("aws_iam_role.two", role(other_account)),
        ]);
        story.console("ec2", "DisableEbsEncryptionByDefault", json!({"DisableEbsEncryptionByDefaultRequest": ""}));
        told(&story)
    };
    assert_eq!(disabled(json!("us-east-1"), "123456789012"), ["likely open enabled dana"]);
    assert_eq!(disabled(json!("eu-west-1"), "123456789012"), [] as [&str; 0]);
    assert_eq!(disabled(Value::Null, "123456789012"), [] as [&str; 0]);
    assert_eq!(disabled(json!("us-east-1"), "210987654321"), [] as [&str; 0]);
}

#[test]
fn a_resource_that_an_edit_hides_from_the_provider_was_edited_and_not_deleted() {
    let user = "aws_iam_user.deploy";
    let mut story = Story::new(&[(user, json!({"id": "deploy", "name": "deploy"}))]);
    story.console("iam", "UpdateUser", json!({"userName": "deploy", "newUserName": "release"}));
    story.plan(&[(user, Value::Null, json!({}))]);
    story.finds(json!({"attribute": "name", "real_value": "release", "caused_by": "dana"}));
}

#[test]
fn a_derived_row_needs_a_proof_or_a_refresh() {
    let tracker = "aws_location_tracker.vans";
    let mut story = Story::new(&[(tracker, json!({"id": "vans", "tracker_name": "vans", "description": "old"}))]);
    story.console("geo", "UpdateTracker", json!({"TrackerName": "vans", "Description": "new"}));
    assert_eq!(told(&story), ["possible open description dana"]);
    story.plan(&[(tracker, json!({"description": "new"}), json!({}))]);
    assert_eq!(told(&story), ["confirmed open description dana"]);

    let queue = json!({"id": "videos", "name": "videos", "description": "old"});
    let mut story = Story::new(&[("aws_media_convert_queue.videos", queue)]);
    story.console("mediaconvert", "UpdateQueue", json!({"name": "videos", "description": "new"}));
    assert_eq!(told(&story), ["likely open description dana"]);
}
