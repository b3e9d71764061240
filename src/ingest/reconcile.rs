//! Merges a key's listing into the versions that are stored already.

use anyhow::Result;
use foldhash::HashMap;
use sha2::Digest;

use super::job::Ingest;
use crate::source::{Listed, ListedVersion, Source, TimeBasis};
use crate::store::{Occasion, Sha256, Status, Version};

pub struct Reconciled {
    /// The whole history, oldest first.
    pub versions: Vec<Version>,
    /// (position, index in the listing) of each version to read.
    pub wanted: Vec<(usize, usize)>,
    pub new: usize,
    /// For each version, whether the listing has it.
    pub is_listed: Vec<bool>,
}

/// The state that a listing is merged into, and the origin that it comes from.
pub struct Target<'a> {
    pub state: i64,
    pub url: &'a str,
    pub origin: i64,
}

pub fn reconcile(ingest: &Ingest, target: &Target, source: &dyn Source, listed: &Listed) -> Result<Reconciled> {
    let (store, period) = (ingest.store, ingest.period);
    let stored = store.versions(target.state)?;
    let matches = find_stored(&stored, source, listed);
    let mut is_listed = vec![false; stored.len()];
    matches.iter().flatten().for_each(|index| is_listed[*index] = true);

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
        if found.is_none() && period.contains(entry.time) {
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
    let (mut wanted, has_passphrase) = (Vec::new(), source.spec().passphrase().is_some());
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
            Some(_) if version.status == Status::Encrypted && !has_passphrase => {}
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
    Ok(Reconciled { versions, wanted, new, is_listed })
}

/// For each entry, the index of the stored version that it is.
fn find_stored(stored: &[Version], source: &dyn Source, listed: &Listed) -> Vec<Option<usize>> {
    let (mut by_id, mut by_time) = (HashMap::<&str, Vec<usize>>::default(), HashMap::<_, Vec<usize>>::default());
    for (index, version) in stored.iter().enumerate() {
        by_id.entry(&version.id).or_default().push(index);
        by_time.entry(version.time.whole_seconds()).or_default().push(index);
    }
    let digest = |entry: &ListedVersion| -> Option<Sha256> {
        Some(sha2::Sha256::digest(source.read(&listed.key, entry, None).ok()?).into())
    };
    let mut taken = vec![false; stored.len()];
    let mut find = |entry: &ListedVersion| {
        let namesakes = || by_id.get(entry.id.as_str()).into_iter().flatten().copied().filter(|index| !taken[*index]);
        let found = match entry.time_basis {
            TimeBasis::Bucket if entry.id != "null" => namesakes().next(),
            TimeBasis::Bucket => namesakes().find(|index| {
                stored[*index].etag == entry.etag && stored[*index].time.whole_seconds() == entry.time.whole_seconds()
            }),
            TimeBasis::Snapshot => stored.iter().position(|version| version.etag == entry.etag).or_else(|| {
                let current = stored.iter().rposition(|version| version.time <= entry.time)?;
                (stored[current].sha256 == digest(entry)).then_some(current)
            }),
            // Copying changes a file's time, and rclone renames a version once it is no longer current.
            TimeBasis::FileName | TimeBasis::FileTime => namesakes()
                .find(|index| stored[*index].etag == entry.etag || stored[*index].sha256.is_none())
                .or_else(|| {
                    let contemporaries = by_time.get(&entry.time.whole_seconds()).into_iter().flatten().copied();
                    let mut alike = namesakes()
                        .chain(contemporaries.filter(|index| !taken[*index] && entry.time_basis == TimeBasis::FileName))
                        .filter(|index| stored[*index].size == entry.size)
                        .peekable();
                    let sha256 = alike.peek().and_then(|_| digest(entry))?;
                    alike.find(|index| stored[*index].sha256 == Some(sha256))
                }),
        }?;
        taken[found] = true;
        Some(found)
    };
    listed.entries.iter().map(&mut find).collect()
}
