//! Cuts one resource's attributes into units.
//!
//! A state does not say whether a list of blocks is a set or one nested block. A list is taken for a set if the table of
//! calls says so, or if it is ever seen with more than one block.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::members;
use super::unit::{Unit, UnitChange};
use crate::calls::members_of;
use crate::diff::{Differ, is_choice, member_changes, same};
use crate::terraform::{List, Map, Path, Value};

pub struct Layout<'a> {
    pub differ: Differ<'a>,
    pub kind: &'a str,
    sets: BTreeSet<Path>,
}

impl<'a> Layout<'a> {
    pub fn new(differ: Differ<'a>, kind: &'a str) -> Self {
        Self { differ, kind, sets: BTreeSet::new() }
    }

    /// Every value of the resource must have been learned before any two are compared.
    pub fn learn(&mut self, attributes: &Value) {
        self.learn_below(&Path::default(), attributes);
    }

    pub fn learn_below(&mut self, path: &Path, value: &Value) {
        if let Some(only) = value.items().only() {
            self.learn_below(&path.index(0), only);
        } else if is_blocks(value.items()) {
            self.sets.insert(path.clone());
        }
        for (key, inner) in value.entries().filter(|(_, inner)| inner.is_container() && !inner.is_empty()) {
            self.learn_below(&path.key(key), inner);
        }
    }

    pub fn is_set(&self, path: &Path) -> bool {
        self.sets.contains(path) || members_of(self.kind, path).is_some()
    }

    /// The units that differ between two instances' attributes.
    pub fn changes(&self, before: &Value, after: &Value) -> Vec<UnitChange> {
        let own_id = after.text_of("id").or(before.text_of("id"));
        let mut changes = Vec::new();
        for name in keys_of(before, after).into_iter().filter(|name| *name != "tags_all") {
            let [before, after] = [before, after].map(|side| attribute(side, name));
            if before != after {
                self.compare(&Path::default().key(name), &before, &after, own_id, &mut changes);
            }
        }
        changes
    }

    /// The units that differ between two values of the attribute at `path`.
    pub fn compare(&self, path: &Path, before: &Value, after: &Value, own_id: Option<&str>, out: &mut Vec<UnitChange>) {
        let both = |is_shape: fn(&Value) -> bool| {
            [before, after].into_iter().all(|side| is_shape(side) || side.is_empty())
                && [before, after].into_iter().any(is_shape)
        };
        if both(|side| matches!(side, Value::Map(_))) {
            for key in keys_of(before, after) {
                let [before, after] = [before, after].map(|side| side.get(key).unwrap_or(&Value::Null));
                if before != after {
                    self.compare(&path.key(key), before, after, own_id, out);
                }
            }
        } else if !both(|side| is_blocks(side.items())) || self.are_choices(path, before, after) {
            if !same(self.differ, before, after) {
                out.push(UnitChange {
                    unit: Unit::Attribute(path.clone()),
                    before: before.clone(),
                    after: after.clone(),
                });
            }
        } else if self.is_set(path) {
            self.compare_sets(path, before, after, own_id, out);
        } else {
            let [before, after] = [before, after].map(|side| side.items().first().unwrap_or(&Value::Null));
            self.compare(&path.index(0), before, after, own_id, out);
        }
    }

    /// A choice has no field that could differ, so it is one unit.
    fn are_choices(&self, path: &Path, before: &Value, after: &Value) -> bool {
        !self.is_set(path) && [before, after].iter().all(|side| side.items().only().is_some_and(is_choice))
    }

    fn compare_sets(&self, set: &Path, before: &Value, after: &Value, own_id: Option<&str>, out: &mut Vec<UnitChange>) {
        let (removed, added) = member_changes(before.items(), after.items());
        let (removed, added) = (self.members(set, removed, own_id), self.members(set, added, own_id));
        let keys: BTreeSet<&Value> = removed.keys().chain(added.keys()).collect();
        for key in keys {
            let [before, after] = [&removed, &added].map(|side| side.get(key).cloned().unwrap_or_default());
            if !same(self.differ, &before, &after) {
                out.push(UnitChange { unit: Unit::Member { set: set.clone(), key: key.clone() }, before, after });
            }
        }
    }

    pub fn members<'v>(
        &self,
        set: &Path,
        blocks: impl IntoIterator<Item = &'v Value>,
        own_id: Option<&str>,
    ) -> BTreeMap<Value, Value> {
        members::by_key(blocks, members_of(self.kind, set), own_id)
    }
}

/// What an instance holds at a path, with its tags seen as one map.
pub fn value_at(attributes: &Value, path: &Path) -> Value {
    match path.root() {
        Some(name) => attribute(attributes, name).at(&path.0[1..]).unwrap_or_default(),
        None => attributes.clone(),
    }
}

/// AWS has one set of tags. Which of them a state has in `tags`, and which only in `tags_all`, changes with `default_tags`.
fn attribute<'v>(attributes: &'v Value, name: &str) -> Cow<'v, Value> {
    let own = attributes.get(name).unwrap_or(&Value::Null);
    if name != "tags" {
        return Cow::Borrowed(own);
    }
    match attributes.get("tags_all") {
        Some(Value::Map(all)) if !matches!(own, Value::Secret(_)) => {
            let tags = all.iter().chain(own.entries());
            Cow::Owned(Value::Map(tags.map(|(key, value)| (key.clone(), value.clone())).collect::<Map>()))
        }
        _ => Cow::Borrowed(own),
    }
}

fn keys_of<'v>(a: &'v Value, b: &'v Value) -> BTreeSet<&'v str> {
    a.entries().chain(b.entries()).map(|(key, _)| key.as_str()).collect()
}

pub fn is_blocks(items: &List) -> bool {
    items.iter().any(Value::is_container)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secrets::FingerprintKey;
    use crate::terraform::testing::json;

    /// Each change as `path: before > after`.
    fn changes(kind: &str, before: &str, after: &str) -> Vec<String> {
        let (key, before, after) = (FingerprintKey::new(b"test"), json(before), json(after));
        let mut layout = Layout::new(Differ::new(&key), kind);
        layout.learn(&before);
        layout.learn(&after);
        let line =
            |change: UnitChange| format!("{}: {} > {}", change.unit.path().unwrap(), change.before, change.after);
        layout.changes(&before, &after).into_iter().map(line).collect()
    }

    #[test]
    fn one_nested_block_has_attributes_and_several_are_members() {
        assert_eq!(changes("web", r#"{"disk": [{"size": 1}]}"#, r#"{"disk": [{"size": 2}]}"#), ["disk[0].size: 1 > 2"]);
        let (one, two) = (r#"{"disk": [{"size": 2}]}"#, r#"{"disk": [{"size": 1}, {"size": 2}]}"#);
        assert_eq!(changes("web", one, two), [r#"disk: null > {"size": 1}"#]);
    }

    #[test]
    fn a_rule_is_one_member_for_each_source_however_they_are_grouped() {
        let rule = |sources: &str| format!(r#"{{"protocol": "tcp", "from_port": 22, "cidr_blocks": [{sources}]}}"#);
        let group = |rules: &[String]| format!(r#"{{"ingress": [{}]}}"#, rules.join(", "));
        let (joined, apart) = (group(&[rule(r#""a", "b""#)]), group(&[rule(r#""a""#), rule(r#""b""#)]));
        assert_eq!(changes("aws_security_group", &joined, &apart), [] as [&str; 0]);
        let removed = r#"ingress: {"cidr_blocks": ["b"], "from_port": 22, "protocol": "tcp"} > null"#;
        assert_eq!(changes("aws_security_group", &joined, &group(&[rule(r#""a""#)])), [removed]);
    }

    #[test]
    fn an_empty_block_is_a_change_only_where_it_takes_the_place_of_another() {
        let (block, count) = (r#"{"action": [{"block": [{}]}]}"#, r#"{"action": [{"count": [{}]}]}"#);
        assert_eq!(changes("web", block, count), [r#"action: [{"block": [{}]}] > [{"count": [{}]}]"#]);
        assert_eq!(changes("web", block, r#"{"action": []}"#), [] as [&str; 0]);
    }

    #[test]
    fn a_tag_that_was_in_tags_all_all_along_is_no_change() {
        let before = r#"{"tags": {}, "tags_all": {"Team": "a"}}"#;
        let after = r#"{"tags": {"Team": "a", "New": "b"}, "tags_all": {"Team": "a", "New": "b"}}"#;
        assert_eq!(changes("aws_vpc", before, after), [r#"tags.New: null > "b""#]);
    }
}
