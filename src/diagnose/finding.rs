//! What a diagnosis reports.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::harm::Raise;
use super::moment::{Label, Moment, Point, VersionRef};
use super::statement::{Advice, Contrast, Kind, NextQuestion, Proof, Statement};
use super::tracking::Loss;
use crate::correlate::Run;
use crate::evidence::Provenance;
use crate::history::StateName;
use crate::sorting::Sorting;
use crate::store::{Acknowledgement, Position};
use crate::terraform::{Address, Path, Value, stored};
use crate::text::named_enum;
use crate::time::{Period, Time, Window};
use crate::timeline::{Confidence, Divergence, Unit};

named_enum!(Severity { Low = "low", Medium = "medium", High = "high" });
named_enum!(FindingStatus { Open = "open", Unknown = "unknown", Resolved = "resolved" });

named_enum!(
    /// Where a finding stands, the most pressing first.
    Standing {
        Open = "open",
        Unknown = "may be open",
        Possible = "unconfirmed",
        Acknowledged = "acknowledged",
        Resolved = "resolved",
    }
);

/// One unit of one resource, and the span in which the state had it wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// Each that the resource had in that span, the first one first.
    pub addresses: Vec<Address>,
    pub unit: Unit,
    #[serde(with = "stored")]
    pub state_value: Value,
    /// `None` if it is not known.
    #[serde(with = "stored::optional")]
    pub real_value: Option<Value>,
    pub confidence: Confidence,
    pub from: Point,
    pub until: Option<Point>,
    /// From here on, something that left no trace may have ended it.
    pub unsure_from: Option<Point>,
}

impl Difference {
    pub fn holds_at(&self, point: Point) -> bool {
        self.from <= point && self.until.is_none_or(|until| point < until)
    }

    pub fn concerns(&self, address: &Address, attribute: &Path) -> bool {
        self.addresses.contains(address) && self.unit.path().is_none_or(|own| own.overlaps(attribute))
    }
}

/// One unit of one resource, in which the state or the configuration and reality still differ.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenValue {
    /// The address that the resource has today.
    pub address: Address,
    pub unit: Unit,
    /// What the state had when they parted.
    #[serde(with = "stored")]
    pub recorded: Value,
    /// `None` if it is not known.
    #[serde(with = "stored::optional")]
    pub real: Option<Value>,
    /// The state has a third value by now, so neither of the two is to be set again.
    pub is_outdated: bool,
    pub is_unread: bool,
    /// Whether the configuration sets the attribute, if a plan says.
    pub is_configured: Option<bool>,
}

/// What the state needs, apart from getting its losses back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undoing {
    pub time: Time,
    pub run_started: Time,
    pub actor: Option<String>,
    #[serde(flatten)]
    pub provenance: Provenance,
}

/// What a finding can be known by when the state is next diagnosed. `ids.rs` has the rules.
#[derive(Clone, Debug, Default)]
pub struct Aliases {
    /// The ids that it would get with other evidence.
    pub ids: Vec<String>,
    pub anchors: Vec<String>,
    /// Those of the findings that it stands in for. Their ids go on naming it, and it takes none of them.
    pub absorbed_anchors: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    #[serde(skip)]
    pub(super) aliases: Aliases,
    /// Like `acknowledgement`, it is filled in on reading.
    #[serde(skip)]
    pub state: StateName,
    pub kind: Kind,
    /// Of `managed-twice`: the state that had the object first.
    pub other_state_id: Option<String>,
    /// What that state calls the objects.
    pub other_addresses: Vec<Address>,
    pub severity: Severity,
    pub(super) raise: Option<Raise>,
    pub confidence: Confidence,
    pub status: FindingStatus,
    /// An instance, or the module or resource that holds several.
    pub address: Option<String>,
    /// Every instance that it covers.
    pub addresses: Vec<Address>,
    pub attribute: Option<Path>,
    pub side_effects: Vec<Path>,
    pub last_good: Option<VersionRef>,
    pub first_bad: Option<VersionRef>,
    pub resolved: Option<VersionRef>,
    pub began: Window,
    pub ended: Window,
    #[serde(with = "stored::optional")]
    pub state_value: Option<Value>,
    #[serde(with = "stored::optional")]
    pub real_value: Option<Value>,
    pub contrast: Option<Contrast>,
    /// The other resources whose ids are in its values, by id.
    pub owners: BTreeMap<String, Address>,
    pub caused_by: Option<String>,
    /// The ARN of the caller, where CloudTrail gives it.
    pub caused_by_principal: Option<String>,
    pub recorded_by: Option<String>,
    /// Of the run that caused it, if one did.
    pub provenance: Provenance,
    /// The apply that took back a change from outside.
    pub undone_by: Option<Undoing>,
    /// It may have lapsed.
    #[serde(skip)]
    pub acknowledgement: Option<Acknowledgement>,
    /// When tfhist first stored it. It is filled in on reading.
    #[serde(skip)]
    pub first_seen: Option<Time>,
    pub summary: Vec<Statement>,
    /// The timeline, oldest first.
    pub evidence: Vec<Moment>,
    pub would_settle: Option<Proof>,
    pub advice: Vec<Advice>,
    pub next: Option<NextQuestion>,
    /// Those that have not come back.
    pub losses: Vec<Loss>,
    pub remedy: Remedy,
    pub open_values: Vec<OpenValue>,
    pub differences: Vec<Difference>,
    /// The numbers of the divergences that it tells of.
    pub(super) divergences: Vec<usize>,
}

impl Finding {
    pub(super) fn say(&mut self, statement: Statement) {
        self.summary.push(statement);
    }

    pub(super) fn tell(&mut self, moment: Moment) {
        self.evidence.push(moment);
    }

    /// The instance whose values it tells.
    pub fn main_address(&self) -> Option<&Address> {
        self.addresses.iter().find(|own| Some(own.as_str()) == self.address.as_deref())
    }

    /// As much of its attribute as some version holds.
    pub fn traced_attribute(&self) -> Option<&Path> {
        if let Some(NextQuestion::Trace(_, attribute)) = &self.next { attribute.as_ref() } else { None }
    }

    pub fn has_moment(&self, label: Label) -> bool {
        self.evidence.iter().any(|moment| moment.label == label)
    }

    /// Whether it is about several resources, and has the values and the evidence of only one.
    pub fn is_told_by_one(&self) -> bool {
        self.addresses.len() > 1
            && self.summary.iter().any(|statement| matches!(statement, Statement::OtherResources(_)))
    }

    /// Takes over what another finding would have told.
    pub(super) fn absorb(&mut self, mut other: Self) {
        self.aliases.ids.push(other.id);
        self.aliases.anchors.append(&mut other.aliases.anchors);
        self.differences.append(&mut other.differences);
        self.divergences.append(&mut other.divergences);
    }

    pub(super) fn blame_nobody(&mut self) {
        (self.caused_by, self.caused_by_principal, self.provenance) = (None, None, Provenance::default());
    }

    pub(super) fn blame_run(&mut self, run: &Run) {
        (self.caused_by, self.provenance) = (run.actor().map(str::to_owned), run.provenance.clone());
    }

    pub(super) fn put_moments_in_order(&mut self) {
        self.evidence.order_by_key(|moment| moment.point);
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

    /// When it had begun, as far as that is known.
    pub fn time(&self) -> Option<Time> {
        self.began.latest.or(self.began.earliest)
    }

    /// An acknowledgement ends only if the severity rises, and not for a rule about harm that came after it.
    pub fn is_acknowledged(&self) -> bool {
        let Some(given) = &self.acknowledgement else { return false };
        let later_raise = self.raise.filter(|raise| raise.edition > given.harm_edition);
        given.severity.parse().is_ok_and(|then: Severity| later_raise.map_or(self.severity, |raise| raise.from) <= then)
    }

    /// For a `[[severity]]` rule.
    pub(super) fn regrade(&mut self, severity: Severity) {
        if severity != self.severity {
            (self.severity, self.raise) = (severity, None);
            self.say(Statement::SeverityByConfig);
        }
    }

    pub fn standing(&self) -> Standing {
        match self.status {
            FindingStatus::Resolved => Standing::Resolved,
            _ if self.is_acknowledged() => Standing::Acknowledged,
            _ if self.confidence == Confidence::Possible => Standing::Possible,
            FindingStatus::Unknown => Standing::Unknown,
            FindingStatus::Open => Standing::Open,
        }
    }

    /// Whether `tfhist recover` has more to say of it than its advice does.
    pub fn can_be_recovered(&self) -> bool {
        let is_about_a_value =
            matches!(self.kind, Kind::FailedApply | Kind::OutOfBand | Kind::Unpersisted | Kind::LostUpdate);
        let is_accident =
            matches!(self.kind, Kind::SelfDeleted | Kind::Conflict | Kind::StaleReference | Kind::StaleLock);
        let has_a_way = is_accident || !self.losses.is_empty() || self.remedy != Remedy::Nothing;
        self.status != FindingStatus::Resolved && (has_a_way || (is_about_a_value && !self.addresses.is_empty()))
    }

    /// Whether a refresh would neither show nor correct what is wrong.
    pub fn has_only_unread_values(&self) -> bool {
        !self.open_values.is_empty() && self.open_values.iter().all(|open| open.is_unread)
    }

    /// Whether `--fail-on` counts it.
    pub fn needs_attention(&self) -> bool {
        self.standing() <= Standing::Unknown
    }

    /// Sorts what needs attention first, and within that the most severe.
    pub fn urgency(&self) -> impl Ord + use<> {
        let is_settled = self.status == FindingStatus::Resolved || self.is_acknowledged();
        (
            self.kind != Kind::Mismatch,
            self.confidence == Confidence::Possible,
            is_settled,
            std::cmp::Reverse(self.severity),
        )
    }

    pub fn overlaps(&self, period: Period) -> bool {
        period.overlaps(self.span().earliest, self.span().latest)
    }

    pub(super) fn span(&self) -> Window {
        Window { earliest: self.began.earliest.or(self.began.latest), latest: self.ended.latest }
    }

    pub fn concerns(&self, attribute: &Path) -> bool {
        let of_others = self.differences.iter().filter_map(|difference| difference.unit.path());
        let mut paths = self.attribute.iter().chain(&self.side_effects).chain(of_others);
        self.attribute.is_none() || paths.any(|path| path.overlaps(attribute))
    }
}

/// A state's findings, and which of them tells of each divergence.
pub(super) struct Tellers<'a> {
    pub findings: &'a [Finding],
    by_divergence: HashMap<usize, &'a Finding>,
}

impl<'a> Tellers<'a> {
    pub fn new(findings: &'a [Finding]) -> Self {
        let pairs =
            findings.iter().flat_map(|finding| finding.divergences.iter().map(move |number| (*number, finding)));
        Self { findings, by_divergence: pairs.collect() }
    }

    pub fn teller_of(&self, found: &Divergence) -> Option<&'a Finding> {
        self.by_divergence.get(&found.number).copied()
    }

    pub fn id_of(&self, found: &Divergence) -> Option<String> {
        self.teller_of(found).map(|finding| finding.id.clone())
    }
}
