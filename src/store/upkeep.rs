//! Work on the database as a whole: checking, copying, forgetting and purging.

use std::path::Path;

use anyhow::Result;
use rusqlite::Connection;

use super::connect::beside;
use super::damage::is_damage;
use super::journal::{Occasion, Subject};
use super::migrate::{MIGRATIONS, format_of};
use super::{Chore, State, Store, connect};
use crate::files::{remove_if_there, replace_with};

impl Store {
    /// Whether the database itself failed, as on a full disk, so that going on is pointless.
    pub fn is_failure(error: &anyhow::Error) -> bool {
        error.is::<rusqlite::Error>() || is_damage(error)
    }

    pub fn check_structure(&self) -> Result<Vec<String>> {
        let mut faults: Vec<String> = self.column("PRAGMA integrity_check(10)", [])?;
        faults.retain(|fault| fault != "ok");
        let sql = "SELECT count(*) || ' rows of ' || \"table\" || ' refer to missing ' || parent FROM pragma_foreign_key_check GROUP BY \"table\", parent";
        faults.extend(self.column::<String>(sql, [])?);
        if self.copy.is_none() {
            faults.extend(altered_definitions(&self.connection, MIGRATIONS.len())?);
            return Ok(faults);
        }
        // The migration of a copy writes definitions anew, so those of the file are read.
        let file = connect::to_read(&self.path)?;
        faults.extend(altered_definitions(&file, format_of(&file, &self.path)?.unwrap_or(0))?);
        Ok(faults)
    }

    /// A consistent copy, even while an ingest runs.
    pub fn backup(&self, target: &Path) -> Result<()> {
        replace_with(target, |file| Ok(self.connection.backup(rusqlite::MAIN_DB, file.path(), None)?))
    }

    /// Deletes a database that has never held anything, with the files beside it. Returns whether it did.
    pub fn remove_if_empty(self) -> Result<bool> {
        let sql = "SELECT 1 FROM journal LIMIT 1";
        if self.scalar::<i64>(sql, [])?.is_some() {
            return Ok(false);
        }
        // The lock's file goes last, and while it is held, so that a waiting writer finds none of the others.
        for end in ["", "-wal", "-shm", ".lock"] {
            remove_if_there(&beside(&self.path, end))?;
        }
        Ok(true)
    }

    pub fn forget(&self, state: &State) -> Result<()> {
        for (subject, sql) in [
            (Subject::Version, "SELECT id FROM versions WHERE state = ? AND status != 'pending'"),
            (Subject::Original, "SELECT version FROM originals JOIN versions v ON v.id = version WHERE v.state = ?"),
            (Subject::Departure, "SELECT version FROM departures WHERE state = ?"),
            (Subject::Lock, "SELECT id FROM locks WHERE state = ? AND is_read"),
            (Subject::Acknowledgement, "SELECT id FROM acknowledgements WHERE state = ?"),
        ] {
            self.column(sql, [state.row])?.into_iter().try_for_each(|row| self.journal(subject, row, None, None))?;
        }
        self.journal_order(state.row, &[])?;
        // Its objects are about to go, so those who refer to them must look again.
        self.run("UPDATE objects SET head = NULL WHERE state = ?", [state.row])?;
        self.drop_diagnoses_around(state.row)?;
        // Calls that were this state's can now be taken for another's.
        if self.has_events()? {
            self.unsettle_all()?;
        }
        self.journal(Subject::State, state.row, None, Some(&state.url))?;
        // A file that also holds other states' runs stays, less this state's.
        let files = self.evidence_files_of_state(Some(state.row))?;
        self.run(
            "DELETE FROM evidence_clues WHERE evidence IN (SELECT id FROM evidence WHERE state = ?)",
            [state.row],
        )?;
        self.run("DELETE FROM evidence WHERE state = ?", [state.row])?;
        for file in files {
            if self.pieces_of_file(file.row)?.is_empty() {
                self.remove_evidence_file(&file, Occasion::Ordinary)?
            } else {
                self.save_evidence_file(&file, Occasion::Ordinary)?
            }
        }
        let sql = "DELETE FROM sources WHERE spec ->> 'url' IN (SELECT spec ->> 'url' FROM origins WHERE state = ?1
                                                            EXCEPT SELECT spec ->> 'url' FROM origins WHERE state != ?1)";
        self.run(sql, [state.row])?;
        for table in ["originals", "schema_versions", "identities"] {
            let sql = format!("DELETE FROM {table} WHERE version IN (SELECT id FROM versions WHERE state = ?)");
            self.run(&sql, [state.row])?;
        }
        self.run("DELETE FROM departures WHERE state = ?", [state.row])?;
        for table in ["changes", "names", "revisions", "bodies"] {
            self.run(
                &format!("DELETE FROM {table} WHERE object IN (SELECT id FROM objects WHERE state = ?)"),
                [state.row],
            )?;
        }
        for table in ["objects", "versions", "locks", "origins", "secret_marks", "secret_values", "acknowledgements"] {
            self.run(&format!("DELETE FROM {table} WHERE state = ?"), [state.row])?;
        }
        for table in ["finding_keys", "first_sightings", "notices"] {
            self.run(&format!("DELETE FROM {table} WHERE state = ?"), [state.row])?;
        }
        self.drop_all_diagnoses()?;
        self.run("DELETE FROM states WHERE id = ?", [state.row])?;
        self.set_due(Chore::PlaceEvidence, true)?;
        self.set_due(Chore::Purge, true)
    }

    /// Rewrites the file and empties the WAL, so that nothing deleted lingers. False if a reader kept the WAL alive.
    pub fn purge(&self) -> Result<bool> {
        self.connection.execute_batch("VACUUM")?;
        let is_purged = self.scalar::<i64>("PRAGMA wal_checkpoint(TRUNCATE)", [])? == Some(0);
        self.set_due(Chore::Purge, !is_purged)?;
        Ok(is_purged)
    }
}

/// A view is a claim about the record too.
fn altered_definitions(connection: &Connection, format: usize) -> Result<Vec<String>> {
    let blank = Connection::open_in_memory()?;
    blank.execute_batch(&MIGRATIONS[..format].concat())?;
    let found = definitions(connection)?;
    let mut altered = definitions(&blank)?;
    altered.retain(|expected| !found.contains(expected));
    Ok(altered.iter().map(|(name, _)| format!("the definition of {name} is missing or altered")).collect())
}

/// Each name with its SQL, without white space.
fn definitions(connection: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get::<_, String>(1)?.split_whitespace().collect()));
    connection.prepare("SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL")?.query_map([], read)?.collect()
}
