//! The table of applies that a report leads with, and the changes outside Terraform that follow it.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::anchors::{Anchors, VersionLink};
use super::limits::{Folded, Limits};
use crate::diagnose::{Alteration, Excerpt, Finding, Severity, Standing, Unrecorded, UnrecordedKind};
use crate::evidence::short_commit;
use crate::query::{Apply, Approval, AuditReport, Exception};
use crate::render::document::{Document, RowList};
use crate::render::rows;
use crate::sorting::Sorting;
use crate::terraform::{Address, Operation};
use crate::text::some_of;
use crate::time::{Time, Window};
use crate::words;

const COLUMNS: [&str; 14] = [
    "started",
    "state",
    "actor",
    "triggered_by",
    "commit",
    "pull_request",
    "approved_by",
    "approval",
    "exceptions",
    "changed",
    "operation",
    "outcome",
    "pipeline",
    "state_id",
];
const ADDRESSES: usize = 3;

pub fn row<'r>(apply: &Apply<'r, 'r>) -> Result<impl Serialize + use<'r>> {
    let addresses = apply.addresses()?;
    let fields = json!({
        "exceptions": Vec::from_iter(apply.approval.exception()), "approval": words::approval_in_words(apply.approval),
        "changed": some_of(&addresses, usize::MAX), "addresses": addresses,
    });
    Ok(rows::both(rows::run(&apply.part.history, apply.run), fields))
}

pub fn summary(applies: &[Apply]) -> String {
    format!("{} {}", words::applies_in_sum(applies), words::limits_of_approvals(applies)).trim_end().to_owned()
}

/// That table alone.
pub fn document(report: &AuditReport) -> Result<Document> {
    let (applies, mut list) = (report.applies(), RowList::new("applies", &COLUMNS));
    applies.iter().try_for_each(|apply| list.push(row(apply)?))?;
    let mut caption = summary(&applies);
    for removal in &report.removals {
        caption = format!("{caption} {}", words::removal_in_words(removal));
    }
    Document::of(list)
        .caption(caption)
        .field("as_of", report.freshness.as_of)?
        .field("applies_summary", summary(&applies))?
        .field("removals", &report.removals)
}

#[derive(Serialize)]
pub struct AppliesTable<'a> {
    summary: String,
    limits: String,
    cloudtrail_until: Option<Time>,
    /// Newest first. If not all fit, those with an exception are kept.
    rows: Folded<ApplyRow<'a>>,
    /// The verdicts that the rows have, for the filter.
    approvals: Vec<&'static str>,
    outside: Folded<OutsideRow<'a>>,
}

#[derive(Serialize)]
struct ApplyRow<'a> {
    time: Time,
    state: &'a str,
    operation: Option<String>,
    who: Option<&'a str>,
    commit: Option<&'a str>,
    pull_request: Option<&'a str>,
    approved_by: Option<&'a str>,
    approval: &'static str,
    /// How it is coloured.
    standing: Standing,
    has_failed: bool,
    addresses: Folded<String>,
    wrote: Vec<VersionLink>,
}

#[derive(Serialize)]
struct OutsideRow<'a> {
    when: Window,
    state: &'a str,
    who: Option<&'a str>,
    what: Folded<String>,
    finding: Option<(&'a str, Standing, Severity)>,
}

impl<'a> AppliesTable<'a> {
    pub fn new(report: &'a AuditReport<'a>, limits: &Limits, anchors: &Anchors) -> Result<Self> {
        let mut applies = report.applies();
        let (summary, all, doubts) =
            (words::applies_in_sum(&applies), applies.len(), words::limits_of_approvals(&applies));
        applies.reverse();
        applies.order_by_key(|apply| standing_of(apply.approval));
        applies.truncate(limits.applies);
        applies.order_by_key(|apply| Reverse(apply.run.started));
        if report.reads_oldest_first() {
            applies.reverse();
        }
        let approvals = BTreeSet::from_iter(applies.iter().map(|apply| apply.approval));
        let shown = applies.iter().map(|apply| apply_row(apply, anchors)).collect::<Result<Vec<_>>>()?;
        let mut outside: Vec<_> =
            report.unrecorded().filter(|(_, change)| change.kind == UnrecordedKind::OutOfBand).collect();
        outside.order_by_key(|(_, change)| Reverse(change.time()));
        let summary = format!("{summary} {}", words::outside_changes_in_sum(outside.len()));
        let listed = report.first_findings(limits.findings);
        Ok(Self {
            summary,
            limits: doubts,
            cloudtrail_until: report.coverage.cloudtrail_to,
            rows: Folded { folded: all - shown.len(), shown },
            approvals: approvals.into_iter().map(words::approval_in_words).collect(),
            outside: Folded::new(
                outside.into_iter().map(|(part, change)| outside_row(part, change, listed)),
                limits.applies,
            ),
        })
    }
}

fn standing_of(approval: Approval) -> Standing {
    match approval {
        Approval::Excepted(Exception::NoEvidence) | Approval::NotFetched => Standing::Possible,
        Approval::Excepted(_) => Standing::Open,
        Approval::ByAnother | Approval::BySomebody => Standing::Resolved,
    }
}

fn apply_row<'a>(apply: &Apply<'a, 'a>, anchors: &Anchors) -> Result<ApplyRow<'a>> {
    let Apply { part, run, approval, .. } = *apply;
    let writer = run.wrote.first().and_then(|at| part.history.versions[*at].writer.actor.as_deref());
    Ok(ApplyRow {
        time: run.started,
        state: part.history.state.name(),
        operation: run.operation.as_ref().filter(|own| **own != Operation::Apply).map(Operation::to_string),
        who: run.provenance.triggered_by.as_deref().or(run.actor.as_deref()).or(writer),
        commit: run.provenance.commit.as_deref().map(short_commit),
        pull_request: run.provenance.pull_request.as_deref(),
        approved_by: run.provenance.approved_by.as_deref(),
        approval: words::approval_in_words(approval),
        standing: standing_of(approval),
        has_failed: run.has_failed,
        addresses: Folded::new(apply.addresses()?.iter().map(Address::to_string), ADDRESSES),
        wrote: run.wrote.last().map(|at| anchors.link_to_version(&part.history, *at)).into_iter().collect(),
    })
}

fn outside_row<'a>(part: &'a Excerpt, change: &'a Unrecorded, findings: &'a [Finding]) -> OutsideRow<'a> {
    let name = |Alteration { address, attribute, .. }: &Alteration| {
        let attribute = attribute.as_ref().map_or("(as a whole)".into(), ToString::to_string);
        format!("{} {attribute}", address.as_ref().map_or("", Address::as_str))
    };
    let finding = findings.iter().find(|finding| Some(&finding.id) == change.finding_id.as_ref());
    OutsideRow {
        when: change.when,
        state: part.history.state.name(),
        who: change.proven_actor(),
        what: Folded::new(BTreeSet::from_iter(change.alterations.iter().map(name)).into_iter(), ADDRESSES),
        finding: finding.map(|finding| (finding.id.as_str(), finding.standing(), finding.severity)),
    }
}
