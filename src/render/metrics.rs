//! `status --metrics`, in Prometheus's text format.

use std::fmt::Write;

use crate::diagnose::{Finding, Severity};
use crate::query::{StateStatus, StatusAnswer};
use crate::text::printable;
use crate::time::{SECOND, Time};

pub fn metrics(answer: &StatusAnswer, now: Time) -> String {
    let mut out = String::new();
    let label = |state: &StateStatus| {
        format!("state=\"{}\"", printable(state.name.unique()).replace('\\', "\\\\").replace('"', "\\\""))
    };
    // A zero is written too, so that an alert ends.
    let mut open = Vec::new();
    for state in &answer.states {
        for severity in [Severity::Low, Severity::Medium, Severity::High] {
            let counts = |finding: &&Finding| {
                finding.state.row == state.name.row && finding.severity == severity && finding.needs_attention()
            };
            open.push((
                format!("{{{},severity=\"{severity}\"}}", label(state)),
                answer.findings.iter().filter(counts).count() as i64,
            ));
        }
    }
    gauge(&mut out, "open_findings", "Findings that are proven, and neither resolved, acknowledged nor ignored.", open);
    let ages = |time_of: fn(&StateStatus) -> Option<Time>| {
        let age = |state| Some((format!("{{{}}}", label(state)), (now - time_of(state)?).max(0) / SECOND));
        answer.states.iter().filter_map(age).collect()
    };
    gauge(
        &mut out,
        "last_ingest_age_seconds",
        "Time since the state was last ingested.",
        ages(|state| state.last_ingest),
    );
    gauge(
        &mut out,
        "reality_read_age_seconds",
        "Time since the last known refresh.",
        ages(|state| state.overview.reality_read),
    );
    let lock_ages = ages(|state| Some(state.overview.lock.as_ref()?.since));
    gauge(&mut out, "lock_age_seconds", "Age of the lock that was held at the last ingest.", lock_ages);
    gauge(
        &mut out,
        "status_timestamp_seconds",
        "When this file was written. The ages are as of then.",
        vec![(String::new(), now.0 / SECOND)],
    );
    out
}

fn gauge(out: &mut String, name: &str, help: &str, samples: Vec<(String, i64)>) {
    let _ = writeln!(out, "# HELP tfhist_{name} {help}\n# TYPE tfhist_{name} gauge");
    for (labels, value) in samples {
        let _ = writeln!(out, "tfhist_{name}{labels} {value}");
    }
}
