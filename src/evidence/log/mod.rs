//! Cuts a log into runs. Its lines may be `-json` events, human text or a mix, from several commands at once.
//!
//! A line goes through `envelope.rs` if it is a record with a message in it, `cleaning.rs` for colours and code pages, and
//! `prefix.rs`, which also says which stream of output it belongs to. `json.rs` or `human.rs` then adds it to that stream's
//! current run.

mod anchors;
mod cleaning;
mod envelope;
mod error;
mod hooks;
mod human;
mod json;
mod listing;
mod mixture;
mod nameless_errors;
mod old_listing;
mod prefix;
mod runs;
mod stamp;
mod statements;
mod stray_errors;
mod values;

use std::collections::BTreeMap;

use super::piece::{Piece, Zone};
use crate::sorting::Sorting;
use crate::terraform::Value;
use envelope::{Envelopes, Message};
use human::HumanReader;
use mixture::Mixture;
use prefix::Prefixes;
use runs::LogRuns;
use stamp::Stamp;
use statements::Statements;

pub use envelope::MESSAGE_FIELDS;

/// So many lines are searched for prefixes before the first of them is read.
const LOOKAHEAD_LINES: usize = 2000;
const LOOKAHEAD_BYTES: usize = 4 << 20;

struct WaitingLine {
    number: usize,
    /// What its envelope says.
    time: Option<Stamp>,
    unit: String,
    text: String,
}

#[derive(Default)]
struct Stream {
    runs: LogRuns,
    human: HumanReader,
    mixture: Mixture,
}

#[derive(Default)]
pub struct LogReader {
    envelopes: Envelopes,
    waiting: Vec<WaitingLine>,
    waiting_bytes: usize,
    prefixes: Prefixes,
    streams: BTreeMap<String, Stream>,
    statements: Statements,
}

impl LogReader {
    pub fn line(&mut self, number: usize, raw: &str) {
        let message = self.envelopes.open_line(raw);
        self.add(number, message.unwrap_or_else(|| Message::plain(raw)));
    }

    /// JSON that was not on a line of its own: an event of Terraform's, a record with a message, or a list of either.
    pub fn document(&mut self, document: &Value, number: &mut usize) {
        if document.get("@message").is_some() {
            let Stream { runs, mixture, .. } = self.streams.entry(String::new()).or_default();
            json::read(runs, mixture, document);
        } else if let Some(message) = self.envelopes.open(document) {
            *number += 1;
            self.add(*number, message);
        } else {
            let (items, events) = (document.items(), document.items_of("events"));
            let mut members: Vec<&Value> = items.iter().chain(events.iter()).collect();
            // Cloud Logging lists the newest first.
            let time = |member: Option<&&Value>| Some(envelope::time_of(member?)?.time);
            if time(members.first()).zip(time(members.last())).is_some_and(|(first, last)| first > last) {
                members.reverse();
            }
            for member in members {
                self.document(member, number);
            }
        }
    }

    fn add(&mut self, number: usize, Message { time, unit, text }: Message) {
        for line in text.split_terminator('\n') {
            let text = cleaning::cleaned(line).into_owned();
            self.waiting_bytes += text.len();
            self.waiting.push(WaitingLine { number, time, unit: unit.clone(), text });
            if self.waiting.len() >= LOOKAHEAD_LINES || self.waiting_bytes >= LOOKAHEAD_BYTES {
                self.read_waiting();
            }
        }
    }

    fn read_waiting(&mut self) {
        let mut waiting = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        waiting.retain(|line| !cleaning::is_echo(&line.text));
        self.prefixes.learn(&waiting.iter().map(|line| line.text.as_str()).collect::<Vec<_>>());
        for line in &waiting {
            self.read(line);
        }
    }

    fn read(&mut self, waiting: &WaitingLine) {
        let line = self.prefixes.split(&waiting.text);
        let Stream { runs, human, mixture } = self.streams.entry([&waiting.unit, line.stream].concat()).or_default();
        let stamps = [line.time, waiting.time].into_iter().flatten();
        let stamp = stamps.clone().find(|stamp| stamp.names_zone).or(stamps.clone().next());
        (runs.line, runs.time) = (Some(waiting.number), stamp.map(|stamp| stamp.time));
        runs.zone = if stamp.is_none_or(|stamp| stamp.names_zone) { Zone::Stated } else { Zone::Unknown };
        if let Some(start) = anchors::start_of_event(line.text) {
            human.yield_to_json(runs);
            match serde_json::Deserializer::from_str(&line.text[start..]).into_iter().next() {
                Some(Ok(event)) => json::read(runs, mixture, &event),
                // A line that is cut short is no event.
                _ => runs.note_damage(),
            }
            return;
        }
        if !human.is_quoting() {
            self.statements.read(line.text);
        }
        human.read(runs, line.text);
    }

    pub fn finish(mut self) -> Vec<Piece> {
        for message in self.envelopes.unfinished() {
            let number = self.waiting.last().map_or(1, |line| line.number);
            self.add(number, message);
        }
        self.read_waiting();
        let (mut by_stream, mut unread) = (Vec::new(), Vec::new());
        for Stream { mut runs, mut human, mixture } in self.streams.into_values() {
            human.end_run(&mut runs);
            mixture.separate(&mut runs.finished);
            by_stream.push(runs.finished);
            unread.push(runs.unread);
        }
        let mut pieces = stray_errors::gathered(by_stream);
        pieces.order_by_key(|piece| piece.line);
        if let Some(last) = pieces.last_mut() {
            unread.into_iter().for_each(|unread| last.unread.add(unread));
        }
        let provenance = self.statements.finish();
        pieces.iter_mut().for_each(|piece| piece.provenance = provenance.clone());
        pieces
    }
}
