//! What a source can do. Code above `source/` asks this, and never which backend it has.

/// How a stored version is known again in a later listing.
#[derive(Clone, Copy, PartialEq)]
pub enum Recognition {
    Id,
    /// By its checksum, because the source holds the same content under several ids that come and go.
    Checksum,
    /// By its id or, once a rebase has changed that, by its checksum.
    Commit,
    /// By its file's name, time and size.
    File,
    /// By reading it.
    Bytes,
}

pub struct Capabilities {
    /// Whether it is on a server, so that downloads gain from running at once, and two servers can have the same URL.
    pub is_remote: bool,
    /// Whether it holds earlier versions. If not, it gives the state as it is now.
    pub is_versioned: bool,
    pub has_locks: bool,
    pub may_lock_in_dynamodb: bool,
    /// Whether `force-unlock` takes the version of the lock's object, and not the id in it.
    pub unlocks_by_version: bool,
    /// Whether its versions come with a claim of who wrote them.
    pub names_writers: bool,
    pub recognition: Recognition,
    /// What no history from it can show, in whole sentences.
    pub blind_spot: Option<&'static str>,
    /// Why one of its versions can have no writer, or what may name one.
    pub on_unknown_writers: &'static str,
}

impl Capabilities {
    /// Versions in local files, which are most often copies from S3.
    pub const FILES: Self = Self {
        is_remote: false,
        is_versioned: true,
        has_locks: false,
        may_lock_in_dynamodb: false,
        unlocks_by_version: false,
        names_writers: false,
        recognition: Recognition::Id,
        blind_spot: None,
        on_unknown_writers: "If a trail records S3 data events for the bucket, add its files with `tfhist evidence add PATH`.",
    };
}
