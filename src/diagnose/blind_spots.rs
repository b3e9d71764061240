//! The places where a state's list of changes may be incomplete.

use super::excerpt::Excerpt;
use crate::store::Position;
use crate::text::named_enum;
use crate::time::Time;
use std::collections::BTreeSet;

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
    /// The versions on both sides of a gap, those that a run wrote, or else the one that it is about.
    pub versions: Vec<Position>,
    /// Its place in the excerpt's runs.
    pub run: Option<usize>,
}

impl Excerpt<'_> {
    pub fn blind_spots(&self) -> Vec<BlindSpot> {
        let mut spots = Vec::from_iter(self.late_start());
        let versions = &self.history.versions;
        let suspects = BTreeSet::from_iter(versions.written_in(self.period).into_iter().chain(versions.irregular()));
        for at in suspects.into_iter().filter(|at| self.is_tracked_at(*at)) {
            let version = &self.history.versions[at];
            spots.extend(self.gap_before(at));
            spots.extend(self.purge(at));
            if self.period.contains(version.time) && !version.is_readable() && !version.is_wiped() {
                spots.push(spot(BlindSpotKind::Unreadable, Some(version.time), version.time, vec![at]));
            }
        }
        for (index, run) in self.runs.iter().enumerate().filter(|(_, run)| run.lacks_log()) {
            let plain = spot(BlindSpotKind::RunWithoutLog, Some(run.started), run.ended, run.wrote.clone());
            spots.push(BlindSpot { run: Some(index), ..plain });
        }
        spots
    }

    fn late_start(&self) -> Option<BlindSpot> {
        let history = &self.history;
        let oldest = history.versions.first()?;
        let first_readable = history.positions().find(|at| history.versions[*at].is_readable()).unwrap_or_default();
        let is_late = history.starts_late() && self.period.overlaps(None, Some(oldest.time));
        (is_late && self.is_tracked_at(first_readable))
            .then(|| spot(BlindSpotKind::LateStart, None, oldest.time, vec![Position::FIRST]))
    }

    fn gap_before(&self, at: Position) -> Option<BlindSpot> {
        let versions = &self.history.versions;
        let previous = versions[at].after_gap.then(|| self.history.previous(at))??;
        let (from, to) = (versions[previous].time, versions[at].time);
        let is_in_period = self.period.overlaps(Some(from.min(to)), Some(to));
        is_in_period.then(|| spot(BlindSpotKind::Gap, Some(from), to, vec![previous, at]))
    }

    /// It is in the period if the version was written in it, or may have been deleted in it.
    fn purge(&self, at: Position) -> Option<BlindSpot> {
        let version = &self.history.versions[at];
        let departure = version.departure.filter(|_| version.is_deleted_by_hand())?;
        let last_seen = departure.last_seen.unwrap_or(version.time);
        let is_in_period =
            self.period.contains(version.time) || self.period.overlaps(Some(last_seen), Some(departure.noticed));
        is_in_period.then(|| spot(BlindSpotKind::Purged, Some(last_seen), departure.noticed, vec![at]))
    }
}

fn spot(kind: BlindSpotKind, from: Option<Time>, to: Time, versions: Vec<Position>) -> BlindSpot {
    BlindSpot { kind, from, to, versions, run: None }
}
