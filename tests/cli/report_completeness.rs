//! A report shows every change and who made it, and says where its list may be incomplete.

use crate::report::{csv_rows, report};
use crate::report_folding::assert_links_lead_somewhere;
use crate::support::histories::{WEB, grow, growing};
use crate::support::story::{Step, Story};
use crate::support::*;

const FUNCTION: &str = "aws_lambda_function.api";
const COMMIT: &str = "cecf8a21aa0000000000000000000000000000ff";

fn function() -> Story {
    let arn = "arn:aws:lambda:us-east-1:123456789012:function:api";
    let attributes = json!({"id": "api", "function_name": "api", "arn": arn, "timeout": 3});
    Story::new(&[(FUNCTION, attributes), ("random_pet.name", json!({"id": "pet"}))])
}

fn set_timeout(story: &mut Story, person: &str, seconds: u32) {
    let request = json!({"functionName": "api", "timeout": seconds});
    story.console_as(person, "lambda", "UpdateFunctionConfiguration20150331v2", request);
}

/// The text from an element's id to the next closing `tag`.
#[track_caller]
fn element<'a>(html: &'a str, id: &str, tag: &str) -> &'a str {
    let (_, rest) = html.split_once(&format!(" id=\"{id}\"")).unwrap();
    rest.split_once(&format!("</{tag}>")).unwrap().0
}

#[test]
fn a_change_that_was_put_back_is_listed_though_no_version_shows_it() {
    let mut story = function();
    set_timeout(&mut story, "dana", 30);
    set_timeout(&mut story, "omar", 60);
    set_timeout(&mut story, "kim", 3);
    let sandbox = story.sandbox();
    let json = sandbox.json("report -o -");
    let gist = |row: &Value| json!([row["actor"], row["address"], row["attribute"], row["before"], row["after"]]);
    let expected = [("dana", 3, 30), ("omar", 30, 60), ("kim", 60, 3)];
    assert_eq!(
        json.list("unrecorded_changes").iter().map(gist).collect::<Vec<_>>(),
        expected.map(|(actor, before, after)| json!([actor, FUNCTION, "timeout", before, after]))
    );
    let rows = csv_rows(&report(sandbox, "csv", ""));
    let actors: Vec<_> =
        rows.iter().filter(|row| row["type"] == "unrecorded-change").map(|row| &row["actor"]).collect();
    assert_eq!(actors, ["dana", "omar", "kim"]);
    let markdown = report(sandbox, "md", "");
    assert!(markdown.contains("Changed outside Terraform, by kim") && markdown.contains("timeout: 60 -&gt; 3"));
    assert!(report(sandbox, "html", "").contains("<option value=\"by kim\">"));

    assert_eq!(sandbox.json("report -o - --address random_pet.name")["unrecorded_changes"], json!([]));
    assert_eq!(sandbox.json("report -o - --since 2027-01-01")["unrecorded_changes"], json!([]));
}

#[test]
fn drift_with_no_call_has_an_unknown_actor_and_not_the_writer_who_recorded_it() {
    let mut story = function();
    story.plan(&[(FUNCTION, json!({"timeout": 9}), json!({}))]);
    let recorded = story.apply(&[Step::Drifted(FUNCTION)], |state| _ = state.set(FUNCTION, "timeout", 9));
    let json = story.sandbox().json("report -o -");
    let change = json.entry("unrecorded_changes", "kind", "out-of-band");
    assert_eq!((&change["actor"], &change["after"]), (&Value::Null, &json!(9)));
    assert_eq!(change["recorded_in_version_id"], recorded);
    let markdown = report(story.sandbox(), "md", "");
    assert!(markdown.contains("| Unknown actor | 0 | 0 | 0 | 0 | 1 |"), "{markdown}");
}

#[test]
fn every_recorded_change_outside_the_state_is_listed_with_its_findings_actor() {
    let mut seen = 0;
    for name in ["asg-console-change", "network-week", "orders-lambda", "unpersisted-apply"] {
        let mut json = Recording::named(name).with_evidence().json("report -o -");
        // The apply that undid a change belongs to its finding too.
        json["unrecorded_changes"].as_array_mut().unwrap().retain(|change| change["kind"] != "applied");
        for finding in json.list("findings") {
            if ["out-of-band", "unpersisted"].contains(&finding.text("kind")) {
                let change = json.entry("unrecorded_changes", "finding_id", finding.text("id"));
                assert_eq!((&change["actor"], &change["address"]), (&finding["caused_by"], &finding["address"]));
                seen += 1;
            }
        }
    }
    assert_eq!(seen, 7);
}

#[test]
fn each_change_has_its_commit() {
    let mut story = function();
    story.apply(&[Step::Did("update", FUNCTION)], |state| _ = state.set(FUNCTION, "timeout", 9));
    let sandbox = Sandbox::with(&story.bucket);
    sandbox.write("apply.jsonl", &story.files[0].1);
    sandbox.ok(&format!("evidence add apply.jsonl --commit {COMMIT} --url https://ci.example/7"));
    let json = sandbox.json("report -o -");
    let change = json.entry("changes", "action", "update");
    assert_eq!((change.text("commit"), change.get("approved_by")), (COMMIT, Some(&Value::Null)));
    let rows = csv_rows(&report(&sandbox, "csv", ""));
    let row = rows.iter().find(|row| row["action"] == "update").unwrap();
    assert_eq!([&row["commit"], &row["pipeline"]], [COMMIT, "https://ci.example/7"]);
    for extension in ["html", "md"] {
        let text = report(&sandbox, extension, "");
        assert!(text.contains("commit cecf8a21"), "{text}");
        assert!(text.contains("The commit is known for 1 of 2 versions, and the approver for 0."), "{text}");
    }
}

#[test]
fn gaps_purged_versions_and_runs_with_no_log_are_named_and_linked() {
    let (mut bucket, ids) = growing(5);
    bucket.expire(&ids[1]);
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    bucket.expire(&ids[3]);
    server.update(&bucket);
    sandbox.ok("ingest");

    let json = sandbox.json("report -o -");
    assert_eq!(json["completeness"]["history_is_complete"], false);
    assert_eq!(json.entry("blind_spots", "kind", "gap")["version_ids"], json!([ids[0], ids[2]]));
    assert_eq!(json.entry("blind_spots", "kind", "purged")["version_ids"], json!([ids[3]]));
    let unlogged = json.column("blind_spots", "kind").into_iter().filter(|kind| kind == "run-without-log").count();
    assert_eq!(json["coverage"]["runs_without_log"], unlogged);
    let headline = format!("may be incomplete: 1 gap, 1 purged version, {unlogged} runs with no log.");
    for extension in ["html", "md", "csv"] {
        let text = report(&sandbox, extension, "");
        assert!(text.contains(&headline) && text.contains("the serial jumps from 1 to 3"), "{text}");
    }

    let html = report(&sandbox, "html", "");
    assert_links_lead_somewhere(&html);
    assert_eq!(element(&html, "gap", "table").matches("href=\"#version-").count(), 2);
    assert!(element(&html, "purged", "table").contains("href=\"#version-2\""));
    assert!(element(&html, "version-2", "article").contains(&ids[3]));
    assert_eq!(element(&html, "run-without-log", "table").matches("href=\"#run-").count(), unlogged);
}

#[test]
fn a_whole_history_is_called_complete_with_its_limits() {
    let json = Recording::named("asg-console-change").with_evidence().json("report -o -");
    assert_eq!((&json["completeness"]["history_is_complete"], &json["blind_spots"]), (&json!(true), &json!([])));
    assert!(json["completeness"]["limits"][0].as_str().unwrap().contains("outside Terraform is listed only if"));
}

#[test]
fn a_history_that_starts_late_is_not_complete() {
    let (mut bucket, ids) = growing(3);
    bucket.expire(&ids[0]);
    let json = Sandbox::with(&bucket).json("report -o -");
    assert_eq!(json.entry("blind_spots", "kind", "late-start")["version_ids"], json!([ids[1]]));
}

#[test]
fn the_coverage_counts_only_what_is_in_the_report() {
    let mut story = function();
    set_timeout(&mut story, "dana", 30);
    story.unlogged(|state| _ = state.set(FUNCTION, "timeout", 30));
    let others = grow(&mut story.bucket, "other.tfstate", 4);
    story.bucket.expire(&others[1]);
    let sandbox = story.sandbox();
    let counts = |flags: &str| {
        let json = sandbox.json(&format!("report -o - {flags}"));
        ["versions", "gaps"].map(|name| json["coverage"][name].clone())
    };
    assert_eq!(counts(""), [5, 1]);
    assert_eq!(counts("--state other"), [3, 1]);
    assert_eq!(counts(&format!("--address {FUNCTION}")), [2, 0]);
    assert_eq!(counts("--address random_pet.name"), [1, 0]);
    for (flags, question) in [("--state other", "--state other"), (&format!("--address {FUNCTION}"), FUNCTION)] {
        let [report, diagnosis] = [format!("report -o - {flags}"), format!("diagnose {question}")];
        assert_eq!(sandbox.json(&report)["coverage"], sandbox.json(&diagnosis)["coverage"]);
    }
}

#[test]
fn unknown_writers_stay_in_a_table_that_is_cut() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    for size in 0..25 {
        bucket.apply(KEY, &format!("person{size}@laptop"), state.put(WEB, json!({"id": "i-1", "size": size})));
    }
    bucket.write(KEY, state.set(WEB, "size", 99));
    let markdown = report(&Sandbox::with(&bucket), "md", "");
    for words in ["Not listed: 5 more actors", "1 version has no known writer", "| Unknown writer | 1 | 0 | 1 |"] {
        assert!(markdown.contains(words), "{words} in {markdown}");
    }
}

#[test]
fn the_ledger_names_the_writer_that_a_finding_blames() {
    let sandbox = Recording::named("state-surgery").with_evidence();
    let json = sandbox.json("report -o -");
    let finding = json.entry("findings", "kind", "lineage-change");
    let versions = json.column("versions", "version_id");
    let number = versions.iter().position(|id| *id == finding["first_bad_version_id"]).unwrap();
    let html = report(&sandbox, "html", "");
    let entry = element(&html, &format!("version-{number}"), "article");
    assert!(entry.contains(&format!("by <b>{}</b>", finding.text("caused_by"))), "{entry}");
    assert!(entry.contains("may also hold other people's changes"), "{entry}");
    assert_links_lead_somewhere(&html);
}
