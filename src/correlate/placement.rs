//! Finds the run that each plan and log belongs to: by time where it has one, checked against content.
//!
//! Each dated piece bids for the runs near its time, and the cheapest bids win. A piece that wins none becomes a run of
//! its own, which wrote nothing. An undated apply log goes to the only run that wrote what it did.

use std::rc::Rc;

use super::agreement::{is_compatible, of_steps, starts_from};
use super::clock::{self, Starts, client_start};
use super::recorded::Recorded;
use super::run::{Run, in_order};
use super::undated::Undated;
use super::{copies, stray_writes, zones};
use crate::evidence::PieceKind;
use crate::sorting::Sorting;
use crate::store::{Position, StoredPiece};
use crate::terraform::Operation;
use crate::time::Time;
use crate::tolerances::{CLOCK_SKEW, LONGEST_RUN, NEAR_LOCK, PROMPTLY, QUEUED, ROUNDING, WIDEST_ZONE, penalty};

/// Sorts the cheapest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Bid {
    cost: i64,
    piece: usize,
    run: usize,
}

/// Returns the pieces that fit nowhere. `runs` ends up in order.
pub fn place(recorded: Recorded, runs: &mut Vec<Run>, pieces: Vec<StoredPiece>) -> Vec<Rc<StoredPiece>> {
    if pieces.is_empty() {
        return Vec::new();
    }
    let (alone, pieces): (Vec<_>, Vec<_>) = pieces.into_iter().partition(|stored| stored.piece.stands_alone);
    let (mut pieces, starts) = (copies::joined(pieces), Starts::new(runs));
    zones::correct(recorded, runs, &starts, &mut pieces);
    let pieces = copies::distinct(pieces);
    let known_offset = clock::offset(recorded, runs, &starts, &pieces);
    let offset = known_offset.unwrap_or(0);
    let leeway = if known_offset.is_some() { NEAR_LOCK } else { CLOCK_SKEW };
    let mut bids = Vec::new();
    for (piece, stored) in pieces.iter().enumerate() {
        let Some(time) = stored.time() else { continue };
        let latest_start = latest_start(stored, time, &pieces[piece + 1..]);
        let queued_until = latest_start.max(end_of_queue(stored, time, &pieces[piece + 1..]));
        for run in starts.around(time - offset - CLOCK_SKEW, queued_until - offset) {
            if runs[run].lock.is_some() && client_start(&runs[run]) > latest_start - offset {
                continue;
            }
            if let Some(cost) = cost(recorded, stored, time - offset, latest_start - offset, leeway, &runs[run]) {
                bids.push(Bid { cost, piece, run });
            }
        }
    }
    bids.order();
    let mut waiting: Vec<Option<Rc<StoredPiece>>> = pieces.into_iter().map(Some).collect();
    for bid in bids {
        let run = &mut runs[bid.run];
        if let Some(stored) = waiting[bid.piece].take_if(|stored| slot(run, stored).is_none()) {
            *slot(run, &stored) = Some(stored.clone());
            let skew = run.started - client_start(run) - offset;
            run.skew = if skew.abs() > PROMPTLY { skew } else { 0 };
        }
    }
    let waiting: Vec<Rc<StoredPiece>> = waiting.into_iter().flatten().chain(alone.into_iter().map(Rc::new)).collect();
    let undated = Undated::new(recorded, runs, &waiting);
    let mut unplaced = Vec::new();
    for stored in waiting {
        if has_wrong_time(recorded, runs, &starts, &stored) {
            unplaced.push(stored);
        } else if let Some(run) = own_run(recorded, &undated, &stored, offset) {
            runs.push(run);
        } else if stored.time().is_none()
            && let Some(index) = undated.run_of_log(runs, &stored.piece)
        {
            runs[index].log = Some(stored);
        } else {
            unplaced.push(stored);
        }
    }
    in_order(runs);
    stray_writes::adopt(recorded, runs);
    in_order(runs);
    unplaced
}

/// The latest moment at which the run of a piece dated `time` can have started.
fn latest_start(stored: &StoredPiece, time: Time, later: &[Rc<StoredPiece>]) -> Time {
    if let Some(ended) = stored.piece.ended {
        return ended + CLOCK_SKEW;
    }
    if stored.piece.started.is_some() {
        return time + CLOCK_SKEW;
    }
    let limit = time + QUEUED + stored.piece.duration_of_steps.min(LONGEST_RUN);
    let soon = later.iter().take_while(|next| next.time() <= Some(limit));
    let next_log = soon.filter(|next| next.piece.applied).find_map(|next| next.time());
    next_log.unwrap_or(limit).clamp(time + NEAR_LOCK, limit)
}

/// A job can wait for its turn until after later jobs have begun. A later one that has no steps can have written anything
/// that its refresh read, so the search ends there.
fn end_of_queue(stored: &StoredPiece, time: Time, later: &[Rc<StoredPiece>]) -> Time {
    if stored.piece.started.is_some() {
        return time;
    }
    let limit = time + QUEUED;
    let mut soon = later.iter().take_while(|next| next.time() <= Some(limit));
    soon.find(|next| next.piece.applied && next.piece.steps.is_empty()).and_then(|next| next.time()).unwrap_or(limit)
}

/// A job is named when it is queued. If a plan starts from what an apply set soon after that, it ran after that apply.
pub fn put_after_what_they_read(recorded: Recorded, runs: &mut [Run]) {
    for index in 0..runs.len() {
        let run = &runs[index];
        let is_loose = run.lock.is_none() && run.wrote.is_empty() && run.own_calls().is_none() && !run.is_undated;
        let Some(piece) = run.log().filter(|log| is_loose && log.started.is_none()) else { continue };
        let Some(base) = run.base.filter(|base| starts_from(recorded, piece, *base) == Some(false)) else { continue };
        let mut soon = runs[index + 1..].iter().take_while(|later| later.started - run.started <= QUEUED);
        let set_what_it_read = |later: &&Run| {
            let Some(after) = later.wrote.last().copied() else { return false };
            let mut differing =
                piece.planned.iter().filter(|delta| recorded.differs(&delta.address, Some(base), after));
            starts_from(recorded, piece, after) == Some(true)
                && differing.all(|delta| later.has_tried_to_change(&delta.address))
        };
        if let Some((after, ended)) = soon.find(set_what_it_read).map(|later| (later.after(), later.ended)) {
            (runs[index].base, runs[index].started, runs[index].ended) = (after, ended, ended);
        }
    }
    in_order(runs);
}

fn slot<'a>(run: &'a mut Run, stored: &StoredPiece) -> &'a mut Option<Rc<StoredPiece>> {
    if stored.piece.kind == PieceKind::Plan { &mut run.plan } else { &mut run.log }
}

/// How unlikely it is that the piece belongs to the run, in milliseconds. `None` if it cannot.
///
/// `latest` is when its run had begun at the latest, and `leeway` how far off its time may be if the run wrote what it did.
fn cost(recorded: Recorded, stored: &StoredPiece, time: Time, latest: Time, leeway: i64, run: &Run) -> Option<i64> {
    let piece = &stored.piece;
    let distance = clock::distance(stored, time, run);
    let is_near = distance <= if run.lock.is_some() { NEAR_LOCK } else { PROMPTLY };
    let may_have_queued = piece.started.is_none() && time <= client_start(run);
    let is_within_reach = is_near || (piece.applied && (may_have_queued || distance <= leeway));
    if !is_compatible(piece, run) || !is_within_reach {
        return None;
    }
    if run.lock.is_none() && run.wrote.first().is_some_and(|at| recorded.is_copy(*at)) {
        return None;
    }
    if let Some((serial, _)) = &piece.base {
        let is_its_base = recorded.versions[run.base?].header.serial == Some(*serial);
        return is_its_base.then_some(distance + penalty::BINARY_PLAN);
    }
    let steps = of_steps(recorded, piece, run);
    let is_inside_log = piece.ended.is_some() && distance <= if steps.borne_out > 0 { PROMPTLY } else { ROUNDING / 2 };
    // A log with no times of its own lasts, at most, until the next one starts.
    // A write in the second in which it starts is the run's before it, unless this one finished a step too. That write can
    // touch a few of the same resources by chance.
    let may_write_at_once = steps.is_fair() || (steps.borne_out == 0 && steps.traceless > 0);
    let earliest = if may_write_at_once { time.whole_seconds() } else { time + ROUNDING };
    let is_before_next_log = piece.ended.is_none() && (earliest..latest + ROUNDING).contains(&run.started);
    // What a later write has in common with a run that could not save, it has from a retry or from errored.tfstate.
    let is_during_log = piece.ended.is_some() && distance <= ROUNDING / 2;
    if piece.failed_to_save() && run.lock.is_none() && !is_during_log {
        return None;
    }
    // A write that follows at once is the run's own, even if it lacks what the run did.
    let follows_at_once =
        steps.traceless > 0 && steps.contradicted == 0 && distance <= NEAR_LOCK + piece.duration_of_steps;
    let is_its_write = is_inside_log || (is_before_next_log && (steps.is_fair() || follows_at_once));
    let is_timely = if run.lock.is_some() { is_near } else { is_its_write };
    if !is_timely && !steps.is_full() {
        return None;
    }
    let mut cost = distance;
    if run.lock.is_none() && is_before_next_log {
        // A run takes as long as it takes, so its distance only breaks a tie.
        cost = distance * penalty::WRITE_AT_START / QUEUED;
    } else if run.lock.is_none() && piece.ended.is_none() {
        cost += penalty::WRITE_AT_START;
    }
    if steps.contradicted > 0 {
        cost += penalty::CONTRADICTED;
    }
    if piece.kind == PieceKind::Plan && run.base.is_some_and(|base| starts_from(recorded, piece, base) == Some(false)) {
        cost += penalty::CONTRADICTED;
    }
    if !piece.applied && run.is(Operation::Apply) {
        cost += penalty::PLAN_UNDER_APPLY_LOCK;
    }
    if steps.traceless > 0 && steps.borne_out == 0 {
        cost += penalty::TRACELESS;
    }
    if run.lock.is_none() {
        cost += penalty::NO_LOCK;
        if steps.borne_out == 0 {
            cost += penalty::UNSUPPORTED;
        }
    }
    Some(cost)
}

/// A file's name can be in local time. If no lock is near, and an apply that is hours away did just what the log shows,
/// then the log proves nothing about its own time. To put it there would report changes that the state never took.
fn has_wrong_time(recorded: Recorded, runs: &[Run], starts: &Starts, stored: &StoredPiece) -> bool {
    let Some(time) = stored.time().filter(|_| stored.piece.applied && stored.file.given_time.is_none()) else {
        return false;
    };
    let mut around = starts.around(time - WIDEST_ZONE, time + WIDEST_ZONE).map(|index| &runs[index]);
    around.any(|run| {
        let is_unlogged_apply = run.lock.is_some() && run.log.is_none() && run.is(Operation::Apply);
        is_unlogged_apply
            && (run.started - time).abs() > QUEUED
            && of_steps(recorded, &stored.piece, run).is_full()
            && run.base.is_some_and(|base| starts_from(recorded, &stored.piece, base) == Some(true))
    })
}

/// A run that is known from this piece alone, and wrote nothing.
fn own_run(recorded: Recorded, undated: &Undated, stored: &Rc<StoredPiece>, offset: i64) -> Option<Run> {
    let piece = &stored.piece;
    let time = stored.time().map(|time| time - offset);
    let base = match (&piece.base, time) {
        (Some((serial, lineage)), _) => Some(version_with_header(recorded, *serial, lineage, time)?),
        (None, Some(time)) if piece.applied => current_at_start(recorded, time),
        (None, Some(time)) => base_of_dated_plan(recorded, stored, time),
        (None, None) if piece.applied => return None,
        (None, None) => Some(undated.base_of_plan(piece)?),
    };
    let started = time.or(base.map(|base| recorded.versions[base].time))?;
    let ended = piece.ended.map_or(started, |ended| ended - offset);
    let mut run = Run { started, ended, base, skew: -offset, is_undated: time.is_none(), ..Run::default() };
    *slot(&mut run, stored) = Some(stored.clone());
    Some(run)
}

/// A write in the second in which a run starts is the end of the run before it.
fn current_at_start(recorded: Recorded, start: Time) -> Option<Position> {
    let is_rounded = start == start.whole_seconds();
    recorded.current_at(if is_rounded { start + ROUNDING - 1 } else { start })
}

fn newest_first(recorded: Recorded) -> impl Iterator<Item = Position> + Clone {
    recorded.positions().rev().filter(move |at| recorded.versions[*at].is_readable())
}

/// A serial can repeat, so one that had been written by `time` goes first.
fn version_with_header(recorded: Recorded, serial: u64, lineage: &str, time: Option<Time>) -> Option<Position> {
    let mut fitting = newest_first(recorded).filter(|at| {
        let header = &recorded.versions[*at].header;
        header.serial == Some(serial) && header.lineage.as_deref() == Some(lineage)
    });
    let by_then = fitting.clone().find(|at| time.is_none_or(|time| recorded.versions[*at].time <= time));
    by_then.or_else(|| fitting.next())
}

/// A clock that is off can put a plan on the wrong side of a write, so the nearest version that it fits is taken.
fn base_of_dated_plan(recorded: Recorded, stored: &StoredPiece, time: Time) -> Option<Position> {
    let by_clock = current_at_start(recorded, time);
    let earliest = recorded.current_at(time - CLOCK_SKEW).unwrap_or(Position::FIRST);
    let latest = recorded.current_at(time + CLOCK_SKEW)?;
    let around = (earliest.0..=latest.0).map(Position);
    let fitting = around.filter(|at| starts_from(recorded, &stored.piece, *at) != Some(false));
    fitting.min_by_key(|at| at.distance(by_clock.unwrap_or(Position::FIRST))).or(by_clock)
}
