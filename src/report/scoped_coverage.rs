//! Cuts a diagnosis's coverage down to what belongs to a report.
//!
//! [`Coverage`] counts whole states, and all the evidence in the database. A report on one resource or one week must not
//! take credit for the rest, nor be blamed for it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::blind_spots::{BlindSpot, BlindSpotKind};
use super::part::{Part, can_change_something};
use crate::correlate::Runs;
use crate::diagnose::{Coverage, Diagnosis};
use crate::history::Place;
use crate::store::{Store, StoredPiece, TrailInterval, TrailSpan};
use crate::terraform::Address;
use crate::time::Period;
use crate::timeline::Timelines;

/// The counts that replace those of the coverage, added up state by state.
#[derive(Default)]
pub struct ScopedCoverage {
    counts: Coverage,
    /// The calls that name a resource in the report.
    calls: TrailSpan,
    call_ids: BTreeSet<String>,
    places: BTreeSet<Place>,
    /// The files of the runs in the report.
    log_names: BTreeSet<String>,
    /// The plans and logs that have no state, and mention no resource of the parts so far.
    unattached: Vec<StoredPiece>,
}

impl ScopedCoverage {
    pub fn new(store: &Store) -> Result<Self> {
        Ok(Self { unattached: store.pieces_of_state(None)?, ..Self::default() })
    }

    pub fn add(
        &mut self,
        part: &Part,
        diagnosis: &Diagnosis,
        timelines: Option<&Timelines>,
        spots: &[BlindSpot],
    ) -> Result<()> {
        self.add_versions(part);
        self.add_runs(part);
        self.add_blind_spots(spots);
        self.add_unused_evidence(part, &diagnosis.runs)?;
        self.counts.ignored_findings += diagnosis.ignored.iter().filter(|finding| part.has_finding(finding)).count();
        if let Some(timelines) = timelines {
            self.add_calls(part, timelines);
        }
        self.places.extend(part.history.places()?);
        Ok(())
    }

    fn add_versions(&mut self, part: &Part) {
        let counts = &mut self.counts;
        for at in &part.versions {
            let version = &part.history.versions[*at];
            counts.versions += 1;
            counts.versions_without_actor += usize::from(version.writer.actor.is_none());
            counts.from = Some(counts.from.map_or(version.time, |from| from.min(version.time)));
            counts.to = counts.to.max(Some(version.time));
        }
    }

    fn add_runs(&mut self, part: &Part) {
        for run in &part.runs {
            if can_change_something(run) {
                self.counts.runs += 1;
            } else if run.has_evidence() {
                self.counts.plans += 1;
            }
            self.log_names.extend(run.sources().map(str::to_owned));
            self.counts.unread_log_lines += run.pieces().map(|stored| stored.piece.unread.lines).sum::<usize>();
        }
    }

    fn add_blind_spots(&mut self, spots: &[BlindSpot]) {
        for spot in spots {
            match spot.kind {
                BlindSpotKind::Gap => self.counts.gaps += 1,
                BlindSpotKind::Unreadable => self.counts.unreadable_versions += 1,
                BlindSpotKind::LateStart => self.counts.truncated_states += 1,
                BlindSpotKind::RunWithoutLog => self.counts.runs_without_log += 1,
                BlindSpotKind::Purged => {}
            }
        }
    }

    fn add_unused_evidence(&mut self, part: &Part, runs: &Runs) -> Result<()> {
        for stored in &runs.unplaced {
            if may_be_in(part.period, stored) && may_be_about(stored, |address| Ok(part.has_address(address)))? {
                self.count_unused(stored);
                self.counts.unread_log_lines += stored.piece.unread.lines;
            }
        }
        let is_held = |address: &Address| Ok(part.has_address(address) && part.history.object_at(address)?.is_some());
        for stored in std::mem::take(&mut self.unattached) {
            if may_be_in(part.period, &stored) && may_be_about(&stored, is_held)? {
                self.count_unused(&stored);
            } else {
                self.unattached.push(stored);
            }
        }
        Ok(())
    }

    fn count_unused(&mut self, stored: &StoredPiece) {
        self.counts.unused_evidence += 1;
        if stored.piece.is_failed_apply() {
            self.counts.unused_failed_logs.push(stored.file.name.clone());
        }
    }

    fn add_calls(&mut self, part: &Part, timelines: &Timelines) {
        for chronicle in timelines.chronicles() {
            for fact in &chronicle.facts {
                let Some(event) = fact.call() else { continue };
                let belongs = part.period.contains(event.time) && part.has_address(chronicle.address_for(fact));
                if belongs && self.call_ids.insert(event.id.clone()) {
                    self.calls.add(event.time);
                }
            }
        }
    }

    pub fn apply_to(self, coverage: &mut Coverage, period: Period) {
        coverage.cloudtrail_intervals.retain(|interval| {
            period.overlaps(Some(interval.from), Some(interval.to))
                && self.places.iter().any(|place| is_in_place(interval, place))
        });
        // With no calls at all, the coverage must still warn of a wrong account or region.
        coverage.counts_only_own_calls = coverage.cloudtrail_events > 0;
        coverage.cloudtrail_events = self.calls.events;
        coverage.cloudtrail_from = self.calls.first;
        coverage.cloudtrail_to = self.calls.last;

        let counts = self.counts;
        coverage.versions = counts.versions;
        coverage.from = counts.from;
        coverage.to = counts.to;
        coverage.truncated_states = counts.truncated_states;
        coverage.gaps = counts.gaps;
        coverage.unreadable_versions = counts.unreadable_versions;
        coverage.versions_without_actor = counts.versions_without_actor;
        coverage.runs = counts.runs;
        coverage.runs_without_log = counts.runs_without_log;
        coverage.plans = counts.plans;
        coverage.unused_evidence = counts.unused_evidence;
        coverage.unused_failed_logs.retain(|name| counts.unused_failed_logs.contains(name));
        coverage.unfinished_logs.retain(|name| self.log_names.contains(name));
        coverage.unread_log_lines = counts.unread_log_lines;
        coverage.ignored_findings = counts.ignored_findings;
    }
}

/// A piece with no time may be in any period.
fn may_be_in(period: Period, stored: &StoredPiece) -> bool {
    period.overlaps(stored.time(), stored.piece.ended.or(stored.time()))
}

/// A piece that mentions no resource may be about any.
fn may_be_about(stored: &StoredPiece, is_wanted: impl Fn(&Address) -> Result<bool>) -> Result<bool> {
    for address in stored.piece.mentions.keys() {
        if is_wanted(address)? {
            return Ok(true);
        }
    }
    Ok(stored.piece.mentions.is_empty())
}

fn is_in_place(interval: &TrailInterval, place: &Place) -> bool {
    place.account.as_ref().is_none_or(|account| *account == interval.account)
        && place.region.as_ref().is_none_or(|region| *region == interval.region)
}
