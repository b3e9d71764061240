//! CloudTrail events, in compressed packs, with an index from each name they use to its lines.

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

fn name_key(name: Fingerprint) -> i64 {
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

    fn index_pack<'a>(&self, pack: i64, events: impl Iterator<Item = &'a Event>) -> Result<()> {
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
        let by_terraform = events.iter().filter(|event| event.agent == Agent::Terraform);
        self.unsettle_states_written_after(by_terraform.map(|event| event.time))?;
        self.drop_all_diagnoses()?;
        self.index_pack(pack, events.iter().map(|event| &**event))
    }

    pub fn replace_events(&self, row: i64, events: &[Redacted<Event>]) -> Result<()> {
        self.unindex_pack(row)?;
        self.drop_all_diagnoses()?;
        self.unsettle_states_written_after(events.iter().map(|event| event.time))?;
        self.run("UPDATE event_packs SET data = ? WHERE id = ?", params![pack(events)?, row])?;
        self.index_pack(row, events.iter().map(|event| &**event))
    }

    pub(super) fn remove_events(&self, file: i64) -> Result<()> {
        // A damaged pack cannot say what it indexed, and must still be removable.
        if self.packs_of(file)?.into_iter().any(|pack| self.unindex_pack(pack).is_err()) {
            self.run("DELETE FROM event_names WHERE pack IN (SELECT id FROM event_packs WHERE file = ?)", [file])?;
        }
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

    pub fn pack_text(&self, pack: i64) -> Result<Vec<u8>> {
        let data: Option<Vec<u8>> = self.scalar("SELECT data FROM event_packs WHERE id = ?", [pack])?;
        unpack(&data.context(Damage("the CloudTrail index"))?, None)
    }

    pub fn all_events_in(&self, pack: i64) -> Result<Vec<Event>> {
        self.events_in(pack, !0)
    }

    /// The events on the lines whose bits are set.
    pub fn events_in(&self, pack: i64, lines: i64) -> Result<Vec<Event>> {
        let text = self.pack_text(pack)?;
        let wanted = text
            .split(|byte| *byte == b'\n')
            .take(EVENTS_PER_PACK)
            .enumerate()
            .filter(|(line, _)| lines >> line & 1 == 1);
        let mut events = Vec::new();
        for (_, json) in wanted {
            let mut event: Event = serde_json::from_slice(json).ok().context(Damage("a CloudTrail event"))?;
            event.parameters.share_lists();
            events.push(event);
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
            for (name, lines) in self.index_entries(self.all_events_in(pack)?.iter()) {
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
