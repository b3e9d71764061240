//! Differences between a stored value and a freshly read one that mean nothing.

use super::attributes::Edit;
use crate::terraform::Value;
use crate::time::Time;

/// Providers read back what they wrote in other spellings.
pub fn is_drift_noise(edit: &Edit) -> bool {
    let sides = [&edit.before, &edit.after];
    let is_same_time = || {
        let [before, after] = sides.map(|side| side.as_ref().and_then(as_time));
        before.is_some() && before == after
    };
    edit.noise
        || edit.is_reorder()
        || edit.path.root() == Some("tags_all")
        || sides.into_iter().flatten().all(Value::is_unset)
        || is_same_time()
}

/// Trying every spelling of a time is slow, and a provider's starts with its year.
pub fn as_time(value: &Value) -> Option<Time> {
    let text = value.as_str()?;
    text.as_bytes().get(..4)?.iter().all(u8::is_ascii_digit).then(|| Time::parse(text))?
}

/// Whether two instances have the same attributes. A provider upgrade changes those, and rewrites values as it does.
pub fn same_schema(a: &Value, b: &Value) -> bool {
    a.entries().map(|(name, _)| name).eq(b.entries().map(|(name, _)| name))
}
