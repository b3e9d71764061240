//! Hands a history to the layers that work on plain data.

use std::cell::RefCell;

use anyhow::Result;
use foldhash::HashMap;

use super::History;
use crate::correlate::{Recorded, Runs, Trail};
use crate::terraform::Address;

impl History<'_> {
    /// Runs `work` on what the state recorded. A body that cannot be read reads as absent, and then fails the whole.
    pub fn with_recorded<T>(&self, work: impl FnOnce(Recorded) -> T) -> Result<T> {
        let (failure, objects) = (RefCell::new(None), RefCell::new(HashMap::default()));
        let instance = |address: &Address, at: usize| {
            let load = || {
                if !objects.borrow().contains_key(address) {
                    objects.borrow_mut().insert(address.clone(), self.object_at(address)?);
                }
                objects.borrow()[address].as_ref().map_or(Ok(None), |object| self.instance(object, at))
            };
            load().unwrap_or_else(|error: anyhow::Error| failure.replace(Some(error)).and(None))
        };
        let outcome = work(Recorded { versions: &self.versions, differ: self.differ(), instance: &instance });
        failure.take().map_or(Ok(outcome), Err)
    }

    pub fn runs(&self) -> Result<Runs> {
        let (locks, pieces) = (self.store.locks(self.state.row)?, self.store.pieces_of_state(Some(self.state.row))?);
        self.with_recorded(|recorded| Runs::new(recorded, locks, pieces))
    }

    /// The CloudTrail events that name the resources that `wanted` accepts.
    pub fn trail(&self, wanted: impl Fn(&Address) -> bool) -> Result<Trail> {
        if !self.store.has_events()? {
            return Ok(Trail::default());
        }
        let mut names = self.store.names(self.state.row)?;
        names.retain(|(.., address)| address.is_managed() && wanted(address));
        Ok(Trail::new(&names, self.store.events_naming(names.iter().map(|(name, ..)| name.as_str()))?))
    }
}
