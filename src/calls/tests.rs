//! The table's rows, applied to calls in the shapes that CloudTrail gives them.

use super::identity::identifying_names;
use super::*;
use crate::diff::Differ;
use crate::evidence::Event;
use crate::secrets::FingerprintKey;
use crate::terraform::testing::json;

const FUNCTION: &str = r#"{"id": "api", "function_name": "api", "arn": "arn:aws:lambda:us-east-1:111111111111:function:api",
                           "role": "arn:aws:iam::111111111111:role/app", "timeout": 3}"#;

/// `None` if the call is not about the resource.
fn effects(service: &str, name: &str, parameters: &str, kind: &str, held: &str) -> Option<Vec<String>> {
    let describe = |effect: &Effect| match effect {
        Effect::Create => "create".to_owned(),
        Effect::Delete => "delete".to_owned(),
        Effect::Lose => "lose".to_owned(),
        Effect::Set(path, value) => format!("{path} = {value}"),
        Effect::Blocks(path, blocks) => format!("{path} = {blocks}"),
        Effect::Hide(path) => format!("{path} = ?"),
        Effect::Overwrite(path) => format!("{path} = something new"),
        Effect::Add(path, _) => format!("add to {path}"),
        Effect::Remove(path, _) => format!("remove from {path}"),
    };
    let meaning = meaning(
        Differ::new(&FingerprintKey::new(b"test")),
        &Event::example(service, name, parameters),
        kind,
        &json(held),
    )?;
    Some(meaning.effects.iter().map(describe).collect())
}

fn on_function(name: &str, parameters: &str) -> Option<Vec<String>> {
    effects("lambda", name, parameters, "aws_lambda_function", FUNCTION)
}

#[test]
fn a_resource_is_named_by_its_name_or_its_arn() {
    let update = |function: &str| {
        on_function(
            "UpdateFunctionConfiguration20150331v2",
            &format!(r#"{{"functionName": "{function}", "timeout": 60}}"#),
        )
    };
    assert_eq!(update("api").unwrap(), ["timeout = 60"]);
    assert_eq!(update("arn:aws:lambda:us-east-1:111111111111:function:api").unwrap(), ["timeout = 60"]);
    assert_eq!(update("arn:aws:lambda:us-east-1:222222222222:function:api"), None);
    assert_eq!(update("api-2"), None);
}

#[test]
fn a_call_is_not_about_the_other_resources_that_it_names() {
    let role = r#"{"id": "app", "name": "app", "arn": "arn:aws:iam::111111111111:role/app", "description": ""}"#;
    let update = r#"{"functionName": "api", "role": "arn:aws:iam::111111111111:role/app", "description": "new"}"#;
    assert_eq!(effects("lambda", "UpdateFunctionConfiguration20150331v2", update, "aws_iam_role", role), None);

    let cluster = r#"{"id": "prod", "name": "prod", "version": "1.30"}"#;
    let upgrade = r#"{"clusterName": "prod", "nodegroupName": "workers", "version": "1.29"}"#;
    assert_eq!(effects("eks", "UpdateNodegroupVersion", upgrade, "aws_eks_cluster", cluster), None);
}

#[test]
fn a_condition_tells_deleting_a_version_from_deleting_the_function() {
    assert_eq!(on_function("DeleteFunction20150331", r#"{"functionName": "api"}"#).unwrap(), ["delete"]);
    assert_eq!(on_function("DeleteFunction20150331", r#"{"functionName": "api", "qualifier": "7"}"#), None);
}

#[test]
fn a_placeholder_is_an_unknown_value() {
    let update = r#"{"functionName": "api", "role": "HIDDEN_DUE_TO_SECURITY_REASONS"}"#;
    assert_eq!(on_function("UpdateFunctionConfiguration20150331v2", update).unwrap(), ["role = ?"]);
}

#[test]
fn an_option_of_the_request_is_no_setting_and_can_defer_the_change() {
    let held =
        json(r#"{"id": "db-1", "identifier": "shop", "instance_class": "db.t3.small", "apply_immediately": false}"#);
    let modify = |immediately: bool| {
        let parameters = format!(
            r#"{{"dBInstanceIdentifier": "shop", "dBInstanceClass": "db.t3.large", "applyImmediately": {immediately}}}"#
        );
        meaning(
            Differ::new(&FingerprintKey::new(b"test")),
            &Event::example("rds", "ModifyDBInstance", &parameters),
            "aws_db_instance",
            &held,
        )
        .unwrap()
    };
    assert_eq!(modify(true).effects.len(), 1);
    assert!(modify(false).is_deferred && !modify(true).is_deferred);
}

#[test]
fn each_rule_of_a_call_is_a_member_of_its_own() {
    let rule = |port: u32| {
        format!(
            r#"{{"ipProtocol": "tcp", "fromPort": {port}, "toPort": {port}, "ipRanges": {{"items": [{{"cidrIp": "0.0.0.0/0"}}]}}}}"#
        )
    };
    let authorize = format!(r#"{{"groupId": "sg-1234", "ipPermissions": {{"items": [{}, {}]}}}}"#, rule(22), rule(443));
    let found = effects(
        "ec2",
        "AuthorizeSecurityGroupIngress",
        &authorize,
        "aws_security_group",
        r#"{"id": "sg-1234", "ingress": []}"#,
    );
    assert_eq!(found.unwrap(), ["add to ingress", "add to ingress"]);
}

#[test]
fn a_rule_of_its_own_is_revoked_under_any_spelling_of_its_protocol() {
    let revoke = |protocol: &str, port: u32| {
        let rule = format!(
            r#"{{"ipProtocol": "{protocol}", "fromPort": {port}, "toPort": {port}, "ipRanges": {{"items": [{{"cidrIp": "10.0.0.0/8"}}]}}}}"#
        );
        let held = r#"{"id": "sgrule-1", "security_group_id": "sg-1234", "type": "ingress", "protocol": "tcp", "from_port": 22,
                       "to_port": 22, "cidr_blocks": ["10.0.0.0/8"]}"#;
        let parameters = format!(r#"{{"groupId": "sg-1234", "ipPermissions": {{"items": [{rule}]}}}}"#);
        effects("ec2", "RevokeSecurityGroupIngress", &parameters, "aws_security_group_rule", held)
    };
    assert!(revoke("tcp", 22).is_some());
    assert!(revoke("6", 22).is_some());
    assert_eq!(revoke("udp", 22), None);
    assert_eq!(revoke("tcp", 443), None);
}

#[test]
fn an_arn_can_be_encoded_as_in_a_url() {
    let held = r#"{"id": "prod", "arn": "arn:aws:eks:us-east-1:111111111111:cluster/prod", "tags": {}}"#;
    let arn = "arn%3Aaws%3Aeks%3Aus-east-1%3A111111111111%3Acluster%2Fprod";
    let parameters = format!(r#"{{"resourceArn": "{arn}", "tags": {{"Team": "a"}}}}"#);
    assert_eq!(effects("eks", "TagResource", &parameters, "aws_eks_cluster", held).unwrap(), [r#"tags.Team = "a""#]);
    assert!(identifying_names("aws_eks_cluster", &json(held)).iter().any(|name| name == arn));
}

#[test]
fn a_dry_run_does_nothing() {
    let delete = r#"{"groupId": "sg-1234", "dryRun": true}"#;
    assert_eq!(effects("ec2", "DeleteSecurityGroup", delete, "aws_security_group", r#"{"id": "sg-1234"}"#), None);
}

#[test]
fn tags_are_set_and_removed_key_by_key() {
    let (held, target) =
        (r#"{"id": "vpc-1234", "tags": {}}"#, r#""resourcesSet": {"items": [{"resourceId": "vpc-1234"}]}"#);
    let parameters = format!(r#"{{{target}, "tagSet": {{"items": [{{"key": "Team", "value": "a"}}]}}}}"#);
    assert_eq!(effects("ec2", "CreateTags", &parameters, "aws_vpc", held).unwrap(), [r#"tags.Team = "a""#]);
    assert_eq!(effects("ec2", "DeleteTags", &parameters, "aws_vpc", held).unwrap(), ["tags.Team = null"]);
}

#[test]
fn removing_a_tag_by_another_value_is_not_known_to_remove_it() {
    let parameters = r#"{"resourcesSet": {"items": [{"resourceId": "vpc-1234"}]}, "tagSet": {"items": [{"key": "Env", "value": "dev"}]}}"#;
    let held = r#"{"id": "vpc-1234", "tags": {"Env": "prod"}}"#;
    assert_eq!(effects("ec2", "DeleteTags", parameters, "aws_vpc", held).unwrap(), ["tags.Env = ?"]);
}

#[test]
fn a_namesake_in_another_account_or_region_is_another_resource() {
    let (home, event) = (Home::default(), Event::example("lambda", "DeleteFunction", "{}"));
    assert!(home.admits(&event, &json(FUNCTION)));
    assert!(!home.admits(&Event { region: "eu-west-1".into(), ..event.clone() }, &json(FUNCTION)));
    assert!(!home.admits(&Event { account: "222222222222".into(), ..event }, &json(FUNCTION)));
}

#[test]
fn a_key_names_an_attribute_or_an_entry_of_a_map() {
    let held =
        r#"{"rest_api_id": "a1b2c3", "stage_name": "live", "xray_tracing_enabled": false, "variables": {"old": "1"}}"#;
    let patch = |operation: &str| {
        let input = format!(r#""updateStageInput": {{"patchOperations": [{operation}]}}"#);
        let parameters = format!(r#"{{"restApiId": "a1b2c3", "stageName": "live", {input}}}"#);
        effects("apigateway", "UpdateStage", &parameters, "aws_api_gateway_stage", held).unwrap_or_default()
    };
    let tracing = patch(r#"{"op": "replace", "path": "/tracingEnabled", "value": "true"}"#);
    assert_eq!(tracing, ["xray_tracing_enabled = true"]);
    assert_eq!(patch(r#"{"op": "add", "path": "/variables/new", "value": "2"}"#), [r#"variables.new = "2""#]);
    assert_eq!(patch(r#"{"op": "remove", "path": "/variables/old"}"#), ["variables.old = null"]);
    assert!(patch(r#"{"op": "copy", "path": "/variables/old", "from": "/canarySettings/old"}"#).is_empty());
    assert!(patch(r#"{"op": "replace", "path": "/*/*/metrics/enabled", "value": "true"}"#).is_empty());
}

#[test]
fn a_parameter_can_be_logged_as_a_url_spells_it() {
    for name in ["broker-id", "brokerId"] {
        let parameters = format!(r#"{{"{name}": "b-1234"}}"#);
        let found = effects("amazonmq", "DeleteBroker", &parameters, "aws_mq_broker", r#"{"id": "b-1234"}"#);
        assert_eq!(found.unwrap(), ["delete"]);
    }
}

#[test]
fn a_value_that_means_off_is_read_as_the_provider_would() {
    let held = r#"{"identifier": "shop", "allocated_storage": 100, "max_allocated_storage": 500}"#;
    let limit = |rest: &str| {
        let parameters = format!(r#"{{"dBInstanceIdentifier": "shop", {rest}}}"#);
        effects("rds", "ModifyDBInstance", &parameters, "aws_db_instance", held).unwrap().pop().unwrap()
    };
    assert_eq!(limit(r#""maxAllocatedStorage": 100"#), "max_allocated_storage = 0");
    assert_eq!(limit(r#""maxAllocatedStorage": 200"#), "max_allocated_storage = 200");
    assert_eq!(limit(r#""maxAllocatedStorage": 200, "allocatedStorage": 200"#), "max_allocated_storage = 0");

    let held = r#"{"name": "web", "default_instance_warmup": 60}"#;
    let parameters = r#"{"autoScalingGroupName": "web", "defaultInstanceWarmup": -1}"#;
    let found = effects("autoscaling", "UpdateAutoScalingGroup", parameters, "aws_autoscaling_group", held);
    assert_eq!(found.unwrap(), ["default_instance_warmup = 0"]);
}

#[test]
fn a_wildcard_record_is_named_in_either_spelling() {
    let held = r#"{"zone_id": "Z1234", "name": "*.example.com", "type": "A"}"#;
    let delete = |name: &str| {
        let change = format!(r#"{{"action": "DELETE", "resourceRecordSet": {{"name": "{name}", "type": "A"}}}}"#);
        let parameters = format!(r#"{{"hostedZoneId": "Z1234", "changeBatch": {{"changes": [{change}]}}}}"#);
        effects("route53", "ChangeResourceRecordSets", &parameters, "aws_route53_record", held)
    };
    assert_eq!(delete(r"\\052.example.com.").unwrap(), ["delete"]);
    assert_eq!(delete("*.example.com").unwrap(), ["delete"]);
    assert_eq!(delete("www.example.com."), None);
}

#[test]
fn an_attachment_with_no_port_is_deregistered_with_any() {
    let deregister = |own_port: &str| {
        let held = format!(r#"{{"target_group_arn": "arn:aws:group", "target_id": "i-1234", "port": {own_port}}}"#);
        let parameters = r#"{"targetGroupArn": "arn:aws:group", "targets": [{"id": "i-1234", "port": 80}]}"#;
        effects("elasticloadbalancing", "DeregisterTargets", parameters, "aws_lb_target_group_attachment", &held)
    };
    assert_eq!(deregister("null").unwrap(), ["delete"]);
    assert_eq!(deregister("80").unwrap(), ["delete"]);
    assert_eq!(deregister("8080"), None);
}

#[test]
fn a_bucket_is_tagged_through_s3_control_in_either_shape() {
    let held = r#"{"id": "logs", "bucket": "logs", "arn": "arn:aws:s3:::logs", "tags": {}}"#;
    let tag = |bucket: &str, tags: &str| {
        let parameters = format!(r#"{{"resourceArn": "arn:aws:s3:::{bucket}", {tags}}}"#);
        effects("s3", "TagResource", &parameters, "aws_s3_bucket", held)
    };
    let as_xml = r#""TagResourceRequest": {"Tags": {"Tag": {"Key": "Team", "Value": "a"}}}"#;
    assert_eq!(tag("logs", as_xml).unwrap(), [r#"tags.Team = "a""#]);
    assert_eq!(tag("logs", r#""tags": [{"key": "Team", "value": "a"}]"#).unwrap(), [r#"tags.Team = "a""#]);
    assert_eq!(tag("old-logs", as_xml), None);
}

#[test]
fn a_task_definition_is_known_only_by_its_revision() {
    let held = r#"{"name": "web", "cluster": "prod", "task_definition": "web:7"}"#;
    let deploy = |definition: &str| {
        let parameters = format!(r#"{{"service": "web", "cluster": "prod", "taskDefinition": "{definition}"}}"#);
        effects("ecs", "UpdateService", &parameters, "aws_ecs_service", held).unwrap()
    };
    assert_eq!(deploy("web:8"), [r#"task_definition = "web:8""#]);
    assert_eq!(deploy("web"), ["task_definition = ?"]);
}

#[test]
fn an_association_ends_when_another_takes_its_place() {
    let held = r#"{"vpc_id": "vpc-1234", "dhcp_options_id": "dopt-1111"}"#;
    let associate = |options: &str| {
        let parameters = format!(r#"{{"vpcId": "vpc-1234", "dhcpOptionsId": "{options}"}}"#);
        effects("ec2", "AssociateDhcpOptions", &parameters, "aws_vpc_dhcp_options_association", held).unwrap()
    };
    assert_eq!(associate("dopt-2222"), ["delete"]);
    assert_eq!(associate("dopt-1111"), ["create"]);
}

#[test]
fn a_value_goes_to_the_attribute_that_the_state_keeps_it_in() {
    let parameters = r#"{"name": "/app/mode", "value": "HIDDEN_DUE_TO_SECURITY_REASONS"}"#;
    let put = |held: &str| effects("ssm", "PutParameter", parameters, "aws_ssm_parameter", held).unwrap();
    let usual = put(r#"{"name": "/app/mode", "value": "a", "insecure_value": null}"#);
    assert_eq!(usual, ["create", "value = something new"]);
    let insecure = put(r#"{"name": "/app/mode", "value": null, "insecure_value": "a"}"#);
    assert_eq!(insecure, ["create", "insecure_value = something new"]);
}

#[test]
fn hidden_tags_are_a_change_only_in_a_call_that_does_nothing_else() {
    let held = r#"{"id": "pool", "arn": "arn:aws:pool", "tags": {}}"#;
    let on_pool =
        |name: &str, parameters: &str| effects("cognito-idp", name, parameters, "aws_cognito_user_pool", held);
    let tag = r#"{"resourceArn": "arn:aws:pool", "tags": "HIDDEN_DUE_TO_SECURITY_REASONS"}"#;
    assert_eq!(on_pool("TagResource", tag).unwrap(), ["tags = something new"]);
    let form = r#"{"userPoolId": "pool", "userPoolTags": "HIDDEN_DUE_TO_SECURITY_REASONS"}"#;
    assert_eq!(on_pool("UpdateUserPool", form).unwrap(), ["tags = ?"]);
}

#[test]
fn a_field_of_a_block_can_be_one_element_of_a_list() {
    let held = r#"{"bucket": "media", "queue": [{"filter_prefix": "in/", "filter_suffix": ".jpg"}]}"#;
    let queue = r#"{"Filter": {"S3Key": {"FilterRule": {"Name": "suffix", "Value": ".png"}}}}"#;
    let parameters =
        format!(r#"{{"bucketName": "media", "NotificationConfiguration": {{"QueueConfiguration": {queue}}}}}"#);
    let found = effects("s3", "PutBucketNotification", &parameters, "aws_s3_bucket_notification", held).unwrap();
    assert_eq!(found, ["create", r#"queue = [{"filter_prefix": null, "filter_suffix": ".png"}]"#]);
}

#[test]
fn emptying_a_queues_policy_deletes_the_resource_that_manages_it() {
    let set = |policy: &str| {
        let parameters = format!(r#"{{"queueUrl": "jobs", "attributes": {{"Policy": "{policy}"}}}}"#);
        let held = r#"{"queue_url": "jobs", "policy": "old"}"#;
        effects("sqs", "SetQueueAttributes", &parameters, "aws_sqs_queue_policy", held).unwrap()
    };
    assert_eq!(set(""), ["delete"]);
    assert_eq!(set("new"), ["create", r#"policy = "new""#]);
}

#[test]
fn a_secret_is_named_without_the_random_end_of_its_arn() {
    let held = r#"{"secret_id": "arn:aws:secretsmanager:us-east-1:111111111111:secret:prod/db-Ab12Cd",
                   "version_stages": ["AWSCURRENT"]}"#;
    let put = |name: &str| {
        let parameters = format!(r#"{{"secretId": "{name}"}}"#);
        effects("secretsmanager", "PutSecretValue", &parameters, "aws_secretsmanager_secret_version", held)
    };
    assert_eq!(put("prod/db").unwrap(), [r#"version_stages = ["AWSPREVIOUS"]"#]);
    assert_eq!(put("db"), None);
    assert!(identifying_names("aws_secretsmanager_secret_version", &json(held)).iter().any(|name| name == "prod/db"));
}

#[test]
fn a_call_about_one_of_a_groups_many_rules_is_compared_with_that_rule_alone() {
    const KIND: &str = "aws_vpc_security_group_ingress_rule";
    let rule = |number: usize| {
        let source = match number % 2 {
            0 => format!(r#""cidr_ipv4": "10.0.{number}.0/24", "cidr_ipv6": null"#),
            _ => format!(r#""cidr_ipv4": null, "cidr_ipv6": "2001:db8:{number}::/48""#),
        };
        json(&format!(
            r#"{{"id": "sgr-{number}", "security_group_id": "sg-1", "ip_protocol": "tcp", "from_port": 443, "to_port": 443, {source}}}"#
        ))
    };
    let key = FingerprintKey::new(b"test");
    let mut index = NameIndex::new(Differ::new(&key));
    for number in 0..100 {
        index.learn(&number, KIND, &rule(number));
    }
    for (source, expected) in [
        (r#""ipRanges": {"items": [{"cidrIp": "10.0.42.0/24"}]}"#, 42),
        (r#""ipv6Ranges": {"items": [{"cidrIpv6": "2001:db8:7::/48"}]}"#, 7),
    ] {
        let permission = format!(r#"{{"ipProtocol": "tcp", "fromPort": 443, "toPort": 443, {source}}}"#);
        let parameters = format!(r#"{{"groupId": "sg-1", "ipPermissions": {{"items": [{permission}]}}}}"#);
        let event = Event::example("ec2", "AuthorizeSecurityGroupIngress", &parameters);
        let named = index.named_by(&event, &|number, visit| visit(&rule(*number)));
        assert_eq!(Vec::from_iter(named), [expected]);
    }
}
