//! Which run a log belongs to, and when it may name that run's writer.

use chrono::{DateTime, TimeDelta, Utc};

use crate::support::queue_logs::{QUEUE, failure, success};
use crate::support::story::Story;
use crate::support::*;

fn story(uses_locks: bool, delay: impl Into<Value>) -> Story {
    Story::at(KEY, uses_locks, &[(QUEUE, json!({"id": "jobs", "delay": delay.into()}))])
}

/// The first line is dated `start`, and the others 20 seconds later.
fn stamped(log: &str, start: DateTime<Utc>, format: &str) -> String {
    let stamp = |index: usize| (start + TimeDelta::seconds(if index == 0 { 0 } else { 20 })).format(format);
    log.lines().enumerate().map(|(index, line)| format!("{} {line}\n", stamp(index))).collect()
}

#[test]
fn flags_outrank_what_a_log_states_and_a_lock_still_names_its_holder() {
    for (uses_locks, actor, basis) in [(false, "lee", "given"), (true, story::CI, "lock")] {
        let mut story = Story::at(KEY, uses_locks, &[(QUEUE, json!({"id": "jobs", "delay": 0}))]);
        story.unlogged(|state| _ = state.set(QUEUE, "delay", 5));
        let sandbox = Sandbox::with(&story.bucket);
        sandbox.write("apply.log", format!("GITHUB_ACTOR=dana GITHUB_SHA=cecf8a214c\n{}", success(0, 5)));
        sandbox.ok("evidence add apply.log");
        assert_eq!(sandbox.json("log --actor dana").column("versions", "triggered_by"), ["dana"]);
        sandbox.ok("evidence add apply.log --actor lee --url https://user:secret@ci.example/7");
        let version = &sandbox.json("log")["versions"][0];
        let fields = ["actor", "actor_basis", "triggered_by", "commit", "pipeline"].map(|name| version.text(name));
        assert_eq!(fields, [actor, basis, "lee", "cecf8a214c", "https://ci.example/7"]);
        sandbox.ok("verify");
    }
}

#[test]
fn a_log_that_is_only_near_a_write_does_not_name_its_writer() {
    let mut story = Story::at(KEY, false, &[(QUEUE, json!({"id": "jobs", "delay": 0}))]);
    let name = story.bucket.now.format("%Y%m%dT%H%M%SZ.log").to_string();
    story.unlogged(|state| _ = state.put("aws_vpc.other", json!({"id": "vpc-1"})));
    let sandbox = Sandbox::with(&story.bucket);
    sandbox.write(&name, success(0, 5));
    sandbox.ok(&format!("evidence add {name} --actor dana"));
    assert_eq!(sandbox.json("log").column("versions", "actor"), [const { Value::Null }; 2]);
}

#[test]
fn an_apply_that_changed_nothing_is_not_the_writer_of_anothers_change() {
    let mut story = story(false, 0);
    let log = format!(
        "{QUEUE}: Refreshing state... [id=jobs]\nNo changes. Your infrastructure matches\nApply complete! Resources: 0"
    );
    let log = stamped(&log, story.bucket.now, "%FT%TZ");
    story.unlogged(|state| _ = state.set(QUEUE, "delay", 5));
    let sandbox = Sandbox::with(&story.bucket);
    sandbox.write("apply.log", log);
    sandbox.ok("evidence add apply.log --actor dana");
    assert_eq!(sandbox.json("log").column("versions", "actor"), [const { Value::Null }; 2]);
}

#[test]
fn a_log_in_local_time_finds_its_run_in_any_zone() {
    for (uses_locks, hours) in [(false, 2), (false, -7), (false, 0), (true, 9)] {
        let mut story = story(uses_locks, 0);
        let log = stamped(&failure(0, 5), story.bucket.now + TimeDelta::hours(hours), "[%F %T]");
        let written = story.unlogged(|state| _ = state.set(QUEUE, "delay", 5));
        story.files.push(("apply.log".into(), log));
        let finding = story.finds(json!({"kind": "failed-apply"}));
        assert_eq!(finding["first_bad_version_id"], written);
        let listed = story.sandbox().json("evidence list").to_string();
        assert_eq!(listed.contains(&format!("were read as UTC{hours:+03}:00")), hours != 0, "{listed}");
    }
}

#[test]
fn a_log_in_an_unknown_zone_that_does_not_fit_its_time_is_unplaced_until_at_gives_it() {
    let mut story = story(false, 0);
    let started = story.bucket.now;
    story.bucket.wait(600);
    story.unlogged(|state| _ = state.set(QUEUE, "delay", 9));
    let sandbox = Sandbox::with(&story.bucket);
    sandbox.write("apply.log", stamped(&failure(0, 5), started + TimeDelta::hours(3), "[%F %T]"));
    assert_eq!(sandbox.json("evidence add apply.log").column("evidence", "status"), ["unplaced"]);
    assert!(sandbox.json("diagnose --all").list("findings").is_empty());
    let added = sandbox.json(&format!("evidence add apply.log --at {}", started.format("%FT%TZ")));
    assert!(added["evidence"][0].text("reason").contains("read as UTC+03:00"), "{added}");
}

#[test]
fn a_plain_copy_of_a_jobs_log_is_the_same_run_and_keeps_its_author() {
    let mut story = story(false, 0);
    let started = story.bucket.now;
    story.unlogged(|state| _ = state.set(QUEUE, "delay", 5));
    let (sandbox, copy) =
        (Sandbox::with(&story.bucket), (started + TimeDelta::seconds(1)).format("%Y%m%dT%H%M%SZ.log"));
    sandbox.write("job.log", stamped(&success(0, 5), started, "%FT%TZ"));
    sandbox.write(&copy.to_string(), success(0, 5));
    sandbox.ok(&format!("evidence add {copy} --actor dana"));
    sandbox.ok("evidence add job.log");
    assert_eq!(sandbox.json("log").column("runs", "actor"), [json!("dana"), Value::Null]);
}

#[test]
fn a_mask_inside_a_planned_value_does_not_hide_a_failed_apply() {
    for uses_locks in [false, true] {
        let mut story = story(uses_locks, "build-1");
        let log = stamped(&failure("\"***-1\"", "\"***-2\""), story.bucket.now, "%FT%TZ");
        story.unlogged(|state| _ = state.set(QUEUE, "delay", "build-2"));
        story.files.push(("apply.log".into(), log));
        story.finds(json!({"kind": "failed-apply", "attribute": "delay"}));
    }
}

#[test]
fn a_log_that_lacks_its_errors_is_named() {
    let mut story = story(true, 0);
    let log = failure(0, 5);
    story.files.push(("out.log".into(), stamped(log.split("\nError").next().unwrap(), story.bucket.now, "%FT%TZ")));
    story.unlogged(|_| ());
    let coverage = &story.sandbox().json("diagnose")["coverage"];
    assert_eq!(coverage["unfinished_logs"], json!(["story/evidence/out.log"]));
}
