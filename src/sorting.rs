//! Stable sorting, compiled once.
//!
//! The standard library compiles its sort anew for each closure, which was a seventh of this crate's code. Here one
//! function sorts the positions, and the items then move to their places. `clippy.toml` refuses the standard methods.

use std::cmp::Ordering;

pub trait Sorting<T> {
    fn order_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    /// For a key that takes work to make: it is made once for each item.
    fn order_by_cached_key<K: Ord>(&mut self, key_of: impl FnMut(&T) -> K);

    fn order_by_key<K: Ord>(&mut self, mut key_of: impl FnMut(&T) -> K) {
        self.order_by(|a, b| key_of(a).cmp(&key_of(b)));
    }

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> Sorting<T> for [T] {
    fn order_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        let sources = sorted_positions(self.len(), &mut |a, b| compare(&self[a], &self[b]));
        rearrange(sources, &mut |a, b| self.swap(a, b));
    }

    fn order_by_cached_key<K: Ord>(&mut self, key_of: impl FnMut(&T) -> K) {
        if self.len() < 2 {
            return;
        }
        let keys: Vec<K> = self.iter().map(key_of).collect();
        let sources = sorted_positions(keys.len(), &mut |a, b| keys[a].cmp(&keys[b]));
        rearrange(sources, &mut |a, b| self.swap(a, b));
    }
}

/// For each place, the position of the item that belongs there. It is empty if the items are in order already.
#[expect(clippy::disallowed_methods)]
fn sorted_positions(count: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..count).all(|position| compare(position - 1, position).is_le()) {
        return Vec::new();
    }
    let mut positions: Vec<usize> = (0..count).collect();
    positions.sort_by(|a, b| compare(*a, *b));
    positions
}

/// The moves form cycles. Each swap along a cycle fills one place, which is then marked as its own source.
fn rearrange(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut sources[place], place);
            if source == start {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[expect(clippy::disallowed_methods)]
    fn the_order_is_that_of_a_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in (0..60).flat_map(|count| [count; 5]) {
            let items: Vec<(u8, usize)> = (0..count).map(|position| (random.u8(..8), position)).collect();
            let (mut expected, mut by_key, mut by_cached_key) = (items.clone(), items.clone(), items);
            expected.sort_by_key(|item| item.0);
            by_key.order_by_key(|item| item.0);
            by_cached_key.order_by_cached_key(|item| item.0);
            assert_eq!((&by_key, &by_cached_key), (&expected, &expected));
        }
    }
}
