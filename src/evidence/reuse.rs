//! Parses JSON that plan after plan repeats only once, and shares the result.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread::LocalKey;

use foldhash::HashMap;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Of JSON, after which all is forgotten.
const MOST_BYTES: usize = 4 << 20;

pub struct Reused<T> {
    by_text: HashMap<String, Rc<T>>,
    bytes: usize,
}

impl<T> Default for Reused<T> {
    fn default() -> Self {
        Self { by_text: HashMap::default(), bytes: 0 }
    }
}

pub fn reusing<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    known: &'static LocalKey<RefCell<Reused<T>>>,
    deserializer: D,
) -> Result<Rc<T>, D::Error> {
    let text = <&RawValue>::deserialize(deserializer)?.get();
    known.with_borrow_mut(|known| {
        if let Some(parsed) = known.by_text.get(text) {
            return Ok(parsed.clone());
        }
        let parsed = Rc::new(serde_json::from_str::<T>(text).map_err(D::Error::custom)?);
        if known.bytes > MOST_BYTES {
            *known = Reused::default();
        }
        known.bytes += text.len();
        known.by_text.insert(text.to_owned(), parsed.clone());
        Ok(parsed)
    })
}
