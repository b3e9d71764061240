use std::time::Instant;

use anyhow::Result;
use clap::Args;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use serde_json::json;

use crate::cli::flags::{PeriodFlags, S3Flags};
use crate::cli::screen::Screen;
use crate::cli::{Context, Exit};
use crate::error::hinted;
use crate::ingest::{self, Ingested, Summary, settle};
use crate::report::{Document, List, rows};
use crate::source::SourceSpec;
use crate::store::{Access, Store};
use crate::text::count;

/// With more states than this, the summary lists only those with something new.
const LISTED: usize = 20;

/// Pull the versions that the database does not have yet
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist ingest s3://my-bucket/prod/terraform.tfstate
  tfhist ingest s3://my-bucket --exclude 'sandbox/*' --profile audit
  tfhist ingest ./infra                               # a Terraform working directory
  terraform state pull | tfhist ingest - --as prod    # a snapshot of any backend
  tfhist ingest                                       # the config's sources, or those ingested before

TFHIST_PASSPHRASE opens OpenTofu-encrypted states. With TFHIST_SEAL_KEY set, originals are kept, encrypted.")]
pub struct Ingest {
    /// s3://BUCKET[/KEY or PREFIX], a working directory, a bucket export, a folder of versions, a file, or -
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
    s3: S3Flags,
}

impl Ingest {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let (started, is_new) = (Instant::now(), !context.database.exists());
        let (period, taken, seal_key) =
            (self.period.resolve(context)?, context.time("--at", &self.at)?, context.seal_key()?);
        if !context.states.is_empty() {
            return Err(hinted(
                "ingest takes sources, not --state",
                "give the state's URL, or use --include; --as names a state",
            ));
        } else if is_new && self.sources.is_empty() && context.config.sources.is_empty() {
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
        let progress = |done: usize, total: usize| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        let ingest = ingest::Ingest {
            store: &store,
            network: self.s3.network(),
            period,
            taken,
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
            // There is no older copy of it to warn of.
            settle(&store)?;
        }
        context.settle(&store)?;
        if summary.states.is_empty() && failures > 0 && specs.len() == 1 {
            return Ok(Exit::Failed);
        }
        context.emit(
            || document(&summary, failures),
            |screen| {
                if !context.quiet {
                    show(screen, &summary, started, is_new.then(|| context.pasteable("tfhist diagnose")));
                }
                Ok(())
            },
        )?;
        Ok(match failures {
            1.. if summary.states.is_empty() => Exit::Failed,
            0 if !summary.is_incomplete => Exit::Done,
            _ => Exit::Incomplete,
        })
    }

    fn specs(&self, context: &Context, store: &Store) -> Result<Vec<SourceSpec>> {
        let (configured, flags) = (&context.config.sources, SourceSpec { name: self.name.clone(), ..self.s3.spec() });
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

fn document(summary: &Summary, failures: usize) -> Result<Document> {
    let row = |Ingested { state, source, versions, new_versions, downloaded, read_again }: &Ingested| {
        rows::of_state(
            state,
            json!({"source": source, "versions": versions, "new_versions": new_versions, "downloaded": downloaded, "read_again": read_again}),
        )
    };
    let columns = ["state", "state_id", "source", "versions", "new_versions", "downloaded"];
    let fields = json!({"complete": failures == 0 && !summary.is_incomplete, "failed_sources": failures, "skipped": summary.skipped, "bytes": summary.bytes});
    Document::of(List::of("states", &columns, summary.states.iter().map(row))?).fields(fields)
}

fn show(screen: &mut Screen, summary: &Summary, started: Instant, next: Option<String>) {
    let listed = summary.states.iter().filter(|ingested| summary.states.len() <= LISTED || ingested.new_versions > 0);
    let rows: Vec<_> = listed
        .map(|found| vec![found.state.name().to_owned(), found.versions.to_string(), found.new_versions.to_string()])
        .collect();
    if !rows.is_empty() {
        screen.table(&["STATE", "VERSIONS", "NEW"], &[0], rows);
    }
    let (new, states) =
        (summary.states.iter().map(|found| found.new_versions).sum(), count(summary.states.len(), "state"));
    let skipped = if summary.skipped > 0 {
        format!(" Skipped {} holding no state.", count(summary.skipped, "file"))
    } else {
        String::new()
    };
    let (bytes, seconds) = (HumanBytes(summary.bytes), started.elapsed().as_secs_f64());
    screen
        .paragraph(0, &format!("{} in {states}; read {bytes} in {seconds:.1} s.{skipped}", count(new, "new version")));
    let read_again = summary.states.iter().map(|found| found.read_again).sum();
    if read_again > 0 {
        screen.paragraph(0, &format!("Read {} again.", count(read_again, "stored version")));
    }
    next.iter().for_each(|command| screen.command("Next: ", command));
}
