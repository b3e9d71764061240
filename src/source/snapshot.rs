//! One file, or standard input: the state as it is now.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::capabilities::{Capabilities, Recognition};
use super::listing::{Keeping, Listed, ListedVersion, Listing, ReadError, Source, TimeBasis};
use super::spec::SourceSpec;
use crate::error::hinted;
use crate::terraform::{MAX_STATE_BYTES, Unreadable};
use crate::time::Time;

const CAPABILITIES: Capabilities =
    Capabilities { is_versioned: false, recognition: Recognition::Bytes, ..Capabilities::FILES };

pub struct Snapshot {
    spec: SourceSpec,
    url: String,
    key: String,
    entry: ListedVersion,
    bytes: Vec<u8>,
}

impl Snapshot {
    pub fn from_stdin(spec: &SourceSpec, taken: Option<Time>) -> Result<Self> {
        let name =
            spec.name.as_ref().ok_or_else(|| hinted("a state from standard input needs a name", "add --as NAME"))?;
        let mut bytes = Vec::new();
        std::io::stdin().take(MAX_STATE_BYTES + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
        Ok(Self::new(spec, format!("stdin:{name}"), name.clone(), bytes, None, taken))
    }

    pub fn from_file(spec: &SourceSpec, taken: Option<Time>) -> Result<Self> {
        let (path, cannot_read) = (Path::new(&spec.url), || format!("cannot read {}", spec.url));
        let file = path.metadata().with_context(cannot_read)?;
        if file.len() > MAX_STATE_BYTES {
            return Err(hinted(
                format!("{}: {}", cannot_read(), Unreadable::TooLarge),
                Unreadable::TooLarge.next_step(),
            ));
        }
        let key = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (bytes, modified) = (std::fs::read(path).with_context(cannot_read)?, Some(file.modified()?.into()));
        Ok(Self::new(spec, format!("file://{}", spec.url), key, bytes, modified, taken))
    }

    fn new(
        spec: &SourceSpec,
        url: String,
        key: String,
        bytes: Vec<u8>,
        modified: Option<Time>,
        taken: Option<Time>,
    ) -> Self {
        let (time, sha256) = (taken.unwrap_or_else(Time::now), Sha256::digest(&bytes));
        // The same content can come back later, and is then a version of its own.
        let id = hex::encode(&Sha256::digest([&sha256[..], &time.0.to_be_bytes()].concat())[..10]);
        // An untouched file is the same snapshot, however often it is given.
        let etag = format!("{}-{}", hex::encode(&sha256[..8]), modified.unwrap_or(time).0);
        let (size, keeping) = (bytes.len() as u64, Keeping::UntilOverwritten);
        let entry = ListedVersion { etag, size, keeping, ..ListedVersion::new(&id, time, TimeBasis::Snapshot) };
        Self { spec: spec.clone(), url, key, entry, bytes }
    }
}

impl Source for Snapshot {
    fn capabilities(&self) -> &'static Capabilities {
        &CAPABILITIES
    }

    fn list(&self) -> Result<Listing> {
        let (url, key, entries) = (self.url.clone(), self.key.clone(), vec![self.entry.clone()]);
        Ok(Listing {
            keys: vec![Listed { url, key, entries, is_certain: true, ..Listed::default() }],
            ..Listing::default()
        })
    }

    fn read(&self, _key: &str, _entry: &ListedVersion, _limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
        Ok(self.bytes.clone())
    }

    fn spec(&self) -> &SourceSpec {
        &self.spec
    }
}
