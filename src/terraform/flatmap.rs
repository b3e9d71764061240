//! Rebuilds nested attributes from the flat `a.0.b` maps of state formats 1 to 3.
//!
//! `k.#` counts a list or set and `k.%` a map. Before format 3 maps were counted with `.#` too, so a collection
//! whose keys are not indexes is a map. Map keys may hold dots, which nothing escapes.

use std::collections::BTreeMap;

use super::{Map, Value};
use crate::sorting::Sorting;

/// Deeper keys stay flat, so that a hostile one cannot exhaust the stack.
const MAX_DEPTH: usize = 32;
/// Stands for a value that was not known when the state was written.
const UNKNOWN: &str = "74D93920-ED26-11E3-AC10-0800200C9A66";

type FlatEntries<'a> = Vec<(&'a str, &'a Value)>;

pub fn expand(flat: &Value) -> Value {
    let known = |value| if Value::as_str(value) == Some(UNKNOWN) { &Value::Null } else { value };
    object(flat.entries().map(|(key, value)| (key.as_str(), known(value))).collect(), 0)
}

/// Groups entries by their first segment; what is left of each key is `None` for a scalar.
fn grouped<'a>(entries: &FlatEntries<'a>) -> BTreeMap<&'a str, (Option<&'a Value>, FlatEntries<'a>)> {
    let mut groups = BTreeMap::<_, (_, FlatEntries)>::new();
    for &(key, value) in entries {
        match key.split_once('.') {
            Some((head, rest)) => groups.entry(head).or_default().1.push((rest, value)),
            None => groups.entry(key).or_default().0 = Some(value),
        }
    }
    groups
}

fn object(entries: FlatEntries, depth: usize) -> Value {
    let mut members = Vec::new();
    for (name, (scalar, below)) in grouped(&entries) {
        if scalar.is_some() || depth >= MAX_DEPTH {
            members.extend(scalar.map(|value| (name.into(), value.clone())));
            members.extend(below.into_iter().map(|(key, value)| (format!("{name}.{key}").into(), value.clone())));
        } else {
            members.push((name.into(), collection(below, depth + 1)));
        }
    }
    Value::Map(Map::from(members))
}

fn collection(mut entries: FlatEntries, depth: usize) -> Value {
    let has = |marker| entries.iter().any(|(key, _)| *key == marker);
    let (is_map, is_list) = (has("%"), has("#"));
    entries.retain(|(key, _)| !matches!(*key, "#" | "%"));
    let groups = grouped(&entries);
    // A set's members are keyed by a hash, which may be negative, or `~` and a hash while unknown.
    let indexes: Option<Vec<i128>> = groups.keys().map(|key| key.trim_start_matches('~').parse().ok()).collect();
    if is_list
        && !is_map
        && depth < MAX_DEPTH
        && groups.values().all(|(scalar, below)| scalar.is_none() || below.is_empty())
        && let Some(indexes) = indexes
    {
        let mut members: Vec<_> = indexes.into_iter().zip(groups.into_values()).collect();
        members.order_by_key(|(index, _)| *index);
        let member = |(scalar, below): (Option<&Value>, FlatEntries)| {
            scalar.cloned().unwrap_or_else(|| collection(below, depth + 1))
        };
        return Value::List(members.into_iter().map(|(_, group)| member(group)).collect());
    }
    let nested = entries.iter().any(|(key, _)| key.ends_with(".#") || key.ends_with(".%"));
    if (is_map || is_list) && !nested {
        return Value::Map(entries.into_iter().map(|(key, value)| (key.into(), value.clone())).collect());
    }
    object(entries, depth)
}
