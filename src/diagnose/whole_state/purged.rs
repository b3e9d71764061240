//! `version-purged`: somebody deleted versions from the source, which is also a way to roll a state back.

use std::collections::BTreeMap;

use crate::correlate::Position;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Kind, Moment, Remedy, Severity};
use crate::diagnose::losses::with_ids;
use crate::source::TimeBasis;
use crate::store::{Leaving, follows_withdrawal};
use crate::terraform::Address;
use crate::text::{count, some_of};
use crate::time::{Time, Window};
use crate::timeline::Confidence;

const LISTED: usize = 3;

/// The versions and delete markers that one ingest found deleted.
pub struct Purge {
    /// Oldest first.
    pub versions: Vec<Position>,
    pub effect: Effect,
    pub when: Window,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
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
        let Effect::RolledBackTo(survivor) = self.effect else { return None };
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
        _ if !was_current => Effect::HoleInHistory,
        Some(survivor) => Effect::RolledBackTo(survivor),
        None => Effect::KeyGone,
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
        finding.tell(case.at_write("purged", *at, "gone from the source, and kept in this database"));
    }
    let names = some_of(deleted.iter().map(|at| case.short_id(*at)), LISTED);
    let number = count(deleted.len(), "version");
    let good = deleted.iter().copied().rfind(|at| case.versions[*at].is_readable());
    match purge.effect {
        Effect::HoleInHistory => {
            finding.severity = Severity::Medium;
            finding.summary = format!(
                "Somebody deleted {number} from the middle of the history: {names}. A lifecycle rule would have removed \
                 the older versions first. The current state is not affected."
            );
            finding.advice = Some("Find out who did and why, and then acknowledge this finding.".into());
        }
        Effect::RolledBackTo(survivor) => {
            let current = case.short_id(survivor);
            let newest = if deleted.len() == 1 { "version" } else { &number };
            finding.summary = format!(
                "Somebody deleted the newest {newest} from the source: {names}. That made {current} current again."
            );
            finding.tell(Moment { label: "restored", ..case.at_purge(purge.newest(), survivor, purge.when) });
            tell_what_was_undone(case, &mut finding, purge, good, survivor);
        }
        Effect::KeyGone => {
            let held = good.map_or(0, |good| case.versions[good].resources);
            finding.summary = format!(
                "Somebody deleted the state from the source with its whole history ({number}), while it tracked {}.",
                count(held, "resource")
            );
            tell_end_of_absence(case, &mut finding, purge, good);
        }
    }
    if case.versions[newest].time_basis == TimeBasis::Commit {
        tell_in_words_of_git(&mut finding, purge, &names);
    }
    finding.last_good = good.filter(|_| purge.effect != Effect::HoleInHistory).map(|good| case.version(good));
    finding.next = Some(case.tfhist(&["diff", &case.short_id(good.unwrap_or(newest))])).filter(|_| good.is_some());
    Some(finding)
}

/// Commits leave a branch in everyday work too.
fn tell_in_words_of_git(finding: &mut Finding, purge: &Purge, names: &str) {
    if purge.effect == Effect::HoleInHistory {
        (finding.severity, finding.confidence, finding.advice) = (Severity::Low, Confidence::Possible, None);
        finding.summary = format!(
            "The checked-out branch no longer has these commits, as after a squash merge: {names}. The current state is not affected."
        );
    } else {
        finding.confidence = Confidence::Likely;
        finding.summary += " No branch has those commits any more. In git, a reset or a force push does this.";
    }
}

fn tell_what_was_undone(case: &Case, finding: &mut Finding, purge: &Purge, good: Option<Position>, survivor: Position) {
    let next_write = Some(purge.newest().next()).filter(|next| next.0 < case.versions.len());
    let Some(good) = good.filter(|_| case.versions[survivor].is_readable()) else {
        finding.summary += " What that undid is not known, because one of the two versions cannot be read.";
        return next_write.into_iter().for_each(|next| case.resolve(finding, next, "the state was written again"));
    };
    let undone = case.history.or_nothing(case.history.compare(Some(good.0), survivor.0));
    let managed = undone.iter().filter(|change| change.address.is_managed() && !change.edit.noise);
    let mut addresses: Vec<Address> = managed.map(|change| change.address.clone()).collect();
    addresses.dedup();
    let losses = case.tracking().losses_between(good, survivor);
    if addresses.is_empty() {
        finding.severity = Severity::Low;
        finding.summary += " No resource differs.";
    } else if losses.is_empty() {
        finding.summary += &format!(" The state lost the newer values of {}.", some_of(&addresses, LISTED));
    } else {
        finding.summary += &format!(" The state no longer tracks {}.", with_ids(&losses));
    }
    finding.addresses = addresses;
    let back = case.note_losses(finding, losses, purge.newest().next());
    match back.zip(next_write) {
        Some((back, _)) => case.resolve(finding, back, "the state is up to date again"),
        None => {
            finding.remedy = Remedy::Refresh { overwritten: good };
            finding.advice = Some(case.advice_for_outdated(&undone));
        }
    }
}

fn tell_end_of_absence(case: &Case, finding: &mut Finding, purge: &Purge, good: Option<Position>) {
    if case.recorded.after(purge.newest()).is_some() {
        case.resolve(finding, purge.newest().next(), "a state was written again");
    } else if good.is_some_and(|good| case.versions[good].resources == 0) {
        finding.severity = Severity::Low;
    } else if let Some(good) = good {
        finding.remedy = Remedy::Restore(good);
    }
    if finding.status != FindingStatus::Resolved && finding.severity == Severity::High {
        finding.advice = Some("Do not apply: Terraform would create everything again. Restore the state first.".into());
    }
}
