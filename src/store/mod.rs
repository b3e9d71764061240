//! The SQLite database, and the only SQL in the program.
//!
//! [`Store`] is opened in one place (`open.rs`); each other file adds the methods for one group of tables. Content
//! arrives only as [`crate::secrets::Redacted`], and whatever enters or leaves the record is journalled in the same
//! transaction. `schema/README.md` describes the format.

mod acknowledgements;
mod across_states;
mod cache;
mod changes;
mod clues;
mod columns;
mod connect;
mod content;
mod damage;
mod departures;
mod derivations;
mod diagnoses;
mod event_spans;
mod events;
mod evidence;
mod journal;
mod journal_check;
mod journal_facts;
mod labels;
mod locks;
mod lookups;
mod migrate;
mod names;
mod notices;
mod open;
mod originals;
mod position;
mod query;
mod record;
mod secrets;
mod sieves;
mod states;
mod upkeep;
mod versions;

pub use acknowledgements::Acknowledgement;
pub use across_states::Owner;
pub use across_states::RemoteStateRow;
pub use clues::{Clue, Grounds};
pub use content::{Held, Object};
pub use damage::is_damage;
pub use derivations::Derived;
pub use diagnoses::{CauseRow, ChangeCause, Explanation, FindingFilter, FindingListing, PieceListing, Reliance};
pub use event_spans::TrailInterval;
pub use events::EVENTS_PER_PACK;
pub use evidence::{Attachment, Attribution, EvidenceFile, OF_UNKNOWN_STATE, Review, StoredPiece, TrailSpan};
pub use journal::Occasion;
pub use journal::Removed;
pub use labels::Labels;
pub use lookups::{Lookup, Obstacle, ObstacleKind};
pub use notices::{Notice, Round};
pub use open::{Access, Store};
pub use position::{Position, Span};
pub use record::{
    ActorBasis, Counts, Departure, Leaving, Lock, Origin, Placement, Sha256, State, Status, Version, Writer,
    current_version, follows_gap, follows_withdrawal, previous_readable,
};
pub use secrets::Chore;
