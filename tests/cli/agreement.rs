//! For any history of a simulated cloud, every command agrees with `diagnose`, and the order of arrival changes no answer.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::support::cloud::Cloud;
use crate::support::*;

const CLOUDS: u64 = 4;
const STEPS: usize = 16;
const ATTRIBUTES: [&str; 2] = ["memory_size", "timeout"];

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    All,
    CloudTrail,
    Half,
}

/// Clouds whose evidence lies in a sandbox. Nothing is in its database yet.
struct Estate {
    clouds: Vec<Cloud>,
    sandbox: Sandbox,
    bucket: Bucket,
    files: Vec<String>,
}

impl Estate {
    fn new(first_seed: u64, uses_locks: bool, evidence: Evidence) -> Self {
        let seeds = first_seed..first_seed + CLOUDS;
        let clouds: Vec<Cloud> = seeds.map(|seed| Cloud::after(seed, STEPS, uses_locks)).collect();
        let (sandbox, mut bucket, mut files) = (Sandbox::new(), Bucket::new(), Vec::new());
        let mut rng = Rng::with_seed(first_seed);
        for (number, Cloud { story, .. }) in clouds.iter().enumerate() {
            bucket.objects.extend(story.bucket.objects.iter().cloned());
            let mut own = if evidence == Evidence::CloudTrail { Vec::new() } else { story.files.clone() };
            for (part, records) in story.records.chunks(5).enumerate() {
                own.push((format!("trail-{part}.json"), json!({"Records": records}).to_string()));
            }
            for (name, content) in own {
                if evidence != Evidence::Half || rng.bool() {
                    let path = format!("evidence/{number}/{name}");
                    sandbox.write(&path, content);
                    files.push(path);
                }
            }
        }
        Self { clouds, sandbox, bucket, files }
    }

    fn load(&self) {
        self.sandbox.ingest(&self.bucket).success();
        self.sandbox.ok("evidence add evidence");
    }
}

fn ids<'a>(rows: impl IntoIterator<Item = &'a Value>, field: &str) -> BTreeSet<&'a str> {
    rows.into_iter().filter_map(|row| row[field].as_str()).collect()
}

fn cause_of(change: &Value) -> [&Value; 4] {
    ["version_id", "cause", "caused_by", "finding_id"].map(|field| &change[field])
}

fn is_about(row: &Value, address: &str, attribute: &str) -> bool {
    row["address"] == address && row["attribute"] == attribute
}

fn status_and_report_agree(sandbox: &Sandbox, diagnosis: &Value, report: &Value) {
    let findings = diagnosis.list("findings");
    let unresolved: Vec<&Value> = findings.iter().filter(|finding| finding["status"] != "resolved").collect();
    let status = sandbox.json("status");
    assert_eq!(ids(status.list("findings"), "id"), ids(unresolved.iter().copied(), "id"));
    for state in status.list("states") {
        let own = unresolved.iter().filter(|finding| finding["state"] == state["state"]);
        assert_eq!(state["open_findings"], own.count());
    }
    assert_eq!(report.list("findings").len(), findings.len());
    for finding in status.list("findings").iter().chain(report.list("findings")) {
        assert_eq!(finding, diagnosis.entry("findings", "id", finding.text("id")));
    }
    assert_eq!(report["coverage"], diagnosis["coverage"]);
}

fn diff_agrees(sandbox: &Sandbox, diagnosis: &Value, cloud: &Cloud) {
    let diff = sandbox.json(&format!("diff 1 latest --state {}", cloud.story.key));
    let told = ids(diff.list("outside_changes"), "finding_id");
    for finding in diagnosis.list("findings") {
        if finding["state"] == cloud.story.key && finding["kind"] == "out-of-band" {
            assert!(told.contains(finding.text("id")), "diff leaves out {finding:#}");
        }
    }
}

fn trace_and_blame_agree(sandbox: &Sandbox, diagnosis: &Value, report: &Value, address: &str) {
    let blame = sandbox.json(&format!("blame {address}"));
    for attribute in ATTRIBUTES {
        let trace = sandbox.json(&format!("trace {address} {attribute}"));
        for finding in diagnosis.list("findings").iter().filter(|finding| is_about(finding, address, attribute)) {
            assert_eq!(trace.entry("findings", "id", finding.text("id")), finding);
        }
        let traced: Vec<_> = trace.list("changes").iter().map(cause_of).collect();
        for change in report.list("changes").iter().filter(|change| is_about(change, address, attribute)) {
            assert!(traced.contains(&cause_of(change)), "{change:#} is not among {traced:?}");
        }
        assert_eq!(cause_of(blame.entry("attributes", "attribute", attribute)), traced[traced.len() - 1]);
    }
}

/// Returns the real value of each attribute, as `show` gives it. It is null where that is not known.
fn show_agrees(sandbox: &Sandbox, diagnosis: &Value, address: &str) -> [Value; 2] {
    let shown = sandbox.json(&format!("show {address}"));
    let resource = &shown.list("resources")[0];
    let diverged = resource.list("diverged");
    let blame = sandbox.json(&format!("blame {address}"));
    assert_eq!(ids(blame.list("diverged"), "finding_id"), ids(diverged, "finding_id"));
    for wrong in diverged {
        assert_ne!(diagnosis.entry("findings", "id", wrong.text("finding_id"))["status"], "resolved");
    }
    for finding in diagnosis.list("findings").iter().filter(|finding| finding["address"] == address) {
        let Some(version) = finding["first_bad_version_id"].as_str() else { continue };
        if finding["kind"] == "failed-apply" && !finding["last_good_version_id"].is_null() {
            let then = sandbox.json(&format!("show {address} --at id:{version}"));
            let wrong_then = ids(then.list("resources")[0].list("diverged"), "finding_id");
            assert!(wrong_then.contains(finding.text("id")), "show leaves out {finding:#}");
        }
    }
    ATTRIBUTES.map(|attribute| match diverged.iter().find(|wrong| wrong["attribute"] == attribute) {
        Some(wrong) => wrong["real_value"].clone(),
        None => resource["attributes"][attribute].clone(),
    })
}

fn every_command_agrees(first_seed: u64, uses_locks: bool, evidence: Evidence) {
    let estate = Estate::new(first_seed, uses_locks, evidence);
    estate.load();
    let sandbox = &estate.sandbox;
    let (diagnosis, report) = (sandbox.json("diagnose"), sandbox.json("report -o -"));
    assert!(diagnosis.list("findings").len() as u64 > CLOUDS);
    status_and_report_agree(sandbox, &diagnosis, &report);
    for cloud in &estate.clouds {
        diff_agrees(sandbox, &diagnosis, cloud);
        for (address, truth) in cloud.reality() {
            trace_and_blame_agree(sandbox, &diagnosis, &report, address);
            let shown = show_agrees(sandbox, &diagnosis, address);
            for (attribute, real) in ATTRIBUTES.into_iter().zip(shown) {
                if evidence == Evidence::All && !real.is_null() {
                    assert_eq!(real, truth[attribute], "{address} {attribute}");
                }
            }
        }
    }
}

#[test]
fn with_all_the_evidence() {
    every_command_agrees(100, true, Evidence::All);
    every_command_agrees(110, false, Evidence::All);
}

#[test]
fn with_cloudtrail_alone() {
    every_command_agrees(120, false, Evidence::CloudTrail);
}

#[test]
fn with_half_of_the_evidence() {
    every_command_agrees(130, true, Evidence::Half);
    every_command_agrees(140, false, Evidence::Half);
}

/// What happened, whatever id it was given when it was first seen.
fn incident(finding: &Value) -> String {
    let fields = ["state", "kind", "address", "attribute", "began", "real_value", "caused_by"];
    json!(fields.map(|field| &finding[field])).to_string()
}

fn verdicts(sandbox: &Sandbox) -> (BTreeSet<String>, Vec<Value>) {
    let verdict = |finding: &Value| {
        let fields = ["severity", "confidence", "status", "ended", "summary"];
        format!("{} {}", incident(finding), json!(fields.map(|field| &finding[field])))
    };
    let causes = "SELECT state, position, address, attribute, cause, caused_by FROM v1_changes ORDER BY 1, 2, 3, 4";
    (sandbox.json("diagnose --all").list("findings").iter().map(verdict).collect(), sandbox.rows(causes))
}

fn arrives_in_any_order(seed: u64, uses_locks: bool) {
    let at_once = Estate::new(seed, uses_locks, Evidence::All);
    at_once.load();

    let Estate { sandbox, bucket, mut files, .. } = Estate::new(seed, uses_locks, Evidence::All);
    let mut rng = Rng::with_seed(seed);
    bucket.export(&sandbox.path("bucket"));
    let middle = bucket.objects[rng.usize(1..bucket.objects.len())].time.to_rfc3339();
    rng.shuffle(&mut files);
    let mut steps: Vec<String> =
        files.chunks(files.len().div_ceil(4)).map(|some| format!("evidence add {}", some.join(" "))).collect();
    steps.push("ingest bucket".into());
    rng.shuffle(&mut steps);
    steps.insert(0, format!("ingest bucket {} {middle}", if rng.bool() { "--since" } else { "--until" }));

    let mut earlier = Vec::<Value>::new();
    for step in steps {
        sandbox.ok(&step);
        // It compares what is stored with a fresh diagnosis.
        sandbox.ok("verify");
        let findings = sandbox.json("diagnose --all").list("findings").to_vec();
        for finding in &findings {
            if let Some(known) = earlier.iter().find(|known| incident(known) == incident(finding)) {
                assert_eq!(known["id"], finding["id"], "after {step}: {finding:#}");
            }
        }
        earlier = findings;
    }
    assert_eq!(verdicts(&sandbox), verdicts(&at_once.sandbox));
}

#[test]
fn the_order_of_arrival_changes_no_finding_no_cause_and_no_id() {
    for seed in [200, 210, 220, 230] {
        arrives_in_any_order(seed, seed % 20 == 0);
    }
}
