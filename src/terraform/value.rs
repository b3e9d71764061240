//! One attribute value, with numbers kept as text and secrets as fingerprints.

use std::borrow::Cow;
use std::cell::RefCell;

use compact_str::CompactString;

use super::list::{self, ChunkPool};
use super::map::Entries;
use super::{Map, Path, PathStep};

pub type List = list::ChunkedList<Value>;

/// A keyed digest that stands in for a value. It is never printed.
pub type Fingerprint = [u8; 16];

/// What is printed in place of a secret.
pub const HIDDEN: &str = "(sensitive)";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    /// Terraform writes numbers of any size, so the digits stay as they are.
    Number(CompactString),
    String(CompactString),
    /// A list, set or tuple: only the provider's schema tells them apart.
    List(List),
    Map(Map),
    Secret(Fingerprint),
    /// A string of JSON with a secret inside: the whole string's fingerprint, and the masked document.
    Document(Fingerprint, Box<Value>),
    /// Any other string with a secret inside: the whole string's fingerprint, and its strings and secrets in turn.
    Text(Fingerprint, Vec<Value>),
}

impl Value {
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// A string as it is printed, with a placeholder for each secret in it.
    pub fn readable_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(_, parts) => Some(parts.iter().map(|part| part.as_str().unwrap_or(HIDDEN)).collect()),
            _ => self.as_str().map(Cow::Borrowed),
        }
    }

    /// The fingerprint of a value that is masked, in whole or in part, and is no list or map.
    pub fn mask(&self) -> Option<Fingerprint> {
        match self {
            Self::Secret(whole) | Self::Document(whole, _) | Self::Text(whole, _) => Some(*whole),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        match self {
            Self::Map(map) => map.get(key),
            _ => None,
        }
    }

    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    /// The members of a list; nothing for any other value.
    pub fn items(&self) -> &List {
        static NONE: List = List::new();
        match self {
            Self::List(items) => items,
            _ => &NONE,
        }
    }

    /// The members of the list under `key`.
    pub fn items_of(&self, key: &str) -> &List {
        self.get(key).unwrap_or(&Self::Null).items()
    }

    /// The members of a list, or else the value itself: a request that was XML has a list of one as that one element.
    pub fn elements(&self) -> Vec<&Self> {
        match self {
            Self::List(items) => items.members(),
            single => vec![single],
        }
    }

    pub fn list_of(member: Self) -> Self {
        Self::List(vec![member].into())
    }

    /// Lets its long lists share memory with others like them. Do this to a value that is kept beside many of its kind.
    pub fn share_lists(&mut self) {
        thread_local!(static POOL: RefCell<ChunkPool<Value>> = RefCell::default());
        match self {
            Self::List(items) if !items.is_shared() => {
                items.to_mut().iter_mut().for_each(Self::share_lists);
                POOL.with(|pool| items.share(pool));
            }
            Self::Map(map) => map.values_mut().for_each(Self::share_lists),
            _ => {}
        }
    }

    /// The entries of a map; nothing for any other value.
    pub fn entries(&self) -> Entries<'_> {
        match self {
            Self::Map(map) => map.iter(),
            _ => Entries::default(),
        }
    }

    /// A string, number or boolean without its type.
    pub fn scalar_text(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Number(text) => Some(text),
            Self::Bool(flag) => Some(if *flag { "true" } else { "false" }),
            _ => None,
        }
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Map(_))
    }

    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
            _ => false,
        }
    }

    /// Empty, false or 0: what providers write for an attribute that nobody set.
    pub fn is_zero(&self) -> bool {
        self.is_empty() || matches!(self.scalar_text(), Some("false" | "0"))
    }

    /// Zero, or a map or list of blocks with nothing but zeros in it.
    pub fn is_unset(&self) -> bool {
        match self {
            Self::Map(map) => map.values().all(Self::is_unset),
            Self::List(items) => items.iter().all(|item| item.is_container() && item.is_unset()),
            scalar => scalar.is_zero(),
        }
    }

    /// The object or array that a string holds as JSON.
    pub fn document(&self) -> Option<Cow<'_, Self>> {
        match self {
            Self::Document(_, document) => Some(Cow::Borrowed(document)),
            Self::String(text) if text.trim_start().starts_with(['{', '[']) => {
                serde_json::from_str(text).ok().map(Cow::Owned)
            }
            _ => None,
        }
    }

    /// What lies at `steps`, also inside a string of JSON. Whatever is below a secret is that secret.
    pub fn at(&self, steps: &[PathStep]) -> Option<Self> {
        let Some((step, rest)) = steps.split_first() else { return Some(self.clone()) };
        match (self, step) {
            (Self::Map(map), PathStep::Key(key)) => map.get(key)?.at(rest),
            (Self::Map(map), PathStep::Index(index)) => map.get(&index.to_string())?.at(rest),
            (Self::List(items), PathStep::Index(index)) => items.get(*index)?.at(rest),
            (Self::Secret(_), _) => Some(self.clone()),
            _ => self.document()?.at(steps),
        }
    }

    /// Every attribute below this value. A list of scalars is one attribute, and so is an empty container.
    pub fn leaves(&self) -> Vec<(Path, &Self)> {
        fn collect<'a>(value: &'a Value, path: Path, out: &mut Vec<(Path, &'a Value)>) {
            match value {
                Value::Map(map) if !map.is_empty() => map.iter().for_each(|(k, v)| collect(v, path.key(k), out)),
                Value::List(items) if items.iter().any(Value::is_container) => {
                    items.iter().enumerate().for_each(|(index, item)| collect(item, path.index(index), out));
                }
                _ => out.push((path, value)),
            }
        }
        let mut out = Vec::new();
        collect(self, Path::default(), &mut out);
        out
    }

    /// The text of every scalar below this value.
    pub fn scalars(&self) -> Vec<&str> {
        match self {
            Self::List(items) => items.iter().flat_map(Self::scalars).collect(),
            Self::Map(map) => map.values().flat_map(Self::scalars).collect(),
            _ => self.scalar_text().into_iter().collect(),
        }
    }

    pub fn holds_secret(&self) -> bool {
        match self {
            Self::Secret(_) | Self::Document(..) | Self::Text(..) => true,
            Self::List(items) => items.iter().any(Self::holds_secret),
            Self::Map(map) => map.values().any(Self::holds_secret),
            _ => false,
        }
    }

    /// Whether any part of it is what CloudTrail or a CI system writes in place of a value that it hides.
    pub fn holds_placeholder(&self) -> bool {
        let is_placeholder = |text: &&str| {
            text.contains("***")
                || text.starts_with("HIDDEN_")
                || matches!(*text, "<sensitiveDataRemoved>" | "(sensitive value)" | "(sensitive)")
        };
        self.scalars().iter().any(is_placeholder)
    }

    /// Where the secrets are, given that this value lies at `base`.
    pub fn secret_paths(&self, base: &Path) -> Vec<Path> {
        match self {
            _ if !self.holds_secret() => Vec::new(),
            Self::Document(_, document) => document.secret_paths(base),
            Self::List(items) => items.iter().enumerate().flat_map(|(i, v)| v.secret_paths(&base.index(i))).collect(),
            Self::Map(map) => map.iter().flat_map(|(key, value)| value.secret_paths(&base.key(key))).collect(),
            _ => vec![base.clone()],
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

/// One line for people: JSON with room to breathe, and `(sensitive)` for a secret.
impl std::fmt::Display for Value {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let quoted = |text: &str| serde_json::to_string(text).unwrap_or_default();
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => write!(f, "{flag}"),
            Self::Number(digits) => f.write_str(digits),
            Self::String(text) => f.write_str(&quoted(text)),
            Self::Secret(_) => f.write_str(HIDDEN),
            Self::Text(..) => f.write_str(&quoted(&self.readable_text().unwrap_or_default())),
            Self::Document(_, document) => write!(f, "jsonencode({document})"),
            Self::List(items) => write!(f, "[{}]", items.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
            Self::Map(map) => {
                let entries: Vec<_> = map.iter().map(|(key, value)| format!("{}: {value}", quoted(key))).collect();
                write!(f, "{{{}}}", entries.join(", "))
            }
        }
    }
}
