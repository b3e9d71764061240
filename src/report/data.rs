//! A report as JSON and CSV: the commands' own rows, with nothing folded or shortened.

use anyhow::Result;
use serde_json::json;

use super::rows::{self, CHANGE_COLUMNS, ChangeRow, FINDING_COLUMNS, RUN_COLUMNS, VERSION_COLUMNS};
use super::verdict::Verdict;
use super::{Document, List, Report};

pub fn json(report: &Report, command: &str) -> Result<Document> {
    let mut changes = List::new("changes", &CHANGE_COLUMNS);
    let hidden_noise = each_change(report, |row| changes.push(row))?;
    let runs = report.parts.iter().flat_map(|part| part.runs.iter().map(|run| rows::run(&part.history, run)));
    let Verdict { headline, detail, .. } = Verdict::of(report);
    Document::of(List::of("findings", &FINDING_COLUMNS, &report.findings)?)
        .list(List::of("versions", &VERSION_COLUMNS, versions(report))?)
        .list(List::of("runs", &RUN_COLUMNS, runs)?)
        .list(changes)
        .field("generated_at", report.made)?
        .field("command", command)?
        .field("journal_head", &report.journal_head)?
        .field("period", report.period)?
        .field("verdict", format!("{headline}. {detail}"))?
        .field("coverage", &report.coverage)?
        .field("hidden_noise", hidden_noise)
}

/// One table, whose `type` says what a row is. The first row has the verdict and the coverage in words.
pub fn csv(report: &Report) -> Result<Document> {
    let mut columns = vec!["type"];
    for column in CHANGE_COLUMNS.into_iter().chain(FINDING_COLUMNS).chain(VERSION_COLUMNS) {
        if !columns.contains(&column) {
            columns.push(column);
        }
    }
    let mut table = List::new("report", &columns);
    let summary = format!("{}. {}", Verdict::of(report).headline, report.coverage_in_words().join(" "));
    table.push(json!({"type": "coverage", "summary": summary}))?;
    for finding in &report.findings {
        let began = finding.began.latest.or(finding.began.earliest);
        table.push_joined(json!({"type": "finding", "time": began}), finding)?;
    }
    versions(report).try_for_each(|row| table.push_joined(json!({"type": "version"}), row))?;
    each_change(report, |row| table.push_joined(json!({"type": "change"}), row))?;
    Ok(Document::of(table))
}

fn versions(report: &Report) -> impl Iterator<Item = serde_json::Value> {
    report.parts.iter().flat_map(|part| part.versions.iter().map(|at| rows::version(&part.history, *at)))
}

/// Returns how many changes were left out as noise.
fn each_change(report: &Report, mut visit: impl FnMut(ChangeRow) -> Result<()>) -> Result<usize> {
    let mut hidden = 0;
    for part in &report.parts {
        for &at in &part.versions {
            let (changes, noise) = report.changes(part, at)?;
            hidden += noise;
            for change in changes {
                let spelled = report.spelled_out(part, at, change)?;
                spelled.iter().try_for_each(|change| visit(rows::change(&part.history, at, change)))?;
            }
        }
    }
    Ok(hidden)
}
