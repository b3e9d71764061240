//! How a listing of generations becomes states with their locks.
//!
//! Cloud Storage has no delete markers. Each generation says when it stopped being live, which is when the next one was
//! made if it was overwritten. So one that ended well before the next began was deleted, unless a run held the lock then:
//! a run overwrites and never deletes, so the generation that it wrote is gone from the bucket.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::sorting::Sorting;
use crate::source::listing::{Keeping, Listed, ListedLock, ListedVersion, TimeBasis};
use crate::time::Time;
use crate::tolerances::ROUNDING;

pub const STATE_SUFFIX: &str = ".tfstate";
pub const LOCK_SUFFIX: &str = ".tflock";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    pub name: String,
    pub generation: String,
    size: String,
    time_created: Time,
    time_deleted: Option<Time>,
    /// Missing for an object under a customer's key, and for one that was composed of parts.
    md5_hash: Option<String>,
}

impl Generation {
    fn deletion_id(&self) -> String {
        format!("deleted-{}", self.generation)
    }

    fn is_overwritten_by(&self, next: &Self) -> bool {
        self.time_deleted.is_some_and(|ended| next.time_created - ended <= ROUNDING)
    }

    fn entry(&self) -> ListedVersion {
        let md5 = self.md5_hash.as_ref().and_then(|hash| BASE64_STANDARD.decode(hash).ok());
        ListedVersion {
            etag: md5.map(hex::encode).unwrap_or_default(),
            size: self.size.parse().unwrap_or(0),
            ..ListedVersion::new(&self.generation, self.time_created, TimeBasis::Bucket)
        }
    }
}

#[derive(Default)]
pub struct Generations(BTreeMap<String, Vec<Generation>>);

impl Generations {
    pub fn push(&mut self, generation: Generation) {
        self.0.entry(generation.name.clone()).or_default().push(generation);
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The keys that `wanted` accepts.
    pub fn into_keys(mut self, url_prefix: &str, wanted: impl Fn(&str) -> bool) -> Vec<Listed> {
        let is_wanted = |key: &&str| !key.ends_with(LOCK_SUFFIX) && !key.ends_with('/') && wanted(key);
        let keys: Vec<String> = self.keys().filter(is_wanted).map(str::to_owned).collect();
        let mut all = Vec::new();
        for key in keys {
            let stem = key.strip_suffix(STATE_SUFFIX);
            let lock_key = stem.map(|stem| format!("{stem}{LOCK_SUFFIX}")).unwrap_or_default();
            let (generations, locks) = (self.take(&key), self.take(&lock_key));
            let url = format!("{url_prefix}{key}");
            let (mut entries, is_certain) = (entries(&generations, &locks), stem.is_some());
            let mut warning = None;
            if let Some(live) = entries.last_mut().filter(|last| !last.is_delete_marker) {
                // With versioning on, its write left the generation before it, or its run left a lock.
                let has_ended_since =
                    |old: &Generation| old.time_deleted.is_some_and(|ended| ended >= live.time - ROUNDING);
                if !generations.iter().chain(&locks).any(has_ended_since) {
                    live.keeping = Keeping::UntilOverwritten;
                    warning = Some(format!(
                        "the last write of {url} left no older generation and no lock history. If the bucket's Object \
                         Versioning is off, each ingest keeps one snapshot and writes between ingests are lost; turn it on"
                    ));
                }
            }
            let listed =
                |lock: &Generation| ListedLock { entry: lock.entry(), released: lock.time_deleted, info: None };
            let overwritten = generations.windows(2).filter(|pair| pair[0].is_overwritten_by(&pair[1]));
            all.push(Listed {
                url,
                key,
                entries,
                refuted_deletions: overwritten.map(|pair| pair[0].deletion_id()).collect(),
                lock_key,
                locks: locks.iter().map(listed).collect(),
                is_certain,
                warning,
            });
        }
        all
    }

    /// Oldest first. Generations are promised to be unique, and not to rise.
    fn take(&mut self, key: &str) -> Vec<Generation> {
        let mut generations = self.0.remove(key).unwrap_or_default();
        generations.order_by_key(|one| (one.time_created, one.generation.parse::<u64>().ok()));
        generations
    }
}

fn entries(generations: &[Generation], locks: &[Generation]) -> Vec<ListedVersion> {
    let was_locked = |time: Time| {
        let last = locks[..locks.partition_point(|lock| lock.time_created <= time)].last();
        last.is_some_and(|lock| lock.time_deleted.is_some_and(|released| time <= released))
    };
    let mut entries = Vec::new();
    for (index, generation) in generations.iter().enumerate() {
        entries.push(generation.entry());
        let Some(ended) = generation.time_deleted else { continue };
        let (time, time_basis) = match generations.get(index + 1) {
            Some(next) if generation.is_overwritten_by(next) || was_locked(ended) => continue,
            None if was_locked(ended) => (Time::now().max(ended), TimeBasis::AtOrBefore),
            _ => (ended, TimeBasis::Bucket),
        };
        let marker = ListedVersion::new(&generation.deletion_id(), time, time_basis);
        entries.push(ListedVersion { is_delete_marker: true, keeping: Keeping::Inferred, ..marker });
    }
    entries
}
