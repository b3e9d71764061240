//! Rebuilds a resource's values before and after from the `~ name = a -> b` lines of a human plan.
//!
//! Unchanged lines are read too: `name = "DB_PASSWORD"` is what shows the value beside it to be a secret.

use super::{Delta, Shown, Verb};
use crate::terraform::{Map, Path, Step, Value, take_quoted};

const MAX_DEPTH: usize = 40;
const UNKNOWN: &str = "(known after apply)";
const SENSITIVE_BLOCK: &str = "# At least one attribute in this block";
const COMMENTS: [&str; 3] =
    [" # forces replacement", " # whitespace changes", " # whitespace changes force replacement"];

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Same,
    Added,
    Removed,
    Changed,
}

/// An open `{` or `[`.
struct Frame {
    name: Option<String>,
    is_block: bool,
    sign: Sign,
    path: Path,
    before: Value,
    after: Value,
}

/// A value of several lines that is passed over: a heredoc, a `jsonencode(` call, or one that changes type.
struct Skipped {
    /// Its last line starts in this column, and the lines before that are indented further.
    column: usize,
    /// Where it is, if it changes.
    path: Option<Path>,
}

pub struct DiffReader {
    delta: Delta,
    stack: Vec<Frame>,
    skipped: Option<Skipped>,
    done: bool,
}

impl DiffReader {
    pub fn new(delta: Delta) -> Self {
        Self { delta, stack: Vec::new(), skipped: None, done: false }
    }

    /// Whether the line is a value's own text, which can look like anything that Terraform prints.
    pub fn quotes(&self, line: &str) -> bool {
        self.skipped.as_ref().is_some_and(|skipped| line.len() - sign_of(line).1.len() > skipped.column)
    }

    /// Whether the line is part of this resource.
    pub fn read(&mut self, line: &str) -> bool {
        let (sign, text) = sign_of(line);
        let column = line.len() - text.len();
        let text = COMMENTS.iter().fold(text.trim_end(), |text, comment| text.trim_end_matches(comment));
        let text = text.trim_end_matches(',');
        if self.done || (self.stack.is_empty() && !text.starts_with("resource ") && !text.starts_with("data ")) {
            self.done |= !text.is_empty() && !text.starts_with('#');
            return !self.done;
        }
        if self.skipped.is_some() {
            let is_last = (text.starts_with("EOT") || text.starts_with([')', '}', ']'])) && !opens_value(text);
            if let Some(skipped) = self.skipped.take_if(|_| is_last) {
                self.unreadable(skipped.path, text);
            }
        } else if self.stack.is_empty() {
            self.open(None, false, Sign::Changed, Value::Map(Map::new()));
        } else if text.starts_with(['}', ']']) {
            self.close(text, column);
        } else if text.starts_with(SENSITIVE_BLOCK) {
            let changed = self.stack.last().filter(|block| block.sign != Sign::Same);
            self.delta.hidden.extend(changed.map(|block| block.path.clone()));
        } else if !text.is_empty() && !text.starts_with('#') {
            self.member(sign, text, column);
        }
        true
    }

    /// A listing that was cut short gives no values: half a list would read as members removed.
    pub fn finish(mut self) -> Delta {
        let Delta { hidden, unknown, .. } = &mut self.delta;
        // A block that is removed and added again names its attributes twice.
        hidden.sort_unstable();
        hidden.dedup();
        hidden.retain(|path| !unknown.iter().any(|unknown| unknown.covers(path)));
        match self.delta.shown {
            Shown::Changes if matches!(self.delta.verb, Verb::Update | Verb::Replace) => self.delta,
            _ => Delta::new(self.delta.address, self.delta.verb, self.delta.line),
        }
    }

    fn member(&mut self, sign: Sign, text: &str, column: usize) {
        let (name, value) = name_of(text);
        // A block has no `=`, and neither has a list's member.
        let block = value.split_once(' ').map(|(word, _)| word).filter(|word| {
            name.is_none() && word.starts_with(|c: char| c.is_alphabetic() || c == '_') && !value.contains(" -> ")
        });
        match (value, block) {
            ("{", _) => self.open(name, false, sign, Value::Map(Map::new())),
            ("[", _) => self.open(name, false, sign, Value::List(Vec::new())),
            (_, Some(block)) if value.ends_with('{') => {
                self.open(Some(block.into()), true, sign, Value::Map(Map::new()))
            }
            (_, Some(block)) if value.ends_with(UNKNOWN) => self.delta.unknown.push(self.path_to(Some(block), false)),
            _ => {
                let (before, after) = match (sign, split_arrow(value)) {
                    (Sign::Added, _) => (None, Some(value)),
                    (Sign::Removed, (before, _)) => (Some(before), None),
                    (_, (before, after)) => (Some(before), after.or(Some(before))),
                };
                let path = (sign != Sign::Same).then(|| self.path_to(name.as_deref(), false));
                let literal = |text: Option<&str>| text.map(literal).map_or(Some(None), |value| value.map(Some));
                match (literal(before), literal(after)) {
                    (Some(before), Some(after)) => self.attach(name, false, before, after),
                    _ if opens_value(value) => self.skipped = Some(Skipped { column, path }),
                    _ => self.unreadable(path, value),
                }
            }
        }
    }

    /// Records a change whose values cannot be read, and whose last line is `text`.
    fn unreadable(&mut self, path: Option<Path>, text: &str) {
        if text.ends_with(UNKNOWN) { &mut self.delta.unknown } else { &mut self.delta.hidden }.extend(path);
    }

    fn path_to(&self, name: Option<&str>, is_block: bool) -> Path {
        let Some(parent) = self.stack.last() else { return Path::default() };
        let siblings =
            name.map_or(Some(&parent.after), |name| parent.after.get(name)).map_or(0, |list| list.items().len());
        let steps = [
            name.map(|name| Step::Key(name.to_owned())),
            (is_block || name.is_none()).then_some(Step::Index(siblings)),
        ];
        parent.path.join(&steps.into_iter().flatten().collect::<Vec<_>>())
    }

    fn open(&mut self, name: Option<String>, is_block: bool, sign: Sign, empty: Value) {
        self.done = self.stack.len() >= MAX_DEPTH;
        let path = self.path_to(name.as_deref(), is_block);
        self.stack.push(Frame { name, is_block, sign, path, before: empty.clone(), after: empty });
    }

    fn close(&mut self, text: &str, column: usize) {
        let Some(frame) = self.stack.pop() else { return };
        if self.stack.is_empty() {
            (self.delta.before, self.delta.after, self.delta.shown, self.done) =
                (frame.before, frame.after, Shown::Changes, true);
        } else if opens_value(text) {
            self.skipped = Some(Skipped { column, path: Some(frame.path) });
        } else if text.len() > 1 && !text.ends_with(" -> null") {
            self.unreadable(Some(frame.path), text);
        } else {
            let before = (frame.sign != Sign::Added).then_some(frame.before);
            let after = (frame.sign != Sign::Removed && text.len() == 1).then_some(frame.after);
            self.attach(frame.name, frame.is_block, before, after);
        }
    }

    fn attach(&mut self, name: Option<String>, is_block: bool, before: Option<Value>, after: Option<Value>) {
        let Some(parent) = self.stack.last_mut() else { return };
        // A top-level attribute is never absent, only null.
        let unset = (parent.path.is_empty() && !is_block).then_some(Value::Null);
        for (container, value) in [(&mut parent.before, before), (&mut parent.after, after)] {
            match (container, &name, value.or(unset.clone())) {
                (Value::Map(map), Some(name), value) if is_block => {
                    if let Value::List(blocks) = map.entry(name.clone()).or_insert(Value::List(Vec::new())) {
                        blocks.extend(value);
                    }
                }
                (Value::Map(map), Some(name), Some(value)) => drop(map.insert(name.clone(), value)),
                (Value::List(items), _, value) => items.extend(value),
                _ => {}
            }
        }
    }
}

/// Atlantis writes `!` for `~`.
fn sign_of(line: &str) -> (Sign, &str) {
    let line = line.trim_start();
    match line.split_once(' ') {
        Some(("+", rest)) => (Sign::Added, rest.trim_start()),
        Some(("-", rest)) => (Sign::Removed, rest.trim_start()),
        Some(("~" | "!" | "-/+" | "+/-" | "." | "<=", rest)) => (Sign::Changed, rest.trim_start()),
        _ => (Sign::Same, line),
    }
}

fn opens_value(text: &str) -> bool {
    text.ends_with(['(', '{', '[']) || text.ends_with("<<-EOT") || text.ends_with("<<EOT")
}

/// Splits `name = value`; a list member has no name.
fn name_of(text: &str) -> (Option<String>, &str) {
    let mut rest = text;
    let name = take_quoted(&mut rest).unwrap_or_else(|| {
        let (name, after) = text.split_once(' ').unwrap_or((text, ""));
        rest = after;
        name.to_owned()
    });
    rest.trim_start().strip_prefix("= ").map_or((None, text), |value| (Some(name), value.trim_start()))
}

/// Splits `a -> b`, where `a` may be a string with an arrow of its own.
fn split_arrow(text: &str) -> (&str, Option<&str>) {
    let mut rest = text;
    take_quoted(&mut rest);
    let from = text.len() - rest.len();
    rest.find(" -> ").map_or((text, None), |at| (&text[..from + at], Some(&rest[at + 4..])))
}

/// Strings are quoted as Go does it, which differs from JSON only in rare escapes; those values stay unread.
fn literal(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().filter(|value: &Value| !value.is_container() || value.is_empty())
}
