//! Infers the runs that left no lock from Terraform's own calls.
//!
//! First each version takes the bursts of calls that led up to it. Then versions are joined into one run where a slow apply
//! saved as it went. A burst that is left wrote no version, and may still be a run of this state.

mod bursts;
mod inference;
mod slow_applies;
mod state_calls;
mod without_trace;

use foldhash::HashSet;

use super::call_log::CallLog;
use super::recorded::Recorded;
use super::run::{Run, in_order};
use inference::Inference;

/// Gives `runs` their calls, and leaves them in order. Returns the ids of the calls that were found to be no run's.
pub fn infer(recorded: Recorded, runs: &mut Vec<Run>, log: &dyn CallLog) -> HashSet<String> {
    let Some(mut inference) = Inference::new(recorded, runs, log) else { return HashSet::default() };
    let arrivals = state_calls::arrivals(recorded);
    let calls = state_calls::find(recorded, &arrivals, log);
    inference.part_failed_logs_from_later_writes(&calls);
    inference.share_out(&calls);
    inference.join_versions();
    inference.write_into_runs();
    inference.add_runs_without_version();
    inference.mark_what_cloudtrail_covers(&arrivals);
    let strays = inference.strays();
    runs.retain(|run| run.lock.is_some() || !run.wrote.is_empty() || run.has_evidence() || run.own_calls().is_some());
    in_order(runs);
    slow_applies::mark_run_under_way(recorded, runs, &calls);
    strays
}
