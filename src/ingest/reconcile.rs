//! Merges a key's listing into the versions that are stored already.

use anyhow::Result;
use foldhash::HashMap;

use super::departures::Newest;
use super::job::Ingest;
use super::recognition::find_stored;
use crate::source::{Keeping, Keyring, Listed, ListedVersion, Source};
use crate::store::{Occasion, Status, Version};
use crate::tolerances::ROUNDING;

pub struct Reconciled {
    /// The whole history, oldest first.
    pub versions: Vec<Version>,
    /// (position, index in the listing) of each version to read.
    pub wanted: Vec<(usize, usize)>,
    pub new: usize,
    /// For each version, whether the listing has it.
    pub is_listed: Vec<bool>,
    pub newest: Newest,
}

/// The state that a listing is merged into, and the origin that it comes from.
pub struct Target<'a> {
    pub state: i64,
    pub url: &'a str,
    pub origin: i64,
}

pub fn reconcile(
    ingest: &Ingest,
    target: &Target,
    source: &dyn Source,
    keyring: &Keyring,
    listed: &Listed,
) -> Result<Reconciled> {
    let (store, period) = (ingest.store, ingest.period);
    let mut stored = store.versions(target.state)?;
    let matches = find_stored(&stored, source, &listed.key, &listed.entries);
    let mut is_listed = vec![false; stored.len()];
    for (entry, found) in listed.entries.iter().zip(&matches) {
        let Some(index) = *found else { continue };
        is_listed[index] = true;
        let version = &mut stored[index];
        if version.origin == target.origin && version.keeping != entry.keeping {
            version.keeping = entry.keeping;
            store.set_keeping(version.row, entry.keeping)?;
        }
    }
    let mut is_to_add = Vec::new();
    for (index, entry) in listed.entries.iter().enumerate() {
        let is_last = index + 1 == listed.entries.len();
        let is_illusion = !is_last && is_explained_by_purge(entry, &stored, &is_listed);
        is_to_add.push(matches[index].is_none() && period.contains(entry.time) && !is_illusion);
    }
    let newest = if is_to_add.last() == Some(&true) { Newest::Stored } else { Newest::among(&matches) };

    let (mut versions, mut entries) = (Vec::<Version>::new(), HashMap::default());
    let (mut rest, mut new) = (stored.into_iter().enumerate().peekable(), 0);
    let mut old_positions = HashMap::default();
    for (index, (entry, found)) in listed.entries.iter().zip(&matches).enumerate() {
        // What the listing lacks (expired, or from another origin) can only be placed by its time.
        let precedes = |(old, version): &(usize, Version)| match found {
            Some(found) => old <= found,
            None => !is_listed[*old] && version.time <= entry.time,
        };
        for (old, version) in std::iter::from_fn(|| rest.next_if(precedes)) {
            old_positions.insert(version.row, old);
            versions.push(version);
        }
        if is_to_add[index] {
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
    Ok(Reconciled { versions, wanted, new, is_listed, newest })
}

/// An overwrite looks like a deletion once the version that replaced it has been purged, unless that one is stored.
fn is_explained_by_purge(entry: &ListedVersion, stored: &[Version], is_listed: &[bool]) -> bool {
    let is_purged_write = |(version, is_listed): (&Version, &bool)| {
        !is_listed && version.status != Status::Deleted && (version.time - entry.time).abs() <= ROUNDING
    };
    entry.keeping == Keeping::Inferred && stored.iter().zip(is_listed).any(is_purged_write)
}
