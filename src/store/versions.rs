//! The versions of a state, in the bucket's order.

use anyhow::Result;
use rusqlite::{Row, params};

use super::columns::from_json;
use super::journal::{Occasion, Subject};
use super::{Clue, Counts, Status, Store, Version, Writer};
use crate::source::{Keeping, ListedVersion};
use crate::terraform::Header;
use crate::time::Period;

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
        let sql = "SELECT id, origin, version_id, time, time_basis, etag, size, status, detail, retry, sha256, content,
                          serial, lineage, terraform_version, resources, added, changed, removed, noise, after_gap,
                          actor, actor_basis, actor_candidates, principal, operation, lock, provenance, keeping, claim
                   FROM versions WHERE state = ? ORDER BY position";
        let (mut versions, departures) = (self.all(sql, [state], version)?, self.departures(state)?);
        for version in &mut versions {
            version.departure = departures.get(&version.row).copied();
        }
        Ok(versions)
    }

    /// Whether the state has a version, a lock or evidence in the period.
    pub fn has_activity_in(&self, state: i64, period: Period) -> Result<bool> {
        let sql = "SELECT 1 FROM versions WHERE state = ?1 AND time >= ?2 AND time < ?3
                   UNION ALL SELECT 1 FROM locks WHERE state = ?1 AND taken >= ?2 AND taken < ?3
                   UNION ALL SELECT 1 FROM evidence WHERE state = ?1";
        let (since, until) = period.bounds();
        Ok(self.scalar::<i64>(sql, params![state, since, until])?.is_some())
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
            detail: None,
            retry: true,
            sha256: None,
            content: None,
            header: Header::default(),
            resources: 0,
            counts: Counts::default(),
            after_gap: false,
            writer: Writer::default(),
            departure: None,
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
