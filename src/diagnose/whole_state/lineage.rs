//! `lineage-change`: an unrelated state took this one's place.
//!
//! It is innocent when a stack was rebuilt on purpose.

use super::deleted::is_placeholder;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Remedy, Severity};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Kind, Statement};
use crate::store::Position;
use crate::timeline::Confidence;

#[derive(Clone, Copy)]
struct Lineage<'a> {
    at: Position,
    name: &'a str,
}

pub fn detect(case: &Case) -> Vec<Finding> {
    let lineage_at = |at: Position| Some(Lineage { at, name: case.versions[at].header.lineage.as_deref()? });
    let lineages: Vec<Lineage> =
        case.recorded.positions().filter(|at| !is_placeholder(case, *at)).filter_map(lineage_at).collect();
    let (mut findings, mut returns) = (Vec::new(), Vec::new());
    for (index, pair) in lineages.windows(2).enumerate() {
        let (old, new) = (pair[0], pair[1]);
        if old.name == new.name || returns.contains(&new.at) {
            continue;
        }
        let mut finding = describe(case, old, new);
        if let Some(back) = lineages[index + 1..].iter().find(|later| later.name == old.name) {
            case.resolve(&mut finding, back.at, Note::LineageBack);
            returns.push(back.at);
            tell_leftovers(case, &mut finding, back.at);
        } else {
            tell_losses(case, &mut finding, old.at, new.at);
        }
        // A push into a key that has no state gets a new lineage, so that is how a deletion is repaired.
        let before = new.at.previous().map(|before| &case.versions[before]);
        let had_no_state = before.is_some_and(|before| before.is_wiped() || before.is_purged())
            || new.at.previous().is_some_and(|before| is_placeholder(case, before));
        if !had_no_state || finding.resolved.as_ref().is_none_or(|resolved| resolved.at != new.at) {
            findings.push(finding);
        }
    }
    findings
}

fn describe(case: &Case, old: Lineage, new: Lineage) -> Finding {
    let resources = |at: Position| case.versions[at].is_readable().then_some(case.versions[at].resources);
    let was_empty = resources(old.at) == Some(0);
    let severity = if was_empty { Severity::Low } else { Severity::High };
    let mut finding = case.finding(Kind::LineageChange, severity, Confidence::Confirmed, new.at);
    finding.say(Statement::NewLineage { old: resources(old.at), new: resources(new.at) });
    finding.caused_by = finding.recorded_by.clone();
    finding.caused_by_principal = case.versions[new.at].writer.principal.clone();
    finding.provenance = case.versions[new.at].writer.provenance.clone();
    case.tell_last_good(&mut finding, Note::Lineage(old.name.to_owned()));
    finding.tell(case.at_write(Label::Replaced, new.at, Note::Lineage(new.name.to_owned())));
    finding
}

/// An apply on the empty state makes duplicates, and the return of the old lineage leaves those behind.
fn tell_leftovers(case: &Case, finding: &mut Finding, back: Position) {
    let Some(last) = case.recorded.previous(back).filter(|_| case.versions[back].is_readable()) else { return };
    let mut leftovers = case.tracking().losses_between(last, back);
    leftovers.retain(|loss| case.tracking().other_state_with(loss).is_none());
    if !leftovers.is_empty() {
        finding.say(Statement::Leftovers(leftovers));
    }
}

/// A migration, and an import after a deletion, give a new lineage to the same objects.
fn tell_losses(case: &Case, finding: &mut Finding, old: Position, new: Position) {
    if finding.severity == Severity::Low {
        return;
    }
    if case.versions[old].is_readable() && case.versions[new].is_readable() {
        if let Some(back) = case.note_losses(finding, case.tracking().losses_between(old, new), new) {
            if back == new {
                finding.severity = Severity::Low;
                finding.summary = vec![Statement::KeptEveryObject];
            }
            return case.resolve(finding, back, Note::ObjectsBack);
        }
        finding.say(Statement::NotTrackedByNewState(finding.losses.clone()));
    }
    if case.versions[old].is_readable() {
        finding.remedy = Remedy::Restore(old);
    }
    finding.advice.push(Advice::OldObjectsUnmanaged);
}
