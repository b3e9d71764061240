//! Finds where the secrets lie in a string, so that the rest of it can stay.
//!
//! Nothing says which language a string is in, so every reader that could apply has a look, and their results are joined.
//! `samples.txt` has what they must catch, beside look-alikes that they must leave.

mod assignments;
mod commands;
mod encoded;
mod shapes;
mod tokens;
mod urls;
mod xml;
mod yaml;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::LazyLock;

use compact_str::CompactString;
use foldhash::HashSet;
use regex::bytes::Regex;

use super::appearance::compile;
use super::names::SECRET_WORD;
use super::siblings::SIBLING_WORD;
use crate::sorting::Sorting;
use encoded::{MAX_INFLATED_BYTES, MAX_WRAPPINGS};
use urls::Purpose;

pub use commands::in_arguments;
pub use encoded::each_wrapped_text;

pub use yaml::settings as yaml_settings;

/// No shorter string has both a secret and what gives it away.
const MIN_LENGTH: usize = 8;

/// Where the copies of known secrets lie in some bytes.
pub type Copies<'a> = &'a dyn Fn(&[u8]) -> Vec<Range<usize>>;

#[derive(Default)]
pub struct Found {
    /// In order, and apart from each other.
    pub ranges: Vec<Range<usize>>,
    /// The secrets that the text itself gave away, also from inside base64.
    pub secrets: Vec<String>,
}

pub fn find(text: &str, copies: Copies) -> Found {
    if text.len() < MIN_LENGTH {
        return Found { ranges: joined(text, copies(text.as_bytes())), secrets: Vec::new() };
    }
    let mut search = TextSearch { copies, secrets: Vec::new(), wrappings: 0, inflatable: MAX_INFLATED_BYTES };
    let ranges = search.text(text);
    Found { ranges: joined(text, ranges), secrets: search.secrets }
}

/// The same for a text whose URLs are known to be webhooks.
pub fn find_in_webhook(text: &str, copies: Copies) -> Found {
    let Found { mut ranges, mut secrets } = find(text, copies);
    let mut tokens = Vec::new();
    urls::find(text, Purpose::Webhook, &mut tokens);
    secrets.extend(tokens.iter().map(|token| text[token.clone()].to_owned()));
    ranges.extend(tokens);
    Found { ranges: joined(text, ranges), secrets }
}

/// Texts that give nothing away and wrap nothing. Most of an instance's strings are the same in its next version.
#[derive(Default)]
struct PlainTexts {
    texts: HashSet<CompactString>,
    bytes: usize,
}

thread_local!(static PLAIN_TEXTS: RefCell<PlainTexts> = RefCell::default());

impl PlainTexts {
    const MOST_BYTES: usize = 1 << 20;

    fn has(&self, text: &str) -> bool {
        self.texts.contains(text)
    }

    fn add(&mut self, text: &str) {
        let bytes = size_of::<CompactString>() + text.len();
        if bytes > Self::MOST_BYTES / 16 {
            return;
        }
        if self.bytes + bytes > Self::MOST_BYTES {
            self.texts.clear();
            self.bytes = 0;
        }
        self.bytes += bytes;
        self.texts.insert(text.into());
    }
}

struct TextSearch<'a> {
    copies: Copies<'a>,
    secrets: Vec<String>,
    wrappings: usize,
    inflatable: usize,
}

impl TextSearch<'_> {
    fn text(&mut self, text: &str) -> Vec<Range<usize>> {
        if PLAIN_TEXTS.with_borrow(|plain| plain.has(text)) {
            return (self.copies)(text.as_bytes());
        }
        let mut ranges = given_away(text);
        let mut stretches = encoded::stretches(text).peekable();
        if ranges.is_empty() && stretches.peek().is_none() {
            PLAIN_TEXTS.with_borrow_mut(|plain| plain.add(text));
        }
        self.secrets.extend(ranges.iter().filter_map(|range| text.get(range.clone())).map(str::to_owned));
        ranges.extend((self.copies)(text.as_bytes()));
        if self.wrappings < MAX_WRAPPINGS {
            self.wrappings += 1;
            for (range, bytes) in stretches {
                if self.is_secret_inside(bytes) {
                    ranges.push(range);
                }
            }
            self.wrappings -= 1;
        }
        ranges
    }

    fn is_secret_inside(&mut self, mut bytes: Vec<u8>) -> bool {
        if let Some(inflated) = encoded::inflated(&bytes, self.inflatable) {
            self.inflatable -= inflated.len();
            // What could not be searched to its end is not known to be safe.
            if self.inflatable == 0 {
                return true;
            }
            bytes = inflated;
        }
        // Most stretches are ids and digests, whose bytes are no text.
        let start = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if start.len() < MIN_LENGTH {
            return !(self.copies)(&bytes).is_empty();
        }
        let text = String::from_utf8_lossy(&bytes);
        if let Some(password) = encoded::password_in(&text) {
            self.secrets.push(password.to_owned());
            return true;
        }
        !self.text(&text).is_empty()
    }
}

fn given_away(text: &str) -> Vec<Range<usize>> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| compile(SECRET_WORD));
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| compile(commands::COMMAND_WORD));
    static SIBLING: LazyLock<Regex> = LazyLock::new(|| compile(SIBLING_WORD));
    let mut found = Vec::new();
    shapes::find(text, &mut found);
    tokens::find(text, &mut found);
    urls::find(text, Purpose::Unknown, &mut found);
    // One word with no sign in it, as most values are, names nothing and runs nothing.
    if !text.contains([' ', '\t', '\n', '=', '"', '<']) {
        return found;
    }
    let has_name = NAME.is_match(text.as_bytes());
    if has_name {
        assignments::find(text, &mut found);
        xml::find_in(text, 0..text.len(), &mut found);
    }
    let has_command = has_name || COMMAND.is_match(text.as_bytes());
    if has_command {
        commands::find(text, &mut found);
    }
    if text.contains(':') && (has_command || SIBLING.is_match(text.as_bytes())) {
        yaml::find(text, &mut found);
    }
    found
}

/// Sorts the ranges, widens them to whole characters, and makes one of any that overlap.
fn joined(text: &str, mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.order_by_key(|range| range.start);
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        let range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
        match joined.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    joined
}

#[cfg(test)]
mod tests;
