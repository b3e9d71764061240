//! Rebuilds a resource's values before and after from the `~ name = a -> b` lines of a human plan.
//!
//! A listing is a tree of entries. An entry has a sign, perhaps a name, and one value, or two with an arrow between
//! them. A value is a literal, a heredoc, or a bracket that holds more entries, so it has a left and a right side of its
//! own. Unchanged lines are read too: `name = "DB_PASSWORD"` is what shows the value beside it to be a secret.

use crate::evidence::Delta;
use crate::sorting::Sorting;
use crate::terraform::{List, Map, Path, Value, take_quoted};

const UNKNOWN: &str = "(known after apply)";
const SENSITIVE_BLOCK: &str = "# At least one attribute in this block";
const COMMENTS: [&str; 3] =
    [" # forces replacement", " # whitespace changes", " # whitespace changes force replacement"];
/// A heredoc's text starts this far to the right of its attribute's name.
const HEREDOC_INDENT: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum EntrySign {
    Same,
    Added,
    Removed,
    Changed,
}

#[derive(Clone, Copy, PartialEq)]
enum LineRole {
    Syntax,
    HeredocText,
    /// A heredoc's line whose indentation was lost, so that its sign cannot be told from its text.
    GarbledHeredocText,
}

pub struct ListedLine {
    pub sign: EntrySign,
    pub text: String,
    role: LineRole,
}

impl ListedLine {
    pub fn new(raw: &str) -> Self {
        let (sign, mut text) = split_sign(raw);
        text = text.trim_end();
        for comment in COMMENTS {
            text = text.trim_end_matches(comment);
        }
        Self { sign, text: text.trim_end_matches(',').to_owned(), role: LineRole::Syntax }
    }

    pub fn in_heredoc(raw: &str, attribute_column: usize) -> Self {
        let (margin, text) = raw.split_at_checked(attribute_column + HEREDOC_INDENT).unwrap_or((raw, ""));
        let (sign, role) = match margin.trim() {
            "" => (EntrySign::Same, LineRole::HeredocText),
            "+" => (EntrySign::Added, LineRole::HeredocText),
            "-" => (EntrySign::Removed, LineRole::HeredocText),
            _ => (EntrySign::Same, LineRole::GarbledHeredocText),
        };
        Self { sign, text: text.to_owned(), role }
    }

    /// Where the text starts, after any sign.
    pub fn column_of(raw: &str) -> usize {
        raw.len() - split_sign(raw).1.len()
    }

    pub fn closes_bracket(&self) -> bool {
        self.text.starts_with([')', '}', ']'])
    }

    pub fn opens_bracket(&self) -> bool {
        !self.text.starts_with('#') && self.text.ends_with(['(', '{', '['])
    }

    pub fn opens_heredoc(&self) -> bool {
        is_heredoc_start(self.text.rsplit(' ').next().unwrap_or_default())
    }
}

/// Atlantis writes `!` for `~`.
fn split_sign(raw: &str) -> (EntrySign, &str) {
    let line = raw.trim_start();
    match line.split_once(' ') {
        Some(("+", rest)) => (EntrySign::Added, rest.trim_start()),
        Some(("-", rest)) => (EntrySign::Removed, rest.trim_start()),
        Some(("~" | "!" | "-/+" | "+/-" | "." | "<=", rest)) => (EntrySign::Changed, rest.trim_start()),
        _ => (EntrySign::Same, line),
    }
}

fn is_heredoc_start(word: &str) -> bool {
    matches!(word, "<<-EOT" | "<<EOT" | "<<~EOT")
}

/// One side of an entry.
#[derive(Clone)]
enum EntrySide {
    Absent,
    Known(Value),
    KnownAfterApply,
    Hidden,
}

#[derive(Clone)]
struct EntrySides {
    before: EntrySide,
    after: EntrySide,
}

impl EntrySides {
    fn both(side: EntrySide) -> Self {
        Self { before: side.clone(), after: side }
    }

    fn known(before: Value, after: Value) -> Self {
        Self { before: EntrySide::Known(before), after: EntrySide::Known(after) }
    }
}

/// `lines` are those after the one that opens the resource, up to and including the one that closes it.
pub fn read_into(delta: &mut Delta, lines: &[ListedLine]) {
    let mut parser = Parser { lines: lines.iter(), delta };
    let (before, after, _) = parser.entries(&Path::default(), EntrySign::Changed);
    delta.before = Value::Map(before);
    delta.after = Value::Map(after);
    // A block that is removed and added again names its attributes twice.
    delta.hidden.order();
    delta.hidden.dedup();
    let unknown = &delta.unknown;
    delta.hidden.retain(|path| !unknown.iter().any(|unknown| unknown.covers(path)));
}

/// Each method that reads a value also returns what is left of the line on which the value ends.
struct Parser<'a> {
    lines: std::slice::Iter<'a, ListedLine>,
    delta: &'a mut Delta,
}

impl<'a> Parser<'a> {
    /// The entries of a map or a block, up to its closing brace.
    fn entries(&mut self, path: &Path, sign: EntrySign) -> (Map, Map, &'a str) {
        let (mut before, mut after) = (Map::new(), Map::new());
        let (mut attributes_before, mut attributes_after, mut rest) = (Vec::new(), Vec::new(), "");
        while let Some(line) = self.lines.next() {
            if line.closes_bracket() {
                rest = &line.text[1..];
                break;
            }
            if line.text.starts_with(SENSITIVE_BLOCK) && sign != EntrySign::Same {
                self.delta.hidden.push(path.clone());
            }
            if line.text.starts_with('#') {
                continue;
            }
            if let Some((name, text)) = split_name(&line.text) {
                let sides = self.entry(&path.key(&name), line.sign, text);
                for (attributes, side) in [(&mut attributes_before, sides.before), (&mut attributes_after, sides.after)]
                {
                    match side {
                        EntrySide::Known(value) => attributes.push((name.as_str().into(), value)),
                        // A top-level attribute is never absent, only null.
                        EntrySide::Absent if path.is_empty() => attributes.push((name.as_str().into(), Value::Null)),
                        _ => {}
                    }
                }
            } else if let Some((name, rest)) = line.text.split_once(' ') {
                self.block(&path.key(name), line.sign, rest, [&mut before, &mut after]);
            }
        }
        before.extend(attributes_before);
        after.extend(attributes_after);
        (before, after, rest)
    }

    /// A block has no `=`, and its siblings repeat its name.
    fn block(&mut self, path: &Path, sign: EntrySign, text: &'a str, [before, after]: [&mut Map; 2]) {
        if text.ends_with(UNKNOWN) {
            self.delta.unknown.push(path.clone());
            return;
        }
        let Some(opening) = text.rfind('{') else { return };
        let name = path.keys().next_back().unwrap_or_default();
        let places = [&*before, &*after].map(|side| side.get(name).map_or(0, |blocks| blocks.items().len()));
        let sides = self.entry(&path.index(places[1]), sign, &text[opening..]);
        self.note_if_edited(path, sign, &sides, places);
        for (map, side) in [(before, sides.before), (after, sides.after)] {
            let blocks = map.get_or_insert(name, Value::List(List::new()));
            if let (Value::List(blocks), EntrySide::Known(block @ Value::Map(_))) = (blocks, side) {
                blocks.to_mut().push(block);
            }
        }
    }

    /// The members of a list, up to its closing bracket.
    fn members(&mut self, path: &Path) -> (EntrySides, &'a str) {
        let (mut before, mut after, mut elided, mut rest) = (Vec::new(), Vec::new(), 0_usize, "");
        while let Some(line) = self.lines.next() {
            if line.closes_bracket() {
                rest = &line.text[1..];
                break;
            }
            if line.text.starts_with('#') {
                elided = elided.saturating_add(count_of_hidden_elements(&line.text));
                continue;
            }
            let sides = self.entry(&path.index(after.len()), line.sign, &line.text);
            self.note_if_edited(path, line.sign, &sides, [before.len(), after.len()]);
            if line.sign == EntrySign::Same && matches!(sides.before, EntrySide::Hidden) {
                elided = elided.saturating_add(1);
            }
            for (list, side) in [(&mut before, sides.before), (&mut after, sides.after)] {
                if let EntrySide::Known(member) = side {
                    list.push(member);
                }
            }
        }
        self.delta.elided.push((path.clone(), elided));
        (EntrySides::known(Value::List(before.into()), Value::List(after.into())), rest)
    }

    fn note_if_edited(&mut self, list: &Path, sign: EntrySign, member: &EntrySides, places: [usize; 2]) {
        let is_structure = |side: &EntrySide| matches!(side, EntrySide::Known(Value::Map(_)));
        if sign == EntrySign::Changed && is_structure(&member.before) && is_structure(&member.after) {
            self.delta.edited.push((list.clone(), places));
        }
    }

    fn entry(&mut self, path: &Path, sign: EntrySign, text: &'a str) -> EntrySides {
        let (mut sides, rest) = self.value(path, sign, text);
        if let Some(second) = rest.trim_start().strip_prefix("-> ") {
            sides.after = self.value(path, sign, second).0.after;
        }
        match sign {
            EntrySign::Added => sides.before = EntrySide::Absent,
            EntrySign::Removed if !matches!(sides.after, EntrySide::KnownAfterApply) => sides.after = EntrySide::Absent,
            _ => {}
        }
        let is_hidden = matches!(sides.before, EntrySide::Hidden) || matches!(sides.after, EntrySide::Hidden);
        let is_unknown = matches!(sides.after, EntrySide::KnownAfterApply);
        if is_unknown {
            self.delta.unknown.push(path.clone());
        } else if is_hidden && sign != EntrySign::Same {
            self.delta.hidden.push(path.clone());
        }
        // With one side alone, a change would read as a removal or an addition.
        if is_hidden || is_unknown { EntrySides::both(EntrySide::Hidden) } else { sides }
    }

    fn value(&mut self, path: &Path, sign: EntrySign, text: &'a str) -> (EntrySides, &'a str) {
        match text {
            "{" => {
                let (before, after, rest) = self.entries(path, sign);
                (EntrySides::known(Value::Map(before), Value::Map(after)), rest)
            }
            "[" => self.members(path),
            "jsonencode(" => self.document(path),
            _ if is_heredoc_start(text) => self.heredoc(),
            _ => {
                let (literal, rest) = split_literal(text);
                if let Some(empty) = literal.strip_prefix("jsonencode(").and_then(|inner| inner.strip_suffix(')')) {
                    return (EntrySides::both(EntrySide::Known(empty.into())), rest);
                }
                (EntrySides::both(read_literal(literal)), rest)
            }
        }
    }

    /// The one entry inside `jsonencode( ... )`. It stays a structure, because parts of it may be left out.
    fn document(&mut self, path: &Path) -> (EntrySides, &'a str) {
        self.delta.encoded.push(path.clone());
        let mut sides = EntrySides::both(EntrySide::Hidden);
        while let Some(line) = self.lines.next() {
            if line.closes_bracket() {
                return (sides, &line.text[1..]);
            }
            if !line.text.starts_with('#') {
                sides = self.entry(path, line.sign, &line.text);
            }
        }
        (sides, "")
    }

    fn heredoc(&mut self) -> (EntrySides, &'a str) {
        let (mut before, mut after, mut is_garbled, mut rest) = (String::new(), String::new(), false, "");
        for line in self.lines.by_ref() {
            if line.role == LineRole::Syntax {
                rest = line.text.strip_prefix("EOT").unwrap_or_default();
                break;
            }
            is_garbled |= line.role == LineRole::GarbledHeredocText;
            if line.sign != EntrySign::Added {
                before.extend([&line.text, "\n"]);
            }
            if line.sign != EntrySign::Removed {
                after.extend([&line.text, "\n"]);
            }
        }
        if is_garbled {
            return (EntrySides::both(EntrySide::Hidden), rest);
        }
        (EntrySides::known(before.into(), after.into()), rest)
    }
}

/// Reads `# (3 unchanged elements hidden)`.
fn count_of_hidden_elements(comment: &str) -> usize {
    let count = comment.strip_prefix("# (").and_then(|rest| rest.split_once(" unchanged element"));
    count.and_then(|(digits, _)| digits.parse().ok()).unwrap_or(0)
}

/// Splits `name = value`.
fn split_name(text: &str) -> Option<(String, &str)> {
    let mut rest = text;
    let name = match take_quoted(&mut rest) {
        Some(quoted) => quoted,
        None => {
            let (bare, after) = text.split_once(' ')?;
            rest = after;
            bare.to_owned()
        }
    };
    Some((name, rest.trim_start().strip_prefix("= ")?.trim_start()))
}

/// Splits before the arrow in `a -> b`, where `a` may be a string with an arrow of its own.
fn split_literal(text: &str) -> (&str, &str) {
    let mut after_string = text;
    take_quoted(&mut after_string);
    let start = text.len() - after_string.len();
    text.split_at(after_string.find(" -> ").map_or(text.len(), |arrow| start + arrow))
}

/// Strings are quoted as Go does it, which differs from JSON only in rare escapes; those values stay unread.
fn read_literal(text: &str) -> EntrySide {
    match serde_json::from_str::<Value>(text) {
        Ok(value) if !value.is_container() || value.is_empty() => EntrySide::Known(value),
        _ if text == UNKNOWN => EntrySide::KnownAfterApply,
        _ => EntrySide::Hidden,
    }
}
