//! Follows one real object through a state's versions, under any address.

use serde::{Deserialize, Serialize};

use super::managed::Managed;
use crate::correlate::Recorded;
use crate::diff::{Action, Change};
use crate::history::History;
use crate::sorting::Sorting;
use crate::store::{Position, Span};
use crate::terraform::{Address, Mode, Operation, Value, stored};

/// A real object that the state does not track.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loss {
    pub address: Address,
    /// `None` if it is not known, or masked.
    pub id: Option<String>,
    /// The last version that holds it. There is none if it never reached the state.
    pub held_at: Option<Position>,
    /// For one that never did: the top-level strings that it was planned with.
    #[serde(with = "stored")]
    pub planned: Value,
    /// For one that never did: the version that holds the object that was destroyed to make way for it.
    pub replaced_at: Option<Position>,
}

impl Loss {
    /// One of which only the address is known.
    pub fn at(address: &Address) -> Self {
        Self { address: address.clone(), id: None, held_at: None, planned: Value::Null, replaced_at: None }
    }
}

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

    pub fn managed(&self, address: &Address, at: Position) -> Option<Managed> {
        Some(Managed { address: address.clone(), instance: (self.recorded.instance)(address, at)? })
    }

    /// The lost object, if a version ever held it.
    pub fn as_held(&self, loss: &Loss) -> Option<Managed> {
        self.managed(&loss.address, loss.held_at?)
    }

    /// The objects that the version at `good` holds, and the one at `bad` holds under no address.
    pub fn losses_between(&self, good: Position, bad: Position) -> Vec<Loss> {
        let changes = self.history.or_nothing(self.history.compare(Some(good), bad));
        let dropped = changes.iter().filter(|change| drops_an_object(change));
        let losses = dropped.map(|change| self.loss_of(&change.address, good));
        losses.filter(|loss| !self.is_tracked(loss, bad)).collect()
    }

    pub fn is_tracked(&self, loss: &Loss, at: Position) -> bool {
        self.place_at(loss, at).is_some()
    }

    /// Where the version at `at` has the object: at its own address, or else moved, deposed or under another type.
    pub fn place_at(&self, loss: &Loss, at: Position) -> Option<Address> {
        if self.holds(&loss.address, at, loss) {
            return Some(loss.address.clone());
        }
        self.other_place_at(loss, at)
    }

    pub fn other_place_at(&self, loss: &Loss, at: Position) -> Option<Address> {
        self.other_places_of(loss).into_iter().find(|address| self.holds(address, at, loss))
    }

    /// The first version from `from` on that holds the same object, under any address.
    pub fn return_of(&self, loss: &Loss, from: Position) -> Option<Position> {
        let first_at = |address: &Address| {
            let later = (self.recorded.revisions)(address).into_iter().filter(|at| *at > from);
            let positions = [from].into_iter().filter(|at| at.0 < self.recorded.versions.len()).chain(later);
            positions.into_iter().find(|at| self.holds(address, *at, loss))
        };
        self.other_places_of(loss).iter().chain([&loss.address]).filter_map(first_at).min()
    }

    /// Each span in which an address held the object unchanged. The one that ends last comes first.
    pub fn stays_of(&self, loss: &Loss) -> Vec<(Address, Span)> {
        let mut stays = Vec::new();
        for address in self.other_places_of(loss).iter().chain([&loss.address]) {
            let revisions = (self.recorded.revisions)(address);
            for (index, from) in revisions.iter().enumerate() {
                if self.holds(address, *from, loss) {
                    stays.push((address.clone(), Span { from: *from, until: revisions.get(index + 1).copied() }));
                }
            }
        }
        stays.order_by_key(|(_, span)| std::cmp::Reverse((span.until.is_none(), span.until)));
        stays
    }

    /// Whether the lost object's address holds, at `at`, an object that was destroyed to make way for it.
    pub fn holds_predecessor(&self, loss: &Loss, at: Position) -> bool {
        let Some(occupant) = self.managed(&loss.address, at) else { return false };
        let is_occupant = |earlier: &Managed| earlier.is_same(&occupant, self.recorded.differ);
        let Some(held_at) = loss.held_at else {
            return loss
                .replaced_at
                .and_then(|then| self.managed(&loss.address, then))
                .is_some_and(|old| is_occupant(&old));
        };
        let revisions = (self.recorded.revisions)(&loss.address);
        for revision in revisions.into_iter().rev().filter(|revision| *revision <= held_at) {
            // After a time of absence or a gap, nothing says that the earlier object was destroyed.
            let before = self.recorded.previous(revision).filter(|_| !self.recorded.is_edge(revision));
            let Some(earlier) = before.and_then(|before| self.managed(&loss.address, before)) else { return false };
            let operation = self.recorded.versions[revision].writer.operation.as_ref();
            if is_occupant(&earlier) && operation.is_none_or(|operation| *operation == Operation::Apply) {
                // It may only have been moved out of the way. A deposed object is destroyed some versions later.
                let old = self.loss_of(&loss.address, at);
                let was_moved = self.other_place_at(&old, revision).is_some_and(|place| place.deposed().is_none());
                return !was_moved && !self.is_tracked(&old, held_at) && self.other_state_with(loss).is_none();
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

    /// The other addresses that have had its id.
    fn other_places_of(&self, loss: &Loss) -> Vec<Address> {
        let ids = self.as_held(loss).map_or_else(|| Vec::from_iter(loss.id.clone()), |held| held.possible_ids());
        let mut places = Vec::new();
        for id in ids {
            places.extend(self.history.or_nothing(self.history.store.owners(self.history.state.row, &id)));
        }
        places.retain(|other| other.mode() == Mode::Managed && *other != loss.address);
        places.retain(|other| !self.is_namesake(other, loss));
        places
    }

    /// Some ids are unique only within a parent or a region, so an address that had the id all along must show more to count.
    fn is_namesake(&self, other: &Address, loss: &Loss) -> bool {
        let beside = loss.held_at.and_then(|then| self.managed(other, then));
        let Some((lost, beside)) = self.as_held(loss).zip(beside) else { return false };
        let (own, theirs) = (&lost.instance.attributes, &beside.instance.attributes);
        lost.id() == beside.id()
            && !lost.is_surely(&beside)
            && !self.recorded.differ.equivalent(Some(own), Some(theirs))
    }

    fn holds(&self, address: &Address, at: Position, loss: &Loss) -> bool {
        let Some(held) = self.managed(address, at) else { return false };
        match self.as_held(loss) {
            Some(lost) => lost.is_same(&held, self.recorded.differ),
            None if loss.id.is_none() => !self.holds_predecessor(loss, at),
            None => address.kind() == loss.address.kind() && held.instance.real_id() == loss.id.as_deref(),
        }
    }
}
