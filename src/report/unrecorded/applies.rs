//! What an apply changed with no change in the state, as one that undoes drift does.

use anyhow::Result;

use super::change::{Effect, Unrecorded, UnrecordedKind};
use crate::correlate::{Run, RunIndex, Runs};
use crate::diagnose::{Finding, Kind};
use crate::diff::Action;
use crate::evidence::{StepResult, Verb};
use crate::history::History;
use crate::terraform::Address;
use crate::time::Window;
use crate::timeline::{Cause, Confidence, Timelines};

pub fn find(
    history: &History,
    runs: &Runs,
    timelines: Option<&Timelines>,
    findings: &[&Finding],
) -> Result<Vec<Unrecorded>> {
    let mut changes = Vec::new();
    for (index, run) in runs.iter() {
        let (mut effects, mut finding_id) = (Vec::new(), None);
        for address in history.unrecorded_by(run)? {
            let mut related = findings.iter().filter(|finding| is_about(finding, &address, run));
            // Those findings have entries of their own.
            if related.clone().any(|finding| matches!(finding.kind, Kind::Unpersisted | Kind::PerpetualDiff)) {
                continue;
            }
            finding_id = finding_id.or(related.next().map(|finding| finding.id.clone()));
            let mut values = timelines.map(|timelines| restored(timelines, index, run, &address)).unwrap_or_default();
            if values.is_empty() {
                values.push(Effect { action: action_on(run, &address), address: Some(address), ..Effect::default() });
            }
            effects.append(&mut values);
        }
        if effects.is_empty() {
            continue;
        }
        changes.push(Unrecorded {
            kind: UnrecordedKind::Applied,
            when: Window::between(run.started, run.ended),
            confidence: Confidence::Confirmed,
            actor: run.actor().map(str::to_owned),
            is_actor_inferred: false,
            principal: None,
            provenance: run.provenance.clone(),
            call: None,
            finding_id,
            recorded_in: None,
            effects,
        });
    }
    Ok(changes)
}

fn is_about(finding: &Finding, address: &Address, run: &Run) -> bool {
    let lasted = Window { earliest: finding.began.earliest, latest: finding.ended.latest };
    finding.addresses.contains(address) && lasted.overlaps(run.started, run.ended)
}

/// The attributes that the run took from their real values back to those in the state.
fn restored(timelines: &Timelines, index: RunIndex, run: &Run, address: &Address) -> Vec<Effect> {
    let Some(chronicle) = run.base.and_then(|base| timelines.chronicle_of(address, base)) else { return Vec::new() };
    let mut effects = Vec::new();
    for found in &chronicle.divergences {
        let is_ended = found.ended_by.as_ref().is_some_and(|end| end.slot.run == index && end.step().is_some());
        let state_has_its_value = found.recorded_in.is_none() || found.cause == Cause::FailedApply;
        if let Some(path) = found.unit.path().filter(|_| is_ended && state_has_its_value) {
            effects.push(Effect {
                address: Some(address.clone()),
                attribute: Some(path.clone()),
                action: Some(Action::Update),
                before: found.real_value.clone(),
                after: Some(found.state_value.clone()),
            });
        }
    }
    effects
}

fn action_on(run: &Run, address: &Address) -> Option<Action> {
    let steps = run.log()?.steps.iter().filter(|step| step.result == StepResult::Done);
    let own = steps.filter(|step| step.address.with_deposed(None) == *address);
    match own.map(|step| step.verb).collect::<Vec<_>>()[..] {
        [Verb::Create] => Some(Action::Create),
        [Verb::Update] => Some(Action::Update),
        [Verb::Delete] => Some(Action::Delete),
        [Verb::Replace] | [Verb::Create, Verb::Delete] | [Verb::Delete, Verb::Create] => Some(Action::Replace),
        _ => None,
    }
}
