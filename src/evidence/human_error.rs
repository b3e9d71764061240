//! Reads the lines that follow `Error: SUMMARY` in a human log. Source snippets are not kept.

use super::Failure;
use super::log_runs::LogRuns;
use crate::terraform::Address;

/// Bounds the search for the end of an error that has no box around it.
const MAX_LINES: usize = 60;

pub struct ErrorReader {
    failure: Failure,
    /// Drawn with a `│` gutter, which `-no-color` leaves out. Only then is it known where the text ends.
    boxed: bool,
    /// Whether the lines so far are known to be the error's, because its place in the configuration followed them.
    located: bool,
    /// Another tool may have printed it, so it counts only if it turns out to have a place in the configuration.
    doubtful: bool,
    in_snippet: bool,
    lines: usize,
}

impl ErrorReader {
    pub fn new(summary: &str, line: Option<usize>, boxed: bool, doubtful: bool) -> Self {
        let failure = Failure { address: None, message: summary.to_owned(), line };
        Self { failure, boxed, located: false, doubtful, in_snippet: false, lines: 0 }
    }

    /// Whether the error has ended. `gutter` is the box's character at the start of the line.
    pub fn read(&mut self, gutter: Option<char>, text: &str) -> bool {
        // Standard output can land in the middle of a box, which goes to standard error.
        if self.boxed && gutter != Some('│') {
            return gutter.is_some();
        }
        self.lines += 1;
        let subject = text.strip_prefix("with ").and_then(|rest| rest.strip_suffix(','));
        if !self.located && (subject.is_some() || (text.starts_with("on ") && text.contains(" line "))) {
            self.failure.address = subject.and_then(Address::parse);
            (self.located, self.in_snippet) = (true, true);
        } else if text.is_empty() {
            self.in_snippet = false;
        } else if !self.in_snippet && self.lines <= MAX_LINES {
            self.failure.message.extend(["\n", text]);
        }
        !self.boxed && (self.located || self.lines > MAX_LINES || text.starts_with("Warning: "))
    }

    /// Whether it was an error of Terraform's.
    pub fn finish(self, runs: &mut LogRuns) -> bool {
        let mut failure = self.failure.with_address_from_message();
        // The lines after the summary may be anything that the job printed next.
        if !self.boxed && !self.located {
            failure.message.truncate(failure.message.find('\n').unwrap_or(failure.message.len()));
        }
        let counts = self.located || !self.doubtful;
        if counts {
            runs.add_failure(failure, self.located);
        }
        counts
    }
}
