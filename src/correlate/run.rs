//! One Terraform command, as far as its lock, its versions and its evidence show it.

use std::rc::Rc;

use super::position::{Position, RunIndex};
use super::recorded::Recorded;
use crate::evidence::{Outcome, Piece, Provenance};
use crate::store::{Lock, StoredPiece};
use crate::terraform::{Address, Operation};
use crate::time::Time;

#[derive(Clone, Default)]
pub struct Run {
    /// By the bucket's clock.
    pub started: Time,
    pub ended: Time,
    pub lock: Option<Lock>,
    /// The version that was current when it began.
    pub base: Option<Position>,
    pub wrote: Vec<Position>,
    pub log: Option<Rc<StoredPiece>>,
    /// The plan that it made.
    pub plan: Option<Rc<StoredPiece>>,
    /// The earlier run whose saved plan it applied.
    pub applies: Option<RunIndex>,
    /// What to add to a time in its log to get the bucket's.
    pub skew: i64,
    /// Placed by its content alone, so that its time is only that of its base.
    pub is_undated: bool,
    pub provenance: Provenance,
}

impl Run {
    /// Who held its lock, or else who started its job.
    pub fn actor(&self) -> Option<&str> {
        self.lock.as_ref().and_then(Lock::who).or(self.provenance.triggered_by.as_deref())
    }

    pub fn operation(&self) -> Option<&Operation> {
        if let Some(operation) = self.lock.as_ref().and_then(Lock::operation) {
            Some(operation)
        } else if self.log().is_some_and(|log| log.applied) {
            Some(&Operation::Apply)
        } else if self.has_evidence() {
            Some(&Operation::Plan)
        } else {
            None
        }
    }

    pub fn is(&self, operation: Operation) -> bool {
        self.operation() == Some(&operation)
    }

    /// Whether it can have changed anything real.
    pub fn may_apply(&self) -> bool {
        self.operation().is_none_or(|operation| *operation == Operation::Apply)
    }

    pub fn log(&self) -> Option<&Piece> {
        self.log.as_ref().map(|stored| &stored.piece)
    }

    /// The log of an apply that went on to its end, and so names every resource that it touched.
    pub fn whole_log(&self) -> Option<&Piece> {
        self.log().filter(|log| log.applied && log.outcome != Outcome::CutShort && log.fragment_of.is_none())
    }

    /// What it imported. A `-json` log names only what was to be imported, so the apply must have succeeded.
    pub fn imports(&self) -> Vec<&Address> {
        let log = self.log().filter(|log| log.applied && log.outcome == Outcome::Succeeded);
        log.into_iter().flat_map(|log| &log.imports).collect()
    }

    pub fn has_failed(&self) -> bool {
        self.pieces().any(|stored| stored.piece.outcome == Outcome::Failed)
    }

    pub fn refreshed(&self, address: &Address) -> bool {
        self.log().is_some_and(|log| log.refreshed(address))
    }

    /// The version that was current when it finished.
    pub fn after(&self) -> Option<Position> {
        self.wrote.last().copied().or(self.base)
    }

    /// Whether the history is sure to show everything that the run wrote.
    pub fn is_wholly_recorded(&self, recorded: Recorded) -> bool {
        let Some((base, after)) = self.base.zip(self.after()) else { return false };
        let next = recorded.after(after);
        // A log can be newer than the last ingest, and a version that it wrote can have expired.
        let is_over = match &self.lock {
            _ if next.is_some() => true,
            Some(lock) => lock.released.is_some(),
            None => !self.wrote.is_empty(),
        };
        let is_whole = recorded.versions[base.0..=after.0].iter().all(|version| version.is_readable())
            && self.wrote.iter().all(|at| !recorded.versions[*at].after_gap)
            && next.is_none_or(|next| !next.is_readable() || !next.after_gap);
        is_over && is_whole && !self.is_undated
    }

    /// Its plan and then its log.
    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = &Rc<StoredPiece>> {
        [&self.plan, &self.log].into_iter().flatten()
    }

    pub fn has_evidence(&self) -> bool {
        self.plan.is_some() || self.log.is_some()
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.pieces().map(|stored| stored.file.name.as_str())
    }
}

pub(super) fn in_order(runs: &mut [Run]) {
    runs.sort_by_key(|run| (run.after(), run.wrote.is_empty(), run.started));
}
