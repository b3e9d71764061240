//! Compares an attribute's history with the value that the user says it really has.

use anyhow::Result;
use serde::Serialize;

use super::Diagnosis;
use super::case::{Case, with_case};
use super::finding::{Confidence, Finding, FindingStatus, Kind, Severity, VersionRef, Window};
use crate::diff::Edit;
use crate::history::History;
use crate::terraform::{Address, Path, Value};
use crate::text::{count, named_enum, some_of};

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

/// Adds a finding unless the state agrees. `newest` is the version to compare with, and holds `address`.
pub fn compare_with_actual(
    history: &History,
    diagnosis: &mut Diagnosis,
    address: &Address,
    path: &Path,
    typed: &str,
    newest: usize,
) -> Result<Actual> {
    let objects: Vec<_> = history.object_at(address)?.into_iter().collect();
    let (entries, stays) = history.trace(&objects, path, true)?;
    let (actual, finding) = with_case(history, &diagnosis.runs, |case| {
        let value_at = |at: usize| {
            let mut addresses = stays.iter().filter(|stay| stay.span.contains(&at)).map(|stay| &stay.object.address);
            addresses.find_map(|address| case.recorded.value(address, path, at))
        };
        let mut values: Vec<(usize, Option<Value>)> =
            entries.iter().filter(|entry| entry.at <= newest).map(|entry| (entry.at, value_at(entry.at))).collect();
        values.dedup_by(|later, earlier| case.same(&later.1, &earlier.1));
        judge(case, address, path, typed, if values.is_empty() { vec![(newest, None)] } else { values })
    })?;
    diagnosis.findings.extend(finding);
    Ok(actual)
}

/// What was typed can be JSON, bare text, or a list's members joined by commas.
fn readings(typed: &str) -> Vec<Value> {
    let members = Value::List(typed.split(',').map(|member| member.trim().into()).collect());
    [typed.into(), members].into_iter().chain(serde_json::from_str(typed).ok()).collect()
}

/// `values` are those that the attribute has had, each with the version that brought it.
fn judge(
    case: &Case,
    address: &Address,
    path: &Path,
    typed: &str,
    values: Vec<(usize, Option<Value>)>,
) -> (Actual, Option<Finding>) {
    let agrees = |value: &Option<Value>| readings(typed).into_iter().any(|reading| case.same(value, &Some(reading)));
    let (written, current) = values[values.len() - 1].clone();
    let last_agreed = values.iter().rposition(|(_, value)| agrees(value));
    let is_secret = values.iter().any(|(_, value)| value.as_ref().is_some_and(Value::holds_secret));
    let as_typed = || match &current {
        Some(Value::String(_)) => Some(serde_json::from_str::<String>(typed).map_or(typed.into(), Value::String)),
        _ => readings(typed)
            .into_iter()
            .rev()
            .find(|reading| !matches!(reading, Value::List(_)) || matches!(current, Some(Value::List(_)))),
    };
    let real = last_agreed.map_or_else(|| as_typed().filter(|_| !is_secret), |index| values[index].1.clone());
    let given = if is_secret { "the value given".into() } else { case.show(&real, address) };
    let (now, last_written) = (case.show(&current, address), case.version(written));
    let write = |at: usize| format!("{} ({})", case.history.short_id(at), case.written(at));
    let holes =
        case.versions.iter().filter(|version| version.after_gap).count() + usize::from(case.history.starts_late());
    let Some((first_bad, bad_value)) = values.get(last_agreed.map_or(values.len() - 1, |index| index + 1)).cloned()
    else {
        let summary = format!("The state agrees: it has held {given} since version {}.", write(written));
        return (Actual { verdict: Verdict::Agrees, summary, last_written, last_good: None, first_bad: None }, None);
    };

    let verdict = |verdict, finding: Finding| {
        let Finding { summary, last_good, first_bad, .. } = finding.clone();
        (Actual { verdict, summary, last_written: last_written.clone(), last_good, first_bad }, Some(finding))
    };
    let mut finding = case.finding(Kind::Mismatch, Severity::Medium, Confidence::Likely, first_bad);
    let edit = Edit { path: path.clone(), before: current.clone(), after: real.clone(), noise: false };
    case.about_edits(&mut finding, address, &[&edit], written);
    (finding.state_value, finding.real_value, finding.caused_by, finding.status) =
        (current, real, None, FindingStatus::Open);
    finding.began = Window { earliest: Some(case.versions[first_bad].time), latest: None };
    finding.would_settle = Some(case.trail_command(address, written, case.versions[first_bad].time, None));
    if last_agreed.is_none() {
        (finding.last_good, finding.first_bad) = (None, None);
        let caveat = if holes > 0 {
            format!(" that can be seen; the history has {}", count(holes, "hole"))
        } else {
            String::new()
        };
        finding.summary = format!(
            "The state never held {given} in any version{caveat}. It has said {now} since it was last written, in version {}. \
             If the value given is right, reality changed without any version recording it.",
            write(written)
        );
        let others = values.iter().rev().skip(1).map(|(_, value)| case.show(value, address));
        finding.advice =
            (values.len() > 1).then(|| format!("Check the spelling. Before that, it held {}.", some_of(others, 4)));
        finding.tell(case.at_write("written", written, &now));
        return verdict(Verdict::NeverHeld, finding);
    }
    let (bad, good) =
        (case.show(&bad_value, address), finding.last_good.clone().map(|good| good.short).unwrap_or_default());
    let cause = match case.was_applied(address, first_bad) {
        true => {
            "Its log shows that the change succeeded, so reality went back later, and no version has recorded that."
        }
        false => "Either that change never took effect, or it was undone later outside Terraform.",
    };
    finding.summary = format!(
        "The last version that held {given} is {good}. The next, {}, recorded {bad}. {cause}",
        write(first_bad)
    );
    for pair in values.windows(2).filter(|pair| agrees(&pair[0].1) && pair[1].0 < first_bad) {
        finding.tell(case.at_write(
            "earlier",
            pair[1].0,
            &format!("left {given} for {}, and came back later", case.show(&pair[1].1, address)),
        ));
    }
    case.tell_last_good(&mut finding, given);
    finding.tell(case.at_write("diverged", first_bad, &bad));
    finding.evidence.extend((written != first_bad).then(|| case.at_write("now", written, &now)));
    verdict(Verdict::Diverged, finding)
}
