//! The lines of a finding's own timeline.

use serde::{Deserialize, Serialize};

use super::statement::Writing;
use crate::evidence::{Call, Verb};
use crate::store::{Position, Status, Version};
use crate::terraform::value_json::Exact;
use crate::terraform::{Address, Value};
use crate::text::named_enum;
use crate::time::Time;
use crate::timeline::Fact;

/// A place in a state's history. Its order is the bucket's, which times can contradict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    /// The version that was current.
    pub version: Option<Position>,
    is_after_it: bool,
    pub time: Time,
}

impl Point {
    /// The moment at which it was written.
    pub fn of_version(versions: &[Version], at: Position) -> Self {
        Self { version: Some(at), is_after_it: false, time: versions[at].time }
    }

    pub fn after(current: Option<Position>, time: Time) -> Self {
        Self { version: current, is_after_it: true, time: time.whole_seconds() }
    }

    pub fn of_fact(versions: &[Version], fact: &Fact) -> Self {
        fact.version().map_or(Self::after(fact.base, fact.time), |at| Self::of_version(versions, at))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VersionRef {
    pub at: Position,
    pub id: String,
    /// A name that commands accept.
    pub short: String,
    pub serial: Option<u64>,
    pub time: Time,
}

named_enum!(
    /// A moment's part in the story, as JSON spells it.
    Label {
        LastGood = "last-good", Before = "before", Original = "original", Earlier = "earlier", Written = "written", Now = "now",
        Changed = "changed", Created = "created", Deleted = "deleted", Emptied = "emptied", Removed = "removed",
        Planned = "planned", Applied = "applied", Called = "called", Failed = "failed", Rejected = "rejected",
        Refused = "refused", Observed = "observed", Recorded = "absorbed", Diverged = "diverged", Used = "trusted",
        Flipped = "flipped", Replaced = "replaced", Recreated = "recreated", Overwrote = "overwrote", Left = "left",
        Purged = "purged", Restored = "restored", Switched = "switched", First = "first", Second = "second",
        Locked = "locked", Possibly = "perhaps", Resolved = "resolved",
    }
);

/// How far one step of an apply is known to have got.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Progress {
    Planned,
    Unfinished,
    Failed,
    Succeeded,
}

/// What a moment shows. The state's value and the real one are those of the finding's contrast.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Note {
    // What a version held.
    StateValue,
    RealValue,
    Value(Exact),
    /// Null if the set lacks the entry.
    Entry(Exact),
    AnotherValue,
    StillStateValue {
        beside_output: Option<Address>,
    },
    LastFlip {
        is_back: bool,
    },
    LeftFor(Exact),
    NewValueRecorded,
    Resources(Option<usize>),
    Holds(Vec<Address>),
    Lineage(String),
    Tracked,
    NotTracked,
    Replaced,
    LeftTheState,
    Tainted,
    Deposed(String),
    Cleared,
    Got(Address),
    GotElsewhere {
        state: String,
        version: String,
        address: Address,
    },
    LeftElsewhere {
        state: String,
        version: String,
    },

    // What happened to the state as a whole.
    Wiped(Status),
    WrittenAgain,
    LineageBack,
    BeforeThatRun,
    WithNoFinding,
    Overwritten,
    OtherContent,
    OlderContent,
    ContentThatCameBack,
    OwnObjects,
    OtherObjects,
    ObjectsBack,
    NewObjects,
    CaughtUp,
    KeptOnlyHere,
    CurrentAgain,

    // What a call, a run or a refresh did.
    Call(Call),
    CallWith(Call, Exact),
    /// The moment's error says all.
    Error,
    Step(Verb, Progress),
    FailedAgain,
    LaterRunFailed,
    PlannedCreation(Address),
    PlannedAgain,
    NoLongerPlanned,
    UpdateLeftNoTrace,
    UpdateChangedNothing,
    ChangeUnrecorded,
    ChangePlanned,
    RanWithWrongValue {
        actor: Option<String>,
    },
    CreatedAgain,
    RetrySucceeded,
    RestoredByApply,
    SetByApply,
    ReadRealValue,
    Read(Exact),
    ReadAgain {
        runs: usize,
    },
    ReadWhatWasHeld,
    ReadSomethingElse,
    NotFound,
    Adopted,

    // Terraform's own accidents.
    DestroyedAs(Address),
    RemovesEntryOf {
        other: Address,
        is_applied: bool,
    },
    NoLongerManaged(Address),
    DestroyedElsewhere {
        state: String,
        address: Address,
    },
    HoldsName,
    NoLongerHoldsName,
    LockTaken,
    LockReleased,

    // What may have ended it.
    HandedOver,
    ApplyWithoutLog,
    NoDriftFound,
    SetMayBeAdopted,
    UpdateMayHaveCorrected,
}

impl Note {
    /// `None` is the same as unset.
    pub fn value(value: Option<Value>) -> Self {
        Self::Value(Exact(value.unwrap_or_default()))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moment {
    pub label: Label,
    pub time: Time,
    pub point: Point,
    pub version: Option<VersionRef>,
    pub note: Note,
    /// Of a step or a run that failed.
    pub error: Option<String>,
    pub writing: Option<Writing>,
    /// It is a run's, and the run wrote no version.
    pub is_unwritten: bool,
    /// A file and line, or a CloudTrail event's id.
    pub source: Option<String>,
}

impl Moment {
    /// At a time when `current` was the newest version.
    pub fn after(label: Label, current: Option<Position>, time: Time, note: Note) -> Self {
        let point = Point::after(current, time);
        Self { label, time, point, version: None, note, error: None, writing: None, is_unwritten: false, source: None }
    }
}
