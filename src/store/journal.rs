//! A hash chain over everything that enters or leaves the record.
//!
//! What goes into each digest is part of the database format: changing it would break every existing chain.

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;
use sha2::Digest;

use super::{Sha256, Store};
use crate::text::named_enum;
use crate::time::Time;

named_enum!(Subject {
    State = "state",
    Version = "version",
    /// The order of one state's versions, which a late arrival renumbers.
    Order = "order",
    Departure = "departure",
    Original = "original",
    Lock = "lock",
    Evidence = "evidence",
    Acknowledgement = "acknowledgement",
});

/// Why a version or an evidence file is journalled.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Ordinary,
    /// It was in the record already, and has been read from its source once more.
    ReadAgain,
    /// A secret has been taken out of one of its addresses.
    KeyMasked,
}

impl Occasion {
    pub(super) fn note(self) -> Option<&'static str> {
        match self {
            Self::Ordinary => None,
            Self::ReadAgain => Some("read again"),
            Self::KeyMasked => Some("a key was masked"),
        }
    }
}

/// A state or a file of evidence that somebody took out of the database.
#[derive(Clone, Serialize)]
pub struct Removed {
    pub time: Time,
    pub kind: String,
    pub name: String,
}

/// The SHA-256 of a compact JSON array.
pub(super) fn digest(fields: impl Serialize) -> Sha256 {
    sha2::Sha256::digest(serde_json::to_vec(&fields).unwrap_or_default()).into()
}

pub(super) fn link(
    previous: &Sha256,
    time: Time,
    kind: &str,
    subject: i64,
    fact: Option<Sha256>,
    note: Option<&str>,
) -> Sha256 {
    digest((hex::encode(previous), time.0, kind, subject, fact.map(hex::encode), note))
}

impl Store {
    pub(super) fn journal(&self, kind: Subject, subject: i64, fact: Option<Sha256>, note: Option<&str>) -> Result<()> {
        let time = Time::now();
        let hash = link(&self.last_hash()?.unwrap_or_default(), time, kind.as_str(), subject, fact, note);
        let sql = "INSERT INTO journal (time, kind, subject, fact, note, hash) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![time, kind.as_str(), subject, fact, note, hash]).map(drop)
    }

    /// What a private copy adds to its journal never reaches the file, so its head is the file's.
    pub fn journal_head(&self) -> Result<Option<Sha256>> {
        self.copy.as_ref().map_or_else(|| self.last_hash(), |copy| Ok(copy.files_head))
    }

    fn last_hash(&self) -> Result<Option<Sha256>> {
        self.scalar("SELECT hash FROM journal ORDER BY id DESC LIMIT 1", [])
    }

    /// Oldest first. Format 2 journalled a file that it read again as removed, and then at once as read again.
    pub fn removals(&self, since: Option<Time>) -> Result<Vec<Removed>> {
        let sql = "SELECT time, kind, note FROM journal gone
                   WHERE fact IS NULL AND note IS NOT NULL AND time >= ? AND kind IN ('state', 'evidence')
                     AND NOT EXISTS (SELECT 1 FROM journal WHERE id = gone.id + 1 AND kind = gone.kind AND note = ?
                                     AND time - gone.time < 60000) ORDER BY time, id";
        self.all(sql, params![since.unwrap_or(Time(i64::MIN)), Occasion::ReadAgain.note()], |row| {
            Ok(Removed { time: row.get(0)?, kind: row.get(1)?, name: row.get(2)? })
        })
    }

    /// Whether the chain passes through a hash that starts with these hex digits.
    pub fn journal_contains(&self, hash_prefix: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM journal WHERE substr(hex(hash), 1, length(?1)) = upper(?1)";
        Ok(self.scalar::<i64>(sql, [hash_prefix])?.is_some())
    }
}
