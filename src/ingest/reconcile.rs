//! Merges a key's listing into the versions that are stored already.

use anyhow::Result;
use foldhash::HashMap;

use super::departures::Newest;
use super::hindsight::{Hindsight, false_deletions};
use super::job::IngestJob;
use super::recognition::find_stored;
use crate::source::{Claim, Keyring, Listed, ListedVersion, Recognition, Source, TimeBasis};
use crate::store::{Occasion, Status, Store, Version};

pub struct Reconciled {
    /// The whole history, oldest first.
    pub versions: Vec<Version>,
    /// (position, index in the listing) of each version to read.
    pub wanted: Vec<(usize, usize)>,
    pub new: usize,
    pub last_old_row: i64,
    /// For each version, whether the listing has it.
    pub is_listed: Vec<bool>,
    pub newest: Newest,
}

/// The state that a listing is merged into, and the origin that it comes from.
pub struct MergeTarget<'a> {
    pub state: i64,
    pub url: &'a str,
    pub origin: i64,
}

pub fn reconcile(
    ingest: &IngestJob,
    target: &MergeTarget,
    source: &dyn Source,
    keyring: &Keyring,
    listed: &Listed,
) -> Result<Reconciled> {
    let (store, period) = (ingest.store, ingest.period);
    let mut stored = store.versions(target.state)?;
    let mut matches = find_stored(&stored, source, &listed.key, &listed.entries);
    let mut refuted = false_deletions(&stored, listed, &matches);
    refuted.retain(|at| stored[*at].origin == target.origin);
    if !refuted.is_empty() {
        retract(store, target.state, &mut stored, &refuted)?;
        matches = find_stored(&stored, source, &listed.key, &listed.entries);
    }
    let mut is_listed = vec![false; stored.len()];
    for (entry, found) in listed.entries.iter().zip(&matches) {
        let Some(index) = *found else { continue };
        is_listed[index] = true;
        // Any clone has the same commits, and the last one read is the most likely to be there still.
        if source.capabilities().recognition == Recognition::Commit && stored[index].origin != target.origin {
            stored[index].origin = target.origin;
            store.save_listing(&stored[index])?;
        }
        if stored[index].origin == target.origin {
            refresh(store, target, source, &mut stored[index], entry)?;
        }
    }
    let last_old_row = stored.iter().map(|version| version.row).max().unwrap_or(0);
    let hindsight = Hindsight::new(&stored, &listed.entries, &matches);
    let mut additions = HashMap::default();
    for index in (0..matches.len()).filter(|index| matches[*index].is_none()) {
        if let Some(entry) = hindsight.corrected(index).filter(|entry| period.contains(entry.time)) {
            additions.insert(index, entry);
        }
    }
    let is_newest_added = matches.len().checked_sub(1).is_some_and(|last| additions.contains_key(&last));
    let newest = if is_newest_added { Newest::Stored } else { Newest::among(&matches) };

    let (mut versions, mut entries) = (Vec::<Version>::new(), HashMap::default());
    let (mut rest, mut new) = (stored.into_iter().enumerate().peekable(), 0);
    let mut old_positions = HashMap::default();
    for (index, (entry, found)) in listed.entries.iter().zip(&matches).enumerate() {
        let entry = additions.get(&index).unwrap_or(entry);
        // What the listing lacks (expired, or from another origin) can only be placed by its time.
        let precedes = |(old, version): &(usize, Version)| match found {
            Some(found) => old <= found,
            None => !is_listed[*old] && version.time <= entry.time,
        };
        for (old, version) in std::iter::from_fn(|| rest.next_if(precedes)) {
            old_positions.insert(version.row, old);
            versions.push(version);
        }
        if additions.contains_key(&index) {
            let mut version = store.add_version(target.state, versions.len(), target.origin, entry)?;
            if entry.is_delete_marker {
                (version.status, version.retry) = (Status::Deleted, false);
                store.record_reading(target.url, &version, Occasion::Ordinary)?;
            }
            entries.insert(version.row, index);
            versions.push(version);
            new += 1;
        }
    }
    for (old, version) in rest {
        old_positions.insert(version.row, old);
        versions.push(version);
    }

    let listed_at: HashMap<usize, usize> =
        matches.iter().enumerate().filter_map(|(index, found)| Some(((*found)?, index))).collect();
    let mut wanted = Vec::new();
    let mut is_listed = Vec::new();
    for (position, version) in versions.iter_mut().enumerate() {
        let old = old_positions.get(&version.row);
        if old.is_some_and(|old| *old != position) {
            store.set_position(version.row, position)?;
        }
        let is_wanted = version.retry || (ingest.reread && version.sha256.is_some());
        let entry = old.map_or(entries.get(&version.row), |old| listed_at.get(old));
        is_listed.push(entry.is_some());
        match entry {
            _ if !is_wanted || !period.contains(version.time) => {}
            Some(_) if version.detail.as_ref().is_some_and(|reason| keyring.still_lacks(reason)) => {}
            Some(index) => wanted.push((position, *index)),
            None if version.origin == target.origin
                && version.sha256.is_none()
                && version.status != Status::Missing =>
            {
                (version.status, version.detail) =
                    (Status::Missing, Some(crate::source::ReadError::Missing.to_string()));
                store.record_reading(target.url, version, Occasion::Ordinary)?;
            }
            None => {}
        }
    }
    Ok(Reconciled { versions, wanted, new, last_old_row, is_listed, newest })
}

/// Removes the delete markers at these positions, which are in order.
fn retract(store: &Store, state: i64, stored: &mut Vec<Version>, positions: &[usize]) -> Result<()> {
    for at in positions.iter().rev() {
        store.retract_deletion(state, &stored.remove(*at))?;
    }
    for (position, version) in stored.iter().enumerate() {
        store.set_position(version.row, position)?;
    }
    store.journal_order(state, stored)?;
    store.set_unsettled(state, true)
}

/// A listing can know more of a stored version than the first one did, as when a shallow clone has been deepened.
fn refresh(
    store: &Store,
    target: &MergeTarget,
    source: &dyn Source,
    version: &mut Version,
    entry: &ListedVersion,
) -> Result<()> {
    if version.keeping != entry.keeping {
        version.keeping = entry.keeping;
        store.save_listing(version)?;
    }
    // An earlier listing lacked the write itself, and had only a later copy of its content.
    let shows_write = version.time_basis == TimeBasis::AtOrBefore
        && matches!(entry.claim, Some(Claim::Lock(_) | Claim::BrokenLock(_)))
        && entry.time <= version.time;
    if shows_write {
        (version.time, version.time_basis) = (entry.time, entry.time_basis);
    }
    let has_better_claim = match (&version.claim, &entry.claim) {
        _ if shows_write => true,
        (None, Some(Claim::Commit { .. })) => true,
        // The commit that ignores a deleted state can come after an ingest.
        (Some(Claim::Commit { untracking: None, .. }), Some(Claim::Commit { untracking: Some(_), .. })) => true,
        _ => false,
    };
    // Such a source finds a version's content by this.
    let has_new_etag = source.capabilities().recognition == Recognition::Checksum && version.etag != entry.etag;
    if has_better_claim {
        version.claim = entry.claim.clone();
    }
    if has_new_etag {
        version.etag = entry.etag.clone();
    }
    if has_better_claim || has_new_etag {
        store.save_listing(version)?;
        store.record_reading(target.url, version, Occasion::ReadAgain)?;
        store.set_unsettled(target.state, true)?;
    }
    Ok(())
}
