//! The detectors for real objects that left a state, or never reached it.

mod half_created;
mod lost_creation;
mod removal;
mod removal_findings;
mod unsaved;

pub use half_created::detect as half_created;
pub use lost_creation::describe as lost_creation;
pub use removal_findings::detect as removals;
pub use unsaved::detect as unsaved_states;
