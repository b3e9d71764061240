//! A restore that undoes a finding is its repair, and no incident of its own.

use super::case::Case;
use super::finding::{Finding, FindingStatus, Remedy, Severity};
use super::moment::{Label, Note};
use super::statement::{Kind, Statement};
use super::tracking::drops_an_object;
use super::whole_state::{Purge, PurgeEffect};
use crate::diff::{Action, Change};
use crate::store::{Position, Span};

/// The damage of these kinds is all in the state's content, so older content undoes it.
const RESTORABLE: [Kind; 8] = [
    Kind::StateDeleted,
    Kind::LineageChange,
    Kind::Rollback,
    Kind::LostUpdate,
    Kind::MassRemoval,
    Kind::Forgotten,
    Kind::ContentSwap,
    Kind::FailedApply,
];

pub fn settle(case: &Case, findings: &mut Vec<Finding>, purges: &[Purge]) {
    for purge in purges {
        resolve_by_purge(case, findings, purge);
    }
    let repairs: Vec<String> = findings
        .iter()
        .filter(|finding| is_repair(case, finding, findings))
        .map(|finding| finding.id.clone())
        .collect();
    findings.retain(|finding| !repairs.contains(&finding.id));
    correct_last_good(case, findings);
}

fn first_bad(finding: &Finding) -> Option<Position> {
    finding.first_bad.as_ref().map(|version| version.at)
}

fn resolved(finding: &Finding) -> Option<Position> {
    finding.resolved.as_ref().map(|version| version.at)
}

/// Deleting the versions that hold the damage repairs it. That deletion is then resolved too, unless it lost something.
fn resolve_by_purge(case: &Case, findings: &mut [Finding], purge: &Purge) {
    let PurgeEffect::RolledBackTo(survivor) = purge.effect else { return };
    let mut repaired = Vec::new();
    for finding in findings.iter_mut().filter(|finding| RESTORABLE.contains(&finding.kind)) {
        let is_undone = first_bad(finding).is_some_and(|bad| bad > survivor && purge.versions.contains(&bad));
        if !is_undone || resolved(finding).is_some_and(|end| purge.versions.contains(&end)) {
            continue;
        }
        finding.evidence.retain(|moment| moment.label != Label::Resolved);
        finding.end(purge.when, Some(case.version(survivor)));
        finding.tell(case.at_purge(Label::Resolved, purge.newest(), survivor, purge.when));
        finding.advice.clear();
        repaired.push((finding.kind, first_bad(finding)));
    }
    let is_its_own = |finding: &&mut Finding| finding.kind == Kind::VersionPurged && finding.began == purge.when;
    let Some(own) = findings.iter_mut().find(is_its_own).filter(|_| !repaired.is_empty()) else { return };
    let is_only_damage = purge.versions.iter().all(|at| repaired.iter().any(|(_, bad)| *bad == Some(*at)));
    let was_foreign = repaired.iter().any(|(kind, _)| *kind == Kind::ContentSwap);
    if is_only_damage && (own.losses.is_empty() || was_foreign) {
        own.evidence.retain(|moment| moment.label != Label::Resolved);
        own.end(purge.when, Some(case.version(survivor)));
        own.last_good = Some(case.version(survivor));
        own.severity = Severity::Low;
        own.say(Statement::WasRepairOf(repaired[0].0));
        own.advice.clear();
    }
}

/// Whether it is an overwrite that repairs other findings, wholly or in part, and undoes nothing else.
fn is_repair(case: &Case, overwrite: &Finding, findings: &[Finding]) -> bool {
    let Some(at) = first_bad(overwrite).filter(|_| matches!(overwrite.kind, Kind::Rollback | Kind::LostUpdate)) else {
        return false;
    };
    let was_open = |other: &&Finding| {
        let can_be_restored = RESTORABLE.contains(&other.kind) || other.kind == Kind::VersionPurged;
        can_be_restored && first_bad(other) < Some(at) && resolved(other).is_none_or(|end| end >= at)
    };
    let (repaired, still_open): (Vec<&Finding>, Vec<&Finding>) =
        findings.iter().filter(was_open).partition(|other| resolved(other) == Some(at));
    let changes = case.changes_at(at).iter().map(|changed| &changed.change);
    let undone: Vec<&Change> = changes.filter(|change| change.address.is_managed()).collect();
    let is_repairing = |change: &&Change| {
        repaired.iter().any(|finding| is_part_of(case, finding, change, at))
            || still_open.iter().any(|finding| brings_back_a_loss(case, finding, change, at))
    };
    !(repaired.is_empty() && undone.is_empty()) && undone.iter().all(is_repairing)
}

/// Whether the change gives an address of the finding the object that it had in the last good version.
fn brings_back_a_loss(case: &Case, finding: &Finding, change: &Change, at: Position) -> bool {
    let Some(good) = finding.last_good.as_ref().map(|good| good.at).filter(|good| *good < at) else { return false };
    let loss = case.tracking().loss_of(&change.address, good);
    let fills_its_place = match change.action {
        Action::Create => true,
        Action::Replace => at.previous().is_some_and(|before| case.tracking().holds_predecessor(&loss, before)),
        _ => false,
    };
    fills_its_place && finding.addresses.contains(&change.address) && case.tracking().is_tracked(&loss, at)
}

/// Whether the change at `at` takes back only what the finding's bad version did. A real object that it brought is lost by
/// that, unless it was another state's or had been destroyed already.
fn is_part_of(case: &Case, finding: &Finding, change: &Change, at: Position) -> bool {
    let Some(bad) = first_bad(finding) else { return finding.addresses.contains(&change.address) };
    let changed_since = !case.changes_in(&change.address, Span { from: bad.next(), until: Some(at) }).is_empty();
    if drops_an_object(change) {
        return !changed_since && matches!(finding.kind, Kind::ContentSwap | Kind::Rollback | Kind::LostUpdate);
    }
    let changed_then = !case.changes_in(&change.address, Span { from: bad, until: Some(bad.next()) }).is_empty();
    let is_its_loss = finding.addresses.contains(&change.address) || finding.kind == Kind::LineageChange;
    is_its_loss || (changed_then && !changed_since)
}

/// A finding about the state as a whole never calls a version good that another finding calls bad. Its last good version is
/// then the other's, if that holds what was lost, and otherwise there is none.
fn correct_last_good(case: &Case, findings: &mut [Finding]) {
    let is_whole = |finding: &Finding| RESTORABLE.contains(&finding.kind) && finding.attribute.is_none();
    let is_damage = |finding: &&Finding| {
        let is_guess = finding.severity == Severity::Low && finding.status != FindingStatus::Resolved;
        RESTORABLE.contains(&finding.kind) && !is_guess
    };
    let bad: Vec<Position> = findings.iter().filter(is_damage).filter_map(first_bad).collect();
    let swaps: Vec<Position> =
        findings.iter().filter(|finding| finding.kind == Kind::ContentSwap).filter_map(first_bad).collect();
    for finding in findings.iter_mut().filter(|finding| is_whole(finding) || finding.kind == Kind::VersionPurged) {
        let Some(claimed) = finding.last_good.as_ref().map(|good| good.at).filter(|good| bad.contains(good)) else {
            continue;
        };
        let mut earlier = std::iter::successors(Some(claimed), |at| case.recorded.previous(*at));
        let holds_the_losses = |at: &Position| {
            let mut held = finding.losses.iter().filter(|loss| loss.held_at.is_some());
            // A bad version can also have brought real objects, unless they were another state's.
            let would_drop_some = matches!(finding.remedy, Remedy::Restore(_))
                && !swaps.contains(&claimed)
                && !case.tracking().losses_between(claimed, *at).is_empty();
            held.all(|loss| case.tracking().is_tracked(loss, *at)) && !would_drop_some
        };
        let good = earlier.find(|at| !bad.contains(at)).filter(holds_the_losses);
        for moment in finding.evidence.iter_mut().filter(|moment| moment.label == Label::LastGood) {
            moment.label = Label::Before;
        }
        finding.last_good = good.map(|good| case.version(good));
        case.tell_last_good(finding, Note::WithNoFinding);
        if let Remedy::Restore(version) = finding.remedy {
            finding.remedy = Remedy::Restore(good.unwrap_or(version));
        }
    }
}
