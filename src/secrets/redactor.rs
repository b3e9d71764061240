//! What is known about one state's secrets, and the only way to make content fit for the store.

use std::ops::{Deref, Range};

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::known::{KnownSecret, KnownSecrets};
use super::schema::Declared;
use super::walk::{Named, Walk};
use super::{FingerprintKey, Rules, shapes};
use crate::terraform::{Address, Instance, Path, Value};

/// Content that has been through a [`Redactor`]. The store accepts nothing else.
pub struct Redacted<T>(T);

impl<T> Redacted<T> {
    pub fn into_inner(self) -> T {
        self.0
    }
}

impl<T> Deref for Redacted<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// Evidence says which of its parts can hold secrets by masking them.
pub trait Redact {
    fn mask_with(&mut self, redactor: &Redactor);
}

/// What is known about secrets, in a form that is safe to store.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Knowledge {
    /// A resource block, and a path that was marked sensitive in it.
    pub marks: Vec<(String, Path)>,
    pub values: Vec<KnownSecret>,
}

impl Knowledge {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty() && self.values.is_empty()
    }
}

pub struct Redactor {
    pub(super) key: FingerprintKey,
    pub(super) rules: Rules,
    marks: HashMap<String, Vec<Path>>,
    pub(super) known: KnownSecrets,
    learned: Knowledge,
}

impl Redactor {
    pub fn new(key: FingerprintKey, rules: Rules, knowledge: Knowledge) -> Self {
        let known = KnownSecrets::new(key.clone());
        let mut redactor = Self { key, rules, marks: HashMap::default(), known, learned: Knowledge::default() };
        redactor.absorb(knowledge);
        redactor.take_learned();
        redactor
    }

    /// A redactor with the same key and rules that knows nothing yet.
    pub fn blank(&self) -> Self {
        Self::new(self.key.clone(), self.rules.clone(), Knowledge::default())
    }

    pub fn absorb(&mut self, knowledge: Knowledge) {
        for (block, path) in knowledge.marks {
            let paths = self.marks.entry(block.clone()).or_default();
            if !paths.contains(&path) {
                paths.push(path.clone());
                self.learned.marks.push((block, path));
            }
        }
        self.learned.values.extend(knowledge.values.into_iter().filter(|value| self.known.insert(*value)));
    }

    /// What has been learned since this was last asked.
    pub fn take_learned(&mut self) -> Knowledge {
        std::mem::take(&mut self.learned)
    }

    /// Masks `attributes`, and remembers its marks and secrets so that their copies are found.
    pub fn learn(&mut self, address: &Address, attributes: &mut Value, marks: &[Path]) {
        let marks = marks.iter().map(|path| (address.block(), path.clone())).collect();
        self.absorb(Knowledge { marks, values: Vec::new() });
        let mut walk = self.walk(Some(address), &Path::default());
        walk.visit(attributes, Named::No);
        self.remember(walk.found);
    }

    /// Remembers the secrets in a plan's variable or output, which belongs to no resource.
    pub fn learn_variable(&mut self, name: &str, value: &Value, sensitive: bool) {
        let mut walk = self.walk(None, &Path::default().key(name));
        if sensitive {
            walk.remember(value, true);
        } else {
            walk.visit(&mut value.clone(), Named::No);
        }
        self.remember(walk.found);
    }

    fn remember(&mut self, secrets: Vec<String>) {
        let values = secrets.iter().flat_map(|secret| self.known.traces_of(secret)).collect();
        self.absorb(Knowledge { marks: Vec::new(), values });
    }

    /// Masks a value that lies at `path`.
    pub fn mask(&self, address: Option<&Address>, path: &Path, value: &mut Value) {
        self.walk(address, path).visit(value, Named::No);
    }

    pub fn instance(&self, address: &Address, mut instance: Instance) -> Redacted<Instance> {
        self.mask(Some(address), &Path::default(), &mut instance.attributes);
        Redacted(instance)
    }

    pub fn evidence<T: Redact>(&self, mut evidence: T) -> Redacted<T> {
        evidence.mask_with(self);
        Redacted(evidence)
    }

    /// Replaces the secrets in a message, keeping the words around them.
    pub fn mask_text(&self, text: &mut String) {
        let bytes = text.as_bytes();
        let mut ranges: Vec<Range<usize>> = self.known.find(bytes).chain(shapes::find(bytes)).collect();
        if ranges.is_empty() {
            return;
        }
        ranges.sort_by_key(|range| range.start);
        let (mut out, mut copied) = (Vec::new(), 0);
        for range in ranges {
            if range.start >= copied {
                out.extend_from_slice(&bytes[copied..range.start]);
                out.extend_from_slice(b"(sensitive)");
            }
            copied = copied.max(range.end);
        }
        out.extend_from_slice(&bytes[copied..]);
        *text = String::from_utf8_lossy(&out).into_owned();
    }

    fn walk<'a>(&'a self, address: Option<&'a Address>, path: &Path) -> Walk<'a> {
        let marks = address.filter(|_| !self.marks.is_empty()).and_then(|address| self.marks.get(&address.block()));
        Walk {
            redactor: self,
            address,
            marks: marks.map_or(&[], Vec::as_slice),
            declared: address.map(Declared::of).unwrap_or_default(),
            path: path.clone(),
            found: Vec::new(),
            masked: 0,
        }
    }
}
