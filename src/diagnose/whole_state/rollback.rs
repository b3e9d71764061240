//! `rollback`: older content was written over newer.
//!
//! It is innocent as a deliberate repair, though it still leaves the state behind reality until the next refresh.

use crate::correlate::{Position, VersionChange};
use crate::diagnose::case::Case;
use crate::diagnose::command::Command;
use crate::diagnose::finding::{Finding, FindingStatus, Kind, Remedy, Severity};
use crate::diagnose::losses::with_ids;
use crate::diagnose::open_values::changes_unread_value;
use crate::diff::Action;
use crate::terraform::Address;
use crate::text::{count, some_of};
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
    let what = restored.map_or("An older state".into(), |old| format!("The content of version {}", case.short_id(old)));
    let effect = match addresses.len() {
        0 => "No resource differs.".into(),
        number => {
            format!("The state lost the newer values of {}: {}.", count(number, "resource"), some_of(&addresses, 3))
        }
    };
    finding.summary = format!(
        "{what} was written over newer content, and the serial went from {} to {}. {effect}",
        serial(good),
        serial(at)
    );
    if let Some(old) = restored {
        finding.tell(case.at_version("original", old, "the content that came back".into()));
    }
    case.tell_last_good(&mut finding, "the content that was overwritten".into());
    finding.tell(case.at_write("restored", at, "older content"));

    let losses = case.tracking().losses_between(good, at);
    if !losses.is_empty() {
        finding.summary += &format!(" It dropped {}.", with_ids(&losses));
    }
    let back = case.note_losses(&mut finding, losses, at);
    let rewrites: Vec<Position> = undone.iter().filter_map(|changed| written_again(case, changed)).collect();
    let next = case.recorded.positions().skip(at.next().0).find(|later| case.versions[*later].is_readable());
    if rewrites.len() == undone.len() && back.is_some() {
        if let Some(end) = rewrites.into_iter().max().or(next).max(back.filter(|back| *back > at)) {
            case.resolve(&mut finding, end, "everything that was undone had been written again");
        }
    } else if !rewrites.is_empty() && back.is_some() {
        // A later run's refresh may have found the other restored values to be right.
        finding.status = FindingStatus::Unknown;
    }
    if undone.is_empty() || !undone.iter().all(|changed| changes_unread_value(&changed.change)) {
        finding.would_settle = Some(Command::new(&["terraform", "plan", "-refresh-only"]));
    }
    if finding.status != FindingStatus::Resolved {
        finding.remedy = Remedy::Refresh { overwritten: good };
        finding.advice = Some(case.advice_for_outdated(undone.iter().map(|changed| &changed.change)));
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
