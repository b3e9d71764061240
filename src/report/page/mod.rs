//! A report as people read it: what the HTML and Markdown templates show, cut to a size that opens at once.
//!
//! Nothing is cut silently: each list knows how much it left out. No text here is escaped yet.

mod actors;
mod anchors;
mod author;
mod axis;
mod candidates;
mod entry;
mod findings;
mod instances;
mod label;
mod ledger;
mod limits;
mod marks;
mod runs;
mod spots;
mod timeline;

use std::cmp::Reverse;

use anyhow::Result;
use serde::Serialize;

use super::Report;
use super::completeness::Completeness;
use super::part::Part;
use super::verdict::Verdict;
use crate::time::{Period, Time};
use actors::Actors;
use anchors::Anchors;
use findings::Card;
use ledger::Ledger;
use limits::Folded;
pub use limits::Limits;
use runs::RunTables;
use spots::SpotList;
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
    runs: RunTables<'a>,
    actors: Actors<'a>,
    ledger: Ledger<'a>,
    completeness: Completeness,
    blind_spots: Vec<SpotList<'a>>,
    states: Folded<StateRow<'a>>,
    journal_head: Option<&'a str>,
    verify: Option<String>,
    command: &'a str,
    json_command: String,
    made: Time,
    tool_version: &'static str,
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
        // These two come first, because the rest links to what they list.
        let mut anchors = Anchors::default();
        let ledger = Ledger::new(report, limits, &mut anchors)?;
        let runs = RunTables::new(report, limits.rows, &mut anchors);

        let parts = by_urgency(report);
        let active: Vec<&Part> = parts.iter().copied().filter(|part| is_active(report, part)).collect();
        let verify = |head| report.pasteable(&format!("tfhist verify --head {head}"));
        Ok(Self {
            is_post_mortem: report.subject().is_some(),
            addresses: report.request.addresses.iter().map(|pattern| pattern.as_str()).collect(),
            period: report.period,
            verdict: Verdict::of(report),
            coverage: report.coverage_in_words(),
            warnings,
            timelines: timeline::charts(report, &active, limits, &anchors),
            findings: Folded::new(report.findings.iter().map(|finding| Card::new(finding, &anchors)), limits.findings),
            runs,
            actors: Actors::new(report, limits.rows)?,
            ledger,
            completeness: Completeness::of(report),
            blind_spots: spots::by_kind(report, limits.rows, &anchors),
            states: Folded::new(parts.iter().map(|part| state_row(report, part)), limits.rows),
            journal_head: report.journal_head.as_deref(),
            verify: report.journal_head.as_ref().map(verify),
            command,
            json_command: report.command("json"),
            made: report.made,
            tool_version: env!("CARGO_PKG_VERSION"),
        })
    }
}

/// States with findings first, and then the most recently written.
fn by_urgency<'a>(report: &'a Report) -> Vec<&'a Part<'a>> {
    let mut parts: Vec<&Part> = report.parts.iter().collect();
    parts.sort_by_cached_key(|part| {
        let rank = report.findings.iter().position(|finding| finding.state_id == part.history.state.url);
        (rank.is_none(), rank, Reverse(part.versions.last().map(|at| part.history.versions[*at].time)))
    });
    parts
}

fn is_active(report: &Report, part: &Part) -> bool {
    !part.versions.is_empty() || !part.runs.is_empty() || report.findings_of(part).next().is_some()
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
