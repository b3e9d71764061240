//! The rows that only a report has: changes that no version shows, and blind spots. Their fields are public.

use anyhow::Result;
use serde_json::value::to_raw_value;
use serde_json::{Value as Json, json};

use super::blind_spots::BlindSpot;
use super::model::Report;
use super::part::Part;
use super::rows;
use super::tabular::Sink;
use super::unrecorded::{Effect, Unrecorded};
use crate::terraform::Address;

/// One for each attribute of each change.
pub fn unrecorded(report: &Report) -> impl Iterator<Item = Json> {
    let changes = report.unrecorded();
    changes.flat_map(|(part, change)| change.effects.iter().map(move |effect| unrecorded_row(part, change, effect)))
}

pub fn blind_spots(report: &Report) -> impl Iterator<Item = Json> {
    report.blind_spots().map(|(part, spot)| blind_spot_row(part, spot))
}

/// Both kinds, with their fields in the columns that the CSV has for other rows.
pub fn write_csv(report: &Report, write: Sink) -> Result<()> {
    for mut row in unrecorded(report) {
        row["type"] = "unrecorded-change".into();
        row["id"] = row["finding_id"].take();
        write(&to_raw_value(&row)?)?;
    }
    for mut row in blind_spots(report) {
        row["type"] = "blind-spot".into();
        row["time"] = row["to"].take();
        row["version_id"] = json!(row["version_ids"].as_array().and_then(|ids| ids.last()));
        write(&to_raw_value(&row)?)?;
    }
    Ok(())
}

fn unrecorded_row(part: &Part, change: &Unrecorded, effect: &Effect) -> Json {
    let mut fields = json!({
        "kind": change.kind,
        "summary": format!("{}.", change.title()),
        "time": change.time(),
        "began": change.when,
        "confidence": change.confidence,
        "actor": change.proven_actor(),
        "possible_actor": change.possible_actor(),
        "principal": change.proven_actor().and(change.principal.as_ref()),
        "address": effect.address.as_ref().map(Address::as_str),
        "attribute": effect.attribute,
        "action": effect.action,
        "event_id": change.call.as_ref().map(|event| &event.id),
        "event_name": change.call.as_ref().map(|event| &event.name),
        "finding_id": change.finding_id,
        "recorded_in_version_id": change.recorded_in.map(|at| &part.history.versions[at].id),
    });
    // Null is a value, so one that is not known has no field.
    for (name, value) in [("before", &effect.before), ("after", &effect.after)] {
        if let Some(value) = value {
            fields[name] = json!(value);
        }
    }
    rows::of_state(&part.history.state, rows::with_provenance(fields, &change.provenance))
}

fn blind_spot_row(part: &Part, spot: &BlindSpot) -> Json {
    let run = spot.run.map(|index| &part.runs[index]);
    let version_ids: Vec<&String> = spot.versions.iter().map(|at| &part.history.versions[*at].id).collect();
    let fields = json!({
        "kind": spot.kind,
        "from": spot.from,
        "to": spot.to,
        "version_ids": version_ids,
        "actor": run.and_then(|run| run.actor()),
        "operation": run.and_then(|run| run.operation()),
        "summary": spot.summary,
    });
    rows::of_state(&part.history.state, fields)
}
