//! What was last diagnosed of each state, and the ids that its findings have been given.
//!
//! Whatever changes an input of a diagnosis drops that diagnosis, in the same transaction. So one that is stored is
//! current, and holds no value that has been masked since.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use memchr::memmem::Finder;
use rusqlite::{Row, params};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::content::unpack;
use super::damage::Damage;
use super::derivations::Derived;
use super::events::name_key;
use super::open::Store;
use super::record::State;
use crate::delta;
use crate::terraform::{Address, Fingerprint, Path};
use crate::text::named_enum;
use crate::time::{Period, Time, Window};
use crate::tolerances::{ROUNDING, TRAIL_SILENCE};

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

/// What a diagnosis relies on, apart from its own state with its plans and logs.
#[derive(Clone, Default)]
pub struct Reliance {
    /// An ingest at this time or later can change it.
    awaited: Option<Time>,
    other_states_until: Option<Time>,
    trail_until: Option<Time>,
    /// Those for which it has read every call.
    names: BTreeSet<i64>,
    /// The ids and ARNs that it looked for in other states, each with the body that had it.
    references: BTreeMap<String, Option<i64>>,
}

impl Reliance {
    pub fn wait_for(&mut self, time: Time) {
        self.awaited = Some(self.awaited.map_or(time, |awaited| awaited.min(time)));
    }

    pub fn note_other_states_until(&mut self, time: Time) {
        self.other_states_until = self.other_states_until.max(Some(time));
    }

    pub fn note_trail_until(&mut self, time: Time) {
        self.trail_until = self.trail_until.max(Some(time));
    }

    pub fn note_reference(&mut self, name: &str, holder: Option<i64>) {
        self.references.insert(name.to_owned(), holder);
    }

    pub fn note_names(&mut self, names: &[Fingerprint]) {
        self.names.extend(names.iter().copied().map(name_key));
    }
}

/// What it takes to choose and count plans and logs without reading them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PieceListing {
    pub piece: i64,
    pub file: i64,
    pub time: Option<Time>,
    pub ended: Option<Time>,
    pub is_unplaced: bool,
    pub unread_lines: usize,
}

/// What SQL can see of a finding.
pub struct FindingListing<'a> {
    pub id: &'a str,
    pub kind: &'a str,
    pub severity: &'a str,
    pub confidence: &'a str,
    pub status: &'a str,
    pub is_resolved: bool,
    pub address: Option<&'a str>,
    pub attribute: Option<String>,
    pub caused_by: Option<&'a str>,
    pub began: Option<Time>,
    pub span: Window,
}

/// Which of a state's findings are wanted.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct FindingFilter {
    pub period: Period,
    pub only_unresolved: bool,
}

const LAST_PACK: &str = "(SELECT coalesce(max(id), 0) FROM event_packs)";
const LISTING: &str = "SELECT evidence, file, time, ended, is_unplaced, unread_lines FROM placements";
const PLACED_IN_PERIOD: &str = "coalesce(coalesce(ended, time) >= ?1, 1) AND coalesce(time < ?2, 1)";

impl Store {
    /// Those whose stored diagnosis, if they have one, may not be current.
    pub fn undiagnosed_states(&self) -> Result<Vec<i64>> {
        let sql = format!(
            "SELECT id FROM states WHERE ? OR unsettled OR id NOT IN (SELECT state FROM diagnoses WHERE last_pack = {LAST_PACK})"
        );
        self.column(&sql, [!self.is_current(Derived::Diagnoses)?])
    }

    /// What was stored of the state as a whole. `None` if its diagnosis is not current.
    pub fn diagnosis<T: DeserializeOwned>(&self, state: &State) -> Result<Option<T>> {
        if state.unsettled || !self.is_current(Derived::Diagnoses)? || self.has_new_call_about(state.row)? {
            return Ok(None);
        }
        Ok(self.parsed("SELECT data FROM diagnoses WHERE state = ?", [state.row])?.pop())
    }

    fn has_new_call_about(&self, state: i64) -> Result<bool> {
        let sql = format!("SELECT last_pack, names FROM diagnoses WHERE state = ? AND last_pack < {LAST_PACK}");
        let read = |row: &Row| Ok((row.get::<_, i64>(0)?, row.get::<_, Vec<u8>>(1)?));
        let Some((last_pack, names)) = self.one(&sql, [state], read)? else { return Ok(false) };
        for name in names.as_chunks().0.iter().copied().map(i64::from_le_bytes) {
            if self.scalar::<i64>("SELECT 1 FROM event_names WHERE name = ? AND pack > ?", [name, last_pack])?.is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Notes that the calls which came after a diagnosis do not concern it.
    pub fn renew_diagnosis(&self, state: i64) -> Result<()> {
        self.run(&format!("UPDATE diagnoses SET last_pack = {LAST_PACK} WHERE state = ?"), [state]).map(drop)
    }

    pub fn findings<T: DeserializeOwned>(&self, state: i64, filter: FindingFilter) -> Result<Vec<T>> {
        let sql = "SELECT data FROM findings WHERE state = ? AND is_resolved <= ?
                   AND coalesce(latest >= ?, 1) AND coalesce(earliest < ?, 1) ORDER BY number";
        self.unpacked(sql, params![state, !filter.only_unresolved, filter.period.since, filter.period.until])
    }

    /// Those with no address of their own, and those with a string that has one of these starts. The others are not parsed.
    pub fn findings_naming<T: DeserializeOwned>(&self, state: i64, starts: &[&str]) -> Result<Vec<T>> {
        let mut finders = Vec::new();
        for start in starts {
            let quoted = serde_json::to_vec(start)?;
            finders.push(Finder::new(&quoted[..quoted.len() - 1]).into_owned());
        }
        let mut all = Vec::new();
        self.each("SELECT data, address IS NULL FROM findings WHERE state = ? ORDER BY number", [state], |row| {
            let json = unpack(row.get_ref(0)?.as_blob()?, None)?;
            if row.get(1)? || finders.iter().any(|finder| finder.find(&json).is_some()) {
                all.push(serde_json::from_slice(&json).context(Damage("a stored diagnosis"))?);
            }
            Ok(())
        })?;
        Ok(all)
    }

    pub fn place_of_piece<T: DeserializeOwned>(&self, piece: i64) -> Result<Option<(PieceListing, T)>> {
        let listing = self.one(&format!("{LISTING} WHERE evidence = ?"), [piece], listing)?;
        Ok(listing.zip(self.parsed("SELECT data FROM placements WHERE evidence = ?", [piece])?.pop()))
    }

    pub fn piece_listings(&self) -> Result<Vec<PieceListing>> {
        self.all(LISTING, [], listing)
    }

    /// The files that hold the `limit` newest plans and logs of the period, of those that have a state.
    pub fn files_placed_last(&self, period: Period, limit: Option<usize>) -> Result<Vec<i64>> {
        let (since, until) = (period.since, period.until);
        let sql = format!("SELECT time FROM placements WHERE {PLACED_IN_PERIOD} ORDER BY time DESC LIMIT 1 OFFSET ?3");
        let oldest = limit.map(|limit| self.scalar::<Time>(&sql, params![since, until, limit])).transpose()?.flatten();
        match oldest {
            Some(oldest) => {
                let sql = format!("SELECT file FROM placements WHERE {PLACED_IN_PERIOD} AND time >= ?3");
                self.column(&sql, params![since, until, oldest])
            }
            None => self.column(&format!("SELECT file FROM placements WHERE {PLACED_IN_PERIOD}"), [since, until]),
        }
    }

    pub fn count_placed(&self, period: Period) -> Result<usize> {
        let number = if period == Period::default() {
            self.scalar("SELECT count(*) FROM placements", [])?
        } else {
            self.scalar(
                &format!("SELECT count(*) FROM placements WHERE {PLACED_IN_PERIOD}"),
                [period.since, period.until],
            )?
        };
        Ok(number.unwrap_or(0))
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
        let sql = "SELECT data FROM runs WHERE state = ? AND latest >= ? AND earliest < ? ORDER BY +number";
        let (since, until) = period.bounds();
        self.parsed(sql, params![state, since, until])
    }

    fn parsed<T: DeserializeOwned>(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<T>> {
        let mut all = Vec::new();
        self.each(sql, params, |row| {
            all.push(serde_json::from_str(row.get_ref(0)?.as_str()?).context(Damage("a stored diagnosis"))?);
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
    pub fn set_diagnosis(&self, state: i64, reliance: &Reliance, whole: &impl Serialize) -> Result<()> {
        self.drop_diagnosis(state)?;
        let Reliance { awaited, other_states_until, trail_until, names, references } = reliance;
        for (name, holder) in references {
            self.run("INSERT OR REPLACE INTO referenced_names VALUES (?, ?, ?)", params![name, state, holder])?;
        }
        let names: Vec<u8> = names.iter().flat_map(|name| name.to_le_bytes()).collect();
        let row = params![state, awaited, other_states_until, trail_until, names, serde_json::to_string(whole)?];
        self.run(&format!("INSERT INTO diagnoses VALUES (?, ?, ?, ?, {LAST_PACK}, ?, ?)"), row).map(drop)
    }

    pub fn add_finding(
        &self,
        state: i64,
        number: usize,
        listing: &FindingListing,
        finding: &impl Serialize,
    ) -> Result<()> {
        let FindingListing {
            id,
            kind,
            severity,
            confidence,
            status,
            is_resolved,
            address,
            attribute,
            caused_by,
            began,
            span,
        } = listing;
        let row = params![
            state,
            number,
            is_resolved,
            span.earliest,
            span.latest,
            id,
            kind,
            severity,
            confidence,
            status,
            address,
            attribute,
            caused_by,
            began,
            packed(finding)?
        ];
        self.run("INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)?;
        self.run(
            "INSERT OR IGNORE INTO first_sightings VALUES (?, ?, ?)",
            params![state, id, Time::now().whole_seconds()],
        )
        .map(drop)
    }

    pub fn first_sighting(&self, state: i64, finding: &str) -> Result<Option<Time>> {
        self.scalar("SELECT time FROM first_sightings WHERE state = ? AND finding = ?", params![state, finding])
    }

    /// The states that may have a run, or a call from outside, with this text in its commit or its people.
    pub fn states_with_run_about(&self, text: &str) -> Result<Vec<i64>> {
        // JSON escapes some characters, and SQLite ignores only ASCII's case.
        let plain = text.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|part| part.len()).unwrap_or_default();
        let sql = "SELECT state FROM runs WHERE data LIKE ?1 UNION SELECT state FROM outside_calls WHERE actor LIKE ?1";
        let mut states = self.column(sql, [format!("%{plain}%")])?;
        states.extend(self.undiagnosed_states()?);
        Ok(states)
    }

    pub fn add_place(&self, state: i64, listing: PieceListing, place: &impl Serialize) -> Result<()> {
        let PieceListing { piece, file, time, ended, is_unplaced, unread_lines } = listing;
        let row = params![piece, state, file, time, ended, is_unplaced, unread_lines, serde_json::to_string(place)?];
        self.run("INSERT OR REPLACE INTO placements VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).map(drop)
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

    pub fn add_outside_call(&self, state: i64, time: Time, actor: Option<&str>, call: &impl Serialize) -> Result<()> {
        self.run("INSERT INTO outside_calls VALUES (?, ?, ?, ?)", params![state, time, actor, packed(call)?]).map(drop)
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

    /// For a state that has changed: its own, those of the states that have had one of its ids, and those
    /// that refer to an object of its which is gone or has changed.
    pub fn drop_diagnoses_around(&self, state: i64) -> Result<()> {
        self.drop_diagnosis(state)?;
        if self.scalar::<i64>("SELECT 1 FROM diagnoses", [])?.is_none() {
            return Ok(());
        }
        let sql = "DELETE FROM diagnoses WHERE state IN (
                       SELECT other.state
                       FROM (SELECT DISTINCT name FROM objects o CROSS JOIN names ON object = o.id
                             WHERE o.state = ? AND is_id AND NOT is_data_source(o.address)) own
                       CROSS JOIN names n ON n.name = own.name AND n.is_id CROSS JOIN objects other ON other.id = n.object)";
        self.run(sql, [state])?;
        let sql = "DELETE FROM diagnoses WHERE state IN (SELECT r.state
                   FROM objects o CROSS JOIN names n ON n.object = o.id CROSS JOIN referenced_names r ON r.name = n.name
                   WHERE o.state = ? AND NOT is_data_source(o.address)
                     AND (r.holder IS NULL OR r.holder IS NOT o.head))";
        self.run(sql, [state]).map(drop)
    }

    /// For a new version of this time, in any state.
    pub(super) fn drop_diagnoses_that_looked_at(&self, time: Time) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE looked_elsewhere > ?", [time]).map(drop)
    }

    /// For an ingest at this time.
    pub(super) fn drop_diagnoses_that_wait_for(&self, time: Time) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE awaited <= ?", [time]).map(drop)
    }

    /// For CloudTrail that is new from this time on. A file also closes a silence before it.
    pub(super) fn drop_diagnoses_with_trail_since(&self, time: Time) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE trail_until >= ?", [time - TRAIL_SILENCE - ROUNDING]).map(drop)
    }

    pub(super) fn drop_diagnoses_that_read(&self, pack: i64) -> Result<()> {
        self.run("DELETE FROM diagnoses WHERE last_pack >= ?", [pack]).map(drop)
    }
}

fn packed(value: &impl Serialize) -> Result<Vec<u8>> {
    delta::compress(&serde_json::to_vec(value)?, &[])
}

fn listing(row: &Row) -> rusqlite::Result<PieceListing> {
    Ok(PieceListing {
        piece: row.get(0)?,
        file: row.get(1)?,
        time: row.get(2)?,
        ended: row.get(3)?,
        is_unplaced: row.get(4)?,
        unread_lines: row.get(5)?,
    })
}
