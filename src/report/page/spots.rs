//! The blind spots, kind by kind, each linked to its versions and its run.

use std::cmp::Reverse;

use serde::Serialize;

use super::anchors::{Anchors, VersionLink};
use super::limits::Folded;
use crate::report::Report;
use crate::report::blind_spots::{BlindSpot, BlindSpotKind};
use crate::report::completeness::counted;
use crate::report::part::Part;
use crate::time::Window;

#[derive(Serialize)]
pub struct SpotList<'a> {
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
    summary: &'a str,
    versions: Vec<VersionLink>,
    run_anchor: Option<String>,
}

pub fn by_kind<'a>(report: &'a Report, limit: usize, anchors: &Anchors) -> Vec<SpotList<'a>> {
    let mut spots: Vec<_> = report.blind_spots().collect();
    spots.sort_by_key(|(_, spot)| (spot.kind, Reverse(spot.to)));
    let mut lists = Vec::new();
    for alike in spots.chunk_by(|(_, a), (_, b)| a.kind == b.kind) {
        let kind = alike[0].1.kind;
        let rows = alike.iter().map(|(part, spot)| row(part, spot, anchors));
        lists.push(SpotList { kind, heading: counted(kind, alike.len()), rows: Folded::new(rows, limit) });
    }
    lists
}

fn row<'a>(part: &'a Part, spot: &'a BlindSpot, anchors: &Anchors) -> SpotRow<'a> {
    let history = &part.history;
    SpotRow {
        state: history.state.name(),
        when: Window { earliest: spot.from, latest: Some(spot.to) },
        summary: &spot.summary,
        versions: spot.versions.iter().map(|at| anchors.link_to_version(history, *at)).collect(),
        run_anchor: spot.run.and_then(|index| anchors.run(&history.state.url, index)),
    }
}
