//! Each instance's `schema_version` and `identity`. They are no attributes, so they are kept beside the bodies, and only
//! where they change.

use std::ops::RangeInclusive;

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::params;

use super::columns::from_json;
use super::open::Store;
use crate::secrets::Redactor;
use crate::terraform::value_json::Exact;
use crate::terraform::{Address, Path, Value};

/// Before its first entry an object has the default, or nobody looked.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub schema_version: u32,
    pub identity: Value,
}

impl Store {
    /// By object, in the version at `position`.
    pub fn labels_at(&self, state: i64, position: usize) -> Result<HashMap<i64, Labels>> {
        let mut all = HashMap::<i64, Labels>::default();
        let entries = |table: &str, column: &str| {
            format!(
                "SELECT l.object, l.{column} FROM versions v JOIN {table} l ON l.version = v.id
                 WHERE v.state = ? AND v.position <= ? ORDER BY v.position"
            )
        };
        self.each(&entries("schema_versions", "number"), params![state, position], |row| {
            all.entry(row.get(0)?).or_default().schema_version = row.get(1)?;
            Ok(())
        })?;
        self.each(&entries("identities", "identity"), params![state, position], |row| {
            all.entry(row.get(0)?).or_default().identity = identity_in(row, 1)?;
            Ok(())
        })?;
        Ok(all)
    }

    /// The objects that got a label in those versions.
    pub fn objects_relabelled_in(&self, state: i64, positions: RangeInclusive<usize>) -> Result<Vec<i64>> {
        let sql = "SELECT object FROM versions JOIN schema_versions ON version = id WHERE state = ?1 AND position BETWEEN ?2 AND ?3
                   UNION SELECT object FROM versions JOIN identities ON version = id WHERE state = ?1 AND position BETWEEN ?2 AND ?3";
        self.column(sql, params![state, positions.start(), positions.end()])
    }

    /// The version `next`, which follows one that arrives late, keeps what the object had before unless it has an entry.
    pub fn set_labels(&self, object: i64, version: i64, next: Option<i64>, old: &Labels, new: &Labels) -> Result<()> {
        if new.schema_version != old.schema_version {
            self.run(
                "INSERT OR REPLACE INTO schema_versions VALUES (?, ?, ?)",
                params![version, object, new.schema_version],
            )?;
            let sql = "INSERT OR IGNORE INTO schema_versions SELECT ?1, ?2, ?3 WHERE ?1 IS NOT NULL";
            self.run(sql, params![next, object, old.schema_version])?;
        }
        if new.identity != old.identity {
            self.run(
                "INSERT OR REPLACE INTO identities VALUES (?, ?, ?)",
                params![version, object, json_of(&new.identity)?],
            )?;
            let sql = "INSERT OR IGNORE INTO identities SELECT ?1, ?2, ?3 WHERE ?1 IS NOT NULL";
            self.run(sql, params![next, object, json_of(&old.identity)?])?;
        }
        Ok(())
    }

    /// Masks the state's stored identities again. Returns whether that changed any.
    pub fn mask_identities(&self, state: i64, redactor: &Redactor) -> Result<bool> {
        let sql = "SELECT i.version, i.object, o.address, i.identity
                   FROM versions v JOIN identities i ON i.version = v.id JOIN objects o ON o.id = i.object WHERE v.state = ?";
        let stored: Vec<(i64, i64, Address, Value)> =
            self.all(sql, [state], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?, identity_in(row, 3)?)))?;
        let mut has_changed = false;
        for (version, object, address, identity) in stored {
            let mut masked = identity.clone();
            redactor.mask(Some(&address), &Path::default(), &mut masked);
            if masked != identity {
                self.run("REPLACE INTO identities VALUES (?, ?, ?)", params![version, object, json_of(&masked)?])?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }
}

fn identity_in(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Value> {
    Ok(from_json::<Exact>(row, column)?.map(|exact| exact.0).unwrap_or_default())
}

fn json_of(identity: &Value) -> Result<String> {
    Ok(serde_json::to_string(&Exact(identity.clone()))?)
}
