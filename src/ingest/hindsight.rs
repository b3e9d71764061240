//! Corrects a listing by what earlier ingests stored, and the other way round. A source that infers part of its history can be
//! misled by what it has lost, or by what one listing left out.

use foldhash::HashSet;

use crate::source::{Claim, Keeping, Listed, ListedVersion, TimeBasis};
use crate::store::{Status, Version};
use crate::tolerances::ROUNDING;

pub struct Hindsight<'a> {
    entries: &'a [ListedVersion],
    /// For each entry, the stored version that it is.
    matches: &'a [Option<usize>],
    /// The stored versions with content that the listing lacks.
    lost: Vec<&'a Version>,
}

impl<'a> Hindsight<'a> {
    pub fn new(stored: &'a [Version], entries: &'a [ListedVersion], matches: &'a [Option<usize>]) -> Self {
        let listed: HashSet<usize> = matches.iter().flatten().copied().collect();
        let is_lost = |(at, version): &(usize, &Version)| !listed.contains(at) && version.status != Status::Deleted;
        Self { entries, matches, lost: stored.iter().enumerate().filter(is_lost).map(|(_, version)| version).collect() }
    }

    /// What to store for an entry that is new. `None` if it never happened.
    pub fn corrected(&self, index: usize) -> Option<ListedVersion> {
        let entry = self.entries[index].clone();
        if entry.keeping == Keeping::Inferred && self.is_overwrite(index) {
            return None;
        }
        // The write that the lock's holder made then is stored, so this one replaced it later.
        let is_that_write = |lost: &&Version| lost.claim == entry.claim && lost.time == entry.time;
        if matches!(entry.claim, Some(Claim::LockBefore(_))) && self.lost.iter().any(is_that_write) {
            return Some(ListedVersion {
                time: entry.latest_time,
                time_basis: TimeBasis::AtOrBefore,
                claim: None,
                ..entry
            });
        }
        Some(entry)
    }

    /// An overwrite looks like a deletion once the version that it made is gone. But that version may be stored, or an
    /// earlier ingest saw both neighbours and no deletion.
    fn is_overwrite(&self, index: usize) -> bool {
        let Some(next) = self.matches.get(index + 1) else { return false };
        let is_between_stored = next.is_some() && self.matches[..index].last().is_some_and(Option::is_some);
        is_between_stored || self.lost.iter().any(|lost| (lost.time - self.entries[index].time).abs() <= ROUNDING)
    }
}

/// The positions of the stored deletions that never happened. Either the listing says so, or the deletion was inferred
/// from the absence of the version before it, and that version is back. `matches` has the stored version of each entry.
pub fn false_deletions(stored: &[Version], listed: &Listed, matches: &[Option<usize>]) -> Vec<usize> {
    let is_inferred = |at: &usize| stored[*at].keeping == Keeping::Inferred;
    let mut markers: Vec<usize> = (0..stored.len()).filter(is_inferred).collect();
    if markers.is_empty() {
        return markers;
    }
    let refuted: HashSet<&String> = listed.refuted_deletions.iter().collect();
    let present: HashSet<usize> = matches.iter().flatten().copied().collect();
    markers.retain(|at| {
        let marker = &stored[*at];
        let is_back = |before: usize| {
            let version = &stored[before];
            present.contains(&before) && version.is_purged() && version.row < marker.row
        };
        !present.contains(at) && (refuted.contains(&marker.id) || at.checked_sub(1).is_some_and(is_back))
    });
    markers
}
