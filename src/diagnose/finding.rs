//! What a detector reports.

use serde::Serialize;

use crate::store::Acknowledgement;
use crate::terraform::{Address, Path, Value};
use crate::text::named_enum;
use crate::time::{Period, Time};

named_enum!(Kind {
    StateDeleted = "state-deleted",
    LineageChange = "lineage-change",
    Rollback = "rollback",
    LostUpdate = "lost-update",
    MassRemoval = "mass-removal",
    PartialApply = "partial-apply",
    FailedApply = "failed-apply",
    PerpetualDiff = "perpetual-diff",
    Unpersisted = "unpersisted",
    Flapping = "flapping",
    OutOfBand = "out-of-band",
    Reverted = "reverted",
    /// The state differs from the value given with `--actual`, for a reason that no detector found.
    Mismatch = "mismatch",
});
named_enum!(Severity { Low = "low", Medium = "medium", High = "high" });
named_enum!(Confidence { Possible = "possible", Likely = "likely", Confirmed = "confirmed" });
named_enum!(FindingStatus { Open = "open", Unknown = "unknown", Resolved = "resolved" });

/// When something happened, as closely as it is known.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Window {
    pub earliest: Option<Time>,
    pub latest: Option<Time>,
}

impl Window {
    pub fn at(time: Time) -> Self {
        Self::between(time, time)
    }

    pub fn between(earliest: Time, latest: Time) -> Self {
        Self { earliest: Some(earliest.min(latest)), latest: Some(latest) }
    }
}

/// Serialises as the version's id.
#[derive(Clone, Debug, Serialize)]
#[serde(into = "String")]
pub struct VersionRef {
    pub at: usize,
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
#[derive(Clone, Debug, Default, Serialize)]
pub struct Moment {
    #[serde(rename = "type", serialize_with = "hyphenated")]
    pub label: &'static str,
    pub time: Time,
    #[serde(rename = "version_id")]
    pub version: Option<VersionRef>,
    pub note: String,
    /// A file and line, or a CloudTrail event's id.
    pub source: Option<String>,
    /// Orders moments that share a second.
    #[serde(skip)]
    pub order: (Option<usize>, bool),
}

fn hyphenated<S: serde::Serializer>(label: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&label.replace(' ', "-"))
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub id: String,
    pub state: String,
    pub state_id: String,
    pub kind: Kind,
    pub severity: Severity,
    pub confidence: Confidence,
    pub status: FindingStatus,
    /// An instance, or the module or resource that holds several.
    pub address: Option<String>,
    /// The instances that it is about, where `address` cannot say.
    #[serde(skip)]
    pub members: Vec<Address>,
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
    pub recorded_by: Option<String>,
    pub acknowledged: bool,
    pub acknowledgement: Option<Acknowledgement>,
    pub summary: String,
    /// The timeline, oldest first.
    pub evidence: Vec<Moment>,
    /// A command whose output would raise or dismiss it.
    pub would_settle: Option<String>,
    /// What to do about it, in words.
    pub advice: Option<String>,
    /// A tfhist command that shows more.
    pub next: Option<String>,
}

impl Finding {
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
