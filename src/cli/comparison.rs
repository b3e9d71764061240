//! The difference between two versions of one state, as `diff` and `log -p` print it.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashSet;

use super::change_view::unfolded;
use super::screen::{RED, Screen};
use crate::audit::Revealer;
use crate::diff::Change;
use crate::history::{History, Links, Reader, SchemaDowngrade, Upstream};
use crate::report::{List, heading, rows};
use crate::store::Version;
use crate::terraform::{Address, AddressPattern, Mode, Path};
use crate::text::some_of;

/// Which changes the user asked for.
#[derive(Clone, Copy)]
pub struct Wanted<'p> {
    pub address: Option<&'p AddressPattern>,
    pub with_noise: bool,
}

pub struct Comparison<'h, 'a> {
    pub history: &'h History<'a>,
    pub from: Option<usize>,
    pub to: usize,
    pub changes: Vec<Change>,
    pub downgrades: Vec<SchemaDowngrade>,
    pub hidden_noise: usize,
    wanted: Wanted<'h>,
}

impl<'h, 'a> Comparison<'h, 'a> {
    pub fn new(history: &'h History<'a>, from: Option<usize>, to: usize, wanted: Wanted<'h>) -> Result<Self> {
        let mut changes = history.compare(from, to)?;
        let mut downgrades = from.map_or(Ok(Vec::new()), |from| history.schema_downgrades(from, to))?;
        if let Some(pattern) = wanted.address {
            let mut addresses: HashSet<Address> =
                history.objects(Some(pattern))?.into_iter().map(|object| object.address).collect();
            let moved = changes
                .iter()
                .filter(|change| change.moved_from.as_ref().is_some_and(|source| addresses.contains(source)));
            addresses.extend(moved.map(|change| change.address.clone()).collect::<Vec<_>>());
            changes.retain(|change| addresses.contains(&change.address));
            downgrades.retain(|downgrade| addresses.contains(&downgrade.address));
        }
        let all = changes.len();
        changes.retain(|change| wanted.with_noise || !change.edit.noise);
        Ok(Self { history, from, to, hidden_noise: all - changes.len(), changes, downgrades, wanted })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.downgrades.is_empty()
    }

    pub fn is_one_step(&self) -> bool {
        self.from == self.history.previous(self.to)
    }

    /// Those whose changes it has.
    fn versions(&self) -> &'h [Version] {
        let first = self.from.map_or(0, |from| from.min(self.to) + 1);
        &self.history.versions[first..=self.from.unwrap_or(0).max(self.to)]
    }

    pub fn spans_gap(&self) -> bool {
        self.versions().iter().any(|version| version.after_gap)
    }

    /// One for each version.
    pub fn writers(&self) -> Vec<Option<&'h str>> {
        self.versions().iter().map(|version| version.writer.actor.as_deref()).collect()
    }

    fn groups(&self) -> impl Iterator<Item = &[Change]> {
        self.changes.chunk_by(|a, b| a.address == b.address)
    }

    /// The managed resources that were added, changed and removed.
    pub fn counts(&self) -> [usize; 3] {
        let signs: Vec<&str> =
            self.groups().filter(|group| group[0].address.is_managed()).map(|group| heading(group).0).collect();
        let [added, removed] = ["+", "-"].map(|sign| signs.iter().filter(|other| **other == sign).count());
        [added, signs.len() - added - removed, removed]
    }

    fn came_from(&self, links: &Links, change: &Change) -> Result<Vec<Upstream>> {
        if self.is_one_step() {
            return links.came_from(self.history, self.to, &change.address, &change.edit);
        }
        links.came_from_between(self.history, self.from, self.to, change)
    }

    pub fn readers(&self, links: &Links) -> Result<Vec<Reader>> {
        let first = self.from.map_or(0, |from| from + 1);
        if first > self.to {
            return Ok(Vec::new());
        }
        let changed = self.changes.iter().filter(|change| !change.edit.noise).map(|change| &change.address);
        links.readers(self.history, self.history.versions[first].time, self.to, changed)
    }

    pub fn add_rows(&self, list: &mut List, links: &Links, mut revealer: Option<&mut Revealer>) -> Result<()> {
        let (is_one_step, spans_gap) = (self.is_one_step(), self.spans_gap());
        for group in self.groups() {
            for mut change in self.unfolded(group, Some(&Path::default()))? {
                let came_from = self.came_from(links, &change)?;
                self.reveal(&mut change, group, revealer.as_deref_mut())?;
                let mut row = rows::change(self.history, self.to, &change);
                row.actor = row.actor.filter(|_| is_one_step);
                row.after_gap = spans_gap;
                row.came_from = &came_from;
                list.push(row)?;
            }
        }
        Ok(())
    }

    /// A creation or deletion is one line, unless it is of an output or was asked for by its address.
    pub fn show(
        &self,
        screen: &mut Screen,
        indent: usize,
        links: &Links,
        mut revealer: Option<&mut Revealer>,
    ) -> Result<()> {
        let everything = Path::default();
        for group in self.groups() {
            let is_spelled_out = self.wanted.address.is_some() || group[0].address.mode() == Mode::Output;
            let mut changes = self.unfolded(group, is_spelled_out.then_some(&everything))?;
            let mut chains = Vec::new();
            for change in &mut changes {
                chains.push(self.came_from(links, change)?);
                self.reveal(change, group, revealer.as_deref_mut())?;
            }
            screen.instance_changes(self.history.differ(), &changes, indent, true);
            let attributes = changes.iter().map(|change| &change.edit.path);
            screen.came_from(indent + 4, attributes.zip(chains.iter().map(Vec::as_slice)));
        }
        screen.readers(indent + 4, &self.readers(links)?);
        self.show_downgrades(screen, indent);
        Ok(())
    }

    fn unfolded(&self, group: &[Change], attribute: Option<&Path>) -> Result<Vec<Change>> {
        unfolded(self.history, group, self.from, self.to, attribute, self.wanted.with_noise)
    }

    fn reveal(&self, change: &mut Change, group: &[Change], revealer: Option<&mut Revealer>) -> Result<()> {
        let Some(revealer) = revealer else { return Ok(()) };
        let source = group.iter().find_map(|change| change.moved_from.as_ref());
        revealer.reveal_change(change, source, self.from, self.to)
    }

    /// One line for each type.
    fn show_downgrades(&self, screen: &mut Screen, indent: usize) {
        let mut by_type = BTreeMap::<(&str, u32, u32), Vec<&Address>>::new();
        for SchemaDowngrade { address, before, after } in &self.downgrades {
            by_type.entry((address.kind(), *before, *after)).or_default().push(address);
        }
        for ((_, before, after), addresses) in by_type {
            let text = format!(
                "{}schema_version went down from {before} to {after} in {}. An older provider wrote this version, or \
                 somebody edited or restored it.",
                " ".repeat(indent),
                some_of(addresses, 3)
            );
            screen.line(indent, &[(RED, &text)]);
        }
    }
}
