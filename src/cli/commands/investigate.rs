use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;

use super::diagnose::{Diagnose, DiagnoseFlags};
use super::ingest::Pull;
use crate::cli::config::EvidenceSource;
use crate::cli::fetching::{Budget, Fetcher};
use crate::cli::flags::{self, SourceFlags};
use crate::cli::refreshing::Refresher;
use crate::cli::{Context, Exit};
use crate::error::hinted;
use crate::fetch::{Repository, check_plan_options};
use crate::history::Catalogue;
use crate::sentence::text;
use crate::source::{Program, has_keys_of_another_server, root_modules, uninitialised_modules, variable};
use crate::store::{Access, ObstacleKind, State, Store};
use crate::terraform::AddressPattern;
use crate::text::{count, some_of};
use crate::words::remedy_for_gap;

const LISTED_FOLDERS: usize = 5;

/// Ingest, fetch CloudTrail and CI logs, and diagnose: all in one step
#[derive(Args)]
#[command(after_help = "Examples:
  cd infra/network && tfhist investigate
  tfhist investigate aws_eks_cluster.main version
  tfhist investigate --refresh -- -var-file=prod.tfvars
  tfhist investigate s3://my-bucket/prod/terraform.tfstate --since 3d

It uses your AWS credentials for S3 and CloudTrail. With GH_TOKEN, GITHUB_TOKEN or GITLAB_TOKEN set, it also fetches the
logs of the repository that the working directory was cloned from.")]
pub struct Investigate {
    /// As for `ingest` [default: the config's sources, or else the working directories here and below]
    source: Option<String>,
    /// Only findings about this resource or module, possible ones included
    address: Option<String>,
    /// Only findings about this attribute
    attribute: Option<String>,
    /// The attribute's real value, as text or JSON: names the last version that agreed with it
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    actual: Option<String>,
    #[command(flatten)]
    flags: DiagnoseFlags,
    /// Also read reality now: run your own Terraform, OpenTofu or Terragrunt for a refresh-only plan, with no lock
    #[arg(long)]
    refresh: bool,
    /// Options for that plan, such as -var-file=FILE
    #[arg(last = true, value_name = "PLAN_OPTIONS", requires = "refresh")]
    options: Vec<String>,
    /// Do not ask CloudTrail
    #[arg(long)]
    no_cloudtrail: bool,
    /// Do not ask any CI system
    #[arg(long)]
    no_ci: bool,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    access: SourceFlags,
}

impl Investigate {
    pub fn run(mut self, context: &mut Context) -> Result<Exit> {
        check_plan_options(&self.options)?;
        let (source, mut diagnosis) = self.arguments(context)?;
        let period = diagnosis.flags.period.resolve(context)?;
        let sources = source.map_or_else(|| default_sources(context), |source| Ok(vec![source]))?;
        let pulled = Pull { sources: &sources, ..Pull::new(&self.access) }.run(context)?;
        if pulled.summary.states.is_empty() {
            return if pulled.failures > 0 {
                Ok(Exit::Failed)
            } else {
                Err(hinted("there is no state to look at", "check the source"))
            };
        }
        let new = pulled.summary.states.iter().map(|found| found.new_versions).sum();
        context.note(format!("Read {} of {}.", count(new, "new version"), count(pulled.summary.states.len(), "state")));
        if context.states.is_empty() && pulled.summary.states.len() < pulled.store.states()?.len() {
            context.states = pulled.summary.states.iter().map(|found| found.state.url.clone()).collect();
        }
        context.resolve_ids(&mut diagnosis.address)?;
        let (mut exit, mut store) = (pulled.exit(), pulled.store);
        if self.refresh {
            drop(store);
            if !self.read_reality(context, &sources, diagnosis.address.as_ref())? && exit == Exit::Done {
                exit = Exit::Incomplete;
            }
            store = context.open(Access::Write)?;
        }
        let states = Catalogue::new(&store).holding(&context.states, diagnosis.address.as_ref())?;
        let fetcher = Fetcher {
            context,
            store: &store,
            states,
            period,
            budget: self.budget.budget,
            network: self.access.network(),
            reread: false,
        };
        self.fetch_logs(&fetcher, &sources)?;
        if !self.no_cloudtrail {
            self.fetch_events(&fetcher, diagnosis.address.as_ref())?;
        }
        context.finish_writing(&store)?;
        drop(store);
        Ok(match diagnosis.run(context)? {
            Exit::Done => exit,
            verdict => verdict,
        })
    }

    /// The first argument is an address unless it names a source.
    fn arguments(&mut self, context: &Context) -> Result<(Option<String>, Diagnose)> {
        let mut words: Vec<String> =
            [self.source.take(), self.address.take(), self.attribute.take()].into_iter().flatten().collect();
        let source =
            (words.len() == 3 || words.first().is_some_and(|word| is_source(word, context))).then(|| words.remove(0));
        let invalid = |word: &String, hint: &'static str| hinted(format!("cannot use the argument {word:?}"), hint);
        let address = words.first().map(|word| flags::address(word).map_err(|hint| invalid(word, hint))).transpose()?;
        let attribute =
            words.get(1).map(|word| flags::attribute(word).map_err(|hint| invalid(word, hint))).transpose()?;
        if self.actual.is_some() && attribute.is_none() {
            return Err(hinted("--actual is the value of one attribute", "give an ADDRESS and an ATTRIBUTE with it"));
        }
        Ok((
            source,
            Diagnose { address, attribute, actual: self.actual.take(), flags: std::mem::take(&mut self.flags) },
        ))
    }

    /// In the sources that are working directories, or else in the current one. Returns whether all of it was read.
    fn read_reality(&self, context: &Context, sources: &[String], address: Option<&AddressPattern>) -> Result<bool> {
        let configured = context.config.sources.iter().map(|spec| &spec.url).filter(|_| sources.is_empty());
        let mut folders: Vec<&Path> = sources.iter().chain(configured).map(Path::new).collect();
        folders.retain(|folder| !root_modules(folder).is_empty());
        if folders.is_empty() {
            folders.push(Path::new("."));
        }
        let fetched = Refresher { context, address, options: &self.options, access: &self.access }.run(&folders)?;
        context.note(&fetched.summary);
        Ok(fetched.complete)
    }

    fn fetch_logs(&self, fetcher: &Fetcher, sources: &[String]) -> Result<()> {
        let context = fetcher.context;
        let is_wanted = |source: &&EvidenceSource| !(self.no_ci && matches!(source, EvidenceSource::Ci(_)));
        for fetched in fetcher.logs_of(context.config.evidence.iter().filter(is_wanted))? {
            context.note(&fetched.summary);
        }
        if self.no_ci || context.config.evidence.iter().any(|source| matches!(source, EvidenceSource::Ci(_))) {
            return Ok(());
        }
        let folder = sources.first().map(PathBuf::from).filter(|path| path.is_dir()).unwrap_or(".".into());
        let Some(repository) = Repository::of_checkout(&folder) else { return Ok(()) };
        match repository.missing_token() {
            Some(name) => context.note(format!("Set {name} to fetch the CI logs of {repository} too.")),
            None => context.note(&fetcher.logs(&repository)?.summary),
        }
        Ok(())
    }

    /// The diagnosis tells where the gaps are.
    fn fetch_events(&self, fetcher: &Fetcher, subject: Option<&AddressPattern>) -> Result<()> {
        let caller = self.access.spec().aws_caller();
        let mut accesses = fetcher.context.config.trail_accesses();
        let has_endpoint =
            ["AWS_ENDPOINT_URL_CLOUDTRAIL", "AWS_ENDPOINT_URL"].into_iter().any(|name| variable(name).is_some());
        if accesses.is_empty() && !has_endpoint && is_outside_aws(fetcher.store, &fetcher.states)? {
            fetcher.context.note(
                "CloudTrail was not asked: the state is not in AWS's S3, so these credentials may not be for AWS. \
                 `tfhist evidence fetch cloudtrail --profile NAME` asks it.",
            );
            return Ok(());
        }
        if caller.profile.is_some() || caller.role_arn.is_some() {
            accesses.insert(0, caller);
        }
        let (fetched, obstacles) = fetcher.events(&fetcher.trail_request(accesses, subject)?)?;
        fetcher.context.note(&fetched.summary);
        if let Some(obstacle) = obstacles.iter().find(|obstacle| obstacle.kind != ObstacleKind::TooOld) {
            let remedy = remedy_for_gap(obstacle.kind, &obstacle.detail);
            fetcher
                .context
                .warn(text!("some of CloudTrail is missing, so the answer may be incomplete. {remedy}", remedy));
        }
        Ok(())
    }
}

fn is_source(word: &str, context: &Context) -> bool {
    let is_configured = context.config.sources.iter().any(|source| source.name.as_deref() == Some(word));
    // An address has a slash only inside a key, but an ARN can stand for one.
    let before_key = word.split('[').next().unwrap_or(word);
    is_configured
        || word == "-"
        || (before_key.contains(['/', ':']) && !word.starts_with("arn:"))
        || word.ends_with(".tfstate")
        || Path::new(word).exists()
}

/// None stands for the config's sources, or those ingested before. Any other folder could be a whole home directory.
fn default_sources(context: &Context) -> Result<Vec<String>> {
    let is_sign = |name: &str| {
        name == ".terraform"
            || ["versions.json", "terragrunt.hcl", "terragrunt.stack.hcl", "root.hcl"].contains(&name)
            || [".tf", ".tofu", ".tf.json"].iter().any(|end| name.ends_with(end))
            || name.contains(".tfstate")
    };
    let is_source = std::fs::read_dir(".")?.flatten().any(|entry| is_sign(&entry.file_name().to_string_lossy()));
    let below = if context.config.sources.is_empty() { root_modules(Path::new(".")) } else { Vec::new() };
    // Terragrunt's tree is one source, which also warns of the units that it cannot read.
    let is_one_source = is_source
        && below.iter().all(|module| module.program == Program::Terragrunt || module.folder == Path::new("."));
    if context.config.sources.is_empty() && is_one_source {
        Ok(vec![".".into()])
    } else if !below.is_empty() {
        let unread = uninitialised_modules(Path::new("."));
        if !unread.is_empty() {
            let folders = some_of(unread.iter().map(|folder| folder.display()), LISTED_FOLDERS);
            context.warn(format!("no state was read for {folders}; run `terraform init` there first"));
        }
        Ok(below.iter().map(|module| module.folder.display().to_string()).collect())
    } else if context.config.sources.is_empty() && !context.database.exists() {
        Err(hinted(
            "this folder has no Terraform configuration and no state, and no initialised working directory is below it",
            "run it in a working directory, or give a source such as s3://BUCKET/KEY",
        ))
    } else {
        Ok(Vec::new())
    }
}

fn is_outside_aws(store: &Store, states: &[State]) -> Result<bool> {
    for state in states {
        if store.origins(state.row)?.iter().any(|origin| has_keys_of_another_server(&origin.spec)) {
            return Ok(true);
        }
    }
    Ok(false)
}
