//! The members of a list.
//!
//! A list of thousands that changes by one member in each of thousands of versions does not fit in memory as thousands of
//! lists. So a long list can be *shared*: it is cut into chunks after each member whose hash has a certain ending, and
//! equal chunks are kept once. The cuts depend only on the members, so an edit gives one new chunk and leaves the rest.
//! Sharing changes nothing that a caller can see.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::iter::{Chain, FlatMap};
use std::slice;
use std::sync::Arc;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

/// On average.
const CHUNK_MEMBERS: u64 = 32;
const SHORTEST_SHARED: usize = 128;

type Chunk<T> = Arc<[T]>;

#[derive(Clone)]
pub struct ChunkedList<T>(Storage<T>);

#[derive(Clone)]
enum Storage<T> {
    Own(Vec<T>),
    Shared(Arc<[Chunk<T>]>),
}

pub type ListMembers<'a, T> = Chain<
    slice::Iter<'a, T>,
    FlatMap<slice::Iter<'a, Chunk<T>>, slice::Iter<'a, T>, fn(&'a Chunk<T>) -> slice::Iter<'a, T>>,
>;

impl<T> ChunkedList<T> {
    pub const fn new() -> Self {
        Self(Storage::Own(Vec::new()))
    }

    /// One of the two is empty.
    fn parts(&self) -> (&[T], &[Chunk<T>]) {
        match &self.0 {
            Storage::Own(members) => (members, &[]),
            Storage::Shared(chunks) => (&[], chunks),
        }
    }

    pub fn iter<'a>(&'a self) -> ListMembers<'a, T> {
        let (own, chunks) = self.parts();
        let members_of: fn(&'a Chunk<T>) -> slice::Iter<'a, T> = |chunk| chunk.iter();
        own.iter().chain(chunks.iter().flat_map(members_of))
    }

    pub fn len(&self) -> usize {
        let (own, chunks) = self.parts();
        own.len() + chunks.iter().map(|chunk| chunk.len()).sum::<usize>()
    }

    pub fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    pub fn first(&self) -> Option<&T> {
        self.get(0)
    }

    /// Its member, if it has exactly one.
    pub fn only(&self) -> Option<&T> {
        self.first().filter(|_| self.get(1).is_none())
    }

    /// For reaching many members by their index.
    pub fn members(&self) -> Vec<&T> {
        self.iter().collect()
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        match &self.0 {
            Storage::Own(members) => members.get(index),
            Storage::Shared(_) => self.iter().nth(index),
        }
    }

    /// The members of each list, without whole chunks that both have. What one has more than the other is all there.
    pub fn without_common_chunks<'a>(&'a self, other: &'a Self) -> [Vec<&'a T>; 2] {
        [self.outside_chunks_of(other), other.outside_chunks_of(self)]
    }

    fn outside_chunks_of(&self, other: &Self) -> Vec<&T> {
        let mut spare = HashMap::<*const [T], usize>::default();
        for chunk in other.parts().1 {
            *spare.entry(Arc::as_ptr(chunk)).or_default() += 1;
        }
        let (own, chunks) = self.parts();
        let mut members: Vec<&T> = own.iter().collect();
        for chunk in chunks {
            match spare.get_mut(&Arc::as_ptr(chunk)) {
                Some(count) if *count > 0 => *count -= 1,
                _ => members.extend(chunk.iter()),
            }
        }
        members
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.0, Storage::Shared(_))
    }
}

impl<T: PartialEq> ChunkedList<T> {
    pub fn contains(&self, wanted: &T) -> bool {
        self.iter().any(|member| member == wanted)
    }
}

impl<T: Clone> ChunkedList<T> {
    pub fn to_vec(&self) -> Vec<T> {
        self.iter().cloned().collect()
    }

    /// A shared list stops being one.
    pub fn to_mut(&mut self) -> &mut Vec<T> {
        if self.is_shared() {
            self.0 = Storage::Own(self.to_vec());
        }
        match &mut self.0 {
            Storage::Own(members) => members,
            Storage::Shared(_) => unreachable!("it was just copied"),
        }
    }

    pub fn into_vec(mut self) -> Vec<T> {
        std::mem::take(self.to_mut())
    }
}

impl<T: Clone + Eq + Hash> ChunkedList<T> {
    /// Does nothing to a short list.
    pub fn share(&mut self, pool: &RefCell<ChunkPool<T>>) {
        if self.is_shared() || self.len() < SHORTEST_SHARED {
            return;
        }
        let mut pool = pool.borrow_mut();
        let cutter = FixedState::default();
        let members = std::mem::take(self.to_mut());
        let pieces = members.split_inclusive(|member| cutter.hash_one(member).is_multiple_of(CHUNK_MEMBERS));
        self.0 = Storage::Shared(pieces.map(|piece| pool.chunk_of(piece)).collect());
    }
}

/// The chunks that shared lists are made of.
pub struct ChunkPool<T> {
    chunks: HashSet<Chunk<T>>,
    /// How many were in use when the unused ones were last dropped.
    in_use: usize,
}

impl<T> Default for ChunkPool<T> {
    fn default() -> Self {
        Self { chunks: HashSet::default(), in_use: 0 }
    }
}

impl<T: Clone + Eq + Hash> ChunkPool<T> {
    fn chunk_of(&mut self, members: &[T]) -> Chunk<T> {
        if let Some(known) = self.chunks.get(members) {
            return known.clone();
        }
        if self.chunks.len() > 2 * self.in_use {
            self.chunks.retain(|chunk| Arc::strong_count(chunk) > 1);
            self.in_use = self.chunks.len();
        }
        let chunk = Chunk::from(members);
        self.chunks.insert(chunk.clone());
        chunk
    }
}

impl<T> Default for ChunkedList<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<Vec<T>> for ChunkedList<T> {
    fn from(members: Vec<T>) -> Self {
        Self(Storage::Own(members))
    }
}

impl<T> FromIterator<T> for ChunkedList<T> {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        Vec::from_iter(members).into()
    }
}

impl<'a, T> IntoIterator for &'a ChunkedList<T> {
    type Item = &'a T;
    type IntoIter = ListMembers<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Eq> PartialEq for ChunkedList<T> {
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Storage::Own(a), Storage::Own(b)) => a == b,
            (Storage::Shared(a), Storage::Shared(b)) if a.iter().map(Arc::as_ptr).eq(b.iter().map(Arc::as_ptr)) => true,
            _ => self.iter().eq(other),
        }
    }
}

impl<T: Eq> Eq for ChunkedList<T> {}

impl<T: Ord> PartialOrd for ChunkedList<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Ord> Ord for ChunkedList<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other)
    }
}

impl<T: Hash> Hash for ChunkedList<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_usize(self.len());
        self.iter().for_each(|member| member.hash(hasher));
    }
}

impl<T: fmt::Debug> fmt::Debug for ChunkedList<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::*;
    use crate::terraform::testing::check;

    fn shared(members: &[u16], pool: &RefCell<ChunkPool<u16>>) -> ChunkedList<u16> {
        let mut list = ChunkedList::from(members.to_vec());
        list.share(pool);
        list
    }

    /// How many more of each member the first has than the second.
    fn surplus<'a>(first: impl IntoIterator<Item = &'a u16>, second: impl IntoIterator<Item = &'a u16>) -> Vec<i32> {
        let mut counts = vec![0; 300];
        first.into_iter().for_each(|member| counts[usize::from(*member)] += 1);
        second.into_iter().for_each(|member| counts[usize::from(*member)] -= 1);
        counts
    }

    #[test]
    fn sharing_changes_nothing_that_can_be_seen() {
        check((vec(0..300u16, 1..600), 0..600usize, 0..300u16), |(members, place, new)| {
            let pool = RefCell::default();
            let mut edited = members.clone();
            edited[place % members.len()] = new;
            let (before, after) = (shared(&members, &pool), shared(&edited, &pool));
            let hasher = FixedState::default();

            assert_eq!(&before.to_vec(), &members);
            assert_eq!((before.len(), before.get(place)), (members.len(), members.get(place)));
            assert_eq!((before == after, before.cmp(&after)), (members == edited, members.cmp(&edited)));
            assert_eq!(hasher.hash_one(&before), hasher.hash_one(ChunkedList::from(members.clone())));
            let [only_before, only_after] = before.without_common_chunks(&after);
            assert_eq!(surplus(only_before, only_after), surplus(&members, &edited));
        });
    }

    #[test]
    fn an_edit_to_a_long_list_costs_few_chunks_and_unused_ones_are_dropped() {
        let (pool, mut members) = (RefCell::default(), Vec::from_iter(0..5000));
        let first = shared(&members, &pool);
        let chunks_of_one = pool.borrow().chunks.len();
        members.remove(2500);
        let second = shared(&members, &pool);
        assert!(pool.borrow().chunks.len() <= chunks_of_one + 1);

        drop((first, second));
        for round in 1..10 {
            shared(&Vec::from_iter(round * 5000..(round + 1) * 5000), &pool);
        }
        assert!(pool.borrow().chunks.len() < 4 * chunks_of_one);
    }
}
