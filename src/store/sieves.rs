//! The sieves by which `search`, and the masking of a new secret, pass over most states and most of CloudTrail.
//!
//! A state's sieve covers its bodies, plans and logs, and goes with its diagnosis. Whatever has no sieve is read.

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::params;

use super::Store;
use crate::evidence::Event;
use crate::secrets::each_wrapped_text;
use crate::sieve::{Probe, Sieve};

/// A secret is also masked where base64 hides it.
fn add_evidence(sieve: &mut Sieve, json: &[u8]) {
    sieve.add(json);
    each_wrapped_text(json, &mut |text| sieve.add(text));
}

pub(super) fn sieve_of_events<'a>(events: impl Iterator<Item = &'a Event>) -> Result<Vec<u8>> {
    let json = serde_json::to_vec(&Vec::from_iter(events.map(|event| (&event.parameters, &event.error))))?;
    let mut sieve = Sieve::for_bytes(json.len());
    add_evidence(&mut sieve, &json);
    Ok(sieve.into_bytes())
}

impl Store {
    pub(super) fn save_sieve_of_pack<'a>(&self, pack: i64, events: impl Iterator<Item = &'a Event>) -> Result<()> {
        self.run("INSERT OR REPLACE INTO event_sieves VALUES (?, ?)", params![pack, sieve_of_events(events)?]).map(drop)
    }

    pub(super) fn stored_sieve_of_pack(&self, pack: i64) -> Result<Option<Vec<u8>>> {
        self.scalar("SELECT bits FROM event_sieves WHERE pack = ?", [pack])
    }

    fn sieve_of_state(&self, state: i64) -> Result<Vec<u8>> {
        let mut sieve = Sieve::for_bytes(usize::MAX);
        for object in self.objects(state, "")? {
            self.each_body(object.row, |_, json| {
                sieve.add(json);
                Ok(())
            })?;
        }
        self.each_piece_text(Some(state), |_, json| {
            add_evidence(&mut sieve, json);
            Ok(())
        })?;
        Ok(sieve.into_bytes())
    }

    /// Where there is one state, there is none to pass over.
    pub fn save_sieve_of_state(&self, state: i64) -> Result<()> {
        if self.has_several_states()? {
            self.run("INSERT INTO state_sieves VALUES (?, ?)", params![state, self.sieve_of_state(state)?])?;
        }
        Ok(())
    }

    pub fn sieve_of_state_agrees(&self, state: i64) -> Result<bool> {
        let stored: Option<Vec<u8>> = self.scalar("SELECT bits FROM state_sieves WHERE state = ?", [state])?;
        stored.map_or(Ok(true), |stored| Ok(stored == self.sieve_of_state(state)?))
    }

    /// Those whose bodies, plans and logs hold none of the words.
    pub fn states_without(&self, words: &[Probe]) -> Result<HashSet<i64>> {
        self.ruled_out("SELECT state, bits FROM state_sieves JOIN states ON id = state WHERE NOT unsettled", words)
    }

    /// Those in which a call's parameters or error can hold one of the words.
    pub fn packs_that_may_hold(&self, words: &[Probe]) -> Result<Vec<i64>> {
        let ruled_out = self.ruled_out("SELECT pack, bits FROM event_sieves", words)?;
        Ok(self.packs()?.into_iter().filter(|pack| !ruled_out.contains(pack)).collect())
    }

    fn ruled_out(&self, sql: &str, words: &[Probe]) -> Result<HashSet<i64>> {
        let mut rows = HashSet::default();
        self.each(sql, [], |row| {
            let bits = row.get_ref(1)?.as_blob()?;
            if !words.iter().any(|word| word.passes(bits)) {
                rows.insert(row.get(0)?);
            }
            Ok(())
        })?;
        Ok(rows)
    }
}
