//! The findings in some states, about an address or with an id, and how much could be seen.

use std::cmp::Reverse;
use std::rc::Rc;

use anyhow::Result;

use super::inquiry::{Cut, Freshness, Inquiry};
use crate::diagnose::{
    Actual, Coverage, CoverageCount, Finding, FindingStatus, Focus, Severity, Standing, compare_with_actual, retell,
};
use crate::error::hinted;
use crate::history::{History, StateName};
use crate::sorting::Sorting;
use crate::store::{FindingFilter, Position, State, Status};
use crate::terraform::{AddressPattern, Path};
use crate::text::some_of;
use crate::time::Period;
use crate::timeline::Confidence;

/// Where nothing was found for lack of evidence, this many of the latest versions are shown, and as many with a deletion.
const LATEST_VERSIONS: usize = 3;

#[derive(Default)]
pub struct FindingsQuestion {
    /// With it, only the states count of the rest.
    pub id: Option<String>,
    pub address: Option<AddressPattern>,
    pub attribute: Option<Path>,
    /// The attribute's real value, as it was typed.
    pub actual: Option<String>,
    pub period: Period,
    /// None stands for all.
    pub statuses: Vec<FindingStatus>,
    pub with_possible: bool,
    pub limit: Option<usize>,
}

pub struct FindingsAnswer<'a> {
    /// The most urgent first.
    pub findings: Vec<Finding>,
    pub cut: Option<Cut>,
    /// Of those that a limit left out too.
    pub standings: Vec<Standing>,
    /// The highest severity that needs attention.
    pub worst: Option<Severity>,
    /// The possible findings that are not listed.
    pub hidden: Vec<Finding>,
    pub coverage: Coverage,
    pub actual: Option<Actual>,
    /// The states whose newest version could not be read.
    pub unchecked: Vec<(StateName, Status)>,
    /// Newest first. There are some only if there is neither a finding nor evidence.
    pub latest_changes: Vec<(Rc<History<'a>>, Position)>,
    pub freshness: Freshness,
}

impl FindingsAnswer<'_> {
    /// Drops the findings that `--fail-on` does not count.
    pub fn keep_what_fails(&mut self, least: Severity) {
        self.findings.retain(|finding| finding.needs_attention() && finding.severity >= least);
        self.standings = self.findings.iter().map(Finding::standing).collect();
    }
}

impl<'a> Inquiry<'a> {
    pub fn findings(&self, question: &FindingsQuestion) -> Result<FindingsAnswer<'a>> {
        let (address, period) = (question.address.as_ref(), question.period);
        let chosen = question.id.as_ref().map(|id| self.finding(id)).transpose()?;
        let states = match &chosen {
            Some((state, _)) => vec![state.clone()],
            None => self.holding(address)?,
        };
        if states.is_empty() || question.actual.is_some() {
            self.catalogue.one(&self.states, address)?;
        }
        let is_whole = self.states.is_empty() && address.is_none() && chosen.is_none() && period == Period::default();
        let mut count = CoverageCount::new(self.store(), period, is_whole)?;
        let (mut findings, mut ignored, mut actual) = (Vec::new(), 0, None);
        let mut unchecked = Vec::new();
        for state in &states {
            let focus = self.focus(state, period, address.as_slice())?;
            let status = focus.diagnosed.overview.status;
            let is_unread = |status: &Status| !matches!(status, Status::Ok | Status::Deleted | Status::Empty);
            if let Some(status) = status.filter(|status| is_unread(status) && focus.history.current().is_some()) {
                unchecked.push((focus.diagnosed.name.clone(), status));
            }
            ignored += self.add_findings(&focus, question, &states, &mut findings)?;
            actual = self.compare_with_actual(&focus.history, question)?;
            count.add_focus(focus)?;
        }
        if let Some((_, finding)) = chosen {
            findings = vec![finding];
        }
        findings.extend(actual.as_ref().and_then(|actual| actual.mismatch.clone()));
        findings.retain(|finding| question.statuses.is_empty() || question.statuses.contains(&finding.status));

        let lists_possible = question.with_possible || address.is_some() || question.id.is_some();
        let hidden: Vec<Finding> =
            findings.extract_if(.., |finding| !lists_possible && finding.confidence == Confidence::Possible).collect();
        let coverage = Coverage { ignored_findings: ignored, hidden_findings: hidden.len(), ..count.finish() };
        if coverage.versions == 0 && period == Period::default() {
            return Err(hinted("there is no version to look at", "run `tfhist ingest` without --since and --until"));
        }
        let has_nothing_else = findings.is_empty() && coverage.has_no_evidence();
        let latest_changes = if has_nothing_else { self.latest_changes(&states, question)? } else { Vec::new() };
        let standings = findings.iter().map(Finding::standing).collect();
        let worst = findings.iter().filter(|finding| finding.needs_attention()).map(|finding| finding.severity).max();
        findings.order_by_key(Finding::time);
        let cut = Cut::keep_newest(&mut findings, question.limit);
        findings.order_by_key(Finding::urgency);
        let freshness = Freshness::of(&states, period.until);
        Ok(FindingsAnswer {
            findings,
            cut,
            standings,
            worst,
            hidden,
            coverage,
            actual,
            unchecked,
            latest_changes,
            freshness,
        })
    }

    fn latest_changes(
        &self,
        states: &[State],
        question: &FindingsQuestion,
    ) -> Result<Vec<(Rc<History<'a>>, Position)>> {
        let mut latest = Vec::new();
        for state in states {
            let focus = self.focus(state, question.period, question.address.as_ref().as_slice())?;
            let mut changed = self.store().last_changes(state.row, question.period, LATEST_VERSIONS)?;
            if question.address.is_some() {
                changed = focus.history.versions.written_in(question.period);
                changed
                    .retain(|at| focus.concerns_version(*at) && focus.history.versions[*at].counts.of_resources() > 0);
            }
            latest.extend(changed.into_iter().map(|at| (focus.history.clone(), at)));
            keep_latest(&mut latest);
        }
        Ok(latest)
    }

    /// Returns how many were ignored.
    pub(super) fn add_findings(
        &self,
        focus: &Focus,
        question: &FindingsQuestion,
        states: &[State],
        findings: &mut Vec<Finding>,
    ) -> Result<usize> {
        let (history, attribute) = (&focus.history, question.attribute.clone().unwrap_or_default());
        if let Some(pattern) = question.address.as_ref().filter(|_| states.len() == 1 && !attribute.is_empty()) {
            history
                .check_attribute(&history.trace(&history.objects(Some(pattern))?, &attribute, false)?.1, &attribute)?;
        }
        let mut ignored = 0;
        let only_unresolved = !question.statuses.is_empty() && !question.statuses.contains(&FindingStatus::Resolved);
        let mut own = focus.diagnosed.findings_that_fit(FindingFilter { period: focus.period, only_unresolved })?;
        own.retain(|finding| focus.has_finding(finding) && finding.concerns(&attribute));
        for finding in own {
            let is_told_as_asked = finding
                .addresses
                .iter()
                .any(|own| Some(own.as_str()) == finding.address.as_deref() && focus.has_address(own));
            let asked = finding.addresses.iter().find(|own| focus.has_address(own));
            if self.is_ignored(&history.state, &finding) {
                ignored += 1;
            } else if let Some(own) = asked.filter(|_| !is_told_as_asked && finding.is_told_by_one()) {
                findings.push(retell(history, &finding, own)?);
            } else {
                findings.push(finding);
            }
        }
        for finding in self.told_elsewhere(&history.state, states)? {
            if finding.overlaps(question.period) && finding.other_addresses.iter().any(|other| focus.has_address(other))
            {
                findings.push(finding);
            }
        }
        Ok(ignored)
    }

    fn compare_with_actual(&self, history: &History, question: &FindingsQuestion) -> Result<Option<Actual>> {
        let (Some(pattern), Some(attribute), Some(typed)) = (&question.address, &question.attribute, &question.actual)
        else {
            return Ok(None);
        };
        let name = question.period.until.map_or("latest".into(), |until| (until - 1).to_string());
        let newest = self.readable_version(history, &name)?;
        let mut objects = history.present(Some(pattern), newest)?;
        objects.retain(|object| object.address.deposed().is_none());
        let [object] = &objects[..] else {
            return Err(hinted(
                format!("--actual is about one instance, and {} covers {}", pattern.as_str(), objects.len()),
                format!("name one, such as {}", some_of(objects.iter().map(|object| &object.address), 3)),
            ));
        };
        compare_with_actual(history, &object.address, attribute, typed, newest).map(Some)
    }
}

fn keep_latest(versions: &mut Vec<(Rc<History>, Position)>) {
    versions.order_by_key(|(history, at)| Reverse((history.versions[*at].time, *at)));
    let (mut seen, mut deletions) = (0, 0);
    versions.retain(|(history, at)| {
        let has_deletion = history.versions[*at].counts.removed > 0;
        seen += 1;
        deletions += usize::from(has_deletion);
        seen <= LATEST_VERSIONS || (has_deletion && deletions <= LATEST_VERSIONS)
    });
}
