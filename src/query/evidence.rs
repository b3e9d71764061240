//! The stored evidence, with where each piece ended up and why.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::inquiry::{Cut, Inquiry};
use crate::diagnose::{PiecePlace, PieceSpot};
use crate::evidence::{Outcome, Provenance};
use crate::history::StateName;
use crate::sorting::Sorting;
use crate::store::{EvidenceFile, Placement, Position, State, StoredPiece};
use crate::text::named_enum;
use crate::time::{Period, Time};

named_enum!(PieceStatus {
    Attached = "attached",
    Pending = "pending",
    Ambiguous = "ambiguous",
    /// It fits a state, but no moment in it.
    Unplaced = "unplaced",
});

pub struct EvidenceAnswer {
    /// Oldest first.
    pub entries: Vec<EvidenceEntry>,
    pub cut: Option<Cut>,
}

/// A plan, one run's log, or the calls in one file.
pub struct EvidenceEntry {
    pub file: EvidenceFile,
    pub time: Option<Time>,
    pub ended: Option<Time>,
    pub status: PieceStatus,
    /// `None` for CloudTrail.
    pub piece: Option<PieceFacts>,
}

impl EvidenceEntry {
    pub fn kind(&self) -> &'static str {
        self.piece.as_ref().map_or("cloudtrail", |piece| piece.kind)
    }
}

pub struct PieceFacts {
    pub kind: &'static str,
    pub line: Option<usize>,
    pub outcome: Outcome,
    pub unread_lines: usize,
    pub first_unread_line: Option<usize>,
    pub provenance: Provenance,
    /// Why it belongs to its state, or to none.
    pub reason: String,
    pub home: Option<PieceHome>,
}

pub struct PieceHome {
    pub state: StateName,
    pub place: PiecePlace,
    /// What its run wrote, in full and shortened.
    pub version_ids: Vec<String>,
    pub short_ids: Vec<String>,
    /// The version that its run started from, shortened.
    pub base: Option<String>,
}

/// What became of some plans and logs.
#[derive(Default)]
pub struct PieceSum {
    pub statuses: BTreeMap<PieceStatus, usize>,
    pub unread_lines: usize,
}

impl PieceSum {
    fn add(&mut self, status: PieceStatus, unread_lines: usize) {
        *self.statuses.entry(status).or_default() += 1;
        self.unread_lines += unread_lines;
    }

    pub fn of(entries: &[EvidenceEntry]) -> Self {
        let mut sum = Self::default();
        for entry in entries {
            entry.piece.iter().for_each(|piece| sum.add(entry.status, piece.unread_lines));
        }
        sum
    }
}

fn status_of(stored: &StoredPiece) -> PieceStatus {
    match stored.attachment.placement {
        Placement::Attached => PieceStatus::Attached,
        Placement::Pending => PieceStatus::Pending,
        Placement::Ambiguous => PieceStatus::Ambiguous,
    }
}

impl Inquiry<'_> {
    /// What is of no state is listed for every one.
    pub fn evidence(&self, period: Period, limit: Option<usize>) -> Result<EvidenceAnswer> {
        let (store, states) = (self.store(), self.holding(None)?);
        let mut files = store.trail_files()?;
        files.extend(store.evidence_files_of_state(None)?);
        let mut placed_in_all = None;
        if self.states.is_empty() && store.undiagnosed_states()?.is_empty() {
            for row in store.files_placed_last(period, limit)? {
                files.extend(store.evidence_file(row)?);
            }
            placed_in_all = Some(store.count_placed(period)?);
        } else {
            for state in &states {
                files.extend(store.evidence_files_of_state(Some(state.row))?);
            }
        }
        let mut entries = self.entries_of(files)?;
        let state_of = |entry: &EvidenceEntry| Some(entry.piece.as_ref()?.home.as_ref()?.state.row);
        let selected: HashSet<i64> = states.iter().map(|state| state.row).collect();
        entries.retain(|entry| {
            state_of(entry).is_none_or(|row| selected.contains(&row))
                && period.overlaps(entry.time, entry.ended.or(entry.time))
        });
        let of_no_state = entries.iter().filter(|entry| state_of(entry).is_none()).count();
        let cut = Cut::of(placed_in_all.map_or(entries.len(), |placed| placed + of_no_state), limit);
        Cut::keep_newest(&mut entries, limit);
        Ok(EvidenceAnswer { entries, cut })
    }

    /// Oldest first.
    pub fn entries_of(&self, mut files: Vec<EvidenceFile>) -> Result<Vec<EvidenceEntry>> {
        files.order_by(|a, b| (&a.name, a.sha256, a.row).cmp(&(&b.name, b.sha256, b.row)));
        files.dedup_by_key(|file| file.row);
        let (mut entries, mut states) = (Vec::new(), HashMap::<i64, State>::default());
        for file in files {
            let pieces = self.store().pieces_of_file(file.row)?;
            if let Some(trail) = file.trail {
                let covered = file.lookup.as_ref().map_or(&[][..], |lookup| &lookup.covered);
                let time = covered.first().map(|span| span.from).or(trail.first);
                let ended = covered.last().map(|span| span.to).or(trail.last);
                entries.push(EvidenceEntry { file, time, ended, status: PieceStatus::Attached, piece: None });
            }
            for stored in pieces {
                if let Some(row) = stored.attachment.state.filter(|row| !states.contains_key(row)) {
                    states.insert(row, self.store().state(row)?);
                }
                let state = stored.attachment.state.map(|row| &states[&row]);
                let home = state.map(|state| self.home_of(state, stored.row)).transpose()?.flatten();
                entries.push(entry_of(stored, home));
            }
        }
        entries.order_by_key(|entry| entry.time);
        Ok(entries)
    }

    fn home_of(&self, state: &State, piece: i64) -> Result<Option<PieceHome>> {
        let Some(place) = self.diagnosed(state)?.place_of(piece)? else { return Ok(None) };
        let history = self.catalogue.shared_history(state.row)?;
        let (base, wrote): (_, &[Position]) = match &place.spot {
            PieceSpot::Run { base, wrote, .. } => (*base, wrote),
            _ => (None, &[]),
        };
        Ok(Some(PieceHome {
            state: history.name.clone(),
            version_ids: wrote.iter().map(|at| history.versions[*at].id.clone()).collect(),
            short_ids: wrote.iter().map(|at| history.short_id(*at)).collect(),
            base: base.filter(|_| wrote.is_empty()).map(|at| history.short_id(at)),
            place,
        }))
    }

    /// For a command that has just diagnosed every state. It reads no plan or log that has a state.
    pub fn sum_of_files(&self, files: &HashSet<i64>) -> Result<PieceSum> {
        let mut sum = PieceSum::default();
        for listing in self.store().piece_listings()?.iter().filter(|listing| files.contains(&listing.file)) {
            let status = if listing.is_unplaced { PieceStatus::Unplaced } else { PieceStatus::Attached };
            sum.add(status, listing.unread_lines);
        }
        self.store().each_piece_of_state(None, |stored| {
            if files.contains(&stored.file.row) {
                sum.add(status_of(&stored), stored.piece.unread.lines);
            }
        })?;
        Ok(sum)
    }
}

fn entry_of(stored: StoredPiece, home: Option<PieceHome>) -> EvidenceEntry {
    let listing = home.as_ref().map(|home| home.place.listing);
    let (time, ended) = listing.map_or((stored.time(), stored.piece.ended), |listing| (listing.time, listing.ended));
    let is_unplaced = listing.is_some_and(|listing| listing.is_unplaced);
    let status = if is_unplaced { PieceStatus::Unplaced } else { status_of(&stored) };
    let piece = PieceFacts {
        kind: stored.piece.kind.as_str(),
        line: stored.piece.line,
        outcome: stored.piece.outcome,
        unread_lines: stored.piece.unread.lines,
        first_unread_line: stored.piece.unread.first,
        provenance: stored.provenance(),
        reason: stored.attachment.reason,
        home,
    };
    EvidenceEntry { file: stored.file, time, ended, status, piece: Some(piece) }
}
