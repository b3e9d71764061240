//! Turns two versions of a state into attribute changes.
//!
//! Instances are paired by address, or by id when they moved, and then compared leaf by leaf. Differences that are
//! only spelling are kept but marked as noise, so that replaying every change still rebuilds the later version.

mod align;
mod attributes;
mod detail;
mod document;
mod drift_noise;
mod instances;
mod markers;
mod sameness;
#[cfg(test)]
mod tests;

pub use align::align;
pub use attributes::{Differ, Edit};
pub use detail::{Detail, details, member_changes};
pub use drift_noise::{as_time, is_drift_noise, same_schema};
pub use instances::{Action, Change, Side, Touched, between};
pub use markers::{given_fields, is_blank, is_choice, is_marker};
pub use sameness::{alike, canonical, is_free_text, may_be_respelled, protocol_name, same};
