//! Runs in `-json` output.

use serde_json::{Value as Json, json};

use super::{outline, pieces};
use crate::time::Time;

fn event(kind: &str, mut fields: Json) -> String {
    fields["@message"] = json!("");
    fields["@timestamp"] = json!("2026-03-02T15:00:00.000000+01:00");
    fields["type"] = json!(kind);
    format!("{fields}\n")
}

fn version() -> String {
    event("version", json!({}))
}

fn update(kind: &str) -> String {
    let field = if kind.starts_with("apply") { "hook" } else { "change" };
    event(kind, json!({field: {"resource": {"addr": "db.main"}, "action": "update"}}))
}

fn summary(operation: &str) -> String {
    event("change_summary", json!({"changes": {"operation": operation}}))
}

fn started() -> String {
    [version(), update("planned_change"), summary("plan"), update("apply_start")].concat()
}

fn applied() -> String {
    [started(), update("apply_complete"), summary("apply")].concat()
}

const APPLIED: &str = "apply succeeded; to update db.main; update db.main done";

#[test]
fn each_version_event_opens_a_run() {
    let diagnostic = |severity| {
        let diagnostic = json!({"severity": severity, "summary": "refused", "detail": "no room", "address": "db.main"});
        event("diagnostic", json!({"diagnostic": diagnostic}))
    };
    let drifted = [version(), update("resource_drift"), diagnostic("warning"), summary("plan")].concat();
    let log = [drifted, started(), update("apply_errored"), diagnostic("error"), applied(), started()].concat();
    let expected = [
        "plan succeeded; drift update db.main",
        "apply failed; to update db.main; update db.main errored; error at db.main: refused: no room",
        APPLIED,
        "apply cut-short; to update db.main; update db.main unfinished",
    ];
    assert_eq!(outline(&log), expected);
    assert_eq!(pieces(log)[0].started, Time::parse("2026-03-02 14:00"));
}

#[test]
fn what_else_a_job_prints_changes_no_run() {
    let init = version() + &event("init_output", json!({}));
    let locked = applied().replacen('\n', "\nAcquiring state lock. This may take a few moments...\n", 1);
    assert_eq!(outline(format!("$ make deploy\n{init}{locked}Error: smoke test failed\n")), [APPLIED]);
}

#[test]
fn events_may_be_gathered_in_an_array() {
    let events: Json = applied().lines().map(|line| line.parse::<Json>().unwrap()).collect();
    assert_eq!(outline(format!("{events:#}")), [APPLIED]);
}

#[test]
fn commands_that_ran_at_once_give_a_fragment_for_each_step() {
    let step = |kind: &str, id: Option<&str>| {
        event(kind, json!({"hook": {"resource": {"addr": "db.main"}, "action": "update", "id_value": id}}))
    };
    let error =
        event("diagnostic", json!({"diagnostic": {"severity": "error", "summary": "full", "address": "db.main"}}));
    let (dev, prod) = (step("apply_start", Some("dev")), step("apply_start", Some("prod")));
    let ending = [step("apply_errored", None), error, step("apply_complete", Some("prod")), summary("apply")].concat();
    for start in [[version(), version(), dev.clone(), prod.clone()], [version(), dev, version(), prod]] {
        let log = start.concat() + &ending;
        let expected =
            ["apply failed; update db.main errored; error at db.main: full", "apply cut-short; update db.main done"];
        assert_eq!(outline(&log), expected);
        assert_eq!(pieces(&log)[0].mentions.values().next().unwrap().id.as_str(), Some("dev"));
    }
}
