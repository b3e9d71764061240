//! Follows one real object through a state's versions, under any address.

use super::finding::Loss;
use crate::correlate::{Position, Recorded};
use crate::diff::{Action, Change};
use crate::history::History;
use crate::terraform::{Address, ImportId, Instance, import_id, is_real_id};

/// Whether the change takes an object out of the state. A replacement has one change to its id.
pub fn drops_an_object(change: &Change) -> bool {
    let is_new_id = change.action == Action::Replace && change.edit.path.root() == Some("id");
    let is_current_object = change.address.is_managed() && change.address.deposed().is_none();
    is_current_object && (change.action == Action::Delete || is_new_id)
}

#[derive(Clone, Copy)]
pub struct Tracking<'a> {
    pub history: &'a History<'a>,
    pub recorded: Recorded<'a>,
}

impl Tracking<'_> {
    /// The object that the address holds at `at`.
    pub fn loss_of(&self, address: &Address, at: Position) -> Loss {
        let held = (self.recorded.instance)(address, at);
        let id = held.as_ref().and_then(|held| held.real_id()).map(str::to_owned);
        Loss { id, held_at: Some(at), ..Loss::at(address) }
    }

    /// The objects that the version at `good` holds, and the one at `bad` holds under no address.
    pub fn losses_between(&self, good: Position, bad: Position) -> Vec<Loss> {
        let changes = self.history.or_nothing(self.history.compare(Some(good.0), bad.0));
        let dropped = changes.iter().filter(|change| drops_an_object(change));
        let losses = dropped.map(|change| self.loss_of(&change.address, good));
        losses.filter(|loss| !self.is_tracked(loss, bad)).collect()
    }

    pub fn is_tracked(&self, loss: &Loss, at: Position) -> bool {
        self.places_of(loss).iter().any(|address| self.holds(address, at, loss))
    }

    /// The first version from `from` on that holds the same object, under any address.
    pub fn return_of(&self, loss: &Loss, from: Position) -> Option<Position> {
        let first_at = |address: &Address| {
            let later = (self.recorded.revisions)(address).into_iter().filter(|at| *at > from);
            let positions = [from].into_iter().filter(|at| at.0 < self.recorded.versions.len()).chain(later);
            positions.into_iter().find(|at| self.holds(address, *at, loss))
        };
        self.places_of(loss).iter().filter_map(first_at).min()
    }

    /// Whether the lost object's address holds, at `at`, an object that was destroyed to make way for it.
    pub fn holds_predecessor(&self, loss: &Loss, at: Position) -> bool {
        let instance_at = |at: Position| (self.recorded.instance)(&loss.address, at);
        let Some(occupant) = instance_at(at) else { return false };
        let Some(held_at) = loss.held_at else {
            return loss.replaced_at.and_then(instance_at).is_some_and(|old| self.is_same_object(&old, &occupant));
        };
        let revisions = (self.recorded.revisions)(&loss.address);
        for revision in revisions.into_iter().rev().filter(|revision| *revision <= held_at) {
            // After a time of absence or a gap, nothing says that the earlier object was destroyed.
            let before = self.recorded.previous(revision).filter(|_| !self.recorded.is_edge(revision));
            let Some(earlier) = before.and_then(instance_at) else { return false };
            if self.is_same_object(&earlier, &occupant) {
                return self.other_state_with(loss).is_none();
            }
        }
        false
    }

    /// The name of another state that has had the object.
    pub fn other_state_with(&self, loss: &Loss) -> Option<String> {
        let held = (self.recorded.instance)(&loss.address, loss.held_at?).filter(|held| held.is_unmistakable())?;
        let store = self.history.store;
        let arrivals =
            self.history.or_nothing(store.arrivals_elsewhere(self.history.state.row, held.real_id()?, held.arn()));
        let arrival = arrivals.into_iter().find(|arrival| arrival.address.kind() == loss.address.kind())?;
        self.history.or_nothing(store.state(arrival.state).map(|state| Some(state.name().to_owned())))
    }

    /// Its own address, and the others that have had its id. Some ids are unique only within a parent or a region, so an
    /// address that had the id all along must show more to count.
    fn places_of(&self, loss: &Loss) -> Vec<Address> {
        let owners = |id| self.history.or_nothing(self.history.store.owners(self.history.state.row, id));
        let mut places = loss.id.as_deref().map(owners).unwrap_or_default();
        places.retain(|other| other.is_managed() && other.kind() == loss.address.kind() && *other != loss.address);
        places.retain(|other| !self.is_namesake(other, loss));
        places.push(loss.address.clone());
        places
    }

    fn is_namesake(&self, other: &Address, loss: &Loss) -> bool {
        let held_then = |address| (self.recorded.instance)(address, loss.held_at?);
        let Some((lost, beside)) = held_then(&loss.address).zip(held_then(other)) else { return false };
        let is_alike = self.recorded.differ.equivalent(Some(&lost.attributes), Some(&beside.attributes));
        beside.real_id() == lost.real_id() && !lost.is_unmistakable() && !is_alike
    }

    fn holds(&self, address: &Address, at: Position, loss: &Loss) -> bool {
        let Some(held) = (self.recorded.instance)(address, at) else { return false };
        match loss.held_at.and_then(|then| (self.recorded.instance)(&loss.address, then)) {
            Some(lost) => self.is_same_object(&lost, &held) || is_imported_as(address, &lost, &held),
            None if loss.id.is_none() => !self.holds_predecessor(loss, at),
            None => held.real_id() == loss.id.as_deref(),
        }
    }

    /// One with no real id, such as a `random_password`, is known by all that it holds.
    fn is_same_object(&self, a: &Instance, b: &Instance) -> bool {
        let differ = self.recorded.differ;
        if a.arn().zip(b.arn()).is_some_and(|(a, b)| a != b) {
            return false;
        }
        match a.id().filter(|id| id.as_str().is_none_or(is_real_id)) {
            Some(id) => differ.equivalent(Some(id), b.id()),
            None => differ.equivalent(Some(&a.attributes), Some(&b.attributes)),
        }
    }
}

/// After an import, a provider may leave the import id in `id`, where a creation gives that another form.
fn is_imported_as(address: &Address, lost: &Instance, held: &Instance) -> bool {
    let has_another_arn = lost.arn().zip(held.arn()).is_some_and(|(old, new)| old != new);
    let ImportId::Known(id) = import_id(address.kind(), &lost.attributes) else { return false };
    held.real_id() == Some(&id) && !has_another_arn
}
