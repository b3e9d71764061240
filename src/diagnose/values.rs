//! Values in few words.

use foldhash::HashSet;

use super::case::Case;
use crate::diff::{Detail, Edit, details, given_fields};
use crate::terraform::{Address, Path, Value};
use crate::text::{count, shorten, some_of};

const VALUE_CHARS: usize = 160;
const MEMBERS: usize = 4;
/// Of two values that are longer, only the difference is shown.
pub const LONG_VALUE_CHARS: usize = 60;
/// How much of what two long strings share is kept on each side of their difference.
const CONTEXT_CHARS: usize = 10;

impl Case<'_> {
    /// With the address that owns each id in it.
    pub fn show(&self, value: &Option<Value>, about: &Address) -> String {
        match value {
            None | Some(Value::Null) => "unset".into(),
            Some(Value::List(members)) => {
                format!("[{}]", some_of(members.iter().map(|member| self.show_one(member, about)), MEMBERS))
            }
            Some(value) => self.show_one(value, about),
        }
    }

    fn show_one(&self, value: &Value, about: &Address) -> String {
        let text = match value {
            Value::Map(_) => {
                let given = given_fields(value).map(|(name, field)| (name.clone(), field.clone()));
                Value::Map(given.collect()).to_string()
            }
            other => other.to_string(),
        };
        let text = shorten(&text, VALUE_CHARS).into_owned();
        let owners = value.as_str().map(|id| self.owners(id)).unwrap_or_default();
        match owners.iter().find(|owner| owner.is_managed()) {
            Some(owner) if !owners.contains(about) => format!("{text} ({owner})"),
            _ => text,
        }
    }

    /// An edit's old and new value. Of two documents or long values, only the parts that differ.
    pub fn contrast(&self, edit: &Edit, about: &Address) -> (String, String) {
        let is_text = edit.before.as_ref().is_some_and(|value| !value.is_container());
        let (mut old, mut new) = (Vec::new(), Vec::new());
        let part = |path: &Path, value: &Value| format!("{path}: {}", shorten(&value.to_string(), VALUE_CHARS));
        let line = |text: &str| Value::from(shorten(text.trim(), VALUE_CHARS).as_ref()).to_string();
        for detail in details(self.recorded.differ, edit).iter().filter(|_| is_text) {
            match detail {
                Detail::Removed { path, value } => old.push(part(path, value)),
                Detail::Added { path, value } => new.push(part(path, value)),
                Detail::Changed { path, before, after } => {
                    old.push(part(path, before));
                    new.push(part(path, after));
                }
                Detail::LineRemoved { text, .. } => old.push(line(text)),
                Detail::LineAdded { text, .. } => new.push(line(text)),
                Detail::Reordered { .. } => {}
            }
        }
        if old.is_empty() && new.is_empty() {
            return self.contrast_of_values(edit, about);
        }
        (excerpt(&old), excerpt(&new))
    }

    fn contrast_of_values(&self, edit: &Edit, about: &Address) -> (String, String) {
        let whole = (self.show(&edit.before, about), self.show(&edit.after, about));
        let is_long = |text: &str| text.chars().count() > LONG_VALUE_CHARS;
        if !is_long(&whole.0) && !is_long(&whole.1) {
            return whole;
        }
        match (&edit.before, &edit.after) {
            (Some(Value::List(old)), Some(Value::List(new))) => {
                let (old, new): (Vec<&Value>, Vec<&Value>) = (old.iter().collect(), new.iter().collect());
                self.differing_members(&old, &new, about)
                    .zip(self.differing_members(&new, &old, about))
                    .filter(|(old, new)| old != new)
                    .unwrap_or(whole)
            }
            (Some(old @ Value::Map(_)), Some(new @ Value::Map(_))) => {
                self.differing_fields(old, new, about).unwrap_or(whole)
            }
            (Some(Value::String(old)), Some(Value::String(new))) if !self.names_a_resource(&edit.after) => {
                (differing_stretch(old, new), differing_stretch(new, old))
            }
            _ => whole,
        }
    }

    /// `None` if the lists share no member, so that there is nothing to leave out.
    fn differing_members(&self, own: &[&Value], other: &[&Value], about: &Address) -> Option<String> {
        let other: HashSet<&Value> = other.iter().copied().collect();
        let (shared, differing): (Vec<&Value>, Vec<&Value>) = own.iter().partition(|member| other.contains(*member));
        let mut parts = vec![count(shared.len(), "unchanged member")];
        if !differing.is_empty() {
            parts.insert(0, some_of(differing.iter().map(|member| self.show_one(member, about)), MEMBERS));
        }
        (!shared.is_empty()).then(|| format!("[{}]", parts.join(", and ")))
    }

    fn differing_fields(&self, old: &Value, new: &Value, about: &Address) -> Option<(String, String)> {
        let (mut old_parts, mut new_parts) = (Vec::new(), Vec::new());
        for edit in self.recorded.differ.values(old, new).iter().filter(|edit| !edit.noise && !edit.path.is_empty()) {
            let (before, after) = self.contrast(edit, about);
            old_parts.push(format!("{}: {before}", edit.path));
            new_parts.push(format!("{}: {after}", edit.path));
        }
        (!old_parts.is_empty()).then(|| (excerpt(&old_parts), excerpt(&new_parts)))
    }

    pub fn names_a_resource(&self, value: &Option<Value>) -> bool {
        value.iter().any(|value| value.scalars().iter().take(MEMBERS).any(|text| !self.owners(text).is_empty()))
    }
}

fn excerpt(parts: &[String]) -> String {
    if parts.is_empty() { "{…}".into() } else { format!("{{… {} …}}", some_of(parts, 3)) }
}

/// `own`, without most of the start and the end that it shares with `other`.
fn differing_stretch(own: &str, other: &str) -> String {
    let (own, other): (Vec<char>, Vec<char>) = (own.chars().collect(), other.chars().collect());
    let start = own.iter().zip(&other).take_while(|(a, b)| a == b).count();
    let end = own[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (cut_before, cut_after) = (start.saturating_sub(CONTEXT_CHARS), end.saturating_sub(CONTEXT_CHARS));
    let kept: String = own[cut_before..own.len() - cut_after].iter().collect();
    let mark = |cut: usize| if cut > 0 { "…" } else { "" };
    Value::from(format!("{}{}{}", mark(cut_before), shorten(&kept, VALUE_CHARS), mark(cut_after)).as_str()).to_string()
}
