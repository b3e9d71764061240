//! Decides what became of each object that a run took out of the state. `docs/findings.md` has the table.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::calls::may_be_deleted;
use crate::correlate::{Run, RunIndex};
use crate::diagnose::case::Case;
use crate::diagnose::managed::type_family;
use crate::diagnose::statement::{WayOut, Whereabouts};
use crate::diagnose::tracking::{Loss, drops_an_object};
use crate::diagnose::whole_state::Detected;
use crate::diff::{Action, Change};
use crate::evidence::{Failure, StepResult, Verb};
use crate::store::{Position, Span};
use crate::terraform::{Address, Operation, Value};
use crate::timeline::{Cause, Doubt, Fact, FactKind, Fate, Told, Unit};
use crate::tolerances::{HANDOVER, MANY_RESOURCES};

pub struct Removal<'a> {
    pub way: WayOut,
    pub loss: Loss,
    /// The first version without it.
    pub at: Position,
    pub whereabouts: Whereabouts,
    /// The first plan or step that sets out to create it again, or the step that was told that it exists.
    pub creation: Option<&'a Rc<Fact>>,
}

/// Those of the run's that nothing accounts for.
pub fn removals_of<'a>(case: &Case<'a>, index: RunIndex, detected: &Detected) -> Vec<Removal<'a>> {
    let run = &case.runs[index];
    let (mut left, mut found) = (Vec::new(), Vec::new());
    for Dropped { change, good, at } in run.wrote.iter().flat_map(|at| dropped_at(case, *at, detected)) {
        let address = &change.address;
        let removal = |whereabouts| {
            let loss = case.tracking().loss_of(address, good);
            Removal { way: WayOut::Unknown, loss, at, whereabouts, creation: None }
        };
        // A slow replacement is absent from the versions that are written in the middle of it.
        let rest_of_run = Span::after(at, run.after().unwrap_or(at));
        if change.action == Action::Replace {
            found.extend(displacement(case, index, address, at).map(removal));
        } else if case.changes_in(address, rest_of_run).is_empty() {
            left.push(removal(Whereabouts::Unexplained));
        }
    }
    found.retain(|removal| case.tracking().return_of(&removal.loss, removal.at) != Some(removal.at));
    let number = left.len();
    left.retain(|removal| !was_destroyed(case, index, removal) && !went_to_another_state(case, removal));
    mark_unreadable(case, run, &mut left);
    left.retain(|removal| removal.whereabouts == Whereabouts::Unreadable || !was_found_gone(case, index, removal));

    let is_state_rm = run.is(Operation::StateRm);
    // CloudTrail's table has only some types, so an apply that destroyed most of them is taken to have destroyed all.
    let looks_like_destroy = !is_state_rm && (left.len() * 2 < number || (run.is(Operation::Apply) && number == 1));
    // What depends on a deleted object goes with it, and no call names that.
    let is_without_call = run.has_only_known_calls() && left.len() == number;
    for removal in &mut left {
        if is_state_rm {
            removal.way = WayOut::StateRm;
        } else if is_without_call && would_show_its_deletion(case, index, removal) {
            removal.way = WayOut::WithoutCall;
        }
    }
    let is_bulk = left.iter().filter(|removal| removal.way != WayOut::Unknown).count() >= MANY_RESOURCES;
    for mut removal in left {
        if is_bulk && removal.way != WayOut::Unknown {
            removal.whereabouts = Whereabouts::RemovedInBulk;
        } else if removal.whereabouts == Whereabouts::Unexplained {
            judge_by_what_followed(case, index, &mut removal);
        }
        let is_innocent = looks_like_destroy || (is_state_rm && is_imported_at_once(case, &removal));
        if removal.whereabouts != Whereabouts::Unexplained || !is_innocent {
            found.push(removal);
        }
    }
    found
}

/// Whether the table knows the call that deletes it, and nobody has made one about it that the table cannot read.
fn would_show_its_deletion(case: &Case, run: RunIndex, removal: &Removal) -> bool {
    let address = &removal.loss.address;
    let is_unread_call = |fact: &Rc<Fact>| {
        let is_accepted = fact.call().is_some_and(|event| event.error.is_none());
        is_accepted && fact.doubt == Some(Doubt::Guessed) && fact.slot.run <= run
    };
    may_be_deleted(address.kind()) && !facts_of(case, address, removal.at).iter().any(is_unread_call)
}

struct Dropped {
    change: Change,
    good: Position,
    at: Position,
}

/// Nothing for a version that another finding is about. One that follows a deleted version starts from an older one.
fn dropped_at(case: &Case, at: Position, detected: &Detected) -> Vec<Dropped> {
    let dropped = |change: &Change, good| drops_an_object(change).then(|| Dropped { change: change.clone(), good, at });
    if let Some(survivor) = detected.purges.iter().find_map(|purge| purge.base_of(case, at)) {
        let changes = case.history.or_nothing(case.history.compare(Some(survivor), at));
        return changes.iter().filter_map(|change| dropped(change, survivor)).collect();
    }
    let Some(good) = case.recorded.previous(at).filter(|_| !detected.told.contains(&at)) else { return Vec::new() };
    case.changes_at(at).iter().filter_map(|changed| dropped(&changed.change, good)).collect()
}

/// `state rm` and an import are a way to move a resource. The next run's plan or log shows that it never meant to create it.
fn is_imported_at_once(case: &Case, removal: &Removal) -> bool {
    let next = removal.at.next();
    case.tracking().return_of(&removal.loss, removal.at) == Some(next) && case.runs.writer_of(next).has_evidence()
}

fn facts_of<'a>(case: &Case<'a>, address: &Address, at: Position) -> &'a [Rc<Fact>] {
    case.timelines.chronicle_of(address, at).map_or(&[], |chronicle| &chronicle.facts)
}

/// A `removed` block forgets on purpose, and counts too.
fn was_destroyed(case: &Case, run: RunIndex, removal: &Removal) -> bool {
    let planner = case.runs.planner_of(run);
    facts_of(case, &removal.loss.address, removal.at).iter().any(|fact| {
        let is_call = fact.kind == FactKind::Tried(Fate::Worked) && fact.value == Told::Value(Value::Null);
        let is_step = fact.step().is_some_and(|step| matches!(step.verb, Verb::Delete | Verb::Forget));
        let is_planned = matches!(fact.value, Told::Change(Verb::Delete | Verb::Forget | Verb::Replace));
        (fact.slot.run == run && (is_call || is_step)) || (fact.slot.run == planner && is_planned)
    })
}

/// That is told as `out-of-band`.
fn was_found_gone(case: &Case, run: RunIndex, removal: &Removal) -> bool {
    is_known_to_be_gone(case, run, &removal.loss.address, removal.at)
}

fn is_known_to_be_gone(case: &Case, run: RunIndex, address: &Address, at: Position) -> bool {
    let Some(chronicle) = case.timelines.chronicle_of(address, at) else { return false };
    let mut deletions = chronicle.divergences.iter().filter(|found| found.unit == Unit::Existence);
    deletions.any(|found| {
        let is_ended_by_run = found.end().is_some_and(|end| end.slot.run == run);
        found.recorded_in == Some(at) || (found.cause == Cause::Outside && is_ended_by_run)
    })
}

/// Two states can use one name, so the other must have got its object at about the time that this one lost it.
fn went_to_another_state(case: &Case, removal: &Removal) -> bool {
    let Some(id) = &removal.loss.id else { return false };
    let left = case.versions[removal.at].time;
    let Some(held) = removal.loss.held_at.and_then(|at| (case.recorded.instance)(&removal.loss.address, at)) else {
        return false;
    };
    let history = case.history;
    let arrivals = history.or_nothing(history.store.arrivals_elsewhere(history.state.row, id, held.arn()));
    arrivals.iter().any(|arrival| {
        let is_of_its_type = type_family(arrival.address.kind()) == type_family(removal.loss.address.kind());
        let is_timely = is_of_its_type && (arrival.time - left).abs() <= HANDOVER;
        is_timely && history.or_nothing(history.is_same_object_in(arrival.state, &held, &arrival.instance))
    })
}

/// Some providers take "forbidden" for "not found", so an expired token makes a refresh drop all that they have.
fn mark_unreadable(case: &Case, run: &Run, left: &mut [Removal]) {
    let Some(after) = run.after() else { return };
    let mut by_provider = BTreeMap::<String, Vec<&mut Removal>>::new();
    for removal in left {
        by_provider.entry(removal.loss.address.provider().to_owned()).or_default().push(removal);
    }
    for (provider, removals) in by_provider {
        let is_kept = |address: &Address| {
            address.is_managed() && address.provider() == provider && (case.recorded.instance)(address, after).is_some()
        };
        let has_deleting_call = removals.iter().any(|removal| was_deleted_by_a_call(case, removal));
        if refusal_of_access(run, &provider).is_some()
            && !has_deleting_call
            && !case.all_changes().any(|(address, _)| is_kept(address))
        {
            removals.into_iter().for_each(|removal| removal.whereabouts = Whereabouts::Unreadable);
        }
    }
}

fn was_deleted_by_a_call(case: &Case, removal: &Removal) -> bool {
    let Some(chronicle) = case.timelines.chronicle_of(&removal.loss.address, removal.at) else { return false };
    chronicle.divergences.iter().any(|found| {
        let is_sure_call = found.call.is_some() && found.doubt != Some(Doubt::Guessed);
        found.unit == Unit::Existence && found.recorded_in == Some(removal.at) && is_sure_call
    })
}

pub fn refusal_of_access<'a>(run: &'a Run, provider: &str) -> Option<&'a Failure> {
    run.log()?.failures.iter().find(|failure| {
        failure.is_refusal_of_access() && failure.address.as_ref().is_none_or(|address| address.provider() == provider)
    })
}

/// For an address that got a new id: whether the run's whole log shows a creation there, and no destruction.
fn displacement(case: &Case, index: RunIndex, address: &Address, at: Position) -> Option<Whereabouts> {
    let run = &case.runs[index];
    let log = run.whole_log().filter(|_| !case.versions[at].after_gap)?;
    let own_steps = log.steps.iter().filter(|step| step.address.instance_text() == address.instance_text());
    let [step] = own_steps.collect::<Vec<_>>()[..] else { return None };
    let new_id = (case.recorded.instance)(address, at)?.id().cloned();
    let is_its_creation = step.verb == Verb::Create && step.result == StepResult::Done;
    let names_another_id = !step.id.is_empty() && !case.recorded.differ.equivalent(Some(&step.id), new_id.as_ref());
    let is_deposed = case.changes_at(at).iter().any(|changed| {
        changed.change.action == Action::Depose && changed.change.address.instance_text() == address.instance_text()
    });
    if !is_its_creation || names_another_id || is_deposed || is_known_to_be_gone(case, index, address, at) {
        return None;
    }
    let planner = &case.runs[case.runs.planner_of(index)];
    let mut planned = planner.pieces().flat_map(|stored| &stored.piece.planned);
    if planner.refreshed(address) || planned.any(|delta| delta.address == *address && delta.verb != Verb::Create) {
        return None;
    }
    let has_refreshed = planner.log().is_some_and(|log| log.refreshed_anything());
    Some(if has_refreshed { Whereabouts::Displaced } else { Whereabouts::PerhapsDisplaced })
}

/// A plan that wants to create it shows that the configuration still has it. If other runs came first and did not, it may
/// have been taken out of the configuration and added again.
fn judge_by_what_followed<'a>(case: &Case<'a>, index: RunIndex, removal: &mut Removal<'a>) {
    let (address, at) = (&removal.loss.address, removal.at);
    let next_held = case.next_change(address, at);
    let while_absent = |fact: &&Rc<Fact>| fact.slot.run > index && next_held.is_none_or(|next| fact.base < Some(next));
    let later = || facts_of(case, address, at).iter().filter(while_absent);
    if let Some(refusal) = later().find(|fact| fact.is_refused_as_existing()) {
        (removal.whereabouts, removal.creation) = (Whereabouts::StillExists, Some(refusal));
        return;
    }
    let creates = |fact: &&Rc<Fact>| {
        fact.value == Told::Change(Verb::Create) || fact.step().is_some_and(|step| step.verb == Verb::Create)
    };
    removal.creation = later().find(creates);
    let is_by_hand = removal.way != WayOut::Unknown;
    let is_created_anew = |next: &Position| {
        is_by_hand
            && case.runs.writer_of(*next).is(Operation::Apply)
            && case.tracking().return_of(&removal.loss, at) != Some(*next)
    };
    let unlogged_creation = next_held.filter(is_created_anew).map(|next| case.runs.index_of(next));
    let Some(creator) = removal.creation.map(|fact| fact.slot.run).or(unlogged_creation) else { return };
    let did_without_it = |run: &Run| {
        let is_whole_run = run.is(Operation::Apply) && !run.wrote.is_empty();
        (is_whole_run || run.has_evidence()) && !run.has_failed()
    };
    let is_at_once = !case.runs.all[index.0 + 1..creator.0.max(index.0 + 1)].iter().any(did_without_it);
    removal.whereabouts =
        if is_by_hand && is_at_once { Whereabouts::StillConfigured } else { Whereabouts::PerhapsStillConfigured };
}
