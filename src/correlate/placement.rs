//! Finds the run that each plan and log belongs to: by time where it has one, checked against content.

use std::rc::Rc;

use super::agreement::{is_compatible, of_steps, starts_from};
use super::clock::{self, MAX_SKEW, PROMPTLY, Starts, client_start};
use super::runs::in_order;
use super::{Recorded, Run};
use crate::evidence::{PieceKind, Shown};
use crate::store::StoredPiece;
use crate::time::{HOUR, SECOND, Time};

/// A piece this close to a lock belongs to it, whatever it wrote.
const NEAR: i64 = 15 * SECOND;
/// A file can be named when its job is queued, long before Terraform starts.
const QUEUED: i64 = 6 * HOUR;

/// Returns the pieces that fit nowhere. `runs` ends up in order.
pub fn place(recorded: Recorded, runs: &mut Vec<Run>, pieces: Vec<StoredPiece>) -> Vec<Rc<StoredPiece>> {
    let pieces = distinct(pieces);
    if pieces.is_empty() {
        return pieces;
    }
    let starts = Starts::new(runs);
    let known_offset = clock::offset(recorded, runs, &starts, &pieces);
    let (offset, leeway) = known_offset.map_or((0, MAX_SKEW), |offset| (offset, NEAR));
    let mut bids = Vec::new();
    for (number, stored) in pieces.iter().enumerate() {
        let Some(time) = stored.time().map(|time| time - offset) else { continue };
        let next_log = || pieces[number + 1..].iter().filter(|next| next.piece.applied).find_map(|next| next.time());
        let reach = match stored.piece.ended {
            Some(ended) => ended - offset + MAX_SKEW,
            None if stored.piece.started.is_some() => time + MAX_SKEW,
            None => next_log().map_or(time + QUEUED, |next| (next - offset).min(time + QUEUED)).max(time + NEAR),
        };
        let bid = |index: usize| Some((cost(recorded, stored, time, leeway, &runs[index])?, number, index));
        bids.extend(starts.around(time - MAX_SKEW, reach).filter_map(bid));
    }
    bids.sort_unstable();
    let mut is_placed = vec![false; pieces.len()];
    for (_, number, index) in bids {
        let run = &mut runs[index];
        if !is_placed[number] && slot(run, &pieces[number]).is_none() {
            *slot(run, &pieces[number]) = Some(pieces[number].clone());
            let skew = run.started - client_start(run) - offset;
            (run.skew, is_placed[number]) = (if skew.abs() > PROMPTLY { skew } else { 0 }, true);
        }
    }
    let mut unplaced = Vec::new();
    for (stored, _) in pieces.into_iter().zip(is_placed).filter(|(_, is_placed)| !is_placed) {
        match (own_run(recorded, &stored, offset), stored.time()) {
            (Some(run), _) => runs.push(run),
            (None, None) if by_steps(recorded, runs, &stored) => {}
            (None, _) => unplaced.push(stored),
        }
    }
    in_order(runs);
    claim_stray_writes(recorded, runs);
    in_order(runs);
    unplaced
}

/// Oldest first. One run's log can be added twice, saved in two ways; the one with more values is kept,
/// and a plan's JSON before its binary file.
fn distinct(mut pieces: Vec<StoredPiece>) -> Vec<Rc<StoredPiece>> {
    let valueless = |stored: &StoredPiece| stored.piece.planned.iter().all(|delta| delta.shown == Shown::Nothing);
    pieces.sort_by_key(|stored| (stored.time(), stored.piece.kind, valueless(stored), stored.piece.base.is_some()));
    pieces.dedup_by(|a, b| {
        let steps = |stored: &StoredPiece| {
            stored.piece.steps.iter().map(|step| (step.address.clone(), step.result)).collect::<Vec<_>>()
        };
        let is_same_start = a.time().is_some() && a.time() == b.time() && a.file.row != b.file.row;
        is_same_start
            && a.piece.kind == b.piece.kind
            && a.piece.applied == b.piece.applied
            && steps(a) == steps(b)
            && a.piece.drift.len() == b.piece.drift.len()
    });
    pieces.into_iter().map(Rc::new).collect()
}

fn slot<'a>(run: &'a mut Run, stored: &StoredPiece) -> &'a mut Option<Rc<StoredPiece>> {
    if stored.piece.kind == PieceKind::Plan { &mut run.plan } else { &mut run.log }
}

/// How unlikely it is that the piece belongs to the run, in milliseconds. `None` if it cannot.
///
/// `leeway` is how far off its time may be if the run wrote what it did.
fn cost(recorded: Recorded, stored: &StoredPiece, time: Time, leeway: i64, run: &Run) -> Option<i64> {
    let (piece, distance) = (&stored.piece, clock::distance(stored, time, run));
    let is_near = distance <= if run.lock.is_some() { NEAR } else { PROMPTLY };
    let is_loose = piece.started.is_none() && time <= client_start(run);
    if !is_compatible(piece, run) || !(is_near || (piece.applied && (is_loose || distance <= leeway))) {
        return None;
    }
    let steps = of_steps(recorded, piece, run);
    if let Some((serial, _)) = &piece.base {
        // A binary plan knows its base, and says less than its JSON, which goes first.
        return (recorded.versions[run.base?].header.serial == Some(*serial)).then_some(distance + NEAR);
    }
    let is_inside_log = piece.ended.is_some() && distance <= if steps.borne_out > 0 { PROMPTLY } else { SECOND / 2 };
    let is_believable = if run.lock.is_some() { is_near || steps.is_full() } else { is_inside_log || steps.is_full() };
    let has_other_start =
        piece.kind == PieceKind::Plan && run.base.is_some_and(|base| starts_from(recorded, piece, base) == Some(false));
    let doubts = [
        steps.contradicted > 0,
        has_other_start,
        !piece.applied && run.is_apply(),
        steps.traceless > 0 && steps.borne_out == 0,
        run.lock.is_none() && steps.borne_out == 0,
    ];
    let penalty = doubts
        .into_iter()
        .zip([NEAR, NEAR, PROMPTLY, SECOND / 2, NEAR])
        .filter_map(|(doubt, weight)| doubt.then_some(weight));
    // A write outside any lock is the second choice, after the lock that it may have fallen under.
    is_believable.then(|| distance + penalty.sum::<i64>() + if run.lock.is_none() { PROMPTLY } else { 0 })
}

/// A run that is known from this piece alone, and wrote nothing.
fn own_run(recorded: Recorded, stored: &Rc<StoredPiece>, offset: i64) -> Option<Run> {
    let (piece, time) = (&stored.piece, stored.time().map(|time| time - offset));
    let readable = || (0..recorded.versions.len()).rev().filter(|at| recorded.versions[*at].is_readable());
    let base = match (&piece.base, time) {
        (Some((serial, lineage)), _) => {
            let is_it = |at: &usize| {
                let header = &recorded.versions[*at].header;
                header.serial == Some(*serial) && header.lineage.as_ref() == Some(lineage)
            };
            let by_then = |at: &usize| time.is_none_or(|time| recorded.versions[*at].time <= time);
            Some(readable().filter(is_it).find(by_then).or_else(|| readable().find(is_it))?)
        }
        (None, Some(time)) => {
            // A clock that is off can put a plan on the wrong side of a write.
            let near = [0, -MAX_SKEW, MAX_SKEW].map(|skew| recorded.current_at(time + skew));
            let around = (near[1].unwrap_or(0)..=near[2].unwrap_or(0)).filter(|_| near[2].is_some() && !piece.applied);
            let fitting = around.filter(|at| starts_from(recorded, piece, *at) == Some(true));
            fitting.min_by_key(|at| at.abs_diff(near[0].unwrap_or(0))).or(near[0])
        }
        (None, None) if piece.applied => return None,
        (None, None) => Some(readable().find(|at| starts_from(recorded, piece, *at) == Some(true))?),
    };
    let started = time.or(base.map(|base| recorded.versions[base].time))?;
    let ended = piece.ended.map_or(started, |ended| ended - offset);
    let mut run = Run { started, ended, base, skew: -offset, is_undated: time.is_none(), ..Run::default() };
    *slot(&mut run, stored) = Some(stored.clone());
    Some(run)
}

/// Gives an undated apply log to the only run that wrote what it did.
fn by_steps(recorded: Recorded, runs: &mut [Run], stored: &Rc<StoredPiece>) -> bool {
    let piece = &stored.piece;
    let mut fitting = runs.iter_mut().filter(|run| {
        run.log.is_none()
            && !run.wrote.is_empty()
            && is_compatible(piece, run)
            && of_steps(recorded, piece, run).is_full()
            && run.base.is_none_or(|base| starts_from(recorded, piece, base) != Some(false))
    });
    match (fitting.next(), fitting.next()) {
        (Some(run), None) => run.log.replace(stored.clone()).is_none(),
        _ => false,
    }
}

/// A version that no lock could be given belongs to the logged run in whose time it falls, if that did what it shows.
fn claim_stray_writes(recorded: Recorded, runs: &mut Vec<Run>) {
    for run in runs.iter_mut().filter(|run| run.lock.is_none()) {
        if let Some(stored) = run.log.clone().filter(|stored| stored.time().is_some()) {
            run.started = stored.time().map_or(run.started, |started| started + run.skew).min(run.started);
            run.ended = stored.piece.ended.map_or(run.ended, |ended| ended + run.skew).max(run.ended);
        }
    }
    // No run writes the very bytes of an earlier version: that is a copy.
    let is_copy =
        |at: &usize| recorded.versions[..*at].iter().any(|earlier| earlier.sha256 == recorded.versions[*at].sha256);
    let is_stray = |run: &Run| run.lock.is_none() && run.log.is_none() && !run.wrote.is_empty();
    let mut logged: Vec<usize> =
        (0..runs.len()).filter(|index| runs[*index].log().is_some_and(|log| log.applied)).collect();
    logged.sort_by_key(|index| runs[*index].started);
    for stray in 0..runs.len() {
        if !is_stray(&runs[stray]) {
            continue;
        }
        let (time, begun) = (
            runs[stray].started,
            logged.partition_point(|index| runs[*index].started.whole_seconds() <= runs[stray].started),
        );
        let owners = logged[begun.saturating_sub(3)..begun].iter().copied().filter(|index| {
            let run = &runs[*index];
            let version = &recorded.versions[runs[stray].wrote[0]];
            let follows_on =
                run.wrote.last().is_some_and(|last| version.serial_step(&recorded.versions[*last]) == Some(1));
            (run.lock.is_none() && time <= run.ended && follows_on)
                || (time <= run.ended + SECOND
                    && run.log().is_some_and(|log| of_steps(recorded, log, &runs[stray]).borne_out > 0))
        });
        if let Some(owner) =
            owners.min_by_key(|index| !runs[*index].wrote.is_empty()).filter(|_| !runs[stray].wrote.iter().any(is_copy))
        {
            let wrote = std::mem::take(&mut runs[stray].wrote);
            let run = &mut runs[owner];
            run.wrote.extend(wrote);
            run.wrote.sort_unstable();
            run.base = run.wrote[0].checked_sub(1);
        }
    }
    runs.retain(|run| run.lock.is_some() || !run.wrote.is_empty() || run.has_evidence());
}
