//! What has become of an object that a state lacks: another state may hold it, or it may have been destroyed.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::destruction::{Destructions, last_saved};
use crate::correlate::Position;
use crate::diagnose::{Loss, Managed, Tracking};
use crate::history::{Catalogue, History};
use crate::store::Object;
use crate::terraform::Mode;

#[derive(Clone)]
pub enum Fate {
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
}

impl<'a> Fates<'a> {
    pub fn new(history: &'a History<'a>) -> Self {
        Self { history, catalogue: Catalogue::new(history.store), destructions: RefCell::default() }
    }

    /// `lost` is what is known of the object. A state that holds it outweighs any sign that it was destroyed.
    pub fn of(&self, loss: &Loss, lost: &Managed) -> Result<Fate> {
        let (mut evidence, mut doubt) = (self.destruction_of(self.history, loss)?, Fate::MayExist);
        for (state, object) in self.entries_elsewhere(lost)? {
            let other = self.catalogue.shared_history(state)?;
            match self.holding(loss, lost, &other, &object)? {
                held @ Fate::HeldBy(_) => return Ok(held),
                perhaps @ Fate::PerhapsHeldBy(_) => doubt = perhaps,
                _ if evidence.is_none() => evidence = self.destruction_after_handover(loss, lost, &other, &object)?,
                _ => {}
            }
        }
        Ok(evidence.map_or(doubt, Fate::Destroyed))
    }

    pub fn destruction_of(&self, history: &History, loss: &Loss) -> Result<Option<String>> {
        let known = self.destructions.borrow().get(&history.state.row).cloned();
        let destructions = known.map_or_else(|| Destructions::of(history).map(Rc::new), Ok)?;
        self.destructions.borrow_mut().insert(history.state.row, destructions.clone());
        history.with_recorded(|recorded| destructions.evidence_for(Tracking { history, recorded }, loss))
    }

    /// The addresses of other states that have had its id, each with its state's row.
    fn entries_elsewhere(&self, lost: &Managed) -> Result<Vec<(i64, Object)>> {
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
        entries.retain(|(state, object)| *state != self.history.state.row && object.address.mode() == Mode::Managed);
        Ok(entries)
    }

    /// What it means that the other state has, or lacks, the object at this address now.
    fn holding(&self, loss: &Loss, lost: &Managed, other: &History, object: &Object) -> Result<Fate> {
        let history = self.history;
        let Some(now) = other.current().filter(|now| !other.versions[*now].is_wiped()) else {
            return Ok(Fate::MayExist);
        };
        let theirs = other.instance(object, now)?.map(|instance| Managed { address: object.address.clone(), instance });
        let Some(theirs) = theirs.filter(|theirs| lost.is_same(theirs, history.differ())) else {
            return Ok(Fate::MayExist);
        };
        let holder = format!("{} in the state {}", theirs.address, other.unique_name());
        if self.is_unused_copy(other, now) {
            return Ok(Fate::PerhapsHeldBy(holder));
        }
        if lost.is_surely(&theirs) || history.is_same_object_in(other.state.row, &lost.instance, &theirs.instance)? {
            return Ok(Fate::HeldBy(holder));
        }
        // A namesake, as dev has one for each object of prod, was there all along.
        let held_here = loss.held_at.map(|at| history.versions[at.0].time);
        let then = other.versions.iter().rposition(|version| Some(version.time) <= held_here);
        let was_there = then.map_or(Ok(None), |then| other.instance(object, then))?.is_some();
        Ok(if was_there { Fate::MayExist } else { Fate::PerhapsHeldBy(holder) })
    }

    /// Whether the other state is a version of this one on which nobody has built, as a backup is.
    fn is_unused_copy(&self, other: &History, now: usize) -> bool {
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
        let Some(saved) = saved.map(|at| history.versions[at.0].time) else { return Ok(None) };
        let theirs = other.with_recorded(|recorded| {
            let tracking = Tracking { history: other, recorded };
            let has_it = |at: &Position| {
                let held = tracking.managed(&object.address, *at);
                held.is_some_and(|held| lost.is_same(&held, recorded.differ) && lost.is_surely(&held))
            };
            let at = (recorded.revisions)(&object.address).into_iter().rfind(has_it)?;
            let theirs = tracking.loss_of(&object.address, at);
            last_saved(tracking, &theirs).is_some_and(|at| other.versions[at.0].time > saved).then_some(theirs)
        })?;
        theirs.map_or(Ok(None), |theirs| self.destruction_of(other, &theirs))
    }
}
