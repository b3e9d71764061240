//! Remembers what unchanged resources said in earlier plans.
//!
//! A plan spells out every resource, and nearly all of them with the very text that the plan before had.

use std::rc::Rc;

use foldhash::HashMap;

use crate::secrets::Knowledge;
use crate::terraform::Address;

/// Of JSON, in each of two generations.
const MAX_BYTES: usize = 8 << 20;

/// All that is kept of a resource for which nothing is planned.
#[derive(Default)]
pub struct Gist {
    pub addresses: Vec<Address>,
    pub id: Option<String>,
    /// Where the plan says that it found nothing to do.
    pub unchanged: Option<Address>,
    pub secrets: Knowledge,
}

#[derive(Default)]
pub struct PlanMemory {
    recent: HashMap<Rc<str>, Rc<Gist>>,
    older: HashMap<Rc<str>, Rc<Gist>>,
    recent_bytes: usize,
}

impl PlanMemory {
    pub fn recall(&mut self, text: &str) -> Option<Rc<Gist>> {
        if let Some(gist) = self.recent.get(text) {
            return Some(gist.clone());
        }
        let gist = self.older.remove(text)?;
        self.keep(text, gist.clone());
        Some(gist)
    }

    pub fn keep(&mut self, text: &str, gist: Rc<Gist>) {
        if text.len() > MAX_BYTES {
            return;
        }
        if self.recent_bytes > MAX_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += text.len();
        self.recent.insert(text.into(), gist);
    }
}
