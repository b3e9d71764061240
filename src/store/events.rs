//! CloudTrail events, in compressed packs, with an index from each name they use to its lines.

use super::sieves::sieve_of_events;
use crate::tolerances::WIDEST_ZONE;
use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rusqlite::params;

use super::Store;
use super::content::unpack;
use super::damage::Damage;
use crate::delta;
use crate::evidence::{Agent, Event};
use crate::secrets::Redacted;
use crate::terraform::{Fingerprint, Value};

/// The index holds a pack's lines as the bits of one integer.
pub const EVENTS_PER_PACK: usize = 63;

pub(super) fn name_key(name: Fingerprint) -> i64 {
    u128::from_be_bytes(name) as i64
}

impl Store {
    fn index_entries<'a>(&self, events: impl Iterator<Item = &'a Event>) -> BTreeMap<i64, i64> {
        let (mut by_name, mut entries) = (BTreeMap::<Cow<Value>, i64>::new(), BTreeMap::new());
        for (line, event) in events.enumerate() {
            for name in event.names() {
                *by_name.entry(name).or_default() |= 1 << line;
            }
            if let Some(version) = &event.version_id {
                *entries.entry(name_key(self.key.of_bytes(version.as_bytes()))).or_default() |= 1 << line;
            }
        }
        for (name, lines) in by_name {
            *entries.entry(name_key(self.key.of_value(&name))).or_default() |= lines;
        }
        entries
    }

    fn index_pack<'a>(&self, pack: i64, events: impl Iterator<Item = &'a Event> + Clone) -> Result<()> {
        self.save_sieve_of_pack(pack, events.clone())?;
        let mut entries = self.index_entries(events).into_iter();
        entries.try_for_each(|(name, lines)| {
            self.run("INSERT OR REPLACE INTO event_names VALUES (?, ?, ?)", [name, pack, lines]).map(drop)
        })
    }

    fn unindex_pack(&self, pack: i64) -> Result<()> {
        let mut names = self.index_entries(self.all_events_in(pack)?.iter()).into_keys();
        names.try_for_each(|name| {
            self.run("DELETE FROM event_names WHERE name = ? AND pack = ?", [name, pack]).map(drop)
        })
    }

    pub fn add_events(&self, file: i64, events: &[Redacted<Event>]) -> Result<()> {
        let pack = self.insert("INSERT INTO event_packs (file, data) VALUES (?, ?)", params![file, pack(events)?])?;
        self.note_unmasked_calls(None, pack)?;
        self.add_event_spans(pack, events.iter().map(|event| &**event))?;
        let by_terraform = events.iter().filter(|event| event.agent == Agent::Terraform).map(|event| event.time);
        // The time of a copy of a version can be in another zone than that of the call which wrote it.
        let of_writes = events.iter().filter(|event| event.version_id.is_some()).map(|event| event.time - WIDEST_ZONE);
        self.unsettle_states_written_after(by_terraform.chain(of_writes))?;
        if let Some(first) = events.iter().map(|event| event.time).min() {
            self.drop_diagnoses_with_trail_since(first)?;
        }
        self.index_pack(pack, events.iter().map(|event| &**event))
    }

    pub fn replace_events(&self, row: i64, events: &[Redacted<Event>]) -> Result<()> {
        self.unindex_pack(row)?;
        self.drop_diagnoses_that_read(row)?;
        self.unsettle_states_written_after(events.iter().map(|event| event.time))?;
        self.run("UPDATE event_packs SET data = ? WHERE id = ?", params![pack(events)?, row])?;
        self.index_pack(row, events.iter().map(|event| &**event))
    }

    pub(super) fn remove_events(&self, file: i64) -> Result<()> {
        // A damaged pack cannot say what it indexed, and must still be removable.
        if self.packs_of(file)?.into_iter().any(|pack| self.unindex_pack(pack).is_err()) {
            self.run("DELETE FROM event_names WHERE pack IN (SELECT id FROM event_packs WHERE file = ?)", [file])?;
        }
        self.run("DELETE FROM event_sieves WHERE pack IN (SELECT id FROM event_packs WHERE file = ?)", [file])?;
        self.run("DELETE FROM event_spans WHERE pack IN (SELECT id FROM event_packs WHERE file = ?)", [file])?;
        self.run("DELETE FROM event_packs WHERE file = ?", [file]).map(drop)
    }

    pub(super) fn packs(&self) -> Result<Vec<i64>> {
        self.column("SELECT id FROM event_packs ORDER BY id", [])
    }

    pub fn packs_of(&self, file: i64) -> Result<Vec<i64>> {
        self.column("SELECT id FROM event_packs WHERE file = ? ORDER BY id", [file])
    }

    pub fn file_of_pack(&self, pack: i64) -> Result<Option<i64>> {
        self.scalar("SELECT file FROM event_packs WHERE id = ?", [pack])
    }

    fn pack_text(&self, pack: i64) -> Result<Vec<u8>> {
        let data: Option<Vec<u8>> = self.scalar("SELECT data FROM event_packs WHERE id = ?", [pack])?;
        unpack(&data.context(Damage("the CloudTrail index"))?, None)
    }

    pub fn all_events_in(&self, pack: i64) -> Result<Vec<Event>> {
        self.events_in(pack, !0)
    }

    /// The events on the lines whose bits are set.
    pub fn events_in(&self, pack: i64, lines: i64) -> Result<Vec<Event>> {
        self.events_where(pack, |line, _| lines >> line & 1 == 1)
    }

    /// `is_wanted` is given each event's line number and JSON.
    pub fn events_where(&self, pack: i64, is_wanted: impl Fn(usize, &[u8]) -> bool) -> Result<Vec<Event>> {
        let text = self.pack_text(pack)?;
        let (mut events, mut start) = (Vec::new(), 0);
        for (line, end) in memchr::memchr_iter(b'\n', &text).chain([text.len()]).take(EVENTS_PER_PACK).enumerate() {
            let json = &text[start..end];
            start = end + 1;
            if !is_wanted(line, json) {
                continue;
            }
            events.push(serde_json::from_slice(json).ok().context(Damage("a CloudTrail event"))?);
        }
        Ok(events)
    }

    /// The packs from `first_pack` on in which an event uses any of `names`, each with the bits of those events' lines.
    pub fn lines_naming(&self, names: &[Fingerprint], first_pack: i64) -> Result<BTreeMap<i64, i64>> {
        let mut packs = BTreeMap::<i64, i64>::new();
        let sql = "SELECT pack, lines FROM event_names WHERE name = ? AND pack >= ?";
        for name in names {
            self.each(sql, [name_key(*name), first_pack], |row| {
                *packs.entry(row.get(0)?).or_default() |= row.get::<_, i64>(1)?;
                Ok(())
            })?;
        }
        Ok(packs)
    }

    /// The events that use any of `names`, oldest first. One that was added in two files comes once.
    pub fn events_naming(&self, names: &[Fingerprint]) -> Result<Vec<Event>> {
        let mut events = Vec::new();
        for (pack, lines) in self.lines_naming(names, 0)? {
            events.extend(self.events_in(pack, lines)?);
        }
        Event::sort_and_dedup(&mut events);
        Ok(events)
    }

    pub fn has_events(&self) -> Result<bool> {
        Ok(self.scalar::<i64>("SELECT 1 FROM event_packs", [])?.is_some())
    }

    pub fn event_index_agrees(&self) -> Result<bool> {
        let mut expected = 0;
        for pack in self.packs()? {
            let events = self.all_events_in(pack)?;
            if self.stored_sieve_of_pack(pack)? != Some(sieve_of_events(events.iter())?) {
                return Ok(false);
            }
            for (name, lines) in self.index_entries(events.iter()) {
                expected += 1;
                if self.scalar("SELECT lines FROM event_names WHERE name = ? AND pack = ?", [name, pack])?
                    != Some(lines)
                {
                    return Ok(false);
                }
            }
        }
        Ok(self.scalar("SELECT count(*) FROM event_names", [])? == Some(expected))
    }

    pub fn rebuild_event_index(&self) -> Result<()> {
        self.run("DELETE FROM event_names", [])?;
        let mut packs = self.packs()?.into_iter();
        packs.try_for_each(|pack| self.index_pack(pack, self.all_events_in(pack)?.iter()))
    }
}

fn pack(events: &[Redacted<Event>]) -> Result<Vec<u8>> {
    let lines: Vec<String> = events.iter().map(|event| serde_json::to_string(&**event)).collect::<Result<_, _>>()?;
    delta::compress(lines.join("\n").as_bytes(), &[])
}
