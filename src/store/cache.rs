//! What an open store keeps in memory.

use std::rc::Rc;

use foldhash::HashMap;

use crate::terraform::Instance;

/// Of JSON. Parsed, it takes several times as much.
const CACHE_BYTES: usize = 2 << 20;

/// Recently used bodies: an instance that was just written is compared with its successor next.
#[derive(Default)]
pub struct BodyCache {
    recent: HashMap<i64, Rc<Instance>>,
    older: HashMap<i64, Rc<Instance>>,
    recent_bytes: usize,
}

impl BodyCache {
    pub fn get(&self, body: i64) -> Option<Rc<Instance>> {
        self.recent.get(&body).or(self.older.get(&body)).cloned()
    }

    pub fn put(&mut self, body: i64, instance: Instance, bytes: usize) -> Rc<Instance> {
        if self.recent_bytes > CACHE_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += bytes;
        self.recent.entry(body).insert_entry(Rc::new(instance)).get().clone()
    }
}
