//! Where the objects of one version are in another, and what has their addresses there.

use anyhow::Result;
use foldhash::HashMap;

use super::fate::{Fates, Survival};
use crate::diagnose::{Loss, Managed, Tracking};
use crate::history::History;
use crate::store::Position;
use crate::terraform::{Address, Instance, Mode, Value};

pub struct Survey<'a> {
    history: &'a History<'a>,
    fates: Fates<'a>,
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
        Self { history, fates: Fates::new(history) }
    }

    pub fn tracking<T>(&self, work: impl FnOnce(Tracking) -> T) -> Result<T> {
        self.history.with_recorded(|recorded| work(Tracking { history: self.history, recorded }))
    }

    /// Every real object that the version holds, the deposed ones too.
    pub fn objects_in(&self, version: Position) -> Result<Vec<Loss>> {
        let mut objects = self.history.present(None, version)?;
        objects.retain(|object| object.address.mode() == Mode::Managed);
        self.tracking(|tracking| objects.iter().map(|object| tracking.loss_of(&object.address, version)).collect())
    }

    /// The lost object as a version held it, or else as far as its plan and log tell of it.
    pub fn managed(&self, loss: &Loss) -> Result<Managed> {
        if let Some(held) = self.tracking(|tracking| tracking.as_held(loss))? {
            return Ok(held);
        }
        let planned = loss.planned.entries().map(|(name, value)| (name.clone(), value.clone()));
        let id = loss.id.iter().map(|id| ("id".into(), id.as_str().into()));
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
        self.place_by_import_name(losses, at, &mut places)?;
        Ok(places)
    }

    /// An entry at another address can have another id, and still lead Terraform to the same object.
    fn place_by_import_name(&self, losses: &[Loss], at: Position, places: &mut [Option<Address>]) -> Result<()> {
        let mut wanted = HashMap::<String, Vec<(usize, Managed)>>::default();
        for (index, loss) in losses.iter().enumerate().filter(|(index, _)| places[*index].is_none()) {
            let lost = self.managed(loss)?;
            if let Some(name) = lost.import_name() {
                wanted.entry(name).or_default().push((index, lost));
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        for object in self.objects_in(at)? {
            let held = self.managed(&object)?;
            for (index, lost) in held.import_name().and_then(|name| wanted.get(&name)).into_iter().flatten() {
                if held.address.instance_text() == lost.address.instance_text() || !lost.has_import_name_of(&held) {
                    continue;
                }
                // Two that one version held are in two accounts or regions.
                let then = losses[*index].held_at;
                if !self.tracking(|tracking| then.is_some_and(|then| tracking.is_tracked(&object, then)))? {
                    places[*index] = Some(held.address.clone());
                }
            }
        }
        Ok(())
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

    pub fn fate_of(&self, loss: &Loss) -> Result<Survival> {
        self.fates.of(loss, &self.managed(loss)?)
    }

    pub fn room_for(&self, loss: &Loss, current: Option<Position>) -> Result<Room> {
        let Some(current) = current else { return Ok(Room::Free) };
        if self.history.instance_at(&loss.address, current)?.is_none() {
            return Ok(Room::Free);
        }
        let (occupant, place, was_replaced) = self.tracking(|tracking| {
            let occupant = tracking.loss_of(&loss.address, current);
            let place = loss.held_at.and_then(|then| tracking.other_place_at(&occupant, then));
            (occupant, place, tracking.holds_predecessor(loss, current))
        })?;
        Ok(match place {
            Some(place) => Room::Misplaced { occupant, place },
            None if was_replaced || self.fates.destruction_of(self.history, &occupant)?.is_some() => {
                Room::Stale(occupant)
            }
            None => Room::Taken(occupant),
        })
    }
}
