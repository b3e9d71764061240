//! Lays out text for a terminal. All of it passes through `printable`, so no value can steer the terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use super::wrapping::wrap;
use crate::history::History;
use crate::source::TimeBasis;
use crate::text::printable;
use crate::time::Time;
use crate::time_zone::Tz;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// When output is not a terminal, and COLUMNS is not set.
const DEFAULT_WIDTH: usize = 120;

const COLUMN_GAP: usize = 2;

pub struct Screen {
    text: String,
    pub width: usize,
    pub zone: Tz,
}

impl Screen {
    pub fn new(zone: Tz) -> Self {
        let terminal = || terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0));
        let width = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()).or_else(terminal);
        Self { text: String::new(), width: width.unwrap_or(DEFAULT_WIDTH).clamp(40, 1000), zone }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn time(&self, time: Time) -> String {
        time.display(self.zone)
    }

    /// How many characters of a value are worth showing.
    pub fn value_limit(&self) -> usize {
        self.width.saturating_sub(12).clamp(60, 200)
    }

    /// A blank line, except at the top or after another.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// One line that is wrapped to the width, its later lines indented by `hang`.
    pub fn line(&mut self, hang: usize, parts: &[(Style, &str)]) {
        let text = styled(parts);
        if display_width(&text) <= self.width {
            return self.push(&text);
        }
        wrap(&text, self.width, hang.min(self.width / 2)).iter().for_each(|line| self.push(line));
    }

    pub fn paragraph(&mut self, indent: usize, text: &str) {
        self.line(indent, &[(PLAIN, &" ".repeat(indent)), (PLAIN, text)]);
    }

    /// A command is never wrapped: it has to survive being pasted.
    pub fn command(&mut self, label: &str, command: &str) {
        self.push(&styled(&[(DIM, label), (CYAN, command)]));
    }

    /// A version's id, serial, time and writer.
    pub fn version(&mut self, label: &str, history: &History, at: usize) {
        let version = &history.versions[at];
        let serial = version.header.serial.map_or(String::new(), |serial| format!("  serial {serial}"));
        let operation = version.writer.operation.as_ref().map_or("written".into(), ToString::to_string);
        let who =
            history.doubt(at).unwrap_or_else(|| format!("{operation} by {}", history.author(at).unwrap_or_default()));
        let or_earlier = if version.time_basis == TimeBasis::AtOrBefore { " or earlier" } else { "" };
        let details = format!("{serial}  {}{or_earlier}  ", self.time(version.time));
        self.line(4, &[(DIM, label), (YELLOW, &history.short_id(at)), (PLAIN, &details), (PLAIN, &who)]);
        if let Some(words) = history.provenance(at).in_words() {
            self.line(4, &[(DIM, &format!("  {words}"))]);
        }
    }

    /// Rows that begin with a name. Where they are too wide, each name gets a line of its own, so that no cell is cut.
    pub fn table(&mut self, headers: &[&str], rows: Vec<Vec<String>>) {
        let widths = column_widths(headers, &rows);
        if self.fits(&widths) || !self.fits(&[&[0], &widths[1..]].concat()) {
            return self.table_or_records(headers, rows);
        }
        self.line(0, &[(BOLD, headers[0])]);
        self.row(BOLD, COLUMN_GAP, &headers[1..], &widths[1..]);
        for row in &rows {
            self.line(0, &[(PLAIN, &row[0])]);
            if row[1..].iter().any(|cell| !cell.is_empty()) {
                self.row(PLAIN, COLUMN_GAP, &row[1..], &widths[1..]);
            }
        }
    }

    fn fits(&self, widths: &[usize]) -> bool {
        widths.iter().map(|width| width + COLUMN_GAP).sum::<usize>() <= self.width + COLUMN_GAP
    }

    fn row(&mut self, style: Style, indent: usize, cells: &[impl AsRef<str>], widths: &[usize]) {
        let mut line = " ".repeat(indent);
        for (cell, width) in cells.iter().zip(widths) {
            let cell = styled(&[(style, cell.as_ref())]);
            let padding = width + COLUMN_GAP - display_width(&cell);
            line += &cell;
            line += &" ".repeat(padding);
        }
        self.push(&line);
    }

    /// A table if its cells fit side by side, and else each row as a list of names and values.
    pub fn table_or_records(&mut self, headers: &[&str], rows: Vec<Vec<String>>) {
        let widths = column_widths(headers, &rows);
        if self.fits(&widths) {
            self.row(BOLD, 0, headers, &widths);
            return rows.iter().for_each(|row| self.row(PLAIN, 0, row, &widths));
        }
        let name_width = headers.iter().map(|header| display_width(header)).max().unwrap_or(0).min(self.width / 2) + 2;
        for row in &rows {
            headers.iter().zip(row).for_each(|(name, cell)| {
                self.line(name_width, &[(BOLD, &format!("{name:<name_width$}")), (PLAIN, cell)])
            });
            self.gap();
        }
    }

    fn push(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }
}

fn column_widths(headers: &[&str], rows: &[Vec<String>]) -> Vec<usize> {
    let mut widths: Vec<usize> = headers.iter().map(|header| display_width(&printable(header))).collect();
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = (*width).max(display_width(&printable(cell)));
        }
    }
    widths
}

fn styled(parts: &[(Style, &str)]) -> String {
    parts.iter().filter(|(_, text)| !text.is_empty()).fold(String::new(), |mut out, (style, text)| {
        let _ = write!(out, "{style}{}{style:#}", printable(text));
        out
    })
}
