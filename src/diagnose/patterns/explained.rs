//! The changes that a divergence or an overwrite accounts for, which are no part of any pattern.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::diagnose::case::Case;
use crate::store::Position;
use crate::terraform::{Address, Path};

pub struct Explained<'a> {
    overwrites: &'a BTreeSet<Position>,
    attributes: HashMap<(&'a Address, Position), Vec<&'a Path>>,
}

impl<'a> Explained<'a> {
    pub fn new(case: &Case<'a>, overwrites: &'a BTreeSet<Position>) -> Self {
        let mut attributes = HashMap::<_, Vec<_>>::default();
        for chronicle in case.timelines.chronicles() {
            for found in &chronicle.divergences {
                let Some(path) = found.unit.path() else { continue };
                for at in found.recorded_in.into_iter().chain(found.ended_by.as_ref().and_then(|end| end.version())) {
                    attributes.entry((chronicle.resource.address_at(Some(at)), at)).or_default().push(path);
                }
            }
        }
        // The next write of what an overwrite undid only catches up.
        for changed in overwrites.iter().flat_map(|at| case.changes_at(*at)) {
            let (address, path) = (&changed.change.address, &changed.change.edit.path);
            if let Some(next) = case.departure(address, path, changed.at) {
                attributes.entry((address, next)).or_default().push(path);
            }
        }
        Self { overwrites, attributes }
    }

    pub fn has(&self, address: &Address, path: &Path, at: Position) -> bool {
        let paths = self.attributes.get(&(address, at));
        self.overwrites.contains(&at) || paths.is_some_and(|paths| paths.iter().any(|own| own.overlaps(path)))
    }
}
