//! Lays out text for a terminal. All of it passes through `printable`, so no value can steer the terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use chrono_tz::Tz;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, presets};
use textwrap::core::{Word, display_width};
use textwrap::{Options, WordSeparator, WordSplitter};

use crate::history::History;
use crate::text::printable;
use crate::time::Time;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// When output is not a terminal, and COLUMNS is not set.
const DEFAULT_WIDTH: usize = 120;

const LONG_WORD: usize = 40;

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
        let (text, hang) = (styled(parts), " ".repeat(hang.min(self.width / 2)));
        if display_width(&text) <= self.width {
            return self.push(&text);
        }
        let options = Options::new(self.width)
            .subsequent_indent(&hang)
            .word_separator(WordSeparator::Custom(words))
            .word_splitter(WordSplitter::NoHyphenation);
        textwrap::wrap(&text, options).iter().for_each(|line| self.push(line));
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
        let operation = version.writer.operation.as_ref().map_or(String::new(), |operation| format!("{operation} "));
        let who =
            history.doubt(at).unwrap_or_else(|| format!("{operation}by {}", history.author(at).unwrap_or_default()));
        let details = format!("{serial}  {}  ", self.time(version.time));
        self.line(4, &[(DIM, label), (YELLOW, &history.short_id(at)), (PLAIN, &details), (PLAIN, &who)]);
        if let Some(words) = history.provenance(at).in_words() {
            self.line(4, &[(DIM, &format!("  {words}"))]);
        }
    }

    /// Only the `flexible` columns are wrapped.
    pub fn table(&mut self, headers: &[&str], flexible: &[usize], rows: impl IntoIterator<Item = Vec<String>>) {
        let mut table = Table::new();
        table
            .load_preset(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.width as u16);
        table.set_header(headers.iter().map(|header| styled(&[(BOLD, header)])));
        table.add_rows(
            rows.into_iter().map(|row| row.iter().map(|cell| printable(cell).into_owned()).collect::<Vec<_>>()),
        );
        for (index, column) in table.column_iter_mut().enumerate() {
            column.set_padding((0, if index + 1 < headers.len() { 2 } else { 0 }));
            if !flexible.contains(&index) {
                column.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        table.lines().for_each(|line| self.push(&line));
    }

    /// A table if its cells fit side by side, and else each row as a list of names and values.
    pub fn table_or_records(&mut self, headers: &[&str], rows: Vec<Vec<String>>) {
        let widest = |column: usize| {
            rows.iter().map(|row| display_width(&printable(&row[column]))).chain([headers[column].len()]).max()
        };
        if (0..headers.len()).filter_map(widest).map(|width| width + 2).sum::<usize>() <= self.width + 2 {
            return self.table(headers, &[], rows);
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

/// Words end at spaces, and long ones after a slash or comma too, so that a file's name stays whole.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    Box::new(line.split_inclusive(' ').flat_map(|word| {
        let is_long = word.len() > LONG_WORD;
        word.split_inclusive(move |c| is_long && matches!(c, '/' | ',')).map(Word::from)
    }))
}

fn styled(parts: &[(Style, &str)]) -> String {
    parts.iter().filter(|(_, text)| !text.is_empty()).fold(String::new(), |mut out, (style, text)| {
        let _ = write!(out, "{style}{}{style:#}", printable(text));
        out
    })
}
