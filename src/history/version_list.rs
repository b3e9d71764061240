//! A state's versions. A question about a day or a few rows reads only those that it looks at.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::{Deref, Index};
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use crate::sorting::Sorting;
use crate::store::{Position, Store, Version};
use crate::time::{Period, Time};

/// Once this share of them has been read one by one, it is quicker to read all.
const SHARE_READ_SINGLY: usize = 4;

/// Holds the first error in reading a version late, where none can be returned. That version then seems unreadable, so
/// whoever asks for late reading must check this before using an answer.
#[derive(Clone, Default)]
pub struct LateFailure(Rc<RefCell<Option<anyhow::Error>>>);

impl LateFailure {
    pub fn check(&self) -> Result<()> {
        self.0.take().map_or(Ok(()), Err)
    }

    fn or_else<T>(&self, outcome: Result<T>, stand_in: impl FnOnce() -> T) -> T {
        outcome.unwrap_or_else(|error| {
            self.0.borrow_mut().get_or_insert(error);
            stand_in()
        })
    }
}

/// Oldest first. Using it as a slice reads all of them.
pub struct Versions<'a> {
    store: &'a Store,
    state: i64,
    count: usize,
    all: OnceCell<Vec<Version>>,
    singles: OnceCell<Vec<OnceCell<Box<Version>>>>,
    read_singly: Cell<usize>,
    by_row: OnceCell<HashMap<i64, Position>>,
    sorted_ids: OnceCell<Vec<Position>>,
    failure: LateFailure,
}

impl<'a> Versions<'a> {
    pub fn of(store: &'a Store, state: i64, all: Vec<Version>) -> Self {
        let unread = Self::unread(store, state, all.len(), LateFailure::default());
        Self { all: all.into(), ..unread }
    }

    pub fn read_late(store: &'a Store, state: i64, failure: &LateFailure) -> Result<Self> {
        Ok(Self::unread(store, state, store.count_versions(state)?, failure.clone()))
    }

    fn unread(store: &'a Store, state: i64, count: usize, failure: LateFailure) -> Self {
        Self {
            store,
            state,
            count,
            all: OnceCell::new(),
            singles: OnceCell::new(),
            read_singly: Cell::new(0),
            by_row: OnceCell::new(),
            sorted_ids: OnceCell::new(),
            failure,
        }
    }

    /// For a question that will look at most of them.
    pub fn read_all(&self) {
        let _ = self.deref();
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn get(&self, index: usize) -> Option<&Version> {
        (index < self.count).then(|| &self[Position(index)])
    }

    pub fn first(&self) -> Option<&Version> {
        self.get(0)
    }

    pub fn last(&self) -> Option<&Version> {
        self.get(self.count.checked_sub(1)?)
    }

    pub fn position_of_row(&self, row: i64) -> Option<Position> {
        let by_row = self.by_row.get_or_init(|| {
            let rows = match self.all.get() {
                Some(all) => all.iter().map(|version| version.row).collect(),
                None => self.failure.or_else(self.store.version_rows(self.state), Vec::new),
            };
            rows.into_iter().zip((0..self.count).map(Position)).collect()
        });
        by_row.get(&row).copied()
    }

    pub fn has_id(&self, id: &str) -> bool {
        match self.all.get() {
            Some(all) => all.iter().any(|version| version.id == id),
            None => self.failure.or_else(self.store.has_version(self.state, id), || false),
        }
    }

    /// Oldest first.
    pub fn written_in(&self, period: Period) -> Vec<Position> {
        if self.all.get().is_none() && period != Period::default() {
            return self.failure.or_else(self.store.positions_in(self.state, period), Vec::new);
        }
        (0..self.count).map(Position).filter(|at| period.contains(self[*at].time)).collect()
    }

    /// The first and the last time at which one was written in the period.
    pub fn times_in(&self, period: Period) -> Option<(Time, Time)> {
        self.failure.or_else(self.store.version_times_in(self.state, period), || None)
    }

    /// Those that follow a gap, or have left the source.
    pub fn irregular(&self) -> Vec<Position> {
        self.failure.or_else(self.store.irregular_positions(self.state), Vec::new)
    }

    /// The ids of other versions that sort next to this one's.
    pub fn ids_beside(&self, at: Position) -> Vec<String> {
        let Some(all) = self.all.get() else {
            return self.failure.or_else(self.store.ids_beside(self.state, &self[at]), Vec::new);
        };
        let id_of = |at: &Position| all[*at].id.as_str();
        let sorted = self.sorted_ids.get_or_init(|| {
            let mut sorted: Vec<Position> = (0..self.count).map(Position).collect();
            sorted.order_by_key(id_of);
            sorted
        });
        let place = sorted.partition_point(|other| id_of(other) < id_of(&at));
        let others = sorted[place.saturating_sub(1)..].iter().take(3).filter(|other| **other != at);
        others.map(|other| id_of(other).to_owned()).collect()
    }
}

impl Deref for Versions<'_> {
    type Target = [Version];

    fn deref(&self) -> &[Version] {
        self.all.get_or_init(|| {
            let mut all = self.failure.or_else(self.store.versions(self.state), Vec::new);
            all.resize_with(self.count, Version::unreadable);
            all
        })
    }
}

impl Index<Position> for Versions<'_> {
    type Output = Version;

    fn index(&self, at: Position) -> &Version {
        if self.all.get().is_some() || self.read_singly.get() * SHARE_READ_SINGLY > self.count {
            return &self.deref()[at];
        }
        let singles = self.singles.get_or_init(|| vec![OnceCell::new(); self.count]);
        singles[at.0].get_or_init(|| {
            self.read_singly.set(self.read_singly.get() + 1);
            Box::new(self.failure.or_else(self.store.version_at(self.state, at), Version::unreadable))
        })
    }
}
