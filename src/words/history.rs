//! Versions, runs and what the evidence saw of a resource, and the rows of a trace.

use std::collections::BTreeSet;

use super::notation::{arrow, short};
use super::phrases::{ago, by, wiped};
use super::story::title;
use super::values::given_part;
use crate::diagnose::{Difference, Finding, FindingStatus, Kind, Overview, Standing};
use crate::diff::Action;
use crate::evidence::{Agent, Call, StepResult};
use crate::history::{Sighting, TraceEvent};
use crate::query::{InstanceWrite, StateStatus, TraceEntry, TraceRow, TraceTally, Traced, Transfer};
use crate::sentence::{Text, text};
use crate::store::{ActorBasis, ChangeCause, Position, Status};
use crate::text::{count, some_of};
use crate::time::Time;
use crate::timeline::Confidence;

const NAMES: usize = 5;

/// For a comparison of several versions.
pub fn sum_of_versions(writers: &[Option<&str>]) -> String {
    let known: BTreeSet<&str> = writers.iter().flatten().copied().collect();
    let unknown = writers.iter().filter(|writer| writer.is_none()).count();
    let by = match (known.is_empty(), unknown) {
        (true, _) => ", whose writers are unknown".to_owned(),
        (false, 0) => format!(", by {}", some_of(known, NAMES)),
        _ => format!(": {} by {}, and {unknown} by an unknown writer", writers.len() - unknown, some_of(known, NAMES)),
    };
    format!("This adds up the changes of {}{by}.", count(writers.len(), "version"))
}

/// What a plan, a log or a call says, without its values.
pub fn sighting_in_words(event: &TraceEvent) -> String {
    let error = error_of(event).map_or(String::new(), |error| format!(": {error}"));
    sighting_in_brief(event) + &error
}

/// The same without its error.
fn sighting_in_brief(event: &TraceEvent) -> String {
    match &event.what {
        Sighting::Drift => "drift".into(),
        Sighting::DriftWithoutValues => "the log notes drift, which may be noise: it gives no values".into(),
        Sighting::HiddenDrift => "the log notes drift in a value that it hides".into(),
        Sighting::Gone => "it no longer exists".into(),
        Sighting::Planned(verb) => verb.to_string(),
        Sighting::Step { verb, result: StepResult::Done, .. } if event.run_wrote.is_none() => {
            format!("{verb} succeeded; the run wrote no version")
        }
        Sighting::Step { verb, result: StepResult::Done, .. } => format!("{verb} succeeded"),
        Sighting::Step { verb, result, error } if error.is_some() || *result == StepResult::Errored => {
            format!("{verb} failed")
        }
        Sighting::Step { verb, .. } => format!("{verb} began, and the log ends before it does"),
        Sighting::Action { name, result } => invocation_in_words(name, *result),
        Sighting::Call(call) => {
            format!("{} {}{}", call.name, call.agent.means(), if call.error.is_some() { ", failed" } else { "" })
        }
    }
}

pub fn error_of(event: &TraceEvent) -> Option<&str> {
    match &event.what {
        Sighting::Step { result: StepResult::Done, .. } => None,
        Sighting::Step { error, .. } | Sighting::Call(Call { error, .. }) => error.as_deref(),
        _ => None,
    }
}

/// "version: 1.25 -> 1.26", if the event has values. `limit` is for each of them.
pub fn values_of_event(event: &TraceEvent, limit: usize) -> Option<String> {
    let path = event.attribute.as_ref()?;
    let values = match [&event.before, &event.after].map(|value| value.as_ref().map(given_part)) {
        _ if event.unknown => "(known after apply)".into(),
        [Some(before), Some(after)] => arrow(&before, &after, limit),
        [Some(before), None] => format!("{} -> unset", short(&before, limit)),
        [None, after] => after.map_or("unset".into(), |after| short(&after, limit)),
    };
    Some(format!("{path}: {values}"))
}

/// For a trace's table.
pub fn who_made(entry: &TraceEntry) -> String {
    let (name, is_by_credentials) = match &entry.content {
        Traced::Write(write) => {
            (entry.history.author(write.at), entry.history.versions[write.at].writer.basis == ActorBasis::Calls)
        }
        Traced::Event(event) => {
            (event.actor.as_deref(), event.call().is_some_and(|call| call.agent == Agent::Terraform))
        }
    };
    match name {
        Some(name) if is_by_credentials => format!("{name} (credentials)"),
        Some(name) => name.to_owned(),
        None => "unknown".into(),
    }
}

/// `real` is how the table shows the real value, if it has one.
pub fn what_happened(row: &TraceRow, real: Option<&str>) -> String {
    let event = match &row.main.content {
        Traced::Write(write) => {
            let history = &row.main.history;
            let name = history
                .own_serial(write.at)
                .map_or_else(|| history.short_id(write.at), |serial| format!("serial {serial}"));
            return format!("{} ({name})", what_was_written(row, write));
        }
        Traced::Event(event) => event,
    };
    match (&event.what, real) {
        (Sighting::Drift, Some(real)) => format!("a refresh read {real}"),
        (Sighting::Drift, None) => "a refresh found drift".into(),
        (Sighting::DriftWithoutValues, _) if row.is_wrong => "a refresh noted drift".into(),
        (Sighting::DriftWithoutValues, _) => "a refresh noted drift, which may be noise".into(),
        (Sighting::HiddenDrift, _) => "a refresh found drift in a hidden value".into(),
        (Sighting::Gone, _) => "a refresh did not find it".into(),
        (Sighting::Planned(verb), _) => format!("a plan proposed to {verb} it"),
        (Sighting::Step { verb, result: StepResult::Done, .. }, _) => match (row.was_wrong, row.is_wrong) {
            (true, false) => format!("{verb} made the state true again"),
            (false, true) => format!("{verb} succeeded, but not saved"),
            _ => format!("{verb} succeeded, state unchanged"),
        },
        (Sighting::Step { .. } | Sighting::Call(_) | Sighting::Action { .. }, _) => sighting_in_brief(event),
    }
}

fn what_was_written(row: &TraceRow, write: &InstanceWrite) -> String {
    if let Some(Transfer { is_arrival, other_state, other_address, .. }) = &write.transfer {
        return match (is_arrival, other_address) {
            (true, None) => format!("moved here from {other_state}"),
            (true, Some(address)) => format!("moved here from {other_state}, where it was {address}"),
            (false, None) => format!("left for {other_state}"),
            (false, Some(address)) => format!("left for {other_state}, as {address}"),
        };
    }
    if let Some(source) = &write.moved_from {
        return format!("moved from {source}");
    }
    let (history, cause) = (&row.main.history, write.explanation().cause);
    let is_inherited = history.is_edge(write.at) && (write.at != Position::FIRST || history.starts_late());
    let words = match cause {
        ChangeCause::Edited if write.has(Action::Create) => "added to the state",
        ChangeCause::Unknown if write.has(Action::Create) && is_inherited => "first seen",
        ChangeCause::Refreshed if write.has(Action::Create) && write.explanation().finding_id.is_some() => {
            "added to the state"
        }
        _ if write.has(Action::Create) => "created",
        ChangeCause::Applied if write.has(Action::Delete) => "destroyed",
        ChangeCause::Refreshed if write.has(Action::Delete) => "found gone, and dropped",
        ChangeCause::Edited | ChangeCause::Failed if write.has(Action::Delete) => "removed, not destroyed",
        _ if write.has(Action::Delete) => "left the state",
        _ if write.has(Action::Replace) => "replaced",
        _ if write.has(Action::Depose) => "left behind",
        ChangeCause::Applied => "applied",
        ChangeCause::Failed => "update failed, but saved",
        ChangeCause::Refreshed if row.was_wrong && !row.is_wrong && !row.was_changed_outside => "state corrected",
        ChangeCause::Refreshed => "only recorded",
        ChangeCause::Echo => "followed another resource",
        ChangeCause::Edited => "state edited",
        ChangeCause::Unknown => "changed in the state",
    };
    words.into()
}

/// When the state had the attribute wrong, by one finding. `spell` gives a time as the table above does.
pub fn span_of_finding(finding: &Finding, differences: &[&Difference], spell: impl Fn(Time) -> Text) -> Text {
    let name = format!("{} {}", finding.kind, finding.id);
    let Some(from) = differences.iter().map(|difference| difference.from.time).min() else {
        return format!("{}: {name}, {}.", title(finding), finding.standing()).into();
    };
    let ends: Option<Vec<Time>> = differences.iter().map(|difference| Some(difference.until?.time)).collect();
    let until = ends.and_then(|ends| ends.into_iter().max());
    let is_start_known = Some(from) != until;
    let (from, is_proven) = (spell(from), finding.confidence > Confidence::Possible);
    let was = if is_proven { "was" } else { "may have been" };
    let is_interrupted = differences.windows(2).any(|pair| pair[0].until.is_some_and(|end| end < pair[1].from));
    let mut sentence = match until {
        Some(until) if !is_start_known => {
            text!("The state {was} wrong until {until}: {name}.", was, until = spell(until), name)
        }
        Some(until) if is_interrupted => {
            text!(
                "The state {was} wrong at times from {from} to {until}: {name}.",
                was,
                from,
                until = spell(until),
                name
            )
        }
        Some(until) => {
            text!("The state {was} wrong from {from} to {until}: {name}.", was, from, until = spell(until), name)
        }
        None if is_proven && finding.status == FindingStatus::Open => {
            text!("The state has been wrong since {from}: {name}.", from, name)
        }
        None => text!("The state {was} wrong from {from}, and may still be: {name}.", was, from, name),
    };
    if until.is_some() && finding.status != FindingStatus::Resolved {
        sentence.then(match finding.standing() {
            Standing::Acknowledged => "That finding is acknowledged.",
            Standing::Open if finding.kind == Kind::OutOfBand => {
                "The change was recorded and not undone, so that finding is open."
            }
            _ => "That finding is not resolved.",
        });
    }
    sentence
}

/// What happened in all.
pub fn trace_in_sum(tally: &TraceTally) -> Text {
    let times = |number| if number == 1 { "once".into() } else { count(number, "time") };
    let versions = count(tally.versions, "version");
    let mut sum = Text::default();
    if !tally.unknown_in.is_empty() {
        sum.then(format!("Planned as \"known after apply\" {}.", times(tally.unknown_in.len())));
    }
    if !tally.changed_in.is_empty() {
        sum.then(format!(
            "Changed {} in {versions}: in {}.",
            times(tally.changed_in.len()),
            some_of(&tally.changed_in, NAMES)
        ));
    } else if !tally.has_writes {
        sum.then("The state has no change in that period.");
    } else if tally.removed_in.is_empty() {
        sum.then(format!("No value changed in the state, in {versions}."));
    }
    if !tally.removed_in.is_empty() {
        sum.then(format!("Removed from the state in {}.", some_of(&tally.removed_in, NAMES)));
    }
    if !tally.callers.is_empty() {
        let names = some_of(tally.callers.values().collect::<BTreeSet<_>>(), NAMES);
        sum.then(format!("CloudTrail shows {} outside Terraform, by {names}.", count(tally.callers.len(), "call")));
    }
    sum
}

/// What, apart from its findings, makes a state need attention.
pub fn troubles_of_state(state: &StateStatus) -> Vec<Text> {
    let (overview, mut troubles) = (&state.overview, Vec::new());
    match overview.status {
        None => troubles.push("It has no version.".into()),
        Some(Status::Ok) => {}
        Some(Status::Missing) => troubles.push("It is gone from its source.".into()),
        Some(status @ (Status::Deleted | Status::Empty)) => {
            troubles.push(format!("It has been {}.", wiped(status)).into())
        }
        Some(status) => {
            troubles.push(format!("Its newest version is {status}, so what it holds was not checked.").into())
        }
    }
    if let Some(lock) = &overview.lock {
        troubles.push(text!(
            "At the last ingest it was locked{by}, since {since}.",
            by = by(lock.actor.as_deref()),
            since = lock.since
        ));
    }
    if overview.is_under_way {
        troubles.push("An apply may still be going on. If it was stopped, the state is wrong now.".into());
    }
    if let Some(piece) = overview.unplaced.iter().find(|piece| piece.is_failed_apply) {
        troubles.push(text!(
            "An apply failed in {log}, and was not checked. `tfhist evidence list` says why.",
            log = piece.name
        ));
    }
    troubles
}

pub fn last_apply(overview: &Overview) -> String {
    match &overview.last_apply {
        Some(apply) => format!("last apply {}{}", ago(apply.since), by(apply.actor.as_deref())),
        None => "no known apply".into(),
    }
}

pub fn invocation_in_words(action: &str, result: StepResult) -> String {
    let outcome = match result {
        StepResult::Done => "ran",
        StepResult::Errored => "failed",
        StepResult::Unfinished => "began, and the log ends before it does",
    };
    format!("action {} {outcome}", action.strip_prefix("action.").unwrap_or(action))
}
