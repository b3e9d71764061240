//! The changes that a finding tells of, and that no call from outside explains.

use super::change::{Effect, Unrecorded, UnrecordedKind};
use crate::correlate::Runs;
use crate::diagnose::{Finding, Kind};
use crate::diff::Action;
use crate::terraform::{Address, Value};
use crate::timeline::{Cause, Confidence, Divergence, Timelines, Unit};

pub fn tells_a_change(finding: &Finding) -> bool {
    match finding.kind {
        // One that names a caller is listed call by call.
        Kind::OutOfBand => finding.caused_by.is_none(),
        Kind::Unpersisted => true,
        Kind::PerpetualDiff => finding.evidence.iter().any(|moment| moment.label == "applied"),
        _ => false,
    }
}

pub fn find(timelines: &Timelines, runs: &Runs, findings: &[&Finding]) -> Vec<Unrecorded> {
    let mut changes = Vec::new();
    for finding in findings.iter().filter(|finding| tells_a_change(finding)) {
        let recording = finding.evidence.iter().find(|moment| moment.label == "recorded");
        changes.push(Unrecorded {
            kind: match finding.kind {
                Kind::OutOfBand => UnrecordedKind::OutOfBand,
                Kind::PerpetualDiff => UnrecordedKind::PerpetualDiff,
                _ => UnrecordedKind::Unpersisted,
            },
            when: finding.began,
            confidence: finding.confidence,
            actor: finding.caused_by.clone(),
            is_actor_inferred: finding.confidence == Confidence::Possible,
            principal: finding.caused_by_principal.clone(),
            provenance: finding.provenance.clone(),
            call: None,
            finding_id: Some(finding.id.clone()),
            recorded_in: recording.and_then(|moment| moment.version.as_ref()).map(|version| version.at.0),
            effects: effects(timelines, runs, finding),
        });
    }
    changes
}

fn effects(timelines: &Timelines, runs: &Runs, finding: &Finding) -> Vec<Effect> {
    let mut effects = Vec::new();
    for address in &finding.addresses {
        let Some(attribute) = &finding.attribute else {
            let action = action_on_whole(timelines, runs, finding, address);
            effects.push(Effect { address: Some(address.clone()), action, ..Effect::default() });
            continue;
        };
        let update = Effect { address: Some(address.clone()), action: Some(Action::Update), ..Effect::default() };
        // A finding's attributes and values are those of its main resource.
        if finding.address.as_deref() != Some(address.as_str()) {
            effects.push(update);
            continue;
        }
        effects.push(Effect {
            attribute: Some(attribute.clone()),
            before: finding.state_value.clone(),
            after: finding.real_value.clone(),
            ..update.clone()
        });
        for side_effect in &finding.side_effects {
            effects.push(Effect { attribute: Some(side_effect.clone()), ..update.clone() });
        }
    }
    if effects.is_empty() {
        effects.push(Effect::default());
    }
    effects
}

/// A finding says only in words whether a resource was created or deleted, so its timeline is asked.
fn action_on_whole(timelines: &Timelines, runs: &Runs, finding: &Finding, address: &Address) -> Option<Action> {
    let at = finding.last_good.as_ref().or(finding.first_bad.as_ref())?.at;
    let divergences = timelines.chronicle_of(address, at).map_or(&[][..], |chronicle| &chronicle.divergences);
    let told: Vec<&Divergence> = divergences.iter().filter(|found| is_told_by(finding, runs, found)).collect();
    if let Some(existence) = told.iter().find(|found| found.unit == Unit::Existence) {
        return Some(if existence.state_value == Value::Null { Action::Create } else { Action::Delete });
    }
    if finding.losses.iter().any(|loss| loss.address == *address) {
        return Some(Action::Create);
    }
    let is_update = !told.is_empty() || finding.kind != Kind::Unpersisted;
    is_update.then_some(Action::Update)
}

fn is_told_by(finding: &Finding, runs: &Runs, found: &Divergence) -> bool {
    match (finding.kind, found.cause) {
        (Kind::OutOfBand, Cause::Outside) => found.began.latest.is_some_and(|time| finding.began.contains(time)),
        (Kind::Unpersisted, Cause::Unpersisted) => {
            let run = &runs[found.origin().slot.run];
            found.began == finding.began || finding.began.overlaps(run.started, run.ended)
        }
        _ => false,
    }
}
