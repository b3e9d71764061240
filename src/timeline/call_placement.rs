//! Puts a call in the order of a state's runs, and says whether one of them made it.
//!
//! A user agent says that Terraform made a call, and not for which state. So a call is this state's own if one of its runs
//! was under way. A run with no lock has no known start or end, and counts only if it also touched the resource.

use std::collections::BTreeSet;

use super::fact::{Phase, Slot};
use super::inputs::Inputs;
use crate::correlate::{Run, RunIndex};
use crate::evidence::{Agent, Event};
use crate::time::{Time, Window};
use crate::tolerances::{CLOCK_SKEW, LONGEST_RUN, OVERLAPPING_RUNS, ROUNDING, USUAL_RUN};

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
    /// The period for which every run has left a lock.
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
                window.latest = window.latest.max(Some(run.ended)).max(inputs.last_ingest);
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
        let middle = self.applies.partition_point(|run| *run < next);
        let near = self.applies[middle.saturating_sub(OVERLAPPING_RUNS)..].iter().take(2 * OVERLAPPING_RUNS);
        let fits = near.filter_map(|run| Some((self.fit(*run, event.time, touched.contains(run))?, *run)));
        match fits.min() {
            Some((_, run)) => (Caller::OwnRun, Slot { run, phase: Phase::Apply }),
            None if self.locked.is_some_and(|locked| locked.contains(event.time)) => (Caller::Outside, slot),
            None => (Caller::UnknownRun, slot),
        }
    }

    fn fit(&self, index: RunIndex, time: Time, has_touched: bool) -> Option<Fit> {
        let run = &self.inputs.runs[index];
        if known_span(self.inputs, index).contains(time) {
            return Some(if has_touched { Fit::UnderWayAndTouchedIt } else { Fit::UnderWay });
        }
        let is_near = run.lock.is_none() && has_touched && possible_span(run).contains(time);
        is_near.then(|| Fit::NearAndTouchedIt { distance: (run.started - time).max(time - run.ended) })
    }
}

/// When the run was surely under way. A lock that was never released lasts until the next run.
pub fn known_span(inputs: Inputs, index: RunIndex) -> Window {
    let run = &inputs.runs[index];
    if run.lock.as_ref().is_none_or(|lock| lock.released.is_some()) {
        return Window::between(run.started, run.ended);
    }
    let next_start = inputs.runs.all.get(index.0 + 1).map(|next| next.started - ROUNDING);
    let limit = run.started + LONGEST_RUN;
    Window::between(run.started, next_start.unwrap_or(limit).min(limit).max(run.ended))
}

/// When a run with no lock can have been under way.
pub fn possible_span(run: &Run) -> Window {
    match (run.log(), run.wrote.is_empty()) {
        (None, _) => Window::between(run.started - LONGEST_RUN, run.ended),
        (Some(log), true) if log.ended.is_none() => Window::between(run.started - CLOCK_SKEW, run.started + USUAL_RUN),
        (Some(_), true) => Window::between(run.started - CLOCK_SKEW, run.ended + CLOCK_SKEW),
        (Some(log), false) if log.started.is_none() && run.started == run.ended => {
            Window::between(run.started - LONGEST_RUN, run.ended)
        }
        (Some(_), false) => Window::between(run.started - ROUNDING, run.ended),
    }
}
