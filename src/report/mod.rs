//! Turns results into documents: the JSON, CSV and Markdown of every command, and the audit report.
//!
//! Whatever came from a state, plan or log is escaped here for the format that it goes into.

pub mod escape;
mod notation;
pub mod rows;
mod tabular;

pub use notation::{Line, edit_lines, heading, short};
pub use tabular::{Document, List};
