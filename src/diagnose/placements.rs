//! Where in a state's history each of its plans and logs ended up.

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::correlate::{Run, Runs};
use crate::evidence::Zone;
use crate::store::{PieceListing, Position, StoredPiece};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PiecePlace {
    pub listing: PieceListing,
    pub spot: PieceSpot,
    /// The offset from UTC with which its times were read, if they name no zone.
    pub inferred_zone: Option<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum PieceSpot {
    Run {
        is_locked: bool,
        lock_holder: Option<String>,
        base: Option<Position>,
        wrote: Vec<Position>,
    },
    /// It is part of a run in mixed output.
    Fragment,
    /// Another file holds the same run.
    Repeat,
    /// No single run fits it.
    Unplaced,
}

impl PiecePlace {
    /// Of a piece as it is stored, before the runs have corrected its times.
    pub(super) fn unplaced(stored: &StoredPiece) -> Self {
        let spot = if stored.piece.fragment_of.is_some() { PieceSpot::Fragment } else { PieceSpot::Repeat };
        let listing = PieceListing {
            piece: stored.row,
            file: stored.file.row,
            time: stored.time(),
            ended: stored.piece.ended,
            is_unplaced: false,
            unread_lines: stored.piece.unread.lines,
        };
        Self { listing, spot, inferred_zone: None }
    }
}

pub(super) fn place_pieces(places: &mut [PiecePlace], runs: &Runs) {
    let in_runs = runs.all.iter().flat_map(|run| run.pieces().map(move |stored| (stored.row, (run, &stored.piece))));
    let in_runs: HashMap<i64, _> = in_runs.collect();
    let unplaced: HashSet<i64> = runs.unplaced.iter().map(|stored| stored.row).collect();
    for place in places {
        if let Some((run, piece)) = in_runs.get(&place.listing.piece) {
            place.spot = spot_in(run);
            if let Zone::Inferred(offset) = piece.zone {
                place.inferred_zone = Some(offset);
                (place.listing.time, place.listing.ended) = (piece.started, piece.ended);
            }
        } else if unplaced.contains(&place.listing.piece) {
            place.spot = PieceSpot::Unplaced;
            place.listing.is_unplaced = true;
        }
    }
}

fn spot_in(run: &Run) -> PieceSpot {
    let lock_holder = run.lock.as_ref().and_then(|lock| lock.who()).map(str::to_owned);
    PieceSpot::Run { is_locked: run.lock.is_some(), lock_holder, base: run.base, wrote: run.wrote.clone() }
}
