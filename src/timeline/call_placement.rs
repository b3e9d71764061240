//! Puts a call in the order of a state's runs, and says whether one of them made it.
//!
//! A user agent says that Terraform made a call, and not for which state. So a call is this state's own if one of its runs
//! was under way. Runs with no lock have been given their calls already, where that was possible. One that has not has no known
//! start or end, and counts only if it also touched the resource.

use std::collections::BTreeSet;

use super::fact::{Phase, Slot};
use super::inputs::Inputs;
use crate::correlate::RunIndex;
use crate::evidence::{Agent, Event};
use crate::time::{Time, Window};
use crate::tolerances::OVERLAPPING_RUNS;

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// The run of the call's slot.
    OwnRun,
    /// A person, a service, or a Terraform run of another state.
    Outside,
    /// Terraform, at a time for which this state's runs are not known.
    UnknownRun,
}

pub struct CallPlacement<'a> {
    inputs: Inputs<'a>,
    /// For each run, the latest end of it and of those before it.
    ends: Vec<Time>,
    applies: Vec<RunIndex>,
    /// From the first lock to the end of the last.
    locked: Option<Window>,
}

/// The best first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    UnderWayAndTouchedIt,
    UnderWay,
    NearAndTouchedIt { distance: i64 },
}

impl<'a> CallPlacement<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        let (mut ends, mut applies, mut locked) = (Vec::<Time>::new(), Vec::new(), None::<Window>);
        for (index, run) in inputs.runs.iter() {
            ends.push(ends.last().map_or(run.ended, |end| run.ended.max(*end)));
            if run.may_apply() {
                applies.push(index);
            }
            if run.lock.is_some() {
                let window = locked.get_or_insert(Window::at(run.started));
                window.latest = window.latest.max(Some(run.ended));
            }
        }
        Self { inputs, ends, applies, locked }
    }

    /// `touched` are the runs that have a step for the resource or that changed it in the state.
    pub fn place(&self, event: &Event, touched: &BTreeSet<RunIndex>) -> (Caller, Slot) {
        let next = RunIndex(self.ends.partition_point(|end| *end < event.time));
        let has_begun = self.inputs.runs.all.get(next.0).is_some_and(|run| run.started.whole_seconds() <= event.time);
        let slot = Slot { run: next, phase: if has_begun { Phase::DuringRun } else { Phase::BeforeRun } };
        if event.agent != Agent::Terraform {
            return (Caller::Outside, slot);
        }
        if let Some(run) = self.inputs.runs.maker_of(event) {
            return (Caller::OwnRun, Slot { run, phase: Phase::Apply });
        }
        let middle = self.applies.partition_point(|run| *run < next);
        let near = self.applies[middle.saturating_sub(OVERLAPPING_RUNS)..].iter().take(2 * OVERLAPPING_RUNS);
        let near = near.filter(|run| !self.inputs.runs.rules_out(event, **run));
        let fits = near.filter_map(|run| Some((self.fit(*run, event.time, touched.contains(run))?, *run)));
        match fits.min() {
            Some((_, run)) => (Caller::OwnRun, Slot { run, phase: Phase::Apply }),
            None if self.would_have_left_a_lock(event.time) => (Caller::Outside, slot),
            None => (Caller::UnknownRun, slot),
        }
    }

    fn would_have_left_a_lock(&self, time: Time) -> bool {
        let Some(locked) = self.locked else { return false };
        locked.contains(time) || (locked.latest < Some(time) && (self.inputs.recorded.is_ingested_until)(time))
    }

    fn fit(&self, index: RunIndex, time: Time, has_touched: bool) -> Option<Fit> {
        let run = &self.inputs.runs[index];
        if self.inputs.runs.known_span(index).contains(time) {
            return Some(if has_touched { Fit::UnderWayAndTouchedIt } else { Fit::UnderWay });
        }
        let is_near = run.lock.is_none() && has_touched && run.possible_span().contains(time);
        is_near.then(|| Fit::NearAndTouchedIt { distance: (run.started - time).max(time - run.ended) })
    }
}
