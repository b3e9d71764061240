//! What an audit report covers. Every format is made from this, so they cannot disagree.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono_tz::Tz;
use foldhash::HashSet;

use crate::correlate::{Position, Run, RunIndex, Runs};
use crate::diagnose::{Coverage, Diagnosis, Finding, FindingStatus, IgnoreRule, diagnose, find_by_id};
use crate::diff::Change;
use crate::history::{Catalogue, History};
use crate::store::State;
use crate::terraform::{Address, AddressPattern, Path};
use crate::text::{pasteable, shell_word};
use crate::time::{Period, SECOND, Time};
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

pub struct Report<'a> {
    pub(super) request: Request<'a>,
    /// The request's, with its open ends drawn in around the finding if there is one.
    pub(super) period: Period,
    pub(super) parts: Vec<Part<'a>>,
    /// The most urgent first.
    pub(super) findings: Vec<Finding>,
    /// Those that a post-mortem leaves out, though they are in its state and period.
    pub(super) other_findings: usize,
    pub(super) coverage: Coverage,
    pub(super) journal_head: Option<String>,
    pub(super) made: Time,
}

/// One state's share of a report.
pub(super) struct Part<'a> {
    pub history: History<'a>,
    /// Positions, oldest first.
    pub versions: Vec<usize>,
    pub runs: Vec<Run>,
    /// With addresses, their changes in each version. Without, changes are read as they are needed.
    traced: Option<BTreeMap<usize, Vec<Change>>>,
}

impl<'a> Report<'a> {
    pub fn gather(catalogue: &Catalogue<'a>, request: Request<'a>) -> Result<Self> {
        let mut report = Self {
            period: request.period,
            request,
            parts: Vec::new(),
            findings: Vec::new(),
            other_findings: 0,
            coverage: Coverage::new(catalogue.store)?,
            journal_head: catalogue.store.journal_head()?.map(hex::encode),
            made: Time::now().whole_seconds(),
        };
        match report.request.finding {
            Some(id) => report.add_finding(catalogue, id)?,
            None => report.add_states(catalogue)?,
        }
        report.findings.sort_by_key(|finding| (finding.urgency(), finding.began.latest.or(finding.began.earliest)));
        for finding in &mut report.findings {
            finding.add_database_flags(&report.request.database_flags);
        }
        Ok(report)
    }

    fn add_states(&mut self, catalogue: &Catalogue<'a>) -> Result<()> {
        let Request { states, addresses, with_possible, .. } = self.request;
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
        let found = self.findings.len();
        self.findings
            .retain(|finding| with_possible || !addresses.is_empty() || finding.confidence > Confidence::Possible);
        self.coverage.hidden_findings = found - self.findings.len();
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

    /// Returns the state's findings in the period.
    fn add_part(&mut self, history: History<'a>, patterns: &[&AddressPattern]) -> Result<Vec<Finding>> {
        let (period, diagnosis) = (self.period, diagnose(&history, self.request.ignore)?);
        self.coverage.add(&history, &diagnosis, period)?;
        let Diagnosis { mut findings, runs, .. } = diagnosis;
        findings.retain(|finding| finding.overlaps(period));
        let versions = (0..history.versions.len()).filter(|at| period.contains(history.versions[*at].time)).collect();
        let mut part = Part { history, versions, runs: Vec::new(), traced: None };
        part.runs = if patterns.is_empty() { runs.all } else { part.narrow(patterns, &runs, &mut findings)? };
        part.runs.retain(|run| period.overlaps(Some(run.started), Some(run.ended)));
        self.parts.push(part);
        Ok(findings)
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
        flags.extend((request.zone != Tz::UTC).then(|| ("--tz", request.zone.to_string())));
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

    /// State by state, oldest first.
    pub(super) fn versions(&self) -> impl Iterator<Item = (&Part<'a>, usize)> {
        self.parts.iter().flat_map(|part| part.versions.iter().map(move |at| (part, *at)))
    }

    pub(super) fn findings_of(&self, part: &Part) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.state_id == part.history.state.url)
    }

    pub(super) fn coverage_in_words(&self) -> Vec<String> {
        self.coverage.sentences(self.request.zone).iter().map(|sentence| self.pasteable(sentence)).collect()
    }

    /// One version's changes in address order, and how many more were noise.
    pub(super) fn changes(&self, part: &Part, at: usize) -> Result<(Vec<Change>, usize)> {
        let mut changes = match &part.traced {
            Some(traced) => traced.get(&at).cloned().unwrap_or_default(),
            None => part.history.changes_at(at)?,
        };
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

impl Part<'_> {
    /// Keeps what concerns the addresses, under any name that they have had. Returns the runs that do.
    fn narrow(&mut self, patterns: &[&AddressPattern], runs: &Runs, findings: &mut Vec<Finding>) -> Result<Vec<Run>> {
        let (mut objects, mut seen) = (Vec::new(), HashSet::default());
        for pattern in patterns {
            objects.extend(self.history.objects(Some(pattern))?.into_iter().filter(|object| seen.insert(object.row)));
        }
        let (entries, stays) = self.history.trace(&objects, &Path::default(), true)?;
        let traced = self.traced.insert(BTreeMap::new());
        entries.into_iter().for_each(|entry| traced.entry(entry.at).or_default().push(entry.change));
        self.versions.retain(|at| traced.contains_key(at));

        let names: HashSet<&str> = stays.iter().map(|stay| stay.object.address.as_str()).collect();
        findings.retain(|finding| {
            patterns.iter().any(|pattern| finding.is_about(pattern))
                || finding.addresses.iter().any(|address| names.contains(address.as_str()))
        });
        let writers: HashSet<RunIndex> = self.versions.iter().map(|at| runs.index_of(Position(*at))).collect();
        let is_wanted = |address: &Address| names.contains(address.as_str());
        let mut concerned = Vec::new();
        for (index, run) in runs.iter() {
            if writers.contains(&index) || runs.has_step_for(index, is_wanted) {
                concerned.push(run.clone());
            }
        }
        Ok(concerned)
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
