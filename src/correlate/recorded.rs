//! What a state recorded, as correlation and diagnosis see it.

use std::rc::Rc;

use crate::diff::Differ;
use crate::store::{Version, previous_readable};
use crate::terraform::{Address, Instance, Path, Value};
use crate::time::Time;

#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    pub versions: &'a [Version],
    pub differ: Differ<'a>,
    /// What an address held at a position. Bodies are many, and few are ever needed.
    pub instance: &'a dyn Fn(&Address, usize) -> Option<Rc<Instance>>,
}

impl Recorded<'_> {
    pub fn value(&self, address: &Address, path: &Path, at: usize) -> Option<Value> {
        (self.instance)(address, at)?.attributes.at(&path.0)
    }

    pub fn holds(&self, address: &Address, path: &Path, at: usize, value: Option<&Value>) -> bool {
        (self.instance)(address, at)
            .is_some_and(|held| self.differ.equivalent(held.attributes.at(&path.0).as_ref(), value))
    }

    pub fn differs(&self, address: &Address, before: Option<usize>, after: usize) -> bool {
        before.and_then(|before| (self.instance)(address, before)) != (self.instance)(address, after)
    }

    /// The last readable version before `at`.
    pub fn previous(&self, at: usize) -> Option<usize> {
        previous_readable(self.versions, at)
    }

    pub fn current_at(&self, time: Time) -> Option<usize> {
        current_at(self.versions, time)
    }
}

/// The newest version that had been written by `time`, readable or not.
pub fn current_at(versions: &[Version], time: Time) -> Option<usize> {
    versions.partition_point(|version| version.time <= time).checked_sub(1)
}
