//! Cuts a log into runs. Its lines may be `-json` events, human text or a mix, from several Terragrunt units.

use std::collections::BTreeMap;

use super::human_log::HumanReader;
use super::log_runs::LogRuns;
use super::piece::Piece;
use super::{json_log, line_prefix};
use crate::terraform::Value;

#[derive(Default)]
pub struct LogReader {
    units: BTreeMap<String, (LogRuns, HumanReader)>,
}

impl LogReader {
    pub fn line(&mut self, number: usize, raw: &str) {
        let plain = line_prefix::without_colour(raw);
        let line = line_prefix::split(&plain);
        if line.is_echo() {
            return;
        }
        let (runs, human) = self.units.entry(line.unit.to_owned()).or_default();
        (runs.line, runs.time) = (Some(number), line.time);
        match line.text.find('{').filter(|_| line.text.contains("\"@message\"")) {
            // A line that is cut short is no event.
            Some(start) => {
                human.yield_to_json(runs);
                match serde_json::from_str(&line.text[start..]) {
                    Ok(event) => json_log::read(runs, &event),
                    Err(_) => runs.is_damaged = true,
                }
            }
            None => human.read(runs, line.text),
        }
    }

    /// An event that was not on a line of its own.
    pub fn event(&mut self, event: &Value) {
        json_log::read(&mut self.units.entry(String::new()).or_default().0, event);
    }

    pub fn finish(self) -> Vec<Piece> {
        let mut pieces = Vec::new();
        for (mut runs, mut human) in self.units.into_values() {
            human.end_run(&mut runs);
            pieces.append(&mut runs.finished);
        }
        pieces.sort_by_key(|piece| piece.line);
        pieces
    }
}
