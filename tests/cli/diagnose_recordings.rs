//! `diagnose` against the ground truth of the recorded incidents.

use std::collections::BTreeSet;

use crate::support::*;

/// A truth names a whole map where a finding names the key that changed, so only the top-level attribute is compared.
fn identities<'a>(findings: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    let identity = |finding: &Value| {
        let attribute = finding["attribute"].as_str().and_then(|path| path.split(['.', '[']).next());
        let versions = [&finding["first_bad_version_id"], &finding["resolved_version_id"]];
        json!([finding["kind"], finding["address"], attribute, versions]).to_string()
    };
    findings.into_iter().map(identity).collect()
}

fn expected(recording: &Recording) -> &[Value] {
    recording.truth.list("expected_findings")
}

/// Without the passphrase, whose key takes seconds to derive in a debug build.
fn load(recording: &Recording, evidence: &str) -> Sandbox {
    let mut sandbox = recording.laid_out();
    sandbox.set("TFHIST_PASSPHRASE", "").run("ingest bucket");
    let files = std::fs::read_dir(sandbox.path("evidence"))
        .unwrap()
        .map(|file| format!("evidence/{}", file.unwrap().file_name().display()));
    let files: Vec<String> = files.filter(|name| evidence.split(' ').any(|suffix| name.ends_with(suffix))).collect();
    if !files.is_empty() {
        sandbox.ok(&format!("evidence add {}", files.join(" ")));
    }
    sandbox
}

fn in_both_precisions() -> impl Iterator<Item = Recording> {
    Recording::all().into_iter().chain(Recording::all().into_iter().map(Recording::in_whole_seconds))
}

#[test]
fn every_incident_is_found_and_nothing_else() {
    for recording in in_both_precisions() {
        let found = load(&recording, ".json .jsonl .log").json("diagnose --all");
        // A lone `state rm` is always possible, and the truth knows that it was meant.
        let is_housekeeping = |finding: &&Value| finding["kind"] == "forgotten" && finding["severity"] == "low";
        let (housekeeping, incidents): (Vec<_>, Vec<_>) = found.list("findings").iter().partition(is_housekeeping);
        assert_eq!(housekeeping.len(), usize::from(recording.name == "state-surgery"), "{}", recording.name);
        assert_eq!(identities(incidents), identities(expected(&recording)), "{}", recording.name);
        for truth in expected(&recording) {
            let finding =
                found.list("findings").iter().find(|finding| identities([*finding]) == identities([truth])).unwrap();
            assert_ne!(finding["confidence"], "possible");
            let is_whole_attribute = finding["attribute"] == truth["attribute"];
            for field in ["state_value", "real_value"] {
                if is_whole_attribute && !truth[field].is_null() {
                    assert_eq!(finding[field], truth[field], "{} {field}", recording.name);
                }
            }
            // A truth also lists side effects that the stand-in for AWS did not produce.
            for effect in finding.list("side_effects") {
                assert!(truth.list("side_effects").contains(effect), "{} {effect}", recording.name);
            }
            if truth["changed_by"].is_string() {
                assert_eq!(finding["caused_by"], truth["changed_by"], "{}", recording.name);
            }
        }
    }
}

#[test]
fn state_alone_finds_what_it_can_and_claims_no_more() {
    for recording in in_both_precisions() {
        let decidable = expected(&recording).iter().filter(|truth| truth["decidable_from"] == "state-only");
        let found = load(&recording, ".none").json("diagnose");
        assert_eq!(identities(found.list("findings")), identities(decidable), "{}", recording.name);
    }
}

fn without_lock_files() -> Vec<Recording> {
    let mut recordings = Recording::all();
    for recording in &mut recordings {
        recording.bucket.objects.retain(|object| !object.key.ends_with(".tflock"));
    }
    recordings
}

#[test]
fn part_of_the_evidence_gives_nothing_false() {
    for recording in Recording::all() {
        for evidence in [".jsonl .log", ".plan.json", "cloudtrail.json"] {
            let found = identities(load(&recording, evidence).json("diagnose").list("findings"));
            assert!(
                found.is_subset(&identities(expected(&recording))),
                "{} with {evidence}: {found:?}",
                recording.name
            );
        }
    }
}

/// With no lock, a refresh just after a retry cannot be told from that retry's own save. So ends are not compared.
#[test]
fn logs_or_cloudtrail_alone_give_nothing_false_without_lock_files() {
    let beginning = |finding: &Value| ["kind", "address", "first_bad_version_id"].map(|field| finding[field].clone());
    for recording in without_lock_files() {
        let truths: Vec<_> = expected(&recording).iter().map(beginning).collect();
        for evidence in [".jsonl .log", "cloudtrail.json"] {
            for finding in load(&recording, evidence).json("diagnose").list("findings") {
                assert!(truths.contains(&beginning(finding)), "{} with {evidence}: {finding}", recording.name);
            }
        }
    }
}

#[test]
fn runs_are_found_without_lock_files() {
    for recording in without_lock_files() {
        let found = load(&recording, ".json .jsonl .log").json("diagnose");
        // For resources that are not in AWS, only a lock tells `state rm` from a destroy.
        let decidable = expected(&recording).iter().filter(|truth| truth["kind"] != "mass-removal");
        assert_eq!(identities(found.list("findings")), identities(decidable), "{}", recording.name);
    }
}

#[test]
fn one_database_holds_them_all_with_the_evidence_added_first() {
    let (sandbox, recordings) = (Sandbox::new(), Recording::all());
    for recording in &recordings {
        sandbox
            .ok(&format!("evidence add '{}'", fixture("incidents").join(&recording.name).join("evidence").display()));
    }
    for recording in &recordings {
        recording.bucket.export(&sandbox.path(&recording.name));
        sandbox.run(&format!("ingest {}", recording.name));
    }
    let found = sandbox.json("diagnose");
    assert_eq!(identities(found.list("findings")), identities(recordings.iter().flat_map(expected)));
}

#[test]
fn a_finding_keeps_its_id_as_evidence_arrives() {
    for (name, kind) in [("eks-failed-upgrade", "reverted"), ("unpersisted-apply", "unpersisted")] {
        let sandbox = Recording::named(name).ingested();
        let before = sandbox.json("diagnose --all");
        let guess = before.list("findings").iter().find(|finding| finding["kind"] == kind).unwrap();
        assert_eq!(guess["confidence"], "possible");
        assert!(guess.text("would_settle").starts_with("aws cloudtrail lookup-events"));
        sandbox.ok("evidence add evidence");
        assert_eq!(sandbox.json("diagnose").entry("findings", "id", guess.text("id"))["confidence"], "confirmed");
    }
}

#[test]
fn a_console_change_names_who_made_it_apart_from_who_recorded_it() {
    let recording = Recording::named("asg-console-change");
    let finding = &recording.with_evidence().json("diagnose")["findings"][0];
    assert_eq!([&finding["caused_by"], &finding["recorded_by"]], ["dana.okafor", "runner@ci-01"]);
    assert_eq!(finding["side_effects"], json!(["availability_zones"]));
    assert_eq!(finding["last_good_version_id"], expected(&recording)[0]["stale_version_id"]);
    assert!(
        finding.text("summary").contains("not set in the configuration")
            && finding.text("summary").contains("aws_subnet.this[")
    );

    let unproven = &load(&recording, ".plan.json .jsonl .log").json("diagnose")["findings"][0];
    assert_eq!((&unproven["confidence"], &unproven["caused_by"]), (&json!("likely"), &Value::Null));
    let [earliest, made, latest] =
        [&unproven["began"]["earliest"], &finding["began"]["latest"], &unproven["began"]["latest"]];
    assert!(earliest.as_str() < made.as_str() && made.as_str() < latest.as_str());
}

#[test]
fn a_failed_upgrade_names_the_error_and_the_runs_that_used_the_wrong_value() {
    let sandbox = Recording::named("eks-failed-upgrade").with_evidence();
    sandbox
        .run("diagnose --all")
        .says("2 applies ran with that wrong value")
        .says("need at least 5 IPs")
        .says("a retry succeeded; it wrote no version")
        .says("1 of 12 runs has no log");
}

#[test]
fn trace_says_whether_an_unknown_value_really_changed() {
    let sandbox = Recording::named("oidc-thumbprint-churn").with_evidence();
    sandbox
        .run("trace 'aws_iam_openid_connect_provider.*' thumbprint_list")
        .says("Planned as \"known after apply\" 3 times. Changed once");
}

#[test]
fn the_actual_value_names_the_last_version_that_agreed() {
    let recording = Recording::named("eks-failed-upgrade");
    let (sandbox, version) =
        (recording.ingested(), |step: usize| &recording.truth["steps"][step - 1]["wrote"][0]["version_id"]);
    let actual = |value: &str| sandbox.json(&format!("diagnose aws_eks_cluster.main version --actual {value}"));
    let diverged = &actual("1.26")["findings"][0];
    assert_eq!([&diverged["last_good_version_id"], &diverged["first_bad_version_id"]], [version(10), version(11)]);
    assert_eq!(
        [&diverged["kind"], &diverged["recorded_by"], &diverged["real_value"]],
        ["mismatch", "runner@ci-01", "1.26"]
    );
    let never = &actual("1.30")["actual"];
    assert_eq!([&never["verdict"], &never["last_written_version_id"]], [&json!("never-held"), version(11)]);
    assert_eq!(actual("1.27")["actual"]["verdict"], "agrees");
}

#[test]
fn the_demo_shows_its_incidents_and_its_hints_run() {
    let sandbox = Sandbox::new();
    let demo = sandbox.run("demo").success().says("failed-apply (confirmed)").says("out-of-band (confirmed)");
    let hints: Vec<&str> = demo.stdout.lines().filter_map(|line| Some(line.split_once(" tfhist --db ")?.1)).collect();
    assert!(hints.len() > 4);
    // These two need a working directory and a terminal.
    for hint in hints.iter().filter(|hint| !hint.contains(" investigate ") && !hint.ends_with(" browse")) {
        sandbox.run(&format!("--db {hint}")).exits(i32::from(hint.contains(" check ")));
    }
    sandbox.ok("demo");
}
