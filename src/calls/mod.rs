//! What an API call does to a resource. Everything here is a function of plain data.
//!
//! The knowledge is in `table/`, whose README gives the format. [`meaning`] applies it. For a call that the table does
//! not have, [`guess`] goes by spelling, which is never enough for a finding on its own.

mod blocks;
mod conversion;
mod edited_rule;
mod effect;
mod guess;
mod identity;
mod meaning;
mod name_index;
mod parameters;
mod refusal;
mod row;
mod row_use;
mod scope;
mod spelling;
mod table;
#[cfg(test)]
mod tests;

pub use effect::{Effect, Meaning};
pub use guess::{carries_value, guess, names_resource};
pub use meaning::{created_types, meaning, only_removes, refuses_duplicates};
pub use name_index::NameIndex;
pub use refusal::meaning_of_any;
pub use row::Members;
pub use scope::{Home, Scope, is_global_type};
pub use table::{event_source_of, is_in_table, managers_of, may_be_created, may_follow, members_of};
