//! What holds for a simulated cloud, with or without lock files, and whichever evidence is withheld.
//!
//! No confirmed finding contradicts the cloud. No finding ends before it begins. Where CloudTrail is whole, nobody is
//! blamed for putting a value back.

use chrono::{DateTime, TimeDelta, Utc};
use fastrand::Rng;

use crate::support::cloud::{Cloud, Incident};
use crate::support::*;

const CLOUDS: u64 = 16;
const STEPS: usize = 16;
/// An incident is timed at the start of its run, and steps are an hour apart.
const SLACK: TimeDelta = TimeDelta::minutes(2);

/// Which of a cloud's files, or which of its CloudTrail records, are kept.
#[derive(Clone, Copy, Debug)]
enum Kept {
    All,
    Nothing,
    AtRandom,
    /// Those between two random moments.
    Stretch,
}

impl Kept {
    fn of<T: Clone>(self, all: &[T], rng: &mut Rng) -> Vec<T> {
        match self {
            Self::All => all.to_vec(),
            Self::Nothing => Vec::new(),
            Self::AtRandom => all.iter().filter(|_| rng.bool()).cloned().collect(),
            Self::Stretch => {
                let (one, other) = (rng.usize(..=all.len()), rng.usize(..=all.len()));
                all[one.min(other)..one.max(other)].to_vec()
            }
        }
    }
}

fn time_of(edge: &Value) -> Option<DateTime<Utc>> {
    edge.as_str().map(|time| time.parse().unwrap())
}

fn tells(finding: &Value, incident: &Incident) -> bool {
    let edge = |name: &str| time_of(&finding["began"][name]);
    finding["kind"] == incident.kind
        && finding["address"] == incident.address
        && finding["attribute"] == incident.attribute
        && edge("earliest").is_none_or(|earliest| earliest - SLACK <= incident.time)
        && edge("latest").is_none_or(|latest| incident.time <= latest + SLACK)
        && (finding["real_value"].is_null() || finding["real_value"] == incident.real_value)
        && incident.person.is_none_or(|person| finding["caused_by"] == person)
}

/// Every finding of all the clouds.
fn diagnose(clouds: &[Cloud], files: Kept, calls: Kept) -> Vec<Value> {
    let (sandbox, mut bucket, mut records) = (Sandbox::new(), Bucket::new(), Vec::new());
    for (seed, cloud) in clouds.iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        bucket.objects.extend(cloud.story.bucket.objects.iter().cloned());
        for (name, content) in files.of(&cloud.story.files, &mut rng) {
            sandbox.write(&format!("evidence/{seed}/{name}"), content);
        }
        for mut record in calls.of(&cloud.story.records, &mut rng) {
            // Ids are random, and say nothing of the order.
            record["eventID"] = json!(format!("{:032x}", rng.u128(..)));
            records.push(record);
        }
    }
    sandbox.write("evidence/trail.json", json!({"Records": records}).to_string());
    sandbox.ingest(&bucket).success();
    sandbox.ok("evidence add evidence");
    sandbox.json("diagnose --all").list("findings").to_vec()
}

fn is_confirmed(finding: &Value) -> bool {
    finding["confidence"] == "confirmed" && finding["kind"] != "flapping"
}

fn fault_in(finding: &Value, clouds: &[Cloud], calls: Kept) -> Option<&'static str> {
    let times = time_of(&finding["began"]["earliest"]).zip(time_of(&finding["ended"]["latest"]));
    let mut incidents = clouds.iter().flat_map(|cloud| &cloud.incidents);
    let mut repairs = clouds.iter().flat_map(|cloud| &cloud.repairs);
    if times.is_some_and(|(began, ended)| ended < began) {
        Some("ends before it begins")
    } else if is_confirmed(finding) && !incidents.any(|incident| tells(finding, incident)) {
        Some("is untrue")
    } else if matches!(calls, Kept::All) && repairs.any(|repair| tells(finding, repair)) {
        Some("blames a repair")
    } else {
        None
    }
}

/// Returns how many confirmed findings there were, in the set-up that had fewer.
fn check(files: Kept, calls: Kept) -> usize {
    let confirmed = [true, false].map(|uses_locks| {
        let clouds: Vec<Cloud> = (0..CLOUDS).map(|seed| Cloud::after(seed, STEPS, uses_locks)).collect();
        assert!(clouds.iter().any(|cloud| !cloud.repairs.is_empty()));
        let (findings, mut faults) = (diagnose(&clouds, files, calls), Vec::new());
        for finding in &findings {
            if let Some(fault) = fault_in(finding, &clouds, calls) {
                let [address, attribute, began] = ["address", "attribute", "began"].map(|name| &finding[name]);
                faults.push(format!("{address} {attribute} {began} {fault}: {}", finding["summary"]));
            }
        }
        assert!(faults.is_empty(), "locks {uses_locks}, files {files:?}, calls {calls:?}:\n{}", faults.join("\n"));
        findings.iter().filter(|finding| is_confirmed(finding)).count()
    });
    confirmed[0].min(confirmed[1])
}

#[test]
fn with_all_the_evidence() {
    assert!(check(Kept::All, Kept::All) as u64 > 2 * CLOUDS);
}

#[test]
fn with_one_kind_of_evidence() {
    assert!(check(Kept::All, Kept::Nothing) > 0);
    assert!(check(Kept::Nothing, Kept::All) > 0);
}

#[test]
fn with_some_plans_and_logs_missing() {
    assert!(check(Kept::AtRandom, Kept::All) > 0);
    check(Kept::AtRandom, Kept::Nothing);
}

#[test]
fn with_some_of_cloudtrail_missing() {
    assert!(check(Kept::All, Kept::Stretch) > 0);
    assert!(check(Kept::AtRandom, Kept::AtRandom) > 0);
}
