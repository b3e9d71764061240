//! Finds a state's real object in the other states.

use std::rc::Rc;

use anyhow::Result;

use super::catalogue::Catalogue;
use super::possession::Possession;
use super::versions::History;
use crate::sorting::Sorting;
use crate::terraform::Instance;
use crate::time::Time;

/// An object that is deleted and made again under its old name keeps its ARN, but not these.
const SET_AT_CREATION: [&str; 8] = [
    "unique_id",
    "resource_id",
    "create_date",
    "created_date",
    "creation_date",
    "creation_time",
    "created_time",
    "created_at",
];

/// A state, and a span in which it held an object.
#[derive(Clone)]
pub struct Holding<'a> {
    pub history: Rc<History<'a>>,
    pub possession: Possession,
}

impl Holding<'_> {
    pub fn arrived(&self) -> Time {
        self.history.arrival_time(&self.possession)
    }

    pub fn left(&self) -> Option<Time> {
        self.history.departure_time(&self.possession)
    }
}

impl<'a> Catalogue<'a> {
    /// Each span in which another state held the same object as `own`, the earliest first.
    pub fn holdings_elsewhere(&self, history: &History, own: &Possession) -> Result<Vec<Holding<'a>>> {
        let kind = own.first.address.kind();
        let mut holdings = Vec::new();
        for row in self.store.other_states_with_id(history.state.row, &own.id)? {
            let other = self.shared_history(row)?;
            for possession in other.possessions(kind, &own.id)? {
                if is_same_object(history, own, &other, &possession)? {
                    holdings.push(Holding { history: other.clone(), possession });
                }
            }
        }
        holdings.order_by_key(Holding::arrived);
        Ok(holdings)
    }
}

/// Either state can have had the object first.
fn is_same_object(history: &History, own: &Possession, other: &History, theirs: &Possession) -> Result<bool> {
    let (own_first, their_first) = (history.as_it_arrived(own)?, other.as_it_arrived(theirs)?);
    if are_told_apart(&own_first, &their_first) {
        return Ok(false);
    }
    let is_same = |a: &Instance, b: &Instance| history.is_same_object_in(other.state.row, a, b);
    Ok(is_same(&*history.as_last_seen(own)?, &their_first)? || is_same(&*other.as_last_seen(theirs)?, &own_first)?)
}

/// Whether what the cloud set at their creation shows two instances with one id to be two objects.
pub fn are_told_apart(a: &Instance, b: &Instance) -> bool {
    ["arn"].into_iter().chain(SET_AT_CREATION).any(|attribute| {
        let [a, b] = [a, b].map(|held| held.attributes.text_of(attribute).unwrap_or_default());
        !a.is_empty() && !b.is_empty() && a != b
    })
}

impl History<'_> {
    /// Whether two instances with one type and id, of this state and another, are one object.
    ///
    /// An id that is only a name proves nothing, unless all else is the same too. Even that is to be expected of dev and
    /// prod, which are known by having most of their addresses in common.
    pub fn is_same_object_in(&self, other_state: i64, a: &Instance, b: &Instance) -> Result<bool> {
        if are_told_apart(a, b) {
            return Ok(false);
        }
        if a.is_unmistakable() && b.is_unmistakable() {
            return Ok(true);
        }
        if !self.differ().equivalent(Some(&a.attributes), Some(&b.attributes)) {
            return Ok(false);
        }
        let (own, theirs) = (self.store.managed_addresses(self.state.row)?, self.store.managed_addresses(other_state)?);
        let in_common =
            own.iter().filter(|(address, digest)| theirs.get(*address).is_some_and(|other| other != *digest));
        Ok(in_common.count() * 2 <= own.len().min(theirs.len()))
    }
}
