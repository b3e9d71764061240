//! The difference between any two versions, and creations and deletions spelled out attribute by attribute.

use std::collections::BTreeSet;

use anyhow::Result;

use super::History;
use crate::diff::{Action, Change, Edit, Touched, between};
use crate::sorting::Sorting;
use crate::store::{Held, Labels, Object, Position};
use crate::terraform::{Address, Path};

/// An instance whose `schema_version` or `identity` differs between two versions.
pub struct Relabelled {
    pub address: Address,
    pub before: Labels,
    pub after: Labels,
}

impl History<'_> {
    /// Of the instances that both versions hold, in address order.
    pub fn relabelled(&self, from: Position, to: Position) -> Result<Vec<Relabelled>> {
        let mut candidates = Vec::new();
        for row in self.store.objects_relabelled_in(self.state.row, from.min(to).next().0..=from.max(to).0)? {
            let object = self.store.object(row)?;
            if self.held(&object, from)?.is_some() && self.held(&object, to)?.is_some() {
                candidates.push(object);
            }
        }
        let mut found = Vec::new();
        if candidates.is_empty() {
            return Ok(found);
        }
        let labels_at = |at: Position| self.store.labels_at(self.state.row, at.0);
        let (mut old, mut new) = (labels_at(from)?, labels_at(to)?);
        for Object { row, address } in candidates {
            let (before, after) = (old.remove(&row).unwrap_or_default(), new.remove(&row).unwrap_or_default());
            if before != after {
                found.push(Relabelled { address, before, after });
            }
        }
        found.order_by(|a, b| a.address.cmp(&b.address));
        Ok(found)
    }

    pub fn is_relabelled_at(&self, at: Position) -> Result<bool> {
        self.previous(at).map_or(Ok(false), |before| Ok(!self.relabelled(before, at)?.is_empty()))
    }

    /// The versions whose changes lie between two others. Either may be the older.
    pub fn between(
        &self,
        from: Option<Position>,
        to: Position,
    ) -> impl DoubleEndedIterator<Item = Position> + Clone + use<> {
        from.map_or(Position::FIRST, |from| from.min(to).next()).through(from.unwrap_or_default().max(to))
    }

    /// What changes from the version at `from`, or from nothing, to the one at `to`. Either may be the older.
    pub fn compare(&self, from: Option<Position>, to: Position) -> Result<Vec<Change>> {
        if from == self.previous(to) {
            return self.changes_at(to);
        }
        let mut rows = BTreeSet::new();
        for at in self.between(from, to) {
            rows.extend(self.store.revisions_at(self.versions[at].row)?.iter().map(|revision| revision.object));
        }
        let mut touched = Vec::new();
        for row in rows {
            let object = self.store.object(row)?;
            let (before, after) = (from.map_or(Ok(None), |from| self.held(&object, from))?, self.held(&object, to)?);
            if before.map(|held| held.digest) != after.map(|held| held.digest) {
                touched.push(Touched {
                    address: object.address,
                    before: before.map(Held::side),
                    after: after.map(Held::side),
                });
            }
        }
        touched.order_by(|a, b| a.address.cmp(&b.address));
        let mut changes = Vec::new();
        between(
            self.differ(),
            &touched,
            |body| self.store.body(body),
            |_, found| {
                changes.extend(found);
                Ok(())
            },
        )?;
        changes.iter_mut().for_each(|change| self.mask(change));
        Ok(changes)
    }

    /// A creation or deletion as one change for each attribute at or below `attribute`; any other change as it is.
    pub fn spelled_out(
        &self,
        change: Change,
        from: Option<Position>,
        to: Position,
        attribute: &Path,
    ) -> Result<Vec<Change>> {
        let at = match (change.action, from) {
            (Action::Create | Action::Depose, _) => to,
            (Action::Delete, Some(from)) => from,
            _ => return Ok(vec![change]),
        };
        let value = self.instance_at(&change.address, at)?.and_then(|instance| instance.attributes.at(&attribute.0));
        let Some(value) = value else { return Ok(Vec::new()) };
        let mut leaves = value.leaves();
        leaves.retain(|(path, _)| !path.is_empty() || !attribute.is_empty());
        let spell = |(path, leaf): (Path, &crate::terraform::Value)| {
            let (noise, path) = (leaf.is_empty() && !path.is_empty(), attribute.join(&path.0));
            let edit = match change.action {
                Action::Delete => Edit { path, before: Some(leaf.clone()), after: None, noise },
                _ => Edit { path, before: None, after: Some(leaf.clone()), noise },
            };
            Change { edit, ..change.clone() }
        };
        let mut changes: Vec<Change> = leaves.into_iter().map(spell).collect();
        if attribute.is_empty() && changes.iter().all(|change| change.edit.noise) {
            changes.insert(0, change);
        }
        Ok(changes)
    }
}
