//! Answers questions about what a state held and when it changed.
//!
//! [`Catalogue`] turns the names that users type into states, and a [`History`] is one state's versions. Each other
//! file is one query. A version is referred to by its `Position`, called `at` throughout.

mod blame;
mod catalogue;
mod compare;
mod events;
mod evidence_search;
mod holding;
mod identify;
mod journey;
mod places;
mod possession;
mod recorded;
mod remote_state;
mod search;
mod stored_calls;
mod suggest;
mod trace;
mod version_list;
mod version_name;
mod versions;

pub use blame::Blamed;
pub use catalogue::Catalogue;
pub use compare::Relabelled;
pub use events::{EventKind, Sighting, TraceEvent};
pub use evidence_search::{EvidenceMatch, InStates, search_events, search_pieces};
pub use holding::{Holding, are_told_apart};
pub use identify::Identified;
pub use journey::{Handover, Journey, Leg};
pub use places::Place;
pub use possession::Possession;
pub use remote_state::{Links, Reader, Upstream, current_locations, located_producer};
pub use search::{Match, Needle};
pub use stored_calls::StoredCalls;
pub use trace::{ShownChanges, Stay};
pub use version_list::LateFailure;
pub use versions::{History, StateName};
