//! Each answer as a [`Document`]. The names of its fields and lists are part of the public interface.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::document::{Document, RowList};
use super::rows::{self, CAUSE_COLUMNS, CHANGE_COLUMNS, RUN_COLUMNS, VERSION_COLUMNS, both, of_named_state, of_state};
use crate::diagnose::{Actual, Alteration, Finding};
use crate::evidence::Call;
use crate::history::{Blamed, History, Reader, Relabelled};
use crate::query::{
    BlameAnswer, BlameLine, Comparison, Depth, DiffAnswer, EvidenceEntry, FindingsAnswer, Inquiry, LogAnswer, LogEntry,
    LogQuestion, SearchAnswer, Secrets, ShowAnswer, StateDiff, StateMatch, StateStatus, StatusAnswer, TraceAnswer,
    Traced,
};
use crate::recover::{Goal, Way, Ways};
use crate::store::Position;
use crate::terraform::{Mode, Path, Value};
use crate::words;
use crate::words::Voice;

/// What fits in a job's summary or a ticket.
pub const BRIEF_FINDING_COLUMNS: [&str; 9] =
    ["severity", "kind", "confidence", "status", "state", "address", "attribute", "summary", "id"];
const EVENT_COLUMNS: [&str; 10] =
    ["state", "time", "type", "actor", "address", "attribute", "before", "after", "note", "source"];
const OUTSIDE_COLUMNS: [&str; 9] =
    ["state", "time", "summary", "actor", "address", "attribute", "before", "after", "finding_id"];
const RESOURCE_COLUMNS: [&str; 8] =
    ["state", "state_id", "version_id", "address", "deposed", "tainted", "attributes", "diverged"];
const BLAME_COLUMNS: [&str; 10] =
    ["state", "state_id", "address", "attribute", "value", "version_id", "serial", "time", "actor", "origin"];
const MATCH_COLUMNS: [&str; 9] =
    ["state", "state_id", "address", "attribute", "value", "from_version_id", "from", "until_version_id", "until"];
const STATUS_COLUMNS: [&str; 8] =
    ["state", "state_id", "open_findings", "last_apply", "last_apply_by", "reality_read", "last_ingest", "lock"];
const EVIDENCE_COLUMNS: [&str; 11] =
    ["state", "state_id", "id", "source", "line", "kind", "time", "status", "reason", "version_ids", "events"];
const WAY_COLUMNS: [&str; 6] = ["state", "kind", "title", "effect", "configuration", "commands"];

fn change_list() -> RowList {
    RowList::new("changes", &[&CHANGE_COLUMNS[..], &CAUSE_COLUMNS].concat())
}

fn finding_list(findings: &[Finding], columns: &[&str], voice: &Voice) -> Result<RowList> {
    RowList::of("findings", columns, findings.iter().map(|finding| rows::finding(finding, voice)))
}

pub fn findings(answer: &FindingsAnswer, columns: &[&str], voice: &Voice) -> Result<Document> {
    let actual_row = |actual: &Actual| {
        let mismatch = actual.mismatch.as_ref();
        json!({
            "verdict": actual.verdict, "summary": voice.spell(&words::agreement(actual, voice)),
            "last_written_version_id": actual.last_written.id,
            "last_good_version_id": mismatch.and_then(|finding| rows::id_of(&finding.last_good)),
            "first_bad_version_id": mismatch.and_then(|finding| rows::id_of(&finding.first_bad)),
        })
    };
    let seen = voice.spell(&words::coverage_in_full(&answer.coverage));
    Document::of(finding_list(&answer.findings, columns, voice)?)
        .caption(format!("{} {seen}", words::verdict_on_findings(answer)))
        .field("coverage", rows::coverage(&answer.coverage, voice))?
        .field("actual", answer.actual.as_ref().map(actual_row))
}

pub fn status(answer: &StatusAnswer, columns: &[&str], voice: &Voice) -> Result<Document> {
    let mut states = RowList::new("states", &STATUS_COLUMNS);
    for StateStatus { name, overview, open_findings, needs_attention, last_ingest } in &answer.states {
        let apply = overview.last_apply.as_ref();
        let fields = json!({
            "open_findings": open_findings, "needs_attention": needs_attention, "status": overview.status,
            "last_apply": apply.map(|apply| apply.since), "last_apply_by": apply.map(|apply| &apply.actor),
            "reality_read": overview.reality_read, "last_ingest": last_ingest, "lock": overview.lock,
        });
        states.push(of_named_state(name, fields))?;
    }
    Document::of(finding_list(&answer.findings, columns, voice)?)
        .list(states)
        .caption(format!("{} {}", words::verdict_on_status(answer), voice.spell(&words::limits_of_status(answer))))
        .field("hidden_findings", answer.hidden.len())
}

/// What comparisons add up to.
struct ComparisonLists {
    changes: RowList,
    schema_downgrades: RowList,
    schema_upgrades: RowList,
    identities: RowList,
}

impl ComparisonLists {
    fn new() -> Self {
        Self {
            changes: change_list(),

            schema_downgrades: RowList::only_in_json("schema_downgrades"),
            schema_upgrades: RowList::only_in_json("schema_upgrades"),
            identities: RowList::only_in_json("identities"),
        }
    }

    fn add(&mut self, comparison: &Comparison, inquiry: &Inquiry, secrets: Secrets) -> Result<()> {
        let (history, is_one_step, after_gap) = (&comparison.history, comparison.is_one_step(), comparison.spans_gap());
        comparison.each_instance(inquiry, Depth::Full, secrets, |instance| {
            for change in &instance.changes {
                let mut row = rows::change(history, comparison.to, change);
                (row.actor, row.after_gap) = (row.actor.filter(|_| is_one_step), after_gap);
                self.changes.push(row)?;
            }
            Ok(())
        })?;
        let version_id = &history.versions[comparison.to].id;
        for Relabelled { address, before, after } in &comparison.relabelled {
            if before.schema_version != after.schema_version {
                let list = if after.schema_version < before.schema_version {
                    &mut self.schema_downgrades
                } else {
                    &mut self.schema_upgrades
                };
                let fields = json!({"address": address, "before": before.schema_version, "after": after.schema_version, "version_id": version_id});
                list.push(of_state(&history.state, fields))?;
            }
            if before.identity != after.identity {
                let fields = json!({"address": address, "before": before.identity, "after": after.identity, "version_id": version_id});
                self.identities.push(of_state(&history.state, fields))?;
            }
        }
        Ok(())
    }

    fn after(self, document: Document) -> Result<Document> {
        document
            .list(self.changes)
            .list_as_field(self.schema_downgrades)?
            .list_as_field(self.schema_upgrades)?
            .list_as_field(self.identities)
    }
}

fn add_readers(list: &mut RowList, history: &History, at: Position, readers: Vec<Reader>) -> Result<()> {
    readers.into_iter().try_for_each(|reader| list.push(rows::reader(history, at, reader)))
}

pub fn diff(answer: &DiffAnswer, inquiry: &Inquiry, secrets: Secrets) -> Result<Document> {
    let (mut lists, mut readers) = (ComparisonLists::new(), RowList::only_in_json("readers"));
    for comparison in answer.comparisons() {
        lists.add(comparison, inquiry, secrets)?;
        add_readers(&mut readers, &comparison.history, comparison.to, comparison.readers(inquiry)?)?;
    }
    let (mut outside, mut states) =
        (RowList::new("outside_changes", &OUTSIDE_COLUMNS), RowList::only_in_json("states"));
    let ends = |part: &StateDiff| [part.from, part.to].map(|at| at.map(|at| part.history.versions[at].id.clone()));
    for part in &answer.parts {
        part.outside
            .iter()
            .flat_map(|change| rows::unrecorded(&part.history, change))
            .try_for_each(|row| outside.push(row))?;
        let ([from, to], notes) =
            (ends(part), Vec::from_iter(part.notes.iter().map(|note| words::end_note(&part.history, *note))));
        if part.was_written {
            let fields =
                json!({"from_version_id": from, "to_version_id": to, "deleted": part.is_deletion(), "notes": notes});
            states.push(of_state(&part.history.state, fields))?;
        }
    }
    let [from, to] = answer.parts.first().filter(|_| answer.states == 1).map(ends).unwrap_or_default();
    let document = Document::default().field("from_version_id", from)?.field("to_version_id", to)?;
    lists
        .after(document.field("hidden_noise", answer.hidden_noise())?)?
        .list(outside)
        .list_as_field(readers)?
        .list_as_field(states)
}

/// With `patch`, it has each version's changes too.
pub fn log<'a>(answer: &LogAnswer<'a>, inquiry: &Inquiry<'a>, patch: Option<&LogQuestion>) -> Result<Document> {
    let (mut versions, mut runs) = (RowList::new("versions", &VERSION_COLUMNS), RowList::new("runs", &RUN_COLUMNS));
    let (mut lists, mut unrecorded) = (ComparisonLists::new(), RowList::only_in_json("unrecorded"));
    let mut readers = RowList::only_in_json("readers");
    for LogEntry { history, run, versions: listed } in &answer.entries {
        runs.push(rows::run(history, run))?;
        if !run.unrecorded.is_empty() {
            unrecorded.push(both(rows::run(history, run), json!({"addresses": run.unrecorded})))?;
        }
        for at in listed.iter().copied() {
            versions.push(rows::version(history, at, &|_| true)?)?;
            let changed = history.actions_at(at)?;
            add_readers(
                &mut readers,
                history,
                at,
                inquiry.links.readers(history, history.versions[at].time, at, changed.keys())?,
            )?;
            if let Some(question) = patch.filter(|_| history.versions[at].is_readable()) {
                lists.add(&question.patch(history, at)?, inquiry, Secrets::Masked)?;
            }
        }
    }
    let document = Document::of(versions).list(runs);
    let document = if patch.is_some() { lists.after(document)? } else { document };
    let calls = answer
        .outside_calls
        .as_ref()
        .map(|calls| Vec::from_iter(calls.iter().map(|(state, call)| rows::event(state, call))));
    document
        .list_as_field(readers)?
        .list_as_field(unrecorded)?
        .field("unknown_writers", answer.unknown_writers)?
        .field("outside_calls", calls)
}

pub fn trace(answer: &TraceAnswer, voice: &Voice) -> Result<Document> {
    let (mut changes, mut events) = (change_list(), RowList::new("events", &EVENT_COLUMNS));
    for entry in &answer.entries {
        match &entry.content {
            Traced::Event(event) => events.push(rows::event(&entry.history.name, event))?,
            Traced::Write(write) => write
                .changes
                .iter()
                .try_for_each(|change| changes.push(rows::change(&entry.history, write.at, change)))?,
        }
    }
    Document::of(changes)
        .list(events)
        .list(finding_list(&answer.findings, &BRIEF_FINDING_COLUMNS, voice)?)
        .field("handovers", Vec::from_iter(answer.journey.handovers.iter().map(rows::handover)))?
        .field("hidden_noise", answer.hidden_noise)
}

#[derive(Serialize)]
struct ResourceRow<'a> {
    version_id: &'a str,
    address: &'a str,
    deposed: Option<&'a str>,
    tainted: bool,
    attributes: &'a Value,
    sensitive_paths: Vec<Path>,
    diverged: Vec<rows::DivergedRow<'a>>,
}

/// Outputs have a list of their own, unless they were asked for.
pub fn show(answer: &ShowAnswer, secrets: Secrets) -> Result<Document> {
    let (mut resources, mut outputs) =
        (RowList::new("resources", &RESOURCE_COLUMNS), RowList::new("outputs", &RESOURCE_COLUMNS));
    let history = &answer.history;
    answer.each_instance(secrets, |address, instance, diverged| {
        let row = ResourceRow {
            version_id: &history.versions[answer.at].id,
            address: address.instance_text(),
            deposed: address.deposed(),
            tainted: instance.tainted,
            attributes: &instance.attributes,
            sensitive_paths: instance.attributes.secret_paths(&Path::default()),
            diverged: rows::diverged(diverged),
        };
        let list = if address.mode() == Mode::Output && !answer.is_addressed { &mut outputs } else { &mut resources };
        list.push(of_state(&history.state, row))
    })?;
    Document::of(resources).list(outputs).field("version", rows::version(history, answer.at, &|_| true)?)
}

pub fn blame(answer: &BlameAnswer) -> Result<Document> {
    let call_row = |(call, alteration): &(Call, Alteration)| {
        json!({
            "attribute": alteration.attribute, "time": call.time, "actor": call.actor, "principal": call.principal,
            "event_id": call.id, "event_name": call.name,
        })
    };
    let mut list = RowList::new("attributes", &[&BLAME_COLUMNS[..], &CAUSE_COLUMNS].concat());
    let mut diverged = RowList::new("diverged", &["address", "attribute", "real_value", "finding_id"]);
    for instance in &answer.instances {
        let address = &instance.address;
        for BlameLine { blamed: Blamed { attribute, value, history, at, .. }, explanation, came_from, calls } in
            &instance.lines
        {
            let version = &history.versions[*at];
            let fields = json!({
                "address": address.instance_text(), "deposed": address.deposed(), "attribute": attribute, "value": value,
                "version_id": version.id, "serial": version.header.serial, "time": version.time, "actor": history.author(*at),
                "origin": if history.is_edge(*at) { "at_or_before" } else { "changed" },
                "sensitive_paths": value.secret_paths(attribute), "version_state": history.state.name(),
                "version_state_id": history.state.url, "came_from": came_from,
                "outside_calls": Vec::from_iter(calls.iter().map(call_row)),
            });
            let provenance = rows::provenance_of_change(history, *at, explanation.cause);
            list.push(of_state(&answer.history.state, both(both(fields, provenance), explanation)))?;
        }
        rows::diverged(&instance.diverged)
            .into_iter()
            .try_for_each(|row| diverged.push(both(json!({"address": address}), row)))?;
    }
    Ok(Document::of(list).list(diverged))
}

pub fn search(answer: &SearchAnswer) -> Result<Document> {
    let mut matches = RowList::new("matches", &MATCH_COLUMNS);
    for StateMatch { history, found, is_whole } in &answer.matches {
        let (from, until) = (&history.versions[found.from], found.until);
        let fields = json!({
            "address": found.address.instance_text(), "deposed": found.address.deposed(), "attribute": found.attribute,
            "value": found.value, "from_version_id": from.id, "from": from.time,
            "until_version_id": until.map(|until| &history.versions[until.at].id), "until": until.map(|until| until.time),
            "sensitive_paths": found.value.secret_paths(&found.attribute), "whole": is_whole,
        });
        matches.push(of_state(&history.state, fields))?;
    }
    let mut in_evidence = RowList::only_in_json("evidence_matches");
    for (state, found) in &answer.in_evidence {
        let state = state.as_ref();
        in_evidence.push(both(
            found,
            json!({"state": state.map(|state| &state.name), "state_id": state.map(|state| &state.url)}),
        ))?;
    }
    Document::of(matches).list_as_field(in_evidence)?.field("run_matches", &answer.in_runs)
}

pub fn ways(goal: &Goal, ways: &Ways, voice: &Voice) -> Result<Document> {
    let row = |Way { kind, title, effect, configuration, commands, .. }: &Way| {
        let commands = Vec::from_iter(commands.iter().map(|command| command.spell(&voice.audience)));
        let fields = json!({"kind": kind, "title": title, "effect": voice.spell(effect), "configuration": configuration, "commands": commands});
        of_state(&goal.history.state, fields)
    };
    Document::of(RowList::of("ways", &WAY_COLUMNS, ways.open.iter().map(row))?)
        .field("finding_id", goal.finding.map(|finding| &finding.id))?
        .field("addresses", Vec::from_iter(goal.missing.losses.iter().map(|loss| &loss.address)))?
        .field("notes", &ways.notes)?
        .field("not_possible", Vec::from_iter(ways.closed.iter().map(|reason| voice.spell(reason))))?
        .field("other_finding_ids", Vec::from_iter(goal.others.iter().map(|other| &other.id)))
}

pub fn evidence(entries: &[EvidenceEntry]) -> Result<Document> {
    let mut list = RowList::new("evidence", &EVIDENCE_COLUMNS);
    for entry @ EvidenceEntry { file, time, ended, status, piece } in entries {
        let piece = piece.as_ref();
        let home = piece.and_then(|piece| piece.home.as_ref());
        let fields = json!({
            "state": home.map(|home| &home.state.name), "state_id": home.map(|home| &home.state.url), "id": file.id(),
            "source": file.name, "sha256": hex::encode(file.sha256), "line": piece.map(|piece| piece.line),
            "kind": entry.kind(), "time": time, "ended": ended, "outcome": piece.map(|piece| piece.outcome),
            "status": status, "reason": words::reason_for_place(entry),
            "version_ids": home.map_or(&[][..], |home| &home.version_ids),
            "events": file.trail.filter(|_| piece.is_none()).map(|trail| trail.events),
            "unread_lines": piece.map_or(0, |piece| piece.unread_lines),
            "first_unread_line": piece.map(|piece| piece.first_unread_line),
        });
        list.push(both(fields, piece.map(|piece| piece.provenance.clone()).unwrap_or_default()))?;
    }
    Ok(Document::of(list))
}
