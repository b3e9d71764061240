//! What a finding has to say, as data: its kind, its story, its advice, and the commands that it suggests.
//!
//! `words/` has the sentence for each. A statement leaves out what the finding itself holds, such as its values and addresses.

use serde::{Deserialize, Serialize};

use super::harm::Harm;
use super::tracking::Loss;
use crate::diff::Action;
use crate::evidence::Call;
use crate::source::Untracking;
use crate::store::{ActorBasis, Status};
use crate::terraform::value_json::Exact;
use crate::terraform::{Address, Operation, Path, Value, stored};
use crate::text::named_enum;
use crate::time::{Time, Window};
use crate::timeline::{Cause, Doubt};

named_enum!(Kind {
    StateDeleted = "state-deleted",
    LineageChange = "lineage-change",
    Rollback = "rollback",
    LostUpdate = "lost-update",
    MassRemoval = "mass-removal",
    Forgotten = "forgotten",
    VersionPurged = "version-purged",
    ContentSwap = "content-swap",
    SharedKey = "shared-key",
    ManagedTwice = "managed-twice",
    PartialApply = "partial-apply",
    FailedApply = "failed-apply",
    PerpetualDiff = "perpetual-diff",
    Unpersisted = "unpersisted",
    Flapping = "flapping",
    OutOfBand = "out-of-band",
    Reverted = "reverted",
    SelfDeleted = "self-deleted",
    Conflict = "conflict",
    StaleReference = "stale-reference",
    StaleLock = "stale-lock",
    /// The state differs from the value given with `--actual`, for a reason that no other finding gives.
    Mismatch = "mismatch",
});

/// The two values that a finding is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Contrast {
    /// `real` is `None` if it is not known. Of a value that flaps, or that the state never takes, it is the other one.
    Values {
        #[serde(with = "stored")]
        state: Value,
        #[serde(with = "stored::optional")]
        real: Option<Value>,
    },
    /// The members of a set that only one side has.
    Members { state: Vec<Exact>, real: Vec<Exact> },
}

impl Contrast {
    /// `None` is the same as unset.
    pub fn of(state: &Option<Value>, real: &Option<Value>) -> Self {
        let [state, real] = [state, real].map(|value| value.clone().unwrap_or_default());
        Self::Values { state, real: Some(real) }
    }

    pub fn values(&self) -> Vec<&Value> {
        match self {
            Self::Values { state, real } => real.iter().chain([state]).collect(),
            Self::Members { state, real } => real.iter().chain(state).map(|exact| &exact.0).collect(),
        }
    }
}

/// How a version came to be written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Writing {
    pub operation: Option<Operation>,
    pub basis: ActorBasis,
    /// The writer or, if that is not sure, those who it may have been.
    pub names: Vec<String>,
    pub may_be_earlier: bool,
}

/// What one finding's resources have in common.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Together {
    Run,
    Call,
    Refresh,
    Overwrite,
}

/// What became of an object that left the state. The surest come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Whereabouts {
    /// A later creation was told that it already exists.
    StillExists,
    /// A refresh that was refused access dropped all that its provider has.
    Unreadable,
    /// It was taken out by hand with many others.
    RemovedInBulk,
    /// It was taken out by hand, and the next plan wants to create it.
    StillConfigured,
    /// A creation took its address, in a run that refreshed others and did not know of it.
    Displaced,
    /// The same, where a refresh that nobody saw may have found it deleted.
    PerhapsDisplaced,
    /// Nothing shows how it left, or that it was not meant to, but a plan wants to create it.
    PerhapsStillConfigured,
    Unexplained,
}

/// What is known of how an object left the state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum WayOut {
    /// The run's lock says so.
    StateRm,
    /// CloudTrail has every call of that time, and none deleted it.
    WithoutCall,
    Unknown,
}

/// What CloudTrail shows of the run that holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LockActivity {
    Unknown,
    /// CloudTrail has every call until long after the run's last one, which was at this time if it made any.
    SilentSince(Option<Time>),
    /// CloudTrail may lack later ones.
    LastKnownCall(Time),
}

/// One or two sentences of a finding's summary. A version is named by its short id.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Statement {
    // Of several kinds.
    OtherResources(Together),
    SideEffects,
    Doubt(Doubt, Cause),
    Contradicted(Cause),
    MayBeEchoOf(Address),
    NotEndedFor(Vec<String>),
    ProbablyUnmanaged,
    DoesHarm(Harm),
    SeverityByConfig,
    LostNewerValues,

    // `out-of-band`
    ChangedBy {
        call: Call,
        is_sure: bool,
    },
    ChangedOutside,
    ChangedByNoKnownApply,
    Routine {
        call: Call,
        times: usize,
    },
    DeletedBy(Call),
    DeletedOutside,
    NotConfigured,
    RecordedLater,
    OnlyInCloudTrail,
    NeverRecorded,
    PutBackBy(Call),
    UndoneByApply,
    KeepsReturning(usize),
    ApplyWithoutLogMeanwhile,
    UpdatedToWhatItHeld,

    // `failed-apply`
    UpdateFailed,
    TrustedByApplies(usize),

    // `unpersisted`
    KeptOldValue,
    LeftByUnfinishedApply,
    KeptDestroyed,
    CreatedUnsaved {
        id: Option<String>,
    },
    NotReadBack,
    RefusedAsExisting,
    AddressReused,
    CreatedByCall {
        kind: String,
    },
    MayBeAnotherStates,
    HalfCreated,
    StateUnsaved {
        created: Vec<Loss>,
        changed: Vec<Address>,
    },
    OutputMovedAlone(Address),

    // `perpetual-diff`, `reverted` and `flapping`
    SameChange {
        runs: usize,
        applied: usize,
    },
    SameUpdate {
        runs: usize,
    },
    WentBack,
    ReadEarlierValue,
    SecretsStayed(Vec<Path>),
    Flapped(usize),

    // `state-deleted` and `lineage-change`. A number of resources is `None` if the version cannot be read.
    Wiped {
        status: Status,
        resources: Option<usize>,
    },
    NotRestored,
    SerialsMissing,
    LeftGit {
        status: Status,
        resources: Option<usize>,
        untracking: Untracking,
    },
    NewLineage {
        old: Option<usize>,
        new: Option<usize>,
    },
    Leftovers(Vec<Loss>),
    KeptEveryObject,
    NotTrackedByNewState(Vec<Loss>),

    // `lost-update` and `rollback`
    /// `action` is what that did to the resource as a whole, unless the finding is about an attribute.
    Overwrote {
        version: String,
        is_other_branch: bool,
        action: Option<Action>,
        lost_id: Option<String>,
    },
    MayBeMerged,
    SameSerial,
    MayBeEditByHand,
    ParentUnknown,
    Dropped(Vec<Loss>),
    RolledBack {
        restored: Option<String>,
        from: u64,
        to: u64,
    },

    // `version-purged`
    PurgedFromMiddle(Vec<String>),
    PurgedNewest {
        versions: Vec<String>,
        current: String,
    },
    PurgedAll {
        versions: usize,
        resources: usize,
    },
    CommitsLeftBranch(Vec<String>),
    NoBranchHasThem,
    UndoneIsUnknown,
    NoLongerTracked(Vec<Loss>),
    WasRepairOf(Kind),

    // One for each of the other kinds.
    Unfinished {
        is_deposed: bool,
    },
    TookTurns {
        times: usize,
        one: Vec<Address>,
        other: Vec<Address>,
    },
    Swapped {
        source: Option<String>,
        lost: Vec<Loss>,
    },
    Removed {
        whereabouts: Whereabouts,
        way: WayOut,
        objects: Vec<Loss>,
        left_nothing: bool,
    },
    ManagedTwice {
        state: String,
        identity: String,
    },

    // Terraform's own accidents.
    DestroyedItsOwn {
        as_address: Address,
    },
    Fight {
        other: Address,
        removals: usize,
        recreations: usize,
    },
    DroppedButExists(Vec<Loss>),
    LookedElsewhere {
        old: String,
        new: String,
        objects: Vec<Loss>,
    },
    HoldsDeadName {
        name: String,
        state: String,
        address: Address,
        was_replaced: bool,
    },
    LockLeft {
        since: Time,
        operation: Option<Operation>,
        begun: Vec<Address>,
        activity: LockActivity,
    },

    // `mismatch`
    NeverHeld {
        holes: usize,
        since: String,
        writing: Writing,
    },
    LastHeld {
        next: String,
        writing: Writing,
        recorded: Exact,
    },
    NoVersionRecordedIt,
    WentBackUnrecorded,
    FailedOrUndone,
    BorneOut(Cause, Option<Call>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Advice {
    ApplyOrAcknowledge,
    RecreateOrDrop,
    ChangeCredential,
    IgnoreRoutine,
    AdoptOrIgnore,
    MendEntryByHand,
    RefreshAndRetry,
    SendAgain { path: Path, how: Resending, with_others: bool },
    ApplyAgain,
    RefreshOnly,
    TryImport,
    ImportOrDelete,
    ImportByResponse,
    PushErroredState,
    TooLateToPush,
    MatchTheApi,
    KnownOnlyAfterApply,
    FindUnstableInput,
    AddLogOf(String),
    AddLog,
    NextApplyClears { is_deposed: bool },
    RestoreFirst,
    RestoreOverOthers,
    OldObjectsUnmanaged,
    Outdated { needs_refresh: bool, unread: Vec<Path> },
    FindWhoPurged,
    SeparateKeys,
    ChooseOneState,
    AfterRemoval(Whereabouts),
    ChooseBetweenDuplicates,
    ApplyToRecreate,
    ChooseOneOwner,
    PointProviderBack,
    PlanAgainstNewId,
    UnlockIfDead,
    CheckSpelling(Vec<Exact>),
}

/// How to make Terraform send a value that no refresh reads, and that it believes to be set.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Resending {
    RaiseVersion,
    NewSecret,
    ThereAndBack,
}

impl Resending {
    pub fn of(path: &Path, value: &Value) -> Self {
        if path.keys().any(|name| name.contains("_wo_")) {
            Self::RaiseVersion
        } else if value.holds_secret() {
            Self::NewSecret
        } else {
            Self::ThereAndBack
        }
    }
}

/// Evidence that would raise or dismiss a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Proof {
    RefreshOf(Address),
    RefreshOfAll,
    Plan,
    PlanOf(Address),
    StateList,
    /// `service` is empty if it is not known.
    Calls {
        service: String,
        region: Option<String>,
        during: Window,
    },
}

/// The question that shows more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum NextQuestion {
    Diff(String),
    Show(String),
    Trace(Address, Option<Path>),
    LogSince(Time),
}
