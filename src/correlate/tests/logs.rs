//! The run that a log belongs to.

use super::*;

/// The log of an apply that changes one attribute of the log group.
fn update(change: &str) -> String {
    format!(
        "{LOGS}: Refreshing state... [id=/app]
  # {LOGS} will be updated in-place
  ~ resource \"aws_cloudwatch_log_group\" \"app\" {{
      ~ {change}
    }}
Plan: 0 to add, 1 to change, 0 to destroy.
{LOGS}: Modifying... [id=/app]
{LOGS}: Modifications complete after 1s [id=/app]
Apply complete! Resources: 0 added, 1 changed, 0 destroyed.
"
    )
}

#[test]
fn a_log_goes_to_the_lock_of_its_time() {
    let mut past = Past::new();
    past.lock(1000, 1020, "alice", Operation::Apply).write_retention(1019, 14);
    past.lock(2000, 2020, "bob", Operation::Apply).log(1999, &update("retention_in_days = 30 -> 14"));
    assert_eq!(past.runs(), ["[2] alice", "[] bob, log-1"]);
}

#[test]
fn with_no_lock_a_log_goes_to_the_next_write_that_shows_what_it_did() {
    for written in [1000, 1030, 2500] {
        let mut past = Past::new();
        past.log(1000, &update("retention_in_days = 7 -> 14")).write_retention(written, 14);
        assert_eq!(past.runs(), ["[2] ?, log-1"], "{written}");
    }
}

#[test]
fn a_write_hours_later_or_of_another_value_is_not_the_logs() {
    for (written, days) in [(1000 + 5 * 3600, 14), (1030, 30)] {
        let mut past = Past::new();
        past.log(1000, &update("retention_in_days = 7 -> 14")).write_retention(written, days);
        assert_eq!(past.runs(), ["[] ?, log-1", "[2] ?"], "{written}");
    }
}

#[test]
fn a_log_that_undoes_drift_is_not_that_of_a_write_just_before_it() {
    let undoes_drift = update(r#"kms_key_id = "key-1" -> """#);
    assert_eq!(Past::new().log(200, &undoes_drift).runs(), ["[] ?, log-1"]);
    assert_eq!(Past::new().write_retention(1000, 14).log(1200, &undoes_drift).runs(), ["[2] ?", "[] ?, log-1"]);
}

#[test]
fn a_clock_that_is_minutes_off_is_found_from_what_the_runs_wrote() {
    let mut past = Past::new();
    for (start, who, old, new) in [(1000, "alice", 7, 14), (1120, "bob", 14, 30), (1240, "carol", 30, 60)] {
        past.lock(start, start + 20, who, Operation::Apply).write_retention(start + 19, new);
        past.log(start + 120, &update(&format!("retention_in_days = {old} -> {new}")));
    }
    assert_eq!(past.runs(), ["[2] alice, log-1", "[3] bob, log-2", "[4] carol, log-3"]);
}

#[test]
fn a_log_with_no_version_takes_the_calls_of_its_steps() {
    let mut past = Past::new();
    past.log(1000, &update("retention_in_days = 30 -> 7")).ask_for_retention(1010, "ci/alice", 7);
    assert_eq!(past.runs(), ["[] alice, log-1"]);
}

#[test]
fn a_job_that_waited_for_its_turn_keeps_its_write() {
    let mut past = Past::new();
    past.log(1000, &update("retention_in_days = 7 -> 14")).log(1060, &update("retention_in_days = 14 -> 30"));
    assert_eq!(past.write_retention(1500, 14).write_retention(1700, 30).runs(), ["[2] ?, log-1", "[3] ?, log-2"]);
}

#[test]
fn a_plan_that_starts_from_what_a_later_apply_set_ran_after_it() {
    let apply = update("retention_in_days = 14 -> 30");
    let plan = &apply[..apply.find(&format!("{LOGS}: Modifying")).unwrap()];
    let mut past = Past::new();
    past.log(1000, plan).write_retention(1601, 14);
    assert_eq!(past.runs(), ["[] ?, log-1", "[2] ?"], "that write may have recorded drift");
    assert_eq!(past.ask_for_retention(1600, "ci/alice", 14).runs(), ["[2] alice", "[] ?, log-1"]);
}

#[test]
fn a_refused_job_does_not_take_the_write_of_whoever_tried_next() {
    let apply = update("retention_in_days = 7 -> 14");
    let start = &apply[..apply.find(&format!("{LOGS}: Modifications")).unwrap()];
    let mut past = Past::new();
    past.log(1000, &format!("{start}\nError: denied\n\n  with {LOGS},\n  on main.tf line 1:\n"));
    past.ask_for_retention(1060, "ci/carol", 14).events[0].error = Some("AccessDenied".into());
    past.ask_for_retention(2800, "dev/alice", 14).write_retention(2802, 14);
    assert_eq!(past.runs(), ["[] carol, log-1", "[2] alice"]);
}

#[test]
fn a_refresh_only_apply_takes_the_write_that_saved_its_drift() {
    let log = format!(
        "Note: Objects have changed outside of Terraform
  # {LOGS} has changed
  ~ resource \"aws_cloudwatch_log_group\" \"app\" {{
      ~ retention_in_days = 7 -> 14
    }}
Apply complete! Resources: 0 added, 0 changed, 0 destroyed.
"
    );
    for written in [1000, 1005] {
        assert_eq!(Past::new().log(1000, &log).write_retention(written, 14).runs(), ["[2] ?, log-1"], "{written}");
    }
}

#[test]
fn a_log_that_undoes_drift_takes_a_write_in_its_first_second() {
    let undoes_drift = update(r#"kms_key_id = "key-1" -> """#);
    assert_eq!(Past::new().log(1000, &undoes_drift).write_retention(1000, 14).runs(), ["[2] ?, log-1"]);
}
