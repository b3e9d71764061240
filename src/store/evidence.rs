//! Evidence files, and the plans and logs in them.

use anyhow::{Context, Result};
use rusqlite::{Params, Row, params};
use serde::{Deserialize, Serialize};

use super::columns::from_json;
use super::content::unpack;
use super::damage::Damage;
use super::journal::{Occasion, Subject};
use super::{Lookup, Placement, Sha256, Store};
use crate::delta;
use crate::evidence::{Piece, Provenance, Zone};
use crate::secrets::Redacted;
use crate::time::{Period, Time};

/// What was kept of a CloudTrail file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TrailSpan {
    pub events: usize,
    pub first: Option<Time>,
    pub last: Option<Time>,
    /// The `--since` and `--until` that it was read with, if they left anything out.
    pub period: Period,
}

impl TrailSpan {
    pub fn add(&mut self, event: Time) {
        self.events += 1;
        self.first = Some(self.first.map_or(event, |first| first.min(event)));
        self.last = self.last.max(Some(event));
    }
}

/// What is known of a file's runs from outside it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attribution {
    /// By flags.
    pub given: Provenance,
    pub from_ci: Provenance,
    /// Only if the CI system answered every question about approvals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// Who opened the pull request, if the approvals are that request's.
    pub author: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EvidenceFile {
    pub row: i64,
    pub name: String,
    /// Of a local file, where it was when it was added.
    pub full_path: Option<String>,
    pub sha256: Sha256,
    /// Which of the files with these bytes it is, from 1.
    pub copy: u32,
    pub named_time: Option<Time>,
    pub given_time: Option<Time>,
    pub given_state: Option<String>,
    pub trail: Option<TrailSpan>,
    pub attribution: Attribution,
    pub lookup: Option<Lookup>,
}

impl EvidenceFile {
    pub fn id(&self) -> String {
        let digest = hex::encode(&self.sha256[..6]);
        if self.copy > 1 { format!("{digest}-{}", self.copy) } else { digest }
    }
}

/// The reason for a piece that is of some state which the database does not have.
pub const OF_UNKNOWN_STATE: &str = "no state holds its resources yet";

/// Which state a piece belongs to, and why.
#[derive(Clone, Debug, PartialEq)]
pub struct Attachment {
    pub placement: Placement,
    pub state: Option<i64>,
    pub reason: String,
}

pub struct StoredPiece {
    pub row: i64,
    pub file: EvidenceFile,
    pub attachment: Attachment,
    pub piece: Piece,
}

impl StoredPiece {
    /// For a plan that is only asked about. It is a run of its own, at its own time or else at `time`.
    pub fn unstored(name: &str, time: Time, piece: Piece) -> Self {
        Self {
            row: Self::UNSTORED,
            file: EvidenceFile { name: name.to_owned(), given_time: Some(time), ..EvidenceFile::default() },
            attachment: Attachment { placement: Placement::Pending, state: None, reason: String::new() },
            piece: Piece { stands_alone: true, ..piece },
        }
    }

    pub const UNSTORED: i64 = -1;

    /// From its content, else `--at`, else its file's name. Never from the file's own time, which copying changes.
    pub fn time(&self) -> Option<Time> {
        self.piece.started.or(self.file.given_time).or(self.file.named_time)
    }

    /// Whether its time cannot be a local one that was read as UTC.
    pub fn has_known_zone(&self) -> bool {
        if self.piece.started.is_some() {
            return self.piece.zone != Zone::Unknown;
        }
        let ends_a_time = |(at, _): (usize, &str)| self.file.name[..at].ends_with(|c: char| c.is_ascii_digit());
        self.file.given_time.is_some() || self.file.name.match_indices('Z').any(ends_a_time)
    }

    /// The user's word comes first, then the CI system's, and then the log's own.
    pub fn provenance(&self) -> Provenance {
        let Attribution { given, from_ci, .. } = &self.file.attribution;
        given.or(from_ci).or(&self.piece.provenance)
    }
}

fn file(row: &Row) -> rusqlite::Result<EvidenceFile> {
    let (first, last, period) = (row.get(7)?, row.get(8)?, Period { since: row.get(9)?, until: row.get(10)? });
    Ok(EvidenceFile {
        row: row.get(0)?,
        name: row.get(1)?,
        sha256: row.get(2)?,
        copy: row.get(11)?,
        full_path: row.get(12)?,
        attribution: from_json(row, 13)?.unwrap_or_default(),
        lookup: from_json(row, 14)?,
        named_time: row.get(3)?,
        given_time: row.get(4)?,
        given_state: row.get(5)?,
        trail: row.get::<_, Option<usize>>(6)?.map(|events| TrailSpan { events, first, last, period }),
    })
}

const FILE_COLUMNS: &str = "f.id, f.name, f.sha256, f.named_time, f.given_time, f.given_state, f.events, f.first_event,
                            f.last_event, f.since, f.until, f.copy, f.full_path, f.attribution, f.lookup";

impl Store {
    fn files_where(&self, condition: &str, params: impl Params) -> Result<Vec<EvidenceFile>> {
        let sql =
            format!("SELECT {FILE_COLUMNS} FROM evidence_files f WHERE {condition} ORDER BY f.name, f.sha256, f.id");
        self.all(&sql, params, file)
    }

    pub fn evidence_files(&self) -> Result<Vec<EvidenceFile>> {
        self.files_where("1", [])
    }

    pub fn evidence_file(&self, row: i64) -> Result<Option<EvidenceFile>> {
        Ok(self.files_where("id = ?", [row])?.pop())
    }

    pub fn evidence_files_with(&self, sha256: &Sha256) -> Result<Vec<EvidenceFile>> {
        self.files_where("sha256 = ?", [sha256])
    }

    /// The files with a piece that is attached to the state or, with `None`, to none.
    pub fn evidence_files_of_state(&self, state: Option<i64>) -> Result<Vec<EvidenceFile>> {
        self.files_where("id IN (SELECT file FROM evidence WHERE state IS ?)", [state])
    }

    /// The rows of the states for which `--approved-by` has been given with any file.
    pub fn states_with_given_approver(&self) -> Result<Vec<i64>> {
        let sql = "SELECT DISTINCT state FROM evidence WHERE state IS NOT NULL
                   AND file IN (SELECT id FROM evidence_files WHERE attribution ->> '$.given.approved_by' IS NOT NULL)";
        self.column(sql, [])
    }

    pub fn trail_files(&self) -> Result<Vec<EvidenceFile>> {
        self.files_where("events IS NOT NULL", [])
    }

    /// Those whose events were fetched from CloudTrail.
    pub fn lookup_files(&self) -> Result<Vec<EvidenceFile>> {
        self.files_where("events IS NOT NULL AND lookup IS NOT NULL", [])
    }

    /// All CloudTrail files together.
    pub(super) fn trail_span(&self) -> Result<TrailSpan> {
        let sql = "SELECT coalesce(sum(events), 0), min(first_event), max(last_event) FROM evidence_files WHERE events IS NOT NULL";
        let span = self.one(sql, [], |row| {
            Ok(TrailSpan { events: row.get(0)?, first: row.get(1)?, last: row.get(2)?, ..TrailSpan::default() })
        });
        Ok(span?.unwrap_or_default())
    }

    /// Makes a row for a file's content to hang on. `save_evidence_file` completes it.
    pub fn start_evidence_file(&self, file: &EvidenceFile) -> Result<i64> {
        let sql = "INSERT INTO evidence_files (name, sha256, copy, full_path) VALUES (?, ?, ?, ?)";
        self.insert(sql, params![file.name, file.sha256, file.copy, file.full_path])
    }

    /// Saves a file's particulars, and journals it with its content as it now stands.
    pub fn save_evidence_file(&self, file: &EvidenceFile, occasion: Occasion) -> Result<()> {
        if let Some(lookup) = &file.lookup {
            let known = self.evidence_file(file.row)?.and_then(|old| old.lookup).unwrap_or_default().settled;
            if let Some(first_new) =
                lookup.settled.iter().flat_map(|span| span.without(&known)).map(|span| span.from).min()
            {
                self.drop_diagnoses_with_trail_since(first_new)?;
            }
        }
        let sql =
            "UPDATE evidence_files SET named_time = ?, given_time = ?, given_state = ?, events = ?, first_event = ?,
                          last_event = ?, since = ?, until = ?, attribution = ?, lookup = ? WHERE id = ?";
        let attribution = Some(&file.attribution).filter(|known| **known != Attribution::default());
        let (events, TrailSpan { first, last, period, .. }) =
            (file.trail.map(|trail| trail.events), file.trail.unwrap_or_default());
        self.run(
            sql,
            params![
                file.named_time,
                file.given_time,
                file.given_state,
                events,
                first,
                last,
                period.since,
                period.until,
                attribution.map(serde_json::to_string).transpose()?,
                file.lookup.as_ref().map(serde_json::to_string).transpose()?,
                file.row
            ],
        )?;
        self.outdate_what_rests_on(file)?;
        self.run("UPDATE evidence SET reason = '' WHERE file = ?", [file.row])?;
        self.journal(Subject::Evidence, file.row, Some(self.evidence_fact(file)?), occasion.note())
    }

    /// A plan or log can also name the writer of a version.
    fn outdate_what_rests_on(&self, file: &EvidenceFile) -> Result<()> {
        if file.trail.is_some() {
            self.drop_trail_summary()?;
        }
        self.run("DELETE FROM unchanged_files WHERE file = ?", [file.row])?;
        self.run("DELETE FROM diagnoses WHERE state IN (SELECT state FROM evidence WHERE file = ?)", [file.row])?;
        self.run("UPDATE states SET unsettled = 1 WHERE id IN (SELECT state FROM evidence WHERE file = ?)", [file.row])
            .map(drop)
    }

    /// Whether any of the state's plans and logs says where it came from.
    pub fn has_provenance(&self, state: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM evidence e JOIN evidence_files f ON f.id = e.file
                   WHERE e.state = ? AND (e.states_provenance OR f.attribution IS NOT NULL)";
        Ok(self.scalar::<i64>(sql, [state])?.is_some())
    }

    pub fn remove_evidence_file(&self, file: &EvidenceFile, occasion: Occasion) -> Result<()> {
        self.outdate_what_rests_on(file)?;
        if file.trail.is_some() {
            self.drop_all_diagnoses()?;
        }
        self.remove_events(file.row)?;
        self.run("DELETE FROM evidence_clues WHERE evidence IN (SELECT id FROM evidence WHERE file = ?)", [file.row])?;
        self.run("DELETE FROM evidence WHERE file = ?", [file.row])?;
        self.run("DELETE FROM evidence_files WHERE id = ?", [file.row])?;
        self.run("DELETE FROM seen WHERE url = ?", [&file.name])?;
        // The name is what makes it a removal that `verify` and a report list.
        self.journal(Subject::Evidence, file.row, None, (occasion == Occasion::Ordinary).then_some(&file.name))
    }

    pub fn add_piece(&self, file: i64, piece: &Redacted<Piece>) -> Result<()> {
        let sql =
            "INSERT INTO evidence (file, kind, started, has_failed, states_provenance, data) VALUES (?, ?, ?, ?, ?, ?)";
        let (has_failed, states_provenance) = (piece.is_failed_apply(), !piece.provenance.is_empty());
        self.run(sql, params![file, piece.kind, piece.started, has_failed, states_provenance, pack(piece)?]).map(drop)
    }

    pub fn replace_piece(&self, row: i64, piece: &Redacted<Piece>) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE state = (SELECT state FROM evidence WHERE id = ?)", [row])?;
        self.run("UPDATE evidence SET data = ? WHERE id = ?", params![pack(piece)?, row]).map(drop)
    }

    pub fn attach(&self, row: i64, Attachment { placement, state, reason }: &Attachment) -> Result<()> {
        let sql = "DELETE FROM diagnoses WHERE state IN (?, (SELECT state FROM evidence WHERE id = ?))";
        self.run(sql, params![state, row])?;
        self.run(
            "UPDATE evidence SET placement = ?, state = ?, reason = ? WHERE id = ?",
            params![placement, state, reason, row],
        )
        .map(drop)
    }

    pub fn piece_rows(&self) -> Result<Vec<i64>> {
        self.column("SELECT id FROM evidence ORDER BY id", [])
    }

    pub fn piece_rows_of_state(&self, state: Option<i64>) -> Result<Vec<i64>> {
        self.column("SELECT id FROM evidence WHERE state IS ?", [state])
    }

    /// The pieces with no reason for where they are: they are new, or what they were matched by has changed.
    pub fn pieces_to_place(&self) -> Result<Vec<i64>> {
        self.column("SELECT id FROM evidence WHERE reason = '' ORDER BY id", [])
    }

    /// The pieces attached to a state or, with `None`, to none.
    pub fn pieces_of_state(&self, state: Option<i64>) -> Result<Vec<StoredPiece>> {
        self.pieces("e.state IS ?", state)
    }

    /// The same, one at a time.
    pub fn each_piece_of_state(&self, state: Option<i64>, visit: impl FnMut(StoredPiece)) -> Result<()> {
        self.each_piece("e.state IS ?", state, visit)
    }

    /// The same, as each one's row and JSON.
    pub fn each_piece_text(&self, state: Option<i64>, mut visit: impl FnMut(i64, &[u8]) -> Result<()>) -> Result<()> {
        self.each("SELECT id, data FROM evidence WHERE state IS ?", [state], |row| {
            visit(row.get(0)?, &unpack(row.get_ref(1)?.as_blob()?, None)?)
        })
    }

    /// The stored file that a local one was found to be, when it had this mark.
    pub fn unchanged_file(&self, mark: i64) -> Result<Option<i64>> {
        self.scalar("SELECT file FROM unchanged_files WHERE mark = ?", [mark])
    }

    pub fn note_unchanged_file(&self, mark: i64, file: i64) -> Result<()> {
        self.run("INSERT OR REPLACE INTO unchanged_files SELECT ?, id FROM evidence_files WHERE id = ?", [mark, file])
            .map(drop)
    }

    pub fn pieces_of_file(&self, file: i64) -> Result<Vec<StoredPiece>> {
        self.pieces("e.file = ?", Some(file))
    }

    pub fn piece(&self, row: i64) -> Result<Option<StoredPiece>> {
        Ok(self.pieces("e.id = ?", Some(row))?.pop())
    }

    pub fn evidence_times(&self, state: i64) -> Result<Vec<Time>> {
        let sql = "SELECT coalesce(e.started, f.given_time, f.named_time) AS time
                   FROM evidence e JOIN evidence_files f ON f.id = e.file WHERE e.state = ? AND time IS NOT NULL";
        self.column(sql, [state])
    }

    fn pieces(&self, condition: &str, parameter: Option<i64>) -> Result<Vec<StoredPiece>> {
        let mut pieces = Vec::new();
        self.each_piece(condition, parameter, |stored| pieces.push(stored))?;
        Ok(pieces)
    }

    fn each_piece(&self, condition: &str, parameter: Option<i64>, mut visit: impl FnMut(StoredPiece)) -> Result<()> {
        // Sorting whole rows would hold every piece in memory.
        let sql = format!(
            "SELECT {FILE_COLUMNS}, e.id, e.placement, e.state, e.reason
             FROM evidence e JOIN evidence_files f ON f.id = e.file WHERE {condition} ORDER BY f.name, f.sha256, e.id"
        );
        self.each(&sql, [parameter], |row| {
            let attachment = Attachment { placement: row.get(16)?, state: row.get(17)?, reason: row.get(18)? };
            let (row, file) = (row.get(15)?, file(row)?);
            visit(StoredPiece { row, file, attachment, piece: self.piece_content(row)? });
            Ok(())
        })
    }

    fn piece_content(&self, row: i64) -> Result<Piece> {
        let data: Option<Vec<u8>> = self.scalar("SELECT data FROM evidence WHERE id = ?", [row])?;
        let json = unpack(&data.unwrap_or_default(), None)?;
        serde_json::from_slice(&json).ok().context(Damage("a plan or log"))
    }
}

fn pack(piece: &Piece) -> Result<Vec<u8>> {
    delta::compress(&serde_json::to_vec(piece)?, &[])
}
