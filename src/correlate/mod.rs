//! Joins versions, locks and evidence into runs. Everything here is a function of plain data.
//!
//! [`writers`] says who wrote each version. [`Runs`] goes further: it finds the run that each plan or log belongs to,
//! and files what they say under each address as a [`Dossier`] of intents, attempts and sightings of drift.

mod agreement;
mod calls;
mod clock;
mod dossier;
mod edits;
mod placement;
mod recorded;
mod runs;
mod trail;
mod writers;

pub use calls::{is_about, is_deletion, names_key, sets_value, values_set};
pub use dossier::{Attempt, Citation, Dossier, Intent, Sighting};
pub use edits::{as_time, is_drift_noise, same_schema};
pub use recorded::{Recorded, current_at};
pub use runs::{Run, Runs};
pub use trail::{Scope, Trail};
pub use writers::writers;
