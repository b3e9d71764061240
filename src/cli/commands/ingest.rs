use std::time::Instant;

use anyhow::Result;
use clap::Args;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde_json::json;

use crate::cli::fetching::{Budget, FetchResult, Fetcher};
use crate::cli::flags::{PeriodFlags, SourceFlags};
use crate::cli::{Context, Exit};
use crate::error::hinted;
use crate::fetch::TrailRequest;
use crate::ingest::{self, Ingested, Summary, settle};
use crate::render::{Document, RowList, Screen, rows};
use crate::sentence::Command;
use crate::source::SourceSpec;
use crate::store::{Access, Store};
use crate::text::count;
use crate::time::{Period, Time};

/// With more states than this, the summary lists only those with something new.
const LISTED: usize = 20;

/// Pull the versions that the database does not have yet
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist ingest s3://my-bucket/prod/terraform.tfstate
  tfhist ingest s3://my-bucket --exclude 'sandbox/*' --profile audit
  tfhist ingest ./infra                               # a working directory, or a Terragrunt unit or tree
  tfhist ingest gs://my-bucket/prod az://myaccount/tfstate
  tfhist ingest git:infra/terraform.tfstate           # every commit of that file
  terraform state pull | tfhist ingest - --as prod    # a snapshot of any backend
  tfhist ingest                                       # the config's sources and evidence, or the sources read before

TFHIST_PASSPHRASE, TFHIST_OPENBAO_KEY or AWS KMS opens OpenTofu-encrypted states.
With TFHIST_SEAL_KEY set, originals are kept, encrypted.")]
pub struct Ingest {
    /// s3://BUCKET[/KEY or PREFIX], gs://BUCKET[/PREFIX], az://ACCOUNT/CONTAINER[/KEY], git:PATH, a working directory,
    /// a Terragrunt unit or tree, a bucket export, a folder of versions, a file, or -
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    /// Name the state, or join the source to the state of that name
    #[arg(long = "as", value_name = "NAME", requires = "sources")]
    name: Option<String>,
    /// When a snapshot was taken [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// Read the stored versions again, with today's readers and masking rules
    #[arg(long)]
    reread: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    budget: Budget,
    #[command(flatten)]
    access: SourceFlags,
}

impl Ingest {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (started, is_new) = (Instant::now(), !context.database.exists());
        let (period, taken) = (self.period.resolve(context)?, context.time("--at", &self.at)?);
        if !context.states.is_empty() {
            return Err(hinted(
                "ingest takes sources, not --state",
                "give the state's URL, or use --include; --as names a state",
            ));
        }
        let pull = Pull {
            sources: &self.sources,
            name: self.name.clone(),
            period,
            taken,
            reread: self.reread,
            access: &self.access,
        };
        let pulled = pull.run(context)?;
        if pulled.summary.states.is_empty() && pulled.failures > 0 && pulled.sources == 1 {
            return Ok(Exit::Failed);
        }
        let evidence = if self.sources.is_empty() {
            self.configured_evidence(context, &pulled.store, period)?
        } else {
            Vec::new()
        };
        context.finish_writing(&pulled.store)?;
        let is_complete = pulled.exit() == Exit::Done && evidence.iter().all(|fetched| fetched.complete);
        context.emit(
            || document(&pulled, is_complete)?.field("evidence", &evidence),
            |screen| {
                if !context.quiet {
                    show(screen, &pulled.summary, started);
                    evidence.iter().for_each(|fetched| screen.say(&fetched.summary));
                    if is_new {
                        screen.command("Next: ", &Command::new(&["tfhist", "diagnose"]));
                    }
                }
                Ok(())
            },
        )?;
        Ok(if is_complete || pulled.exit() == Exit::Failed { pulled.exit() } else { Exit::Incomplete })
    }

    fn configured_evidence(&self, context: &Context, store: &Store, period: Period) -> Result<Vec<FetchResult>> {
        if context.config.evidence.is_empty() {
            return Ok(Vec::new());
        }
        let (budget, network) = (self.budget.budget, self.access.network());
        let fetcher = Fetcher { context, store, states: store.states()?, period, budget, network, reread: self.reread };
        let (mut all, accesses) = (fetcher.logs_of(&context.config.evidence)?, context.config.trail_accesses());
        if !accesses.is_empty() {
            let (fetched, obstacles) = fetcher.events(&TrailRequest { accesses, region: None, subject: None })?;
            fetcher.tell_obstacles(&obstacles);
            all.push(fetched);
        }
        Ok(all)
    }
}

/// The reading of sources, which `investigate` begins with too.
pub struct Pull<'a> {
    /// With none, those of the config, or else those that were read before.
    pub sources: &'a [String],
    pub name: Option<String>,
    pub period: Period,
    pub taken: Option<Time>,
    pub reread: bool,
    pub access: &'a SourceFlags,
}

pub struct Pulled {
    pub store: Store,
    pub summary: Summary,
    sources: usize,
    /// Sources whose error has been reported.
    pub failures: usize,
}

impl Pulled {
    pub fn exit(&self) -> Exit {
        match self.failures {
            1.. if self.summary.states.is_empty() => Exit::Failed,
            0 if !self.summary.is_incomplete => Exit::Done,
            _ => Exit::Incomplete,
        }
    }
}

impl<'a> Pull<'a> {
    pub fn new(access: &'a SourceFlags) -> Self {
        Self { sources: &[], name: None, period: Period::default(), taken: None, reread: false, access }
    }

    pub fn run(&self, context: &Context) -> Result<Pulled> {
        let (is_new, seal_key) = (!context.database.exists(), context.seal_key()?);
        if is_new && self.sources.is_empty() && context.config.sources.is_empty() {
            return Err(no_source());
        }
        let store = context.open(Access::Create)?;
        match &seal_key {
            Some(key) => store.check_seal_key(key)?,
            None if store.has_sealed_originals()? => {
                context.warn("TFHIST_SEAL_KEY is not set, so the originals of new versions are not kept")
            }
            None => {}
        }
        let (specs, bar) = (
            self.specs(context, &store)?,
            if context.quiet { ProgressBar::hidden() } else { ProgressBar::no_length() },
        );
        bar.set_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} downloads, {eta} left")?);
        crate::progress::register(&bar);
        let progress = |done: usize, total: usize| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        let ingest = ingest::IngestJob {
            store: &store,
            network: self.access.network(),
            period: self.period,
            taken: self.taken,
            reread: self.reread,
            seal_key: seal_key.as_ref(),
            progress: &progress,
        };
        let (mut summary, mut failures) = (Summary::default(), 0);
        for spec in &specs {
            let outcome = ingest.source(spec, &mut summary);
            bar.finish_and_clear();
            bar.reset();
            summary.warnings.drain(..).for_each(|warning| context.warn(warning));
            match outcome {
                Err(error) if Store::is_failure(&error) => return Err(error),
                Err(error) => {
                    context.report(&error);
                    failures += 1;
                }
                Ok(()) => {}
            }
        }
        bar.finish_and_clear();
        // Nobody can have an older copy of a database that this run made.
        if is_new {
            settle(&store)?;
        }
        context.settle(&store)?;
        Ok(Pulled { store, summary, sources: specs.len(), failures })
    }

    fn specs(&self, context: &Context, store: &Store) -> Result<Vec<SourceSpec>> {
        let (configured, flags) =
            (&context.config.sources, SourceSpec { name: self.name.clone(), ..self.access.spec() });
        let named = |url: &String| {
            let known = configured.iter().find(|spec| spec.url == *url || spec.name.as_ref() == Some(url));
            known.cloned().unwrap_or_else(|| SourceSpec { url: url.clone(), ..SourceSpec::default() })
        };
        let specs = match (self.sources.is_empty(), configured.is_empty()) {
            (false, _) => self.sources.iter().map(named).collect(),
            (true, false) => configured.clone(),
            (true, true) => store.remembered_sources()?,
        };
        if specs.is_empty() {
            Err(no_source())
        } else {
            Ok(specs.into_iter().map(|spec| spec.overridden_by(&flags)).collect())
        }
    }
}

fn no_source() -> anyhow::Error {
    hinted(
        "there is no source to ingest",
        "give one, such as s3://BUCKET/KEY, or list [[source]] entries in tfhist.toml",
    )
}

fn document<'a>(Pulled { summary, failures, .. }: &'a Pulled, is_complete: bool) -> Result<Document> {
    let row = |Ingested { state, source, versions, new_versions, downloaded, read_again }: &'a Ingested| {
        rows::of_state(
            state,
            json!({"source": source, "versions": versions, "new_versions": new_versions, "downloaded": downloaded, "read_again": read_again}),
        )
    };
    let columns = ["state", "state_id", "source", "versions", "new_versions", "downloaded"];
    let fields = json!({"complete": is_complete, "failed_sources": failures, "skipped": summary.skipped, "bytes": summary.bytes});
    Document::of(RowList::of("states", &columns, summary.states.iter().map(row))?).fields(fields)
}

fn show(screen: &mut Screen, summary: &Summary, started: Instant) {
    let listed = summary.states.iter().filter(|ingested| summary.states.len() <= LISTED || ingested.new_versions > 0);
    let rows: Vec<_> = listed
        .map(|found| vec![found.state.name().to_owned(), found.versions.to_string(), found.new_versions.to_string()])
        .collect();
    if !rows.is_empty() {
        screen.table(&["STATE", "VERSIONS", "NEW"], rows);
    }
    let (new, states) =
        (summary.states.iter().map(|found| found.new_versions).sum(), count(summary.states.len(), "state"));
    let skipped = if summary.skipped > 0 {
        format!(" Skipped {} with no state inside.", count(summary.skipped, "file"))
    } else {
        String::new()
    };
    let (bytes, seconds) = (HumanBytes(summary.bytes), started.elapsed().as_secs_f64());
    screen.say(format!("{} in {states}; read {bytes} in {seconds:.1} s.{skipped}", count(new, "new version")));
    if summary.caught_up > 0 {
        screen.say(format!("Read {} that an earlier ingest left unread.", count(summary.caught_up, "version")));
    }
    let read_again = summary.states.iter().map(|found| found.read_again).sum();
    if read_again > 0 {
        screen.say(format!("Read {} again.", count(read_again, "stored version")));
    }
}
