//! Which state each finding's id was last seen in, so that one id does not cost a diagnosis of every state.
//!
//! Findings are not stored, and these rows only say where to look first. One that is missing or out of date costs time,
//! and never changes an answer.

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::params;

use super::Store;
use crate::evidence::Event;

/// With no more states than this, diagnosing them all is quick enough, and an ingest does not pay for the index.
const FEW_STATES: usize = 50;

impl Store {
    pub fn indexes_findings(&self) -> Result<bool> {
        let one_more = self.scalar::<i64>("SELECT 1 FROM states LIMIT 1 OFFSET ?", [FEW_STATES])?;
        Ok(one_more.is_some())
    }

    pub(super) fn mark_unindexed(&self, state: i64) -> Result<()> {
        self.run("INSERT OR IGNORE INTO unindexed_states VALUES (?)", [state]).map(drop)
    }

    /// Marks the states that have had an id that these calls use.
    pub(super) fn mark_unindexed_by<'a>(&self, events: impl Iterator<Item = &'a Event>) -> Result<()> {
        if !self.indexes_findings()? {
            return Ok(());
        }
        let names: Vec<_> = events.flat_map(Event::names).collect();
        let names: HashSet<&str> = names.iter().filter_map(|name| name.as_str()).collect();
        let sql = "INSERT OR IGNORE INTO unindexed_states
                   SELECT o.state FROM names n CROSS JOIN objects o ON o.id = n.object WHERE n.name = ? AND n.is_id";
        names.into_iter().try_for_each(|name| self.run(sql, [name]).map(drop))
    }

    pub fn unindexed_states(&self) -> Result<Vec<i64>> {
        self.column("SELECT state FROM unindexed_states", [])
    }

    pub fn index_findings<'a>(&self, state: i64, ids: impl Iterator<Item = &'a String>) -> Result<()> {
        self.run("DELETE FROM finding_places WHERE state = ?", [state])?;
        for id in ids {
            self.run("INSERT OR IGNORE INTO finding_places VALUES (?, ?)", params![id, state])?;
        }
        self.run("DELETE FROM unindexed_states WHERE state = ?", [state]).map(drop)
    }

    /// The states that had a finding whose id starts so, and those that have changed since they were looked at.
    pub fn likely_places_of(&self, id: &str) -> Result<Vec<i64>> {
        let sql = "SELECT state FROM finding_places WHERE finding >= ?1 AND finding < ?1 || 'g'
                   UNION SELECT state FROM unindexed_states";
        self.column(sql, [id])
    }
}
