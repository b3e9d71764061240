//! A report as people read it: what the HTML and Markdown templates show, cut to a size that opens at once.
//!
//! Nothing is cut silently: each list is [`Folded`], and knows how much it left out. No text here is escaped yet.

mod actors;
mod axis;
mod findings;
mod label;
mod ledger;
mod limits;
mod timeline;

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::model::Part;
use super::verdict::Verdict;
use crate::correlate::Run;
use crate::terraform::Operation;
use crate::text::shorten;
use crate::time::{Period, Time};
use actors::Actor;
use findings::Card;
use ledger::Ledger;
pub use limits::Limits;
use limits::{Folded, MAX_NOTE};
use timeline::Chart;

#[derive(Serialize)]
pub struct Page<'a> {
    is_post_mortem: bool,
    addresses: Vec<&'a str>,
    period: Period,
    verdict: Verdict,
    coverage: Vec<String>,
    warnings: &'a [String],
    timelines: Folded<Chart<'a>>,
    findings: Folded<Card<'a>>,
    /// All of them in a post-mortem, and otherwise those that failed.
    runs: Folded<RunRow<'a>>,
    actors: Folded<Actor<'a>>,
    ledger: Ledger<'a>,
    states: Folded<StateRow<'a>>,
    journal_head: Option<&'a str>,
    verify: Option<String>,
    command: &'a str,
    unfolded_command: String,
    made: Time,
    tool_version: &'static str,
}

#[derive(Serialize)]
struct RunRow<'a> {
    state: &'a str,
    started: Time,
    operation: Option<&'a str>,
    actor: Option<&'a str>,
    has_failed: bool,
    failure: Option<String>,
    wrote: Vec<String>,
    sources: Vec<&'a str>,
}

#[derive(Serialize)]
struct StateRow<'a> {
    name: &'a str,
    url: &'a str,
    versions: usize,
    findings: usize,
    last_ingest: Option<Time>,
}

impl<'a> Page<'a> {
    pub fn new(report: &'a Report, limits: &Limits, command: &'a str, warnings: &'a [String]) -> Result<Self> {
        let ledger = Ledger::new(report, limits)?;
        let listed = &report.findings[..report.findings.len().min(limits.findings)];
        let mut parts: Vec<&Part> = report.parts.iter().collect();
        parts.sort_by_cached_key(|part| {
            let rank = report.findings.iter().position(|finding| finding.state_id == part.history.state.url);
            (rank.is_none(), rank, Reverse(part.versions.last().map(|at| part.history.versions[*at].time)))
        });
        let is_active = |part: &&Part| {
            !part.versions.is_empty() || !part.runs.is_empty() || report.findings_of(part).next().is_some()
        };
        let active: Vec<&Part> = parts.iter().copied().filter(is_active).collect();
        let timelines = active.iter().map(|part| Chart::new(report, part, listed, &ledger));
        let verify = |head| report.pasteable(&format!("tfhist verify --head {head}"));
        Ok(Self {
            is_post_mortem: report.subject().is_some(),
            addresses: report.request.addresses.iter().map(|pattern| pattern.as_str()).collect(),
            period: report.period,
            verdict: Verdict::of(report),
            coverage: report.coverage_in_words(),
            warnings,
            timelines: Folded::new(timelines, limits.timelines),
            findings: Folded::new(report.findings.iter().map(|finding| Card::new(finding, &ledger)), limits.findings),
            runs: runs(report, limits.rows),
            actors: Folded::new(actors::all(report)?.into_iter(), limits.rows),
            states: Folded::new(parts.iter().map(|part| state_row(report, part)), limits.rows),
            ledger,
            journal_head: report.journal_head.as_deref(),
            verify: report.journal_head.as_ref().map(verify),
            command,
            unfolded_command: report.command("json"),
            made: report.made,
            tool_version: env!("CARGO_PKG_VERSION"),
        })
    }
}

fn runs<'a>(report: &'a Report, limit: usize) -> Folded<RunRow<'a>> {
    let is_post_mortem = report.subject().is_some();
    let all = report.parts.iter().flat_map(|part| part.runs.iter().map(move |run| (part, run)));
    let mut runs: Vec<(&Part, &Run)> = all.filter(|(_, run)| is_post_mortem || run.has_failed()).collect();
    if !is_post_mortem {
        runs.sort_by_key(|(_, run)| Reverse(run.started));
    }
    let rows = runs.into_iter().map(|(part, run)| {
        let failure = run.pieces().find_map(|stored| stored.piece.failures.first());
        RunRow {
            state: part.history.state.name(),
            started: run.started,
            operation: run.operation().map(Operation::as_str),
            actor: run.actor(),
            has_failed: run.has_failed(),
            failure: failure.map(|failure| shorten(&failure.gist(), MAX_NOTE).into_owned()),
            wrote: run.wrote.iter().map(|at| part.history.short_id(at.0)).collect(),
            sources: run.sources().collect(),
        }
    });
    Folded::new(rows, limit)
}

fn state_row<'a>(report: &Report, part: &'a Part) -> StateRow<'a> {
    let state = &part.history.state;
    StateRow {
        name: state.name(),
        url: &state.url,
        versions: part.versions.len(),
        findings: report.findings_of(part).count(),
        last_ingest: state.last_ingest,
    }
}
