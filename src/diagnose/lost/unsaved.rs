//! An `unpersisted` run as a whole: it said that it could not save its state, and wrote `errored.tfstate` instead.

use crate::correlate::{Run, RunIndex};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Remedy, Severity};
use crate::diagnose::ids::finding_id;
use crate::diagnose::moment::{Label, Moment, Note};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Statement};
use crate::diagnose::tracking::Loss;
use crate::evidence::{Failure, Step, StepResult, Verb};
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::Address;
use crate::time::Window;
use crate::timeline::Confidence;

fn failure_to_save(run: &Run) -> Option<&Failure> {
    run.log()?.failures.iter().find(|failure| failure.is_about_saving_state())
}

pub fn detect(case: &Case) -> Vec<(RunIndex, Finding)> {
    let unsaved = case.runs.iter().filter_map(|(index, run)| Some((index, failure_to_save(run)?)));
    unsaved.map(|(index, failure)| (index, describe(case, index, failure))).collect()
}

fn describe(case: &Case, index: RunIndex, failure: &Failure) -> Finding {
    let run = &case.runs[index];
    let at = run.after().unwrap_or(Position::FIRST);
    let steps = run.log().into_iter().flat_map(|log| &log.steps).filter(|step| step.result == StepResult::Done);
    let (creations, others): (Vec<&Step>, Vec<&Step>) = steps.partition(|step| step.verb == Verb::Create);
    let created: Vec<Loss> = creations.iter().map(|step| case.untracked(&step.address, index)).collect();
    let is_replaced = |step: &Step| creations.iter().any(|creation| creation.address == step.address);
    let changed: Vec<&Address> =
        others.into_iter().filter(|step| !is_replaced(step)).map(|step| &step.address).collect();

    let severity = if created.is_empty() && changed.is_empty() { Severity::Low } else { Severity::High };
    let mut finding = case.finding(Kind::Unpersisted, severity, Confidence::Likely, at);
    finding.id = finding_id(&[&finding.id, "unsaved"]);
    finding.addresses = created.iter().map(|loss| &loss.address).chain(changed.iter().copied()).cloned().collect();
    finding.addresses.order();
    finding.address = Address::common_parent(&finding.addresses);
    finding.began = Window::between(run.started, run.ended);
    finding.last_good = run.base.map(|base| case.version(base));
    finding.blame_run(run);
    (finding.caused_by_principal, finding.recorded_by) = (None, None);
    finding
        .say(Statement::StateUnsaved { created: created.clone(), changed: changed.iter().copied().cloned().collect() });
    case.tell_last_good(&mut finding, Note::BeforeThatRun);
    let mut moment = Moment { error: Some(failure.gist()), ..case.in_run(Label::Failed, index, Note::Error) };
    moment.source =
        run.log.as_ref().zip(failure.line).map(|(log, line)| format!("{}:{line}", log.file.name)).or(moment.source);
    finding.tell(moment);

    let first_since = run.base.map_or(Position::FIRST, Position::next);
    let created_back = case.note_losses(&mut finding, created, first_since);
    match created_back.zip(caught_up(case, run, &changed, first_since)) {
        Some((created, changed)) => case.resolve(&mut finding, created.max(changed), Note::CaughtUp),
        None => advise(case, &mut finding, run),
    }
    finding.next = Some(NextQuestion::LogSince(run.started));
    finding
}

/// Each later apply refreshes, so the first version after the run has what it changed, if none of its own does.
fn caught_up(case: &Case, run: &Run, changed: &[&Address], first_since: Position) -> Option<Position> {
    let first_later = run.after().map_or(Position::FIRST, Position::next);
    let is_in_own_version = |address: &&Address| {
        run.after().is_some_and(|after| !run.wrote.is_empty() && case.recorded.differs(address, run.base, after))
    };
    let last = if changed.iter().all(is_in_own_version) { run.after().max(Some(first_since))? } else { first_later };
    (last.0 < case.versions.len()).then_some(last)
}

fn advise(case: &Case, finding: &mut Finding, run: &Run) {
    let has_moved_on = run.after().map_or(!case.versions.is_empty(), |after| case.recorded.after(after).is_some());
    if has_moved_on {
        finding.advice.push(Advice::TooLateToPush);
    } else {
        finding.remedy = Remedy::PushErroredState;
        finding.advice.push(Advice::PushErroredState);
    }
}
