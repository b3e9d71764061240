//! Answers questions about what a state held and when it changed.
//!
//! [`Catalogue`] turns the names that users type into states, and a [`History`] is one state's versions. Each other
//! file is one query. Versions are referred to by their position in the bucket's order, called `at` throughout.

mod blame;
mod catalogue;
mod compare;
mod events;
mod placements;
mod places;
mod recorded;
mod search;
mod suggest;
mod trace;
mod version_name;
mod versions;

pub use blame::Blamed;
pub use catalogue::Catalogue;
pub use compare::SchemaDowngrade;
pub use events::{EventKind, TraceEvent};
pub use placements::Placed;
pub use places::Place;
pub use search::{Match, Needle};
pub use trace::Stay;
pub use versions::{History, TracedChange};
