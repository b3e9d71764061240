//! What questions need to know of a state's runs, so that none of them has to read plans, logs or calls again.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::managed_twice::later_managers;
use crate::correlate::{Run, RunIndex, Runs};
use crate::evidence::{Invocation, Outcome, Piece, Provenance};
use crate::history::{History, Place};
use crate::store::{Position, Review, Status, StoredPiece, Version};
use crate::terraform::{Address, Operation};
use crate::text::shorten;
use crate::time::{Time, Window};

const FAILURE_CHARS: usize = 600;
/// A run that refreshed less of its state had a `-target`.
const PERCENT_OF_A_WHOLE_REFRESH: usize = 90;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunRecord {
    /// Its place among the state's runs.
    pub number: usize,
    pub started: Time,
    pub ended: Time,
    /// The version that was current when it began.
    pub base: Option<Position>,
    pub wrote: Vec<Position>,
    pub operation: Option<Operation>,
    pub actor: Option<String>,
    /// The actor is only known by the credentials of its calls.
    #[serde(skip_serializing_if = "is_default")]
    pub is_by_credentials: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub provenance: Provenance,
    /// What its CI system said of approvals, if that was asked and answered.
    #[serde(skip_serializing_if = "is_default")]
    pub review: Option<Review>,
    /// Its commit was given by a flag, beside which an approver could have been.
    #[serde(skip_serializing_if = "is_default")]
    pub is_commit_given: bool,
    /// The names of its plan and its log.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub log: Option<LogState>,
    /// By its log, or else its plan.
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub has_failed: bool,
    /// Its first error.
    #[serde(skip_serializing_if = "is_default")]
    pub failure: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub has_unfinished_step: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub unread_lines: usize,
    #[serde(skip_serializing_if = "is_default")]
    pub imports: Vec<Address>,
    #[serde(skip_serializing_if = "is_default")]
    pub invocations: Vec<Invocation>,
    /// What it set about changing.
    #[serde(skip_serializing_if = "is_default")]
    pub tried: BTreeSet<Address>,
    /// What else its plan would have changed, or found changed.
    #[serde(skip_serializing_if = "is_default")]
    pub mentioned: BTreeSet<Address>,
    /// What its log shows as changed, and none of its versions does.
    #[serde(skip_serializing_if = "is_default")]
    pub unrecorded: BTreeSet<Address>,
    /// The names of its calls, if nothing else shows the run.
    #[serde(skip_serializing_if = "is_default")]
    pub only_calls: BTreeSet<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub may_be_under_way: bool,
}

/// How much of its run a log shows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LogState {
    Whole,
    /// It is mixed with other commands' output.
    Mixed,
    /// It is an apply's, and stops before the end.
    CutShort,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl RunRecord {
    pub(super) fn new(history: &History, runs: &Runs, index: RunIndex) -> Result<Self> {
        let run = &runs[index];
        let pieces = || run.pieces().map(|stored| &stored.piece);
        let tried: BTreeSet<Address> = runs.steps_of(index).into_iter().collect();
        let deltas = pieces().flat_map(|piece| piece.planned.iter().chain(&piece.drift));
        let calls = run.own_calls().filter(|_| run.wrote.is_empty() && run.log.is_none());
        let failure = pieces().rev().find_map(|piece| piece.failures.first());
        Ok(Self {
            number: index.0,
            started: start_of(run),
            ended: run.ended,
            base: run.base,
            wrote: run.wrote.clone(),
            operation: run.operation().cloned(),
            actor: run.actor().map(str::to_owned),
            is_by_credentials: run.actor().is_some() && run.lock.is_none() && run.provenance.triggered_by.is_none(),
            provenance: run.provenance.clone(),
            review: run.pieces().rev().find_map(|stored| stored.file.attribution.review.clone()),
            is_commit_given: run.pieces().any(|stored| stored.file.attribution.given.commit.is_some()),
            sources: run.sources().map(str::to_owned).collect(),
            log: run.log().map(log_state),
            outcome: pieces().next_back().map(|piece| piece.outcome),
            has_failed: run.has_failed(),
            failure: failure.map(|failure| shorten(&failure.gist(), FAILURE_CHARS).into_owned()),
            has_unfinished_step: run.log().is_some_and(Piece::has_unfinished_step),
            unread_lines: pieces().map(|piece| piece.unread.lines).sum(),
            invocations: run.log().map(|log| log.invocations.clone()).unwrap_or_default(),
            imports: run.imports().into_iter().cloned().collect(),
            mentioned: deltas
                .map(|delta| &delta.address)
                .filter(|address| !tried.contains(*address))
                .cloned()
                .collect(),
            tried,
            unrecorded: history.unrecorded_by(run)?,
            only_calls: calls.iter().flat_map(|own| &own.events).map(|event| event.name.clone()).collect(),
            may_be_under_way: run.may_be_under_way,
        })
    }

    /// Every run but a plan.
    pub fn can_change_something(&self) -> bool {
        !self.wrote.is_empty() || self.operation.as_ref().is_some_and(|operation| *operation != Operation::Plan)
    }

    pub fn lacks_log(&self) -> bool {
        self.can_change_something() && self.log.is_none()
    }

    /// Whether it can have changed anything real.
    pub fn may_apply(&self) -> bool {
        self.operation.as_ref().is_none_or(|operation| *operation == Operation::Apply)
    }

    /// Its first and last time, with those of its versions.
    pub(super) fn extent(&self, versions: &[Version]) -> (Time, Time) {
        let times = self.wrote.iter().map(|at| versions[*at].time).chain([self.started, self.ended]);
        (times.clone().min().unwrap_or(self.started), times.max().unwrap_or(self.ended))
    }
}

/// A burst of calls can begin with another state's run in the same session, so a log's own time is the better one.
pub(super) fn start_of(run: &Run) -> Time {
    let logged = run.log().and_then(|log| log.started).filter(|_| run.lock.is_none() && !run.is_undated);
    logged.map_or(run.started, |time| (time + run.skew).min(run.ended).max(run.started))
}

fn log_state(log: &Piece) -> LogState {
    if log.fragment_of.is_some() {
        LogState::Mixed
    } else if log.applied && log.outcome == Outcome::CutShort {
        LogState::CutShort
    } else {
        LogState::Whole
    }
}

/// What holds for a state as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Overview {
    pub last_apply: Option<Act>,
    /// When the last refresh ran whose result is known.
    pub reality_read: Option<Time>,
    /// The lock that was held at the last ingest.
    pub lock: Option<Act>,
    /// What the source gives now. `None` if there is no version.
    pub status: Option<Status>,
    pub is_under_way: bool,
    pub places: BTreeSet<Place>,
    /// Its plans and logs that fit no place in its history.
    pub unplaced: Vec<UnusedPiece>,
    /// The rows of the states that got an object of this one later, and so have the finding about it.
    pub later_managers: BTreeSet<i64>,
}

/// Somebody did something then.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Act {
    pub actor: Option<String>,
    pub since: Time,
}

impl Overview {
    pub(super) fn new(history: &History, runs: &Runs) -> Result<Self> {
        let act = |run: &Run, since| Act { actor: run.actor().map(str::to_owned), since };
        let has_written = |run: &Run| run.wrote.iter().any(|at| history.versions[*at].is_readable());
        let is_apply = |run: &&Run| run.is(Operation::Apply) || (run.operation().is_none() && has_written(run));
        let has_read_reality = |run: &&Run| {
            let resources = run.base.map_or(0, |base| history.versions[base].resources);
            let has_read_most = |piece: &Piece| {
                let refreshed = piece.mentions.values().filter(|mention| mention.refreshed).count();
                refreshed > 0 && refreshed * 100 >= resources * PERCENT_OF_A_WHOLE_REFRESH
            };
            // Of a plan's JSON, only one that tfhist made says what was refreshed.
            let is_whole_plan = |stored: &Rc<StoredPiece>| !stored.piece.stands_alone || has_read_most(&stored.piece);
            let has_refreshed = run.plan.as_ref().is_some_and(is_whole_plan) || run.log().is_some_and(has_read_most);
            !run.is_undated && (has_refreshed || (run.is(Operation::Refresh) && has_written(run)))
        };
        let last_locked = runs.all.iter().filter(|run| run.lock.is_some()).max_by_key(|run| run.started);
        let held = last_locked.filter(|run| run.lock.as_ref().is_some_and(|lock| lock.released.is_none()));
        let current = history.current().map_or(Status::Missing, |at| history.versions[at].status);
        Ok(Self {
            last_apply: runs.all.iter().rfind(is_apply).map(|run| act(run, run.ended)),
            reality_read: runs.all.iter().filter(has_read_reality).map(|run| run.started).max(),
            lock: held.map(|run| act(run, run.started)),
            status: history.versions.last().map(|_| current),
            is_under_way: runs.all.iter().any(|run| run.may_be_under_way),
            places: history.places()?,
            unplaced: runs.unplaced.iter().map(|stored| UnusedPiece::from(&**stored)).collect(),
            later_managers: later_managers(history)?,
        })
    }
}

/// A plan or log that belongs to no run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnusedPiece {
    pub name: String,
    pub when: Window,
    pub is_failed_apply: bool,
    pub unread_lines: usize,
    pub mentions: Vec<Address>,
}

impl From<&StoredPiece> for UnusedPiece {
    fn from(stored: &StoredPiece) -> Self {
        Self {
            name: stored.file.name.clone(),
            when: Window { earliest: stored.time(), latest: stored.piece.ended.or(stored.time()) },
            is_failed_apply: stored.piece.is_failed_apply(),
            unread_lines: stored.piece.unread.lines,
            mentions: stored.piece.mentions.keys().cloned().collect(),
        }
    }
}

/// One state's part of a coverage.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CoverageTally {
    pub versions: usize,
    pub versions_without_actor: usize,
    pub from: Option<Time>,
    pub to: Option<Time>,
    pub is_truncated: bool,
    pub gaps: usize,
    pub unreadable_versions: usize,
    pub runs: usize,
    pub runs_without_log: usize,
    pub plans: usize,
    pub unread_log_lines: usize,
    pub unfinished_logs: Vec<String>,
    /// Each with the time of its last call.
    pub runs_under_way: Vec<Act>,
}
