//! Removes what CI systems and wrappers put in front of Terraform's own lines.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::time::Time;

/// In order: a timestamp (GitHub Actions, GitLab, Jenkins) between `gh run view --log`'s job and step and GitLab's
/// stream marker; a time of day; Terragrunt's level, unit and binary; and Docker Compose's service.
const PREFIX: &str = r"(?x)^
    (?:
        (?:[^\t]*\t[^\t]*\t)? \x{feff}?
        \[?(?<time>[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T\ ][0-9:]{8}(?:\.[0-9]+)?(?:Z|[+-][0-9:]{4,5})?)\]?(?:\ |$)
        (?:[0-9a-f]{2}[OE](?:[+\ ]|$))?
    )?
    (?:\[?[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?\]?\ )?
    (?:\[?(?:STDOUT|STDERR|INFO|ERROR|WARN)\]?(?:\ +|$))?
    (?:\[(?<unit>[^\]\x22\ ]+)\](?:\ |$))?
    (?:(?:terraform|tofu):(?:\ |$))?
    (?:[A-Za-z0-9_-]+\ +\|\ )?";

/// Colours and cursor movements, also as `gh` spells them out, and the hidden timestamps of Buildkite.
const ESCAPES: &str = r"(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]|\x1b_[^\x07]*\x07";

/// The box around an error, after PowerShell has read its UTF-8 as code page 437.
const GARBLED_GUTTER: [(&str, &str); 3] = [("Γò╖", "╷"), ("Γöé", "│"), ("Γò╡", "╵")];

pub struct Line<'a> {
    pub time: Option<Time>,
    /// Terragrunt interleaves the output of several units.
    pub unit: &'a str,
    pub text: &'a str,
}

impl Line<'_> {
    /// The `setup-terraform` action repeats a command's whole output on one line, for later steps to use.
    pub fn is_echo(&self) -> bool {
        ["::debug::", "##[debug]", "::set-output "].iter().any(|command| self.text.starts_with(command))
    }
}

pub fn without_colour(line: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(ESCAPES).expect("a valid pattern"));
    let line = ESCAPE.replace_all(line.trim_end_matches(['\r', '\n']), "");
    match GARBLED_GUTTER.iter().find(|(garbled, _)| line.contains(garbled)) {
        Some((garbled, gutter)) => line.replacen(garbled, gutter, 1).into(),
        None => line,
    }
}

pub fn split(line: &str) -> Line<'_> {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(PREFIX).expect("a valid pattern"));
    let Some(prefix) = PATTERN.captures(line) else { return Line { time: None, unit: "", text: line } };
    Line {
        time: prefix.name("time").and_then(|time| Time::parse(time.as_str())),
        unit: prefix.name("unit").map_or("", |unit| unit.as_str()),
        // What follows a carriage return overwrote what came before it, such as GitLab's section markers.
        text: line[prefix.get_match().end()..].rsplit('\r').next().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_terraforms_own_text() {
        let text = "a.b: Modifying... [id=x]";
        for prefix in [
            "",
            "2026-03-02T14:00:00.1234567Z ",
            "deploy\tTerraform apply\t2026-03-02T14:00:00.1234567Z ",
            "2026-03-02T14:00:00.123456Z 01O ",
            "[2026-03-02T14:00:00.123Z] ",
            "\x1b_bk;t=1772460000000\x07",
            "[INFO] ^[[0m^[[1m",
            "14:00:00.123 STDOUT [prod/vpc] terraform: ",
            "section_start:1772460000:apply\r\x1b[0K\x1b[1m",
        ] {
            assert_eq!(split(&without_colour(&format!("{prefix}{text}\r\n"))).text, text, "{prefix}");
        }
    }
}
