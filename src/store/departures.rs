//! Which versions have left their source. The database goes on holding them.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::params;

use super::journal::Subject;
use super::{Departure, Store, Version};

impl Store {
    pub(super) fn departure(&self, state: i64, version: i64) -> Result<Option<Departure>> {
        let sql = "SELECT manner, last_seen, noticed FROM departures WHERE state = ? AND version = ?";
        self.one(sql, [state, version], |row| {
            Ok(Departure { manner: row.get(0)?, last_seen: row.get(1)?, noticed: row.get(2)? })
        })
    }

    /// By the version's row.
    pub(super) fn departures(&self, state: i64) -> Result<HashMap<i64, Departure>> {
        let sql = "SELECT version, manner, last_seen, noticed FROM departures WHERE state = ?";
        let rows = self.all(sql, [state], |row| {
            Ok((row.get(0)?, Departure { manner: row.get(1)?, last_seen: row.get(2)?, noticed: row.get(3)? }))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Saves that the version is gone or, if it has no departure, that it is back.
    pub fn save_departure(&self, state: i64, version: &Version) -> Result<()> {
        self.run("DELETE FROM departures WHERE state = ? AND version = ?", [state, version.row])?;
        if let Some(Departure { manner, last_seen, noticed }) = version.departure {
            let row = params![state, version.row, manner, last_seen, noticed];
            self.run("INSERT INTO departures VALUES (?, ?, ?, ?, ?)", row)?;
        }
        self.journal(Subject::Departure, version.row, version.departure.map(Departure::fact), None)
    }
}
