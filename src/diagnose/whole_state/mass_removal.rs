//! `mass-removal`: many instances left the state at once, and nothing shows that they were destroyed or handed over.

use std::collections::BTreeSet;

use crate::correlate::{Position, RunIndex, Span, VersionChange};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Kind, Severity};
use crate::diff::Action;
use crate::evidence::Verb;
use crate::terraform::{Address, Operation, Path, Value, is_real_id};
use crate::text::{count, some_of};
use crate::time::Window;
use crate::timeline::{Confidence, Fact, FactKind, Fate, Told, Unit};
use crate::tolerances::{HANDOVER, MANY_RESOURCES};

pub fn detect(case: &Case, overwrites: &BTreeSet<Position>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, run) in case.runs.iter() {
        let mut removed = Vec::new();
        for changed in run.wrote.iter().filter(|at| !overwrites.contains(at)).flat_map(|at| case.changes_at(*at)) {
            let address = &changed.change.address;
            // A slow replacement is absent from the versions that are written in the middle of it.
            let rest_of_run = Span::after(changed.at, run.after().unwrap_or(changed.at));
            if changed.change.action == Action::Delete
                && address.is_managed()
                && case.changes_in(address, rest_of_run).is_empty()
            {
                removed.push(*changed);
            }
        }
        if removed.len() < MANY_RESOURCES {
            continue;
        }
        // CloudTrail's table has only some types, so a run that destroyed most of them is taken to have destroyed all.
        let number = removed.len();
        removed.retain(|changed| !is_accounted_for(case, index, changed));
        if removed.len() >= MANY_RESOURCES && removed.len() * 2 >= number {
            findings.push(describe(case, index, &removed));
        }
    }
    findings
}

/// Whether it was destroyed or forgotten on purpose, had been deleted outside Terraform, or went to another state.
fn is_accounted_for(case: &Case, run: RunIndex, removal: &VersionChange) -> bool {
    let address = &removal.change.address;
    let planner = case.runs.planner_of(run);
    let chronicle = case.timelines.chronicle_of(address, removal.at);
    let is_told_by_evidence = chronicle.is_some_and(|chronicle| {
        let is_gone = |fact: &Fact| {
            fact.slot.run == run && fact.kind == FactKind::Tried(Fate::Worked) && fact.value == Told::Value(Value::Null)
        };
        let is_meant =
            |fact: &Fact| fact.slot.run == planner && matches!(fact.value, Told::Change(Verb::Delete | Verb::Forget));
        let mut deletions = chronicle.divergences.iter().filter(|found| found.unit == Unit::Existence);
        chronicle.facts.iter().any(|fact| is_gone(fact) || is_meant(fact))
            || deletions.any(|found| found.recorded_in == Some(removal.at))
    });
    is_told_by_evidence || went_to_another_state(case, removal)
}

fn id_before(case: &Case, removal: &VersionChange) -> Option<String> {
    let id = case.recorded.value(&removal.change.address, &Path::default().key("id"), removal.at.previous()?)?;
    id.as_str().filter(|id| is_real_id(id)).map(str::to_owned)
}

/// Two states can use one name, so the other must have got its object at about the time that this one lost it.
fn went_to_another_state(case: &Case, removal: &VersionChange) -> bool {
    let Some(id) = id_before(case, removal) else { return false };
    let left = case.versions[removal.at].time;
    let arrivals = case.history.store.arrivals_elsewhere(case.history.state.row, &id).unwrap_or_default();
    arrivals.iter().any(|(address, arrived)| {
        address.kind() == removal.change.address.kind() && (*arrived - left).abs() <= HANDOVER
    })
}

fn describe(case: &Case, run: RunIndex, removed: &[&VersionChange]) -> Finding {
    let at = removed[0].at;
    let addresses: Vec<Address> = removed.iter().map(|changed| changed.change.address.clone()).collect();
    let (confidence, how) = if case.versions[at].operation_is(Operation::StateRm) {
        (Confidence::Confirmed, "`state rm` removed them, so they probably still exist, unmanaged.")
    } else {
        (Confidence::Possible, "No log says whether they were destroyed or only forgotten.")
    };
    let mut finding = case.finding(Kind::MassRemoval, Severity::High, confidence, at);
    finding.address = Address::common_parent(&addresses);
    let number = count(removed.len(), "resource");
    finding.summary = format!("{number} left the state at once. {how}");
    case.tell_last_good(&mut finding, format!("holds {}", some_of(&addresses, 2)));
    finding.tell(case.at_write("removed", at, &number));
    tell_return(case, &mut finding, removed);
    let good = case.recorded.previous(at).unwrap_or(at);
    let during = Window::between(case.runs[run].started, case.runs[run].ended);
    finding.would_settle = Some(case.trail_command(&addresses[0], good, during));
    finding.advice = Some("The last good version has their ids: import those that still exist, or delete them.".into());
    finding.next = Some(case.export_command(good));
    finding.addresses = addresses;
    finding
}

fn tell_return(case: &Case, finding: &mut Finding, removed: &[&VersionChange]) {
    let (mut last_return, mut are_the_same) = (Position::FIRST, true);
    for removal in removed {
        let address = &removal.change.address;
        let Some(back) = case.next_change(address, removal.at) else { return };
        let new_id = case.recorded.value(address, &Path::default().key("id"), back);
        are_the_same &= id_before(case, removal).is_some_and(|old| new_id == Some(Value::String(old)));
        last_return = last_return.max(back);
    }
    if are_the_same {
        case.resolve(finding, last_return, "all are back, with the same ids");
    } else {
        finding.tell(case.at_write("recreated", last_return, "the addresses are back, but as new objects"));
    }
}
