//! Records a lock file's history, and chooses which locks are worth a download.

use std::borrow::Cow;

use anyhow::Result;

use crate::sorting::Sorting;
use crate::source::{Keeping, Listed, ListedLock, ListedVersion};
use crate::store::{Lock, State, Store, Version};
use crate::time::{Period, SECOND};
use crate::tolerances::{CLOCK_SKEW, LONGEST_RUN};

/// Up to this many locks, and four more for each version, all are read: they show the runs that wrote nothing.
const FEW: usize = 50;

/// The locks to read, each with its index in the listing, and whether anything about the locks is new. `is_whole` says
/// that the listing has every lock that the state has now.
pub fn record(
    store: &Store,
    state: &State,
    listed: &Listed,
    is_whole: bool,
    versions: &[Version],
    period: Period,
) -> Result<(Vec<(Lock, usize)>, bool)> {
    let mut locks = store.locks(state.row)?;
    let (mut unread, mut is_new) = (Vec::new(), false);
    if is_whole
        && let Some(last) = locks.last_mut()
        && last.released.is_none()
        && !is_listed(last, listed)
    {
        // A source that keeps no history forgets a lock as it is released. It is known only to have lasted until it was seen.
        last.released = Some(state.last_ingest.unwrap_or(last.taken).clamp(last.taken, last.taken + LONGEST_RUN));
        store.update_lock(&state.url, last)?;
        is_new = true;
    }
    let newest_row = locks.last().map(|lock| lock.row);
    locks.order_by(|a, b| a.version_id.cmp(&b.version_id));
    for (index, ListedLock { entry, released, info }) in listed.locks.iter().enumerate() {
        let from_its_id = &locks[locks.partition_point(|lock| lock.version_id < entry.id)..];
        let mut namesakes = from_its_id.iter().take_while(|lock| lock.version_id == entry.id);
        let mut lock = match namesakes.find(|lock| is_same(lock, entry)) {
            Some(lock) => Cow::Borrowed(lock),
            None if period.overlaps(Some(entry.time), *released) => {
                is_new = true;
                Cow::Owned(store.add_lock(state.row, &entry.id, entry.time, *released)?)
            }
            None => continue,
        };
        // A release that was assumed above, when one listing lacked the lock, gives way to what the source says.
        let is_held = is_whole && released.is_none() && Some(lock.row) == newest_row && index + 1 == listed.locks.len();
        let release = if is_held { None } else { lock.released.max(*released) };
        let learns_release = release != lock.released;
        let learns_holder = lock.info.is_none() && info.is_some();
        if learns_release || learns_holder {
            let changed = lock.to_mut();
            changed.released = release;
            changed.info = changed.info.take().or_else(|| info.clone());
            store.update_lock(&state.url, changed)?;
            is_new = true;
        }
        unread.extend(lock.info.is_none().then(|| (lock.into_owned(), index)));
    }
    if listed.locks.len() > FEW + 4 * versions.len() {
        let mut writes: Vec<_> = versions.iter().map(|version| version.time).collect();
        let mut evidence = store.evidence_times(state.row)?;
        writes.order();
        evidence.order();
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

/// Locks that overwrite each other share an id.
fn is_same(lock: &Lock, entry: &ListedVersion) -> bool {
    let is_same_time = lock.taken.whole_seconds() == entry.time.whole_seconds();
    lock.version_id == entry.id && (entry.keeping != Keeping::UntilOverwritten || is_same_time)
}

fn is_listed(lock: &Lock, listed: &Listed) -> bool {
    listed.locks.iter().any(|other| is_same(lock, &other.entry))
}
