//! Puts what the timelines show into findings and sentences. It decides nothing: causes, confidence and ends are given.

mod contrast;
mod doubts;
mod ending;
mod failed_apply;
mod lost_creation;
mod out_of_band;
mod outline;
mod perpetual_diff;
mod reverted;
mod unpersisted;

use super::case::Case;
use super::finding::Finding;
use super::folding::Incident;
use crate::timeline::Cause;

pub use lost_creation::tell as tell_lost_creation;
pub use perpetual_diff::tell_all as tell_streaks;
pub use reverted::{Reversal, tell_reversal};

pub fn tell(case: &Case, incident: &Incident) -> Finding {
    let cause = incident.main().first.cause;
    let mut finding = match cause {
        Cause::Outside => out_of_band::tell(case, incident),
        Cause::FailedApply => failed_apply::tell(case, incident),
        Cause::Unpersisted => unpersisted::tell(case, incident),
        Cause::Reverted => reverted::tell(case, incident),
    };
    if finding.has_only_unread_values() {
        // A plan would only repeat the state, so the calls are all that can settle it.
        let (main, when) = (incident.main(), finding.began);
        let at = main.first.origin().base.unwrap_or_default();
        let can_be_looked_up = main.first.call.is_none() && main.address().provider() == "aws";
        finding.would_settle = can_be_looked_up.then(|| case.trail_command(main.address(), at, when));
    }
    let names = match cause {
        Cause::Outside | Cause::Unpersisted => ["the old value", "the new value"],
        Cause::FailedApply => ["the wrong value", "the real value"],
        Cause::Reverted => ["the later value", "the earlier value"],
    };
    contrast::contrast(case, incident).shorten_timeline(&mut finding, names);
    finding
}
