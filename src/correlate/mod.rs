//! Joins versions, locks, calls and evidence into runs. Everything here is a function of plain data.
//!
//! [`writers`] says who wrote each version. [`Runs`] goes further, and finds the run that each plan or log belongs to.

mod agreement;
mod attribution;
mod call_log;
mod clock;
mod copies;
mod from_calls;
mod placement;
mod recorded;
mod run;
mod runs;
mod sightings;
mod stray_writes;
#[cfg(test)]
mod tests;
mod undated;
mod writers;
mod zones;

pub use attribution::attribute;
pub use call_log::CallLog;
pub use recorded::{Recorded, VersionChange};
pub use run::{Run, RunIndex};
pub use runs::Runs;
pub use writers::writers;
