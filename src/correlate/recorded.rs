//! What a state recorded, as correlation and diagnosis see it.

use std::rc::Rc;

use crate::diff::{Action, Change, Differ};
use crate::store::{Position, Version, previous_readable};
use crate::terraform::{Address, Instance, Path, Value};
use crate::time::Time;

/// A change, and the version that made it.
#[derive(Clone, Debug)]
pub struct VersionChange {
    pub at: Position,
    pub change: Change,
}

#[derive(Clone, Copy)]
pub struct Recorded<'a> {
    pub versions: &'a [Version],
    pub differ: Differ<'a>,
    /// What an address held at a position. Bodies are many, and few are ever needed.
    pub instance: &'a dyn Fn(&Address, Position) -> Option<Rc<Instance>>,
    /// The versions in which an address's content differs at all from the one before, oldest first.
    pub revisions: &'a dyn Fn(&Address) -> Vec<Position>,
    /// What a version did to each address.
    pub actions: &'a dyn Fn(Position) -> Vec<(Address, Action)>,
    /// Whether the versions are known up to this time.
    pub is_ingested_until: &'a dyn Fn(Time) -> bool,
}

impl Recorded<'_> {
    /// Whether it brings back earlier content without a higher serial, as no apply does.
    pub fn is_copy(&self, at: Position) -> bool {
        let version = &self.versions[at];
        let has_risen = self.previous(at).is_none_or(|before| version.serial_step(&self.versions[before]) > Some(0));
        let is_the_same = |earlier: &Version| earlier.content == version.content;
        !has_risen && version.is_readable() && self.versions[..at.0].iter().any(is_the_same)
    }

    pub fn positions(&self) -> impl DoubleEndedIterator<Item = Position> + Clone + use<> {
        (0..self.versions.len()).map(Position)
    }

    /// The version after `at`, if there is one.
    pub fn after(&self, at: Position) -> Option<&Version> {
        self.versions.get(at.next().0)
    }

    pub fn value(&self, address: &Address, path: &Path, at: Position) -> Option<Value> {
        (self.instance)(address, at)?.attributes.at(&path.0)
    }

    pub fn holds(&self, address: &Address, path: &Path, at: Position, value: Option<&Value>) -> bool {
        (self.instance)(address, at)
            .is_some_and(|held| self.differ.equivalent(held.attributes.at(&path.0).as_ref(), value))
    }

    pub fn differs(&self, address: &Address, before: Option<Position>, after: Position) -> bool {
        before.and_then(|before| (self.instance)(address, before)) != (self.instance)(address, after)
    }

    /// The last readable version before `at`.
    pub fn previous(&self, at: Position) -> Option<Position> {
        previous_readable(self.versions, at.0).map(Position)
    }

    /// The newest version that had been written by `time`, readable or not.
    pub fn current_at(&self, time: Time) -> Option<Position> {
        Position(self.versions.partition_point(|version| version.time <= time)).previous()
    }

    /// Whether what this version shows as new may be older than it: history starts here, or has a hole before it.
    pub fn is_edge(&self, at: Position) -> bool {
        self.versions[at].after_gap || self.previous(at).is_none()
    }

    /// After a deletion or under a new lineage, a version is not an edit of the one before it.
    pub fn starts_afresh(&self, at: Position) -> bool {
        let version = &self.versions[at];
        let Some(previous) = self.previous(at).filter(|_| version.after_gap) else { return false };
        let between = &self.versions[previous.0..at.0];
        !version.shares_lineage(&self.versions[previous]) || between.iter().any(Version::is_wiped)
    }
}
