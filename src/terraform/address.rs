//! The address of one object in a state: a resource instance, a deposed object or an output.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt::{self, Write};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;
use super::syntax::{is_name, quote, take_name, take_quoted};
use crate::sentence::fills_as_displayed;

/// The type of the data source that reads another state's outputs.
pub const REMOTE_STATE: &str = "terraform_remote_state";
/// How the stand-in for a secret `for_each` key begins.
pub const MASKED_KEY_START: &str = "(sensitive ";
const RECENT_ADDRESSES: usize = 8192;
const DEPOSED: &str = " (deposed object ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Data,
    Managed,
    Output,
}

/// `web[0]` and `web["0"]` are different instances, and `web[2]` sorts before `web[10]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Count(u64),
    Each(String),
}

impl Key {
    pub fn from_value(value: &Value) -> Option<Self> {
        match value {
            Value::Number(digits) => digits.parse().ok().map(Self::Count),
            Value::String(text) => Some(Self::Each(text.to_string())),
            _ => None,
        }
    }
}

pub type Modules = Vec<(String, Option<Key>)>;

/// The fields are in the order that addresses sort by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Parts {
    is_output: bool,
    modules: Modules,
    mode: Mode,
    kind: String,
    name: String,
    key: Option<Key>,
    deposed: Option<String>,
}

/// Cheap to clone. Prints as Terraform prints it.
#[derive(Clone)]
pub struct Address(Arc<(Parts, String)>);

impl Address {
    pub fn resource(modules: Modules, mode: Mode, kind: &str, name: &str) -> Self {
        let (kind, name, is_output) = (kind.to_owned(), name.to_owned(), mode == Mode::Output);
        Self::new(Parts { is_output, modules, mode, kind, name, key: None, deposed: None })
    }

    pub fn output(name: &str) -> Self {
        Self::resource(Vec::new(), Mode::Output, "output", name)
    }

    fn new(parts: Parts) -> Self {
        let mut text = spell(&parts, quote);
        if let Some(deposed) = &parts.deposed {
            let _ = write!(text, "{DEPOSED}{})", spell_name(deposed));
        }
        Self(Arc::new((parts, text)))
    }

    pub fn instance(&self, key: Option<Key>, deposed: Option<String>) -> Self {
        if key == self.0.0.key && deposed == self.0.0.deposed {
            return self.clone();
        }
        Self::new(Parts { key, deposed, ..self.0.0.clone() })
    }

    pub fn with_deposed(&self, deposed: Option<String>) -> Self {
        self.instance(self.0.0.key.clone(), deposed)
    }

    /// Each plan and log repeats its state's addresses, so the recent ones are parsed once and shared.
    pub fn parse(text: &str) -> Option<Self> {
        thread_local!(static RECENT: RefCell<HashMap<String, Address>> = RefCell::default());
        RECENT.with_borrow_mut(|recent| {
            if let Some(known) = recent.get(text) {
                return Some(known.clone());
            }
            let mut rest = text;
            let address = Self::take(&mut rest).filter(|_| rest.is_empty())?;
            if recent.len() >= RECENT_ADDRESSES {
                recent.clear();
            }
            recent.insert(text.to_owned(), address.clone());
            Some(address)
        })
    }

    /// Takes an address from the front of `text`, leaving whatever follows it.
    pub fn take(text: &mut &str) -> Option<Self> {
        let mut rest = *text;
        let modules = take_modules(&mut rest)?;
        let mode = if rest.starts_with("output.") { Mode::Output } else { Mode::Managed };
        let (mode, mut rest) = rest.strip_prefix("data.").map_or((mode, rest), |rest| (Mode::Data, rest));
        let kind = take_any_name(&mut rest)?;
        rest = rest.strip_prefix('.')?;
        let name = take_any_name(&mut rest)?;
        let key = take_key(&mut rest)?;
        let mut deposed = None;
        if let Some(mut after) = rest.strip_prefix(DEPOSED) {
            deposed = Some(take_any_name(&mut after)?);
            rest = after.strip_prefix(')')?;
        }
        *text = rest;
        Some(Self::new(Parts { is_output: mode == Mode::Output, modules, mode, kind, name, key, deposed }))
    }

    pub fn as_str(&self) -> &str {
        &self.0.1
    }

    /// The address without its deposed key.
    pub fn instance_text(&self) -> &str {
        let suffix = self.deposed().map_or(0, |key| DEPOSED.len() + spell_name(key).len() + 1);
        &self.0.1[..self.0.1.len() - suffix]
    }

    /// What a shell leaves of the address when it is not quoted.
    pub fn unquoted(&self) -> String {
        spell(&self.0.0, str::to_owned)
    }

    /// The resource block in the configuration: the address without any instance key.
    pub fn block(&self) -> String {
        if !self.instance_text().contains('[') {
            return self.instance_text().to_owned();
        }
        let modules = self.0.0.modules.iter().map(|(name, _)| (name.clone(), None)).collect();
        spell(&Parts { modules, key: None, ..self.0.0.clone() }, quote)
    }

    pub fn mode(&self) -> Mode {
        self.0.0.mode
    }

    /// A managed resource's current object: the only kind of address that can drift.
    pub fn is_managed(&self) -> bool {
        self.mode() == Mode::Managed && self.deposed().is_none()
    }

    /// The resource type.
    pub fn kind(&self) -> &str {
        &self.0.0.kind
    }

    pub fn name(&self) -> &str {
        &self.0.0.name
    }

    /// The module calls that lead to it, from the root.
    /// The start of its type, which is the provider's name by convention.
    pub fn provider(&self) -> &str {
        self.kind().split('_').next().unwrap_or_default()
    }

    pub fn modules(&self) -> &Modules {
        &self.0.0.modules
    }

    pub fn key(&self) -> Option<&Key> {
        self.0.0.key.as_ref()
    }

    /// The `for_each` keys of its modules, and its own.
    pub fn string_keys(&self) -> impl Iterator<Item = &str> {
        let keys = self.modules().iter().map(|(_, key)| key.as_ref()).chain([self.key()]);
        keys.filter_map(|key| if let Some(Key::Each(text)) = key { Some(text.as_str()) } else { None })
    }

    /// With each of those replaced.
    pub fn with_string_keys(&self, replace: impl Fn(&str) -> String) -> Self {
        let mut parts = self.0.0.clone();
        for key in parts.modules.iter_mut().map(|(_, key)| key).chain([&mut parts.key]) {
            if let Some(Key::Each(text)) = key {
                *text = replace(text);
            }
        }
        Self::new(parts)
    }

    /// Terraform does not know such an address.
    pub fn has_masked_key(&self) -> bool {
        self.string_keys().any(|key| key.starts_with(MASKED_KEY_START))
    }

    pub fn deposed(&self) -> Option<&str> {
        self.0.0.deposed.as_deref()
    }

    /// The innermost module that holds all of `addresses`, else the one resource they are instances of.
    pub fn common_parent(addresses: &[Self]) -> Option<String> {
        let first = addresses.first()?;
        let mut shared = Modules::new();
        for (depth, (name, key)) in first.0.0.modules.iter().enumerate() {
            let steps = || addresses.iter().map(|address| address.0.0.modules.get(depth));
            if !steps().all(|step| step.is_some_and(|step| step.0 == *name)) {
                break;
            }
            let same_key = steps().flatten().all(|step| step.1 == *key);
            shared.push((name.clone(), key.clone().filter(|_| same_key)));
            if !same_key {
                break;
            }
        }
        match spell_modules(&shared, quote).strip_suffix('.') {
            Some(module) => Some(module.to_owned()),
            None => Some(first.block()).filter(|block| addresses.iter().all(|address| address.block() == *block)),
        }
    }
}

/// Reads a module address such as `module.a["k"].module.b`; the root module is empty.
pub fn parse_modules(mut text: &str) -> Option<Modules> {
    take_modules(&mut text).filter(|_| text.is_empty())
}

fn take_modules(rest: &mut &str) -> Option<Modules> {
    let mut modules = Vec::new();
    while let Some(after) = rest.strip_prefix("module.") {
        *rest = after;
        modules.push((take_any_name(rest)?, take_key(rest)?));
        match rest.strip_prefix('.') {
            Some(after) => *rest = after,
            None => return rest.is_empty().then_some(modules),
        }
    }
    Some(modules)
}

fn take_any_name(rest: &mut &str) -> Option<String> {
    take_quoted(rest).or_else(|| take_name(rest).map(str::to_owned))
}

/// `None` for a malformed key, `Some(None)` for no key.
fn take_key(rest: &mut &str) -> Option<Option<Key>> {
    let Some(mut inner) = rest.strip_prefix('[') else { return Some(None) };
    let key = match take_quoted(&mut inner) {
        Some(text) => Key::Each(text),
        None => Key::Count(take_name(&mut inner)?.parse().ok()?),
    };
    *rest = inner.strip_prefix(']')?;
    Some(Some(key))
}

/// A hand-edited state can hold a name that HCL forbids; quoting keeps its address readable by `parse`.
fn spell_name(name: &str) -> String {
    if is_name(name) { name.to_owned() } else { quote(name) }
}

fn spell_key(key: Option<&Key>, quote_key: fn(&str) -> String) -> String {
    match key {
        Some(Key::Count(index)) => format!("[{index}]"),
        Some(Key::Each(text)) => format!("[{}]", quote_key(text)),
        None => String::new(),
    }
}

fn spell_modules(modules: &Modules, quote_key: fn(&str) -> String) -> String {
    let spell_one = |(name, key): &(String, Option<Key>)| {
        ["module.", &spell_name(name), &spell_key(key.as_ref(), quote_key), "."].concat()
    };
    modules.iter().map(spell_one).collect()
}

fn spell(parts: &Parts, quote_key: fn(&str) -> String) -> String {
    let reserved = parts.mode == Mode::Managed && matches!(parts.kind.as_str(), "module" | "data" | "output");
    [
        spell_modules(&parts.modules, quote_key).as_str(),
        if parts.mode == Mode::Data { "data." } else { "" },
        &if reserved { quote(&parts.kind) } else { spell_name(&parts.kind) },
        ".",
        &spell_name(&parts.name),
        &spell_key(parts.key.as_ref(), quote_key),
    ]
    .concat()
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Address {}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.0.cmp(&other.0.0) }
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

fills_as_displayed!(Address);

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("not an address"))
    }
}
