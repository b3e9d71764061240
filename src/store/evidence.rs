//! Evidence files, and the plans and logs in them.

use anyhow::{Context, Result};
use rusqlite::{Row, params};

use super::content::unpack;
use super::damage::Damage;
use super::journal::Subject;
use super::{Sha256, Store};
use crate::delta;
use crate::evidence::Piece;
use crate::secrets::Redacted;
use crate::text::named_enum;
use crate::time::{Period, Time};

named_enum!(Placement { Attached = "attached", Pending = "pending", Ambiguous = "ambiguous" });

/// What was kept of a CloudTrail file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TrailSpan {
    pub events: usize,
    pub first: Option<Time>,
    pub last: Option<Time>,
    /// The `--since` and `--until` that it was read with, if they left anything out.
    pub period: Period,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct EvidenceFile {
    pub row: i64,
    pub name: String,
    pub sha256: Sha256,
    pub named_time: Option<Time>,
    pub given_time: Option<Time>,
    pub given_state: Option<String>,
    pub trail: Option<TrailSpan>,
}

impl EvidenceFile {
    pub fn id(&self) -> String {
        hex::encode(&self.sha256[..6])
    }
}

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
    /// From its content, else `--at`, else its file's name. Never from the file's own time, which copying changes.
    pub fn time(&self) -> Option<Time> {
        self.piece.started.or(self.file.given_time).or(self.file.named_time)
    }
}

const FILE_COLUMNS: &str = "f.id, f.name, f.sha256, f.named_time, f.given_time, f.given_state, f.events, f.first_event, f.last_event, f.since, f.until";

fn file(row: &Row) -> rusqlite::Result<EvidenceFile> {
    let (first, last, period) = (row.get(7)?, row.get(8)?, Period { since: row.get(9)?, until: row.get(10)? });
    Ok(EvidenceFile {
        row: row.get(0)?,
        name: row.get(1)?,
        sha256: row.get(2)?,
        named_time: row.get(3)?,
        given_time: row.get(4)?,
        given_state: row.get(5)?,
        trail: row.get::<_, Option<usize>>(6)?.map(|events| TrailSpan { events, first, last, period }),
    })
}

impl Store {
    pub fn evidence_files(&self) -> Result<Vec<EvidenceFile>> {
        self.all(&format!("SELECT {FILE_COLUMNS} FROM evidence_files f ORDER BY f.name, f.sha256"), [], file)
    }

    pub fn evidence_file(&self, sha256: &Sha256) -> Result<Option<EvidenceFile>> {
        self.one(&format!("SELECT {FILE_COLUMNS} FROM evidence_files f WHERE sha256 = ?"), [sha256], file)
    }

    /// All CloudTrail files together.
    pub fn trail_span(&self) -> Result<TrailSpan> {
        let sql = "SELECT coalesce(sum(events), 0), min(first_event), max(last_event) FROM evidence_files";
        let span = self.one(sql, [], |row| {
            Ok(TrailSpan { events: row.get(0)?, first: row.get(1)?, last: row.get(2)?, ..TrailSpan::default() })
        });
        Ok(span?.unwrap_or_default())
    }

    /// Makes a row for a file's content to hang on. `save_evidence_file` completes it.
    pub fn start_evidence_file(&self, name: &str, sha256: &Sha256) -> Result<i64> {
        self.insert("INSERT INTO evidence_files (name, sha256) VALUES (?, ?)", params![name, sha256])
    }

    /// Saves a file's particulars, and journals it with its content as it now stands.
    pub fn save_evidence_file(&self, file: &EvidenceFile) -> Result<()> {
        let sql =
            "UPDATE evidence_files SET named_time = ?, given_time = ?, given_state = ?, events = ?, first_event = ?,
                          last_event = ?, since = ?, until = ? WHERE id = ?";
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
                file.row
            ],
        )?;
        self.run("UPDATE evidence SET reason = '' WHERE file = ?", [file.row])?;
        self.journal(Subject::Evidence, file.row, Some(self.evidence_fact(file)?), None)
    }

    pub fn remove_evidence_file(&self, file: &EvidenceFile) -> Result<()> {
        self.remove_events(file.row)?;
        self.run("DELETE FROM evidence WHERE file = ?", [file.row])?;
        self.run("DELETE FROM evidence_files WHERE id = ?", [file.row])?;
        self.run("DELETE FROM seen WHERE url = ?", [&file.name])?;
        self.journal(Subject::Evidence, file.row, None, Some(&file.name))
    }

    pub fn add_piece(&self, file: i64, piece: &Redacted<Piece>) -> Result<()> {
        let sql = "INSERT INTO evidence (file, kind, started, data) VALUES (?, ?, ?, ?)";
        self.run(sql, params![file, piece.kind, piece.started, pack(piece)?]).map(drop)
    }

    pub fn replace_piece(&self, row: i64, piece: &Redacted<Piece>) -> Result<()> {
        self.run("UPDATE evidence SET data = ? WHERE id = ?", params![pack(piece)?, row]).map(drop)
    }

    pub fn attach(&self, row: i64, Attachment { placement, state, reason }: &Attachment) -> Result<()> {
        self.run(
            "UPDATE evidence SET placement = ?, state = ?, reason = ? WHERE id = ?",
            params![placement, state, reason, row],
        )
        .map(drop)
    }

    /// Every piece, or only those with no reason for where they are: they have not been placed since they were saved.
    pub fn piece_rows(&self, all: bool) -> Result<Vec<i64>> {
        self.column("SELECT id FROM evidence WHERE ? OR reason = '' ORDER BY id", [all])
    }

    /// The pieces attached to a state or, with `None`, to none.
    pub fn pieces_of_state(&self, state: Option<i64>) -> Result<Vec<StoredPiece>> {
        self.pieces("e.state IS ?", state)
    }

    /// The same, one at a time.
    pub fn each_piece_of_state(&self, state: Option<i64>, visit: impl FnMut(StoredPiece)) -> Result<()> {
        self.each_piece("e.state IS ?", state, visit)
    }

    pub fn pieces_of_file(&self, file: i64) -> Result<Vec<StoredPiece>> {
        self.pieces("e.file = ?", Some(file))
    }

    pub fn piece(&self, row: i64) -> Result<Option<StoredPiece>> {
        Ok(self.pieces("e.id = ?", Some(row))?.pop())
    }

    pub fn count_unattached(&self) -> Result<usize> {
        Ok(self.scalar("SELECT count(*) FROM evidence WHERE state IS NULL", [])?.unwrap_or(0))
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
        let sql = format!(
            "SELECT {FILE_COLUMNS}, e.id, e.placement, e.state, e.reason, e.data
             FROM evidence e JOIN evidence_files f ON f.id = e.file WHERE {condition} ORDER BY f.name, f.sha256, e.id"
        );
        self.each(&sql, [parameter], |row| {
            let piece = serde_json::from_slice(&unpack(row.get_ref(15)?.as_blob()?, None)?)
                .ok()
                .context(Damage("a plan or log"))?;
            let attachment = Attachment { placement: row.get(12)?, state: row.get(13)?, reason: row.get(14)? };
            visit(StoredPiece { row: row.get(11)?, file: file(row)?, attachment, piece });
            Ok(())
        })
    }
}

fn pack(piece: &Piece) -> Result<Vec<u8>> {
    delta::compress(&serde_json::to_vec(piece)?, &[])
}
