//! Finds the JSON in a ticket, a chat message or a copy of a terminal.
//!
//! A *paste* begins with a line that begins like JSON, perhaps behind a Markdown fence or quotation marks. It ends where its
//! brackets are balanced, or at the first line that cannot be JSON. So prose can hold any brackets, and a fence is not needed.

use super::continuation::NumberedLine;
use super::limits::MAX_LINE_BYTES;

const NO_BREAK_SPACE: char = '\u{a0}';
/// One line is of interest only if it has one of these. Most others are the events of a `-json` log.
const SIGNS_OF_EVIDENCE: [&str; 3] = ["eventTime", "CloudTrailEvent", "format_version"];

/// Follows the strings and brackets of JSON text.
#[derive(Default)]
struct Nesting {
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
    /// Whether there is one outside a string, where only a browser puts it.
    has_no_break_space: bool,
}

impl Nesting {
    fn read(&mut self, text: &str) {
        for c in text.chars() {
            match c {
                _ if self.is_escaped => self.is_escaped = false,
                '"' => self.is_in_string = !self.is_in_string,
                '\\' if self.is_in_string => self.is_escaped = true,
                _ if self.is_in_string => {}
                '{' | '[' => self.depth += 1,
                '}' | ']' => self.depth = self.depth.saturating_sub(1),
                NO_BREAK_SPACE => self.has_no_break_space = true,
                _ => {}
            }
        }
    }
}

/// Whether the start of a JSON text has no-break spaces between its values.
pub fn is_copied_from_a_browser(json: &[u8]) -> bool {
    let mut nesting = Nesting::default();
    if memchr::memmem::find(json, "\u{a0}".as_bytes()).is_some() {
        nesting.read(&String::from_utf8_lossy(json));
    }
    nesting.has_no_break_space
}

#[derive(Default)]
pub struct Paste {
    /// As they were, for when it turns out to be part of a log.
    pub lines: Vec<NumberedLine>,
    json: String,
    nesting: Nesting,
}

impl Paste {
    pub fn can_begin_with(line: &str) -> bool {
        let text = bare(line);
        let Some(rest) = text.strip_prefix(['{', '[']) else { return false };
        let rest = rest.trim_start();
        let is_json = rest.is_empty() || rest.starts_with(if text.starts_with('{') { '"' } else { '{' });
        let may_be_whole = text.ends_with(['}', ']']);
        is_json && (!may_be_whole || SIGNS_OF_EVIDENCE.iter().any(|sign| text.contains(sign)))
    }

    pub fn can_go_on_with(&self, line: &str) -> bool {
        let text = bare(line);
        let is_fence = text.is_empty() && line.contains(['`', '~']);
        let is_json = text.is_empty()
            || text.starts_with(|c: char| "\"{}[],-".contains(c) || c.is_ascii_digit())
            || ["true", "false", "null"].iter().any(|word| text.starts_with(word));
        is_json && !is_fence && (self.json.len() as u64) < MAX_LINE_BYTES
    }

    pub fn push(&mut self, line: NumberedLine) {
        let text = bare(&line.text);
        self.nesting.read(text);
        self.nesting.has_no_break_space |=
            line.text.chars().take_while(|c| c.is_whitespace()).any(|c| c == NO_BREAK_SPACE);
        self.json.extend([text, "\n"]);
        self.lines.push(line);
    }

    pub fn is_whole(&self) -> bool {
        self.nesting.depth == 0
    }

    /// A browser that changed the spaces between the values has changed those inside them too.
    pub fn take_json(&mut self) -> String {
        let json = std::mem::take(&mut self.json);
        if self.nesting.has_no_break_space { json.replace(NO_BREAK_SPACE, " ") } else { json }
    }
}

/// Without indentation, a quotation's `>`, and a fence on the same line, as in Slack.
fn bare(line: &str) -> &str {
    let text = line.trim_start_matches(|c: char| c.is_whitespace() || c == '>');
    let text = match text.strip_prefix(['`', '~']) {
        Some(rest) => rest.trim_start_matches(['`', '~']).trim_start_matches("json"),
        None => text,
    };
    text.trim().trim_end_matches('`')
}
