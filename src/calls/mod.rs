//! What an API call does to a resource. Everything here is a function of plain data.
//!
//! The knowledge is in two tiers of rows: the written ones in `table/`, whose README gives the format, and those that a script
//! makes in `derived/`. [`meaning`] applies them. For a call that neither has, [`guess`] goes by spelling. A guess is never
//! enough for a finding on its own, and nor is a derived row that `proven/` does not list.

mod blocks;
mod conversion;
mod edited_rule;
mod effect;
mod guess;
mod identity;
mod meaning;
mod name_index;
mod parameters;
mod proofs;
mod refusal;
mod row;
mod row_use;
mod scope;
mod shortlist;
mod spelling;
mod table;
mod table_file;
#[cfg(test)]
mod tests;
mod tiers;

pub use effect::{Effect, Meaning};
pub use guess::{carries_value, guess, names_resource};
pub use meaning::{only_removes, refuses_duplicates};
pub use name_index::NameIndex;
pub use refusal::meaning_of_any;
pub use row::Members;
pub use scope::{Home, Scope, is_global_type};
pub use table::{
    event_source_of, is_in_table, managers_of, may_be_created, may_be_deleted, may_be_set, may_follow, members_of,
};
pub use tiers::{created_types, meaning};
