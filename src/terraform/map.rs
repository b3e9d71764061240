//! The entries of an object or a map, in the order of their keys.
//!
//! A history is millions of small maps that are read once and seldom changed. A sorted list with its short keys in place
//! takes one allocation for each, where a tree takes one for each key too.

use compact_str::CompactString;

use super::Value;
use crate::sorting::Sorting;

pub type MapKey = CompactString;

/// Up to this many entries, comparing lengths finds a key sooner than halving does.
const SHORT: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Map(Vec<(MapKey, Value)>);

impl Map {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn of_one(key: &str, value: Value) -> Self {
        Self(vec![(key.into(), value)])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Where the key is, or else where it belongs.
    fn place_for(&self, key: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(own, _)| own.as_str().cmp(key))
    }

    fn place_of(&self, key: &str) -> Option<usize> {
        if self.0.len() <= SHORT {
            return self.0.iter().position(|(own, _)| own.len() == key.len() && own == key);
        }
        self.place_for(key).ok()
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.place_of(key).is_some()
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.place_of(key).map(|place| &self.0[place].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.place_of(key).map(|place| &mut self.0[place].1)
    }

    /// The key's value, which is `initial` if it had none.
    pub fn get_or_insert(&mut self, key: &str, initial: Value) -> &mut Value {
        let place = self.place_for(key).unwrap_or_else(|place| {
            self.0.insert(place, (key.into(), initial));
            place
        });
        &mut self.0[place].1
    }

    /// Moves all the entries after it. To add many keys in an unknown order, collect them or call `extend` once.
    pub fn insert(&mut self, key: &str, value: Value) {
        *self.get_or_insert(key, Value::Null) = value;
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.place_of(key).map(|place| self.0.remove(place).1)
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(&MapKey, &mut Value) -> bool) {
        self.0.retain_mut(|(key, value)| is_kept(key, value));
    }

    pub fn iter(&self) -> Entries<'_> {
        Entries(self.0.iter())
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&MapKey, &mut Value)> {
        self.0.iter_mut().map(|(key, value)| (&*key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &MapKey> + Clone {
        self.0.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        self.0.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.0.iter_mut().map(|(_, value)| value)
    }
}

/// Of the entries with one key, the last counts.
impl From<Vec<(MapKey, Value)>> for Map {
    fn from(mut entries: Vec<(MapKey, Value)>) -> Self {
        if !entries.is_sorted_by(|earlier, later| earlier.0 < later.0) {
            entries.reverse();
            entries.order_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Self(entries)
    }
}

impl FromIterator<(MapKey, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (MapKey, Value)>>(entries: I) -> Self {
        Vec::from_iter(entries).into()
    }
}

impl Extend<(MapKey, Value)> for Map {
    fn extend<I: IntoIterator<Item = (MapKey, Value)>>(&mut self, entries: I) {
        self.0.extend(entries);
        *self = std::mem::take(&mut self.0).into();
    }
}

impl IntoIterator for Map {
    type Item = (MapKey, Value);
    type IntoIter = std::vec::IntoIter<(MapKey, Value)>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

#[derive(Clone, Default)]
pub struct Entries<'a>(std::slice::Iter<'a, (MapKey, Value)>);

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a MapKey, &'a Value);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, value)| (key, value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a MapKey, &'a Value);
    type IntoIter = Entries<'a>;

    fn into_iter(self) -> Entries<'a> {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_behaves_as_a_tree_does_at_any_size() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in 0..4 * SHORT {
            let mut entry =
                || (MapKey::from(random.usize(..=size).to_string()), Value::Number(random.u8(..).to_string().into()));
            let entries: Vec<(MapKey, Value)> = (0..size).map(|_| entry()).collect();
            let (mut map, mut tree) = (Map::from(entries.clone()), BTreeMap::from_iter(entries));
            for _ in 0..5 {
                let (added, more, (removed, _)) = (entry(), [entry(), entry()], entry());
                map.insert(&added.0, added.1.clone());
                tree.insert(added.0, added.1);
                map.extend(more.clone());
                tree.extend(more);
                assert_eq!(map.remove(&removed), tree.remove(&removed));
                assert!(map.iter().eq(&tree));
                assert!(tree.iter().all(|(key, value)| map.get(key) == Some(value)));
            }
        }
    }
}
