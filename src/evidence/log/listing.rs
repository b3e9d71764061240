//! Collects the lines in which a human plan lists one resource, and finds where they end.

use super::values::{self, EntrySign, ListedLine};
use crate::evidence::{Delta, Shown, Unread, Verb};

const MAX_DEPTH: usize = 40;
/// What a CI system writes for a secret. If a secret is JSON of several lines, then each brace is one.
const MASK: &str = "***";

pub struct ListingReader {
    delta: Delta,
    lines: Vec<ListedLine>,
    /// For each bracket that is open, the column of the line that opened it.
    open: Vec<usize>,
    /// The column of the last line.
    column: usize,
    /// The column of the attribute whose heredoc is being read. The heredoc's own text is indented further.
    heredoc_column: Option<usize>,
    progress: ListingStage,
}

#[derive(Clone, Copy, PartialEq)]
enum ListingStage {
    BeforeResource,
    InResource,
    Complete,
    GivenUp,
}

impl ListingReader {
    pub fn new(delta: Delta) -> Self {
        Self {
            delta,
            lines: Vec::new(),
            open: Vec::new(),
            column: 0,
            heredoc_column: None,
            progress: ListingStage::BeforeResource,
        }
    }

    /// Whether the line is a value's own text, which can look like anything that Terraform prints.
    pub fn quotes(&self, line: &str) -> bool {
        self.heredoc_column.is_some_and(|column| ListedLine::column_of(line) > column)
    }

    pub fn is_open(&self) -> bool {
        matches!(self.progress, ListingStage::BeforeResource | ListingStage::InResource)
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
            ListingStage::Complete | ListingStage::GivenUp => return false,
            ListingStage::BeforeResource if line.text.starts_with("resource ") || line.text.starts_with("data ") => {
                self.progress = ListingStage::InResource;
                self.open.push(ListedLine::column_of(raw));
            }
            ListingStage::BeforeResource if line.text.is_empty() || line.text.starts_with('#') => {}
            ListingStage::BeforeResource => {
                self.progress = ListingStage::GivenUp;
                return false;
            }
            ListingStage::InResource => self.keep(line, ListedLine::column_of(raw)),
        }
        true
    }

    fn keep(&mut self, mut line: ListedLine, column: usize) {
        if line.text.is_empty() && line.sign == EntrySign::Same {
            return;
        }
        self.unmask_brackets(&mut line, column);
        if line.closes_bracket() {
            self.open.pop();
        }
        if line.opens_heredoc() {
            self.heredoc_column = Some(column);
        } else if line.opens_bracket() {
            self.open.push(column);
        }
        if self.open.is_empty() {
            self.progress = ListingStage::Complete;
        } else if self.open.len() > MAX_DEPTH {
            self.progress = ListingStage::GivenUp;
        }
        self.column = column;
        self.lines.push(line);
    }

    /// A mask opened a bracket if the next line is indented further, and closes one if it is in that bracket's column.
    fn unmask_brackets(&mut self, line: &mut ListedLine, column: usize) {
        let previous = self.lines.last_mut().filter(|previous| previous.text.ends_with(MASK) && column > self.column);
        if let Some(previous) = previous {
            let is_member = line.text.starts_with(MASK) || (line.text.starts_with('"') && !line.text.contains(" = "));
            let is_list = is_member || line.text.contains("unchanged element");
            previous.text.truncate(previous.text.len() - MASK.len());
            previous.text.push(if is_list { '[' } else { '{' });
            self.open.push(self.column);
        }
        if line.text.starts_with(MASK) && self.open.last().is_some_and(|opened| column <= *opened) {
            line.text.replace_range(..MASK.len(), "}");
        }
    }

    /// A listing that was cut short gives no values: half a list would read as members removed.
    pub fn finish(self, unread: &mut Unread) -> Delta {
        let mut delta = self.delta;
        if self.progress != ListingStage::Complete {
            unread.note(delta.line, self.lines.len());
        }
        if self.progress != ListingStage::Complete || matches!(delta.verb, Verb::Delete | Verb::Forget) {
            return delta;
        }
        values::read_into(&mut delta, &self.lines);
        if delta.verb == Verb::Create {
            return Delta::creation(delta.address, &delta.after, delta.line);
        }
        delta.shown = Shown::Changes;
        delta
    }
}
