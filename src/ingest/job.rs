//! What an ingest is given, and what it reports.

use crate::secrets::seal::SealKey;
use crate::sentence::Text;
use crate::source::{Network, ReadError};
use crate::store::{State, Store};
use crate::time::{Period, Time};

pub struct IngestJob<'a> {
    pub store: &'a Store,
    pub network: Network,
    pub period: Period,
    /// When a snapshot was taken, if not now.
    pub taken: Option<Time>,
    /// Whether the versions that are stored already are read again.
    pub reread: bool,
    pub seal_key: Option<&'a SealKey>,
    /// Called with the downloads done and the downloads in all.
    pub progress: &'a dyn Fn(usize, usize),
}

pub struct Ingested {
    pub state: State,
    pub source: String,
    pub versions: usize,
    /// Listed for the first time.
    pub new_versions: usize,
    pub downloaded: usize,
    /// Those of them that had been read before.
    pub read_again: usize,
}

#[derive(Default)]
pub struct Summary {
    pub states: Vec<Ingested>,
    /// Objects and files that are no state.
    pub skipped: usize,
    pub bytes: u64,
    /// Versions that an earlier ingest listed, and this one was the first to download.
    pub caught_up: usize,
    pub warnings: Vec<Text>,
    /// Whether something was left that a later run may read.
    pub is_incomplete: bool,
}

pub fn may_mend(error: &ReadError) -> bool {
    !matches!(error, ReadError::Missing | ReadError::Archived)
}
