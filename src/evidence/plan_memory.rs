//! Remembers what unchanged resources said in earlier plans.
//!
//! A plan spells out every resource, and nearly all of them with the very text that the plan before had.

use std::rc::Rc;

use foldhash::HashMap;
use serde::de::DeserializeOwned;

use super::configuration::{Declarations, ModuleCalls};
use crate::secrets::Knowledge;
use crate::terraform::{Address, Cursor, Value};

/// Of JSON, in each of two generations.
const MAX_BYTES: usize = 8 << 20;
const MAX_KEY_BYTES: usize = 2048;

/// All that is kept of a resource for which nothing is planned.
#[derive(Default)]
pub struct Gist {
    pub addresses: Vec<Address>,
    pub id: Option<String>,
    /// Where the plan says that it found nothing to do.
    pub unchanged: Option<Address>,
    /// The top-level scalars that the plan does not change.
    pub kept_scalars: Vec<(String, Value)>,
    pub secrets: Knowledge,
}

/// Where in a plan a text stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PlanSection {
    PlannedValues,
    Changes,
    PriorState,
}

/// A section, and the start of a text in it.
type MemoryKey = (PlanSection, Vec<u8>);

/// Holds the last text for each key.
#[derive(Default)]
pub struct PlanMemory {
    recent: HashMap<MemoryKey, (Box<str>, Rc<Gist>)>,
    older: HashMap<MemoryKey, (Box<str>, Rc<Gist>)>,
    recent_bytes: usize,
    pub declarations: LastRead<Declarations>,
    pub module_calls: LastRead<ModuleCalls>,
}

/// An object or an array as the last plan had it, and its JSON.
#[derive(Default)]
pub struct LastRead<T> {
    text: Vec<u8>,
    parsed: Rc<T>,
}

impl<T: DeserializeOwned> LastRead<T> {
    pub fn read(&mut self, cursor: &mut Cursor) -> Option<Rc<T>> {
        let start = cursor.rest();
        if !self.text.is_empty() && start.starts_with(&self.text) {
            cursor.advance(self.text.len());
        } else {
            self.parsed = Rc::new(cursor.value()?);
            start[..start.len() - cursor.rest().len()].trim_ascii_end().clone_into(&mut self.text);
        }
        Some(self.parsed.clone())
    }
}

/// A resource gives its address before any object inside it, so this much of it names it.
fn key_of(section: PlanSection, bytes: &[u8]) -> MemoryKey {
    let start = &bytes[..bytes.len().min(MAX_KEY_BYTES)];
    let end = memchr::memchr2_iter(b'{', b'}', start).find(|at| *at > 1);
    (section, start[..end.unwrap_or(start.len())].to_vec())
}

impl PlanMemory {
    /// The length and the gist of the known text that `bytes` start with.
    pub fn recall(&mut self, section: PlanSection, bytes: &[u8]) -> Option<(usize, Rc<Gist>)> {
        let key = key_of(section, bytes);
        if !self.recent.contains_key(&key) {
            let entry = self.older.remove(&key)?;
            self.insert(key.clone(), entry);
        }
        let (text, gist) = &self.recent[&key];
        bytes.starts_with(text.as_bytes()).then(|| (text.len(), gist.clone()))
    }

    /// Only an object or an array is known to end where its text does.
    pub fn keep(&mut self, section: PlanSection, text: &str, gist: Rc<Gist>) {
        if text.len() <= MAX_BYTES && text.starts_with(['{', '[']) {
            self.insert(key_of(section, text.as_bytes()), (text.into(), gist));
        }
    }

    fn insert(&mut self, key: MemoryKey, entry: (Box<str>, Rc<Gist>)) {
        if self.recent_bytes > MAX_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        self.recent_bytes += entry.0.len();
        if let Some((replaced, _)) = self.recent.insert(key, entry) {
            self.recent_bytes -= replaced.len();
        }
    }
}
