//! Sorts calls by the resources that they may be about, so that each is matched with only a few.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::identity::{identifying_names, masked_names, short_name};
use super::scope::{Home, Scope};
use super::table::event_source_of;
use crate::diff::Differ;
use crate::evidence::Event;
use crate::terraform::{Fingerprint, Value};

/// `K` stands for one resource.
pub struct NameIndex<'a, K> {
    differ: Differ<'a>,
    /// The fingerprint of every word by which a call can name a resource.
    by_fingerprint: BTreeMap<Fingerprint, BTreeSet<K>>,
    has_masked_names: bool,
    by_short_name: HashMap<String, BTreeSet<K>>,
    scopes: BTreeSet<Scope>,
}

impl<'a, K: Clone + Ord> NameIndex<'a, K> {
    pub fn new(differ: Differ<'a>) -> Self {
        Self {
            differ,
            by_fingerprint: BTreeMap::new(),
            has_masked_names: false,
            by_short_name: HashMap::default(),
            scopes: BTreeSet::new(),
        }
    }

    /// Notes the names that a resource of the type `kind` has in these attributes.
    pub fn learn(&mut self, resource: &K, kind: &str, attributes: &Value) {
        self.scopes.insert(Scope::of(attributes));
        let mut names = identifying_names(kind, attributes);
        names.extend(event_source_of(kind).map(Event::refusals_by));
        for name in names {
            self.by_short_name.entry(short_name(&name)).or_default().insert(resource.clone());
            let fingerprint = self.differ.fingerprint(&Value::String(name));
            self.by_fingerprint.entry(fingerprint).or_default().insert(resource.clone());
        }
        for fingerprint in masked_names(kind, attributes) {
            self.by_fingerprint.entry(fingerprint).or_default().insert(resource.clone());
            self.has_masked_names = true;
        }
    }

    /// What to ask an audit log for.
    pub fn names(&self) -> Vec<Fingerprint> {
        self.by_fingerprint.keys().copied().collect()
    }

    pub fn home(&self) -> Home {
        Home::new(self.scopes.iter().cloned())
    }

    /// The resources that a call may be about.
    pub fn named_by(&self, event: &Event) -> BTreeSet<K> {
        let mut named = BTreeSet::new();
        for name in event.names() {
            if let Some(text) = name.as_str() {
                named.extend(self.by_short_name.get(&short_name(text)).into_iter().flatten().cloned());
            }
            if self.has_masked_names || name.mask().is_some() {
                let fingerprint = self.differ.fingerprint(&name);
                named.extend(self.by_fingerprint.get(&fingerprint).into_iter().flatten().cloned());
            }
        }
        named
    }
}
