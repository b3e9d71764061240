use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use foldhash::HashSet;
use serde_json::json;

use super::fetch::Fetch;
use crate::cli::flags::{Limit, PeriodFlags, SourceFlags};
use crate::cli::{Context, Exit, flags};
use crate::error::hinted;
use crate::evidence::Provenance;
use crate::history::Catalogue;
use crate::ingest::{EvidenceOptions, Tally, add_evidence, remove_evidence};
use crate::render::documents;
use crate::store::{Access, EvidenceFile, State, Store};
use crate::text::{count, wildcard_match};
use crate::words;

/// Add, fetch, list or remove plans, logs and CloudTrail records
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist evidence add ci-logs/
  tfhist evidence fetch cloudtrail
  tfhist evidence list
  tfhist evidence remove ci-logs/apply.log")]
pub struct Evidence {
    #[command(subcommand)]
    action: EvidenceCommand,
}

#[derive(Subcommand)]
enum EvidenceCommand {
    Add(Box<Add>),
    Fetch(Box<Fetch>),
    List(ListEvidence),
    Remove(Remove),
}

impl Evidence {
    pub fn is_refresh(&self) -> bool {
        matches!(&self.action, EvidenceCommand::Fetch(fetch) if fetch.is_refresh())
    }

    pub fn run(self, context: &Context) -> Result<Exit> {
        match self.action {
            EvidenceCommand::Add(add) => add.run(context),
            EvidenceCommand::Fetch(fetch) => fetch.run(context),
            EvidenceCommand::List(list) => list.run(context),
            EvidenceCommand::Remove(remove) => remove.run(context),
        }
    }
}

/// Add plans, logs and CloudTrail records; each is recognised by its content
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist evidence add ci-logs/ plan.json
  terraform show -json tfplan | tfhist evidence add -
  tfhist evidence add apply.log --state prod --at '2026-03-02 10:46'
  tfhist evidence add apply.log --commit \"$GITHUB_SHA\" --actor \"$GITHUB_ACTOR\"
  tfhist evidence add s3://trail-bucket/AWSLogs/123456789012/CloudTrail/us-east-1/2026/03/ --since 2026-03-02

--since and --until choose CloudTrail events. Adding a file again with --state or --at settles where it belongs.")]
struct Add {
    /// A file, a folder, s3://BUCKET/PREFIX, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
    /// When the run began, for a plan or log that does not say
    #[arg(long, value_name = "TIME")]
    at: Option<String>,
    /// The commit that the run was made from
    #[arg(long, value_name = "SHA", value_parser = flags::commit)]
    commit: Option<String>,
    /// Who started the run
    #[arg(long, value_name = "WHO", value_parser = NonEmptyStringValueParser::new())]
    actor: Option<String>,
    /// Who approved the run
    #[arg(long, value_name = "WHO", value_parser = NonEmptyStringValueParser::new())]
    approved_by: Option<String>,
    /// The web address of the run's pipeline
    #[arg(long, value_parser = web_address)]
    url: Option<String>,
    /// The web address of the pull request that the commit came from
    #[arg(long, value_name = "URL", value_parser = web_address)]
    pull_request: Option<String>,
    /// Read the files that are stored already again, with today's readers and masking rules
    #[arg(long)]
    reread: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    access: SourceFlags,
}

fn web_address(text: &str) -> Result<String, &'static str> {
    Provenance::public_url(text).ok_or("give an address that starts with https:// or http://")
}

impl Add {
    fn run(self, context: &Context) -> Result<Exit> {
        let (at, period) = (context.time("--at", &self.at)?, self.period.resolve(context)?);
        let store = context.open(Access::Create)?;
        let catalogue = Catalogue::new(&store);
        let state = (!context.states.is_empty())
            .then(|| catalogue.one(&context.states, None))
            .transpose()?
            .map(|history| history.state.url);
        let tally = add_evidence(
            &store,
            &self.paths,
            &EvidenceOptions {
                at,
                state,
                provenance: Provenance {
                    commit: self.commit,
                    pipeline: self.url,
                    triggered_by: self.actor,
                    approved_by: self.approved_by,
                    pull_request: self.pull_request,
                },
                period,
                reread: self.reread,
                network: self.access.network(),
                access: self.access.spec(),
                refresh: None,
            },
        )?;
        context.finish_writing(&store)?;
        tally.warnings.iter().for_each(|warning| context.warn(warning));
        tally.failures.iter().for_each(|failure| context.report(failure));
        let files: HashSet<i64> = tally.files.iter().copied().collect();
        let Tally { added, known, read_again, skipped, records, events, .. } = tally;
        let fields = json!({"added": added, "known": known, "read_again": read_again, "skipped": skipped, "failed": tally.failures.len(), "cloudtrail_records": records, "cloudtrail_events": events});
        context.inquire(&store, |inquiry, _| {
            context.emit(
                || {
                    let mut stored = store.evidence_files()?;
                    stored.retain(|file| files.contains(&file.row));
                    documents::evidence(&inquiry.entries_of(stored)?)?.fields(fields)
                },
                |screen| {
                    if context.quiet || added + known + read_again + skipped == 0 {
                        return Ok(());
                    }
                    let mut text = format!(
                        "Added {}; {known} known already, {skipped} skipped because they are not evidence.",
                        count(added, "file")
                    );
                    if read_again > 0 {
                        text += &format!(" Read {} again.", count(read_again, "stored file"));
                    }
                    if records > 0 {
                        text +=
                            &format!(" Kept {} of {}.", count(events, "write"), count(records, "CloudTrail record"));
                    }
                    screen.say(&text);
                    words::pieces_in_sum(&inquiry.sum_of_files(&files)?).into_iter().for_each(|text| screen.say(text));
                    if added + known + read_again == 0 {
                        screen.say(
                            "Evidence is a plan, a log or CloudTrail records. States go to `tfhist ingest SOURCE`.",
                        );
                    }
                    Ok(())
                },
            )
        })?;
        Ok(match (tally.failures.is_empty(), added + known + read_again) {
            (true, _) => Exit::Done,
            (false, 0) => Exit::Failed,
            (false, _) => Exit::Incomplete,
        })
    }
}

/// List the evidence, with where each piece attached and why
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist evidence list
  tfhist evidence list --state prod --since 7d")]
struct ListEvidence {
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    limit: Limit,
}

impl ListEvidence {
    fn run(self, context: &Context) -> Result<Exit> {
        let (store, period) = (context.open(Access::Read)?, self.period.resolve(context)?);
        let answer = context.inquire(&store, |inquiry, _| inquiry.evidence(period, self.limit.limit))?;
        context.warn_of_cut(answer.cut, "newest", "pieces");
        context.emit(
            || documents::evidence(&answer.entries),
            |screen| {
                screen.evidence(&answer.entries);
                Ok(())
            },
        )?;
        Ok(Exit::Done)
    }
}

fn files_of(store: &Store, states: &[State]) -> Result<Vec<EvidenceFile>> {
    let mut files = Vec::new();
    for state in states {
        files.extend(store.evidence_files_of_state(Some(state.row))?);
    }
    Ok(files)
}

/// Take evidence out of the database
#[derive(Args)]
#[command(after_help = "Examples:
  tfhist evidence remove 3fa9c2d41b07
  tfhist evidence remove 'ci-logs/staging/*'")]
struct Remove {
    /// An id or a source as `evidence list` shows it, or a folder of sources; may use *
    #[arg(required = true, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    names: Vec<String>,
}

impl Remove {
    fn run(self, context: &Context) -> Result<Exit> {
        let store = context.open(Access::Write)?;
        let mut files = store.evidence_files()?;
        if !context.states.is_empty() {
            let attached = files_of(&store, &Catalogue::new(&store).select(&context.states)?)?;
            files.retain(|file| attached.contains(file));
        }
        let is_named = |name: &String, file: &EvidenceFile| {
            let is_start_of_digest = name.len() >= 6 && hex::encode(file.sha256).starts_with(name);
            let is_id = file.id() == *name || (file.copy == 1 && is_start_of_digest);
            is_id
                || wildcard_match(name, &file.name)
                || file.name.starts_with(&format!("{}/", name.trim_end_matches('/')))
        };
        if let Some(name) = self.names.iter().find(|name| !files.iter().any(|file| is_named(name, file))) {
            return Err(hinted(
                format!("no evidence is named {name}"),
                "`tfhist evidence list` shows the ids and sources",
            ));
        }
        files.retain(|file| self.names.iter().any(|name| is_named(name, file)));
        store.transaction(|| files.iter().try_for_each(|file| remove_evidence(&store, file)))?;
        context.finish_writing(&store)?;
        let names: Vec<&String> = files.iter().map(|file| &file.name).collect();
        context.confirm(json!({"removed": names}), &format!("Removed {}.", count(files.len(), "file")))?;
        Ok(Exit::Done)
    }
}
