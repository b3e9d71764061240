//! Finds values that changed and changed back, where nothing shows that the first change was real.

use foldhash::HashSet;

use super::explained::Explained;
use super::flips::{self, Flips};
use crate::correlate::Position;
use crate::diagnose::case::Case;
use crate::diagnose::finding::Finding;
use crate::diagnose::telling::{Reversal, tell_reversal};
use crate::diff::Edit;
use crate::terraform::Address;
use crate::tolerances::{FLIPS_FOR_LIKELY_FLAPPING, VERSIONS_UNTIL_REVERT};

pub fn detect(case: &Case, explained: &Explained, series: &[Flips]) -> Vec<Finding> {
    let mut flapping = HashSet::default();
    for flips in series.iter().filter(|flips| flips.versions.len() >= FLIPS_FOR_LIKELY_FLAPPING) {
        flapping.extend(flips.versions.iter().map(|at| (flips.address, &flips.edits[0].path, *at)));
    }
    let mut findings = Vec::new();
    for flips in flips::find(case, explained, 2, VERSIONS_UNTIL_REVERT) {
        let address = flips.address;
        let edits: Vec<&Edit> = flips.edits.iter().copied().filter(|edit| !edit.is_reorder()).collect();
        let Some(main) = edits.first() else { continue };
        for pair in flips.versions.chunks_exact(2) {
            let (at, back) = (pair[0], pair[1]);
            let is_flapping = flips.edits.iter().any(|edit| flapping.contains(&(address, &edit.path, at)));
            if !is_flapping && !was_real(case, address, main, at) {
                findings.push(tell_reversal(
                    case,
                    &Reversal { address, edits: edits.clone(), at, back: Some(back), reading: None },
                ));
            }
        }
    }
    findings
}

fn was_real(case: &Case, address: &Address, edit: &Edit, at: Position) -> bool {
    let chronicle = case.timelines.chronicle_of(address, at);
    chronicle.is_some_and(|chronicle| {
        chronicle.shows_real_change(&edit.path, case.runs.index_of(at), case.recorded.previous(at))
    })
}
