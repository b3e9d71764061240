//! `state-deleted`: the state object was deleted or emptied.
//!
//! It is innocent when everything had been destroyed first, or the state moved to another key.

use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity};
use crate::store::Status;
use crate::text::count;

pub fn detect(case: &Case, _: &mut Claims) -> Vec<Finding> {
    let versions = case.versions;
    let starts = (1..versions.len()).filter(|at| versions[*at].is_wiped() && !versions[at - 1].is_wiped());
    let finding = |at: usize| {
        let held = case.recorded.previous(at).map(|good| versions[good].resources);
        let severity = if held == Some(0) { Severity::Low } else { Severity::High };
        let mut finding = case.finding(Kind::StateDeleted, severity, Confidence::Confirmed, at);
        let verb = if versions[at].status == Status::Empty { "emptied" } else { "deleted" };
        let resources = held.map_or("an unknown number of resources".into(), |held| count(held, "resource"));
        case.tell_last_good(&mut finding, resources.clone());
        finding.tell(case.at_write(verb, at, &format!("the object was {verb}")));
        let back = (at + 1..versions.len()).find(|later| !versions[*later].is_wiped());
        back.into_iter().for_each(|back| case.resolve(&mut finding, back, "a state was written again"));
        finding.summary =
            format!("The state was {verb} while it tracked {resources}, and there was none {}.", finding.lasted());
        finding.advice = (held != Some(0)).then(|| {
            "Terraform no longer knows those resources. Compare the last good version with what exists.".into()
        });
        finding.next = finding.last_good.as_ref().map(|good| case.export_command(good.at));
        finding
    };
    starts.map(finding).collect()
}
