//! Lays out text for a terminal. All of it passes through `printable`, so no value can steer the terminal.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use textwrap::core::{Word, break_words};
use textwrap::wrap_algorithms::wrap_first_fit;

use super::links::Link;
use crate::sentence::{Audience, Command, Filling, Part, Text};
use crate::text::{display_width, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

pub type Styled<'p> = (Style, &'p dyn Filling);

pub struct Screen {
    text: String,
    pub width: usize,
    pub audience: Audience,
    /// Each with the offset of its first line. They are kept only for a reader who can follow them.
    links: Option<Vec<(usize, Link)>>,
}

impl Screen {
    pub fn new(width: usize, audience: Audience) -> Self {
        Self { text: String::new(), width: width.clamp(40, 1000), audience, links: None }
    }

    pub fn with_links(self) -> Self {
        Self { links: Some(Vec::new()), ..self }
    }

    /// In `browse`, a key does what a flag or a command does elsewhere.
    pub fn is_browsed(&self) -> bool {
        self.links.is_some()
    }

    /// The way to more detail, in the words for this reader.
    pub fn way_to_more(&self, by_flag: &'static str, by_key: &'static str) -> &'static str {
        if self.is_browsed() { by_key } else { by_flag }
    }

    /// Where to find what a list leaves out.
    pub(super) fn way_to_the_rest(&self) -> &'static str {
        self.way_to_more("JSON has them", "y copies a command that gives them with --format json")
    }

    /// The next line leads there, and so do those after it up to the next link or blank line.
    pub fn link(&mut self, link: impl FnOnce() -> Option<Link>) {
        if let Some(links) = &mut self.links {
            links.extend(link().map(|link| (self.text.len(), link)));
        }
    }

    pub fn into_linked_text(self) -> (String, Vec<(usize, Link)>) {
        (self.text, self.links.unwrap_or_default())
    }

    pub fn into_text(self) -> String {
        self.text
    }

    /// How many characters of a value are worth showing.
    pub fn value_limit(&self) -> usize {
        self.width.saturating_sub(12).clamp(60, 200)
    }

    pub fn blank_line(&mut self) {
        self.text.push('\n');
    }

    /// A blank line, except at the top or after another.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// One line that is wrapped to the width. Its later lines start at the column `hang`.
    pub fn hanging(&mut self, indent: usize, hang: usize, parts: &[Styled]) {
        let mut line = LongLine::of(&" ".repeat(indent));
        parts.iter().for_each(|part| line.add(*part, &self.audience));
        line.wrapped(self.width, hang.min(self.width / 2)).iter().for_each(|line| self.push(line));
    }

    pub fn line(&mut self, indent: usize, parts: &[Styled]) {
        self.hanging(indent, indent + 2, parts);
    }

    pub fn paragraph(&mut self, indent: usize, style: Style, text: impl Into<Text>) {
        self.hanging(indent, indent, &[(style, &text.into())]);
    }

    pub fn say(&mut self, text: impl Into<Text>) {
        self.paragraph(0, PLAIN, text);
    }

    pub fn hint(&mut self, text: impl Into<Text>) {
        self.paragraph(0, DIM, text);
    }

    pub fn command(&mut self, label: &str, command: &Command) {
        let line = command.spell(&self.audience);
        if self.is_browsed() {
            // `browse` would break it in the middle of a word.
            let words = label.trim_start();
            self.line(label.len() - words.len(), &[(DIM, &words), (CYAN, &line)]);
        } else {
            self.unwrapped(label, &line);
        }
    }

    /// For what a job's log should have on one line.
    pub fn one_line(&mut self, style: Style, text: &str) {
        self.push(&format!("{style}{}{style:#}", printable(text.trim_end())));
    }

    /// For what has to survive being pasted.
    pub fn unwrapped(&mut self, label: &str, text: &str) {
        self.push(&format!("{DIM}{}{DIM:#}{CYAN}{}{CYAN:#}", printable(label), printable(text)));
    }

    pub(super) fn push(&mut self, line: &str) {
        self.text.push_str(line.trim_end());
        self.text.push('\n');
    }
}

/// A line that is not wrapped yet. It breaks only between words, so that a name, a time or a command can still be copied.
#[derive(Default)]
pub(super) struct LongLine {
    text: String,
    /// The offsets at which a new line may start.
    breaks: Vec<usize>,
    /// The offsets of its commands.
    commands: Vec<usize>,
}

impl LongLine {
    pub fn of(words: &str) -> Self {
        let mut line = Self::default();
        line.add_words(words);
        line
    }

    fn add(&mut self, (style, filling): Styled, audience: &Audience) {
        let mut text = Text::default();
        text.add(filling);
        if text.is_empty() {
            return;
        }
        let _ = write!(self.text, "{style}");
        for part in text.parts() {
            match part {
                Part::Words(words) => self.add_words(words),
                Part::Time(time) => self.text += &time.display(audience.zone),
                Part::Command(command) => {
                    self.commands.push(self.text.len());
                    let _ = write!(self.text, "`{}`", printable(&command.spell(audience)));
                }
            }
        }
        let _ = write!(self.text, "{style:#}");
    }

    fn add_words(&mut self, words: &str) {
        let words = printable(words);
        self.breaks.extend(words.match_indices(' ').map(|(space, _)| self.text.len() + space + 1));
        self.text += &words;
    }

    /// Later lines are indented by `hang`, or by less where a long name needs the room.
    pub fn wrapped(self, width: usize, hang: usize) -> Vec<String> {
        if display_width(&self.text) <= width {
            return vec![self.text];
        }
        let (mut words, mut start) = (Vec::new(), 0);
        let ends = self.breaks.iter().copied().filter(|end| !self.text[*end..].starts_with(' '));
        for end in ends.chain([self.text.len()]) {
            let word = &self.text[start..end];
            // What stands in the margin, such as a sign, stays with the word after it.
            if words.len() <= 1
                && end < self.text.len()
                && !word.trim().is_empty()
                && display_width(&self.text[..end]) <= hang
            {
                continue;
            }
            let has_command = self.commands.iter().any(|offset| (start..end).contains(offset));
            if has_command || display_width(word.trim_end()) <= width {
                words.push(Word::from(word));
            } else {
                words.extend(break_words(word.split_inclusive(['/', ',']).map(Word::from), width - hang));
            }
            start = end;
        }
        let mut lines = Vec::new();
        for (number, line) in wrap_first_fit(&words, &[width as f64, (width - hang) as f64]).into_iter().enumerate() {
            let text: String = line.iter().flat_map(|word| [word.word, word.whitespace]).collect();
            let length = display_width(text.trim_end());
            let indent = if number == 0 { 0 } else { hang.min(width.saturating_sub(length)) };
            if length > 0 {
                lines.push(" ".repeat(indent) + text.trim_end());
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sentence::text;
    use crate::time::Time;

    fn wrapped(text: impl Into<Text>) -> Vec<String> {
        let mut line = LongLine::default();
        line.add((PLAIN, &text.into()), &Audience::default());
        line.wrapped(30, 8)
    }

    #[test]
    fn a_time_stays_with_its_date() {
        assert_eq!(
            wrapped(text!("written at about {time}", time = Time(0))),
            ["written at about", "        1970-01-01 00:00:00Z"]
        );
    }

    #[test]
    fn a_command_stays_on_one_line() {
        assert_eq!(
            wrapped("afterwards, please run `tfhist ingest` again"),
            ["afterwards, please run", "        `tfhist ingest` again"]
        );
        assert_eq!(
            wrapped("please do run `tfhist evidence fetch cloudtrail`"),
            ["please do run", "`tfhist evidence fetch cloudtrail`"]
        );
    }

    #[test]
    fn a_long_name_takes_the_room_of_the_indent() {
        assert_eq!(
            wrapped("it is kept in prod/network/vpc-one.tfstate"),
            ["it is kept in", "  prod/network/vpc-one.tfstate"]
        );
    }

    #[test]
    fn a_word_longer_than_the_line_breaks_after_a_slash() {
        assert_eq!(
            wrapped("production/network/terraform.tfstate"),
            ["production/network/", "        terraform.tfstate"]
        );
    }
}
