//! One thing that a version, a plan, a log or a call says about a resource.

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::unit::Unit;
use crate::correlate::RunIndex;
use crate::evidence::{Event, StepResult, Verb, says_it_exists};
use crate::store::Position;
use crate::terraform::{Instance, Path, Value};
use crate::time::{Time, Window};

#[derive(Clone, Debug)]
pub struct Fact {
    pub about: About,
    pub kind: FactKind,
    pub value: Told,
    /// What it starts from: the state's value for a reading, and the left side of a planned change.
    pub from: Option<Value>,
    pub slot: Slot,
    /// The run whose refresh and plan it rests on: its own, unless that applied a saved plan.
    pub planner: RunIndex,
    /// The version that was current when it happened.
    pub base: Option<Position>,
    /// When it happened, as closely as that is known.
    pub window: Window,
    /// The moment at which it is listed.
    pub time: Time,
    pub source: FactSource,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum About {
    Unit(Unit),
    /// Each unit at or below the path that the same source says nothing else about. The empty path is every attribute.
    Within(Path),
    /// Every attribute that is not at or below one of these paths.
    AllBut(Vec<Path>),
    /// Every attribute, and the resource's existence.
    Everything,
    /// The resource, but no unit of it: a step of an apply, or a call that changes nothing that the state holds.
    Resource,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FactKind {
    /// A version holds the value.
    Recorded(Manner),
    /// A refresh found the value real.
    Read,
    Planned,
    /// This state's own run asked for the value.
    Tried(Fate),
    /// Somebody else's call asked for the value, and succeeded.
    Set,
    /// Somebody else's call asked for the value, and failed.
    Denied,
    /// The value changed because another managed resource did.
    Followed,
    /// A run left no log, and may have done anything.
    Unseen,
    /// A plan compared the resource with the configuration, and did not propose to change this.
    LeftAlone,
    /// The configuration has the value that was read.
    Adopted,
    /// The resource no longer exists, so its attributes have no real value.
    Vanished,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Manner {
    Edited,
    /// It is a new object, of which nothing that was known holds.
    Fresh,
    /// Older content was written over newer, which changes nothing real.
    Restored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Worked,
    Refused,
    /// Terraform was killed, stopped waiting, or lost the reply.
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Told {
    Value(Value),
    /// A list gains or loses this member.
    With(Value),
    Without(Value),
    /// The unit's value in this instance.
    AsIn(Rc<Instance>),
    /// What a plan does to the resource as a whole.
    Change(Verb),
    /// Whatever the state held then.
    AsRecorded,
    /// The source says that this unit changes, and hides the value.
    Hidden,
    KnownAfterApply,
    /// The source does not say whether this unit is concerned at all.
    Unstated,
}

/// A place in the order of a state's facts. Runs are in the bucket's order, which clocks can contradict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub run: RunIndex,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    BeforeRun,
    Refresh,
    Plan,
    /// Somebody else's call, while the run was under way.
    DuringRun,
    /// What the run tried and what it recorded, which are judged together.
    Apply,
    AfterRun,
}

#[derive(Clone, Debug)]
pub enum FactSource {
    Version(Position),
    /// A line about the resource.
    File(Citation),
    /// One resource's step in an apply's log.
    Step(Citation, Rc<StepReport>),
    Call(Rc<Event>),
    /// The run as a whole, or its silence.
    Run,
}

#[derive(Debug)]
pub struct StepReport {
    pub verb: Verb,
    pub result: StepResult,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Citation {
    pub file: Rc<str>,
    pub line: Option<usize>,
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// Why a fact, or a divergence that rests on it, may not be what it seems.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doubt {
    /// The change can wait for a maintenance window.
    Deferred,
    /// The call is not in the table, and was read by its spelling.
    Guessed,
    /// An apply with no log is only supposed to have applied the plan before it.
    Supposed,
    /// The source does not give the value.
    NoValue,
    /// The history may lack a version that the run wrote, or one that it started from.
    VersionsUnsure,
    /// Only a version shows it, and nothing shows that its run refreshed the resource.
    NoRefreshShown,
    /// Terraform made the call, and with no locks nothing says that it was not this state's run.
    WhoseRun,
    /// The state's value was never trustworthy: it was restored, tainted, or left by a run that was killed.
    StateDistrusted,
    /// The run may have applied the change or failed to.
    OutcomeUnknown,
    /// The run may only have recorded what it read.
    MayBeDrift,
    /// The call changed something else, and sent the value from before a run with no log. That run may have failed.
    MayBeResent,
    /// The value is the one from before a run with no log, which may have failed to change it.
    MayBeFailure,
    /// A plan wanted this value, and with no lock or log nothing shows whether it was applied.
    MayBePlanned,
    /// The provider's schema makes the attribute read-only, or it moves by itself.
    NobodySetsIt,
    /// The API is known to rewrite this value.
    Rewritten,
    /// It may only follow from a change to a part of the resource that is managed on its own.
    MayBeEcho,
}

impl Fact {
    pub fn is_creation(&self) -> bool {
        self.about == About::Resource && self.step().is_some_and(|step| step.verb == Verb::Create)
    }

    pub fn is_refused_as_existing(&self) -> bool {
        self.is_creation() && self.step().and_then(|step| step.error.as_deref()).is_some_and(says_it_exists)
    }

    pub fn call(&self) -> Option<&Rc<Event>> {
        match &self.source {
            FactSource::Call(event) => Some(event),
            _ => None,
        }
    }

    pub fn version(&self) -> Option<Position> {
        match self.source {
            FactSource::Version(at) => Some(at),
            _ => None,
        }
    }

    pub fn step(&self) -> Option<&StepReport> {
        match &self.source {
            FactSource::Step(_, report) => Some(report),
            _ => None,
        }
    }

    /// A file and line, or an event's id.
    pub fn citation(&self) -> Option<String> {
        match &self.source {
            FactSource::File(citation) | FactSource::Step(citation, _) => Some(citation.to_string()),
            FactSource::Call(event) => Some(format!("event {}", event.id)),
            FactSource::Version(_) | FactSource::Run => None,
        }
    }

    /// Says only that a run passed by. A history has one or two of these for each run and resource.
    pub fn is_background(&self) -> bool {
        !matches!(self.about, About::Unit(_) | About::Resource)
            && matches!(self.kind, FactKind::Unseen | FactKind::LeftAlone | FactKind::Read)
            && self.value != Told::Hidden
    }
}

/// Calls in one slot go by their time, and versions by their position.
pub fn order_of(fact: &Fact) -> impl Ord + use<> {
    (fact.slot, fact.version(), fact.call().map(|event| event.time))
}
