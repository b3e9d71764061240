//! `trace`: the state beside reality, with a mark where they part.

use std::cell::RefCell;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::links::Link;
use super::screen::{BOLD, DIM, PLAIN, RED, Screen};
use super::tables::{NARROWEST_COLUMN, TableRow};
use crate::diff::Action;
use crate::history::Sighting;
use crate::query::{Happening, Secrets, TraceAnswer, TraceRow, Traced};
use crate::sentence::{Text, text};
use crate::terraform::Value;
use crate::text::{count, display_width, shorten};
use crate::time::Time;
use crate::time_zone::Tz;
use crate::words;
use crate::words::heading;

/// A longer value gets a label in the table, and its difference below the row.
const CELL_CHARS: usize = 18;
const NOTE_INDENT: usize = 5;
const FINDINGS: usize = 10;

pub struct TraceView<'v, 'a> {
    answer: &'v TraceAnswer<'a>,
    /// Whether each plan, log line and call is listed below its row.
    with_evidence: bool,
    names_addresses: bool,
    /// The date of every row, if they have one.
    only_date: Option<String>,
    zone: Tz,
    /// The number in each long value's label.
    labels: RefCell<HashMap<Value, usize>>,
}

impl<'v, 'a> TraceView<'v, 'a> {
    pub fn new(answer: &'v TraceAnswer<'a>, with_evidence: bool, zone: Tz) -> Self {
        let mut dates: Vec<String> = answer.entries.iter().map(|entry| entry.point().time.date(zone)).collect();
        dates.dedup();
        let only_date = dates.pop().filter(|_| dates.is_empty());
        Self {
            answer,
            with_evidence,
            names_addresses: !answer.is_one_resource,
            only_date,
            zone,
            labels: RefCell::default(),
        }
    }

    pub fn show(&self, screen: &mut Screen, secrets: Secrets) -> Result<()> {
        let mut rows = self.answer.rows(secrets)?;
        rows.retain(|row| self.with_evidence || !row.is_beside_the_point());
        for of_state in rows.chunk_by(|a, b| a.main.history.state.row == b.main.history.state.row) {
            self.heading(screen, of_state);
            self.table(screen, of_state);
        }
        screen.gap();
        self.findings(screen);
        screen.say(words::trace_in_sum(&self.answer.tally));
        screen.hidden_noise(self.answer.hidden_noise);
        if !self.with_evidence && self.answer.entries.iter().any(|entry| entry.event().is_some()) {
            screen
                .hint(format!("{} adds each plan, log line and call.", screen.way_to_more("--evidence", "The key e")));
        }
        Ok(())
    }

    fn heading(&self, screen: &mut Screen, rows: &[TraceRow]) {
        let first = rows[0].main;
        let mut subject =
            if self.names_addresses { String::new() } else { format!("{}  ", rows[rows.len() - 1].main.address()) };
        if !self.answer.attribute.is_empty() {
            subject += &format!("{}  ", self.answer.attribute);
        }
        let mut place = format!("in {}", first.history.unique_name());
        let mut date = self.only_date.as_ref().map(|date| format!("on {date} ({})", self.zone));
        if let Some(date) = date.take_if(|date| format!("{subject}{place}  {date}").chars().count() <= screen.width) {
            place += &format!("  {date}");
        }
        screen.gap();
        screen.line(0, &[(BOLD, &subject), (DIM, &place)]);
        date.into_iter().for_each(|date| screen.paragraph(2, DIM, date));
        screen.gap();
    }

    /// What one version did alike to many resources shares a line.
    fn table(&self, screen: &mut Screen, rows: &[TraceRow]) {
        let mut headers = vec![" ", "TIME"];
        if self.answer.has_values() {
            headers.extend(["STATE", "REAL"]);
        }
        let what = headers.len();
        headers.extend(["WHAT HAPPENED", "WHO"]);
        let mut lines = vec![TableRow { style: BOLD, cells: headers.iter().map(ToString::to_string).collect() }];
        let mut groups: Vec<Vec<&TraceRow>> = vec![Vec::new()];
        for row in rows {
            let cells = self.cells(row);
            match groups
                .last_mut()
                .filter(|_| self.names_addresses && lines.last().is_some_and(|last| last.cells == cells))
            {
                Some(group) => group.push(row),
                None => {
                    lines.push(TableRow { style: if row.is_wrong { RED } else { PLAIN }, cells });
                    groups.push(vec![row]);
                }
            }
        }
        let longest = lines.iter().map(|line| display_width(&line.cells[what])).max().unwrap_or(0);
        if screen.room_for_column(0, &lines, what) < longest.min(NARROWEST_COLUMN) {
            for TableRow { cells, .. } in &mut lines {
                let who = cells.pop().filter(|who| !who.is_empty());
                cells[what] += &who.map_or(String::new(), |who| format!(": {who}"));
            }
        }
        screen.table_with_notes(0, &lines, what, |screen, index| {
            groups[index].iter().for_each(|row| self.notes(screen, row));
            groups[index].first().iter().for_each(|row| self.origin_of_version(screen, row));
            screen.link(|| self.link_of(groups.get(index + 1)?.first()?));
        });
    }

    /// A write leads to the resource as it was then, and any other row to the evidence.
    fn link_of(&self, row: &TraceRow) -> Option<Link> {
        let (history, address) = (&row.main.history, row.main.address());
        match row.main.write() {
            Some(write) if write.has(Action::Delete) => Some(Link::to_version(history, write.at)),
            Some(write) => Some(Link::to_resource(history, write.at, address)),
            None if self.with_evidence => {
                Some(Link::to_resource(history, history.readable_at(row.main.point().version?)?, address))
            }
            None => {
                let attribute = Some(&self.answer.attribute).filter(|attribute| !attribute.is_empty());
                Some(Link::to_trace(&history.name, address, attribute, Some(row.main.point().time)).with_evidence())
            }
        }
    }

    fn cells(&self, row: &TraceRow) -> Vec<String> {
        let time = row.main.point().time;
        let time = if self.only_date.is_some() { time.clock(self.zone) } else { time.display(self.zone) };
        let mut cells = vec![if row.is_wrong { "!" } else { " " }.to_owned(), time];
        let state = row.state_value.as_ref().map(|value| self.cell(value));
        let real = row.real_value.as_ref().map(|value| self.cell(value));
        if self.answer.has_values() {
            cells.extend([state.unwrap_or_default(), real.clone().unwrap_or("?".into())]);
        }
        cells.push(words::what_happened(row, real.as_deref()));
        cells.push(words::who_made(row.main));
        cells
    }

    fn cell(&self, value: &Value) -> String {
        in_brief(value).unwrap_or_else(|| {
            let mut labels = self.labels.borrow_mut();
            let next = labels.len() + 1;
            let number = *labels.entry(value.clone()).or_insert(next);
            format!("({} {number})", if matches!(value, Value::Secret(_)) { "secret" } else { "value" })
        })
    }

    /// What the row's cells have no room for.
    fn notes(&self, screen: &mut Screen, row: &TraceRow) {
        let has_all_in_cells = row.state_value.is_some()
            && row.state_value.iter().chain(&row.real_value).all(|value| in_brief(value).is_some());
        let differ = row.main.history.differ();
        let mut indent = NOTE_INDENT;
        let names_it = self.names_addresses || row.main.address().deposed().is_some();
        match &row.main.content {
            Traced::Write(write) => {
                let (sign, notes) = heading(write.changes.iter().map(|own| &own.change));
                if names_it || write.has(Action::Taint) || write.has(Action::Untaint) {
                    screen.instance_heading(indent, row.main.address(), (sign, notes));
                    indent += 4;
                }
                match &write.transfer {
                    _ if has_all_in_cells => {}
                    Some(transfer) => screen.edits(indent, differ, &transfer.differences),
                    None => screen.edits(indent, differ, write.changes.iter().map(|own| &own.change.edit)),
                }
                let has_one_cause = write.changes.windows(2).all(|pair| pair[0].explanation == pair[1].explanation);
                if has_one_cause {
                    screen
                        .came_from(indent, write.changes.iter().map(|own| (&own.change.edit.path, &own.came_from[..])));
                } else {
                    screen.origins(indent, write.changes.iter());
                }
            }
            Traced::Event(main) => {
                if names_it {
                    screen.line(indent, &[(BOLD, &main.address)]);
                    indent += 4;
                }
                if !self.with_evidence {
                    self.gist_of_events(screen, indent, row, has_all_in_cells);
                }
            }
        }
        if self.with_evidence {
            row.evidence.iter().for_each(|event| screen.event(indent, event));
        } else {
            let others =
                row.evidence.iter().filter(|event| row.main.event().is_none_or(|main| main.what != event.what));
            for event in others.filter(|event| matches!(event.what, Sighting::Action { .. })) {
                screen.line(indent, &[(PLAIN, &words::sighting_in_words(event))]);
            }
        }
    }

    /// The values that the table lacks, and the error.
    fn gist_of_events(&self, screen: &mut Screen, indent: usize, row: &TraceRow, has_all_in_cells: bool) {
        let is_untried = row.happening == Happening::Plan || row.evidence.iter().any(|event| event.has_failed());
        let mut shown = HashSet::default();
        for event in row.evidence.iter().filter(|_| is_untried || !has_all_in_cells) {
            let is_repeat = event.call().is_some() && row.happening == Happening::Attempt && !shown.is_empty();
            if let Some(values) = words::values_of_event(event, screen.value_limit())
                .filter(|values| !is_repeat && shown.insert(values.clone()))
            {
                screen.line(indent, &[(PLAIN, &values)]);
            }
        }
        if let Some(error) = row.main.event().and_then(words::error_of) {
            screen.line(indent, &[(DIM, &shorten(error, 2 * screen.value_limit()))]);
        }
    }

    fn origin_of_version(&self, screen: &mut Screen, row: &TraceRow) {
        let Some(write) = row.main.write() else { return };
        let (history, writer) = (&row.main.history, &row.main.history.versions[write.at].writer);
        if history.author(write.at).is_none() && (writer.actor.is_some() || !writer.candidates.is_empty()) {
            screen.line(NOTE_INDENT, &[(DIM, &words::author_in_words(history, write.at))]);
        }
        if let Some(words) =
            history.provenance(write.at).in_words().filter(|_| write.explanation().cause.may_be_the_runs())
        {
            screen.line(NOTE_INDENT, &[(DIM, &words)]);
        }
    }

    fn findings(&self, screen: &mut Screen) {
        let spell = |time: Time| match &self.only_date {
            Some(date) if *date == time.date(self.zone) => Text::words(time.clock(self.zone)),
            _ => text!("{time}", time),
        };
        let findings = &self.answer.findings;
        let hidden = findings.len().saturating_sub(FINDINGS);
        if hidden > 0 {
            screen.hint(format!("Not shown: {}; {}.", count(hidden, "older finding"), screen.way_to_the_rest()));
        }
        for finding in &findings[hidden..] {
            let style = if finding.needs_attention() { RED } else { PLAIN };
            screen.link(|| Some(Link::to_finding(finding)));
            screen.paragraph(0, style, words::span_of_finding(finding, &self.answer.differences_of(finding), spell));
            if let Some(error) = finding.evidence.iter().find_map(|moment| moment.error.as_ref()) {
                screen.paragraph(2, DIM, shorten(error, 2 * screen.value_limit()).into_owned());
            }
        }
    }
}

/// A value that fits a cell, without the quotes that it does not need.
fn in_brief(value: &Value) -> Option<String> {
    let is_plain = |text: &str| text.starts_with(char::is_alphanumeric) && !text.contains(char::is_whitespace);
    let text = match value {
        Value::Null => "-".into(),
        Value::String(text) if is_plain(text) => text.to_string(),
        _ if value.holds_secret() => return None,
        _ => value.to_string(),
    };
    text.chars().nth(CELL_CHARS).is_none().then_some(text)
}
