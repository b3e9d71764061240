//! What every source provides, and how a bucket's listing becomes states with their locks.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::Result;
use foldhash::HashSet;

use super::SourceSpec;
use crate::text::named_enum;
use crate::time::Time;

const LOCK_SUFFIX: &str = ".tflock";

named_enum!(
    /// Where a version's time, and with it its place in the order, comes from.
    TimeBasis {
        Bucket = "bucket",
        FileName = "file-name",
        /// The file's own time, in a folder whose order had to be inferred.
        FileTime = "file-time",
        /// When a snapshot was taken, which is some time after it was written.
        Snapshot = "snapshot",
    }
);

/// One version or delete marker.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedVersion {
    pub id: String,
    pub time: Time,
    pub time_basis: TimeBasis,
    pub etag: String,
    pub size: u64,
    pub is_delete_marker: bool,
}

/// One key's history, oldest first.
#[derive(Debug, Default)]
pub struct Listed {
    pub url: String,
    pub key: String,
    pub entries: Vec<ListedVersion>,
    /// Each lock, and when it was released.
    pub locks: Vec<(ListedVersion, Option<Time>)>,
    /// Whether it is a state on the strength of its name, its lock file or the user's word.
    pub is_certain: bool,
}

impl Listed {
    pub fn lock_key(&self) -> String {
        format!("{}{LOCK_SUFFIX}", self.key)
    }
}

#[derive(Default)]
pub struct Listing {
    pub keys: Vec<Listed>,
    /// Files that are no state.
    pub skipped: usize,
    pub warnings: Vec<String>,
    /// `None` if it is known to be incomplete, so that it says nothing about what it lacks.
    pub scope: Option<Scope>,
}

/// What a listing looked at. A key below one of the prefixes that is not among `keys` does not exist.
#[derive(Default)]
pub struct Scope {
    pub url_prefixes: Vec<String>,
    pub keys: HashSet<String>,
}

impl Scope {
    pub fn add(&mut self, url_prefix: String, listing: &BucketListing) {
        self.url_prefixes.push(url_prefix);
        self.keys.extend(listing.keys().map(str::to_owned));
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is no longer in the source: it expired, or was deleted or overwritten")]
    Missing,
    #[error("it is in an archive storage class; restore it and ingest again")]
    Archived,
    #[error("{0}")]
    Denied(String),
    /// Another try may work.
    #[error("{0}")]
    Failed(String),
    /// The bytes that arrived are not those that the listing describes. Another try may work.
    #[error("{0}; a proxy may be altering downloads, so try again, or from another network")]
    Altered(&'static str),
    /// Nothing more can be read from this source, as when credentials have expired.
    #[error("{0}")]
    Fatal(String),
}

impl ReadError {
    pub fn is_worth_a_retry(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Altered(_))
    }
}

pub trait Source: Sync {
    fn list(&self) -> Result<Listing>;

    /// One key's versions, oldest first.
    fn versions_of(&self, key: &str) -> Result<Vec<ListedVersion>> {
        let listed = self.list()?.keys.into_iter().find(|listed| listed.key == key);
        Ok(listed.map(|listed| listed.entries).unwrap_or_default())
    }

    /// A version's bytes, or at least the first `limit` of them.
    fn read(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError>;

    /// How to reach the same versions again, wherever the command is run.
    fn spec(&self) -> &SourceSpec;
}

/// A bucket's versions and delete markers as S3 lists them: newest first within each key.
#[derive(Default)]
pub struct BucketListing(BTreeMap<String, Vec<BucketEntry>>);

pub struct BucketEntry {
    pub entry: ListedVersion,
    pub is_latest: bool,
}

impl BucketListing {
    pub fn push(&mut self, key: &str, entry: BucketEntry) {
        match self.0.get_mut(key) {
            Some(entries) => entries.push(entry),
            None => drop(self.0.insert(key.to_owned(), vec![entry])),
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The keys that `wanted` accepts. `interleaved` says that versions and delete markers were pushed in one order.
    pub fn into_keys(mut self, url_prefix: &str, interleaved: bool, wanted: impl Fn(&str) -> bool) -> Vec<Listed> {
        let keys: Vec<String> = self
            .keys()
            .filter(|key| !key.ends_with(LOCK_SUFFIX) && !key.ends_with('/') && wanted(key))
            .map(str::to_owned)
            .collect();
        let listed = |key: String| {
            let entries = in_order(self.0.remove(&key).unwrap_or_default(), interleaved);
            let locks = pair_locks(self.0.remove(&format!("{key}{LOCK_SUFFIX}")).unwrap_or_default());
            Listed {
                url: format!("{url_prefix}{key}"),
                is_certain: key.ends_with(".tfstate") || !locks.is_empty(),
                key,
                entries,
                locks,
            }
        };
        keys.into_iter().map(listed).collect()
    }
}

/// (versions, delete markers), each oldest first.
fn separate(newest_first: Vec<BucketEntry>) -> (Vec<BucketEntry>, Vec<BucketEntry>) {
    let starts_with_latest = newest_first.first().is_some_and(|first| first.is_latest);
    let oldest_first = |mut entries: Vec<BucketEntry>| {
        // A listing that someone sorted by time is the right way round already.
        let rises = entries.windows(2).filter(|pair| pair[0].entry.time < pair[1].entry.time).count();
        if starts_with_latest || rises * 2 < entries.len() || entries.first().is_some_and(|first| first.is_latest) {
            entries.reverse();
        }
        entries
    };
    let (markers, versions) = newest_first.into_iter().partition(|listed| listed.entry.is_delete_marker);
    (oldest_first(versions), oldest_first(markers))
}

/// Times have whole seconds and a multipart upload is dated by its start, so versions are never sorted by time.
fn in_order(newest_first: Vec<BucketEntry>, interleaved: bool) -> Vec<ListedVersion> {
    // Some servers list all markers apart from all versions, which shows in the times or in what comes first.
    let is_one_order = newest_first.is_sorted_by(|a, b| a.entry.time >= b.entry.time)
        && newest_first.first().is_some_and(|first| first.is_latest);
    if interleaved && is_one_order {
        return newest_first.into_iter().rev().map(|listed| listed.entry).collect();
    }
    let (versions, markers) = separate(newest_first);
    let (mut merged, mut markers) = (Vec::new(), markers.into_iter().peekable());
    for version in versions {
        let precedes =
            |marker: &BucketEntry| !marker.is_latest && (version.is_latest || marker.entry.time < version.entry.time);
        merged.extend(std::iter::from_fn(|| markers.next_if(precedes)).map(|marker| marker.entry));
        merged.push(version.entry);
    }
    merged.extend(markers.map(|marker| marker.entry));
    merged
}

/// Locks and their delete markers alternate, unless one of the two has expired.
fn pair_locks(newest_first: Vec<BucketEntry>) -> Vec<(ListedVersion, Option<Time>)> {
    let (locks, markers) = separate(newest_first);
    let mut markers = markers.iter().map(|marker| marker.entry.time).peekable();
    let mut paired = Vec::new();
    for (index, lock) in locks.iter().enumerate() {
        let next_taken = locks.get(index + 1).map(|next| next.entry.time);
        while markers.next_if(|released| *released < lock.entry.time).is_some() {}
        let released = markers.next_if(|released| !lock.is_latest && next_taken.is_none_or(|next| *released <= next));
        paired.push((lock.entry.clone(), released));
    }
    paired
}

pub fn read_file(path: &Path, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
    let read_start = |limit| {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    };
    limit.map_or_else(|| std::fs::read(path), read_start).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => ReadError::Missing,
        std::io::ErrorKind::PermissionDenied => ReadError::Denied(format!("{}: {error}", path.display())),
        _ => ReadError::Failed(format!("{}: {error}", path.display())),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ids with their seconds, newest first. Those that start with `x` are delete markers.
    fn listed(entries: &[(&str, i64)], latest: &str) -> Vec<BucketEntry> {
        let listed = |&(id, seconds): &(&str, i64)| {
            let (time, time_basis, is_delete_marker) = (Time(seconds * 1000), TimeBasis::Bucket, id.starts_with('x'));
            let entry =
                ListedVersion { id: id.into(), time, time_basis, etag: String::new(), size: 0, is_delete_marker };
            BucketEntry { entry, is_latest: id == latest }
        };
        entries.iter().map(listed).collect()
    }

    fn order(entries: &[(&str, i64)], latest: &str, interleaved: bool) -> String {
        in_order(listed(entries, latest), interleaved).into_iter().map(|entry| entry.id).collect()
    }

    #[test]
    fn the_listings_order_outranks_the_times() {
        assert_eq!(order(&[("c", 5), ("x", 5), ("b", 5), ("a", 5)], "c", true), "abxc");
        assert_eq!(order(&[("c", 9), ("b", 3), ("a", 4)], "c", true), "abc");
        assert_eq!(order(&[("x", 9), ("b", 3), ("a", 4)], "x", true), "abx");
    }

    #[test]
    fn markers_listed_apart_are_merged_by_time_and_by_which_is_latest() {
        assert_eq!(order(&[("b", 5), ("a", 1), ("x", 5)], "b", false), "axb");
        assert_eq!(order(&[("b", 5), ("a", 1), ("x", 5)], "x", false), "abx");
        assert_eq!(order(&[("a", 1), ("b", 3), ("c", 4), ("x", 2)], "c", false), "axbc");
    }

    #[test]
    fn a_lock_is_paired_with_its_own_release() {
        let locks = listed(&[("held", 9), ("x", 9), ("c", 7), ("b", 5), ("x", 5), ("a", 5), ("x", 1)], "held");
        let released: Vec<_> = pair_locks(locks).into_iter().map(|(_, time)| time.map(|time| time.0 / 1000)).collect();
        assert_eq!(released, [Some(5), None, Some(9), None]);
    }
}
