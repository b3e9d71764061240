//! `failed-apply`: an update failed, yet the state recorded the new value.

use super::ending::{reopen_for_the_rest, tell_end, tell_readings};
use super::folding::{Incident, Strand};
use super::values::{doubt, outline};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, OpenValue, Severity};
use crate::diagnose::moment::{Label, Moment, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, Proof, Resending, Statement, Together};
use crate::evidence::{Call, Verb};
use crate::store::Position;
use crate::time::Window;
use crate::timeline::{Divergence, value_at};

pub fn describe(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let run = &case.runs[found.origin().slot.run];
    let at = found.recorded_in.or(run.after()).unwrap_or(Position::FIRST);
    let base = found.recorded_in.and_then(Position::previous).unwrap_or(at);
    let mut finding = outline(case, incident, Kind::FailedApply, Severity::High, at, base);
    finding.blame_run(run);
    finding.caused_by = finding.caused_by.take().or(found.event().map(|event| event.actor.clone()));
    if found.recorded_in.is_none() {
        // The state had the value before, and reality had left it.
        finding.last_good = None;
        finding.recorded_by = None;
    }
    case.tell_last_good(&mut finding, last_good_value(case, main));
    tell_failure(case, &mut finding, found);
    if let Some(at) = found.recorded_in {
        finding.tell(case.at_write(Label::Diverged, at, Note::StateValue));
    }
    tell_end(case, &mut finding, incident);
    tell_readings(case, &mut finding, found);
    for again in &found.repeats {
        finding.tell(case.at_fact(Label::Failed, again, Note::FailedAgain));
    }

    finding.say(Statement::UpdateFailed);
    tell_trusting_applies(case, &mut finding, main);
    finding.summary.extend([Statement::SideEffects, Statement::OtherResources(Together::Run)]);
    finding.summary.extend(doubt(main));
    finding.would_settle = Some(match finding.status {
        FindingStatus::Resolved => case.calls_about(address, at, Window::between(run.started, run.ended)),
        _ => Proof::RefreshOf(address.clone()),
    });
    reopen_for_the_rest(&mut finding, incident);
    finding.advice.extend(advice(&finding));
    finding
}

/// The version before the failure holds the real value, unless that had changed outside Terraform.
fn last_good_value(case: &Case, main: Strand) -> Note {
    let found = main.first;
    let Some((path, at)) = found.unit.path().zip(found.recorded_in.and_then(|at| case.recorded.previous(at))) else {
        return Note::RealValue;
    };
    let held = main.chronicle.resource.instance(case.recorded, at).map(|held| value_at(&held.attributes, path));
    if found.unit.set().is_some() || case.same(&held, &found.real_value) { Note::RealValue } else { Note::value(held) }
}

fn tell_failure(case: &Case, finding: &mut Finding, found: &Divergence) {
    if let Some(step) = &found.step {
        finding.tell(case.at_fact(Label::Failed, step, Note::Step(Verb::Update, Progress::Failed)));
    }
    let (Some(fact), Some(event)) = (&found.call, found.event()) else { return };
    let mut call = Call::from(&**event);
    if found.step.is_some() {
        // The log has given the error's whole message already, so its code is enough.
        call.error = call.error.and_then(|error| error.split(": ").next().map(str::to_owned));
    }
    let label = if call.error.is_some() { Label::Rejected } else { Label::Called };
    finding.tell(Moment { note: Note::Call(call), ..case.at_call(label, fact) });
}

/// Those that went ahead without reading the resource while its value was false.
fn tell_trusting_applies(case: &Case, finding: &mut Finding, main: Strand) {
    let (found, mut trusting) = (main.first, 0);
    let later = case.runs.iter().skip(found.origin().slot.run.0 + 1);
    for (index, run) in later.take_while(|(index, _)| found.end().is_none_or(|end| *index < end.slot.run)) {
        let planner = &case.runs[case.runs.planner_of(index)];
        let address = main.chronicle.resource.address_at(run.base);
        let may_have_read_it =
            planner.refreshed(address) || planner.plan.as_ref().is_some_and(|plan| !plan.piece.drift.is_empty());
        if run.whole_log().is_some() && !may_have_read_it && !case.runs.has_step_for(index, address) {
            let actor = run.actor().map(str::to_owned);
            finding.tell(case.in_run(Label::Used, index, Note::RanWithWrongValue { actor }));
            trusting += 1;
        }
    }
    if trusting > 0 {
        finding.say(Statement::TrustedByApplies(trusting));
    }
}

fn advice(finding: &Finding) -> Option<Advice> {
    let (unread, read): (Vec<&OpenValue>, Vec<&OpenValue>) =
        finding.open_values.iter().partition(|open| open.is_unread);
    let Some((path, value)) = unread.iter().find_map(|open| Some((open.unit.path()?, &open.recorded))) else {
        return (finding.status != FindingStatus::Resolved).then_some(Advice::RefreshAndRetry);
    };
    Some(Advice::SendAgain { path: path.clone(), how: Resending::of(path, value), with_others: !read.is_empty() })
}
