//! Calls that led to no version, and versions that no call led to.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::bursts::Burst;
use super::inference::{Inference, has_step_for};
use super::state_calls::{Arrivals, StateCall, role_of};
use crate::correlate::run::{CallsOfRun, Run};
use crate::spans::TimeSpan;
use crate::store::Position;
use crate::tolerances::LONGEST_RUN;

impl Inference<'_, '_> {
    /// A burst that wrote no version is a run of this state if its role makes this state's other runs, and no other state
    /// accounts for it. Otherwise it is another stack's.
    pub fn add_runs_without_version(&mut self) {
        let own_calls = self.runs.iter().filter(|run| !run.wrote.is_empty()).filter_map(Run::own_calls);
        let roles: BTreeSet<String> = own_calls.flat_map(|own| &own.events).map(|event| role_of(event)).collect();
        let first_lock = self.runs.iter().filter(|run| run.lock.is_some()).map(|run| run.started).min();
        for burst in std::mem::take(&mut self.left) {
            // From its first lock file on, each run of the state leaves one.
            let is_before_locks = first_lock.is_none_or(|first| burst.last() < first);
            if !is_before_locks || !roles.contains(&role_of(&burst.calls[0].event)) || !self.is_run_of_its_own(&burst) {
                self.left.push(burst);
                continue;
            }
            let base = burst.calls[0].base;
            let mut run = Run { started: burst.first(), ended: burst.last(), base, ..Run::default() };
            for call in &burst.calls {
                call.give_to(&mut run, false);
            }
            self.runs.push(run);
        }
    }

    fn is_run_of_its_own(&self, burst: &Burst) -> bool {
        let mut changing = burst.calls.clone();
        changing.retain(|call| call.objects_changed().next().is_some());
        if changing.is_empty() || !burst.calls[0].base.is_some_and(|base| self.is_open(base)) {
            return false;
        }
        // It may have written a version that cannot be read, or that overwrote another.
        let next = self.recorded.versions.get(burst.next_version().0);
        if next.is_some_and(|next| next.time - burst.last() <= LONGEST_RUN) && !self.is_open(burst.next_version()) {
            return false;
        }
        let rules_it_out = |run: &Run| match run.own_calls() {
            // A lock keeps two runs of one state apart.
            Some(_) => run.started < burst.last() && burst.first() < run.ended,
            None => run.possible_span().contains(burst.first()) && changing.iter().any(|call| has_step_for(run, call)),
        };
        let is_shared = |call: &&StateCall| {
            call.objects_changed().any(|held| self.log.is_held_elsewhere(held)) || self.is_recorded_elsewhere(call)
        };
        !self.runs.iter().any(rules_it_out) && !changing.iter().any(is_shared)
    }

    /// A version with no call and no log, at a time that CloudTrail covers, changed nothing in AWS. A run with calls then
    /// made no others.
    pub fn mark_what_cloudtrail_covers(&mut self, arrivals: &Arrivals) {
        // A file can be a selection of events, unless it has this state's other runs.
        let shows_runs = self.runs.iter().any(|run| run.own_calls().is_some());
        let after_stray_calls: HashSet<Position> = self.left.iter().map(Burst::next_version).collect();
        for run in self.runs.iter_mut().filter(|run| run.log.is_none()) {
            let versions = self.recorded.versions;
            let since_base = run.base.map(|base| TimeSpan::holding(versions[base].time, run.ended));
            let has_gap = run.wrote.iter().any(|at| versions[*at].after_gap || after_stray_calls.contains(at));
            let is_covered = || shows_runs && !has_gap && since_base.is_some_and(|span| self.log.is_complete_for(span));
            match (&mut run.calls, run.wrote.first()) {
                (CallsOfRun::Own(own), _) => own.is_whole = !own.is_doubtful && is_covered(),
                (calls, Some(at)) if self.writes[at.0].is_open => {
                    let is_silent = arrivals[at.0].is_empty() && is_covered();
                    *calls = if is_silent { CallsOfRun::None } else { CallsOfRun::Unmatched };
                }
                _ => {}
            }
        }
    }
}
