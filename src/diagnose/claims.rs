//! What earlier detectors have explained, so that later ones pass over it.

use std::ops::RangeInclusive;

use foldhash::HashMap;

use super::case::Case;
use crate::evidence::Event;
use crate::terraform::{Address, Path};

#[derive(Default)]
pub struct Claims {
    by_address: HashMap<Address, Vec<(Path, RangeInclusive<usize>)>>,
    /// Versions all of whose changes are explained.
    versions: Vec<usize>,
    /// The resource that each CloudTrail event, by its id, was really about.
    calls: HashMap<String, Address>,
}

impl Claims {
    /// From the version at `from` up to the one at `upto`, or for good. An empty path is the whole resource.
    pub fn add(&mut self, case: &Case, address: &Address, path: &Path, from: usize, upto: Option<usize>) {
        let (span, mut next) = (from..=upto.unwrap_or(usize::MAX), Some((address, from)));
        while let Some((address, at)) = next.filter(|(_, at)| span.contains(at)) {
            self.by_address.entry(address.clone()).or_default().push((path.clone(), span.clone()));
            next = case.moved(address, at);
        }
    }

    pub fn add_version(&mut self, at: usize) {
        self.versions.push(at);
    }

    pub fn add_call(&mut self, call: &Event, address: &Address) {
        self.calls.entry(call.id.clone()).or_insert_with(|| address.clone());
    }

    pub fn has_call_elsewhere(&self, call: &Event, address: &Address) -> bool {
        self.calls.get(&call.id).is_some_and(|owner| owner != address)
    }

    pub fn has_version(&self, at: usize) -> bool {
        self.versions.contains(&at)
    }

    /// Whether the change that the version at `at` made is explained.
    pub fn has_change(&self, address: &Address, path: &Path, at: usize) -> bool {
        self.has_version(at) || self.any(address, path, |span| span.contains(&at))
    }

    /// Whether it is explained that the version at `at` differs from reality. The one that ended a claim does not.
    pub fn has_value(&self, address: &Address, path: &Path, at: usize) -> bool {
        self.any(address, path, |span| span.contains(&at) && (at < *span.end() || span.start() == span.end()))
    }

    fn any(&self, address: &Address, path: &Path, holds: impl Fn(&RangeInclusive<usize>) -> bool) -> bool {
        self.by_address.get(address).into_iter().flatten().any(|(claimed, span)| holds(span) && claimed.overlaps(path))
    }
}
