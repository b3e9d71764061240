//! Settings, and what is known about secrets.

use anyhow::Result;
use foldhash::HashMap;
use rusqlite::params;

use super::Store;
use crate::secrets::{Knowledge, KnownSecret, Redactor, Rules, SecretKeys};
use crate::sieve::Probe;
use crate::sorting::Sorting;
use crate::terraform::{Address, Fingerprint, Path, REMOTE_STATE};

/// In `unmasked_calls`.
const ALL_STATES: i64 = 0;

/// Work that must be finished even if the process that found it dies first.
#[derive(Clone, Copy)]
pub enum Chore {
    /// Stored evidence predates a secret that is now known.
    ScrubEvidence,
    /// An output, or what a `terraform_remote_state` read, has changed, so a secret may have passed between states.
    ShareSecrets,
    /// A stored address may have a key that is now known to be secret.
    MaskKeys,
    /// Every plan and log is to be matched to the states again.
    PlaceEvidence,
    /// Deleted content may linger in free space or the WAL.
    Purge,
}

impl Chore {
    fn setting(self) -> &'static str {
        match self {
            Self::ScrubEvidence => "scrub_evidence_due",
            Self::ShareSecrets => "share_secrets_due",
            Self::MaskKeys => "mask_keys_due",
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
            && !self.is_due(Chore::ScrubEvidence)?
            && !self.is_due(Chore::ShareSecrets)?
            && self.is_masked()?)
    }

    /// Whether all that is known to be secret is masked in what is stored.
    pub fn is_masked(&self) -> Result<bool> {
        let has_evidence = self.scalar::<i64>("SELECT 1 FROM evidence_files", [])?.is_some();
        let has_work = self.scalar::<i64>("SELECT 1 FROM states WHERE scrub_upto IS NOT NULL", [])?.is_some()
            || (has_evidence && self.is_due(Chore::ScrubEvidence)?)
            || (self.is_due(Chore::ShareSecrets)? && !self.states_with_remote_state()?.is_empty())
            || self.is_due(Chore::MaskKeys)?
            || !self.unmasked_calls()?.is_empty();
        Ok(!has_work)
    }

    /// Notes that the calls from `first_pack` on may set a secret attribute of this state or, with `None`, of any.
    pub fn note_unmasked_calls(&self, state: Option<i64>, first_pack: i64) -> Result<()> {
        let sql = "INSERT INTO unmasked_calls SELECT ?, ? WHERE EXISTS (SELECT 1 FROM event_packs)
                   ON CONFLICT DO UPDATE SET first_pack = min(first_pack, excluded.first_pack)";
        self.run(sql, [state.unwrap_or(ALL_STATES), first_pack]).map(drop)
    }

    /// What has been noted so.
    pub fn unmasked_calls(&self) -> Result<Vec<(Option<i64>, i64)>> {
        let sql = "SELECT nullif(state, ?), first_pack FROM unmasked_calls";
        self.all(sql, [ALL_STATES], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    pub fn clear_unmasked_calls(&self) -> Result<()> {
        self.run("DELETE FROM unmasked_calls", []).map(drop)
    }

    pub fn set_due(&self, chore: Chore, due: bool) -> Result<()> {
        if matches!(chore, Chore::ScrubEvidence) {
            self.new_secrets.take();
        }
        if due {
            self.set_setting(chore.setting(), &[1])
        } else {
            self.run("DELETE FROM settings WHERE name = ?", [chore.setting()]).map(drop)
        }
    }

    /// Makes the stored evidence due to be masked for what was learned.
    pub fn note_lessons_for_evidence(&self, marks: usize, secrets: &[KnownSecret]) -> Result<()> {
        let so_far =
            if self.is_due(Chore::ScrubEvidence)? { self.new_secrets.take() } else { Some(HashMap::default()) };
        self.set_due(Chore::ScrubEvidence, true)?;
        if let Some(mut known) = so_far.filter(|_| marks == 0) {
            for secret in secrets {
                known.entry(secret.fingerprint).or_insert(secret.probe);
            }
            self.new_secrets.replace(Some(known));
        }
        Ok(())
    }

    /// Evidence that is due to be masked holds one of these.
    pub fn probes_of_new_secrets(&self) -> Vec<Probe> {
        self.new_secrets.borrow().as_ref().map_or(vec![Probe::default()], |known| known.values().copied().collect())
    }

    pub fn is_secret_output(&self, name: &str) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM secret_outputs WHERE name = ?", [name])?.is_some())
    }

    pub fn note_secret_output(&self, name: &str) -> Result<()> {
        self.run("INSERT OR IGNORE INTO secret_outputs VALUES (?)", [name]).map(drop)
    }

    /// The rules last applied, which keep applying when there is no config.
    pub fn rules(&self) -> Result<Rules> {
        Ok(self.setting("secret_rules")?.map(|json| serde_json::from_slice(&json)).transpose()?.unwrap_or_default())
    }

    /// Saves the rules, and marks everything stored as due for a scrub.
    pub fn set_rules(&self, rules: &Rules) -> Result<()> {
        self.set_setting("secret_rules", &serde_json::to_vec(rules)?)?;
        self.run("UPDATE states SET scrub_upto = (SELECT max(id) FROM bodies)", [])?;
        self.drop_all_diagnoses()?;
        self.note_unmasked_calls(None, 0)?;
        self.set_due(Chore::ShareSecrets, true)?;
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
            |row| {
                Ok(KnownSecret {
                    anchor: row.get(0)?,
                    length: row.get(1)?,
                    fingerprint: row.get(2)?,
                    probe: Probe::default(),
                })
            },
        )?;
        let keys = self.fingerprints_of_keys()?;
        let mut redactor = Redactor::new(self.key.clone(), self.rules()?, Knowledge { marks, values, keys });
        self.spare_identities(&mut redactor, state)?;
        Ok(redactor)
    }

    /// The states that have an output which this one masks where it reads it. Their names are not its secrets either.
    pub(super) fn sources_of_masked_outputs(&self, state: i64) -> Result<Vec<i64>> {
        let sql = "SELECT path FROM secret_marks WHERE state = ? AND instr(block, ?)";
        let mut sources = Vec::new();
        for path in self.column::<Path>(sql, params![state, REMOTE_STATE])? {
            if let Some(name) = path.keys().take(2).last() {
                sources.extend(self.states_with_address(&Address::output(name))?);
            }
        }
        sources.order();
        sources.dedup();
        Ok(sources)
    }

    fn fingerprints_of_keys(&self) -> Result<Vec<Fingerprint>> {
        self.column("SELECT fingerprint FROM secret_keys", [])
    }

    pub fn secret_keys(&self) -> Result<SecretKeys> {
        Ok(SecretKeys::new(self.key.clone(), self.fingerprints_of_keys()?))
    }

    /// If any of them is new, the stored addresses and evidence are due to be masked.
    pub fn add_secret_keys(&self, keys: &[Fingerprint]) -> Result<()> {
        for key in keys {
            if self.run("INSERT OR IGNORE INTO secret_keys VALUES (?)", [key])? > 0 {
                self.set_due(Chore::MaskKeys, true)?;
                self.set_due(Chore::ScrubEvidence, true)?;
            }
        }
        Ok(())
    }

    /// Saves what was learned about a state. If any of it is new, what is stored already is due for a scrub.
    pub fn add_knowledge(&self, state: i64, knowledge: &Knowledge) -> Result<()> {
        let (mut new_marks, mut new_secrets) = (0, Vec::new());
        for (block, path) in &knowledge.marks {
            new_marks += self
                .run("INSERT OR IGNORE INTO secret_marks VALUES (?, ?, ?)", params![state, block, path.to_string()])?;
        }
        if new_marks > 0 {
            self.note_unmasked_calls(Some(state), 0)?;
        }
        for secret @ KnownSecret { anchor, length, fingerprint, .. } in &knowledge.values {
            let sql = "INSERT OR IGNORE INTO secret_values VALUES (?, ?, ?, ?)";
            if self.run(sql, params![state, fingerprint, anchor, length])? > 0 {
                new_secrets.push(*secret);
            }
        }
        if new_marks > 0 || !new_secrets.is_empty() {
            self.set_scrub_upto(state, self.last_body(state)?)?;
            self.drop_diagnosis(state)?;
            self.note_lessons_for_evidence(new_marks, &new_secrets)?;
        }
        self.add_secret_keys(&knowledge.keys)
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
