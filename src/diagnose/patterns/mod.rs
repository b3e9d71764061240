//! Patterns in what the state recorded, for where the evidence is too thin to show a divergence.

mod explained;
mod flapping;
mod flips;
mod mirrored_output;
mod reverted;
mod valueless;

use std::collections::BTreeSet;

use super::case::Case;
use super::finding::Finding;
use crate::correlate::Position;
use crate::tolerances::{FLIPS_FOR_POSSIBLE_FLAPPING, VERSIONS_BETWEEN_FLIPS};
use explained::Explained;

/// `overwrites` are the versions that a finding about the whole state tells of.
pub fn detect(case: &Case, overwrites: &BTreeSet<Position>) -> Vec<Finding> {
    let explained = Explained::new(case, overwrites);
    let mut findings = mirrored_output::detect(case, &explained);
    let flapping = flips::find(case, &explained, FLIPS_FOR_POSSIBLE_FLAPPING, VERSIONS_BETWEEN_FLIPS);
    findings.extend(flapping.iter().map(|flips| flapping::describe(case, flips)));
    findings.extend(reverted::detect(case, &explained, &flapping));
    findings.extend(valueless::detect(case));
    findings
}
