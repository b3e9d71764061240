//! What each receiver of `notify` has been told.

use anyhow::Result;
use rusqlite::params;

use super::open::Store;
use crate::time::Time;

/// The last thing that a receiver accepted about one finding.
#[derive(Clone)]
pub struct Notice {
    pub state: i64,
    pub finding: String,
    pub kind: String,
    pub severity: String,
    pub is_open: bool,
}

/// A receiver's runs of `notify` that left nothing unsent.
#[derive(Clone, Copy)]
pub struct Round {
    pub first: Time,
    pub last: Time,
    pub messages: usize,
}

impl Store {
    pub fn notices(&self, receiver: &str, state: i64) -> Result<Vec<Notice>> {
        let sql = "SELECT finding, kind, severity, is_open FROM notices WHERE receiver = ? AND state = ?";
        self.all(sql, params![receiver, state], |row| {
            Ok(Notice { state, finding: row.get(0)?, kind: row.get(1)?, severity: row.get(2)?, is_open: row.get(3)? })
        })
    }

    pub fn set_notice(&self, receiver: &str, notice: &Notice) -> Result<()> {
        let Notice { state, finding, kind, severity, is_open } = notice;
        self.run(
            "INSERT OR REPLACE INTO notices VALUES (?, ?, ?, ?, ?, ?)",
            params![receiver, state, finding, kind, severity, is_open],
        )
        .map(drop)
    }

    pub fn round(&self, receiver: &str) -> Result<Option<Round>> {
        self.one("SELECT first_run, last_run, messages FROM receivers WHERE name = ?", [receiver], |row| {
            Ok(Round { first: row.get(0)?, last: row.get(1)?, messages: row.get(2)? })
        })
    }

    pub fn set_round(&self, receiver: &str, round: Round) -> Result<()> {
        self.run(
            "INSERT OR REPLACE INTO receivers VALUES (?, ?, ?, ?)",
            params![receiver, round.first, round.last, round.messages],
        )
        .map(drop)
    }
}
