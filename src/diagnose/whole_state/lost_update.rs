//! `lost-update`: a writer overwrote a version that it had not read.
//!
//! A state that was edited by hand and uploaded under the same serial looks alike, but drops nothing. Git is no backend:
//! people edit and commit states by hand, so there a repeated serial that drops nothing is no finding at all.

use super::overwrite::confidence_in_order;
use crate::correlate::{Position, Span};
use crate::diagnose::case::Case;
use crate::diagnose::command::Command;
use crate::diagnose::finding::{Finding, Kind, Remedy, Severity};
use crate::diagnose::joining::join;
use crate::diagnose::losses::with_ids;
use crate::diagnose::open_values::changes_unread_value;
use crate::diagnose::tracking::drops_an_object;
use crate::diff::{Action, Change, Edit};
use crate::source::TimeBasis;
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
        let outcome = "No resource's change was dropped, so it may be an edit by hand.";
        return (!is_commit).then(|| unexplained(case, lost, at, Severity::Low, Confidence::Possible, outcome));
    }
    let of_each = dropped.chunk_by(|a, b| a.address == b.address).map(|dropped| of_resource(case, dropped, lost, at));
    Some(join(of_each.collect(), "It also dropped that version's changes to"))
}

fn without_parent(case: &Case, lost: Position, at: Position) -> Finding {
    let losses = case.tracking().losses_between(lost, at);
    let outcome = match &losses[..] {
        [] => "The version that both started from is not known, so neither is what was lost.".into(),
        _ => format!("That dropped {}, which probably still exists.", with_ids(&losses)),
    };
    let mut finding = unexplained(case, lost, at, Severity::High, Confidence::Likely, &outcome);
    finding.addresses = losses.iter().map(|loss| loss.address.clone()).collect();
    finding.address = Address::common_parent(&finding.addresses);
    if let Some(back) = case.note_losses(&mut finding, losses, at).filter(|back| *back > at) {
        case.resolve(&mut finding, back, "what was dropped is back");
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
    let (was, is, mut outcome, end);
    if let Some(main) = edits.first().filter(|_| action == Action::Update) {
        case.about_edits(&mut finding, address, &edits, lost);
        finding.state_value = main.after.clone();
        finding.real_value = main.before.clone();
        (was, is) = case.contrast(main, address);
        outcome = format!("so the state said {is} although {was} had been applied");
        end = case.departure(address, &main.path, at);
    } else {
        finding.about_resource(address);
        [was, is, outcome] = words_for_whole_resource(action).map(str::to_owned);
        if dropped.iter().any(|change| drops_an_object(change)) {
            let loss = case.tracking().loss_of(address, lost);
            outcome += &loss.id.as_ref().map_or(String::new(), |id| format!(" (the lost id is {id})"));
            end = case.note_losses(&mut finding, vec![loss], at);
        } else {
            end = case.next_change(address, at);
        }
    }
    finding.summary = format!(
        "A run overwrote version {} without having read it, {outcome}. One of the two writers ignored the lock, or there was none.",
        case.short_id(lost)
    );
    if case.versions[at].builds_on(&case.versions[lost]) == Some(false) {
        let passed_over = case.short_id(lost);
        finding.summary =
            format!("Two branches changed the state. This one does not build on version {passed_over}, {outcome}.");
        finding.recorded_by = None;
        if end == Some(at.next()) {
            (finding.severity, finding.confidence) = (Severity::Low, Confidence::Possible);
            finding.summary += " The next version changed that again, and may be the merge that kept both.";
        }
    }
    finding.tell(case.at_write("last good", lost, &was));
    finding.tell(case.at_write("overwrote", at, &is));
    match end {
        Some(end) => case.resolve(&mut finding, end, "written again"),
        None => {
            finding.remedy = Remedy::Refresh { overwritten: lost };
            finding.advice = Some(case.advice_for_outdated(dropped.iter().copied()));
        }
    }
    if !dropped.iter().all(|change| changes_unread_value(change)) {
        finding.would_settle = Some(case.refresh_command(address));
    }
    finding
}

/// What the lost version held, what the next one holds, and what that did.
fn words_for_whole_resource(action: Action) -> [&'static str; 3] {
    match action {
        Action::Delete => [
            "the resource is tracked",
            "the resource is dropped",
            "and so dropped this resource, which probably still exists",
        ],
        Action::Create => [
            "the resource is gone",
            "the resource is back",
            "and so brought back this resource, which had been removed",
        ],
        _ => [
            "the resource as it had become",
            "the resource as it was before",
            "and so put back this resource as it was before",
        ],
    }
}

fn unexplained(
    case: &Case,
    lost: Position,
    at: Position,
    severity: Severity,
    confidence: Confidence,
    outcome: &str,
) -> Finding {
    let mut finding = case.finding(Kind::LostUpdate, severity, confidence.min(confidence_in_order(case, at)), at);
    finding.summary = format!("New content was written without raising the serial. {outcome}");
    finding.tell(case.at_write("last good", lost, "the content that was overwritten"));
    finding.tell(case.at_write("overwrote", at, "other content"));
    finding.would_settle = Some(Command::new(&["terraform", "plan", "-refresh-only"]));
    finding
}
