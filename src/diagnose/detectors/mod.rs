//! The detectors, one to a file. Each adds findings, and claims what they explain.

mod deleted;
mod drift;
mod echo;
mod failed_apply;
mod flapping;
mod flips;
mod lineage;
mod lost_update;
mod mass_removal;
mod mirrored_output;
mod orphan;
mod out_of_band;
mod partial_apply;
mod perpetual_diff;
mod reverted;
mod rollback;
mod undone_drift;
mod unpersisted;
mod vanished;

use super::case::Case;
use super::claims::Claims;
use super::finding::{Confidence, Finding};

type Detector = fn(&Case, &mut Claims) -> Vec<Finding>;

/// Terraform reports the remains of a rollback or a failed apply as drift too, so causes come before drift.
const DETECTORS: [Detector; 16] = [
    deleted::detect,
    lineage::detect,
    rollback::detect,
    lost_update::detect,
    mass_removal::detect,
    partial_apply::detect,
    failed_apply::detect,
    perpetual_diff::detect,
    unpersisted::detect,
    orphan::detect,
    mirrored_output::detect,
    flapping::detect,
    vanished::detect,
    out_of_band::detect,
    undone_drift::detect,
    reverted::detect,
];

pub fn run(case: &Case) -> Vec<Finding> {
    let mut claims = Claims::default();
    let mut findings: Vec<Finding> = DETECTORS.iter().flat_map(|detect| detect(case, &mut claims)).collect();
    for finding in &mut findings {
        finding.evidence.sort_by_key(|moment| (moment.order, moment.time.whole_seconds()));
        finding.would_settle.take_if(|_| finding.confidence == Confidence::Confirmed);
        let base = finding.attribute.clone().unwrap_or_default();
        finding.sensitive_paths = [&finding.state_value, &finding.real_value]
            .into_iter()
            .flatten()
            .flat_map(|value| value.secret_paths(&base))
            .collect();
        finding.sensitive_paths.dedup();
    }
    findings
}
