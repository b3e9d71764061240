//! The drawn timelines: findings as bars, gaps as bands, and lanes of runs, versions and other changes.
//!
//! All states share one time axis, so that the order across them can be read. A state that takes up little of it also
//! gets a close-up, on an axis of its own.

use serde::Serialize;

use super::anchors::Anchors;
use super::axis::{Axis, Tick};
use super::findings::FindingLink;
use super::limits::{Folded, Limits};
use super::marks::{Lane, MarkShape, Thing};
use crate::diagnose::{BlindSpotKind, Excerpt, Finding, FindingStatus, RunRecord};
use crate::query::AuditReport;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::Operation;
use crate::time::Time;
use crate::time_zone::Tz;
use crate::words;
use crate::words::by;

const MAX_BARS: usize = 12;
/// A close-up is drawn if it is more than this many times larger.
const MIN_ZOOM: i64 = 3;

#[derive(Serialize)]
pub struct Chart<'a> {
    state: &'a str,
    drawing: Drawing<'a>,
    close_up: Option<Drawing<'a>>,
    undrawn_findings: usize,
}

#[derive(Serialize)]
struct Drawing<'a> {
    axis: Axis,
    ticks: Vec<Tick>,
    pause: Option<[f64; 2]>,
    bars: Vec<Bar<'a>>,
    gaps: Vec<[f64; 2]>,
    lanes: Vec<Lane>,
}

#[derive(Serialize)]
struct Bar<'a> {
    label: FindingLink<'a>,
    /// Where it is known to have held.
    sure: [f64; 2],
    /// Where it may have.
    perhaps: [f64; 2],
}

/// What is drawn of one state, before it is put on an axis.
struct StateMarks<'a> {
    part: &'a Excerpt<'a>,
    findings: Vec<&'a Finding>,
    gaps: Vec<[Time; 2]>,
    runs: Vec<Thing>,
    versions: Vec<Thing>,
    changes: Vec<Thing>,
}

/// Those for the first of `parts`, in the order in which their states begin.
pub fn charts<'a>(
    report: &'a AuditReport,
    parts: &[&'a Excerpt],
    limits: &Limits,
    anchors: &Anchors,
    zone: Tz,
) -> Folded<Chart<'a>> {
    let listed = report.first_findings(limits.findings);
    let mut contents = Vec::new();
    for part in parts.iter().take(limits.timelines) {
        let content = StateMarks::new(report, part, listed, anchors);
        contents.push((content.own_axis(report), content));
    }
    contents.order_by_key(|(own, _)| own.from);
    let own_axes: Vec<Axis> = contents.iter().map(|(own, _)| *own).collect();
    let shared = Axis::around(&own_axes);

    let mut shown = Vec::new();
    for (own, content) in &contents {
        let is_small = own.length() > 0 && own.length() * MIN_ZOOM < shared.length();
        shown.push(Chart {
            state: content.part.history.state.name(),
            drawing: content.draw(shared, zone),
            close_up: is_small.then(|| content.draw(*own, zone)),
            undrawn_findings: report.findings_of(content.part).count() - content.findings.len(),
        });
    }
    Folded { folded: parts.len() - shown.len(), shown }
}

impl<'a> StateMarks<'a> {
    /// `listed` are the findings that the page shows, and that a bar can therefore link to.
    fn new(report: &AuditReport, part: &'a Excerpt, listed: &'a [Finding], anchors: &Anchors) -> Self {
        let state_id = &part.history.state.url;
        let mut findings: Vec<&Finding> = listed.iter().filter(|finding| finding.state.url == *state_id).collect();
        findings.truncate(MAX_BARS);
        findings.order_by_key(|finding| finding.time());

        let mut gaps = Vec::new();
        for (owner, spot) in report.blind_spots() {
            if spot.kind == BlindSpotKind::Gap && owner.history.state.url == *state_id {
                gaps.push([spot.from.unwrap_or(spot.to), spot.to]);
            }
        }
        let mut changes = Vec::new();
        for (index, (owner, change)) in report.unrecorded().enumerate() {
            if owner.history.state.url == *state_id {
                let (time, text) =
                    (change.time(), format!("{}{}", words::unrecorded_title(change), by(change.proven_actor())));
                let anchor = anchors.change(state_id, index);
                changes.push(Thing { shape: MarkShape::Change, from: time, to: time, text, anchor });
            }
        }
        let mut runs: Vec<Thing> =
            part.runs.iter().enumerate().map(|(index, run)| run_thing(run, anchors.run(state_id, index))).collect();
        let mut versions: Vec<Thing> = part.versions.iter().map(|at| version_thing(part, *at, anchors)).collect();
        runs.order_by_key(|thing| thing.from);
        versions.order_by_key(|thing| thing.from);
        Self { part, findings, gaps, runs, versions, changes }
    }

    /// From the first to the last thing that happened in the period.
    fn own_axis(&self, report: &AuditReport) -> Axis {
        let mut times = Vec::new();
        for thing in self.runs.iter().chain(&self.versions).chain(&self.changes) {
            times.extend([thing.from, thing.to]);
        }
        for finding in &self.findings {
            times.extend([finding.began.earliest, finding.began.latest, finding.ended.latest].into_iter().flatten());
        }
        let (since, until) = (report.period.since, report.period.until);
        let within = |time: Time| time.max(since.unwrap_or(time)).min(until.unwrap_or(Time(i64::MAX)));
        let last_version = self.part.history.versions.last().map(|version| version.time);
        let otherwise = since.or(until).or(last_version).unwrap_or_default();
        let from = times.iter().copied().min().map_or(otherwise, within);
        let to = times.iter().copied().max().map_or(otherwise, within);
        Axis::new(from, to)
    }

    fn draw(&self, axis: Axis, zone: Tz) -> Drawing<'a> {
        let mut lanes = vec![Lane::new("Runs", "run", &self.runs, axis)];
        lanes.push(Lane::new("Versions", "version", &self.versions, axis));
        if !self.changes.is_empty() {
            lanes.push(Lane::new("Changes that no version shows", "change", &self.changes, axis));
        }
        Drawing {
            axis,
            ticks: axis.ticks(zone),
            pause: axis.pause.map(|ends| ends.map(|time| axis.place(time))),
            bars: self.findings.iter().map(|finding| bar(axis, finding)).collect(),
            gaps: bands(&self.gaps, axis),
            lanes,
        }
    }
}

/// Gaps that touch are drawn as one band, so that thousands of them do not make the page heavy.
fn bands(gaps: &[[Time; 2]], axis: Axis) -> Vec<[f64; 2]> {
    const MIN_WIDTH: f64 = 0.5;
    let mut bands = Vec::<[f64; 2]>::new();
    for gap in gaps {
        let [from, to] = gap.map(|time| axis.place(time));
        let to = to.max(from + MIN_WIDTH);
        match bands.last_mut() {
            Some(last) if (last[0]..=last[1]).contains(&from) => last[1] = last[1].max(to),
            _ => bands.push([from, to]),
        }
    }
    bands
}

fn bar(axis: Axis, finding: &Finding) -> Bar<'_> {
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
        label: FindingLink::new(finding),
        sure: [start, sure_end.max(start)],
        perhaps: [place(began.earliest).unwrap_or(0.0), end.max(start)],
    }
}

fn run_thing(run: &RunRecord, anchor: Option<String>) -> Thing {
    let shape = match run.operation {
        _ if run.has_failed => MarkShape::Failed,
        Some(Operation::Plan) | None if run.wrote.is_empty() => MarkShape::Plan,
        _ => MarkShape::Run,
    };
    let operation = run.operation.as_ref().map_or("run".into(), Operation::to_string);
    let outcome = if run.has_failed { ", failed" } else { "" };
    Thing {
        shape,
        from: run.started,
        to: run.ended,
        text: format!("{operation}{}{outcome}", by(run.actor.as_deref())),
        anchor,
    }
}

fn version_thing(part: &Excerpt, at: Position, anchors: &Anchors) -> Thing {
    let history = &part.history;
    let (version, id) = (&history.versions[at], history.short_id(at));
    let (shape, text) = match version.header.serial {
        _ if !version.is_readable() => (MarkShape::Unreadable, format!("{id}, {}", version.status)),
        Some(serial) => (MarkShape::Version, format!("{id}, serial {serial}")),
        None => (MarkShape::Version, id),
    };
    Thing { shape, from: version.time, to: version.time, text, anchor: anchors.version(&history.state.url, at) }
}
