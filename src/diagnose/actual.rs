//! Compares an attribute's history with the value that the user says it really has.

use anyhow::Result;
use serde::Serialize;

use super::case::{Case, with_case};
use super::diagnosis::Diagnosis;
use super::finding::{Finding, Kind, Severity, VersionRef};
use crate::correlate::Position;
use crate::diff::Edit;
use crate::history::History;
use crate::terraform::{Address, Path, Value};
use crate::text::{count, named_enum, some_of};
use crate::time::Window;
use crate::timeline::{Cause, Confidence, Divergence};

named_enum!(Verdict { Agrees = "agrees", Diverged = "diverged", NeverHeld = "never-held" });

#[derive(Serialize)]
pub struct Actual {
    pub verdict: Verdict,
    pub summary: String,
    /// The version that gave the attribute the value that it has now.
    #[serde(rename = "last_written_version_id")]
    pub last_written: VersionRef,
    #[serde(rename = "last_good_version_id")]
    pub last_good: Option<VersionRef>,
    #[serde(rename = "first_bad_version_id")]
    pub first_bad: Option<VersionRef>,
}

/// A value that the attribute has had, and the version that brought it.
struct Held {
    since: Position,
    value: Option<Value>,
}

struct Question<'a> {
    case: &'a Case<'a>,
    address: &'a Address,
    path: &'a Path,
    typed: &'a str,
    /// Oldest first, and never empty.
    values: Vec<Held>,
}

/// Adds a finding unless the state agrees. `newest` is the version to compare with, and holds `address`.
pub fn compare_with_actual(
    history: &History,
    diagnosis: &mut Diagnosis,
    address: &Address,
    path: &Path,
    typed: &str,
    newest: Position,
) -> Result<Actual> {
    let objects: Vec<_> = history.object_at(address)?.into_iter().collect();
    let (changes, stays) = history.trace(&objects, path, true)?;
    let (actual, finding) = with_case(history, &diagnosis.runs, |case| {
        let mut values = Vec::new();
        for since in changes.iter().map(|changed| Position(changed.at)).filter(|at| *at <= newest) {
            let mut addresses =
                stays.iter().filter(|stay| stay.span.contains(&since.0)).map(|stay| &stay.object.address);
            values.push(Held { since, value: addresses.find_map(|address| case.recorded.value(address, path, since)) });
        }
        values.dedup_by(|later, earlier| case.same(&later.value, &earlier.value));
        if values.is_empty() {
            values.push(Held { since: newest, value: None });
        }
        Question { case, address, path, typed, values }.answer()
    })?;
    diagnosis.findings.extend(finding);
    Ok(actual)
}

impl Question<'_> {
    fn answer(&self) -> (Actual, Option<Finding>) {
        let last_written = self.case.version(self.current().since);
        let last_agreed = self.values.iter().rposition(|held| self.agrees(&held.value));
        let (verdict, mut finding) = match last_agreed {
            Some(index) if index + 1 == self.values.len() => {
                let given = self.given_in_words(&self.current().value);
                let summary = format!(
                    "The state agrees: it has held {given} since version {}.",
                    self.write(self.current().since)
                );
                return (
                    Actual { verdict: Verdict::Agrees, summary, last_written, last_good: None, first_bad: None },
                    None,
                );
            }
            Some(index) => (Verdict::Diverged, self.diverged(index)),
            None => (Verdict::NeverHeld, self.never_held()),
        };
        finding.put_moments_in_order();
        let Finding { summary, last_good, first_bad, .. } = finding.clone();
        (Actual { verdict, summary, last_written, last_good, first_bad }, Some(finding))
    }

    fn current(&self) -> &Held {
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

    fn given_in_words(&self, real: &Option<Value>) -> String {
        if self.is_secret() { "the value given".into() } else { self.case.show(real, self.address) }
    }

    fn write(&self, at: Position) -> String {
        format!("{} ({})", self.case.short_id(at), self.case.written(at))
    }

    fn mismatch(&self, first_bad: Position, real: Option<Value>) -> Finding {
        let (case, current) = (self.case, self.current());
        let mut finding = case.finding(Kind::Mismatch, Severity::Medium, Confidence::Likely, first_bad);
        let edit = Edit { path: self.path.clone(), before: current.value.clone(), after: real.clone(), noise: false };
        case.about_edits(&mut finding, self.address, &[&edit], current.since);
        finding.state_value = current.value.clone();
        finding.real_value = real;
        finding.blame_nobody();
        finding.began = Window { earliest: Some(case.versions[first_bad].time), latest: None };
        finding.would_settle = Some(case.trail_command(self.address, current.since, finding.began));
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
        let caveat = if holes > 0 {
            format!(" that can be seen; the history has {}", count(holes, "hole"))
        } else {
            String::new()
        };
        let (given, now) = (self.given_in_words(&finding.real_value), case.show(&current.value, self.address));
        let cause = self.cause_by_timeline(&mut finding);
        let cause =
            cause.unwrap_or("If the value given is right, reality changed without any version recording it.".into());
        finding.summary = format!(
            "The state never held {given} in any version{caveat}. It has said {now} since it was last written, in version {}. {cause}",
            self.write(current.since)
        );
        if self.values.len() > 1 {
            let others = self.values.iter().rev().skip(1).map(|held| case.show(&held.value, self.address));
            finding.advice = Some(format!("Check the spelling. Before that, it held {}.", some_of(others, 4)));
        }
        finding.tell(case.at_write("written", current.since, &now));
        finding
    }

    /// `last_agreed` is the index of the last value that agrees.
    fn diverged(&self, last_agreed: usize) -> Finding {
        let (case, current, bad) = (self.case, self.current(), &self.values[last_agreed + 1]);
        let mut finding = self.mismatch(bad.since, self.values[last_agreed].value.clone());
        let given = self.given_in_words(&finding.real_value);
        let chronicle = case.timelines.chronicle_of(self.address, bad.since);
        let was_real = chronicle.is_some_and(|chronicle| {
            chronicle.shows_real_change(self.path, case.runs.index_of(bad.since), case.recorded.previous(bad.since))
        });
        let cause = match self.cause_by_timeline(&mut finding) {
            Some(cause) => cause,
            None if was_real => "The evidence shows that the change succeeded, so reality went back later, and no version has recorded that.".into(),
            None => "Either that change never took effect, or it was undone later outside Terraform.".into(),
        };
        let good = finding.last_good.as_ref().map(|good| good.short.clone()).unwrap_or_default();
        let bad_value = case.show(&bad.value, self.address);
        finding.summary = format!(
            "The last version that held {given} is {good}. The next, {}, recorded {bad_value}. {cause}",
            self.write(bad.since)
        );
        for pair in self.values[..=last_agreed].windows(2).filter(|pair| self.agrees(&pair[0].value)) {
            let note = format!("left {given} for {}, and came back later", case.show(&pair[1].value, self.address));
            finding.tell(case.at_write("earlier", pair[1].since, &note));
        }
        case.tell_last_good(&mut finding, given);
        finding.tell(case.at_write("diverged", bad.since, &bad_value));
        if current.since != bad.since {
            finding.tell(case.at_write("now", current.since, &case.show(&current.value, self.address)));
        }
        finding
    }

    /// What the attribute's timeline says, if it too ends with the value given being the real one.
    fn cause_by_timeline(&self, finding: &mut Finding) -> Option<String> {
        let chronicle = self.case.timelines.chronicle_of(self.address, self.current().since)?;
        let is_it = |found: &&Divergence| {
            found.unit.path() == Some(self.path)
                && found.ended_by.is_none()
                && found.real_value.is_some()
                && self.agrees(&found.real_value)
        };
        let found = chronicle.divergences.iter().rfind(is_it)?;
        let (label, note, cause) = match (found.cause, found.event()) {
            (Cause::Outside, Some(event)) => {
                ("changed", "", format!("CloudTrail shows that {} set the value given.", event.caller()))
            }
            (Cause::Outside | Cause::Reverted, _) => {
                ("observed", "a refresh read it", "A refresh read the value given too.".into())
            }
            (Cause::FailedApply, _) => {
                ("failed", "the update failed", "The evidence shows that this update failed.".into())
            }
            (Cause::Unpersisted, _) => {
                ("applied", "the update", "An apply set the value given, and the state did not follow.".into())
            }
        };
        finding.tell(self.case.at_fact(label, found.origin(), note));
        if found.call.is_some() {
            finding.would_settle = None;
        }
        Some(cause)
    }
}
