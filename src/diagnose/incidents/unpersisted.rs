//! `unpersisted`: an apply changed something, and the state did not follow.

use std::rc::Rc;

use super::ending::{reopen_for_the_rest, tell_end, tell_readings};
use super::folding::Incident;
use super::values::{doubt, outline};
use crate::correlate::Run;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Severity};
use crate::diagnose::moment::{Label, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Proof, Statement, Together};
use crate::evidence::Verb;
use crate::store::Position;
use crate::time::Window;
use crate::timeline::{About, Divergence, Fact, FactKind, Fate, Unit};

pub fn describe(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let run = &case.runs[found.origin().slot.run];
    let at = run.after().unwrap_or(Position::FIRST);
    let is_creation = found.is_unsaved_creation();
    let severity = if is_creation { Severity::High } else { Severity::Medium };
    let mut finding = outline(case, incident, Kind::Unpersisted, severity, at, at);
    finding.began = found.origin().window;
    finding.last_good = run.base.map(|base| case.version(base));
    finding.blame_run(run);
    finding.caused_by = finding.caused_by.take().or(found.event().map(|event| event.actor.clone()));
    finding.recorded_by = run.actor().filter(|_| !is_creation).map(str::to_owned);
    tell_end(case, &mut finding, incident);
    finding.would_settle = Some(match finding.status {
        FindingStatus::Resolved => case.calls_about(address, at, Window::between(run.started, run.ended)),
        _ => Proof::RefreshOf(address.clone()),
    });
    if finding.status != FindingStatus::Resolved {
        finding.advice.push(if finding.has_only_unread_values() { Advice::ApplyAgain } else { Advice::RefreshOnly });
    }
    if is_creation {
        tell_creation(case, &mut finding, incident, run);
    } else if found.unit == Unit::Existence {
        finding.say(Statement::KeptDestroyed);
        tell_attempt(case, &mut finding, found, Verb::Delete);
        tell_readings(case, &mut finding, found);
    } else {
        tell_update(case, &mut finding, found, run);
    }
    finding.say(Statement::OtherResources(Together::Run));
    if !found.is_refused_as_existing && !found.was_not_read_back() {
        finding.summary.extend(doubt(main));
    }
    reopen_for_the_rest(&mut finding, incident);
    finding
}

fn tell_attempt(case: &Case, finding: &mut Finding, found: &Divergence, verb: Verb) {
    // Within one second, the call comes before the log's word on it.
    if let Some(call) = &found.call {
        finding.tell(case.at_call(Label::Applied, call));
    }
    if let Some(step) = &found.step {
        let (label, progress) = match (step.kind, step.step()) {
            (_, None) => (Label::Planned, Progress::Planned),
            (_, Some(report)) if report.error.is_some() => (Label::Failed, Progress::Failed),
            (FactKind::Tried(Fate::Worked), _) => (Label::Applied, Progress::Succeeded),
            _ => (Label::Applied, Progress::Unfinished),
        };
        finding.tell(case.at_fact(label, step, Note::Step(verb, progress)));
    }
}

fn tell_update(case: &Case, finding: &mut Finding, found: &Divergence, run: &Run) {
    case.tell_last_good(finding, Note::StateValue);
    tell_attempt(case, finding, found, Verb::Update);
    if let Some(at) = run.wrote.last() {
        finding.tell(case.at_write(Label::Diverged, *at, Note::StillStateValue { beside_output: None }));
    }
    tell_readings(case, finding, found);
    let has_worked = found.origin().kind == FactKind::Tried(Fate::Worked);
    finding.say(if has_worked { Statement::KeptOldValue } else { Statement::LeftByUnfinishedApply });
    finding.say(Statement::SideEffects);
}

fn tell_creation(case: &Case, finding: &mut Finding, incident: &Incident, run: &Run) {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let loss = case.untracked(address, found.origin().slot.run);
    let id = loss.id.as_deref();
    finding.say(Statement::CreatedUnsaved { id: loss.id.clone() });
    tell_attempt(case, finding, found, Verb::Create);
    let is_later_failure = |fact: &&Rc<Fact>| {
        let is_in_span =
            fact.slot.run > found.origin().slot.run && found.end().is_none_or(|end| fact.slot.run < end.slot.run);
        is_in_span && fact.about == About::Resource && fact.step().is_some_and(|report| report.error.is_some())
    };
    if let Some(later) = main.chronicle.facts.iter().find(is_later_failure) {
        finding.tell(case.at_fact(Label::Failed, later, Note::LaterRunFailed));
    }
    if found.was_not_read_back() {
        finding.say(Statement::NotReadBack);
    }
    if finding.status == FindingStatus::Unknown {
        // No later apply can have touched an object that the state does not have.
        finding.status = FindingStatus::Open;
        finding.evidence.retain(|moment| moment.label != Label::Possibly);
    }
    if found.is_refused_as_existing {
        finding.say(Statement::RefusedAsExisting);
    }
    let held =
        finding.resolved.as_ref().and_then(|version| main.chronicle.resource.instance(case.recorded, version.at));
    if held.is_some_and(|held| id.is_some_and(|id| held.attributes.text_of("id") != Some(id))) {
        finding.reopen_as_unknown();
        finding.say(Statement::AddressReused);
    }
    if finding.status != FindingStatus::Resolved {
        finding.say(Statement::ProbablyUnmanaged);
        finding.would_settle = None;
        finding.advice = vec![Advice::TryImport];
        let others = incident.strands.iter().filter(|strand| strand.first.unit == Unit::Existence);
        let lost = others.filter(|strand| strand.last.end().is_none() || strand.is_of_same_resource(&main));
        finding.losses = lost.map(|strand| case.untracked(strand.address(), strand.first.origin().slot.run)).collect();
    }
    finding.next = Some(NextQuestion::LogSince(run.started));
}
