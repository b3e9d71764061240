//! Turns what the timelines and the versions show into findings.
//!
//! Most findings are divergences from `timeline/`: `folding.rs` gathers those of one cause, and `telling/` puts each group
//! into words. `whole_state/` has the detectors for what happens to a state as a whole, `lost/` those for objects that it does
//! not track, and `patterns/` those for values that go back and forth.
//! Findings are never stored: they are worked out afresh from the record.

mod actual;
mod case;
mod command;
mod coverage;
mod diagnosis;
mod finding;
mod folding;
mod identity;
mod joining;
mod lookup;
mod losses;
mod lost;
mod managed;
mod managed_twice;
mod moments;
mod open_values;
mod patterns;
mod repairs;
mod review;
mod standing;
mod suggestions;
mod telling;
mod tracking;
mod trail_coverage;
mod values;
mod whole_state;

pub use actual::{Actual, Verdict, compare_with_actual};
pub use command::Command;
pub use coverage::Coverage;
pub use diagnosis::{Diagnosis, diagnose};
pub use finding::{Finding, FindingStatus, Kind, Loss, Moment, OpenValue, Remedy, Severity};
pub use lookup::{find_by_id, index_findings};
pub use losses::with_ids;
pub use managed::Managed;
pub use managed_twice::later_managers;
pub use open_values::{changes_unread_value, how_to_send_again};
pub use review::IgnoreRule;
pub use standing::{Standing, tally};
pub use tracking::Tracking;
pub use trail_coverage::remedy as remedy_for_gap;
