//! What has become of an object that a state lacks: another state may hold it, or it may have been destroyed.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::destruction::{Destructions, last_saved};
use crate::calls::Scope;
use crate::diagnose::{Loss, Managed, Tracking};
use crate::history::{Catalogue, History};
use crate::store::{Object, Position};
use crate::terraform::Mode;
use crate::time::Time;
use crate::tolerances::LONGEST_HANDOVER;

/// Objects of other states, each with its state's row.
type ForeignObjects = Vec<(i64, Object)>;

#[derive(Clone)]
pub enum Survival {
    MayExist,
    /// With the file and line, or the event, that shows it.
    Destroyed(String),
    /// Another state holds it now. With the address there, and that state.
    HeldBy(String),
    /// A copy of this state has it, or another state has got an object of its type and name since.
    PerhapsHeldBy(String),
}

pub struct Fates<'a> {
    history: &'a History<'a>,
    catalogue: Catalogue<'a>,
    /// By the state's row.
    destructions: RefCell<HashMap<i64, Rc<Destructions>>>,
    /// By the state's row: the AWS accounts that its ARNs name.
    accounts: RefCell<HashMap<i64, Rc<HashSet<String>>>>,
    /// By type, and then by import name.
    named_elsewhere: RefCell<HashMap<String, HashMap<String, ForeignObjects>>>,
}

impl<'a> Fates<'a> {
    pub fn new(history: &'a History<'a>) -> Self {
        Self {
            history,
            catalogue: Catalogue::new(history.store),
            destructions: RefCell::default(),
            accounts: RefCell::default(),
            named_elsewhere: RefCell::default(),
        }
    }

    /// `lost` is what is known of the object. A state that holds it outweighs any sign that it was destroyed.
    pub fn of(&self, loss: &Loss, lost: &Managed) -> Result<Survival> {
        let (mut evidence, mut doubt) = (self.destruction_of(self.history, loss)?, Survival::MayExist);
        for (state, object) in self.entries_elsewhere(lost)? {
            let other = self.catalogue.shared_history(state)?;
            match self.holding(loss, lost, &other, &object)? {
                held @ Survival::HeldBy(_) => return Ok(held),
                perhaps @ Survival::PerhapsHeldBy(_) => doubt = perhaps,
                _ if evidence.is_none() => evidence = self.destruction_after_handover(loss, lost, &other, &object)?,
                _ => {}
            }
        }
        Ok(evidence.map_or(doubt, Survival::Destroyed))
    }

    pub fn destruction_of(&self, history: &History, loss: &Loss) -> Result<Option<String>> {
        let known = self.destructions.borrow().get(&history.state.row).cloned();
        let destructions = known.map_or_else(|| Destructions::of(history).map(Rc::new), Ok)?;
        self.destructions.borrow_mut().insert(history.state.row, destructions.clone());
        history.with_recorded(|recorded| destructions.evidence_for(Tracking { history, recorded }, loss))?
    }

    /// The addresses of other states that have had its id, or that have its import name.
    fn entries_elsewhere(&self, lost: &Managed) -> Result<ForeignObjects> {
        let (store, mut entries) = (self.history.store, Vec::new());
        if !store.has_several_states()? {
            return Ok(entries);
        }
        for id in lost.possible_ids() {
            entries.extend(store.objects_with_id(&id)?);
        }
        if let Some(arn) = lost.instance.arn().filter(|_| lost.instance.real_id().is_none()) {
            entries.extend(store.objects_called(arn)?);
        }
        entries.extend(self.entries_with_import_name(lost)?);
        entries.retain(|(state, object)| *state != self.history.state.row && object.address.mode() == Mode::Managed);
        Ok(entries)
    }

    /// No index has import names, so the objects of a type are read once.
    fn entries_with_import_name(&self, lost: &Managed) -> Result<ForeignObjects> {
        let Some(name) = lost.import_name() else { return Ok(Vec::new()) };
        let (store, kind) = (self.history.store, lost.address.kind());
        let mut by_type = self.named_elsewhere.borrow_mut();
        if !by_type.contains_key(kind) {
            let mut by_name = HashMap::<String, ForeignObjects>::default();
            for (state, object, body) in store.current_objects_of_type(self.history.state.row, kind)? {
                let theirs = Managed { address: object.address.clone(), instance: store.body(body)? };
                if let Some(name) = theirs.import_name() {
                    by_name.entry(name).or_default().push((state, object));
                }
            }
            by_type.insert(kind.to_owned(), by_name);
        }
        Ok(by_type[kind].get(&name).cloned().unwrap_or_default())
    }

    /// What it means that the other state has, or lacks, the object at this address now.
    fn holding(&self, loss: &Loss, lost: &Managed, other: &History, object: &Object) -> Result<Survival> {
        let history = self.history;
        let Some(now) = other.current().filter(|now| !other.versions[*now].is_wiped()) else {
            return Ok(Survival::MayExist);
        };
        let theirs = other.instance(object, now)?.map(|instance| Managed { address: object.address.clone(), instance });
        let Some(theirs) =
            theirs.filter(|theirs| lost.is_same(theirs, history.differ()) || lost.has_import_name_of(theirs))
        else {
            return Ok(Survival::MayExist);
        };
        let holder = format!("{} in the state {}", theirs.address, other.unique_name());
        if self.is_unused_copy(other, now) {
            return Ok(Survival::PerhapsHeldBy(holder));
        }
        let is_in_other_account = self.has_other_accounts(other)?;
        // Two ids and one import name show no more than a name does.
        if lost.is_same(&theirs, history.differ()) && lost.is_surely(&theirs) {
            return Ok(Survival::HeldBy(holder));
        }
        let arrived = arrival_in(other, object)?;
        if !is_in_other_account && history.is_same_object_in(other.state.row, &lost.instance, &theirs.instance)? {
            let is_handover = !self.was_held_side_by_side(loss, arrived)?;
            return Ok(if is_handover { Survival::HeldBy(holder) } else { Survival::PerhapsHeldBy(holder) });
        }
        // A namesake, as dev has one for each object of prod, was there all along.
        let held_here = loss.held_at.map(|at| history.versions[at].time);
        let was_there = arrived.is_some() && arrived <= held_here;
        Ok(if was_there { Survival::MayExist } else { Survival::PerhapsHeldBy(holder) })
    }

    /// Whether the other state got its object before this one did, or long before this one lost it.
    fn was_held_side_by_side(&self, loss: &Loss, arrived_there: Option<Time>) -> Result<bool> {
        let history = self.history;
        let stays = history.with_recorded(|recorded| Tracking { history, recorded }.stays_of(loss))?;
        let first = stays.iter().map(|(_, stay)| stay.from.0).min();
        let last = stays.iter().map(|(_, stay)| stay.until.map_or(history.versions.len() - 1, |until| until.0)).max();
        let (Some(arrived_there), Some(first), Some(last)) = (arrived_there, first, last) else { return Ok(false) };
        let (arrived, left) = (history.versions[Position(first)].time, history.versions[Position(last)].time);
        Ok(arrived_there < arrived || left - arrived_there > LONGEST_HANDOVER)
    }

    /// Whether the ARNs of both states name accounts, and none in common.
    fn has_other_accounts(&self, other: &History) -> Result<bool> {
        let (own, theirs) = (self.accounts_of(self.history.state.row)?, self.accounts_of(other.state.row)?);
        Ok(!own.is_empty() && !theirs.is_empty() && own.is_disjoint(&theirs))
    }

    fn accounts_of(&self, state: i64) -> Result<Rc<HashSet<String>>> {
        if let Some(known) = self.accounts.borrow().get(&state) {
            return Ok(known.clone());
        }
        let arns = self.history.store.arns(state)?;
        let accounts = arns.iter().filter_map(|arn| Scope::of_arn(arn)).map(|scope| scope.account);
        let accounts = Rc::new(accounts.filter(|account| account.parse::<u64>().is_ok()).collect());
        Ok(self.accounts.borrow_mut().entry(state).or_insert(accounts).clone())
    }

    /// Whether the other state is a version of this one on which nobody has built, as a backup is.
    fn is_unused_copy(&self, other: &History, now: Position) -> bool {
        let (copy, own) = (&other.versions[now], &self.history.versions);
        let has_own_lineage =
            own.iter().find(|version| version.is_readable()).is_some_and(|first| first.shares_lineage(copy));
        has_own_lineage && own.iter().any(|version| version.is_readable() && version.content == copy.content)
    }

    /// A name can be used again, so the other state must have had the object after this one last saved it.
    fn destruction_after_handover(
        &self,
        loss: &Loss,
        lost: &Managed,
        other: &History,
        object: &Object,
    ) -> Result<Option<String>> {
        let history = self.history;
        let saved = history.with_recorded(|recorded| last_saved(Tracking { history, recorded }, loss))?;
        let Some(saved) = saved.map(|at| history.versions[at].time) else { return Ok(None) };
        let theirs = other.with_recorded(|recorded| {
            let tracking = Tracking { history: other, recorded };
            let has_it = |at: &Position| {
                let held = tracking.managed(&object.address, *at);
                held.is_some_and(|held| lost.is_same(&held, recorded.differ) && lost.is_surely(&held))
            };
            let at = (recorded.revisions)(&object.address).into_iter().rfind(has_it)?;
            let theirs = tracking.loss_of(&object.address, at);
            last_saved(tracking, &theirs).is_some_and(|at| other.versions[at].time > saved).then_some(theirs)
        })?;
        theirs.map_or(Ok(None), |theirs| self.destruction_of(other, &theirs))
    }
}

/// Since when the state has had its present object at this address, without a break.
fn arrival_in(history: &History, object: &Object) -> Result<Option<Time>> {
    history.with_recorded(|recorded| {
        let (tracking, revisions) = (Tracking { history, recorded }, (recorded.revisions)(&object.address));
        let present = tracking.managed(&object.address, *revisions.last()?)?;
        let has_it = |at: &&Position| {
            tracking.managed(&object.address, **at).is_some_and(|held| held.is_same(&present, recorded.differ))
        };
        revisions.iter().rev().take_while(has_it).last().map(|at| history.versions[*at].time)
    })
}
