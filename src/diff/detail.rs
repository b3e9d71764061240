//! Breaks one changed attribute into the pieces a person wants to read.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::attributes::{Differ, Edit, document_edits};
use crate::terraform::{Fingerprint, HIDDEN, List, Path, Value};

/// `path` is relative to the attribute: empty, or a place inside its document.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Detail {
    Added { path: Path, value: Value },
    Removed { path: Path, value: Value },
    Changed { path: Path, before: Value, after: Value },
    Reordered { path: Path },
    LineAdded { line: usize, text: String },
    LineRemoved { line: usize, text: String },
}

/// Empty when the two values themselves are the clearest account.
pub fn details(differ: Differ, edit: &Edit) -> Vec<Detail> {
    let (Some(before), Some(after)) = (&edit.before, &edit.after) else { return Vec::new() };
    if let Some(edits) = document_edits(differ, before, after) {
        return edits.into_iter().flat_map(inner).collect();
    }
    match (before, after) {
        (Value::List(_), Value::List(_)) => inner(Edit { path: Path::default(), ..edit.clone() }),
        _ => changed_lines(before, after).unwrap_or_default(),
    }
}

/// One line of a string. Two that read the same differ if their secrets do.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct StringLine<'a> {
    text: Cow<'a, str>,
    secrets: Vec<Fingerprint>,
}

/// `None` for what is no string.
fn lines_of(value: &Value) -> Option<Vec<StringLine<'_>>> {
    let Value::Text(_, parts) = value else {
        let lines = value.as_str()?.split_inclusive('\n');
        return Some(lines.map(|text| StringLine { text: Cow::Borrowed(text), secrets: Vec::new() }).collect());
    };
    let (mut lines, mut current) = (Vec::new(), StringLine::default());
    for part in parts {
        current.secrets.extend(part.mask());
        for words in part.as_str().unwrap_or(HIDDEN).split_inclusive('\n') {
            current.text.to_mut().push_str(words);
            if words.ends_with('\n') {
                lines.push(std::mem::take(&mut current));
            }
        }
    }
    if !current.text.is_empty() {
        lines.push(current);
    }
    Some(lines)
}

/// `None` unless both are strings, and one has a line break.
fn changed_lines(before: &Value, after: &Value) -> Option<Vec<Detail>> {
    let (before, after) = (lines_of(before)?, lines_of(after)?);
    if !before.iter().chain(&after).any(|line| line.text.ends_with('\n')) {
        return None;
    }
    let deadline = Instant::now() + Duration::from_secs(2);
    let text = |line: &StringLine| line.text.trim_end_matches('\n').to_owned();
    let mut details = Vec::new();
    for step in capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline)) {
        let (tag, removed, added) = step.as_tag_tuple();
        if tag != DiffTag::Equal {
            details.extend(removed.map(|at| Detail::LineRemoved { line: at + 1, text: text(&before[at]) }));
            details.extend(added.map(|at| Detail::LineAdded { line: at + 1, text: text(&after[at]) }));
        }
    }
    Some(details)
}

fn inner(edit: Edit) -> Vec<Detail> {
    if edit.is_reorder() {
        return vec![Detail::Reordered { path: edit.path }];
    }
    let path = edit.path;
    match (edit.before, edit.after) {
        (Some(Value::List(before)), Some(Value::List(after))) => {
            let (removed, added) = member_changes(&before, &after);
            let removed = removed.into_iter().map(|value| Detail::Removed { path: path.clone(), value: value.clone() });
            removed
                .chain(added.into_iter().map(|value| Detail::Added { path: path.clone(), value: value.clone() }))
                .collect()
        }
        (Some(before), Some(after)) => vec![Detail::Changed { path, before, after }],
        (Some(value), None) => vec![Detail::Removed { path, value }],
        (None, value) => vec![Detail::Added { path, value: value.unwrap_or_default() }],
    }
}

/// The members that only `before` has, and those that only `after` has.
pub fn member_changes<'a>(before: &'a List, after: &'a List) -> (Vec<&'a Value>, Vec<&'a Value>) {
    let [before, after] = before.without_common_chunks(after);
    let missing_from = |other: &[&'a Value], items: &[&'a Value]| {
        let mut spare = HashMap::<&Value, isize>::default();
        other.iter().for_each(|item| *spare.entry(item).or_default() += 1);
        let is_missing = |item: &&'a Value| {
            let count = spare.entry(*item).or_default();
            *count -= 1;
            *count < 0
        };
        items.iter().copied().filter(is_missing).collect()
    };
    (missing_from(&after, &before), missing_from(&before, &after))
}
