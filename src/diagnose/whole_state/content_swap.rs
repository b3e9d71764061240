//! `content-swap`: most objects became others in one write, although the lineage stayed.
//!
//! Terraform refuses to push a state of another lineage, so people edit its header to fit. An apply that replaces nearly
//! everything looks the same, unless a lock, a log or the other state tells them apart.

use std::collections::{BTreeMap, BTreeSet};

use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Remedy, Severity};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Kind, Statement};
use crate::diagnose::tracking::drops_an_object;
use crate::diff::Action;
use crate::store::{Position, State};
use crate::terraform::{Address, Operation};
use crate::timeline::Confidence;
use crate::tolerances::FEWEST_WITHOUT_PROOF;

pub struct Swap {
    pub at: Position,
    good: Position,
    pub confidence: Confidence,
    /// The state that had the new objects already.
    source: Option<State>,
}

pub fn find(case: &Case) -> Vec<Swap> {
    case.recorded.positions().filter_map(|at| swap_at(case, at)).collect()
}

fn swap_at(case: &Case, at: Position) -> Option<Swap> {
    let (version, good) = (&case.versions[at], case.recorded.previous(at)?);
    let changes = || case.changes_at(at).iter().map(|changed| &changed.change);
    let left = changes().filter(|change| drops_an_object(change)).count();
    let arrivals = changes().filter(|change| matches!(change.action, Action::Create | Action::Replace));
    let arrived: BTreeSet<&Address> = arrivals.map(|change| &change.address).filter(|new| new.is_managed()).collect();
    let is_most = left * 2 > case.versions[good].resources && arrived.len() * 2 > version.resources;
    let is_apply =
        case.runs.writer_of(at).is(Operation::Apply) || changes().any(|change| change.action == Action::Depose);
    if !is_most || is_apply {
        return None;
    }
    if case.versions[..at.0].iter().any(|earlier| earlier.content == version.content) {
        return None;
    }
    let source = source_of(case, at, &arrived);
    let confidence = match (&source, version.operation_is(Operation::StatePush)) {
        (Some(_), true) => Confidence::Confirmed,
        (Some(_), false) => Confidence::Likely,
        (None, _) if left < FEWEST_WITHOUT_PROOF => return None,
        (None, true) => Confidence::Likely,
        (None, false) => Confidence::Possible,
    };
    Some(Swap { at, good, confidence, source })
}

/// Two accounts or clusters can use one name as an id, so such an id proves nothing without an ARN.
fn source_of(case: &Case, at: Position, arrived: &BTreeSet<&Address>) -> Option<State> {
    let (store, mut objects_by_state) = (case.history.store, BTreeMap::<i64, usize>::new());
    for address in arrived {
        let held = (case.recorded.instance)(address, at).filter(|held| held.is_unmistakable());
        let Some((id, arn)) = held.as_ref().and_then(|held| Some((held.real_id()?, held.arn()))) else { continue };
        let elsewhere = case.history.or_nothing(store.arrivals_elsewhere(case.history.state.row, id, arn)).into_iter();
        let earlier = elsewhere.filter(|other| other.time <= case.versions[at].time && other.address == **address);
        for state in earlier.map(|other| other.state).collect::<BTreeSet<_>>() {
            *objects_by_state.entry(state).or_default() += 1;
        }
    }
    let (state, objects) = objects_by_state.into_iter().max_by_key(|(_, objects)| *objects)?;
    (objects * 2 > arrived.len()).then(|| case.history.or_nothing(store.state(state).map(Some)))?
}

pub fn describe(case: &Case, swap: &Swap) -> Finding {
    let is_proven = swap.confidence > Confidence::Possible;
    let severity = if is_proven { Severity::High } else { Severity::Medium };
    let mut finding = case.finding(Kind::ContentSwap, severity, swap.confidence, swap.at);
    finding.aliases.ids =
        [Kind::MassRemoval, Kind::Rollback, Kind::LostUpdate].map(|kind| case.id_at(kind, swap.at)).into();
    let losses = case.tracking().losses_between(swap.good, swap.at);
    let source = swap.source.as_ref().map(|other| other.name().to_owned());
    finding.say(Statement::Swapped { source, lost: losses.clone() });
    finding.addresses = losses.iter().map(|loss| loss.address.clone()).collect();
    case.tell_last_good(&mut finding, Note::OwnObjects);
    finding.tell(case.at_write(Label::Replaced, swap.at, Note::OtherObjects));
    match case.note_losses(&mut finding, losses, swap.at) {
        Some(back) => case.resolve(&mut finding, back, Note::ObjectsBack),
        None => {
            finding.remedy = Remedy::Restore(swap.good);
            finding.advice.extend(is_proven.then_some(Advice::RestoreOverOthers));
        }
    }
    finding
}
