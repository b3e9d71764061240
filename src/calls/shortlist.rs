//! Narrows a crowd of resources that share a name, as a thousand rules share their group's id, to those that a call can fit.
//!
//! A row's identity has several parts, and a call must give the resource's value for each. So each resource is filed under the
//! one part in which it has the fewest equals, and a call is compared only with those that are filed under a value of its own.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::identity::{given_keys, own_keys};
use super::meaning::{applies, choices, identity_of};
use super::row::Row;
use crate::evidence::Event;
use crate::terraform::Value;

/// Visits the attributes that a resource has had, or was planned with.
pub type Forms<'a, K> = &'a dyn Fn(&K, &mut dyn FnMut(&Value));

/// For one row and one type.
pub(super) struct Shortlist<K> {
    /// For each part of the identity.
    by_value: Vec<HashMap<String, BTreeSet<K>>>,
    /// Those that no part tells apart.
    unfiled: BTreeSet<K>,
}

impl<K: Clone + Ord> Shortlist<K> {
    pub fn new(row: &Row, kind: &str, resources: &BTreeSet<K>, forms: Forms<K>) -> Self {
        let parts = identity_of(row, kind).map_or(&[][..], |identity| &identity.0);
        let (mut all, mut equals) = (Vec::new(), HashMap::<(usize, String), usize>::default());
        for resource in resources {
            forms(resource, &mut |held| {
                let keys = Vec::from_iter(parts.iter().map(|(attributes, _)| own_keys(kind, attributes, held)));
                for (part, own) in keys.iter().enumerate() {
                    own.iter().flatten().for_each(|key| *equals.entry((part, key.clone())).or_default() += 1);
                }
                all.push((resource, keys));
            });
        }
        let mut shortlist = Self { by_value: vec![HashMap::default(); parts.len()], unfiled: BTreeSet::new() };
        for (resource, keys) in all {
            let usable = keys.into_iter().enumerate().filter_map(|(part, own)| Some((part, own?)));
            let crowd = |(part, own): &(usize, Vec<String>)| -> usize {
                own.iter().map(|key| equals[&(*part, key.clone())]).sum()
            };
            let Some((part, own)) = usable.min_by_key(crowd) else {
                shortlist.unfiled.insert(resource.clone());
                continue;
            };
            for key in own {
                shortlist.by_value[part].entry(key).or_default().insert(resource.clone());
            }
        }
        shortlist
    }

    /// `None` if the call has a value that cannot be looked up.
    pub fn for_call(&self, row: &Row, kind: &str, event: &Event) -> Option<BTreeSet<K>> {
        let (parts, mut found) = (&identity_of(row, kind)?.0, BTreeSet::new());
        for parameters in choices(row, event).into_iter().filter(|parameters| applies(row, parameters)) {
            found.extend(self.unfiled.iter().cloned());
            for ((_, parameter), filed) in parts.iter().zip(&self.by_value).filter(|(_, filed)| !filed.is_empty()) {
                for key in given_keys(&parameters, parameter)? {
                    found.extend(filed.get(&key).into_iter().flatten().cloned());
                }
            }
        }
        Some(found)
    }
}
