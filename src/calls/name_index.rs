//! Sorts calls by the resources that they may be about, so that each is matched with only a few.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::identity::{identifying_names, masked_names, short_name};
use super::row::Row;
use super::scope::{Home, Scope};
use super::shortlist::{Forms, Shortlist};
use super::table::{TABLE, event_source_of, is_in_table};
use super::table_file::Tier;
use crate::diff::Differ;
use crate::evidence::Event;
use crate::terraform::{Fingerprint, Value};

/// Up to this many resources with one name are simply all compared with a call.
const CROWD: usize = 8;

/// `K` stands for one resource.
pub struct NameIndex<'a, K> {
    differ: Differ<'a>,
    /// The fingerprint of every word by which a call can name a resource.
    by_fingerprint: BTreeMap<Fingerprint, BTreeSet<K>>,
    /// Of the names that are masked in the state.
    by_mask: HashMap<Fingerprint, BTreeSet<K>>,
    /// And then by the type.
    by_short_name: HashMap<String, BTreeMap<String, BTreeSet<K>>>,
    by_type: HashMap<String, BTreeSet<K>>,
    shortlists: RefCell<HashMap<(*const Row, String), Shortlist<K>>>,
    scopes: BTreeSet<Scope>,
}

impl<'a, K: Clone + Ord> NameIndex<'a, K> {
    pub fn new(differ: Differ<'a>) -> Self {
        Self {
            differ,
            by_fingerprint: BTreeMap::new(),
            by_mask: HashMap::default(),
            by_short_name: HashMap::default(),
            by_type: HashMap::default(),
            shortlists: RefCell::default(),
            scopes: BTreeSet::new(),
        }
    }

    /// Notes the names that a resource of the type `kind` has in these attributes.
    pub fn learn(&mut self, resource: &K, kind: &str, attributes: &Value) {
        self.scopes.insert(Scope::of(attributes));
        self.by_type.entry(kind.to_owned()).or_default().insert(resource.clone());
        let mut names = identifying_names(kind, attributes);
        names.extend(event_source_of(kind).map(Event::refusals_by));
        for name in names {
            let namesakes = self.by_short_name.entry(short_name(&name)).or_default();
            namesakes.entry(kind.to_owned()).or_default().insert(resource.clone());
            let fingerprint = self.differ.fingerprint(&Value::from(name));
            self.by_fingerprint.entry(fingerprint).or_default().insert(resource.clone());
        }
        for fingerprint in masked_names(kind, attributes) {
            self.by_fingerprint.entry(fingerprint).or_default().insert(resource.clone());
            self.by_mask.entry(fingerprint).or_default().insert(resource.clone());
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
    pub fn named_by(&self, event: &Event, forms: Forms<K>) -> BTreeSet<K> {
        let mut named = BTreeSet::new();
        for name in event.names() {
            if let Some(text) = name.as_str() {
                for (kind, namesakes) in self.by_short_name.get(&short_name(text)).into_iter().flatten() {
                    match (namesakes.len() > CROWD).then(|| self.shortlist(event, kind, forms)).flatten() {
                        Some(few) => named.extend(few.into_iter().filter(|one| namesakes.contains(one))),
                        None => named.extend(namesakes.iter().cloned()),
                    }
                }
            }
            if let Some(fingerprint) = name.mask() {
                named.extend(self.by_fingerprint.get(&fingerprint).into_iter().flatten().cloned());
            } else if !self.by_mask.is_empty() {
                named.extend(self.by_mask.get(&self.differ.fingerprint(&name)).into_iter().flatten().cloned());
            }
        }
        named
    }

    /// The resources of a type that can fit the call. `None` if that takes more than the written rows to say.
    fn shortlist(&self, event: &Event, kind: &str, forms: Forms<K>) -> Option<BTreeSet<K>> {
        let rows = TABLE.rows_between(event, kind, Tier::Written);
        let may_be_derived = rows.is_empty() && !TABLE.rows_between(event, kind, Tier::Derived).is_empty();
        if event.is_bare_refusal() || may_be_derived || !is_in_table(event) {
            return None;
        }
        let (mut shortlists, mut found) = (self.shortlists.borrow_mut(), BTreeSet::new());
        for row in rows {
            let entry = shortlists.entry((row, kind.to_owned()));
            let shortlist = entry.or_insert_with(|| Shortlist::new(row, kind, &self.by_type[kind], forms));
            found.append(&mut shortlist.for_call(row, kind, event)?);
        }
        Some(found)
    }
}
