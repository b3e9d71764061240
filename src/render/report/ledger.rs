//! The list of changes: versions, and changes that no version shows, in one order of time.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::anchors::Anchors;
use super::candidates::{LedgerVersion, by_priority};
use super::entry::LedgerEntry;
use super::instances::Instances;
use super::limits::{Folded, Limits, Priority};
use super::prose::Prose;
use crate::diff::Action;
use crate::query::AuditReport;
use crate::sorting::Sorting;
use crate::store::Status;
use crate::time::Time;

#[derive(Serialize)]
pub struct Ledger<'a> {
    entries: Vec<LedgerEntry<'a>>,
    left_out: LeftOut,
    digests: Folded<DigestRow<'a>>,
    /// What the filter offers.
    actions: BTreeSet<Action>,
}

/// What the page does not hold, and its filters therefore cannot find.
#[derive(Default, Serialize)]
struct LeftOut {
    versions: usize,
    unrecorded: usize,
    /// Among those two.
    entries_with_deletions: usize,
    /// These and the next three are of the entries that are listed.
    resources: usize,
    deleted_resources: usize,
    lines: usize,
    noise: usize,
}

#[derive(Serialize)]
struct DigestRow<'a> {
    number: usize,
    /// Of its entry.
    anchor: Option<String>,
    state: &'a str,
    id: &'a str,
    serial: Option<u64>,
    time: Time,
    status: Status,
    sha256: Option<String>,
}

/// Orders entries by time. A version comes after a change at the same time, which it may have recorded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EntryOrder {
    time: Time,
    is_version: bool,
    number: usize,
}

impl<'a> Ledger<'a> {
    /// Adds the anchors of what it lists.
    pub fn new(report: &'a AuditReport, limits: &Limits, prose: &Prose, anchors: &mut Anchors<'a>) -> Result<Self> {
        let candidates = by_priority(report, limits)?;
        let mut left_out = LeftOut::default();
        let mut placed = versions(report, &candidates, limits, prose, anchors, &mut left_out)?;
        placed.extend(unrecorded(report, limits, anchors, &mut left_out));
        placed.order_by_key(|(place, _)| *place);
        if !report.reads_oldest_first() {
            placed.reverse();
        }
        let entries: Vec<LedgerEntry> = placed.into_iter().map(|(_, entry)| entry).collect();

        let mut actions = BTreeSet::new();
        for entry in &entries {
            left_out.resources += entry.instances.folded;
            left_out.deleted_resources += entry.instances.folded_deletions;
            for instance in &entry.instances.shown {
                left_out.lines += instance.lines.folded;
                actions.extend(&instance.actions);
            }
        }
        // People look for these even where there are none, and an empty list then answers them.
        actions.extend([Action::Create, Action::Update, Action::Delete]);
        Ok(Self { entries, left_out, digests: digests(&candidates, limits.digests, anchors), actions })
    }
}

fn versions<'a>(
    report: &'a AuditReport,
    candidates: &[LedgerVersion<'a>],
    limits: &Limits,
    prose: &Prose,
    anchors: &mut Anchors<'a>,
    left_out: &mut LeftOut,
) -> Result<Vec<(EntryOrder, LedgerEntry<'a>)>> {
    let mut entries = Vec::new();
    let mut lines = 0;
    for candidate in candidates {
        let (part, at) = (candidate.part, candidate.at);
        if entries.len() >= limits.entries || lines >= limits.ledger_lines {
            left_out.versions += 1;
            left_out.entries_with_deletions += usize::from(part.has_deletion(at)?);
            continue;
        }
        let (changes, noise) = report.changes(part, at)?;
        let instances = Instances::of_version(report, candidate, &changes, limits)?;
        lines += instances.count_lines();
        left_out.noise += noise;
        anchors.add_version(&part.history.state.url, at, candidate.number);
        let place = EntryOrder { time: candidate.order, is_version: true, number: candidate.number };
        entries.push((place, LedgerEntry::of_version(prose, candidate, instances, noise, anchors)?));
    }
    Ok(entries)
}

fn unrecorded<'a>(
    report: &'a AuditReport,
    limits: &Limits,
    anchors: &mut Anchors<'a>,
    left_out: &mut LeftOut,
) -> Vec<(EntryOrder, LedgerEntry<'a>)> {
    let mut changes: Vec<_> = report.unrecorded().enumerate().collect();
    changes.order_by_key(|(_, (_, change))| change.time());
    if !report.reads_oldest_first() {
        changes.reverse();
    }
    let mut ranked = Vec::new();
    for (place, (index, (part, change))) in changes.into_iter().enumerate() {
        ranked.push((Priority::of(place, limits.unrecorded, false, change.has_deletion()), index, part, change));
    }
    ranked.order_by_key(|(priority, ..)| *priority);

    let listed = report.first_findings(limits.findings);
    let mut entries = Vec::new();
    for (_, index, part, change) in ranked {
        if entries.len() >= limits.unrecorded {
            left_out.unrecorded += 1;
            left_out.entries_with_deletions += usize::from(change.has_deletion());
            continue;
        }
        anchors.add_change(&part.history.state.url, index);
        let instances = Instances::of_change(part.history.differ(), change, limits);
        let place = EntryOrder { time: change.time(), is_version: false, number: index };
        entries.push((place, LedgerEntry::of_change(part, change, index, instances, listed, anchors)));
    }
    entries
}

/// State by state, newest first.
fn digests<'a>(candidates: &[LedgerVersion<'a>], limit: usize, anchors: &Anchors) -> Folded<DigestRow<'a>> {
    let digest = |candidate: &LedgerVersion<'a>| {
        let history = &candidate.part.history;
        let version = &history.versions[candidate.at];
        DigestRow {
            number: candidate.number,
            anchor: anchors.version(&history.state.url, candidate.at),
            state: history.state.name(),
            id: &version.id,
            serial: version.header.serial,
            time: version.time,
            status: version.status,
            sha256: version.sha256.map(hex::encode),
        }
    };
    let mut digests = Folded::new(candidates.iter().map(digest), limit);
    digests.shown.order_by_key(|digest| (digest.state, Reverse(digest.number)));
    digests
}
