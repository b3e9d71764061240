//! The layers that work on plain data cannot fail. So a lookup that does gives them nothing, and then fails the whole.

use std::cell::RefCell;

use anyhow::Result;

#[derive(Default)]
pub struct FirstFailure(RefCell<Option<anyhow::Error>>);

impl FirstFailure {
    pub fn or_nothing<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.0.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    pub fn unless_failed<T>(&self, outcome: T) -> Result<T> {
        self.0.take().map_or(Ok(outcome), Err)
    }
}
