//! Makes whole values of what a human log shows of them.
//!
//! A human log leaves out the attributes, blocks and members that a change does not touch. Those are taken from the
//! state. What the log does show is laid over them, its left side to give one whole value and its right side another.

use std::borrow::Cow;

use super::layout::Layout;
use crate::diff::{align, is_marker, same};
use crate::evidence::{Delta, Shown};
use crate::terraform::{List, Map, Path, PathStep, Value};

/// The step from a string of JSON to the structure in it.
const INSIDE_DOCUMENT: &str = "jsonencode()";

/// Both sides of drift or of a planned change, each as all of a resource's attributes.
pub struct Sides<'a> {
    pub left: Cow<'a, Value>,
    pub right: Cow<'a, Value>,
    /// What changes to a value that cannot be read.
    pub hidden: Vec<Path>,
}

/// `applied` is what the state held after the change, if it was applied.
pub fn completed<'a>(layout: &Layout, delta: &'a Delta, held: &Value, applied: Option<&Value>) -> Sides<'a> {
    let mut sides = if delta.shown == Shown::Everything {
        Sides { left: Cow::Borrowed(&delta.before), right: Cow::Borrowed(&delta.after), hidden: Vec::new() }
    } else {
        let mut overlay = Overlay { layout, delta, applied, hidden: delta.hidden.clone() };
        let [mut left, mut right] = overlay.maps(&Path::default(), held, &delta.before, &delta.after);
        left.share_lists();
        right.share_lists();
        Sides { left: Cow::Owned(left), right: Cow::Owned(right), hidden: overlay.hidden }
    };
    if delta.unknown.iter().any(|path| path.root() == Some("tags_all")) {
        keep_default_tags(&sides.left, sides.right.to_mut());
    }
    sides
}

/// Where `tags_all` is known only after apply, the tags that only it has are taken to stay.
fn keep_default_tags(left: &Value, right: &mut Value) {
    let is_own = |key: &str| left.get("tags").is_some_and(|tags| tags.get(key).is_some());
    let all = left.get("tags_all").into_iter().flat_map(Value::entries);
    let defaults: Map = all.filter(|(key, _)| !is_own(key)).map(|(key, value)| (key.clone(), value.clone())).collect();
    if let Value::Map(attributes) = right {
        attributes.insert("tags_all", Value::Map(defaults));
    }
}

struct Overlay<'a> {
    layout: &'a Layout<'a>,
    delta: &'a Delta,
    applied: Option<&'a Value>,
    hidden: Vec<Path>,
}

/// A member of a list on the left and on the right. It is null on a side that lacks it.
type MemberPair = [Value; 2];

impl Overlay<'_> {
    fn value(&mut self, path: &Path, held: &Value, before: &Value, after: &Value) -> MemberPair {
        if !self.delta.encoded.iter().any(|encoded| encoded.keys().eq(path.keys())) {
            return self.structure(path, held, before, after);
        }
        if matches!(held, Value::Secret(_)) {
            return self.unreadable(path, held, before != after);
        }
        let document = held.document().map(Cow::into_owned).unwrap_or_default();
        self.structure(&path.key(INSIDE_DOCUMENT), &document, before, after).map(|side| match side {
            side if side == document && !held.is_empty() => held.clone(),
            side if side.holds_secret() => Value::Document(self.layout.differ.fingerprint(&side), Box::new(side)),
            side if side.is_container() => Value::from(serde_json::to_string(&side).unwrap_or_default()),
            side => side,
        })
    }

    fn structure(&mut self, path: &Path, held: &Value, before: &Value, after: &Value) -> MemberPair {
        // A fingerprint of a trimmed heredoc, or of some members of a list, is not that of the state's value. If one side
        // has the state's all the same, the log shows this value whole.
        let is_masked = |value: &Value| matches!(value, Value::Secret(_));
        let is_placeholder = |value: &Value| !value.is_container() && value.holds_placeholder();
        let is_held = |side: &Value| self.layout.differ.equivalent(Some(held), Some(side));
        let is_partial = [held, before, after].into_iter().any(is_masked) && !is_held(before) && !is_held(after);
        if is_partial || [before, after].into_iter().any(is_placeholder) {
            return self.unreadable(path, held, before != after);
        }
        match (before, after) {
            (Value::Map(_), Value::Map(_)) => self.maps(path, held, before, after),
            (Value::List(before), Value::List(after)) => self.lists(path, held, before, after),
            _ => [self.alone(path, held, before), self.alone(path, held, after)],
        }
    }

    fn unreadable(&mut self, path: &Path, held: &Value, is_changed: bool) -> MemberPair {
        if is_changed {
            let outside_document = path.0.iter().take_while(|step| **step != PathStep::Key(INSIDE_DOCUMENT.into()));
            self.hidden.push(Path(outside_document.cloned().collect()));
        }
        [held.clone(), held.clone()]
    }

    /// A value that is added or removed as a whole, and so is shown whole but for what is sensitive.
    fn alone(&mut self, path: &Path, held: &Value, shown: &Value) -> Value {
        let [whole, _] = match shown {
            Value::Map(_) => self.maps(path, &Value::Null, shown, shown),
            Value::List(members) => self.lists(path, &Value::Null, members, members),
            _ => return shown.clone(),
        };
        let has_gaps = shown.holds_secret() || self.delta.hidden.iter().any(|hidden| is_below(hidden, path));
        if self.is_same(&whole, held) || (has_gaps && self.is_part_of(path, &whole, held)) {
            held.clone()
        } else {
            whole
        }
    }

    fn maps(&mut self, path: &Path, held: &Value, before: &Value, after: &Value) -> MemberPair {
        let mut shown = [Vec::new(), Vec::new()];
        for (key, _) in before.entries().chain(after.entries().filter(|(key, _)| before.get(key).is_none())) {
            let [held, before, after] = [held, before, after].map(|map| map.get(key).unwrap_or(&Value::Null));
            for (side, value) in shown.iter_mut().zip(self.value(&path.key(key), held, before, after)) {
                // A top-level attribute is never absent, only null.
                if value != Value::Null || path.is_empty() {
                    side.push((key.clone(), value));
                }
            }
        }
        let left_out = held.entries().filter(|(key, _)| before.get(key).is_none() && after.get(key).is_none());
        shown.map(|mut side| {
            side.extend(left_out.clone().map(|(key, value)| (key.clone(), value.clone())));
            Value::Map(side.into())
        })
    }

    /// Each member that the log shows is matched with one that the state holds, if there is one. The state's other
    /// members are those that the log left out, unless their number is not the one that the log gives.
    fn lists(&mut self, path: &Path, whole_held: &Value, before: &List, after: &List) -> MemberPair {
        let (held, before, after) = (&whole_held.items().members()[..], &before.members()[..], &after.members()[..]);
        let elided = self.elided_at(path);
        if let ([held], [before @ Value::Map(_)], [after @ Value::Map(_)]) = (held, before, after)
            && !self.layout.is_set(path)
            && elided.unwrap_or(0) == 0
        {
            return self.maps(&path.index(0), held, before, after).map(Value::list_of);
        }
        let mut matched: Vec<Option<MemberPair>> = vec![None; held.len()];
        let (mut foreign, mut unplaced_edits) = (Vec::new(), Vec::new());
        let edited = self.edited_at(path, before, after);
        let edits = edited.iter().map(|[old, new]| (before[*old], after[*new]));
        let others = pair_up(&without(before, &edited, 0), &without(after, &edited, 1));
        // A member that is shown whole has only one place, so it takes that first.
        let whole_count = others.len();
        for (number, (before, after)) in others.into_iter().chain(edits).enumerate() {
            let free = (0..held.len()).filter(|index| matched[*index].is_none());
            match self.find_member(path, held, free, before, after) {
                Some(index) => matched[index] = Some(self.structure(&path.index(0), held[index], before, after)),
                None if number >= whole_count => unplaced_edits.push((before, after)),
                None => foreign.push(self.structure(&path.index(0), &Value::Null, before, after)),
            }
        }
        let free: Vec<usize> = (0..held.len()).filter(|index| matched[*index].is_none()).collect();
        match (&unplaced_edits[..], &free[..]) {
            ([], _) => {}
            ([(before, after)], [index]) if elided.unwrap_or(0) == 0 => {
                matched[*index] = Some(self.structure(&path.index(0), held[*index], before, after));
            }
            // What the log hides of that member is unknown, and so is the whole list.
            _ => return self.unreadable(path, whole_held, true),
        }
        let unmatched = matched.iter().filter(|pair| pair.is_none()).count();
        let mut pairs = Vec::new();
        let left_out = match elided.filter(|elided| *elided != unmatched) {
            Some(elided) => self.left_out_members(path, after, elided),
            None => None,
        };
        if left_out.is_none()
            && elided.is_some_and(|elided| elided != unmatched)
            && !held.iter().copied().any(Value::is_container)
        {
            return self.unreadable(path, whole_held, before != after);
        }
        for (member, pair) in held.iter().copied().zip(matched) {
            pairs.extend(pair.or_else(|| left_out.is_none().then(|| [member.clone(), member.clone()])));
        }
        pairs.extend(left_out.into_iter().flatten().map(|member| [member.clone(), member]));
        pairs.append(&mut foreign);
        [0, 1].map(|side| {
            let members = pairs.iter().map(|pair| pair[side].clone());
            Value::List(members.filter(|member| *member != Value::Null).collect())
        })
    }

    fn find_member(
        &mut self,
        path: &Path,
        held: &[&Value],
        free: impl Iterator<Item = usize> + Clone,
        before: &Value,
        after: &Value,
    ) -> Option<usize> {
        let is_edited = *before != Value::Null && *after != Value::Null;
        let has_gaps = is_edited || self.delta.hidden.iter().any(|hidden| is_below(hidden, path));
        for shown in [before, after].into_iter().filter(|shown| **shown != Value::Null) {
            let shown = self.alone(&path.index(0), &Value::Null, shown);
            let exact = free.clone().find(|index| self.is_same(&shown, held[*index]));
            let partial = || free.clone().find(|index| has_gaps && self.is_part_of(path, &shown, held[*index]));
            if let Some(index) = exact.or_else(partial) {
                return Some(index);
            }
        }
        None
    }

    /// What the log left out is what the configuration has too, so the state has it after the apply.
    fn left_out_members(&self, path: &Path, shown: &[&Value], count: usize) -> Option<Vec<Value>> {
        if count == 0 {
            return Some(Vec::new());
        }
        let mut members = self.applied?.at(&path.0)?.items().to_vec();
        members.retain(|member| !shown.iter().any(|shown| self.is_same(shown, member)));
        (members.len() == count).then_some(members)
    }

    /// The places, on the left and on the right, of the members that the log shows as edited.
    fn edited_at(&self, path: &Path, before: &[&Value], after: &[&Value]) -> Vec<[usize; 2]> {
        let is_structure = |side: &[&Value], place: usize| matches!(side.get(place), Some(Value::Map(_)));
        let mut places = Vec::<[usize; 2]>::new();
        for (list, [old, new]) in &self.delta.edited {
            let is_this_list = list.keys().eq(path.keys().filter(|key| *key != INSIDE_DOCUMENT));
            let is_taken = places.iter().any(|taken| taken[0] == *old || taken[1] == *new);
            if is_this_list && is_structure(before, *old) && is_structure(after, *new) && !is_taken {
                places.push([*old, *new]);
            }
        }
        places
    }

    /// `None` if the log does not say, or has several such lists that differ.
    fn elided_at(&self, path: &Path) -> Option<usize> {
        let own_keys = || path.keys().filter(|key| *key != INSIDE_DOCUMENT);
        let mut counts =
            self.delta.elided.iter().filter(|(list, _)| list.keys().eq(own_keys())).map(|(_, count)| *count);
        let first = counts.next()?;
        counts.all(|count| count == first).then_some(first)
    }

    fn is_same(&self, a: &Value, b: &Value) -> bool {
        // The marker that a log shows may be the one that took another's place.
        if is_marker(a) && b.is_empty() {
            return false;
        }
        let are_blocks = matches!((a, b), (Value::Map(_), Value::Map(_)));
        let are_comparable = are_blocks || (a.is_container() == b.is_container() && !a.is_zero());
        a == b || (are_comparable && same(self.layout.differ, a, b))
    }

    /// Whether `whole` has all that is shown of it.
    fn is_part_of(&self, path: &Path, shown: &Value, whole: &Value) -> bool {
        match shown {
            Value::Map(fields) => fields
                .iter()
                .all(|(key, field)| self.is_part_of(&path.key(key), field, whole.get(key).unwrap_or(&Value::Null))),
            Value::List(members) if self.elided_at(path) != Some(0) || members.len() == whole.items().len() => {
                members.iter().all(|member| whole.items().iter().any(|other| self.is_part_of(path, member, other)))
            }
            Value::Secret(_) => true,
            _ => match (shown.document(), whole.document()) {
                (Some(shown), Some(whole)) => self.is_part_of(path, &shown, &whole),
                _ => same(self.layout.differ, shown, whole),
            },
        }
    }
}

/// Indexes in a log count only the blocks that it shows.
fn is_below(inner: &Path, outer: &Path) -> bool {
    let mut inner = inner.keys();
    outer.keys().all(|key| inner.next() == Some(key))
}

/// The members on the left (`side` 0) or the right (1) that are not among the edited ones.
fn without<'v>(members: &[&'v Value], edited: &[[usize; 2]], side: usize) -> Vec<&'v Value> {
    let places = (0..members.len()).filter(|place| edited.iter().all(|taken| taken[side] != *place));
    places.map(|place| members[place]).collect()
}

/// A block that is edited in place is on both sides. Null stands for the side that lacks a member.
fn pair_up<'v>(before: &[&'v Value], after: &[&'v Value]) -> Vec<(&'v Value, &'v Value)> {
    let mut aligned = align(before, after);
    aligned.retain(|(old, new)| before[*old] == after[*new] || matches!(before[*old], Value::Map(_)));
    let (mut removed, mut added): (Vec<_>, Vec<_>) =
        (before.iter().copied().map(Some).collect(), after.iter().copied().map(Some).collect());
    let mut pairs = Vec::new();
    for (old, new) in aligned {
        pairs.extend(removed[old].take().zip(added[new].take()));
    }
    pairs.extend(removed.into_iter().flatten().map(|member| (member, &Value::Null)));
    pairs.extend(added.into_iter().flatten().map(|member| (&Value::Null, member)));
    pairs
}
