//! Changes in a plan's `+ ~ -` notation, shortened for people. The text is not escaped yet.

use serde::Serialize;

use crate::diff::{Action, Change, Detail, Differ, Edit, details};
use crate::terraform::{Path, Value};
use crate::text::shorten;

const MAX_DETAILS: usize = 12;
/// How much of what two long values start with is kept, to show where they part.
const CONTEXT: usize = 12;

#[derive(Serialize)]
pub struct Line {
    pub sign: char,
    /// 0 for the attribute, 1 for a part of it.
    pub depth: usize,
    pub text: String,
}

/// A value in at most `limit` characters.
pub fn short(value: &Value, limit: usize) -> String {
    let text = value.document().map_or_else(|| value.to_string(), |document| format!("jsonencode({document})"));
    shorten(&text, limit).into_owned()
}

/// The sign for one instance's changes in one version, and what happened to it as a whole.
pub fn heading(changes: &[Change]) -> (&'static str, String) {
    let has = |action| changes.iter().any(|change| change.action == action);
    let moved =
        changes.iter().find_map(|change| change.moved_from.as_ref()).map(|source| format!("moved from {source}"));
    let words = [
        (Action::Replace, "replaced"),
        (Action::Depose, "left behind"),
        (Action::Taint, "tainted"),
        (Action::Untaint, "no longer tainted"),
    ];
    let notes =
        moved.into_iter().chain(words.iter().filter(|(action, _)| has(*action)).map(|(_, word)| word.to_string()));
    let actions: Vec<Action> = changes.iter().map(|change| change.action).collect();
    (sign_of(&actions), notes.collect::<Vec<_>>().join(", "))
}

pub fn sign_of(actions: &[Action]) -> &'static str {
    let signs = [(Action::Create, "+"), (Action::Depose, "+"), (Action::Delete, "-"), (Action::Replace, "-/+")];
    signs.iter().find(|(action, _)| actions.contains(action)).map_or("~", |(_, sign)| sign)
}

/// `limit` is for each value.
pub fn edit_lines(differ: Differ, edit: &Edit, limit: usize) -> Vec<Line> {
    let (name, noise) = (&edit.path, if edit.noise { "  (no effect)" } else { "" });
    let line = |sign, text: String| Line { sign, depth: 0, text: text + noise };
    let parts = details(differ, edit);
    let (mut lines, mut inner) = match (&edit.before, &edit.after) {
        (None, None) => return Vec::new(),
        _ if !parts.is_empty() => {
            (vec![line('~', name.to_string())], parts.iter().map(|part| detail_line(part, limit)).collect())
        }
        (Some(before), Some(after)) => {
            (vec![line('~', format!("{name}: {}", arrow(before, after, limit)))], Vec::new())
        }
        (Some(value), None) | (None, Some(value)) => {
            let sign = if edit.after.is_some() { '+' } else { '-' };
            let leaves = value.leaves().into_iter().filter(|(path, leaf)| !path.is_empty() && !leaf.is_empty());
            let inner: Vec<Line> = leaves
                .map(|(path, leaf)| Line { sign, depth: 1, text: format!("{path} = {}", short(leaf, limit)) })
                .collect();
            (
                vec![line(
                    sign,
                    if inner.is_empty() { format!("{name} = {}", short(value, limit)) } else { name.to_string() },
                )],
                inner,
            )
        }
    };
    if inner.len() > MAX_DETAILS {
        let folded = inner.split_off(MAX_DETAILS - 1).len();
        inner.push(Line { sign: ' ', depth: 1, text: format!("… and {folded} more; JSON has them all") });
    }
    lines.append(&mut inner);
    lines
}

fn detail_line(detail: &Detail, limit: usize) -> Line {
    let named = |path: &Path, text: String| if path.is_empty() { text } else { format!("{path}: {text}") };
    let (sign, text) = match detail {
        Detail::Added { path, value } => ('+', named(path, short(value, limit))),
        Detail::Removed { path, value } => ('-', named(path, short(value, limit))),
        Detail::Changed { path, before, after } => ('~', named(path, arrow(before, after, limit))),
        Detail::Reordered { path } => ('~', named(path, "the same members in another order".into())),
        Detail::LineAdded { line, text } => ('+', format!("line {line}: {}", shorten(text, limit))),
        Detail::LineRemoved { line, text } => ('-', format!("line {line}: {}", shorten(text, limit))),
    };
    Line { sign, depth: 1, text }
}

fn arrow(before: &Value, after: &Value, limit: usize) -> String {
    if matches!((before, after), (Value::Secret(_), Value::Secret(_))) {
        return "(sensitive), changed".into();
    }
    let texts = [before, after].map(Value::to_string);
    if texts[0] == texts[1] && before.holds_secret() {
        return format!("{}, with another secret", shorten(&texts[0], limit));
    }
    let shared = texts[0].chars().zip(texts[1].chars()).take_while(|(a, b)| a == b).count();
    let is_long = texts.iter().any(|text| text.chars().nth(limit).is_some());
    let skipped = if is_long && shared + CONTEXT > limit { shared.saturating_sub(CONTEXT) } else { 0 };
    let [before, after] = texts.map(|text| {
        let rest: String = text.chars().skip(skipped).take(limit + 1).collect();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, shorten(&rest, limit))
    });
    format!("{before} -> {after}")
}
