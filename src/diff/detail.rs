//! Breaks one changed attribute into the pieces a person wants to read.

use std::time::Duration;

use foldhash::HashMap;
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::{Differ, Edit, document};
use crate::terraform::{Path, Value};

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
    if let Some(edits) = document::edits(differ, before, after) {
        return edits.into_iter().flat_map(inner).collect();
    }
    match (before, after) {
        (Value::List(_), Value::List(_)) => inner(Edit { path: Path::default(), ..edit.clone() }),
        (Value::String(before), Value::String(after)) if before.contains('\n') || after.contains('\n') => {
            let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(before, after);
            let detail = |change: similar::Change<&str>| {
                let text = change.value().trim_end_matches('\n').to_owned();
                match change.tag() {
                    ChangeTag::Insert => Some(Detail::LineAdded { line: change.new_index()? + 1, text }),
                    ChangeTag::Delete => Some(Detail::LineRemoved { line: change.old_index()? + 1, text }),
                    ChangeTag::Equal => None,
                }
            };
            diff.iter_all_changes().filter_map(detail).collect()
        }
        _ => Vec::new(),
    }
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
pub fn member_changes<'a>(before: &'a [Value], after: &'a [Value]) -> (Vec<&'a Value>, Vec<&'a Value>) {
    let missing_from = |other: &'a [Value], items: &'a [Value]| {
        let mut spare = HashMap::<&Value, isize>::default();
        other.iter().for_each(|item| *spare.entry(item).or_default() += 1);
        let is_missing = |item: &&'a Value| {
            let count = spare.entry(*item).or_default();
            *count -= 1;
            *count < 0
        };
        items.iter().filter(is_missing).collect()
    };
    (missing_from(after, before), missing_from(before, after))
}
