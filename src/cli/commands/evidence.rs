use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde::Serialize;
use serde_json::json;

use super::fetch::Fetch;
use crate::cli::flags::{Limit, PeriodFlags, SourceFlags};
use crate::cli::{Context, Exit};
use crate::error::hinted;
use crate::evidence::Provenance;
use crate::history::{Catalogue, Placed};
use crate::ingest::{EvidenceOptions, Tally, add_evidence, remove_evidence};
use crate::query::Cut;
use crate::render::{BOLD, DIM, Document, PLAIN, RowList, Screen, YELLOW};
use crate::sentence::text;
use crate::store::{Access, EvidenceFile, State, Store};
use crate::text::{count, wildcard_match};

const COLUMNS: [&str; 11] =
    ["state", "state_id", "id", "source", "line", "kind", "time", "status", "reason", "version_ids", "events"];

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
    #[arg(long, value_name = "SHA", value_parser = commit)]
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
    /// Read the files that are stored already again, with today's readers and masking rules
    #[arg(long)]
    reread: bool,
    #[command(flatten)]
    period: PeriodFlags,
    #[command(flatten)]
    access: SourceFlags,
}

fn commit(text: &str) -> Result<String, &'static str> {
    let is_commit = (4..=64).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_commit { Ok(text.to_lowercase()) } else { Err("give a commit's hash, as `git rev-parse HEAD` prints it") }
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
        let mut tally = add_evidence(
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
                },
                period,
                reread: self.reread,
                network: self.access.network(),
                access: self.access.spec(),
            },
        )?;
        context.settle(&store)?;
        tally.warnings.iter().for_each(|warning| context.warn(warning));
        tally.failures.iter().for_each(|failure| context.report(failure));
        tally.files.sort_unstable();
        let mut files = store.evidence_files()?;
        files.retain(|file| tally.files.binary_search(&file.row).is_ok());
        let placed = catalogue.placements(&files)?;
        let Tally { added, known, read_again, skipped, records, events, .. } = tally;
        let fields = json!({"added": added, "known": known, "read_again": read_again, "skipped": skipped, "failed": tally.failures.len(), "cloudtrail_records": records, "cloudtrail_events": events});
        context.emit(
            || document(&placed)?.fields(fields),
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
                    text += &format!(" Kept {} of {}.", count(events, "write"), count(records, "CloudTrail record"));
                }
                screen.say(&text);
                summarise(screen, &placed);
                if added + known + read_again == 0 {
                    screen.say("Evidence is a plan, a log or CloudTrail records. States go to `tfhist ingest SOURCE`.");
                }
                Ok(())
            },
        )?;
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
        let catalogue = Catalogue::new(&store);
        let (mut states, mut files) = (Vec::new(), store.trail_files()?);
        if context.states.is_empty() {
            files = store.evidence_files()?;
        } else {
            states = catalogue.select(&context.states)?;
            files.extend(store.evidence_files_of_state(None)?);
            files.extend(files_of(&store, &states)?);
            files.sort_by(|a, b| (&a.name, a.sha256, a.row).cmp(&(&b.name, b.sha256, b.row)));
            files.dedup();
        }
        let mut placed = catalogue.placements(&files)?;
        let is_selected = |url: &String| context.states.is_empty() || states.iter().any(|state| state.url == *url);
        placed.retain(|piece| {
            piece.state_id.as_ref().is_none_or(is_selected) && period.overlaps(piece.time, piece.ended.or(piece.time))
        });
        context.warn_of_cut(Cut::keep_newest(&mut placed, self.limit.limit), "newest", "pieces");
        context.emit(
            || document(&placed),
            |screen| {
                placed.iter().for_each(|piece| show_piece(screen, piece));
                screen.gap();
                summarise(screen, &placed);
                if placed.is_empty() {
                    screen.say("There is no evidence; `tfhist evidence add PATH` adds some.");
                }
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

fn document(placed: &[impl Serialize]) -> Result<Document> {
    Ok(Document::of(RowList::of("evidence", &COLUMNS, placed)?))
}

fn show_piece(screen: &mut Screen, piece: &Placed) {
    let line = piece.line.filter(|line| *line > 1).map(|line| format!(":{line}"));
    screen.hanging(0, 4, &[(YELLOW, &piece.id), (PLAIN, &"  "), (BOLD, &piece.source), (PLAIN, &line)]);
    let time = piece.time.map_or("undated".into(), |time| text!("{time}", time));
    let state = piece.state.as_ref().map(|state| format!(" in {state}"));
    let place = text!("{kind}, {time}, {status}{state}: ", kind = piece.kind, time, status = piece.status, state);
    screen.line(2, &[(PLAIN, &place), (DIM, &piece.reason)]);
    piece.provenance.in_words().iter().for_each(|words| screen.line(2, &[(PLAIN, words)]));
    if piece.unread_lines > 0 {
        let first = piece.first_unread_line.map_or(String::new(), |line| format!(", from line {line} on"));
        screen.line(2, &[(YELLOW, &format!("{} could not be read{first}", count(piece.unread_lines, "line")))]);
    }
}

fn summarise(screen: &mut Screen, placed: &[Placed]) {
    let pieces: Vec<&Placed> = placed.iter().filter(|piece| piece.events.is_none()).collect();
    let counts = ["attached", "pending", "ambiguous", "unplaced"]
        .map(|status| (status, pieces.iter().filter(|piece| piece.status == status).count()));
    let parts: Vec<String> =
        counts.iter().filter(|(_, number)| *number > 0).map(|(status, number)| format!("{number} {status}")).collect();
    if !pieces.is_empty() {
        screen.say(format!("Plans and logs: {}.", parts.join(", ")));
    }
    let unread: usize = pieces.iter().map(|piece| piece.unread_lines).sum();
    if unread > 0 {
        let lines = count(unread, "line");
        screen.say(text!(
            "{lines} looked like Terraform's, and could not be read; `tfhist evidence list` says where.",
            lines
        ));
    }
    if counts[0].1 < pieces.len() {
        screen.say("`tfhist evidence list` says why. Ingest the state, or add the file again with --state or --at.");
    }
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
        context.settle(&store)?;
        let names: Vec<&String> = files.iter().map(|file| &file.name).collect();
        context.confirm(json!({"removed": names}), &format!("Removed {}.", count(files.len(), "file")))?;
        Ok(Exit::Done)
    }
}
