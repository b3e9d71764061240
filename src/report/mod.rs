//! Turns results into documents: the JSON, CSV and Markdown of every command, and the audit report.
//!
//! Whatever came from a state, plan or log is escaped here for the format that it goes into.
//!
//! A [`Report`] holds what an audit report covers. `data` lists all of it for JSON and CSV, and `page` folds it for the
//! HTML and Markdown in `templates/`.

mod data;
pub mod escape;
mod model;
mod notation;
mod page;
mod render;
pub mod rows;
mod tabular;
mod verdict;

pub use model::{Report, Request};
pub use notation::{Line, edit_lines, heading, short, sign_of};
pub use render::ReportFormat;
pub use tabular::{Document, List};
