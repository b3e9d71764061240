//! Says whether a report's list of changes is complete, and never more firmly than the evidence allows.

use serde::Serialize;

use super::blind_spots::BlindSpotKind;
use super::model::Report;
use crate::text::count;

#[derive(Serialize)]
pub struct Completeness {
    /// True if there is no blind spot. It says nothing about changes outside Terraform.
    pub history_is_complete: bool,
    pub headline: String,
    /// What else limits the list, a sentence or two each.
    pub limits: Vec<String>,
}

impl Completeness {
    pub fn of(report: &Report) -> Self {
        let mut kinds: Vec<BlindSpotKind> = report.blind_spots().map(|(_, spot)| spot.kind).collect();
        kinds.sort();
        let tally: Vec<String> = kinds.chunk_by(|a, b| a == b).map(|same| counted(same[0], same.len())).collect();
        let headline = if !tally.is_empty() {
            format!("The list of changes may be incomplete: {}.", tally.join(", "))
        } else if report.versions().next().is_none() {
            "No version was written in this period, up to the last ingest.".to_owned()
        } else {
            "The history has no gaps, and every known run has a log.".to_owned()
        };
        let mut limits = vec![outside_terraform(report).to_owned()];
        if report.unlisted_possible_changes > 0 {
            let changes = count(report.unlisted_possible_changes, "possible change");
            limits.push(format!("The list leaves out {changes} that the evidence does not prove. Add `--all`."));
        }
        limits.extend(report.coverage.source_limits.iter().map(ToString::to_string));
        limits.extend(commits_and_approvers(report));
        limits.extend(last_ingest(report));
        Self { history_is_complete: kinds.is_empty(), headline, limits }
    }
}

/// "2 runs with no log"
pub fn counted(kind: BlindSpotKind, number: usize) -> String {
    match kind {
        BlindSpotKind::Gap => count(number, "gap"),
        BlindSpotKind::Purged => count(number, "purged version"),
        BlindSpotKind::Unreadable => count(number, "unreadable version"),
        BlindSpotKind::LateStart => format!("{} with no known beginning", count(number, "state")),
        BlindSpotKind::RunWithoutLog => format!("{} with no log", count(number, "run")),
    }
}

fn outside_terraform(report: &Report) -> &'static str {
    let coverage = &report.coverage;
    if coverage.cloudtrail_intervals.is_empty() {
        "There is no CloudTrail for this report. A change outside Terraform is listed only if a refresh showed it."
    } else if !coverage.cloudtrail_gaps.is_empty() {
        "CloudTrail is missing for some accounts, regions or times. There, a change outside Terraform is listed only if \
         a refresh showed it."
    } else {
        "A change outside Terraform is listed only if a refresh showed it, or if CloudTrail has a call that tfhist can \
         match to a resource and a value."
    }
}

fn commits_and_approvers(report: &Report) -> Option<String> {
    let (mut versions, mut commits, mut approvers) = (0, 0, 0);
    for (part, at) in report.versions() {
        let provenance = &part.history.versions[at].writer.provenance;
        versions += 1;
        commits += usize::from(provenance.commit.is_some());
        approvers += usize::from(provenance.approved_by.is_some());
    }
    if versions == 0 {
        return None;
    }
    if commits + approvers == 0 {
        return Some(
            "No version has a known commit or approver. `tfhist evidence fetch` gets them from CI.".to_owned(),
        );
    }
    Some(format!(
        "The commit is known for {commits} of {}, and the approver for {approvers}.",
        count(versions, "version")
    ))
}

/// Said only if the period goes on after it.
fn last_ingest(report: &Report) -> Option<String> {
    let oldest = report.parts.iter().filter_map(|part| part.history.state.last_ingest).min()?;
    if report.period.until.is_some_and(|until| until <= oldest) {
        return None;
    }
    let time = oldest.display(report.request.zone);
    Some(format!("Versions written after the ingest at {time} may be missing."))
}
