//! The detectors for real objects that left a state, or never reached it.

mod half_created;
mod removal;
mod removal_findings;
mod unsaved;

pub use half_created::{detect as half_created, refusal_as_existing};
pub use removal_findings::detect as removals;
pub use unsaved::detect as unsaved_states;
