//! Infers the runs that left no lock from Terraform's own calls.
//!
//! First each version takes the bursts that led up to it. Then versions are joined into one run where a slow apply saved as
//! it went: a later version records what was asked for before an earlier one. A burst that is left wrote no version. It is
//! a run of this state if its role makes this state's other runs and no other state accounts for it.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::bursts::{self, Burst, Claim};
use super::call_log::CallLog;
use super::position::Position;
use super::recorded::Recorded;
use super::run::{CallsOfRun, Run, in_order};
use super::state_calls::{self, Arrivals, StateCall, is_of_aws};
use crate::diff::Action;
use crate::evidence::Event;
use crate::source::TimeBasis;
use crate::spans::TimeSpan;
use crate::time::{Time, Window};
use crate::tolerances::{CLOCK_SKEW, LONGEST_RUN, PROMPTLY, ROUNDING, USUAL_RUN};

/// Gives `runs` their calls, and leaves them in order. Returns the ids of the calls that were found to be no run's.
pub fn infer(recorded: Recorded, runs: &mut Vec<Run>, log: &dyn CallLog) -> HashSet<String> {
    let is_open = open_to_inference(recorded, runs);
    if !is_open.contains(&true) {
        return HashSet::default();
    }
    let arrivals = state_calls::arrivals(recorded);
    let calls = state_calls::find(recorded, &arrivals, log);
    let mut inference = Inference::new(recorded, runs, log, is_open);
    let unlocked = inference.outside_locks(&calls);
    let rest = inference.give_to_logged_runs(unlocked);
    inference.give_to_versions(&rest);
    inference.join_versions();
    inference.write_into_runs();
    inference.add_runs_without_version();
    inference.mark_runs_without_calls(&calls, &arrivals);
    let strays = inference.left.iter().flat_map(|burst| &burst.calls).filter(|call| !call.targets.is_empty());
    let strays = strays.map(|call| call.event.id.clone()).collect();
    runs.retain(|run| run.lock.is_some() || !run.wrote.is_empty() || run.has_evidence() || run.own_calls().is_some());
    in_order(runs);
    mark_run_under_way(recorded, runs, &calls);
    strays
}

/// For each version, whether a run with no lock wrote it in the ordinary way, at the time that it bears.
fn open_to_inference(recorded: Recorded, runs: &[Run]) -> Vec<bool> {
    let (mut is_open, mut seen) = (Vec::new(), HashSet::default());
    for at in recorded.positions() {
        let version = &recorded.versions[at];
        let is_copy = !seen.insert(version.sha256);
        let step = recorded.previous(at).and_then(|previous| version.serial_step(&recorded.versions[previous]));
        let is_ordinary = version.is_readable() && !is_copy && step.is_none_or(|step| step > 0);
        is_open.push(is_ordinary && version.time_basis == TimeBasis::Bucket);
    }
    let locked = lock_spans(runs);
    for (is_open, version) in is_open.iter_mut().zip(recorded.versions) {
        *is_open &= version.writer.lock.is_none() && !is_within(&locked, version.time);
    }
    is_open
}

/// Oldest first.
fn lock_spans(runs: &[Run]) -> Vec<Window> {
    let locked = (0..runs.len()).filter(|index| runs[*index].lock.is_some());
    let mut spans: Vec<Window> = locked.map(|index| runs[index].known_span(runs.get(index + 1))).collect();
    spans.sort_by_key(|span| span.earliest);
    spans
}

fn is_within(spans: &[Window], time: Time) -> bool {
    spans[..spans.partition_point(|span| span.earliest <= Some(time))].last().is_some_and(|span| span.contains(time))
}

struct Inference<'a, 'c> {
    recorded: Recorded<'a>,
    runs: &'a mut Vec<Run>,
    log: &'a dyn CallLog,
    /// These have one entry for each version.
    is_open: Vec<bool>,
    writers: Vec<usize>,
    claims: Vec<Claim<'c>>,
    continues_run: Vec<bool>,
    /// The bursts that no run has taken.
    left: Vec<Burst<'c>>,
}

impl<'a, 'c> Inference<'a, 'c> {
    fn new(recorded: Recorded<'a>, runs: &'a mut Vec<Run>, log: &'a dyn CallLog, is_open: Vec<bool>) -> Self {
        let mut writers = vec![0; is_open.len()];
        for (index, run) in runs.iter().enumerate() {
            run.wrote.iter().for_each(|at| writers[at.0] = index);
        }
        let claims = is_open.iter().map(|_| Claim::default()).collect();
        Self {
            recorded,
            runs,
            log,
            continues_run: vec![false; is_open.len()],
            is_open,
            writers,
            claims,
            left: Vec::new(),
        }
    }

    fn writer_of(&self, at: Position) -> &Run {
        &self.runs[self.writers[at.0]]
    }

    fn time_of(&self, at: Position) -> Time {
        self.recorded.versions[at].time
    }

    fn outside_locks(&self, calls: &'c [StateCall]) -> Vec<&'c StateCall> {
        let locked = lock_spans(self.runs);
        calls.iter().filter(|call| !is_within(&locked, call.event.time)).collect()
    }

    /// An apply that left a log and no version made the calls of its time for which it has a step. Returns the others.
    fn give_to_logged_runs(&mut self, calls: Vec<&'c StateCall>) -> Vec<&'c StateCall> {
        let is_logged_apply =
            |run: &Run| run.lock.is_none() && !run.is_undated && run.log().is_some_and(|log| log.applied);
        let mut logged: Vec<usize> = (0..self.runs.len()).filter(|index| is_logged_apply(&self.runs[*index])).collect();
        logged.sort_by_key(|index| self.runs[*index].started);
        let (mut rest, mut given) = (Vec::new(), HashMap::<usize, Vec<&StateCall>>::default());
        for call in calls {
            let begun = logged.partition_point(|index| self.runs[*index].started.whole_seconds() <= call.event.time);
            let last_begun = logged[..begun].last().filter(|index| {
                let run = &self.runs[**index];
                let is_its_time = run.base == call.base && run.possible_span().contains(call.event.time);
                run.wrote.is_empty() && is_its_time && has_step_for(run, call)
            });
            match last_begun {
                Some(index) => given.entry(*index).or_default().push(call),
                None => rest.push(call),
            }
        }
        for (index, calls) in given {
            // Somebody else can run soon after a job that was killed.
            let (own, others): (Vec<_>, Vec<_>) =
                calls.iter().partition(|call| call.event.principal == calls[0].event.principal);
            own.iter().for_each(|call: &&StateCall| self.runs[index].take_call(&call.event, false));
            rest.extend(others);
        }
        rest.sort_by_key(|call| call.event.time);
        rest
    }

    fn give_to_versions(&mut self, calls: &[&'c StateCall]) {
        for between_versions in calls.chunk_by(|a, b| a.base == b.base) {
            let mut bursts = bursts::cut(between_versions);
            let next = position_after(between_versions[0].base);
            if self.is_open.get(next.0) == Some(&true) {
                let writer = self.writer_of(next);
                self.left.extend(bursts.extract_if(.., |burst| is_ruled_out_by_log(writer, burst)).collect::<Vec<_>>());
                self.claims[next.0] = bursts::claim(self.recorded, next, &mut bursts);
            }
            self.left.append(&mut bursts);
        }
    }

    fn join_versions(&mut self) {
        let mut left = std::mem::take(&mut self.left);
        left.sort_by_key(Burst::first);
        let mut left = left.into_iter().peekable();
        // The calls of the run that wrote the version at hand, so far.
        let mut so_far = Vec::<&StateCall>::new();
        for at in self.recorded.positions() {
            if !self.continues_run[at.0] {
                so_far.clear();
            }
            so_far.extend(&self.claims[at.0].calls);
            // A slow resource is not in the first version after its call, so that version has not taken its burst.
            while let Some(burst) = left.next_if(|burst| position_after(burst.calls[0].base) == at) {
                let calls = [&so_far[..], &burst.calls].concat();
                let is_welcome = self.is_open[at.0] && !is_ruled_out_by_log(self.writer_of(at), &burst);
                if is_welcome
                    && (is_of_same_caller(&so_far, &burst.calls) || so_far.is_empty())
                    && self.join_from(at, &burst.calls, &calls)
                {
                    self.claims[at.0].calls.extend(&burst.calls);
                    so_far = calls;
                } else {
                    self.left.push(burst);
                }
            }
            self.join_from(at, &self.claims[at.0].calls.clone(), &so_far);
            if self.goes_on_at_once(at, &so_far) {
                self.continues_run[at.next().0] = true;
            }
        }
        self.left.extend(left);
    }

    /// Joins `saved` with the later versions that record those of `calls` which it lacks. Returns whether there are any.
    fn join_from(&mut self, saved: Position, calls: &[&StateCall], so_far: &[&StateCall]) -> bool {
        let mut waiting = calls.to_vec();
        waiting.retain(|call| call.is_outstanding_at(self.recorded, saved));
        if waiting.is_empty() || is_last_save(self.recorded, saved, so_far) {
            return false;
        }
        let (mut last, mut at) = (saved, saved.next());
        while !waiting.is_empty() && self.may_continue_run(at, so_far) {
            let own = &self.claims[at.0].calls;
            waiting.retain(|earlier| !own.iter().any(|call| call.repeats(earlier)));
            let Some(asked) = waiting.iter().map(|call| call.event.time).max() else { break };
            let pace = bursts::pace_of(self.recorded, at, &[&waiting[..], own].concat());
            if self.time_of(at) - asked > pace.longest {
                break;
            }
            let number = waiting.len();
            waiting.retain(|call| !call.is_recorded_in(self.recorded, at));
            if waiting.len() < number {
                last = at;
                let is_late = self.time_of(at) - self.time_of(Position(at.0 - 1)) > pace.usual;
                self.claims[at.0].is_doubtful |= is_late && self.claims[at.0].calls.is_empty();
            }
            at = at.next();
        }
        self.continues_run[saved.next().0..=last.0].fill(true);
        last > saved
    }

    /// Whether nothing rules out that the run which made these calls, and wrote the version before, wrote this one too.
    fn may_continue_run(&self, at: Position, so_far: &[&StateCall]) -> bool {
        let Some(previous) = at.previous().filter(|_| self.is_open.get(at.0) == Some(&true)) else { return false };
        let (earlier, own) = (self.writer_of(previous), self.writer_of(at));
        let has_own_log = own.log.is_some() && earlier.log.is_some() && !std::ptr::eq(earlier, own);
        let has_ended =
            earlier.log().is_some_and(|log| log.ended.is_some()) && earlier.ended + PROMPTLY < self.time_of(at);
        let starts_later = own.log.is_some() && own.started < own.ended && own.started > self.time_of(previous);
        let calls = &self.claims[at.0].calls;
        // A run can use a role in each of several accounts.
        let is_in_new_account =
            |call: &&StateCall| so_far.iter().all(|other| other.event.account != call.event.account);
        let is_same_role = is_of_same_caller(so_far, calls) || calls.iter().all(is_in_new_account);
        let is_next_serial = self.recorded.versions[at].serial_step(&self.recorded.versions[previous]) == Some(1);
        self.is_open[previous.0] && is_next_serial && is_same_role && !has_own_log && !has_ended && !starts_later
    }

    /// A save in the middle of a run is followed at once by the calls that waited for it, or by the last save.
    fn goes_on_at_once(&self, saved: Position, so_far: &[&StateCall]) -> bool {
        let has_gone_well = !so_far.is_empty() && so_far.iter().all(|call| call.event.error.is_none());
        if !has_gone_well || !self.may_continue_run(saved.next(), so_far) || is_last_save(self.recorded, saved, so_far)
        {
            return false;
        }
        let next = &self.claims[saved.next().0].calls;
        let is_same_session = |call: &StateCall| so_far.iter().any(|other| other.event.is_of_same_session(&call.event));
        match next.first() {
            Some(call) => call.event.time - self.time_of(saved) <= PROMPTLY && is_same_session(call),
            None => self.time_of(saved.next()) - self.time_of(saved) <= ROUNDING,
        }
    }

    fn write_into_runs(&mut self) {
        for at in self.recorded.positions() {
            if self.continues_run[at.0] {
                self.merge(self.writers[at.0 - 1], self.writers[at.0]);
            }
        }
        for at in self.recorded.positions() {
            let Claim { calls, is_doubtful } = std::mem::take(&mut self.claims[at.0]);
            for call in calls {
                let is_own = !self.is_for_another_state(call, self.writer_of(at));
                let run = &mut self.runs[self.writers[at.0]];
                run.take_call(&call.event, is_doubtful);
                // Its caller stays, so that no state's writers depend on which other states are known.
                if let (false, CallsOfRun::Own(own)) = (is_own, &mut run.calls) {
                    own.events.pop();
                    self.left.push(Burst { calls: vec![call] });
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
        later.wrote.iter().for_each(|at| self.writers[at.0] = into);
        self.runs[into].absorb(later);
    }

    /// One session can apply several states at once, and one of them can change a resource of another.
    fn is_for_another_state(&self, call: &StateCall, run: &Run) -> bool {
        let is_unrecorded = run.after().is_some_and(|after| call.is_outstanding_at(self.recorded, after));
        is_unrecorded && self.is_recorded_elsewhere(call)
    }

    fn is_recorded_elsewhere(&self, call: &StateCall) -> bool {
        let during = TimeSpan::holding(call.event.time, call.event.time + bursts::slowest(&[call]).longest);
        self.log.is_recorded_elsewhere(&call.event, during)
    }

    fn add_runs_without_version(&mut self) {
        let own_calls = self.runs.iter().filter(|run| !run.wrote.is_empty()).filter_map(Run::own_calls);
        let roles: BTreeSet<String> = own_calls.flat_map(|own| &own.events).map(|event| role_of(event)).collect();
        let first_lock = self.runs.iter().filter(|run| run.lock.is_some()).map(|run| run.started).min();
        for burst in std::mem::take(&mut self.left) {
            // From its first lock file on, each run of the state leaves one.
            let is_before_locks = first_lock.is_none_or(|first| burst.last() < first);
            if is_before_locks && roles.contains(&role_of(&burst.calls[0].event)) && self.is_run_of_its_own(&burst) {
                let base = burst.calls[0].base;
                let mut run = Run { started: burst.first(), ended: burst.last(), base, ..Run::default() };
                burst.calls.iter().for_each(|call| run.take_call(&call.event, false));
                self.runs.push(run);
            } else {
                self.left.push(burst);
            }
        }
    }

    fn is_run_of_its_own(&self, burst: &Burst) -> bool {
        let Some(base) = burst.calls[0].base.filter(|base| self.is_open[base.0]) else { return false };
        let changing: Vec<_> = burst.calls.iter().filter(|call| call.objects_changed().next().is_some()).collect();
        if changing.is_empty() {
            return false;
        }
        // It may have written a version that cannot be read, or that overwrote another.
        let mut soon_after = self
            .recorded
            .positions()
            .skip(base.next().0)
            .take_while(|at| self.time_of(*at) - burst.last() <= LONGEST_RUN);
        if soon_after.next().is_some_and(|next| !self.is_open[next.0]) {
            return false;
        }
        let rules_it_out = |run: &Run| {
            let is_at_the_same_time =
                run.own_calls().is_some() && run.started < burst.last() && burst.first() < run.ended;
            let may_be_its_log = run.log.is_some()
                && run.own_calls().is_none()
                && run.possible_span().contains(burst.first())
                && changing.iter().any(|call| has_step_for(run, call));
            is_at_the_same_time || may_be_its_log
        };
        let is_shared = |call: &&&StateCall| {
            call.objects_changed().any(|held| self.log.is_held_elsewhere(held)) || self.is_recorded_elsewhere(call)
        };
        !self.runs.iter().any(rules_it_out) && !changing.iter().any(is_shared)
    }

    /// A version with no call and no log, at a time that CloudTrail covers, changed nothing in AWS.
    fn mark_runs_without_calls(&mut self, calls: &[StateCall], arrivals: &Arrivals) {
        // A file can be a selection of events, unless it has this state's other runs.
        let shows_runs = self.runs.iter().any(|run| run.own_calls().is_some());
        let bases_of_calls: HashSet<Option<Position>> = calls.iter().map(|call| call.base).collect();
        for run in self.runs.iter_mut().filter(|run| run.log.is_none() && run.own_calls().is_none()) {
            let Some(at) = run.wrote.first().copied().filter(|at| self.is_open[at.0]) else { continue };
            run.calls = CallsOfRun::Unmatched;
            let Some(base) = run.base else { continue };
            let since_base = TimeSpan::holding(self.recorded.versions[base].time, run.ended);
            let is_silent = !bases_of_calls.contains(&Some(base)) && arrivals[at.0].is_empty();
            let is_whole = shows_runs && !self.recorded.versions[at].after_gap;
            if is_silent && is_whole && self.log.is_complete_for(since_base) {
                run.calls = CallsOfRun::None;
            }
        }
    }
}

fn position_after(base: Option<Position>) -> Position {
    base.map_or(Position::FIRST, Position::next)
}

fn role_of(event: &Event) -> String {
    event.role().map_or_else(|| event.principal.clone(), |role| format!("{}/{role}", event.account))
}

fn is_of_same_caller(earlier: &[&StateCall], later: &[&StateCall]) -> bool {
    earlier.iter().any(|call| later.iter().any(|other| call.event.best_name() == other.event.best_name()))
}

fn has_step_for(run: &Run, call: &StateCall) -> bool {
    let steps = run.log().map_or(&[][..], |log| &log.steps);
    let is_stepped = |target: &state_calls::Target| {
        steps.iter().any(|step| step.address.instance_text() == target.address.instance_text())
    };
    call.targets.iter().any(is_stepped)
}

/// A log says when its run began, and a whole one names every resource that it touched.
fn is_ruled_out_by_log(run: &Run, burst: &Burst) -> bool {
    if run.log.is_none() {
        return false;
    }
    let is_too_early = run.possible_span().earliest.is_some_and(|start| burst.last() < start - CLOCK_SKEW);
    is_too_early || (run.whole_log().is_some() && !burst.calls.iter().any(|call| has_step_for(run, call)))
}

/// Terraform saves in the middle of a run at most every 20 seconds. A version that follows the first call at once can be
/// such a save only if the run had done something that its calls do not show.
fn is_last_save(recorded: Recorded, at: Position, so_far: &[&StateCall]) -> bool {
    let began = so_far.iter().map(|call| call.event.time).min();
    let is_at_once = began.is_some_and(|began| recorded.versions[at].time - began <= PROMPTLY);
    let only_updates_aws = || {
        let mut actions = (recorded.actions)(at).into_iter().filter(|(address, _)| address.is_managed());
        actions.all(|(address, action)| is_of_aws(&address) && action == Action::Update)
    };
    is_at_once && only_updates_aws()
}

/// The newest run may still be going on if it has calls that no version shows, and the last ingest came too soon to say.
fn mark_run_under_way(recorded: Recorded, runs: &mut [Run], calls: &[StateCall]) {
    let has_applied =
        |run: &&mut Run| run.may_apply() && (run.lock.is_some() || run.log.is_some() || run.own_calls().is_some());
    let Some(run) = runs.iter_mut().rfind(has_applied) else { return };
    let Some((own, after)) = run.own_calls().zip(run.after()).filter(|_| run.whole_log().is_none()) else { return };
    let ids: HashSet<&str> = own.events.iter().map(|event| event.id.as_str()).collect();
    let so_far: Vec<&StateCall> = calls.iter().filter(|call| ids.contains(call.event.id.as_str())).collect();
    let mut waiting = so_far.clone();
    waiting.retain(|call| call.is_outstanding_at(recorded, after));
    let patience = bursts::slowest(&waiting).longest.max(USUAL_RUN);
    let is_too_soon = recorded.last_ingest.is_none_or(|ingested| ingested - run.ended <= patience);
    let has_ended = !run.wrote.is_empty() && is_last_save(recorded, after, &so_far);
    run.may_be_under_way = !waiting.is_empty() && is_too_soon && !has_ended;
}
