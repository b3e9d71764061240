//! Sealed originals, each compressed against an earlier one.

use anyhow::{Context, Result};
use rusqlite::params;
use sha2::Digest;

use super::damage::Damage;
use super::journal::Subject;
use super::journal_facts::original_fact;
use super::{Sha256, Store};
use crate::error::hinted;
use crate::secrets::seal::{SEAL_KEY_VARIABLE, SealKey};

impl Store {
    /// Refuses any key but the one that the first original was sealed under.
    pub fn check_seal_key(&self, key: &SealKey) -> Result<()> {
        match self.setting("seal_key_id")? {
            Some(id) if id != key.id => Err(hinted(
                format!(
                    "{SEAL_KEY_VARIABLE} is the wrong key: the originals in {} were sealed under another",
                    self.path.display()
                ),
                "set it to that key, or unset it to work without sealed originals",
            )),
            _ => Ok(()),
        }
    }

    pub fn has_sealed_originals(&self) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM originals", [])?.is_some())
    }

    pub fn is_sealed(&self, version: i64) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM originals WHERE version = ?", [version])?.is_some())
    }

    pub fn seal(
        &self,
        key: &SealKey,
        version: i64,
        sha256: &Sha256,
        original: &[u8],
        base: Option<(i64, &[u8])>,
    ) -> Result<()> {
        let data = key.seal(original, base.map_or(&[], |(_, bytes)| bytes), sha256)?;
        self.run("INSERT OR IGNORE INTO settings VALUES ('seal_key_id', ?)", [key.id])?;
        let base = base.map(|(row, _)| row);
        self.run("INSERT INTO originals VALUES (?, ?, ?)", params![version, base, data])?;
        self.journal(Subject::Original, version, Some(original_fact(base, &data)), None)
    }

    /// Removes a version's original. Those that were compressed against it are sealed again on their own.
    pub fn remove_original(&self, key: &SealKey, version: i64) -> Result<()> {
        for dependent in self.column("SELECT version FROM originals WHERE base = ?", [version])? {
            let (original, _) = self.unseal(key, dependent, None)?;
            self.run("DELETE FROM originals WHERE version = ?", [dependent])?;
            self.seal(key, dependent, &sha2::Sha256::digest(&original).into(), &original, None)?;
        }
        self.run("DELETE FROM originals WHERE version = ?", [version])?;
        self.journal(Subject::Original, version, None, None)
    }

    /// A version's original, and how many originals had to be opened to reach it. `known` is one that is open already.
    pub fn unseal(&self, key: &SealKey, version: i64, known: Option<(i64, &[u8])>) -> Result<(Vec<u8>, usize)> {
        let sql =
            "SELECT o.base, o.data, v.sha256 FROM originals o JOIN versions v ON v.id = o.version WHERE o.version = ?";
        let (mut chain, mut next) = (Vec::<(i64, Vec<u8>, Sha256)>::new(), Some(version));
        while let Some(row) = next.filter(|row| known.is_none_or(|(known, _)| known != *row)) {
            let link = self.one(sql, [row], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
            let is_cycle = chain.iter().any(|(seen, ..)| *seen == row);
            let (base, data, sha256) = link.filter(|_| !is_cycle).context(Damage("a sealed original"))?;
            chain.push((row, data, sha256));
            next = base;
        }
        let start = known.filter(|_| next.is_some()).map_or(Vec::new(), |(_, bytes)| bytes.to_vec());
        let original = chain.iter().rev().try_fold(start, |base, (_, data, sha256)| key.open(data, &base, sha256));
        Ok((original.context(Damage("a sealed original"))?, chain.len()))
    }
}
