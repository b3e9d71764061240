//! Where the objects of a version are now: in this state, in another one, or destroyed.

use std::cell::OnceCell;

use anyhow::Result;
use foldhash::HashMap;

use super::destruction::Destructions;
use crate::correlate::Position;
use crate::diagnose::{Loss, Managed, Tracking};
use crate::history::{Catalogue, History};
use crate::terraform::{Address, Instance, Mode, Value};

pub struct Survey<'a> {
    history: &'a History<'a>,
    catalogue: Catalogue<'a>,
    destructions: OnceCell<Destructions>,
}

/// What has become of an object, apart from what this state holds.
#[derive(Clone)]
pub enum Fate {
    MayExist,
    /// With the file and line, or the event, that shows it.
    Destroyed(String),
    /// Another state holds it now. With that state, and the address there.
    HeldBy(String),
    /// Another state has got an object of its type and name since, which may be this one.
    PerhapsHeldBy(String),
}

/// What the current state has at a lost object's address.
pub enum Room {
    Free,
    /// An object that was destroyed, or that the lost one replaced.
    Stale(Loss),
    /// An object that the lost one's version has at another address.
    Misplaced {
        occupant: Loss,
        place: Address,
    },
    Taken(Loss),
}

impl<'a> Survey<'a> {
    pub fn new(history: &'a History<'a>) -> Self {
        Self { history, catalogue: Catalogue::new(history.store), destructions: OnceCell::new() }
    }

    pub fn tracking<T>(&self, work: impl FnOnce(Tracking) -> T) -> Result<T> {
        self.history.with_recorded(|recorded| work(Tracking { history: self.history, recorded }))
    }

    /// Every real object that the version holds, the deposed ones too.
    pub fn objects_in(&self, version: Position) -> Result<Vec<Loss>> {
        let mut objects = self.history.present(None, version.0)?;
        objects.retain(|object| object.address.mode() == Mode::Managed);
        self.tracking(|tracking| objects.iter().map(|object| tracking.loss_of(&object.address, version)).collect())
    }

    /// The lost object as a version held it, or else as far as its plan and log tell of it.
    pub fn managed(&self, loss: &Loss) -> Result<Managed> {
        if let Some(held) = self.tracking(|tracking| tracking.as_held(loss))? {
            return Ok(held);
        }
        let planned = loss.planned.entries().map(|(name, value)| (name.clone(), value.clone()));
        let id = loss.id.iter().map(|id| ("id".to_owned(), id.as_str().into()));
        let instance = Instance { attributes: Value::Map(planned.chain(id).collect()), ..Instance::default() };
        Ok(Managed { address: loss.address.clone(), instance: instance.into() })
    }

    /// For each object, the address at which the version at `at` has it.
    pub fn places(&self, losses: &[Loss], at: Position) -> Result<Vec<Option<Address>>> {
        let mut places: Vec<Option<Address>> =
            self.tracking(|tracking| losses.iter().map(|loss| tracking.place_at(loss, at)).collect())?;
        if losses.iter().zip(&places).any(|(loss, place)| loss.id.is_none() && place.is_none()) {
            self.place_those_without_id(losses, at, &mut places)?;
        }
        Ok(places)
    }

    /// No index leads to an object whose id is masked or missing, so the version's other such objects are compared with it.
    fn place_those_without_id(&self, losses: &[Loss], at: Position, places: &mut [Option<Address>]) -> Result<()> {
        let mark_of = |held: &Managed| {
            let arn = held.instance.arn().map(Value::from);
            held.id().cloned().or(arn).unwrap_or_else(|| held.instance.attributes.clone())
        };
        let mut by_mark = HashMap::<Value, Vec<Managed>>::default();
        for object in self.objects_in(at)?.iter().filter(|object| object.id.is_none()) {
            let held = self.managed(object)?;
            by_mark.entry(mark_of(&held)).or_default().push(held);
        }
        self.tracking(|tracking| {
            for (loss, place) in losses.iter().zip(places).filter(|(_, place)| place.is_none()) {
                let Some((lost, then)) = tracking.as_held(loss).zip(loss.held_at) else { continue };
                let is_same = |other: &Managed| lost.is_same(other, tracking.recorded.differ);
                let was_beside_it =
                    |other: &Managed| tracking.managed(&other.address, then).is_some_and(|old| is_same(&old));
                let mut alike = by_mark.get(&mark_of(&lost)).into_iter().flatten();
                *place = alike.find(|other| is_same(other) && !was_beside_it(other)).map(|other| other.address.clone());
            }
        })
    }

    /// Those of the objects that the version at `at` has nowhere.
    pub fn untracked(&self, losses: Vec<Loss>, at: Position) -> Result<Vec<Loss>> {
        let places = self.places(&losses, at)?;
        Ok(losses.into_iter().zip(places).filter(|(_, place)| place.is_none()).map(|(loss, _)| loss).collect())
    }

    /// The objects that one version holds and the other does not.
    pub fn lacked(&self, from: Position, at: Position) -> Result<Vec<Loss>> {
        let mut lacked = self.untracked(self.objects_in(from)?, at)?;
        self.tracking(|tracking| {
            // With no id, nothing tells a replacement from an update.
            let has_no_id = |loss: &Loss| tracking.as_held(loss).is_some_and(|held| held.id().is_none());
            lacked.retain(|loss| !has_no_id(loss) || tracking.managed(&loss.address, at).is_none());
        })?;
        Ok(lacked)
    }

    pub fn fate_of(&self, loss: &Loss) -> Result<Fate> {
        let elsewhere = self.elsewhere(loss)?;
        if matches!(elsewhere, Fate::HeldBy(_)) {
            return Ok(elsewhere);
        }
        Ok(self.destruction_of(loss)?.map_or(elsewhere, Fate::Destroyed))
    }

    fn destruction_of(&self, loss: &Loss) -> Result<Option<String>> {
        let destructions = match self.destructions.get() {
            Some(known) => known,
            None => {
                let found = Destructions::of(self.history)?;
                self.destructions.get_or_init(|| found)
            }
        };
        self.tracking(|tracking| destructions.evidence_for(tracking, loss))
    }

    fn elsewhere(&self, loss: &Loss) -> Result<Fate> {
        let (history, mut fate) = (self.history, Fate::MayExist);
        if !history.store.has_several_states()? {
            return Ok(fate);
        }
        let lost = self.managed(loss)?;
        let mut candidates = Vec::new();
        for id in lost.possible_ids() {
            candidates.extend(history.store.objects_with_id(&id)?);
        }
        if let Some(arn) = lost.instance.arn().filter(|_| loss.id.is_none()) {
            candidates.extend(history.store.objects_called(arn)?);
        }
        candidates.retain(|(state, object)| *state != history.state.row && object.address.mode() == Mode::Managed);
        for (state, object) in candidates {
            let other = self.catalogue.shared_history(state)?;
            let Some(now) = other.current().filter(|now| !other.versions[*now].is_wiped()) else { continue };
            let Some(instance) = other.instance(&object, now)? else { continue };
            let theirs = Managed { address: object.address.clone(), instance };
            if !lost.is_same(&theirs, history.differ()) {
                continue;
            }
            let holder = format!("{} in the state {}", theirs.address, other.unique_name());
            let has_its_arn = lost.instance.arn().is_some() && lost.instance.arn() == theirs.instance.arn();
            if has_its_arn
                || lost.is_surely(&theirs)
                || history.is_same_object_in(state, &lost.instance, &theirs.instance)?
            {
                return Ok(Fate::HeldBy(holder));
            }
            // A namesake, as dev has one for each object of prod, was there all along.
            let held_here = loss.held_at.map(|at| history.versions[at.0].time);
            let then = other.versions.iter().rposition(|version| Some(version.time) <= held_here);
            if then.map_or(Ok(None), |then| other.instance(&object, then))?.is_none() {
                fate = Fate::PerhapsHeldBy(holder);
            }
        }
        Ok(fate)
    }

    pub fn room_for(&self, loss: &Loss, current: Option<Position>) -> Result<Room> {
        let Some(current) = current else { return Ok(Room::Free) };
        if self.history.instance_at(&loss.address, current.0)?.is_none() {
            return Ok(Room::Free);
        }
        let (occupant, place, was_replaced) = self.tracking(|tracking| {
            let occupant = tracking.loss_of(&loss.address, current);
            let place = loss.held_at.and_then(|then| tracking.other_place_at(&occupant, then));
            (occupant, place, tracking.holds_predecessor(loss, current))
        })?;
        Ok(match place {
            Some(place) => Room::Misplaced { occupant, place },
            None if was_replaced || self.destruction_of(&occupant)?.is_some() => Room::Stale(occupant),
            None => Room::Taken(occupant),
        })
    }
}
