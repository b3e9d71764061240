//! `reverted`: a value changed and changed back, and no evidence says that the first change was real.
//!
//! A failed update, a console change that was overwritten and a deliberate revert all look like this.

use crate::correlate::{Position, Span};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Kind, Severity};
use crate::diagnose::folding::Incident;
use crate::diff::Edit;
use crate::secrets::is_credential;
use crate::terraform::{Address, Path, Value};
use crate::text::some_of;
use crate::time::Window;
use crate::timeline::{Confidence, Fact};

pub struct Reversal<'a> {
    pub address: &'a Address,
    /// The main one first.
    pub edits: Vec<&'a Edit>,
    /// The version that made them, and the one that left the new value again.
    pub at: Position,
    pub back: Option<Position>,
    /// The refresh that read the earlier value.
    pub reading: Option<&'a Fact>,
}

/// A refresh can read the old value before any version has gone back to it.
pub fn tell(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let at = found.recorded_in.unwrap_or(Position::FIRST);
    let mut edits = Vec::new();
    for strand in incident.own() {
        let (before, after) = (strand.first.real_value.clone(), Some(strand.first.state_value.clone()));
        edits.push(Edit { path: strand.first.unit.path().cloned().unwrap_or_default(), before, after, noise: false });
    }
    let back = case.departure(address, &edits[0].path, at);
    let reading = found.readings.first().map(|reading| &**reading);
    let mut finding = tell_reversal(case, &Reversal { address, edits: edits.iter().collect(), at, back, reading });
    finding.addresses = incident.strands.iter().map(|strand| strand.address().clone()).collect();
    finding.addresses.dedup();
    finding
}

pub fn tell_reversal(case: &Case, reversal: &Reversal) -> Finding {
    let Reversal { address, at, back, reading, .. } = *reversal;
    let main = reversal.edits[0];
    let before = at.previous().unwrap_or(at);
    let (old, new) = case.contrast(main, address);
    let mut finding = case.finding(Kind::Reverted, Severity::Medium, Confidence::Possible, at);
    case.about_edits(&mut finding, address, &reversal.edits, before);
    finding.state_value = main.after.clone();
    finding.blame_nobody();
    case.tell_last_good(&mut finding, old.clone());
    finding.tell(case.at_write("changed", at, &new));
    if let Some(back) = back {
        case.resolve(&mut finding, back, &case.show(&case.recorded.value(address, &main.path, back), address));
    }
    let lasted = finding.lasted();
    if let Some(reading) = reading {
        finding.real_value = main.before.clone();
        finding.tell(case.at_fact("observed", reading, &format!("a refresh read {old}")));
        finding.summary = format!(
            "The state said {new} {lasted}, and a refresh read the earlier {old}. Either the update failed and was recorded anyway, or someone undid it outside Terraform."
        );
    } else {
        finding.summary = format!(
            "The state said {new} {lasted} and then went back to {old}. A failed update, a change from outside that was overwritten, and a deliberate revert all look like this."
        );
    }
    let secrets = secrets_that_stayed(case, address, at);
    if !secrets.is_empty() {
        finding.summary += &format!(
            " The same write changed {}, which no refresh reads back. If the update failed, that may never have been set.",
            some_of(secrets, 3)
        );
    }
    let until = finding.evidence.iter().map(|moment| moment.time).max();
    finding.would_settle =
        Some(case.trail_command(address, at, Window { earliest: Some(case.versions[before].time), latest: until }));
    finding.advice = Some(format!(
        "The log of the run that wrote {} would show which it was. Add it with `tfhist evidence add`.",
        case.short_id(at)
    ));
    finding
}

fn secrets_that_stayed<'a>(case: &Case<'a>, address: &Address, at: Position) -> Vec<&'a Path> {
    let mut secrets = Vec::new();
    for changed in case.changes_in(address, Span { from: at, until: Some(at.next()) }) {
        let edit = &changed.change.edit;
        let is_secret =
            edit.after.as_ref().is_some_and(Value::holds_secret) && is_credential(address.kind(), &edit.path);
        if is_secret && case.departure(address, &edit.path, at).is_none() {
            secrets.push(&edit.path);
        }
    }
    secrets
}
