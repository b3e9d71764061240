//! The changes that a version only recorded, because somebody's call had made them outside its run.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::versions::History;
use crate::correlate::Position;
use crate::evidence::Event;
use crate::store::Object;
use crate::terraform::{Address, Path};
use crate::timeline::{Cause, Confidence, Doubt, Wanted, confidence};

pub struct RecordedDrift {
    /// The version that recorded it.
    pub at: usize,
    /// The attribute, or the set that gained or lost an entry.
    pub attribute: Path,
    pub is_entry_of_set: bool,
    pub call: Rc<Event>,
}

impl History<'_> {
    /// For each of the objects of the version at `at`. Only a call that states the new value counts.
    pub fn recorded_drift(&self, objects: &[Object], at: usize) -> Result<HashMap<Address, Vec<RecordedDrift>>> {
        let mut by_address = HashMap::<Address, Vec<RecordedDrift>>::default();
        if !self.store.has_events()? {
            return Ok(by_address);
        }
        let stays = self.stays_from(self.whole_stays(objects))?;
        let addresses: BTreeSet<Address> = stays.iter().map(|stay| stay.object.address.clone()).collect();
        let changes = self.changes_of(stays.iter().map(|stay| &stay.object))?;
        let timelines = self.timelines(&self.runs_about(&addresses)?, &changes, Wanted::Addresses(&addresses))?;
        for object in objects {
            let Some(chronicle) = timelines.chronicle_of(&object.address, Position(at)) else { continue };
            for found in chronicle.divergences.iter().filter(|found| found.cause == Cause::Outside) {
                let is_proven = confidence(found) >= Confidence::Likely && found.doubt != Some(Doubt::NoValue);
                if let (Some(call), Some(path), Some(recorded_in)) =
                    (found.event(), found.unit.path(), found.recorded_in)
                    && is_proven
                {
                    by_address.entry(object.address.clone()).or_default().push(RecordedDrift {
                        at: recorded_in.0,
                        attribute: path.clone(),
                        is_entry_of_set: found.unit.set().is_some(),
                        call: call.clone(),
                    });
                }
            }
        }
        Ok(by_address)
    }
}
