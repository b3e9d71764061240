//! `NAME=value` and its relatives, in scripts, INI and properties files, connection strings, queries and source code.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::secrets::appearance::{compile, is_stand_in};
use crate::secrets::names::Naming;

/// A name, a sign, and a value that is in quotes, in ODBC's braces, or bare. An ARN's `secret:name` has no space.
const ASSIGNMENT: &str = r#"(?x)
    ([A-Za-z][\w.-]*)
    ( \\?["']?\]?(?:[\ \t]*(?:=>|:=|=)[\ \t]*|:[\ \t]+) | \\?": | :- | ["'],[\ \t]* )
    (?: \\"([^"\\\n]+) | "((?:[^"\\\n]|\\.)+) | '([^'\n]+) | \{([^{}\n"]+)\} | ([^\s"'\\\[{|>][^\s"'\\]*) )"#;

/// A shorter value is a number or a switch.
const MIN_LENGTH: usize = 4;

pub fn find(text: &str, found: &mut Vec<Range<usize>>) {
    static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| compile(ASSIGNMENT));
    static NEXT_SETTING: LazyLock<Regex> = LazyLock::new(|| compile(r"[;&,](?:[\w. -]+=|&|$)|[,;)}\]]+$|</"));
    let mut from = 0;
    while let Some(groups) = ASSIGNED.captures_at(text.as_bytes(), from) {
        let (Some(name), Some(sign), Some(value)) = (groups.get(1), groups.get(2), groups.iter().flatten().last())
        else {
            return;
        };
        // The value can hold another assignment, as in `--env=TOKEN=x`.
        from = value.start();
        let naming = if text[..name.end()].ends_with("--secret") {
            // It is as often followed by a secret's name.
            Naming::Doubtful
        } else {
            Naming::of(&text[name.range()])
        };
        if naming == Naming::Harmless {
            continue;
        }
        let is_bare = groups.get(7).is_some();
        let mut range = value.range();
        if is_bare && let Some(next) = NEXT_SETTING.find(value.as_bytes()) {
            range.end = range.start + next.start();
        }
        let (before, assigned, after) = (&text[..name.start()], &text[range.clone()], &text[range.end..]);
        let is_assignment = match &text[sign.range()] {
            // Two strings in a row are a name and its value only as a call's arguments: `define('DB_PASSWORD', 'x')`.
            sign if sign.contains(',') => !is_bare && (before.ends_with("('") || before.ends_with("(\"")),
            ":-" => before.ends_with("${"),
            ": " if is_bare => !is_prose(before, assigned, after),
            _ => !is_bare || !is_code(assigned),
        };
        if is_assignment && assigned.len() >= MIN_LENGTH && !is_stand_in(assigned) && naming.hides(assigned) {
            found.push(range);
        }
    }
}

/// A plain word after a colon is part of a sentence, as in "reading secret: operation error", unless the name and the
/// word are all that the line, or a quoted header, has.
fn is_prose(before: &str, value: &str, after: &str) -> bool {
    let is_word = value.trim_end_matches([':', '.']).chars().all(char::is_alphabetic);
    let is_first = before.trim_end_matches([' ', '-']).chars().next_back().is_none_or(|c| "\n\"'".contains(c));
    let is_last = after.chars().next().is_none_or(|c| "\r\n\"'\\".contains(c));
    is_word && !(is_first && is_last)
}

/// An expression that fetches the secret, such as `os.environ["X"]`, `getpass()` or `var.password`.
fn is_code(value: &str) -> bool {
    static CODE: LazyLock<Regex> = LazyLock::new(|| {
        compile(r"^(?:[A-Za-z_][A-Za-z_.]*(?:\(\w*|\[)$|(?:var|local|data|module|process|os|self)\.|=)")
    });
    CODE.is_match(value.as_bytes())
}
