//! No confirmed finding contradicts a simulated cloud, whichever evidence is withheld.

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

fn tells(finding: &Value, incident: &Incident) -> bool {
    let edge = |name: &str| finding["began"][name].as_str().map(|time| time.parse::<DateTime<Utc>>().unwrap());
    finding["kind"] == incident.kind
        && finding["address"] == incident.address
        && finding["attribute"] == incident.attribute
        && edge("earliest").is_none_or(|earliest| earliest - SLACK <= incident.time)
        && edge("latest").is_none_or(|latest| incident.time <= latest + SLACK)
        && (finding["real_value"].is_null() || finding["real_value"] == incident.real_value)
        && incident.person.is_none_or(|person| finding["caused_by"] == person)
}

/// Returns how many confirmed findings there were.
fn check(files: Kept, calls: Kept) -> usize {
    let clouds: Vec<Cloud> = (0..CLOUDS).map(|seed| Cloud::after(seed, STEPS)).collect();
    let (sandbox, mut bucket, mut records) = (Sandbox::new(), Bucket::new(), Vec::new());
    for (seed, cloud) in clouds.iter().enumerate() {
        let mut rng = Rng::with_seed(seed as u64);
        bucket.objects.extend(cloud.story.bucket.objects.iter().cloned());
        for (name, content) in files.of(&cloud.story.files, &mut rng) {
            sandbox.write(&format!("evidence/{seed}/{name}"), content);
        }
        records.extend(calls.of(&cloud.story.records, &mut rng));
    }
    sandbox.write("evidence/trail.json", json!({"Records": records}).to_string());
    sandbox.ingest(&bucket).success();
    sandbox.ok("evidence add evidence");
    let found = sandbox.json("diagnose");
    let is_about_a_value = |finding: &&Value| finding["kind"] != "flapping";
    let confirmed: Vec<&Value> = found
        .list("findings")
        .iter()
        .filter(is_about_a_value)
        .filter(|finding| finding["confidence"] == "confirmed")
        .collect();
    let mut untrue = Vec::new();
    for finding in &confirmed {
        if !clouds.iter().flat_map(|cloud| &cloud.incidents).any(|incident| tells(finding, incident)) {
            untrue.push(format!(
                "{} {} {} {}",
                finding["address"], finding["attribute"], finding["began"], finding["summary"]
            ));
        }
    }
    assert!(
        untrue.is_empty(),
        "with files {files:?} and calls {calls:?}, of {}:\n{}",
        confirmed.len(),
        untrue.join("\n")
    );
    confirmed.len()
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
