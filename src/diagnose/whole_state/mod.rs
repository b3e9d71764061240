//! The detectors for what happens to a state, or to its objects, as a whole. They need no evidence.

mod deleted;
mod lineage;
mod lost_update;
mod mass_removal;
mod overwrite;
mod partial_apply;
mod rollback;

use std::collections::BTreeSet;

use super::case::Case;
use super::finding::Finding;
use crate::correlate::Position;
use overwrite::Overwrite;

/// Also returns the versions that a rollback or a lost update wrote. Those are told once, and not as what they changed.
pub fn detect(case: &Case) -> (Vec<Finding>, BTreeSet<Position>) {
    let mut findings = deleted::detect(case);
    findings.extend(lineage::detect(case));
    let mut overwrites = BTreeSet::new();
    for (at, overwrite) in overwrite::find(case) {
        overwrites.insert(at);
        match overwrite {
            Overwrite::Rollback { restored, confidence } => {
                findings.push(rollback::describe(case, at, restored, confidence))
            }
            Overwrite::LostUpdate { lost } => findings.extend(lost_update::describe(case, at, lost)),
        }
    }
    findings.extend(mass_removal::detect(case, &overwrites));
    findings.extend(partial_apply::detect(case, &overwrites));
    (findings, overwrites)
}
