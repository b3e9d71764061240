//! Finds a piece of text in plans, logs and CloudTrail events.

use anyhow::Result;
use foldhash::HashSet;
use serde::Serialize;

use super::events::EventKind;
use super::search::{Needle, hits_in};
use crate::evidence::{Agent, Delta, Event};
use crate::sorting::Sorting;
use crate::store::{Store, StoredPiece};
use crate::terraform::{Address, Map, Path, Value};
use crate::time::Time;

#[derive(Serialize)]
pub struct EvidenceMatch {
    /// The state's row, if the evidence is known to be about one.
    #[serde(skip)]
    pub state: Option<i64>,
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub time: Option<Time>,
    pub address: Option<Address>,
    /// The resources that a call names, if there are several and `address` is therefore not known.
    #[serde(skip)]
    pub candidates: Vec<Address>,
    /// In an event, the place in its request's parameters.
    pub attribute: Path,
    pub value: Value,
    pub whole: bool,
    pub actor: Option<String>,
    pub note: String,
    pub source: String,
}

/// The values that a search has found in states, which need no second mention.
#[derive(Default)]
pub struct InStates {
    by_address: HashSet<(i64, Address, String)>,
    anywhere: HashSet<String>,
}

impl InStates {
    pub fn add(&mut self, state: i64, address: &Address, value: &Value) {
        self.by_address.insert((state, address.clone(), spelling(value)));
        self.anywhere.insert(spelling(value));
    }

    fn has(&self, found: &EvidenceMatch) -> bool {
        let (Some(state), Some(address)) = (found.state, &found.address) else { return false };
        self.by_address.contains(&(state, address.clone(), spelling(&found.value)))
    }
}

/// Evidence can have a number where the state has a string.
fn spelling(value: &Value) -> String {
    value.scalar_text().map_or_else(|| value.to_string(), str::to_owned)
}

/// In the plans and logs of one state or, with `None`, in those that belong to none.
pub fn search_pieces(
    store: &Store,
    state: Option<i64>,
    needle: &Needle,
    known: &InStates,
) -> Result<Vec<EvidenceMatch>> {
    let mut suspects = Vec::new();
    store.each_piece_text(state, |row, json| {
        suspects.extend(needle.may_be_in_json(json).then_some(row));
        Ok(())
    })?;
    let mut found_in = Vec::new();
    for row in suspects {
        let Some(stored) = store.piece(row)? else { continue };
        let mut found = in_piece(&stored, needle);
        found.retain(|found| !known.has(found));
        found_in.push(((stored.file.name, stored.file.sha256, row), found));
    }
    found_in.order_by(|a, b| a.0.cmp(&b.0));
    let matches = found_in.into_iter().flat_map(|(_, found)| found).collect();
    Ok(matches)
}

fn in_piece(stored: &StoredPiece, needle: &Needle) -> Vec<EvidenceMatch> {
    let mut matches = Vec::new();
    let mut look = |kind, note: &str, address: &Address, line: Option<usize>, attributes: &Value| {
        for (attribute, value) in hits_in(attributes, needle) {
            matches.push(EvidenceMatch {
                state: stored.attachment.state,
                kind,
                time: stored.time(),
                address: Some(address.clone()),
                candidates: Vec::new(),
                attribute,
                whole: needle.is_all_of(&value),
                value,
                actor: None,
                note: note.to_owned(),
                source: line.map_or_else(|| stored.file.name.clone(), |line| format!("{}:{line}", stored.file.name)),
            });
        }
    };
    for delta in &stored.piece.drift {
        look(EventKind::Observed, "a refresh read it", &delta.address, delta.line, &delta.after);
    }
    for delta in &stored.piece.planned {
        let is_read_already = |drift: &Delta| drift.address == delta.address && !drift.after.is_empty();
        if !stored.piece.drift.iter().any(is_read_already) {
            look(EventKind::Observed, "a plan started from it", &delta.address, delta.line, &delta.before);
        }
        look(EventKind::Planned, "a plan proposed it", &delta.address, delta.line, &delta.after);
    }
    for step in &stored.piece.steps {
        let id = Value::Map(Map::of_one("id", step.id.clone()));
        look(EventKind::Applied, "an apply created it", &step.address, step.line, &id);
    }
    matches
}

pub fn search_events(store: &Store, needle: &Needle, known: &InStates) -> Result<Vec<EvidenceMatch>> {
    let mut events = Vec::new();
    for pack in store.packs_that_may_hold(&[needle.probe])? {
        let suspects = store.events_where(pack, |_, json| needle.may_be_in_json(json))?;
        events.extend(suspects.into_iter().filter(|event| needle.is_in(&event.parameters)));
    }
    Event::sort_and_dedup(&mut events);
    let mut matches = Vec::new();
    for event in events {
        let mut subjects = subjects_of(store, &event)?;
        let subject = if subjects.len() == 1 { subjects.pop() } else { None };
        for (attribute, value) in hits_in(&event.parameters, needle) {
            let failure = event.error.as_ref().map_or(String::new(), |error| format!(", failed: {error}"));
            let found = EvidenceMatch {
                state: subject.as_ref().map(|(state, _)| *state),
                kind: EventKind::CloudTrail,
                time: Some(event.time),
                address: subject.as_ref().map(|(_, address)| address.clone()),
                candidates: subjects.iter().map(|(_, address)| address.clone()).collect(),
                attribute,
                whole: needle.is_all_of(&value),
                value,
                actor: Some(event.actor.clone()),
                note: format!("{} by {} {}{failure}", event.name, event.caller(), event.agent.means()),
                source: format!("event {}", event.id),
            };
            let is_applied = event.agent == Agent::Terraform && known.anywhere.contains(&spelling(&found.value));
            if !is_applied && !known.has(&found) {
                matches.push(found);
            }
        }
    }
    Ok(matches)
}

/// The managed resources whose ids are top-level parameters of the call.
fn subjects_of(store: &Store, event: &Event) -> Result<Vec<(i64, Address)>> {
    let mut subjects = Vec::new();
    for id in event.parameters.entries().filter_map(|(_, value)| value.as_str()) {
        let owners = store.objects_with_id(id)?.into_iter();
        subjects.extend(owners.map(|(state, object)| (state, object.address)).filter(|(_, owner)| owner.is_managed()));
    }
    subjects.dedup();
    Ok(subjects)
}
