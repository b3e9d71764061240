//! The tables of runs, which have in words all that the timeline draws of them.

use serde::Serialize;

use super::anchors::{Anchors, VersionLink};
use super::limits::Folded;
use crate::diagnose::{Excerpt, RunRecord};
use crate::query::AuditReport;
use crate::sorting::Sorting;
use crate::terraform::Operation;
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
    failure: Option<&'a str>,
    lacks_log: bool,
    wrote: Vec<VersionLink>,
    sources: &'a [String],
}

#[derive(Clone, Copy)]
struct Numbered<'a> {
    /// Its place in the order of reading.
    number: usize,
    part: &'a Excerpt<'a>,
    /// Its place in the part.
    index: usize,
    run: &'a RunRecord,
}

impl<'a> RunTables<'a> {
    /// Adds the anchors of the rows in `all`.
    pub fn new(report: &'a AuditReport, limit: usize, anchors: &mut Anchors<'a>) -> Self {
        let runs = in_reading_order(report);
        let failed: Vec<Numbered> = runs.iter().copied().filter(|numbered| numbered.run.has_failed).collect();
        let mut kept = runs.clone();
        kept.order_by_key(|numbered| (!numbered.run.has_failed, !numbered.run.lacks_log()));
        kept.truncate(limit);
        kept.order_by_key(|numbered| numbered.number);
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

fn in_reading_order<'a>(report: &'a AuditReport) -> Vec<Numbered<'a>> {
    let mut runs = Vec::new();
    for part in &report.parts {
        runs.extend(part.runs.iter().enumerate().map(|(index, run)| Numbered { number: 0, part, index, run }));
    }
    // A post-mortem has one state, whose runs are in the bucket's order already.
    if !report.reads_oldest_first() {
        runs.order_by_key(|numbered| numbered.run.started);
        runs.reverse();
    }
    for (number, numbered) in runs.iter_mut().enumerate() {
        numbered.number = number;
    }
    runs
}

fn row<'a>(Numbered { part, index, run, .. }: Numbered<'a>, anchors: &Anchors) -> RunRow<'a> {
    RunRow {
        anchor: anchors.run(&part.history.state.url, index),
        state: part.history.state.name(),
        started: run.started,
        ended: run.ended,
        operation: run.operation.as_ref().map(Operation::to_string),
        actor: run.actor.as_deref(),
        provenance: run.provenance.in_words(),
        pipeline: run.provenance.pipeline.as_deref(),
        has_failed: run.has_failed,
        failure: run.failure.as_deref(),
        lacks_log: run.lacks_log(),
        wrote: run.wrote.iter().map(|at| anchors.link_to_version(&part.history, *at)).collect(),
        sources: &run.sources,
    }
}
