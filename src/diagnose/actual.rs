//! Compares an attribute's history with the value that the user says it really has.

use anyhow::Result;

use super::case::{Case, with_case};
use super::finding::{Finding, Severity};
use super::moment::{Label, Note, Progress, VersionRef};
use super::statement::{Advice, Contrast, Kind, Statement, Writing};
use crate::diff::Edit;
use crate::evidence::{Call, Delta, Piece, PieceKind, Shown, Verb};
use crate::history::History;
use crate::store::{Position, StoredPiece};
use crate::terraform::value_json::Exact;
use crate::terraform::{Address, Map, Path, PathStep, Value};
use crate::text::named_enum;
use crate::time::{Time, Window};
use crate::timeline::{Cause, Confidence, Divergence, Doubt};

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
    let runs = history.runs_with(as_reading(history, address, path, typed, newest)?)?;
    with_case(history, &runs, None, |case| {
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

/// What was typed can be bare text, a list's members joined by commas, or JSON.
fn meanings(typed: &str) -> Vec<Value> {
    let members = Value::List(typed.split(',').map(|member| member.trim().into()).collect());
    [typed.into(), members].into_iter().chain(serde_json::from_str(typed).ok()).collect()
}

/// What was typed, in the type that the state has.
fn in_type_of(typed: &str, held: Option<&Value>) -> Option<Value> {
    let is_list = |value: &Value| matches!(value, Value::List(_));
    match held {
        Some(Value::String(_)) => Some(serde_json::from_str(typed).map_or(typed.into(), Value::String)),
        _ => meanings(typed).into_iter().rfind(|meaning| !is_list(meaning) || held.is_some_and(is_list)),
    }
}

/// The given value as a refresh that read it just before the next version, or now. The sweep then says where it came from.
fn as_reading(history: &History, address: &Address, path: &Path, typed: &str, newest: Position) -> Result<StoredPiece> {
    let before = history.instance_at(address, newest)?.unwrap_or_default().attributes.clone();
    let held = before.at(&path.0);
    let real = in_type_of(typed, held.as_ref()).filter(|_| !held.as_ref().is_some_and(Value::holds_secret));
    let mut piece = Piece::new(PieceKind::Plan);
    if let Some(after) = real.and_then(|real| with_value_at(&before, &path.0, real)) {
        piece.drift.push(Delta {
            shown: Shown::Everything,
            before,
            after,
            ..Delta::new(address.clone(), Verb::Update, None)
        });
    }
    let header = &history.versions[newest].header;
    piece.base = header.serial.zip(header.lineage.clone());
    let time = history.versions.get(newest.next().0).map_or(Time::now(), |next| next.time - 1);
    Ok(StoredPiece::unstored("--actual", time.max(history.versions[newest].time), piece))
}

/// `None` if the path leads into a list's missing member, or into a document.
fn with_value_at(whole: &Value, steps: &[PathStep], value: Value) -> Option<Value> {
    Some(match (steps.split_first(), whole) {
        (None, _) => value,
        (Some((PathStep::Key(key), rest)), Value::Map(_) | Value::Null) => {
            let mut map: Map = whole.entries().map(|(key, value)| (key.clone(), value.clone())).collect();
            map.insert(key, with_value_at(whole.get(key).unwrap_or(&Value::Null), rest, value)?);
            Value::Map(map)
        }
        (Some((PathStep::Index(index), rest)), Value::List(list)) => {
            let mut members = list.to_vec();
            members[*index] = with_value_at(members.get(*index)?, rest, value)?;
            Value::List(members.into_iter().collect())
        }
        _ => return None,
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

    fn agrees(&self, value: &Option<Value>) -> bool {
        meanings(self.typed).into_iter().any(|meaning| self.case.same(value, &Some(meaning)))
    }

    fn is_secret(&self) -> bool {
        self.values.iter().any(|held| held.value.as_ref().is_some_and(Value::holds_secret))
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
        let mut finding =
            self.mismatch(current.since, in_type_of(self.typed, current.value.as_ref()).filter(|_| !self.is_secret()));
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
        let recorded = Exact(bad.value.clone().unwrap_or_default());
        finding.say(Statement::LastHeld { next: case.short_id(bad.since), writing: case.writing(bad.since), recorded });
        let cause = self.cause_by_timeline(&mut finding);
        finding.say(
            cause.unwrap_or(
                if self
                    .read()
                    .is_some_and(|found| found.cause == Cause::Outside && found.doubt != Some(Doubt::MayBeFailure))
                {
                    Statement::WentBackUnrecorded
                } else {
                    Statement::FailedOrUndone
                },
            ),
        );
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

    /// The divergence that the given value opened or bore out.
    fn read(&self) -> Option<&Divergence> {
        let given = self.case.runs.of_unstored_plan()?;
        let chronicle = self.case.timelines.chronicle_of(self.address, self.current().since)?;
        chronicle.divergences.iter().rfind(|found| found.readings.iter().any(|reading| reading.slot.run == given))
    }

    /// What the evidence says of it, if anything but the given value shows it.
    fn cause_by_timeline(&self, finding: &mut Finding) -> Option<Statement> {
        let given = self.case.runs.of_unstored_plan();
        let found = self.read().filter(|found| found.call.is_some() || Some(found.origin().slot.run) != given)?;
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
