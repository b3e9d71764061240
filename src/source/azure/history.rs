//! How one blob's versions and snapshots become a state's versions and locks, with no download.
//!
//! The backend keeps its lock in the blob's metadata, and setting metadata makes a version. So a run leaves a version
//! when it locks, one for each write, and one when it unlocks. With `snapshot = true` it also leaves a snapshot before each
//! write, which has the old content and the lock of the run that replaces it.
//!
//! The items are put in order and cut into spans of equal content, and each span is one version of the state. What
//! stands at the start of a span and just before it says when it was written and by whom:
//!
//! - a version that carries the same lock as the item before is that holder's write, and one with no lock after another
//!   with none is a write that took no lock;
//! - anything after a snapshot with a lock was written by that holder, right after the snapshot;
//! - otherwise the write is gone or was never kept, and only a time by which it had happened is known.

use foldhash::HashSet;
use sha2::{Digest, Sha256};

use super::page::{BlobForm, BlobItem};
use crate::sorting::Sorting;
use crate::source::listing::{Claim, Keeping, ListedLock, ListedVersion, TimeBasis};
use crate::time::{SECOND, Time};
use crate::tolerances::{LONGEST_RUN, USUAL_RUN};

#[derive(Default)]
pub struct BlobHistory {
    pub entries: Vec<ListedVersion>,
    pub locks: Vec<ListedLock>,
    pub refuted_deletions: Vec<String>,
    /// For each entry's `etag`, a form of the blob that has that content.
    pub places: Vec<(String, BlobForm)>,
}

impl BlobItem {
    fn lock_id(&self) -> Option<&str> {
        self.lock.as_ref().map(|(id, _)| id.as_str())
    }

    fn is_version(&self) -> bool {
        matches!(self.form, BlobForm::Version(_))
    }

    fn is_snapshot(&self) -> bool {
        matches!(self.form, BlobForm::Snapshot(_))
    }

    fn deletion_id(&self) -> String {
        format!("deleted-{}", self.made.unwrap_or(self.modified).0)
    }

    /// When its content or its metadata was last set, at the latest.
    fn set_by(&self) -> Time {
        let end_of_second = self.modified + (SECOND - 1);
        match (&self.form, self.made) {
            (BlobForm::Version(_), Some(made)) => made.min(end_of_second),
            (_, Some(made)) => (made - 1).min(end_of_second),
            (_, None) => end_of_second,
        }
    }
}

/// Without checksums: a write keeps the metadata, so an item of the same size with another lock is no write.
fn has_same_content(a: &BlobItem, b: &BlobItem) -> bool {
    match (&a.md5, &b.md5) {
        _ if a.size != b.size => false,
        _ if a.size == 0 => true,
        (None, None) => a.etag == b.etag || a.lock_id() != b.lock_id(),
        (a, b) => a == b,
    }
}

pub fn fold(mut items: Vec<BlobItem>) -> BlobHistory {
    // A snapshot of a versioned blob makes a version with the same time, and comes just before it.
    items.order_by_cached_key(|item| match &item.form {
        BlobForm::Snapshot(id) => (item.is_current, item.made, id.clone(), 0),
        BlobForm::Version(id) => (item.is_current, item.made, id.clone(), 1),
        BlobForm::Base => (true, None, String::new(), 0),
    });
    drop_copied_locks(&mut items);
    let (locks, broken) = locks(&items);
    let mut history = BlobHistory { locks, ..BlobHistory::default() };
    let mut before: &[BlobItem] = &[];
    for span in items.chunk_by(has_same_content) {
        // To lock a state that does not exist, the backend creates an empty blob. Alone, it says that the state is gone.
        let is_made_by_locking = before.is_empty() && span[0].size == 0 && span.len() < items.len();
        if !is_made_by_locking {
            let mut entry = entry(span, before.last());
            if let Some(Claim::Lock(id) | Claim::LockBefore(id)) = &entry.claim
                && broken.contains(id)
            {
                entry.claim = Some(Claim::BrokenLock(id.clone()));
            }
            entry.time = history.entries.last().map_or(entry.time, |last| last.time.max(entry.time));
            let best =
                span.iter().min_by_key(|item| (item.is_archived, item.form == BlobForm::Base)).unwrap_or(&span[0]);
            history.places.push((entry.etag.clone(), best.form.clone()));
            history.entries.push(entry);
        }
        before = span;
    }
    if let Some(last) = items.last().filter(|last| !last.is_current && !history.entries.is_empty()) {
        let marker = ListedVersion::new(&last.deletion_id(), Time::now().max(last.set_by()), TimeBasis::AtOrBefore);
        history.entries.push(ListedVersion { is_delete_marker: true, keeping: Keeping::Inferred, ..marker });
    }
    for pair in items.windows(2).filter(|pair| follows_unbroken(&pair[0], &pair[1])) {
        history.refuted_deletions.push(pair[0].deletion_id());
    }
    history
}

/// Whether the blob cannot have been deleted in between: a run locked it, wrote it or unlocked it, or it kept a snapshot.
fn follows_unbroken(item: &BlobItem, next: &BlobItem) -> bool {
    if item.is_snapshot() {
        return next.form == BlobForm::Base || next.is_snapshot();
    }
    if item.lock_id() == next.lock_id() {
        return item.lock.is_some();
    }
    item.size > 0 && has_same_content(item, next)
}

/// An old version that is made current again brings its metadata with it, and so the lock of a run that is long over.
fn drop_copied_locks(items: &mut [BlobItem]) {
    let mut seen = HashSet::default();
    let (mut last_id, mut is_copied) = (None::<String>, false);
    for index in 0..items.len() {
        let id = items[index].lock_id().map(str::to_owned);
        if id != last_id {
            let is_seen = !seen.insert(id.clone());
            is_copied =
                is_seen || index.checked_sub(1).is_some_and(|before| is_old_copy(&items[index], &items[before]));
            last_id = id;
        }
        if is_copied {
            items[index].lock = None;
        }
    }
}

/// Locking does not change the content, and a new lock is not old.
fn is_old_copy(item: &BlobItem, previous: &BlobItem) -> bool {
    let created = item.lock.as_ref().and_then(|(_, info)| info.created);
    let is_old = created.is_none_or(|created| item.modified - created > USUAL_RUN);
    previous.is_version() && item.is_version() && !has_same_content(previous, item) && is_old
}

/// With the ids of those whose lease was broken by hand, where that shows.
fn locks(items: &[BlobItem]) -> (Vec<ListedLock>, HashSet<String>) {
    let (mut locks, mut broken, mut end) = (Vec::new(), HashSet::default(), 0);
    for held in items.chunk_by(|a, b| a.lock_id() == b.lock_id()) {
        end += held.len();
        let (first, last) = (&held[0], &held[held.len() - 1]);
        let Some((id, info)) = &first.lock else { continue };
        let taken = if first.is_version() { first.set_by() } else { first.modified };
        let released = match items.get(end) {
            // Snapshots do not show the unlocking, which follows a run's last write at once.
            Some(_) if last.is_snapshot() => last.made.filter(|made| *made - taken <= LONGEST_RUN),
            Some(next) if next.is_version() && next.lock.is_none() && has_same_content(last, next) => next.made,
            _ => None,
        };
        let is_held_now = last.is_current && !last.is_lease_free;
        if released.is_none() && !is_held_now && !last.is_snapshot() {
            broken.insert(id.clone());
        }
        let entry = ListedVersion::new(id, taken, TimeBasis::Bucket);
        locks.push(ListedLock { entry, released, info: Some(info.clone()) });
    }
    (locks, broken)
}

fn entry(span: &[BlobItem], previous: Option<&BlobItem>) -> ListedVersion {
    let first = &span[0];
    let previous_lock = previous.and_then(BlobItem::lock_id).map(str::to_owned);
    let shares_lock = first.lock.is_some() && first.lock_id() == previous_lock.as_deref();
    let (time, time_basis, claim) = match previous {
        Some(_) if first.is_version() && shares_lock => {
            (first.set_by(), TimeBasis::Bucket, previous_lock.map(Claim::Lock))
        }
        Some(previous) if previous.is_snapshot() && previous.lock.is_some() => {
            (previous.made.unwrap_or(previous.modified), TimeBasis::Bucket, previous_lock.map(Claim::LockBefore))
        }
        Some(previous)
            if first.is_version() && !previous.is_snapshot() && previous.lock.is_none() && first.lock.is_none() =>
        {
            (first.set_by(), TimeBasis::Bucket, None)
        }
        _ => (first.set_by(), TimeBasis::AtOrBefore, None),
    };
    let etag = first.md5.clone().unwrap_or_else(|| format!("{}-{}", first.size, first.etag));
    let id = match &first.form {
        BlobForm::Version(id) => id.clone(),
        // The current content has no id of Azure's until the next run takes its snapshot.
        BlobForm::Snapshot(_) | BlobForm::Base => hex::encode(&Sha256::digest(format!("{etag} {}", time.0))[..10]),
    };
    let keeping = if span.iter().any(BlobItem::is_version) {
        Keeping::AsVersion
    } else if span.iter().any(BlobItem::is_snapshot) {
        Keeping::AsCopy
    } else {
        Keeping::UntilOverwritten
    };
    let latest_time = first.set_by().max(time);
    ListedVersion { etag, size: first.size, latest_time, keeping, claim, ..ListedVersion::new(&id, time, time_basis) }
}
