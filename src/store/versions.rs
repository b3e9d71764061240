//! The versions of a state, in the bucket's order.

use anyhow::{Context, Result};
use foldhash::HashSet;
use rusqlite::{Row, params};

use super::columns::from_json;
use super::damage::Damage;
use super::journal::{Occasion, Subject};
use super::{Clue, Counts, Position, Status, Store, Version, Writer};
use crate::source::{Keeping, ListedVersion};
use crate::terraform::Header;
use crate::time::{Period, Time};

const VERSION: &str = "SELECT id, origin, version_id, time, time_basis, etag, size, status, detail, retry, sha256, content,
                              serial, lineage, terraform_version, resources, added, changed, removed, noise, after_gap, actor,
                              actor_basis, actor_candidates, principal, operation, lock, provenance, keeping, claim FROM versions";

/// Nearly all versions are kept as versions, which takes no room.
fn unless_usual(keeping: Keeping) -> Option<Keeping> {
    Some(keeping).filter(|keeping| *keeping != Keeping::AsVersion)
}

fn version(row: &Row) -> rusqlite::Result<Version> {
    Ok(Version {
        row: row.get(0)?,
        origin: row.get(1)?,
        id: row.get(2)?,
        time: row.get(3)?,
        time_basis: row.get(4)?,
        etag: row.get(5)?,
        size: row.get(6)?,
        keeping: row.get::<_, Option<Keeping>>(28)?.unwrap_or(Keeping::AsVersion),
        claim: from_json(row, 29)?,
        status: row.get(7)?,
        detail: row.get(8)?,
        retry: row.get(9)?,
        sha256: row.get(10)?,
        content: row.get(11)?,
        header: Header { serial: from_json(row, 12)?, lineage: row.get(13)?, terraform_version: row.get(14)? },
        resources: row.get(15)?,
        counts: Counts { added: row.get(16)?, changed: row.get(17)?, removed: row.get(18)?, noise: row.get(19)? },
        after_gap: row.get(20)?,
        writer: Writer {
            actor: row.get(21)?,
            basis: row.get(22)?,
            candidates: from_json(row, 23)?.unwrap_or_default(),
            principal: row.get(24)?,
            operation: row.get(25)?,
            lock: row.get(26)?,
            provenance: from_json(row, 27)?.unwrap_or_default(),
        },
        departure: None,
    })
}

impl Store {
    /// Oldest first.
    pub fn versions(&self, state: i64) -> Result<Vec<Version>> {
        let sql = &format!("{VERSION} WHERE state = ? ORDER BY position");
        let (mut versions, departures) = (Vec::with_capacity(self.count_versions(state)?), self.departures(state)?);
        self.each(sql, [state], |row| {
            versions.push(version(row)?);
            Ok(())
        })?;
        for version in &mut versions {
            version.departure = departures.get(&version.row).copied();
        }
        Ok(versions)
    }

    pub fn version_at(&self, state: i64, at: Position) -> Result<Version> {
        let found = self.one(&format!("{VERSION} WHERE state = ? AND position = ?"), params![state, at.0], version)?;
        let version = found.context(Damage("the order of versions"))?;
        Ok(Version { departure: self.departure(state, version.row)?, ..version })
    }

    pub fn writers_of(&self, state: i64) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT actor FROM versions WHERE state = ? AND actor IS NOT NULL", [state])
    }

    pub fn count_versions(&self, state: i64) -> Result<usize> {
        let last: Option<usize> = self.scalar("SELECT max(position) FROM versions WHERE state = ?", [state])?;
        Ok(last.map_or(0, |last| last + 1))
    }

    pub fn has_wiped_version(&self, state: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM versions WHERE state = ? AND status IN (?, ?)";
        Ok(self.scalar::<i64>(sql, params![state, Status::Deleted, Status::Empty])?.is_some())
    }

    pub fn has_version(&self, state: i64, id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM versions WHERE state = ? AND version_id = ?";
        Ok(self.scalar::<i64>(sql, params![state, id])?.is_some())
    }

    /// Oldest first.
    pub fn version_rows(&self, state: i64) -> Result<Vec<i64>> {
        self.column("SELECT id FROM versions WHERE state = ? ORDER BY position", [state])
    }

    pub fn positions_in(&self, state: i64, period: Period) -> Result<Vec<Position>> {
        let (since, until) = period.bounds();
        let sql = "SELECT position FROM versions WHERE state = ? AND time >= ? AND time < ? ORDER BY +position";
        self.all(sql, params![state, since, until], |row| row.get(0).map(Position))
    }

    pub fn version_times_in(&self, state: i64, period: Period) -> Result<Option<(Time, Time)>> {
        let (since, until) = period.bounds();
        let sql = "SELECT (SELECT min(time) FROM versions WHERE state = ?1 AND time >= ?2 AND time < ?3),
                          (SELECT max(time) FROM versions WHERE state = ?1 AND time >= ?2 AND time < ?3)";
        let read = |row: &Row| Ok(row.get::<_, Option<Time>>(0)?.zip(row.get(1)?));
        Ok(self.one(sql, params![state, since, until], read)?.flatten())
    }

    /// The time of the oldest among the `number` newest versions that these states have in the period, if they have so many.
    pub fn time_of_nth_newest(&self, states: &HashSet<i64>, period: Period, number: usize) -> Result<Option<Time>> {
        let sql = "SELECT state, time FROM versions WHERE time >= ? AND time < ? ORDER BY time DESC";
        let mut statement = self.connection.prepare_cached(sql)?;
        let (mut rows, mut seen) = (statement.query(period.bounds())?, 0);
        while let Some(row) = rows.next()? {
            seen += usize::from(states.contains(&row.get(0)?));
            if seen >= number {
                return Ok(Some(row.get(1)?));
            }
        }
        Ok(None)
    }

    /// How many versions the state has in the period, and how many of them have no known writer.
    pub fn count_writes(&self, state: i64, period: Period) -> Result<(usize, usize)> {
        let (since, until) = period.bounds();
        let sql = "SELECT count(*), count(*) - count(actor) FROM versions WHERE state = ? AND time >= ? AND time < ?";
        Ok(self.one(sql, params![state, since, until], |row| Ok((row.get(0)?, row.get(1)?)))?.unwrap_or_default())
    }

    /// The newest versions in the period that changed a resource, and as many that removed one.
    pub fn last_changes(&self, state: i64, period: Period, number: usize) -> Result<Vec<Position>> {
        let (since, until) = period.bounds();
        let newest = |condition: &str| {
            format!(
                "SELECT * FROM (SELECT position FROM versions WHERE state = ?1 AND time >= ?2 AND time < ?3 AND {condition}
                                ORDER BY time DESC, position DESC LIMIT ?4)"
            )
        };
        let sql = format!("{} UNION {}", newest("added + changed + removed > 0"), newest("removed > 0"));
        self.all(&sql, params![state, since, until, number], |row| row.get(0).map(Position))
    }

    /// Of the versions that follow a gap, or that somebody deleted.
    pub fn irregular_positions(&self, state: i64) -> Result<Vec<Position>> {
        let sql = "SELECT position FROM versions INDEXED BY versions_after_gaps WHERE state = ?1 AND after_gap
                   UNION SELECT v.position FROM departures d CROSS JOIN versions v ON v.id = d.version
                         WHERE d.state = ?1 AND d.manner != 'expired'";
        self.all(sql, [state], |row| row.get(0).map(Position))
    }

    /// The ids of the state's other versions that sort next to this one's.
    pub fn ids_beside(&self, state: i64, version: &Version) -> Result<Vec<String>> {
        let sql = "SELECT * FROM (SELECT version_id FROM versions WHERE state = ?1 AND version_id < ?2 ORDER BY 1 DESC LIMIT 1)
                   UNION ALL
                   SELECT * FROM (SELECT version_id FROM versions WHERE state = ?1 AND version_id >= ?2 AND id != ?3 ORDER BY 1 LIMIT 1)";
        self.column(sql, params![state, version.id, version.row])
    }

    /// Records a listed version as pending.
    pub fn add_version(&self, state: i64, position: usize, origin: i64, entry: &ListedVersion) -> Result<Version> {
        let sql =
            "INSERT INTO versions (state, position, origin, version_id, time, time_basis, etag, size, keeping, claim, status, retry)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'pending', 1)";
        let (keeping, claim) =
            (unless_usual(entry.keeping), entry.claim.as_ref().map(serde_json::to_string).transpose()?);
        let row = self.insert(
            sql,
            params![
                state,
                position,
                origin,
                entry.id,
                entry.time,
                entry.time_basis,
                entry.etag,
                entry.size,
                keeping,
                claim
            ],
        )?;
        Ok(Version {
            row,
            origin,
            id: entry.id.clone(),
            time: entry.time,
            time_basis: entry.time_basis,
            etag: entry.etag.clone(),
            size: entry.size,
            keeping: entry.keeping,
            claim: entry.claim.clone(),
            status: Status::Pending,
            retry: true,
            ..Version::unreadable()
        })
    }

    /// Takes back a deletion that was inferred and never happened. It has no content that anything refers to.
    pub fn retract_deletion(&self, state: i64, marker: &Version) -> Result<()> {
        if marker.departure.is_some() {
            self.save_departure(state, &Version { departure: None, ..marker.clone() })?;
        }
        self.run("DELETE FROM versions WHERE id = ?", [marker.row])?;
        self.journal(Subject::Version, marker.row, None, Some("a deletion that a later listing refuted"))
    }

    pub fn set_position(&self, version: i64, position: usize) -> Result<()> {
        self.run("UPDATE versions SET position = ? WHERE id = ?", params![position, version]).map(drop)
    }

    /// Saves what a later listing has changed.
    pub fn save_listing(&self, version: &Version) -> Result<()> {
        let claim = version.claim.as_ref().map(serde_json::to_string).transpose()?;
        let sql =
            "UPDATE versions SET keeping = ?, claim = ?, etag = ?, origin = ?, time = ?, time_basis = ? WHERE id = ?";
        let Version { keeping, etag, origin, time, time_basis, row, .. } = version;
        self.run(sql, params![unless_usual(*keeping), claim, etag, origin, time, time_basis, row]).map(drop)
    }

    /// Saves what reading a version found, or why it could not be read.
    pub fn record_reading(&self, state_url: &str, version: &Version, occasion: Occasion) -> Result<()> {
        let sql =
            "UPDATE versions SET status = ?, detail = ?, retry = ?, sha256 = ?, content = ?, serial = ?, lineage = ?,
                          terraform_version = ?, resources = ? WHERE id = ?";
        let Version { status, detail, retry, sha256, content, header, resources, row, .. } = version;
        let serial = header.serial.map(|serial| serial.to_string());
        self.run(
            sql,
            params![
                status,
                detail,
                retry,
                sha256,
                content,
                serial,
                header.lineage,
                header.terraform_version,
                resources,
                row
            ],
        )?;
        if let Some(lineage) = &header.lineage {
            self.note_clue(Clue::Lineage(lineage))?;
        }
        match version.fact(state_url) {
            Some(fact) => self.journal(Subject::Version, *row, Some(fact), occasion.note()),
            None => Ok(()),
        }
    }

    pub fn set_counts(&self, version: i64, counts: Counts) -> Result<()> {
        let sql = "UPDATE versions SET added = ?, changed = ?, removed = ?, noise = ? WHERE id = ?";
        self.run(sql, params![counts.added, counts.changed, counts.removed, counts.noise, version]).map(drop)
    }

    pub fn set_resources(&self, version: i64, resources: usize) -> Result<()> {
        self.run("UPDATE versions SET resources = ? WHERE id = ?", params![resources, version]).map(drop)
    }

    pub fn set_writer(&self, version: &Version) -> Result<()> {
        let sql = "UPDATE versions SET after_gap = ?, actor = ?, actor_basis = ?, actor_candidates = ?, principal = ?,
                          operation = ?, lock = ?, provenance = ? WHERE id = ?";
        let Writer { actor, basis, candidates, principal, operation, lock, provenance } = &version.writer;
        let provenance = (!provenance.is_empty()).then(|| serde_json::to_string(provenance)).transpose()?;
        let candidates = (!candidates.is_empty()).then(|| serde_json::to_string(candidates)).transpose()?;
        self.run(
            sql,
            params![version.after_gap, actor, basis, candidates, principal, operation, lock, provenance, version.row],
        )
        .map(drop)
    }

    pub fn states_with_version(&self, id_prefix: &str) -> Result<Vec<i64>> {
        self.column("SELECT DISTINCT state FROM versions WHERE substr(version_id, 1, length(?1)) = ?1", [id_prefix])
    }

    pub fn states_with_lineage(&self, lineage: &str) -> Result<Vec<i64>> {
        self.column("SELECT DISTINCT state FROM versions WHERE lineage = ?", [lineage])
    }
}
