//! The difference between any two versions, and creations and deletions spelled out attribute by attribute.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::History;
use crate::diff::{Action, Change, Edit, Touched, between};
use crate::store::Held;
use crate::terraform::{Address, Path};

/// An instance whose `schema_version` went down, as it does after a provider's downgrade or an edit by hand.
#[derive(Serialize)]
pub struct SchemaDowngrade {
    pub address: Address,
    pub before: u32,
    pub after: u32,
}

impl History<'_> {
    /// Of the instances that both versions hold, in address order.
    pub fn schema_downgrades(&self, from: usize, to: usize) -> Result<Vec<SchemaDowngrade>> {
        let mut candidates = Vec::new();
        for row in self.store.objects_renumbered_in(self.state.row, from.min(to) + 1..=from.max(to))? {
            let object = self.store.object(row)?;
            if self.held(&object, from)?.is_some() && self.held(&object, to)?.is_some() {
                candidates.push(object);
            }
        }
        let mut found = Vec::new();
        if candidates.is_empty() {
            return Ok(found);
        }
        let numbers_at = |at| self.store.schema_versions_at(self.state.row, at);
        let (old, new) = (numbers_at(from)?, numbers_at(to)?);
        for object in candidates {
            if let (Some(&before), Some(&after)) = (old.get(&object.row), new.get(&object.row))
                && before > after
            {
                found.push(SchemaDowngrade { address: object.address, before, after });
            }
        }
        found.sort_by(|a, b| a.address.cmp(&b.address));
        Ok(found)
    }

    /// What changes from the version at `from`, or from nothing, to the one at `to`. Either may be the older.
    pub fn compare(&self, from: Option<usize>, to: usize) -> Result<Vec<Change>> {
        if from == self.previous(to) {
            return self.changes_at(to);
        }
        let mut rows = BTreeSet::new();
        for version in &self.versions[from.map_or(0, |from| from.min(to) + 1)..=from.unwrap_or(0).max(to)] {
            rows.extend(self.store.revisions_at(version.row)?.iter().map(|revision| revision.object));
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
        touched.sort_by(|a, b| a.address.cmp(&b.address));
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
    pub fn spelled_out(&self, change: Change, from: Option<usize>, to: usize, attribute: &Path) -> Result<Vec<Change>> {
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
