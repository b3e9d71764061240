//! What an audit report covers. Every format is made from this, so they cannot disagree.

use anyhow::Result;

use super::comparison::ExplainedChange;
use super::findings::FindingsQuestion;
use super::inquiry::{Freshness, Inquiry};
use crate::diagnose::{BlindSpot, Coverage, CoverageCount, Excerpt, Finding, FindingStatus, Label, Unrecorded};
use crate::diff::Change;
use crate::history::History;
use crate::sentence::Command;
use crate::sorting::Sorting;
use crate::store::{Position, Removed, State};
use crate::terraform::{AddressPattern, Path};
use crate::time::{Period, SECOND, Time};
use crate::time_zone::Tz;
use crate::timeline::Confidence;

#[derive(Default)]
pub struct ReportQuestion {
    pub addresses: Vec<AddressPattern>,
    /// Makes it a post-mortem of this one.
    pub finding: Option<String>,
    pub period: Period,
    pub with_possible: bool,
    pub with_noise: bool,
}

pub struct AuditReport<'a> {
    pub question: ReportQuestion,
    /// The names that chose its states.
    pub states: Vec<String>,
    /// The question's, with its open ends drawn in around the finding if there is one.
    pub period: Period,
    pub parts: Vec<Excerpt<'a>>,
    /// The most urgent first.
    pub findings: Vec<Finding>,
    /// Those that a post-mortem leaves out, though they are in its state and period.
    pub other_findings: usize,
    /// Each with the index of its part.
    unrecorded: Vec<(usize, Unrecorded)>,
    pub unlisted_possible_changes: usize,
    /// Each with the index of its part.
    blind_spots: Vec<(usize, BlindSpot)>,
    pub coverage: Coverage,
    pub freshness: Freshness,
    /// From the period's start on. What was removed before that cannot have been of the period.
    pub removals: Vec<Removed>,
    pub(super) states_with_given_approver: Vec<i64>,
    pub journal_head: Option<String>,
    pub made: Time,
}

impl<'a> Inquiry<'a> {
    pub fn report(&self, question: ReportQuestion) -> Result<AuditReport<'a>> {
        if self.store().has_no_state()? {
            self.catalogue.one(&self.states, None)?;
        }
        let subject = question.finding.as_ref().map(|id| self.finding(id)).transpose()?;
        let (period, parts) = match &subject {
            Some((state, finding)) => {
                let (history, asked) = (self.history(state)?, question.period);
                let around = around(&history, finding);
                let period = Period { since: asked.since.or(around.since), until: asked.until.or(around.until) };
                (period, vec![Excerpt::of(self.focus(state, period, &[])?)?])
            }
            None => (question.period, self.excerpts(&question)?),
        };
        let is_whole =
            self.states.is_empty() && question.addresses.is_empty() && subject.is_none() && period == Period::default();
        let mut count = CoverageCount::new(self.store(), period, is_whole)?;
        let (mut findings, mut unrecorded, mut blind_spots, mut ignored) = (Vec::new(), Vec::new(), Vec::new(), 0);
        let states: Vec<State> = parts.iter().map(|part| part.history.state.clone()).collect();
        for (index, part) in parts.iter().enumerate() {
            blind_spots.extend(count.add(part)?.into_iter().map(|spot| (index, spot)));
            unrecorded.extend(part.unrecorded()?.into_iter().map(|change| (index, change)));
            let asked = FindingsQuestion { period, ..FindingsQuestion::default() };
            ignored += self.add_findings(part, &asked, &states, &mut findings)?;
        }
        let mut report = AuditReport {
            states: self.states.clone(),
            period,
            other_findings: 0,
            unlisted_possible_changes: 0,
            coverage: Coverage { ignored_findings: ignored, ..count.finish() },
            freshness: Freshness::of(&states, period.until),
            removals: self.store().removals(period.since)?,
            states_with_given_approver: if parts.iter().flat_map(|part| &part.runs).any(|run| run.is_commit_given) {
                self.store().states_with_given_approver()?
            } else {
                Vec::new()
            },
            journal_head: self.store().journal_head()?.map(hex::encode),
            made: Time::now().whole_seconds(),
            question,
            parts,
            findings,
            unrecorded,
            blind_spots,
        };
        if let Some((_, finding)) = subject {
            report.other_findings = report.findings.iter().filter(|other| other.id != finding.id).count();
            report.findings = vec![finding];
        }
        report.leave_out_what_is_only_possible();
        report.findings.order_by_key(|finding| (finding.urgency(), finding.time()));
        Ok(report)
    }

    /// Of the selected states that have held one of the addresses, if there are any.
    fn excerpts(&self, question: &ReportQuestion) -> Result<Vec<Excerpt<'a>>> {
        let holders = question.addresses.iter().map(|pattern| Ok((pattern, self.holding(Some(pattern))?)));
        let holders: Vec<(&AddressPattern, Vec<State>)> = holders.collect::<Result<_>>()?;
        let mut excerpts = Vec::new();
        for state in self.holding(None)? {
            let held = holders.iter().filter(|(_, holders)| holders.iter().any(|holder| holder.row == state.row));
            let patterns: Vec<&AddressPattern> = held.map(|(pattern, _)| *pattern).collect();
            if question.addresses.is_empty() || !patterns.is_empty() {
                excerpts.push(Excerpt::of(self.focus(&state, question.period, &patterns)?)?);
            }
        }
        Ok(excerpts)
    }
}

impl<'a> AuditReport<'a> {
    /// Unless it was asked for, or is what the report is about.
    fn leave_out_what_is_only_possible(&mut self) {
        if self.question.with_possible || !self.question.addresses.is_empty() {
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
    pub fn command(&self, extension: &str, zone: Tz) -> Command {
        let question = &self.question;
        let mut flags = vec![("-o", format!("report.{extension}"))];
        flags.extend(self.states.iter().map(|name| ("--state", name.clone())));
        flags.extend(question.addresses.iter().map(|pattern| ("--address", pattern.as_str().to_owned())));
        flags.extend(self.subject().map(|finding| ("--finding", finding.id.clone())));
        flags.extend(question.period.since.map(|time| ("--since", time.to_string())));
        flags.extend(question.period.until.map(|time| ("--until", time.to_string())));
        flags.extend((!zone.is_utc()).then(|| ("--tz", zone.to_string())));
        let mut words = vec!["tfhist", "report"];
        words.extend(flags.iter().flat_map(|(flag, value)| [*flag, value]));
        words.extend(question.with_possible.then_some("--all"));
        words.extend(question.with_noise.then_some("--noise"));
        Command::new(&words)
    }

    /// The finding that a post-mortem is about.
    pub fn subject(&self) -> Option<&Finding> {
        self.question.finding.as_ref().and(self.findings.first())
    }

    /// A post-mortem tells its story from the start.
    pub fn reads_oldest_first(&self) -> bool {
        self.subject().is_some()
    }

    pub fn first_findings(&self, limit: usize) -> &[Finding] {
        &self.findings[..self.findings.len().min(limit)]
    }

    /// State by state, oldest first.
    pub fn versions(&self) -> impl Iterator<Item = (&Excerpt<'a>, Position)> {
        self.parts.iter().flat_map(|part| part.versions.iter().map(move |at| (part, *at)))
    }

    /// State by state, oldest first.
    pub fn unrecorded(&self) -> impl Iterator<Item = (&Excerpt<'a>, &Unrecorded)> {
        self.unrecorded.iter().map(|(part, change)| (&self.parts[*part], change))
    }

    pub fn blind_spots(&self) -> impl Iterator<Item = (&Excerpt<'a>, &BlindSpot)> {
        self.blind_spots.iter().map(|(part, spot)| (&self.parts[*part], spot))
    }

    pub fn findings_of(&self, part: &Excerpt) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.state.url == part.history.state.url)
    }

    /// One version's changes in address order, and how many more were noise.
    pub fn changes(&self, part: &Excerpt, at: Position) -> Result<(Vec<ExplainedChange>, usize)> {
        let changes = part.changes_at(at)?;
        let all = changes.len();
        let shown = self.explained(part, at, changes)?;
        let noise = all - shown.len();
        Ok((shown, noise))
    }

    /// A creation or deletion attribute by attribute, and any other change as it is.
    pub fn spelled_out(&self, part: &Excerpt, at: Position, whole: &ExplainedChange) -> Result<Vec<ExplainedChange>> {
        let history = &part.history;
        self.explained(part, at, history.spelled_out(whole.change.clone(), history.previous(at), at, &Path::default())?)
    }

    fn explained(&self, part: &Excerpt, at: Position, mut changes: Vec<Change>) -> Result<Vec<ExplainedChange>> {
        changes.retain(|change| self.question.with_noise || !change.edit.noise);
        let causes = part.diagnosed.causes(&part.history.versions[at])?;
        let explain = |change: Change| ExplainedChange {
            explanation: causes.of(&change.address, &change.edit),
            change,
            came_from: Vec::new(),
        };
        Ok(changes.into_iter().map(explain).collect())
    }
}

/// From the moment at which a finding had begun to the version after its last. One that is not resolved has no end.
fn around(history: &History, finding: &Finding) -> Period {
    let of_incident = finding
        .evidence
        .iter()
        .filter(|moment| ![Label::LastGood, Label::Before, Label::Earlier].contains(&moment.label));
    let moments = finding.time().into_iter().chain(finding.ended.latest).chain(of_incident.map(|moment| moment.time));
    let times = || history.versions.iter().map(|version| version.time);
    let first = moments.clone().min();
    let last = moments.max().filter(|_| finding.status == FindingStatus::Resolved);
    let last = last.map(|last| times().filter(|time| *time > last).min().unwrap_or(last));
    Period { since: first.map(Time::whole_seconds), until: last.map(|last| last.whole_seconds() + SECOND) }
}
