//! Takes out of a line what a terminal would not have shown, and repairs its box characters and spaces.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Jenkins's hidden notes; colours and cursor movements, also as `gh` spells them out; Buildkite's hidden timestamps;
/// GitLab's section markers; and a byte order mark, which each step of a GitHub job can begin with.
const ESCAPES: &str = r"\x1b\[8mha:[^\x1b]*|(?:\x1b|\^\[)\[[0-9;?]*[A-Za-z]|\x1b_[^\x07]*\x07|section_(?:start|end):[0-9]+:[^\r]*\r|\x{feff}";

const NO_BREAK_SPACE: char = '\u{a0}';
const GUTTER: [&str; 3] = ["╷", "│", "╵"];
/// Those three, after their UTF-8 was read as code page 437, 850, 852, 866, 1252, 1251, Latin-1 or Mac Roman.
const GARBLED_GUTTERS: [[&str; 3]; 8] = [
    ["Γò╖", "Γöé", "Γò╡"],
    ["ÔòÀ", "Ôöé", "ÔòÁ"],
    ["ÔĽĚ", "Ôöé", "ÔĽÁ"],
    ["тХ╖", "тФВ", "тХ╡"],
    ["â•·", "â”‚", "â•µ"],
    ["в•·", "в”‚", "в•µ"],
    ["â\u{95}·", "â\u{94}\u{82}", "â\u{95}µ"],
    ["‚ï∑", "‚îÇ", "‚ïµ"],
];

pub fn cleaned(line: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(ESCAPES).expect("a valid pattern"));
    let line = ESCAPE.replace_all(line.trim_end_matches(['\r', '\n']), "");
    if line.is_ascii() {
        return line;
    }
    let line = if has_spaces_of_a_browser(&line) { line.replace(NO_BREAK_SPACE, " ").into() } else { line };
    let mut pairs = GARBLED_GUTTERS.iter().flat_map(|garbled| garbled.iter().zip(GUTTER));
    match pairs.find(|(garbled, _)| line.contains(**garbled)) {
        Some((garbled, gutter)) => line.replacen(garbled, gutter, 1).into(),
        None => line,
    }
}

/// A browser copies some or all of a page's spaces as no-break spaces, and never leaves a run of plain ones. A value can
/// have no-break spaces of its own, but its line is then indented by such a run.
fn has_spaces_of_a_browser(line: &str) -> bool {
    let is_in_a_run = ["\u{a0}\u{a0}", " \u{a0}", "\u{a0} "].iter().any(|pair| line.contains(pair));
    line.contains(NO_BREAK_SPACE) && (is_in_a_run || !line.contains("    "))
}

/// The `setup-terraform` action repeats a command's whole output on one line, for later steps to use.
pub fn is_echo(line: &str) -> bool {
    let start = &line[..line.floor_char_boundary(200)];
    ["::debug::", "##[debug]", "::set-output "].iter().any(|command| start.contains(command))
}
