//! Values in few words.

use super::case::Case;
use crate::diff::{Detail, Edit, details};
use crate::terraform::{Address, Path, Value};
use crate::text::{shorten, some_of};

const VALUE_CHARS: usize = 160;
const MEMBERS: usize = 4;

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
            Value::Map(block) => {
                Value::Map(block.clone().into_iter().filter(|(_, field)| !field.is_unset()).collect()).to_string()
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

    /// An edit's old and new value. Of two documents or texts, only the parts that differ.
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
            return (self.show(&edit.before, about), self.show(&edit.after, about));
        }
        (excerpt(&old), excerpt(&new))
    }

    pub fn names_a_resource(&self, value: &Option<Value>) -> bool {
        value.iter().any(|value| value.scalars().iter().take(MEMBERS).any(|text| !self.owners(text).is_empty()))
    }
}

fn excerpt(parts: &[String]) -> String {
    if parts.is_empty() { "{…}".into() } else { format!("{{… {} …}}", some_of(parts, 2)) }
}
