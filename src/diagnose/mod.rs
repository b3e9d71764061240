//! Decides what went wrong in a state, and what caused each of its changes. It has no sentences: `words/` makes those.
//!
//! Most findings are divergences from `timeline/`, which `incidents/` gathers by their cause. `whole_state/` has the detectors
//! for what happens to a state as a whole, `lost/` those for objects that it does not track, `accidents/` those for what Terraform did to itself, and `patterns/` those for values
//! that go back and forth. `diagnosis.rs` runs them all, `saving.rs` keeps the result, and `stored.rs` reads it.

mod accidents;
mod actual;
mod blind_spots;
mod case;
mod causes;
mod coverage;
mod diagnosis;
mod excerpt;
mod finding;
mod harm;
mod ids;
mod incidents;
mod losses;
mod lost;
mod managed;
mod managed_twice;
mod moment;
mod outline;
mod patterns;
mod placements;
mod references;
mod repairs;
mod review;
mod risks;
mod run_record;
mod saving;
mod statement;
mod stored;
mod tracking;
mod trail_coverage;
mod unrecorded;
mod whole_state;

pub use actual::{Actual, compare_with_actual};
pub use blind_spots::{BlindSpot, BlindSpotKind};
pub use causes::common;
pub use coverage::{Coverage, CoverageCount};
pub use diagnosis::retell;
pub use excerpt::{Excerpt, Focus};
pub use finding::{Difference, Finding, FindingStatus, OpenValue, Remedy, Severity, Standing, Undoing};
pub use harm::{Harm, is_denial, is_open, names_everybody, newest_harm_edition};
pub use losses::changes_unread_value;
pub use managed::Managed;
pub use managed_twice::is_copy_of;
pub use moment::{Label, Moment, Note, Point, Progress, VersionRef};
pub use placements::{PiecePlace, PieceSpot};
pub use references::{borrows_name, is_live_reference, outlives_its_resource};
pub use review::FindingRule;
pub use risks::{Ground, Risk, RiskKind, risks_of_plan};
pub use run_record::{LogState, Overview, RunRecord};
pub use saving::{save_diagnoses, stored_diagnosis_agrees};
pub use statement::{
    Advice, Contrast, Kind, LockActivity, NextQuestion, Proof, Resending, Statement, Together, WayOut, Whereabouts,
    Writing,
};
pub use stored::Diagnosed;
pub use tracking::{Loss, Tracking};
pub use trail_coverage::TrailGap;
pub use unrecorded::{Alteration, Unrecorded, UnrecordedKind};
