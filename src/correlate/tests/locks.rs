//! Who wrote a version, by locks and data events.

use super::*;

#[test]
fn a_version_is_its_locks_and_never_a_plans() {
    let mut past = Past::new();
    past.lock(1000, 1020, "alice", Operation::Apply).write_retention(1019, 14);
    past.lock(2000, 2020, "bob", Operation::Plan).write_retention(2019, 30);
    past.write_retention(3000, 60);
    assert_eq!(past.writers(), ["alice (lock)", "(none)", "(none)"]);
}

#[test]
fn two_locks_in_the_second_of_a_write_are_only_candidates() {
    let mut past = Past::new();
    past.lock(1000, 1020, "alice", Operation::Apply).lock(1020, 1020, "bob", Operation::Apply);
    assert_eq!(past.write_retention(1020, 14).writers(), ["alice or bob (ambiguous)"]);
}

#[test]
fn a_copy_of_an_older_version_is_not_by_whoever_ran_then() {
    let mut past = Past::new();
    past.write_retention(500, 14).ask_for_retention(1018, "ci/alice", 7).write_retention(1019, 7);
    past.versions[2].sha256 = past.versions[0].sha256;
    assert_eq!(past.writers()[1], "(none)");
    assert_eq!(past.lock(1000, 1020, "alice", Operation::Apply).writers()[1], "alice (ambiguous)");
}

#[test]
fn a_data_event_names_the_writer_unless_an_sdk_named_its_session() {
    for (caller, writer) in [("ci/bob", "bob (cloudtrail)"), ("ci/aws-go-sdk-1767225600000000000", "alice (lock)")] {
        let mut past = Past::new();
        past.lock(1000, 1020, "alice", Operation::Apply).write_retention(1019, 14);
        past.call(1019, caller, "s3", "PutObject", r#"{"bucketName": "states"}"#);
        past.events[0].version_id = Some("v2".into());
        assert_eq!(past.writers(), [writer]);
    }
}

#[test]
fn a_lock_that_was_left_behind_names_nobody_for_a_late_write() {
    const MINUTES: i64 = 60;
    for (written, released, writer) in [
        (5 * MINUTES, 10 * MINUTES, "alice (lock)"),
        (200 * MINUTES, 200 * MINUTES + 2, "alice (lock)"),
        (60 * MINUTES, 65 * MINUTES, "alice (ambiguous)"),
        (4320 * MINUTES, 4320 * MINUTES + 2, "alice (ambiguous)"),
    ] {
        let mut past = Past::new();
        past.lock(1000, 1000 + released, "alice", Operation::Apply).write_retention(1000 + written, 14);
        assert_eq!(past.writers(), [writer], "{written}");
    }
}
