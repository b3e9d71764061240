//! Compares an attribute's history with the value that the user says it really has.

use anyhow::Result;

use super::case::{Case, with_case};
use super::finding::{Finding, Severity};
use super::moment::{Label, Note, Progress, VersionRef};
use super::statement::{Advice, Contrast, Kind, Statement, Writing};
use crate::diff::Edit;
use crate::evidence::{Call, Verb};
use crate::history::History;
use crate::store::Position;
use crate::terraform::value_json::Exact;
use crate::terraform::{Address, Path, Value};
use crate::text::named_enum;
use crate::time::Window;
use crate::timeline::{Cause, Confidence, Divergence};

named_enum!(ActualVerdict { Agrees = "agrees", Diverged = "diverged", NeverHeld = "never-held" });

pub struct Actual {
    pub verdict: ActualVerdict,
    /// The version that gave the attribute the value that it has now.
    pub last_written: VersionRef,
    pub writing: Writing,
    /// `None` for a secret.
    pub value: Option<Value>,
    /// `None` if the state agrees.
    pub mismatch: Option<Finding>,
}

/// A value that the attribute has had, and the version that brought it.
struct HeldValue {
    since: Position,
    value: Option<Value>,
}

struct GivenValue<'a> {
    case: &'a Case<'a>,
    address: &'a Address,
    path: &'a Path,
    typed: &'a str,
    /// Oldest first, and never empty.
    values: Vec<HeldValue>,
}

/// `newest` is the version to compare with, and holds `address`.
pub fn compare_with_actual(
    history: &History,
    address: &Address,
    path: &Path,
    typed: &str,
    newest: Position,
) -> Result<Actual> {
    let objects: Vec<_> = history.object_at(address)?.into_iter().collect();
    let (changes, stays) = history.trace(&objects, path, true)?;
    with_case(history, &history.runs()?, None, |case| {
        let mut values = Vec::new();
        for since in changes.iter().map(|changed| changed.at).filter(|at| *at <= newest) {
            let mut addresses = stays.iter().filter(|stay| stay.span.contains(since)).map(|stay| &stay.object.address);
            values.push(HeldValue {
                since,
                value: addresses.find_map(|address| case.recorded.value(address, path, since)),
            });
        }
        values.dedup_by(|later, earlier| case.same(&later.value, &earlier.value));
        if values.is_empty() {
            values.push(HeldValue { since: newest, value: None });
        }
        GivenValue { case, address, path, typed, values }.answer()
    })
}

impl GivenValue<'_> {
    fn answer(&self) -> Actual {
        let current = self.current();
        let (verdict, mut mismatch) = match self.values.iter().rposition(|held| self.agrees(&held.value)) {
            Some(index) if index + 1 == self.values.len() => (ActualVerdict::Agrees, None),
            Some(index) => (ActualVerdict::Diverged, Some(self.diverged(index))),
            None => (ActualVerdict::NeverHeld, Some(self.never_held())),
        };
        if let Some(finding) = &mut mismatch {
            finding.put_moments_in_order();
            self.case.name_owners(finding);
        }
        let value = (!self.is_secret()).then(|| current.value.clone().unwrap_or_default());
        Actual {
            verdict,
            last_written: self.case.version(current.since),
            writing: self.case.writing(current.since),
            value,
            mismatch,
        }
    }

    fn current(&self) -> &HeldValue {
        &self.values[self.values.len() - 1]
    }

    /// What was typed can be bare text, a list's members joined by commas, or JSON.
    fn meanings(&self) -> Vec<Value> {
        let members = Value::List(self.typed.split(',').map(|member| member.trim().into()).collect());
        [self.typed.into(), members].into_iter().chain(serde_json::from_str(self.typed).ok()).collect()
    }

    fn agrees(&self, value: &Option<Value>) -> bool {
        self.meanings().into_iter().any(|meaning| self.case.same(value, &Some(meaning)))
    }

    fn is_secret(&self) -> bool {
        self.values.iter().any(|held| held.value.as_ref().is_some_and(Value::holds_secret))
    }

    /// What was typed, in the type that the state has.
    fn as_typed(&self) -> Option<Value> {
        let is_list = |value: &Value| matches!(value, Value::List(_));
        match &self.current().value {
            _ if self.is_secret() => None,
            Some(Value::String(_)) => Some(serde_json::from_str(self.typed).map_or(self.typed.into(), Value::String)),
            current => {
                self.meanings().into_iter().rfind(|meaning| !is_list(meaning) || current.as_ref().is_some_and(is_list))
            }
        }
    }

    fn mismatch(&self, first_bad: Position, real: Option<Value>) -> Finding {
        let (case, current) = (self.case, self.current());
        let mut finding = case.finding(Kind::Mismatch, Severity::Medium, Confidence::Likely, first_bad);
        let edit = Edit { path: self.path.clone(), before: current.value.clone(), after: real.clone(), noise: false };
        case.about_edits(&mut finding, self.address, &[&edit], current.since);
        finding.state_value = current.value.clone();
        let given = (!self.is_secret()).then(|| real.clone().unwrap_or_default());
        finding.contrast = Some(Contrast::Values { state: current.value.clone().unwrap_or_default(), real: given });
        finding.real_value = real;
        finding.blame_nobody();
        finding.began = Window { earliest: Some(case.versions[first_bad].time), latest: None };
        finding.would_settle = Some(case.calls_about(self.address, current.since, finding.began));
        finding
    }

    fn never_held(&self) -> Finding {
        let (case, current) = (self.case, self.current());
        let mut finding = self.mismatch(current.since, self.as_typed());
        finding.last_good = None;
        finding.first_bad = None;
        let mut holes = case.versions.iter().filter(|version| version.after_gap).count();
        if case.history.starts_late() {
            holes += 1;
        }
        finding.say(Statement::NeverHeld {
            holes,
            since: case.short_id(current.since),
            writing: case.writing(current.since),
        });
        let cause = self.cause_by_timeline(&mut finding);
        finding.say(cause.unwrap_or(Statement::NoVersionRecordedIt));
        if self.values.len() > 1 {
            let others = self.values.iter().rev().skip(1).map(|held| Exact(held.value.clone().unwrap_or_default()));
            finding.advice.push(Advice::CheckSpelling(others.collect()));
        }
        finding.tell(case.at_write(Label::Written, current.since, Note::StateValue));
        finding
    }

    /// `last_agreed` is the index of the last value that agrees.
    fn diverged(&self, last_agreed: usize) -> Finding {
        let (case, current, bad) = (self.case, self.current(), &self.values[last_agreed + 1]);
        let mut finding = self.mismatch(bad.since, self.values[last_agreed].value.clone());
        let chronicle = case.timelines.chronicle_of(self.address, bad.since);
        let was_real = chronicle.is_some_and(|chronicle| {
            chronicle.shows_real_change(self.path, case.runs.index_of(bad.since), case.recorded.previous(bad.since))
        });
        let recorded = Exact(bad.value.clone().unwrap_or_default());
        finding.say(Statement::LastHeld { next: case.short_id(bad.since), writing: case.writing(bad.since), recorded });
        let cause = self.cause_by_timeline(&mut finding);
        finding.say(cause.unwrap_or(if was_real { Statement::WentBackUnrecorded } else { Statement::FailedOrUndone }));
        for pair in self.values[..=last_agreed].windows(2).filter(|pair| self.agrees(&pair[0].value)) {
            let note = Note::LeftFor(Exact(pair[1].value.clone().unwrap_or_default()));
            finding.tell(case.at_write(Label::Earlier, pair[1].since, note));
        }
        case.tell_last_good(&mut finding, Note::RealValue);
        finding.tell(case.at_write(Label::Diverged, bad.since, Note::value(bad.value.clone())));
        if current.since != bad.since {
            finding.tell(case.at_write(Label::Now, current.since, Note::StateValue));
        }
        finding
    }

    /// What the attribute's timeline says, if it too ends with the value given being the real one.
    fn cause_by_timeline(&self, finding: &mut Finding) -> Option<Statement> {
        let chronicle = self.case.timelines.chronicle_of(self.address, self.current().since)?;
        let is_it = |found: &&Divergence| {
            found.unit.path() == Some(self.path)
                && found.ended_by.is_none()
                && found.real_value.is_some()
                && self.agrees(&found.real_value)
        };
        let found = chronicle.divergences.iter().rfind(is_it)?;
        let (label, note) = match found.cause {
            Cause::Outside if found.call.is_some() => (Label::Changed, Note::ReadRealValue),
            Cause::Outside | Cause::Reverted => (Label::Observed, Note::ReadRealValue),
            Cause::FailedApply => (Label::Failed, Note::Step(Verb::Update, Progress::Failed)),
            Cause::Unpersisted => (Label::Applied, Note::Step(Verb::Update, Progress::Succeeded)),
        };
        finding.tell(self.case.at_fact(label, found.origin(), note));
        if found.call.is_some() {
            finding.would_settle = None;
        }
        Some(Statement::BorneOut(found.cause, found.event().map(|event| Call::from(&**event))))
    }
}
