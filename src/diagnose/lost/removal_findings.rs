//! `forgotten` and `mass-removal`: objects left the state, and nothing shows that they were destroyed or handed over.

use super::removal::{Removal, refusal_of_access, removals_of};
use crate::correlate::RunIndex;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Severity};
use crate::diagnose::ids::finding_id;
use crate::diagnose::moment::{Label, Moment, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, Proof, Statement, WayOut, Whereabouts};
use crate::diagnose::whole_state::Detected;
use crate::evidence::Verb;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::Address;
use crate::time::Window;
use crate::timeline::Confidence;
use crate::tolerances::MANY_RESOURCES;

/// One finding for each run and whereabouts.
pub fn detect(case: &Case, detected: &Detected) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, _) in case.runs.iter() {
        let mut removals = removals_of(case, index, detected);
        removals.order_by_key(|removal| (removal.whereabouts, removal.way));
        for (number, alike) in removals.chunk_by(|a, b| (a.whereabouts, a.way) == (b.whereabouts, b.way)).enumerate() {
            let mut finding = describe(case, index, alike);
            if number > 0 {
                finding.id = finding_id(&[&finding.id, alike[0].loss.address.as_str()]);
            }
            findings.push(finding);
        }
    }
    findings
}

fn describe(case: &Case, run: RunIndex, removals: &[Removal]) -> Finding {
    let (whereabouts, at) = (removals[0].whereabouts, removals[0].at);
    let addresses: Vec<Address> = removals.iter().map(|removal| removal.loss.address.clone()).collect();
    let is_many = removals.len() >= MANY_RESOURCES;
    let (kind, severity, confidence) = match whereabouts {
        Whereabouts::StillExists => (Kind::Forgotten, Severity::High, Confidence::Confirmed),
        Whereabouts::RemovedInBulk if removals[0].way == WayOut::StateRm => {
            (Kind::MassRemoval, Severity::High, Confidence::Confirmed)
        }
        Whereabouts::RemovedInBulk => (Kind::MassRemoval, Severity::High, Confidence::Likely),
        Whereabouts::Unreadable | Whereabouts::StillConfigured | Whereabouts::Displaced => {
            (Kind::Forgotten, Severity::High, Confidence::Likely)
        }
        Whereabouts::PerhapsDisplaced | Whereabouts::PerhapsStillConfigured => {
            (Kind::Forgotten, Severity::High, Confidence::Possible)
        }
        Whereabouts::Unexplained if is_many => (Kind::MassRemoval, Severity::Low, Confidence::Possible),
        Whereabouts::Unexplained => (Kind::Forgotten, Severity::Low, Confidence::Possible),
    };
    // More evidence can change the kind, and must not change the id.
    let mut finding = Finding { kind, ..case.finding(Kind::MassRemoval, severity, confidence, at) };
    finding.address = Address::common_parent(&addresses);
    let objects = removals.iter().map(|removal| removal.loss.clone()).collect();
    let left_nothing = case.versions[at].resources == 0;
    finding.say(Statement::Removed { whereabouts, way: removals[0].way, objects, left_nothing });
    let good = removals[0].loss.held_at.unwrap_or(at);
    finding.last_good = Some(case.version(good));
    case.tell_last_good(&mut finding, Note::Holds(addresses.clone()));
    if let Some(refusal) = refusal_of_access(&case.runs[run], addresses[0].provider())
        && whereabouts == Whereabouts::Unreadable
    {
        finding.tell(Moment { error: Some(refusal.gist()), ..case.in_run(Label::Refused, run, Note::Error) });
        finding.aliases.ids.extend(addresses.iter().map(|address| case.id_of_deletion(address, good)));
    }
    finding.tell(case.at_write(Label::Removed, at, Note::Resources(Some(removals.len()))));
    match removals[0].creation {
        Some(step) if whereabouts == Whereabouts::StillExists => {
            finding.tell(case.at_fact(Label::Failed, step, Note::Step(Verb::Create, Progress::Failed)))
        }
        Some(plan) => finding.tell(case.at_fact(Label::Planned, plan, Note::PlannedCreation(addresses[0].clone()))),
        None => {}
    }
    tell_return(case, &mut finding, removals);
    if finding.status != FindingStatus::Resolved {
        let during = Window::between(case.runs[run].started, case.runs[run].ended);
        finding.would_settle = match whereabouts {
            Whereabouts::Unexplained if !is_many => Some(Proof::Plan),
            _ => addresses[0].kind().starts_with("aws").then(|| case.calls_about(&addresses[0], good, during)),
        };
        let has_successors = finding.has_moment(Label::Recreated);
        finding.advice.push(if has_successors {
            Advice::ChooseBetweenDuplicates
        } else {
            Advice::AfterRemoval(whereabouts)
        });
    }
    if whereabouts == Whereabouts::Unreadable {
        finding.blame_nobody();
    }
    finding.aliases.anchors.extend(addresses.iter().map(|address| case.anchor(address, None, &case.versions[at].id)));
    finding.addresses = addresses;
    finding
}

fn tell_return(case: &Case, finding: &mut Finding, removals: &[Removal]) {
    let (losses, at) = (removals.iter().map(|removal| removal.loss.clone()).collect(), removals[0].at);
    let last_removal = removals.iter().map(|removal| removal.at).max().unwrap_or(at);
    if let Some(back) = case.note_losses(finding, losses, last_removal) {
        return case.resolve(finding, back, Note::ObjectsBack);
    }
    let successors: Option<Vec<Position>> =
        finding.losses.iter().map(|loss| case.next_change(&loss.address, at)).collect();
    let is_displaced = matches!(removals[0].whereabouts, Whereabouts::Displaced | Whereabouts::PerhapsDisplaced);
    if let Some(last) = successors.and_then(|all| all.into_iter().max()).filter(|_| !is_displaced) {
        finding.tell(case.at_write(Label::Recreated, last, Note::NewObjects));
        // To destroy and build again is the likelier story.
        if removals[0].whereabouts == Whereabouts::Unexplained {
            finding.status = FindingStatus::Unknown;
        }
    }
}
