//! Instances: objects, their bodies, and the revisions that say which body held when.

use std::rc::Rc;

use anyhow::{Context, Result};
use foldhash::HashMap;
use rusqlite::{Row, params};

use super::cache::Base;
use super::damage::Damage;
use super::{Clue, Store};
use crate::delta;
use crate::diff::Side;
use crate::secrets::Redacted;
use crate::sorting::Sorting;
use crate::terraform::{Address, Fingerprint, Instance, Value};

#[derive(Clone, Debug)]
pub struct Object {
    pub row: i64,
    pub address: Address,
}

/// A body, without its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Held {
    pub body: i64,
    base: Option<i64>,
    pub tainted: bool,
    pub digest: Fingerprint,
}

impl Held {
    pub fn side(self) -> Side {
        Side { body: self.body, tainted: self.tainted }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Revision {
    pub object: i64,
    pub version: i64,
    /// `None` when the object left the state.
    pub held: Option<Held>,
}

const REVISION: &str = "SELECT r.object, r.version, b.id, b.base, b.tainted, b.digest FROM revisions r LEFT JOIN bodies b ON b.id = r.body";

fn held(row: &Row) -> rusqlite::Result<Option<Held>> {
    let read = |body| Ok(Held { body, base: row.get(3)?, tainted: row.get(4)?, digest: row.get(5)? });
    row.get::<_, Option<i64>>(2)?.map(read).transpose()
}

fn revision(row: &Row) -> rusqlite::Result<Revision> {
    Ok(Revision { object: row.get(0)?, version: row.get(1)?, held: held(row)? })
}

fn object(row: &Row) -> rusqlite::Result<Object> {
    Ok(Object { row: row.get(0)?, address: row.get(1)? })
}

impl Store {
    /// The state's objects whose address starts with `prefix`, in address order.
    pub fn objects(&self, state: i64, prefix: &str) -> Result<Vec<Object>> {
        let sql = "SELECT id, address FROM objects WHERE state = ?1 AND substr(address, 1, length(?2)) = ?2";
        let mut objects = self.all(sql, params![state, prefix], object)?;
        objects.order_by(|a, b| a.address.cmp(&b.address));
        Ok(objects)
    }

    pub fn object(&self, row: i64) -> Result<Object> {
        Ok(self
            .one("SELECT id, address FROM objects WHERE id = ?", [row], object)?
            .ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn object_at(&self, state: i64, address: &Address) -> Result<Option<i64>> {
        self.scalar("SELECT id FROM objects WHERE address = ? AND state = ?", params![address.as_str(), state])
    }

    /// (state, address) for every address in the database that starts with `prefix`.
    pub fn addresses_starting(&self, prefix: &str) -> Result<Vec<(i64, Address)>> {
        let sql = "SELECT state, address FROM objects WHERE address >= ?1 AND address < ?1 || char(1114111)";
        self.all(sql, [prefix], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn states_with_address(&self, address: &Address) -> Result<Vec<i64>> {
        self.column("SELECT state FROM objects WHERE address = ?", [address.as_str()])
    }

    /// Every object of the state, and what it holds in the newest readable version.
    pub fn heads(&self, state: i64) -> Result<Vec<(Object, Option<Held>)>> {
        let sql = "SELECT o.id, o.address, b.id, b.base, b.tainted, b.digest
                   FROM objects o LEFT JOIN bodies b ON b.id = o.head WHERE o.state = ?";
        self.all(sql, [state], |row| Ok((object(row)?, held(row)?)))
    }

    pub fn add_object(&self, state: i64, address: &Address) -> Result<i64> {
        self.note_clue(Clue::Address(address))?;
        self.insert("INSERT INTO objects (state, address) VALUES (?, ?)", params![state, address.as_str()])
    }

    /// The objects whose address has a `for_each` key, each with its state.
    pub fn objects_with_string_key(&self) -> Result<Vec<(i64, Object)>> {
        let sql = r#"SELECT id, address, state FROM objects WHERE instr(address, '["')"#;
        self.all(sql, [], |row| Ok((row.get(2)?, object(row)?)))
    }

    /// Gives the object another address. Its bodies' digests cover that, and the caller must renew those of its versions.
    pub fn rename_object(&self, object: i64, address: &Address) -> Result<()> {
        let mut digests = Vec::new();
        self.each_body(object, |held, text| {
            digests.push((held.body, self.key.of_instance(address, &Self::parse_body(text)?)));
            Ok(())
        })?;
        for (body, digest) in digests {
            self.run("UPDATE bodies SET digest = ? WHERE id = ?", params![digest, body])?;
        }
        self.run("UPDATE objects SET address = ? WHERE id = ?", params![address.as_str(), object]).map(drop)
    }

    /// The body that was stored last.
    pub fn last_body_of(&self, object: i64) -> Result<Option<i64>> {
        self.scalar("SELECT max(id) FROM bodies WHERE object = ?", [object])
    }

    pub fn set_head(&self, object: i64, held: Option<Held>) -> Result<()> {
        self.run("UPDATE objects SET head = ? WHERE id = ?", params![held.map(|held| held.body), object]).map(drop)
    }

    /// In no particular order.
    pub fn revisions_of(&self, object: i64) -> Result<Vec<Revision>> {
        self.all(&format!("{REVISION} WHERE r.object = ?"), [object], revision)
    }

    pub fn revisions_at(&self, version: i64) -> Result<Vec<Revision>> {
        self.all(&format!("{REVISION} WHERE r.version = ?"), [version], revision)
    }

    pub fn revision(&self, object: i64, version: i64) -> Result<Option<Revision>> {
        self.one(&format!("{REVISION} WHERE r.object = ? AND r.version = ?"), [object, version], revision)
    }

    /// What the object held in the version at `position`.
    pub fn held_at(&self, object: i64, position: usize) -> Result<Option<Held>> {
        let sql = format!(
            "{REVISION} JOIN versions v ON v.id = r.version WHERE r.object = ? AND v.position <= ? ORDER BY v.position DESC LIMIT 1"
        );
        Ok(self.one(&sql, params![object, position], held)?.flatten())
    }

    pub fn set_revision(&self, object: i64, version: i64, held: Option<Held>) -> Result<()> {
        self.run(
            "INSERT OR REPLACE INTO revisions VALUES (?, ?, ?)",
            params![object, version, held.map(|held| held.body)],
        )
        .map(drop)
    }

    pub fn remove_revision(&self, object: i64, version: i64) -> Result<()> {
        self.run("DELETE FROM changes WHERE object = ? AND version = ?", [object, version])?;
        self.run("DELETE FROM revisions WHERE object = ? AND version = ?", [object, version]).map(drop)
    }

    /// Stores an instance against the same base as `previous`, or as a new base once that has drifted too far.
    pub fn add_body(
        &self,
        object: &Object,
        instance: Redacted<Instance>,
        digest: Fingerprint,
        previous: Option<Held>,
    ) -> Result<Held> {
        let mut text = buffer_for([&instance.attributes]);
        serde_json::to_writer(&mut text, &*instance)?;
        let mut packed = None;
        if let Some(base) = previous.map(|previous| previous.base.unwrap_or(previous.body)) {
            let known = self.base(base)?;
            let data = delta::compress(&text, &known.text)?;
            packed = (data.len() * 2 < known.packed_bytes).then_some((Some(base), data));
        }
        let (base, data) = packed.map_or_else(|| delta::compress(&text, &[]).map(|data| (None, data)), Ok)?;
        let sql = "INSERT INTO bodies (object, base, tainted, digest, data) VALUES (?, ?, ?, ?, ?)";
        let body = self.insert(sql, params![object.row, base, instance.tainted, digest, data])?;
        let held = Held { body, base, tainted: instance.tainted, digest };
        let same_names = previous
            .and_then(|previous| self.cached(previous.body))
            .is_some_and(|old| old.names().eq(instance.names()));
        if !same_names {
            self.add_names(object, &instance)?;
        }
        self.cache.borrow_mut().instances.put(body, instance.into_inner(), text.len());
        Ok(held)
    }

    fn cached(&self, body: i64) -> Option<Rc<Instance>> {
        self.cache.borrow().instances.get(body)
    }

    fn base(&self, body: i64) -> Result<Rc<Base>> {
        if let Some(base) = self.cache.borrow().bases.get(body) {
            return Ok(base);
        }
        let packed = self.body_row(body)?.1;
        let text = unpack(&packed, None)?;
        let bytes = text.len();
        Ok(self.cache.borrow_mut().bases.put(body, Base { text, packed_bytes: packed.len() }, bytes))
    }

    fn body_row(&self, body: i64) -> Result<(Option<i64>, Vec<u8>)> {
        let row =
            self.one("SELECT base, data FROM bodies WHERE id = ?", [body], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(row.ok_or(rusqlite::Error::QueryReturnedNoRows)?)
    }

    pub fn body(&self, body: i64) -> Result<Rc<Instance>> {
        if let Some(instance) = self.cached(body) {
            return Ok(instance);
        }
        let (base, data) = self.body_row(body)?;
        let text = unpack(&data, base.map(|base| self.body_row(base)).transpose()?.map(|(_, data)| data).as_deref())?;
        let mut instance = Self::parse_body(&text)?;
        instance.attributes.share_lists();
        Ok(self.cache.borrow_mut().instances.put(body, instance, text.len()))
    }

    pub fn parse_body(text: &[u8]) -> Result<Instance> {
        serde_json::from_slice(text).ok().context(Damage("an instance"))
    }

    /// Visits the JSON of each of an object's bodies, bases first.
    pub fn each_body(&self, object: i64, mut visit: impl FnMut(Held, &[u8]) -> Result<()>) -> Result<()> {
        let mut base_text = (None, Vec::new());
        self.each(
            "SELECT data, 0, id, base, tainted, digest FROM bodies WHERE object = ? ORDER BY id",
            [object],
            |row| {
                let (data, Some(held)) = (row.get_ref(0)?.as_blob()?, held(row)?) else { return Ok(()) };
                if base_text.0 != held.base.or(Some(held.body)) {
                    let base_data = held.base.map(|base| self.body_row(base)).transpose()?.map(|(_, data)| data);
                    base_text = (held.base.or(Some(held.body)), unpack(base_data.as_deref().unwrap_or(data), None)?);
                }
                match held.base {
                    Some(_) => visit(held, &delta::decompress(data, &base_text.1).context(Damage("an instance"))?),
                    None => visit(held, &base_text.1),
                }
            },
        )
    }

    /// Replaces every body of an object with what `mask` makes of it.
    pub fn rewrite_bodies(&self, object: &Object, mask: impl Fn(Instance) -> Redacted<Instance>) -> Result<()> {
        let (mut bases, mut rewritten) = (HashMap::<i64, Vec<u8>>::default(), Vec::new());
        self.each_body(object.row, |held, text| {
            let text = serde_json::to_vec(&*mask(Self::parse_body(text)?))?;
            let base =
                held.base.and_then(|base| bases.get(&base)).map(|data| delta::decompress(data, &[])).transpose()?;
            let data = delta::compress(&text, base.as_deref().unwrap_or_default())?;
            if held.base.is_none() {
                bases.insert(held.body, data.clone());
            }
            rewritten.push((held.body, data));
            Ok(())
        })?;
        for (body, data) in rewritten {
            self.run("UPDATE bodies SET data = ? WHERE id = ?", params![data, body])?;
        }
        self.cache.take();
        self.rebuild_names(object)
    }

    /// Stores the same instance as before, masked in another way. The object's names and changes are not updated.
    pub fn replace_body(&self, object: i64, held: Held, instance: Redacted<Instance>) -> Result<()> {
        let text = serde_json::to_vec(&*instance)?;
        let old_base = unpack(&self.body_row(held.base.unwrap_or(held.body))?.1, None)?;
        let data = delta::compress(&text, if held.base.is_some() { &old_base } else { &[] })?;
        self.run("UPDATE bodies SET data = ? WHERE id = ?", params![data, held.body])?;
        if held.base.is_none() {
            for body in self.column("SELECT id FROM bodies WHERE object = ? AND base = ?", [object, held.body])? {
                let own_text = delta::decompress(&self.body_row(body)?.1, &old_base).context(Damage("an instance"))?;
                self.run("UPDATE bodies SET data = ? WHERE id = ?", params![delta::compress(&own_text, &text)?, body])?;
            }
        }
        self.cache.take();
        Ok(())
    }

    /// Removes the bodies that no version holds, unless others are compressed against them.
    pub fn remove_unused_bodies(&self, object: i64) -> Result<()> {
        let sql =
            "WITH held AS (SELECT b.id, b.base FROM revisions r JOIN bodies b ON b.id = r.body WHERE r.object = ?1)
                   DELETE FROM bodies WHERE object = ?1
                   AND id NOT IN (SELECT id FROM held UNION SELECT base FROM held WHERE base IS NOT NULL)";
        if self.run(sql, [object])? > 0 {
            self.cache.take();
        }
        Ok(())
    }

    pub fn last_body(&self, state: i64) -> Result<Option<i64>> {
        self.scalar("SELECT (SELECT max(id) FROM bodies) FROM objects WHERE state = ? LIMIT 1", [state])
    }
}

/// Room for the values' JSON. Growing a buffer around a huge string would need three times its size.
pub(super) fn buffer_for<'a>(values: impl IntoIterator<Item = &'a Value>) -> Vec<u8> {
    let strings = values.into_iter().flat_map(|value| value.entries().map(|(_, inner)| inner).chain([value]));
    let bytes: usize = strings.filter_map(Value::as_str).map(str::len).sum();
    Vec::with_capacity(bytes + bytes / 4 + 4096)
}

pub(super) fn unpack(data: &[u8], base_data: Option<&[u8]>) -> Result<Vec<u8>> {
    let base = base_data.map_or(Ok(Vec::new()), |base| delta::decompress(base, &[]));
    base.and_then(|base| delta::decompress(data, &base)).context(Damage("compressed content"))
}
