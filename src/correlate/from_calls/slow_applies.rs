//! Joins the versions that one apply saved as it went.
//!
//! A slow resource is not in the first version after its call. So a version that lacks the result of a call is joined with
//! the later ones, up to the one that has it. The later ones must be ones that the same run can have written, and must not
//! follow a second try at that call.

use foldhash::HashSet;

use super::bursts::{self, Burst};
use super::inference::{Inference, is_ruled_out_by_log};
use super::state_calls::{StateCall, is_of_aws};
use crate::correlate::recorded::Recorded;
use crate::correlate::run::Run;
use crate::diff::Action;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::tolerances::{PROMPTLY, ROUNDING, USUAL_RUN};

impl<'c> Inference<'_, 'c> {
    pub fn join_versions(&mut self) {
        let mut unclaimed = std::mem::take(&mut self.left);
        unclaimed.order_by_key(Burst::first);
        let mut unclaimed = unclaimed.into_iter().peekable();
        // The calls so far of the run that wrote the version at hand.
        let mut so_far = Vec::<&StateCall>::new();
        for at in self.recorded.positions() {
            if !self.writes[at.0].continues_run {
                so_far.clear();
            }
            so_far.extend(&self.writes[at.0].claim.calls);
            while let Some(burst) = unclaimed.next_if(|burst| burst.next_version() == at) {
                self.take_if_recorded_later(at, burst, &mut so_far);
            }
            let claimed = self.writes[at.0].claim.calls.clone();
            self.join_from(at, &claimed, &so_far);
            if self.goes_on_at_once(at, &so_far) {
                self.writes[at.next().0].continues_run = true;
            }
        }
        self.left.extend(unclaimed);
    }

    /// The version after a burst has not claimed it if it shows nothing of it yet.
    fn take_if_recorded_later(&mut self, at: Position, burst: Burst<'c>, so_far: &mut Vec<&'c StateCall>) {
        let with_burst = [&so_far[..], &burst.calls].concat();
        let may_be_its_run = self.is_open(at)
            && !is_ruled_out_by_log(self.writer_of(at), &burst)
            && !self.was_saved_elsewhere(&burst)
            && (so_far.is_empty() || is_of_same_caller(so_far, &burst.calls));
        if may_be_its_run && self.join_from(at, &burst.calls, &with_burst) {
            self.writes[at.0].claim.calls.extend(&burst.calls);
            *so_far = with_burst;
        } else {
            self.left.push(burst);
        }
    }

    /// Joins `saved` with the later versions that record those of `calls` which it lacks. Returns whether there are any.
    fn join_from(&mut self, saved: Position, calls: &[&StateCall], so_far: &[&StateCall]) -> bool {
        let mut waiting = calls.to_vec();
        waiting.retain(|call| call.is_outstanding_at(self.recorded, saved));
        if waiting.is_empty() || is_last_save(self.recorded, saved, so_far) {
            return false;
        }
        let (mut last, mut at) = (saved, saved.next());
        while self.may_continue_run(saved, at, so_far) {
            let own = &self.writes[at.0].claim.calls;
            waiting.retain(|earlier| !own.iter().any(|call| call.repeats(earlier)));
            let Some(asked) = waiting.iter().map(|call| call.event.time).max() else { break };
            let pace = bursts::pace_of(self.recorded, at, &[&waiting[..], own].concat());
            if self.time_of(at) - asked > pace.longest {
                break;
            }
            let recorded_now = waiting.extract_if(.., |call| call.is_recorded_in(self.recorded, at)).count();
            if recorded_now > 0 {
                last = at;
                let silence = self.time_of(at) - self.time_of(Position(at.0 - 1));
                let claim = &mut self.writes[at.0].claim;
                claim.is_doubtful |= silence > pace.usual && claim.calls.is_empty();
            }
            at = at.next();
        }
        for write in &mut self.writes[saved.next().0..last.next().0] {
            write.continues_run = true;
        }
        last > saved
    }

    /// Whether nothing rules out that the run which made these calls, and wrote from `saved` on, wrote this version too.
    fn may_continue_run(&self, saved: Position, at: Position, so_far: &[&StateCall]) -> bool {
        let Some(previous) = at.previous().filter(|previous| self.is_open(*previous) && self.is_open(at)) else {
            return false;
        };
        let first = (0..=saved.0).rfind(|index| !self.writes[*index].continues_run).unwrap_or(0);
        let mut so_far_written_by = (first..at.0).map(|index| self.writer_of(Position(index)));
        let earlier = so_far_written_by.rfind(|run| run.log.is_some()).unwrap_or(self.writer_of(previous));
        let later = self.writer_of(at);
        let has_two_logs = earlier.log.is_some() && later.log.is_some() && !std::ptr::eq(earlier, later);
        let has_end = earlier.log().is_some_and(|log| log.ended.is_some());
        let had_ended = has_end && earlier.ended + PROMPTLY < self.time_of(at);
        let starts_later = later.log.is_some() && later.started < later.ended && later.started > self.time_of(previous);
        if has_two_logs || had_ended || starts_later || self.writes[at.0].follows_another_run {
            return false;
        }
        // A run can use a role in each of several accounts.
        let is_in_new_account =
            |call: &&StateCall| so_far.iter().all(|other| other.event.account != call.event.account);
        let calls = &self.writes[at.0].claim.calls;
        let may_be_same_caller = is_of_same_caller(so_far, calls) || calls.iter().all(is_in_new_account);
        may_be_same_caller && self.recorded.versions[at].serial_step(&self.recorded.versions[previous]) == Some(1)
    }

    /// A save in the middle of a run is followed at once by the calls that waited for it, or by the last save.
    fn goes_on_at_once(&self, saved: Position, so_far: &[&StateCall]) -> bool {
        let has_gone_well = !so_far.is_empty() && so_far.iter().all(|call| call.event.error.is_none());
        if !has_gone_well
            || !self.may_continue_run(saved, saved.next(), so_far)
            || is_last_save(self.recorded, saved, so_far)
        {
            return false;
        }
        let Some(next_call) = self.writes[saved.next().0].claim.calls.first() else {
            return self.time_of(saved.next()) - self.time_of(saved) <= ROUNDING;
        };
        let is_same_session = so_far.iter().any(|call| call.event.is_of_same_session(&next_call.event));
        is_same_session && next_call.event.time - self.time_of(saved) <= PROMPTLY
    }
}

fn is_of_same_caller(earlier: &[&StateCall], later: &[&StateCall]) -> bool {
    earlier.iter().any(|call| later.iter().any(|other| call.event.best_name() == other.event.best_name()))
}

/// Terraform saves in the middle of a run at most every 20 seconds. A version that follows the first call at once can be
/// such a save only if the run had done something that its calls do not show.
fn is_last_save(recorded: Recorded, at: Position, so_far: &[&StateCall]) -> bool {
    let began = so_far.iter().map(|call| call.event.time).min();
    if began.is_none_or(|began| recorded.versions[at].time - began > PROMPTLY) {
        return false;
    }
    let mut actions = (recorded.actions)(at).into_iter().filter(|(address, _)| address.is_managed());
    actions.all(|(address, action)| is_of_aws(&address) && action == Action::Update)
}

/// The newest run may still be going on if it has calls that no version shows, and the last ingest came too soon to say.
pub fn mark_run_under_way(recorded: Recorded, runs: &mut [Run], calls: &[StateCall]) {
    let has_applied =
        |run: &&mut Run| run.may_apply() && (run.lock.is_some() || run.log.is_some() || run.own_calls().is_some());
    let Some(run) = runs.iter_mut().rfind(has_applied).filter(|run| run.whole_log().is_none()) else { return };
    let Some((own, after)) = run.own_calls().zip(run.after()) else { return };
    let ids: HashSet<&str> = own.events.iter().map(|event| event.id.as_str()).collect();
    let so_far: Vec<&StateCall> = calls.iter().filter(|call| ids.contains(call.event.id.as_str())).collect();
    let mut waiting = so_far.clone();
    waiting.retain(|call| call.is_outstanding_at(recorded, after));
    let patience = bursts::slowest(&waiting).longest.max(USUAL_RUN);
    let patience_ends = run.ended + patience + 1;
    let has_ended = !run.wrote.is_empty() && is_last_save(recorded, after, &so_far);
    run.may_be_under_way = !waiting.is_empty() && !has_ended && !(recorded.is_ingested_until)(patience_ends);
}
