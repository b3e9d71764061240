//! Settings, and what is known about secrets.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use crate::secrets::{Knowledge, KnownSecret, Redactor, Rules};
use crate::terraform::Fingerprint;

/// Work that must be finished even if the process that found it dies first.
#[derive(Clone, Copy)]
pub enum Chore {
    /// Stored evidence predates a secret that is now known.
    ScrubEvidence,
    /// Every plan and log is to be matched to the states again.
    PlaceEvidence,
    /// Deleted content may linger in free space or the WAL.
    Purge,
}

impl Chore {
    fn setting(self) -> &'static str {
        match self {
            Self::ScrubEvidence => "scrub_evidence_due",
            Self::PlaceEvidence => "place_evidence_due",
            Self::Purge => "purge_due",
        }
    }
}

impl Store {
    pub(super) fn setting(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.scalar("SELECT value FROM settings WHERE name = ?", [name])
    }

    pub(super) fn set_setting(&self, name: &str, value: &[u8]) -> Result<()> {
        self.run("INSERT OR REPLACE INTO settings VALUES (?, ?)", params![name, value]).map(drop)
    }

    pub fn is_due(&self, chore: Chore) -> Result<bool> {
        Ok(self.setting(chore.setting())?.is_some())
    }

    /// Whether no matching or masking is left to do.
    pub fn is_settled(&self) -> Result<bool> {
        let busy = self.scalar::<i64>("SELECT 1 FROM states WHERE unsettled OR scrub_upto IS NOT NULL", [])?;
        Ok(busy.is_none()
            && self.pieces_to_place()?.is_empty()
            && !self.has_new_clues()?
            && !self.is_due(Chore::PlaceEvidence)?
            && !self.is_due(Chore::ScrubEvidence)?)
    }

    pub fn set_due(&self, chore: Chore, due: bool) -> Result<()> {
        if due {
            self.set_setting(chore.setting(), &[1])
        } else {
            self.run("DELETE FROM settings WHERE name = ?", [chore.setting()]).map(drop)
        }
    }

    /// The rules last applied, which keep applying when there is no config.
    pub fn rules(&self) -> Result<Rules> {
        Ok(self.setting("secret_rules")?.map(|json| serde_json::from_slice(&json)).transpose()?.unwrap_or_default())
    }

    /// Saves the rules, and marks everything stored as due for a scrub.
    pub fn set_rules(&self, rules: &Rules) -> Result<()> {
        self.set_setting("secret_rules", &serde_json::to_vec(rules)?)?;
        self.run("UPDATE states SET scrub_upto = (SELECT max(id) FROM bodies)", [])?;
        self.set_due(Chore::ScrubEvidence, true)
    }

    /// A redactor that knows one state's secrets or, for evidence, those of all states.
    pub fn redactor(&self, state: Option<i64>) -> Result<Redactor> {
        let range = [state.unwrap_or(i64::MIN), state.unwrap_or(i64::MAX)];
        let marks = self.all("SELECT block, path FROM secret_marks WHERE state BETWEEN ? AND ?", range, |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?;
        let values = self.all(
            "SELECT anchor, length, fingerprint FROM secret_values WHERE state BETWEEN ? AND ?",
            range,
            |row| Ok(KnownSecret { anchor: row.get(0)?, length: row.get(1)?, fingerprint: row.get(2)? }),
        )?;
        let mut redactor = Redactor::new(self.key.clone(), self.rules()?, Knowledge { marks, values });
        self.spare_identities(&mut redactor, state)?;
        Ok(redactor)
    }

    /// Saves what was learned about a state. If any of it is new, what is stored already is due for a scrub.
    pub fn add_knowledge(&self, state: i64, knowledge: &Knowledge) -> Result<()> {
        let mut new = 0;
        for (block, path) in &knowledge.marks {
            new += self
                .run("INSERT OR IGNORE INTO secret_marks VALUES (?, ?, ?)", params![state, block, path.to_string()])?;
        }
        for KnownSecret { anchor, length, fingerprint } in &knowledge.values {
            new += self.run(
                "INSERT OR IGNORE INTO secret_values VALUES (?, ?, ?, ?)",
                params![state, fingerprint, anchor, length],
            )?;
        }
        if new > 0 {
            self.set_scrub_upto(state, self.last_body(state)?)?;
            self.set_due(Chore::ScrubEvidence, true)?;
        }
        Ok(())
    }

    /// Stops looking for copies of values that earlier rules took for secrets.
    pub fn remove_secret_values(&self, state: i64, fingerprints: &[Fingerprint]) -> Result<()> {
        for fingerprint in fingerprints {
            self.run("DELETE FROM secret_values WHERE state = ? AND fingerprint = ?", params![state, fingerprint])?;
        }
        Ok(())
    }

    pub fn set_scrub_upto(&self, state: i64, body: Option<i64>) -> Result<()> {
        self.run("UPDATE states SET scrub_upto = ? WHERE id = ?", params![body, state]).map(drop)
    }
}
