//! Which versions a page lists when not all of them fit.

use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::limits::{Limits, Priority};
use crate::diagnose::{BlindSpotKind, Excerpt, Finding};
use crate::query::AuditReport;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::time::Time;

pub struct LedgerVersion<'a> {
    pub part: &'a Excerpt<'a>,
    pub at: Position,
    /// Its time, or that of an earlier version of its state if the clocks contradict the bucket's order.
    pub order: Time,
    /// Its place among all versions, oldest first.
    pub number: usize,
    pub cited_by: Vec<&'a Finding>,
}

/// Every version of the report, with those first that should be left out last.
pub fn by_priority<'a>(report: &'a AuditReport, limits: &Limits) -> Result<Vec<LedgerVersion<'a>>> {
    let mut candidates = oldest_first(report);
    let mut citations = citations(report, limits);
    for candidate in &mut candidates {
        candidate.cited_by = citations.remove(&candidate.key()).unwrap_or_default();
    }
    if !report.reads_oldest_first() {
        candidates.reverse();
    }
    let at_blind_spots = at_blind_spots(report, limits);
    let mut ranked = Vec::new();
    for (place, candidate) in candidates.into_iter().enumerate() {
        let is_cited = !candidate.cited_by.is_empty() || at_blind_spots.contains(&candidate.key());
        let has_deletion = candidate.part.has_deletion(candidate.at)?;
        ranked.push((Priority::of(place, limits.entries, is_cited, has_deletion), candidate));
    }
    ranked.order_by_key(|(priority, candidate)| (*priority, candidate.cited_by.is_empty()));
    Ok(ranked.into_iter().map(|(_, candidate)| candidate).collect())
}

impl<'a> LedgerVersion<'a> {
    fn key(&self) -> (&'a str, Position) {
        (&self.part.history.state.url, self.at)
    }
}

fn oldest_first<'a>(report: &'a AuditReport) -> Vec<LedgerVersion<'a>> {
    let mut all = Vec::new();
    for part in &report.parts {
        let mut order = Time(i64::MIN);
        for &at in &part.versions {
            order = order.max(part.history.versions[at].time);
            all.push(LedgerVersion { part, at, order, number: 0, cited_by: Vec::new() });
        }
    }
    all.order_by_key(|candidate| candidate.order);
    for (number, candidate) in all.iter_mut().enumerate() {
        candidate.number = number;
    }
    all
}

fn citations<'a>(report: &'a AuditReport, limits: &Limits) -> HashMap<(&'a str, Position), Vec<&'a Finding>> {
    let mut citations = HashMap::<(&str, Position), Vec<&Finding>>::default();
    for finding in report.findings.iter().take(limits.findings) {
        let cited = finding.evidence.iter().filter_map(|moment| Some(moment.version.as_ref()?.at));
        for at in cited.collect::<BTreeSet<_>>() {
            citations.entry((&finding.state.url, at)).or_default().push(finding);
        }
    }
    citations
}

/// The versions at the newest gaps and the like. They get half of the ledger at most. A run has its own row to link to.
fn at_blind_spots<'a>(report: &'a AuditReport, limits: &Limits) -> HashSet<(&'a str, Position)> {
    let mut spots: Vec<_> =
        report.blind_spots().filter(|(_, spot)| spot.kind != BlindSpotKind::RunWithoutLog).collect();
    spots.order_by_key(|(_, spot)| spot.to);
    let mut versions = HashSet::default();
    for (part, spot) in spots.into_iter().rev().take(limits.entries / 4) {
        versions.extend(spot.versions.iter().map(|at| (part.history.state.url.as_str(), *at)));
    }
    versions
}
