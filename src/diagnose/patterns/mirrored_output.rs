//! A `possible` `unpersisted`, from state alone: an output moves while the attribute that it mirrors stays.
//!
//! It is innocent when the two only happened to be equal.

use foldhash::HashSet;

use super::explained::Explained;
use crate::correlate::VersionChange;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Contrast, Kind, Proof, Statement};
use crate::diff::{Action, Edit};
use crate::store::Position;
use crate::terraform::{Address, Mode, Value};
use crate::time::Window;
use crate::timeline::Confidence;
use crate::tolerances::VERSIONS_UNTIL_CATCH_UP;

pub fn detect(case: &Case, explained: &Explained) -> Vec<Finding> {
    let mut findings = Vec::new();
    let outputs = case.all_changes().filter(|(address, _)| address.mode() == Mode::Output);
    for output in outputs.flat_map(|(_, changes)| changes) {
        let (at, moved) = (output.at, &output.change.edit);
        let Some(before) = at.previous().filter(|_| moves_alone(case, output)) else { continue };
        let mut seen = HashSet::default();
        for mirrored in mirrored_attributes(case, output, before) {
            let (address, path) = (&mirrored.change.address, &mirrored.change.edit.path);
            let stayed = [before, at].iter().all(|at| case.recorded.holds(address, path, *at, moved.before.as_ref()));
            let has_evidence = case.timelines.chronicle_of(address, at).is_some_and(|chronicle| {
                let mut diverged = chronicle.divergences.iter().filter(|found| found.unit.path() == Some(path));
                diverged.any(|found| case.same(&found.real_value, &moved.after))
                    || chronicle.streaks.iter().any(|streak| streak.unit.path() == Some(path))
            });
            let was_left_alone = case.runs.writer_of(at).whole_log().is_some()
                && !case.runs.has_step_for(case.runs.index_of(at), address);
            if stayed
                && !has_evidence
                && !was_left_alone
                && !explained.has(address, path, at)
                && seen.insert((address, path))
            {
                findings.push(describe(case, output, address, &Edit { path: path.clone(), ..moved.clone() }));
            }
        }
    }
    findings
}

/// Whether the output went from one telling value to another that no attribute took in the same version.
fn moves_alone(case: &Case, output: &VersionChange) -> bool {
    let moved = &output.change.edit;
    let is_telling = |value: &Option<Value>| {
        value.as_ref().is_some_and(|value| !value.is_zero() && !matches!(value, Value::Bool(_)))
    };
    output.change.action == Action::Update
        && !case.recorded.is_edge(output.at)
        && is_telling(&moved.before)
        && is_telling(&moved.after)
        && !updates(case, output.at).any(|changed| changed.change.edit.after == moved.after)
}

/// Only an attribute that changes together with the output, before or after, is taken to be what it mirrors.
fn mirrored_attributes<'a>(case: &Case<'a>, output: &VersionChange, before: Position) -> Vec<&'a VersionChange> {
    let moved = &output.change.edit;
    let arrived = case.arrival(&output.change.address, &moved.path, before);
    let mut mirrored: Vec<_> =
        updates(case, arrived).filter(|changed| changed.change.edit.after == moved.before).collect();
    for later in case.recorded.positions().skip(output.at.next().0).take(VERSIONS_UNTIL_CATCH_UP) {
        let catches_up = |edit: &Edit| edit.before == moved.before && edit.after == moved.after;
        mirrored.extend(updates(case, later).filter(|changed| catches_up(&changed.change.edit)));
    }
    mirrored
}

fn updates<'a>(case: &Case<'a>, at: Position) -> impl Iterator<Item = &'a VersionChange> {
    let changes = case.changes_at(at).iter().copied();
    changes.filter(|changed| changed.change.address.is_managed() && !changed.change.edit.path.is_empty())
}

fn describe(case: &Case, output: &VersionChange, address: &Address, edit: &Edit) -> Finding {
    let (at, name) = (output.at, &output.change.address);
    let mut finding = case.finding(Kind::Unpersisted, Severity::Medium, Confidence::Possible, at);
    case.about_edits(&mut finding, address, &[edit], at);
    finding.state_value = edit.before.clone();
    finding.real_value = edit.after.clone();
    finding.contrast = Some(Contrast::of(&edit.before, &edit.after));
    finding.say(Statement::OutputMovedAlone(name.clone()));
    case.tell_last_good(&mut finding, Note::StateValue);
    finding.tell(case.at_write(Label::Diverged, at, Note::StillStateValue { beside_output: Some(name.clone()) }));
    finding.would_settle = Some(Proof::RefreshOf(address.clone()));
    if let Some(end) = case.departure(address, &edit.path, at) {
        case.resolve(&mut finding, end, Note::value(case.recorded.value(address, &edit.path, end)));
        let run = case.runs.writer_of(at);
        finding.would_settle = Some(case.calls_about(address, at, Window::between(run.started, run.ended)));
    }
    finding
}
