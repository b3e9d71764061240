//! Keeps track of which plans and logs a change in a state can move, so that only those are matched again.
//!
//! Matching a piece asks the states about some clues, and perhaps about their locks. Both are kept with the piece.
//! Whatever gives a state a new clue or lock notes that, and `reopen_placements` joins the two.

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::params;

use super::Store;
use crate::terraform::Address;
use crate::time::Time;
use crate::tolerances::LOCK_DELAY;

const LOCKS_CHANGED: &str = "locks_changed_since";

/// Something that a state has, and by which evidence is found to belong to it.
#[derive(Clone, Copy)]
pub enum Clue<'a> {
    Url(&'a str),
    Lineage(&'a str),
    Address(&'a Address),
    Id(&'a Address, &'a str),
}

/// What the states were asked about one piece.
#[derive(Default)]
pub struct Grounds<'a> {
    pub clues: Vec<Clue<'a>>,
    pub lock_time: Option<Time>,
}

impl Store {
    /// Two clues with the same number only cause a needless match.
    fn clue_number(&self, clue: Clue) -> u32 {
        let text = match clue {
            Clue::Url(text) | Clue::Lineage(text) => text.to_owned(),
            Clue::Address(address) => address.to_string(),
            Clue::Id(address, id) => format!("{address} {id}"),
        };
        u128::from_le_bytes(self.key.of_bytes(text.as_bytes())) as u32
    }

    pub fn save_grounds(&self, piece: i64, grounds: &Grounds) -> Result<()> {
        let clues: Vec<u8> = grounds.clues.iter().flat_map(|clue| self.clue_number(*clue).to_le_bytes()).collect();
        self.run("INSERT OR REPLACE INTO evidence_clues VALUES (?, ?, ?)", params![piece, clues, grounds.lock_time])?;
        Ok(())
    }

    fn has_matched_evidence(&self) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM evidence_clues", [])?.is_some())
    }

    pub(super) fn note_clue(&self, clue: Clue) -> Result<()> {
        if self.has_matched_evidence()? {
            self.run("INSERT OR IGNORE INTO new_clues VALUES (?)", [self.clue_number(clue)])?;
        }
        Ok(())
    }

    pub(super) fn note_lock(&self, taken: Time) -> Result<()> {
        if self.has_matched_evidence()? {
            let sql = "INSERT INTO settings VALUES (?, ?) ON CONFLICT DO UPDATE SET value = min(value, excluded.value)";
            self.run(sql, params![LOCKS_CHANGED, taken])?;
        }
        Ok(())
    }

    pub(super) fn has_new_clues(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM settings WHERE name = ? UNION ALL SELECT 1 FROM new_clues";
        Ok(self.scalar::<i64>(sql, [LOCKS_CHANGED])?.is_some())
    }

    /// Marks the pieces that the new clues and locks bear on as still to be placed.
    pub fn reopen_placements(&self) -> Result<()> {
        if !self.has_new_clues()? {
            return Ok(());
        }
        let new: HashSet<u32> = self.column("DELETE FROM new_clues RETURNING clue", [])?.into_iter().collect();
        let first_lock: Option<Time> =
            self.scalar("DELETE FROM settings WHERE name = ? RETURNING value", [LOCKS_CHANGED])?;
        self.each("SELECT evidence, clues, lock_time FROM evidence_clues", [], |row| {
            let (clues, _) = row.get_ref(1)?.as_blob()?.as_chunks();
            let has_new_clue = clues.iter().any(|clue| new.contains(&u32::from_le_bytes(*clue)));
            let lock_time: Option<Time> = row.get(2)?;
            let has_new_lock = lock_time.zip(first_lock).is_some_and(|(time, taken)| taken <= time + LOCK_DELAY);
            if has_new_clue || has_new_lock {
                self.run("UPDATE evidence SET reason = '' WHERE id = ?", [row.get::<_, i64>(0)?])?;
            }
            Ok(())
        })
    }
}
