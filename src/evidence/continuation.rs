//! Joins the lines that GitLab's runner has split.
//!
//! With timestamps on, each line begins like `2026-03-02T14:00:00.123456Z 01O `: a time, a stream's number, and `O` or `E`.
//! A line that is long, or has a carriage return, goes on in that stream's next line, which has `+` for the last space.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use super::limits::MAX_LINE_BYTES;

/// So many lines of other streams can come between the parts of a line.
const LINES_BETWEEN: usize = 32;

pub struct NumberedLine {
    pub number: usize,
    pub text: String,
}

#[derive(Default)]
pub struct Continuations {
    /// The last few lines, which may yet go on, each with its stream if it is GitLab's.
    recent: VecDeque<(Option<String>, NumberedLine)>,
}

impl Continuations {
    pub fn push(&mut self, mut line: NumberedLine) {
        static HEADER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("^[0-9-]{10}T[0-9:.]{8,18}Z ([0-9a-f]{2}[OE])([ +])").expect("a valid pattern")
        });
        let Some(header) = HEADER.captures(&line.text) else { return self.recent.push_back((None, line)) };
        let (stream, is_continuation, length) = (Some(header[1].to_owned()), &header[2] == "+", header[0].len());
        if is_continuation {
            let start = self.recent.iter_mut().rfind(|(other, _)| *other == stream);
            if let Some((_, start)) = start.filter(|(_, start)| (start.text.len() as u64) < MAX_LINE_BYTES) {
                let line_end = if start.text.ends_with("\r\n") { "\r\n" } else { "\n" };
                start.text.truncate(start.text.len() - line_end.len());
                return start.text.push_str(&line.text[length..]);
            }
            line.text.replace_range(length - 1..length, " ");
        }
        self.recent.push_back((stream, line));
    }

    /// The oldest line, once nothing more can be added to it.
    pub fn pop_whole(&mut self) -> Option<NumberedLine> {
        let may_go_on = self.recent.front()?.0.is_some() && self.recent.len() <= LINES_BETWEEN;
        if may_go_on { None } else { self.pop() }
    }

    pub fn pop(&mut self) -> Option<NumberedLine> {
        self.recent.pop_front().map(|(_, line)| line)
    }
}
