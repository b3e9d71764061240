//! One state's share of a report: what of it lies in the period and concerns the addresses.
//!
//! With addresses, whatever cannot be looked into is kept if it falls in their lifetime. A gap, an unreadable version or
//! an apply with no log may have changed them, and nothing says that it did not.

use anyhow::Result;

use super::resources::Resources;
use crate::correlate::{Position, Run, RunIndex, Runs};
use crate::diagnose::Finding;
use crate::diff::{Action, Change};
use crate::history::History;
use crate::store::Status;
use crate::terraform::{Address, Operation};
use crate::time::Period;

pub struct Part<'a> {
    pub history: History<'a>,
    /// Positions, oldest first.
    pub versions: Vec<usize>,
    /// Oldest first.
    pub runs: Vec<Run>,
    pub period: Period,
    /// `None` for the whole state.
    resources: Option<Resources>,
}

impl<'a> Part<'a> {
    pub fn new(history: History<'a>, runs: &Runs, period: Period, resources: Option<Resources>) -> Self {
        let mut part = Self { history, versions: Vec::new(), runs: Vec::new(), period, resources };
        part.versions = (0..part.history.versions.len()).filter(|at| part.has_version(*at)).collect();
        part.runs = runs.iter().filter(|(index, _)| part.has_run(runs, *index)).map(|(_, run)| run.clone()).collect();
        part
    }

    fn has_version(&self, at: usize) -> bool {
        self.period.contains(self.history.versions[at].time) && self.concerns_version(at)
    }

    fn concerns_version(&self, at: usize) -> bool {
        let Some(resources) = &self.resources else { return true };
        if self.history.versions[at].is_readable() {
            !resources.changes_at(at).is_empty()
        } else {
            resources.are_tracked_at(at)
        }
    }

    fn has_run(&self, runs: &Runs, index: RunIndex) -> bool {
        let run = &runs[index];
        if !self.period.overlaps(Some(run.started), Some(run.ended)) {
            return false;
        }
        let Some(resources) = &self.resources else { return true };
        let next_version = run.base.map_or(Position::FIRST, Position::next);
        let is_unseen_apply = lacks_log(run) && run.may_apply() && resources.are_tracked_at(next_version.0);
        is_unseen_apply
            || run.wrote.iter().any(|at| self.concerns_version(at.0))
            || runs.has_step_for(index, |address| resources.include(address))
            || run.pieces().any(|stored| {
                let mut deltas = stored.piece.planned.iter().chain(&stored.piece.drift);
                deltas.any(|delta| resources.include(&delta.address))
            })
    }

    pub fn has_finding(&self, finding: &Finding) -> bool {
        finding.overlaps(self.period) && self.resources.as_ref().is_none_or(|own| own.are_concerned_by(finding))
    }

    pub fn has_address(&self, address: &Address) -> bool {
        self.resources.as_ref().is_none_or(|resources| resources.include(address))
    }

    /// Whether something unseen just before this version can have changed what the part is about.
    pub fn is_tracked_at(&self, at: usize) -> bool {
        self.resources.as_ref().is_none_or(|resources| resources.are_tracked_at(at))
    }

    /// Whether this version is the deletion of the whole state, or an empty file in its place.
    pub fn deletes_state(&self, at: usize) -> bool {
        let versions = &self.history.versions;
        match at.checked_sub(1) {
            Some(before) => versions[at].is_wiped() && !versions[before].is_wiped(),
            // Some tools begin a state with an empty file.
            None => versions[at].status == Status::Deleted,
        }
    }

    pub fn has_deletion(&self, at: usize) -> bool {
        let removes_a_resource = match &self.resources {
            Some(resources) => resources.changes_at(at).iter().any(|change| change.action == Action::Delete),
            None => self.history.versions[at].counts.removed > 0,
        };
        removes_a_resource || self.deletes_state(at)
    }

    /// In address order, with those that have no effect.
    pub fn changes_at(&self, at: usize) -> Result<Vec<Change>> {
        match &self.resources {
            Some(resources) => Ok(resources.changes_at(at).to_vec()),
            None => self.history.changes_at(at),
        }
    }
}

/// Every run but a plan.
pub fn can_change_something(run: &Run) -> bool {
    !run.wrote.is_empty() || run.operation().is_some_and(|operation| *operation != Operation::Plan)
}

pub fn lacks_log(run: &Run) -> bool {
    can_change_something(run) && run.log.is_none()
}
