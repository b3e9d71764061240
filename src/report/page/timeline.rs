//! One state's drawn timeline: divergences as spans, runs and versions as marks, and gaps.

use std::collections::BTreeMap;

use serde::Serialize;

use super::axis::{Axis, Tick};
use super::label::Label;
use super::ledger::Ledger;
use super::limits::Folded;
use crate::correlate::Run;
use crate::diagnose::{Finding, FindingStatus};
use crate::report::Report;
use crate::report::model::Part;
use crate::terraform::Operation;
use crate::time::Time;

const MAX_SPANS: usize = 12;
/// Marks of one kind are drawn as one when they fall in the same step, of this many percent.
const GRAIN: f64 = 0.8;

#[derive(Serialize)]
pub struct Chart<'a> {
    state: &'a str,
    axis: Axis,
    ticks: Vec<Tick>,
    spans: Folded<Bar<'a>>,
    runs: Vec<Mark>,
    versions: Vec<Mark>,
    gaps: Vec<Mark>,
}

#[derive(Serialize)]
struct Bar<'a> {
    label: Label<'a>,
    /// Where it is known to have held.
    sure: [f64; 2],
    /// Where it may have.
    perhaps: [f64; 2],
}

/// Those that matter more are drawn later, and so on top.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    Gap,
    Plan,
    Run,
    Failed,
    Version,
    Unreadable,
}

#[derive(Serialize)]
struct Mark {
    shape: Shape,
    from: f64,
    to: f64,
    time: Time,
    title: String,
    anchor: Option<String>,
    /// How many more it stands for.
    merged: usize,
}

impl<'a> Chart<'a> {
    /// `listed` are the findings that the page shows, and that a span can therefore link to.
    pub fn new(report: &Report, part: &'a Part, listed: &'a [Finding], ledger: &Ledger) -> Self {
        let (history, state) = (&part.history, &part.history.state);
        let findings: Vec<&Finding> = listed.iter().filter(|finding| finding.state_id == state.url).collect();
        let mut drawn = findings[..findings.len().min(MAX_SPANS)].to_vec();
        drawn.sort_by_key(|finding| finding.began.latest.or(finding.began.earliest));
        let axis = axis(report, part, &drawn);
        let mark = |shape, from: Time, to: Time, title: String| Mark {
            shape,
            from: axis.place(from),
            to: axis.place(to),
            time: from,
            title,
            anchor: None,
            merged: 0,
        };
        let runs = part.runs.iter().map(|run| mark(shape_of(run), run.started, run.ended, describe(run)));
        let versions = part.versions.iter().map(|&at| {
            let (version, id) = (&history.versions[at], history.short_id(at));
            let (shape, title) = match version.header.serial {
                _ if !version.is_readable() => (Shape::Unreadable, format!("{id}, {}", version.status)),
                Some(serial) => (Shape::Version, format!("{id}, serial {serial}")),
                None => (Shape::Version, id),
            };
            Mark { anchor: ledger.anchor(&state.url, at), ..mark(shape, version.time, version.time, title) }
        });
        let gaps =
            history.versions.iter().enumerate().filter(|(_, version)| version.after_gap).filter_map(|(at, version)| {
                let from = history.versions[history.previous(at)?].time;
                let title = || format!("a gap in the history, up to {}", history.short_id(at));
                (from <= axis.to && version.time >= axis.from).then(|| mark(Shape::Gap, from, version.time, title()))
            });
        Self {
            state: state.name(),
            axis,
            ticks: axis.ticks(report.request.zone),
            spans: Folded {
                folded: report.findings_of(part).count() - drawn.len(),
                shown: drawn.iter().map(|finding| span(axis, finding)).collect(),
            },
            runs: merged(runs),
            versions: merged(versions),
            gaps: merged(gaps),
        }
    }
}

/// From the first to the last thing that happened in the period.
fn axis(report: &Report, part: &Part, findings: &[&Finding]) -> Axis {
    let versions = part.versions.iter().map(|at| part.history.versions[*at].time);
    let runs = part.runs.iter().flat_map(|run| [run.started, run.ended]);
    let edges =
        findings.iter().flat_map(|finding| [finding.began.earliest, finding.began.latest, finding.ended.latest]);
    let (since, until) = (report.period.since, report.period.until);
    let within = |time: Time| time.max(since.unwrap_or(time)).min(until.unwrap_or(Time(i64::MAX)));
    let times = versions.chain(runs).chain(edges.flatten()).map(within);
    let otherwise = since.or(until).or(part.history.versions.last().map(|version| version.time)).unwrap_or_default();
    Axis { from: times.clone().min().unwrap_or(otherwise), to: times.max().unwrap_or(otherwise) }
}

fn span(axis: Axis, finding: &Finding) -> Bar<'_> {
    let place = |time: Option<Time>| time.map(|time| axis.place(time));
    let (began, ended) = (finding.began, finding.ended);
    let start = place(began.latest.or(began.earliest)).unwrap_or(0.0);
    let last_seen = place(finding.evidence.iter().map(|moment| moment.time).max()).unwrap_or(start);
    let (sure_end, end) = match (place(ended.latest), finding.status) {
        (Some(end), _) => (place(ended.earliest).unwrap_or(end), end),
        (None, FindingStatus::Open) => (100.0, 100.0),
        (None, FindingStatus::Unknown) => (last_seen, 100.0),
        (None, FindingStatus::Resolved) => (last_seen, last_seen),
    };
    Bar {
        label: Label::new(finding),
        sure: [start, sure_end.max(start)],
        perhaps: [place(began.earliest).unwrap_or(0.0), end.max(start)],
    }
}

fn shape_of(run: &Run) -> Shape {
    match run.operation() {
        _ if run.has_failed() => Shape::Failed,
        Some(Operation::Plan) | None if run.wrote.is_empty() => Shape::Plan,
        _ => Shape::Run,
    }
}

fn describe(run: &Run) -> String {
    let by = run.actor().map_or(String::new(), |actor| format!(" by {actor}"));
    format!(
        "{}{by}{}",
        run.operation().map_or("a run", Operation::as_str),
        if run.has_failed() { ", failed" } else { "" }
    )
}

fn merged(marks: impl Iterator<Item = Mark>) -> Vec<Mark> {
    let mut slots = BTreeMap::<(Shape, usize), Mark>::new();
    for mark in marks {
        let slot = (mark.shape, (mark.from / GRAIN) as usize);
        match slots.get_mut(&slot) {
            Some(first) => (first.merged, first.to) = (first.merged + 1, first.to.max(mark.to)),
            None => _ = slots.insert(slot, mark),
        }
    }
    slots.into_values().collect()
}
