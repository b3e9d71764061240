//! Who changed what, counted over the whole report, listed in the ledger or not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::author::{Author, Doubt};
use super::limits::Folded;
use crate::report::part::Part;
use crate::report::unrecorded::Unrecorded;
use crate::report::{Report, heading};
use crate::store::Counts;
use crate::time::Time;

const MAX_ADDRESSES: usize = 3;

#[derive(Serialize)]
pub struct Actors<'a> {
    /// The busiest first.
    known: Folded<Row<'a>>,
    /// One row for each reason. These are never left out.
    unknown: Vec<Row<'a>>,
    /// For the filter: everyone, in the order of the alphabet.
    names: Vec<&'a str>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: Option<&'a str>,
    doubt: Option<Doubt>,
    tally: Tally,
    /// The most often changed first.
    addresses: Folded<String>,
}

#[derive(Default, Serialize)]
struct Tally {
    versions: usize,
    counts: Counts,
    deleted_states: usize,
    /// Changes that no version shows.
    unrecorded: usize,
    /// More of those, for which the evidence only suggests this actor.
    possible: usize,
    last: Option<Time>,
    #[serde(skip)]
    addresses: BTreeMap<String, usize>,
}

#[derive(Default)]
struct Tallies<'a> {
    known: BTreeMap<&'a str, Tally>,
    unknown: BTreeMap<Doubt, Tally>,
}

impl<'a> Actors<'a> {
    pub fn new(report: &'a Report, limit: usize) -> Result<Self> {
        let mut tallies = Tallies::default();
        for (part, at) in report.versions() {
            tallies.add_version(report, part, at)?;
        }
        for (_, change) in report.unrecorded() {
            tallies.add_unrecorded(change);
        }
        let names = tallies.known.keys().copied().collect();
        let mut known: Vec<Row> = tallies.known.into_iter().map(|(name, tally)| row(Some(name), None, tally)).collect();
        known.sort_by_key(|row| Reverse(row.tally.versions + row.tally.unrecorded));
        let unknown = tallies.unknown.into_iter().map(|(doubt, tally)| row(None, Some(doubt), tally)).collect();
        Ok(Self { known: Folded::new(known.into_iter(), limit), unknown, names })
    }
}

impl<'a> Tallies<'a> {
    /// The tally that the author's changes count for.
    fn of(&mut self, author: Author<'a>) -> &mut Tally {
        match (author.name, author.doubt) {
            (Some(name), None) => self.known.entry(name).or_default(),
            (_, doubt) => self.unknown.entry(doubt.unwrap_or(Doubt::NoActor)).or_default(),
        }
    }

    fn add_version(&mut self, report: &Report, part: &'a Part, at: usize) -> Result<()> {
        let version = &part.history.versions[at];
        let author = Author::of_version(&part.history, at);
        // After a gap, the version is its writer's, though its changes may not be.
        if let (Some(writer), Some(Doubt::AfterGap)) = (author.name, author.doubt) {
            self.known.entry(writer).or_default().note_version(version.time);
        }
        let tally = self.of(author);
        tally.note_version(version.time);
        tally.deleted_states += usize::from(part.deletes_state(at));
        let (changes, _) = report.changes(part, at)?;
        for instance in changes.chunk_by(|a, b| a.address == b.address) {
            let address = &instance[0].address;
            if !address.is_managed() {
                continue;
            }
            match heading(instance).0 {
                "+" => tally.counts.added += 1,
                "-" => tally.counts.removed += 1,
                _ => tally.counts.changed += 1,
            }
            *tally.addresses.entry(address.to_string()).or_default() += 1;
        }
        Ok(())
    }

    fn add_unrecorded(&mut self, change: &'a Unrecorded) {
        if let Some(name) = change.possible_actor() {
            self.known.entry(name).or_default().possible += 1;
        }
        let tally = self.of(Author::of_change(change));
        tally.unrecorded += 1;
        tally.last = tally.last.max(Some(change.time()));
        for effects in change.effects.chunk_by(|a, b| a.address == b.address) {
            if let Some(address) = &effects[0].address {
                *tally.addresses.entry(address.to_string()).or_default() += 1;
            }
        }
    }
}

impl Tally {
    fn note_version(&mut self, time: Time) {
        self.versions += 1;
        self.last = self.last.max(Some(time));
    }
}

fn row(name: Option<&str>, doubt: Option<Doubt>, mut tally: Tally) -> Row<'_> {
    let mut addresses = Vec::from_iter(std::mem::take(&mut tally.addresses));
    addresses.sort_by_key(|(_, times)| Reverse(*times));
    let addresses = Folded::new(addresses.into_iter().map(|(address, _)| address), MAX_ADDRESSES);
    Row { name, doubt, tally, addresses }
}
