//! The rows that several commands and the report share. Their fields are part of the public interface.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::correlate::Run;
use crate::diff::{Action, Change, Detail, details};
use crate::evidence::Provenance;
use crate::history::{Handover, History, Reader, Upstream};
use crate::store::State;
use crate::terraform::{Address, Path, Value};
use crate::time::Time;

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

/// `fields`, after the two that every entry starts with.
pub fn of_state(state: &State, fields: impl Serialize) -> Json {
    let mut row = json!({"state": state.name(), "state_id": state.url});
    if let (Json::Object(row), Json::Object(fields)) = (&mut row, json!(fields)) {
        row.extend(fields);
    }
    row
}

pub fn version(history: &History, at: usize) -> Result<Json> {
    let version = &history.versions[at];
    let (header, writer, counts) = (&version.header, &version.writer, version.counts);
    let fields = json!({
        "version_id": version.id, "time": version.time, "time_basis": version.time_basis, "serial": header.serial,
        "lineage": header.lineage, "terraform_version": header.terraform_version, "size": version.size,
        "sha256": version.sha256.map(hex::encode), "status": version.status, "detail": version.detail,
        "actor": writer.actor, "actor_basis": writer.basis, "actor_candidates": writer.candidates,
        "principal": writer.principal, "operation": writer.operation, "resources": version.resources,
        "added": counts.added, "changed": counts.changed, "removed": counts.removed, "noise": counts.noise,
        "after_gap": version.after_gap, "in_source": version.departure.is_none(),
        "addresses": history.actions_at(at)?.keys().collect::<Vec<_>>(),
    });
    Ok(of_state(&history.state, with_provenance(fields, &writer.provenance)))
}

/// Of the outputs as the version at `at` has them.
pub fn readers(history: &History, at: usize, readers: &[Reader]) -> Vec<Json> {
    let row = |reader| {
        let mut row = of_state(&history.state, reader);
        row["version_id"] = history.versions[at].id.as_str().into();
        row
    };
    readers.iter().map(row).collect()
}

pub fn handover(handover: &Handover) -> Json {
    let end = |history: &History, address: &Address, at: usize| {
        let version = &history.versions[at];
        let fields =
            json!({"address": address, "version_id": version.id, "time": version.time, "actor": history.author(at)});
        of_state(&history.state, fields)
    };
    let Handover { from, to } = handover;
    json!({
        "id": to.possession.id,
        "left": end(&from.history, &from.possession.last.address, handover.left_in()),
        "arrived": end(&to.history, &to.possession.first.address, to.possession.from),
    })
}

pub fn run(history: &History, run: &Run) -> Json {
    let version_ids: Vec<_> = run.wrote.iter().map(|at| &history.versions[at.0].id).collect();
    let fields = json!({
        "started": run.started, "ended": run.ended, "actor": run.actor(), "operation": run.operation(),
        "outcome": run.log.as_ref().or(run.plan.as_ref()).map(|stored| stored.piece.outcome),
        "version_ids": version_ids, "sources": run.sources().collect::<Vec<_>>(), "imported": run.imports(),
    });
    of_state(&history.state, with_provenance(fields, &run.provenance))
}

pub fn with_provenance(mut fields: Json, provenance: &Provenance) -> Json {
    if let (Json::Object(fields), Json::Object(added)) = (&mut fields, json!(provenance)) {
        fields.extend(added);
    }
    fields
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
    pub came_from: &'a [Upstream],
}

/// A change that the version at `at` made.
pub fn change<'a>(history: &'a History, at: usize, change: &'a Change) -> ChangeRow<'a> {
    let (version, edit) = (&history.versions[at], &change.edit);
    let mut sensitive_paths: Vec<Path> =
        [&edit.before, &edit.after].into_iter().flatten().flat_map(|value| value.secret_paths(&edit.path)).collect();
    sensitive_paths.sort();
    sensitive_paths.dedup();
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
        sensitive_paths,
        details: details(history.differ(), edit),
        came_from: &[],
    }
}
