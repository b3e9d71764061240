//! Where a piece of evidence ended up.

use crate::diagnose::PieceSpot;
use crate::query::{EvidenceEntry, PieceHome, PieceStatus, PieceSum};
use crate::sentence::{Text, text};
use crate::text::{count, some_of};
use crate::time::{HOUR, MINUTE};

const LISTED_VERSIONS: usize = 3;

pub fn reason_for_place(entry: &EvidenceEntry) -> String {
    let Some(piece) = &entry.piece else {
        return format!("{}, for every state", count(entry.file.trail.map_or(0, |trail| trail.events), "write"));
    };
    let Some(home) = &piece.home else { return piece.reason.clone() };
    let mut reason = format!("{}; {}", piece.reason, spot_in_words(home));
    if let Some(offset) = home.place.inferred_zone {
        let sign = if offset < 0 { '-' } else { '+' };
        let (hours, minutes) = (offset.abs() / HOUR, offset.abs() % HOUR / MINUTE);
        reason += &format!("; its times name no zone, and were read as UTC{sign}{hours:02}:{minutes:02}");
    }
    reason
}

fn spot_in_words(home: &PieceHome) -> String {
    let run = match &home.place.spot {
        PieceSpot::Fragment => return "part of a run in mixed output".into(),
        PieceSpot::Repeat => return "another file holds the same run".into(),
        PieceSpot::Unplaced => return "no single run fits it, so add it again with --at TIME".into(),
        PieceSpot::Run { lock_holder: Some(actor), .. } => format!("in the run locked by {actor}"),
        PieceSpot::Run { is_locked: true, .. } => "in a locked run".into(),
        PieceSpot::Run { .. } => "in a run with no known lock".into(),
    };
    match &home.base {
        _ if !home.short_ids.is_empty() => format!("{run}, which wrote {}", some_of(&home.short_ids, LISTED_VERSIONS)),
        Some(base) => format!("{run}, on version {base}, which wrote nothing"),
        None => format!("{run}, before the first known version"),
    }
}

pub fn pieces_in_sum(sum: &PieceSum) -> Vec<Text> {
    let mut sentences = Vec::new();
    if !sum.statuses.is_empty() {
        let parts = Vec::from_iter(sum.statuses.iter().map(|(status, number)| format!("{number} {status}")));
        sentences.push(Text::words(format!("Plans and logs: {}.", parts.join(", "))));
    }
    if sum.unread_lines > 0 {
        let lines = count(sum.unread_lines, "line");
        sentences.push(text!(
            "{lines} looked like Terraform's, and could not be read; `tfhist evidence list` says where.",
            lines
        ));
    }
    if sum.statuses.keys().any(|status| *status != PieceStatus::Attached) {
        sentences.push(
            "`tfhist evidence list` says why. Ingest the state, or add the file again with --state or --at.".into(),
        );
    }
    sentences
}
