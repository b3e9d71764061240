//! tfhist's own sentences as HTML or Markdown, with the commands that they quote in backticks shown as code.
//!
//! A sentence can also quote a value, a name or an error message, and that must stay as it is. So backticks count only
//! around something that starts like a command or a flag, and never inside a quoted value.

use std::sync::LazyLock;

use regex::Regex;

use super::escape;
use crate::text::printable;

enum Piece<'a> {
    Text(&'a str),
    Command(&'a str),
}

fn pieces(sentence: &str) -> Vec<Piece<'_>> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        let value = r#""(?:[^"\\]|\\.)*""#;
        let command = r"`((?:(?:tfhist|terraform|tofu|terragrunt|aws|state) |--?[a-z])[^`]*)`";
        Regex::new(&format!("{value}|{command}")).expect("a valid pattern")
    });
    let mut pieces = Vec::new();
    let mut done = 0;
    for command in QUOTED.captures_iter(sentence).filter_map(|found| found.get(1)) {
        pieces.push(Piece::Text(&sentence[done..command.start() - 1]));
        pieces.push(Piece::Command(command.as_str()));
        done = command.end() + 1;
    }
    pieces.push(Piece::Text(&sentence[done..]));
    pieces
}

/// No time is broken across lines in it.
pub fn html(sentence: &str) -> String {
    static TIME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[0-9]{4}-[0-9-]{5} [0-9:]{8}(Z|[-+][0-9:]{5})").expect("a valid pattern"));
    let mut out = String::new();
    for piece in pieces(sentence) {
        match piece {
            Piece::Text(text) => out += &TIME.replace_all(&escape::html(text), "<time>$0</time>"),
            Piece::Command(command) => out += &format!("<code>{}</code>", escape::html(command)),
        }
    }
    out
}

pub fn markdown(sentence: &str) -> String {
    let mut out = String::new();
    for piece in pieces(sentence) {
        match piece {
            Piece::Text(text) => out += &escape::markdown(text),
            // In a table, a bar ends the cell even inside code, and what follows it is then no longer code.
            Piece::Command(command) if command.contains('|') => out += &escape::markdown(&format!("`{command}`")),
            Piece::Command(command) => out += &code_span(command),
        }
    }
    out
}

/// Markdown has no escapes inside code, so the fence must be longer than any run of backticks in it.
pub fn code_span(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, pad) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
    format!("{fence}{pad}{}{pad}{fence}", printable(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backticks_cannot_end_a_code_span() {
        assert_eq!(code_span("tfhist log"), "`tfhist log`");
        assert_eq!(code_span("a``b\n`"), "``` a``b\\n` ```");
    }

    #[test]
    fn a_quoted_command_becomes_code_and_is_still_escaped() {
        assert_eq!(
            html("Run `tfhist show <b>`, or `--all`."),
            "Run <code>tfhist show &lt;b&gt;</code>, or <code>--all</code>."
        );
        assert_eq!(markdown("Run `tfhist show a[\"b\"]` *now*."), r#"Run `tfhist show a["b"]` \*now\*."#);
        assert_eq!(markdown("`aws x | <b>`"), r"\`aws x \| &lt;b&gt;\`");
    }

    #[test]
    fn backticks_in_a_value_or_a_name_stay() {
        assert_eq!(html(r#"It said "a\" `terraform apply`"."#), r"It said &quot;a\&quot; `terraform apply`&quot;.");
        assert_eq!(html("`dana` ran `state rm`"), "`dana` ran <code>state rm</code>");
    }
}
