//! A report as JSON and CSV: the commands' own rows, with nothing folded or shortened.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use super::completeness::Completeness;
use super::part::Part;
use super::rows::{self, CHANGE_COLUMNS, FINDING_COLUMNS, RUN_COLUMNS, VERSION_COLUMNS};
use super::verdict::Verdict;
use super::{Document, List, Report, added_rows};

/// What a spreadsheet shows without scrolling.
const FIRST_COLUMNS: [&str; 10] =
    ["type", "state", "time", "summary", "actor", "address", "attribute", "action", "before", "after"];
/// These come last, so that a script which counts the columns before them keeps working.
const LAST_COLUMNS: [&str; 7] =
    ["commit", "pipeline", "triggered_by", "approved_by", "possible_actor", "event_name", "event_id"];
const NO_COLUMNS: [&str; 0] = [];

pub fn json(report: &Report, command: &str, warnings: &[String]) -> Result<Vec<u8>> {
    let noise = report.versions().map(|(part, at)| Ok(report.changes(part, at)?.1)).sum::<Result<usize>>()?;
    let versions = report.versions().map(|(part, at)| version_row(part, at)).collect::<Result<Vec<_>>>()?;
    let runs = report.parts.iter().flat_map(|part| part.runs.iter().map(|run| rows::run(&part.history, run)));
    let Verdict { headline, detail, .. } = Verdict::of(report);
    let mut out = Vec::new();
    Document::of(List::of("findings", &FINDING_COLUMNS, &report.findings)?)
        .list(List::of("versions", &VERSION_COLUMNS, versions)?)
        .list(List::of("runs", &RUN_COLUMNS, runs)?)
        .list(List::of("unrecorded_changes", &NO_COLUMNS, added_rows::unrecorded(report))?)
        .list(List::of("blind_spots", &NO_COLUMNS, added_rows::blind_spots(report))?)
        .list(List::new("changes", &CHANGE_COLUMNS))
        .field("generated_at", report.made)?
        .field("command", command)?
        .field("journal_head", &report.journal_head)?
        .field("period", report.period)?
        .field("verdict", format!("{headline}. {detail}"))?
        .field("coverage", &report.coverage)?
        .field("completeness", Completeness::of(report))?
        .field("hidden_noise", noise)?
        .stream_json(&mut out, warnings, |write| each_change(report, |row| write(&row)))?;
    Ok(out)
}

/// One table, whose `type` says what a row is. The first row has the verdict and the coverage in words.
pub fn csv(report: &Report) -> Result<Vec<u8>> {
    let mut columns = FIRST_COLUMNS.to_vec();
    for column in CHANGE_COLUMNS.into_iter().chain(FINDING_COLUMNS).chain(VERSION_COLUMNS).chain(LAST_COLUMNS) {
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    let summary = format!("{}. {}", Verdict::of(report).headline, report.coverage_in_words().join(" "));
    List::of("report", &columns, [json!({"type": "coverage", "summary": summary})])?.csv(|write| {
        for finding in &report.findings {
            let began = finding.began.latest.or(finding.began.earliest);
            write(&joined(json!({"type": "finding", "time": began}), finding)?)?;
        }
        for (part, at) in report.versions() {
            write(&joined(json!({"type": "version"}), version_row(part, at)?)?)?;
        }
        each_change(report, |row| write(&joined(json!({"type": "change"}), row)?))?;
        added_rows::write_csv(report, write)?;
        let Completeness { headline, limits, .. } = Completeness::of(report);
        write(&to_raw_value(&json!({"type": "completeness", "summary": format!("{headline} {}", limits.join(" "))}))?)
    })
}

/// The row of `log`, with only the addresses that the report is about.
fn version_row(part: &Part, at: usize) -> Result<serde_json::Value> {
    let mut row = rows::version(&part.history, at)?;
    let changed = part.history.actions_at(at)?;
    row["addresses"] = json!(changed.keys().filter(|address| part.has_address(address)).collect::<Vec<_>>());
    Ok(row)
}

/// The fields of two objects, neither of them empty. `serde(flatten)` does not mix with `arbitrary_precision`.
fn joined(first: impl Serialize, second: impl Serialize) -> Result<Box<RawValue>> {
    let (first, second) = (serde_json::to_string(&first)?, serde_json::to_string(&second)?);
    Ok(RawValue::from_string(format!("{},{}", &first[..first.len() - 1], &second[1..]))?)
}

/// The rows of `diff`, each with its commit and people.
fn each_change(report: &Report, mut visit: impl FnMut(Box<RawValue>) -> Result<()>) -> Result<()> {
    for (part, at) in report.versions() {
        let provenance = part.history.provenance(at);
        for change in report.changes(part, at)?.0 {
            for spelled in report.spelled_out(part, at, change)? {
                visit(joined(rows::change(&part.history, at, &spelled), &provenance)?)?;
            }
        }
    }
    Ok(())
}
