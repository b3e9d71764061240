//! Brings versions, locks and evidence into the store.
//!
//! [`IngestJob`] lists a source, records what is new as pending, and then reads it in order while downloads run ahead.
//! Whatever depends on a state as a whole (who wrote what, where evidence belongs, secrets learned late) is flagged in
//! the same transaction and done by [`settle`], so that a run which is killed leaves the next one a to-do list.

mod attach;
mod departures;
mod derive;
mod evidence;
mod evidence_file;
mod fetch;
mod hindsight;
mod intake;
mod job;
mod locks;
mod namesakes;
mod packed;
mod plan;
mod proposal;
mod rebuild;
mod recognition;
mod reconcile;
mod run;
mod scrub;
mod secret_calls;
mod settle;
mod shared_secrets;
mod slot;
mod writer;

pub use attach::placements_are_current;
pub use departures::{Newest, leavings};
pub use derive::{content_digest, count_resources, derive, replay};
pub use evidence::{add_evidence, remove_evidence};
pub use evidence_file::{Adder, EvidenceOptions, Given, JobFacts, Offer, OwnRefresh, Tally};
pub use job::{IngestJob, Ingested, Summary};
pub use packed::Packed;
pub use proposal::read_proposals;
pub use rebuild::rebuild;
pub use recognition::find_stored;
pub use scrub::{evidence_redactor, unmatched_masks};
pub use settle::{refresh_writers, settle};
