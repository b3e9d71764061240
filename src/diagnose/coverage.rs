//! What an answer looked at, and what it could not see.
//!
//! A question about one resource or one week takes no credit for the rest of the database, and is not blamed for it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::blind_spots::{BlindSpot, BlindSpotKind};
use super::excerpt::{Excerpt, Focus};
use super::run_record::{Act, CoverageTally, UnusedPiece};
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
        let trail = store.trail_summary()?;
        let coverage = Coverage {
            cloudtrail_events: trail.events,
            cloudtrail_from: trail.first,
            cloudtrail_to: trail.last,
            cloudtrail_intervals: trail.intervals,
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
        let spots = excerpt.blind_spots();
        self.add_tally(excerpt, &tally_of(excerpt, &spots))?;
        Ok(spots)
    }

    /// For a whole history, it reads no version and no run.
    pub fn add_focus(&mut self, focus: Focus) -> Result<()> {
        match focus.diagnosed.tally.as_ref().filter(|_| focus.is_whole_history()) {
            Some(tally) => self.add_tally(&focus, tally),
            None => self.add(&Excerpt::of(focus)?).map(drop),
        }
    }

    fn add_tally(&mut self, focus: &Focus, tally: &CoverageTally) -> Result<()> {
        let (state, coverage) = (&focus.history.state, &mut self.coverage);
        coverage.states += 1;
        coverage.source_limits.extend(capabilities_of(&state.url).blind_spot);
        coverage.versions += tally.versions;
        coverage.versions_without_actor += tally.versions_without_actor;
        coverage.from = coverage.from.into_iter().chain(tally.from).min();
        coverage.to = coverage.to.max(tally.to);
        coverage.truncated_states += usize::from(tally.is_truncated);
        coverage.gaps += tally.gaps;
        coverage.unreadable_versions += tally.unreadable_versions;
        coverage.runs += tally.runs;
        coverage.runs_without_log += tally.runs_without_log;
        coverage.plans += tally.plans;
        coverage.unread_log_lines += tally.unread_log_lines;
        coverage.unfinished_logs.extend(tally.unfinished_logs.iter().cloned());
        for Act { actor, since } in tally.runs_under_way.iter().cloned() {
            coverage.runs_under_way.push(RunUnderWay { state: state.name().to_owned(), actor, last_call: since });
        }
        self.add_unused_evidence(focus)?;
        self.add_trail_gaps(focus);
        Ok(())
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
    fn add_unused_evidence(&mut self, focus: &Focus) -> Result<()> {
        for piece in &focus.diagnosed.overview.unplaced {
            let may_be_about_it =
                piece.mentions.is_empty() || piece.mentions.iter().any(|address| focus.has_address(address));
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
            for address in piece.mentions.iter().filter(|address| focus.has_address(address)) {
                may_be_about_it = may_be_about_it || focus.history.object_at(address)?.is_some();
            }
            if may_be_about_it { self.coverage.add_unused(&piece) } else { self.unattached.push(piece) }
        }
        Ok(())
    }

    /// Files are held against the times of the versions. A look-up is meant to reach the last ingest, since a change by hand
    /// after the last version is what is most often asked about.
    fn add_trail_gaps(&mut self, focus: &Focus) {
        let (history, period, coverage) = (&focus.history, self.period, &mut self.coverage);
        let intervals = &coverage.cloudtrail_intervals;
        let was_looked_up = !self.obstacles.is_empty() || intervals.iter().any(|interval| interval.looked_up);
        let mut places = focus.diagnosed.overview.places.clone();
        if places.is_empty() && !was_looked_up {
            places.insert(Place::default());
        }
        self.places.extend(places.iter().cloned());
        let (mut from, mut last) = history.versions.times_in(period).unzip();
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

pub(super) fn tally_of(excerpt: &Excerpt, spots: &[BlindSpot]) -> CoverageTally {
    let versions = || excerpt.versions.iter().map(|at| &excerpt.history.versions[*at]);
    let spots_of = |kind: BlindSpotKind| spots.iter().filter(|spot| spot.kind == kind).count();
    let mut tally = CoverageTally {
        versions: excerpt.versions.len(),
        versions_without_actor: versions().filter(|version| version.writer.actor.is_none()).count(),
        from: versions().map(|version| version.time).min(),
        to: versions().map(|version| version.time).max(),
        is_truncated: spots_of(BlindSpotKind::LateStart) > 0,
        gaps: spots_of(BlindSpotKind::Gap),
        unreadable_versions: spots_of(BlindSpotKind::Unreadable),
        runs_without_log: spots_of(BlindSpotKind::RunWithoutLog),
        ..CoverageTally::default()
    };
    for run in &excerpt.runs {
        tally.unread_log_lines += run.unread_lines;
        if !run.can_change_something() {
            tally.plans += usize::from(!run.sources.is_empty());
            continue;
        }
        tally.runs += 1;
        if run.may_be_under_way {
            tally.runs_under_way.push(Act { actor: run.actor.clone(), since: run.ended });
        }
        if run.has_unfinished_step {
            tally.unfinished_logs.extend(run.sources.last().cloned());
        }
    }
    tally
}

impl Coverage {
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
