//! Fetches the logs of CI jobs, and keeps those with Terraform's output in them.
//!
//! Without a period, the wanted times are those of the runs that have no log, and all that is new since the last fetch: a
//! run that failed may have written nothing by which to find it.

mod github;
mod gitlab;
mod http;
mod repository;
mod system;

use anyhow::Result;

use super::job::Fetch;
use crate::history::Catalogue;
use crate::ingest::{Adder, EvidenceOptions, Given, JobFacts, Offer, Packed, Tally};
use crate::spans::{TimeSpan, merged};
use crate::store::Store;
use crate::text::count;
use crate::time::{DAY, Time};
use crate::tolerances::{CLOCK_SKEW, LATE_ARRIVAL};
use http::Api;
use repository::Kind;
use system::{CiSystem, Job, Visit};

pub use http::Halt;
pub use repository::Repository;

/// How far back the first fetch takes every job.
const RECENT: i64 = DAY;
/// After so many jobs in a row could not be fetched, the fault is the server's or the token's.
const FAILURES_IN_A_ROW: usize = 3;

#[derive(Default)]
pub struct CiResult {
    pub requests: u32,
    /// `skipped` counts the logs with no Terraform output.
    pub tally: Tally,
    /// Jobs whose log the server no longer has.
    pub expired: usize,
    /// Why it ended early.
    pub halt: Option<anyhow::Error>,
}

/// `options` says how each log is added.
pub fn fetch_logs(fetch: &Fetch, repository: &Repository, options: &EvidenceOptions) -> Result<CiResult> {
    let (store, api) = (fetch.store, Api::new(repository, fetch.budget, fetch.network)?);
    let system: Box<dyn CiSystem> = match repository.kind {
        Kind::GitHub => Box::new(github::GitHub::new(&api, repository, Some(store).filter(|_| !options.reread))),
        Kind::GitLab => Box::new(gitlab::GitLab::new(&api, repository)),
    };
    let memory = format!("{repository} at {}", api.base());
    let mut covered: Vec<TimeSpan> =
        store.mark_of(&memory)?.and_then(|mark| serde_json::from_str(&mark).ok()).unwrap_or_default();
    let known = if options.reread { &[][..] } else { &covered };
    let wanted: Vec<TimeSpan> =
        wanted_times(fetch, &covered)?.into_iter().flat_map(|span| span.without(known)).collect();

    let mut collector = Collector {
        fetch,
        repository,
        system: &*system,
        api: &api,
        adder: Adder::new(store, options)?,
        expired: 0,
        failures_in_a_row: 0,
        open_since: Time::now() - LATE_ARRIVAL,
    };
    let outcome = if wanted.is_empty() { Ok(()) } else { system.each_job(&wanted, &mut |job| collector.take(job)) };
    let halt = match outcome {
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
    if let Some(from) = complete_since.filter(|_| collector.adder.tally.failures.is_empty()) {
        let complete = TimeSpan { from, to: collector.open_since.whole_seconds() };
        covered.extend(wanted.iter().map(|span| span.within(complete)));
        store.mark_seen(&memory, &serde_json::to_string(&merged(covered))?)?;
    }
    Ok(CiResult { requests: api.requests(), tally: collector.adder.tally, expired: collector.expired, halt })
}

/// The oldest first.
fn wanted_times(fetch: &Fetch, covered: &[TimeSpan]) -> Result<Vec<TimeSpan>> {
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

struct Collector<'a> {
    fetch: &'a Fetch<'a>,
    repository: &'a Repository,
    system: &'a dyn CiSystem,
    api: &'a Api,
    adder: Adder<'a>,
    expired: usize,
    failures_in_a_row: usize,
    /// From this time on, there may be jobs that have not ended or are not listed yet.
    open_since: Time,
}

impl Collector<'_> {
    fn take(&mut self, job: Job) -> Result<Visit> {
        let (store, name) = (self.fetch.store, format!("{}/jobs/{}", self.repository, job.id));
        if job.ended.is_none() {
            self.open_since = self.open_since.min(job.started);
            return Ok(Visit::Unfinished);
        }
        if !self.adder.options.reread && store.was_seen(&name, self.api.base())? {
            self.adder.tally.known += 1;
            return Ok(Visit::Done);
        }
        let (requests, kept) = (self.api.requests(), count(self.adder.tally.added, "log"));
        (self.fetch.progress)(&format!(
            "{}: {requests} of at most {} requests, {kept}",
            self.repository, self.fetch.budget
        ));
        match self.download(&name, &job) {
            Ok(()) => self.failures_in_a_row = 0,
            Err(error) => {
                self.failures_in_a_row += 1;
                if error.downcast_ref() != Some(&Halt::Refused) || self.failures_in_a_row == FAILURES_IN_A_ROW {
                    return Err(error);
                }
                self.adder.tally.failures.push(error.context(format!("left out {name}")));
                return Ok(Visit::Unfinished);
            }
        }
        store.mark_seen(&name, self.api.base())?;
        Ok(Visit::Done)
    }

    /// GitLab answers with an empty log for one that was erased.
    fn download(&mut self, name: &str, job: &Job) -> Result<()> {
        match self.api.download(&self.system.log_path(job))? {
            Some(log) if log.size > 0 => self.add(name, job, &log)?,
            _ => self.expired += 1,
        }
        Ok(())
    }

    /// Who approved a job costs requests, so that is asked only once its log has turned out to be Terraform's.
    fn add(&mut self, name: &str, job: &Job, log: &Packed) -> Result<()> {
        let offer = |provenance| Offer {
            job: JobFacts { started: Some(job.started), provenance },
            ..Offer::new(name, log.size, Given::AmongOthers)
        };
        let files = self.adder.tally.files.len();
        match self.adder.file(offer(job.provenance.clone()), || log.open()) {
            Err(error) if Store::is_failure(&error) => return Err(error),
            Err(error) => self.adder.tally.warnings.push(crate::error::one_line(&error)),
            Ok(()) => {}
        }
        let Some(&row) = self.adder.tally.files.get(files) else { return Ok(()) };
        match self.system.full_provenance(job) {
            Ok(provenance) => self.adder.attribute(row, provenance),
            Err(error) if error.is::<Halt>() => Err(error),
            Err(error) => {
                self.adder.tally.warnings.push(format!("who approved {name} is not known: {error}"));
                Ok(())
            }
        }
    }
}
