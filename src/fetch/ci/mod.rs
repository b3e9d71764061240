//! Fetches the logs of CI jobs, and keeps those with Terraform's output in them.
//!
//! Without a period, the wanted times are those of the runs that have no log, and all that is new since the last fetch: a
//! run that failed may have written nothing by which to find it.

mod api;
mod backlog;
mod collector;
mod github;
mod gitlab;
mod repository;
mod system;

use anyhow::Result;

use super::job::FetchJob;
use crate::history::Catalogue;
use crate::ingest::{Adder, EvidenceOptions, Tally};
use crate::spans::{TimeSpan, merged};
use crate::store::Store;
use crate::time::{DAY, Time, describe_duration};
use crate::tolerances::{CLOCK_SKEW, LATE_ARRIVAL};
use api::Api;
use backlog::Backlog;
use collector::Collector;
use repository::Forge;
use system::CiSystem;

pub use api::Halt;
pub use repository::Repository;

/// How far back the first fetch takes every job.
const RECENT: i64 = DAY;

#[derive(Default)]
pub struct CiResult {
    pub requests: u32,
    /// `skipped` counts the logs with no Terraform output.
    pub tally: Tally,
    /// Jobs whose log the server did not have.
    pub expired: usize,
    /// Why it ended early.
    pub halt: Option<anyhow::Error>,
}

/// `options` says how each log is added.
pub fn fetch_logs(fetch: &FetchJob, repository: &Repository, options: &EvidenceOptions) -> Result<CiResult> {
    let (store, api) = (fetch.store, Api::new(repository, fetch.budget, fetch.network)?);
    let system: Box<dyn CiSystem> = match repository.kind {
        Forge::GitHub => Box::new(github::GitHub::new(&api, repository, Some(store).filter(|_| !options.reread))),
        Forge::GitLab => Box::new(gitlab::GitLab::new(&api, repository)),
    };
    let memory = format!("{repository} at {}", api.base());
    let mut covered: Vec<TimeSpan> =
        store.mark_of(&memory)?.and_then(|mark| serde_json::from_str(&mark).ok()).unwrap_or_default();
    let known = if options.reread { &[][..] } else { &covered };
    let wanted: Vec<TimeSpan> =
        wanted_times(fetch, &covered)?.into_iter().flat_map(|span| span.without(known)).collect();

    let (started, backlog) = (Time::now(), Backlog::new(store, &memory));
    let mut waiting = backlog.all()?;
    // A period that is asked for by name is asked for in full.
    waiting.retain(|waiting| match fetch.period.since {
        Some(_) => !options.reread && waiting.job.is_during(&[fetch.span()]),
        None => waiting.is_due(started),
    });

    let mut collector = Collector {
        fetch,
        repository,
        system: &*system,
        api: &api,
        adder: Adder::new(store, options)?,
        backlog,
        expired: 0,
        failures_in_a_row: 0,
        running_since: None,
    };
    let outcome = if wanted.is_empty() { Ok(()) } else { system.each_job(&wanted, &mut |job| collector.take(&job)) };
    let mut halt = match outcome {
        Err(error) if Store::is_failure(&error) => return Err(error),
        outcome => outcome.err(),
    };
    // Without a period, the next fetch begins where the newest covered time ends, so a part must not count as covered.
    let complete_since = match halt {
        None => Some(Time(0)),
        Some(_) => system
            .complete_since()
            .filter(|since| fetch.period.since.is_some() || wanted.last().is_some_and(|newest| *since <= newest.from)),
    };
    if system.had_short_list() {
        let warning = format!("a list of {repository} had fewer entries than it said, so the next fetch asks again");
        collector.adder.tally.warnings.push(warning.into());
    } else if let Some(from) = complete_since {
        // From then on, there may be jobs that have not ended or are not listed yet.
        let settled_until = started - api.clock_lead() - LATE_ARRIVAL;
        let open_since = collector.running_since.map_or(settled_until, |since| since.min(settled_until));
        let complete = TimeSpan { from, to: open_since.whole_seconds() };
        covered.extend(wanted.iter().map(|span| span.within(complete)));
        store.mark_seen(&memory, &serde_json::to_string(&merged(covered))?)?;
    }
    if halt.is_none() {
        halt = match collector.catch_up(&waiting) {
            Err(error) if Store::is_failure(&error) => return Err(error),
            outcome => outcome.err(),
        };
    }
    if api.clock_lead() > CLOCK_SKEW {
        let (lead, server) = (describe_duration(api.clock_lead()), api.base());
        let warning = format!("this machine's clock is {lead} ahead of {server}, so ages such as 1h are off; set it");
        collector.adder.tally.warnings.push(warning.into());
    }
    Ok(CiResult { requests: api.requests(), tally: collector.adder.tally, expired: collector.expired, halt })
}

/// The oldest first.
fn wanted_times(fetch: &FetchJob, covered: &[TimeSpan]) -> Result<Vec<TimeSpan>> {
    let period = fetch.span();
    if fetch.period.since.is_some() {
        return Ok(vec![period]);
    }
    let last_fetch = covered.iter().map(|span| span.to).max();
    let mut wanted = vec![TimeSpan { from: last_fetch.unwrap_or(period.to - RECENT), ..period }];
    let catalogue = Catalogue::new(fetch.store);
    for state in fetch.states {
        for run in catalogue.history(state)?.runs_in_outline()?.all {
            let is_of_interest = !run.wrote.is_empty() || (run.lock.is_some() && run.may_apply());
            if is_of_interest && (run.log.is_none() || run.provenance.is_empty()) {
                wanted.push(TimeSpan::holding(run.started - CLOCK_SKEW, run.ended + CLOCK_SKEW).within(period));
            }
        }
    }
    Ok(merged(wanted))
}
