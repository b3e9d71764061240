//! Objects that a run created and that no version holds, where no timeline can show it.
//!
//! Many calls do not name what they create, and a killed run may leave nothing that names it either. So this counts: if a
//! run that did not end cleanly made more calls that create a type than it gave the state objects of that type, one is lost.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::call_matching::MatchedCall;
use super::confidence::Confidence;
use super::inputs::Inputs;
use super::resource::ResourceIndex;
use crate::calls::{Home, created_types};
use crate::correlate::{Run, RunIndex};
use crate::diff::Action;
use crate::evidence::{Event, StepResult, Verb};
use crate::terraform::{Address, Operation, Value};
use crate::time::Window;
use crate::tolerances::{LONGEST_RUN, QUIET};

pub struct LostCreation {
    pub run: RunIndex,
    pub kind: &'static str,
    /// The creations of that type which the run began or planned, and did not finish.
    pub unfinished: Vec<Address>,
    /// The calls of which at least one made a lost object.
    pub calls: Vec<Rc<Event>>,
    pub confidence: Confidence,
}

pub fn find(
    inputs: Inputs,
    home: &Home,
    matched: &BTreeMap<ResourceIndex, Vec<MatchedCall>>,
    terraform_calls_during: &dyn Fn(&[Window]) -> Vec<Event>,
) -> Vec<LostCreation> {
    let (mut runs, mut windows) = (Vec::new(), Vec::new());
    for (index, run) in inputs.runs.iter().filter(|(_, run)| may_have_lost_something(run)) {
        runs.push(index);
        windows.push(match (&run.lock, &run.log) {
            (Some(_), _) => inputs.runs.known_span(index),
            (None, Some(_)) => run.possible_span(),
            (None, None) => Window::between(run.started - QUIET, run.ended + QUIET),
        });
    }
    if runs.is_empty() {
        return Vec::new();
    }
    let explained: BTreeSet<&str> = matched.values().flatten().map(|call| call.event.id.as_str()).collect();
    let mut creations = BTreeMap::<(RunIndex, Vec<&str>), Vec<Rc<Event>>>::new();
    for event in terraform_calls_during(&windows) {
        let Some(place) = windows.iter().position(|window| window.contains(event.time)) else { continue };
        let own_calls = inputs.runs[runs[place]].own_calls();
        if own_calls.is_some_and(|own| own.events.iter().all(|own| own.principal != event.principal)) {
            continue;
        }
        if event.error.is_none() && !explained.contains(event.id.as_str()) && home.admits(&event, &Value::Null) {
            creations.entry((runs[place], created_types(&event))).or_default().push(Rc::new(event));
        }
    }
    creations.into_iter().filter_map(|((run, kinds), calls)| judge(inputs, run, &kinds, calls)).collect()
}

fn may_have_lost_something(run: &Run) -> bool {
    match run.log() {
        _ if run.may_be_under_way => false,
        None if run.own_calls().is_some() => run.wrote.is_empty(),
        Some(log) => log.steps.iter().any(|step| step.verb == Verb::Create && step.result != StepResult::Done),
        None => {
            run.is(Operation::Apply)
                && run.lock.as_ref().is_some_and(|lock| run.wrote.is_empty() || lock.released.is_none())
        }
    }
}

/// `kinds` are the types that each of `calls` can have created.
fn judge(inputs: Inputs, index: RunIndex, kinds: &[&'static str], calls: Vec<Rc<Event>>) -> Option<LostCreation> {
    let run = &inputs.runs[index];
    let is_of_kind = |address: &Address| kinds.contains(&address.kind());
    let mut accounted = BTreeSet::new();
    for (address, changes) in inputs.changes.iter().filter(|(address, _)| is_of_kind(address)) {
        let mut in_run = changes.iter().filter(|changed| run.wrote.contains(&changed.at));
        if in_run.any(|changed| matches!(changed.change.action, Action::Create | Action::Replace)) {
            accounted.insert(address);
        }
    }
    let mut begun = Vec::new();
    for step in run
        .log()
        .iter()
        .flat_map(|log| &log.steps)
        .filter(|step| step.verb == Verb::Create && is_of_kind(&step.address))
    {
        if step.result == StepResult::Done {
            accounted.insert(&step.address);
        } else {
            begun.push(&step.address);
        }
    }
    if let (None, Some(planner)) = (&run.log, run.applies) {
        let planned = inputs.runs[planner].pieces().take(1).flat_map(|stored| &stored.piece.planned);
        begun.extend(
            planned
                .filter(|delta| delta.verb == Verb::Create && is_of_kind(&delta.address))
                .map(|delta| &delta.address),
        );
    }
    let unfinished: Vec<Address> = begun.into_iter().filter(|address| !accounted.contains(address)).cloned().collect();
    if calls.len() <= accounted.len() || (run.log.is_some() && unfinished.is_empty()) {
        return None;
    }
    // Another state's run can be under way at the same time, so the time alone does not make the call this run's.
    let was_killed = run.lock.as_ref().is_some_and(|lock| lock.released.is_none());
    let is_tied_to_run = !unfinished.is_empty() || was_killed;
    let is_saved =
        run.is_wholly_recorded(inputs.recorded) || (inputs.recorded.is_ingested_until)(run.started + LONGEST_RUN + 1);
    let confidence = if is_tied_to_run && is_saved { Confidence::Likely } else { Confidence::Possible };
    let kind = kinds.iter().find(|kind| unfinished.iter().any(|address| address.kind() == **kind)).or(kinds.first())?;
    Some(LostCreation { run: index, kind, unfinished, calls, confidence })
}
