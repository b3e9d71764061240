//! Records a lock file's history, and chooses which locks are worth a download.

use anyhow::Result;
use foldhash::HashMap;

use crate::source::{Keeping, Listed, ListedLock};
use crate::store::{Lock, State, Store, Version};
use crate::time::{Period, SECOND};
use crate::tolerances::CLOCK_SKEW;

/// Up to this many locks, and four more for each version, all are read: they show the runs that wrote nothing.
const FEW: usize = 50;

/// The locks to read, each with its index in the listing, and whether anything about the locks is new.
pub fn record(
    store: &Store,
    state: &State,
    listed: &Listed,
    versions: &[Version],
    period: Period,
) -> Result<(Vec<(Lock, usize)>, bool)> {
    let mut stored: HashMap<String, Vec<Lock>> = HashMap::default();
    if !listed.locks.is_empty() {
        for lock in store.locks(state.row)? {
            stored.entry(lock.version_id.clone()).or_default().push(lock);
        }
    }
    let (mut unread, mut is_new) = (Vec::new(), false);
    for (index, ListedLock { entry, released, info }) in listed.locks.iter().enumerate() {
        // Locks that overwrite each other share an id.
        let is_same = |lock: &&Lock| {
            entry.keeping != Keeping::UntilOverwritten || lock.taken.whole_seconds() == entry.time.whole_seconds()
        };
        let old = match stored.get(&entry.id).and_then(|namesakes| namesakes.iter().find(is_same)) {
            Some(lock) => lock.clone(),
            None if period.overlaps(Some(entry.time), *released) => {
                is_new = true;
                store.add_lock(state.row, &entry.id, entry.time, *released)?
            }
            None => continue,
        };
        let lock =
            Lock { released: old.released.or(*released), info: old.info.clone().or(info.clone()), ..old.clone() };
        if lock != old {
            store.update_lock(&state.url, &lock)?;
            is_new = true;
        }
        unread.extend(lock.info.is_none().then_some((lock, index)));
    }
    if listed.locks.len() > FEW + 4 * versions.len() {
        let mut writes: Vec<_> = versions.iter().map(|version| version.time).collect();
        let mut evidence = store.evidence_times(state.row)?;
        writes.sort_unstable();
        evidence.sort_unstable();
        unread.retain(|(lock, _)| {
            let touches = |times: &[_], slack: i64| {
                let first = times.get(times.partition_point(|time| *time < lock.taken - slack));
                first.is_some_and(|time| *time <= lock.released.unwrap_or(*time) + slack)
            };
            touches(&writes, 0) || touches(&evidence, CLOCK_SKEW + SECOND) || lock.released.is_none()
        });
    }
    Ok((unread, is_new))
}
