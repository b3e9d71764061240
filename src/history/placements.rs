//! Where each piece of evidence ended up, and why.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::{Catalogue, History};
use crate::correlate::Run;
use crate::evidence::{Outcome, Provenance, Zone};
use crate::store::{EvidenceFile, Lock};
use crate::text::{count, some_of};
use crate::time::{HOUR, MINUTE, Time};

#[derive(Clone, Default, Serialize)]
pub struct Placed {
    pub state: Option<String>,
    pub state_id: Option<String>,
    pub id: String,
    pub source: String,
    pub sha256: String,
    pub line: Option<usize>,
    /// `plan`, `log` or `cloudtrail`.
    pub kind: &'static str,
    pub time: Option<Time>,
    pub ended: Option<Time>,
    pub outcome: Option<Outcome>,
    /// `attached`, `pending`, `ambiguous`, or `unplaced` for one that fits a state but no moment in it.
    pub status: &'static str,
    pub reason: String,
    /// What its run wrote.
    pub version_ids: Vec<String>,
    /// How many CloudTrail events were kept.
    pub events: Option<usize>,
    /// How many lines looked like Terraform's and could not be read, and the first of them.
    pub unread_lines: usize,
    pub first_unread_line: Option<usize>,
    #[serde(flatten)]
    pub provenance: Provenance,
}

impl Catalogue<'_> {
    /// Oldest first.
    pub fn placements(&self, files: &[EvidenceFile]) -> Result<Vec<Placed>> {
        // For each state, its pieces' rows and their places in `all`.
        let (mut all, mut attached) = (Vec::new(), HashMap::<i64, Vec<(i64, usize)>>::default());
        let mut fragments = HashSet::default();
        for file in files {
            let plain = Placed {
                id: file.id(),
                source: file.name.clone(),
                sha256: hex::encode(file.sha256),
                ..Placed::default()
            };
            if let Some(trail) = file.trail {
                let reason = format!("{}, for every state", count(trail.events, "write"));
                let covered = file.lookup.as_ref().map_or(&[][..], |lookup| &lookup.covered);
                all.push(Placed {
                    kind: "cloudtrail",
                    time: covered.first().map(|span| span.from).or(trail.first),
                    ended: covered.last().map(|span| span.to).or(trail.last),
                    status: "attached",
                    reason,
                    events: Some(trail.events),
                    ..plain.clone()
                });
            }
            for stored in self.store.pieces_of_file(file.row)? {
                if let Some(state) = stored.attachment.state {
                    attached.entry(state).or_default().push((stored.row, all.len()));
                }
                fragments.extend(stored.piece.fragment_of.map(|_| stored.row));
                let (piece, time, provenance) = (&stored.piece, stored.time(), stored.provenance());
                let (status, reason) = (stored.attachment.placement.as_str(), stored.attachment.reason);
                all.push(Placed {
                    kind: piece.kind.as_str(),
                    line: piece.line,
                    time,
                    ended: piece.ended,
                    outcome: Some(piece.outcome),
                    unread_lines: piece.unread.lines,
                    first_unread_line: piece.unread.first,
                    provenance,
                    status,
                    reason,
                    ..plain.clone()
                });
            }
        }
        for (state, pieces) in attached {
            let state = self.store.state(state)?;
            let history = self.history(&state)?;
            let runs = history.runs_in_outline()?;
            let in_runs = runs.all.iter().flat_map(|run| run.pieces().map(move |stored| (stored.row, run)));
            let run_of: HashMap<i64, &Run> = in_runs.collect();
            let unplaced: HashSet<i64> = runs.unplaced.iter().map(|stored| stored.row).collect();
            for (row, index) in pieces {
                let placed = &mut all[index];
                (placed.state, placed.state_id) = (Some(state.name().to_owned()), Some(state.url.clone()));
                let place = match run_of.get(&row) {
                    Some(run) => describe(&history, run),
                    None if !unplaced.contains(&row) && fragments.contains(&row) => {
                        "part of a run in mixed output".into()
                    }
                    None if !unplaced.contains(&row) => "another file holds the same run".into(),
                    None => {
                        placed.status = "unplaced";
                        "no single run fits it, so add it again with --at TIME".into()
                    }
                };
                placed.reason = format!("{}; {place}", placed.reason);
                let own = run_of.get(&row).and_then(|run| run.pieces().find(|stored| stored.row == row));
                if let Some(stored) = own
                    && let Zone::Inferred(offset) = stored.piece.zone
                {
                    let sign = if offset < 0 { '-' } else { '+' };
                    let (hours, minutes) = (offset.abs() / HOUR, offset.abs() % HOUR / MINUTE);
                    placed.reason +=
                        &format!("; its times name no zone, and were read as UTC{sign}{hours:02}:{minutes:02}");
                    (placed.time, placed.ended) = (stored.piece.started, stored.piece.ended);
                }
                placed.version_ids = run_of
                    .get(&row)
                    .iter()
                    .flat_map(|run| &run.wrote)
                    .map(|at| history.versions[*at].id.clone())
                    .collect();
            }
        }
        all.sort_by_key(|placed| placed.time);
        Ok(all)
    }
}

fn describe(history: &History, run: &Run) -> String {
    let how = match (&run.lock, run.lock.as_ref().and_then(Lock::who)) {
        (Some(_), Some(actor)) => format!("in the run locked by {actor}"),
        (Some(_), None) => "in a locked run".into(),
        (None, _) => "in a run with no known lock".into(),
    };
    match (run.wrote.is_empty(), run.base) {
        (false, _) => format!("{how}, which wrote {}", some_of(run.wrote.iter().map(|at| history.short_id(*at)), 3)),
        (true, Some(base)) => format!("{how}, on version {}, which wrote nothing", history.short_id(base)),
        (true, None) => format!("{how}, before the first known version"),
    }
}
