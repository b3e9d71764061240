//! Diagnoses one state.

use anyhow::Result;

use super::case::{Case, with_case};
use super::finding::Finding;
use super::review::{self, IgnoreRule};
use super::{folding, identity, patterns, telling, whole_state};
use crate::correlate::Runs;
use crate::history::History;
use crate::timeline::Confidence;

/// One state's findings, in the order in which they began, and what they were drawn from.
pub struct Diagnosis {
    pub findings: Vec<Finding>,
    pub runs: Runs,
    /// The findings that an `[[ignore]]` rule silenced.
    pub ignored: Vec<Finding>,
}

pub fn diagnose(history: &History, ignore: &[IgnoreRule]) -> Result<Diagnosis> {
    let runs = history.runs()?;
    let mut findings = with_case(history, &runs, find_all)?;
    findings.sort_by_key(|finding| finding.began.latest);
    identity::make_ids_unique(&mut findings);
    review::apply_acknowledgements(&mut findings, history.store.acknowledgements(history.state.row)?);
    let ignored =
        findings.extract_if(.., |finding| ignore.iter().any(|rule| rule.matches(&history.state, finding))).collect();
    Ok(Diagnosis { ignored, findings, runs })
}

fn find_all(case: &Case) -> Vec<Finding> {
    let (mut findings, overwrites) = whole_state::detect(case);
    findings.extend(folding::incidents(case).iter().map(|incident| telling::tell(case, incident)));
    findings.extend(telling::tell_streaks(case));
    findings.extend(case.timelines.lost_creations.iter().map(|lost| telling::tell_lost_creation(case, lost)));
    findings.extend(patterns::detect(case, &overwrites));
    findings.iter_mut().for_each(tidy);
    findings
}

fn tidy(finding: &mut Finding) {
    finding.put_moments_in_order();
    if finding.confidence == Confidence::Confirmed {
        finding.would_settle = None;
    }
    let attribute = finding.attribute.clone().unwrap_or_default();
    for value in [&finding.state_value, &finding.real_value].into_iter().flatten() {
        finding.sensitive_paths.extend(value.secret_paths(&attribute));
    }
    finding.sensitive_paths.dedup();
}
