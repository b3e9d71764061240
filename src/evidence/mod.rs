//! Reads plans, logs and CloudTrail records into one small model.
//!
//! A [`EvidenceReader`] recognises a file by its content. A plan, or one run in a log, becomes a [`Piece`]; a CloudTrail write
//! becomes an [`Event`]. Both keep only what diagnosis needs, and both are redacted before they are stored.

mod binary_plan;
mod cloudtrail;
mod configuration;
mod continuation;
mod edition;
mod error_text;
mod invocation;
mod limits;
mod log;
mod pasted;
mod piece;
mod plan;
mod plan_memory;
mod plan_outline;
mod provenance;
mod reader;
mod recognise;
mod respellings;
mod responses;
mod reuse;
#[cfg(test)]
mod tests;
mod trail_reader;

pub use cloudtrail::{Agent, Call, Event};
pub use edition::Edition;
pub use error_text::{id_of_existing, is_refusal_of_access, says_it_exists};
pub use invocation::Invocation;
pub use limits::MAX_FILE_BYTES;
pub use piece::{Delta, Failure, Mention, Outcome, Piece, PieceKind, Shown, Step, StepResult, Unread, Verb, Zone};
pub use provenance::{Provenance, is_same_commit, short_commit};
pub use reader::{EvidenceReader, FileContent, check_size};
pub use trail_reader::read as read_records;
