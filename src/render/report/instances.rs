//! The resources that one entry of the ledger changed, in a plan's notation.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::candidates::LedgerVersion;
use super::limits::{Folded, Limits};
use crate::diagnose::{Alteration, Unrecorded};
use crate::diff::{Action, Differ};
use crate::query::{AuditReport, ExplainedChange, traits_at};
use crate::sorting::Sorting;
use crate::terraform::Mode;
use crate::text::count;
use crate::words;
use crate::words::{Line, Sign, edit_lines, heading};

const MAX_VALUE: usize = 160;

#[derive(Serialize)]
pub struct Instances {
    pub shown: Vec<InstanceLines>,
    pub folded: usize,
    /// Among those that are folded.
    pub folded_deletions: usize,
}

#[derive(Serialize)]
pub struct InstanceLines {
    sign: Sign,
    address: String,
    notes: String,
    pub actions: BTreeSet<Action>,
    pub lines: Folded<Line>,
    /// Of the changes that its run did not make.
    causes: Vec<String>,
    /// What it was, if it is gone.
    traits: String,
}

impl Instances {
    /// `changes` are the version's, in address order.
    pub fn of_version(
        report: &AuditReport,
        version: &LedgerVersion,
        changes: &[ExplainedChange],
        limits: &Limits,
    ) -> Result<Self> {
        if version.part.deletes_state(version.at) {
            return Ok(Self { shown: vec![whole_state(version)], folded: 0, folded_deletions: 0 });
        }
        let is_deletion = |group: &[ExplainedChange]| group.iter().any(|own| own.change.action.ends_an_object());
        let mut groups: Vec<&[ExplainedChange]> =
            changes.chunk_by(|a, b| a.change.address == b.change.address).collect();
        // What a finding is about comes first, and then what is gone, so that these are left out last.
        groups.order_by_key(|group| {
            let address = Some(group[0].change.address.as_str());
            let is_cited = version.cited_by.iter().any(|finding| finding.address.as_deref() == address);
            (!is_cited, !is_deletion(group))
        });
        let (kept, rest) = groups.split_at(groups.len().min(limits.instances));
        Ok(Self {
            shown: kept.iter().map(|group| recorded(report, version, group, limits)).collect::<Result<_>>()?,
            folded: rest.len(),
            folded_deletions: rest.iter().filter(|group| is_deletion(group)).count(),
        })
    }

    pub fn of_change(differ: Differ, change: &Unrecorded, limits: &Limits) -> Self {
        let is_deletion =
            |group: &[Alteration]| group.iter().any(|alteration| alteration.action.is_some_and(Action::ends_an_object));
        let mut groups: Vec<&[Alteration]> = change.alterations.chunk_by(|a, b| a.address == b.address).collect();
        groups.order_by_key(|group| !is_deletion(group));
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

fn whole_state(version: &LedgerVersion) -> InstanceLines {
    let history = &version.part.history;
    let mut notes = words::wiped(history.versions[version.at].status).to_owned();
    if let Some(before) = version.at.previous().map(|before| &history.versions[before])
        && before.is_readable()
    {
        notes += &format!(" while it tracked {}", count(before.resources, "resource"));
    }
    InstanceLines {
        sign: Sign::Remove,
        address: "The whole state".to_owned(),
        notes,
        actions: BTreeSet::from([Action::Delete]),
        lines: Folded { shown: Vec::new(), folded: 0 },
        causes: Vec::new(),
        traits: String::new(),
    }
}

/// `changes` are those of one instance.
fn recorded(
    report: &AuditReport,
    version: &LedgerVersion,
    changes: &[ExplainedChange],
    limits: &Limits,
) -> Result<InstanceLines> {
    let (sign, notes) = heading(changes.iter().map(|own| &own.change));
    let (history, address) = (&version.part.history, &changes[0].change.address);
    // As in `diff`, a creation shows its attributes only if it is an output or was asked for by address.
    let is_spelled_out = address.mode() == Mode::Output || !report.question.addresses.is_empty();
    let mut lines = Vec::new();
    for whole in changes {
        let parts = if is_spelled_out {
            &report.spelled_out(version.part, version.at, whole)?
        } else {
            std::slice::from_ref(whole)
        };
        lines.extend(parts.iter().flat_map(|part| edit_lines(history.differ(), &part.change.edit, MAX_VALUE)));
    }
    let before =
        history.previous(version.at).filter(|_| sign == Sign::Remove && address.is_managed() && !is_spelled_out);
    let traits = before.map(|before| traits_at(history, address, before)).transpose()?;
    Ok(InstanceLines {
        sign,
        address: address.to_string(),
        notes,
        actions: changes.iter().map(|own| own.change.action).collect(),
        lines: Folded::new(lines.into_iter(), limits.lines),
        causes: words::causes_of_changes(changes.iter()),
        traits: words::traits_in_words(&traits.unwrap_or_default()),
    })
}

/// `alterations` are those of one instance.
fn unrecorded(differ: Differ, alterations: &[Alteration], limits: &Limits) -> InstanceLines {
    let actions: Vec<Action> = alterations.iter().filter_map(|alteration| alteration.action).collect();
    let lines: Vec<Line> =
        alterations.iter().flat_map(|alteration| words::alteration_lines(differ, alteration, MAX_VALUE)).collect();
    InstanceLines {
        sign: Sign::of(&actions),
        address: alterations[0].address.as_ref().map_or("The resources are not known.".to_owned(), ToString::to_string),
        notes: if actions.contains(&Action::Replace) { "replaced".to_owned() } else { String::new() },
        actions: actions.into_iter().collect(),
        lines: Folded::new(lines.into_iter(), limits.lines),
        causes: Vec::new(),
        traits: String::new(),
    }
}
