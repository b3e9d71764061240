//! Gives an error back to its run, when it was printed with another prefix than the run's other lines.
//!
//! Some wrappers mark standard error in their own way, and Terragrunt repeats each unit's errors in a closing summary. Both
//! would otherwise read as one more run, which failed before it did anything.

use crate::evidence::{Failure, Piece, StepResult};
use crate::sorting::Sorting;

/// `streams` has each stream's runs.
pub fn gathered(streams: Vec<Vec<Piece>>) -> Vec<Piece> {
    let numbered = streams.into_iter().enumerate();
    let all = numbered.flat_map(|(stream, pieces)| pieces.into_iter().map(move |piece| (stream, piece)));
    let (mut strays, mut runs): (Vec<_>, Vec<_>) =
        all.partition(|(_, piece)| piece.mentions.is_empty() && !piece.failures.is_empty());
    strays.order_by_key(|(_, piece)| piece.line);
    for (stream, mut stray) in strays {
        stray.failures.retain(|failure| {
            let others = runs.iter_mut().filter(|(other, run)| *other != stream && run.line <= failure.line);
            !is_taken(failure, others.map(|(_, run)| run).collect())
        });
        if !stray.failures.is_empty() {
            runs.push((stream, stray));
        }
    }
    runs.into_iter().map(|(_, run)| run).collect()
}

/// Whether one of the runs has the failure already, or is the only one that was waiting for it and now gets it.
fn is_taken(failure: &Failure, mut runs: Vec<&mut Piece>) -> bool {
    let is_same = |other: &Failure| other.message.lines().next() == failure.message.lines().next();
    if runs.iter().any(|run| run.failures.iter().any(is_same)) {
        return true;
    }
    let Some(address) = &failure.address else { return false };
    runs.retain(|run| {
        let mut open = run.steps.iter().filter(|step| step.result == StepResult::Unfinished);
        open.any(|step| step.address.instance_text() == address.instance_text())
    });
    let [run] = &mut runs[..] else { return false };
    run.failures.push(failure.clone());
    run.conclude();
    true
}
