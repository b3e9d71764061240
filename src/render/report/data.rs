//! A report as JSON and CSV: the commands' own rows, with nothing folded or shortened.

use super::applies;
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use serde_json::value::to_raw_value;
use std::io::Write;

use crate::diagnose::{BlindSpot, Excerpt};
use crate::evidence::Provenance;
use crate::query::AuditReport;
use crate::render::document::{Document, RowList, RowSink, RowStream};
use crate::render::rows::{self, CHANGE_COLUMNS, FINDING_COLUMNS, VERSION_COLUMNS, both};
use crate::sentence::Text;
use crate::store::Position;
use crate::words;
use crate::words::{Completeness, Verdict, Voice};

/// What a spreadsheet shows without scrolling.
const FIRST_COLUMNS: [&str; 10] =
    ["type", "state", "time", "summary", "actor", "address", "attribute", "action", "before", "after"];
/// These come last, so that a script which counts the columns before them keeps working.
const LAST_COLUMNS: [&str; 9] = [
    "commit",
    "pipeline",
    "triggered_by",
    "approved_by",
    "possible_actor",
    "event_name",
    "event_id",
    "cause",
    "finding_id",
];

pub fn json(report: &AuditReport, voice: &Voice, warnings: &[Text], out: &mut dyn Write) -> Result<()> {
    let noise = report.versions().map(|(part, at)| Ok(report.changes(part, at)?.1)).sum::<Result<usize>>()?;
    let (Verdict { headline, detail, .. }, completeness) = (Verdict::of(report, voice), Completeness::of(report));
    let completeness = json!({
        "history_is_complete": report.blind_spots().next().is_none() && report.removals.is_empty(),
        "headline": completeness.headline,
        "limits": Vec::from_iter(completeness.limits.iter().map(|limit| voice.spell(limit))),
    });
    let warnings = Vec::from_iter(warnings.iter().map(|warning| voice.spell(warning)));
    let findings: RowStream = &|write| write_all(write, report.findings.iter().map(|own| rows::finding(own, voice)));
    let versions: RowStream =
        &|write| report.versions().try_for_each(|(part, at)| write(&to_raw_value(&version_row(part, at)?)?));
    let runs: RowStream = &|write| {
        write_all(write, report.parts.iter().flat_map(|part| part.runs.iter().map(|run| rows::run(&part.history, run))))
    };
    let unrecorded: RowStream = &|write| {
        write_all(write, report.unrecorded().flat_map(|(part, change)| rows::unrecorded(&part.history, change)))
    };
    let blind_spots: RowStream =
        &|write| write_all(write, report.blind_spots().map(|(part, spot)| blind_spot_row(part, spot)));
    let changes: RowStream = &|write| each_change(report, |row| write(&to_raw_value(&row)?));
    let all_applies = report.applies();
    let applies: RowStream =
        &|write| all_applies.iter().try_for_each(|apply| write(&to_raw_value(&applies::row(apply)?)?));
    let lists = [
        ("applies", applies),
        ("findings", findings),
        ("versions", versions),
        ("runs", runs),
        ("unrecorded_changes", unrecorded),
        ("blind_spots", blind_spots),
        ("changes", changes),
    ];
    Document::default()
        .field("generated_at", report.made)?
        .field("as_of", report.freshness.as_of)?
        .field("command", report.command("json", voice.audience.zone).spell(&voice.audience))?
        .field("journal_head", &report.journal_head)?
        .field("period", report.period)?
        .field("verdict", format!("{headline}. {}", voice.spell(&detail)))?
        .field("applies_summary", applies::summary(&all_applies))?
        .field("removals", &report.removals)?
        .field("coverage", rows::coverage(&report.coverage, voice))?
        .field("completeness", completeness)?
        .field("hidden_noise", noise)?
        .stream_json(out, &warnings, &lists)
}

fn write_all(write: RowSink, mut rows: impl Iterator<Item = impl Serialize>) -> Result<()> {
    rows.try_for_each(|row| write(&to_raw_value(&row)?))
}

/// One table, whose `type` says what a row is. The first row has the verdict and the coverage in words.
pub fn csv(report: &AuditReport, voice: &Voice, out: &mut dyn Write) -> Result<()> {
    let mut columns = FIRST_COLUMNS.to_vec();
    for column in CHANGE_COLUMNS.into_iter().chain(FINDING_COLUMNS).chain(VERSION_COLUMNS).chain(LAST_COLUMNS) {
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    let summary =
        format!("{}. {}", Verdict::of(report, voice).headline, voice.spell(&words::coverage_in_full(&report.coverage)));
    RowList::of("report", &columns, [json!({"type": "coverage", "summary": summary})])?.csv(out, &|write| {
        for finding in &report.findings {
            write(&to_raw_value(&both(
                json!({"type": "finding", "time": finding.time()}),
                rows::finding(finding, voice),
            ))?)?;
        }
        for (part, at) in report.versions() {
            write(&to_raw_value(&both(json!({"type": "version"}), version_row(part, at)?))?)?;
        }
        let kind = json!({"type": "change"});
        each_change(report, |row| write(&to_raw_value(&both(&kind, row))?))?;
        for (part, change) in report.unrecorded() {
            let kind = json!({"type": "unrecorded-change", "id": change.finding_id});
            rows::unrecorded(&part.history, change)
                .iter()
                .try_for_each(|row| write(&to_raw_value(&both(&kind, row))?))?;
        }
        for (part, spot) in report.blind_spots() {
            let version_id = spot.versions.last().map(|at| &part.history.versions[*at].id);
            write(&to_raw_value(&both(
                json!({"type": "blind-spot", "time": spot.to, "version_id": version_id}),
                blind_spot_row(part, spot),
            ))?)?;
        }
        for removal in &report.removals {
            let summary = voice.spell(&words::removal_in_words(removal));
            write(&to_raw_value(&json!({"type": "removal", "time": removal.time, "summary": summary}))?)?;
        }
        let Completeness { headline, limits } = Completeness::of(report);
        let summary = format!("{headline} {}", voice.spell(&Text::paragraph(limits)));
        write(&to_raw_value(&json!({"type": "completeness", "summary": summary}))?)
    })
}

/// The row of `log`, with only the addresses that the report is about.
fn version_row<'a>(part: &'a Excerpt, at: Position) -> Result<impl Serialize + use<'a>> {
    rows::version(&part.history, at, &|address| part.has_address(address))
}

fn blind_spot_row<'a>(part: &'a Excerpt, spot: &BlindSpot) -> impl Serialize + use<'a> {
    let run = spot.run.map(|index| &part.runs[index]);
    let fields = json!({
        "kind": spot.kind, "from": spot.from, "to": spot.to,
        "version_ids": Vec::from_iter(spot.versions.iter().map(|at| &part.history.versions[*at].id)),
        "actor": run.map(|run| &run.actor), "operation": run.map(|run| &run.operation),
        "summary": words::what_is_missing(part, spot),
    });
    rows::of_state(&part.history.state, fields)
}

/// The rows of `diff`, each with its commit and people.
fn each_change(
    report: &AuditReport,
    mut visit: impl FnMut(rows::Both<rows::ChangeRow, Provenance>) -> Result<()>,
) -> Result<()> {
    for (part, at) in report.versions() {
        for change in report.changes(part, at)?.0 {
            for spelled in report.spelled_out(part, at, &change)? {
                let provenance = rows::provenance_of_change(&part.history, at, spelled.explanation.cause);
                visit(both(rows::change(&part.history, at, &spelled), provenance))?;
            }
        }
    }
    Ok(())
}
