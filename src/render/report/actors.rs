//! Who changed what, counted over the whole report, listed in the ledger or not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::limits::Folded;
use crate::diagnose::{Excerpt, Unrecorded};
use crate::history::History;
use crate::query::AuditReport;
use crate::sorting::Sorting;
use crate::store::{Counts, Position};
use crate::time::Time;

const MAX_ADDRESSES: usize = 3;

#[derive(Serialize)]
pub struct Actors<'a> {
    /// The busiest first.
    known: Folded<ActorRow<'a>>,
    /// One row for each reason. These are never left out.
    unknown: Vec<ActorRow<'a>>,
    /// For the filter: everyone, in the order of the alphabet.
    names: Vec<&'a str>,
}

#[derive(Serialize)]
struct ActorRow<'a> {
    name: Option<&'a str>,
    doubt: Option<Uncertainty>,
    tally: ActorTally,
    /// The most often changed first.
    addresses: Folded<String>,
}

#[derive(Default, Serialize)]
struct ActorTally {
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
    known: BTreeMap<&'a str, ActorTally>,
    unknown: BTreeMap<Uncertainty, ActorTally>,
}

impl<'a> Actors<'a> {
    pub fn new(report: &'a AuditReport, limit: usize) -> Result<Self> {
        let mut tallies = Tallies::default();
        for (part, at) in report.versions() {
            tallies.add_version(report, part, at)?;
        }
        for (_, change) in report.unrecorded() {
            tallies.add_unrecorded(change);
        }
        let names = tallies.known.keys().copied().collect();
        let mut known: Vec<ActorRow> =
            tallies.known.into_iter().map(|(name, tally)| row(Some(name), None, tally)).collect();
        known.order_by_key(|row| Reverse(row.tally.versions + row.tally.unrecorded));
        let unknown = tallies.unknown.into_iter().map(|(doubt, tally)| row(None, Some(doubt), tally)).collect();
        Ok(Self { known: Folded::new(known.into_iter(), limit), unknown, names })
    }
}

impl<'a> Tallies<'a> {
    /// The tally that the author's changes count for.
    fn of(&mut self, author: Author<'a>) -> &mut ActorTally {
        match (author.name, author.doubt) {
            (Some(name), None) => self.known.entry(name).or_default(),
            (_, doubt) => self.unknown.entry(doubt.unwrap_or(Uncertainty::NoActor)).or_default(),
        }
    }

    fn add_version(&mut self, report: &AuditReport, part: &'a Excerpt, at: Position) -> Result<()> {
        let version = &part.history.versions[at];
        let author = Author::of_version(&part.history, at);
        // After a gap, the version is its writer's, though its changes may not be.
        if let (Some(writer), Some(Uncertainty::AfterGap)) = (author.name, author.doubt) {
            self.known.entry(writer).or_default().note_version(version.time);
        }
        let tally = self.of(author);
        tally.note_version(version.time);
        tally.deleted_states += usize::from(part.deletes_state(at));
        let (changes, _) = report.changes(part, at)?;
        for instance in changes.chunk_by(|a, b| a.change.address == b.change.address) {
            let address = &instance[0].change.address;
            // What a run only recorded is not its writer's doing.
            if !address.is_managed() || !instance.iter().any(|own| own.explanation.cause.may_be_the_runs()) {
                continue;
            }
            tally.counts.add(instance.iter().map(|own| own.change.action));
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
        for alterations in change.alterations.chunk_by(|a, b| a.address == b.address) {
            if let Some(address) = &alterations[0].address {
                *tally.addresses.entry(address.to_string()).or_default() += 1;
            }
        }
    }
}

impl ActorTally {
    fn note_version(&mut self, time: Time) {
        self.versions += 1;
        self.last = self.last.max(Some(time));
    }
}

fn row(name: Option<&str>, doubt: Option<Uncertainty>, mut tally: ActorTally) -> ActorRow<'_> {
    let mut addresses = Vec::from_iter(std::mem::take(&mut tally.addresses));
    addresses.order_by_key(|(_, times)| Reverse(*times));
    let addresses = Folded::new(addresses.into_iter().map(|(address, _)| address), MAX_ADDRESSES);
    ActorRow { name, doubt, tally, addresses }
}

/// Who an entry is by. The ledger, its filter and the table of actors all ask here, so they cannot disagree.
#[derive(Clone, Copy, Serialize)]
pub struct Author<'a> {
    pub name: Option<&'a str>,
    /// Why the changes cannot be counted as that person's, or as anybody's.
    pub doubt: Option<Uncertainty>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Uncertainty {
    /// These are the versions that the coverage counts.
    NoWriter,
    /// The writer is known, but the version before it is not, so it may hold other people's changes.
    AfterGap,
    /// Of a change that no version shows. A name is then only the best explanation.
    NoActor,
}

impl<'a> Author<'a> {
    pub fn of_version(history: &'a History, at: Position) -> Self {
        let version = &history.versions[at];
        let name = version.writer.actor.as_deref();
        let doubt = if name.is_none() {
            Some(Uncertainty::NoWriter)
        } else if version.is_readable() && history.author(at).is_none() {
            Some(Uncertainty::AfterGap)
        } else {
            None
        };
        Self { name, doubt }
    }

    pub fn of_change(change: &'a Unrecorded) -> Self {
        let doubt = change.proven_actor().is_none().then_some(Uncertainty::NoActor);
        Self { name: change.actor.as_deref(), doubt }
    }
}
