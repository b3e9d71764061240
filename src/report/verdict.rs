//! A report's answer in one line. It claims no more than was seen, and every format puts the coverage beside it.

use serde::Serialize;

use super::Report;
use crate::diagnose::{self, Finding, Standing};
use crate::text::count;

#[derive(Serialize)]
pub struct Verdict {
    /// That of the most pressing finding.
    pub standing: Option<Standing>,
    pub headline: String,
    pub detail: String,
}

impl Verdict {
    pub fn of(report: &Report) -> Self {
        let mut standings: Vec<Standing> = report.findings.iter().map(Standing::of).collect();
        standings.sort();
        let tally: Vec<&[Standing]> = standings.chunk_by(|a, b| a == b).collect();
        let pressing = report.findings.iter().filter(|finding| finding.needs_attention()).count();
        let first = count(tally.first().map_or(0, |first| first.len()), "finding");
        let standing = standings.first().copied();
        let headline = match (standing, report.subject()) {
            (Some(standing), Some(finding)) => format!("{}: {standing}", title(finding)),
            (None, _) if report.coverage.versions == 0 => "No versions to look at in this period".into(),
            (None, _) => "No findings in what could be seen".into(),
            _ if pressing == 1 => "1 finding needs attention".into(),
            _ if pressing > 1 => format!("{pressing} findings need attention"),
            (Some(Standing::Possible), _) => format!("{first} to confirm or dismiss"),
            (Some(Standing::Acknowledged), _) => format!("{first} acknowledged, but not resolved"),
            _ => format!("{first}, {}", if standings.len() == 1 { "resolved" } else { "all resolved" }),
        };
        let mut detail = Vec::new();
        if let Some(finding) = report.subject() {
            detail.push(finding.summary.clone());
        } else if pressing > 0 || tally.len() > 1 {
            detail.push(diagnose::tally(&report.findings));
        } else {
            detail
                .push("Where there is no evidence, the state may still differ from reality. See the coverage.".into());
        }
        let left_out = [
            (report.coverage.hidden_findings, "possible finding"),
            (report.coverage.ignored_findings, "ignored finding"),
            (report.other_findings, "other finding"),
        ];
        let left_out: Vec<_> =
            left_out.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)).collect();
        if !left_out.is_empty() {
            detail.push(format!("Not listed: {}.", left_out.join(", ")));
        }
        if report.request.period.until.is_some() && standing.is_some() {
            detail.push("Each status is the one at the last ingest, not at the end of the period.".into());
        }
        Self { standing, headline, detail: detail.join(" ") }
    }
}

/// A finding's kind as a heading.
pub fn title(finding: &Finding) -> String {
    let (initial, rest) = finding.kind.as_str().split_at(1);
    initial.to_uppercase() + &rest.replace('-', " ")
}
