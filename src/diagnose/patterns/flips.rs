//! Finds attributes that go back and forth between two values.

use std::collections::BTreeMap;

use super::explained::Explained;
use crate::correlate::{Position, VersionChange};
use crate::diagnose::case::Case;
use crate::diff::{Action, Edit, is_drift_noise};
use crate::terraform::{Address, Path};

/// Attributes of one resource that flip in the same versions.
pub struct Flips<'a> {
    pub address: &'a Address,
    pub versions: Vec<Position>,
    /// The first flip of each attribute.
    pub edits: Vec<&'a Edit>,
}

/// Every series of at least `least` unexplained flips, each within `reach` versions of the one before.
pub fn find<'a>(case: &Case<'a>, explained: &Explained, least: usize, reach: usize) -> Vec<Flips<'a>> {
    let same = |a: &Option<_>, b: &Option<_>| case.recorded.differ.equivalent(a.as_ref(), b.as_ref());
    let undoes = |a: &&VersionChange, b: &&VersionChange| {
        (1..=reach).contains(&b.at.distance(a.at))
            && same(&a.change.edit.before, &b.change.edit.after)
            && same(&a.change.edit.after, &b.change.edit.before)
    };
    let mut found = Vec::new();
    for (address, changes) in
        case.all_changes().filter(|(address, changes)| address.is_managed() && changes.len() >= least)
    {
        let mut by_path = BTreeMap::<&Path, Vec<&VersionChange>>::new();
        for changed in
            changes.iter().filter(|changed| matches!(changed.change.action, Action::Update | Action::Replace))
        {
            let edit = &changed.change.edit;
            if (edit.is_reorder() || !is_drift_noise(edit)) && !explained.has(address, &edit.path, changed.at) {
                by_path.entry(&edit.path).or_default().push(changed);
            }
        }
        let mut by_versions = BTreeMap::<Vec<Position>, Vec<&Edit>>::new();
        for series in
            by_path.values().flat_map(|changes| changes.chunk_by(undoes)).filter(|series| series.len() >= least)
        {
            let versions = series.iter().map(|changed| changed.at).collect();
            by_versions.entry(versions).or_default().push(&series[0].change.edit);
        }
        found.extend(by_versions.into_iter().map(|(versions, edits)| Flips { address, versions, edits }));
    }
    found
}
