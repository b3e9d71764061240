//! What a diagnosis looked at, and what it could not see.

use anyhow::Result;
use chrono_tz::Tz;
use serde::Serialize;

use super::Diagnosis;
use crate::history::History;
use crate::store::Store;
use crate::text::count;
use crate::time::{HOUR, Period, Time};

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
    /// Plans and logs that fit no state, several, or no place in their state's history.
    pub unused_evidence: usize,
    pub ignored_findings: usize,
    /// `possible` findings that were counted and not listed.
    pub hidden_findings: usize,
}

impl Coverage {
    pub fn new(store: &Store) -> Result<Self> {
        let trail = store.trail_span()?;
        Ok(Self {
            cloudtrail_events: trail.events,
            cloudtrail_from: trail.first,
            cloudtrail_to: trail.last,
            unused_evidence: store.count_unattached()?,
            ..Self::default()
        })
    }

    pub fn add(&mut self, history: &History, diagnosis: &Diagnosis, period: Period) {
        for version in history.versions.iter().filter(|version| period.contains(version.time)) {
            self.versions += 1;
            (self.from, self.to) = (self.from.into_iter().chain([version.time]).min(), self.to.max(Some(version.time)));
            self.gaps += usize::from(version.after_gap);
            self.unreadable_versions += usize::from(!version.is_readable() && !version.is_wiped());
            self.versions_without_actor += usize::from(version.writer.actor.is_none());
        }
        for run in diagnosis.runs.all.iter().filter(|run| period.overlaps(Some(run.started), Some(run.ended))) {
            let can_change = !run.wrote.is_empty() || run.operation().is_some_and(|operation| operation != "plan");
            self.runs += usize::from(can_change);
            self.runs_without_log += usize::from(can_change && run.log.is_none());
            self.plans += usize::from(!can_change && run.has_evidence());
        }
        self.states += 1;
        self.truncated_states += usize::from(history.starts_late());
        self.unused_evidence += diagnosis.runs.unplaced.len();
        self.ignored_findings += diagnosis.ignored.iter().filter(|finding| finding.overlaps(period)).count();
    }

    /// In words, a sentence each.
    pub fn sentences(&self, zone: Tz) -> Vec<String> {
        let span = |from: Option<Time>, to: Option<Time>| {
            from.zip(to)
                .map_or(String::new(), |(from, to)| format!(" from {} to {}", from.display(zone), to.display(zone)))
        };
        let states = if self.states == 1 { String::new() } else { format!(" of {}", count(self.states, "state")) };
        let gaps = if self.gaps == 0 { "no gaps".into() } else { count(self.gaps, "gap") };
        let mut sentences = vec![format!(
            "Looked at {}{states}{}, with {gaps}.",
            count(self.versions, "version"),
            span(self.from, self.to)
        )];
        let mut add = |number: usize, sentence: String| sentences.extend((number > 0).then_some(sentence));
        let has = |number| if number == 1 { "has" } else { "have" };
        add(
            self.truncated_states,
            format!("The history of {} starts after its first version.", count(self.truncated_states, "state")),
        );
        add(self.unreadable_versions, format!("{} could not be read.", count(self.unreadable_versions, "version")));
        let nameless = self.versions_without_actor;
        add(nameless, format!("{} {} no known writer.", count(nameless, "version"), has(nameless)));
        let unlogged = self.runs_without_log;
        add(
            unlogged,
            format!(
                "{unlogged} of {} {} no log, so a failure there can pass unseen.",
                count(self.runs, "run"),
                has(unlogged)
            ),
        );
        add(self.runs.saturating_sub(unlogged * self.runs), "Every run has a log.".into());
        add(self.plans, format!("Read {}.", count(self.plans, "plan")));
        let trail = span(self.cloudtrail_from, self.cloudtrail_to);
        add(self.cloudtrail_events, format!("CloudTrail has {}{trail}.", count(self.cloudtrail_events, "write")));
        let period = Period { since: self.from.map(|from| from - HOUR), until: self.to.map(|to| to + HOUR) };
        let is_covered = self.cloudtrail_events > 0 && period.overlaps(self.cloudtrail_from, self.cloudtrail_to);
        add(
            usize::from(self.cloudtrail_events > 0 && !is_covered),
            "That is outside the span of these versions.".into(),
        );
        let unseen = match (self.plans, usize::from(is_covered)) {
            (0, 0) => "With no plans and no CloudTrail, changes made outside Terraform can pass unseen.",
            (0, _) => "With no plans, drift that CloudTrail does not spell out can pass unseen.",
            (_, 0) => "With no CloudTrail, nothing says who changed things outside Terraform.",
            _ => "",
        };
        add(unseen.len(), unseen.into());
        add(
            self.unused_evidence,
            format!(
                "{} of evidence could not be used; see `tfhist evidence list`.",
                count(self.unused_evidence, "piece")
            ),
        );
        add(self.ignored_findings, format!("Ignore rules silenced {}.", count(self.ignored_findings, "finding")));
        add(
            self.hidden_findings,
            format!("Not listed: {}; add --all.", count(self.hidden_findings, "possible finding")),
        );
        sentences
    }
}
