//! Infers what CI systems and wrappers put in front of Terraform's lines, and takes it off.
//!
//! There is no list of known prefixes. Some of Terraform's lines can be recognised anywhere, so what stands before them is
//! a prefix. Its *shape* is the same text with any numbers in place of its own. A shape is believed if a sure anchor, or
//! two kinds of line, show it. Every other line then loses the longest shape that it begins with. The words in a prefix,
//! apart from levels and dates, name its *stream*, which keeps the output of parallel commands apart.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::anchors::{self, Anchor};
use super::stamp::{Stamp, time_in};
use crate::sorting::Sorting;

/// The oldest shape is forgotten to make room for one more.
const MAX_SHAPES: usize = 256;
/// How many kinds of line must show a shape that looks like the start of an indented or signed line.
const KINDS_FOR_ODD_SHAPE: usize = 3;
/// How often a number must take its turn in a prefix to be a name.
const TURNS_OF_A_NAME: usize = 3;
/// Words that change from line to line of one command's output.
const CHANGING_WORDS: &str = "stdout stderr out err info error warn warning debug trace notice fatal verbose \
    mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec am pm utc gmt";
const HEX_ID: &str = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}";

pub struct LogLine<'a> {
    pub time: Option<Stamp>,
    pub stream: &'a str,
    pub text: &'a str,
}

#[derive(Default)]
pub struct Prefixes {
    shapes: Vec<Rc<Regex>>,
    /// Of the last line that had text: its prefix, and the stream that this names.
    last_prefix: String,
    last_stream: String,
    /// The numbers that are names, such as an account's in `[123456789012]`.
    numbered_names: BTreeSet<String>,
}

struct PrefixCandidate<'a> {
    example: &'a str,
    anchors: BTreeSet<Anchor<'a>>,
}

impl Prefixes {
    pub fn learn(&mut self, lines: &[&str]) {
        let mut candidates = BTreeMap::<String, PrefixCandidate>::new();
        for (prefix, anchor) in lines.iter().filter_map(|line| anchors::find(line)) {
            // Indentation is no prefix, and what precedes a carriage return was overwritten.
            let prefix = if prefix.trim().is_empty() { "" } else { prefix };
            if self.length_in(prefix) != Some(prefix.len()) && !prefix.contains('\r') {
                let new = PrefixCandidate { example: prefix, anchors: BTreeSet::new() };
                candidates.entry(shape_of(prefix)).or_insert(new).anchors.insert(anchor);
            }
        }
        let mut candidates: Vec<(String, PrefixCandidate)> = candidates.into_iter().take(MAX_SHAPES).collect();
        candidates.order_by_key(|(_, candidate)| candidate.example.len());
        for (pattern, candidate) in candidates {
            let Some(shape) = compiled(pattern) else { continue };
            if self.is_believable(&candidate, &shape, lines) {
                if self.shapes.len() == MAX_SHAPES {
                    self.shapes.remove(0);
                }
                self.shapes.push(shape);
            }
        }
        self.learn_numbered_names(lines);
    }

    /// A counter or a clock does not come back to an earlier value. A name does, when commands print by turns.
    fn learn_numbered_names(&mut self, lines: &[&str]) {
        let (mut last, mut turns) = (None, BTreeMap::<&str, usize>::new());
        for line in lines {
            let number = numbers_in_brackets(&line[..self.length_in(line).unwrap_or(0)]).last();
            if let Some(number) = number.filter(|_| number != last) {
                *turns.entry(number).or_default() += 1;
                last = Some(number);
            }
        }
        if turns.len() <= MAX_SHAPES && turns.values().any(|turns| *turns >= TURNS_OF_A_NAME) {
            self.numbered_names.extend(turns.into_keys().map(str::to_owned));
        }
    }

    fn is_believable(
        &self,
        PrefixCandidate { example, anchors }: &PrefixCandidate,
        shape: &Regex,
        lines: &[&str],
    ) -> bool {
        // A provisioner can run Terraform itself, and a listing or an error can quote anything.
        if example.contains("-exec): ") {
            return false;
        }
        if let Some(rest) = self.length_in(example).map(|known| &example[known..]) {
            if rest.trim().is_empty() || rest.trim_start().starts_with('│') {
                return false;
            }
            if ["  ", "+ ", "- ", "~ ", "! "].iter().any(|start| rest.starts_with(start)) {
                return anchors.len() >= KINDS_FOR_ODD_SHAPE;
            }
        }
        let is_blank_behind_it = |line: &&str| shape.find(line).is_some_and(|found| found.end() == line.len());
        example.is_empty()
            || anchors.contains(&Anchor::Sure)
            || anchors.len() > 1
            || (time_in(example).is_some() && stream_of(example).is_empty())
            || lines.iter().any(is_blank_behind_it)
    }

    /// The length of the longest known shape that the line begins with.
    fn length_in(&self, line: &str) -> Option<usize> {
        self.shapes.iter().filter_map(|shape| shape.find(line)).map(|found| found.end()).max()
    }

    pub fn split<'a>(&'a mut self, line: &'a str) -> LogLine<'a> {
        let (prefix, mut text) = line.split_at(self.length_in(line).unwrap_or(0));
        // CDKTF names the stack on the first line of each write, and indents the others by as much.
        let missing = self.last_prefix.chars().count().saturating_sub(prefix.chars().count());
        let is_padded = missing > 0 && text.bytes().take(missing).all(|byte| byte == b' ');
        if is_padded && self.last_prefix != prefix && stream_of(prefix).is_empty() && !self.last_stream.is_empty() {
            text = text.get(missing..).unwrap_or_default();
        } else if self.last_prefix != prefix {
            self.last_stream = stream_of(prefix);
            self.last_stream.extend(numbers_in_brackets(prefix).filter(|number| self.numbered_names.contains(*number)));
            prefix.clone_into(&mut self.last_prefix);
        }
        LogLine { time: time_in(prefix), stream: &self.last_stream, text: text.rsplit('\r').next().unwrap_or_default() }
    }
}

/// One CI system's logs all have the same few shapes.
fn compiled(pattern: String) -> Option<Rc<Regex>> {
    thread_local!(static COMPILED: RefCell<HashMap<String, Option<Rc<Regex>>>> = RefCell::default());
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() > MAX_SHAPES {
            compiled.clear();
        }
        compiled.entry(pattern).or_insert_with_key(|pattern| Regex::new(pattern).ok().map(Rc::new)).clone()
    })
}

/// As a regular expression. Columns are padded, and a blank line can lose the spaces at the end of its prefix.
fn shape_of(prefix: &str) -> String {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?s)(?<id>{HEX_ID})|(?<number>[0-9]+(?:\.[0-9]+)?)|(?<gap> +)|."))
            .expect("a valid pattern")
    });
    let (mut pattern, body) = (String::from("^"), prefix.trim_end_matches(' '));
    for part in PART.captures_iter(body) {
        pattern += &if part.name("id").is_some() {
            format!("(?:{HEX_ID})")
        } else if part.name("number").is_some() {
            r" *[0-9]+(?:\.[0-9]+)?".to_owned()
        } else if part.name("gap").is_some() {
            " *".to_owned()
        } else {
            regex::escape(&part[0])
        };
    }
    match prefix.len() - body.len() {
        0 => pattern,
        spaces => format!("{pattern}(?: {{1,{spaces}}}|$)"),
    }
}

fn numbers_in_brackets(prefix: &str) -> impl Iterator<Item = &str> {
    let bracketed = prefix.split('[').skip(1).filter_map(|rest| Some(rest.split_once(']')?.0));
    bracketed.filter(|text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
}

fn stream_of(prefix: &str) -> String {
    static NOT_A_NAME: LazyLock<Regex> = LazyLock::new(|| {
        let words = CHANGING_WORDS.replace(' ', "|");
        // Such as a date, a duration, or GitLab's `01O` and `01E`.
        let figures = "[0-9]+(?:(?:[./_-]+|UTC|[a-z]{1,2})[0-9]+)*(?:[./_-]*|[a-zµ]{1,2})";
        Regex::new(&format!("(?i)^(?:{words}|{figures}|{HEX_ID}|[._/-]*)$")).expect("a valid pattern")
    });
    let words = prefix.split(|c: char| !c.is_alphanumeric() && !"./_-".contains(c));
    words.filter(|word| !word.is_empty() && !NOT_A_NAME.is_match(word)).collect::<Vec<_>>().join(" ")
}
