//! Who changed what, counted over every version of the report, listed in the ledger or not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use super::limits::Folded;
use crate::diagnose::Kind;
use crate::report::{Report, heading};
use crate::store::Counts;
use crate::terraform::Mode;
use crate::time::Time;

const MAX_ADDRESSES: usize = 3;

#[derive(Serialize)]
pub struct Actor<'a> {
    /// `None` stands for all whose changes cannot be attributed.
    name: Option<&'a str>,
    versions: usize,
    counts: Counts,
    /// Findings in which they changed something outside Terraform.
    outside: usize,
    last: Option<Time>,
    /// The most often changed first.
    addresses: Folded<String>,
}

#[derive(Default)]
struct Tally {
    versions: usize,
    counts: Counts,
    outside: usize,
    last: Option<Time>,
    addresses: BTreeMap<String, usize>,
}

/// The busiest first.
pub fn all<'a>(report: &'a Report) -> Result<Vec<Actor<'a>>> {
    let mut tallies = BTreeMap::<Option<&str>, Tally>::new();
    for (part, at) in report.versions() {
        let tally = tallies.entry(part.history.author(at)).or_default();
        tally.versions += 1;
        tally.last = tally.last.max(Some(part.history.versions[at].time));
        let (changes, _) = report.changes(part, at)?;
        let instances = changes.chunk_by(|a, b| a.address == b.address);
        for instance in instances.filter(|instance| instance[0].address.mode() == Mode::Managed) {
            match heading(instance).0 {
                "+" => tally.counts.added += 1,
                "-" => tally.counts.removed += 1,
                _ => tally.counts.changed += 1,
            }
            *tally.addresses.entry(instance[0].address.to_string()).or_default() += 1;
        }
    }
    // Someone who works in the console writes no version, and would be missing.
    for finding in report.findings.iter().filter(|finding| finding.kind == Kind::OutOfBand) {
        let tally = tallies.entry(finding.caused_by.as_deref()).or_default();
        tally.outside += 1;
        tally.last = tally.last.max(finding.began.latest);
        finding.address.iter().for_each(|address| *tally.addresses.entry(address.clone()).or_default() += 1);
    }
    let actor = |(name, Tally { versions, counts, outside, last, addresses })| {
        let mut addresses = Vec::from_iter(addresses);
        addresses.sort_by_key(|(_, times)| Reverse(*times));
        let addresses = Folded::new(addresses.into_iter().map(|(address, _)| address), MAX_ADDRESSES);
        Actor { name, versions, counts, outside, last, addresses }
    };
    let mut actors: Vec<Actor> = tallies.into_iter().map(actor).collect();
    actors.sort_by_key(|actor| (actor.name.is_none(), Reverse(actor.versions + actor.outside)));
    Ok(actors)
}
