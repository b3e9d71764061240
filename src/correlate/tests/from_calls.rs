//! Runs that left no lock file.

use super::*;

const LARGE: (&str, &str) = (DATABASE, r#"{"instance_class": "large"}"#);

/// One healthy apply by alice, which shows the role that applies this state.
fn after_an_apply() -> Past {
    let mut past = Past::new();
    past.ask_for_retention(1000, "ci/alice", 14).write_retention(1001, 14);
    past
}

#[test]
fn the_calls_before_a_version_name_its_writer() {
    assert_eq!(after_an_apply().writers(), ["alice (calls)"]);
}

#[test]
fn calls_about_other_resources_or_long_before_name_nobody() {
    let mut past = Past::new();
    let other = r#"{"logGroupName": "/other", "retentionInDays": 14}"#;
    past.call(1000, "ci/alice", "logs", "PutRetentionPolicy", other).write_retention(1001, 14);
    past.ask_for_retention(2000, "ci/bob", 30).write_retention(9000, 30);
    assert_eq!(past.writers(), ["(none)", "(none)"]);
}

#[test]
fn two_sessions_that_could_have_written_a_version_are_only_candidates() {
    let mut past = Past::new();
    past.ask_for_class(990, "ci/bob", "large").ask_for_retention(1000, "ci/alice", 14);
    past.write(1001, &[LARGE, (LOGS, r#"{"retention_in_days": 14}"#)]);
    assert_eq!(past.writers(), ["alice or bob (ambiguous)"]);
}

#[test]
fn a_lock_names_the_writer_before_the_credentials_do() {
    assert_eq!(after_an_apply().lock(995, 1002, "runner@ci", Operation::Apply).writers(), ["runner@ci (lock)"]);
}

#[test]
fn a_session_that_an_sdk_named_goes_by_its_role() {
    let mut past = Past::new();
    past.ask_for_retention(1000, "deploy/aws-go-sdk-1767225600000000000", 14).write_retention(1001, 14);
    assert_eq!(past.writers(), ["deploy (calls)"]);
}

#[test]
fn a_slow_apply_that_saves_as_it_goes_is_one_run() {
    let mut past = Past::new();
    past.ask_for_class(1000, "ci/alice", "large").ask_for_retention(1025, "ci/alice", 14);
    past.write_retention(1026, 14).write(2800, &[LARGE]);
    assert_eq!(past.runs(), ["[2, 3] alice"]);
}

#[test]
fn a_slow_apply_is_one_run_when_its_first_save_has_the_drift_that_it_puts_back() {
    let mut past = Past::new();
    past.ask_for_class(1000, "ci/alice", "small").ask_for_retention(1025, "ci/alice", 14);
    past.write(1026, &[LARGE, (LOGS, r#"{"retention_in_days": 14}"#)]);
    past.write(1600, &[(DATABASE, r#"{"instance_class": "small"}"#)]);
    assert_eq!(past.runs(), ["[2, 3] alice"]);
}

#[test]
fn a_second_try_or_another_caller_is_another_run() {
    for (caller, runs) in [("ci/alice", ["[2] alice", "[3] alice"]), ("ci/bob", ["[2] alice", "[3] bob"])] {
        let mut past = Past::new();
        past.ask_for_class(1000, "ci/alice", "large").ask_for_retention(1025, "ci/alice", 14);
        past.write_retention(1026, 14).ask_for_class(2000, caller, "large").write(2100, &[LARGE]);
        assert_eq!(past.runs(), runs);
    }
}

#[test]
fn a_version_long_after_a_slow_call_may_be_a_later_runs() {
    let mut past = Past::new();
    past.ask_for_class(1000, "ci/alice", "large").write(1000 + 3 * 3600, &[LARGE]);
    assert_eq!(past.writers(), ["alice (ambiguous)"]);
}

#[test]
fn a_burst_with_no_version_is_a_run_if_its_role_applies_this_state() {
    assert_eq!(after_an_apply().ask_for_retention(5000, "ci/bob", 30).runs(), ["[2] alice", "[] bob"]);
    assert_eq!(after_an_apply().ask_for_retention(5000, "platform/bob", 30).runs(), ["[2] alice"]);
}

#[test]
fn a_burst_about_what_another_state_holds_too_is_no_run_of_this_one() {
    let mut past = after_an_apply();
    past.is_shared_with_another_state = true;
    assert_eq!(past.ask_for_retention(5000, "ci/bob", 30).runs(), ["[2] alice"]);
}

#[test]
fn a_version_with_no_call_changed_nothing_only_where_cloudtrail_is_whole() {
    let mut past = after_an_apply();
    past.write(5000, &[(DATABASE, "null")]);
    assert_eq!(past.runs(), ["[2] alice", "[3] ?, no calls"]);
    past.has_whole_trail = false;
    assert_eq!(past.runs(), ["[2] alice", "[3] ?"]);
}

#[test]
fn a_run_may_go_on_for_as_long_as_its_service_takes() {
    let mut past = after_an_apply();
    past.ask_for_class(5000, "ci/bob", "large");
    past.last_ingest = at(5000 + 3600);
    assert_eq!(past.runs(), ["[2] alice", "[] bob, under way"]);
    past.last_ingest = at(5000 + 24 * 3600);
    assert_eq!(past.runs(), ["[2] alice", "[] bob"]);
}

#[test]
fn of_two_runs_at_once_each_has_the_calls_that_its_version_shows() {
    let mut past = Past::new();
    past.ask_for_retention(1000, "ci/bob", 30).ask_for_class(1001, "ci/bob", "large").write(1002, &[LARGE]);
    past.write(1003, &[(DATABASE, r#"{"instance_class": "small"}"#), (LOGS, r#"{"retention_in_days": 30}"#)]);
    past.versions[2].header.serial = Some(2);
    let (runs, _) = past.correlate();
    assert_eq!(runs.maker_of(&past.events[0]), Some(runs.index_of(Position(2))));
}

#[test]
fn a_burst_that_another_state_has_saved_did_not_write_this_states_next_version() {
    let mut past = after_an_apply();
    past.ask_for_class(5000, "sandbox/mal", "large").write(8000, &[LARGE]);
    past.saved_elsewhere = Some(at(5400));
    assert_eq!(past.writers(), ["alice (calls)", "(none)"]);
}

#[test]
fn a_version_an_hour_after_a_call_names_only_a_role_that_applies_this_state() {
    for (caller, writer) in [("ci/bob", "bob (calls)"), ("sandbox/bob", "bob (ambiguous)")] {
        assert_eq!(after_an_apply().ask_for_class(5000, caller, "large").write(8600, &[LARGE]).writers()[1], writer);
    }
}
