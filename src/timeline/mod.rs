//! One timeline for each value, and the spans in which the state and reality differed. Everything here is a function of
//! plain data.
//!
//! Read it in this order: `fact.rs` and `unit.rs` for the words, `gather/` for how evidence becomes facts, `sweep/` for
//! how facts become divergences, and `confidence.rs`. `timelines.rs` puts those steps together.

mod call_matching;
mod call_placement;
mod chronicle;
mod confidence;
mod divergence;
mod dossier;
mod echo;
mod fact;
mod gather;
mod inputs;
mod layout;
mod like_calls;
mod lost_creation;
mod members;
mod nobody_sets;
mod referrers;
mod resource;
mod sides;
mod streak;
mod subject;
mod sweep;
mod timelines;
mod unit;
mod unread;

pub use chronicle::Chronicle;
pub use confidence::{Confidence, confidence, streak_confidence};
pub use divergence::{Cause, Divergence};
pub use fact::{About, Citation, Doubt, Fact, FactKind, FactSource, Fate, Phase, Told};
pub use inputs::Inputs;
pub use layout::{Layout, value_at};
pub use lost_creation::LostCreation;
pub use resource::Changes;
pub use streak::Streak;
pub use timelines::{Timelines, Wanted};
pub use unit::Unit;
pub use unread::is_never_read_back;
