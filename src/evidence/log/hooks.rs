//! The lines that are about one resource: `ADDRESS: Modifying... [id=X]`, and `# ADDRESS will be updated in-place`.

use std::sync::LazyLock;

use regex::Regex;

use crate::evidence::Verb;
use crate::terraform::{Address, Key, Mode};
use crate::time::{HOUR, MINUTE, SECOND};

/// Terraform says that a step is still under way this often.
const PROGRESS_INTERVAL: i64 = 10 * SECOND;

/// What a resource's listing is part of.
#[derive(Clone, Copy)]
pub enum Section {
    Drift,
    Plan,
    /// It changes nothing, and is read only to find where it ends.
    Neither,
}

const HEADINGS: [(&str, Verb, Section); 14] = [
    (" has changed", Verb::Update, Section::Drift),
    (" has been changed", Verb::Update, Section::Drift),
    (" has been deleted", Verb::Delete, Section::Drift),
    (" will be created", Verb::Create, Section::Plan),
    (" will be updated in-place", Verb::Update, Section::Plan),
    (" will be destroyed", Verb::Delete, Section::Plan),
    (" must be replaced", Verb::Replace, Section::Plan),
    (" is tainted, so", Verb::Replace, Section::Plan),
    (" will be replaced", Verb::Replace, Section::Plan),
    (" will no longer be managed", Verb::Forget, Section::Plan),
    (" will be removed from the OpenTofu state", Verb::Forget, Section::Plan),
    (" will be read during apply", Verb::Update, Section::Neither),
    (" will be imported", Verb::Update, Section::Neither),
    (" has moved to", Verb::Update, Section::Neither),
];

#[derive(Clone, Copy)]
pub enum HookEvent {
    Refresh,
    Read,
    Progress,
    Imported,
    Start(Verb),
    End(Verb),
}

const EVENTS: [(&str, HookEvent); 10] = [
    (": Refreshing state...", HookEvent::Refresh),
    (": Reading...", HookEvent::Read),
    (": Still ", HookEvent::Progress),
    (": Import complete", HookEvent::Imported),
    (": Creating...", HookEvent::Start(Verb::Create)),
    (": Modifying...", HookEvent::Start(Verb::Update)),
    (": Destroying...", HookEvent::Start(Verb::Delete)),
    (": Creation complete", HookEvent::End(Verb::Create)),
    (": Modifications complete", HookEvent::End(Verb::Update)),
    (": Destruction complete", HookEvent::End(Verb::Delete)),
];

pub struct Hook<'a> {
    pub address: Address,
    pub event: HookEvent,
    pub id: Option<&'a str>,
    /// How much time the line shows to have passed.
    pub duration: i64,
}

pub fn hook(text: &str) -> Option<Hook<'_>> {
    let mut rest = text;
    let address = take_address(&mut rest)?;
    let (rest, event) = EVENTS.iter().find_map(|(marker, event)| Some((rest.strip_prefix(marker)?, *event)))?;
    let in_brackets = rest.split_once("[id=").and_then(|(_, id)| id.strip_suffix(']'));
    // Before 0.12 an id was in parentheses, and a long one was cut.
    let in_parentheses = || rest.split_once("(ID: ")?.1.strip_suffix(')').filter(|id| !id.contains("..."));
    let duration = match event {
        HookEvent::Progress => PROGRESS_INTERVAL,
        _ => rest.strip_prefix(" after ").map_or(0, duration_at_start),
    };
    Some(Hook { address, event, id: in_brackets.or_else(in_parentheses), duration })
}

/// Reads `1h2m3s`.
fn duration_at_start(text: &str) -> i64 {
    let word = text.split(' ').next().unwrap_or_default();
    let mut total = 0_i64;
    for part in word.split_inclusive(['h', 'm', 's']) {
        let mut units = [('h', HOUR), ('m', MINUTE), ('s', SECOND)].into_iter();
        let length =
            units.find_map(|(letter, unit)| Some(i64::from(part.strip_suffix(letter)?.parse::<u16>().ok()?) * unit));
        total = total.saturating_add(length.unwrap_or(0));
    }
    total
}

/// Where the words about a step begin, if the line ends as such a line does.
pub fn marker_in(line: &str) -> Option<usize> {
    static ENDING: LazyLock<Regex> = LazyLock::new(|| {
        let start = r"(?:Refreshing state|Reading|Creating|Modifying|Destroying|Still [a-z]+ing)\.\.\.";
        let end = r"(?:Creation|Modifications|Destruction) complete(?: after [0-9hms]+)?";
        Regex::new(&format!(r": (?:{start}|{end})(?: \[.*\]| \(.*\))? *$")).expect("a valid pattern")
    });
    ENDING.find(line).map(|found| found.start())
}

/// Where a line about a step begins, after a prefix of at most `limit` bytes.
pub fn start_in(line: &str, limit: usize) -> Option<usize> {
    let before = &line[..line.floor_char_boundary(marker_in(line)?.min(limit))];
    let separators = before.match_indices(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let mut starts = [0].into_iter().chain(separators.map(|(at, separator)| at + separator.len()));
    starts.find(|start| !line[*start..].starts_with('"') && hook(line[*start..].trim_end()).is_some())
}

/// Markdown takes the `#` for its own, so a heading that was pasted may have none, or more, or emphasis.
pub fn heading(text: &str) -> Option<(Address, Verb, Section)> {
    let mut rest = text.trim_start_matches(['\\', '#', ' ', '*', '`']);
    let address = take_address(&mut rest)?;
    let rest = rest.trim_start_matches(['*', '`']);
    let (phrase, verb, section) = HEADINGS.iter().find(|(phrase, ..)| rest.starts_with(phrase))?;
    // Without its mark, it could also be the start of somebody's sentence.
    let is_whole_line = rest[phrase.len()..].trim_end_matches('*').is_empty() || phrase.contains(',');
    let is_heading = text.starts_with("# ") || (is_whole_line && address.kind().contains('_'));
    if !is_heading {
        return None;
    }
    let section = if address.mode() == Mode::Managed { *section } else { Section::Neither };
    Some((address, *verb, section))
}

/// Whether the line is one of a plan's, and names a resource in a way that cannot be read.
pub fn is_unreadable_heading(text: &str) -> bool {
    let is_heading =
        text.starts_with("# ") && text.contains('.') && HEADINGS.iter().any(|(end, ..)| text.ends_with(end));
    let lacks_heading =
        ["~ resource \"", "-/+ resource \"", "+/- resource \""].iter().any(|start| text.starts_with(start));
    is_heading || lacks_heading
}

/// Also in older spellings: `web.0` for `web[0]`, and `(deposed KEY)` or `(KEY)`. CDKTF adds its construct's path in
/// parentheses.
pub fn take_address(text: &mut &str) -> Option<Address> {
    let mut address = Address::take(text)?;
    if let Some(rest) = text.strip_prefix('.').filter(|_| address.key().is_none()) {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        if let Ok(index) = rest[..rest.len() - after.len()].parse() {
            address = address.instance(Some(Key::Count(index)), None);
            *text = after;
        }
    }
    let note = text.strip_prefix(" (").and_then(|rest| rest.split_once(')'));
    if let Some((note, after)) = note.filter(|(note, _)| !note.ends_with("-exec")) {
        let key = note.trim_start_matches("deposed ");
        if key.len() == 8 && key.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            address = address.with_deposed(Some(key.to_owned()));
        } else if note.starts_with("deposed") {
            address = address.with_deposed(Some("00000000".into()));
        }
        *text = after;
    }
    Some(address)
}
