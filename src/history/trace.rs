//! Every change to some objects, following them through moves.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashSet;

use super::History;
use crate::correlate::VersionChange;
use crate::diff::{Action, Change, Edit};
use crate::sorting::Sorting;
use crate::store::{Object, Position, Span};
use crate::terraform::{Instance, Map, Path, Value};

/// The versions whose changes at one address belong to what is being followed.
#[derive(Clone)]
pub struct Stay {
    pub object: Object,
    pub span: Span,
}

impl Stay {
    pub(super) fn covers(&self, other: &Self) -> bool {
        self.object.row == other.object.row && self.span.covers(other.span)
    }
}

/// The changes whose values are needed. The others are only counted.
#[derive(Clone, Copy)]
pub struct ShownChanges {
    pub from: Position,
    pub with_noise: bool,
}

impl ShownChanges {
    pub const ALL: Self = Self { from: Position::FIRST, with_noise: true };
}

impl History<'_> {
    /// Oldest first. Creations and deletions are one entry each, until they are `spelled_out`.
    pub fn trace(
        &self,
        objects: &[Object],
        attribute: &Path,
        with_noise: bool,
    ) -> Result<(Vec<VersionChange>, Vec<Stay>)> {
        self.trace_from(self.whole_stays(objects), attribute, with_noise, ShownChanges::ALL)
    }

    pub fn whole_stays(&self, objects: &[Object]) -> Vec<Stay> {
        objects.iter().map(|object| Stay { object: object.clone(), span: Span::onwards(Position::FIRST) }).collect()
    }

    /// These stays, and those that moves lead to.
    pub(super) fn stays_from(&self, mut waiting: Vec<Stay>) -> Result<Vec<Stay>> {
        let asked: HashSet<i64> = waiting.iter().map(|stay| stay.object.row).collect();
        let (mut stays, mut followed) = (Vec::new(), HashSet::default());
        while let Some(stay) = waiting.pop() {
            for next in self.neighbours(&stay)? {
                if !asked.contains(&next.object.row) && followed.insert((next.object.row, next.span.from)) {
                    waiting.push(next);
                }
            }
            stays.push(stay);
        }
        Ok(stays)
    }

    /// Changes that are not `shown` may lack their values.
    pub fn trace_from(
        &self,
        starts: Vec<Stay>,
        attribute: &Path,
        with_noise: bool,
        shown: ShownChanges,
    ) -> Result<(Vec<VersionChange>, Vec<Stay>)> {
        let (stays, mut entries) = (self.stays_from(starts)?, Vec::new());
        for stay in &stays {
            let mut changes =
                self.changes_with_values_of(shown, &stay.object, attribute, with_noise || attribute.has_index())?;
            changes.retain(|entry| stay.span.contains(entry.at));
            for group in changes.chunk_by(|a, b| a.at == b.at) {
                let narrowed = self.narrow(&stay.object, group, attribute)?.into_iter();
                entries.extend(
                    narrowed
                        .filter(|change| with_noise || !change.edit.noise)
                        .map(|change| VersionChange { at: group[0].at, change }),
                );
            }
        }
        entries.order_by(|a, b| (a.at, &a.change.address).cmp(&(b.at, &b.change.address)));
        Ok((entries, stays))
    }

    /// Where an object was before it moved here, and where it went when it moved away.
    fn neighbours(&self, stay: &Stay) -> Result<Vec<Stay>> {
        let mut found = Vec::new();
        for (source, version) in self.store.moves_to(stay.object.row)? {
            if let Some(at) = self.position(version).filter(|at| stay.span.contains(*at)) {
                found.push(self.stay_around(self.store.object(source)?, at.previous().unwrap_or_default())?);
            }
        }
        for (target, version) in self.store.moves_from(stay.object.row)? {
            if let Some(at) = self.position(version).filter(|at| stay.span.contains(*at)) {
                found.push(self.stay_around(self.store.object(target)?, at)?);
            }
        }
        Ok(found)
    }

    /// From the version in which the object arrived to the one in which it left.
    pub(super) fn stay_around(&self, object: Object, at: Position) -> Result<Stay> {
        let tenure = self.tenure(&object)?;
        let (earlier, later) = tenure.split_at(tenure.partition_point(|(from, _)| *from <= at));
        let arrived = earlier.iter().rev().take_while(|(_, held)| held.is_some()).last().map_or(at, |(from, _)| *from);
        let left = later.iter().find(|(_, held)| held.is_none()).map(|(from, _)| from.next());
        Ok(Stay { object, span: Span { from: arrived, until: left } })
    }

    /// The part of one version's changes to one object that concerns `attribute`.
    fn narrow(&self, object: &Object, group: &[VersionChange], attribute: &Path) -> Result<Vec<Change>> {
        let (whole, edits): (Vec<_>, Vec<_>) =
            group.iter().map(|entry| entry.change.clone()).partition(|change| change.edit.path.is_empty());
        let is_shown =
            |change: &Change| attribute.is_empty() || !matches!(change.action, Action::Taint | Action::Untaint);
        let mut changes: Vec<Change> = whole.into_iter().filter(is_shown).collect();
        match edits.first() {
            // Stored changes follow a block wherever it shifts to, but an index asks what stood at that place.
            Some(first) if attribute.has_index() => {
                let only_noise = edits.iter().all(|change| change.edit.noise && !change.edit.is_reorder());
                let sides =
                    self.sides(object, group)?.map(|side| side.and_then(|side| side.attributes.at(&attribute.0)));
                let [before, after] =
                    sides.map(|value| Value::Map(value.map(|value| Map::of_one("", value)).unwrap_or_default()));
                let place = |edit: Edit| Edit {
                    path: attribute.join(&edit.path.0[1..]),
                    noise: edit.noise || only_noise,
                    ..edit
                };
                changes.extend(
                    self.differ()
                        .values(&before, &after)
                        .into_iter()
                        .map(|edit| Change { edit: place(edit), ..first.clone() }),
                );
            }
            _ => changes.extend(
                edits
                    .into_iter()
                    .filter_map(|change| Some(Change { edit: change.edit.narrowed(attribute)?, ..change })),
            ),
        }
        Ok(changes)
    }

    /// The instance before and after one version's changes to it.
    pub(super) fn sides(&self, object: &Object, group: &[VersionChange]) -> Result<[Option<Rc<Instance>>; 2]> {
        let (at, source) = (group[0].at, group.iter().find_map(|entry| entry.change.moved_from.as_ref()));
        let before = match (at.previous(), source) {
            (None, _) => None,
            (Some(before), Some(source)) => self.instance_at(source, before)?,
            (Some(before), None) => self.instance(object, before)?,
        };
        Ok([before, self.instance(object, at)?])
    }
}
