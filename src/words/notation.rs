//! Changes in a plan's `+ ~ -` notation, shortened for people. The text is not escaped yet.

use serde::Serialize;

use super::values::differing_stretch;
use crate::diagnose::Alteration;
use crate::diff::{Action, Change, Detail, Differ, Edit, details};
use crate::terraform::{Path, Value};
use crate::text::{named_enum, shorten};

const MAX_DETAILS: usize = 12;
named_enum!(Sign { Add = "+", Update = "~", Remove = "-", Replace = "-/+", Continued = " " });

#[derive(Serialize)]
pub struct Line {
    pub sign: Sign,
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
pub fn heading<'c>(changes: impl IntoIterator<Item = &'c Change>) -> (Sign, String) {
    let (mut actions, mut notes) = (Vec::new(), Vec::new());
    for change in changes {
        actions.push(change.action);
        if let Some(source) = change.moved_from.as_ref().filter(|_| notes.is_empty()) {
            notes.push(format!("moved from {source}"));
        }
    }
    let words = [
        (Action::Replace, "replaced"),
        (Action::Depose, "left behind"),
        (Action::Taint, "tainted"),
        (Action::Untaint, "no longer tainted"),
    ];
    notes.extend(words.iter().filter(|(action, _)| actions.contains(action)).map(|(_, word)| word.to_string()));
    (Sign::of(&actions), notes.join(", "))
}

impl Sign {
    /// For all that happened to one instance.
    pub fn of(actions: &[Action]) -> Self {
        let signs = [
            (Action::Create, Self::Add),
            (Action::Depose, Self::Add),
            (Action::Delete, Self::Remove),
            (Action::Replace, Self::Replace),
        ];
        signs.iter().find(|(action, _)| actions.contains(action)).map_or(Self::Update, |(_, sign)| *sign)
    }
}

/// `limit` is for each value.
pub fn edit_lines(differ: Differ, edit: &Edit, limit: usize) -> Vec<Line> {
    let (name, noise) = (&edit.path, if edit.noise { "  (no effect)" } else { "" });
    let line = |sign, text: String| Line { sign, depth: 0, text: text + noise };
    let parts = details(differ, edit);
    let (mut lines, mut inner) = match (&edit.before, &edit.after) {
        (None, None) => return Vec::new(),
        _ if !parts.is_empty() => {
            (vec![line(Sign::Update, name.to_string())], parts.iter().map(|part| detail_line(part, limit)).collect())
        }
        (Some(before), Some(after)) => {
            (vec![line(Sign::Update, format!("{name}: {}", arrow(before, after, limit)))], Vec::new())
        }
        (Some(value), None) | (None, Some(value)) => {
            let sign = if edit.after.is_some() { Sign::Add } else { Sign::Remove };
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
        inner.push(Line { sign: Sign::Continued, depth: 1, text: format!("… and {folded} more; JSON has them all") });
    }
    lines.append(&mut inner);
    lines
}

fn detail_line(detail: &Detail, limit: usize) -> Line {
    let named = |path: &Path, text: String| if path.is_empty() { text } else { format!("{path}: {text}") };
    let (sign, text) = match detail {
        Detail::Added { path, value } => (Sign::Add, named(path, short(value, limit))),
        Detail::Removed { path, value } => (Sign::Remove, named(path, short(value, limit))),
        Detail::Changed { path, before, after } => (Sign::Update, named(path, arrow(before, after, limit))),
        Detail::Reordered { path } => (Sign::Update, named(path, "the same members in another order".into())),
        Detail::LineAdded { line, text } => (Sign::Add, format!("line {line}: {}", shorten(text, limit))),
        Detail::LineRemoved { line, text } => (Sign::Remove, format!("line {line}: {}", shorten(text, limit))),
    };
    Line { sign, depth: 1, text }
}

pub fn arrow(before: &Value, after: &Value, limit: usize) -> String {
    if matches!((before, after), (Value::Secret(_), Value::Secret(_))) {
        return "(sensitive), changed".into();
    }
    let texts = [before, after].map(Value::to_string);
    if texts[0] == texts[1] && before.holds_secret() {
        return format!("{}, with another secret", shorten(&texts[0], limit));
    }
    if texts.iter().all(|text| text.chars().nth(limit).is_none()) {
        return texts.join(" -> ");
    }
    let [before, after] = &texts;
    format!("{} -> {}", differing_stretch(before, after, limit), differing_stretch(after, before, limit))
}

/// The lines of what a change outside the state did to one attribute.
pub fn alteration_lines(differ: Differ, alteration: &Alteration, limit: usize) -> Vec<Line> {
    let Some(path) = &alteration.attribute else { return Vec::new() };
    let text = match (&alteration.before, &alteration.after) {
        (Some(before), Some(after)) => {
            // Null also stands for a block that a set lacks, so "null -> block" would say that the set was empty.
            let if_set = |value: &Value| (*value != Value::Null).then(|| value.clone());
            let edit = Edit { path: path.clone(), before: if_set(before), after: if_set(after), ..Edit::default() };
            return edit_lines(differ, &edit, limit);
        }
        (Some(before), None) => format!("{path}: {} -> (not known)", short(before, limit)),
        (None, Some(after)) => format!("{path}: (not known) -> {}", short(after, limit)),
        (None, None) => format!("{path} (the values are not known)"),
    };
    vec![Line { sign: Sign::Update, depth: 0, text }]
}
