//! Marks stored evidence with the reader that made it.

use serde::{Deserialize, Serialize};

/// Raised whenever a reader learns to keep more. Evidence of an older edition still answers, and is read again when its
/// file is added again. So a field that an edition adds needs a default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Edition(u32);

impl Edition {
    pub const OF_PLANS_AND_LOGS: Self = Self(4);
    pub const OF_EVENTS: Self = Self(3);

    /// Format 1 of the database stored no edition.
    pub(super) fn first() -> Self {
        Self(1)
    }
}
