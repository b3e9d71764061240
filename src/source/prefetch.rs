//! Runs downloads ahead on several threads, and hands back their results in order within a memory budget.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// Bytes being downloaded or waiting their turn. One larger version is let through alone.
const BUDGET: u64 = 32 << 20;
/// Few threads mean files, which arrive too quickly to need that much.
const BUDGET_PER_THREAD: u64 = 8 << 20;
/// Running further ahead with small versions only pushes them out of the processor's cache.
const AHEAD_PER_THREAD: usize = 16;

struct Pending<R> {
    started: usize,
    taken: usize,
    bytes: u64,
    done: HashMap<usize, R>,
    stopped: bool,
}

pub struct Prefetched<'a, R> {
    sizes: &'a [u64],
    /// How many results may be ahead of the consumer.
    reach: usize,
    budget: u64,
    progress: Mutex<Pending<R>>,
    room: Condvar,
    arrival: Condvar,
}

/// Calls `fetch` for each index of `sizes` while `consume` takes the results.
pub fn prefetch<R: Send, T>(
    sizes: &[u64],
    threads: usize,
    fetch: impl Fn(usize) -> R + Sync,
    consume: impl FnOnce(&Prefetched<R>) -> T,
) -> T {
    let progress = Mutex::new(Pending { started: 0, taken: 0, bytes: 0, done: HashMap::new(), stopped: false });
    let queue = Prefetched {
        sizes,
        reach: threads.max(1) * AHEAD_PER_THREAD,
        budget: BUDGET.min(threads.max(1) as u64 * BUDGET_PER_THREAD),
        progress,
        room: Condvar::new(),
        arrival: Condvar::new(),
    };
    std::thread::scope(|scope| {
        for _ in 0..threads.max(1).min(sizes.len()) {
            scope.spawn(|| queue.work(&fetch));
        }
        let _stop = StopOnDrop(&queue);
        consume(&queue)
    })
}

/// Stops the workers when the consumer leaves, so that none waits for room for ever.
struct StopOnDrop<'a, R>(&'a Prefetched<'a, R>);

impl<R> Drop for StopOnDrop<'_, R> {
    fn drop(&mut self) {
        self.0.lock().stopped = true;
        self.0.room.notify_all();
    }
}

impl<R> Prefetched<'_, R> {
    fn lock(&self) -> MutexGuard<'_, Pending<R>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn work(&self, fetch: impl Fn(usize) -> R) {
        loop {
            let is_full = |progress: &mut Pending<R>| {
                let next = self.sizes.get(progress.started);
                !progress.stopped
                    && (progress.started - progress.taken >= self.reach
                        || (progress.bytes > 0
                            && next.is_some_and(|size| progress.bytes + size.min(&self.budget) > self.budget)))
            };
            let mut progress = self.room.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
            let index = progress.started;
            let Some(size) = self.sizes.get(index).filter(|_| !progress.stopped) else { return self.room.notify_one() };
            (progress.started, progress.bytes) = (index + 1, progress.bytes + size.min(&self.budget));
            let has_room = !is_full(&mut progress);
            drop(progress);
            if has_room {
                self.room.notify_one();
            }
            let result = fetch(index);
            let mut progress = self.lock();
            progress.done.insert(index, result);
            if index == progress.taken {
                self.arrival.notify_one();
            }
        }
    }

    /// The next result, unless it takes longer than `patience`.
    pub fn next_within(&self, patience: Duration) -> Option<R> {
        let is_waiting = |progress: &mut Pending<R>| !progress.done.contains_key(&progress.taken);
        let (mut progress, _) =
            self.arrival.wait_timeout_while(self.lock(), patience, is_waiting).unwrap_or_else(PoisonError::into_inner);
        let index = progress.taken;
        let result = progress.done.remove(&index)?;
        (progress.taken, progress.bytes) = (index + 1, progress.bytes - self.sizes[index].min(self.budget));
        self.room.notify_one();
        Some(result)
    }

    pub fn next(&self) -> R {
        loop {
            if let Some(result) = self.next_within(Duration::from_secs(60)) {
                return result;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn results_come_in_order_whatever_their_size() {
        let sizes: Vec<u64> = (0..200).map(|index| [0, 1, BUDGET / 3, BUDGET * 2][index % 4]).collect();
        let results: Vec<usize> =
            prefetch(&sizes, 8, |index| index, |queue| sizes.iter().map(|_| queue.next()).collect());
        assert_eq!(results, (0..200).collect::<Vec<_>>());
    }

    #[test]
    fn no_more_is_fetched_ahead_than_the_budget_holds() {
        let fetched = AtomicUsize::new(0);
        let fetch = |_| fetched.fetch_add(1, Ordering::Relaxed);
        prefetch(&[BUDGET / 2; 50], 8, fetch, |queue| {
            queue.next();
            std::thread::sleep(Duration::from_millis(20));
        });
        assert!((1..=3).contains(&fetched.into_inner()));
    }
}
