//! What an open store keeps in memory.

use std::rc::Rc;

use foldhash::HashMap;

use crate::terraform::Instance;

/// Of JSON. Parsed, it takes several times as much.
const CACHE_BYTES: usize = 2 << 20;

/// What was used lately, by its body's row: an instance that was just written is compared with its successor next.
pub struct Recent<T> {
    recent: HashMap<i64, Rc<T>>,
    older: HashMap<i64, Rc<T>>,
    recent_bytes: usize,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { recent: HashMap::default(), older: HashMap::default(), recent_bytes: 0 }
    }
}

impl<T> Recent<T> {
    pub fn get(&self, body: i64) -> Option<Rc<T>> {
        self.recent.get(&body).or(self.older.get(&body)).cloned()
    }

    pub fn put(&mut self, body: i64, content: T, bytes: usize) -> Rc<T> {
        if self.recent_bytes > CACHE_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += bytes;
        self.recent.entry(body).insert_entry(Rc::new(content)).get().clone()
    }
}

/// A body that others are compressed against.
pub struct Base {
    pub text: Vec<u8>,
    pub packed_bytes: usize,
}

/// It must be emptied when a body is rewritten or removed, or a transaction is undone.
#[derive(Default)]
pub struct BodyCache {
    pub instances: Recent<Instance>,
    pub bases: Recent<Base>,
}
