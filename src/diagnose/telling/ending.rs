//! How a divergence ended, or why that is not known.

use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus};
use crate::diagnose::folding::{Incident, Strand};
use crate::terraform::Value;
use crate::text::some_of;
use crate::time::Window;
use crate::timeline::{Cause, Confidence, Divergence, Fact, FactKind, FactSource, Told, Unit};

/// The main strand's end is the finding's, unless another strand goes on.
pub fn tell_end(case: &Case, finding: &mut Finding, incident: &Incident) {
    let main = incident.main();
    if let Some(end) = main.last.end() {
        tell_end_of(case, finding, main, end);
        if is_handed_over(case, main, end) {
            finding.reopen_as_unknown();
            finding.evidence.retain(|moment| moment.label != "resolved");
            finding.tell(case.at_fact("possibly", end, "another state took the resource over, with this change"));
        }
    } else if let Some(doubt) = &main.last.perhaps_ended_by {
        finding.status = FindingStatus::Unknown;
        finding.tell(case.at_fact("possibly", doubt, why_it_may_have_ended(doubt)));
    }
    let is_partly_undone = incident.own().any(|strand| {
        strand.last.unit.set().is_some()
            && strand.last.unit.set() == main.last.unit.set()
            && strand.last.ended_by.is_some()
    });
    if finding.status == FindingStatus::Open && is_partly_undone {
        finding.status = FindingStatus::Unknown;
    }
}

/// A finding is resolved only when all that it covers is. Returns a sentence about what is not, or nothing.
pub fn reopen_for_the_rest(finding: &mut Finding, incident: &Incident) -> String {
    let main = incident.main();
    // What only followed from the main change has no end of its own.
    let goes_on = |strand: &&Strand| {
        let stands_alone =
            strand.first.cause != Cause::Outside || strand.first.call.is_some() == main.first.call.is_some();
        strand.last.end().is_none() && stands_alone && strand.confidence >= main.confidence.min(Confidence::Likely)
    };
    let rest: Vec<&Strand> = incident.strands.iter().filter(goes_on).collect();
    if finding.status != FindingStatus::Resolved || rest.is_empty() {
        return String::new();
    }
    finding.status = FindingStatus::Unknown;
    finding.ended = Window::default();
    let name = |strand: &&Strand| match strand.first.unit.path() {
        Some(path) if strand.is_of_same_resource(&main) => path.to_string(),
        _ => strand.address().to_string(),
    };
    let mut names: Vec<String> = rest.iter().map(name).collect();
    names.dedup();
    format!(" Nothing shows that this has ended for {}.", some_of(names, 3))
}

fn tell_end_of(case: &Case, finding: &mut Finding, strand: Strand, end: &Fact) {
    let found = strand.last;
    match (&end.source, end.kind) {
        (FactSource::Version(at), FactKind::Recorded(_)) => {
            case.resolve(finding, *at, &what_was_written(case, strand, end))
        }
        (_, FactKind::Tried(_) | FactKind::Recorded(_)) => {
            case.resolve_by_run(finding, end.slot.run, case.at_fact("resolved", end, what_the_apply_did(found, end)));
        }
        (FactSource::Call(_), FactKind::Set | FactKind::Followed | FactKind::Vanished) => {
            finding.end(Window::at(end.time), None);
            finding.tell(case.at_fact("resolved", end, ""));
        }
        (_, FactKind::Adopted | FactKind::LeftAlone) => {
            finding.end(Window::at(end.time), None);
            finding.tell(case.at_fact("resolved", end, "the configuration now accepts this value"));
        }
        _ => {
            let last_seen = found.readings.last().map_or(found.began.latest, |reading| reading.window.earliest);
            let latest = end.window.latest.unwrap_or(end.time);
            finding.end(Window::between(last_seen.unwrap_or(latest), latest), None);
            finding.tell(case.at_fact("resolved", end, &what_was_read(case, strand, end)));
        }
    }
}

fn what_was_written(case: &Case, strand: Strand, end: &Fact) -> String {
    match (&strand.last.unit, &end.value) {
        (Unit::Existence, Told::Value(Value::Null)) => "the state no longer has the resource".into(),
        (Unit::Existence, _) => "the state has the resource".into(),
        (_, Told::AsIn(_)) => "the resource was replaced".into(),
        (_, _) if end.from.is_none() => "the resource left the state".into(),
        (Unit::Member { .. }, Told::Value(Value::Null)) => "a list without that entry".into(),
        (Unit::Member { .. }, Told::Value(member)) => {
            format!("a list with {}", case.show(&Some(member.clone()), strand.address()))
        }
        (_, Told::Value(value)) => case.show(&Some(value.clone()), strand.address()),
        _ => "another value".into(),
    }
}

fn what_the_apply_did(found: &Divergence, end: &Fact) -> &'static str {
    let is_back =
        matches!(&end.value, Told::Value(value) if *value == found.state_value) || end.value == Told::Unstated;
    match found.cause {
        _ if found.unit == Unit::Existence || matches!(end.kind, FactKind::Recorded(_)) => {
            "an apply created the resource again"
        }
        Cause::FailedApply | Cause::Reverted => "a retry succeeded",
        _ if is_back || found.unit.set().is_some() => "an apply restored the earlier value",
        _ => "an apply set another value",
    }
}

fn what_was_read(case: &Case, strand: Strand, end: &Fact) -> String {
    match (&end.value, end.kind) {
        (_, FactKind::Vanished) => "a refresh did not find the resource".into(),
        (Told::Value(value), _) if strand.last.unit != Unit::Existence && Some(value) != end.from.as_ref() => {
            format!("a refresh read {}", case.show(&Some(value.clone()), strand.address()))
        }
        _ => "a refresh read what the state held".into(),
    }
}

fn why_it_may_have_ended(fact: &Fact) -> &'static str {
    match fact.kind {
        FactKind::Unseen => "an apply with no log may have corrected it",
        FactKind::Read => "a refresh found no drift, but it may not read this attribute",
        FactKind::Adopted => "an apply changed this set and kept the change, so the configuration may accept it",
        _ => "this update may have corrected it",
    }
}

/// Adds the first and the last refresh that read the real value.
pub fn tell_readings(case: &Case, finding: &mut Finding, found: &Divergence, what: &str) {
    // A version that shows what was read has a line of its own.
    let readings: Vec<_> = found.readings.iter().filter(|reading| reading.version().is_none()).collect();
    if let Some(first) = readings.first() {
        finding.tell(case.at_fact("observed", first, what));
    }
    if let [_, .., last] = readings[..] {
        finding.tell(case.at_fact(
            "observed",
            last,
            &format!("a refresh read the same again; {} runs read it in total", readings.len()),
        ));
    }
}

/// A change from outside stays real when its resource goes to another state, whose first version takes it for granted.
fn is_handed_over(case: &Case, strand: Strand, end: &Fact) -> bool {
    let Some(at) = end.version().filter(|_| strand.last.cause == Cause::Outside) else { return false };
    let resource = &strand.chronicle.resource;
    let Some(before) = case.recorded.previous(at).filter(|_| resource.instance(case.recorded, at).is_none()) else {
        return false;
    };
    let loss = case.tracking().loss_of(resource.address_at(Some(before)), before);
    let (history, id) = (case.history, loss.id.as_deref().unwrap_or_default());
    let is_held_now = !history.or_nothing(history.store.current_bodies_elsewhere(history.state.row, id)).is_empty();
    strand.last.unit != Unit::Existence && is_held_now && case.tracking().other_state_with(&loss).is_some()
}
