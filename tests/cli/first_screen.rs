//! The answer comes first and fits a screen, and no command says what a finding contradicts.

use crate::support::story::{Step, Story};
use crate::support::*;

const FUNCTION: &str = "aws_lambda_function.api";
const UPDATE: &str = "UpdateFunctionConfiguration20150331v2";

/// Dana lowers the timeout from 400 to 90 in the console, and the state does not know.
fn changed_in_the_console(uses_locks: bool) -> Story {
    let arn = "arn:aws:lambda:us-east-1:123456789012:function:api";
    let attributes = json!({"id": "api", "function_name": "api", "arn": arn, "timeout": 400, "memory_size": 128});
    let mut story = Story::at(KEY, uses_locks, &[(FUNCTION, attributes)]);
    story.bucket.wait(3600);
    story.console("lambda", UPDATE, json!({"functionName": "api", "timeout": 90}));
    story.bucket.wait(3600);
    story
}

#[test]
fn show_diff_trace_and_status_tell_of_a_change_that_no_version_has() {
    for uses_locks in [true, false] {
        let story = changed_in_the_console(uses_locks);
        let id = story.finds(json!({"kind": "out-of-band", "status": "open"})).text("id").to_owned();
        let sandbox = story.sandbox();
        let diverged = json!([{"attribute": "timeout", "real_value": 90, "finding_id": id}]);
        assert_eq!(sandbox.json(&format!("show {FUNCTION}"))["resources"][0]["diverged"], diverged);
        assert_eq!(sandbox.json(&format!("show {FUNCTION} --at 1"))["resources"][0]["diverged"], json!([]));
        assert_eq!(sandbox.json("status").column("states", "open_findings"), [1]);
        let diff = sandbox.run("diff 1 latest --exit-code").exits(1).says("400 -> 90").says("dana");
        assert!(!diff.stdout.contains("No changes"), "{diff}");
        for line in ["status", &format!("show {FUNCTION}"), &format!("trace {FUNCTION} timeout")] {
            sandbox.run(line).success().says("90").says(&id);
        }
    }
}

#[test]
fn a_run_that_only_records_a_change_is_not_credited_with_it() {
    let mut story = changed_in_the_console(true);
    story.call_in_next_run("lambda", UPDATE, json!({"functionName": "api", "memorySize": 256}), None);
    story.apply(&[Step::Drifted(FUNCTION), Step::Did("update", FUNCTION)], |state| {
        state.set(FUNCTION, "timeout", 90).set(FUNCTION, "memory_size", 256);
    });
    let sandbox = story.sandbox();
    sandbox.ok("evidence add story/evidence/0.jsonl --commit 0123abcd --reread");
    let report = sandbox.json("report -o - --since 1970-01-01");
    let told = |attribute: &str| {
        let change = report.list("changes").iter().rfind(|change| change["attribute"] == attribute).unwrap();
        json!([change["cause"], change["caused_by"], change["commit"]])
    };
    assert_eq!(told("timeout"), json!(["refreshed", "dana", null]));
    assert_eq!(told("memory_size"), json!(["applied", "runner@ci", "0123abcd"]));
}

#[test]
fn status_names_a_lock_that_is_still_held() {
    let mut story = Story::new(&[(FUNCTION, json!({"id": "api"}))]);
    assert_eq!(story.sandbox().json("status").column("states", "lock"), [Value::Null]);
    story.bucket.lock(KEY, "lee@desk", "OperationTypeApply");
    assert_eq!(story.sandbox().json("status")["states"][0]["lock"]["actor"], "lee@desk");
    story.sandbox().run("status").says("lee@desk");
}

#[test]
fn an_answer_says_that_the_last_ingest_is_old() {
    let story = changed_in_the_console(false);
    let sandbox = story.sandbox();
    let database = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    database.execute("UPDATE states SET last_ingest = last_ingest - 3 * 86400000", []).unwrap();
    let last_ingest = sandbox.json("states")["states"][0]["last_ingest"].clone();
    for line in ["status", "log", "diff 1h latest", "show", "diagnose", &format!("trace {FUNCTION}")] {
        assert_eq!(sandbox.json(line)["as_of"], last_ingest, "{line}");
        sandbox.run(line).success().says("last ingest");
    }
}

#[test]
fn the_trace_of_the_demo_fits_a_screen_and_names_both_findings() {
    let mut sandbox = Recording::named("eks-failed-upgrade").with_evidence();
    let ids = sandbox.json("diagnose aws_eks_cluster.main version").column("findings", "id");
    assert_eq!(ids.len(), 2);
    for columns in [80, 100, 160] {
        let trace = sandbox.set("COLUMNS", &columns.to_string()).ok("trace aws_eks_cluster.main version");
        assert!(ids.iter().all(|id| trace.contains(id.as_str().unwrap())), "{trace}");
        assert!(trace.lines().all(|line| line.chars().count() <= columns), "{trace}");
        assert!(columns < 100 || trace.lines().count() <= 30, "{trace}");
    }
}

#[test]
fn all_recordings_together_fit_status_on_one_screen() {
    let mut sandbox = Sandbox::new();
    sandbox.set("COLUMNS", "100");
    for Recording { name, truth, .. } in Recording::all() {
        if let Some(passphrase) = truth["passphrase"].as_str() {
            sandbox.set("TFHIST_PASSPHRASE", passphrase);
        }
        let folder = fixture("incidents").join(name).display().to_string();
        sandbox.ok(&format!("ingest '{folder}/bucket'"));
        sandbox.ok(&format!("evidence add '{folder}/evidence'"));
    }
    let (status, diagnosis) = (sandbox.ok("status"), sandbox.ok("diagnose"));
    assert!(status.lines().count() <= 24, "{status}");
    assert!(diagnosis.lines().count() <= 120, "{diagnosis}");
}

#[cfg(target_os = "linux")]
#[test]
fn only_text_that_is_longer_than_the_terminal_is_paged() {
    let mut sandbox = Recording::named("eks-failed-upgrade").with_evidence();
    sandbox.set("TFHIST_PAGER", "sed s/^/paged:/").set("PATH", "/usr/bin:/bin");
    // `script` from util-linux gives the command a terminal.
    let is_paged = |arguments: &str| {
        let line = format!("stty rows 24 cols 100; '{}' {arguments}", sandbox::BINARY);
        let child = sandbox.program("script").args(["-qec", &line, "/dev/null"]).spawn().unwrap();
        sandbox::Output::of(&line, child).success().stdout.contains("paged:")
    };
    assert!(is_paged("diagnose --all"));
    assert!(!is_paged("diagnose --all --no-pager") && !is_paged("status"));
    assert!(!sandbox.ok("diagnose --all").contains("paged:"));
}

#[test]
fn an_apply_that_ends_a_false_value_with_a_third_one_made_that_change() {
    let sandbox = Recording::named("orders-lambda").with_evidence();
    let trace = sandbox.json(r#"trace 'module.function["invoice"].aws_lambda_function.this' memory_size"#);
    let change = trace.list("changes").iter().find(|change| change["after"] == 3008).unwrap();
    assert_eq!([&change["before"], &change["cause"]], [&json!(4096), &json!("applied")]);
}

#[test]
fn a_trace_by_id_has_the_failed_creation_that_led_up_to_the_object() {
    let sandbox = Recording::named("network-week").with_evidence();
    let [by_id, by_address] = ["/vpc/flow/prod", r#"'aws_cloudwatch_log_group.flow["prod"]'"#]
        .map(|subject| sandbox.json(&format!("trace {subject}")));
    assert_eq!(by_id.column("findings", "kind"), ["unpersisted"]);
    assert_eq!(by_id["events"], by_address["events"]);
}
