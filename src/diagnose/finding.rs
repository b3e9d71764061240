//! What a diagnosis reports.

use serde::Serialize;

use super::command::Command;
use crate::correlate::{Position, Run};
use crate::evidence::Provenance;
use crate::store::Acknowledgement;
use crate::terraform::{Address, Path, Value};
use crate::text::{named_enum, pasteable};
use crate::time::{Period, Time, Window, describe_duration};
use crate::timeline::{Confidence, Unit};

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
    /// The state differs from the value given with `--actual`, for a reason that no other finding gives.
    Mismatch = "mismatch",
});
named_enum!(Severity { Low = "low", Medium = "medium", High = "high" });
named_enum!(FindingStatus { Open = "open", Unknown = "unknown", Resolved = "resolved" });

/// Serialises as the version's id.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "String")]
pub struct VersionRef {
    pub at: Position,
    pub id: String,
    /// A name that commands accept.
    pub short: String,
    pub serial: Option<u64>,
    pub time: Time,
}

impl From<VersionRef> for String {
    fn from(version: VersionRef) -> Self {
        version.id
    }
}

/// One line of a finding's timeline.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    #[serde(rename = "type", serialize_with = "released_name")]
    pub label: &'static str,
    pub time: Time,
    #[serde(rename = "version_id")]
    pub version: Option<VersionRef>,
    pub note: String,
    /// A file and line, or a CloudTrail event's id.
    pub source: Option<String>,
    #[serde(skip)]
    pub order: Order,
}

/// Puts moments in the bucket's order, which their times can contradict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    version: Option<Position>,
    comes_after_it: bool,
}

impl Order {
    pub fn of_version(at: Position) -> Self {
        Self { version: Some(at), comes_after_it: false }
    }

    pub fn after(current: Option<Position>) -> Self {
        Self { version: current, comes_after_it: true }
    }
}

/// JSON keeps the names that scripts know.
fn released_name<S: serde::Serializer>(label: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match label {
        "recorded" => serializer.serialize_str("absorbed"),
        "used" => serializer.serialize_str("trusted"),
        "possibly" => serializer.serialize_str("perhaps"),
        _ => serializer.serialize_str(&label.replace(' ', "-")),
    }
}

/// How long something lasted that has not ended.
pub(super) const ONGOING: &str = "from then on";

/// A real object that the state does not track.
#[derive(Clone, Debug)]
pub struct Loss {
    pub address: Address,
    /// `None` if it is not known, or masked.
    pub id: Option<String>,
    /// The last version that holds it. There is none if it never reached the state.
    pub held_at: Option<Position>,
    /// For one that never did: the top-level strings that it was planned with.
    pub planned: Value,
    /// For one that never did: the version that holds the object that was destroyed to make way for it.
    pub replaced_at: Option<Position>,
}

impl Loss {
    /// One of which only the address is known.
    pub fn at(address: &Address) -> Self {
        Self { address: address.clone(), id: None, held_at: None, planned: Value::Null, replaced_at: None }
    }
}

/// One unit of one resource, in which the state or the configuration and reality still differ.
#[derive(Clone, Debug)]
pub struct OpenValue {
    /// The address that the resource has today.
    pub address: Address,
    pub unit: Unit,
    /// What the state had when they parted.
    pub recorded: Value,
    /// `None` if it is not known.
    pub real: Option<Value>,
    /// The state has a third value by now, so neither of the two is to be set again.
    pub is_outdated: bool,
    pub is_unread: bool,
    /// Whether the configuration sets the attribute, if a plan says.
    pub is_configured: Option<bool>,
}

/// What the state needs, apart from getting its losses back.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Remedy {
    #[default]
    Nothing,
    /// This version, whole.
    Restore(Position),
    /// A refresh, because it knows less than this version did.
    Refresh {
        overwritten: Position,
    },
    PushErroredState,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub id: String,
    /// The ids that it has with less evidence, or had in an earlier release. They still name it.
    #[serde(skip)]
    pub other_ids: Vec<String>,
    pub state: String,
    pub state_id: String,
    pub kind: Kind,
    /// Of `managed-twice`: the state that had the object first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_state_id: Option<String>,
    /// What that state calls the objects.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_addresses: Vec<Address>,
    pub severity: Severity,
    pub confidence: Confidence,
    pub status: FindingStatus,
    /// An instance, or the module or resource that holds several.
    pub address: Option<String>,
    /// Every instance that it covers.
    pub addresses: Vec<Address>,
    pub attribute: Option<Path>,
    pub side_effects: Vec<Path>,
    #[serde(rename = "last_good_version_id")]
    pub last_good: Option<VersionRef>,
    #[serde(rename = "first_bad_version_id")]
    pub first_bad: Option<VersionRef>,
    #[serde(rename = "resolved_version_id")]
    pub resolved: Option<VersionRef>,
    pub began: Window,
    pub ended: Window,
    pub state_value: Option<Value>,
    pub real_value: Option<Value>,
    pub sensitive_paths: Vec<Path>,
    pub caused_by: Option<String>,
    /// The ARN of the caller, where CloudTrail gives it.
    pub caused_by_principal: Option<String>,
    pub recorded_by: Option<String>,
    /// Of the run that caused it, if one did.
    #[serde(flatten)]
    pub provenance: Provenance,
    pub acknowledged: bool,
    pub acknowledgement: Option<Acknowledgement>,
    pub summary: String,
    /// The timeline, oldest first.
    pub evidence: Vec<Moment>,
    /// A command whose output would raise or dismiss it.
    pub would_settle: Option<Command>,
    /// What to do about it, in words.
    pub advice: Option<String>,
    /// A tfhist command that shows more.
    pub next: Option<Command>,
    /// The tfhist command that shows the ways back.
    pub recover: Option<Command>,
    /// Those that have not come back.
    #[serde(skip)]
    pub losses: Vec<Loss>,
    #[serde(skip)]
    pub remedy: Remedy,
    #[serde(skip)]
    pub open_values: Vec<OpenValue>,
}

impl Finding {
    pub(super) fn tell(&mut self, moment: Moment) {
        self.evidence.push(moment);
    }

    pub(super) fn blame_nobody(&mut self) {
        (self.caused_by, self.caused_by_principal, self.provenance) = (None, None, Provenance::default());
    }

    pub(super) fn blame_run(&mut self, run: &Run) {
        (self.caused_by, self.provenance) = (run.actor().map(str::to_owned), run.provenance.clone());
    }

    pub(super) fn put_moments_in_order(&mut self) {
        self.evidence.sort_by_key(|moment| (moment.order, moment.time.whole_seconds()));
    }

    pub(super) fn end(&mut self, when: Window, version: Option<VersionRef>) {
        self.status = FindingStatus::Resolved;
        self.resolved = version;
        // The order is the bucket's. A log's clock, or a time cut to the second, can seem to say otherwise.
        let in_order = |time: Time| self.began.earliest.map_or(time, |began| time.max(began));
        self.ended = Window { earliest: when.earliest.map(in_order), latest: when.latest.map(in_order) };
    }

    /// Takes back its end, without saying that it goes on.
    pub(super) fn reopen_as_unknown(&mut self) {
        self.status = FindingStatus::Unknown;
        self.resolved = None;
        self.ended = Window::default();
    }

    /// "for 3 h 12 min", or "from then on" while it lasts.
    pub(super) fn lasted(&self) -> String {
        let Some((began, ended)) = self.began.latest.zip(self.ended.latest) else { return ONGOING.into() };
        let bound = if self.ended.earliest == self.ended.latest { "" } else { "up to " };
        format!("for {bound}{}", describe_duration((ended - began).max(0)))
    }

    /// Gives the tfhist commands that it suggests the flags that reach this database.
    pub fn add_database_flags(&mut self, flags: &str) {
        for command in [&mut self.would_settle, &mut self.next, &mut self.recover].into_iter().flatten() {
            command.database_flags = flags.to_owned();
        }
        for text in self.advice.iter_mut().chain([&mut self.summary]) {
            *text = pasteable(text, flags);
        }
    }

    /// Whether `tfhist recover` has more to say of it than its advice does.
    pub fn can_be_recovered(&self) -> bool {
        let is_about_a_value =
            matches!(self.kind, Kind::FailedApply | Kind::OutOfBand | Kind::Unpersisted | Kind::LostUpdate);
        let has_a_way = !self.losses.is_empty() || self.remedy != Remedy::Nothing;
        self.status != FindingStatus::Resolved && (has_a_way || (is_about_a_value && !self.addresses.is_empty()))
    }

    /// Whether a refresh would neither show nor correct what is wrong.
    pub fn has_only_unread_values(&self) -> bool {
        !self.open_values.is_empty() && self.open_values.iter().all(|open| open.is_unread)
    }

    /// Whether `--fail-on` counts it.
    pub fn needs_attention(&self) -> bool {
        self.confidence >= Confidence::Likely && self.status != FindingStatus::Resolved && !self.acknowledged
    }

    /// Sorts what needs attention first, and within that the most severe.
    pub fn urgency(&self) -> impl Ord + use<> {
        let is_settled = self.status == FindingStatus::Resolved || self.acknowledged;
        (
            self.kind != Kind::Mismatch,
            self.confidence == Confidence::Possible,
            is_settled,
            std::cmp::Reverse(self.severity),
        )
    }

    pub fn overlaps(&self, period: Period) -> bool {
        period.overlaps(self.began.earliest.or(self.began.latest), self.ended.latest)
    }

    pub fn concerns(&self, attribute: &Path) -> bool {
        self.attribute.is_none() || self.attribute.iter().chain(&self.side_effects).any(|path| path.overlaps(attribute))
    }
}
