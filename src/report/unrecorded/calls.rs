//! The calls from outside a state's runs that changed a value.
//!
//! A finding can stand for thousands of calls, and a call that puts a value back is no finding at all. So these come from
//! the timelines: a call changed a value if it opened a divergence or ended one. A call that did both, as the second of two
//! in a row does, changed the value from what the first had made it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::change::{Effect, Unrecorded, UnrecordedKind};
use crate::diagnose::{Finding, Kind};
use crate::diff::Action;
use crate::evidence::{Event, Provenance};
use crate::terraform::Value;
use crate::time::Window;
use crate::timeline::{
    Cause, Chronicle, Confidence, Divergence, Doubt, Fact, FactKind, Timelines, Told, Unit, confidence,
};

/// One call's change to one unit.
struct Turn<'a> {
    call: &'a Fact,
    unit: &'a Unit,
    before: Option<Value>,
    after: Option<Value>,
    confidence: Confidence,
    /// The call hides its value, and is only the best explanation of what a refresh read.
    is_inferred: bool,
    recorded_in: Option<usize>,
}

pub fn find(timelines: &Timelines, findings: &[&Finding]) -> Vec<Unrecorded> {
    let mut by_event = BTreeMap::<&str, Vec<(&Chronicle, Turn)>>::new();
    for chronicle in timelines.chronicles() {
        for of_unit in chronicle.divergences.chunk_by(|a, b| a.unit == b.unit) {
            for turn in turns(of_unit) {
                let Some(event) = turn.call.call() else { continue };
                by_event.entry(&event.id).or_default().push((chronicle, turn));
            }
        }
    }
    let mut changes: Vec<Unrecorded> = by_event.into_values().filter_map(change_of).collect();
    for change in &mut changes {
        change.finding_id = finding_of(change, findings).map(|finding| finding.id.clone());
    }
    changes
}

/// `divergences` are those of one unit, in order.
fn turns(divergences: &[Divergence]) -> Vec<Turn<'_>> {
    // A fact is known by where it is in memory.
    let mut ended = BTreeMap::<*const Fact, &Divergence>::new();
    for found in divergences {
        if let Some(end) = &found.ended_by
            && !found.is_overtaken
        {
            ended.insert(Rc::as_ptr(end), found);
        }
    }
    let mut turns = Vec::new();
    for found in divergences.iter().filter(|found| found.cause == Cause::Outside) {
        let Some(call) = &found.call else { continue };
        let earlier = ended.remove(&Rc::as_ptr(&found.opened_by));
        turns.push(Turn {
            call,
            unit: &found.unit,
            before: earlier.map_or(Some(found.state_value.clone()), |earlier| earlier.real_value.clone()),
            after: found.real_value.clone(),
            confidence: confidence(found),
            is_inferred: found.doubt == Some(Doubt::NoValue),
            recorded_in: found.recorded_in.map(|at| at.0),
        });
    }
    turns.extend(ended.into_values().filter_map(turn_back));
    turns
}

fn turn_back(found: &Divergence) -> Option<Turn<'_>> {
    let call = found.ended_by.as_ref().filter(|end| end.kind == FactKind::Set)?;
    let after = match &call.value {
        Told::Value(value) => Some(value.clone()),
        _ => None,
    };
    let most = if call.doubt.is_some() { Confidence::Possible } else { Confidence::Likely };
    Some(Turn {
        call,
        unit: &found.unit,
        before: found.real_value.clone(),
        after,
        confidence: most.min(confidence(found)),
        is_inferred: false,
        recorded_in: None,
    })
}

/// `turns` are those of one call. Its unproven turns are left out if it has any that are proven.
fn change_of(mut turns: Vec<(&Chronicle, Turn)>) -> Option<Unrecorded> {
    let confidence = turns.iter().map(|(_, turn)| turn.confidence).max()?;
    turns.retain(|(_, turn)| turn.confidence >= confidence.min(Confidence::Likely));
    let event = turns[0].1.call.call()?.clone();
    let mut effects: Vec<Effect> = turns.iter().map(|(chronicle, turn)| effect(chronicle, turn)).collect();
    effects.sort_by(|a, b| (&a.address, &a.attribute).cmp(&(&b.address, &b.attribute)));
    Some(Unrecorded {
        kind: UnrecordedKind::OutOfBand,
        when: Window::at(event.time),
        confidence,
        actor: Some(event.actor.clone()),
        is_actor_inferred: confidence == Confidence::Possible || turns.iter().all(|(_, turn)| turn.is_inferred),
        principal: Some(event.principal.clone()),
        provenance: Provenance::default(),
        call: Some(event),
        finding_id: None,
        recorded_in: turns.iter().filter_map(|(_, turn)| turn.recorded_in).min(),
        effects,
    })
}

fn effect(chronicle: &Chronicle, turn: &Turn) -> Effect {
    let address = Some(chronicle.address_for(turn.call).clone());
    let Some(path) = turn.unit.path() else {
        let action = if turn.after == Some(Value::Null) { Action::Delete } else { Action::Create };
        return Effect { address, action: Some(action), ..Effect::default() };
    };
    Effect {
        address,
        attribute: Some(path.clone()),
        action: Some(Action::Update),
        before: turn.before.clone(),
        after: turn.after.clone(),
    }
}

/// The finding that blames the call, else one that cites it, else one whose row of calls it is in.
fn finding_of<'a>(change: &Unrecorded, findings: &[&'a Finding]) -> Option<&'a Finding> {
    let event = change.call.as_ref()?;
    let citation = format!("event {}", event.id);
    let cites = |finding: &&Finding| finding.evidence.iter().any(|moment| moment.source.as_deref() == Some(&citation));
    let candidates = || findings.iter().copied().filter(|finding| is_about(finding, change));
    candidates()
        .find(|finding| finding.began.latest == Some(event.time) && blames(finding, event) && cites(finding))
        .or_else(|| candidates().find(cites))
        .or_else(|| candidates().find(|finding| blames(finding, event) && lasts_at(finding, event)))
}

fn is_about(finding: &Finding, change: &Unrecorded) -> bool {
    change.effects.iter().any(|effect| {
        effect.address.as_ref().is_some_and(|address| finding.addresses.contains(address))
            && effect.attribute.as_ref().is_none_or(|attribute| finding.concerns(attribute))
    })
}

fn blames(finding: &Finding, event: &Event) -> bool {
    finding.kind == Kind::OutOfBand && finding.caused_by_principal.as_ref() == Some(&event.principal)
}

fn lasts_at(finding: &Finding, event: &Event) -> bool {
    Window { earliest: finding.began.earliest, latest: finding.ended.latest }.contains(event.time)
}
