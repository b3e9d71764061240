//! A resource in a plan of Terraform 0.11 or older: `~ ADDRESS`, and then lines of `name: "old" => "new"`.
//!
//! The names are flat, and a set's members go by their hashes. So only scalars and the keys of maps are read, and any other
//! attribute is known just to have changed.

use super::hooks::take_address;
use crate::evidence::{Delta, Shown, Verb};
use crate::terraform::{Map, Path, Value, take_quoted};

pub struct OldListing {
    delta: Delta,
    before: Map,
    after: Map,
    /// The attributes that `name.%` has shown to be maps.
    maps: Vec<String>,
}

impl OldListing {
    /// `is_in_plan` says that a plan is being shown. Elsewhere a `+` or a `-` starts an item of somebody's list.
    pub fn start(text: &str, line: Option<usize>, is_in_plan: bool) -> Option<Self> {
        let (sign, mut rest) = text.split_once(' ')?;
        let verb = match sign {
            "~" => Verb::Update,
            "-/+" => Verb::Replace,
            "+" if is_in_plan => Verb::Create,
            "-" if is_in_plan => Verb::Delete,
            _ => return None,
        };
        let address = take_address(&mut rest).filter(|address| address.is_managed() && address.kind().contains('_'))?;
        let delta = Delta::new(address, verb, line);
        let is_whole_line = rest.is_empty() || rest == " (new resource required)";
        is_whole_line.then(|| Self { delta, before: Map::new(), after: Map::new(), maps: vec!["tags".into()] })
    }

    pub fn delta(&self) -> &Delta {
        &self.delta
    }

    /// Whether the line is one of its attributes.
    pub fn read(&mut self, text: &str) -> bool {
        let Some((name, values)) = text.split_once(": ") else { return false };
        let mut rest = values.trim_start();
        if !rest.starts_with(['"', '<']) {
            return false;
        }
        let first = take_quoted(&mut rest);
        let (before, mut rest) = match rest.split_once(" => ") {
            Some((_, second)) => (first, second),
            None if self.delta.verb == Verb::Create => (Some(String::new()), values.trim_start()),
            None => (None, ""),
        };
        let is_unknown = rest.trim_start_matches('"').starts_with("<computed>") || rest.starts_with("\"${");
        let after = take_quoted(&mut rest).filter(|after| after != "<sensitive>");
        self.note(name, before.zip(after), is_unknown);
        true
    }

    fn note(&mut self, name: &str, values: Option<(String, String)>, is_unknown: bool) {
        let (root, key) = name.split_once('.').map_or((name, None), |(root, key)| (root, Some(key)));
        let path = Path::default().key(root);
        let is_in_map = self.maps.iter().any(|map| map == root);
        match (key, values) {
            _ if is_unknown => self.delta.unknown.push(path),
            (Some("%"), _) => self.maps.push(root.to_owned()),
            (None, Some((before, after))) => {
                self.before.insert(root, before.as_str().into());
                self.after.insert(root, after.as_str().into());
            }
            (Some(key), Some((before, after))) if is_in_map && key != "#" => {
                for (side, value) in [(&mut self.before, before), (&mut self.after, after)] {
                    let map = side.get_or_insert(root, Value::Map(Map::new()));
                    // A key that is absent is shown as empty.
                    if let (Value::Map(map), false) = (map, value.is_empty()) {
                        map.insert(key, value.as_str().into());
                    }
                }
            }
            (_, Some((before, after))) if before == after => {}
            _ => self.delta.hidden.push(path),
        }
    }

    pub fn finish(self) -> Delta {
        let mut delta = self.delta;
        match delta.verb {
            Verb::Create => return Delta::creation(delta.address, &Value::Map(self.after), delta.line),
            Verb::Delete => return delta,
            _ => {}
        }
        delta.unknown.dedup();
        delta.hidden.dedup();
        Delta { before: Value::Map(self.before), after: Value::Map(self.after), shown: Shown::Changes, ..delta }
    }
}
