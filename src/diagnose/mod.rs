//! Finds where a state left reality, and why.
//!
//! A [`case::Case`] holds one state's changes, runs and CloudTrail events. The detectors read it in a fixed order, and
//! each claims the attributes and versions that it explains, so that the aftermath of one incident is not reported
//! as another. Findings are never stored: they are worked out afresh from the record.

mod actual;
mod case;
mod claims;
mod commands;
mod coverage;
mod detectors;
mod finding;
mod moments;
mod review;
mod standing;
mod telling;

use anyhow::Result;

pub use actual::{Actual, Verdict, compare_with_actual};
pub use coverage::Coverage;
pub use finding::{Confidence, Finding, FindingStatus, Kind, Moment, Severity, Window};
pub use review::IgnoreRule;
pub use standing::{Standing, tally};

use crate::correlate::Runs;
use crate::error::hinted;
use crate::history::{Catalogue, History};
use crate::store::State;

/// One state's findings, in the order in which they began, and what they were drawn from.
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    pub runs: Runs,
    /// The findings that an `[[ignore]]` rule silenced.
    pub ignored: Vec<Finding>,
}

pub fn diagnose(history: &History, ignore: &[IgnoreRule]) -> Result<Diagnosis> {
    let runs = history.runs()?;
    let mut findings = case::with_case(history, &runs, detectors::run)?;
    findings.sort_by_key(|finding| finding.began.latest);
    review::make_ids_unique(&mut findings);
    let ignored =
        findings.extract_if(.., |finding| ignore.iter().any(|rule| rule.matches(&history.state, finding))).collect();
    review::apply_acknowledgements(&mut findings, history.store.acknowledgements(history.state.row)?);
    Ok(Diagnosis { ignored, findings, runs })
}

/// The one finding, ignored or not, whose id starts with `id`.
pub fn find_by_id<'a>(catalogue: &'a Catalogue, states: &[String], id: &str) -> Result<(&'a State, Finding)> {
    let mut found = Vec::new();
    for state in catalogue.select(states)? {
        let findings = diagnose(&catalogue.history(state)?, &[])?.findings.into_iter();
        found.extend(
            findings.filter(|finding| id.len() >= 4 && finding.id.starts_with(id)).map(|finding| (state, finding)),
        );
    }
    match (found.pop(), found.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => {
            Err(hinted(format!("several findings have an id that starts with {id}"), "give more of it"))
        }
        (None, _) => Err(hinted(format!("no finding has the id {id}"), "`tfhist diagnose --all` lists them")),
    }
}
