//! Turns results into documents: the JSON, CSV and Markdown of every command, and the audit report.
//!
//! Whatever came from a state, plan or log is escaped here for the format that it goes into.
//!
//! A [`Report`] holds what an audit report covers: for each state a `part`, with its versions, its `unrecorded` changes
//! and its `blind_spots`. `data` lists all of it for JSON and CSV, and `page` shortens it for the HTML and
//! Markdown in `templates/`.

mod added_rows;
mod blind_spots;
mod completeness;
mod data;
pub mod escape;
mod model;
mod notation;
mod page;
mod part;
mod prose;
mod render;
mod resources;
pub mod rows;
mod scoped_coverage;
mod tabular;
mod unrecorded;
mod verdict;

pub use model::{Report, Request};
pub use notation::{Line, edit_lines, heading, short, sign_of};
pub use render::ReportFormat;
pub use tabular::{Document, List};
