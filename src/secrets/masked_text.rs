//! Takes secrets out of a string, and keeps the words around them.

use std::borrow::Cow;
use std::ops::Range;

use super::FingerprintKey;
use crate::sorting::Sorting;
use crate::terraform::{Fingerprint, HIDDEN, Value};

/// A string as a reader sees it, in which secrets may have been masked already.
pub struct Readable<'a> {
    pub text: Cow<'a, str>,
    /// Where `text` has a placeholder, and for which secret.
    masked: Vec<(Range<usize>, Fingerprint)>,
}

impl<'a> Readable<'a> {
    pub fn of(value: &'a Value) -> Option<Self> {
        let Value::Text(_, parts) = value else {
            return Some(Self { text: Cow::Borrowed(value.as_str()?), masked: Vec::new() });
        };
        let (mut text, mut masked) = (String::new(), Vec::new());
        for part in parts {
            if let Value::Secret(fingerprint) = part {
                masked.push((text.len()..text.len() + HIDDEN.len(), *fingerprint));
            }
            text.push_str(part.as_str().unwrap_or(HIDDEN));
        }
        Some(Self { text: Cow::Owned(text), masked })
    }

    /// What `value`, which this was made from, is without the secrets at `ranges`. `None` if none of them is new.
    pub fn without(&self, ranges: Vec<Range<usize>>, value: &Value, key: &FingerprintKey) -> Option<Value> {
        let mut secrets = self.masked.clone();
        for range in ranges {
            let next = self.masked.partition_point(|(old, _)| old.end <= range.start);
            if self.masked.get(next).is_none_or(|(old, _)| old.start >= range.end) {
                secrets.push((range.clone(), key.of_bytes(self.text[range].as_bytes())));
            }
        }
        if secrets.len() == self.masked.len() {
            return None;
        }
        secrets.order_by_key(|(range, _)| range.start);
        let (mut parts, mut copied) = (Vec::new(), 0);
        for (range, fingerprint) in secrets {
            parts.push(Value::from(&self.text[copied..range.start]));
            parts.push(Value::Secret(fingerprint));
            copied = range.end;
        }
        parts.push(Value::from(&self.text[copied..]));
        let has_words = parts.iter().filter_map(Value::as_str).any(|words| !words.trim().is_empty());
        let whole = key.of_value(value);
        Some(if has_words { Value::Text(whole, parts) } else { Value::Secret(whole) })
    }
}
