//! What an audit report covers. Every format is made from this, so they cannot disagree.

use anyhow::Result;

use super::blind_spots::{self, BlindSpot};
use super::part::Part;
use super::resources::Resources;
use super::scoped_coverage::ScopedCoverage;
use super::unrecorded::{self, Unrecorded};
use crate::diagnose::{Coverage, Finding, FindingStatus, IgnoreRule, diagnose, find_by_id};
use crate::diff::Change;
use crate::history::{Catalogue, History};
use crate::store::State;
use crate::terraform::{AddressPattern, Path};
use crate::text::{pasteable, shell_word};
use crate::time::{Period, SECOND, Time};
use crate::time_zone::Tz;
use crate::timeline::Confidence;

/// What was asked for.
pub struct Request<'a> {
    pub states: &'a [String],
    pub addresses: &'a [AddressPattern],
    pub finding: Option<&'a str>,
    pub period: Period,
    pub with_possible: bool,
    pub with_noise: bool,
    pub ignore: &'a [IgnoreRule],
    pub zone: Tz,
    /// What a command needs in order to reach this database.
    pub database_flags: String,
}

impl Request<'_> {
    fn is_for_everything(&self) -> bool {
        self.states.is_empty()
            && self.addresses.is_empty()
            && self.finding.is_none()
            && self.period == Period::default()
    }
}

pub struct Report<'a> {
    pub(super) request: Request<'a>,
    /// The request's, with its open ends drawn in around the finding if there is one.
    pub(super) period: Period,
    pub(super) parts: Vec<Part<'a>>,
    /// The most urgent first.
    pub(super) findings: Vec<Finding>,
    /// Those that a post-mortem leaves out, though they are in its state and period.
    pub(super) other_findings: usize,
    /// Each with the index of its part.
    unrecorded: Vec<(usize, Unrecorded)>,
    pub(super) unlisted_possible_changes: usize,
    /// Each with the index of its part.
    blind_spots: Vec<(usize, BlindSpot)>,
    pub(super) coverage: Coverage,
    /// While a report on less than the whole database is being gathered.
    scoped_coverage: Option<ScopedCoverage>,
    pub(super) journal_head: Option<String>,
    pub(super) made: Time,
}

impl<'a> Report<'a> {
    pub fn gather(catalogue: &Catalogue<'a>, request: Request<'a>) -> Result<Self> {
        let scoped_coverage =
            if request.is_for_everything() { None } else { Some(ScopedCoverage::new(catalogue.store)?) };
        let mut report = Self {
            period: request.period,
            request,
            parts: Vec::new(),
            findings: Vec::new(),
            other_findings: 0,
            unrecorded: Vec::new(),
            unlisted_possible_changes: 0,
            blind_spots: Vec::new(),
            coverage: Coverage::new(catalogue.store)?,
            scoped_coverage,
            journal_head: catalogue.store.journal_head()?.map(hex::encode),
            made: Time::now().whole_seconds(),
        };
        match report.request.finding {
            Some(id) => report.add_finding(catalogue, id)?,
            None => report.add_states(catalogue)?,
        }
        if let Some(scoped) = report.scoped_coverage.take() {
            scoped.apply_to(&mut report.coverage, report.period);
        }
        report.leave_out_what_is_only_possible();
        report.findings.sort_by_key(|finding| (finding.urgency(), finding.began.latest.or(finding.began.earliest)));
        for finding in &mut report.findings {
            finding.add_database_flags(&report.request.database_flags);
        }
        Ok(report)
    }

    fn add_states(&mut self, catalogue: &Catalogue<'a>) -> Result<()> {
        let Request { states, addresses, .. } = self.request;
        let holders = addresses.iter().map(|pattern| Ok((pattern, catalogue.holding(states, Some(pattern))?)));
        let holders: Vec<(&AddressPattern, Vec<State>)> = holders.collect::<Result<_>>()?;
        for state in catalogue.select(states)? {
            let held = holders.iter().filter(|(_, holders)| holders.iter().any(|holder| holder.row == state.row));
            let patterns: Vec<&AddressPattern> = held.map(|(pattern, _)| *pattern).collect();
            if addresses.is_empty() || !patterns.is_empty() {
                let findings = self.add_part(catalogue.history(&state)?, &patterns)?;
                self.findings.extend(findings);
            }
        }
        Ok(())
    }

    fn add_finding(&mut self, catalogue: &Catalogue<'a>, id: &str) -> Result<()> {
        let (state, finding) = find_by_id(catalogue, self.request.states, id)?;
        let history = catalogue.history(&state)?;
        let around = around(&history, &finding);
        self.period = Period { since: self.period.since.or(around.since), until: self.period.until.or(around.until) };
        self.other_findings = self.add_part(history, &[])?.iter().filter(|other| other.id != finding.id).count();
        self.findings.push(finding);
        Ok(())
    }

    /// Returns the part's findings.
    fn add_part(&mut self, history: History<'a>, patterns: &[&AddressPattern]) -> Result<Vec<Finding>> {
        let diagnosis = diagnose(&history, self.request.ignore)?;
        let timelines = unrecorded::timelines(&history, &diagnosis)?;
        let resources = if patterns.is_empty() { None } else { Some(Resources::follow(&history, patterns)?) };
        let part = Part::new(history, &diagnosis.runs, self.period, resources);
        let spots = blind_spots::find(&part);

        self.coverage.add(&part.history, &diagnosis, self.period)?;
        if let Some(scoped) = &mut self.scoped_coverage {
            scoped.add(&part, &diagnosis, timelines.as_ref(), &spots)?;
        }
        let index = self.parts.len();
        let changes = unrecorded::find(&part, &diagnosis, timelines.as_ref())?;
        self.unrecorded.extend(changes.into_iter().map(|change| (index, change)));
        self.blind_spots.extend(spots.into_iter().map(|spot| (index, spot)));
        let findings = diagnosis.findings.into_iter().filter(|finding| part.has_finding(finding)).collect();
        self.parts.push(part);
        Ok(findings)
    }

    /// Unless it was asked for, or is what the report is about.
    fn leave_out_what_is_only_possible(&mut self) {
        if self.request.with_possible || !self.request.addresses.is_empty() {
            return;
        }
        let subject = self.subject().map(|finding| finding.id.clone());
        let is_kept = |confidence: Confidence, id: Option<&String>| {
            confidence > Confidence::Possible || (subject.is_some() && id == subject.as_ref())
        };
        let (findings, changes) = (self.findings.len(), self.unrecorded.len());
        self.findings.retain(|finding| is_kept(finding.confidence, Some(&finding.id)));
        self.unrecorded.retain(|(_, change)| is_kept(change.confidence, change.finding_id.as_ref()));
        self.coverage.hidden_findings = findings - self.findings.len();
        self.unlisted_possible_changes = changes - self.unrecorded.len();
    }

    /// The command that makes this report again. Its times are absolute, so that it means the same tomorrow.
    pub(super) fn command(&self, extension: &str) -> String {
        let request = &self.request;
        let mut flags = vec![("-o", format!("report.{extension}"))];
        flags.extend(request.states.iter().map(|name| ("--state", name.clone())));
        flags.extend(request.addresses.iter().map(|pattern| ("--address", pattern.as_str().to_owned())));
        flags.extend(self.subject().map(|finding| ("--finding", finding.id.clone())));
        flags.extend(request.period.since.map(|time| ("--since", time.to_string())));
        flags.extend(request.period.until.map(|time| ("--until", time.to_string())));
        flags.extend((!request.zone.is_utc()).then(|| ("--tz", request.zone.to_string())));
        let mut words: Vec<_> = flags.iter().map(|(flag, value)| format!("{flag} {}", shell_word(value))).collect();
        words.extend(request.with_possible.then(|| "--all".into()));
        words.extend(request.with_noise.then(|| "--noise".into()));
        self.pasteable(&format!("tfhist report {}", words.join(" ")))
    }

    pub(super) fn pasteable(&self, text: &str) -> String {
        pasteable(text, &self.request.database_flags)
    }

    /// The finding that a post-mortem is about.
    pub(super) fn subject(&self) -> Option<&Finding> {
        self.request.finding.and(self.findings.first())
    }

    /// A post-mortem tells its story from the start.
    pub(super) fn reads_oldest_first(&self) -> bool {
        self.subject().is_some()
    }

    pub(super) fn first_findings(&self, limit: usize) -> &[Finding] {
        &self.findings[..self.findings.len().min(limit)]
    }

    /// State by state, oldest first.
    pub(super) fn versions(&self) -> impl Iterator<Item = (&Part<'a>, usize)> {
        self.parts.iter().flat_map(|part| part.versions.iter().map(move |at| (part, *at)))
    }

    /// State by state, oldest first.
    pub(super) fn unrecorded(&self) -> impl Iterator<Item = (&Part<'a>, &Unrecorded)> {
        self.unrecorded.iter().map(|(part, change)| (&self.parts[*part], change))
    }

    pub(super) fn blind_spots(&self) -> impl Iterator<Item = (&Part<'a>, &BlindSpot)> {
        self.blind_spots.iter().map(|(part, spot)| (&self.parts[*part], spot))
    }

    pub(super) fn findings_of(&self, part: &Part) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.state_id == part.history.state.url)
    }

    pub(super) fn coverage_in_words(&self) -> Vec<String> {
        self.coverage.sentences(self.request.zone).iter().map(|sentence| self.pasteable(sentence)).collect()
    }

    /// One version's changes in address order, and how many more were noise.
    pub(super) fn changes(&self, part: &Part, at: usize) -> Result<(Vec<Change>, usize)> {
        let mut changes = part.changes_at(at)?;
        let all = changes.len();
        changes.retain(|change| self.shows(change));
        let noise = all - changes.len();
        Ok((changes, noise))
    }

    /// A creation or deletion attribute by attribute, and any other change as it is.
    pub(super) fn spelled_out(&self, part: &Part, at: usize, change: Change) -> Result<Vec<Change>> {
        let mut changes = part.history.spelled_out(change, part.history.previous(at), at, &Path::default())?;
        changes.retain(|change| self.shows(change));
        Ok(changes)
    }

    fn shows(&self, change: &Change) -> bool {
        self.request.with_noise || !change.edit.noise
    }
}

/// From the version before a finding's first moment to the one after its last. One that is not resolved has no end.
fn around(history: &History, finding: &Finding) -> Period {
    let edges = [finding.began.earliest, finding.began.latest, finding.ended.latest].into_iter().flatten();
    let moments = edges.chain(finding.evidence.iter().map(|moment| moment.time));
    let times = || history.versions.iter().map(|version| version.time);
    let first = moments.clone().min().map(|first| times().filter(|time| *time < first).max().unwrap_or(first));
    let last = moments.max().filter(|_| finding.status == FindingStatus::Resolved);
    let last = last.map(|last| times().filter(|time| *time > last).min().unwrap_or(last));
    Period { since: first.map(Time::whole_seconds), until: last.map(|last| last.whole_seconds() + SECOND) }
}
