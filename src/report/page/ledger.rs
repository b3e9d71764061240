//! The versions that a page lists, with their changes and digests.
//!
//! When not all fit, those that a finding cites are kept first, and then the newest.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use super::label::Label;
use super::limits::{Folded, Limits};
use crate::diagnose::Finding;
use crate::diff::{Action, Change};
use crate::report::model::Part;
use crate::report::{Line, Report, edit_lines, heading};
use crate::store::Status;
use crate::terraform::{Mode, Operation};
use crate::time::Time;

const MAX_VALUE: usize = 160;

#[derive(Serialize)]
pub struct Ledger<'a> {
    /// Newest first; a post-mortem tells its story from the start.
    entries: Folded<LedgerVersion<'a>>,
    digests: Folded<Digest<'a>>,
    /// What the filters offer.
    actors: BTreeSet<&'a str>,
    actions: BTreeSet<Action>,
    /// Changes in these entries that were only spelling.
    noise: usize,
    /// By state and position, the number in an entry's anchor.
    #[serde(skip)]
    numbers: HashMap<(&'a str, usize), usize>,
}

#[derive(Serialize)]
struct LedgerVersion<'a> {
    anchor: String,
    state: &'a str,
    id: String,
    serial: Option<u64>,
    time: Time,
    status: Status,
    detail: Option<&'a str>,
    operation: Option<&'a str>,
    actor: Option<&'a str>,
    /// Why there is no actor.
    doubt: Option<String>,
    /// Its commit and people, in words.
    provenance: Option<String>,
    pipeline: Option<String>,
    /// The findings that it first recorded or resolved, and which of the two.
    turns: Vec<(Label<'a>, &'static str)>,
    instances: Folded<Instance>,
    /// Shows what was folded.
    command: String,
}

#[derive(Serialize)]
struct Instance {
    sign: &'static str,
    address: String,
    notes: String,
    actions: BTreeSet<Action>,
    lines: Folded<Line>,
}

#[derive(Serialize)]
struct Digest<'a> {
    state: &'a str,
    id: &'a str,
    serial: Option<u64>,
    time: Time,
    status: Status,
    sha256: Option<String>,
}

struct Candidate<'a> {
    part: &'a Part<'a>,
    at: usize,
    /// Its place among all versions: by time, but within a state in the bucket's order.
    number: usize,
    cited_by: Vec<&'a Finding>,
}

impl<'a> Ledger<'a> {
    pub fn new(report: &'a Report, limits: &Limits) -> Result<Self> {
        let is_post_mortem = report.subject().is_some();
        let mut candidates = candidates(report, limits);
        let total = candidates.len();
        let reading_order = |number: usize| if is_post_mortem { number } else { total - number };
        candidates.sort_by_key(|candidate| (candidate.cited_by.is_empty(), reading_order(candidate.number)));

        let (mut entries, mut numbers, mut lines, mut noise) = (Vec::new(), HashMap::default(), 0, 0);
        for candidate in candidates.iter().take(limits.entries) {
            if lines >= limits.ledger_lines {
                break;
            }
            let (changes, hidden) = report.changes(candidate.part, candidate.at)?;
            let entry = candidate.entry(report, &changes, limits)?;
            lines += entry.instances.shown.iter().map(|instance| 1 + instance.lines.shown.len()).sum::<usize>();
            noise += hidden;
            numbers.insert((candidate.part.history.state.url.as_str(), candidate.at), candidate.number);
            entries.push((candidate.number, entry));
        }
        entries.sort_by_key(|(number, _)| reading_order(*number));
        let shown: Vec<LedgerVersion> = entries.into_iter().map(|(_, entry)| entry).collect();

        let digests = candidates.len().min(limits.digests);
        candidates[..digests].sort_by_key(|candidate| (candidate.part.history.state.name(), Reverse(candidate.number)));
        let instances = shown.iter().flat_map(|entry| &entry.instances.shown);
        Ok(Self {
            actors: shown.iter().filter_map(|entry| entry.actor).collect(),
            actions: instances.flat_map(|instance| instance.actions.iter().copied()).collect(),
            entries: Folded { folded: candidates.len() - shown.len(), shown },
            digests: Folded::new(candidates.iter().map(Candidate::digest), digests),
            noise,
            numbers,
        })
    }

    /// Of a version's entry, if it has one.
    pub fn anchor(&self, state_id: &str, at: usize) -> Option<String> {
        self.numbers.get(&(state_id, at)).copied().map(anchor)
    }
}

fn anchor(number: usize) -> String {
    format!("version-{number}")
}

fn candidates<'a>(report: &'a Report, limits: &Limits) -> Vec<Candidate<'a>> {
    let mut citations = HashMap::<(&str, usize), Vec<&Finding>>::default();
    for finding in report.findings.iter().take(limits.findings) {
        let cited = finding.evidence.iter().filter_map(|moment| Some(moment.version.as_ref()?.at.0));
        for at in cited.collect::<BTreeSet<_>>() {
            citations.entry((&finding.state_id, at)).or_default().push(finding);
        }
    }
    let mut all = Vec::new();
    for part in &report.parts {
        let mut order = Time(i64::MIN);
        for &at in &part.versions {
            order = order.max(part.history.versions[at].time);
            all.push((order, part, at));
        }
    }
    all.sort_by_key(|(order, ..)| *order);
    let candidate = |(number, (_, part, at)): (usize, (Time, &'a Part, usize))| {
        let cited_by = citations.remove(&(part.history.state.url.as_str(), at)).unwrap_or_default();
        Candidate { part, at, number, cited_by }
    };
    all.into_iter().enumerate().map(candidate).collect()
}

impl<'a> Candidate<'a> {
    fn entry(&self, report: &Report, changes: &[Change], limits: &Limits) -> Result<LedgerVersion<'a>> {
        let (history, at) = (&self.part.history, self.at);
        let (version, id) = (&history.versions[at], history.short_id(at));
        let mut groups: Vec<&[Change]> = changes.chunk_by(|a, b| a.address == b.address).collect();
        // What a finding is about comes first, so that it is never the part that is folded.
        groups.sort_by_key(|group| {
            self.cited_by.iter().all(|finding| finding.address.as_deref() != Some(group[0].address.as_str()))
        });
        let shown = groups.iter().take(limits.instances).map(|group| self.instance(report, group, limits));
        let shown = shown.collect::<Result<Vec<_>>>()?;
        let turns = self.cited_by.iter().flat_map(|finding| {
            let turns = [(&finding.first_bad, "recorded"), (&finding.resolved, "resolved")];
            let here = turns.into_iter().filter(|(version, _)| version.as_ref().is_some_and(|turn| turn.at.0 == at));
            here.map(|(_, turn)| (Label::new(finding), turn))
        });
        let doubt = history.doubt(at);
        Ok(LedgerVersion {
            anchor: anchor(self.number),
            state: history.state.name(),
            serial: version.header.serial,
            time: version.time,
            status: version.status,
            detail: version.detail.as_deref(),
            operation: version.writer.operation.as_ref().map(Operation::as_str),
            actor: history.author(at),
            doubt,
            provenance: history.provenance(at).in_words(),
            pipeline: history.provenance(at).pipeline,
            turns: turns.collect(),
            instances: Folded { folded: groups.len() - shown.len(), shown },
            command: report.pasteable(&history.command(&["diff", &id])),
            id,
        })
    }

    fn instance(&self, report: &Report, changes: &[Change], limits: &Limits) -> Result<Instance> {
        let ((sign, notes), address) = (heading(changes), &changes[0].address);
        // As in `diff`, a creation shows its attributes only if it is an output or was asked for by address.
        let is_spelled_out = address.mode() == Mode::Output || !report.request.addresses.is_empty();
        let mut lines = Vec::new();
        for change in changes.iter().cloned() {
            let parts = if is_spelled_out { report.spelled_out(self.part, self.at, change)? } else { vec![change] };
            lines.extend(parts.iter().flat_map(|part| edit_lines(self.part.history.differ(), &part.edit, MAX_VALUE)));
        }
        Ok(Instance {
            sign,
            address: address.to_string(),
            notes,
            actions: changes.iter().map(|change| change.action).collect(),
            lines: Folded::new(lines.into_iter(), limits.lines),
        })
    }

    fn digest(&self) -> Digest<'a> {
        let version = &self.part.history.versions[self.at];
        Digest {
            state: self.part.history.state.name(),
            id: &version.id,
            serial: version.header.serial,
            time: version.time,
            status: version.status,
            sha256: version.sha256.map(hex::encode),
        }
    }
}
