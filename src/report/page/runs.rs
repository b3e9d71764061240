//! The tables of runs, which have in words all that the timeline draws of them.

use serde::Serialize;

use super::anchors::{Anchors, VersionLink};
use super::limits::{Folded, MAX_NOTE};
use crate::correlate::Run;
use crate::report::Report;
use crate::report::part::{Part, lacks_log};
use crate::terraform::Operation;
use crate::text::shorten;
use crate::time::Time;

#[derive(Serialize)]
pub struct RunTables<'a> {
    /// If not all fit, those that failed are kept, and then those with no log.
    all: Folded<RunRow<'a>>,
    failed: Folded<RunRow<'a>>,
}

#[derive(Serialize)]
struct RunRow<'a> {
    anchor: Option<String>,
    state: &'a str,
    started: Time,
    ended: Time,
    operation: Option<String>,
    actor: Option<&'a str>,
    provenance: Option<String>,
    pipeline: Option<&'a str>,
    has_failed: bool,
    failure: Option<String>,
    lacks_log: bool,
    wrote: Vec<VersionLink>,
    sources: Vec<&'a str>,
}

#[derive(Clone, Copy)]
struct Numbered<'a> {
    /// Its place in the order of reading.
    number: usize,
    part: &'a Part<'a>,
    /// Its place in the part.
    index: usize,
    run: &'a Run,
}

impl<'a> RunTables<'a> {
    /// Adds the anchors of the rows in `all`.
    pub fn new(report: &'a Report, limit: usize, anchors: &mut Anchors<'a>) -> Self {
        let runs = in_reading_order(report);
        let failed: Vec<Numbered> = runs.iter().copied().filter(|numbered| numbered.run.has_failed()).collect();
        let mut kept = runs.clone();
        kept.sort_by_key(|numbered| (!numbered.run.has_failed(), !lacks_log(numbered.run)));
        kept.truncate(limit);
        kept.sort_by_key(|numbered| numbered.number);
        for numbered in &kept {
            anchors.add_run(&numbered.part.history.state.url, numbered.index, numbered.number);
        }
        let shown = kept.iter().map(|numbered| row(*numbered, anchors)).collect();
        Self {
            all: Folded { shown, folded: runs.len() - kept.len() },
            failed: Folded::new(failed.into_iter().map(|numbered| row(numbered, anchors)), limit),
        }
    }
}

fn in_reading_order<'a>(report: &'a Report) -> Vec<Numbered<'a>> {
    let mut runs = Vec::new();
    for part in &report.parts {
        runs.extend(part.runs.iter().enumerate().map(|(index, run)| Numbered { number: 0, part, index, run }));
    }
    // A post-mortem has one state, whose runs are in the bucket's order already.
    if !report.reads_oldest_first() {
        runs.sort_by_key(|numbered| numbered.run.started);
        runs.reverse();
    }
    for (number, numbered) in runs.iter_mut().enumerate() {
        numbered.number = number;
    }
    runs
}

fn row<'a>(Numbered { part, index, run, .. }: Numbered<'a>, anchors: &Anchors) -> RunRow<'a> {
    let failure = run.pieces().find_map(|stored| stored.piece.failures.first());
    RunRow {
        anchor: anchors.run(&part.history.state.url, index),
        state: part.history.state.name(),
        started: run.started,
        ended: run.ended,
        operation: run.operation().map(Operation::to_string),
        actor: run.actor(),
        provenance: run.provenance.in_words(),
        pipeline: run.provenance.pipeline.as_deref(),
        has_failed: run.has_failed(),
        failure: failure.map(|failure| shorten(&failure.gist(), MAX_NOTE).into_owned()),
        lacks_log: lacks_log(run),
        wrote: run.wrote.iter().map(|at| anchors.link_to_version(&part.history, at.0)).collect(),
        sources: run.sources().collect(),
    }
}
