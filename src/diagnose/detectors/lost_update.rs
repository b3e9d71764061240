//! `lost-update`: a writer overwrote a version that it had not read.
//!
//! A state that was edited by hand and uploaded under the same serial looks alike, but drops nothing.

use super::rollback::confidence_in_order;
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity};
use crate::diff::{Action, Change, Edit};
use crate::terraform::Path;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (at, version) in case.versions.iter().enumerate().filter(|(_, version)| version.is_readable()) {
        let overwrote = |previous: &usize| version.serial_step(&case.versions[*previous]).is_some_and(|step| step <= 0);
        let Some(lost) = case.recorded.previous(at).filter(overwrote) else { continue };
        let changes =
            case.changes_at(at).iter().map(|entry| &entry.change).filter(|change| change.address.is_managed());
        let changes: Vec<&Change> = changes.collect();
        if claims.has_version(at) || changes.is_empty() {
            continue;
        }
        claims.add_version(at);
        let is_parent = |other: &usize| {
            case.versions[*other].is_readable()
                && version.serial_step(&case.versions[*other]).is_some_and(|step| step > 0)
        };
        let parent = (0..lost).rev().find(is_parent);
        let dropped: Vec<&Change> = changes
            .into_iter()
            .filter(|change| parent.is_some_and(|parent| undoes(case, change, parent, lost)))
            .collect();
        findings.extend(
            dropped.chunk_by(|a, b| a.address == b.address).map(|dropped| describe(case, claims, dropped, lost, at)),
        );
        if dropped.is_empty() {
            findings.push(unexplained(case, lost, at, parent.is_some()));
        }
    }
    findings
}

/// Whether the change takes back something that was written after the common parent.
fn undoes(case: &Case, change: &Change, parent: usize, lost: usize) -> bool {
    let address = change.moved_from.as_ref().unwrap_or(&change.address);
    let mut overwritten = case.changes_between(address, parent, lost).iter();
    overwritten.any(|entry| entry.change.edit.path.overlaps(&change.edit.path))
}

fn describe(case: &Case, claims: &mut Claims, dropped: &[&Change], lost: usize, at: usize) -> Finding {
    let (first, address) = (dropped[0], &dropped[0].address);
    let mut finding = case.finding(Kind::LostUpdate, Severity::High, confidence_in_order(case, at), at);
    let edits: Vec<&Edit> = dropped.iter().map(|change| &change.edit).filter(|edit| !edit.path.is_empty()).collect();
    let overwrite = format!("A run overwrote version {} without having read it", case.history.short_id(lost));
    let (was, is, end) = match edits.first().filter(|_| first.action == Action::Update) {
        Some(main) => {
            case.about_edits(&mut finding, address, &edits, lost);
            (finding.state_value, finding.real_value) = (main.after.clone(), main.before.clone());
            let (was, is) = case.contrast(main, address);
            finding.summary = format!("{overwrite}, so the state said {is} although {was} had been applied.");
            (was, is, case.departure(address, &main.path, at).map(|departure| departure.at))
        }
        None => {
            case.about_resource(&mut finding, address.as_str());
            let (was, is, outcome) = match first.action {
                Action::Delete => (
                    "the resource is tracked",
                    "the resource is dropped",
                    "dropped this resource, which probably still exists",
                ),
                Action::Create => (
                    "the resource is gone",
                    "the resource is back",
                    "brought back this resource, which had been removed",
                ),
                _ => (
                    "the resource as it had become",
                    "the resource as it was before",
                    "put back this resource as it was before",
                ),
            };
            finding.summary = format!("{overwrite}, and so {outcome}.");
            (was.into(), is.into(), case.changes_between(address, at, usize::MAX).first().map(|entry| entry.at))
        }
    };
    for path in edits.iter().map(|edit| &edit.path).chain(edits.is_empty().then_some(&Path::default())) {
        claims.add(case, address, path, lost, case.departure(address, path, at).map(|departure| departure.at).max(end));
    }
    finding.summary += " One of the two writers ignored the lock, or there was none.";
    finding.tell(case.at_write("last good", lost, &was));
    finding.tell(case.at_write("overwrote", at, &is));
    end.into_iter().for_each(|end| case.resolve(&mut finding, end, "written again"));
    finding.would_settle = Some(case.refresh_command(address));
    finding.advice = Some("Refresh, and import whatever was dropped.".into());
    finding.next = Some(case.export_command(lost));
    finding
}

fn unexplained(case: &Case, lost: usize, at: usize, has_parent: bool) -> Finding {
    let (severity, confidence) =
        if has_parent { (Severity::Low, Confidence::Possible) } else { (Severity::High, Confidence::Likely) };
    let mut finding = case.finding(Kind::LostUpdate, severity, confidence.min(confidence_in_order(case, at)), at);
    let outcome = if has_parent {
        "No resource's change was dropped, so it may be an edit by hand."
    } else {
        "The version that both started from is not known, so neither is what was lost."
    };
    finding.summary = format!("New content was written without raising the serial. {outcome}");
    finding.tell(case.at_write("last good", lost, "the content that was overwritten"));
    finding.tell(case.at_write("overwrote", at, "other content"));
    finding.would_settle = Some("terraform plan -refresh-only".into());
    finding
}
