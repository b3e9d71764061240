//! Diagnoses one state.

use anyhow::Result;

use super::case::{Case, with_case};
use super::finding::Finding;
use super::review::{self, IgnoreRule};
use super::{folding, identity, patterns, telling, whole_state};
use crate::correlate::Runs;
use crate::error::hinted;
use crate::history::{Catalogue, History};
use crate::store::State;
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

/// The one finding, ignored or not, whose id starts with `id`.
pub fn find_by_id<'a>(catalogue: &'a Catalogue, states: &[String], id: &str) -> Result<(&'a State, Finding)> {
    const SHORTEST: usize = 4;
    let (mut by_id, mut by_other_id) = (Vec::new(), Vec::new());
    for state in catalogue.select(states)?.into_iter().filter(|_| id.len() >= SHORTEST) {
        for finding in diagnose(&catalogue.history(state)?, &[])?.findings {
            if finding.id.starts_with(id) {
                by_id.push((state, finding));
            } else if finding.other_ids.iter().any(|other| other.starts_with(id)) {
                by_other_id.push((state, finding));
            }
        }
    }
    let mut found = if by_id.is_empty() { by_other_id } else { by_id };
    if found.len() > 1 {
        return Err(hinted(format!("several findings have an id that starts with {id}"), "give more of it"));
    }
    found.pop().ok_or_else(|| hinted(format!("no finding has the id {id}"), "`tfhist diagnose --all` lists them"))
}
