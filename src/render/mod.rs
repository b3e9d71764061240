//! Answers into each format. Whatever came from a state, plan or log is escaped here for the format that it goes into.
//!
//! `terminal/` lays an answer out for a person. `documents.rs` makes the same answer a [`Document`] of `rows`, which prints as
//! JSON, CSV or Markdown. `report/` is the audit report in all of its formats.

pub mod browser;
pub mod check;
mod document;
pub mod documents;
mod escape;
pub mod messages;
pub mod metrics;
mod report;
pub mod rows;
mod terminal;

pub use document::{Document, RowList};
pub use report::{ReportFormat, applies_document, render_report};
pub use terminal::{BOLD, CYAN, DIM, Fullness, GREEN, LogView, PLAIN, RED, Screen, TraceView, View, YELLOW};
