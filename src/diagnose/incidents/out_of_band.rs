//! `out-of-band`: a value was changed, or a resource deleted, outside Terraform.

use std::rc::Rc;

use super::ending::{reopen_for_the_rest, tell_end, tell_readings};
use super::folding::{Incident, Repetition, Strand};
use super::values::{doubt, outline};
use crate::diagnose::Undoing;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Severity};
use crate::diagnose::harm::{Raise, harm_of, lets_traffic_out};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::run_record::start_of;
use crate::diagnose::statement::{Advice, Kind, Proof, Statement, Together};
use crate::evidence::Call;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::{Operation, Path};
use crate::timeline::{Confidence, Divergence, Doubt, Fact, FactKind, Told, Unit};

/// How many of the calls that it may have been are listed.
const CANDIDATES: usize = 3;

pub fn describe(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let stale = found.origin().base.unwrap_or(Position::FIRST);
    let base = found.opened_by.base.unwrap_or(stale);
    let first_bad = found.recorded_in.unwrap_or(stale);
    let mut finding = outline(case, incident, Kind::OutOfBand, severity(incident), first_bad, base);
    finding.last_good = Some(case.version(stale));
    finding.caused_by = found.event().map(|event| event.actor.clone());
    finding.recorded_by = found.recorded_in.and_then(|at| case.author(at));
    if found.unit == Unit::Existence {
        finding.id = case.id_of_deletion(address, base);
        tell_deletion(case, &mut finding, main);
    } else {
        tell_change(case, &mut finding, incident);
    }
    if matches!(main.repetition, Repetition::Routine(_)) {
        // Whoever acknowledged the first change did not review the rest.
        finding.set_apart_as("routine");
    }
    if found.call.is_none() {
        for call in main.chronicle.calls_in_window(found).rev().take(CANDIDATES) {
            finding.tell(case.at_call(Label::Possibly, call));
        }
    }
    tell_end(case, &mut finding, incident);
    if matches!(main.repetition, Repetition::Returning(_)) && main.last.end().is_some_and(is_by_an_apply) {
        // The last apply is no likelier to have ended it than those before.
        finding.reopen_as_unknown();
    }
    if let Some(end) = main.last.end().filter(|end| is_by_an_apply(end)) {
        let run = &case.runs[end.slot.run];
        let (actor, provenance) = (run.actor().map(str::to_owned), run.provenance.clone());
        finding.undone_by = Some(Undoing { time: end.time, run_started: start_of(run), actor, provenance });
        finding.say(Statement::UndoneByApply);
    }
    finding.say(Statement::OtherResources(if found.call.is_some() { Together::Call } else { Together::Refresh }));
    finding.summary.extend(doubt(main));
    if found.call.is_none() && had_apply_without_log(case, found) {
        finding.say(Statement::ApplyWithoutLogMeanwhile);
    }
    reopen_for_the_rest(&mut finding, incident);
    finding.would_settle = match found.call {
        Some(_) if found.is_about_credential(address.kind()) => None,
        Some(_) => Some(Proof::RefreshOf(address.clone())),
        None => Some(case.calls_about(address, base, finding.began)),
    };
    if finding.status != FindingStatus::Resolved {
        finding.advice.push(advice(main));
    }
    finding
}

fn is_by_an_apply(end: &Rc<Fact>) -> bool {
    matches!(end.kind, FactKind::Tried(_))
}

fn severity(incident: &Incident) -> Severity {
    let is_tag = |strand: &Strand| matches!(strand.first.unit.path().and_then(Path::root), Some("tags" | "labels"));
    if incident.strands.iter().any(|strand| strand.first.unit == Unit::Existence) {
        Severity::High
    } else if incident.strands.iter().all(is_tag) {
        Severity::Low
    } else {
        Severity::Medium
    }
}

fn raise_for_harm(case: &Case, finding: &mut Finding, incident: &Incident) {
    let harm_of_strand = |strand: &Strand| {
        let before = strand.first.displaced.as_ref().unwrap_or(&strand.first.state_value);
        let is_proven = strand.confidence >= finding.confidence.min(Confidence::Likely);
        let held = strand.first.opened_by.base.and_then(|base| strand.chronicle.resource.instance(case.recorded, base));
        if held.is_some_and(|rule| lets_traffic_out(&rule.attributes)) {
            return None;
        }
        harm_of(
            strand.chronicle.resource.kind(),
            strand.first.unit.path()?,
            before,
            strand.last.real_value.as_ref().filter(|_| is_proven)?,
        )
    };
    if let Some((harm, edition)) =
        incident.strands.iter().filter_map(harm_of_strand).min_by_key(|(_, edition)| *edition)
    {
        finding.raise = Some(Raise { from: finding.severity, edition });
        finding.severity = Severity::High;
        finding.say(Statement::DoesHarm(harm));
    }
}

fn tell_change(case: &Case, finding: &mut Finding, incident: &Incident) {
    let main = incident.main();
    let found = main.first;
    let is_proven = main.confidence > Confidence::Possible;
    finding.say(match (found.event().map(|event| Call::from(&**event)), main.repetition) {
        (Some(call), Repetition::Routine(times)) => Statement::Routine { call, times },
        (Some(call), _) => Statement::ChangedBy { call, is_sure: is_proven && found.doubt != Some(Doubt::NoValue) },
        (None, _) if !is_proven || found.doubt == Some(Doubt::MayBePlanned) => Statement::ChangedByNoKnownApply,
        (None, _) => Statement::ChangedOutside,
    });
    finding.say(Statement::SideEffects);
    raise_for_harm(case, finding, incident);
    match main.repetition {
        Repetition::Once => {
            finding.summary.extend(is_left_out_of_plans(main).then_some(Statement::NotConfigured));
            finding.say(match found.recorded_in {
                Some(_) => Statement::RecordedLater,
                None if found.readings.is_empty() => Statement::OnlyInCloudTrail,
                None => Statement::NeverRecorded,
            });
            finding.summary.extend(repair(case, found).map(Statement::PutBackBy));
        }
        Repetition::Returning(times) => {
            finding.say(Statement::KeepsReturning(times));
            tell_readings(case, finding, found);
        }
        Repetition::Routine(_) => {}
    }

    case.tell_last_good(finding, Note::StateValue);
    let mut calls: Vec<_> =
        incident.own().flat_map(|strand| [&strand.first.call, &strand.last.call]).flatten().collect();
    calls.order_by_key(|call| (call.time, call.citation()));
    calls.dedup_by_key(|call| call.citation());
    for call in calls.into_iter().take(CANDIDATES) {
        finding.tell(case.at_call(Label::Changed, call));
    }
    tell_readings(case, finding, main.last);
    if let Some(at) = found.recorded_in {
        finding.tell(case.at_write(Label::Recorded, at, Note::NewValueRecorded));
    }
}

fn tell_deletion(case: &Case, finding: &mut Finding, main: Strand) {
    let found = main.first;
    finding.say(found.event().map_or(Statement::DeletedOutside, |event| Statement::DeletedBy(Call::from(&**event))));
    case.tell_last_good(finding, Note::Tracked);
    if let Some(call) = &found.call {
        finding.tell(case.at_call(Label::Deleted, call));
    }
    tell_readings(case, finding, found);
    if let Some(at) = found.recorded_in {
        finding.tell(case.at_write(Label::Recorded, at, Note::NotTracked));
    }
}

/// A plan does not export dynamic blocks, so a block's absence from it proves nothing.
fn is_left_out_of_plans(strand: Strand) -> bool {
    let found = strand.first;
    let (Unit::Attribute(path), Some(configured)) = (&found.unit, strand.chronicle.configured_for(found)) else {
        return false;
    };
    let is_configured = configured.iter().any(|name| Some(name.as_str()) == path.root());
    !is_configured && !found.is_contested && !path.has_index() && found.doubt.is_none()
}

/// Putting a value back is no finding, although it leaves a state that had taken the change behind once more.
fn repair(case: &Case, found: &Divergence) -> Option<Call> {
    let end = found.ended_by.as_ref().filter(|end| end.kind == FactKind::Set && found.recorded_in.is_some())?;
    let Told::Value(value) = &end.value else { return None };
    let is_put_back = found.adopted_by.is_none() && case.same(&Some(value.clone()), &found.displaced);
    end.call().filter(|_| is_put_back).map(|event| Call::from(&**event))
}

/// Without its log, what an apply changed and did not save looks like a change from outside.
fn had_apply_without_log(case: &Case, found: &Divergence) -> bool {
    let earlier = case.runs.all[..found.opened_by.slot.run.0.min(case.runs.all.len())].iter().rev();
    let mut in_window = earlier.take_while(|run| Some(run.started) > found.began.earliest);
    in_window.any(|run| run.is(Operation::Apply) && run.log.is_none())
}

fn advice(strand: Strand) -> Advice {
    let found = strand.first;
    match strand.repetition {
        _ if found.unit == Unit::Existence => Advice::RecreateOrDrop,
        _ if found.is_about_credential(strand.address().kind()) && found.real_value.is_none() => {
            Advice::ChangeCredential
        }
        Repetition::Routine(_) => Advice::IgnoreRoutine,
        Repetition::Returning(_) => Advice::AdoptOrIgnore,
        Repetition::Once if found.unit.set().is_some() && !found.is_contested => Advice::MendEntryByHand,
        Repetition::Once => Advice::ApplyOrAcknowledge,
    }
}
