//! Collects the lines in which a human plan lists one resource, and finds where they end.

use super::human_values::{self, ListedLine, Sign};
use super::piece::{Delta, Shown, Verb};

const MAX_DEPTH: usize = 40;

pub struct ListingReader {
    delta: Delta,
    lines: Vec<ListedLine>,
    /// How many brackets are open.
    depth: usize,
    /// The column of the attribute whose heredoc is being read. The heredoc's own text is indented further.
    heredoc_column: Option<usize>,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    BeforeResource,
    InResource,
    Complete,
    GivenUp,
}

impl ListingReader {
    pub fn new(delta: Delta) -> Self {
        Self { delta, lines: Vec::new(), depth: 0, heredoc_column: None, progress: Progress::BeforeResource }
    }

    /// Whether the line is a value's own text, which can look like anything that Terraform prints.
    pub fn quotes(&self, line: &str) -> bool {
        self.heredoc_column.is_some_and(|column| ListedLine::column_of(line) > column)
    }

    /// Whether the line is part of this resource.
    pub fn read(&mut self, raw: &str) -> bool {
        if let Some(column) = self.heredoc_column {
            if self.quotes(raw) || !raw.trim_start().starts_with("EOT") {
                self.lines.push(ListedLine::in_heredoc(raw, column));
                return true;
            }
            self.heredoc_column = None;
        }
        let line = ListedLine::new(raw);
        match self.progress {
            Progress::Complete | Progress::GivenUp => return false,
            Progress::BeforeResource if line.text.starts_with("resource ") || line.text.starts_with("data ") => {
                self.progress = Progress::InResource;
                self.depth = 1;
            }
            Progress::BeforeResource if line.text.is_empty() || line.text.starts_with('#') => {}
            Progress::BeforeResource => {
                self.progress = Progress::GivenUp;
                return false;
            }
            Progress::InResource => self.keep(line, ListedLine::column_of(raw)),
        }
        true
    }

    fn keep(&mut self, line: ListedLine, column: usize) {
        if line.closes_bracket() {
            self.depth -= 1;
        }
        if line.opens_heredoc() {
            self.heredoc_column = Some(column);
        } else if line.opens_bracket() {
            self.depth += 1;
        }
        if self.depth == 0 {
            self.progress = Progress::Complete;
        } else if self.depth > MAX_DEPTH {
            self.progress = Progress::GivenUp;
        }
        if !line.text.is_empty() || line.sign != Sign::Same {
            self.lines.push(line);
        }
    }

    /// A listing that was cut short gives no values: half a list would read as members removed.
    pub fn finish(self) -> Delta {
        let mut delta = self.delta;
        if self.progress != Progress::Complete || matches!(delta.verb, Verb::Delete | Verb::Forget) {
            return delta;
        }
        human_values::read_into(&mut delta, &self.lines);
        if delta.verb == Verb::Create {
            return Delta::creation(delta.address, &delta.after, delta.line);
        }
        delta.shown = Shown::Changes;
        delta
    }
}
