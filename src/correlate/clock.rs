//! Compares the times in plans and logs with those of runs, although clients' clocks can be minutes off.

use std::rc::Rc;

use super::agreement::{is_compatible, of_steps};
use super::{Recorded, Run};
use crate::evidence::PieceKind;
use crate::store::StoredPiece;
use crate::time::{MINUTE, SECOND, Time};

pub const MAX_SKEW: i64 = 5 * MINUTE;
/// A command takes its lock, and a write reaches the bucket, this soon.
pub const PROMPTLY: i64 = 3 * SECOND;
/// The votes of this many pieces are enough to find a common offset.
const VOTERS: usize = 40;

/// The runs in the order of their start by the client's clock, which a lock's body gives.
pub struct Starts(Vec<(Time, usize)>);

pub fn client_start(run: &Run) -> Time {
    run.lock.as_ref().and_then(|lock| lock.info.as_ref()?.created).unwrap_or(run.started)
}

impl Starts {
    pub fn new(runs: &[Run]) -> Self {
        let mut starts: Vec<_> = runs.iter().enumerate().map(|(index, run)| (client_start(run), index)).collect();
        starts.sort_unstable();
        Self(starts)
    }

    /// The runs that start from `from` to `to`, and the last few before, which may still be going.
    pub fn around(&self, from: Time, to: Time) -> impl Iterator<Item = usize> {
        let first = self.0.partition_point(|(start, _)| *start < from).saturating_sub(3);
        self.0[first..].iter().take_while(move |(start, _)| *start <= to).map(|(_, index)| *index)
    }
}

/// How far `time`, the start of a piece, is from where it should be if the piece belongs to the run.
pub fn distance(stored: &StoredPiece, time: Time, run: &Run) -> i64 {
    let (start, piece) = (client_start(run), &stored.piece);
    if run.lock.is_none() {
        let end = time + piece.ended.zip(piece.started).map_or(0, |(ended, started)| ended - started);
        let begun = if start == start.whole_seconds() { time.whole_seconds() } else { time };
        return (begun - start).max(start - end).max(0);
    }
    let end = start + (run.ended - run.started);
    match time - start {
        // A command starts before it locks; a plan is dated after, but to the second.
        early if early <= 0 => -early,
        late if time <= end && piece.kind == PieceKind::Plan && piece.started.is_some() => late.min(SECOND),
        late if time <= end => late.min(SECOND) + PROMPTLY / 2,
        _ => time - end + PROMPTLY,
    }
}

/// How far the evidence's clock is ahead. It is 0 unless another offset puts more pieces at the start of a run, and
/// `None` if no piece bears out any.
pub fn offset(recorded: Recorded, runs: &[Run], starts: &Starts, pieces: &[Rc<StoredPiece>]) -> Option<i64> {
    let dated = pieces.iter().filter_map(|stored| Some((stored, stored.time()?)));
    let mut voters = Vec::new();
    for (stored, time) in dated.step_by(pieces.len().div_ceil(VOTERS).max(1)) {
        let piece = &stored.piece;
        let near = starts.around(time - MAX_SKEW, piece.ended.unwrap_or(time) + MAX_SKEW).map(|index| &runs[index]);
        let vote = |run: &Run| {
            let is_full = of_steps(recorded, piece, run).is_full();
            let own = if run.lock.is_some() { time } else { piece.ended.filter(|_| is_full)? };
            Some((own - client_start(run), is_full, run.lock.is_some())).filter(|(offset, ..)| offset.abs() <= MAX_SKEW)
        };
        voters.push(near.filter(|run| is_compatible(piece, run)).filter_map(vote).collect::<Vec<_>>());
    }
    let support = |offset: i64, slack: i64| {
        let nearest = voters
            .iter()
            .filter_map(|votes| votes.iter().filter(|vote| (vote.0 - offset).abs() <= slack).map(|vote| vote.1).max());
        nearest.fold((0, 0), |(near, full), is_full| (near + 1, full + usize::from(is_full)))
    };
    let proposals = voters.iter().flatten().filter(|(_, is_full, _)| *is_full);
    let scored =
        proposals.map(|(offset, _, is_locked)| (support(*offset, PROMPTLY / 2), -offset.abs(), *offset, *is_locked));
    let (near, full) = support(0, PROMPTLY);
    match scored.max() {
        // In a busy history every time is near some lock, so what was written has to speak for the offset too.
        Some(((more, fuller), _, offset, is_locked))
            if (more > near || (more == near && fuller > full + 1)) && fuller > full && (is_locked || more > 1) =>
        {
            Some(offset)
        }
        _ => (full > 0).then_some(0),
    }
}
