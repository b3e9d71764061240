//! What a diagnosis looked at, and what it could not see.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::diagnosis::Diagnosis;
use super::trail_coverage::{self, TrailGap};
use crate::correlate::Run;
use crate::history::{History, Place};
use crate::source::capabilities_of;
use crate::spans::TimeSpan;
use crate::store::{Obstacle, ObstacleKind, Store, TrailInterval};
use crate::terraform::Operation;
use crate::text::{count, shell_word, some_of};
use crate::time::{Period, Time};
use crate::time_zone::Tz;
use crate::tolerances::LATE_ARRIVAL;

/// How many gaps or files are put into words. The JSON has them all.
const LISTED: usize = 3;

#[derive(Debug, Default, Serialize)]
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
    /// Whether `cloudtrail_events` counts only the calls that name a resource in a report.
    #[serde(skip)]
    pub counts_only_own_calls: bool,
    #[serde(skip)]
    obstacles: Vec<Obstacle>,
}

/// A run with no lock that has made calls which no version shows yet. It is going on, or was killed only just now.
#[derive(Debug, Serialize)]
pub struct RunUnderWay {
    pub state: String,
    pub actor: Option<String>,
    pub last_call: Time,
}

impl RunUnderWay {
    fn in_words(&self, zone: Tz) -> String {
        let by = self.actor.as_ref().map_or(String::new(), |actor| format!(" by {actor}"));
        format!(
            "An apply{by} may still be going on in {}: the state does not yet show all that it did until {}. If it was \
             stopped, the state is wrong now. Ingest again later to find out.",
            self.state,
            self.last_call.display(zone)
        )
    }
}

impl Coverage {
    pub fn new(store: &Store) -> Result<Self> {
        let trail = store.trail_span()?;
        Ok(Self {
            cloudtrail_events: trail.events,
            cloudtrail_from: trail.first,
            cloudtrail_to: trail.last,
            cloudtrail_intervals: TrailInterval::joined(store.trail_intervals()?),
            obstacles: store.trail_obstacles()?,
            unused_evidence: store.count_unattached()?,
            unused_failed_logs: store.unattached_failures()?,
            ..Self::default()
        })
    }

    pub fn add(&mut self, history: &History, diagnosis: &Diagnosis, period: Period) -> Result<()> {
        let mut times = Vec::new();
        for version in history.versions.iter().filter(|version| period.contains(version.time)) {
            times.push(version.time);
            self.versions += 1;
            if version.after_gap {
                self.gaps += 1;
            }
            if !version.is_readable() && !version.is_wiped() {
                self.unreadable_versions += 1;
            }
            if version.writer.actor.is_none() {
                self.versions_without_actor += 1;
            }
        }
        self.from = times.iter().copied().chain(self.from).min();
        self.to = times.iter().copied().chain(self.to).max();
        for run in diagnosis.runs.all.iter().filter(|run| period.overlaps(Some(run.started), Some(run.ended))) {
            if !run.wrote.is_empty() || run.operation().is_some_and(|operation| *operation != Operation::Plan) {
                self.runs += 1;
                if run.log.is_none() {
                    self.runs_without_log += 1;
                }
                if run.may_be_under_way {
                    let (state, actor) = (history.state.name().to_owned(), run.actor().map(str::to_owned));
                    self.runs_under_way.push(RunUnderWay { state, actor, last_call: run.ended });
                }
                let unfinished = run.log.iter().filter(|stored| stored.piece.has_unfinished_step());
                self.unfinished_logs.extend(unfinished.map(|stored| stored.file.name.clone()));
            } else if run.has_evidence() {
                self.plans += 1;
            }
        }
        self.states += 1;
        self.source_limits.extend(capabilities_of(&history.state.url).blind_spot);
        if history.starts_late() {
            self.truncated_states += 1;
        }
        self.unused_evidence += diagnosis.runs.unplaced.len();
        let failed = diagnosis.runs.unplaced.iter().filter(|stored| stored.piece.is_failed_apply());
        self.unused_failed_logs.extend(failed.map(|stored| stored.file.name.clone()));
        self.ignored_findings += diagnosis.ignored.iter().filter(|finding| finding.overlaps(period)).count();
        let pieces = diagnosis.runs.all.iter().flat_map(Run::pieces).chain(&diagnosis.runs.unplaced);
        self.unread_log_lines += pieces.map(|stored| stored.piece.unread.lines).sum::<usize>();
        self.add_trail_gaps(history, &times, period)
    }

    /// Files are held against the times of the versions. A look-up is meant to reach the last ingest, since a change by hand
    /// after the last version is what is most often asked about.
    fn add_trail_gaps(&mut self, history: &History, times: &[Time], period: Period) -> Result<()> {
        let was_looked_up =
            !self.obstacles.is_empty() || self.cloudtrail_intervals.iter().any(|interval| interval.looked_up);
        let (mut from, mut last) = (times.iter().min().copied(), times.iter().max().copied());
        if was_looked_up {
            from = history.versions.first().map(|first| first.time).max(period.since);
            // An ingest by itself, soon after a look-up, should not make a gap of a few minutes.
            let asked_until = self.cloudtrail_intervals.iter().map(|interval| interval.to - 1).max();
            let ingested = history.state.last_ingest;
            let is_just_after =
                ingested.zip(asked_until).is_some_and(|(ingested, asked)| ingested - asked <= LATE_ARRIVAL);
            last = last.max(if is_just_after { ingested.min(asked_until) } else { ingested });
            last = last.map(|last| period.until.map_or(last, |until| last.min(until - 1)));
        } else if self.cloudtrail_events == 0 {
            return Ok(());
        }
        let Some((from, last)) = from.zip(last) else { return Ok(()) };
        let mut places = history.places()?;
        if places.is_empty() && !was_looked_up {
            places.insert(Place::default());
        }
        for place in places {
            if place.account.is_none() {
                let looked_up = self.cloudtrail_intervals.iter().filter(|interval| interval.looked_up);
                self.assumed_accounts.extend(looked_up.map(|interval| interval.account.clone()));
            }
            let needed = TimeSpan { from, to: last + 1 };
            self.cloudtrail_gaps.extend(trail_coverage::gaps(
                &self.cloudtrail_intervals,
                &self.obstacles,
                &place,
                needed,
            ));
        }
        Ok(())
    }

    /// What must not be missed among the rest.
    pub fn warning(&self) -> Option<String> {
        let first = self.unused_failed_logs.first()?;
        Some(format!(
            "An apply failed in {}, and tfhist could not tell which run that was. It was not checked. Add it again with \
             `tfhist evidence add {} --state STATE --at TIME`.",
            some_of(&self.unused_failed_logs, LISTED),
            shell_word(first)
        ))
    }

    /// In words, a sentence each.
    pub fn sentences(&self, zone: Tz) -> Vec<String> {
        let states = if self.states == 1 { String::new() } else { format!(" of {}", count(self.states, "state")) };
        let gaps = if self.gaps == 0 { "no gaps".into() } else { count(self.gaps, "gap") };
        let (versions, period) = (count(self.versions, "version"), span(self.from, self.to, zone));
        let mut sentences = vec![format!("Looked at {versions}{states}{period}, with {gaps}.")];
        if self.truncated_states > 0 {
            sentences.push(format!(
                "The history of {} starts after its first version.",
                count(self.truncated_states, "state")
            ));
        }
        if self.unreadable_versions > 0 {
            sentences.push(format!("{} could not be read.", count(self.unreadable_versions, "version")));
        }
        sentences.extend(self.source_limits.iter().map(ToString::to_string));
        let (nameless, unlogged) = (self.versions_without_actor, self.runs_without_log);
        if nameless > 0 {
            sentences.push(format!("{} {} no known writer.", count(nameless, "version"), has_or_have(nameless)));
        }
        if unlogged > 0 {
            let (runs, has) = (count(self.runs, "run"), has_or_have(unlogged));
            sentences.push(format!("{unlogged} of {runs} {has} no log, so a failure in such a run can be missed."));
        } else if self.runs > 0 {
            sentences.push("Every run has a log.".into());
        }
        if !self.unfinished_logs.is_empty() {
            sentences.push(format!(
                "In {}, a change began, and the log does not say how it ended. The run was stopped, or the log lacks its errors.",
                some_of(&self.unfinished_logs, LISTED)
            ));
        }
        sentences.extend(self.runs_under_way.iter().take(LISTED).map(|run| run.in_words(zone)));
        if self.plans > 0 {
            sentences.push(format!("Read {}.", count(self.plans, "plan")));
        }
        sentences.extend(self.cloudtrail_sentences(zone));
        if self.unused_evidence > 0 {
            let pieces = count(self.unused_evidence, "piece");
            sentences.push(format!("{pieces} of evidence could not be used; see `tfhist evidence list`."));
        }
        if self.unread_log_lines > 0 {
            let lines = count(self.unread_log_lines, "line");
            sentences.push(format!("{lines} of the logs could not be read; `tfhist evidence list` says where."));
        }
        if self.ignored_findings > 0 {
            sentences.push(format!("Ignore rules silenced {}.", count(self.ignored_findings, "finding")));
        }
        if self.hidden_findings > 0 {
            sentences.push(format!("Not listed: {}; add --all.", count(self.hidden_findings, "possible finding")));
        }
        sentences
    }

    fn cloudtrail_sentences(&self, zone: Tz) -> Vec<String> {
        let has_none =
            self.cloudtrail_intervals.is_empty() && self.cloudtrail_events == 0 && self.cloudtrail_gaps.is_empty();
        if has_none && self.plans == 0 {
            return vec!["With no plans and no CloudTrail, changes made outside Terraform can be missed.".into()];
        }
        if has_none {
            return vec!["With no CloudTrail, nothing says who changed things outside Terraform.".into()];
        }
        let mut sentences = Vec::new();
        if self.cloudtrail_events > 0 || self.cloudtrail_gaps.is_empty() {
            let period = span(self.cloudtrail_from, self.cloudtrail_to, zone);
            let whose = if self.counts_only_own_calls { " to these resources" } else { "" };
            sentences.push(format!("CloudTrail has {}{whose}{period}.", count(self.cloudtrail_events, "write")));
        }
        if self.cloudtrail_events == 0
            && self.cloudtrail_gaps.is_empty()
            && self.runs > 0
            && !self.counts_only_own_calls
        {
            sentences.push("It has none of Terraform's own calls either, so check the account and the region.".into());
        }
        if !self.assumed_accounts.is_empty() {
            sentences.push(format!(
                "A state does not name its AWS account. tfhist assumed that it is {}, whose CloudTrail it has.",
                some_of(&self.assumed_accounts, LISTED)
            ));
        }
        let mut gaps: Vec<&TrailGap> = self.cloudtrail_gaps.iter().collect();
        gaps.sort_by_key(|gap| (gap.reason == ObstacleKind::TooOld, &gap.remedy, *gap));
        gaps.dedup();
        for alike in gaps[..gaps.len().min(LISTED)].chunk_by(|a, b| a.remedy == b.remedy) {
            sentences.extend(alike.iter().map(|gap| gap.in_words(zone)));
            sentences.push(alike[0].remedy.clone());
        }
        if gaps.len() > LISTED {
            sentences.push(format!("--format json lists {}.", count(gaps.len() - LISTED, "more gap")));
        }
        if !gaps.is_empty() {
            sentences.push(
                "Where CloudTrail is missing, a change outside Terraform can be missed, or have no known author."
                    .into(),
            );
        }
        if self.plans == 0 {
            sentences.push("With no plans, drift that CloudTrail does not show can be missed.".into());
        }
        sentences
    }
}

fn span(from: Option<Time>, to: Option<Time>, zone: Tz) -> String {
    match from.zip(to) {
        Some((from, to)) if from == to => format!(" at {}", from.display(zone)),
        Some((from, to)) => format!(" from {} to {}", from.display(zone), to.display(zone)),
        None => String::new(),
    }
}

fn has_or_have(number: usize) -> &'static str {
    if number == 1 { "has" } else { "have" }
}
