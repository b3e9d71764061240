//! Versions, changes and events, as several answers show them.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use anyhow::Result;

use super::links::Link;
use super::screen::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Screen, YELLOW};
use crate::diff::{Action, Differ, Edit};
use crate::history::{History, Reader, Relabelled, TraceEvent, Upstream};
use crate::query::{Comparison, Depth, ExplainedChange, Inquiry, InstanceChanges, Secrets};
use crate::sentence::{Text, text};
use crate::source::TimeBasis;
use crate::store::{ChangeCause, Position};
use crate::terraform::{Address, Path};
use crate::text::{count, shorten, some_of};
use crate::words;
use crate::words::{Line, Sign, edit_lines, heading};

const READERS: usize = 10;
const NAMES: usize = 4;
const EVENT_LABEL: usize = 11;

pub(super) fn style_of(sign: Sign) -> Style {
    match sign {
        Sign::Add => GREEN,
        Sign::Remove | Sign::Replace => RED,
        Sign::Update | Sign::Continued => YELLOW,
    }
}

impl Screen {
    /// A version's id, serial, time and writer.
    pub(super) fn version(&mut self, label: &str, history: &History, at: Position) {
        let version = &history.versions[at];
        let serial = version.header.serial.map(|serial| format!("  serial {serial}"));
        let or_earlier = (version.time_basis == TimeBasis::AtOrBefore).then_some(" or earlier");
        let who = words::author_in_words(history, at);
        let details = text!("{serial}  {time}{or_earlier}  {who}", serial, time = version.time, or_earlier, who);
        self.link(|| Some(Link::to_version(history, at)));
        self.hanging(0, 4, &[(DIM, &label), (YELLOW, &history.short_id(at)), (PLAIN, &details)]);
        if let Some(words) = history.provenance(at).in_words() {
            self.line(2, &[(DIM, &words)]);
        }
    }

    /// What is said beside the changes, and is none of them.
    pub(super) fn aside(&mut self, indent: usize, text: impl Into<Text>) {
        self.line(indent, &[(CYAN, &text.into())]);
    }

    /// The line that names an instance, with what happened to it as a whole.
    pub(super) fn instance_heading(&mut self, indent: usize, address: &Address, (sign, notes): (Sign, String)) {
        let notes = (!notes.is_empty()).then(|| format!("  ({notes})"));
        self.hanging(indent, indent + 4, &[(style_of(sign), &sign), (PLAIN, &" "), (BOLD, address), (PLAIN, &notes)]);
    }

    pub(super) fn change_lines(&mut self, indent: usize, lines: impl IntoIterator<Item = Line>) {
        for Line { sign, depth, text } in lines {
            let indent = indent + 4 * depth;
            self.hanging(indent, indent + 4, &[(style_of(sign), &sign), (PLAIN, &" "), (PLAIN, &text)]);
        }
    }

    pub(super) fn edits<'e>(&mut self, indent: usize, differ: Differ, edits: impl IntoIterator<Item = &'e Edit>) {
        for edit in edits {
            self.change_lines(indent, edit_lines(differ, edit, self.value_limit()));
        }
    }

    /// Where the values came from, and who made the changes that the run did not.
    pub(super) fn origins<'c>(&mut self, indent: usize, changes: impl Iterator<Item = &'c ExplainedChange> + Clone) {
        for sentence in words::causes_of_changes(changes.clone()) {
            self.aside(indent, sentence);
        }
        self.came_from(indent, changes.map(|own| (&own.change.edit.path, &own.came_from[..])));
    }

    /// Echoes are folded into one line, unless the resource was asked for.
    pub(super) fn comparison(
        &mut self,
        indent: usize,
        comparison: &Comparison,
        inquiry: &Inquiry,
        secrets: Secrets,
    ) -> Result<()> {
        let differ = comparison.history.differ();
        let is_folded =
            |own: &&ExplainedChange| own.explanation.cause == ChangeCause::Echo && comparison.filter.address.is_none();
        comparison.each_instance(inquiry, Depth::Brief, secrets, |InstanceChanges { changes, traits }| {
            let is_gone = changes.iter().any(|own| own.change.action == Action::Delete);
            let held_at = comparison.from.filter(|_| is_gone).unwrap_or(comparison.to);
            self.link(|| Some(Link::to_resource(&comparison.history, held_at, &changes[0].change.address)));
            self.instance_heading(indent, &changes[0].change.address, heading(changes.iter().map(|own| &own.change)));
            if !traits.is_empty() {
                self.line(indent + 4, &[(DIM, &format!("It had {}.", words::traits_in_words(&traits)))]);
            }
            let (echoes, shown): (Vec<_>, Vec<_>) = changes.iter().partition(is_folded);
            self.edits(indent + 4, differ, shown.iter().map(|own| &own.change.edit));
            self.origins(indent + 4, shown.iter().copied());
            if !echoes.is_empty() {
                let names: BTreeSet<&str> = echoes.iter().filter_map(|own| own.change.edit.path.root()).collect();
                let names = if names.is_empty() { "It".into() } else { some_of(names, NAMES) };
                let more = self.way_to_more("--address", "Enter");
                self.line(
                    indent + 4,
                    &[(DIM, &format!("{names} only followed a change to another resource; {more} shows how."))],
                );
            }
            Ok(())
        })?;
        self.readers(indent + 4, &comparison.readers(inquiry)?);
        self.relabellings(indent, comparison);
        Ok(())
    }

    /// Schema versions get one line for each type. Identities come with a provider's upgrade, so only `--noise` lists them.
    fn relabellings(&mut self, indent: usize, comparison: &Comparison) {
        let (mut by_type, mut identified) = (BTreeMap::<(&str, u32, u32), Vec<&Address>>::new(), Vec::new());
        for Relabelled { address, before, after } in &comparison.relabelled {
            if before.schema_version != after.schema_version {
                by_type.entry((address.kind(), before.schema_version, after.schema_version)).or_default().push(address);
            }
            if before.identity != after.identity {
                identified.push((address, &before.identity, &after.identity));
            }
        }
        for ((_, before, after), addresses) in by_type {
            self.paragraph(
                indent,
                if after < before { RED } else { YELLOW },
                words::schema_change(&addresses, before, after),
            );
        }
        let lists_all = comparison.filter.with_noise || comparison.filter.address.is_some();
        if identified.len() > NAMES && !lists_all {
            let names = some_of(identified.iter().map(|(address, ..)| address), NAMES);
            let ends = comparison.from.into_iter().chain([comparison.to]).map(|at| comparison.history.short_id(at));
            let words: Vec<String> = ["diff".into()].into_iter().chain(ends).chain(["--noise".into()]).collect();
            let diff = comparison.history.command(&Vec::from_iter(words.iter().map(String::as_str)));
            return self.paragraph(
                indent,
                DIM,
                text!("The stored identity changed in {names}. {diff} shows how.", names, diff),
            );
        }
        for (address, before, after) in identified {
            let values = words::arrow(before, after, self.value_limit());
            self.line(
                indent,
                &[(PLAIN, &"The stored identity of "), (BOLD, address), (PLAIN, &format!(" changed: {values}"))],
            );
        }
    }

    /// Attributes that came the same way are told together.
    pub(super) fn came_from<'x>(
        &mut self,
        indent: usize,
        chains: impl IntoIterator<Item = (&'x Path, &'x [Upstream])>,
    ) {
        let mut ways: Vec<(Vec<&Path>, &[Upstream])> = Vec::new();
        for (attribute, chain) in chains.into_iter().filter(|(_, chain)| !chain.is_empty()) {
            match ways.iter_mut().find(|(_, known)| *known == chain) {
                Some((attributes, _)) => attributes.push(attribute),
                None => ways.push((vec![attribute], chain)),
            }
        }
        for (attributes, chain) in ways {
            for link in chain {
                self.aside(indent + 2 * (link.step - 1), words::origin_of_value(&attributes, link));
            }
        }
    }

    /// One paragraph for each state that reads the outputs, and for each version in which it got them.
    fn readers(&mut self, indent: usize, readers: &[Reader]) {
        let mut groups = BTreeMap::<_, Vec<&Reader>>::new();
        for reader in readers {
            groups.entry((&reader.reader_state, reader.read_at)).or_default().push(reader);
        }
        for group in groups.values().take(READERS) {
            self.aside(indent, words::what_was_read(group));
        }
        if groups.len() > READERS {
            self.aside(
                indent,
                format!("Not shown: {}; {}.", count(groups.len() - READERS, "more reader"), self.way_to_the_rest()),
            );
        }
    }

    /// One plan, log line or call, with its source.
    pub(super) fn event(&mut self, indent: usize, event: &TraceEvent) {
        let mut parts = Vec::from_iter(event.call().map(|call| words::caller_in_words(call) + ":"));
        if event.attribute.is_none() || event.call().is_some() {
            parts.push(shorten(&words::sighting_in_words(event), 3 * self.value_limit()).into_owned());
        }
        if let Some(values) = words::values_of_event(event, self.value_limit()) {
            parts.push(if event.call().is_some() { format!("({values})") } else { values });
        }
        let (style, label) = (if event.has_failed() { RED } else { CYAN }, format!("{:<EVENT_LABEL$}", event.kind()));
        let (words, source) = (format!("  {}", parts.join(" ")), format!("  [{}]", event.source));
        self.hanging(
            indent,
            indent + EVENT_LABEL,
            &[(style, &label), (DIM, &event.time), (PLAIN, &words), (DIM, &source)],
        );
    }

    pub(super) fn hidden_noise(&mut self, hidden: usize) {
        if hidden > 0 {
            self.hint(format!(
                "Not shown: {} with no effect, such as null to empty{}.",
                count(hidden, "change"),
                self.way_to_more("; add --noise", "")
            ));
        }
    }
}
