//! Patterns in what the state recorded, for where the evidence is too thin to show a divergence.

mod explained;
mod flips;
mod mirrored_output;
mod valueless;

use std::collections::BTreeSet;

use super::case::Case;
use super::finding::Finding;
use crate::store::Position;
use explained::Explained;

/// `overwrites` are the versions that a finding about the whole state tells of.
pub fn detect(case: &Case, overwrites: &BTreeSet<Position>) -> Vec<Finding> {
    let explained = Explained::new(case, overwrites);
    let mut findings = mirrored_output::detect(case, &explained);
    findings.extend(flips::detect(case, &explained));
    findings.extend(valueless::detect(case));
    findings
}
