//! Takes one source's downloads in turn, commits while it waits, and gives up on what keeps failing.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::fetch::Fetched;
use crate::source::{Prefetched, ReadError};
use crate::store::Store;
use crate::terraform::LockInfo;

const COMMIT_EVERY: Duration = Duration::from_millis(500);
/// A transaction is not kept open for a download that takes longer than this.
const PATIENCE: Duration = Duration::from_millis(20);
/// After this many of a state's downloads in a row have failed every retry, the rest wait for the next run.
const STATE_FAILURES: usize = 20;
/// More than one state can cause, so the source is down.
const SOURCE_FAILURES: usize = 3 * STATE_FAILURES;

pub enum Arrived {
    Version(Fetched),
    Lock(Result<LockInfo, ReadError>),
}

pub struct Intake<'a> {
    store: &'a Store,
    queue: &'a Prefetched<'a, Option<Arrived>>,
    /// Tells the download threads to pass over everything before this index.
    first_wanted: &'a AtomicUsize,
    progress: &'a dyn Fn(usize),
    taken: usize,
    /// The index after the current state's last download.
    state_end: usize,
    state_failures: usize,
    source_failures: usize,
    committed: Instant,
    /// Why the source was given up.
    pub stopped: Option<ReadError>,
}

impl<'a> Intake<'a> {
    pub fn new(
        store: &'a Store,
        queue: &'a Prefetched<'a, Option<Arrived>>,
        first_wanted: &'a AtomicUsize,
        progress: &'a dyn Fn(usize),
    ) -> Self {
        Self {
            store,
            queue,
            first_wanted,
            progress,
            taken: 0,
            state_end: 0,
            state_failures: 0,
            source_failures: 0,
            committed: Instant::now(),
            stopped: None,
        }
    }

    /// The caller must then ask for every one of the `downloads`.
    pub fn start_state(&mut self, downloads: usize) {
        (self.state_end, self.state_failures) = (self.taken + downloads, 0);
    }

    /// The next download, unless it was given up. Called inside a transaction; `flush` precedes each commit.
    pub fn next(&mut self, flush: impl FnOnce() -> Result<()>) -> Result<Option<Arrived>> {
        if self.stopped.is_some() {
            return Ok(None);
        }
        let is_due = self.committed.elapsed() > COMMIT_EVERY;
        let arrived = match if is_due { None } else { self.queue.next_within(PATIENCE) } {
            Some(arrived) => arrived,
            None => {
                flush()?;
                self.store.commit()?;
                let arrived = self.queue.next();
                self.store.begin()?;
                self.committed = Instant::now();
                arrived
            }
        };
        self.taken += 1;
        (self.progress)(self.taken);
        match &arrived {
            Some(Arrived::Version(Fetched::Failed(error)) | Arrived::Lock(Err(error))) => self.count_failure(error),
            Some(_) => (self.state_failures, self.source_failures) = (0, 0),
            None => {}
        }
        Ok(arrived.filter(|_| self.stopped.is_none()))
    }

    fn count_failure(&mut self, error: &ReadError) {
        if error.is_worth_a_retry() && self.state_failures < STATE_FAILURES {
            (self.state_failures, self.source_failures) = (self.state_failures + 1, self.source_failures + 1);
        }
        if self.source_failures >= SOURCE_FAILURES || matches!(error, ReadError::Fatal(_)) {
            self.stopped = Some(error.clone());
        } else if self.state_failures >= STATE_FAILURES {
            self.first_wanted.store(self.state_end, Ordering::Relaxed);
        }
    }
}
