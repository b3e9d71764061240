//! Each instance's `schema_version`. It is no attribute, so it is kept beside the bodies, and only where it changes.

use std::ops::RangeInclusive;

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::params;

use super::Store;

/// From this version on, the object has this number. Before its first entry it has 0, or nobody looked.
pub struct SchemaEntry {
    pub object: i64,
    pub position: usize,
    pub number: u32,
}

impl Store {
    /// Oldest first.
    pub fn schema_entries(&self, state: i64) -> Result<Vec<SchemaEntry>> {
        let sql = "SELECT s.object, v.position, s.number FROM versions v JOIN schema_versions s ON s.version = v.id
                   WHERE v.state = ? ORDER BY v.position";
        self.all(sql, [state], |row| {
            Ok(SchemaEntry { object: row.get(0)?, position: row.get(1)?, number: row.get(2)? })
        })
    }

    /// The objects that got a number in those versions.
    pub fn objects_renumbered_in(&self, state: i64, positions: RangeInclusive<usize>) -> Result<Vec<i64>> {
        let sql = "SELECT DISTINCT s.object FROM versions v JOIN schema_versions s ON s.version = v.id
                   WHERE v.state = ? AND v.position BETWEEN ? AND ?";
        self.column(sql, params![state, positions.start(), positions.end()])
    }

    /// Each object's number in the version at `position`.
    pub fn schema_versions_at(&self, state: i64, position: usize) -> Result<HashMap<i64, u32>> {
        let by_then = self.schema_entries(state)?.into_iter().take_while(|entry| entry.position <= position);
        Ok(by_then.map(|entry| (entry.object, entry.number)).collect())
    }

    pub fn set_schema_version(&self, version: i64, object: i64, number: u32) -> Result<()> {
        self.run("INSERT OR REPLACE INTO schema_versions VALUES (?, ?, ?)", params![version, object, number]).map(drop)
    }

    /// For the version after one that arrives late, which has the number from before unless it has an entry.
    pub fn keep_schema_version(&self, version: i64, object: i64, number: u32) -> Result<()> {
        self.run("INSERT OR IGNORE INTO schema_versions VALUES (?, ?, ?)", params![version, object, number]).map(drop)
    }
}
