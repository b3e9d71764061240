//! `reverted`: a value changed and changed back, and no evidence says that the first change was real.
//!
//! A failed update, a console change that was overwritten and a deliberate revert all look like this.

use super::folding::Incident;
use super::values::add_divergences;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Contrast, Kind, Statement};
use crate::diff::Edit;
use crate::secrets::is_credential;
use crate::store::{Position, Span};
use crate::terraform::{Address, Path, Value};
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
pub fn describe(case: &Case, incident: &Incident) -> Finding {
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
    let mut finding = describe_reversal(case, &Reversal { address, edits: edits.iter().collect(), at, back, reading });
    add_divergences(case, &mut finding, incident);
    finding
}

pub fn describe_reversal(case: &Case, reversal: &Reversal) -> Finding {
    let Reversal { address, at, back, reading, .. } = *reversal;
    let main = reversal.edits[0];
    let before = at.previous().unwrap_or(at);
    let mut finding = case.finding(Kind::Reverted, Severity::Medium, Confidence::Possible, at);
    case.about_edits(&mut finding, address, &reversal.edits, before);
    finding.state_value = main.after.clone();
    finding.contrast = Some(Contrast::of(&main.after, &main.before));
    finding.blame_nobody();
    case.tell_last_good(&mut finding, Note::RealValue);
    finding.tell(case.at_write(Label::Changed, at, Note::StateValue));
    if let Some(back) = back {
        case.resolve(&mut finding, back, Note::value(case.recorded.value(address, &main.path, back)));
    }
    if let Some(reading) = reading {
        finding.real_value = main.before.clone();
        finding.tell(case.at_fact(Label::Observed, reading, Note::ReadRealValue));
    }
    finding.say(if reading.is_some() { Statement::ReadEarlierValue } else { Statement::WentBack });
    let secrets = secrets_that_stayed(case, address, at);
    if !secrets.is_empty() {
        finding.say(Statement::SecretsStayed(secrets));
    }
    let until = finding.evidence.iter().map(|moment| moment.time).max();
    finding.would_settle =
        Some(case.calls_about(address, at, Window { earliest: Some(case.versions[before].time), latest: until }));
    finding.advice.push(Advice::AddLogOf(case.short_id(at)));
    finding
}

fn secrets_that_stayed(case: &Case, address: &Address, at: Position) -> Vec<Path> {
    let mut secrets = Vec::new();
    for changed in case.changes_in(address, Span { from: at, until: Some(at.next()) }) {
        let edit = &changed.change.edit;
        let is_secret =
            edit.after.as_ref().is_some_and(Value::holds_secret) && is_credential(address.kind(), &edit.path);
        if is_secret && case.departure(address, &edit.path, at).is_none() {
            secrets.push(edit.path.clone());
        }
    }
    secrets
}
