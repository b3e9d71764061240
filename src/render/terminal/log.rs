//! `log`: runs with their versions, and the calls outside Terraform below them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use anyhow::Result;

use super::changes::style_of;
use super::links::Link;
use super::screen::{BOLD, CYAN, DIM, PLAIN, RED, Screen, YELLOW};
use crate::diagnose::{LogState, RunRecord};
use crate::diff::Action;
use crate::evidence::{Agent, Outcome, StepResult};
use crate::history::{History, StateName, TraceEvent};
use crate::query::{Inquiry, LogAnswer, LogEntry, LogQuestion, Secrets};
use crate::sentence::{Text, text};
use crate::sorting::Sorting;
use crate::source::{TimeBasis, capabilities_of};
use crate::store::{ActorBasis, Position};
use crate::terraform::{Address, AddressPattern, Mode};
use crate::text::{count, shorten, some_of};
use crate::words;
use crate::words::Sign;

const INDENT: usize = 10;
const ADDRESSES: usize = 6;
const WRITERS: usize = 10;
const GIST_CHARS: usize = 300;
const CALLS: usize = 20;

pub struct LogView<'v, 'a> {
    pub inquiry: &'v Inquiry<'a>,
    pub question: &'v LogQuestion,
    /// Whether attributes are shown.
    pub is_patch: bool,
    /// Whether the versions that changed nothing share a line.
    pub folds: bool,
}

impl<'a> LogView<'_, 'a> {
    pub fn show(&self, screen: &mut Screen, answer: &LogAnswer<'a>) -> Result<()> {
        for of_state in answer.entries.chunk_by(|a, b| a.history.state.row == b.history.state.row) {
            if answer.states > 1 {
                screen.gap();
                screen.line(0, &[(BOLD, &of_state[0].history.unique_name())]);
            }
            let mut folded = Vec::new();
            for entry in of_state {
                if self.folds && is_uneventful(entry)? {
                    folded.extend(&entry.versions);
                    continue;
                }
                show_fold(screen, &entry.history, &std::mem::take(&mut folded));
                self.show_run(screen, entry)?;
            }
            show_fold(screen, &of_state[0].history, &folded);
        }
        if answer.entries.is_empty() {
            screen.say(self.nothing_fits(answer));
        } else {
            self.show_unknown_writers(screen, answer);
        }
        if let Some(calls) = &answer.outside_calls {
            show_calls(screen, calls, answer.states > 1);
        } else if answer.has_cloudtrail && self.question.commit.is_none() {
            screen.gap();
            screen.hint("With --since, --actor or --address, this also lists the calls outside Terraform.");
        }
        Ok(())
    }

    fn show_run(&self, screen: &mut Screen, entry: &LogEntry<'a>) -> Result<()> {
        let LogEntry { history, run, versions } = entry;
        if versions.is_empty() {
            screen.link(|| {
                Some(
                    Link::to_trace(
                        &history.name,
                        run.tried.iter().chain(&run.mentioned).next()?,
                        None,
                        Some(run.started),
                    )
                    .with_evidence(),
                )
            });
            let (start, who) = (format!("{:<22}", "-"), words::runner_in_words(run));
            screen.hanging(
                0,
                INDENT,
                &[(DIM, &text!("{start}{time}  no version  {who}", start, time = run.started, who))],
            );
        }
        for (index, at) in versions.iter().copied().enumerate() {
            let actions = history.actions_at(at)?;
            screen.link(|| Some(Link::to_version(history, at)));
            show_version(screen, entry, at, &actions, index > 0);
            if !history.versions[at].is_readable() {
                continue;
            }
            if self.is_patch {
                screen.comparison(INDENT, &self.question.patch(history, at)?, self.inquiry, Secrets::Masked)?;
            } else {
                self.show_addresses(screen, history, &actions)?;
            }
        }
        show_outcome(screen, run);
        let provenance = versions.first().map_or(&run.provenance, |at| &history.versions[*at].writer.provenance);
        provenance.in_words().iter().for_each(|words| note(screen, PLAIN, words));
        provenance.pipeline.iter().for_each(|url| screen.unwrapped(&" ".repeat(INDENT), url));
        run.sources.iter().for_each(|source| note(screen, DIM, source));
        Ok(())
    }

    fn show_addresses(
        &self,
        screen: &mut Screen,
        history: &History,
        actions: &BTreeMap<Address, Vec<Action>>,
    ) -> Result<()> {
        let listed = screen.changed_addresses(INDENT, actions, self.question.address.as_ref());
        if listed.iter().any(|(sign, address)| *sign != Sign::Add && address.mode() == Mode::Output) {
            let readers = self.inquiry.links.states_reading(&history.state)?;
            if !readers.is_empty() {
                screen.aside(INDENT, format!("Its outputs are read by {}.", some_of(readers, ADDRESSES)));
            }
        }
        Ok(())
    }

    fn show_unknown_writers(&self, screen: &mut Screen, answer: &LogAnswer) {
        let versions = match &self.question.actor {
            _ if answer.unknown_writers == 0 => return,
            None => format!("{} of {}", answer.unknown_writers, count(answer.versions, "version")),
            Some(_) if self.question.wants_unknown_writers() => count(answer.unknown_writers, "version"),
            Some(_) => return,
        };
        let mut remedies = BTreeSet::new();
        for LogEntry { history, versions, .. } in &answer.entries {
            if versions.iter().any(|at| history.versions[*at].writer.actor.is_none()) {
                remedies.insert(capabilities_of(&history.state.url).on_unknown_writers);
            }
        }
        let remedies = Text::paragraph(remedies.into_iter().map(Text::from));
        screen.gap();
        screen.hint(text!("The writer is unknown for {versions}. {remedies}", versions, remedies));
    }

    fn nothing_fits(&self, answer: &LogAnswer) -> Text {
        let since = self.question.period.since.map(|since| text!(" from {since}", since));
        let until = self.question.period.until.map(|until| text!(" until {until}", until));
        let mut nothing = text!("No version fits{since}{until}.", since, until);
        if self.question.commit.is_some() {
            nothing.then(Text::from(
                "A run has a commit only if its log, its CI system or `tfhist evidence add --commit` names one.",
            ));
        }
        if !answer.writers.is_empty() {
            nothing.then(format!("Versions were written by {}.", some_of(&answer.writers, WRITERS)));
        }
        nothing
    }
}

impl Screen {
    /// Where some must be left out, deletions are the last to go. Returns those that `pattern` names, or else all.
    pub(super) fn changed_addresses<'x>(
        &mut self,
        indent: usize,
        actions: &'x BTreeMap<Address, Vec<Action>>,
        pattern: Option<&AddressPattern>,
    ) -> Vec<(Sign, &'x Address)> {
        let mut lines: Vec<(Sign, &Address)> = actions.iter().map(|(address, own)| (Sign::of(own), address)).collect();
        // A resource can also be listed under the address that it had before a move.
        let chosen = pattern.map(|pattern| pattern.select(lines.clone(), |(_, address)| address));
        if let Some(chosen) = chosen.filter(|chosen| !chosen.is_empty()) {
            lines = chosen;
        }
        let shown = if lines.len() > ADDRESSES { ADDRESSES - 1 } else { lines.len() };
        if shown < lines.len() {
            lines.order_by_key(|(sign, _)| (!matches!(sign, Sign::Remove | Sign::Replace), *sign == Sign::Add));
        }
        for (sign, address) in &lines[..shown] {
            self.hanging(indent, indent + 4, &[(style_of(*sign), sign), (PLAIN, &" "), (PLAIN, address)]);
        }
        if shown < lines.len() {
            self.paragraph(
                indent,
                DIM,
                format!("and {} more; {} lists them", lines.len() - shown, self.way_to_more("log -p", "Enter")),
            );
        }
        if lines.len() < actions.len() {
            self.paragraph(indent, DIM, format!("It also changed {} outside --address.", actions.len() - lines.len()));
        }
        lines
    }
}

fn is_uneventful(LogEntry { history, run, versions }: &LogEntry) -> Result<bool> {
    let ended_badly = run.log.is_some() && run.outcome != Some(Outcome::Succeeded);
    if versions.is_empty() || ended_badly || !run.unrecorded.is_empty() || !run.invocations.is_empty() {
        return Ok(false);
    }
    for at in versions.iter().copied() {
        let version = &history.versions[at];
        let has_a_note = !version.is_readable() || version.after_gap || version.is_deleted_by_hand();
        if has_a_note || !history.actions_at(at)?.is_empty() || history.is_relabelled_at(at)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// It names the writers, so that an answer about people stays whole.
fn show_fold(screen: &mut Screen, history: &History, versions: &[Position]) {
    let (Some(newest), Some(oldest)) = (versions.first(), versions.last()) else { return };
    let (from, to) = (history.versions[*oldest].time, history.versions[*newest].time);
    let writer = |at: &Position| history.versions[*at].writer.actor.as_deref().unwrap_or("an unknown writer");
    let fold = text!(
        "{mark}{versions} by {writers} {when} changed no resource or output; add --all.",
        mark = format!("{:<INDENT$}", "…"),
        versions = count(versions.len(), "version"),
        writers = some_of(versions.iter().map(writer).collect::<BTreeSet<_>>(), ADDRESSES),
        when = if newest == oldest { text!("at {to}", to) } else { text!("from {from} to {to}", from, to) }
    );
    screen.link(|| Some(Link::to_version(history, *newest)));
    screen.hanging(0, INDENT, &[(DIM, &fold)]);
}

fn show_version(
    screen: &mut Screen,
    entry: &LogEntry,
    at: Position,
    actions: &BTreeMap<Address, Vec<Action>>,
    follows_its_run: bool,
) {
    let version = &entry.history.versions[at];
    let (writer, counts) = (&version.writer, version.counts);
    let (style, what) = if !version.is_readable() {
        (RED, version.status.to_string())
    } else if counts.of_resources() > 0 {
        (PLAIN, format!("+{} ~{} -{}", counts.added, counts.changed, counts.removed))
    } else if actions.is_empty() {
        (DIM, "no changes".into())
    } else if actions.keys().all(|address| address.mode() == Mode::Output) {
        (PLAIN, "outputs only".into())
    } else {
        (PLAIN, "state only".into())
    };
    let who = if follows_its_run && writer.candidates.is_empty() {
        "the same run".into()
    } else {
        words::writer_in_words(writer, entry.run.operation.as_ref())
    };
    let serial = version.header.serial.map_or(String::new(), |serial| format!("serial {serial}"));
    let (id, serial, what) =
        (format!("{:<8}", entry.history.short_id(at)), format!("  {serial:<10}  "), format!("  {what:<10}  "));
    screen.hanging(
        0,
        INDENT,
        &[(YELLOW, &id), (PLAIN, &serial), (PLAIN, &version.time), (style, &what), (PLAIN, &who)],
    );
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

fn show_outcome(screen: &mut Screen, run: &RunRecord) {
    if !run.unrecorded.is_empty() {
        let names = some_of(&run.unrecorded, ADDRESSES);
        note(screen, YELLOW, format!("This apply changed {names} in reality, and no version shows that change."));
    }
    if !run.imports.is_empty() {
        note(screen, PLAIN, format!("This apply imported {}.", some_of(&run.imports, ADDRESSES)));
    }
    for invocation in &run.invocations {
        let style = if invocation.result == StepResult::Done { PLAIN } else { RED };
        let trigger =
            invocation.trigger.as_ref().map_or(String::new(), |trigger| format!(", after a change to {trigger}"));
        note(
            screen,
            style,
            format!("The {}{trigger}.", words::invocation_in_words(&invocation.action, invocation.result)),
        );
    }
    if !run.only_calls.is_empty() {
        note(screen, DIM, format!("Only CloudTrail shows this run: {}.", some_of(&run.only_calls, ADDRESSES)));
    }
    if run.may_be_under_way {
        note(screen, YELLOW, "It may still be going on.");
    }
    if let Some(failure) = run.failure.as_ref().filter(|_| run.log.is_some()) {
        screen.line(INDENT, &[(RED, &"failed: "), (PLAIN, &shorten(failure, GIST_CHARS))]);
    }
    match run.log {
        Some(LogState::Mixed) => {
            note(screen, DIM, "Its log is mixed with other commands' output, so it may not show every step.")
        }
        Some(LogState::CutShort) => {
            note(screen, RED, "Its log stops before the end: the run was killed, or the log is cut.")
        }
        Some(LogState::Whole) | None => {}
    }
}

/// An autoscaler can make thousands of calls, so those of AWS services are the first to be left out.
fn show_calls(screen: &mut Screen, calls: &[(StateName, TraceEvent)], names_states: bool) {
    if calls.is_empty() {
        return;
    }
    let mut shown: Vec<&(StateName, TraceEvent)> = calls.iter().collect();
    shown.order_by_key(|(_, event)| event.call().is_some_and(|call| call.agent == Agent::Service));
    shown.truncate(CALLS);
    shown.order_by_key(|(_, event)| Reverse(event.time));
    screen.gap();
    screen.paragraph(
        0,
        CYAN,
        "CloudTrail shows these calls outside Terraform. `tfhist diagnose` says what came of them.",
    );
    for of_resource in shown.chunk_by(|a, b| (a.0.row, &a.1.address) == (b.0.row, &b.1.address)) {
        let (state, first) = of_resource[0];
        screen.line(0, &[(BOLD, &first.address), (DIM, &names_states.then(|| format!("  in {}", state.unique())))]);
        of_resource.iter().for_each(|(_, event)| screen.event(4, event));
    }
    if shown.len() < calls.len() {
        let hidden = count(calls.len() - shown.len(), "more call");
        screen.hint(format!("Not shown: {hidden}. Choose a shorter period, or use --format json."));
    }
}

fn note(screen: &mut Screen, style: Style, text: impl Into<Text>) {
    screen.line(INDENT, &[(style, &text.into())]);
}
