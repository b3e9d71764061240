//! What plans, logs and CloudTrail say about the things being traced.

use anyhow::Result;
use serde::Serialize;

use super::{History, Stay};
use crate::correlate::{Citation, Dossier, Runs, current_at, names_key, sets_value, values_set};
use crate::diff::Edit;
use crate::evidence::{Event, StepResult, Verb};
use crate::terraform::{Address, Path, Value};
use crate::text::named_enum;
use crate::time::Time;

named_enum!(EventKind { Planned = "planned", Applied = "applied", Errored = "errored", Observed = "observed", CloudTrail = "cloudtrail" });

#[derive(Clone, Serialize)]
pub struct TraceEvent {
    pub time: Time,
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub source: String,
    pub address: Address,
    pub attribute: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// Planned as "known after apply".
    pub unknown: bool,
    pub actor: Option<String>,
    pub note: String,
    /// The version that was current when it happened.
    #[serde(skip)]
    pub base: Option<usize>,
}

impl History<'_> {
    /// Oldest first.
    pub fn events(&self, stays: &[Stay], attribute: &Path) -> Result<Vec<TraceEvent>> {
        let trail = self.trail(|address| stays.iter().any(|stay| stay.object.address == *address))?;
        let runs = self.runs()?;
        let mut events = Vec::new();
        for Stay { object, span } in stays {
            let mut found = from_runs(&runs, runs.dossier(&object.address), &object.address, attribute);
            for event in trail.of(&object.address) {
                found.extend(self.trail_event(event, runs.dossier(&object.address), &object.address, attribute)?);
            }
            events.extend(found.into_iter().filter(|event| {
                event.base.map_or(0, |base| base + 1) >= span.start && event.base.unwrap_or(0) < span.end
            }));
        }
        events.sort_by_key(|event| (event.base, event.time.whole_seconds()));
        Ok(events)
    }

    fn trail_event(
        &self,
        event: &Event,
        dossier: &Dossier,
        address: &Address,
        attribute: &Path,
    ) -> Result<Option<TraceEvent>> {
        // A call precedes the write that records it, also within one second.
        let base = current_at(&self.versions, event.time - 1);
        let held = base.map(|base| self.instance_at(address, base)).transpose()?.flatten();
        let mut edits = held.as_ref().map_or_else(Vec::new, |held| values_set(event, &held.attributes));
        edits.retain(|edit| edit.path.overlaps(attribute));
        let value = |at| {
            Ok::<_, anyhow::Error>(self.instance_at(address, at)?.and_then(|held| held.attributes.at(&attribute.0)))
        };
        let (before, after) = (base.map(value).transpose()?.flatten(), value(base.map_or(0, |base| base + 1))?);
        let recorded = Edit { path: attribute.clone(), before, after, noise: false };
        let drift = dossier.sightings.iter().filter_map(|seen| seen.edit_at(attribute));
        let mut drift = drift.chain([&recorded]);
        let is_relevant = attribute.is_empty()
            || !edits.is_empty()
            || names_key(event, attribute)
            || drift.any(|edit| sets_value(self.differ(), event, edit));
        let how = event.agent.means();
        let failure = event.error.as_ref().map_or(String::new(), |error| format!(", failed: {error}"));
        let edit = edits.pop().filter(|_| edits.is_empty());
        Ok(is_relevant.then(|| TraceEvent {
            time: event.time,
            kind: EventKind::CloudTrail,
            source: Citation::from(event).to_string(),
            address: address.clone(),
            attribute: edit.as_ref().map(|edit| edit.path.clone()),
            before: None,
            after: edit.and_then(|edit| edit.after),
            unknown: false,
            actor: Some(event.actor.clone()),
            note: format!("{} {how}{failure}", event.name),
            base,
        }))
    }
}

fn from_runs(runs: &Runs, dossier: &Dossier, address: &Address, attribute: &Path) -> Vec<TraceEvent> {
    let event = |kind, run: usize, source: String, note: &str| TraceEvent {
        time: runs.all[run].started,
        kind,
        source,
        address: address.clone(),
        attribute: None,
        before: None,
        after: None,
        unknown: false,
        actor: runs.all[run].actor().map(str::to_owned),
        note: note.to_owned(),
        base: runs.all[run].base,
    };
    let of_edits = |edits: &[Edit], plain: &TraceEvent| -> Vec<TraceEvent> {
        let narrowed = edits.iter().filter_map(|edit| edit.clone().narrowed(attribute));
        narrowed
            .map(|edit| TraceEvent {
                attribute: Some(edit.path),
                before: edit.before,
                after: edit.after,
                ..plain.clone()
            })
            .collect()
    };
    let mut events = Vec::new();
    for seen in &dossier.sightings {
        let note = if seen.is_gone {
            "it no longer exists"
        } else if seen.edits.is_empty() {
            "the log notes drift, which may be noise: it gives no values"
        } else {
            "drift"
        };
        let plain = event(EventKind::Observed, seen.run, seen.source.to_string(), note);
        events.extend(of_edits(&seen.edits, &plain).into_iter().chain(seen.edits.is_empty().then_some(plain)));
    }
    for intent in &dossier.intents {
        let plain = event(EventKind::Planned, intent.run, intent.source.to_string(), intent.verb.as_str());
        // A replacement leaves every computed attribute unknown, which is no news unless one was asked about.
        let unknown = intent
            .unknown
            .iter()
            .filter(|path| path.overlaps(attribute) && (intent.verb == Verb::Update || !attribute.is_empty()));
        let mut found = of_edits(&intent.edits, &plain);
        found.extend(unknown.map(|path| TraceEvent { attribute: Some(path.clone()), unknown: true, ..plain.clone() }));
        let is_applied = dossier.attempts.iter().any(|attempt| attempt.run == intent.run);
        found.extend(
            (found.is_empty() && !is_applied && (attribute.is_empty() || intent.may_change(attribute)))
                .then_some(plain),
        );
        events.extend(found);
    }
    for attempt in &dossier.attempts {
        let concerns = attribute.is_empty()
            || attempt.plan().is_none_or(|plan| {
                plan.may_change(attribute) || plan.unknown.iter().any(|path| path.overlaps(attribute))
            });
        let unwritten = if runs.all[attempt.run].wrote.is_empty() { "; the run wrote no version" } else { "" };
        let (kind, note) = match (attempt.result, &attempt.error) {
            (None, _) => continue,
            (Some(StepResult::Done), _) => (EventKind::Applied, format!("{} succeeded{unwritten}", attempt.verb)),
            (Some(_), Some(error)) => (EventKind::Errored, format!("{} failed: {error}", attempt.verb)),
            (Some(StepResult::Errored), None) => (EventKind::Errored, format!("{} failed", attempt.verb)),
            (Some(StepResult::Unfinished), None) => {
                (EventKind::Errored, format!("{} began, and the log ends before it does", attempt.verb))
            }
        };
        events.extend(
            concerns.then(|| TraceEvent {
                time: attempt.time,
                ..event(kind, attempt.run, attempt.source.to_string(), &note)
            }),
        );
    }
    events
}
