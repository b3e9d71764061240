//! Fetches evidence for `evidence fetch`, `investigate` and a bare `ingest`, and says how that went.

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::Context;
use super::config::EvidenceSource;
use crate::fetch::{DEFAULT_BUDGET, FetchJob, Halt, Repository, TrailRequest, fetch_events, fetch_logs};
use crate::ingest::{EvidenceOptions, Tally, add_evidence};
use crate::sentence::text;
use crate::source::{Network, SourceSpec};
use crate::store::{Obstacle, ObstacleKind, State, Store};
use crate::terraform::AddressPattern;
use crate::text::count;
use crate::time::Period;
use crate::words::remedy_for_gap;

#[derive(Args)]
pub struct Budget {
    /// The most requests to make to CloudTrail, and to each CI system; the next run goes on from there
    #[arg(long, value_name = "N", default_value_t = DEFAULT_BUDGET, value_parser = clap::value_parser!(u32).range(1..))]
    pub budget: u32,
}

/// What one source of evidence gave.
#[derive(Default, Serialize)]
pub struct FetchResult {
    pub source: String,
    pub requests: u32,
    /// Files, logs or events that are new.
    pub added: usize,
    /// Whether nothing is left that a later run may get.
    pub complete: bool,
    pub summary: String,
    /// Whether it got nothing, for a reason that will not pass by itself.
    #[serde(skip)]
    pub has_failed: bool,
}

pub struct Fetcher<'a> {
    pub context: &'a Context,
    pub store: &'a Store,
    pub states: Vec<State>,
    pub period: Period,
    pub budget: u32,
    pub network: Network,
    pub reread: bool,
}

impl Fetcher<'_> {
    /// Logs come first, since they raise the questions that CloudTrail is asked about first.
    pub fn logs_of<'s>(&self, sources: impl IntoIterator<Item = &'s EvidenceSource>) -> Result<Vec<FetchResult>> {
        let mut all = Vec::new();
        for source in sources {
            match source {
                EvidenceSource::Files(spec) => all.push(self.files(spec)?),
                EvidenceSource::Ci(repository) => all.push(self.logs(repository)?),
                EvidenceSource::CloudTrail(_) => {}
            }
        }
        Ok(all)
    }

    fn options(&self, access: SourceSpec) -> EvidenceOptions {
        EvidenceOptions {
            period: self.period,
            reread: self.reread,
            network: self.network,
            access,
            ..EvidenceOptions::default()
        }
    }

    fn files(&self, spec: &SourceSpec) -> Result<FetchResult> {
        let tally = add_evidence(self.store, std::slice::from_ref(&spec.url), &self.options(spec.clone()))?;
        self.finish(&tally)?;
        let summary = format!("Added {} from {}.", count(tally.added, "file"), spec.url);
        Ok(FetchResult {
            source: spec.url.clone(),
            requests: 0,
            added: tally.added,
            complete: tally.failures.is_empty(),
            has_failed: false,
            summary,
        })
    }

    pub fn logs(&self, repository: &Repository) -> Result<FetchResult> {
        let source = repository.to_string();
        let result =
            match self.with_progress(|fetch| fetch_logs(fetch, repository, &self.options(SourceSpec::default()))) {
                Err(error) if !Store::is_failure(&error) => {
                    self.context.report(&error);
                    return Ok(FetchResult {
                        summary: format!("Nothing was fetched from {source}."),
                        source,
                        has_failed: true,
                        ..FetchResult::default()
                    });
                }
                result => result?,
            };
        self.finish(&result.tally)?;
        result.halt.iter().for_each(|halt| self.context.report(halt));
        let has_failed = result.tally.added == 0
            && result.halt.as_ref().is_some_and(|halt| halt.downcast_ref() == Some(&Halt::Refused));
        let Tally { added, known, read_again, skipped, .. } = result.tally;
        let mut summary =
            format!("Added {} from {source}, in {}.", count(added, "log"), count(result.requests as usize, "request"));
        for (number, what) in [
            (read_again, "read again"),
            (known, "fetched before"),
            (skipped, "with no Terraform output"),
            (result.expired, "whose log has expired, is missing or is too large"),
        ] {
            if number > 0 {
                summary += &format!(" Jobs {what}: {number}.");
            }
        }
        let complete = result.halt.is_none() && result.tally.failures.is_empty();
        Ok(FetchResult { source, requests: result.requests, added, complete, summary, has_failed })
    }

    /// Also returns what left a gap.
    pub fn events(&self, request: &TrailRequest) -> Result<(FetchResult, Vec<Obstacle>)> {
        // The findings say what to ask about first.
        self.context.finish_writing(self.store)?;
        let result = self.with_progress(|fetch| fetch_events(fetch, request))?;
        self.context.finish_writing(self.store)?;
        let summary = match result.places {
            0 => "CloudTrail was not asked, because no state has a resource in AWS.".into(),
            _ => format!(
                "Added {} from CloudTrail, in {}.",
                count(result.events, "event"),
                count(result.requests as usize, "request")
            ),
        };
        let complete = !result.obstacles.iter().any(can_pass);
        Ok((
            FetchResult {
                source: "cloudtrail:".into(),
                requests: result.requests,
                added: result.events,
                complete,
                summary,
                has_failed: result.requests == 0,
            },
            result.obstacles,
        ))
    }

    /// The credentials of `first` or else the usual ones, and then the profiles and roles that the states were read with.
    pub fn trail_request<'r>(
        &self,
        first: Vec<SourceSpec>,
        subject: Option<&'r AddressPattern>,
    ) -> Result<TrailRequest<'r>> {
        let mut accesses = if first.is_empty() { vec![SourceSpec::default()] } else { first };
        for state in &self.states {
            for origin in self.store.origins(state.row)? {
                // A backend's role is often for the bucket's account alone, and its profile for the resources'.
                let with_role = origin.spec.aws_caller();
                for access in [SourceSpec { role_arn: None, ..with_role.clone() }, with_role] {
                    let is_same = |other: &&mut SourceSpec| {
                        (&other.profile, &other.role_arn) == (&access.profile, &access.role_arn)
                    };
                    match accesses.iter_mut().find(is_same) {
                        Some(listed) => listed.ca_bundle = listed.ca_bundle.take().or(access.ca_bundle),
                        None if access.profile.is_some() || access.role_arn.is_some() => accesses.push(access),
                        None => {}
                    }
                }
            }
        }
        Ok(TrailRequest { accesses, region: None, subject })
    }

    /// A gap that stays as it is from run to run is a note, so that a quiet scheduled job does not repeat it.
    pub fn tell_obstacles(&self, obstacles: &[Obstacle]) {
        for obstacle in obstacles {
            let account =
                if obstacle.account.is_empty() { String::new() } else { format!(" of account {}", obstacle.account) };
            let remedy = remedy_for_gap(obstacle.kind, &obstacle.detail);
            let text = text!(
                "the CloudTrail{account} in {region} has a gap. {remedy}",
                account,
                region = obstacle.region,
                remedy
            );
            if can_pass(obstacle) { self.context.warn(text) } else { self.context.note(&text) }
        }
    }

    fn finish(&self, tally: &Tally) -> Result<()> {
        tally.warnings.iter().for_each(|warning| self.context.warn(warning));
        tally.failures.iter().for_each(|failure| self.context.report(failure));
        self.context.settle(self.store)
    }

    fn with_progress<T>(&self, work: impl FnOnce(&FetchJob) -> Result<T>) -> Result<T> {
        let spinner = self.context.spinner()?;
        let progress = |text: &str| spinner.set_message(text.to_owned());
        let Self { store, states, period, budget, network, .. } = self;
        let outcome =
            work(&FetchJob { store, states, period: *period, budget: *budget, network: *network, progress: &progress });
        spinner.finish_and_clear();
        outcome
    }
}

/// Whether the same command may get further another time.
fn can_pass(obstacle: &Obstacle) -> bool {
    !matches!(obstacle.kind, ObstacleKind::TooOld | ObstacleKind::OtherAccount)
}
