//! The resources that `--address` names in one state, under every name that they have had.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::Result;
use foldhash::HashSet;

use crate::diagnose::Finding;
use crate::diff::{Action, Change};
use crate::history::History;
use crate::terraform::{Address, AddressPattern, Path};

pub struct Resources {
    patterns: Vec<AddressPattern>,
    names: HashSet<Address>,
    /// By the position of the version that made them.
    changes: BTreeMap<usize, Vec<Change>>,
    /// The positions from the version that brought the first of them to the one that removed the last.
    lifetime: RangeInclusive<usize>,
}

impl Resources {
    pub fn follow(history: &History, patterns: &[&AddressPattern]) -> Result<Self> {
        let mut objects = Vec::new();
        let mut seen = HashSet::default();
        for pattern in patterns {
            objects.extend(history.objects(Some(pattern))?.into_iter().filter(|object| seen.insert(object.row)));
        }
        let (entries, stays) = history.trace(&objects, &Path::default(), true)?;

        let mut present = HashSet::default();
        let mut changes = BTreeMap::<usize, Vec<Change>>::new();
        for entry in entries {
            if let Some(source) = &entry.change.moved_from {
                present.remove(source);
            }
            if entry.change.action == Action::Delete {
                present.remove(&entry.change.address);
            } else {
                present.insert(entry.change.address.clone());
            }
            changes.entry(entry.at).or_default().push(entry.change);
        }
        let first = changes.keys().next().copied().unwrap_or(0);
        let last = match changes.keys().next_back() {
            Some(last_change) if present.is_empty() => *last_change,
            _ => usize::MAX,
        };
        Ok(Self {
            patterns: patterns.iter().map(|pattern| (*pattern).clone()).collect(),
            names: stays.into_iter().map(|stay| stay.object.address).collect(),
            changes,
            lifetime: first..=last,
        })
    }

    pub fn include(&self, address: &Address) -> bool {
        self.names.contains(address) || self.patterns.iter().any(|pattern| pattern.matches(address))
    }

    pub fn are_concerned_by(&self, finding: &Finding) -> bool {
        self.patterns.iter().any(|pattern| finding.is_about(pattern))
            || finding.addresses.iter().any(|address| self.names.contains(address))
    }

    pub fn changes_at(&self, at: usize) -> &[Change] {
        self.changes.get(&at).map_or(&[], Vec::as_slice)
    }

    pub fn are_tracked_at(&self, at: usize) -> bool {
        self.lifetime.contains(&at)
    }
}
