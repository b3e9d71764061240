//! The places where a state's list of changes may be incomplete, each by name.

use super::part::{Part, lacks_log};
use crate::correlate::Run;
use crate::history::History;
use crate::store::{Leaving, Version};
use crate::text::named_enum;
use crate::time::Time;

named_enum!(BlindSpotKind {
    Gap = "gap",
    Purged = "purged",
    Unreadable = "unreadable",
    LateStart = "late-start",
    RunWithoutLog = "run-without-log",
});

pub struct BlindSpot {
    pub kind: BlindSpotKind,
    /// `None` for a history that starts late.
    pub from: Option<Time>,
    pub to: Time,
    /// Positions: the versions on both sides of a gap, those that a run wrote, or else the one that it is about.
    pub versions: Vec<usize>,
    /// Its place in the part's runs.
    pub run: Option<usize>,
    pub summary: String,
}

impl BlindSpot {
    fn of_version(kind: BlindSpotKind, history: &History, at: usize, summary: String) -> Self {
        let time = history.versions[at].time;
        Self { kind, from: Some(time), to: time, versions: vec![at], run: None, summary }
    }
}

pub fn find(part: &Part) -> Vec<BlindSpot> {
    let history = &part.history;
    let mut spots = Vec::from_iter(late_start(part));
    for (at, version) in history.versions.iter().enumerate() {
        if !part.is_tracked_at(at) {
            continue;
        }
        spots.extend(gap_before(part, at));
        spots.extend(purge(part, at));
        if part.period.contains(version.time) && !version.is_readable() && !version.is_wiped() {
            spots.push(unreadable(history, at));
        }
    }
    for (index, run) in part.runs.iter().enumerate() {
        if lacks_log(run) {
            spots.push(run_without_log(index, run));
        }
    }
    spots
}

fn late_start(part: &Part) -> Option<BlindSpot> {
    let history = &part.history;
    let oldest = history.versions.first()?;
    let first_readable = history.versions.iter().position(Version::is_readable).unwrap_or(0);
    if !history.starts_late() || !part.period.overlaps(None, Some(oldest.time)) || !part.is_tracked_at(first_readable) {
        return None;
    }
    let id = history.short_id(0);
    let summary = match oldest.header.serial {
        Some(serial) => format!("The oldest known version, {id}, has serial {serial}. Earlier changes are not known."),
        None => format!("The oldest known version, {id}, has no known serial. There may have been earlier versions."),
    };
    Some(BlindSpot { from: None, ..BlindSpot::of_version(BlindSpotKind::LateStart, history, 0, summary) })
}

fn gap_before(part: &Part, at: usize) -> Option<BlindSpot> {
    let history = &part.history;
    if !history.versions[at].after_gap {
        return None;
    }
    let previous = history.previous(at)?;
    let (from, to) = (history.versions[previous].time, history.versions[at].time);
    if !part.period.overlaps(Some(from.min(to)), Some(to)) {
        return None;
    }
    let (earlier, later) = (history.short_id(previous), history.short_id(at));
    let summary =
        format!("Between versions {earlier} and {later}, {}.", cause_of_gap(&history.versions[previous..=at]));
    Some(BlindSpot { kind: BlindSpotKind::Gap, from: Some(from), to, versions: vec![previous, at], run: None, summary })
}

/// `versions` run from the readable one before the gap to the readable one after it.
fn cause_of_gap(versions: &[Version]) -> String {
    let (earlier, later) = (&versions[0], &versions[versions.len() - 1]);
    let between = &versions[1..versions.len() - 1];
    let mut causes = Vec::new();
    if between.iter().any(Version::is_wiped) {
        causes.push("the state was deleted or emptied".to_owned());
    }
    if between.iter().any(|version| !version.is_wiped()) {
        causes.push("there are versions that could not be read".to_owned());
    }
    if !later.shares_lineage(earlier) {
        causes.push("a state with another lineage took its place".to_owned());
    }
    if let Some((from, to)) = earlier.header.serial.zip(later.header.serial)
        && later.serial_step(earlier).is_some_and(|step| step > between.len() as i128 + 1)
    {
        causes.push(format!("the serial jumps from {from} to {to}, so versions are probably missing"));
    }
    if causes.is_empty() && earlier.is_purged() {
        causes.push("the earlier one was deleted from the source, so the later one does not build on it".to_owned());
    }
    if causes.is_empty() {
        causes.push("versions may be missing".to_owned());
    }
    causes.join(", and ")
}

/// It is in the period if the version was written in it, or may have been deleted in it.
fn purge(part: &Part, at: usize) -> Option<BlindSpot> {
    let version = &part.history.versions[at];
    let departure = version.departure.filter(|_| version.is_deleted_by_hand())?;
    let last_seen = departure.last_seen.unwrap_or(version.time);
    if !part.period.contains(version.time) && !part.period.overlaps(Some(last_seen), Some(departure.noticed)) {
        return None;
    }
    let id = part.history.short_id(at);
    let when = if departure.manner == Leaving::Withdrawn { " while it was the current version" } else { "" };
    let copy = if version.is_readable() { " The database still has its content." } else { "" };
    let summary = format!("Version {id} was deleted from the source{when}.{copy}");
    Some(BlindSpot {
        kind: BlindSpotKind::Purged,
        from: Some(last_seen),
        to: departure.noticed,
        versions: vec![at],
        run: None,
        summary,
    })
}

fn unreadable(history: &History, at: usize) -> BlindSpot {
    let version = &history.versions[at];
    let reason = version.detail.as_deref().unwrap_or(version.status.as_str());
    let summary = format!("Version {} could not be read: {}.", history.short_id(at), reason.trim_end_matches('.'));
    BlindSpot::of_version(BlindSpotKind::Unreadable, history, at, summary)
}

fn run_without_log(index: usize, run: &Run) -> BlindSpot {
    let what = match run.operation() {
        Some(operation) => format!(" ({operation})"),
        None => String::new(),
    };
    let who = run.actor().unwrap_or("an unknown actor");
    BlindSpot {
        kind: BlindSpotKind::RunWithoutLog,
        from: Some(run.started),
        to: run.ended,
        versions: run.wrote.iter().map(|at| at.0).collect(),
        run: Some(index),
        summary: format!("A run by {who}{what} has no log."),
    }
}
