//! Turns the before and after of a plan or log into edits of what the state held.

use crate::diff::{Differ, Edit, member_changes};
use crate::evidence::{Delta, Shown};
use crate::terraform::{Path, Step, Value};
use crate::time::Time;

/// The differences that mean something, apart from what is known only after apply.
pub fn edits_of(differ: Differ, delta: &Delta) -> Vec<Edit> {
    let mut edits = differ.values(&delta.before, &delta.after);
    edits.retain(|edit| !is_drift_noise(edit) && !delta.unknown.iter().any(|unknown| unknown.overlaps(&edit.path)));
    edits
}

/// Providers read back what they wrote in other spellings.
pub fn is_drift_noise(edit: &Edit) -> bool {
    let sides = [&edit.before, &edit.after];
    let is_same_time = || as_time(&edit.before).is_some_and(|before| as_time(&edit.after) == Some(before));
    edit.noise
        || edit.is_reorder()
        || edit.path.root() == Some("tags_all")
        || sides.into_iter().flatten().all(|value| value.leaves().iter().all(|(_, leaf)| leaf.is_zero()))
        || is_same_time()
}

/// Trying every spelling of a time is slow, and a provider's starts with its year.
pub fn as_time(value: &Option<Value>) -> Option<Time> {
    let text = value.as_ref()?.as_str()?;
    text.as_bytes().get(..4)?.iter().all(u8::is_ascii_digit).then(|| Time::parse(text))?
}

/// Whether two instances have the same attributes. A provider upgrade changes those, and rewrites values as it does.
pub fn same_schema(a: &Value, b: &Value) -> bool {
    a.entries().map(|(name, _)| name).eq(b.entries().map(|(name, _)| name))
}

/// The edit as it applies to `held`, or `None` if it starts from another value.
///
/// A human log hides the blocks and members that do not change, so its indexes and lists are only partial.
pub fn anchored(differ: Differ, edit: Edit, held: &Value, shown: Shown) -> Option<Edit> {
    if matches!(edit.path.0.last(), Some(Step::Index(_))) && (edit.before.is_none() || edit.after.is_none()) {
        return Some(edit);
    }
    let mut places = vec![edit.path.clone()];
    if edit.path.has_index() {
        places.extend(places_like(held, Path::default(), &edit.path.0));
    }
    places.into_iter().find_map(|path| {
        let value = held.at(&path.0);
        let is_unset = |value: &Option<Value>| value.as_ref().is_none_or(Value::is_zero);
        if differ.equivalent(value.as_ref(), edit.before.as_ref()) || (is_unset(&value) && is_unset(&edit.before)) {
            return Some(Edit { path, ..edit.clone() });
        }
        let (Some(Value::List(all)), Some(before)) = (&value, &edit.before) else { return None };
        let after = edit.after.as_ref().map_or(&[][..], Value::items);
        let (unlisted, foreign) = member_changes(all, before.items());
        let is_whole = unlisted.is_empty() || shown == Shown::Changes;
        let members = Value::List(unlisted.into_iter().chain(after).cloned().collect());
        (matches!(before, Value::List(_)) && foreign.is_empty() && is_whole).then(|| Edit {
            path,
            before: value.clone(),
            after: Some(members),
            noise: false,
        })
    })
}

/// Every path in `value` that differs from `steps` only in its indexes.
fn places_like(value: &Value, base: Path, steps: &[Step]) -> Vec<Path> {
    match steps.split_first() {
        None => vec![base],
        Some((Step::Key(key), rest)) => places_like(value.get(key).unwrap_or(&Value::Null), base.key(key), rest),
        Some((Step::Index(_), rest)) => value
            .items()
            .iter()
            .enumerate()
            .flat_map(|(index, item)| places_like(item, base.index(index), rest))
            .collect(),
    }
}
