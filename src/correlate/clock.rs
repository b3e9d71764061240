//! Compares the times in plans and logs with those of runs, although clients' clocks can be minutes off.

use std::rc::Rc;

use super::agreement::{is_compatible, of_steps};
use super::recorded::Recorded;
use super::run::Run;
use crate::evidence::PieceKind;
use crate::sorting::Sorting;
use crate::store::StoredPiece;
use crate::time::Time;
use crate::tolerances::{CLOCK_SKEW, OVERLAPPING_RUNS, PROMPTLY, ROUNDING, SAMPLE_OF_CLOCKS};

/// The runs in the order of their start by the client's clock, which a lock's body gives.
pub struct Starts(Vec<(Time, usize)>);

pub fn client_start(run: &Run) -> Time {
    run.lock.as_ref().and_then(|lock| lock.info.as_ref()?.created).unwrap_or(run.started)
}

impl Starts {
    pub fn new(runs: &[Run]) -> Self {
        let mut starts: Vec<_> = runs.iter().enumerate().map(|(index, run)| (client_start(run), index)).collect();
        starts.order();
        Self(starts)
    }

    /// The runs that start from `from` to `to`, and the last few before, which may still be going.
    pub fn around(&self, from: Time, to: Time) -> impl Iterator<Item = usize> {
        let first = self.0.partition_point(|(start, _)| *start < from).saturating_sub(OVERLAPPING_RUNS);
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
        late if time <= end && piece.kind == PieceKind::Plan && piece.started.is_some() => late.min(ROUNDING),
        late if time <= end => late.min(ROUNDING) + PROMPTLY / 2,
        _ => time - end + PROMPTLY,
    }
}

/// The offset at which one piece would sit at the start of one run.
struct Vote {
    offset: i64,
    /// Whether the run wrote exactly what the piece did.
    is_borne_out: bool,
    is_locked: bool,
}

/// How many pieces an offset puts at the start of a run, and of how many that run bears out the piece.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Support {
    near: usize,
    borne_out: usize,
}

/// How far the evidence's clock is ahead, or `None` if no piece bears out any offset.
///
/// Each of a sample of pieces votes for every offset that would put it at the start of a nearby run. The offset is 0
/// unless another one has more support. In a busy history every time is near some lock, so what the runs wrote has to
/// speak for that offset too.
pub fn offset(recorded: Recorded, runs: &[Run], starts: &Starts, pieces: &[Rc<StoredPiece>]) -> Option<i64> {
    let dated = pieces.iter().filter_map(|stored| Some((stored, stored.time()?)));
    let sample = dated.step_by(pieces.len().div_ceil(SAMPLE_OF_CLOCKS).max(1));
    let ballots: Vec<Vec<Vote>> = sample.map(|(stored, time)| votes(recorded, runs, starts, stored, time)).collect();
    let for_zero = support(&ballots, 0, PROMPTLY);
    let proposals = ballots.iter().flatten().filter(|vote| vote.is_borne_out);
    let scored = proposals.map(|vote| (support(&ballots, vote.offset, PROMPTLY / 2), vote));
    let best = scored.max_by_key(|(support, vote)| (*support, -vote.offset.abs(), vote.offset, vote.is_locked));
    if let Some((for_best, vote)) = best {
        let is_nearer = for_best.near > for_zero.near;
        let is_much_truer = for_best.near == for_zero.near && for_best.borne_out > for_zero.borne_out + 1;
        let is_more_than_chance = vote.is_locked || for_best.near > 1;
        if (is_nearer || is_much_truer) && for_best.borne_out > for_zero.borne_out && is_more_than_chance {
            return Some(vote.offset);
        }
    }
    (for_zero.borne_out > 0).then_some(0)
}

fn votes(recorded: Recorded, runs: &[Run], starts: &Starts, stored: &StoredPiece, time: Time) -> Vec<Vote> {
    let (piece, mut votes) = (&stored.piece, Vec::new());
    for index in starts.around(time - CLOCK_SKEW, piece.ended.unwrap_or(time) + CLOCK_SKEW) {
        let run = &runs[index];
        if !is_compatible(piece, run) {
            continue;
        }
        let is_borne_out = of_steps(recorded, piece, run).is_full();
        // A run with no lock is known only by its write, which comes at the end of its log.
        let own_time = match piece.ended {
            _ if run.lock.is_some() => time,
            Some(ended) if is_borne_out => ended,
            _ => continue,
        };
        let offset = own_time - client_start(run);
        if offset.abs() <= CLOCK_SKEW {
            votes.push(Vote { offset, is_borne_out, is_locked: run.lock.is_some() });
        }
    }
    votes
}

fn support(ballots: &[Vec<Vote>], offset: i64, slack: i64) -> Support {
    let mut support = Support::default();
    for votes in ballots {
        let near: Vec<&Vote> = votes.iter().filter(|vote| (vote.offset - offset).abs() <= slack).collect();
        if !near.is_empty() {
            support.near += 1;
        }
        if near.iter().any(|vote| vote.is_borne_out) {
            support.borne_out += 1;
        }
    }
    support
}
