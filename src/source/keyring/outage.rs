//! Spares a key server that is down, or that rejects the caller, one request for each key.

use std::sync::OnceLock;

use crate::source::listing::ReadError;

/// A fault that every other key would meet too. A denial is none, since it is about one key.
#[derive(Default)]
pub struct Outage(OnceLock<ReadError>);

impl Outage {
    pub fn unless_known<T>(&self, ask: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
        if let Some(fault) = self.0.get() {
            return Err(fault.clone());
        }
        let outcome = ask();
        if let Err(fault @ (ReadError::Fatal(_) | ReadError::Failed(_) | ReadError::Throttled { .. })) = &outcome {
            self.0.get_or_init(|| fault.clone());
        }
        outcome
    }
}
