//! Finds attributes that go back and forth between two values.

use std::collections::BTreeMap;

use crate::correlate::is_drift_noise;
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diff::{Action, Edit};
use crate::history::Entry;
use crate::terraform::{Address, Path};

/// Attributes of one resource that flip in the same versions.
pub struct Flips<'a> {
    pub address: &'a Address,
    pub versions: Vec<usize>,
    /// The first flip of each attribute.
    pub edits: Vec<&'a Edit>,
}

/// Every series of at least `least` unclaimed flips, each within `reach` versions of the one before.
pub fn find<'a>(case: &Case<'a>, claims: &Claims, least: usize, reach: usize) -> Vec<Flips<'a>> {
    let mut found = Vec::new();
    for (address, entries) in case.managed().filter(|(_, entries)| entries.len() >= least) {
        let mut by_path = BTreeMap::<&Path, Vec<&Entry>>::new();
        for entry in entries.iter().filter(|entry| matches!(entry.change.action, Action::Update | Action::Replace)) {
            let edit = &entry.change.edit;
            if (edit.is_reorder() || !is_drift_noise(edit)) && !claims.has_change(address, &edit.path, entry.at) {
                by_path.entry(&entry.change.edit.path).or_default().push(entry);
            }
        }
        let same = |a: &Option<_>, b: &Option<_>| case.recorded.differ.equivalent(a.as_ref(), b.as_ref());
        let undoes = |a: &&Entry, b: &&Entry| {
            (1..=reach).contains(&(b.at - a.at))
                && same(&a.change.edit.before, &b.change.edit.after)
                && same(&a.change.edit.after, &b.change.edit.before)
        };
        let mut by_versions = BTreeMap::<Vec<usize>, Vec<&Edit>>::new();
        for series in
            by_path.values().flat_map(|entries| entries.chunk_by(undoes)).filter(|series| series.len() >= least)
        {
            by_versions.entry(series.iter().map(|entry| entry.at).collect()).or_default().push(&series[0].change.edit);
        }
        found.extend(by_versions.into_iter().map(|(versions, edits)| Flips { address, versions, edits }));
    }
    found
}
