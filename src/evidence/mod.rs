//! Reads plans, logs and CloudTrail records into one small model.
//!
//! A [`Reader`] recognises a file by its content. A plan, or one run in a log, becomes a [`Piece`]; a CloudTrail write
//! becomes an [`Event`]. Both keep only what diagnosis needs, and both are redacted before they are stored.

mod binary_plan;
mod cloudtrail;
mod configuration;
mod edition;
mod error_text;
mod human_error;
mod human_listing;
mod human_log;
mod human_values;
mod json_log;
mod limits;
mod line_prefix;
mod log;
mod log_runs;
mod piece;
mod plan;
mod plan_memory;
mod plan_outline;
mod reader;
mod recognise;
mod responses;
#[cfg(test)]
mod tests;

pub use cloudtrail::{Agent, Event};
pub use edition::Edition;
pub use error_text::{id_of_existing, says_it_exists};
pub use limits::MAX_FILE_BYTES;
pub use piece::{Delta, Failure, Mention, Outcome, Piece, PieceKind, Shown, Step, StepResult, Verb};
pub use reader::{Content, Reader, check_size};
