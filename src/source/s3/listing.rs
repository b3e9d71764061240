//! How S3's listing of versions and delete markers becomes states with their locks.

use std::collections::BTreeMap;

use crate::source::listing::{Keeping, Listed, ListedLock, ListedVersion, TimeBasis};
use crate::time::Time;

const LOCK_SUFFIX: &str = ".tflock";
/// The id of an object that was written while versioning was off.
const UNVERSIONED_ID: &str = "null";

/// A delete marker, until it is given a size and an ETag.
pub fn entry(id: Option<&str>, time: Time) -> ListedVersion {
    let id = id.filter(|id| !id.is_empty()).unwrap_or(UNVERSIONED_ID);
    let keeping = if id == UNVERSIONED_ID { Keeping::UntilOverwritten } else { Keeping::AsVersion };
    ListedVersion { keeping, is_delete_marker: true, ..ListedVersion::new(id, time, TimeBasis::Bucket) }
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
            let (url, lock_key) = (format!("{url_prefix}{key}"), format!("{key}{LOCK_SUFFIX}"));
            let locks = pair_locks(self.0.remove(&lock_key).unwrap_or_default());
            let is_overwritten = entries.last().is_some_and(|entry| entry.keeping == Keeping::UntilOverwritten);
            let warning = is_overwritten.then(|| {
                format!(
                    "{url} was written without versioning, so each ingest keeps one snapshot and writes between \
                     ingests are lost; turn on the bucket's versioning"
                )
            });
            let is_certain = key.ends_with(".tfstate") || !locks.is_empty();
            Listed { url, key, entries, lock_key, locks, is_certain, warning, ..Listed::default() }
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
fn pair_locks(newest_first: Vec<BucketEntry>) -> Vec<ListedLock> {
    let (locks, markers) = separate(newest_first);
    let mut markers = markers.iter().map(|marker| marker.entry.time).peekable();
    let mut paired = Vec::new();
    for (index, lock) in locks.iter().enumerate() {
        let next_taken = locks.get(index + 1).map(|next| next.entry.time);
        while markers.next_if(|released| *released < lock.entry.time).is_some() {}
        let released = markers.next_if(|released| !lock.is_latest && next_taken.is_none_or(|next| *released <= next));
        paired.push(ListedLock { entry: lock.entry.clone(), released, info: None });
    }
    paired
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ids with their seconds, newest first. Those that start with `x` are delete markers.
    fn listed(entries: &[(&str, i64)], latest: &str) -> Vec<BucketEntry> {
        let listed = |&(id, seconds): &(&str, i64)| {
            let entry =
                ListedVersion { is_delete_marker: id.starts_with('x'), ..entry(Some(id), Time(seconds * 1000)) };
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
        let released: Vec<_> =
            pair_locks(locks).into_iter().map(|lock| lock.released.map(|time| time.0 / 1000)).collect();
        assert_eq!(released, [Some(5), None, Some(9), None]);
    }
}
