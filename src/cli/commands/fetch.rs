use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::cli::fetching::{Budget, FetchResult, Fetcher};
use crate::cli::flags::{PeriodFlags, SourceFlags};
use crate::cli::refreshing::Refresher;
use crate::cli::{Context, Exit, flags};
use crate::error::hinted;
use crate::fetch::{Repository, TrailRequest, check_plan_options};
use crate::history::Catalogue;
use crate::render::Document;
use crate::sentence::Command;
use crate::source::{Network, SourceSpec};
use crate::store::{Access, ObstacleKind, Store};
use crate::terraform::AddressPattern;

/// Pull the evidence that the database lacks from CloudTrail, GitHub Actions or GitLab, or read reality now
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist evidence fetch cloudtrail --since 7d --profile prod
  tfhist evidence fetch github acme/infra
  tfhist evidence fetch gitlab acme/platform/infra --since 2026-03-02")]
pub struct Fetch {
    #[command(subcommand)]
    service: Service,
    /// Seconds that a request may go without progress before it is retried [default: 10]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
}

#[derive(Subcommand)]
enum Service {
    Cloudtrail(Trail),
    Refresh(ReadReality),
    /// Fetch the logs of GitHub Actions jobs, with the token in GH_TOKEN or GITHUB_TOKEN
    #[command(after_help = "Examples:
  tfhist evidence fetch github acme/infra               # the jobs around runs that have no log, and recent ones
  tfhist evidence fetch github acme/infra --since 7d    # every job of that time

GITHUB_API_URL names another server, such as GitHub Enterprise or Gitea.")]
    Github {
        #[arg(value_name = "OWNER/REPO", help = "The repository")]
        repository: String,
        #[command(flatten)]
        flags: CiFlags,
    },
    /// Fetch the logs of GitLab jobs, with the token in GITLAB_TOKEN
    #[command(after_help = "Examples:
  tfhist evidence fetch gitlab acme/infra               # the jobs around runs that have no log, and recent ones
  tfhist evidence fetch gitlab acme/infra --since 7d    # every job of that time

CI_API_V4_URL names another server than gitlab.com.")]
    Gitlab {
        /// The project's path or number
        project: String,
        #[command(flatten)]
        flags: CiFlags,
    },
}

#[derive(Args)]
struct CiFlags {
    /// Fetch the logs that are stored already again, and read them with today's readers and masking rules
    #[arg(long)]
    reread: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    budget: Budget,
}

/// Fetch write events from CloudTrail's event history, for the accounts and regions that the states use
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist evidence fetch cloudtrail
  tfhist evidence fetch cloudtrail --since 3d --role-arn arn:aws:iam::111122223333:role/audit

It needs cloudtrail:LookupEvents, and reaches back 90 days. AWS_ENDPOINT_URL_CLOUDTRAIL names another server.")]
struct Trail {
    /// The AWS profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// A role to assume
    #[arg(long, value_name = "ARN")]
    role_arn: Option<String>,
    /// The role's external id
    #[arg(long, value_name = "ID")]
    external_id: Option<String>,
    /// Ask this region, instead of those that the states name
    #[arg(long)]
    region: Option<String>,
    /// Another server than AWS's
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    budget: Budget,
}

/// Read reality now: run your own Terraform, OpenTofu or Terragrunt for a refresh-only plan, with no lock
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist evidence fetch refresh
  tfhist evidence fetch refresh infra/network --address module.vpc -- -var-file=prod.tfvars

It also ingests the state. It never writes the state, and runs no init. TFHIST_TERRAFORM names another program.")]
struct ReadReality {
    /// A working directory, or a folder with several below it
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// Read only this resource or module, and what it depends on
    #[arg(long, value_parser = flags::address)]
    address: Option<AddressPattern>,
    /// Options for the plan, such as -var-file=FILE
    #[arg(last = true, value_name = "PLAN_OPTIONS")]
    options: Vec<String>,
}

impl ReadReality {
    fn run(self, context: &Context) -> Result<FetchResult> {
        check_plan_options(&self.options)?;
        let access = SourceFlags::default();
        Refresher { context, address: self.address.as_ref(), options: &self.options, access: &access }
            .run(&[&self.directory])
    }
}

impl Fetch {
    pub fn is_refresh(&self) -> bool {
        matches!(self.service, Service::Refresh(_))
    }

    pub fn run(self, context: &Context) -> Result<Exit> {
        let mut network = Network::default();
        network.timeout = self.timeout.map_or(network.timeout, |seconds| Duration::from_secs(seconds.into()));
        let fetched = match self.service {
            Service::Refresh(refresh) => refresh.run(context)?,
            Service::Cloudtrail(trail) => trail.run(context, network)?,
            Service::Github { repository, flags } => flags.run(context, network, &format!("github:{repository}"))?,
            Service::Gitlab { project, flags } => flags.run(context, network, &format!("gitlab:{project}"))?,
        };
        context.emit(
            || Document::default().fields(&fetched),
            |screen| {
                if !context.quiet {
                    screen.say(&fetched.summary);
                    if fetched.added > 0 {
                        screen.command("Next: ", &Command::new(&["tfhist", "diagnose"]));
                    }
                }
                Ok(())
            },
        )?;
        Ok(match fetched {
            FetchResult { complete: true, .. } => Exit::Done,
            FetchResult { has_failed: true, .. } => Exit::Failed,
            _ => Exit::Incomplete,
        })
    }
}

fn fetcher<'a>(context: &'a Context, store: &'a Store, period: &PeriodFlags, budget: &Budget) -> Result<Fetcher<'a>> {
    let states = if store.has_no_state()? { Vec::new() } else { Catalogue::new(store).select(&context.states)? };
    let period = period.resolve(context)?;
    Ok(Fetcher { context, store, states, period, budget: budget.budget, network: Network::default(), reread: false })
}

impl CiFlags {
    fn run(self, context: &Context, network: Network, url: &str) -> Result<FetchResult> {
        let repository =
            Repository::parse(url).unwrap_or_else(|| Err(hinted("that is not a repository", "see --help")))?;
        let store = context.open(Access::Create)?;
        let fetched = Fetcher { reread: self.reread, network, ..fetcher(context, &store, &self.period, &self.budget)? }
            .logs(&repository)?;
        context.finish_writing(&store)?;
        Ok(fetched)
    }
}

impl Trail {
    fn run(self, context: &Context, network: Network) -> Result<FetchResult> {
        let Self { profile, role_arn, external_id, region, endpoint, period, budget } = self;
        let store = context.open(Access::Create)?;
        let fetcher = Fetcher { network, ..fetcher(context, &store, &period, &budget)? };
        if fetcher.states.is_empty() && (region.is_none() || fetcher.period.since.is_none()) {
            return Err(hinted(
                "no state says which accounts, regions and times to ask for",
                "run `tfhist ingest` first, or give --region and --since",
            ));
        }
        let access = SourceSpec { profile, role_arn, external_id, endpoint, ..SourceSpec::default() };
        let request = match access == SourceSpec::default() {
            true => fetcher.trail_request(context.config.trail_accesses(), None)?,
            false => TrailRequest { accesses: vec![access], region: None, subject: None },
        };
        let (mut fetched, obstacles) = fetcher.events(&TrailRequest { region, ..request })?;
        fetcher.tell_obstacles(&obstacles);
        // Whoever asks for this by hand expects it to reach the resources' account.
        fetched.complete &= obstacles.iter().all(|obstacle| obstacle.kind == ObstacleKind::TooOld);
        Ok(fetched)
    }
}
