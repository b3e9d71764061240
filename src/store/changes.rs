//! Attribute changes: derived from the bodies, and stored so that queries need not parse those.

use anyhow::{Context, Result};
use rusqlite::{Row, params};

use super::columns::from_json;
use super::content::{buffer_for, unpack};
use super::damage::Damage;
use super::{Object, Store};
use crate::delta;
use crate::diff::{Action, Change, Edit};
use crate::terraform::value_json::Exact;
use crate::terraform::{Address, Path, Value};

/// Larger values are kept compressed, out of the views' reach.
const MAX_PLAIN_BYTES: usize = 16 << 10;

pub struct StoredChange {
    pub version: i64,
    pub change: Change,
}

/// A list of at most one value each, so that absent differs from null.
type ExactPair = [Vec<Exact>; 2];

const CHANGE: &str = "SELECT version, action, attribute, before, after, noise, moved_from, exact FROM changes";

impl Store {
    /// Replaces an object's changes at one version. They come from stored bodies, so they are redacted already.
    pub fn set_changes(&self, state: i64, object: i64, version: i64, changes: Vec<Change>) -> Result<()> {
        self.run("DELETE FROM changes WHERE object = ? AND version = ?", [object, version])?;
        for (number, Change { action, moved_from, edit, .. }) in changes.into_iter().enumerate() {
            let source = moved_from.map(|address| self.object_at(state, &address)).transpose()?.flatten();
            let attribute = (!edit.path.is_empty()).then(|| edit.path.to_string());
            let values = [edit.before, edit.after];
            let mut texts = values.each_ref().map(|value| value.as_ref().and_then(plain));
            let is_large = values.iter().zip(&texts).any(|(value, text)| value.is_some() && text.is_none());
            let mut exact = None;
            if is_large || values.iter().flatten().any(Value::holds_secret) {
                let mut text = buffer_for(values.iter().flatten());
                serde_json::to_writer::<_, ExactPair>(
                    &mut text,
                    &values.map(|value| value.into_iter().map(Exact).collect()),
                )?;
                exact = Some(delta::compress(&text, &[])?);
            }
            if is_large {
                texts = [None, None];
            }
            let row =
                params![object, version, number, action, attribute, texts[0], texts[1], edit.noise, source, exact];
            self.run("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    /// An object's changes, in order within each version. `attribute` leaves out those that cannot concern it. `needs_values` is
    /// given a change's version and its edit without values, and one that it refuses has neither `before` nor `after`.
    pub fn changes_of(
        &self,
        object: &Object,
        attribute: &Path,
        with_noise: bool,
        needs_values: &dyn Fn(i64, &Edit) -> bool,
    ) -> Result<Vec<StoredChange>> {
        let root = Path(attribute.0.iter().take(1).cloned().collect()).to_string();
        let sql = format!(
            "{CHANGE} WHERE object = ?1 AND (?2 OR NOT noise) AND (attribute IS NULL OR substr(attribute, 1, length(?3)) = ?3)"
        );
        self.read_changes(object, &sql, params![object.row, with_noise, root], needs_values)
    }

    pub fn changes_at(&self, object: &Object, version: i64) -> Result<Vec<StoredChange>> {
        let sql = format!("{CHANGE} WHERE object = ? AND version = ?");
        self.read_changes(object, &sql, [object.row, version], &|_, _| true)
    }

    fn read_changes(
        &self,
        object: &Object,
        sql: &str,
        params: impl rusqlite::Params,
        needs_values: &dyn Fn(i64, &Edit) -> bool,
    ) -> Result<Vec<StoredChange>> {
        let mut changes = Vec::new();
        self.each(sql, params, |row| {
            let moved_from = row.get::<_, Option<i64>>(6)?.map(|source| self.object(source)).transpose()?;
            let path = row.get::<_, Option<Path>>(2)?.unwrap_or_default();
            let mut edit = Edit { path, before: None, after: None, noise: row.get(5)? };
            if needs_values(row.get(0)?, &edit) {
                [edit.before, edit.after] = sides(row)?;
            }
            let change = Change {
                address: object.address.clone(),
                action: row.get(1)?,
                moved_from: moved_from.map(|source| source.address),
                edit,
            };
            changes.push(StoredChange { version: row.get(0)?, change });
            Ok(())
        })?;
        Ok(changes)
    }

    /// What one version did to each address, without the values and without noise.
    pub fn actions_at(&self, version: i64) -> Result<Vec<(Address, Action)>> {
        let sql = "SELECT DISTINCT o.address, c.action FROM revisions r CROSS JOIN objects o ON o.id = r.object
                   CROSS JOIN changes c ON c.object = r.object AND c.version = r.version
                   WHERE r.version = ? AND NOT c.noise";
        self.all(sql, [version], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// (target object, version) for each time that an object moved away.
    pub fn moves_from(&self, object: i64) -> Result<Vec<(i64, i64)>> {
        self.all("SELECT object, version FROM changes WHERE moved_from = ?", [object], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })
    }

    /// (the object that it came from, the version) for each move to this object, oldest first.
    pub fn moves_to(&self, object: i64) -> Result<Vec<(i64, i64)>> {
        let sql = "SELECT moved_from, version FROM changes c CROSS JOIN versions v ON v.id = c.version
                   WHERE object = ? AND moved_from IS NOT NULL ORDER BY v.position";
        self.all(sql, [object], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn count_changes(&self, state: i64) -> Result<usize> {
        let sql = "SELECT count(*) FROM objects o JOIN changes c ON c.object = o.id WHERE o.state = ?";
        Ok(self.scalar(sql, [state])?.unwrap_or(0))
    }

    pub fn clear_changes(&self, state: i64) -> Result<()> {
        self.run("DELETE FROM changes WHERE object IN (SELECT id FROM objects WHERE state = ?)", [state]).map(drop)
    }
}

/// Its JSON, unless that is too large.
fn plain(value: &Value) -> Option<String> {
    let is_surely_large = value.as_str().is_some_and(|text| text.len() > MAX_PLAIN_BYTES);
    (!is_surely_large).then(|| serde_json::to_string(value).ok())?.filter(|text| text.len() <= MAX_PLAIN_BYTES)
}

fn sides(row: &Row) -> Result<[Option<Value>; 2]> {
    let mut sides = match row.get_ref(7)?.as_blob_or_null()? {
        Some(packed) => {
            let pair: ExactPair = serde_json::from_slice(&unpack(packed, None)?).ok().context(Damage("a change"))?;
            pair.map(|mut value| value.pop().map(|exact| exact.0))
        }
        None => [from_json(row, 3)?, from_json(row, 4)?],
    };
    sides.iter_mut().flatten().for_each(Value::share_lists);
    Ok(sides)
}
