//! Look-ups that lead from one state to another: shared ids, and `terraform_remote_state`.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::{Row, params};

use super::{Object, Store};
use crate::sorting::Sorting;
use crate::source::Location;
use crate::spans::TimeSpan;
use crate::terraform::{Address, Fingerprint};

/// An id that more managed objects have had is a common name, such as `default`. Following it would cost every state.
const MOST_NAMESAKES: usize = 64;
/// The objects that have had the id or ARN `?1`. Each half is spelled as its index spells it.
const CALLED: &str = "SELECT object FROM names WHERE name = ?1 AND is_id
                      UNION SELECT object FROM names WHERE name = ?1 AND NOT is_id AND name GLOB 'arn:*'";
/// Spelled as the index `remote_states` spells it.
const IS_REMOTE_STATE: &str = "address GLOB '*data.terraform_remote_state.*'";

/// A managed object that has had some id or ARN.
pub struct Owner {
    pub state: i64,
    pub object: Object,
    /// The body that it has now.
    pub head: Option<i64>,
}

fn state_and_object(row: &Row) -> rusqlite::Result<(i64, Object)> {
    Ok((row.get(0)?, Object { row: row.get(1)?, address: row.get(2)? }))
}

/// A `terraform_remote_state` in a state's newest version.
pub struct RemoteStateRow {
    pub state: i64,
    pub object: Object,
    pub body: i64,
    /// What its settings say, if they say it and its state is diagnosed.
    pub location: Option<Location>,
}

impl Store {
    /// Case does not matter.
    pub fn objects_with_text_in_address(&self, text: &str) -> Result<Vec<(i64, Object)>> {
        let sql =
            "SELECT state, id, address FROM objects WHERE instr(lower(address), lower(?)) ORDER BY address, state";
        self.all(sql, [text], state_and_object)
    }

    /// Each object that has had this id, with its state.
    pub fn objects_with_id(&self, id: &str) -> Result<Vec<(i64, Object)>> {
        let sql = "SELECT o.state, o.id, o.address FROM names n CROSS JOIN objects o ON o.id = n.object
                   WHERE n.name = ? AND n.is_id";
        self.all(sql, [id], state_and_object)
    }

    /// The same for an id or an ARN.
    pub fn objects_called(&self, name: &str) -> Result<Vec<(i64, Object)>> {
        let sql = format!("SELECT p.state, p.id, p.address FROM ({CALLED}) n CROSS JOIN objects p ON p.id = n.object");
        self.all(&sql, [name], state_and_object)
    }

    /// The managed ones among those; none if the name is a common one.
    pub fn owners_of_name(&self, name: &str) -> Result<Vec<Owner>> {
        let sql = format!(
            "SELECT p.state, p.id, p.address, p.head FROM ({CALLED}) n CROSS JOIN objects p ON p.id = n.object
             WHERE NOT is_data_source(p.address) LIMIT ?2"
        );
        let owners = self.all(&sql, params![name, MOST_NAMESAKES + 1], |row| {
            let (state, object) = state_and_object(row)?;
            Ok(Owner { state, object, head: row.get(3)? })
        })?;
        Ok(if owners.len() > MOST_NAMESAKES { Vec::new() } else { owners })
    }

    /// The managed objects of this type that other states hold now, each with its state and its body.
    pub fn current_objects_of_type(&self, state: i64, kind: &str) -> Result<Vec<(i64, Object, i64)>> {
        let sql =
            "SELECT state, id, address, head FROM objects WHERE state != ? AND head IS NOT NULL AND instr(address, ?)";
        let mut found = self.all(sql, params![state, format!("{kind}.")], |row| {
            let (state, object) = state_and_object(row)?;
            Ok((state, object, row.get(3)?))
        })?;
        found.retain(|(_, object, _)| object.address.is_managed() && object.address.kind() == kind);
        Ok(found)
    }

    pub fn ids_of(&self, object: i64) -> Result<Vec<String>> {
        self.column("SELECT name FROM names WHERE object = ? AND is_id", [object])
    }

    /// The other states in which a managed object has had this id; none if the id is a common name.
    pub fn other_states_with_id(&self, state: i64, id: &str) -> Result<Vec<i64>> {
        let sql = "SELECT p.state FROM names n CROSS JOIN objects p ON p.id = n.object
                   WHERE n.name = ? AND n.is_id AND NOT is_data_source(p.address) LIMIT ?";
        let mut states: Vec<i64> = self.column(sql, params![id, MOST_NAMESAKES + 1])?;
        if states.len() > MOST_NAMESAKES {
            return Ok(Vec::new());
        }
        states.retain(|other| *other != state);
        states.order();
        states.dedup();
        Ok(states)
    }

    /// What the managed objects of other states that have had this id hold now.
    pub fn current_bodies_elsewhere(&self, state: i64, id: &str) -> Result<Vec<i64>> {
        let sql = "SELECT p.head FROM names n CROSS JOIN objects p ON p.id = n.object
                   WHERE n.name = ? AND n.is_id AND p.state != ? AND p.head IS NOT NULL AND NOT is_data_source(p.address) LIMIT ?";
        self.column(sql, params![id, state, MOST_NAMESAKES])
    }

    /// The managed addresses that a state has now, each with the digest of what it holds.
    pub fn managed_addresses(&self, state: i64) -> Result<HashMap<Address, Fingerprint>> {
        let sql = "SELECT p.address, b.digest FROM objects p JOIN bodies b ON b.id = p.head WHERE p.state = ?";
        let mut all = self.all(sql, [state], |row| Ok((row.get::<_, Address>(0)?, row.get(1)?)))?;
        all.retain(|(address, _)| address.is_managed());
        Ok(all.into_iter().collect())
    }

    /// The objects that other states changed in that time, each with its body after the change, or before its removal.
    pub fn changed_elsewhere(&self, state: i64, during: TimeSpan) -> Result<Vec<(Address, Option<i64>)>> {
        let sql = "SELECT o.address, coalesce(r.body, (SELECT max(id) FROM bodies WHERE object = o.id))
                   FROM versions v CROSS JOIN revisions r ON r.version = v.id CROSS JOIN objects o ON o.id = r.object
                   WHERE v.time >= ? AND v.time < ? AND v.state != ?";
        self.all(sql, params![during.from, during.to, state], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The state's objects and ids that another state has had too, with the same ARN or as a full id.
    pub fn shared_identities(&self, state: i64) -> Result<Vec<(Object, String)>> {
        let sql = "SELECT o.id, o.address, n.name FROM objects o CROSS JOIN names n ON n.object = o.id
             WHERE o.state = ?1 AND n.is_id AND EXISTS (
                 SELECT 1 FROM (SELECT p.id, p.state FROM names m CROSS JOIN objects p ON p.id = m.object
                                WHERE m.name = n.name AND m.is_id AND NOT is_data_source(p.address) LIMIT ?2) other
                 WHERE other.state != ?1 AND (n.name GLOB '/subscriptions/*' OR n.name GLOB 'projects/*' OR EXISTS (
                     SELECT 1 FROM names a CROSS JOIN names b ON b.object = other.id AND b.name = a.name
                     WHERE a.object = o.id AND a.name GLOB 'arn:*')))";
        self.all(sql, params![state, MOST_NAMESAKES], |row| {
            Ok((Object { row: row.get(0)?, address: row.get(1)? }, row.get(2)?))
        })
    }

    /// Every `terraform_remote_state` that the state has had.
    pub fn remote_states_in(&self, state: i64) -> Result<Vec<Object>> {
        let sql =
            format!("SELECT state, id, address FROM objects WHERE state = ? AND {IS_REMOTE_STATE} ORDER BY address");
        Ok(self.all(&sql, [state], state_and_object)?.into_iter().map(|(_, object)| object).collect())
    }

    /// Those of all states.
    pub fn outputs_and_remote_states(&self) -> Result<Vec<Object>> {
        let sql = format!(
            "SELECT state, id, address FROM objects WHERE address GLOB 'output.*'
             UNION ALL SELECT state, id, address FROM objects WHERE {IS_REMOTE_STATE}"
        );
        Ok(self.all(&sql, [], state_and_object)?.into_iter().map(|(_, object)| object).collect())
    }

    pub fn states_with_remote_state(&self) -> Result<Vec<i64>> {
        self.column(&format!("SELECT DISTINCT state FROM objects WHERE {IS_REMOTE_STATE}"), [])
    }

    /// Each one that a state has in its newest version.
    pub fn current_remote_states(&self) -> Result<Vec<RemoteStateRow>> {
        let sql = format!(
            "SELECT o.state, id, address, head, root, key
             FROM objects o LEFT JOIN remote_locations l ON l.state = o.state AND l.body = head
             WHERE {IS_REMOTE_STATE} AND head IS NOT NULL"
        );
        self.all(&sql, [], |row| {
            let (state, object) = state_and_object(row)?;
            let location = row.get::<_, Option<String>>(4)?.zip(row.get(5)?).map(|(root, key)| Location { root, key });
            Ok(RemoteStateRow { state, object, body: row.get(3)?, location })
        })
    }

    /// The bodies of those in one state's newest version.
    pub fn current_remote_state_bodies(&self, state: i64) -> Result<Vec<i64>> {
        self.column(
            &format!(
                "SELECT head FROM objects WHERE state = ? AND {IS_REMOTE_STATE} AND head IS NOT NULL ORDER BY head"
            ),
            [state],
        )
    }

    /// Goes with the state's diagnosis.
    pub fn add_remote_location(&self, state: i64, body: i64, Location { root, key }: &Location) -> Result<()> {
        self.run("INSERT INTO remote_locations VALUES (?, ?, ?, ?)", params![state, body, root, key]).map(drop)
    }

    /// By body.
    pub fn remote_locations(&self, state: i64) -> Result<Vec<(i64, Location)>> {
        let sql = "SELECT body, root, key FROM remote_locations WHERE state = ? ORDER BY body";
        self.all(sql, [state], |row| Ok((row.get(0)?, Location { root: row.get(1)?, key: row.get(2)? })))
    }
}
