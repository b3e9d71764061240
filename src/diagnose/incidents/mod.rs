//! Makes findings of the timelines' divergences. Their causes, confidence and ends are given.
//!
//! `folding.rs` gathers the divergences of one cause into an incident. `values.rs` and `ending.rs` have what all incidents
//! share, and each other file is one kind of finding.

mod ending;
mod failed_apply;
mod folding;
mod out_of_band;
mod perpetual_diff;
mod reverted;
mod unpersisted;
mod values;

use super::case::Case;
use super::finding::Finding;
use crate::timeline::Cause;

pub use folding::{Incident, incidents as gather};
pub use perpetual_diff::detect as perpetual_diffs;
pub use reverted::{Reversal, describe_reversal};

pub fn describe(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let mut finding = match main.first.cause {
        Cause::Outside => out_of_band::describe(case, incident),
        Cause::FailedApply => failed_apply::describe(case, incident),
        Cause::Unpersisted => unpersisted::describe(case, incident),
        Cause::Reverted => reverted::describe(case, incident),
    };
    if finding.has_only_unread_values() {
        // A plan would only repeat the state, so the calls are all that can settle it.
        let at = main.first.origin().base.unwrap_or_default();
        let can_be_looked_up = main.first.call.is_none() && main.address().provider() == "aws";
        finding.would_settle = can_be_looked_up.then(|| case.calls_about(main.address(), at, finding.began));
    }
    finding
}
