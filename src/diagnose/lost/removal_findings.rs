//! `forgotten` and `mass-removal`: objects left the state, and nothing shows that they were destroyed or handed over.

use super::removal::{Exit, Removal, Verdict, refusal_of_access, removals_of};
use crate::correlate::{Position, RunIndex};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Kind, Severity};
use crate::diagnose::identity::finding_id;
use crate::diagnose::losses::with_ids;
use crate::diagnose::whole_state::Detected;
use crate::terraform::Address;
use crate::text::{count, shorten, some_of};
use crate::time::Window;
use crate::timeline::Confidence;
use crate::tolerances::MANY_RESOURCES;

const ERROR_CHARS: usize = 200;
const ADVICE_FOR_DUPLICATES: &str =
    "The state tracks new objects at these addresses now. If the old ones still exist, decide which to keep.";

/// One finding for each run and verdict.
pub fn detect(case: &Case, detected: &Detected) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, _) in case.runs.iter() {
        let mut removals = removals_of(case, index, detected);
        removals.sort_by_key(|removal| (removal.verdict, removal.exit));
        for (number, alike) in removals.chunk_by(|a, b| (a.verdict, a.exit) == (b.verdict, b.exit)).enumerate() {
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
    let (verdict, at) = (removals[0].verdict, removals[0].at);
    let addresses: Vec<Address> = removals.iter().map(|removal| removal.loss.address.clone()).collect();
    let is_many = removals.len() >= MANY_RESOURCES;
    let (kind, severity, confidence) = match verdict {
        Verdict::StillExists => (Kind::Forgotten, Severity::High, Confidence::Confirmed),
        Verdict::RemovedInBulk if removals[0].exit == Exit::StateRm => {
            (Kind::MassRemoval, Severity::High, Confidence::Confirmed)
        }
        Verdict::RemovedInBulk => (Kind::MassRemoval, Severity::High, Confidence::Likely),
        Verdict::Unreadable | Verdict::StillConfigured | Verdict::Displaced => {
            (Kind::Forgotten, Severity::High, Confidence::Likely)
        }
        Verdict::PerhapsDisplaced | Verdict::PerhapsStillConfigured => {
            (Kind::Forgotten, Severity::High, Confidence::Possible)
        }
        Verdict::Unexplained if is_many => (Kind::MassRemoval, Severity::Low, Confidence::Possible),
        Verdict::Unexplained => (Kind::Forgotten, Severity::Low, Confidence::Possible),
    };
    // More evidence can change the kind, and must not change the id.
    let mut finding = Finding { kind, ..case.finding(Kind::MassRemoval, severity, confidence, at) };
    finding.address = Address::common_parent(&addresses);
    let names = with_ids(removals.iter().map(|removal| &removal.loss));
    finding.summary = summary(case, removals, &names);
    let good = removals[0].loss.held_at.unwrap_or(at);
    finding.last_good = Some(case.version(good));
    case.tell_last_good(&mut finding, format!("holds {}", some_of(&addresses, 2)));
    if let Some(refusal) = refusal_of_access(&case.runs[run], addresses[0].provider())
        && verdict == Verdict::Unreadable
    {
        finding.tell(case.in_run("refused", run, shorten(&refusal.gist(), ERROR_CHARS).into_owned()));
        finding.other_ids.extend(addresses.iter().map(|address| case.id_of_deletion(address, good)));
    }
    finding.tell(case.at_write("removed", at, &count(removals.len(), "resource")));
    match removals[0].creation {
        Some(step) if verdict == Verdict::StillExists => {
            finding.tell(case.at_fact("failed", step, "creating it failed"))
        }
        Some(plan) => finding.tell(case.at_fact("planned", plan, &format!("a run planned to create {}", addresses[0]))),
        None => {}
    }
    tell_return(case, &mut finding, removals);
    if finding.status != FindingStatus::Resolved {
        let during = Window::between(case.runs[run].started, case.runs[run].ended);
        finding.would_settle = match verdict {
            Verdict::Unexplained if !is_many => Some(case.plan_command(&[], "check.tfplan")),
            _ => addresses[0].kind().starts_with("aws").then(|| case.trail_command(&addresses[0], good, during)),
        };
        let has_successors = finding.evidence.iter().any(|moment| moment.label == "recreated");
        let advice = if has_successors { ADVICE_FOR_DUPLICATES } else { advice(verdict) };
        finding.advice = Some(advice.into());
    }
    if verdict == Verdict::Unreadable {
        finding.blame_nobody();
    }
    finding.addresses = addresses;
    finding
}

fn summary(case: &Case, removals: &[Removal], names: &str) -> String {
    let (it, it_was, it_exists) = match removals.len() {
        1 => ("it", "it was", "It probably still exists"),
        _ => ("them", "they were", "They probably still exist"),
    };
    let number = count(removals.len(), "resource");
    let exit = removals[0].exit;
    let how = match exit {
        Exit::StateRm => format!("`state rm` removed {names} from the state."),
        Exit::WithoutCall => format!("{names} left the state, and CloudTrail has no call that deleted {it}."),
        Exit::Unknown => format!("{names} left the state."),
    };
    let doubt = format!("No log says whether {it_was} destroyed or only forgotten.");
    match removals[0].verdict {
        Verdict::StillExists => {
            format!("{how} Creating {it} again failed with \"already exists\", so {it_was} not destroyed.")
        }
        Verdict::Unreadable => format!(
            "Every resource of the {} provider left the state in a run that was refused access: {names}. The provider \
             treated the refusal as if they had been deleted. {it_exists}.",
            removals[0].loss.address.provider()
        ),
        Verdict::RemovedInBulk if exit == Exit::WithoutCall => {
            format!(
                "{number} left the state at once, and CloudTrail has no call that deleted them. {it_exists}, unmanaged."
            )
        }
        Verdict::RemovedInBulk => {
            format!(
                "{number} left the state at once. `state rm` removed them, so they probably still exist, unmanaged."
            )
        }
        Verdict::StillConfigured => {
            format!("{how} The configuration still has {it}, so Terraform planned to create {it} again. {it_exists}.")
        }
        Verdict::Displaced => format!(
            "An apply created a new object at the address of {names}, and did not destroy the old one. {it_exists}, unmanaged."
        ),
        Verdict::PerhapsDisplaced => format!(
            "An apply created a new object at the address of {names}, and its log shows no destruction. The old one still \
             exists, unless the plan that was applied had found it deleted."
        ),
        Verdict::PerhapsStillConfigured if exit != Exit::Unknown => {
            format!("{how} Some runs later, Terraform planned to create {it} again. {it_exists}.")
        }
        Verdict::PerhapsStillConfigured => format!("{how} A later run planned to create {it} again. {doubt}"),
        Verdict::Unexplained if exit != Exit::Unknown => {
            format!("{how} {it_exists}, unmanaged. That is often on purpose.")
        }
        Verdict::Unexplained if case.versions[removals[0].at].resources == 0 => {
            format!("All {number} left the state, as they do in a `terraform destroy`. {doubt}")
        }
        Verdict::Unexplained if removals.len() >= MANY_RESOURCES => format!("{number} left the state at once. {doubt}"),
        Verdict::Unexplained => format!("{how} {doubt}"),
    }
}

fn advice(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Unreadable => "Do not apply. Renew the provider's credentials, and put these back into the state.",
        Verdict::StillExists | Verdict::StillConfigured | Verdict::PerhapsStillConfigured => {
            "Do not apply a plan that creates what still exists. Put it back into the state first."
        }
        Verdict::Displaced | Verdict::PerhapsDisplaced => {
            "Delete the old object by hand, or import it at another address."
        }
        Verdict::RemovedInBulk | Verdict::Unexplained => {
            "If that was a mistake, put the resources that still exist back into the state."
        }
    }
}

fn tell_return(case: &Case, finding: &mut Finding, removals: &[Removal]) {
    let (losses, at) = (removals.iter().map(|removal| removal.loss.clone()).collect(), removals[0].at);
    let last_removal = removals.iter().map(|removal| removal.at).max().unwrap_or(at);
    if let Some(back) = case.note_losses(finding, losses, last_removal) {
        let what = if removals.len() == 1 { "it is back, with the same id" } else { "all are back, with the same ids" };
        return case.resolve(finding, back, what);
    }
    let successors: Option<Vec<Position>> =
        finding.losses.iter().map(|loss| case.next_change(&loss.address, at)).collect();
    let is_displaced = matches!(removals[0].verdict, Verdict::Displaced | Verdict::PerhapsDisplaced);
    if let Some(last) = successors.and_then(|all| all.into_iter().max()).filter(|_| !is_displaced) {
        finding.tell(case.at_write("recreated", last, "the addresses are back, but as new objects"));
        // To destroy and build again is the likelier story.
        if removals[0].verdict == Verdict::Unexplained {
            finding.status = FindingStatus::Unknown;
        }
    }
}
