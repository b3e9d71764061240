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
use explained::Explained;

/// `overwrites` are the versions that a rollback or a lost update wrote.
pub fn detect(case: &Case, overwrites: &BTreeSet<Position>) -> Vec<Finding> {
    let explained = Explained::new(case, overwrites);
    let mut findings = mirrored_output::detect(case, &explained);
    findings.extend(flapping::detect(case, &explained));
    findings.extend(reverted::detect(case, &explained));
    findings.extend(valueless::detect(case));
    findings
}
