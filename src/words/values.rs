//! A finding's values in few words. Of two long ones, only what differs is shown.

use std::collections::BTreeMap;

use foldhash::HashSet;

use crate::diagnose::Contrast;
use crate::diff::{Detail, Differ, Edit, details, given_fields};
use crate::terraform::value_json::Exact;
use crate::terraform::{Address, List, Path, Value};
use crate::text::{count, shorten, some_of};

const VALUE_CHARS: usize = 160;
const MEMBERS: usize = 4;
const ENTRIES: usize = 3;
/// Of two values that are longer, only the difference is shown.
pub const LONG_VALUE_CHARS: usize = 60;
/// How much of what two long strings share is kept on each side of their difference.
const CONTEXT_CHARS: usize = 10;

/// The state's value and the real one.
#[derive(Default)]
pub struct ValuePair {
    pub state: String,
    pub real: String,
    /// How to get from the first to the second: `from 1 to 2`, or `by adding {...}`.
    pub change: String,
}

#[derive(Clone, Copy)]
pub struct ValueWords<'a> {
    pub differ: Differ<'a>,
    /// The resources that an id in a value stands for.
    pub owners: &'a BTreeMap<String, Address>,
}

impl ValueWords<'_> {
    pub fn pair(self, contrast: &Contrast) -> ValuePair {
        match contrast {
            Contrast::Values { state, real: Some(real) } => {
                let (state, real) = self.contrast(state, real);
                ValuePair { change: format!("from {state} to {real}"), state, real }
            }
            Contrast::Values { state, real: None } => ValuePair {
                state: self.show(state),
                real: "a value that is not known".into(),
                change: "to a value that is not shown".into(),
            },
            Contrast::Members { state, real } => self.pair_of_sets(state, real),
        }
    }

    fn pair_of_sets(self, in_state: &[Exact], in_reality: &[Exact]) -> ValuePair {
        let list = |members: &[Exact]| some_of(members.iter().map(|member| self.show(&member.0)), ENTRIES);
        let (state, real) = match (in_state, in_reality) {
            ([held], [real]) => self.contrast(&held.0, &real.0),
            _ => (list(in_state), list(in_reality)),
        };
        let change = match (in_state, in_reality) {
            ([], _) => format!("by adding {real}"),
            (_, []) => format!("by removing {state}"),
            _ => format!("by removing {state} and adding {real}"),
        };
        ValuePair { state: list_with(&state), real: list_with(&real), change }
    }

    /// A set, by one entry. That is null if the set lacks it.
    pub fn entry(self, member: &Value) -> String {
        if *member == Value::Null { list_with("") } else { list_with(&self.show(member)) }
    }

    /// With the address that owns each id in it.
    pub fn show(self, value: &Value) -> String {
        match value {
            Value::Null => "unset".into(),
            Value::List(members) => {
                format!("[{}]", some_of(members.iter().map(|member| self.show_one(member)), MEMBERS))
            }
            value => self.show_one(value),
        }
    }

    fn show_one(self, value: &Value) -> String {
        let text = shorten(&given_part(value).to_string(), VALUE_CHARS).into_owned();
        match value.as_str().and_then(|id| self.owners.get(id)) {
            Some(owner) => format!("{text} ({owner})"),
            None => text,
        }
    }

    /// Of two documents or long values, only the parts that differ.
    fn contrast(self, first: &Value, second: &Value) -> (String, String) {
        if first.is_container() {
            return self.contrast_of_values(first, second);
        }
        let (mut old, mut new) = (Vec::new(), Vec::new());
        let part = |path: &Path, value: &Value| format!("{path}: {}", shorten(&value.to_string(), VALUE_CHARS));
        let line = |text: &str| Value::from(shorten(text.trim(), VALUE_CHARS).as_ref()).to_string();
        let edit = Edit { before: Some(first.clone()), after: Some(second.clone()), ..Edit::default() };
        for detail in &details(self.differ, &edit) {
            match detail {
                Detail::Removed { path, value } => old.push(part(path, value)),
                Detail::Added { path, value } => new.push(part(path, value)),
                Detail::Changed { path, before, after } => {
                    let (before, after) = self.contrast_of_values(before, after);
                    old.push(format!("{path}: {before}"));
                    new.push(format!("{path}: {after}"));
                }
                Detail::LineRemoved { text, .. } => old.push(line(text)),
                Detail::LineAdded { text, .. } => new.push(line(text)),
                Detail::Reordered { .. } => {}
            }
        }
        if old.is_empty() && new.is_empty() {
            return self.contrast_of_values(first, second);
        }
        (excerpt(&old), excerpt(&new))
    }

    fn contrast_of_values(self, first: &Value, second: &Value) -> (String, String) {
        let whole = (self.show(first), self.show(second));
        if !is_long(&whole.0) && !is_long(&whole.1) {
            return whole;
        }
        match (first, second) {
            (Value::List(old), Value::List(new)) => {
                let differing = self.differing_members(old, new).zip(self.differing_members(new, old));
                differing.filter(|(old, new)| old != new).unwrap_or(whole)
            }
            (Value::Map(_), Value::Map(_)) => self.differing_fields(first, second).unwrap_or(whole),
            (Value::String(old), Value::String(new)) if !self.owners.contains_key(new.as_str()) => {
                let quoted = |own: &str, other: &str| {
                    Value::from(differing_stretch(own, other, VALUE_CHARS).as_str()).to_string()
                };
                (quoted(old, new), quoted(new, old))
            }
            _ => whole,
        }
    }

    /// `None` if the lists share no member, so that there is nothing to leave out.
    fn differing_members(self, own: &List, other: &List) -> Option<String> {
        let other: HashSet<&Value> = other.iter().collect();
        let (shared, differing): (Vec<&Value>, Vec<&Value>) = own.iter().partition(|member| other.contains(*member));
        let mut parts = vec![count(shared.len(), "unchanged member")];
        if !differing.is_empty() {
            parts.insert(0, some_of(differing.iter().map(|member| self.show_one(member)), MEMBERS));
        }
        (!shared.is_empty()).then(|| format!("[{}]", parts.join(", and ")))
    }

    fn differing_fields(self, old: &Value, new: &Value) -> Option<(String, String)> {
        let (mut old_parts, mut new_parts) = (Vec::new(), Vec::new());
        for edit in self.differ.values(old, new).into_iter().filter(|edit| !edit.noise && !edit.path.is_empty()) {
            let (before, after) = self.contrast(&edit.before.unwrap_or_default(), &edit.after.unwrap_or_default());
            old_parts.push(format!("{}: {before}", edit.path));
            new_parts.push(format!("{}: {after}", edit.path));
        }
        (!old_parts.is_empty()).then(|| (excerpt(&old_parts), excerpt(&new_parts)))
    }
}

pub fn is_long(text: &str) -> bool {
    text.chars().nth(LONG_VALUE_CHARS).is_some()
}

fn list_with(entries: &str) -> String {
    if entries.is_empty() { "a list without that entry".into() } else { format!("a list with {entries}") }
}

fn excerpt(parts: &[String]) -> String {
    if parts.is_empty() { "{…}".into() } else { format!("{{… {} …}}", some_of(parts, ENTRIES)) }
}

/// `own`, without most of the start and the end that it shares with `other`.
pub fn differing_stretch(own: &str, other: &str, limit: usize) -> String {
    let (own, other): (Vec<char>, Vec<char>) = (own.chars().collect(), other.chars().collect());
    let start = own.iter().zip(&other).take_while(|(a, b)| a == b).count();
    let end = own[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (cut_before, cut_after) = (start.saturating_sub(CONTEXT_CHARS), end.saturating_sub(CONTEXT_CHARS));
    let kept: String = own[cut_before..own.len() - cut_after].iter().collect();
    let kept = shorten(&kept, limit);
    let start_mark = if cut_before > 0 { "…" } else { "" };
    let end_mark = if cut_after > 0 && !kept.ends_with('…') { "…" } else { "" };
    format!("{start_mark}{kept}{end_mark}")
}

/// A block without the fields that it leaves unset.
pub fn given_part(value: &Value) -> Value {
    match value {
        Value::Map(_) => Value::Map(given_fields(value).map(|(name, field)| (name.clone(), field.clone())).collect()),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_cut_around_its_difference() {
        let image = |tag: &str| format!("{}/checkout:{tag}@{}", "registry".repeat(30), "0".repeat(64));
        assert_eq!(differing_stretch(&image("v41"), &image("v52"), 60), "…checkout:v41@000000000…");
        assert_eq!(differing_stretch("ab", "abc", 60), "ab");
    }
}
