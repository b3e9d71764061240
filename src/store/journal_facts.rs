//! The digest by which each row of the record enters the journal.
//!
//! These are part of the database format: changing one would break every existing chain.

use anyhow::Result;
use sha2::Digest;

use super::journal::{Subject, digest};
use super::{
    Acknowledgement, Attribution, Departure, EvidenceFile, Lock, Sha256, State, Status, Store, TrailSpan, Version,
};

impl State {
    pub(super) fn fact(&self) -> Sha256 {
        digest((&self.url, &self.key, &self.alias))
    }
}

impl Version {
    /// A version that is only listed has not entered the record yet.
    pub(super) fn fact(&self, state_url: &str) -> Option<Sha256> {
        let (sha256, content, header) = (self.sha256.map(hex::encode), self.content.map(hex::encode), &self.header);
        let identity = (state_url, &self.id, self.time.0, self.time_basis, &self.etag, self.size);
        let reading = (self.status, sha256, content, header.serial, &header.lineage, &header.terraform_version);
        if self.status == Status::Pending {
            return None;
        }
        Some(match &self.claim {
            Some(claim) => digest((identity, reading, claim)),
            None => digest((identity, reading)),
        })
    }
}

impl Departure {
    pub(super) fn fact(self) -> Sha256 {
        digest((self.manner, self.last_seen.map(|time| time.0), self.noticed.0))
    }
}

pub(super) fn order_fact(versions: &[Version]) -> Option<Sha256> {
    (!versions.is_empty()).then(|| digest(versions.iter().map(|version| version.row).collect::<Vec<_>>()))
}

/// Of the ciphertext, so that it can be checked without the key.
pub(super) fn original_fact(base: Option<i64>, sealed: &[u8]) -> Sha256 {
    digest((base, hex::encode(sha2::Sha256::digest(sealed))))
}

impl Lock {
    pub(super) fn fact(&self, state_url: &str) -> Option<Sha256> {
        let info = self.info.as_ref()?;
        let times = (self.taken.0, self.released.map(|time| time.0), info.created.map(|time| time.0));
        Some(digest((state_url, &self.version_id, times, &info.who, &info.operation, &info.terraform_version)))
    }
}

impl Acknowledgement {
    pub(super) fn fact(&self, state_url: &str) -> Sha256 {
        digest((state_url, &self.finding, &self.by, &self.note, self.time.0, &self.severity, &self.confidence))
    }
}

impl Store {
    pub fn journal_order(&self, state: i64, versions: &[Version]) -> Result<()> {
        self.journal(Subject::Order, state, order_fact(versions), None)
    }

    /// Covers the stored content too, so a scrub that changes it adds an entry.
    pub(super) fn evidence_fact(&self, file: &EvidenceFile) -> Result<Sha256> {
        let mut content = sha2::Sha256::new();
        for table in ["evidence", "event_packs"] {
            self.each(&format!("SELECT data FROM {table} WHERE file = ? ORDER BY id"), [file.row], |row| {
                content.update(row.get_ref(0)?.as_blob()?);
                Ok(())
            })?;
        }
        let sql = "SELECT kind, started FROM evidence WHERE file = ? ORDER BY id";
        let pieces: Vec<(String, Option<i64>)> = self.all(sql, [file.row], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let TrailSpan { events, first, last, period } = file.trail.unwrap_or_default();
        let times = [file.named_time, file.given_time, first, last, period.since, period.until];
        let particulars = (times.map(|time| time.map(|time| time.0)), &file.given_state, events, pieces);
        let fact = digest((&file.name, hex::encode(file.sha256), particulars, hex::encode(content.finalize())));
        if file.attribution == Attribution::default() && file.lookup.is_none() {
            return Ok(fact);
        }
        Ok(digest((hex::encode(fact), &file.attribution, &file.lookup)))
    }
}
