//! The rows that several commands and the report share. Their fields are part of the public interface.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use crate::diagnose::{
    Alteration, Coverage, Finding, FindingStatus, Kind, Label, Moment, RunRecord, Severity, TrailGap, Undoing,
    Unrecorded, VersionRef,
};
use crate::diff::{Action, Detail, details};
use crate::evidence::{Invocation, Provenance};
use crate::history::{Handover, History, Reader, StateName, TraceEvent, Upstream};
use crate::query::{Diverged, ExplainedChange};
use crate::sentence::Command;
use crate::store::{Acknowledgement, ChangeCause, Explanation, Position, State};
use crate::terraform::{Address, Path, Value};
use crate::time::{Time, Window};
use crate::timeline::Confidence;
use crate::words;
use crate::words::Voice;

pub const VERSION_COLUMNS: [&str; 15] = [
    "state",
    "state_id",
    "version_id",
    "time",
    "serial",
    "lineage",
    "status",
    "actor",
    "actor_basis",
    "operation",
    "added",
    "changed",
    "removed",
    "after_gap",
    "sha256",
];
pub const RUN_COLUMNS: [&str; 9] =
    ["state", "state_id", "started", "ended", "actor", "operation", "outcome", "version_ids", "sources"];
pub const CHANGE_COLUMNS: [&str; 14] = [
    "state",
    "state_id",
    "version_id",
    "serial",
    "time",
    "actor",
    "address",
    "deposed",
    "attribute",
    "action",
    "before",
    "after",
    "moved_from",
    "after_gap",
];
/// These follow the others, so that a script which counts the columns keeps working.
pub const CAUSE_COLUMNS: [&str; 3] = ["cause", "caused_by", "finding_id"];
pub const FINDING_COLUMNS: [&str; 19] = [
    "state",
    "state_id",
    "id",
    "kind",
    "severity",
    "confidence",
    "status",
    "address",
    "attribute",
    "last_good_version_id",
    "first_bad_version_id",
    "resolved_version_id",
    "state_value",
    "real_value",
    "caused_by",
    "recorded_by",
    "acknowledged",
    "summary",
    "would_settle",
];

/// `fields`, after the two that every row starts with.
#[derive(Serialize)]
pub struct InState<'a, T> {
    state: &'a str,
    state_id: &'a str,
    #[serde(flatten)]
    fields: T,
}

pub fn of_state<T>(state: &State, fields: T) -> InState<'_, T> {
    InState { state: state.name(), state_id: &state.url, fields }
}

pub fn of_named_state<T>(state: &StateName, fields: T) -> InState<'_, T> {
    InState { state: &state.name, state_id: &state.url, fields }
}

/// The fields of one row, and then those of another.
#[derive(Serialize)]
pub struct Both<A, B> {
    #[serde(flatten)]
    first: A,
    #[serde(flatten)]
    second: B,
}

pub fn both<A, B>(first: A, second: B) -> Both<A, B> {
    Both { first, second }
}

/// `is_listed` chooses among the addresses that it changed.
pub fn version<'a>(
    history: &'a History,
    at: Position,
    is_listed: &dyn Fn(&Address) -> bool,
) -> Result<impl Serialize + use<'a>> {
    let version = &history.versions[at];
    let (header, writer, counts) = (&version.header, &version.writer, version.counts);
    let fields = json!({
        "version_id": version.id, "time": version.time, "time_basis": version.time_basis, "serial": header.serial,
        "lineage": header.lineage, "terraform_version": header.terraform_version, "size": version.size,
        "sha256": version.sha256.map(hex::encode), "status": version.status, "detail": version.detail,
        "actor": writer.actor, "actor_basis": writer.basis, "actor_candidates": writer.candidates, "principal": writer.principal,
        "operation": writer.operation, "resources": version.resources, "added": counts.added, "changed": counts.changed,
        "removed": counts.removed, "noise": counts.noise, "after_gap": version.after_gap, "in_source": version.departure.is_none(),
        "addresses": history.actions_at(at)?.into_keys().filter(is_listed).collect::<Vec<_>>(),
    });
    Ok(of_state(&history.state, both(fields, origin(&writer.provenance))))
}

/// Of an output as the version at `at` has it.
pub fn reader<'a>(history: &'a History, at: Position, reader: Reader) -> impl Serialize + use<'a> {
    of_state(&history.state, both(reader, json!({"version_id": history.versions[at].id})))
}

pub fn handover(handover: &Handover) -> impl Serialize {
    let end = |history: &History, address: &Address, at: Position| {
        let version = &history.versions[at];
        let fields =
            json!({"address": address, "version_id": version.id, "time": version.time, "actor": history.author(at)});
        json!(of_state(&history.state, fields))
    };
    let Handover { from, to } = handover;
    json!({
        "id": to.possession.id,
        "left": end(&from.history, &from.possession.last.address, handover.left_in()),
        "arrived": end(&to.history, &to.possession.first.address, to.possession.from),
    })
}

pub fn run<'a>(history: &'a History, run: &'a RunRecord) -> impl Serialize + use<'a> {
    let action_row =
        |own: &Invocation| json!({"action": own.action, "triggered_by": own.trigger, "result": own.result});
    let actions = Vec::from_iter(run.invocations.iter().map(action_row));
    let version_ids: Vec<_> = run.wrote.iter().map(|at| &history.versions[*at].id).collect();
    let fields = json!({
        "started": run.started, "ended": run.ended, "actor": run.actor, "operation": run.operation, "outcome": run.outcome,
        "version_ids": version_ids, "sources": run.sources, "imported": run.imports, "actions": actions,
    });
    of_state(&history.state, both(fields, origin(&run.provenance)))
}

/// With every field, known or not.
fn origin(Provenance { commit, pipeline, triggered_by, approved_by, pull_request }: &Provenance) -> serde_json::Value {
    json!({"commit": commit, "pipeline": pipeline, "triggered_by": triggered_by, "approved_by": approved_by, "pull_request": pull_request})
}

/// Where a change came from. One that its run only recorded has no commit and no approver.
pub fn provenance_of_change(history: &History, at: Position, cause: ChangeCause) -> Provenance {
    let provenance = history.provenance(at);
    if cause.may_be_the_runs() {
        provenance
    } else {
        Provenance { commit: None, approved_by: None, pull_request: None, ..provenance }
    }
}

#[derive(Serialize)]
pub struct ChangeRow<'a> {
    state: &'a str,
    state_id: &'a str,
    version_id: &'a str,
    serial: Option<u64>,
    time: Time,
    pub actor: Option<&'a str>,
    address: &'a str,
    deposed: Option<&'a str>,
    attribute: Option<&'a Path>,
    action: Action,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<&'a Value>,
    moved_from: Option<&'a Address>,
    pub after_gap: bool,
    noise: bool,
    sensitive_paths: Vec<Path>,
    /// The members, lines or parts of a document that differ.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    details: Vec<Detail>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    came_from: &'a [Upstream],
    #[serde(flatten)]
    explanation: &'a Explanation,
}

/// A change that the version at `at` made.
pub fn change<'a>(history: &'a History, at: Position, explained: &'a ExplainedChange) -> ChangeRow<'a> {
    let ExplainedChange { change, explanation, came_from } = explained;
    let (version, edit) = (&history.versions[at], &change.edit);
    ChangeRow {
        state: history.state.name(),
        state_id: &history.state.url,
        version_id: &version.id,
        serial: version.header.serial,
        time: version.time,
        actor: history.author(at),
        address: change.address.instance_text(),
        deposed: change.address.deposed(),
        attribute: (!edit.path.is_empty()).then_some(&edit.path),
        action: change.action,
        before: edit.before.as_ref(),
        after: edit.after.as_ref(),
        moved_from: change.moved_from.as_ref(),
        after_gap: version.after_gap,
        noise: edit.noise,
        sensitive_paths: sensitive_paths(&edit.path, [&edit.before, &edit.after]),
        details: details(history.differ(), edit),
        came_from,
        explanation,
    }
}

fn sensitive_paths(attribute: &Path, values: [&Option<Value>; 2]) -> Vec<Path> {
    let paths: BTreeSet<Path> = values.into_iter().flatten().flat_map(|value| value.secret_paths(attribute)).collect();
    paths.into_iter().collect()
}

/// Null is a value, so one that is not known has no field.
#[derive(Serialize)]
struct KnownValues<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<&'a Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<&'a Value>,
}

pub fn event<'a>(state: &'a StateName, event: &'a TraceEvent) -> impl Serialize + use<'a> {
    let what = json!({"time": event.time, "type": event.kind(), "source": event.source, "address": event.address, "attribute": event.attribute});
    let values = KnownValues { before: event.before.as_ref(), after: event.after.as_ref() };
    let rest = json!({"unknown": event.unknown, "actor": event.actor, "note": words::sighting_in_words(event)});
    of_named_state(state, both(both(what, values), rest))
}

/// One for each attribute that it altered.
pub fn unrecorded<'a>(history: &'a History, change: &'a Unrecorded) -> Vec<impl Serialize + use<'a>> {
    let row = |alteration: &'a Alteration| {
        let fields = json!({
            "kind": change.kind, "summary": format!("{}.", words::unrecorded_title(change)), "time": change.time(),
            "began": change.when, "confidence": change.confidence, "actor": change.proven_actor(),
            "possible_actor": change.possible_actor(), "principal": change.proven_actor().and(change.principal.as_ref()),
            "address": alteration.address, "attribute": alteration.attribute, "action": alteration.action,
            "event_id": change.call.as_ref().map(|call| &call.id), "event_name": change.call.as_ref().map(|call| &call.name),
            "finding_id": change.finding_id, "recorded_in_version_id": change.recorded_in.map(|at| &history.versions[at].id),
        });
        let values = KnownValues { before: alteration.before.as_ref(), after: alteration.after.as_ref() };
        of_state(&history.state, both(both(fields, values), &change.provenance))
    };
    change.alterations.iter().map(row).collect()
}

#[derive(Serialize)]
pub struct DivergedRow<'a> {
    attribute: &'a Option<Path>,
    real_value: &'a Option<Value>,
    finding_id: &'a str,
}

pub fn diverged(all: &[Diverged]) -> Vec<DivergedRow<'_>> {
    all.iter()
        .map(|own| DivergedRow { attribute: &own.attribute, real_value: &own.real_value, finding_id: &own.finding_id })
        .collect()
}

#[derive(Serialize)]
pub struct FindingRow<'a> {
    id: &'a str,
    #[serde(flatten)]
    state: &'a StateName,
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    other_state_id: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    other_addresses: &'a [Address],
    severity: Severity,
    confidence: Confidence,
    status: FindingStatus,
    address: Option<&'a str>,
    addresses: &'a [Address],
    attribute: Option<&'a Path>,
    side_effects: &'a [Path],
    last_good_version_id: Option<&'a str>,
    first_bad_version_id: Option<&'a str>,
    resolved_version_id: Option<&'a str>,
    began: Window,
    ended: Window,
    state_value: Option<&'a Value>,
    real_value: Option<&'a Value>,
    sensitive_paths: Vec<Path>,
    caused_by: Option<&'a str>,
    caused_by_principal: Option<&'a str>,
    recorded_by: Option<&'a str>,
    #[serde(flatten)]
    provenance: &'a Provenance,
    undone_by: Option<&'a Undoing>,
    first_seen: Option<Time>,
    acknowledged: bool,
    acknowledgement: Option<&'a Acknowledgement>,
    summary: String,
    evidence: Vec<MomentRow<'a>>,
    would_settle: Option<String>,
    advice: Option<String>,
    next: Option<String>,
    recover: Option<String>,
}

#[derive(Serialize)]
struct MomentRow<'a> {
    #[serde(rename = "type")]
    label: Label,
    time: Time,
    version_id: Option<&'a str>,
    note: String,
    source: Option<&'a str>,
}

pub fn id_of(version: &Option<VersionRef>) -> Option<&str> {
    version.as_ref().map(|version| version.id.as_str())
}

pub fn finding<'a>(finding: &'a Finding, voice: &Voice) -> FindingRow<'a> {
    let story = voice.tell(finding);
    let spelled = |command: Option<Command>| command.map(|command| command.spell(&voice.audience));
    let moment_row = |moment: &'a Moment| MomentRow {
        label: moment.label,
        time: moment.time,
        version_id: id_of(&moment.version),
        note: story.moment(moment),
        source: moment.source.as_deref(),
    };
    FindingRow {
        id: &finding.id,
        state: &finding.state,
        kind: finding.kind,
        other_state_id: finding.other_state_id.as_deref(),
        other_addresses: &finding.other_addresses,
        severity: finding.severity,
        confidence: finding.confidence,
        status: finding.status,
        address: finding.address.as_deref(),
        addresses: &finding.addresses,
        attribute: finding.attribute.as_ref(),
        side_effects: &finding.side_effects,
        last_good_version_id: id_of(&finding.last_good),
        first_bad_version_id: id_of(&finding.first_bad),
        resolved_version_id: id_of(&finding.resolved),
        began: finding.began,
        ended: finding.ended,
        state_value: finding.state_value.as_ref(),
        real_value: finding.real_value.as_ref(),
        sensitive_paths: sensitive_paths(
            &finding.attribute.clone().unwrap_or_default(),
            [&finding.state_value, &finding.real_value],
        ),
        caused_by: finding.caused_by.as_deref(),
        caused_by_principal: finding.caused_by_principal.as_deref(),
        recorded_by: finding.recorded_by.as_deref(),
        provenance: &finding.provenance,
        undone_by: finding.undone_by.as_ref(),
        first_seen: finding.first_seen,
        acknowledged: finding.is_acknowledged(),
        acknowledgement: finding.acknowledgement.as_ref(),
        summary: voice.spell(&story.summary()),
        evidence: finding.evidence.iter().map(moment_row).collect(),
        would_settle: spelled(story.would_settle()),
        advice: story.advice().map(|advice| voice.spell(&advice)),
        next: spelled(story.next()),
        recover: spelled(story.recover()),
    }
}

pub fn coverage(seen: &Coverage, voice: &Voice) -> impl Serialize + use<> {
    let gap_row = |gap: &TrailGap| {
        json!(both(gap, json!({"remedy": voice.spell(&words::remedy_for_gap(gap.reason, &gap.detail))})))
    };
    json!({
        "states": seen.states, "versions": seen.versions, "from": seen.from, "to": seen.to,
        "truncated_states": seen.truncated_states, "gaps": seen.gaps, "unreadable_versions": seen.unreadable_versions,
        "versions_without_actor": seen.versions_without_actor, "runs": seen.runs,
        "runs_without_log": seen.runs_without_log, "plans": seen.plans, "cloudtrail_events": seen.cloudtrail_events,
        "cloudtrail_from": seen.cloudtrail_from, "cloudtrail_to": seen.cloudtrail_to,
        "cloudtrail_intervals": seen.cloudtrail_intervals,
        "cloudtrail_gaps": Vec::from_iter(seen.cloudtrail_gaps.iter().map(gap_row)),
        "unused_evidence": seen.unused_evidence, "unused_failed_logs": seen.unused_failed_logs,
        "unread_log_lines": seen.unread_log_lines, "unfinished_logs": seen.unfinished_logs,
        "runs_under_way": seen.runs_under_way, "assumed_accounts": seen.assumed_accounts,
        "source_limits": seen.source_limits, "ignored_findings": seen.ignored_findings,
        "hidden_findings": seen.hidden_findings,
    })
}
