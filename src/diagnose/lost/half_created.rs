//! An `unpersisted` object whose creation failed, and which the next creation then found to exist.

use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::moment::{Label, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Statement};
use crate::evidence::{StepResult, Verb, id_of_existing};
use crate::store::Position;
use crate::timeline::{Cause, Chronicle, Confidence, Fact, Unit};

pub fn detect(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for chronicle in case.timelines.chronicles() {
        for attempt in chronicle.creations().filter(|attempt| left_no_trace(case, chronicle, attempt)) {
            if let Some(refusal) = chronicle.refusal_as_existing(attempt) {
                findings.push(describe(case, chronicle, attempt, refusal));
            }
        }
    }
    findings
}

/// It did not finish, the state did not take it, and no other finding tells of it.
fn left_no_trace(case: &Case, chronicle: &Chronicle, attempt: &Fact) -> bool {
    let run = attempt.slot.run;
    let is_held = case.runs[run].after().is_some_and(|at| chronicle.resource.instance(case.recorded, at).is_some());
    let is_told = chronicle.divergences.iter().any(|found| {
        found.unit == Unit::Existence && found.cause == Cause::Unpersisted && found.origin().slot.run == run
    });
    let address = chronicle.address_for(attempt);
    let is_told_by_calls =
        case.timelines.lost_creations.iter().any(|lost| lost.run == run && lost.unfinished.contains(address));
    let is_unfinished = attempt.step().is_some_and(|step| step.result != StepResult::Done);
    is_unfinished && !attempt.is_refused_as_existing() && !is_held && !is_told && !is_told_by_calls
}

fn describe(case: &Case, chronicle: &Chronicle, attempt: &Fact, refusal: &Fact) -> Finding {
    let (address, run) = (chronicle.address_for(attempt), &case.runs[attempt.slot.run]);
    let at = run.after().unwrap_or(Position::FIRST);
    // A creation that was refused access made nothing, so somebody else may have made it since.
    let was_denied =
        run.log().and_then(|log| log.failure_of(address)).is_some_and(|error| error.is_refusal_of_access());
    let confidence = if was_denied { Confidence::Possible } else { Confidence::Likely };
    let mut finding = case.finding(Kind::Unpersisted, Severity::High, confidence, at);
    case.about_resource(&mut finding, address);
    finding.began = attempt.window;
    finding.last_good = run.base.map(|base| case.version(base));
    if was_denied {
        finding.blame_nobody()
    } else {
        finding.blame_run(run)
    }
    (finding.caused_by_principal, finding.recorded_by) = (None, None);
    finding.say(Statement::HalfCreated);
    let has_error = attempt.step().is_some_and(|step| step.result == StepResult::Errored);
    let progress = if has_error { Progress::Failed } else { Progress::Unfinished };
    finding.tell(case.at_fact(Label::Failed, attempt, Note::Step(Verb::Create, progress)));
    finding.tell(case.at_fact(Label::Failed, refusal, Note::FailedAgain));

    let mut loss = case.untracked(address, attempt.slot.run);
    loss.id = refusal.step().and_then(|step| id_of_existing(step.error.as_deref()?)).map(str::to_owned);
    // Whatever comes to the address next was imported, or created after the old object was deleted.
    let later = chronicle.resource.revisions(case.recorded).into_iter().filter(|later| Some(*later) > refusal.base);
    match later.into_iter().find(|later| chronicle.resource.instance(case.recorded, *later).is_some()) {
        Some(back) => case.resolve(&mut finding, back, Note::Tracked),
        None => {
            finding.losses.push(loss);
            finding.advice.push(Advice::ImportOrDelete);
        }
    }
    finding.next = Some(NextQuestion::LogSince(run.started));
    finding
}
