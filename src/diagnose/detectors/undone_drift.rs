//! A `possible` `out-of-band` from a `-json` log alone, which says that a resource drifted and was updated, but not how.
//!
//! It is innocent when the drift was noise and the update had another reason.

use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity, Window};
use crate::evidence::Verb;
use crate::terraform::Path;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (address, dossier) in &case.runs.dossiers {
        for seen in dossier.sightings.iter().filter(|seen| seen.edits.is_empty() && !seen.is_gone) {
            // An update that leaves the state as it was can only have put reality back.
            let update = dossier
                .attempts_in(seen.run)
                .iter()
                .find(|attempt| attempt.verb == Verb::Update && attempt.succeeded());
            let is_told = claims.has_value(address, &Path::default(), seen.base);
            let Some(update) = update.filter(|_| !is_told && case.left_unchanged(address, seen.run)) else { continue };
            let mut finding = case.finding(Kind::OutOfBand, Severity::Medium, Confidence::Possible, seen.base);
            case.about_resource(&mut finding, address.as_str());
            let (from, to) = (
                super::drift::last_matched(case, address, &Path::default(), seen.base, seen.run),
                case.run(seen.run).started,
            );
            (finding.last_good, finding.began) = (Some(case.version(seen.base)), Window::between(from, to));
            (finding.caused_by, finding.recorded_by) = (None, None);
            finding.summary = "A run found drift, updated the resource and left the state as it was, so it probably undid a change from outside. Its log gives no attribute.".into();
            finding.tell(case.at_sighting(seen, "something other than the state held"));
            case.resolve_by_run(&mut finding, seen.run, case.at_attempt("resolved", update, "an apply updated it"));
            finding.would_settle = Some(case.trail_command(address, seen.base, from, to));
            finding.next = Some(case.history.command(&["trace", address.as_str()]));
            findings.push(finding);
        }
    }
    findings
}
