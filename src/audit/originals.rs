//! The exact bytes of a version: from its sealed copy, or from where it was ingested.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use foldhash::HashMap;
use sha2::Digest;

use crate::error::{hinted, one_line};
use crate::history::History;
use crate::secrets::seal::{SEAL_KEY_VARIABLE, SealKey};
use crate::sentence::text;
use crate::source::{self, Keyring, ListedVersion, Network, Source};
use crate::store::{Origin, Position, Status, Version};
use crate::terraform::encryption::Envelope;
use crate::terraform::json_object;

pub struct Originals<'a> {
    pub(super) history: &'a History<'a>,
    seal_key: Option<&'a SealKey>,
    origins: Vec<Origin>,
    sources: RefCell<HashMap<i64, Rc<dyn Source>>>,
    keyrings: RefCell<HashMap<i64, Keyring>>,
}

impl<'a> Originals<'a> {
    pub fn new(history: &'a History, seal_key: Option<&'a SealKey>) -> Result<Self> {
        seal_key.map_or(Ok(()), |key| history.store.check_seal_key(key))?;
        Ok(Self {
            history,
            seal_key,
            origins: history.store.origins(history.state.row)?,
            sources: RefCell::default(),
            keyrings: RefCell::default(),
        })
    }

    /// Checked against the recorded SHA-256.
    pub fn bytes(&self, at: Position) -> Result<Vec<u8>> {
        let (version, store) = (&self.history.versions[at], self.history.store);
        let name = format!("version {} of {}", self.history.short_id(at), self.history.state.name());
        let Some(sha256) = version.sha256 else {
            let why = if version.status == Status::Deleted { "is a delete marker" } else { "has never been read" };
            return Err(hinted(
                format!("{name} {why}"),
                text!("{log} lists the others", log = self.history.command(&["log"])),
            ));
        };
        let is_sealed = store.is_sealed(version.row)?;
        let bytes = match self.seal_key.filter(|_| is_sealed) {
            Some(key) => store.unseal(key, version.row, None)?.0,
            None => self.download(version).map_err(|error| {
                let hint = match is_sealed {
                    true => format!("set {SEAL_KEY_VARIABLE} to read its sealed copy"),
                    false => format!("`export --redacted` gives what the database holds; only an ingest with {SEAL_KEY_VARIABLE} set keeps originals"),
                };
                hinted(format!("cannot get the original of {name}: {}", one_line(&error)), hint)
            })?,
        };
        if sha2::Sha256::digest(&bytes)[..] != sha256 {
            let cause = format!("the source's bytes for {name} no longer have the recorded SHA-256");
            return Err(hinted(
                cause,
                "it was overwritten or altered there; `export --redacted` gives what the database holds",
            ));
        }
        Ok(bytes)
    }

    /// Decrypted, if OpenTofu encrypted it.
    pub(super) fn plain(&self, at: Position) -> Result<Vec<u8>> {
        let bytes = self.bytes(at)?;
        let origin = self.origin(&self.history.versions[at])?;
        let mut keyrings = self.keyrings.borrow_mut();
        let keyring = keyrings.entry(origin.row).or_insert_with(|| Keyring::new(&origin.spec, Network::default()));
        let opened = Envelope::parse(&bytes).map(|envelope| envelope.open(keyring));
        opened.unwrap_or(Ok(bytes)).map_err(|why| anyhow!("cannot open version {}: {why}", self.history.short_id(at)))
    }

    /// The same, as JSON in UTF-8.
    pub fn text(&self, at: Position) -> Result<String> {
        Ok(String::from_utf8(json_object(&self.plain(at)?)?.into_owned())?)
    }

    fn origin(&self, version: &Version) -> Result<&Origin> {
        self.origins
            .iter()
            .find(|origin| origin.row == version.origin)
            .ok_or_else(|| anyhow!("its source is not recorded"))
    }

    fn download(&self, version: &Version) -> Result<Vec<u8>> {
        let origin = self.origin(version)?;
        if origin.spec.url == "-" {
            bail!("it came from standard input");
        }
        let known = self.sources.borrow().get(&origin.row).cloned();
        let source = known.map_or_else(|| source::open(&origin.spec, Network::default(), None).map(Rc::from), Ok)?;
        self.sources.borrow_mut().insert(origin.row, source.clone());
        Ok(source.read(&origin.key, &entry_of(version), None)?)
    }
}

pub(super) fn entry_of(version: &Version) -> ListedVersion {
    let Version { id, time, time_basis, etag, size, keeping, claim, .. } = version.clone();
    ListedVersion { id, time, time_basis, etag, size, latest_time: time, is_delete_marker: false, keeping, claim }
}
