//! How much a page lists, and lists that know what they left out.

use serde::Serialize;

/// Characters of an error message or a note.
pub const MAX_NOTE: usize = 600;

/// How many of each thing a page lists.
pub struct Limits {
    pub(super) findings: usize,
    pub(super) timelines: usize,
    /// States, actors and runs, each.
    pub(super) rows: usize,
    /// Versions in the appendix.
    pub(super) digests: usize,
    /// Versions in the ledger.
    pub(super) entries: usize,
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
        rows: 250,
        digests: 300,
        entries: 200,
        instances: 50,
        lines: 30,
        ledger_lines: 4000,
    };
    /// Meant to fit in a ticket.
    pub const MARKDOWN: Self = Self {
        findings: 15,
        timelines: 0,
        rows: 20,
        digests: 30,
        entries: 30,
        instances: 15,
        lines: 12,
        ledger_lines: 250,
    };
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
