//! States, where their versions come from, and the sources to read again.

use anyhow::Result;
use rusqlite::{Row, params};

use super::columns::from_json;
use super::journal::Subject;
use super::{Clue, Origin, State, Store};
use crate::source::{NamedBy, SourceSpec};
use crate::time::Time;

const STATE: &str = "SELECT id, url, key, alias, last_ingest, scrub_upto, unsettled FROM states";
const ORIGIN: &str = "SELECT id, state, key, spec FROM origins";

fn state(row: &Row) -> rusqlite::Result<State> {
    Ok(State {
        row: row.get(0)?,
        url: row.get(1)?,
        key: row.get(2)?,
        alias: row.get(3)?,
        last_ingest: row.get(4)?,
        scrub_upto: row.get(5)?,
        unsettled: row.get(6)?,
    })
}

fn origin(row: &Row) -> rusqlite::Result<Origin> {
    Ok(Origin { row: row.get(0)?, state: row.get(1)?, key: row.get(2)?, spec: spec(row, 3)? })
}

fn spec(row: &Row, column: usize) -> rusqlite::Result<SourceSpec> {
    Ok(SourceSpec { endpoint_named_by: NamedBy::Database, ..from_json(row, column)?.unwrap_or_default() })
}

impl Store {
    pub fn states(&self) -> Result<Vec<State>> {
        self.all(&format!("{STATE} ORDER BY coalesce(alias, key), url"), [], state)
    }

    /// By URL or alias.
    pub fn states_called(&self, name: &str) -> Result<Vec<State>> {
        self.all(&format!("{STATE} WHERE url = ?1 OR alias = ?1 ORDER BY coalesce(alias, key), url"), [name], state)
    }

    pub fn states_with_key(&self, key: &str) -> Result<Vec<State>> {
        self.all(&format!("{STATE} WHERE key = ? ORDER BY coalesce(alias, key), url"), [key], state)
    }

    /// Each with its row, in no particular order.
    pub fn urls_of_states_with_key(&self, key: &str) -> Result<Vec<(i64, String)>> {
        self.all("SELECT id, url FROM states WHERE key = ?", [key], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// As a key or an alias.
    pub fn count_uses_of_name(&self, name: &str) -> Result<usize> {
        Ok(self.scalar("SELECT count(*) FROM states WHERE key = ?1 OR alias = ?1", [name])?.unwrap_or(0))
    }

    pub fn has_no_state(&self) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM states", [])?.is_none())
    }

    pub fn has_several_states(&self) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM states LIMIT 1 OFFSET 1", [])?.is_some())
    }

    pub fn state(&self, row: i64) -> Result<State> {
        Ok(self.one(&format!("{STATE} WHERE id = ?"), [row], state)?.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn add_state(&self, url: &str, key: &str) -> Result<State> {
        if self.count_uses_of_name(key)? > 0 {
            // A finding can name another state, and that name is no longer enough.
            self.drop_all_diagnoses()?;
        }
        let state = self.state(self.insert("INSERT INTO states (url, key) VALUES (?, ?)", [url, key])?)?;
        self.journal(Subject::State, state.row, Some(state.fact()), None)?;
        self.note_clue(Clue::Url(url))?;
        Ok(state)
    }

    pub fn set_alias(&self, state: i64, alias: &str) -> Result<()> {
        self.run("UPDATE states SET alias = ? WHERE id = ?", params![alias, state])?;
        // A finding can name another state.
        self.drop_all_diagnoses()?;
        // The reason names the states that such a piece fits.
        self.run("UPDATE evidence SET reason = '' WHERE state IS NULL AND placement = 'ambiguous'", [])?;
        self.journal(Subject::State, state, Some(self.state(state)?.fact()), None)
    }

    pub fn set_last_ingest(&self, state: i64, time: Time) -> Result<()> {
        self.drop_diagnoses_that_wait_for(time)?;
        self.run("UPDATE states SET last_ingest = ? WHERE id = ?", params![time, state]).map(drop)
    }

    pub fn set_unsettled(&self, state: i64, unsettled: bool) -> Result<()> {
        self.run("UPDATE states SET unsettled = ?1 WHERE id = ?2 AND unsettled != ?1", params![unsettled, state])
            .map(drop)
    }

    pub fn unsettle_all(&self) -> Result<()> {
        self.run("UPDATE states SET unsettled = 1 WHERE NOT unsettled", []).map(drop)
    }

    /// A call can say who wrote any later version, and a version can show that a call was its own state's.
    pub fn unsettle_states_written_after(&self, times: impl Iterator<Item = Time>) -> Result<()> {
        let Some(first) = times.min() else { return Ok(()) };
        self.drop_diagnoses_that_looked_at(first)?;
        let sql = "UPDATE states SET unsettled = 1 WHERE NOT unsettled
                   AND (SELECT time FROM versions WHERE state = states.id ORDER BY position DESC LIMIT 1) >= ?";
        self.run(sql, [first]).map(drop)
    }

    pub fn origin_at(&self, url: &str) -> Result<Option<Origin>> {
        self.one(&format!("{ORIGIN} WHERE url = ?"), [url], origin)
    }

    pub fn state_with_origin(&self, url: &str) -> Result<Option<i64>> {
        self.scalar("SELECT state FROM origins WHERE url = ?", [url])
    }

    pub fn origins_starting(&self, url_prefix: &str) -> Result<Vec<Origin>> {
        self.all(&format!("{ORIGIN} WHERE url >= ?1 AND url < ?1 || char(1114111)"), [url_prefix], origin)
    }

    pub fn origins(&self, state: i64) -> Result<Vec<Origin>> {
        self.all(&format!("{ORIGIN} WHERE state = ? ORDER BY id"), [state], origin)
    }

    /// Adds the origin, or brings its spec up to date.
    pub fn save_origin(&self, state: i64, url: &str, key: &str, spec: &SourceSpec) -> Result<i64> {
        let sql = "INSERT INTO origins (state, url, key, spec) VALUES (?, ?, ?, ?)
                   ON CONFLICT (url) DO UPDATE SET key = excluded.key, spec = excluded.spec RETURNING id";
        Ok(self
            .scalar(sql, params![state, url, key, serde_json::to_string(spec)?])?
            .ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn remembered_sources(&self) -> Result<Vec<SourceSpec>> {
        self.all("SELECT spec FROM sources ORDER BY url", [], |row| spec(row, 0))
    }

    pub fn remember_source(&self, spec: &SourceSpec) -> Result<()> {
        self.run("INSERT OR REPLACE INTO sources VALUES (?, ?)", [&spec.identity(), &serde_json::to_string(spec)?])
            .map(drop)
    }

    pub fn was_seen(&self, url: &str, mark: &str) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM seen WHERE url = ? AND mark = ?", [url, mark])?.is_some())
    }

    pub fn mark_of(&self, url: &str) -> Result<Option<String>> {
        self.scalar("SELECT mark FROM seen WHERE url = ?", [url])
    }

    pub fn marks_below(&self, url_prefix: &str) -> Result<Vec<String>> {
        self.column("SELECT mark FROM seen WHERE url >= ?1 AND url < ?1 || char(1114111)", [url_prefix])
    }

    pub fn remove_mark(&self, url: &str) -> Result<()> {
        self.run("DELETE FROM seen WHERE url = ?", [url]).map(drop)
    }

    pub fn mark_seen(&self, url: &str, mark: &str) -> Result<()> {
        self.run("INSERT OR REPLACE INTO seen VALUES (?, ?)", [url, mark]).map(drop)
    }
}
