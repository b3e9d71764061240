//! One cause is one finding: gathers the divergences that one call, one run or one routine is behind.
//!
//! First, five or more changes in a row by one caller to one subject become one strand, and so does drift that comes back
//! after each apply. Any other divergence is a strand of its own. Strands are then grouped by their call, or else by their
//! resource and run. Last, what one run did to many resources is joined. Two callers are never in one group.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::calls::may_follow;
use crate::correlate::RunIndex;
use crate::diagnose::case::Case;
use crate::diff::as_time;
use crate::evidence::Event;
use crate::sorting::Sorting;
use crate::terraform::{Address, Operation, Path, Value};
use crate::time::Time;
use crate::timeline::{Cause, Chronicle, Confidence, Divergence, Doubt, FactKind, Told, Unit, confidence};
use crate::tolerances::{DRIFT_STAYS_AWAY, MANY_RESOURCES, ONE_EDIT, RETURNS_OF_DRIFT, ROUTINE_CHANGES};

const IDS_LOOKED_UP: usize = 4;

/// One divergence, or a routine's many on one subject.
#[derive(Clone, Copy)]
pub struct Strand<'a> {
    pub chronicle: &'a Chronicle,
    pub first: &'a Divergence,
    pub last: &'a Divergence,
    pub repetition: Repetition,
    pub confidence: Confidence,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Repetition {
    Once,
    /// One caller made this many calls in a row.
    Routine(usize),
    /// Applies undid the change, and it was made this many times in all.
    Returning(usize),
}

impl<'a> Strand<'a> {
    pub fn address(&self) -> &'a Address {
        let found = self.first;
        match found.recorded_in.filter(|_| matches!(found.cause, Cause::FailedApply | Cause::Reverted)) {
            Some(at) => self.chronicle.resource.address_at(Some(at)),
            None => self.chronicle.resource.address_at(found.origin().base),
        }
    }

    /// From the first to the last.
    pub fn divergences(self) -> impl Iterator<Item = &'a Divergence> {
        let all = &self.chronicle.divergences;
        let own = &all[self.first.number - all[0].number..=self.last.number - all[0].number];
        own.iter().filter(move |found| found.cause == self.first.cause)
    }

    pub fn is_of_same_resource(&self, other: &Self) -> bool {
        std::ptr::eq(self.chronicle, other.chronicle)
    }
}

/// What one finding is about. The strand that says most comes first.
pub struct Incident<'a> {
    pub strands: Vec<Strand<'a>>,
}

impl<'a> Incident<'a> {
    pub fn main(&self) -> Strand<'a> {
        self.strands[0]
    }

    /// The strands of the main one's resource.
    pub fn own(&self) -> impl Iterator<Item = Strand<'a>> {
        self.strands.iter().copied().filter(|strand| strand.is_of_same_resource(&self.strands[0]))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum CommonCause<'a> {
    /// By the event's id.
    Call(&'a str),
    /// What a call to this resource at this time may only have repeated is kept apart from what it changed.
    Resent(usize, Time),
    Run {
        resource: usize,
        cause: Cause,
        run: RunIndex,
        is_existence: bool,
    },
}

pub fn incidents<'a>(case: &Case<'a>) -> Vec<Incident<'a>> {
    let mut groups = BTreeMap::<CommonCause, Vec<Strand>>::new();
    for (resource, chronicle) in case.timelines.chronicles().enumerate() {
        let strands = strands_of(case, chronicle);
        let edits = first_calls_of_edits(&strands);
        let callers = calls_by_noticing_run(&strands);
        for strand in strands {
            let found = strand.first;
            let by_run = CommonCause::Run {
                resource,
                cause: found.cause,
                run: found.origin().slot.run,
                is_existence: found.unit == Unit::Existence,
            };
            let origin = if found.doubt == Some(Doubt::MayBeResent) {
                CommonCause::Resent(resource, found.origin().time)
            } else if let Some(event) = outside_call(found) {
                CommonCause::Call(edits.get(event.id.as_str()).copied().unwrap_or(&event.id))
            } else if let Some(event) = call_that_it_follows(strand, callers.get(&found.opened_by.slot.run)) {
                CommonCause::Call(edits.get(event.id.as_str()).copied().unwrap_or(&event.id))
            } else {
                by_run
            };
            groups.entry(origin).or_default().push(strand);
        }
    }
    let mut incidents = Vec::new();
    for mut strands in groups.into_values() {
        drop_what_says_nothing(&mut strands);
        if strands.len() > 1 {
            strands.order_by_cached_key(|strand| prominence(case, *strand));
        }
        if !strands.is_empty() {
            incidents.push(Incident { strands });
        }
    }
    let mut incidents = join_many_resources(incidents);
    for incident in &mut incidents {
        incident.strands.order_by_key(|strand| case.focus != Some(strand.address()));
    }
    incidents
}

fn outside_call(found: &Divergence) -> Option<&Event> {
    found.event().filter(|_| found.cause == Cause::Outside).map(|event| &**event)
}

fn strands_of<'a>(case: &Case, chronicle: &'a Chronicle) -> Vec<Strand<'a>> {
    let (outside, others): (Vec<_>, Vec<_>) =
        chronicle.divergences.iter().partition(|found| found.cause == Cause::Outside);
    let mut strands: Vec<Strand> =
        others.into_iter().map(|found| strand(chronicle, &[found], Repetition::Once)).collect();
    for row in outside.chunk_by(|a, b| a.unit == b.unit && principal_of(a) == principal_of(b)) {
        let calls = count_calls(row);
        if calls >= ROUTINE_CHANGES {
            strands.push(strand(chronicle, row, Repetition::Routine(calls)));
            continue;
        }
        for returns in row.chunk_by(|a, b| comes_back_as(case, a, b)) {
            if returns.len() >= RETURNS_OF_DRIFT {
                strands.push(strand(chronicle, returns, Repetition::Returning(returns.len())));
            } else {
                strands.extend(returns.iter().map(|found| strand(chronicle, &[found], Repetition::Once)));
            }
        }
    }
    strands
}

fn strand<'a>(chronicle: &'a Chronicle, row: &[&'a Divergence], repetition: Repetition) -> Strand<'a> {
    let confidence = row.iter().map(|found| confidence(found)).max().unwrap_or(Confidence::Possible);
    Strand { chronicle, first: row[0], last: row[row.len() - 1], repetition, confidence }
}

fn principal_of(found: &Divergence) -> Option<&str> {
    outside_call(found).map(|event| event.principal.as_str())
}

/// Whether an apply undid `found`, and `next` soon made the same change. Each deletion stays a finding of its own.
fn comes_back_as(case: &Case, found: &Divergence, next: &Divergence) -> bool {
    let Some(end) = found.end().filter(|end| matches!(end.kind, FactKind::Tried(_))) else { return false };
    if found.real_value.is_none() || found.real_value != next.real_value || found.unit == Unit::Existence {
        return false;
    }
    let mut between = case.runs.all.iter().take(next.origin().slot.run.0).skip(end.slot.run.0 + 1);
    let stayed_away = next.began.earliest.is_some_and(|earliest| earliest - end.time > DRIFT_STAYS_AWAY);
    !(stayed_away && between.any(|run| run.is(Operation::Apply)))
}

/// A call that returns to the state's value opens no divergence, and is part of the routine all the same.
fn count_calls(row: &[&Divergence]) -> usize {
    let Some(caller) = outside_call(row[0]).map(|event| &event.principal) else { return 0 };
    let facts = row.iter().flat_map(|found| found.call.iter().chain(&found.ended_by));
    let events = facts.filter_map(|fact| fact.call()).filter(|event| event.principal == *caller);
    let mut ids: Vec<&str> = events.map(|event| event.id.as_str()).collect();
    ids.dedup();
    ids.len()
}

/// For each call that continues one caller's edit of a set, the call that began that edit.
fn first_calls_of_edits<'a>(strands: &[Strand<'a>]) -> HashMap<&'a str, &'a str> {
    let mut calls: Vec<(&Path, &Event)> =
        strands.iter().filter_map(|strand| strand.first.unit.set().zip(outside_call(strand.first))).collect();
    calls.order_by_key(|(set, event)| (*set, &event.principal, event.time, &event.id));
    let mut first_calls = HashMap::default();
    let is_one_edit = |(a_set, a): &(&Path, &Event), (b_set, b): &(&Path, &Event)| {
        a_set == b_set && a.principal == b.principal && b.time - a.time <= ONE_EDIT
    };
    for edit in calls.chunk_by(is_one_edit) {
        first_calls.extend(edit.iter().map(|(_, event)| (event.id.as_str(), edit[0].1.id.as_str())));
    }
    first_calls
}

/// For each run, the changes by calls that it was the first to read.
fn calls_by_noticing_run<'a>(strands: &[Strand<'a>]) -> BTreeMap<RunIndex, Vec<&'a Divergence>> {
    let mut calls = BTreeMap::<RunIndex, Vec<&Divergence>>::new();
    for strand in strands.iter().filter(|strand| outside_call(strand.first).is_some()) {
        if let Some(reading) = strand.last.readings.first() {
            calls.entry(reading.slot.run).or_default().push(strand.first);
        }
    }
    calls
}

/// `called` are the changes by calls that the same refresh read. What the configuration sets, a tag and a rule do not change
/// by themselves, and a tag changes nothing else. If the changes of several callers can be meant, none is taken.
fn call_that_it_follows<'a>(strand: Strand, called: Option<&Vec<&'a Divergence>>) -> Option<&'a Event> {
    let found = strand.first;
    let (Unit::Attribute(path), Cause::Outside) = (&found.unit, found.cause) else { return None };
    let is_map_key = path.keys().count() > 1 && !path.has_index();
    let is_the_users = found.is_contested || is_map_key || is_configured(strand);
    let may_lead = |leader: &&&Divergence| match leader.unit.path() {
        _ if found.doubt == Some(Doubt::NobodySetsIt) => true,
        Some(other) if !is_the_users && other.root() != Some("tags") => {
            may_follow(strand.chronicle.resource.kind(), path, other)
        }
        _ => false,
    };
    let mut events = called?.iter().filter(may_lead).filter_map(|leader| outside_call(leader));
    let first = events.next()?;
    events.all(|event| event.principal == first.principal).then_some(first)
}

fn is_configured(strand: Strand) -> bool {
    let name = strand.first.unit.path().and_then(Path::root);
    strand
        .chronicle
        .configured_for(strand.first)
        .is_some_and(|names| names.iter().any(|own| Some(own.as_str()) == name))
}

fn drop_what_says_nothing(strands: &mut Vec<Strand>) {
    // A call lists a hidden structure whether or not it changes it.
    let is_mere_mention = |strand: &Strand| {
        strand.first.call.is_some()
            && strand.first.real_value.is_none()
            && !strand.first.is_witnessed()
            && strand.first.cause == Cause::Outside
            && strand.confidence == Confidence::Possible
    };
    if !strands.iter().all(is_mere_mention) {
        strands.retain(|strand| !is_mere_mention(strand));
    }
    // Timestamps such as `latest_restorable_time` move at every refresh.
    let is_clock = |strand: &Strand| {
        let has_time = [Some(&strand.first.state_value), strand.first.real_value.as_ref()]
            .into_iter()
            .flatten()
            .any(|value| as_time(value).is_some());
        strand.first.doubt == Some(Doubt::NobodySetsIt) && has_time
    };
    if strands.iter().all(is_clock) {
        strands.clear();
    }
}

/// Sorts the attribute that someone set, and that is best proven, before those that followed from it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Prominence {
    lacks_call: bool,
    confidence: Reverse<Confidence>,
    is_stamp: bool,
    is_secret: bool,
    has_ended: bool,
    is_not_in_the_error: bool,
    is_not_configured: bool,
    names_no_resource: bool,
}

fn prominence(case: &Case, strand: Strand) -> Prominence {
    let found = strand.first;
    let squeezed = |text: &str| text.to_lowercase().replace(['_', ' '], "");
    let error = found.step.as_ref().and_then(|step| step.step()?.error.as_deref()).map(squeezed).unwrap_or_default();
    let ids = found.real_value.as_ref().map(Value::scalars).unwrap_or_default();
    Prominence {
        lacks_call: found.call.as_ref().is_none_or(|call| call.value == Told::Hidden),
        confidence: Reverse(strand.confidence),
        is_stamp: found.unit.path().is_some_and(is_stamp),
        is_secret: found.is_about_credential(strand.chronicle.resource.kind()),
        has_ended: found.cause == Cause::Outside && strand.last.end().is_some(),
        is_not_in_the_error: !found
            .unit
            .path()
            .and_then(Path::root)
            .is_some_and(|name| error.contains(&squeezed(name))),
        is_not_configured: !is_configured(strand),
        names_no_resource: ids.iter().take(IDS_LOOKED_UP).all(|id| case.owners(id).is_empty()),
    }
}

/// Whether a tool writes the attribute to say that it was there, as gcloud does its own name.
fn is_stamp(path: &Path) -> bool {
    const STAMPS: [&str; 10] = [
        "client",
        "clientname",
        "clientversion",
        "lastmodifier",
        "lastmodifiedby",
        "updatedby",
        "operationid",
        "nonce",
        "restartedat",
        "changecause",
    ];
    // An annotation's name follows its domain.
    let name = path.keys().next_back().and_then(|key| key.rsplit('/').next()).unwrap_or_default();
    STAMPS.contains(&name.to_lowercase().replace(['_', '-'], "").as_str())
}

/// Drift that no call explains has one cause only if it is the same change to each resource.
fn join_many_resources(incidents: Vec<Incident>) -> Vec<Incident> {
    type Likeness<'a> = (Cause, RunIndex, Confidence, Option<(&'a Unit, &'a Option<Value>)>);
    let (mut joined, mut alike) = (Vec::new(), BTreeMap::<Likeness, Vec<Incident>>::new());
    for incident in incidents {
        let main = incident.main();
        let found = main.first;
        if outside_call(found).is_some() {
            joined.push(incident);
            continue;
        }
        let is_told_apart = matches!(found.cause, Cause::Outside | Cause::Reverted) || found.unit == Unit::Existence;
        let change = is_told_apart.then_some((&found.unit, &found.real_value));
        alike.entry((found.cause, found.origin().slot.run, main.confidence, change)).or_default().push(incident);
    }
    for mut group in alike.into_values() {
        if group.len() < MANY_RESOURCES {
            joined.append(&mut group);
            continue;
        }
        group.order_by_key(|incident| incident.main().last.end().is_some());
        joined.push(Incident { strands: group.into_iter().flat_map(|incident| incident.strands).collect() });
    }
    joined
}
