//! `diagnose` on incidents that the recordings lack.

use crate::support::story::{CI, Step::*, Story};
use crate::support::*;

const LOGS: &str = "aws_cloudwatch_log_group.app";
const TOPIC: &str = "aws_sns_topic.jobs";

fn resources(stage: &str) -> [(&'static str, Value); 2] {
    let (name, arn) = (format!("/{stage}/app"), format!("arn:aws:logs:us-east-1:123456789012:log-group:/{stage}/app"));
    [
        (LOGS, json!({"id": name, "name": name, "arn": arn, "retention_in_days": 14, "kms_key_id": "", "tags": {}})),
        (TOPIC, json!({"id": format!("{stage}-jobs"), "display_name": "Jobs", "policy": null})),
    ]
}

fn story() -> Story {
    Story::new(&resources("prod"))
}

fn set(address: &'static str, attribute: &'static str, value: impl Into<Value>) -> impl FnOnce(&mut State) {
    move |state| _ = state.set(address, attribute, value)
}

fn retention(story: &mut Story, days: u32) {
    story.console("logs", "PutRetentionPolicy", json!({"logGroupName": "/prod/app", "retentionInDays": days}));
}

#[test]
fn drift_that_is_reverted_before_it_reaches_the_state() {
    let mut story = story();
    let stale = story.current();
    story.plan(&[(LOGS, json!({"retention_in_days": 365}), json!({"retention_in_days": 14}))]);
    story.apply_plan(&[Did("update", LOGS)], |_| ());
    story.finds(json!({
        "kind": "out-of-band", "confidence": "likely", "status": "resolved", "attribute": "retention_in_days", "state_value": 14,
        "real_value": 365, "first_bad_version_id": stale, "resolved_version_id": null, "caused_by": null, "recorded_by": null,
    }));
}

#[test]
fn drift_that_only_cloudtrail_explains() {
    let mut story = story();
    retention(&mut story, 365);
    let unseen = story.finds(json!({"kind": "out-of-band", "confidence": "likely", "status": "open", "caused_by": "dana", "real_value": 365}));
    let absorbed = story.unlogged(set(LOGS, "retention_in_days", 365));
    story.finds(json!({"id": unseen["id"], "confidence": "confirmed", "first_bad_version_id": absorbed, "caused_by": "dana", "recorded_by": CI}));
    let restored = story.unlogged(set(LOGS, "retention_in_days", 14));
    story.finds(json!({"id": unseen["id"], "status": "resolved", "resolved_version_id": restored}));
}

#[test]
fn a_console_change_that_the_console_takes_back_is_one_resolved_finding() {
    let mut story = story();
    retention(&mut story, 365);
    retention(&mut story, 14);
    story.finds(json!({"kind": "out-of-band", "status": "resolved", "resolved_version_id": null}));
}

#[test]
fn a_call_about_a_namesake_elsewhere_is_no_drift() {
    let mut story = story();
    story.console("backup", "PutRetentionPolicy", json!({"name": "/prod/app", "retentionInDays": 365}));
    assert_eq!(story.findings(), [] as [Value; 0]);
}

#[test]
fn drift_and_a_planned_change_on_one_resource_in_one_apply() {
    let mut story = story();
    story.plan(&[(LOGS, json!({"kms_key_id": "key-1234"}), json!({"retention_in_days": 30}))]);
    let both = story.apply_plan(&[Did("update", LOGS)], |state| {
        _ = state.set(LOGS, "kms_key_id", "key-1234").set(LOGS, "retention_in_days", 30)
    });
    story.finds(json!({"kind": "out-of-band", "attribute": "kms_key_id", "side_effects": [], "status": "open", "first_bad_version_id": both}));
}

#[test]
fn a_log_with_no_step_for_a_resource_shows_that_its_change_was_absorbed() {
    let mut story = story();
    let absorbed = story.apply(&[Did("update", TOPIC)], |state| {
        _ = state.set(TOPIC, "display_name", "Batch").set(LOGS, "retention_in_days", 90)
    });
    story.finds(
        json!({"kind": "out-of-band", "confidence": "likely", "address": LOGS, "first_bad_version_id": absorbed}),
    );
}

#[test]
fn a_change_under_a_refresh_lock_is_possibly_from_outside() {
    let mut story = story();
    story.run("OperationTypeRefresh", set(LOGS, "retention_in_days", 90));
    story.finds(json!({"kind": "out-of-band", "confidence": "possible", "caused_by": null, "recorded_by": CI}));
}

#[test]
fn drift_that_is_noise_or_an_echo_is_no_finding() {
    let (role, policy, document) =
        ("aws_iam_role.app", "aws_iam_role_policy.app", r#"{"Statement":[{"Action":"s3:GetObject"}]}"#);
    let mut story = Story::new(&[(
        role,
        json!({"id": "app", "inline_policy": [], "zones": ["a", "b"], "size": null, "seen": "2026-03-01T00:00:00Z"}),
    )]);
    story.unlogged(|state| {
        _ = state.put(policy, json!({"id": "app:read", "role": "app", "name": "read", "policy": document}))
    });
    let real = json!({"inline_policy": [{"name": "read", "policy": document.replace(':', ": ").replace("s3: ", "s3:")}], "zones": ["b", "a"], "size": 0, "seen": "2026-03-02T00:00:00Z"});
    story.plan(&[(role, real, json!({}))]);
    assert_eq!(story.findings(), [] as [Value; 0]);
}

#[test]
fn a_resource_deleted_in_the_console() {
    let mut story = story();
    story.console("logs", "DeleteLogGroup", json!({"logGroupName": "/prod/app"}));
    let unseen = story.finds(
        json!({"kind": "out-of-band", "severity": "high", "confidence": "likely", "address": LOGS, "attribute": null}),
    );
    story.plan(&[(LOGS, Value::Null, json!({}))]);
    story.finds(json!({"id": unseen["id"], "confidence": "confirmed", "status": "open", "caused_by": "dana"}));
    story.apply_plan(&[Did("create", LOGS)], |_| ());
    story.finds(json!({"id": unseen["id"], "status": "resolved"}));
}

#[test]
fn a_lost_update_of_a_whole_resource() {
    let mut story = story();
    let mut slow = story.state.clone();
    let lost = story.unlogged(|state| _ = state.put("aws_sqs_queue.new", json!({"id": "queue-1"})));
    let overwrite = story.bucket.write(KEY, slow.set(LOGS, "retention_in_days", 30));
    let finding = story.finds(json!({
        "kind": "lost-update", "confidence": "confirmed", "status": "open", "address": "aws_sqs_queue.new", "attribute": null,
        "last_good_version_id": lost, "first_bad_version_id": overwrite,
    }));
    assert!(finding.text("summary").contains("queue-1") && finding.text("recover").starts_with("tfhist recover"));
}

#[test]
fn deeply_nested_and_quoted_addresses() {
    let address = r#"module.a["x y"].module.b[0].module.c["it's"].aws_instance.web["say \"hi\"/é"]"#;
    let mut story = Story::new(&[(address, json!({"id": "i-0123456789", "tags": {"kubernetes.io/role": "a"}}))]);
    story.apply(&[Failed(address)], |state| _ = state.set(address, "tags", json!({"kubernetes.io/role": "b"})));
    let finding = story.finds(json!({"kind": "failed-apply", "confidence": "likely", "address": address, "attribute": r#"tags["kubernetes.io/role"]"#}));
    let trace = story.sandbox().json(finding.text("next").strip_prefix("tfhist ").unwrap());
    assert_eq!(trace.column("changes", "after"), ["a", "b"]);
}

#[test]
fn dev_and_prod_with_the_same_addresses_keep_their_own_evidence() {
    let (mut dev, mut prod, sandbox) =
        (Story::at("dev/terraform.tfstate", true, &resources("dev")), story(), Sandbox::new());
    dev.apply(&[Did("update", LOGS)], set(LOGS, "retention_in_days", 30));
    prod.apply(&[Failed(LOGS)], set(LOGS, "retention_in_days", 30));
    // A saved plan's log gives no ids here, and both states are locked at the same moment.
    dev.apply_plan(&[Failed(TOPIC)], set(TOPIC, "display_name", "Batch"));
    prod.unlogged(set(TOPIC, "display_name", "Batch"));
    dev.load_into(&sandbox, "dev");
    prod.load_into(&sandbox, "prod");
    assert_eq!(sandbox.json("diagnose --all").column("findings", "state"), [KEY]);
    let unsure = sandbox.json("evidence list").entry("evidence", "status", "ambiguous").text("source").to_owned();
    sandbox.ok(&format!("evidence add {unsure} --state dev/terraform.tfstate"));
    assert_eq!(sandbox.json("diagnose").entry("findings", "address", TOPIC)["state"], "dev/terraform.tfstate");
}

#[test]
fn a_client_clock_that_is_a_minute_off() {
    for (skew, uses_locks) in [(60, true), (-60, true), (70, true), (-70, true), (60, false), (-60, false)] {
        let mut story = Story::at(KEY, uses_locks, &resources("prod"));
        story.skew = skew;
        story.apply(&[Did("update", TOPIC)], set(TOPIC, "display_name", "Batch"));
        story.apply(&[Did("update", LOGS)], set(LOGS, "retention_in_days", 30));
        let failed = story.apply(&[Failed(LOGS)], set(LOGS, "retention_in_days", 60));
        story.apply_plan(&[Did("update", TOPIC)], set(TOPIC, "display_name", "Work"));
        story.finds(
            json!({"kind": "failed-apply", "first_bad_version_id": failed, "state_value": 60, "real_value": 30}),
        );
    }
}

#[test]
fn a_failed_update_that_a_refresh_finds_applied_is_only_possible() {
    let mut story = story();
    story.apply(&[Failed(LOGS)], set(LOGS, "retention_in_days", 30));
    story.apply(&[], |_| ());
    story.finds(json!({"kind": "failed-apply", "confidence": "possible", "status": "resolved"}));
}

#[test]
fn a_failed_update_that_the_state_did_not_take_is_no_finding() {
    let mut story = story();
    story.apply(&[Failed(LOGS), Did("update", TOPIC)], set(TOPIC, "display_name", "Batch"));
    assert_eq!(story.findings(), [] as [Value; 0]);
}

#[test]
fn a_value_that_is_always_unknown_and_never_stored_is_a_mild_perpetual_diff() {
    let mut story = story();
    for _ in 0..3 {
        story.plan(&[(TOPIC, json!({}), json!({"policy": "?"}))]);
        story.apply_plan(&[Did("update", TOPIC)], |_| ());
    }
    story.finds(json!({"kind": "perpetual-diff", "severity": "low", "confidence": "confirmed", "attribute": "policy", "status": "open"}));
}

#[test]
fn a_log_that_is_newer_than_the_last_ingest_proves_nothing() {
    let mut story = story();
    story.plan(&[(LOGS, json!({}), json!({"retention_in_days": 30}))]);
    let ingested = story.bucket.clone();
    story.apply_plan(&[Did("update", LOGS)], set(LOGS, "retention_in_days", 30));
    story.bucket = ingested;
    assert_eq!(story.findings(), [] as [Value; 0]);
}

#[test]
fn a_destroy_is_a_mass_removal_only_until_its_log_is_seen() {
    let addresses: Vec<String> = (0..6).map(|index| format!("module.old.aws_instance.web[{index}]")).collect();
    let resources: Vec<_> =
        addresses.iter().map(|address| (address.as_str(), json!({"id": format!("i-{address}")}))).collect();
    let remove_all = |state: &mut State| addresses.iter().for_each(|address| _ = state.remove(address));
    let (mut silent, mut logged) = (Story::new(&resources), Story::new(&resources));
    silent.unlogged(remove_all);
    logged.apply(&addresses.iter().map(|address| Did("delete", address)).collect::<Vec<_>>(), remove_all);
    silent.finds(json!({"kind": "mass-removal", "address": "module.old", "confidence": "possible"}));
    assert_eq!(logged.findings(), [] as [Value; 0]);
}

#[test]
fn drift_to_the_value_that_a_killed_apply_was_setting_is_not_blamed_on_the_console() {
    let mut story = story();
    story.plan(&[(LOGS, json!({}), json!({"retention_in_days": 30}))]);
    story.apply_plan(&[Killed(LOGS)], |_| ());
    story.plan(&[(LOGS, json!({"retention_in_days": 30}), json!({}))]);
    story.finds(json!({"kind": "unpersisted", "confidence": "likely", "state_value": 14, "real_value": 30}));
}

#[test]
fn updates_that_undo_drift_are_no_perpetual_diff() {
    let mut story = story();
    (0..3).for_each(|_| _ = story.apply(&[Drifted(LOGS), Did("update", LOGS)], |_| ()));
    assert!(
        story.findings().iter().all(|finding| finding["kind"] == "out-of-band" && finding["confidence"] == "possible")
    );
    assert!(!story.findings().is_empty());
}

#[test]
fn a_secret_that_failed_with_another_attribute_keeps_the_finding_from_closing() {
    let address = "aws_rds_cluster.db";
    let mut story = Story::new(&[(address, json!({"id": "db-1", "master_password": "first-pass-1", "backups": 1}))]);
    story.apply(&[Failed(address)], |state| {
        _ = state.set(address, "master_password", "second-pass-2").set(address, "backups", 7)
    });
    story.apply(&[], set(address, "backups", 1));
    story.finds(json!({"kind": "failed-apply", "attribute": "backups", "side_effects": ["master_password"], "status": "unknown"}));
}

#[test]
fn a_resource_that_a_killed_apply_created_and_no_version_holds() {
    let mut story = story();
    story.apply(&[Did("create", "aws_sqs_queue.new"), Killed(LOGS)], |_| ());
    story.finds(json!({"kind": "unpersisted", "severity": "high", "confidence": "likely", "address": "aws_sqs_queue.new", "status": "open"}));
}

#[test]
fn an_apply_with_no_log_leaves_it_unknown_whether_drift_is_still_there() {
    let mut story = story();
    story.plan(&[(LOGS, json!({"retention_in_days": 365}), json!({}))]);
    let open = story.finds(json!({"status": "open"}));
    assert!(!open.text("summary").contains("proposed"), "the plan may be refresh-only");
    story.unlogged(|_| ());
    story.finds(json!({"status": "unknown"}));
}

#[test]
fn a_put_object_event_names_a_versions_writer() {
    let story = story();
    let record = json!({
        "eventID": "put-1", "eventTime": "2026-03-02T09:00:10Z", "eventName": "PutObject",
        "userIdentity": {"arn": "arn:aws:sts::123456789012:assumed-role/ci/job-7"},
        "responseElements": {"x-amz-version-id": story.current()},
    });
    let (sandbox, lookup) = (story.sandbox(), json!({"Events": [{"CloudTrailEvent": record.to_string()}]}));
    sandbox.pipe(lookup.to_string(), "evidence add -").success();
    let version = &sandbox.json("log")["versions"][0];
    assert_eq!([&version["actor"], &version["actor_basis"]], ["job-7", "cloudtrail"]);
}

#[test]
fn a_member_that_somebody_adds_to_a_long_list_is_found_as_in_a_short_one() {
    const SET: &str = "aws_wafv2_ip_set.blocked";
    let addresses = |range: std::ops::Range<u32>| Vec::from_iter(range.map(|number| format!("10.0.{number}.0/24")));
    let mut story = Story::new(&[(SET, json!({"id": "set-1", "addresses": addresses(0..200)}))]);
    story.apply(&[Did("update", SET)], |state| _ = state.set(SET, "addresses", addresses(1..200)));
    let reordered: Vec<String> = addresses(1..200).into_iter().rev().collect();
    story.plan(&[(SET, json!({"addresses": reordered}), json!({}))]);
    story.plan(&[(SET, json!({"addresses": addresses(1..201)}), json!({}))]);
    story.finds(json!({"kind": "out-of-band", "state_value": addresses(1..200), "real_value": addresses(1..201)}));
}

#[test]
fn a_secret_that_a_refresh_showed_as_drift_is_back_when_a_refresh_shows_none() {
    const PARAMETER: &str = "aws_ssm_parameter.password";
    const ALERTS: &str = "aws_sns_topic.alerts";
    let secret =
        json!({"id": "/db/password", "name": "/db/password", "type": "SecureString", "value": "planted-first-secret"});
    let mut story = Story::new(&[(PARAMETER, secret), (ALERTS, json!({"id": "alerts", "tags": null}))]);
    story.plan(&[(PARAMETER, json!({"value": "planted-other-secret"}), json!({}))]);
    story.finds(json!({"kind": "out-of-band", "status": "open"}));
    story.plan(&[(ALERTS, json!({"tags": {}}), json!({}))]);
    story.finds(json!({"kind": "out-of-band", "status": "resolved"}));
}
