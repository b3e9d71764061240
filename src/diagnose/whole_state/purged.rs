//! `version-purged`: somebody deleted versions from the source, which is also a way to roll a state back.

use std::collections::BTreeMap;

use crate::diagnose::case::Case;
use crate::diagnose::finding::{Difference, Finding, FindingStatus, Remedy, Severity};
use crate::diagnose::losses::{advice_for_outdated, is_real_update};
use crate::diagnose::moment::{Label, Note, Point};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Statement};
use crate::source::TimeBasis;
use crate::store::{Leaving, Position, follows_withdrawal};
use crate::terraform::Address;
use crate::time::{Time, Window};
use crate::timeline::Confidence;

const LISTED: usize = 3;

/// The versions and delete markers that one ingest found deleted.
pub struct Purge {
    /// Oldest first.
    pub versions: Vec<Position>,
    pub effect: PurgeEffect,
    pub when: Window,
}

#[derive(Clone, Copy, PartialEq)]
pub enum PurgeEffect {
    /// The current version stayed.
    HoleInHistory,
    /// This older version became current again.
    RolledBackTo(Position),
    KeyGone,
}

impl Purge {
    pub fn newest(&self) -> Position {
        self.versions[self.versions.len() - 1]
    }

    /// The version that became current again, if the one at `at` is the first edit of it since.
    pub fn base_of(&self, case: &Case, at: Position) -> Option<Position> {
        let PurgeEffect::RolledBackTo(survivor) = self.effect else { return None };
        let (old, new) = (&case.versions[survivor], &case.versions[at]);
        let is_edit = old.is_readable() && new.is_readable() && new.shares_lineage(old);
        (at == self.newest().next() && is_edit).then_some(survivor)
    }
}

pub fn find(case: &Case) -> Vec<Purge> {
    let mut by_ingest = BTreeMap::<Time, Vec<Position>>::new();
    for at in case.recorded.positions() {
        if let Some(departure) = case.versions[at].departure.filter(|_| case.versions[at].is_deleted_by_hand()) {
            by_ingest.entry(departure.noticed).or_default().push(at);
        }
    }
    by_ingest.into_iter().map(|(noticed, versions)| purge_of(case, noticed, versions)).collect()
}

fn purge_of(case: &Case, noticed: Time, versions: Vec<Position>) -> Purge {
    let newest = versions[versions.len() - 1];
    let departure = case.versions[newest].departure;
    let next = case.recorded.after(newest);
    let was_current = departure.is_some_and(|departure| departure.manner == Leaving::Withdrawn)
        || (next.is_some() && follows_withdrawal(case.versions, newest.next().0));
    let outlived_it = |at: &Position| case.versions[*at].departure.is_none_or(|own| own.noticed > noticed);
    let effect = match case.recorded.positions().take(newest.0).filter(outlived_it).last() {
        _ if !was_current => PurgeEffect::HoleInHistory,
        Some(survivor) => PurgeEffect::RolledBackTo(survivor),
        None => PurgeEffect::KeyGone,
    };
    let earliest = departure.and_then(|departure| departure.last_seen).map(|seen| seen.min(noticed));
    Purge { versions, effect, when: Window { earliest, latest: Some(noticed) } }
}

/// To delete only delete markers is to bring a state back, and is no finding.
pub fn describe(case: &Case, purge: &Purge) -> Option<Finding> {
    let deleted: Vec<Position> = purge.versions.iter().copied().filter(|at| case.versions[*at].is_purged()).collect();
    let newest = *deleted.last()?;
    let mut finding = case.finding(Kind::VersionPurged, Severity::High, Confidence::Confirmed, newest);
    // The bucket does not say who deleted a version, and its writer is not to blame.
    finding.blame_nobody();
    finding.recorded_by = None;
    (finding.first_bad, finding.last_good, finding.began) = (None, None, purge.when);
    for at in deleted.iter().rev().take(LISTED) {
        finding.tell(case.at_write(Label::Purged, *at, Note::KeptOnlyHere));
    }
    let names: Vec<String> = deleted.iter().map(|at| case.short_id(*at)).collect();
    let good = deleted.iter().copied().rfind(|at| case.versions[*at].is_readable());
    match purge.effect {
        PurgeEffect::HoleInHistory => {
            finding.severity = Severity::Medium;
            finding.say(Statement::PurgedFromMiddle(names.clone()));
            finding.advice.push(Advice::FindWhoPurged);
        }
        PurgeEffect::RolledBackTo(survivor) => {
            finding.say(Statement::PurgedNewest { versions: names.clone(), current: case.short_id(survivor) });
            finding.tell(case.at_purge(Label::Restored, purge.newest(), survivor, purge.when));
            tell_what_was_undone(case, &mut finding, purge, good, survivor);
        }
        PurgeEffect::KeyGone => {
            let resources = good.map_or(0, |good| case.versions[good].resources);
            finding.say(Statement::PurgedAll { versions: deleted.len(), resources });
            tell_end_of_absence(case, &mut finding, purge, good);
        }
    }
    if case.versions[newest].time_basis == TimeBasis::Commit {
        judge_as_commits(&mut finding, purge, names);
    }
    finding.last_good = good.filter(|_| purge.effect != PurgeEffect::HoleInHistory).map(|good| case.version(good));
    finding.next = good.map(|good| NextQuestion::Diff(case.short_id(good)));
    Some(finding)
}

/// Commits leave a branch in everyday work too.
fn judge_as_commits(finding: &mut Finding, purge: &Purge, names: Vec<String>) {
    if purge.effect == PurgeEffect::HoleInHistory {
        (finding.severity, finding.confidence, finding.advice) = (Severity::Low, Confidence::Possible, Vec::new());
        finding.summary = vec![Statement::CommitsLeftBranch(names)];
    } else {
        finding.confidence = Confidence::Likely;
        finding.say(Statement::NoBranchHasThem);
    }
}

fn tell_what_was_undone(case: &Case, finding: &mut Finding, purge: &Purge, good: Option<Position>, survivor: Position) {
    let next_write = Some(purge.newest().next()).filter(|next| next.0 < case.versions.len());
    let Some(good) = good.filter(|_| case.versions[survivor].is_readable()) else {
        finding.say(Statement::UndoneIsUnknown);
        return next_write.into_iter().for_each(|next| case.resolve(finding, next, Note::WrittenAgain));
    };
    let undone = case.history.or_nothing(case.history.compare(Some(good), survivor));
    let managed = undone.iter().filter(|change| change.address.is_managed() && !change.edit.noise);
    let mut addresses: Vec<Address> = managed.map(|change| change.address.clone()).collect();
    addresses.dedup();
    let losses = case.tracking().losses_between(good, survivor);
    if addresses.is_empty() {
        finding.severity = Severity::Low;
    }
    finding.say(if losses.is_empty() {
        Statement::LostNewerValues
    } else {
        Statement::NoLongerTracked(losses.clone())
    });
    // It holds only while the older version is current again.
    let (from, until) =
        (Point::after(Some(survivor), purge.when.latest.unwrap_or_default()), case.point(survivor.next()));
    for change in undone.iter().filter(|change| is_real_update(change)) {
        let difference = case.difference(&change.address, &change.edit, survivor, finding.confidence);
        finding.differences.push(Difference { from, until: Some(until), unsure_from: None, ..difference });
    }
    finding.addresses = addresses;
    let back = case.note_losses(finding, losses, purge.newest().next());
    match back.zip(next_write) {
        Some((back, _)) => case.resolve(finding, back, Note::CaughtUp),
        None => {
            finding.remedy = Remedy::Refresh { overwritten: good };
            finding.advice.push(advice_for_outdated(&undone));
        }
    }
}

fn tell_end_of_absence(case: &Case, finding: &mut Finding, purge: &Purge, good: Option<Position>) {
    if case.recorded.after(purge.newest()).is_some() {
        case.resolve(finding, purge.newest().next(), Note::WrittenAgain);
    } else if good.is_some_and(|good| case.versions[good].resources == 0) {
        finding.severity = Severity::Low;
    } else if let Some(good) = good {
        finding.remedy = Remedy::Restore(good);
    }
    if finding.status != FindingStatus::Resolved && finding.severity == Severity::High {
        finding.advice.push(Advice::RestoreFirst);
    }
}
