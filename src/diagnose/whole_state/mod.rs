//! The detectors for what happens to a state, or to its objects, as a whole. They need no evidence.

mod content_swap;
mod deleted;
mod lineage;
mod lost_update;
mod overwrite;
mod partial_apply;
mod purged;
mod rollback;
mod shared_key;

use std::collections::BTreeSet;

use super::case::Case;
use super::finding::Finding;
use crate::store::{Position, follows_withdrawal};
use crate::timeline::Confidence;
use overwrite::Overwrite;

pub use purged::{Purge, PurgeEffect};

pub struct Detected {
    pub findings: Vec<Finding>,
    /// The versions that are told once and as a whole, and not as what they changed.
    pub told: BTreeSet<Position>,
    pub purges: Vec<Purge>,
}

pub fn detect(case: &Case) -> Detected {
    let mut findings = deleted::detect(case);
    findings.extend(lineage::detect(case));
    let purges = purged::find(case);
    findings.extend(purges.iter().filter_map(|purge| purged::describe(case, purge)));
    let mut told: BTreeSet<Position> =
        case.recorded.positions().filter(|at| follows_withdrawal(case.versions, at.0)).collect();

    let (proven_swaps, possible_swaps): (Vec<_>, Vec<_>) =
        content_swap::find(case).into_iter().partition(|swap| swap.confidence > Confidence::Possible);
    for swap in proven_swaps.iter().filter(|swap| told.insert(swap.at)) {
        findings.push(content_swap::describe(case, swap));
    }
    for (at, overwrite) in overwrite::find(case) {
        let finding = match overwrite {
            Overwrite::Rollback { restored, confidence } => Some(rollback::describe(case, at, restored, confidence)),
            Overwrite::LostUpdate { lost } => lost_update::describe(case, at, lost),
        };
        findings.extend(finding.filter(|_| told.insert(at)));
    }
    for series in shared_key::find(case, &told) {
        told.extend(series.iter().flat_map(|switch| &switch.run.wrote));
        findings.push(shared_key::describe(case, &series));
    }
    for swap in possible_swaps.iter().filter(|swap| told.insert(swap.at)) {
        findings.push(content_swap::describe(case, swap));
    }
    findings.extend(partial_apply::detect(case, &told));
    Detected { findings, told, purges }
}
