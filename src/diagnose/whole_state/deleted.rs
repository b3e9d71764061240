//! `state-deleted`: the state object was deleted or emptied.
//!
//! It is innocent when everything had been destroyed first, the state moved to another key, or it only left git.

use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Remedy, Severity};
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Proof, Statement};
use crate::source::{Claim, Keeping};
use crate::store::{Position, Status};
use crate::terraform::Operation;
use crate::timeline::Confidence;

pub fn detect(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for at in case.recorded.positions() {
        if case.versions[at].is_wiped() && had_a_state(case, at) {
            findings.push(describe(case, at));
        }
    }
    findings
}

/// A state is also back once the delete marker before `at` has been removed by hand, unless both markers went together.
fn had_a_state(case: &Case, at: Position) -> bool {
    let Some(previous) = at.previous() else { return false };
    let before = &case.versions[previous];
    if !before.is_wiped() {
        return true;
    }
    before.status == Status::Deleted && before.is_deleted_by_hand() && before.departure != case.versions[at].departure
}

/// Before it pushes to a key that has no state, a backend can write an empty one with a lineage of its own.
pub fn is_placeholder(case: &Case, at: Position) -> bool {
    let version = &case.versions[at];
    let had_no_state =
        at.previous().is_some_and(|before| case.versions[before].is_wiped() || case.versions[before].is_purged());
    let is_pushed_over = case.recorded.after(at).is_some_and(|next| next.operation_is(Operation::StatePush));
    had_no_state && is_pushed_over && version.is_readable() && version.resources == 0
}

fn describe(case: &Case, at: Position) -> Finding {
    let good = case.recorded.previous(at);
    let held = good.map(|good| case.versions[good].resources);
    let severity = if held == Some(0) { Severity::Low } else { Severity::High };
    let mut finding = case.finding(Kind::StateDeleted, severity, Confidence::Confirmed, at);
    let status = case.versions[at].status;
    case.tell_last_good(&mut finding, Note::Resources(held));
    finding.tell(case.at_write(
        if status == Status::Empty { Label::Emptied } else { Label::Deleted },
        at,
        Note::Wiped(status),
    ));
    let back = case
        .recorded
        .positions()
        .skip(at.0)
        .find(|later| !case.versions[*later].is_wiped() && !is_placeholder(case, *later));
    if let Some(back) = back {
        case.resolve(&mut finding, back, Note::WrittenAgain);
    }
    finding.say(Statement::Wiped { status, resources: held });
    let is_another = |(good, back): (Position, Position)| {
        case.versions[back].is_readable() && !case.versions[back].shares_lineage(&case.versions[good])
    };
    if good.zip(back).is_some_and(is_another) {
        finding.say(Statement::NotRestored);
    }
    // A push brings a serial of its own.
    let skips_serials = |(good, back): (Position, Position)| {
        let (good, back) = (&case.versions[good], &case.versions[back]);
        back.serial_step(good).is_some_and(|step| step > 1) && !back.operation_is(Operation::StatePush)
    };
    if case.versions[at].keeping == Keeping::Inferred && good.zip(back).is_some_and(skips_serials) {
        finding.confidence = Confidence::Possible;
        finding.say(Statement::SerialsMissing);
    }
    if let Some(Claim::Commit { untracking: Some(untracking), .. }) = &case.versions[at].claim {
        (finding.severity, finding.confidence) = (Severity::Low, Confidence::Possible);
        finding.summary = vec![Statement::LeftGit { status, resources: held, untracking: untracking.clone() }];
        finding.would_settle = Some(Proof::StateList);
    } else if let Some(good) = good.filter(|_| held != Some(0) && finding.status != FindingStatus::Resolved) {
        finding.remedy = Remedy::Restore(good);
        finding.advice.push(Advice::RestoreFirst);
    }
    finding.next = good.map(|good| NextQuestion::Show(case.short_id(good)));
    finding
}
