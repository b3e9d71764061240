//! One Terraform command, as far as its lock, its versions, its calls and its evidence show it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::recorded::Recorded;
use crate::evidence::{Event, Outcome, Piece, Provenance};
use crate::sorting::Sorting;
use crate::store::{Lock, Position, StoredPiece};
use crate::terraform::{Address, Operation};
use crate::time::{Time, Window};
use crate::tolerances::{CLOCK_SKEW, LONGEST_RUN, QUIET, ROUNDING, USUAL_RUN, pace};

/// A run's place in the order of a state's runs, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunIndex(pub usize);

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
    pub calls: CallsOfRun,
    /// It has no lock to say that it has ended, and has made calls whose result it may yet save.
    pub may_be_under_way: bool,
}

/// What CloudTrail says of a run that has no lock.
#[derive(Clone, Default)]
pub enum CallsOfRun {
    #[default]
    NotLookedFor,
    /// None were found, which does not prove that there were none.
    Unmatched,
    /// It changed nothing in AWS: it was a refresh, or an edit of the state.
    None,
    Own(OwnCalls),
}

#[derive(Clone, Default)]
pub struct OwnCalls {
    pub events: Vec<Rc<Event>>,
    /// The resources that they are about.
    pub addresses: BTreeSet<Address>,
    /// CloudTrail has every call of the run's time.
    pub is_whole: bool,
    /// The principal behind each name under which they were made.
    pub callers: BTreeMap<String, String>,
    /// One of its versions came so long after its calls that a later run may have written it.
    pub is_doubtful: bool,
}

impl OwnCalls {
    /// The name and principal of its caller, if there is just one and no doubt.
    pub fn sure_caller(&self) -> Option<(&String, &String)> {
        self.callers.first_key_value().filter(|_| self.callers.len() == 1 && !self.is_doubtful)
    }
}

impl Run {
    /// Who held its lock, or else who started its job, or else whose credentials it used.
    pub fn actor(&self) -> Option<&str> {
        let caller = || Some(self.own_calls()?.sure_caller()?.0.as_str());
        self.lock.as_ref().and_then(Lock::who).or(self.provenance.triggered_by.as_deref()).or_else(caller)
    }

    pub fn own_calls(&self) -> Option<&OwnCalls> {
        match &self.calls {
            CallsOfRun::Own(own) => Some(own),
            _ => None,
        }
    }

    /// How long after its last sign of life it can still have written a version.
    pub fn longest_silence(&self) -> i64 {
        let calls = self.own_calls().into_iter().flat_map(|own| &own.events);
        calls.map(|event| pace::of(&event.service).longest).max().unwrap_or(LONGEST_RUN)
    }

    /// Whether CloudTrail shows each call that it made to AWS, if it made any.
    pub fn has_only_known_calls(&self) -> bool {
        matches!(self.calls, CallsOfRun::None) || self.own_calls().is_some_and(|own| own.is_whole)
    }

    /// Whether its log or its calls show that it set about changing the resource.
    pub fn has_tried_to_change(&self, address: &Address) -> bool {
        let has_step = self.log().is_some_and(|log| log.steps.iter().any(|step| step.address == *address));
        has_step || self.own_calls().is_some_and(|own| own.addresses.contains(address))
    }

    /// Makes one run of this one and the next. At most one of them has a log.
    pub(super) fn absorb(&mut self, mut later: Self) {
        self.wrote.append(&mut later.wrote);
        self.started = self.started.min(later.started);
        self.ended = self.ended.max(later.ended);
        if later.log.is_some() {
            (self.log, self.skew) = (later.log, later.skew);
        }
    }

    /// When it was surely under way. A lock that was never released lasts until the `next` run.
    pub fn known_span(&self, next: Option<&Self>) -> Window {
        if self.lock.as_ref().is_none_or(|lock| lock.released.is_some()) {
            return Window::between(self.started, self.ended);
        }
        let next_start = next.map(|next| next.started - ROUNDING);
        let limit = self.started + LONGEST_RUN;
        Window::between(self.started, next_start.unwrap_or(limit).min(limit).max(self.ended))
    }

    /// When a run with no lock can have been under way.
    pub fn possible_span(&self) -> Window {
        let (started, ended) = (self.started, self.ended);
        match (self.log(), self.wrote.is_empty()) {
            (None, _) if self.own_calls().is_some() => Window::between(started - QUIET, ended),
            (None, _) => Window::between(started - LONGEST_RUN, ended),
            (Some(log), true) if log.ended.is_none() => {
                Window::between(started - CLOCK_SKEW, ended.max(started + USUAL_RUN))
            }
            (Some(_), true) => Window::between(started - CLOCK_SKEW, ended + CLOCK_SKEW),
            (Some(log), false) if log.started.is_none() && started == ended => {
                Window::between(started - LONGEST_RUN, ended)
            }
            (Some(_), false) => Window::between(started - ROUNDING, ended),
        }
    }

    pub fn operation(&self) -> Option<&Operation> {
        if let Some(operation) = self.lock.as_ref().and_then(Lock::operation) {
            Some(operation)
        } else if self.log().is_some_and(|log| log.applied) || self.own_calls().is_some() {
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
            _ if next.is_some() && !self.may_be_under_way => true,
            Some(lock) => lock.released.is_some(),
            None if self.own_calls().is_some() => !self.may_be_under_way && (recorded.is_ingested_until)(self.ended),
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
    runs.order_by_key(|run| (run.after(), run.wrote.is_empty(), run.started));
}
