//! `rollback`: older content was written over newer.
//!
//! It is innocent as a deliberate repair, though it still leaves the state behind reality until the next refresh.

use foldhash::HashMap;

use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, FindingStatus, Kind, Severity};
use crate::diff::Action;
use crate::source::TimeBasis;
use crate::terraform::Address;
use crate::text::{count, some_of};

/// The order of snapshots and undated files is ours, so only a bucket's own proves that one overwrote another.
pub fn confidence_in_order(case: &Case, at: usize) -> Confidence {
    match case.versions[at].time_basis {
        TimeBasis::Bucket | TimeBasis::FileName => Confidence::Confirmed,
        TimeBasis::Snapshot | TimeBasis::FileTime => Confidence::Possible,
    }
}

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let (mut seen, mut findings) = (HashMap::default(), Vec::new());
    for (at, version) in case.versions.iter().enumerate().filter(|(_, version)| version.is_readable()) {
        let restored = seen.insert(version.content, at);
        let Some(previous) = case.recorded.previous(at).filter(|previous| restored != Some(*previous)) else {
            continue;
        };
        let Some(step) = version.serial_step(&case.versions[previous]) else { continue };
        let is_push = version.operation_is("state-push");
        let has_parent = || case.versions[..at].iter().any(|other| version.serial_step(other) == Some(1));
        let confidence = match restored {
            Some(_) if step <= 0 => confidence_in_order(case, at),
            None if step <= 0 && is_push => Confidence::Confirmed,
            Some(_) if is_push => Confidence::Likely,
            // What it restored may have expired, and nothing that it could be a lost update of is left.
            None if step < 0 && !has_parent() => confidence_in_order(case, at).min(Confidence::Likely),
            _ => continue,
        };
        findings.push(describe(case, claims, at, restored, confidence));
    }
    findings
}

fn describe(case: &Case, claims: &mut Claims, at: usize, restored: Option<usize>, confidence: Confidence) -> Finding {
    claims.add_version(at);
    let (mut addresses, mut ends) = (Vec::<&Address>::new(), Vec::new());
    for change in case.changes_at(at).iter().map(|entry| &entry.change).filter(|change| change.address.is_managed()) {
        let end = match change.action {
            Action::Update | Action::Replace => {
                case.departure(&change.address, &change.edit.path, at).map(|departure| departure.at)
            }
            _ => case
                .changes_between(&change.address, at, usize::MAX)
                .first()
                .map(|entry| entry.at)
                .or(case.moved(&change.address, at).map(|(_, at)| at)),
        };
        claims.add(case, &change.address, &change.edit.path, at, end);
        addresses.push(&change.address);
        ends.push(end);
    }
    addresses.dedup();
    let mut finding =
        case.finding(Kind::Rollback, if addresses.is_empty() { Severity::Low } else { Severity::High }, confidence, at);
    let serial = |at: usize| case.versions[at].header.serial.unwrap_or_default();
    let (good, what) = (case.recorded.previous(at).unwrap_or(at), restored.map(|old| case.history.short_id(old)));
    let what = what.map_or("An older state".into(), |old| format!("The content of version {old}"));
    let undone = match addresses.len() {
        0 => "No resource differs.".into(),
        number => {
            format!("That undid what the state knew of {}: {}.", count(number, "resource"), some_of(&addresses, 3))
        }
    };
    finding.summary = format!(
        "{what} was written over newer content, taking the serial from {} to {}. {undone}",
        serial(good),
        serial(at)
    );
    finding.evidence.extend(restored.map(|old| case.at_version("original", old, "the content that came back".into())));
    case.tell_last_good(&mut finding, "the content that was overwritten".into());
    finding.tell(case.at_write("restored", at, "older content"));
    let next = (at + 1..case.versions.len()).find(|later| case.versions[*later].is_readable());
    match ends.iter().copied().collect::<Option<Vec<usize>>>().map(|ends| ends.into_iter().max().or(next)) {
        Some(Some(end)) => case.resolve(&mut finding, end, "everything that was undone had been written again"),
        // A later run's refresh may have found the restored values to be right.
        _ if next.is_some() && ends.iter().any(Option::is_some) => finding.status = FindingStatus::Unknown,
        _ => {}
    }
    finding.would_settle = Some("terraform plan -refresh-only".into());
    finding.advice = Some(
        "Until a refresh, the state can be behind reality; resources created in between are no longer tracked.".into(),
    );
    finding.next = Some(case.export_command(good));
    finding.members = addresses.into_iter().cloned().collect();
    finding
}
