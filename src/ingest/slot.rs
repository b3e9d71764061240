//! Records what one version's download turned out to be.

use anyhow::Result;
use md5::{Digest, Md5};

use super::fetch::{Download, Fetched};
use super::job::{IngestJob, may_mend};
use super::writer::StateWriter;
use crate::secrets::seal::SEAL_KEY_VARIABLE;
use crate::source::{ReadError, TimeBasis};
use crate::store::{Chore, Occasion, State, Status, Version};
use crate::terraform::Unreadable;

/// A version's place in its state's history.
pub struct VersionSlot<'a, 's> {
    pub ingest: &'a IngestJob<'s>,
    pub writer: &'a mut StateWriter<'s>,
    pub state: &'a State,
    pub versions: &'a mut [Version],
    pub position: usize,
}

/// Why a version could not be read.
pub struct Trouble {
    pub detail: String,
    /// Whether a later run may read it.
    pub may_mend: bool,
}

struct NotRead {
    status: Status,
    detail: Option<String>,
    retry: bool,
}

impl NotRead {
    const READ: Self = Self { status: Status::Ok, detail: None, retry: false };

    fn lasting(status: Status, why: impl ToString) -> Self {
        Self { status, detail: Some(why.to_string()), retry: false }
    }

    fn for_now(status: Status, why: impl ToString) -> Self {
        Self { retry: true, ..Self::lasting(status, why) }
    }
}

impl VersionSlot<'_, '_> {
    pub fn fill(&mut self, fetched: Fetched) -> Result<Option<Trouble>> {
        let before = self.versions[self.position].clone();
        let verdict = match fetched {
            // What was read before stays as it is.
            Fetched::Failed(error) if before.sha256.is_some() => {
                return Ok(Some(Trouble { detail: error.to_string(), may_mend: may_mend(&error) }));
            }
            Fetched::Failed(error) => NotRead::for_now(status_after(&error), error),
            Fetched::TooLarge => NotRead::lasting(Status::Unreadable, Unreadable::TooLarge),
            Fetched::Read(download) => {
                if let Some(obstacle) = self.make_room_for(&download)? {
                    return Ok(Some(obstacle));
                }
                let needs_second_look = download.is_in_doubt && before.sha256 != Some(download.sha256);
                let verdict = self.read(download)?;
                NotRead { retry: verdict.retry || needs_second_look, ..verdict }
            }
        };
        let version = &mut self.versions[self.position];
        let trouble = verdict.detail.clone().map(|detail| {
            let may_mend = verdict.retry && verdict.status != Status::Missing;
            Trouble { detail, may_mend }
        });
        if before.is_readable() && trouble.is_some() {
            *version = before;
            return Ok(trouble);
        }
        (version.status, version.detail, version.retry) = (verdict.status, verdict.detail, verdict.retry);
        let is_news = *version != before;
        if is_news || self.ingest.reread {
            let occasion = if before.sha256.is_some() { Occasion::ReadAgain } else { Occasion::Ordinary };
            self.ingest.store.record_reading(&self.state.url, version, occasion)?;
            self.ingest.store.set_unsettled(self.state.row, true)?;
        }
        let is_blocked = matches!(version.status, Status::Pending | Status::Denied);
        let is_new_trouble = (version.status, &version.detail) != (before.status, &before.detail);
        Ok(trouble.filter(|_| is_new_trouble || is_blocked))
    }

    /// Other bytes than were recorded replace a download that could not be read. They replace one that could only if
    /// they have the MD5 that was recorded with it, which proves that it was the wrong one.
    fn make_room_for(&mut self, download: &Download) -> Result<Option<Trouble>> {
        let (store, version) = (self.ingest.store, &self.versions[self.position]);
        if version.sha256.is_none_or(|recorded| recorded == download.sha256) {
            return Ok(None);
        }
        if version.is_readable() && hex::encode(Md5::digest(&*download.original)) != version.etag {
            let detail = "the source has other bytes than were recorded, so the recorded content is kept; \
                          the command verify, with --source, names the versions";
            return Ok(Some(Trouble { detail: detail.into(), may_mend: true }));
        }
        if store.is_sealed(version.row)? {
            let Some(key) = self.ingest.seal_key else {
                let detail =
                    format!("a damaged download was sealed as its original; set {SEAL_KEY_VARIABLE} to replace it");
                return Ok(Some(Trouble { detail, may_mend: true }));
            };
            store.remove_original(key, version.row)?;
            store.set_due(Chore::Purge, true)?;
        }
        Ok(None)
    }

    fn read(&mut self, download: Download) -> Result<NotRead> {
        let verdict = match &download.plain {
            Ok(bytes) => match self.writer.write(self.versions, self.position, bytes.clone())? {
                Ok(()) => NotRead::READ,
                Err(Unreadable::Empty) => NotRead::lasting(Status::Empty, Unreadable::Empty),
                Err(fault) => NotRead::lasting(Status::Unreadable, fault),
            },
            Err((why, header)) => {
                self.versions[self.position].header = header.clone();
                NotRead { retry: why.may_open_later(), ..NotRead::lasting(Status::Encrypted, why) }
            }
        };
        let version = &mut self.versions[self.position];
        // A file in a bucket export may have been saved with other line ends, so its size alone is no fault.
        let length = download.original.len() as u64;
        let is_broken = matches!(verdict.status, Status::Empty | Status::Unreadable);
        if is_broken && version.time_basis == TimeBasis::Bucket && length != version.size {
            let why = "it has another size than the listing gives; download it again";
            return Ok(NotRead::for_now(if version.sha256.is_some() { version.status } else { Status::Pending }, why));
        }
        version.sha256 = Some(download.sha256);
        if let Some(key) = self.ingest.seal_key {
            self.writer.seal(key, self.versions, self.position, &download)?;
        }
        Ok(verdict)
    }
}

fn status_after(error: &ReadError) -> Status {
    match error {
        ReadError::Missing => Status::Missing,
        ReadError::Archived => Status::Archived,
        ReadError::Denied(_) => Status::Denied,
        ReadError::Failed(_) | ReadError::Throttled { .. } | ReadError::Altered(_) | ReadError::Fatal(_) => {
            Status::Pending
        }
    }
}
