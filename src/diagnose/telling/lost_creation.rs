//! An `unpersisted` resource that only a call shows.

use crate::correlate::Position;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Kind, Severity};
use crate::diagnose::identity::finding_id;
use crate::text::{shorten, some_of};
use crate::time::Window;
use crate::timeline::{Confidence, LostCreation};

const LISTED: usize = 3;
const REQUEST_CHARS: usize = 200;

pub fn tell(case: &Case, lost: &LostCreation) -> Finding {
    let (run, first, last) = (&case.runs[lost.run], &lost.calls[0], &lost.calls[lost.calls.len() - 1]);
    let mut finding =
        case.finding(Kind::Unpersisted, Severity::High, lost.confidence, run.after().unwrap_or(Position::FIRST));
    match &lost.unfinished[..] {
        [address] => finding.about_resource(address),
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
    finding.summary = format!(
        "Terraform created a resource of the type {} while an apply of this state was under way, but the apply did not save it in the state.",
        lost.kind
    );
    if lost.unfinished.len() > 1 {
        finding.summary += &format!(" It was meant for {}.", some_of(&lost.unfinished, LISTED));
    }
    finding.summary += if is_tied_to_run {
        " It probably exists, unmanaged."
    } else {
        " The call may also have been another state's."
    };
    for event in lost.calls.iter().take(LISTED) {
        let mut moment = case.at_event("created", event);
        moment.note += &format!(", with {}", shorten(&event.parameters.to_string(), REQUEST_CHARS));
        finding.tell(moment);
    }
    if run.log.is_some() {
        finding.tell(case.in_run("applied", lost.run, "the creation began, and did not finish".into()));
    }
    finding.losses = lost.unfinished.iter().map(|address| case.untracked(address, lost.run)).collect();
    finding.advice = Some("The event's response in CloudTrail has the new id. Import it, or delete it by hand.".into());
    finding.next = Some(case.log_command(run));
    finding
}
