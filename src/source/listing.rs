//! What every source provides: its keys, each with its versions and locks.

use sha2::{Digest, Sha256};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::capabilities::Capabilities;
use super::spec::SourceSpec;
use crate::net::{NetFault, Retriable, Retry};
use crate::sentence::Text;
use crate::terraform::LockInfo;
use crate::text::named_enum;
use crate::time::Time;

named_enum!(
    /// Where a version's time, and with it its place in the order, comes from.
    TimeBasis {
        Bucket = "bucket",
        /// The bucket gives its place in the order, and only a time by which it had been written.
        AtOrBefore = "at-or-before",
        /// When it was committed to git, which is some time after it was written.
        Commit = "commit",
        FileName = "file-name",
        /// The file's own time, in a folder whose order had to be inferred.
        FileTime = "file-time",
        /// When a snapshot was taken, which is some time after it was written.
        Snapshot = "snapshot",
    }
);

named_enum!(
    /// How a source keeps a version, which says what it means when the version is gone.
    Keeping {
        AsVersion = "version",
        /// As a copy beside the versions, with a lifecycle rule of its own.
        AsCopy = "copy",
        /// The next write takes its place.
        UntilOverwritten = "overwritten",
        /// A deletion that the source does not record, and that shows only in what is missing.
        Inferred = "inferred",
    }
);

/// What the source itself says of who wrote a version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// The version carries the lock with this id.
    Lock(String),
    /// It carries this lock, which was broken by hand. A write without a lock inherits such a one.
    BrokenLock(String),
    /// The holder of this lock was about to replace the version before. Another write can have followed unseen.
    LockBefore(String),
    Commit {
        id: String,
        author: String,
        /// The etag of the content that the commit changed. A merge has none.
        base: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        untracking: Option<Untracking>,
    },
}

/// What shows that a commit which deletes or empties a state only takes it out of that place in git.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Untracking {
    /// The configuration names a backend.
    Backend,
    Ignored,
    /// The same bytes are at this path.
    Moved(String),
}

impl Untracking {
    pub fn whereabouts(&self) -> String {
        match self {
            Self::Backend => "the configuration names a backend, so the state has probably moved there".into(),
            Self::Ignored => "git ignores the file, so the state is probably still where Terraform runs".into(),
            Self::Moved(path) => format!("{path} has the same content, so the state has probably moved there"),
        }
    }
}

/// One version or delete marker.
#[derive(Clone, Debug, PartialEq)]
pub struct ListedVersion {
    pub id: String,
    pub time: Time,
    pub time_basis: TimeBasis,
    /// When it was written at the latest, should its claim be false.
    pub latest_time: Time,
    pub etag: String,
    pub size: u64,
    pub is_delete_marker: bool,
    pub keeping: Keeping,
    pub claim: Option<Claim>,
}

impl ListedVersion {
    pub fn new(id: &str, time: Time, time_basis: TimeBasis) -> Self {
        let (etag, keeping) = (String::new(), Keeping::AsVersion);
        Self {
            id: id.to_owned(),
            time,
            time_basis,
            latest_time: time,
            etag,
            size: 0,
            is_delete_marker: false,
            keeping,
            claim: None,
        }
    }
}

#[derive(Debug)]
pub struct ListedLock {
    pub entry: ListedVersion,
    pub released: Option<Time>,
    /// `None` if it must be downloaded.
    pub info: Option<LockInfo>,
}

/// One key's history, oldest first.
#[derive(Debug, Default)]
pub struct Listed {
    pub url: String,
    pub key: String,
    pub entries: Vec<ListedVersion>,
    /// The ids of deletions that an incomplete listing would suggest, and that this one shows never happened.
    pub refuted_deletions: Vec<String>,
    /// The key that its locks are downloaded from.
    pub lock_key: String,
    pub locks: Vec<ListedLock>,
    /// Whether it is a state on the strength of its name, its lock file or the user's word.
    pub is_certain: bool,
    /// Says that the source does not keep its history. It is given only if the key is a state.
    pub warning: Option<String>,
}

#[derive(Default)]
pub struct Listing {
    pub keys: Vec<Listed>,
    /// Files that are no state.
    pub skipped: usize,
    pub warnings: Vec<String>,
    /// `None` if it is known to be incomplete, so that it says nothing about what it lacks.
    pub scope: Option<ListingScope>,
}

/// What a listing looked at. A key below one of the prefixes that is not among `keys` does not exist.
#[derive(Default)]
pub struct ListingScope {
    pub url_prefixes: Vec<String>,
    pub keys: HashSet<String>,
}

impl ListingScope {
    pub fn add<'a>(&mut self, url_prefix: String, keys: impl Iterator<Item = &'a str>) {
        self.url_prefixes.push(url_prefix);
        self.keys.extend(keys.map(str::to_owned));
    }
}

/// What the path in a bucket's URL stands for.
pub enum Selection {
    Key(String),
    Prefix(String),
}

impl Selection {
    /// `prod` means that key if there is one, else `prod/` if there is one, and only then `production/` too.
    pub fn of<'a>(path: &str, keys: impl Iterator<Item = &'a str>) -> Self {
        let folder = format!("{path}/");
        let mut prefix = path;
        for key in keys {
            if key == path && !path.ends_with('/') {
                return Self::Key(path.to_owned());
            }
            if key.starts_with(&folder) {
                prefix = &folder;
            }
        }
        Self::Prefix(prefix.to_owned())
    }

    pub fn has(&self, key: &str) -> bool {
        match self {
            Self::Key(only) => key == only,
            Self::Prefix(prefix) => key.starts_with(prefix),
        }
    }

    pub fn is_key(&self) -> bool {
        matches!(self, Self::Key(_))
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it is no longer in the source: it expired, or was deleted or overwritten")]
    Missing,
    #[error("it is in an archive storage class; restore it and ingest again")]
    Archived,
    #[error("{0}")]
    Denied(String),
    /// Another try may work.
    #[error("{0}")]
    Failed(String),
    /// The server asks for fewer requests, and may say how long to wait.
    #[error("{cause}")]
    Throttled { cause: String, retry_after: Option<Duration> },
    /// The bytes that arrived are not those that the listing describes. Another try may work.
    #[error("{0}; a proxy may be altering downloads, so try again, or from another network")]
    Altered(&'static str),
    /// Nothing more can be read from this source, as when credentials have expired.
    #[error("{0}")]
    Fatal(String),
}

impl ReadError {
    pub const WRONG_SIZE: Self = Self::Altered("the download has another size than the listing gives");
    pub const WRONG_VERSION: Self = Self::Altered("the download is of another version than was asked for");
    pub const WRONG_CHECKSUM: Self = Self::Altered("the download does not match its checksum");

    /// For a "not found" that lacks the service's own error code, and so does not show that anything is gone.
    pub fn not_from(service: &str, status: u16) -> Self {
        Self::Failed(format!(
            "the answer {status} is not from {service}, and may be a proxy's; check the network and the endpoint"
        ))
    }

    pub fn is_worth_a_retry(&self) -> bool {
        self.retry() != Retry::Never
    }
}

impl Retriable for ReadError {
    fn retry(&self) -> Retry {
        match self {
            Self::Failed(_) | Self::Altered(_) => Retry::Soon,
            Self::Throttled { retry_after, .. } => Retry::Throttled(*retry_after),
            Self::Missing | Self::Archived | Self::Denied(_) | Self::Fatal(_) => Retry::Never,
        }
    }
}

impl From<NetFault> for ReadError {
    fn from(fault: NetFault) -> Self {
        match fault.retry {
            Retry::Never => Self::Fatal(fault.to_string()),
            Retry::Soon => Self::Failed(fault.to_string()),
            Retry::Throttled(retry_after) => Self::Throttled { cause: fault.to_string(), retry_after },
        }
    }
}

pub trait Source: Sync {
    fn capabilities(&self) -> &'static Capabilities;

    fn list(&self) -> Result<Listing>;

    /// One key's versions, oldest first.
    fn versions_of(&self, key: &str) -> Result<Vec<ListedVersion>> {
        let listed = self.list()?.keys.into_iter().find(|listed| listed.key == key);
        Ok(listed.map(|listed| listed.entries).unwrap_or_default())
    }

    /// A version's bytes, or at least the first `limit` of them.
    fn read(&self, key: &str, entry: &ListedVersion, limit: Option<u64>) -> Result<Vec<u8>, ReadError>;

    fn read_with_sha256(&self, key: &str, entry: &ListedVersion) -> Result<(Vec<u8>, [u8; 32]), ReadError> {
        let bytes = self.read(key, entry, None)?;
        let sha256 = Sha256::digest(&bytes).into();
        Ok((bytes, sha256))
    }

    /// Whether `read` gave this version although it did not match what looks like its checksum.
    fn is_in_doubt(&self, _key: &str, _entry: &ListedVersion) -> bool {
        false
    }

    /// What to tell the user, if `read` has given any such version.
    fn warning_of_doubt(&self) -> Option<Text> {
        None
    }

    /// Whether the state has been written in a way that the listing does not show yet.
    fn has_unlisted_write(&self) -> bool {
        false
    }

    /// Whether a version that the listing lacks may only be out of its sight, as a commit on another branch is.
    fn may_still_have(&self, _version_id: &str) -> Result<bool> {
        Ok(false)
    }

    /// How to reach the same versions again, wherever the command is run.
    fn spec(&self) -> &SourceSpec;
}

pub fn read_file(path: &Path, limit: Option<u64>) -> Result<Vec<u8>, ReadError> {
    let read_start = |limit| {
        let mut bytes = Vec::new();
        std::fs::File::open(path)?.take(limit).read_to_end(&mut bytes).map(|_| bytes)
    };
    limit.map_or_else(|| std::fs::read(path), read_start).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => ReadError::Missing,
        std::io::ErrorKind::PermissionDenied => ReadError::Denied(format!("{}: {error}", path.display())),
        _ => ReadError::Failed(format!("{}: {error}", path.display())),
    })
}
