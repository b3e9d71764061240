//! Rebuilds a resource's values before and after from the `~ name = a -> b` lines of a human plan.
//!
//! Unchanged lines are read too: `name = "DB_PASSWORD"` is what shows the value beside it to be a secret.

use super::{Delta, Shown, Verb};
use crate::terraform::{Map, Path, Step, Value, take_quoted};

const MAX_DEPTH: usize = 40;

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

/// A value that is passed over, and what ends it.
enum Skipping {
    Heredoc,
    /// `jsonencode(`, and how many are open.
    Call(usize),
}

pub struct DiffReader {
    delta: Delta,
    stack: Vec<Frame>,
    skipping: Option<Skipping>,
    done: bool,
}

impl DiffReader {
    pub fn new(delta: Delta) -> Self {
        Self { delta, stack: Vec::new(), skipping: None, done: false }
    }

    /// Whether the line is part of this resource.
    pub fn read(&mut self, line: &str) -> bool {
        let (sign, text) = sign_of(line);
        let text = text.trim_end_matches("# forces replacement").trim_end().trim_end_matches(',');
        if self.done || (self.stack.is_empty() && !text.starts_with("resource ")) {
            self.done |= !text.starts_with('#');
            return !self.done;
        }
        match &mut self.skipping {
            Some(Skipping::Heredoc) if text.starts_with("EOT") => self.skipping = None,
            Some(Skipping::Call(1)) if text.starts_with(')') => self.skipping = None,
            Some(Skipping::Call(open)) if text.starts_with(')') => *open -= 1,
            Some(Skipping::Call(open)) if text.ends_with('(') => *open += 1,
            Some(_) => {}
            None if text.is_empty() || text.starts_with('#') => {}
            None if self.stack.is_empty() => self.open(None, false, Sign::Changed, Value::Map(Map::new())),
            None if text.starts_with(['}', ']']) => self.close(text),
            None => self.member(sign, text),
        }
        true
    }

    /// A listing that was cut short gives no values: half a list would read as members removed.
    pub fn finish(self) -> Delta {
        match self.delta.shown {
            Shown::Changes if matches!(self.delta.verb, Verb::Update | Verb::Replace) => self.delta,
            _ => Delta::new(self.delta.address, self.delta.verb, self.delta.line),
        }
    }

    fn member(&mut self, sign: Sign, text: &str) {
        let (name, value) = name_of(text);
        match value {
            "{" | "[" => {
                let empty = if value == "{" { Value::Map(Map::new()) } else { Value::List(Vec::new()) };
                self.open(name, false, sign, empty);
            }
            _ if name.is_none() && value.ends_with(" {") => {
                self.open(value.split(' ').next().map(str::to_owned), true, sign, Value::Map(Map::new()));
            }
            _ => {
                let (before, after) = match (sign, split_arrow(value)) {
                    (Sign::Added, _) => (None, Some(value)),
                    (Sign::Removed, (before, _)) => (Some(before), None),
                    (_, (before, after)) => (Some(before), after.or(Some(before))),
                };
                if !value.ends_with('"') && value.ends_with('(') {
                    self.skipping = Some(Skipping::Call(1));
                } else if value.ends_with("<<-EOT") || value.ends_with("<<EOT") {
                    self.skipping = Some(Skipping::Heredoc);
                }
                let path = self.path_to(name.as_deref(), false);
                let literal = |text: Option<&str>| text.map(literal).map_or(Some(None), |value| value.map(Some));
                match (literal(before), literal(after)) {
                    (Some(before), Some(after)) => self.attach(name, false, before, after),
                    _ if after == Some("(known after apply)") => self.delta.unknown.push(path),
                    _ if sign != Sign::Same => self.delta.hidden.push(path),
                    _ => {}
                }
            }
        }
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

    fn close(&mut self, text: &str) {
        let Some(frame) = self.stack.pop() else { return };
        if self.stack.is_empty() {
            (self.delta.before, self.delta.after, self.delta.shown, self.done) =
                (frame.before, frame.after, Shown::Changes, true);
        } else if text.ends_with("(known after apply)") {
            self.delta.unknown.push(frame.path);
        } else {
            let before = (frame.sign != Sign::Added).then_some(frame.before);
            self.attach(frame.name, frame.is_block, before, (frame.sign != Sign::Removed).then_some(frame.after));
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
    match line.split_once(' ') {
        Some(("+", rest)) => (Sign::Added, rest.trim_start()),
        Some(("-", rest)) => (Sign::Removed, rest.trim_start()),
        Some(("~" | "!" | "-/+" | "+/-" | ".", rest)) => (Sign::Changed, rest.trim_start()),
        _ => (Sign::Same, line),
    }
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

fn literal(mut text: &str) -> Option<Value> {
    match take_quoted(&mut text) {
        Some(string) => text.is_empty().then_some(Value::String(string)),
        None => serde_json::from_str(text).ok().filter(|value: &Value| !value.is_container() || value.is_empty()),
    }
}
