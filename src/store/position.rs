//! Places in a state's history.

use std::ops::Index;

use serde::{Deserialize, Serialize};

use super::record::Version;

/// A version's place in the bucket's order, from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position(pub usize);

impl Position {
    pub const FIRST: Self = Self(0);

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn previous(self) -> Option<Self> {
        self.0.checked_sub(1).map(Self)
    }

    /// This one and those after it, up to and including `last`.
    pub fn through(self, last: Self) -> impl DoubleEndedIterator<Item = Self> + Clone {
        (self.0..=last.0).map(Self)
    }

    /// How many versions apart the two are.
    pub fn distance(self, other: Self) -> usize {
        self.0.abs_diff(other.0)
    }
}

impl Index<Position> for [Version] {
    type Output = Version;

    fn index(&self, position: Position) -> &Version {
        &self[position.0]
    }
}

impl Index<Position> for Vec<Version> {
    type Output = Version;

    fn index(&self, position: Position) -> &Version {
        &self[position.0]
    }
}

/// The versions from `from` up to, but without, `until`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub from: Position,
    /// `None` if it has not ended.
    pub until: Option<Position>,
}

impl Span {
    pub fn onwards(from: Position) -> Self {
        Self { from, until: None }
    }

    /// The versions after `base`, up to and including `last`.
    pub fn after(base: Position, last: Position) -> Self {
        Self { from: base.next(), until: Some(last.next()) }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.contains(other.from) || other.contains(self.from)
    }

    pub fn covers(self, other: Self) -> bool {
        self.from <= other.from && self.until.is_none_or(|until| other.until.is_some_and(|own| own <= until))
    }

    pub fn contains(self, position: Position) -> bool {
        self.from <= position && self.until.is_none_or(|until| position < until)
    }
}
