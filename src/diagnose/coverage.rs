//! What an answer looked at, and what it could not see.
//!
//! A question about one resource or one week takes no credit for the rest of the database, and is not blamed for it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::blind_spots::{BlindSpot, BlindSpotKind};
use super::excerpt::Excerpt;
use super::run_record::{RunRecord, UnusedPiece};
use super::trail_coverage::{TrailGap, trail_gaps};
use crate::history::Place;
use crate::source::capabilities_of;
use crate::spans::TimeSpan;
use crate::store::{Obstacle, Store, TrailInterval};
use crate::time::{Period, Time};
use crate::tolerances::LATE_ARRIVAL;

#[derive(Debug, Default)]
pub struct Coverage {
    pub states: usize,
    pub versions: usize,
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// States whose oldest known version is not their first.
    pub truncated_states: usize,
    /// Versions that follow missing, unreadable or deleted ones.
    pub gaps: usize,
    pub unreadable_versions: usize,
    pub versions_without_actor: usize,
    /// Runs that can change something: all but plans.
    pub runs: usize,
    pub runs_without_log: usize,
    pub plans: usize,
    pub cloudtrail_events: usize,
    pub cloudtrail_from: Option<Time>,
    pub cloudtrail_to: Option<Time>,
    /// For each account and region, the intervals that CloudTrail covers.
    pub cloudtrail_intervals: Vec<TrailInterval>,
    /// Where there is some CloudTrail: the parts of these histories that it does not cover.
    pub cloudtrail_gaps: Vec<TrailGap>,
    /// Plans and logs that fit no state, several, or no place in their state's history.
    pub unused_evidence: usize,
    /// The names of those among them that show a failed apply.
    pub unused_failed_logs: Vec<String>,
    /// The lines of these states' logs that looked like Terraform's, and could not be read.
    pub unread_log_lines: usize,
    /// The logs in which a change began, and neither ended nor has an error that names it.
    pub unfinished_logs: Vec<String>,
    pub runs_under_way: Vec<RunUnderWay>,
    /// The accounts whose CloudTrail was taken for that of a state which names no account.
    pub assumed_accounts: BTreeSet<String>,
    /// What the sources of these states can never show, in whole sentences.
    pub source_limits: BTreeSet<&'static str>,
    pub ignored_findings: usize,
    /// `possible` findings that were counted and not listed.
    pub hidden_findings: usize,
}

/// A run with no lock that has made calls which no version shows yet. It is going on, or was killed only just now.
#[derive(Debug, Serialize)]
pub struct RunUnderWay {
    pub state: String,
    pub actor: Option<String>,
    pub last_call: Time,
}

/// Adds a coverage up, state by state.
pub struct CoverageCount {
    coverage: Coverage,
    period: Period,
    /// Whether the question is about the whole database.
    is_whole: bool,
    obstacles: Vec<Obstacle>,
    places: BTreeSet<Place>,
    /// The plans and logs that have no state, and mention no resource of the excerpts so far.
    unattached: Vec<UnusedPiece>,
}

impl CoverageCount {
    pub fn new(store: &Store, period: Period, is_whole: bool) -> Result<Self> {
        let trail = store.trail_span()?;
        let coverage = Coverage {
            cloudtrail_events: trail.events,
            cloudtrail_from: trail.first,
            cloudtrail_to: trail.last,
            cloudtrail_intervals: TrailInterval::joined(store.trail_intervals()?),
            ..Coverage::default()
        };
        let mut unattached = Vec::new();
        store.each_piece_of_state(None, |stored| unattached.push(UnusedPiece::from(&stored)))?;
        unattached.retain(|piece| period.overlaps(piece.when.earliest, piece.when.latest));
        Ok(Self {
            coverage,
            period,
            is_whole,
            obstacles: store.trail_obstacles()?,
            places: BTreeSet::new(),
            unattached,
        })
    }

    /// Returns the excerpt's blind spots.
    pub fn add(&mut self, excerpt: &Excerpt) -> Result<Vec<BlindSpot>> {
        let (history, coverage) = (&excerpt.history, &mut self.coverage);
        coverage.states += 1;
        coverage.source_limits.extend(capabilities_of(&history.state.url).blind_spot);
        for version in excerpt.versions.iter().map(|at| &history.versions[*at]) {
            coverage.versions += 1;
            coverage.versions_without_actor += usize::from(version.writer.actor.is_none());
            coverage.from = Some(coverage.from.map_or(version.time, |from| from.min(version.time)));
            coverage.to = coverage.to.max(Some(version.time));
        }
        for run in &excerpt.runs {
            coverage.add_run(history.state.name(), run);
        }
        let spots = excerpt.blind_spots();
        for spot in &spots {
            match spot.kind {
                BlindSpotKind::Gap => coverage.gaps += 1,
                BlindSpotKind::Unreadable => coverage.unreadable_versions += 1,
                BlindSpotKind::LateStart => coverage.truncated_states += 1,
                BlindSpotKind::RunWithoutLog => coverage.runs_without_log += 1,
                BlindSpotKind::Purged => {}
            }
        }
        self.add_unused_evidence(excerpt)?;
        self.add_trail_gaps(excerpt);
        Ok(spots)
    }

    pub fn finish(mut self) -> Coverage {
        if self.is_whole {
            self.unattached.iter().for_each(|piece| self.coverage.add_unused(piece));
            return self.coverage;
        }
        let intervals = &mut self.coverage.cloudtrail_intervals;
        let all = intervals.len();
        intervals.retain(|interval| {
            let is_there = self.places.iter().any(|place| place.includes(&interval.account, &interval.region));
            is_there && self.period.overlaps(Some(interval.from), Some(interval.to))
        });
        if intervals.len() < all {
            self.coverage.cloudtrail_events = intervals.iter().map(|interval| interval.events).sum();
            self.coverage.cloudtrail_from = intervals.iter().map(|interval| interval.from).min();
            self.coverage.cloudtrail_to = intervals.iter().map(|interval| interval.to).max();
        }
        self.coverage
    }

    /// A piece that mentions no resource may be about any.
    fn add_unused_evidence(&mut self, excerpt: &Excerpt) -> Result<()> {
        for piece in &excerpt.diagnosed.overview.unplaced {
            let may_be_about_it =
                piece.mentions.is_empty() || piece.mentions.iter().any(|address| excerpt.has_address(address));
            if may_be_about_it && self.period.overlaps(piece.when.earliest, piece.when.latest) {
                self.coverage.add_unused(piece);
                self.coverage.unread_log_lines += piece.unread_lines;
            }
        }
        if self.is_whole {
            return Ok(());
        }
        for piece in std::mem::take(&mut self.unattached) {
            let mut may_be_about_it = piece.mentions.is_empty();
            for address in piece.mentions.iter().filter(|address| excerpt.has_address(address)) {
                may_be_about_it = may_be_about_it || excerpt.history.object_at(address)?.is_some();
            }
            if may_be_about_it { self.coverage.add_unused(&piece) } else { self.unattached.push(piece) }
        }
        Ok(())
    }

    /// Files are held against the times of the versions. A look-up is meant to reach the last ingest, since a change by hand
    /// after the last version is what is most often asked about.
    fn add_trail_gaps(&mut self, excerpt: &Excerpt) {
        let (history, period, coverage) = (&excerpt.history, self.period, &mut self.coverage);
        let intervals = &coverage.cloudtrail_intervals;
        let was_looked_up = !self.obstacles.is_empty() || intervals.iter().any(|interval| interval.looked_up);
        let mut places = excerpt.diagnosed.overview.places.clone();
        if places.is_empty() && !was_looked_up {
            places.insert(Place::default());
        }
        self.places.extend(places.iter().cloned());
        let times = history.versions.iter().map(|version| version.time).filter(|time| period.contains(*time));
        let (mut from, mut last) = (times.clone().min(), times.max());
        if was_looked_up {
            from = history.versions.first().map(|first| first.time).max(period.since);
            // An ingest by itself, soon after a look-up, should not make a gap of a few minutes.
            let asked_until = intervals.iter().map(|interval| interval.to - 1).max();
            let ingested = history.state.last_ingest;
            let is_just_after =
                ingested.zip(asked_until).is_some_and(|(ingested, asked)| ingested - asked <= LATE_ARRIVAL);
            last = last.max(if is_just_after { ingested.min(asked_until) } else { ingested });
            last = last.map(|last| period.until.map_or(last, |until| last.min(until - 1)));
        } else if coverage.cloudtrail_events == 0 {
            return;
        }
        let Some((from, last)) = from.zip(last) else { return };
        for place in places {
            if place.account.is_none() {
                let looked_up = intervals.iter().filter(|interval| interval.looked_up);
                coverage.assumed_accounts.extend(looked_up.map(|interval| interval.account.clone()));
            }
            coverage.cloudtrail_gaps.extend(trail_gaps(
                intervals,
                &self.obstacles,
                &place,
                TimeSpan { from, to: last + 1 },
            ));
        }
    }
}

impl Coverage {
    fn add_run(&mut self, state: &str, run: &RunRecord) {
        self.unread_log_lines += run.unread_lines;
        if !run.can_change_something() {
            self.plans += usize::from(!run.sources.is_empty());
            return;
        }
        self.runs += 1;
        if run.may_be_under_way {
            self.runs_under_way.push(RunUnderWay {
                state: state.to_owned(),
                actor: run.actor.clone(),
                last_call: run.ended,
            });
        }
        if run.has_unfinished_step {
            self.unfinished_logs.extend(run.sources.last().cloned());
        }
    }

    fn add_unused(&mut self, piece: &UnusedPiece) {
        self.unused_evidence += 1;
        if piece.is_failed_apply {
            self.unused_failed_logs.push(piece.name.clone());
        }
    }

    pub fn has_no_cloudtrail(&self) -> bool {
        self.cloudtrail_intervals.is_empty() && self.cloudtrail_events == 0
    }

    /// Whether there are only versions, which cannot show what was real.
    pub fn has_no_evidence(&self) -> bool {
        self.has_no_cloudtrail() && self.plans == 0 && self.runs == self.runs_without_log
    }
}
