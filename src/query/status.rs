//! Is anything wrong now?

use std::cmp::Reverse;

use anyhow::Result;

use super::inquiry::{Freshness, Inquiry};
use crate::diagnose::{Finding, FindingStatus, Overview};
use crate::history::StateName;
use crate::sorting::Sorting;
use crate::store::{FindingFilter, Status};
use crate::time::Time;
use crate::timeline::Confidence;

pub struct StatusAnswer {
    /// The proven findings that are not resolved, the most urgent first. Acknowledged ones are among them.
    pub findings: Vec<Finding>,
    /// The possible ones that are not resolved.
    pub hidden: Vec<Finding>,
    pub states: Vec<StateStatus>,
    /// The time of the last stored call.
    pub cloudtrail_until: Option<Time>,
    pub freshness: Freshness,
}

pub struct StateStatus {
    pub name: StateName,
    pub overview: Overview,
    pub open_findings: usize,
    pub needs_attention: bool,
    pub last_ingest: Option<Time>,
}

impl Inquiry<'_> {
    pub fn status(&self) -> Result<StatusAnswer> {
        let selected = self.holding(None)?;
        if selected.is_empty() {
            self.catalogue.one(&self.states, None)?;
        }
        let (mut findings, mut hidden, mut states) = (Vec::new(), Vec::new(), Vec::new());
        for state in &selected {
            let diagnosed = self.diagnosed(state)?;
            let mut own = self.told_elsewhere(state, &selected)?;
            let unresolved =
                diagnosed.findings_that_fit(FindingFilter { only_unresolved: true, ..FindingFilter::default() })?;
            own.extend(unresolved.into_iter().filter(|finding| !self.is_ignored(state, finding)));
            own.retain(|finding| finding.status != FindingStatus::Resolved);
            hidden.extend(own.extract_if(.., |finding| finding.confidence == Confidence::Possible));
            let overview = diagnosed.overview.clone();
            let is_in_doubt = overview.lock.is_some() || overview.is_under_way || overview.status != Some(Status::Ok);
            let has_unchecked_failure = overview.unplaced.iter().any(|piece| piece.is_failed_apply);
            states.push(StateStatus {
                name: diagnosed.name.clone(),
                open_findings: own.len(),
                needs_attention: is_in_doubt || has_unchecked_failure || own.iter().any(Finding::needs_attention),
                last_ingest: state.last_ingest,
                overview,
            });
            findings.append(&mut own);
        }
        findings.order_by_key(|finding| (finding.urgency(), Reverse(finding.time())));
        let cloudtrail_until = self.store().trail_summary()?.last;
        Ok(StatusAnswer { findings, hidden, states, cloudtrail_until, freshness: Freshness::of(&selected, None) })
    }
}
