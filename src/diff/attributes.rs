//! Compares the attributes of one instance.

use std::collections::BTreeSet;

use super::align::align;
use super::document::normalise;
use crate::secrets::FingerprintKey;
use crate::sorting::Sorting;
use crate::terraform::{Fingerprint, Instance, List, Map, MapKey, Path, PathStep, Value};

/// One attribute that differs. `None` is absent, which is not null.
///
/// Inside a list of blocks, a removed block has its old index and everything else its new one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Edit {
    pub path: Path,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub noise: bool,
}

impl Edit {
    /// The part of this edit at or below `path`, if that part changed.
    pub fn narrowed(mut self, path: &Path) -> Option<Self> {
        if path.covers(&self.path) {
            return Some(self);
        }
        let rest = self.path.covers(path).then(|| &path.0[self.path.0.len()..])?;
        self.before = self.before.and_then(|value| value.at(rest));
        self.after = self.after.and_then(|value| value.at(rest));
        (self.before != self.after).then(|| Self { path: path.clone(), ..self })
    }

    /// Whether a list has the same members in another order.
    pub fn is_reorder(&self) -> bool {
        let (Some(Value::List(before)), Some(Value::List(after))) = (&self.before, &self.after) else { return false };
        let [mut before, mut after] = before.without_common_chunks(after);
        before.order();
        after.order();
        before == after
    }
}

#[derive(Clone, Copy)]
pub struct Differ<'a> {
    key: &'a FingerprintKey,
    /// Exactly one side is a flat map, so types and the order of sets mean nothing.
    loose: bool,
}

impl<'a> Differ<'a> {
    pub fn new(key: &'a FingerprintKey) -> Self {
        Self { key, loose: false }
    }

    pub fn fingerprint(self, value: &Value) -> Fingerprint {
        self.key.of_value(value)
    }

    pub fn instances(self, before: &Instance, after: &Instance) -> Vec<Edit> {
        let differ = Self { loose: before.flat != after.flat, ..self };
        let mut edits = differ.values(&before.attributes, &after.attributes);
        // Format 4 writes every attribute in the schema, so one that comes or goes means the schema changed.
        let same_object = !(before.flat && after.flat) && before.id() == after.id();
        let tag = |instance: &Instance, edit: &Edit| instance.attributes.get("tags")?.at(&edit.path.0[1..]);
        for edit in &mut edits {
            let from_upgrade = same_object && edit.path.0.len() == 1 && (edit.before.is_none() || edit.after.is_none());
            let echoes_tags = edit.path.root() == Some("tags_all")
                && tag(after, edit) == edit.after
                && tag(before, edit) != edit.after;
            edit.noise |= from_upgrade || echoes_tags;
        }
        edits
    }

    pub fn values(self, before: &Value, after: &Value) -> Vec<Edit> {
        let mut edits = Vec::new();
        self.compare(&mut Path::default(), Some(before), Some(after), &mut edits);
        edits
    }

    /// Whether two values differ by noise at most.
    pub fn equivalent(self, a: Option<&Value>, b: Option<&Value>) -> bool {
        let mut edits = Vec::new();
        self.compare(&mut Path::default(), a, b, &mut edits);
        edits.iter().all(|edit| edit.noise)
    }

    /// Where the attribute at `path` in `after` was in `before`, or `None` if its value is new.
    pub fn origin_of(self, path: &[PathStep], before: &Value, after: &Value) -> Option<Path> {
        let Some((step, rest)) = path.split_first() else {
            return self.equivalent(Some(before), Some(after)).then(Path::default);
        };
        let (old_step, before, after) = match step {
            PathStep::Key(key) => (step.clone(), before.get(key).unwrap_or(&Value::Null), after.get(key)?),
            PathStep::Index(index) => {
                let (old, _) = align(&before.items().members(), &after.items().members())
                    .into_iter()
                    .find(|(_, new)| new == index)?;
                (PathStep::Index(old), before.items().get(old)?, after.items().get(*index)?)
            }
        };
        Some(Path(vec![old_step]).join(&self.origin_of(rest, before, after)?.0))
    }

    fn compare(self, path: &mut Path, before: Option<&Value>, after: Option<&Value>, out: &mut Vec<Edit>) {
        if before == after {
            return;
        }
        let noise = match (before, after) {
            (Some(Value::Map(a)), Some(Value::Map(b))) => return self.maps(path, a, b, out),
            (Some(Value::List(a)), Some(Value::List(b))) if a.iter().chain(b).any(Value::is_container) => {
                return self.blocks(path, a, b, out);
            }
            (Some(a), Some(b)) if self.key.same(a, b) => return,
            (Some(a), Some(b)) if !a.is_empty() && !b.is_empty() => self.same_meaning(a, b),
            _ => [before, after].into_iter().flatten().all(|value| value.is_empty() || (self.loose && value.is_zero())),
        };
        out.push(Edit { path: path.clone(), before: before.cloned(), after: after.cloned(), noise });
    }

    fn same_meaning(self, a: &Value, b: &Value) -> bool {
        let untyped = |value: &Value| match value.scalar_text() {
            Some("true") => Some("1".to_owned()),
            Some("false") => Some("0".to_owned()),
            text => text.map(|text| without_trailing_zeros(text).to_owned()),
        };
        let members = |value: &Value| {
            let mut members: Vec<_> = value.items().iter().map(|item| untyped(item).ok_or(item.clone())).collect();
            members.order();
            members
        };
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => without_trailing_zeros(a) == without_trailing_zeros(b),
            (Value::List(_), Value::List(_)) => self.loose && members(a) == members(b),
            (Value::String(_) | Value::Document(..), Value::String(_) | Value::Document(..)) => {
                document_edits(self, a, b).is_some_and(|edits| edits.is_empty())
            }
            _ => self.loose && untyped(a).is_some() && untyped(a) == untyped(b),
        }
    }

    fn maps(self, path: &mut Path, before: &Map, after: &Map, out: &mut Vec<Edit>) {
        let mut compare = |key: &MapKey, old: Option<&Value>, new: Option<&Value>| {
            if old != new {
                path.0.push(PathStep::Key(key.clone()));
                self.compare(path, old, new, out);
                path.0.pop();
            }
        };
        if before.keys().eq(after.keys()) {
            before.iter().zip(after.values()).for_each(|((key, old), new)| compare(key, Some(old), Some(new)));
        } else {
            let keys: BTreeSet<&MapKey> = before.keys().chain(after.keys()).collect();
            keys.into_iter().for_each(|key| compare(key, before.get(key), after.get(key)));
        }
    }

    fn blocks(self, path: &mut Path, old_list: &List, new_list: &List, out: &mut Vec<Edit>) {
        let (before, after) = (old_list.members(), new_list.members());
        let pairs = align(&before, &after);
        let (mut kept, mut partner) = (vec![false; before.len()], vec![None; after.len()]);
        for &(old, new) in &pairs {
            (kept[old], partner[new]) = (true, Some(old));
        }
        for old in (0..before.len()).filter(|old| !kept[*old]) {
            out.push(Edit { path: path.index(old), before: Some(before[old].clone()), ..Edit::default() });
        }
        for (new, old) in partner.into_iter().enumerate() {
            path.0.push(PathStep::Index(new));
            match old {
                Some(old) => self.compare(path, Some(before[old]), Some(after[new]), out),
                None => out.push(Edit { path: path.clone(), after: Some(after[new].clone()), ..Edit::default() }),
            }
            path.0.pop();
        }
        if !pairs.is_sorted_by_key(|(old, _)| *old) {
            // Editing a member of a set moves it; only blocks that move untouched show that order matters.
            let untouched = pairs.iter().filter(|(old, new)| before[*old] == after[*new]);
            let noise = self.loose || untouched.is_sorted_by_key(|(old, _)| *old);
            let (before, after) = (Some(Value::List(old_list.clone())), Some(Value::List(new_list.clone())));
            out.push(Edit { path: path.clone(), before, after, noise });
        }
    }
}

fn without_trailing_zeros(number: &str) -> &str {
    let is_decimal =
        number.matches('.').count() == 1 && number.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    if is_decimal { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}

/// The real differences between two documents, or `None` unless both strings hold one.
pub(super) fn document_edits(differ: Differ, before: &Value, after: &Value) -> Option<Vec<Edit>> {
    let (mut before, mut after) = (before.document()?.into_owned(), after.document()?.into_owned());
    let is_policy = before.get("Statement").is_some() && after.get("Statement").is_some();
    if is_policy {
        normalise(&mut before);
        normalise(&mut after);
    }
    let mut edits = differ.values(&before, &after);
    edits.retain(|edit| if is_policy { matters_in_policy(edit) } else { !edit.noise });
    Some(edits)
}

/// An empty list grants nothing where an absent one may grant everything, and statements have no order.
fn matters_in_policy(edit: &Edit) -> bool {
    let sides = || [&edit.before, &edit.after].into_iter().flatten();
    let is_of_all_statements = edit.path.0.len() == 1 && edit.path.root() == Some("Statement");
    // Statements that are masked whole are no blocks, so this one edit is all that tells of their change.
    let has_blocks = sides().any(|statements| statements.items().iter().any(Value::is_container));
    let orders_statements = is_of_all_statements && (has_blocks || edit.is_reorder());
    !orders_statements && (!edit.noise || sides().any(|value| value.is_container() && value.is_empty()))
}
