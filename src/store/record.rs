//! The rows of the record, as plain data.

use serde::Serialize;

use crate::diff::Action;
use crate::evidence::Provenance;
use crate::source::{Claim, Keeping, TimeBasis};
use crate::terraform::{Fingerprint, Header, LockInfo, Operation};
use crate::text::{named_enum, wildcard_match};
use crate::time::Time;

pub type Sha256 = [u8; 32];

#[derive(Clone, Debug)]
pub struct State {
    pub row: i64,
    pub url: String,
    pub key: String,
    pub alias: Option<String>,
    pub last_ingest: Option<Time>,
    pub scrub_upto: Option<i64>,
    pub unsettled: bool,
}

impl State {
    /// Whether a pattern in the config fits its name, key or URL.
    pub fn is_called(&self, pattern: &str) -> bool {
        [self.name(), &self.key, &self.url].iter().any(|text| wildcard_match(pattern, text))
    }

    pub fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.key)
    }
}

#[derive(Clone, Debug)]
pub struct Origin {
    pub row: i64,
    pub state: i64,
    pub key: String,
    pub spec: crate::source::SourceSpec,
}

named_enum!(Status {
    Ok = "ok",
    Deleted = "deleted",
    Empty = "empty",
    Unreadable = "unreadable",
    Encrypted = "encrypted",
    Archived = "archived",
    Denied = "denied",
    Missing = "missing",
    Pending = "pending",
});

named_enum!(ActorBasis {
    CloudTrail = "cloudtrail",
    Lock = "lock",
    /// Whoever started the job, by the CI system's API or its log.
    Ci = "ci",
    /// The author that the commit names, which anybody can set.
    Git = "git",
    /// `evidence add --actor`.
    Given = "given",
    /// The credentials with which the run's own calls were made.
    Calls = "calls",
    Ambiguous = "ambiguous",
    None = "none",
});

/// Who wrote a version, and how that is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Writer {
    pub actor: Option<String>,
    pub basis: ActorBasis,
    pub candidates: Vec<String>,
    /// The IAM principal, when CloudTrail names it.
    pub principal: Option<String>,
    pub operation: Option<Operation>,
    /// The row of the lock that it was written under.
    pub lock: Option<i64>,
    pub provenance: Provenance,
}

impl Default for Writer {
    fn default() -> Self {
        Self {
            actor: None,
            basis: ActorBasis::None,
            candidates: Vec::new(),
            principal: None,
            operation: None,
            lock: None,
            provenance: Provenance::default(),
        }
    }
}

/// Resource instances that a version added, changed and removed, and how many attribute changes were noise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Counts {
    pub added: usize,
    pub changed: usize,
    pub removed: usize,
    pub noise: usize,
}

impl Counts {
    /// Counts one instance, by all that was done to it.
    pub fn add(&mut self, actions: impl Iterator<Item = Action> + Clone) {
        if actions.clone().any(|action| matches!(action, Action::Create | Action::Depose)) {
            self.added += 1;
        } else if actions.clone().any(|action| action == Action::Delete) {
            self.removed += 1;
        } else {
            self.changed += 1;
        }
    }

    pub fn of_resources(self) -> usize {
        self.added + self.changed + self.removed
    }
}

named_enum!(Placement { Attached = "attached", Pending = "pending", Ambiguous = "ambiguous" });

named_enum!(Leaving {
    /// As a lifecycle rule removes it, or a write to a bucket without versioning.
    Expired = "expired",
    /// While an older version stayed.
    Purged = "purged",
    /// While it was current, so that an older version is current again, or none.
    Withdrawn = "withdrawn",
});

/// How a version left its source, between two ingests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Departure {
    pub manner: Leaving,
    pub last_seen: Option<Time>,
    pub noticed: Time,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub row: i64,
    pub origin: i64,
    pub id: String,
    pub time: Time,
    pub time_basis: TimeBasis,
    pub etag: String,
    pub size: u64,
    pub keeping: Keeping,
    pub claim: Option<Claim>,
    pub status: Status,
    /// Why it could not be read.
    pub detail: Option<String>,
    pub retry: bool,
    pub sha256: Option<Sha256>,
    /// Equal for two versions with the same instances, whatever their serial or layout.
    pub content: Option<Fingerprint>,
    pub header: Header,
    pub resources: usize,
    pub counts: Counts,
    pub after_gap: bool,
    pub writer: Writer,
    pub departure: Option<Departure>,
}

impl Version {
    /// One of which nothing is known.
    pub fn unreadable() -> Self {
        Self {
            row: 0,
            origin: 0,
            id: String::new(),
            time: Time::default(),
            time_basis: TimeBasis::AtOrBefore,
            etag: String::new(),
            size: 0,
            keeping: Keeping::AsVersion,
            claim: None,
            status: Status::Unreadable,
            detail: None,
            retry: false,
            sha256: None,
            content: None,
            header: Header::default(),
            resources: 0,
            counts: Counts::default(),
            after_gap: false,
            writer: Writer::default(),
            departure: None,
        }
    }

    pub fn is_readable(&self) -> bool {
        self.status == Status::Ok
    }

    /// Whether there was no state at all, as opposed to one that could not be read.
    pub fn is_wiped(&self) -> bool {
        matches!(self.status, Status::Deleted | Status::Empty)
    }

    /// Whether somebody deleted it from the source.
    pub fn is_deleted_by_hand(&self) -> bool {
        self.departure.is_some_and(|departure| departure.manner != Leaving::Expired)
    }

    /// The same, for a version with content. To delete a delete marker is to bring the state back.
    pub fn is_purged(&self) -> bool {
        self.is_deleted_by_hand() && self.status != Status::Deleted
    }

    /// Whether its source says that it was made from `other`'s content. `None` if the source does not say.
    pub fn builds_on(&self, other: &Self) -> Option<bool> {
        match &self.claim {
            Some(Claim::Commit { base: Some(base), .. }) => Some(*base == other.etag),
            _ => None,
        }
    }

    pub fn operation_is(&self, operation: Operation) -> bool {
        self.writer.operation == Some(operation)
    }

    pub fn shares_lineage(&self, other: &Self) -> bool {
        self.header.lineage.as_ref().zip(other.header.lineage.as_ref()).is_none_or(|(a, b)| a == b)
    }

    /// How far the serial rose since `earlier`, if the two can be compared.
    pub fn serial_step(&self, earlier: &Self) -> Option<i128> {
        let (now, then) = self.header.serial.zip(earlier.header.serial).filter(|_| self.shares_lineage(earlier))?;
        Some(i128::from(now) - i128::from(then))
    }

    /// Who made this version's changes. After a gap, an unseen writer may have.
    pub fn author(&self) -> Option<&str> {
        self.writer.actor.as_deref().filter(|_| !self.after_gap)
    }
}

/// The version that the source gives now. There is none if the whole key is gone.
pub fn current_version(versions: &[Version]) -> Option<usize> {
    if versions.last()?.departure.is_some_and(|departure| departure.manner == Leaving::Withdrawn) {
        return versions.iter().rposition(|version| version.departure.is_none());
    }
    Some(versions.len() - 1)
}

/// Whether the version before it had been deleted when it was written, so that it starts from an older one.
pub fn follows_withdrawal(versions: &[Version], at: usize) -> bool {
    let Some(previous) = at.checked_sub(1).map(|previous| &versions[previous]) else { return false };
    let Some(departure) = previous.departure.filter(|_| previous.is_purged()) else { return false };
    let went_with_it = versions[at].departure.is_some_and(|own| own.noticed == departure.noticed);
    let repeats_a_serial = versions[at].serial_step(previous).is_some_and(|step| step <= 0);
    !went_with_it && (departure.manner == Leaving::Withdrawn || repeats_a_serial)
}

/// The last readable version before `at`.
pub fn previous_readable(versions: &[Version], at: usize) -> Option<usize> {
    versions[..at].iter().rposition(Version::is_readable)
}

/// Whether anything unseen or unreadable lies between a version and the readable one before it.
pub fn follows_gap(versions: &[Version], index: usize) -> bool {
    let version = &versions[index];
    let Some(previous) = previous_readable(versions, index).filter(|_| version.is_readable()) else {
        return false;
    };
    let skips_versions = match &version.claim {
        // A commit says what it changed, and one run can raise a local state's serial several times.
        Some(Claim::Commit { base, .. }) => base.as_ref() != Some(&versions[previous].etag),
        _ => {
            version.serial_step(&versions[previous]).is_some_and(|step| step > 1)
                && !version.operation_is(Operation::StatePush)
        }
    };
    let is_unrelated = !version.shares_lineage(&versions[previous]) || follows_withdrawal(versions, index);
    previous + 1 < index || skips_versions || is_unrelated
}

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    pub row: i64,
    pub version_id: String,
    pub taken: Time,
    pub released: Option<Time>,
    /// `None` until its body has been downloaded.
    pub info: Option<LockInfo>,
}

impl Lock {
    pub fn who(&self) -> Option<&str> {
        self.info.as_ref()?.who.as_deref()
    }

    pub fn operation(&self) -> Option<&Operation> {
        self.info.as_ref()?.operation.as_ref()
    }
}
