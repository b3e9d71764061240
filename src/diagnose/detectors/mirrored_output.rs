//! A `possible` `unpersisted`, from state alone: an output moves while the attribute that it mirrors stays.
//!
//! It is innocent when the two only happened to be equal.

use foldhash::HashSet;

use super::drift::foreign_call;
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity, Window};
use crate::diff::{Action, Edit};
use crate::history::Entry;
use crate::terraform::{Mode, Value};

/// How many versions later the attribute may catch up.
const CATCH_UP: usize = 10;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    let outputs =
        case.changes.iter().filter(|(address, _)| address.mode() == Mode::Output).flat_map(|(_, entries)| entries);
    for output in outputs.filter(|entry| entry.change.action == Action::Update && !case.history.is_edge(entry.at)) {
        let (at, moved) = (output.at, &output.change.edit);
        let is_telling = |value: &Option<Value>| {
            value.as_ref().is_some_and(|value| !value.is_zero() && !matches!(value, Value::Bool(_)))
        };
        let updates = |at: usize| {
            case.changes_at(at)
                .iter()
                .copied()
                .filter(|entry| entry.change.address.is_managed() && !entry.change.edit.path.is_empty())
        };
        if !is_telling(&moved.before)
            || !is_telling(&moved.after)
            || updates(at).any(|entry| entry.change.edit.after == moved.after)
        {
            continue;
        }
        // Only an attribute that changes together with the output, before or after, is taken to be what it mirrors.
        let arrived_with = updates(case.arrival(&output.change.address, &moved.path, at - 1).0)
            .filter(|entry| entry.change.edit.after == moved.before);
        let later = (at + 1..case.versions.len()).take(CATCH_UP).flat_map(updates);
        let caught_up = later
            .filter(|entry| (&entry.change.edit.before, &entry.change.edit.after) == (&moved.before, &moved.after));
        let mut seen = HashSet::default();
        for Entry { change, .. } in
            arrived_with.chain(caught_up).filter(|entry| seen.insert((&entry.change.address, &entry.change.edit.path)))
        {
            let edit = Edit { path: change.edit.path.clone(), ..moved.clone() };
            let stayed = [at - 1, at]
                .iter()
                .all(|at| case.recorded.holds(&change.address, &edit.path, *at, edit.before.as_ref()));
            let is_foreign = foreign_call(
                case,
                &change.address,
                &edit,
                Window { earliest: Some(case.versions[at - 1].time), latest: None },
            )
            .is_some();
            if stayed
                && !is_foreign
                && !claims.has_version(at)
                && !claims.has_value(&change.address, &edit.path, at)
                && !case.was_only_read(&change.address, at)
            {
                findings.push(describe(case, claims, output, &change.address, &edit));
            }
        }
    }
    findings
}

fn describe(
    case: &Case,
    claims: &mut Claims,
    output: &Entry,
    address: &crate::terraform::Address,
    edit: &Edit,
) -> Finding {
    let (at, name) = (output.at, &output.change.address);
    let (old, new) = (case.show(&edit.before, address), case.show(&edit.after, address));
    let mut finding = case.finding(Kind::Unpersisted, Severity::Medium, Confidence::Possible, at);
    case.about_edits(&mut finding, address, &[edit], at);
    (finding.state_value, finding.real_value) = (edit.before.clone(), edit.after.clone());
    finding.summary = format!(
        "{name} went from {old} to {new}, while this attribute, which it seems to mirror, stayed. An apply may have set it without the state taking it."
    );
    case.tell_last_good(&mut finding, old.clone());
    finding.tell(case.at_write("diverged", at, &format!("still {old}, and {name} is {new}")));
    let departure = case.departure(address, &edit.path, at);
    departure
        .iter()
        .for_each(|departure| case.resolve(&mut finding, departure.at, &case.show(&departure.value, address)));
    let run = case.runs.writer_of(at);
    finding.would_settle = Some(
        departure
            .as_ref()
            .map_or_else(|| case.refresh_command(address), |_| case.trail_command(address, at, run.started, run.ended)),
    );
    claims.add(case, address, &edit.path, at, departure.map(|departure| departure.at));
    finding
}
