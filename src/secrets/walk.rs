//! Walks a value and masks what any rule calls secret.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;

use super::Redactor;
use super::names::{is_secret_map, is_secret_name};
use super::schema::Declared;
use super::shapes::{self, is_public_identifier};
use crate::terraform::{Address, Mode, Path, Step, Value};

/// Documents inside documents are followed only while the result can still be read back as JSON.
const MAX_STORED_DEPTH: usize = 120;
/// How much of a compressed value is searched. Clouds allow far less user data than this.
const MAX_INFLATED_BYTES: u64 = 1 << 20;

/// Whether something beside a value's own key says that it is a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Named {
    No,
    Yes,
}

pub struct Walk<'a> {
    pub redactor: &'a Redactor,
    pub address: Option<&'a Address>,
    pub marks: &'a [Path],
    pub declared: Declared,
    pub path: Path,
    /// The secrets met so far, in the clear.
    pub found: Vec<String>,
    pub masked: usize,
}

impl Walk<'_> {
    pub fn visit(&mut self, value: &mut Value, named: Named) {
        if value.is_empty() || matches!(value, Value::Secret(_)) {
            return;
        }
        match self.redactor.rules.verdict(self.address, &self.path) {
            Some(false) => return,
            Some(true) => return self.mask_whole(value),
            None => {}
        }
        if !self.path.is_empty()
            && (self.declared.covers(&self.path) || self.marks.iter().any(|mark| mark.covers(&self.path)))
        {
            return self.mask_whole(value);
        }
        match value {
            Value::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.below(Step::Index(index), item, named);
                }
            }
            // A key cannot be masked on its own. Those at the top are the schema's.
            Value::Map(map) if !self.path.is_empty() && map.keys().any(|key| self.holds_known_secret(key)) => {
                self.mask_whole(value);
            }
            Value::Map(map) => {
                let labels = ["name", "key", "Name", "Key", "ParameterKey", "parameterKey"];
                let is_secret_pair =
                    labels.iter().any(|label| map.get(*label).and_then(Value::as_str).is_some_and(is_secret_name));
                let is_secret_map = matches!(self.path.0.last(), Some(Step::Key(_)))
                    && (named == Named::Yes || self.name().is_some_and(is_secret_map));
                let is_kubernetes_secret = map.get("kind").and_then(Value::as_str) == Some("Secret");
                for (key, member) in map.iter_mut().filter(|(_, member)| !member.is_empty()) {
                    let secret = (is_secret_map && !member.is_container())
                        || (is_kubernetes_secret && matches!(key.as_str(), "data" | "stringData"))
                        || (is_secret_pair && (key == "value" || key.ends_with("Value")));
                    self.below(Step::Key(key.clone()), member, if secret { Named::Yes } else { Named::No });
                }
            }
            Value::Document(_, document) => self.visit(document, Named::No),
            Value::String(_) => self.visit_string(value, named),
            // A short number under such a name is a count or a limit.
            Value::Number(digits) if digits.len() >= 6 && self.is_named_secret(named) => self.mask_whole(value),
            _ => {}
        }
    }

    fn below(&mut self, step: Step, value: &mut Value, named: Named) {
        self.path.0.push(step);
        self.visit(value, named);
        self.path.0.pop();
    }

    /// The name that the current value goes by. An output's is its own.
    fn name(&self) -> Option<&str> {
        match self.address {
            Some(output) if output.mode() == Mode::Output && self.path.keys().count() == 1 => Some(output.name()),
            _ => self.path.keys().next_back(),
        }
    }

    fn is_named_secret(&self, named: Named) -> bool {
        named == Named::Yes || self.name().is_some_and(is_secret_name)
    }

    fn holds_known_secret(&self, text: impl AsRef<[u8]>) -> bool {
        self.redactor.known.find(text.as_ref()).next().is_some()
    }

    fn visit_string(&mut self, value: &mut Value, named: Named) {
        let Some(text) = value.as_str() else { return };
        if self.is_named_secret(named) && !is_public_identifier(text) {
            return self.mask_whole(value);
        }
        if let Some(document) =
            value.document().filter(|document| 3 * self.path.0.len() + depth(document) < MAX_STORED_DEPTH)
        {
            let (mut document, masked_before) = (document.into_owned(), self.masked);
            self.visit(&mut document, Named::No);
            // A secret can also span several values; then only masking the whole string hides it.
            let rest = if self.masked == masked_before {
                text.to_owned()
            } else {
                serde_json::to_string(&document).unwrap_or_default()
            };
            if self.holds_known_secret(&rest) {
                self.replace(value);
            } else if self.masked > masked_before {
                *value = Value::Document(self.redactor.key.of_value(value), Box::new(document));
            }
            return;
        }
        let decoded = unwrapped(text);
        let mut is_secret = false;
        for bytes in [Some(text.as_bytes()), decoded.as_deref()].into_iter().flatten() {
            let shaped = shapes::find(bytes);
            is_secret |= !shaped.is_empty() || self.holds_known_secret(bytes);
            self.found.extend(shaped.into_iter().map(|range| String::from_utf8_lossy(&bytes[range]).into_owned()));
        }
        if is_secret {
            self.replace(value);
        }
    }

    fn mask_whole(&mut self, value: &mut Value) {
        self.remember(value, true);
        self.replace(value);
    }

    /// A secret structure also holds host names, users and the like. Masking their copies would hide half the state,
    /// so only members that are named or look like a credential are remembered.
    pub fn remember(&mut self, value: &Value, is_credential: bool) {
        match value {
            Value::List(items) => {
                items.iter().for_each(|item| self.remember(item, is_credential && !item.is_container()))
            }
            Value::Map(map) => {
                map.iter().for_each(|(key, member)| self.remember(member, is_secret_name(key) || key == "value"))
            }
            Value::Document(_, document) => self.remember(document, false),
            Value::String(text) => {
                let shaped = shapes::find(text.as_bytes()).into_iter();
                self.found.extend(shaped.map(|range| String::from_utf8_lossy(&text.as_bytes()[range]).into_owned()));
                if is_credential || looks_generated(text) {
                    self.found.push(text.clone());
                }
                if let Some(document) = value.document() {
                    self.remember(&document, false);
                }
            }
            _ => {}
        }
    }

    fn replace(&mut self, value: &mut Value) {
        *value = Value::Secret(self.redactor.key.of_value(value));
        self.masked += 1;
    }
}

/// User data and Kubernetes manifests carry their secrets in base64, and cloud-init compresses them first.
fn unwrapped(text: &str) -> Option<Vec<u8>> {
    let bytes = (text.len() >= 12 && text.len().is_multiple_of(4)).then(|| BASE64_STANDARD.decode(text).ok())??;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Some(bytes);
    }
    let mut inflated = Vec::new();
    // What came before any damage is still worth searching.
    let _ = GzDecoder::new(&bytes[..]).take(MAX_INFLATED_BYTES).read_to_end(&mut inflated);
    Some(inflated)
}

fn looks_generated(text: &str) -> bool {
    let has = |test: fn(&char) -> bool| text.chars().any(|c| test(&c));
    let is_host_or_path = text.contains("://") || text.starts_with('/') || text.matches('.').count() >= 2;
    !is_host_or_path && (text.len() >= 20 || (has(char::is_ascii_digit) && has(char::is_ascii_alphabetic)))
}

fn depth(value: &Value) -> usize {
    let members = value.items().iter().chain(value.entries().map(|(_, member)| member));
    1 + members.map(depth).max().unwrap_or(0)
}
