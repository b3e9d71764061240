//! A state's runs: each lock, each burst of calls and each write outside a lock, and each plan or log that fits none.

use std::ops::Index;
use std::rc::Rc;

use foldhash::HashMap;

use super::attribution::provenance_of;
use super::call_log::CallLog;
use super::recorded::Recorded;
use super::run::{CallsOfRun, Run, RunIndex, in_order};
use super::{from_calls, placement};
use crate::evidence::{Event, Outcome, Piece};
use crate::store::{Lock, Position, StoredPiece};
use crate::terraform::{Address, Operation};
use crate::time::Window;

pub struct Runs {
    /// Oldest first.
    pub all: Vec<Run>,
    /// Plans and logs of this state that fit no place in its history.
    pub unplaced: Vec<Rc<StoredPiece>>,
    of_version: Vec<RunIndex>,
    /// By the event's id. `None` for a call about this state's resources that was found to be none of its runs'.
    of_call: HashMap<String, Option<RunIndex>>,
}

impl Index<RunIndex> for Runs {
    type Output = Run;

    fn index(&self, index: RunIndex) -> &Run {
        &self.all[index.0]
    }
}

impl Runs {
    pub fn new(recorded: Recorded, locks: Vec<Lock>, pieces: Vec<StoredPiece>, calls: Option<&dyn CallLog>) -> Self {
        let mut all = from_history(recorded, locks);
        let unplaced = placement::place(recorded, &mut all, pieces);
        let strays = calls.map(|calls| from_calls::infer(recorded, &mut all, calls)).unwrap_or_default();
        placement::put_after_what_they_read(recorded, &mut all);
        let mut of_call: HashMap<String, Option<RunIndex>> = strays.into_iter().map(|id| (id, None)).collect();
        for index in 0..all.len() {
            all[index].applies = saved_plan_of(&all[index], &all[..index]);
            all[index].provenance = provenance_of(recorded, &all[index]);
        }
        let mut of_version = vec![RunIndex::default(); recorded.versions.len()];
        for (index, run) in all.iter().enumerate() {
            for at in &run.wrote {
                of_version[at.0] = RunIndex(index);
            }
            for event in run.own_calls().into_iter().flat_map(|own| &own.events) {
                of_call.insert(event.id.clone(), Some(RunIndex(index)));
            }
        }
        Self { all, unplaced, of_version, of_call }
    }

    /// The run of the plan that is only asked about, if there is one and it has a place.
    pub fn of_unstored_plan(&self) -> Option<RunIndex> {
        let has_it = |run: &Run| run.pieces().any(|stored| stored.row == StoredPiece::UNSTORED);
        self.all.iter().rposition(has_it).map(RunIndex)
    }

    /// The run with no lock that made a call.
    pub fn maker_of(&self, event: &Event) -> Option<RunIndex> {
        *self.of_call.get(&event.id)?
    }

    /// Whether the call was weighed as one of that run's, and left out.
    pub fn rules_out(&self, event: &Event, run: RunIndex) -> bool {
        let was_looked_for = !matches!(self[run].calls, CallsOfRun::NotLookedFor);
        was_looked_for && self[run].log.is_none() && self.of_call.get(&event.id) == Some(&None)
    }

    /// When the run was surely under way.
    pub fn known_span(&self, run: RunIndex) -> Window {
        self[run].known_span(self.all.get(run.0 + 1))
    }

    /// Oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (RunIndex, &Run)> {
        self.all.iter().enumerate().map(|(index, run)| (RunIndex(index), run))
    }

    /// The run that wrote a version.
    pub fn index_of(&self, at: Position) -> RunIndex {
        self.of_version[at.0]
    }

    pub fn writer_of(&self, at: Position) -> &Run {
        &self[self.index_of(at)]
    }

    /// The run that planned what this one applied, which is itself unless it applied a saved plan.
    pub fn planner_of(&self, run: RunIndex) -> RunIndex {
        self[run].applies.unwrap_or(run)
    }

    /// What the run set about changing, by its log or else by its saved plan.
    pub fn steps_of(&self, run: RunIndex) -> Vec<Address> {
        match (self[run].log(), self[run].applies) {
            (Some(log), _) => log.steps.iter().map(|step| step.address.with_deposed(None)).collect(),
            (None, Some(planner)) => {
                let planned = self[planner].pieces().flat_map(|stored| &stored.piece.planned);
                planned.map(|delta| delta.address.clone()).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    pub fn has_step_for(&self, run: RunIndex, address: &Address) -> bool {
        match self[run].log() {
            Some(log) => log.steps.iter().any(|step| step.address.instance_text() == address.as_str()),
            None => self.steps_of(run).contains(address),
        }
    }
}

fn from_history(recorded: Recorded, locks: Vec<Lock>) -> Vec<Run> {
    let by_row: HashMap<i64, usize> = locks.iter().enumerate().map(|(index, lock)| (lock.row, index)).collect();
    let mut locked = Vec::new();
    for lock in locks {
        let (started, ended) = (lock.taken, lock.released.unwrap_or(lock.taken));
        locked.push(Run { started, ended, lock: Some(lock), ..Run::default() });
    }
    let mut unlocked = Vec::new();
    for at in recorded.positions() {
        let version = &recorded.versions[at];
        if let Some(index) = version.writer.lock.and_then(|row| by_row.get(&row)) {
            let run = &mut locked[*index];
            run.wrote.push(at);
            run.ended = run.ended.max(version.time);
        } else {
            let (started, ended) = (version.time, version.time);
            unlocked.push(Run { started, ended, base: at.previous(), wrote: vec![at], ..Run::default() });
        }
    }
    // In a second that two locks share, only their order says which came before the write.
    let mut next_written = Position(recorded.versions.len());
    for run in locked.iter_mut().rev() {
        if let Some(first) = run.wrote.first() {
            next_written = *first;
            run.base = first.previous();
        } else {
            run.base = recorded.current_at(run.started).min(next_written.previous());
        }
    }
    locked.append(&mut unlocked);
    in_order(&mut locked);
    locked
}

/// A saved plan's apply has the same base, refreshes nothing and touches only what was planned.
fn saved_plan_of(run: &Run, earlier: &[Run]) -> Option<RunIndex> {
    if !run.is(Operation::Apply) || run.plan.is_some() || run.log().is_some_and(Piece::refreshed_anything) {
        return None;
    }
    for (index, other) in earlier.iter().enumerate().rev() {
        if other.after() != run.base || other.is(Operation::Apply) {
            return None;
        }
        if other.pieces().any(|stored| stored.piece.stands_alone) {
            continue;
        }
        if other.pieces().next().is_some_and(|stored| could_apply(run, &stored.piece)) {
            return Some(RunIndex(index));
        }
        // Without a log, only the plan just before it can be supposed to be the one.
        run.log.as_ref()?;
    }
    None
}

fn could_apply(run: &Run, plan: &Piece) -> bool {
    let Some(log) = run.log() else { return !plan.planned.is_empty() };
    let is_planned =
        |address: &Address| plan.planned.iter().any(|delta| delta.address.instance_text() == address.instance_text());
    let did_as_much = log.steps.is_empty() == plan.planned.is_empty() || log.outcome != Outcome::Succeeded;
    did_as_much && log.steps.iter().all(|step| is_planned(&step.address))
}
