//! A resource is what one address holds, followed through moves. Replacing the object does not make it another.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::correlate::{Recorded, VersionChange};
use crate::sorting::Sorting;
use crate::store::{Position, Span};
use crate::terraform::{Address, Instance};

/// Each address's changes, oldest first, without noise.
pub type Changes = BTreeMap<Address, Vec<VersionChange>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceIndex(usize);

#[derive(Clone, Debug)]
pub struct Resource {
    /// The addresses that it has had, oldest first. Never empty.
    stays: Vec<(Address, Span)>,
}

impl Resource {
    pub fn kind(&self) -> &str {
        self.stays[0].0.kind()
    }

    /// Its first address, if `at` is before the history.
    pub fn address_at(&self, at: Option<Position>) -> &Address {
        let begun = self.stays.iter().rfind(|(_, span)| Some(span.from) <= at);
        &begun.unwrap_or(&self.stays[0]).0
    }

    /// Those that it had in the span.
    pub fn addresses_in(&self, span: Span) -> impl Iterator<Item = &Address> {
        self.stays.iter().filter(move |(_, own)| own.overlaps(span)).map(|(address, _)| address)
    }

    pub fn instance(&self, recorded: Recorded, at: Position) -> Option<Rc<Instance>> {
        let (address, _) = self.stays.iter().rfind(|(_, span)| span.contains(at))?;
        (recorded.instance)(address, at)
    }

    /// The versions in which its content can differ from the one before, oldest first.
    pub fn revisions(&self, recorded: Recorded) -> Vec<Position> {
        let mut revisions = Vec::new();
        for (address, span) in &self.stays {
            revisions.extend((recorded.revisions)(address).into_iter().filter(|at| span.contains(*at)));
        }
        revisions
    }

    /// Oldest first.
    pub fn changes<'a>(&'a self, changes: &'a Changes) -> impl Iterator<Item = &'a VersionChange> {
        self.stays.iter().flat_map(|(address, span)| {
            changes.get(address).into_iter().flatten().filter(|change| span.contains(change.at))
        })
    }
}

#[derive(Default)]
pub struct Resources {
    all: Vec<Resource>,
    /// For each address, the resources that came to have it and from when, oldest first.
    holders: BTreeMap<Address, Vec<(Position, ResourceIndex)>>,
}

impl Resources {
    pub fn new(changes: &Changes) -> Self {
        let mut resources = Self::default();
        let mut moves = Vec::new();
        for (address, own) in changes.iter().filter(|(address, _)| address.is_managed()) {
            moves.extend(own.iter().filter(|own| own.change.moved_from.is_some()));
            let arrived_by_move = |first: &VersionChange| first.change.moved_from.is_some();
            if !own.first().is_some_and(arrived_by_move) {
                resources.add(address, Position::FIRST);
            }
        }
        moves.order_by_key(|moved| moved.at);
        for VersionChange { at, change } in moves {
            let Some(source) = &change.moved_from else { continue };
            let moved =
                resources.holder(source, at.previous()).unwrap_or_else(|| resources.add(source, Position::FIRST));
            resources.vacate(source, *at);
            resources.vacate(&change.address, *at);
            resources.all[moved.0].stays.push((change.address.clone(), Span::onwards(*at)));
            resources.holders.entry(change.address.clone()).or_default().push((*at, moved));
            let next_there = changes.get(source).into_iter().flatten().find(|later| later.at > *at);
            if next_there.is_some_and(|next| next.change.moved_from.is_none()) {
                resources.add(source, *at);
            }
        }
        resources
    }

    /// Also for an address that only evidence names.
    pub fn add(&mut self, address: &Address, from: Position) -> ResourceIndex {
        let index = ResourceIndex(self.all.len());
        self.all.push(Resource { stays: vec![(address.clone(), Span::onwards(from))] });
        self.holders.entry(address.clone()).or_default().push((from, index));
        index
    }

    fn vacate(&mut self, address: &Address, at: Position) {
        let Some(holder) = self.holder(address, Some(at)) else { return };
        for (_, span) in self.all[holder.0].stays.iter_mut().filter(|(own, _)| own == address) {
            span.until = span.until.or(Some(at));
        }
    }

    /// The resource that last came to have the address by `at`. A plan uses a new address before any version has it, so
    /// failing that it is the first that ever will.
    pub fn holder(&self, address: &Address, at: Option<Position>) -> Option<ResourceIndex> {
        let holders = self.holders.get(address)?;
        let (_, index) = holders.iter().rfind(|(from, _)| Some(*from) <= at).or(holders.first())?;
        Some(*index)
    }

    pub fn get(&self, index: ResourceIndex) -> &Resource {
        &self.all[index.0]
    }

    pub fn iter(&self) -> impl Iterator<Item = (ResourceIndex, &Resource)> {
        self.all.iter().enumerate().map(|(index, resource)| (ResourceIndex(index), resource))
    }
}
