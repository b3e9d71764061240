//! What happened to real resources, in the commands that are otherwise about versions.

use crate::support::*;

const ROUTE_TABLE: &str = r#"module.vpc.aws_route_table.private["us-east-1b"]"#;
const SUBNET: &str = r#"module.vpc.aws_subnet.private["us-east-1c"]"#;

fn network_week() -> Sandbox {
    Recording::named("network-week").with_evidence()
}

#[test]
fn log_lists_the_calls_outside_terraform_of_a_period_a_person_or_an_address() {
    let sandbox = network_week();
    let callers = |flags: &str| sandbox.json(&format!("log {flags}")).column("outside_calls", "actor");
    assert_eq!(callers("--since 2026-12-01"), ["hana.sato", "rui.matos"]);
    assert_eq!(callers("--actor RUI"), ["rui.matos"]);
    assert_eq!(callers("--actor runner"), [] as [&str; 0]);
    assert_eq!(callers(&format!("--address '{SUBNET}'")), ["hana.sato"]);
    sandbox
        .run("log --since '2026-12-25 17:29:41' --until '2026-12-25 17:29:45'")
        .says("No version fits from 2026-12-25 17:29:41Z until 2026-12-25 17:29:45Z.")
        .says("rui.matos (role Operators): CreateRoute in the console");
    sandbox.run("log").says("With --since, --actor or --address, this also lists the calls outside Terraform.");
    sandbox.run("search rui.matos").says("tfhist log --actor rui.matos");
}

#[test]
fn blame_names_who_made_a_change_that_the_writer_only_recorded() {
    let sandbox = network_week();
    let blame = sandbox.json(&format!("blame '{SUBNET}'"));
    let tag = blame.entry("attributes", "attribute", r#"tags["karpenter.sh/discovery"]"#);
    assert_eq!([&tag["actor"], &tag["outside_calls"][0]["actor"]], ["runner@ci-01", "hana.sato"]);
    assert_eq!(blame.entry("attributes", "attribute", "tags_all.CostCenter")["outside_calls"], json!([]));
    sandbox.run(&format!("blame '{SUBNET}'")).says("hana.sato (role Operators) changed").says("only recorded");
}

#[test]
fn a_trace_with_no_change_in_the_state_counts_the_calls_outside_terraform() {
    network_week()
        .run(&format!("trace '{ROUTE_TABLE}' route"))
        .says("No value changed in the state")
        .says("CloudTrail shows 1 call outside Terraform, by rui.matos.");
}

#[test]
fn the_report_lists_the_apply_that_undid_a_change() {
    let report = network_week().json(&format!("report -o - --address '{ROUTE_TABLE}'"));
    let opened = report.entry("unrecorded_changes", "kind", "out-of-band");
    let closed = report.entry("unrecorded_changes", "kind", "applied");
    assert_eq!([&closed["before"], &closed["after"]], [&opened["after"], &Value::Null]);
    assert_eq!([&closed["actor"], &closed["finding_id"]], [&json!("runner@ci-01"), &opened["finding_id"]]);
}

#[test]
fn an_import_is_told_from_a_creation_in_human_and_json_logs() {
    network_week().run("log").says(r#"This apply imported aws_cloudwatch_log_group.flow["prod"]."#);
    let mut imports = Recording::named("state-surgery").with_evidence().json("log").column("runs", "imported");
    imports.retain(|addresses| *addresses != json!([]));
    assert_eq!(imports, [json!(["aws_cloudwatch_log_group.audit", "aws_cloudwatch_log_group.main"])]);
}

#[test]
fn search_leaves_out_a_ports_digits_inside_ids_and_names_a_calls_resources() {
    let sandbox = network_week();
    let shown = sandbox.run("search 22").says("ingress[0].from_port = 22").says("inside a longer word");
    assert!(!shown.stdout.contains("clientToken"), "{shown}");
    sandbox
        .run("search 0.0.0.0/0")
        .says(&format!("A call that names module.vpc.aws_internet_gateway.this, {ROUTE_TABLE}"));
}

#[test]
fn a_call_comes_before_the_end_of_its_step_in_the_same_second() {
    let shown = network_week().ok(r#"trace 'aws_cloudwatch_log_group.flow["prod"]' --evidence"#);
    assert!(shown.find("CreateLogGroup").unwrap() < shown.rfind("create failed").unwrap(), "{shown}");
}
