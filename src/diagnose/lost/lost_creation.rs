//! An `unpersisted` resource that only a call shows.

use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::ids::finding_id;
use crate::diagnose::moment::{Label, Moment, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Statement};
use crate::evidence::{Call, Verb};
use crate::store::Position;
use crate::terraform::value_json::Exact;
use crate::time::Window;
use crate::timeline::{Confidence, LostCreation};

const LISTED: usize = 3;

pub fn describe(case: &Case, lost: &LostCreation) -> Finding {
    let (run, first, last) = (&case.runs[lost.run], &lost.calls[0], &lost.calls[lost.calls.len() - 1]);
    let mut finding =
        case.finding(Kind::Unpersisted, Severity::High, lost.confidence, run.after().unwrap_or(Position::FIRST));
    match &lost.unfinished[..] {
        [address] => case.about_resource(&mut finding, address),
        several => {
            finding.id = finding_id(&[&finding.id, &first.id]);
            finding.addresses = several.to_vec();
        }
    }
    finding.began = Window::between(first.time, last.time);
    finding.last_good = run.base.map(|base| case.version(base));
    finding.recorded_by = None;
    let is_tied_to_run = lost.confidence > Confidence::Possible;
    finding.caused_by = Some(run.actor().filter(|_| is_tied_to_run).unwrap_or(&first.actor).to_owned());
    finding.provenance = if is_tied_to_run { run.provenance.clone() } else { Default::default() };
    finding.caused_by_principal = Some(first.principal.clone());
    finding.aliases.anchors.push(format!("~{}", finding_id(&[&first.id])));
    finding.say(Statement::CreatedByCall { kind: lost.kind.to_owned() });
    finding.say(if is_tied_to_run { Statement::ProbablyUnmanaged } else { Statement::MayBeAnotherStates });
    for event in lost.calls.iter().take(LISTED) {
        let note = Note::CallWith(Call::from(&**event), Exact(event.parameters.clone()));
        let moment = Moment::after(Label::Created, case.recorded.current_at(event.time - 1), event.time, note);
        finding.tell(Moment { source: Some(format!("event {}", event.id)), ..moment });
    }
    if run.log.is_some() {
        finding.tell(case.in_run(Label::Applied, lost.run, Note::Step(Verb::Create, Progress::Unfinished)));
    }
    finding.losses = lost.unfinished.iter().map(|address| case.untracked(address, lost.run)).collect();
    finding.advice.push(Advice::ImportByResponse);
    finding.next = Some(NextQuestion::LogSince(run.started));
    finding
}
