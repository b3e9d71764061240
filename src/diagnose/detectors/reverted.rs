//! `reverted`: a value changed and changed back, and no evidence says that the first change was real.
//!
//! A failed update, a console change that was overwritten and a deliberate revert all look like this.

use super::drift::was_real;
use super::flips;
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity};
use crate::diff::Edit;
use crate::terraform::Address;

/// A false value seldom outlives this many versions, since any refresh corrects it.
const REACH: usize = 20;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for flips in flips::find(case, claims, 2, REACH) {
        let edits: Vec<&Edit> = flips.edits.iter().copied().filter(|edit| !edit.is_reorder()).collect();
        for pair in flips
            .versions
            .chunks_exact(2)
            .filter(|pair| edits.first().is_some_and(|main| !was_real(case, flips.address, main, pair[0])))
        {
            edits.iter().for_each(|edit| claims.add(case, flips.address, &edit.path, pair[0], Some(pair[1])));
            findings.push(describe(case, flips.address, &edits, pair[0], Some(pair[1])));
        }
    }
    // A refresh can read the old value before any version has gone back to it.
    for (address, dossier) in &case.runs.dossiers {
        for (base, drift) in dossier.sightings.iter().flat_map(|seen| seen.edits.iter().map(|drift| (seen.base, drift)))
        {
            if let (at, Some(edit)) = case.arrival(address, &drift.path, base)
                && case.same(&edit.before, &drift.after)
                && !claims.has_value(address, &drift.path, base)
                && !was_real(case, address, edit, at)
            {
                let back = case.departure(address, &edit.path, at).map(|departure| departure.at);
                claims.add(case, address, &edit.path, at, back);
                findings.push(describe(case, address, &[edit], at, back));
            }
        }
    }
    findings
}

fn describe(case: &Case, address: &Address, edits: &[&Edit], at: usize, back: Option<usize>) -> Finding {
    let main = edits[0];
    let (old, new) = case.contrast(main, address);
    let mut finding = case.finding(Kind::Reverted, Severity::Medium, Confidence::Possible, at);
    case.about_edits(&mut finding, address, edits, at - 1);
    (finding.state_value, finding.caused_by) = (main.after.clone(), None);
    case.tell_last_good(&mut finding, old.clone());
    finding.tell(case.at_write("changed", at, &new));
    let mut sightings = case
        .runs
        .dossier(address)
        .sightings
        .iter()
        .filter(|seen| (at..back.unwrap_or(usize::MAX)).contains(&seen.base));
    let seen =
        sightings.find(|seen| seen.edit_at(&main.path).is_some_and(|drift| case.same(&drift.after, &main.before)));
    finding.evidence.extend(seen.map(|seen| case.at_sighting(seen, &old)));
    back.into_iter().for_each(|back| {
        case.resolve(&mut finding, back, &case.show(&case.recorded.value(address, &main.path, back), address))
    });
    finding.summary = if seen.is_some() || back.is_some_and(|back| case.was_only_read(address, back)) {
        finding.real_value = main.before.clone();
        format!(
            "The state said {new} {}, and a refresh read the earlier {old}. Either the update failed and was recorded anyway, or someone undid it outside Terraform.",
            finding.lasted()
        )
    } else {
        format!(
            "The state said {new} {} and then went back to {old}. A failed update, a change from outside that was overwritten, and a deliberate revert all look like this.",
            finding.lasted()
        )
    };
    let until = finding.evidence.iter().map(|moment| moment.time).max().unwrap_or(case.versions[at].time);
    finding.would_settle = Some(case.trail_command(address, at, case.versions[at - 1].time, until));
    finding.advice = Some(format!(
        "The log of the run that wrote {} would tell: add it with `tfhist evidence add`.",
        case.history.short_id(at)
    ));
    finding
}
