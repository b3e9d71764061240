//! How a divergence ended, or why that is not known.

use super::folding::{Incident, Strand};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::Statement;
use crate::terraform::Value;
use crate::terraform::value_json::Exact;
use crate::time::Window;
use crate::timeline::{Cause, Confidence, Divergence, Fact, FactKind, FactSource, Told, Unit};

/// The main strand's end is the finding's, unless another strand goes on.
pub fn tell_end(case: &Case, finding: &mut Finding, incident: &Incident) {
    let main = incident.main();
    if let Some(end) = main.last.end() {
        if is_handed_over(case, main, end) {
            finding.status = FindingStatus::Unknown;
            finding.tell(case.at_fact(Label::Possibly, end, Note::HandedOver));
        } else {
            tell_end_of(case, finding, main.last, end);
        }
    } else if let Some(doubt) = &main.last.perhaps_ended_by {
        finding.status = FindingStatus::Unknown;
        let note = match doubt.kind {
            FactKind::Unseen => Note::ApplyWithoutLog,
            FactKind::Read => Note::NoDriftFound,
            FactKind::Adopted => Note::SetMayBeAdopted,
            _ => Note::UpdateMayHaveCorrected,
        };
        finding.tell(case.at_fact(Label::Possibly, doubt, note));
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

/// A finding is resolved only when all that it covers is.
pub fn reopen_for_the_rest(finding: &mut Finding, incident: &Incident) {
    let main = incident.main();
    // What only followed from the main change has no end of its own.
    let goes_on = |strand: &&Strand| {
        let stands_alone =
            strand.first.cause != Cause::Outside || strand.first.call.is_some() == main.first.call.is_some();
        strand.last.end().is_none() && stands_alone && strand.confidence >= main.confidence.min(Confidence::Likely)
    };
    let rest: Vec<&Strand> = incident.strands.iter().filter(goes_on).collect();
    if finding.status != FindingStatus::Resolved || rest.is_empty() {
        return;
    }
    finding.status = FindingStatus::Unknown;
    finding.ended = Window::default();
    let name = |strand: &&Strand| match strand.first.unit.path() {
        Some(path) if strand.is_of_same_resource(&main) => path.to_string(),
        _ => strand.address().to_string(),
    };
    let mut names: Vec<String> = rest.iter().map(name).collect();
    names.dedup();
    finding.say(Statement::NotEndedFor(names));
}

fn tell_end_of(case: &Case, finding: &mut Finding, found: &Divergence, end: &Fact) {
    match (&end.source, end.kind) {
        (FactSource::Version(at), FactKind::Recorded(_)) => case.resolve(finding, *at, what_was_written(found, end)),
        (_, FactKind::Tried(_) | FactKind::Recorded(_)) => {
            let moment = case.at_fact(Label::Resolved, end, what_the_apply_did(found, end));
            case.resolve_by_run(finding, end.slot.run, moment);
        }
        (FactSource::Call(_), FactKind::Set | FactKind::Followed | FactKind::Vanished)
        | (_, FactKind::Adopted | FactKind::LeftAlone) => {
            finding.end(Window::at(end.time), None);
            finding.tell(case.at_fact(Label::Resolved, end, Note::Adopted));
        }
        _ => {
            let last_seen = found.readings.last().map_or(found.began.latest, |reading| reading.window.earliest);
            let latest = end.window.latest.unwrap_or(end.time);
            finding.end(Window::between(last_seen.unwrap_or(latest), latest), None);
            finding.tell(case.at_fact(Label::Resolved, end, what_was_read(found, end)));
        }
    }
}

fn what_was_written(found: &Divergence, end: &Fact) -> Note {
    match (&found.unit, &end.value) {
        (Unit::Existence, Told::Value(Value::Null)) => Note::NotTracked,
        (Unit::Existence, _) => Note::Tracked,
        (_, Told::AsIn(_)) => Note::Replaced,
        (_, _) if end.from.is_none() => Note::LeftTheState,
        (Unit::Member { .. }, Told::Value(member)) => Note::Entry(Exact(member.clone())),
        (_, Told::Value(value)) => Note::Value(Exact(value.clone())),
        _ => Note::AnotherValue,
    }
}

fn what_the_apply_did(found: &Divergence, end: &Fact) -> Note {
    let is_back =
        matches!(&end.value, Told::Value(value) if *value == found.state_value) || end.value == Told::Unstated;
    match found.cause {
        _ if found.unit == Unit::Existence || matches!(end.kind, FactKind::Recorded(_)) => Note::CreatedAgain,
        Cause::FailedApply | Cause::Reverted => Note::RetrySucceeded,
        _ if is_back || found.unit.set().is_some() => Note::RestoredByApply,
        _ => Note::SetByApply,
    }
}

fn what_was_read(found: &Divergence, end: &Fact) -> Note {
    match (&end.value, end.kind) {
        (_, FactKind::Vanished) => Note::NotFound,
        (Told::Value(value), _) if found.unit != Unit::Existence && Some(value) != end.from.as_ref() => {
            Note::Read(Exact(value.clone()))
        }
        _ => Note::ReadWhatWasHeld,
    }
}

/// Adds the first and the last refresh that read the real value.
pub fn tell_readings(case: &Case, finding: &mut Finding, found: &Divergence) {
    // A version that shows what was read has a line of its own.
    let readings: Vec<_> = found.readings.iter().filter(|reading| reading.version().is_none()).collect();
    if let Some(first) = readings.first() {
        let note = if found.unit == Unit::Existence { Note::NotFound } else { Note::ReadRealValue };
        finding.tell(case.at_fact(Label::Observed, first, note));
    }
    if let [_, .., last] = readings[..] {
        finding.tell(case.at_fact(Label::Observed, last, Note::ReadAgain { runs: readings.len() }));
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
