//! A hash chain over everything that enters or leaves the record.
//!
//! What goes into each digest is part of the database format: changing it would break every existing chain.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::params;
use serde::Serialize;
use sha2::Digest;

use super::{Acknowledgement, EvidenceFile, Lock, Sha256, State, Store, TrailSpan, Version};
use crate::text::named_enum;
use crate::time::Time;

named_enum!(Subject {
    State = "state",
    Version = "version",
    /// The order of one state's versions, which a late arrival renumbers.
    Order = "order",
    Original = "original",
    Lock = "lock",
    Evidence = "evidence",
    Acknowledgement = "acknowledgement",
});

/// The SHA-256 of a compact JSON array.
fn digest(fields: impl Serialize) -> Sha256 {
    sha2::Sha256::digest(serde_json::to_vec(&fields).unwrap_or_default()).into()
}

fn link(previous: &Sha256, time: Time, kind: &str, subject: i64, fact: Option<Sha256>, note: Option<&str>) -> Sha256 {
    digest((hex::encode(previous), time.0, kind, subject, fact.map(hex::encode), note))
}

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
        (self.status != super::Status::Pending).then(|| digest((identity, reading)))
    }
}

fn order_fact(versions: &[Version]) -> Option<Sha256> {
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

/// What walking the chain and comparing it with the record found.
#[derive(Default)]
pub struct JournalCheck {
    pub entries: usize,
    pub faults: Vec<String>,
}

impl Store {
    pub(super) fn journal(&self, kind: Subject, subject: i64, fact: Option<Sha256>, note: Option<&str>) -> Result<()> {
        let time = Time::now();
        let hash = link(&self.journal_head()?.unwrap_or_default(), time, kind.as_str(), subject, fact, note);
        let sql = "INSERT INTO journal (time, kind, subject, fact, note, hash) VALUES (?, ?, ?, ?, ?, ?)";
        self.run(sql, params![time, kind.as_str(), subject, fact, note, hash]).map(drop)
    }

    pub fn journal_order(&self, state: i64, versions: &[Version]) -> Result<()> {
        self.journal(Subject::Order, state, order_fact(versions), None)
    }

    pub fn journal_head(&self) -> Result<Option<Sha256>> {
        self.scalar("SELECT hash FROM journal ORDER BY id DESC LIMIT 1", [])
    }

    /// Whether the chain passes through a hash that starts with these hex digits.
    pub fn journal_contains(&self, hash_prefix: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM journal WHERE substr(hex(hash), 1, length(?1)) = upper(?1)";
        Ok(self.scalar::<i64>(sql, [hash_prefix])?.is_some())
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
        Ok(digest((&file.name, hex::encode(file.sha256), particulars, hex::encode(content.finalize()))))
    }

    pub fn check_journal(&self) -> Result<JournalCheck> {
        let (mut check, mut previous) = (JournalCheck::default(), Sha256::default());
        let mut journalled = HashMap::<(String, i64), Option<Sha256>>::default();
        self.each("SELECT id, time, kind, subject, fact, note, hash FROM journal ORDER BY id", [], |row| {
            let (kind, subject, fact, note): (String, _, _, Option<String>) =
                (row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?);
            let hash = row.get(6)?;
            if link(&previous, row.get(1)?, &kind, subject, fact, note.as_deref()) != hash {
                check.faults.push(format!("the journal's chain is broken at entry {}", row.get::<_, i64>(0)?));
            }
            (previous, check.entries) = (hash, check.entries + 1);
            journalled.insert((kind, subject), fact);
            Ok(())
        })?;
        let mut compare = |kind: Subject, row: i64, fact: Option<Sha256>, name: &dyn Fn() -> String| match (
            journalled.remove(&(kind.to_string(), row)).flatten(),
            fact,
        ) {
            (None, Some(_)) => check.faults.push(format!("{kind} {} is not in the journal", name())),
            (Some(_), None) => check.faults.push(format!("{kind} {} is gone from the database", name())),
            (then, now) if then != now => {
                check.faults.push(format!("{kind} {} differs from what the journal recorded", name()))
            }
            _ => {}
        };
        for state in self.states()? {
            let of_state = |id: &str| format!("{id} of {}", state.name());
            compare(Subject::State, state.row, Some(state.fact()), &|| state.url.clone());
            let versions = self.versions(state.row)?;
            compare(Subject::Order, state.row, order_fact(&versions), &|| of_state("of the versions"));
            for version in versions {
                compare(Subject::Version, version.row, version.fact(&state.url), &|| of_state(&version.id));
                let sealed = self.one("SELECT base, data FROM originals WHERE version = ?", [version.row], |row| {
                    Ok(original_fact(row.get(0)?, row.get_ref(1)?.as_blob()?))
                })?;
                compare(Subject::Original, version.row, sealed, &|| of_state(&version.id));
            }
            for lock in self.locks(state.row)? {
                compare(Subject::Lock, lock.row, lock.fact(&state.url), &|| of_state(&lock.version_id));
            }
            for (row, acknowledgement) in self.acknowledgements(state.row)? {
                compare(Subject::Acknowledgement, row, Some(acknowledgement.fact(&state.url)), &|| {
                    of_state(&acknowledgement.finding)
                });
            }
        }
        for file in self.evidence_files()? {
            compare(Subject::Evidence, file.row, Some(self.evidence_fact(&file)?), &|| file.name.clone());
        }
        let mut gone: Vec<_> =
            journalled.into_iter().filter(|(_, fact)| fact.is_some()).map(|(subject, _)| subject).collect();
        gone.sort();
        check.faults.extend(
            gone.into_iter().map(|(kind, row)| format!("a journalled {kind} (row {row}) is gone from the database")),
        );
        Ok(check)
    }
}
