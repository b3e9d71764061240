//! A state's runs: each lock, each write outside a lock, and each plan or log that fits neither.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::HashMap;

use super::dossier::{self, Dossier};
use super::{Recorded, placement};
use crate::evidence::{Outcome, Piece};
use crate::store::{Lock, StoredPiece};
use crate::terraform::Address;
use crate::time::Time;

#[derive(Clone, Default)]
pub struct Run {
    /// By the bucket's clock.
    pub started: Time,
    pub ended: Time,
    pub lock: Option<Lock>,
    /// The version that was current when it began.
    pub base: Option<usize>,
    pub wrote: Vec<usize>,
    pub log: Option<Rc<StoredPiece>>,
    /// The plan that it made.
    pub plan: Option<Rc<StoredPiece>>,
    /// The earlier run whose saved plan it applied.
    pub applies: Option<usize>,
    /// What to add to a time in its log to get the bucket's.
    pub skew: i64,
    /// Placed by its content alone, so that its time is only that of its base.
    pub is_undated: bool,
}

impl Run {
    pub fn actor(&self) -> Option<&str> {
        self.lock.as_ref()?.who()
    }

    pub fn operation(&self) -> Option<&str> {
        let by_evidence = || match self.log() {
            Some(log) if log.applied => Some("apply"),
            _ => self.log.as_ref().or(self.plan.as_ref()).map(|_| "plan"),
        };
        self.lock.as_ref().and_then(Lock::operation).or_else(by_evidence)
    }

    pub fn is_apply(&self) -> bool {
        self.operation() == Some("apply")
    }

    pub fn log(&self) -> Option<&Piece> {
        self.log.as_ref().map(|stored| &stored.piece)
    }

    /// The log of an apply that went on to its end, and so names every resource that it touched.
    pub fn whole_log(&self) -> Option<&Piece> {
        self.log().filter(|log| log.applied && log.outcome != Outcome::CutShort)
    }

    pub fn has_failed(&self) -> bool {
        self.pieces().any(|stored| stored.piece.outcome == Outcome::Failed)
    }

    pub fn refreshed(&self, address: &Address) -> bool {
        self.log().is_some_and(|log| log.refreshed(address))
    }

    /// The version that was current when it finished.
    pub fn after(&self) -> Option<usize> {
        self.wrote.last().copied().or(self.base)
    }

    /// (base, after), when the history is sure to show everything that the run wrote.
    pub fn effect(&self, recorded: Recorded) -> Option<(usize, usize)> {
        let (base, after) = self.base.zip(self.after())?;
        let next = recorded.versions.get(after + 1);
        // A log can be newer than the last ingest, and a version that it wrote can have expired.
        let is_over =
            next.is_some() || self.lock.as_ref().map_or(!self.wrote.is_empty(), |lock| lock.released.is_some());
        let is_whole = recorded.versions[base..=after].iter().all(|version| version.is_readable())
            && self.wrote.iter().all(|at| !recorded.versions[*at].after_gap)
            && next.is_none_or(|next| !next.is_readable() || !next.after_gap);
        (is_over && is_whole && !self.is_undated).then_some((base, after))
    }

    /// Its plan and then its log.
    pub fn pieces(&self) -> impl Iterator<Item = &Rc<StoredPiece>> {
        [&self.plan, &self.log].into_iter().flatten()
    }

    pub fn has_evidence(&self) -> bool {
        self.plan.is_some() || self.log.is_some()
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.pieces().map(|stored| stored.file.name.as_str())
    }
}

pub struct Runs {
    /// Oldest first.
    pub all: Vec<Run>,
    pub dossiers: BTreeMap<Address, Dossier>,
    /// Plans and logs of this state that fit no place in its history.
    pub unplaced: Vec<Rc<StoredPiece>>,
    of_version: Vec<usize>,
}

impl Runs {
    pub fn new(recorded: Recorded, locks: Vec<Lock>, pieces: Vec<StoredPiece>) -> Self {
        let mut all = from_history(recorded, locks);
        let unplaced = placement::place(recorded, &mut all, pieces);
        pair_saved_plans(&mut all);
        let mut of_version = vec![0; recorded.versions.len()];
        for (index, run) in all.iter().enumerate() {
            run.wrote.iter().for_each(|at| of_version[*at] = index);
        }
        Self { dossiers: dossier::compile(recorded, &all), all, unplaced, of_version }
    }

    /// The index of the run that wrote a version.
    pub fn index_of(&self, at: usize) -> usize {
        self.of_version[at]
    }

    /// The run that planned what this one applied, which is itself unless it applied a saved plan.
    pub fn planner_of(&self, run: usize) -> usize {
        self.all[run].applies.unwrap_or(run)
    }

    pub fn writer_of(&self, at: usize) -> &Run {
        &self.all[self.of_version[at]]
    }

    pub fn dossier(&self, address: &Address) -> &Dossier {
        const EMPTY: &Dossier = &Dossier { intents: Vec::new(), attempts: Vec::new(), sightings: Vec::new() };
        self.dossiers.get(address).unwrap_or(EMPTY)
    }
}

fn from_history(recorded: Recorded, locks: Vec<Lock>) -> Vec<Run> {
    let by_row: HashMap<i64, usize> = locks.iter().enumerate().map(|(index, lock)| (lock.row, index)).collect();
    let of_lock = |lock: Lock| Run {
        started: lock.taken,
        ended: lock.released.unwrap_or(lock.taken),
        lock: Some(lock),
        ..Run::default()
    };
    let mut runs: Vec<Run> = locks.into_iter().map(of_lock).collect();
    let locked = runs.len();
    for (at, version) in recorded.versions.iter().enumerate() {
        match version.writer.lock.and_then(|row| by_row.get(&row)) {
            Some(index) => {
                runs[*index].wrote.push(at);
                runs[*index].ended = runs[*index].ended.max(version.time);
            }
            None => runs.push(Run { started: version.time, ended: version.time, wrote: vec![at], ..Run::default() }),
        }
    }
    // In a second that two locks share, only their order says which came before the write.
    let mut ceiling = recorded.versions.len();
    for (index, run) in runs.iter_mut().enumerate().rev() {
        let bound = run.wrote.first().copied().unwrap_or(ceiling);
        run.base = match run.wrote.first() {
            Some(_) => bound.checked_sub(1),
            None => recorded.current_at(run.started).min(bound.checked_sub(1)),
        };
        ceiling = if index < locked { bound } else { ceiling };
    }
    in_order(&mut runs);
    runs
}

pub(super) fn in_order(runs: &mut [Run]) {
    runs.sort_by_key(|run| (run.after(), run.wrote.is_empty(), run.started));
}

/// A saved plan's apply has the same base, refreshes nothing and touches only what was planned.
fn pair_saved_plans(runs: &mut [Run]) {
    for index in 0..runs.len() {
        let run = &runs[index];
        if !run.is_apply() || run.plan.is_some() || run.log().is_some_and(Piece::refreshed_anything) {
            continue;
        }
        let is_its_plan = |plan: &Piece| match run.log() {
            Some(log) => {
                log.steps.iter().all(|step| {
                    plan.planned.iter().any(|delta| delta.address.instance_text() == step.address.instance_text())
                }) && (log.steps.is_empty() == plan.planned.is_empty() || log.outcome != Outcome::Succeeded)
            }
            None => !plan.planned.is_empty(),
        };
        let earlier = (0..index).rev().take_while(|other| runs[*other].after() == run.base && !runs[*other].is_apply());
        // Without a log, only the plan just before it can be supposed to be the one.
        let mut earlier = earlier.take(if run.log.is_some() { usize::MAX } else { 1 });
        let found = earlier.find(|other| {
            runs[*other].plan.as_ref().or(runs[*other].log.as_ref()).is_some_and(|stored| is_its_plan(&stored.piece))
        });
        runs[index].applies = found;
    }
}
