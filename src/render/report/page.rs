//! A report as people read it: what the HTML and Markdown templates show, cut to a size that opens at once.
//!
//! Nothing is cut silently: each list knows how much it left out. No text here is escaped yet.

use std::cmp::Reverse;

use anyhow::Result;
use minijinja::Value as Markup;
use serde::Serialize;

use super::actors::Actors;
use super::anchors::{Anchors, VersionLink};
use super::applies::AppliesTable;
use super::findings::Card;
use super::ledger::Ledger;
use super::limits::{Folded, Limits};
use super::prose::Prose;
use super::runs::RunTables;
use super::timeline::{Chart, charts};
use crate::diagnose::{BlindSpot, BlindSpotKind, Excerpt, Standing};
use crate::query::AuditReport;
use crate::sentence::{Command, Text};
use crate::sorting::Sorting;
use crate::time::{Period, Time, Window};
use crate::words;
use crate::words::{Completeness, Verdict};

#[derive(Serialize)]
pub struct Page<'a> {
    is_post_mortem: bool,
    addresses: Vec<&'a str>,
    period: Period,
    standing: Option<Standing>,
    headline: String,
    verdict: Markup,
    coverage: Vec<Markup>,
    /// Those parts of the coverage again that can be mended, each with how.
    remedies: Vec<Markup>,
    warnings: Vec<Markup>,
    applies: AppliesTable<'a>,
    removals: Folded<Markup>,
    timelines: Folded<Chart<'a>>,
    findings: Folded<Card<'a>>,
    runs: RunTables<'a>,
    actors: Actors<'a>,
    ledger: Ledger<'a>,
    completeness: String,
    limits: Vec<Markup>,
    blind_spots: Vec<SpotList<'a>>,
    states: Folded<StateRow<'a>>,
    journal_head: Option<&'a str>,
    verify: Option<String>,
    command: String,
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
    pub fn new(report: &'a AuditReport<'a>, limits: &Limits, prose: &Prose, warnings: &[Text]) -> Result<Self> {
        let zone = prose.voice.audience.zone;
        // These two come first, because the rest links to what they list.
        let mut anchors = Anchors::default();
        let ledger = Ledger::new(report, limits, prose, &mut anchors)?;
        let runs = RunTables::new(report, limits.rows, &mut anchors);

        let parts = by_urgency(report);
        let active: Vec<&Excerpt> = parts.iter().copied().filter(|part| is_active(report, part)).collect();
        let verify = |head: &String| prose.command(&Command::new(&["tfhist", "verify", "--head", head]));
        let (verdict, completeness) = (Verdict::of(report, prose.voice), Completeness::of(report));
        let remarks = words::coverage_remarks(&report.coverage);
        Ok(Self {
            is_post_mortem: report.subject().is_some(),
            addresses: report.question.addresses.iter().map(|pattern| pattern.as_str()).collect(),
            period: report.period,
            standing: verdict.standing,
            headline: verdict.headline,
            verdict: prose.of(&verdict.detail),
            coverage: remarks.iter().map(|remark| prose.of(&remark.fact)).collect(),
            remedies: remarks
                .iter()
                .filter(|remark| !remark.remedy.is_empty())
                .map(|remark| prose.of(&remark.whole()))
                .collect(),
            warnings: warnings.iter().map(|warning| prose.of(warning)).collect(),
            applies: AppliesTable::new(report, limits, &anchors)?,
            removals: Folded::new(
                report.removals.iter().rev().map(|removal| prose.of(&words::removal_in_words(removal))),
                limits.rows,
            ),
            timelines: charts(report, &active, limits, &anchors, zone),
            findings: Folded::new(
                report.findings.iter().map(|finding| Card::new(finding, prose, &anchors)),
                limits.findings,
            ),
            runs,
            actors: Actors::new(report, limits.rows)?,
            ledger,
            completeness: completeness.headline,
            limits: completeness.limits.iter().map(|limit| prose.of(limit)).collect(),
            blind_spots: spots_by_kind(report, limits.rows, &anchors),
            states: Folded::new(parts.iter().map(|part| state_row(report, part)), limits.rows),
            journal_head: report.journal_head.as_deref(),
            verify: report.journal_head.as_ref().map(verify),
            command: prose.command(&report.command(prose.format.as_str(), zone)),
            json_command: prose.command(&report.command("json", zone)),
            made: report.made,
            tool_version: env!("CARGO_PKG_VERSION"),
        })
    }
}

/// States with findings first, and then the most recently written.
fn by_urgency<'a>(report: &'a AuditReport) -> Vec<&'a Excerpt<'a>> {
    let mut parts: Vec<&Excerpt> = report.parts.iter().collect();
    parts.order_by_cached_key(|part| {
        let rank = report.findings.iter().position(|finding| finding.state.url == part.history.state.url);
        (rank.is_none(), rank, Reverse(part.versions.last().map(|at| part.history.versions[*at].time)))
    });
    parts
}

fn is_active(report: &AuditReport, part: &Excerpt) -> bool {
    !part.versions.is_empty() || !part.runs.is_empty() || report.findings_of(part).next().is_some()
}

fn state_row<'a>(report: &AuditReport, part: &'a Excerpt) -> StateRow<'a> {
    let state = &part.history.state;
    StateRow {
        name: state.name(),
        url: &state.url,
        versions: part.versions.len(),
        findings: report.findings_of(part).count(),
        last_ingest: state.last_ingest,
    }
}

#[derive(Serialize)]
/// The blind spots of one kind, each linked to its versions and its run.
struct SpotList<'a> {
    kind: BlindSpotKind,
    /// "2 gaps"
    heading: String,
    /// Newest first.
    rows: Folded<SpotRow<'a>>,
}

#[derive(Serialize)]
struct SpotRow<'a> {
    state: &'a str,
    when: Window,
    summary: String,
    versions: Vec<VersionLink>,
    run_anchor: Option<String>,
}

fn spots_by_kind<'a>(report: &'a AuditReport, limit: usize, anchors: &Anchors) -> Vec<SpotList<'a>> {
    let mut spots: Vec<_> = report.blind_spots().collect();
    spots.order_by_key(|(_, spot)| (spot.kind, Reverse(spot.to)));
    let mut lists = Vec::new();
    for alike in spots.chunk_by(|(_, a), (_, b)| a.kind == b.kind) {
        let kind = alike[0].1.kind;
        let rows = alike.iter().map(|(part, spot)| spot_row(part, spot, anchors));
        lists.push(SpotList {
            kind,
            heading: words::number_of_spots(kind, alike.len()),
            rows: Folded::new(rows, limit),
        });
    }
    lists
}

fn spot_row<'a>(part: &'a Excerpt, spot: &'a BlindSpot, anchors: &Anchors) -> SpotRow<'a> {
    let history = &part.history;
    SpotRow {
        state: history.state.name(),
        when: Window { earliest: spot.from, latest: Some(spot.to) },
        summary: words::what_is_missing(part, spot),
        versions: spot.versions.iter().map(|at| anchors.link_to_version(history, *at)).collect(),
        run_anchor: spot.run.and_then(|index| anchors.run(&history.state.url, index)),
    }
}
