//! `shared-key`: two configurations take turns in one state, and each apply destroys what the other one made.
//!
//! A *switch* is a run after which most of the addresses are others. A series of switches in which each brings back what
//! the one before took away is the finding. There and back once may also be a refactoring that was reverted.

use std::collections::BTreeSet;

use crate::correlate::Run;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Severity};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Kind, Statement};
use crate::diff::Action;
use crate::store::Position;
use crate::terraform::{Address, Operation};
use crate::timeline::Confidence;
use crate::tolerances::SWITCHES_FOR_LIKELY;

const LISTED: usize = 4;

pub struct Switch<'a> {
    pub run: &'a Run,
    left: BTreeSet<&'a Address>,
    arrived: BTreeSet<&'a Address>,
}

/// `told` are the versions that another finding is about.
pub fn find<'a>(case: &Case<'a>, told: &BTreeSet<Position>) -> Vec<Vec<Switch<'a>>> {
    let runs = case.runs.all.iter().filter(|run| !run.wrote.iter().any(|at| told.contains(at)));
    let mut all_series: Vec<Vec<Switch>> = Vec::new();
    for switch in runs.filter_map(|run| switch_of(case, run)) {
        let undoes =
            |earlier: &Switch| are_alike(&switch.arrived, &earlier.left) && are_alike(&switch.left, &earlier.arrived);
        match all_series.last_mut().filter(|series| series.last().is_some_and(undoes)) {
            Some(series) => series.push(switch),
            None => all_series.push(vec![switch]),
        }
    }
    all_series.retain(|series| series.len() > 1);
    all_series
}

fn switch_of<'a>(case: &Case<'a>, run: &'a Run) -> Option<Switch<'a>> {
    let (mut left, mut arrived) = (BTreeSet::new(), BTreeSet::new());
    for changed in run.wrote.iter().flat_map(|at| case.changes_at(*at)) {
        let address = &changed.change.address;
        match changed.change.action {
            _ if !address.is_managed() => {}
            Action::Delete if !arrived.remove(address) => drop(left.insert(address)),
            Action::Create if !left.remove(address) => drop(arrived.insert(address)),
            _ => {}
        }
    }
    let [before, after] = [run.base?, run.after()?].map(|at| case.versions[at].resources);
    let is_most = left.len() * 2 > before && arrived.len() * 2 > after;
    (is_most && !run.is(Operation::StatePush)).then_some(Switch { run, left, arrived })
}

fn are_alike(a: &BTreeSet<&Address>, b: &BTreeSet<&Address>) -> bool {
    a.intersection(b).count() * 2 > a.len().max(b.len())
}

pub fn describe(case: &Case, series: &[Switch]) -> Finding {
    let (first, last) = (&series[0], &series[series.len() - 1]);
    // Blue and green deployments alternate too, but they have one address each, or something that stays beside them.
    let stays_throughout = |(address, _): (&Address, _)| {
        let mut ends = series.iter().flat_map(|switch| [switch.run.base, switch.run.after()]).flatten();
        let object = case.tracking().loss_of(address, first.run.base.unwrap_or_default());
        address.is_managed() && object.id.is_some() && ends.all(|at| case.tracking().is_tracked(&object, at))
    };
    let is_likely = series.len() >= SWITCHES_FOR_LIKELY
        && first.left.len() + first.arrived.len() > 2
        && !case.all_changes().any(stays_throughout);
    let confidence = if is_likely { Confidence::Likely } else { Confidence::Possible };
    let mut finding = case.finding(Kind::SharedKey, Severity::High, confidence, first.run.wrote[0]);
    finding.addresses = first.left.union(&first.arrived).copied().cloned().collect();
    let owned = |addresses: &BTreeSet<&Address>| Vec::from_iter(addresses.iter().copied().cloned());
    finding.say(Statement::TookTurns { times: series.len(), one: owned(&first.left), other: owned(&first.arrived) });
    // Whoever ran the first apply need not be the one who chose the key.
    finding.blame_nobody();
    case.tell_last_good(&mut finding, Note::Holds(owned(&first.left)));
    for switch in series.iter().take(LISTED - 1).chain(series.get(LISTED - 1..).and_then(<[Switch]>::last)) {
        let at = switch.run.after().unwrap_or_default();
        finding.tell(case.at_write(Label::Switched, at, Note::Holds(owned(&switch.arrived))));
    }
    if last.run.after().is_some_and(|after| case.recorded.after(after).is_some()) {
        finding.status = FindingStatus::Unknown;
    }
    finding.advice.push(Advice::SeparateKeys);
    finding
}
