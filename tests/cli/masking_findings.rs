//! Masking a value changes no finding, apart from the values that it shows.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::cloud::Cloud;
use crate::support::*;

/// An id is made from the value, and a sentence quotes it.
const FIELDS: [&str; 13] = [
    "state",
    "kind",
    "severity",
    "confidence",
    "status",
    "address",
    "attribute",
    "last_good_version_id",
    "first_bad_version_id",
    "resolved_version_id",
    "began",
    "caused_by",
    "recorded_by",
];

/// Builds a new database from the folders `bucket` and `evidence`, and returns its findings.
fn findings(sandbox: &Sandbox, masked: &[String], evidence: &str) -> BTreeSet<String> {
    let _ = std::fs::remove_file(sandbox.path("tfhist.db"));
    sandbox.write("tfhist.toml", format!("[secrets]\nmask = {}", json!(masked)));
    sandbox.ok("ingest bucket");
    sandbox.ok(&format!("evidence add {evidence}"));
    let gist = |finding: &Value| json!(FIELDS.map(|field| &finding[field])).to_string();
    sandbox.json("diagnose").list("findings").iter().map(gist).collect()
}

/// Returns the differences.
fn compare(sandbox: &Sandbox, clear: &BTreeSet<String>, masked: &[String], evidence: &str) -> Vec<String> {
    let found = findings(sandbox, masked, evidence);
    let lost = clear.difference(&found).map(|finding| format!("lost {finding}"));
    let gained = found.difference(clear).map(|finding| format!("gained {finding}"));
    let mut differences: Vec<String> = lost.chain(gained).collect();
    if !differences.is_empty() {
        differences.push(format!("with {evidence}, masking {}\n", masked.join(" ")));
    }
    differences
}

#[test]
fn in_simulated_clouds() {
    let (sandbox, mut bucket, mut records) = (Sandbox::new(), Bucket::new(), Vec::new());
    for seed in 0..6 {
        let cloud = Cloud::after(seed, 16, true);
        bucket.objects.extend(cloud.story.bucket.objects.iter().cloned());
        for (name, content) in &cloud.story.files {
            sandbox.write(&format!("evidence/runs/{seed}/{name}"), content);
        }
        records.extend(cloud.story.records);
    }
    bucket.export(&sandbox.path("bucket"));
    sandbox.write("evidence/trail.json", json!({"Records": records}).to_string());
    let (mut rng, mut differences) = (Rng::with_seed(1), Vec::new());
    let names =
        ["memory_size", "timeout", "memorySize", "function_name", "functionName", "id", "arn"].map(String::from);
    for evidence in ["evidence", "evidence/runs", "evidence/trail.json"] {
        let clear = findings(&sandbox, &[], evidence);
        assert!(clear.len() > 5);
        let some: Vec<String> = names.iter().filter(|_| rng.bool()).cloned().collect();
        for masked in [&some[..], &names[..]] {
            differences.extend(compare(&sandbox, &clear, masked, evidence));
        }
        assert_eq!(sandbox.json("show --state 0/")["resources"][0]["attributes"]["timeout"], masked());
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// A rule for each top-level attribute that always holds a scalar or a list of scalars. A map or a block that is masked
/// as a whole no longer has the parts that a finding names.
fn maskable_attributes(recording: &Recording) -> Vec<String> {
    let (mut rules, mut structured) = (BTreeSet::new(), BTreeSet::new());
    for body in recording.bucket.state_versions().filter_map(|version| version.body.as_ref()) {
        let state: Value = serde_json::from_slice(body).unwrap_or_default();
        for resource in state["resources"].as_array().into_iter().flatten() {
            for instance in resource.list("instances") {
                for (name, value) in instance["attributes"].as_object().into_iter().flatten() {
                    let rule = format!("{}.{name}", resource.text("type"));
                    if value.to_string().contains('{') {
                        structured.insert(rule.clone());
                    }
                    rules.insert(rule);
                }
            }
        }
    }
    rules.difference(&structured).cloned().collect()
}

#[test]
fn in_the_recordings() {
    let (mut rng, mut differences) = (Rng::with_seed(1), Vec::new());
    for recording in Recording::all() {
        let (sandbox, all) = (recording.laid_out(), maskable_attributes(&recording));
        let clear = findings(&sandbox, &[], "evidence");
        let some: Vec<String> = all.iter().filter(|_| rng.bool()).cloned().collect();
        let found = compare(&sandbox, &clear, if rng.bool() { &some } else { &all }, "evidence");
        differences.extend(found.into_iter().map(|difference| format!("{}: {difference}", recording.name)));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
