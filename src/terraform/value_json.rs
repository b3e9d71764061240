//! A [`Value`] as JSON, in two spellings.
//!
//! The plain one is what Terraform writes and what tfhist prints; a secret is `{"sensitive": true}`. The stored one
//! keeps fingerprints, as `{"$secret": HEX}`, `{"$document": [HEX, VALUE]}` and `{"$text": [HEX, PARTS]}`, and doubles
//! a `$` that starts a real key so that no state can forge them.

use std::fmt;

use compact_str::ToCompactString;
use serde::de::{DeserializeSeed, Error as _, MapAccess, SeqAccess, Visitor};
use serde::ser::{Error as _, SerializeMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Fingerprint, MapKey, Value};

/// How serde_json's `arbitrary_precision` hands a visitor the digits of a number.
const NUMBER_KEY: &str = "$serde_json::private::Number";

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => serializer.serialize_bool(*flag),
            Self::Number(digits) => {
                digits.parse::<serde_json::Number>().map_err(S::Error::custom)?.serialize(serializer)
            }
            Self::String(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(map) => serializer.collect_map(map),
            Self::Secret(_) => serializer.collect_map([("sensitive", true)]),
            Self::Text(..) => self.readable_text().serialize(serializer),
            Self::Document(_, document) => {
                serializer.serialize_str(&serde_json::to_string(document).map_err(S::Error::custom)?)
            }
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        ValueSeed { stored: false }.deserialize(deserializer)
    }
}

struct Stored<'a>(&'a Value);

impl Serialize for Stored<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::List(items) => serializer.collect_seq(items.iter().map(Stored)),
            Value::Map(map) => {
                let mut out = serializer.serialize_map(Some(map.len()))?;
                for (key, value) in map {
                    if key.starts_with('$') {
                        out.serialize_entry(&format!("${key}"), &Stored(value))?;
                    } else {
                        out.serialize_entry(key, &Stored(value))?;
                    }
                }
                out.end()
            }
            Value::Secret(fingerprint) => serializer.collect_map([("$secret", hex::encode(fingerprint))]),
            Value::Document(fingerprint, document) => {
                serializer.collect_map([("$document", (hex::encode(fingerprint), Stored(document)))])
            }
            Value::Text(fingerprint, parts) => {
                let parts: Vec<Stored> = parts.iter().map(Stored).collect();
                serializer.collect_map([("$text", (hex::encode(fingerprint), parts))])
            }
            plain => plain.serialize(serializer),
        }
    }
}

/// The stored spelling, for `#[serde(with = "stored")]`.
pub mod stored {
    use super::*;

    pub fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        Stored(value).serialize(serializer)
    }

    /// A diagnosis or the evidence can hold a long list hundreds of times, each a little different.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        let mut value = deserialize_unshared(deserializer)?;
        value.share_lists();
        Ok(value)
    }

    /// For values that are often read only to be looked at once.
    pub fn deserialize_unshared<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        ValueSeed { stored: true }.deserialize(deserializer)
    }

    /// As a list of at most one, so that absent differs from null.
    pub mod optional {
        use super::*;

        pub fn serialize<S: Serializer>(value: &Option<Value>, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(value.iter().map(Stored))
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
            Ok(Vec::<Exact>::deserialize(deserializer)?.pop().map(|exact| exact.0))
        }
    }
}

/// A value that is written in the [`stored`] form.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exact(#[serde(with = "stored")] pub Value);

#[derive(Clone, Copy)]
struct ValueSeed {
    stored: bool,
}

impl<'de> DeserializeSeed<'de> for ValueSeed {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for ValueSeed {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number.to_compact_string()))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number.to_compact_string()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Value::List(items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(mut key) = access.next_key::<MapKey>()? {
            let value = access.next_value_seed(self)?;
            if key == NUMBER_KEY
                && let Some(digits) = value.as_str().filter(|digits| digits.parse::<serde_json::Number>().is_ok())
            {
                return Ok(Value::Number(digits.into()));
            }
            if self.stored && key.starts_with('$') {
                if !key.starts_with("$$") {
                    return masked(&key, &value).ok_or_else(|| A::Error::custom("a damaged fingerprint"));
                }
                key.remove(0);
            }
            entries.push((key, value));
        }
        Ok(Value::Map(entries.into()))
    }
}

fn masked(key: &str, value: &Value) -> Option<Value> {
    let fingerprint = |value: &Value| Fingerprint::try_from(hex::decode(value.as_str()?).ok()?).ok();
    match (key, &value.items().members()[..]) {
        ("$secret", _) => Some(Value::Secret(fingerprint(value)?)),
        ("$document", [whole, document]) => {
            Some(Value::Document(fingerprint(whole)?, Box::new(Value::clone(document))))
        }
        ("$text", [whole, parts]) => Some(Value::Text(fingerprint(whole)?, parts.items().to_vec())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_stored_lists_that_differ_in_one_member_share_the_rest() {
        let read = |members: std::ops::Range<u32>| {
            serde_json::from_str::<Exact>(&serde_json::to_string(&Vec::from_iter(members)).unwrap()).unwrap().0
        };
        let (old, new) = (read(0..5000), read(1..5000));
        let [only_old, only_new] = old.items().without_common_chunks(new.items());
        assert_eq!(only_old.len(), only_new.len() + 1);
        assert!(only_old.len() < 500);
    }
}
