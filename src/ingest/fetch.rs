//! The work on one version that needs no other: download, digest, decrypt.

use std::sync::Arc;

use crate::source::{Keyring, ListedVersion, ReadError, Source};
use crate::store::Sha256;
use crate::terraform::encryption::{Envelope, Locked};
use crate::terraform::{Header, MAX_STATE_BYTES};

pub struct Download {
    pub sha256: Sha256,
    pub original: Arc<Vec<u8>>,
    /// Whether it does not match what looks like its checksum, on a server where nothing does.
    pub is_in_doubt: bool,
    /// The same bytes, unless OpenTofu encrypted them.
    pub plain: Result<Arc<Vec<u8>>, (Locked, Header)>,
}

pub enum Fetched {
    Read(Download),
    TooLarge,
    Failed(ReadError),
}

pub fn fetch(source: &dyn Source, keyring: &Keyring, key: &str, entry: &ListedVersion) -> Fetched {
    if entry.size > MAX_STATE_BYTES {
        return Fetched::TooLarge;
    }
    let (original, sha256) = match source.read_with_sha256(key, entry) {
        Ok((bytes, _)) if bytes.len() as u64 > MAX_STATE_BYTES => return Fetched::TooLarge,
        Ok((bytes, sha256)) => (Arc::new(bytes), sha256),
        Err(error) => return Fetched::Failed(error),
    };
    let plain = match Envelope::parse(&original) {
        Some(envelope) => envelope.open(keyring).map(Arc::new).map_err(|why| (why, envelope.header())),
        None => Ok(original.clone()),
    };
    let is_in_doubt = source.is_in_doubt(key, entry);
    Fetched::Read(Download { sha256, original, is_in_doubt, plain })
}
