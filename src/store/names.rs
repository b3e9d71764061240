//! The ids, ARNs and names by which evidence refers to an object.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::params;

use super::{Clue, Object, Store};
use crate::secrets::Redactor;
use crate::terraform::{Address, Instance};
use crate::time::Time;

pub struct Arrival {
    pub state: i64,
    pub address: Address,
    pub time: Time,
    pub instance: Rc<Instance>,
}

impl Store {
    pub(super) fn add_names(&self, object: &Object, instance: &Instance) -> Result<()> {
        for (name, is_id) in instance.names() {
            let added = self.run("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", params![name, object.row, is_id])?;
            if is_id && added > 0 {
                self.note_clue(Clue::Id(&object.address, name))?;
            }
        }
        Ok(())
    }

    pub fn rebuild_names(&self, object: &Object) -> Result<()> {
        self.run("DELETE FROM names WHERE object = ?", [object.row])?;
        self.each_body(object.row, |_, text| self.add_names(object, &Self::parse_body(text)?))
    }

    /// Whether the names on file are those that the object's bodies hold.
    pub fn names_are_current(&self, object: i64) -> Result<bool> {
        let mut expected = std::collections::BTreeSet::new();
        self.each_body(object, |_, text| {
            expected.extend(Self::parse_body(text)?.names().map(|(name, is_id)| (name.to_owned(), is_id)));
            Ok(())
        })?;
        let sql = "SELECT name, is_id FROM names WHERE object = ? ORDER BY name, is_id";
        Ok(self.all(sql, [object], |row| Ok((row.get(0)?, row.get(1)?)))?.into_iter().eq(expected))
    }

    /// Tells the redactor every id, ARN and name that one state's objects, or those of all states, have had.
    pub fn spare_identities(&self, redactor: &mut Redactor, state: Option<i64>) -> Result<()> {
        if !redactor.knows_values() {
            return Ok(());
        }
        if let Some(state) = state {
            for source in self.sources_of_masked_outputs(state)? {
                self.spare_names_of(redactor, Some(source))?;
            }
        }
        self.spare_names_of(redactor, state)
    }

    fn spare_names_of(&self, redactor: &mut Redactor, state: Option<i64>) -> Result<()> {
        let sql = "SELECT n.name, o.address FROM objects o CROSS JOIN names n ON n.object = o.id WHERE o.state BETWEEN ? AND ?";
        self.each(sql, [state.unwrap_or(i64::MIN), state.unwrap_or(i64::MAX)], |row| {
            let name = row.get_ref(0)?.as_str()?;
            if redactor.finds_copy_in(name) {
                redactor.spare(&row.get(1)?, name);
            }
            Ok(())
        })
    }

    pub fn names_of(&self, object: i64) -> Result<Vec<String>> {
        self.column("SELECT name FROM names WHERE object = ?", [object])
    }

    /// Every ARN that a state's objects have had.
    pub fn arns(&self, state: i64) -> Result<Vec<String>> {
        let sql = "SELECT n.name FROM objects o JOIN names n ON n.object = o.id
                   WHERE o.state = ? AND n.name GLOB 'arn:*' AND NOT is_data_source(o.address)";
        self.column(sql, [state])
    }

    /// The rows of a state's objects that have had an ARN.
    pub fn objects_with_arn(&self, state: i64) -> Result<HashSet<i64>> {
        let sql =
            "SELECT o.id FROM objects o JOIN names n ON n.object = o.id WHERE o.state = ? AND n.name GLOB 'arn:*'";
        Ok(self.column(sql, [state])?.into_iter().collect())
    }

    /// The addresses that have had this id in the state.
    pub fn owners(&self, state: i64, id: &str) -> Result<Vec<Address>> {
        let sql = "SELECT o.address FROM names n CROSS JOIN objects o ON o.id = n.object WHERE n.name = ? AND n.is_id AND o.state = ?";
        self.column(sql, params![id, state])
    }

    /// Each time that an object with this id, and this ARN if one is given, was created or replaced in another state.
    pub fn arrivals_elsewhere(&self, state: i64, id: &str, arn: Option<&str>) -> Result<Vec<Arrival>> {
        if !self.has_several_states()? {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT DISTINCT o.state, o.address, v.time, r.body FROM names n CROSS JOIN objects o ON o.id = n.object
                   JOIN changes c ON c.object = o.id JOIN versions v ON v.id = c.version
                   JOIN revisions r ON r.object = o.id AND r.version = v.id
                   WHERE n.name = ?1 AND n.is_id AND o.state != ?2 AND c.action IN ('create', 'replace')
                   AND r.body IS NOT NULL AND (?3 IS NULL OR ?3 IN (SELECT name FROM names WHERE object = o.id))";
        let mut arrivals = Vec::new();
        // The address has had the id at some time, and each of its other objects arrived too.
        self.each(sql, params![id, state, arn], |row| {
            let instance = self.body(row.get(3)?)?;
            if instance.real_id() == Some(id) {
                arrivals.push(Arrival { state: row.get(0)?, address: row.get(1)?, time: row.get(2)?, instance });
            }
            Ok(())
        })?;
        Ok(arrivals)
    }

    pub fn states_with_pair(&self, address: &Address, id: &str) -> Result<Vec<i64>> {
        let sql = "SELECT o.state FROM names n CROSS JOIN objects o ON o.id = n.object WHERE n.name = ? AND n.is_id AND o.address = ?";
        self.column(sql, [id, address.as_str()])
    }
}
