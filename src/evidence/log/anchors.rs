//! Finds where Terraform's own text begins in a line, by the phrases that it always prints in the same column.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use regex::Regex;

use super::hooks;

/// Each alternative starts in Terraform's first column.
const PHRASES: &str = r"(?x)
    [╷╵]$
  | (?:│\ )? (?: (?:Error|Warning):\ | \ \ with\ \S.*,$ | \ \ on\ \S+\ line\ [0-9]+[,:] | Lock\ Info:$ )
  | \ {0,2}\#\ \S+\.\S.*\ (?:will\ be|must\ be|has\ been|has\ changed|has\ moved|will\ no\ longer)
  | (?:Terraform|OpenTofu)\ (?:used\ the\ selected|will\ perform\ the|detected\ the\ following|has\ compared\ your)
  | Plan:\ [0-9]+\ to\ (?:add|import),
  | (?:Apply|Destroy)\ complete!\ Resources
  | No\ changes\.\ (?:Your|Infra|No\ objects)
  | Note:\ Objects\ have\ changed | An\ execution\ plan\ has | Error\ applying\ plan:
  | Initializing\ the\ backend | (?:Acquiring|Releasing)\ state\ lock | Changes\ to\ Outputs:$ | Saved\ the\ plan\ to";

/// No prefix is longer.
const MAX_PREFIX_BYTES: usize = 400;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Anchor<'a> {
    /// A `-json` event, or a line about a step. Nothing else prints those.
    Sure,
    /// Words that a script could print too, by the first of them.
    Phrase(&'a str),
}

/// What comes before Terraform's text, and what shows that it begins there.
pub fn find(line: &str) -> Option<(&str, Anchor<'_>)> {
    static PHRASE: LazyLock<Regex> = LazyLock::new(|| Regex::new(PHRASES).expect("a valid pattern"));
    let (start, anchor) = match start_of_event(line).or_else(|| hooks::start_in(line, MAX_PREFIX_BYTES)) {
        Some(start) => (start, Anchor::Sure),
        None => {
            let phrase = PHRASE.find(line)?;
            let first_word = phrase.as_str().split(' ').find(|word| !matches!(*word, "" | "│"));
            (phrase.start(), Anchor::Phrase(first_word.unwrap_or_default()))
        }
    };
    (start <= MAX_PREFIX_BYTES).then_some((&line[..start], anchor))
}

/// Where a `-json` event begins.
pub fn start_of_event(line: &str) -> Option<usize> {
    static MESSAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"@message\""));
    let before = &line[..MESSAGE.find(line.as_bytes())?];
    before.rfind("{\"@").or_else(|| line.find("{\"")).or_else(|| before.find('{'))
}
