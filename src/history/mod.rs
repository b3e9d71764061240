//! Answers questions about what a state held and when it changed.
//!
//! [`Catalogue`] turns the names that users type into states, and a [`History`] is one state's versions. Each other
//! file is one query. Versions are referred to by their position in the bucket's order, called `at` throughout.

mod blame;
mod catalogue;
mod compare;
mod events;
mod evidence_search;
mod failure;
mod holding;
mod identify;
mod journey;
mod placements;
mod places;
mod possession;
mod recorded;
mod recorded_drift;
mod remote_state;
mod search;
mod span;
mod stored_calls;
mod suggest;
mod trace;
mod unrecorded;
mod version_name;
mod versions;

pub use blame::Blamed;
pub use catalogue::Catalogue;
pub use compare::SchemaDowngrade;
pub use events::{EventKind, TraceEvent};
pub use evidence_search::{EvidenceMatch, InStates, search_events, search_pieces};
pub use holding::Holding;
pub use journey::{Handover, Journey, Leg};
pub use placements::Placed;
pub use places::Place;
pub use possession::Possession;
pub use recorded_drift::RecordedDrift;
pub use remote_state::{Links, Reader, Upstream, located_producer};
pub use search::{Match, Needle};
pub use span::{Moment, Span};
pub use trace::Stay;
pub use versions::{History, TracedChange};
