//! Makes one piece of what tells of one run: the fragments of a mixed log, or copies of a log that was saved in two ways.

use std::rc::Rc;

use crate::evidence::{Shown, Step};
use crate::sorting::Sorting;
use crate::store::{Attribution, StoredPiece};
use crate::tolerances::{OVERLAPPING_RUNS, PROMPTLY, QUEUED};

/// Makes one piece of the fragments that one run left in a mixed log. A resource's second turn is another run's.
pub fn joined(pieces: Vec<StoredPiece>) -> Vec<StoredPiece> {
    let (mut fragments, mut whole): (Vec<_>, Vec<_>) =
        pieces.into_iter().partition(|stored| stored.piece.fragment_of.is_some());
    fragments.order_by_key(|stored| (stored.file.row, stored.piece.line));
    for fragment in fragments {
        let is_same_run = |run: &&mut StoredPiece| {
            let is_repeated =
                |step: &Step| run.piece.steps.iter().any(|own| own.address == step.address && own.verb == step.verb);
            (run.file.row, run.piece.fragment_of) == (fragment.file.row, fragment.piece.fragment_of)
                && !fragment.piece.steps.iter().any(is_repeated)
        };
        match whole.last_mut().filter(is_same_run) {
            Some(run) => run.piece.absorb(fragment.piece),
            None => whole.push(fragment),
        }
    }
    whole
}

/// Oldest first. Of two copies, the one with more values is kept, and a plan's JSON before its binary file. It learns from the
/// other where the run came from.
pub fn distinct(mut pieces: Vec<StoredPiece>) -> Vec<Rc<StoredPiece>> {
    let order = |stored: &StoredPiece| (stored.time(), stored.piece.kind, poverty(stored));
    pieces.order_by_key(order);
    let mut kept = Vec::<StoredPiece>::new();
    for mut piece in pieces {
        let mut recent = kept.iter_mut().rev().take(OVERLAPPING_RUNS);
        let Some(original) = recent.find(|earlier| are_of_one_run(earlier, &piece)) else {
            kept.push(piece);
            continue;
        };
        if poverty(&piece) < poverty(original) {
            std::mem::swap(original, &mut piece);
        }
        let (own, other) = (&original.file.attribution, &piece.file.attribution);
        original.file.attribution = Attribution {
            given: own.given.or(&other.given),
            from_ci: own.from_ci.or(&other.from_ci),
            review: own.review.clone().or(other.review.clone()),
        };
        original.piece.provenance = original.piece.provenance.or(&piece.piece.provenance);
    }
    kept.order_by_key(order);
    kept.into_iter().map(Rc::new).collect()
}

/// What a piece lacks, the most important first.
fn poverty(stored: &StoredPiece) -> (bool, bool, bool, bool) {
    let piece = &stored.piece;
    let has_no_values = piece.planned.iter().all(|delta| delta.shown == Shown::Nothing);
    (has_no_values, piece.base.is_some(), piece.started.is_none(), stored.provenance().is_empty())
}

fn are_of_one_run(a: &StoredPiece, b: &StoredPiece) -> bool {
    let steps = |stored: &StoredPiece| {
        stored.piece.steps.iter().map(|step| (step.address.clone(), step.result)).collect::<Vec<_>>()
    };
    let is_same_start = a.time().is_some() && a.time() == b.time();
    a.file.row != b.file.row
        && (is_same_start || is_named_during(a, b) || is_named_during(b, a))
        && a.piece.kind == b.piece.kind
        && a.piece.applied == b.piece.applied
        && steps(a) == steps(b)
        && a.piece.drift.len() == b.piece.drift.len()
}

/// Whether a log with no times of its own is dated within the job that printed the same changes with times.
fn is_named_during(plain: &StoredPiece, timed: &StoredPiece) -> bool {
    let (None, Some(time)) = (plain.piece.started, plain.time()) else { return false };
    let Some((started, ended)) = timed.piece.started.zip(timed.piece.ended) else { return false };
    let job_started = timed.file.named_time.filter(|named| (started - QUEUED..started).contains(named));
    let planned =
        |stored: &StoredPiece| stored.piece.planned.iter().map(|delta| delta.after.clone()).collect::<Vec<_>>();
    (job_started.unwrap_or(started) - PROMPTLY..ended).contains(&time)
        && !plain.piece.steps.is_empty()
        && planned(plain) == planned(timed)
}
