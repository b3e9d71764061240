//! Runs and their versions, as `log` prints them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::change_view::style_of;
use super::comparison::{Comparison, Wanted};
use super::screen::{BOLD, DIM, PLAIN, RED, Screen, YELLOW};
use crate::correlate::Run;
use crate::diff::Action;
use crate::evidence::Outcome;
use crate::history::{History, Links};
use crate::report::sign_of;
use crate::source::TimeBasis;
use crate::store::ActorBasis;
use crate::terraform::{Address, AddressPattern, Mode, Operation};
use crate::text::{count, shorten, some_of};

const INDENT: usize = 10;
const ADDRESSES: usize = 6;
const GIST_CHARS: usize = 300;

/// A run, with those of its versions that are listed, newest first.
pub struct Entry<'h, 'a> {
    pub history: &'h History<'a>,
    pub run: &'h Run,
    pub versions: Vec<usize>,
}

pub struct LogView<'v, 'a> {
    pub links: &'v Links<'v, 'a>,
    /// Set if attributes are shown.
    pub patch: Option<Wanted<'v>>,
    /// Only these are named, in a version that changed any of them.
    pub address: Option<&'v AddressPattern>,
    pub folds: bool,
    pub names_states: bool,
}

impl<'a> LogView<'_, 'a> {
    pub fn show(&self, screen: &mut Screen, entries: &[Entry<'_, 'a>]) -> Result<()> {
        for of_state in entries.chunk_by(|a, b| a.history.state.row == b.history.state.row) {
            if self.names_states {
                screen.gap();
                screen.line(2, &[(BOLD, of_state[0].history.unique_name())]);
            }
            let mut folded = Vec::new();
            for entry in of_state {
                let unrecorded = entry.history.unrecorded_by(entry.run)?;
                if self.folds && unrecorded.is_empty() && is_uneventful(entry)? {
                    folded.extend(&entry.versions);
                    continue;
                }
                show_fold(screen, entry.history, &std::mem::take(&mut folded));
                self.show_run(screen, entry, &unrecorded)?;
            }
            show_fold(screen, of_state[0].history, &folded);
        }
        Ok(())
    }

    fn show_run(&self, screen: &mut Screen, entry: &Entry, unrecorded: &BTreeSet<Address>) -> Result<()> {
        let Entry { history, run, versions } = entry;
        if versions.is_empty() {
            let (time, mut who) = (screen.time(run.started), by(run.operation(), run.actor()));
            if let Some(actor) = run.actor().filter(|_| run.lock.is_none() && run.provenance.triggered_by.is_none()) {
                who = format!("apply with the credentials of {actor}");
            }
            screen.line(INDENT, &[(DIM, &format!("{:<8}  {:<10}  {time}  {:<10}  {who}", "-", "", "no version"))]);
        }
        for (index, at) in versions.iter().copied().enumerate() {
            let actions = history.actions_at(at)?;
            show_version(screen, entry, at, &actions, index > 0);
            if !history.versions[at].is_readable() {
                continue;
            }
            match self.patch {
                Some(wanted) => Comparison::new(history, history.previous(at), at, wanted)?
                    .show(screen, INDENT, self.links, None)?,
                None => self.show_addresses(screen, history, &actions)?,
            }
        }
        if !unrecorded.is_empty() {
            let names = some_of(unrecorded, ADDRESSES);
            note(screen, YELLOW, &format!("This apply changed {names} in reality, and no version shows that change."));
        }
        if !run.imports().is_empty() {
            note(screen, PLAIN, &format!("This apply imported {}.", some_of(run.imports(), ADDRESSES)));
        }
        if let Some(own) = run.own_calls().filter(|_| versions.is_empty() && run.log.is_none()) {
            let calls: BTreeSet<&str> = own.events.iter().map(|event| event.name.as_str()).collect();
            note(screen, DIM, &format!("Only CloudTrail shows this run: {}.", some_of(calls, ADDRESSES)));
        }
        if run.may_be_under_way {
            note(screen, YELLOW, "It may still be going on.");
        }
        show_outcome(screen, run);
        let provenance = versions.first().map_or(&run.provenance, |at| &history.versions[*at].writer.provenance);
        provenance.in_words().iter().for_each(|words| note(screen, PLAIN, words));
        provenance.pipeline.iter().for_each(|url| screen.command(&" ".repeat(INDENT), url));
        run.sources().for_each(|source| note(screen, DIM, source));
        Ok(())
    }

    /// Where some must be left out, deletions are the last to go.
    fn show_addresses(
        &self,
        screen: &mut Screen,
        history: &History,
        actions: &BTreeMap<Address, Vec<Action>>,
    ) -> Result<()> {
        let mut lines: Vec<(&str, &Address)> = actions.iter().map(|(address, own)| (sign_of(own), address)).collect();
        // A resource can also be listed under the address that it had before a move.
        let chosen = self.address.map(|pattern| pattern.select(lines.clone(), |(_, address)| address));
        if let Some(chosen) = chosen.filter(|chosen| !chosen.is_empty()) {
            lines = chosen;
        }
        let shown = if lines.len() > ADDRESSES { ADDRESSES - 1 } else { lines.len() };
        if shown < lines.len() {
            lines.sort_by_key(|(sign, _)| (!sign.starts_with('-'), *sign == "+"));
        }
        for (sign, address) in &lines[..shown] {
            let parts =
                [(PLAIN, &*" ".repeat(INDENT)), (style_of(sign), sign), (PLAIN, " "), (PLAIN, address.as_str())];
            screen.line(INDENT + 2, &parts);
        }
        if shown < lines.len() {
            note(screen, DIM, &format!("and {} more; -p lists them", lines.len() - shown));
        }
        if lines.len() < actions.len() {
            note(screen, DIM, &format!("It also changed {} outside --address.", actions.len() - lines.len()));
        }
        let is_changed_output = |(sign, address): &(&str, &Address)| *sign != "+" && address.mode() == Mode::Output;
        if lines.iter().any(is_changed_output) {
            let readers = self.links.states_reading(&history.state)?;
            if !readers.is_empty() {
                screen.aside(INDENT, &format!("Its outputs are read by {}.", some_of(readers, ADDRESSES)));
            }
        }
        Ok(())
    }
}

fn is_uneventful(Entry { history, run, versions }: &Entry) -> Result<bool> {
    let ended_badly = run.log().is_some_and(|log| log.outcome != Outcome::Succeeded);
    if versions.is_empty() || ended_badly {
        return Ok(false);
    }
    for at in versions.iter().copied() {
        let version = &history.versions[at];
        let has_a_note = !version.is_readable() || version.after_gap || version.is_deleted_by_hand();
        if has_a_note || !history.actions_at(at)?.is_empty() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// It names the writers, so that an answer about people stays whole.
fn show_fold(screen: &mut Screen, history: &History, versions: &[usize]) {
    let (Some(newest), Some(oldest)) = (versions.first(), versions.last()) else { return };
    let time = |at: &usize| screen.time(history.versions[*at].time);
    let writer = |at: &usize| history.versions[*at].writer.actor.as_deref().unwrap_or("an unknown writer");
    let writers = some_of(versions.iter().map(writer).collect::<BTreeSet<_>>(), ADDRESSES);
    let when = if newest == oldest {
        format!("at {}", time(newest))
    } else {
        format!("from {} to {}", time(oldest), time(newest))
    };
    let text =
        format!("{} by {writers} {when} changed no resource or output; add --all.", count(versions.len(), "version"));
    screen.line(INDENT, &[(DIM, &format!("{:<INDENT$}{text}", "…"))]);
}

fn show_version(
    screen: &mut Screen,
    entry: &Entry,
    at: usize,
    actions: &BTreeMap<Address, Vec<Action>>,
    follows_its_run: bool,
) {
    let Entry { history, run, .. } = entry;
    let version = &history.versions[at];
    let (writer, counts) = (&version.writer, version.counts);
    let (style, what) = if !version.is_readable() {
        (RED, version.status.to_string())
    } else if counts.added + counts.changed + counts.removed > 0 {
        (PLAIN, format!("+{} ~{} -{}", counts.added, counts.changed, counts.removed))
    } else if actions.is_empty() {
        (DIM, "no changes".into())
    } else if actions.keys().all(|address| address.mode() == Mode::Output) {
        (PLAIN, "outputs only".into())
    } else {
        (PLAIN, "state only".into())
    };
    let operation = run.operation().map_or(String::new(), |operation| format!("{operation}, "));
    let who = match (&writer.actor, &writer.candidates[..]) {
        (_, []) if follows_its_run => "the same run".into(),
        (Some(actor), _) if writer.basis == ActorBasis::Git => format!("commit by {actor}"),
        (Some(actor), _) if writer.basis == ActorBasis::Calls => format!("apply with the credentials of {actor}"),
        (Some(actor), _) => by(run.operation(), Some(actor)),
        (None, []) => format!("{operation}writer unknown"),
        (None, candidates) => format!("writer unknown; it may be {}", candidates.join(" or ")),
    };
    let serial = version.header.serial.map_or(String::new(), |serial| format!("serial {serial}"));
    let (id, middle) =
        (format!("{:<8}", history.short_id(at)), format!("  {serial:<10}  {}  ", screen.time(version.time)));
    screen.line(INDENT, &[(YELLOW, &id), (PLAIN, &middle), (style, &format!("{what:<10}  ")), (PLAIN, &who)]);
    if let Some(detail) = &version.detail {
        note(screen, RED, detail);
    }
    if version.time_basis == TimeBasis::AtOrBefore {
        note(screen, YELLOW, "The source does not say when this happened. It was at this time or earlier.");
    }
    if version.after_gap && writer.basis == ActorBasis::Git {
        note(
            screen,
            RED,
            "It is a merge, or does not build on the version before it, so these may not be its own changes.",
        );
    } else if version.after_gap {
        note(screen, RED, "It follows a gap in the history, so somebody else may have made these changes earlier.");
    }
    if version.is_deleted_by_hand() {
        note(screen, RED, "It was deleted from the source; only this database has it.");
    }
}

fn show_outcome(screen: &mut Screen, run: &Run) {
    let Some(log) = run.log() else { return };
    if let Some(failure) = log.failures.first() {
        let gist = shorten(&failure.gist(), GIST_CHARS).into_owned();
        screen.line(INDENT + 2, &[(PLAIN, &" ".repeat(INDENT)), (RED, "failed: "), (PLAIN, &gist)]);
    }
    if log.fragment_of.is_some() {
        note(screen, DIM, "Its log is mixed with other commands' output, so it may not show every step.");
    } else if log.applied && log.outcome == Outcome::CutShort {
        note(screen, RED, "Its log stops before the end: the run was killed, or the log is cut.");
    }
}

fn by(operation: Option<&Operation>, actor: Option<&str>) -> String {
    match (operation, actor) {
        (Some(operation), Some(actor)) => format!("{operation} by {actor}"),
        (Some(operation), None) => format!("{operation} by an unknown actor"),
        (None, Some(actor)) => format!("by {actor}"),
        (None, None) => String::new(),
    }
}

fn note(screen: &mut Screen, style: anstyle::Style, text: &str) {
    screen.line(INDENT + 2, &[(PLAIN, &" ".repeat(INDENT)), (style, text)]);
}
