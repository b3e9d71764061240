//! `lost-update`: a writer overwrote a version that it had not read.
//!
//! A state that was edited by hand and uploaded under the same serial looks alike, but drops nothing. Git is no backend:
//! people edit and commit states by hand, so there a repeated serial that drops nothing is no finding at all.

use super::overwrite::confidence_in_order;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Remedy, Severity};
use crate::diagnose::losses::{advice_for_outdated, changes_unread_value};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Contrast, Kind, Proof, Statement, Together};
use crate::diagnose::tracking::drops_an_object;
use crate::diff::{Action, Change, Edit};
use crate::source::TimeBasis;
use crate::store::{Position, Span};
use crate::terraform::Address;
use crate::timeline::Confidence;

/// Of what the version at `at` dropped. `None` for a commit that dropped nothing.
pub fn describe(case: &Case, at: Position, lost: Position) -> Option<Finding> {
    let is_commit = case.versions[at].time_basis == TimeBasis::Commit;
    let follows_lost = case.versions[at].builds_on(&case.versions[lost]) == Some(true);
    let is_parent = |other: &Position| {
        let other = &case.versions[*other];
        let has_lower_serial = case.versions[at].serial_step(other).is_some_and(|step| step > 0);
        // A commit on top of the lost one can still hold a state that was made from an older copy.
        let is_its_base = case.versions[at].builds_on(other).filter(|_| !follows_lost);
        other.is_readable() && is_its_base.unwrap_or(has_lower_serial)
    };
    let Some(parent) = case.recorded.positions().take_while(|other| *other < lost).filter(is_parent).last() else {
        if is_commit && case.tracking().losses_between(lost, at).is_empty() {
            return None;
        }
        return Some(without_parent(case, lost, at));
    };
    let overwritten = Span::after(parent, lost);
    let mut dropped: Vec<&Change> = case.changes_at(at).iter().map(|changed| &changed.change).collect();
    dropped.retain(|change| change.address.is_managed() && undoes(case, change, overwritten));
    // Its author had the other commit, and is free to change a value once more. A stale copy shows in values that go back.
    if follows_lost {
        dropped.retain(|change| reverses(case, change, overwritten));
    }
    if dropped.is_empty() {
        return (!is_commit)
            .then(|| unexplained(case, lost, at, Severity::Low, Confidence::Possible, Statement::MayBeEditByHand));
    }
    let of_each = dropped.chunk_by(|a, b| a.address == b.address).map(|dropped| of_resource(case, dropped, lost, at));
    Some(case.join(of_each.collect(), Together::Overwrite))
}

fn without_parent(case: &Case, lost: Position, at: Position) -> Finding {
    let losses = case.tracking().losses_between(lost, at);
    let outcome = if losses.is_empty() { Statement::ParentUnknown } else { Statement::Dropped(losses.clone()) };
    let mut finding = unexplained(case, lost, at, Severity::High, Confidence::Likely, outcome);
    finding.addresses = losses.iter().map(|loss| loss.address.clone()).collect();
    finding.address = Address::common_parent(&finding.addresses);
    if let Some(back) = case.note_losses(&mut finding, losses, at).filter(|back| *back > at) {
        case.resolve(&mut finding, back, Note::ObjectsBack);
    }
    finding
}

/// Whether the change takes back something that was written in `overwritten`.
fn undoes(case: &Case, change: &Change, overwritten: Span) -> bool {
    let address = change.moved_from.as_ref().unwrap_or(&change.address);
    case.changes_in(address, overwritten).iter().any(|changed| changed.change.edit.path.overlaps(&change.edit.path))
}

/// Whether the change loses an object, or puts back exactly what `overwritten` had changed or removed.
fn reverses(case: &Case, change: &Change, overwritten: Span) -> bool {
    let address = change.moved_from.as_ref().unwrap_or(&change.address);
    let is_reversed = |earlier: &Change| match change.action {
        Action::Update => earlier.edit.path == change.edit.path && case.same(&earlier.edit.before, &change.edit.after),
        Action::Create => earlier.action == Action::Delete,
        _ => false,
    };
    drops_an_object(change) || case.changes_in(address, overwritten).iter().any(|changed| is_reversed(&changed.change))
}

fn of_resource(case: &Case, dropped: &[&Change], lost: Position, at: Position) -> Finding {
    let (action, address) = (dropped[0].action, &dropped[0].address);
    let mut finding = case.finding(Kind::LostUpdate, Severity::High, confidence_in_order(case, at), at);
    let edits: Vec<&Edit> = dropped.iter().map(|change| &change.edit).filter(|edit| !edit.path.is_empty()).collect();
    let main = edits.first().filter(|_| action == Action::Update);
    let mut lost_id = None;
    let end = if let Some(main) = main {
        case.about_edits(&mut finding, address, &edits, lost);
        finding.state_value = main.after.clone();
        finding.real_value = main.before.clone();
        finding.contrast = Some(Contrast::of(&main.after, &main.before));
        finding.differences = edits.iter().map(|edit| case.difference(address, edit, at, finding.confidence)).collect();
        case.departure(address, &main.path, at)
    } else if dropped.iter().any(|change| drops_an_object(change)) {
        case.about_resource(&mut finding, address);
        let loss = case.tracking().loss_of(address, lost);
        lost_id = loss.id.clone();
        case.note_losses(&mut finding, vec![loss], at)
    } else {
        case.about_resource(&mut finding, address);
        case.next_change(address, at)
    };

    let is_other_branch = case.versions[at].builds_on(&case.versions[lost]) == Some(false);
    let on_whole = main.is_none().then_some(action);
    finding.say(Statement::Overwrote { version: case.short_id(lost), is_other_branch, action: on_whole, lost_id });
    if is_other_branch {
        finding.recorded_by = None;
        if end == Some(at.next()) {
            (finding.severity, finding.confidence) = (Severity::Low, Confidence::Possible);
            finding.say(Statement::MayBeMerged);
        }
    }
    let (was, is) = match on_whole {
        None => (Note::RealValue, Note::StateValue),
        Some(Action::Delete) => (Note::Tracked, Note::NotTracked),
        Some(Action::Create) => (Note::NotTracked, Note::Tracked),
        Some(_) => (Note::Overwritten, Note::OlderContent),
    };
    finding.tell(case.at_write(Label::LastGood, lost, was));
    finding.tell(case.at_write(Label::Overwrote, at, is));
    match end {
        Some(end) => case.resolve(&mut finding, end, Note::CaughtUp),
        None => {
            finding.remedy = Remedy::Refresh { overwritten: lost };
            finding.advice.push(advice_for_outdated(dropped.iter().copied()));
        }
    }
    if !dropped.iter().all(|change| changes_unread_value(change)) {
        finding.would_settle = Some(Proof::RefreshOf(address.clone()));
    }
    finding
}

fn unexplained(
    case: &Case,
    lost: Position,
    at: Position,
    severity: Severity,
    confidence: Confidence,
    outcome: Statement,
) -> Finding {
    let mut finding = case.finding(Kind::LostUpdate, severity, confidence.min(confidence_in_order(case, at)), at);
    finding.summary = vec![Statement::SameSerial, outcome];
    finding.tell(case.at_write(Label::LastGood, lost, Note::Overwritten));
    finding.tell(case.at_write(Label::Overwrote, at, Note::OtherContent));
    finding.would_settle = Some(Proof::RefreshOfAll);
    finding
}
