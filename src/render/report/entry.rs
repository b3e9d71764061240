//! One entry of the ledger: a version, or a change that no version shows.

use anyhow::Result;
use serde::Serialize;

use super::actors::Author;
use super::anchors::{Anchors, VersionLink};
use super::candidates::LedgerVersion;
use super::findings::FindingLink;
use super::instances::Instances;
use super::limits::Folded;
use super::prose::Prose;
use crate::diagnose::{Excerpt, Finding, Unrecorded};
use crate::evidence::Provenance;
use crate::store::{Position, Status};
use crate::terraform::{Address, Operation, Path, Value};
use crate::text::some_of;
use crate::time::{Time, Window};
use crate::timeline::Confidence;
use crate::words;
use crate::words::short;

const LISTED_IMPORTS: usize = 10;
const LISTED_LAST_GOOD: usize = 10;
const LAST_GOOD_LINES: usize = 30;
const MAX_VALUE: usize = 160;

/// It has either `version` or `change`.
#[derive(Serialize)]
pub struct LedgerEntry<'a> {
    anchor: Option<String>,
    state: &'a str,
    author: Author<'a>,
    principal: Option<&'a str>,
    provenance: &'a Provenance,
    provenance_in_words: Option<String>,
    /// Each with "recorded" or "resolved", or else with nothing.
    findings: Vec<(FindingLink<'a>, &'static str)>,
    /// The findings whose last good version this is, each with what its resources held here.
    last_good_for: Vec<(FindingLink<'a>, Folded<LastGoodValue<'a>>)>,
    pub instances: Instances,
    version: Option<VersionFacts<'a>>,
    change: Option<ChangeFacts<'a>>,
}

#[derive(Serialize)]
struct VersionFacts<'a> {
    /// In the id of its digest.
    number: usize,
    id: &'a str,
    short_id: String,
    sha256: Option<String>,
    serial: Option<u64>,
    time: Time,
    status: Status,
    detail: Option<&'a str>,
    operation: Option<String>,
    /// In words: the resources that its run imported, if this is the run's last version.
    imported: Option<String>,
    /// Those who may have written it, if the writer is not known.
    candidates: &'a [String],
    after_gap: bool,
    is_purged: bool,
    /// Changes with no effect, which are not shown.
    noise: usize,
    /// Shows what was left out.
    command: String,
}

#[derive(Serialize)]
struct ChangeFacts<'a> {
    title: &'static str,
    when: Window,
    is_only_possible: bool,
    event_name: Option<&'a str>,
    event_id: Option<&'a str>,
    recorded_in: Option<VersionLink>,
}

#[derive(Serialize)]
struct LastGoodValue<'a> {
    address: &'a Address,
    is_present: bool,
    lines: Folded<String>,
}

impl<'a> LedgerEntry<'a> {
    pub fn of_version(
        prose: &Prose,
        candidate: &LedgerVersion<'a>,
        instances: Instances,
        noise: usize,
        anchors: &Anchors,
    ) -> Result<Self> {
        let (history, at) = (&candidate.part.history, candidate.at);
        let version = &history.versions[at];
        let short_id = history.short_id(at);
        let facts = VersionFacts {
            number: candidate.number,
            id: &version.id,
            sha256: version.sha256.map(hex::encode),
            serial: version.header.serial,
            time: version.time,
            status: version.status,
            detail: version.detail.as_deref(),
            operation: version.writer.operation.as_ref().map(Operation::to_string),
            imported: imported(candidate.part, at),
            candidates: &version.writer.candidates,
            after_gap: version.after_gap,
            is_purged: version.is_deleted_by_hand(),
            noise,
            command: prose.command(&history.command(&["diff", &short_id])),
            short_id,
        };
        Ok(Self {
            anchor: anchors.version(&history.state.url, at),
            state: history.state.name(),
            author: Author::of_version(history, at),
            principal: version.writer.principal.as_deref(),
            provenance: &version.writer.provenance,
            provenance_in_words: version.writer.provenance.in_words(),
            findings: turning_points(candidate),
            last_good_for: last_good_for(candidate)?,
            instances,
            version: Some(facts),
            change: None,
        })
    }

    /// `index` is its place among the report's unrecorded changes, and `listed` are the findings that the page shows.
    pub fn of_change(
        part: &'a Excerpt,
        change: &'a Unrecorded,
        index: usize,
        instances: Instances,
        listed: &'a [Finding],
        anchors: &Anchors,
    ) -> Self {
        let state = &part.history.state;
        let finding = listed.iter().find(|finding| change.finding_id.as_ref() == Some(&finding.id));
        let facts = ChangeFacts {
            title: words::unrecorded_title(change),
            when: change.when,
            is_only_possible: change.confidence == Confidence::Possible,
            event_name: change.call.as_ref().map(|event| event.name.as_str()),
            event_id: change.call.as_ref().map(|event| event.id.as_str()),
            recorded_in: change.recorded_in.map(|at| anchors.link_to_version(&part.history, at)),
        };
        Self {
            anchor: anchors.change(&state.url, index),
            state: state.name(),
            author: Author::of_change(change),
            principal: change.principal.as_deref(),
            provenance: &change.provenance,
            provenance_in_words: change.provenance.in_words(),
            findings: finding.map(|finding| (FindingLink::new(finding), "")).into_iter().collect(),
            last_good_for: Vec::new(),
            instances,
            version: None,
            change: Some(facts),
        }
    }
}

fn imported(part: &Excerpt, at: Position) -> Option<String> {
    let mut runs = part.runs.iter().filter(|run| run.wrote.last() == Some(&at));
    let mut imports = runs.next()?.imports.clone();
    imports.retain(|address| part.has_address(address));
    (!imports.is_empty()).then(|| some_of(imports, LISTED_IMPORTS))
}

fn last_good_for<'a>(candidate: &LedgerVersion<'a>) -> Result<Vec<(FindingLink<'a>, Folded<LastGoodValue<'a>>)>> {
    let mut findings = Vec::new();
    for &finding in &candidate.cited_by {
        if finding.last_good.as_ref().is_none_or(|version| version.at != candidate.at) {
            continue;
        }
        let addresses = finding.addresses.iter().filter(|address| candidate.part.has_address(address));
        let folded = addresses.clone().skip(LISTED_LAST_GOOD).count();
        let values = addresses.take(LISTED_LAST_GOOD).map(|address| last_good_value(candidate, finding, address));
        findings.push((FindingLink::new(finding), Folded { shown: values.collect::<Result<_>>()?, folded }));
    }
    Ok(findings)
}

/// The finding's attribute, or the object's id if the finding is about the whole object.
fn last_good_value<'a>(
    candidate: &LedgerVersion,
    finding: &Finding,
    address: &'a Address,
) -> Result<LastGoodValue<'a>> {
    let history = &candidate.part.history;
    // The resource may have had another address then.
    let (_, stays) = history.trace(&Vec::from_iter(history.object_at(address)?), &Path::default().key("id"), false)?;
    let mut instance = None;
    for stay in stays.iter().filter(|stay| stay.span.contains(candidate.at)) {
        instance = instance.or(history.instance(&stay.object, candidate.at)?);
    }
    let path = finding.attribute.clone().unwrap_or_else(|| Path::default().key("id"));
    let mut lines = Vec::new();
    if let Some(instance) = &instance {
        let value = instance.attributes.at(&path.0).unwrap_or(Value::Null);
        for (below, leaf) in value.leaves().into_iter().filter(|(_, leaf)| !leaf.is_empty()) {
            lines.push(format!("{} = {}", path.join(&below.0), short(leaf, MAX_VALUE)));
        }
        if lines.is_empty() && finding.attribute.is_some() {
            lines.push(format!("{path} = {}", short(&value, MAX_VALUE)));
        }
    }
    Ok(LastGoodValue {
        address,
        is_present: instance.is_some(),
        lines: Folded::new(lines.into_iter(), LAST_GOOD_LINES),
    })
}

/// The findings that the version first recorded or resolved.
fn turning_points<'a>(candidate: &LedgerVersion<'a>) -> Vec<(FindingLink<'a>, &'static str)> {
    let mut points = Vec::new();
    for finding in &candidate.cited_by {
        // A change that no version has recorded has the last good version as its first bad one.
        let first_bad =
            finding.first_bad.as_ref().filter(|bad| finding.last_good.as_ref().is_none_or(|good| good.at != bad.at));
        for (version, word) in [(first_bad, "recorded"), (finding.resolved.as_ref(), "resolved")] {
            if version.is_some_and(|version| version.at == candidate.at) {
                points.push((FindingLink::new(finding), word));
            }
        }
    }
    points
}
