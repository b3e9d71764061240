//! Finds the time zone of a log whose lines have a time and name no zone.
//!
//! One file has one zone. `--at` gives it. Otherwise each run in the file votes for every zone that would put it at a write
//! which shows just what it did. UTC wins a tie, and is kept where nothing speaks against it. If something does, and no other
//! zone is proven, the times are dropped: a log with no time is placed by its content, or not at all.

use std::collections::{BTreeMap, BTreeSet};

use super::agreement::{is_compatible, of_steps, starts_from};
use super::clock::{self, Starts, client_start};
use super::recorded::Recorded;
use super::run::Run;
use crate::evidence::{Verb, Zone};
use crate::store::{Position, StoredPiece};
use crate::time::{MINUTE, Time};
use crate::tolerances::{NEAR_LOCK, WIDEST_ZONE, ZONE_STEP};

pub fn correct(recorded: Recorded, runs: &[Run], starts: &Starts, pieces: &mut [StoredPiece]) {
    let mut by_file = BTreeMap::<i64, Vec<&mut StoredPiece>>::new();
    for stored in pieces.iter_mut().filter(|stored| stored.piece.zone == Zone::Unknown) {
        by_file.entry(stored.file.row).or_default().push(stored);
    }
    let history = Surroundings { recorded, runs, starts };
    for file in by_file.into_values() {
        let offset = history.offset_of(&file);
        for stored in file {
            match offset {
                Some(0) => {}
                Some(offset) => {
                    stored.piece.change_times(|time| Some(time - offset));
                    stored.piece.zone = Zone::Inferred(offset);
                }
                None => stored.piece.change_times(|_| None),
            }
        }
    }
}

fn nearest_zone(offset: i64) -> i64 {
    (offset + ZONE_STEP / 2).div_euclid(ZONE_STEP) * ZONE_STEP
}

struct Surroundings<'a> {
    recorded: Recorded<'a>,
    runs: &'a [Run],
    starts: &'a Starts,
}

impl Surroundings<'_> {
    /// How far the file's times are ahead of UTC. `None` if that cannot be told.
    fn offset_of(&self, file: &[&mut StoredPiece]) -> Option<i64> {
        let dated = || file.iter().filter_map(|stored| Some((&**stored, stored.piece.started?)));
        if let Some(given) = file[0].file.given_time {
            let first = dated().map(|(_, time)| time).min()?;
            return Some(nearest_zone(first - given));
        }
        let mut votes = BTreeMap::<i64, usize>::new();
        for (stored, time) in dated() {
            for offset in self.proven_offsets(stored, time) {
                *votes.entry(offset).or_default() += 1;
            }
        }
        let most = votes.values().copied().max();
        votes.retain(|_, count| Some(*count) == most);
        let is_at_a_lock = dated().all(|(stored, time)| self.is_at_a_lock(stored, time));
        if votes.contains_key(&0) || is_at_a_lock {
            return Some(0);
        }
        match votes.into_keys().collect::<Vec<_>>()[..] {
            [] if !dated().any(|(stored, time)| self.fits_only_at_another_time(stored, time)) => Some(0),
            [only] => Some(only),
            _ => None,
        }
    }

    fn proven_offsets(&self, stored: &StoredPiece, time: Time) -> BTreeSet<i64> {
        let (log, mut offsets) = (&stored.piece, BTreeSet::new());
        let only_creates = log.steps.iter().all(|step| step.verb == Verb::Create);
        for index in self.starts.around(time - WIDEST_ZONE, time + WIDEST_ZONE) {
            let run = &self.runs[index];
            // A run with no lock is known only by its write, which comes at the end of its log.
            let own_time = if run.lock.is_some() { time } else { log.ended.unwrap_or(time) };
            let offset = nearest_zone(own_time - client_start(run));
            let is_timely = offset.abs() <= WIDEST_ZONE && clock::distance(stored, time - offset, run) <= MINUTE;
            if is_timely
                && is_compatible(log, run)
                && of_steps(self.recorded, log, run).is_full()
                && run.base.map_or(only_creates, |base| starts_from(self.recorded, log, base) != Some(false))
            {
                offsets.insert(offset);
            }
        }
        offsets
    }

    fn is_at_a_lock(&self, stored: &StoredPiece, time: Time) -> bool {
        self.starts.around(time - NEAR_LOCK, time + NEAR_LOCK).map(|index| &self.runs[index]).any(|run| {
            run.lock.is_some() && is_compatible(&stored.piece, run) && clock::distance(stored, time, run) <= NEAR_LOCK
        })
    }

    /// Whether the values that it starts from are not those of the version at its time, but of one some hours away.
    fn fits_only_at_another_time(&self, stored: &StoredPiece, time: Time) -> bool {
        let fits = |at: Position| starts_from(self.recorded, &stored.piece, at);
        if self.recorded.current_at(time).is_some_and(|at| fits(at) != Some(false)) {
            return false;
        }
        let first = self.recorded.current_at(time - WIDEST_ZONE).unwrap_or(Position::FIRST);
        let Some(last) = self.recorded.current_at(time + WIDEST_ZONE) else { return false };
        (first.0..=last.0).any(|at| fits(Position(at)) == Some(true))
    }
}
