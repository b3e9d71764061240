//! Evidence that says less than it seems: what a log hides, what an API respells, and what a clean plan does not prove.

use crate::support::story::{Step::*, Story};
use crate::support::*;

const APPLY: &str = "OperationTypeApply";

fn listed(story: &Story) -> Vec<Value> {
    story.sandbox().json("diagnose").list("findings").to_vec()
}

/// The part of a human log in which `address` is updated, up to the step's start.
fn update(address: &str, lines: &str) -> String {
    let (kind, name) = address.split_once('.').unwrap();
    format!(
        "  # {address} will be updated in-place\n  ~ resource \"{kind}\" \"{name}\" {{\n{lines}\n    }}\n\
         Plan: 0 to add, 1 to change, 0 to destroy.\n{address}: Modifying... [id=x]\n"
    )
}

fn finished_update(address: &str, lines: &str) -> String {
    format!(
        "{}{address}: Modifications complete after 1s [id=x]\nApply complete! Resources: 0 added",
        update(address, lines)
    )
}

fn refused_update(address: &str, lines: &str, error: &str) -> String {
    format!("{}\nError: {error}\n\n  with {address},\n  on main.tf line 1:", update(address, lines))
}

#[test]
fn what_a_log_hides_of_a_statement_is_not_absent() {
    let address = "aws_iam_policy.app";
    let policy = |action: &str| {
        let statements =
            json!([{"Action": "kms:*", "Effect": "Deny"}, {"Action": action, "Effect": "Allow", "Sid": "b"}]);
        json!({"Statement": statements}).to_string()
    };
    for (read, findings) in [("s3:Get", 0), ("s3:*", 1)] {
        let mut story = Story::new(&[(address, json!({"id": "x", "policy": policy("s3:Get")}))]);
        let lines = format!(
            r#"      ~ policy = jsonencode(
          ~ {{
              ~ Statement = [
                    {{
                        Action = "kms:*"
                        Effect = "Deny"
                    }},
                  ~ {{
                      ~ Action = "{read}" -> "s3:Put"
                        # (2 unchanged attributes hidden)
                    }},
                ]
            }}
        )"#
        );
        story.human_log(APPLY, &finished_update(address, &lines), |state| {
            _ = state.set(address, "policy", policy("s3:Put"))
        });
        let found = story.findings();
        assert_eq!(found.len(), findings, "{:#}", json!(found));
        assert!(found.iter().all(|found| found["real_value"] == policy(read)));
    }
}

#[test]
fn names_that_an_api_gives_back_in_another_case_are_nobodys_change() {
    let address = "aws_apigatewayv2_api.shop";
    let origins = |first: &str| json!([{"host": first, "port": 1}, {"host": "b", "port": 2}]);
    for (attribute, stored, respelled, other) in [
        ("headers", json!(["X-Key", "Accept"]), json!(["accept", "x-key"]), json!(["accept"])),
        ("origin", origins("A.example"), origins("a.example"), origins("c.example")),
        ("tags", json!({"Team": "web"}), json!({"Team": "web"}), json!({"Team": "Web"})),
    ] {
        for (read, findings) in [(respelled, 0), (other, 1)] {
            let mut story = Story::new(&[(address, json!({"id": "x", attribute: stored}))]);
            story.plan(&[(address, json!({attribute: read}), json!({}))]);
            assert_eq!(listed(&story).len(), findings, "{read}");
        }
    }
}

#[test]
fn a_sensitive_set_that_is_only_respelled_has_not_drifted() {
    let address = "aws_elastic_beanstalk_environment.shop";
    let settings = |value: &str, resource: Value| json!([{"name": "MODE", "value": value, "resource": resource}]);
    for (read, findings) in [("live", 0), ("test", 1)] {
        let mut story =
            Story::new(&[(address, json!({"id": "x", "setting": settings("live", Value::Null), "tier": "a"}))]);
        story.plan(&[(address, json!({"setting": settings(read, json!(""))}), json!({"tier": "b"}))]);
        let marks = r#""before_sensitive":{"setting":true},"after_sensitive":{"setting":true},"actions""#;
        story.files[0].1 = story.files[0].1.replace(r#""actions""#, marks);
        assert_eq!(listed(&story).len(), findings, "{read}");
    }
}

#[test]
fn drift_that_comes_back_after_every_apply_is_one_finding() {
    let address = "azurerm_linux_web_app.cart";
    let mut story = Story::new(&[(address, json!({"id": "x", "tags": {}}))]);
    for (round, findings) in [1, 2, 1].into_iter().enumerate() {
        story.plan(&[(address, json!({"tags": {"link": "a"}}), json!({"tags": {}}))]);
        story.apply_plan(&[Did("update", address)], |_| ());
        assert_eq!(story.findings().len(), findings, "{round}");
    }
    let finding = story.finds(json!({"kind": "out-of-band", "status": "unknown"}));
    assert!(finding.text("summary").contains("keeps coming back after applies undo it: 3 times"));
}

#[test]
fn drift_that_stays_away_across_applies_is_a_finding_each_time() {
    let address = "azurerm_linux_web_app.cart";
    let mut story = Story::new(&[(address, json!({"id": "x", "tags": {}}))]);
    for _ in 0..3 {
        story.plan(&[(address, json!({"tags": {"link": "a"}}), json!({"tags": {}}))]);
        story.apply_plan(&[Did("update", address)], |_| ());
        story.bucket.wait(3 * 24 * 3600);
        story.apply(&[], |_| ());
        story.plan(&[]);
    }
    assert_eq!(story.findings().len(), 3);
}

#[test]
fn a_tools_stamp_is_not_what_a_finding_is_about() {
    let address = "google_cloud_run_v2_service.cart";
    let mut story = Story::new(&[(address, json!({"id": "x", "client_version": "509", "image": "cart:1"}))]);
    story.plan(&[(address, json!({"client_version": "510", "image": "cart:2"}), json!({}))]);
    story.finds(json!({"attribute": "image", "side_effects": ["client_version"]}));
}

#[test]
fn a_groups_rule_for_itself_is_an_echo_only_of_that_rule() {
    let (group, rule) = ("aws_security_group.web", "aws_security_group_rule.own");
    for (direction, findings) in [("ingress", 0), ("egress", 1)] {
        let managed =
            json!({"id": "r", "security_group_id": "sg-1", "type": direction, "protocol": "all", "self": true});
        let mut story = Story::new(&[(group, json!({"id": "sg-1", "ingress": []})), (rule, managed)]);
        story.plan(&[(group, json!({"ingress": [{"protocol": "-1", "from_port": 0, "self": true}]}), json!({}))]);
        assert_eq!(listed(&story).len(), findings, "{direction}");
    }
}

#[test]
fn a_recorded_change_is_adopted_when_the_configuration_has_that_very_value() {
    let address = "aws_autoscaling_group.api";
    for (configured, status) in [(30, "resolved"), (10, "open")] {
        let mut story = Story::new(&[(address, json!({"id": "api", "name": "api", "max_size": 10}))]);
        story.console("autoscaling", "UpdateAutoScalingGroup", json!({"autoScalingGroupName": "api", "maxSize": 30}));
        story.apply(&[Drifted(address)], |state| _ = state.set(address, "max_size", 30));
        story.plan(&[]);
        let (_, text) = story.files.last_mut().unwrap();
        let mut plan: Value = text.parse().unwrap();
        let declared = json!({"address": address, "expressions": {"max_size": {"constant_value": configured}}});
        plan["configuration"] = json!({"root_module": {"resources": [declared]}});
        *text = plan.to_string();
        story.finds(json!({"caused_by": "dana", "status": status}));
    }
}

#[test]
fn a_clean_plan_does_not_outweigh_a_refusal() {
    let address = "aws_lambda_function.api";
    // No refresh reads the first, and CloudTrail shows the refusal of the second although its row does not know it.
    for (attribute, has_call, confidence) in
        [("source_code_hash", false, "likely"), ("future", true, "confirmed"), ("future", false, "possible")]
    {
        let mut story = Story::new(&[(address, json!({"id": "x", "function_name": "api", attribute: "a"}))]);
        if has_call {
            let parameters = json!({"functionName": "api"});
            story.call_in_next_run("lambda", "UpdateFunctionConfiguration20150331v2", parameters, Some("Throttled"));
        }
        let log = refused_update(address, &format!("      ~ {attribute} = \"a\" -> \"b\""), "updating: Throttled");
        story.human_log(APPLY, &log, |state| _ = state.set(address, attribute, "b"));
        story.apply(&[], |_| ());
        let finding = story.finds(json!({"kind": "failed-apply", "confidence": confidence}));
        assert_eq!(finding["status"] == "resolved", confidence == "possible", "{attribute}");
    }
}

#[test]
fn a_password_reset_is_a_finding_with_no_value() {
    let address = "aws_db_instance.main";
    let mut story =
        Story::new(&[(address, json!({"id": "db-1", "identifier": "main", "password": "made-up-old-1234"}))]);
    let hidden = "HIDDEN_DUE_TO_SECURITY_REASONS";
    story.console("rds", "ModifyDBInstance", json!({"dBInstanceIdentifier": "main", "masterUserPassword": hidden}));
    story.apply(&[], |_| ());
    story.finds(json!({"attribute": "password", "confidence": "likely", "status": "open", "caused_by": "dana", "real_value": null}));
}

#[test]
fn the_log_of_a_cancelled_job_belongs_to_the_state_that_it_refreshed() {
    let mut story = Story::new(&[("aws_s3_bucket.media", json!({"id": "media"}))]);
    let created = ["a", "b"].map(|name| {
        format!("aws_iam_role.{name}: Creating...\naws_iam_role.{name}: Creation complete after 1s [id=role-{name}]")
    });
    story.human_log(APPLY, &created.join("\n"), |_| ());
    assert_eq!(story.sandbox().json("diagnose").column("findings", "kind"), ["unpersisted", "unpersisted"]);
}
