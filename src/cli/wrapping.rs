//! Breaks a line between its words, so that a name or a time can still be read and copied.

use textwrap::core::{Word, break_words, display_width};
use textwrap::wrap_algorithms::wrap_first_fit;

const SHORT_COMMAND: usize = 40;
const DATE: &str = "2026-03-02";

/// Later lines are indented by `hang`, or by less where a long name needs the room.
pub fn wrap(text: &str, width: usize, hang: usize) -> Vec<String> {
    let mut words = Vec::new();
    for word in words_of(text) {
        if display_width(word.trim_end()) <= width {
            words.push(Word::from(word));
        } else {
            words.extend(break_words(word.split_inclusive(['/', ',']).map(Word::from), width - hang));
        }
    }
    let mut lines = Vec::new();
    for (number, line) in wrap_first_fit(&words, &[width as f64, (width - hang) as f64]).into_iter().enumerate() {
        let text: String = line.iter().flat_map(|word| [word.word, word.whitespace]).collect();
        let length = display_width(text.trim_end());
        let indent = if number == 0 { 0 } else { hang.min(width.saturating_sub(length)) };
        if length > 0 {
            lines.push(" ".repeat(indent) + &text);
        }
    }
    lines
}

/// Each with the spaces after it. A date and its time are one word. So are a leading sign and its name, and a short
/// command in backticks.
fn words_of(text: &str) -> Vec<&str> {
    let (mut words, mut start) = (Vec::new(), 0);
    for (space, _) in text.match_indices(' ') {
        let (before, after) = (&text[..space], &text[space + 1..]);
        let is_inside_time = ends_with_date(before) && after.starts_with(|c: char| c.is_ascii_digit());
        let is_after_sign = words.len() <= 1 && is_sign(before);
        if !after.starts_with(' ')
            && !is_inside_time
            && !is_after_sign
            && !is_inside_command(&text[start..space], after)
        {
            words.push(&text[start..=space]);
            start = space + 1;
        }
    }
    words.push(&text[start..]);
    words
}

fn is_inside_command(word: &str, after: &str) -> bool {
    let rest = after.bytes().take(SHORT_COMMAND).position(|byte| byte == b'`');
    word.matches('`').count() == 1
        && rest.is_some_and(|rest| word.len() + rest <= SHORT_COMMAND)
        && word.starts_with('`')
}

/// Such as `~` or `-/+`, which may be in colour.
fn is_sign(text: &str) -> bool {
    let plain = anstream::adapter::strip_str(text).to_string();
    !plain.trim_start().is_empty() && plain.trim_start().chars().all(|c| "+-~/".contains(c))
}

fn ends_with_date(text: &str) -> bool {
    let fits = |(own, model): (u8, u8)| own == model || (own.is_ascii_digit() && model.is_ascii_digit());
    text.len() >= DATE.len() && text.bytes().rev().zip(DATE.bytes().rev()).all(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(text: &str) -> Vec<String> {
        wrap(text, 30, 8).iter().map(|line| line.trim_end().to_owned()).collect()
    }

    #[test]
    fn a_time_stays_with_its_date() {
        assert_eq!(
            wrapped("written at about 2026-03-02 14:00:00Z"),
            ["written at about", "        2026-03-02 14:00:00Z"]
        );
    }

    #[test]
    fn a_short_command_stays_on_one_line() {
        assert_eq!(
            wrapped("afterwards, please run `tfhist ingest` again"),
            ["afterwards, please run", "        `tfhist ingest` again"]
        );
    }

    #[test]
    fn a_long_name_takes_the_room_of_the_indent() {
        assert_eq!(wrapped("    in prod/network/vpc-one.tfstate"), ["    in", "  prod/network/vpc-one.tfstate"]);
    }

    #[test]
    fn a_word_longer_than_the_line_breaks_after_a_slash() {
        assert_eq!(
            wrapped("production/network/terraform.tfstate"),
            ["production/network/", "        terraform.tfstate"]
        );
    }
}
