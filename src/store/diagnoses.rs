//! What was last diagnosed of each state, and the ids that its findings have been given.
//!
//! Whatever changes an input of a diagnosis drops that diagnosis, in the same transaction. So one that is stored is
//! current, and holds no value that has been masked since.

use anyhow::{Context, Result};
use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::content::unpack;
use super::damage::Damage;
use super::derivations::Derived;
use super::open::Store;
use super::record::State;
use crate::delta;
use crate::terraform::{Address, Path};
use crate::text::named_enum;
use crate::time::{Period, Time, Window};

named_enum!(
    /// What the run that wrote a version had to do with one of its changes.
    ChangeCause {
        Applied = "applied",
        /// It recorded the change, and did not make it.
        Failed = "failed",
        /// It only recorded what had happened before.
        Refreshed = "refreshed",
        /// It only caught up with a change to another managed resource.
        Echo = "echo",
        /// It changed the state alone.
        Edited = "edited",
        Unknown = "unknown",
    }
);

impl ChangeCause {
    /// Whether the run's commit and approver can stand for the change.
    pub fn may_be_the_runs(self) -> bool {
        !matches!(self, Self::Refreshed | Self::Echo)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Explanation {
    pub cause: ChangeCause,
    pub caused_by: Option<String>,
    pub finding_id: Option<String>,
}

impl Explanation {
    pub const UNKNOWN: Self = Self { cause: ChangeCause::Unknown, caused_by: None, finding_id: None };
}

/// The explanation of a version's changes, of those to one object, or of one change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CauseRow {
    pub address: Option<Address>,
    pub attribute: Path,
    /// A list can lose one member and gain another at the same index.
    pub is_removal: bool,
    pub explanation: Explanation,
}

/// What can outdate a diagnosis, apart from a change to its state or to the evidence.
#[derive(Clone, Copy)]
pub struct Validity {
    /// No run can still be under way, so an ingest that finds nothing new changes nothing.
    pub is_final: bool,
    /// It depends on what other states wrote before this time.
    pub looked_elsewhere: Option<Time>,
}

impl Store {
    /// Those with no stored diagnosis that is current.
    pub fn undiagnosed_states(&self) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM states WHERE ? OR unsettled OR id NOT IN (SELECT state FROM diagnoses)";
        self.column(sql, [!self.is_current(Derived::Diagnoses)?])
    }

    /// What was stored of the state as a whole. `None` if its diagnosis is not current.
    pub fn diagnosis<T: DeserializeOwned>(&self, state: &State) -> Result<Option<T>> {
        if state.unsettled || !self.is_current(Derived::Diagnoses)? {
            return Ok(None);
        }
        Ok(self.unpacked("SELECT data FROM diagnoses WHERE state = ?", [state.row])?.pop())
    }

    pub fn findings<T: DeserializeOwned>(&self, state: i64) -> Result<Vec<T>> {
        self.unpacked("SELECT data FROM findings WHERE state = ? ORDER BY number", [state])
    }

    /// Those that can have happened in the period, in the order in which they were added.
    pub fn unrecorded_changes<T: DeserializeOwned>(&self, state: i64, period: Period) -> Result<Vec<T>> {
        let sql = "SELECT data FROM unrecorded_changes
                   WHERE state = ? AND coalesce(latest >= ?, 1) AND coalesce(earliest < ?, 1) ORDER BY rowid";
        self.unpacked(sql, params![state, period.since, period.until])
    }

    /// Oldest first.
    pub fn outside_calls<T: DeserializeOwned>(&self, state: i64, period: Period) -> Result<Vec<T>> {
        let (since, until) = period.bounds();
        let sql = "SELECT data FROM outside_calls WHERE state = ? AND time >= ? AND time < ? ORDER BY time, rowid";
        self.unpacked(sql, params![state, since, until])
    }

    /// Those that lasted into the period, oldest first.
    pub fn runs<T: DeserializeOwned>(&self, state: i64, period: Period) -> Result<Vec<T>> {
        let sql = "SELECT data FROM runs WHERE state = ? AND latest >= ? AND earliest < ? ORDER BY number";
        let (since, until) = period.bounds();
        let mut all = Vec::new();
        self.each(sql, params![state, since, until], |row| {
            all.push(serde_json::from_str(row.get_ref(0)?.as_str()?).context(Damage("a stored run"))?);
            Ok(())
        })?;
        Ok(all)
    }

    fn unpacked<T: DeserializeOwned>(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |row| {
            let json = unpack(row.get_ref(0)?.as_blob()?, None)?;
            all.push(serde_json::from_slice(&json).context(Damage("a stored diagnosis"))?);
            Ok(())
        })?;
        Ok(all)
    }

    pub fn causes(&self, state: i64, version: i64) -> Result<Vec<CauseRow>> {
        let sql = "SELECT o.address, nullif(c.attribute, ''), c.is_removal, c.cause, c.caused_by, c.finding
                   FROM causes c LEFT JOIN objects o ON o.id = c.object WHERE c.state = ? AND c.version = ?";
        self.all(sql, [state, version], |row| {
            Ok(CauseRow {
                address: row.get(0)?,
                attribute: row.get::<_, Option<Path>>(1)?.unwrap_or_default(),
                is_removal: row.get(2)?,
                explanation: Explanation { cause: row.get(3)?, caused_by: row.get(4)?, finding_id: row.get(5)? },
            })
        })
    }

    /// Begins a state's diagnosis anew. The methods below add to it.
    pub fn set_diagnosis(&self, state: i64, validity: Validity, whole: &impl Serialize) -> Result<()> {
        self.drop_diagnosis(state)?;
        let row = params![state, validity.is_final, validity.looked_elsewhere, packed(whole)?];
        self.run("INSERT INTO diagnoses VALUES (?, ?, ?, ?)", row).map(drop)
    }

    pub fn add_finding(&self, state: i64, number: usize, finding: &impl Serialize) -> Result<()> {
        self.run("INSERT INTO findings VALUES (?, ?, ?)", params![state, number, packed(finding)?]).map(drop)
    }

    pub fn add_run(
        &self,
        state: i64,
        number: usize,
        (earliest, latest): (Time, Time),
        run: &impl Serialize,
    ) -> Result<()> {
        let row = params![state, number, earliest, latest, serde_json::to_string(run)?];
        self.run("INSERT INTO runs VALUES (?, ?, ?, ?, ?)", row).map(drop)
    }

    pub fn add_outside_call(&self, state: i64, time: Time, call: &impl Serialize) -> Result<()> {
        self.run("INSERT INTO outside_calls VALUES (?, ?, ?)", params![state, time, packed(call)?]).map(drop)
    }

    pub fn add_unrecorded_change(&self, state: i64, when: Window, change: &impl Serialize) -> Result<()> {
        let row = params![state, when.earliest, when.latest, packed(change)?];
        self.run("INSERT INTO unrecorded_changes VALUES (?, ?, ?, ?)", row).map(drop)
    }

    pub fn add_cause(&self, state: i64, version: i64, row: &CauseRow) -> Result<()> {
        let object = row.address.as_ref().map(|address| self.object_at(state, address)).transpose()?.flatten();
        let Explanation { cause, caused_by, finding_id } = &row.explanation;
        let (object, attribute) = (object.unwrap_or(0), row.attribute.to_string());
        let values = params![state, version, object, attribute, row.is_removal, cause, caused_by, finding_id];
        self.run("INSERT INTO causes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
    }

    /// Each key with the id that it stands for.
    pub fn finding_keys(&self, state: i64) -> Result<Vec<(String, String)>> {
        self.all("SELECT key, finding FROM finding_keys WHERE state = ?", [state], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn set_finding_key(&self, state: i64, key: &str, finding: &str) -> Result<()> {
        let sql = "INSERT INTO finding_keys VALUES (?, ?, ?)
                   ON CONFLICT DO UPDATE SET finding = excluded.finding WHERE finding != excluded.finding";
        self.run(sql, params![state, key, finding]).map(drop)
    }

    /// The states that have a key which starts with these hex digits.
    pub fn states_with_finding_key(&self, start: &str) -> Result<Vec<i64>> {
        self.column("SELECT DISTINCT state FROM finding_keys WHERE key >= ?1 AND key < ?1 || 'g'", [start])
    }

    pub(super) fn drop_diagnosis(&self, state: i64) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE state = ?", [state]).map(drop)
    }

    pub fn drop_all_diagnoses(&self) -> Result<()> {
        self.run("DELETE FROM diagnoses", []).map(drop)
    }

    /// For a state that has changed: its own, and those of the states that have had one of its ids.
    pub fn drop_diagnoses_around(&self, state: i64) -> Result<()> {
        self.drop_diagnosis(state)?;
        if self.scalar::<i64>("SELECT 1 FROM diagnoses", [])?.is_none() {
            return Ok(());
        }
        let sql = "DELETE FROM diagnoses WHERE state IN (
                       SELECT other.state
                       FROM (SELECT DISTINCT name FROM objects o CROSS JOIN names ON object = o.id
                             WHERE o.state = ? AND is_id AND o.address NOT GLOB 'data.*' AND o.address NOT GLOB '*.data.*') own
                       CROSS JOIN names n ON n.name = own.name AND n.is_id CROSS JOIN objects other ON other.id = n.object)";
        self.run(sql, [state]).map(drop)
    }

    /// For a new version of this time, in any state.
    pub(super) fn drop_diagnoses_that_looked_at(&self, time: Time) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE looked_elsewhere > ?", [time]).map(drop)
    }

    pub(super) fn drop_diagnoses_that_wait(&self) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE NOT is_final", []).map(drop)
    }
}

fn packed(value: &impl Serialize) -> Result<Vec<u8>> {
    delta::compress(&serde_json::to_vec(value)?, &[])
}
