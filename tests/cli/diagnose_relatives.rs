//! Drift in resources that overlap, where one change shows in two places.

use crate::support::story::{Step::*, Story};
use crate::support::*;

const BUCKET: &str = "aws_s3_bucket.assets";
const VERSIONING: &str = "aws_s3_bucket_versioning.assets";
const ROLE: &str = "aws_iam_role.app";
const POLICY: &str = "aws_iam_role_policy.app";

fn allowing(action: &str) -> String {
    json!({"Statement": [{"Effect": "Allow", "Action": action}]}).to_string()
}

#[test]
fn a_flag_that_its_own_resource_spells_in_another_way_is_an_echo() {
    let mut story = Story::new(&[
        (BUCKET, json!({"id": "assets", "versioning": [{"enabled": false}]})),
        (VERSIONING, json!({"id": "assets", "bucket": "assets", "status": "Enabled"})),
    ]);
    story.plan(&[(BUCKET, json!({"versioning": [{"enabled": true}]}), json!({}))]);
    assert_eq!(story.findings(), [] as [Value; 0]);
}

#[test]
fn a_value_that_may_follow_from_a_part_of_the_resource_is_only_possible() {
    let (address, part) = ("google_compute_router.main", "google_compute_router_nat.main");
    let mut story = Story::new(&[(address, json!({"id": "router-1", "description": "old"}))]);
    story.unlogged(|state| _ = state.put(part, json!({"id": "nat-1", "router": "router-1"})));
    story.plan(&[(address, json!({"description": "new"}), json!({}))]);
    let finding = story.finds(json!({"kind": "out-of-band", "confidence": "possible"}));
    assert!(finding.text("summary").contains(part));
}

#[test]
fn a_neighbour_that_holds_true_hides_no_drift() {
    let subnet = "aws_subnet.a";
    let mut story = Story::new(&[
        (subnet, json!({"id": "subnet-1", "map_public_ip_on_launch": false})),
        ("aws_network_interface.a", json!({"id": "eni-1", "subnet_id": "subnet-1", "source_dest_check": true})),
    ]);
    story.plan(&[(subnet, json!({"map_public_ip_on_launch": true}), json!({}))]);
    story.finds(json!({"kind": "out-of-band", "confidence": "likely", "address": subnet}));
}

#[test]
fn one_console_change_and_its_repair_are_one_finding() {
    let (narrow, wide) = (allowing("s3:GetObject"), allowing("s3:*"));
    let inline = |policy: &str| json!([{"name": "app", "policy": policy}]);
    let mut story = Story::new(&[
        (ROLE, json!({"id": "app-role", "inline_policy": inline(&narrow)})),
        (POLICY, json!({"id": "app-role:app", "name": "app", "role": "app-role", "policy": narrow})),
    ]);
    story.console("iam", "PutRolePolicy", json!({"roleName": "app-role", "policyName": "app", "policyDocument": wide}));
    story.plan(&[
        (ROLE, json!({"inline_policy": inline(&wide)}), json!({})),
        (POLICY, json!({"policy": wide}), json!({"policy": narrow})),
    ]);
    story.apply_plan(&[Did("update", POLICY)], |state| _ = state.set(ROLE, "inline_policy", inline(&wide)));
    story.apply(&[], |state| _ = state.set(ROLE, "inline_policy", inline(&narrow)));
    let finding =
        story.finds(json!({"address": POLICY, "confidence": "confirmed", "status": "resolved", "caused_by": "dana"}));
    assert!(finding.text("summary").contains(r#"Statement[0].Action: "s3:*""#), "{}", finding["summary"]);
}

#[test]
fn a_call_is_credited_to_the_part_that_it_is_named_after() {
    let mut story = Story::new(&[(
        VERSIONING,
        json!({"id": "assets", "bucket": "assets", "versioning_configuration": [{"status": "Enabled"}]}),
    )]);
    story.console(
        "s3",
        "PutBucketVersioning",
        json!({"bucketName": "assets", "VersioningConfiguration": {"Status": "Suspended"}}),
    );
    story.apply(&[Drifted(VERSIONING), Did("update", VERSIONING)], |_| ());
    story.finds(json!({"kind": "out-of-band", "confidence": "likely", "status": "resolved", "caused_by": "dana"}));
}
