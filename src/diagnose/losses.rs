//! Real objects that a state no longer tracks, or never did, and whether they came back.

use super::case::Case;
use super::finding::{Finding, Loss};
use crate::correlate::{Position, RunIndex};
use crate::diff::{Action, Change};
use crate::evidence::Verb;
use crate::terraform::{Address, Instance, Value, is_real_id};
use crate::text::some_of;

const LISTED: usize = 3;

/// Whether the change takes an object out of the state. A replacement has one change to its id.
pub fn drops_an_object(change: &Change) -> bool {
    let is_new_id = change.action == Action::Replace && change.edit.path.root() == Some("id");
    let is_current_object = change.address.is_managed() && change.address.deposed().is_none();
    is_current_object && (change.action == Action::Delete || is_new_id)
}

impl Case<'_> {
    /// The object that the address holds at `at`.
    pub fn loss_of(&self, address: &Address, at: Position) -> Loss {
        let held = (self.recorded.instance)(address, at);
        let id = held.as_ref().and_then(|held| held.attributes.text_of("id")).filter(|id| is_real_id(id));
        Loss { address: address.clone(), id: id.map(str::to_owned), held_at: Some(at), planned: Value::Null }
    }

    /// The object that a run created at the address, as far as its log and its plan tell of it.
    pub fn untracked(&self, address: &Address, index: RunIndex) -> Loss {
        let (run, planner) = (&self.runs[index], &self.runs[self.runs.planner_of(index)]);
        let mut steps = run.log().into_iter().flat_map(|log| &log.steps);
        let created = steps.rfind(|step| step.address == *address && step.verb == Verb::Create);
        // Logs that an older release read have only the first id that they mention, which may be a predecessor's.
        let had_predecessor = run.base.is_some_and(|base| (self.recorded.instance)(address, base).is_some());
        let mentioned = run.log().and_then(|log| log.mentions.get(address)).filter(|_| !had_predecessor);
        let id = created.and_then(|step| step.id.as_str()).or(mentioned.and_then(|mention| mention.id.as_str()));
        let mut planned = planner.pieces().flat_map(|stored| &stored.piece.planned);
        let planned = planned.find(|delta| delta.address == *address && delta.verb == Verb::Create);
        Loss {
            address: address.clone(),
            id: id.filter(|id| is_real_id(id)).map(str::to_owned),
            held_at: None,
            planned: planned.map(|delta| delta.after.clone()).unwrap_or_default(),
        }
    }

    /// The objects that the version at `good` holds, and the one at `bad` holds under no address.
    pub fn losses_between(&self, good: Position, bad: Position) -> Vec<Loss> {
        let changes = self.history.compare(Some(good.0), bad.0).unwrap_or_default();
        let dropped = changes.iter().filter(|change| drops_an_object(change));
        let losses = dropped.map(|change| self.loss_of(&change.address, good));
        losses.filter(|loss| !self.places_of(loss).iter().any(|address| self.holds(address, bad, loss))).collect()
    }

    /// The first version from `from` on that holds the same object, under any address.
    pub fn return_of(&self, loss: &Loss, from: Position) -> Option<Position> {
        let first_at = |address: &Address| {
            let later = (self.recorded.revisions)(address).into_iter().filter(|at| *at > from);
            let positions = [from].into_iter().filter(|at| at.0 < self.versions.len()).chain(later);
            positions.into_iter().find(|at| self.holds(address, *at, loss))
        };
        self.places_of(loss).iter().filter_map(first_at).min()
    }

    fn places_of(&self, loss: &Loss) -> Vec<Address> {
        let mut places = loss.id.as_deref().map(|id| self.owners(id)).unwrap_or_default();
        places.retain(|other| other.is_managed() && other.kind() == loss.address.kind() && *other != loss.address);
        places.push(loss.address.clone());
        places
    }

    fn holds(&self, address: &Address, at: Position, loss: &Loss) -> bool {
        let Some(held) = (self.recorded.instance)(address, at) else { return false };
        match loss.held_at.and_then(|then| (self.recorded.instance)(&loss.address, then)) {
            Some(lost) => self.is_same_object(&lost, &held),
            None => loss.id.is_none() || held.attributes.text_of("id") == loss.id.as_deref(),
        }
    }

    /// One with no real id, such as a `random_password`, is known by all that it holds.
    fn is_same_object(&self, a: &Instance, b: &Instance) -> bool {
        let differ = self.recorded.differ;
        match a.id().filter(|id| id.as_str().is_none_or(is_real_id)) {
            Some(id) => differ.equivalent(Some(id), b.id()),
            None => differ.equivalent(Some(&a.attributes), Some(&b.attributes)),
        }
    }

    /// Gives the finding the losses that have not come back from `from` on. If all have, returns when the last did.
    pub fn note_losses(&self, finding: &mut Finding, losses: Vec<Loss>, from: Position) -> Option<Position> {
        let mut last_return = from;
        for loss in losses {
            match self.return_of(&loss, from) {
                Some(back) => last_return = last_return.max(back),
                None => finding.losses.push(loss),
            }
        }
        finding.losses.is_empty().then_some(last_return)
    }
}

/// "aws_instance.web (id i-1) and 2 more".
pub fn with_ids<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> String {
    let name = |loss: &Loss| match &loss.id {
        Some(id) => format!("{} (id {id})", loss.address),
        None => loss.address.to_string(),
    };
    some_of(losses.into_iter().map(name), LISTED)
}
