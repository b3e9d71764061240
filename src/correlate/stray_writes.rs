//! Gives a version that no lock accounts for to the logged run in whose time it falls, if that did what it shows.

use super::agreement::of_steps;
use super::recorded::Recorded;
use super::run::Run;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::tolerances::{OVERLAPPING_RUNS, ROUNDING};

pub fn adopt(recorded: Recorded, runs: &mut Vec<Run>) {
    for run in runs.iter_mut().filter(|run| run.lock.is_none()) {
        widen_to_its_log(run);
    }
    let mut logged: Vec<usize> =
        (0..runs.len()).filter(|index| runs[*index].log().is_some_and(|log| log.applied)).collect();
    logged.order_by_key(|index| runs[*index].started);
    for stray in 0..runs.len() {
        let run = &runs[stray];
        let Some(&at) = run.wrote.first().filter(|_| run.lock.is_none() && run.log.is_none()) else { continue };
        let begun = logged.partition_point(|index| runs[*index].started.whole_seconds() <= run.started);
        let under_way = logged[begun.saturating_sub(OVERLAPPING_RUNS)..begun].iter().copied();
        let owners = under_way.filter(|index| could_have_written(recorded, &runs[*index], run, at));
        // A run that has written nothing yet needs the version more.
        let Some(owner) = owners.min_by_key(|index| !runs[*index].wrote.is_empty()) else { continue };
        let repeats_bytes =
            recorded.versions[..at.0].iter().any(|earlier| earlier.sha256 == recorded.versions[at].sha256);
        if !repeats_bytes && !recorded.is_copy(at) {
            let mut wrote = std::mem::take(&mut runs[stray].wrote);
            let owner = &mut runs[owner];
            owner.wrote.append(&mut wrote);
            owner.wrote.order();
            owner.base = owner.wrote[0].previous();
        }
    }
    runs.retain(|run| run.lock.is_some() || !run.wrote.is_empty() || run.has_evidence());
}

fn widen_to_its_log(run: &mut Run) {
    let Some(stored) = &run.log else { return };
    let Some(started) = stored.time() else { return };
    run.started = run.started.min(started + run.skew);
    if let Some(ended) = stored.piece.ended {
        run.ended = run.ended.max(ended + run.skew);
    }
}

fn could_have_written(recorded: Recorded, run: &Run, stray: &Run, at: Position) -> bool {
    let version = &recorded.versions[at];
    let follows_on = run.wrote.last().is_some_and(|last| version.serial_step(&recorded.versions[*last]) == Some(1));
    if run.lock.is_none() && stray.started <= run.ended && follows_on {
        return true;
    }
    let Some(log) = run.log().filter(|_| stray.started <= run.ended + ROUNDING) else { return false };
    // No apply writes in the second in which it starts, so that write ended the run before it.
    if run.lock.is_none() && stray.started < run.started.whole_seconds() + ROUNDING {
        return false;
    }
    // A long apply saves as it goes, so a later version can show only its last steps.
    let shows_a_step = || log.steps.iter().any(|step| recorded.differs(&step.address, stray.base, at));
    of_steps(recorded, log, stray).borne_out > 0 || (follows_on && shows_a_step())
}
