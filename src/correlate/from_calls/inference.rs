//! Gives each call to the version or the log whose run made it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use super::bursts::{self, Burst, WriterCalls};
use super::state_calls::{StateCall, role_of};
use crate::correlate::call_log::CallLog;
use crate::correlate::recorded::Recorded;
use crate::correlate::run::Run;
use crate::sorting::Sorting;
use crate::source::TimeBasis;
use crate::spans::TimeSpan;
use crate::store::Position;
use crate::time::{Time, Window};
use crate::tolerances::{CLOCK_SKEW, LONGEST_RUN, PROMPTLY, STRANGERS_SILENCE};

pub struct Inference<'a, 'c> {
    pub recorded: Recorded<'a>,
    pub runs: &'a mut Vec<Run>,
    pub log: &'a dyn CallLog,
    /// One for each version.
    pub writes: Vec<Write<'c>>,
    /// The bursts that no run has taken.
    pub left: Vec<Burst<'c>>,
    /// Oldest first.
    locked: Vec<Window>,
}

/// What is known so far of how a version came to be written.
#[derive(Default)]
pub struct Write<'c> {
    /// A run with no lock wrote it in the ordinary way, at the time that it bears.
    pub is_open: bool,
    pub claim: WriterCalls<'c>,
    /// The run that wrote the version before wrote this one too.
    pub continues_run: bool,
    /// A log shows that another apply began since the version before.
    pub follows_another_run: bool,
    run: usize,
}

impl<'a, 'c> Inference<'a, 'c> {
    /// `None` if no version is open to inference.
    pub fn new(recorded: Recorded<'a>, runs: &'a mut Vec<Run>, log: &'a dyn CallLog) -> Option<Self> {
        let locked = lock_spans(runs);
        let (mut writes, mut seen) = (Vec::new(), HashSet::default());
        for at in recorded.positions() {
            let version = &recorded.versions[at];
            let is_copy = !seen.insert(version.sha256);
            let step = recorded.previous(at).and_then(|previous| version.serial_step(&recorded.versions[previous]));
            let is_ordinary = version.is_readable() && !is_copy && step.is_none_or(|step| step > 0);
            let is_locked = version.writer.lock.is_some() || is_within(&locked, version.time);
            let is_open = is_ordinary && !is_locked && version.time_basis == TimeBasis::Bucket;
            writes.push(Write { is_open, ..Write::default() });
        }
        for (index, run) in runs.iter().enumerate() {
            for at in &run.wrote {
                writes[at.0].run = index;
            }
            if run.wrote.is_empty()
                && run.log().is_some_and(|log| log.applied)
                && let Some(next) = run.base.and_then(|base| writes.get_mut(base.next().0))
            {
                next.follows_another_run = true;
            }
        }
        let has_work = writes.iter().any(|write| write.is_open);
        has_work.then_some(Self { recorded, runs, log, writes, left: Vec::new(), locked })
    }

    pub fn is_open(&self, at: Position) -> bool {
        self.writes.get(at.0).is_some_and(|write| write.is_open)
    }

    pub fn writer_of(&self, at: Position) -> &Run {
        &self.runs[self.writes[at.0].run]
    }

    pub fn time_of(&self, at: Position) -> Time {
        self.recorded.versions[at].time
    }

    /// `calls` are oldest first.
    pub fn share_out(&mut self, calls: &'c [StateCall]) {
        let unlocked = calls.iter().filter(|call| !is_within(&self.locked, call.event.time)).collect();
        let rest = self.give_to_logged_runs(unlocked);
        for between_versions in rest.chunk_by(|a, b| a.base == b.base) {
            let mut bursts = bursts::cut(between_versions);
            let next = bursts[0].next_version();
            if self.is_open(next) {
                let is_foreign = |burst: &mut Burst| {
                    is_ruled_out_by_log(self.writer_of(next), burst) || self.was_saved_elsewhere(burst)
                };
                let mut foreign: Vec<Burst> = bursts.extract_if(.., is_foreign).collect();
                self.left.append(&mut foreign);
                self.writes[next.0].claim = bursts::claim(self.recorded, next, &mut bursts);
            }
            self.left.append(&mut bursts);
        }
        self.doubt_late_strangers();
    }

    /// Long after another stack's call, a refresh looks like the end of a slow apply. Only the role can tell them apart.
    fn doubt_late_strangers(&mut self) {
        let (mut usual_roles, mut late) = (BTreeSet::new(), Vec::new());
        for at in self.recorded.positions() {
            let Some(last) = self.writes[at.0].claim.calls.last() else { continue };
            if self.time_of(at) - last.event.time > STRANGERS_SILENCE {
                late.push((at, role_of(&last.event)));
            } else {
                usual_roles.insert(role_of(&last.event));
            }
        }
        for (at, role) in late {
            self.writes[at.0].claim.is_doubtful |= !usual_roles.is_empty() && !usual_roles.contains(&role);
        }
    }

    /// Whether another state had recorded all that the burst did, well before this state's next version.
    pub fn was_saved_elsewhere(&self, burst: &Burst) -> bool {
        let written = self.time_of(burst.next_version());
        let is_saved = |call: &&&StateCall| {
            let during = TimeSpan { from: call.event.time, to: written.min(call.event.time + LONGEST_RUN) };
            self.log.is_recorded_elsewhere(&call.event, during, None)
        };
        let mut changing = burst.calls.iter().filter(|call| !call.targets.is_empty()).peekable();
        written - burst.last() > PROMPTLY && changing.peek().is_some() && changing.all(|call| is_saved(&call))
    }

    /// A log with no times of its own goes to the next write that has what it tried. If its calls were refused long before
    /// that write, its run had ended by then, and somebody else made the change.
    pub fn part_failed_logs_from_later_writes(&mut self, calls: &[StateCall]) {
        for index in 0..self.runs.len() {
            let run = &self.runs[index];
            let has_no_end = run.log().is_some_and(|log| log.is_failed_apply() && log.ended.is_none());
            let Some(&at) = run.wrote.first().filter(|at| has_no_end && self.is_open(**at)) else { continue };
            let since_start = &calls[calls.partition_point(|call| call.event.time < run.started.whole_seconds())..];
            let by_write = since_start.iter().take_while(|call| call.base == run.base);
            let tries: Vec<&StateCall> = by_write.filter(|call| has_step_for(run, call)).collect();
            let Some(first) = bursts::cut(&tries).into_iter().next() else { continue };
            let has_refusal = first.calls.iter().any(|call| call.event.error.is_some());
            if !has_refusal || self.time_of(at) - first.last() <= bursts::pace_of(self.recorded, at, &first.calls).usual
            {
                continue;
            }
            let (written, run) = (self.time_of(at), &mut self.runs[index]);
            let (started, base, skew) = (run.started, run.base, run.skew);
            let failed = Run { started, ended: first.last(), base, skew, log: run.log.take(), ..Run::default() };
            run.started = written;
            self.runs.push(failed);
            self.writes[at.0].follows_another_run = true;
        }
    }

    /// An apply that left a log and no version made the calls of its time for which it has a step. Returns the others.
    fn give_to_logged_runs(&mut self, calls: Vec<&'c StateCall>) -> Vec<&'c StateCall> {
        let is_logged_apply =
            |run: &Run| run.lock.is_none() && !run.is_undated && run.log().is_some_and(|log| log.applied);
        let mut logged: Vec<usize> = (0..self.runs.len()).filter(|index| is_logged_apply(&self.runs[*index])).collect();
        logged.order_by_key(|index| self.runs[*index].started);
        let (mut rest, mut by_run) = (Vec::new(), BTreeMap::<usize, Vec<&StateCall>>::new());
        for call in calls {
            let begun = logged.partition_point(|index| self.runs[*index].started.whole_seconds() <= call.event.time);
            let is_its_run = |index: &&usize| {
                let run = &self.runs[**index];
                let is_its_time = run.base == call.base && run.possible_span().contains(call.event.time);
                run.wrote.is_empty() && is_its_time && has_step_for(run, call)
            };
            match logged[..begun].last().filter(is_its_run) {
                Some(index) => by_run.entry(*index).or_default().push(call),
                None => rest.push(call),
            }
        }
        for (index, calls) in by_run {
            for call in &calls {
                // Somebody else can run soon after a job that was killed.
                if call.event.principal == calls[0].event.principal {
                    call.give_to(&mut self.runs[index], false);
                } else {
                    rest.push(call);
                }
            }
        }
        rest.order_by_key(|call| call.event.time);
        rest
    }

    pub fn write_into_runs(&mut self) {
        for at in 1..self.writes.len() {
            if self.writes[at].continues_run {
                self.merge(self.writes[at - 1].run, self.writes[at].run);
            }
        }
        for at in self.recorded.positions() {
            let WriterCalls { calls, is_doubtful } = std::mem::take(&mut self.writes[at.0].claim);
            for call in calls {
                if let Some(overwriting) = self.overwriting_run_of(call, self.writer_of(at)) {
                    call.give_to(&mut self.runs[overwriting], true);
                    continue;
                }
                if self.is_for_another_state(call, self.writer_of(at)) {
                    self.left.push(Burst { calls: vec![call] });
                } else {
                    call.give_to(&mut self.runs[self.writes[at.0].run], is_doubtful);
                }
            }
        }
    }

    /// Two runs that each have a log stay apart.
    fn merge(&mut self, into: usize, from: usize) {
        if into == from || (self.runs[into].log.is_some() && self.runs[from].log.is_some()) {
            return;
        }
        let later = std::mem::take(&mut self.runs[from]);
        for at in &later.wrote {
            self.writes[at.0].run = into;
        }
        self.runs[into].absorb(later);
    }

    /// Where two runs went on at once, the second overwrites the version of the first, which lacks the second's calls.
    fn overwriting_run_of(&self, call: &StateCall, first: &Run) -> Option<usize> {
        let (saved, next) = (first.after()?, first.after()?.next());
        let version = self.recorded.versions.get(next.0)?;
        let overwrites = version.serial_step(&self.recorded.versions[saved]) == Some(0);
        let is_timely = version.time - call.event.time <= bursts::slowest(&[call]).longest;
        let is_its_call = || call.is_outstanding_at(self.recorded, saved) && call.is_recorded_in(self.recorded, next);
        (overwrites && is_timely && is_its_call()).then(|| self.writes[next.0].run)
    }

    /// One session can apply several states at once, and one of them can change a resource of another.
    fn is_for_another_state(&self, call: &StateCall, run: &Run) -> bool {
        let is_unrecorded = run.after().is_some_and(|after| call.is_outstanding_at(self.recorded, after));
        let is_touched = || run.wrote.iter().any(|at| call.touches(self.recorded, *at));
        is_unrecorded && !is_touched() && self.is_recorded_elsewhere(call)
    }

    pub fn is_recorded_elsewhere(&self, call: &StateCall) -> bool {
        let during = TimeSpan::holding(call.event.time, call.event.time + bursts::slowest(&[call]).longest);
        self.log.is_recorded_elsewhere(&call.event, during, None)
    }

    /// The ids of the calls about this state's resources that no run has taken.
    pub fn strays(&self) -> HashSet<String> {
        let calls = self.left.iter().flat_map(|burst| &burst.calls);
        calls.filter(|call| !call.targets.is_empty()).map(|call| call.event.id.clone()).collect()
    }
}

fn lock_spans(runs: &[Run]) -> Vec<Window> {
    let locked = (0..runs.len()).filter(|index| runs[*index].lock.is_some());
    let mut spans: Vec<Window> = locked.map(|index| runs[index].known_span(runs.get(index + 1))).collect();
    spans.order_by_key(|span| span.earliest);
    spans
}

fn is_within(spans: &[Window], time: Time) -> bool {
    let begun = spans.partition_point(|span| span.earliest <= Some(time));
    spans[..begun].last().is_some_and(|span| span.contains(time))
}

pub fn has_step_for(run: &Run, call: &StateCall) -> bool {
    let mut steps = run.log().into_iter().flat_map(|log| &log.steps);
    steps.any(|step| call.targets.iter().any(|target| step.address.instance_text() == target.address.instance_text()))
}

/// A log says when its run began, and a whole one names every resource that it touched.
pub fn is_ruled_out_by_log(run: &Run, burst: &Burst) -> bool {
    if run.log.is_none() {
        return false;
    }
    let is_too_early = run.possible_span().earliest.is_some_and(|start| burst.last() < start - CLOCK_SKEW);
    is_too_early || (run.whole_log().is_some() && !burst.calls.iter().any(|call| has_step_for(run, call)))
}
