//! `rollback`: older content was written over newer.
//!
//! It is innocent as a deliberate repair, though it still leaves the state behind reality until the next refresh.

use crate::correlate::VersionChange;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Remedy, Severity};
use crate::diagnose::losses::{advice_for_outdated, changes_unread_value, is_real_update};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Kind, Proof, Statement};
use crate::diff::Action;
use crate::store::Position;
use crate::terraform::Address;
use crate::timeline::Confidence;

pub fn describe(case: &Case, at: Position, restored: Option<Position>, confidence: Confidence) -> Finding {
    let undone: Vec<_> =
        case.changes_at(at).iter().copied().filter(|changed| changed.change.address.is_managed()).collect();
    let mut addresses: Vec<Address> = undone.iter().map(|changed| changed.change.address.clone()).collect();
    addresses.dedup();
    let severity = if addresses.is_empty() { Severity::Low } else { Severity::High };
    let mut finding = case.finding(Kind::Rollback, severity, confidence, at);
    let serial = |at: Position| case.versions[at].header.serial.unwrap_or_default();
    let good = case.recorded.previous(at).unwrap_or(at);
    finding.say(Statement::RolledBack {
        restored: restored.map(|old| case.short_id(old)),
        from: serial(good),
        to: serial(at),
    });
    finding.say(Statement::LostNewerValues);
    if let Some(old) = restored {
        finding.tell(case.at_version(Label::Original, old, Note::ContentThatCameBack));
    }
    case.tell_last_good(&mut finding, Note::Overwritten);
    finding.tell(case.at_write(Label::Restored, at, Note::OlderContent));
    for change in undone.iter().map(|changed| &changed.change).filter(|change| is_real_update(change)) {
        finding.differences.push(case.difference(&change.address, &change.edit, at, confidence));
    }

    let losses = case.tracking().losses_between(good, at);
    if !losses.is_empty() {
        finding.say(Statement::Dropped(losses.clone()));
    }
    let back = case.note_losses(&mut finding, losses, at);
    let rewrites: Vec<Position> = undone.iter().filter_map(|changed| written_again(case, changed)).collect();
    let next = case.recorded.positions().skip(at.next().0).find(|later| case.versions[*later].is_readable());
    if rewrites.len() == undone.len() && back.is_some() {
        if let Some(end) = rewrites.into_iter().max().or(next).max(back.filter(|back| *back > at)) {
            case.resolve(&mut finding, end, Note::CaughtUp);
        }
    } else if !rewrites.is_empty() && back.is_some() {
        // A later run's refresh may have found the other restored values to be right.
        finding.status = FindingStatus::Unknown;
    }
    if undone.is_empty() || !undone.iter().all(|changed| changes_unread_value(&changed.change)) {
        finding.would_settle = Some(Proof::RefreshOfAll);
    }
    if finding.status != FindingStatus::Resolved {
        finding.remedy = Remedy::Refresh { overwritten: good };
        finding.advice.push(advice_for_outdated(undone.iter().map(|changed| &changed.change)));
    }
    finding.addresses = addresses;
    finding
}

fn written_again(case: &Case, VersionChange { at, change }: &VersionChange) -> Option<Position> {
    if matches!(change.action, Action::Update | Action::Replace) {
        return case.departure(&change.address, &change.edit.path, *at);
    }
    case.next_change(&change.address, *at).or(case.next_move(&change.address, *at).map(|moved| moved.at))
}
