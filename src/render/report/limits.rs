//! How much a page lists, and lists that know what they left out.

use serde::Serialize;

/// Characters of an error message or a note.
pub const MAX_NOTE: usize = 600;

/// How many of each thing a page lists.
pub struct Limits {
    pub(super) findings: usize,
    pub(super) timelines: usize,
    /// Applies, and changes outside Terraform, each.
    pub(super) applies: usize,
    /// States, actors, runs and blind spots of one kind, each.
    pub(super) rows: usize,
    /// Versions in the appendix. No fewer than `entries`, since each entry links to its digest.
    pub(super) digests: usize,
    /// Versions in the ledger.
    pub(super) entries: usize,
    /// Changes in the ledger that no version shows.
    pub(super) unrecorded: usize,
    /// For each version.
    pub(super) instances: usize,
    /// For each instance.
    pub(super) lines: usize,
    /// The ledger takes no further version once it has this many lines.
    pub(super) ledger_lines: usize,
}

impl Limits {
    pub const HTML: Self = Self {
        findings: 100,
        timelines: 20,
        applies: 500,
        rows: 250,
        digests: 300,
        entries: 200,
        unrecorded: 100,
        instances: 50,
        lines: 30,
        ledger_lines: 4000,
    };
    /// Meant to fit in a ticket.
    pub const MARKDOWN: Self = Self {
        findings: 15,
        timelines: 0,
        applies: 40,
        rows: 20,
        digests: 30,
        entries: 30,
        unrecorded: 15,
        instances: 15,
        lines: 12,
        ledger_lines: 250,
    };
}

/// Where an item stands when a list must be cut. The last are left out first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Another part of the page links to it.
    Cited,
    /// It is in the first half of what fits, so a reader expects to see it.
    Leading,
    Deletion,
    Other,
}

impl Priority {
    /// `place` counts from 0, in the order of reading.
    pub fn of(place: usize, limit: usize, is_cited: bool, has_deletion: bool) -> Self {
        if is_cited {
            Self::Cited
        } else if place < limit / 2 {
            Self::Leading
        } else if has_deletion {
            Self::Deletion
        } else {
            Self::Other
        }
    }
}

/// The start of a list, and how many items follow it.
#[derive(Serialize)]
pub struct Folded<T> {
    pub(super) shown: Vec<T>,
    pub(super) folded: usize,
}

impl<T> Folded<T> {
    pub fn new(items: impl ExactSizeIterator<Item = T>, limit: usize) -> Self {
        Self { folded: items.len().saturating_sub(limit), shown: items.take(limit).collect() }
    }
}
