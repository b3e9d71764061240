//! `stale-lock`: a lock is held long after that state's runs usually end, with no sign of life from its run.
//!
//! One that has been released is only possible: a slow apply, or one that waited for a "yes", looks the same.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::correlate::{CallLog, RunIndex};
use crate::diagnose::case::Case;
use crate::diagnose::finding::Severity;
use crate::diagnose::ids::finding_id;
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Statement};
use crate::diagnose::{Finding, LockActivity, Moment};
use crate::evidence::Agent;
use crate::history::StoredCalls;
use crate::sorting::Sorting;
use crate::spans::TimeSpan;
use crate::store::Lock;
use crate::terraform::Address;
use crate::time::{Time, Window};
use crate::timeline::{Confidence, FactKind};
use crate::tolerances::{SHORTEST_STALE_LOCK, STALE_LOCK_FACTOR};

pub fn detect(case: &Case) -> Result<Vec<Finding>> {
    let locked = || case.runs.iter().filter_map(|(index, run)| Some((index, run.lock.as_ref()?)));
    let patience = patience(locked().filter_map(|(_, lock)| Some(lock.released? - lock.taken)).collect());
    let newest = locked().map(|(_, lock)| lock.taken).max();
    let mut findings = Vec::new();
    for (index, lock) in locked() {
        // A lock that a later one has replaced was released at an unknown time.
        let is_held = lock.released.is_none() && Some(lock.taken) == newest;
        let last_seen = if is_held { case.history.state.last_ingest } else { lock.released };
        let Some(until) = last_seen else { continue };
        if !is_held && until - lock.taken <= patience {
            continue;
        }
        let calls = calls_of(case, index, until);
        let run = &case.runs[index];
        let writes = run.wrote.iter().map(|at| case.versions[*at].time);
        let logged = run.log().and_then(|log| log.ended).map(|ended| ended + run.skew);
        let last_sign = writes.chain(logged).chain(calls.last().copied()).fold(lock.taken, Time::max);
        let is_stale =
            if is_held { case.history.was_ingested_since(last_sign + patience) } else { until - last_sign > patience };
        if is_stale {
            findings.push(describe(
                case,
                index,
                lock,
                activity(case, calls.last().copied(), TimeSpan::holding(lock.taken, last_sign + patience))?,
                until,
            ));
        }
    }
    Ok(findings)
}

fn patience(mut durations: Vec<i64>) -> i64 {
    durations.order();
    let usual = durations.get(durations.len().saturating_sub(1) * 9 / 10).copied().unwrap_or(0);
    SHORTEST_STALE_LOCK.max(usual * STALE_LOCK_FACTOR)
}

/// The times of the calls that Terraform made about the state's resources while the lock was held.
fn calls_of(case: &Case, run: RunIndex, until: Time) -> BTreeSet<Time> {
    let facts = case.timelines.chronicles().flat_map(|chronicle| &chronicle.facts);
    let by_terraform = facts.filter_map(|fact| fact.call()).filter(|call| call.agent == Agent::Terraform);
    by_terraform.map(|call| call.time).filter(|time| (case.runs[run].started..=until).contains(time)).collect()
}

fn activity(case: &Case, last_call: Option<Time>, watched: TimeSpan) -> Result<LockActivity> {
    Ok(match StoredCalls::of(case.history)? {
        Some(calls) if calls.is_complete_for(watched) => LockActivity::SilentSince(last_call),
        _ => last_call.map_or(LockActivity::Unknown, LockActivity::LastKnownCall),
    })
}

fn describe(case: &Case, index: RunIndex, lock: &Lock, activity: LockActivity, until: Time) -> Finding {
    let run = &case.runs[index];
    let confidence = if lock.released.is_some() { Confidence::Possible } else { Confidence::Likely };
    let mut finding = case.finding(Kind::StaleLock, Severity::Medium, confidence, run.after().unwrap_or_default());
    finding.id = finding_id(&[
        &case.history.state.url,
        Kind::StaleLock.as_str(),
        &lock.version_id,
        &lock.taken.whole_seconds().to_string(),
    ]);
    (finding.began, finding.last_good, finding.first_bad) = (Window::at(lock.taken), None, None);
    finding.blame_run(run);
    (finding.caused_by_principal, finding.recorded_by) = (None, None);
    let mut begun: BTreeSet<Address> = case.runs.steps_of(index).into_iter().collect();
    for chronicle in case.timelines.chronicles() {
        let tried =
            chronicle.facts.iter().find(|fact| fact.slot.run == index && matches!(fact.kind, FactKind::Tried(_)));
        begun.extend(tried.map(|fact| chronicle.address_for(fact).clone()));
    }
    let written = run.wrote.iter().flat_map(|at| case.changes_at(*at));
    begun.extend(written.map(|changed| changed.change.address.clone()).filter(Address::is_managed));
    let (operation, begun) = (run.operation().cloned(), begun.into_iter().collect());
    finding.say(Statement::LockLeft { since: lock.taken, operation, begun, activity });
    finding.tell(Moment::after(Label::Locked, run.base, lock.taken, Note::LockTaken));
    if lock.released.is_some() {
        finding.end(Window::at(until), None);
        finding.tell(Moment::after(Label::Resolved, run.after(), until, Note::LockReleased));
    } else {
        finding.advice.push(Advice::UnlockIfDead);
    }
    finding.next = Some(NextQuestion::LogSince(lock.taken));
    finding
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{HOUR, MINUTE};

    #[test]
    fn a_state_whose_runs_are_slow_gets_more_time_and_one_stuck_run_does_not_count() {
        assert_eq!(patience(vec![]), HOUR);
        assert_eq!(patience(vec![50 * MINUTE; 4]), 150 * MINUTE);
        assert_eq!(patience([vec![MINUTE; 9], vec![30 * HOUR]].concat()), HOUR);
    }
}
