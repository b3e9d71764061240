//! The resources that one entry of the ledger changed, in a plan's notation.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::candidates::Candidate;
use super::limits::{Folded, Limits};
use crate::diff::{Action, Change, Differ, Edit};
use crate::report::unrecorded::{Effect, Unrecorded};
use crate::report::{Line, Report, edit_lines, heading, short};
use crate::store::Status;
use crate::terraform::{Mode, Value};
use crate::text::count;

const MAX_VALUE: usize = 160;

#[derive(Serialize)]
pub struct Instances {
    pub shown: Vec<Instance>,
    pub folded: usize,
    /// Among those that are folded.
    pub folded_deletions: usize,
}

#[derive(Serialize)]
pub struct Instance {
    sign: &'static str,
    address: String,
    notes: String,
    pub actions: BTreeSet<Action>,
    pub lines: Folded<Line>,
}

impl Instances {
    /// `changes` are the version's, in address order.
    pub fn of_version(report: &Report, version: &Candidate, changes: &[Change], limits: &Limits) -> Result<Self> {
        if version.part.deletes_state(version.at) {
            return Ok(Self { shown: vec![whole_state(version)], folded: 0, folded_deletions: 0 });
        }
        let has = |group: &[Change], action| group.iter().any(|change| change.action == action);
        let mut groups: Vec<&[Change]> = changes.chunk_by(|a, b| a.address == b.address).collect();
        // What a finding is about comes first, and then what is gone, so that these are left out last.
        groups.sort_by_key(|group| {
            let address = Some(group[0].address.as_str());
            let is_cited = version.cited_by.iter().any(|finding| finding.address.as_deref() == address);
            (!is_cited, !has(group, Action::Delete), !has(group, Action::Replace))
        });
        let (kept, rest) = groups.split_at(groups.len().min(limits.instances));
        Ok(Self {
            shown: kept.iter().map(|group| recorded(report, version, group, limits)).collect::<Result<_>>()?,
            folded: rest.len(),
            folded_deletions: rest.iter().filter(|group| has(group, Action::Delete)).count(),
        })
    }

    pub fn of_change(differ: Differ, change: &Unrecorded, limits: &Limits) -> Self {
        let is_deletion = |group: &[Effect]| group.iter().any(|effect| effect.action == Some(Action::Delete));
        let mut groups: Vec<&[Effect]> = change.effects.chunk_by(|a, b| a.address == b.address).collect();
        groups.sort_by_key(|group| !is_deletion(group));
        let (kept, rest) = groups.split_at(groups.len().min(limits.instances));
        Self {
            shown: kept.iter().map(|group| unrecorded(differ, group, limits)).collect(),
            folded: rest.len(),
            folded_deletions: rest.iter().filter(|group| is_deletion(group)).count(),
        }
    }

    pub fn count_lines(&self) -> usize {
        self.shown.iter().map(|instance| 1 + instance.lines.shown.len()).sum()
    }
}

fn whole_state(version: &Candidate) -> Instance {
    let history = &version.part.history;
    let mut notes = if history.versions[version.at].status == Status::Empty { "emptied" } else { "deleted" }.to_owned();
    if let Some(before) = version.at.checked_sub(1).map(|before| &history.versions[before])
        && before.is_readable()
    {
        notes += &format!(" while it tracked {}", count(before.resources, "resource"));
    }
    Instance {
        sign: "-",
        address: "The whole state".to_owned(),
        notes,
        actions: BTreeSet::from([Action::Delete]),
        lines: Folded { shown: Vec::new(), folded: 0 },
    }
}

/// `changes` are those of one instance.
fn recorded(report: &Report, version: &Candidate, changes: &[Change], limits: &Limits) -> Result<Instance> {
    let (sign, notes) = heading(changes);
    let address = &changes[0].address;
    // As in `diff`, a creation shows its attributes only if it is an output or was asked for by address.
    let is_spelled_out = address.mode() == Mode::Output || !report.request.addresses.is_empty();
    let differ = version.part.history.differ();
    let mut lines = Vec::new();
    for change in changes.iter().cloned() {
        let parts = if is_spelled_out { report.spelled_out(version.part, version.at, change)? } else { vec![change] };
        lines.extend(parts.iter().flat_map(|part| edit_lines(differ, &part.edit, MAX_VALUE)));
    }
    Ok(Instance {
        sign,
        address: address.to_string(),
        notes,
        actions: changes.iter().map(|change| change.action).collect(),
        lines: Folded::new(lines.into_iter(), limits.lines),
    })
}

/// `effects` are those on one instance.
fn unrecorded(differ: Differ, effects: &[Effect], limits: &Limits) -> Instance {
    let actions: BTreeSet<Action> = effects.iter().filter_map(|effect| effect.action).collect();
    let sign = if actions.contains(&Action::Delete) {
        "-"
    } else if actions.contains(&Action::Create) {
        "+"
    } else {
        "~"
    };
    let lines: Vec<Line> = effects.iter().flat_map(|effect| effect_lines(differ, effect)).collect();
    Instance {
        sign,
        address: effects[0].address.as_ref().map_or("The resources are not known.".to_owned(), ToString::to_string),
        notes: String::new(),
        actions,
        lines: Folded::new(lines.into_iter(), limits.lines),
    }
}

fn effect_lines(differ: Differ, effect: &Effect) -> Vec<Line> {
    let Some(path) = &effect.attribute else { return Vec::new() };
    let text = match (&effect.before, &effect.after) {
        (Some(before), Some(after)) => {
            // Null also stands for a block that a set lacks, so "null -> block" would say that the set was empty.
            let if_set = |value: &Value| (*value != Value::Null).then(|| value.clone());
            let edit = Edit { path: path.clone(), before: if_set(before), after: if_set(after), ..Edit::default() };
            return edit_lines(differ, &edit, MAX_VALUE);
        }
        (Some(before), None) => format!("{path}: {} -> (not known)", short(before, MAX_VALUE)),
        (None, Some(after)) => format!("{path}: (not known) -> {}", short(after, MAX_VALUE)),
        (None, None) => format!("{path} (the values are not known)"),
    };
    vec![Line { sign: '~', depth: 0, text }]
}
