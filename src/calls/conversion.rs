//! Gives a parameter the type that the state has for its attribute.

use super::parameters::field;
use crate::terraform::{Map, Value};

/// `None` if the parameter is a placeholder, or has a shape that the attribute cannot have.
pub fn as_attribute(given: &Value, held: &Value) -> Option<Value> {
    if given.holds_placeholder() {
        return None;
    }
    match (given, held) {
        (Value::Null | Value::Secret(_) | Value::Document(..) | Value::Text(..), _) => Some(given.clone()),
        (Value::String(text), Value::Number(_) | Value::Bool(_)) if text.is_empty() => Some(Value::Null),
        (Value::String(text), Value::Number(_) | Value::Bool(_)) => {
            serde_json::from_str(&text.to_lowercase()).ok().filter(|typed: &Value| !typed.is_container())
        }
        (Value::String(joined), Value::List(_)) => {
            let members = joined.split(',').map(str::trim).filter(|member| !member.is_empty());
            Some(Value::List(members.map(Value::from).collect()))
        }
        (Value::Number(_) | Value::Bool(_), Value::List(_)) => Some(Value::list_of(given.clone())),
        (Value::Number(_) | Value::Bool(_), Value::String(_)) => given.scalar_text().map(Value::from),
        (Value::List(items), _) if items.iter().any(Value::is_container) => as_document(given, held),
        (Value::List(_), Value::List(_) | Value::Null) => Some(given.clone()),
        (Value::List(items), _) => as_attribute(items.only()?, held),
        (Value::Map(_), Value::Map(_)) => Some(given.clone()),
        (Value::Map(_), _) => as_document(given, held),
        _ => Some(given.clone()),
    }
}

/// S3 records a policy as an object, and the state holds a string of JSON.
fn as_document(given: &Value, held: &Value) -> Option<Value> {
    let is_policy = given.get("Statement").is_some();
    if given.holds_secret() || (held.document().is_none() && !is_policy) {
        return None;
    }
    serde_json::to_string(given).ok().map(Value::from)
}

/// The tags in a map, a list of keys, or a list of pairs. A key with no value has null.
pub fn as_tags(given: &Value) -> Map {
    let as_text = |value: &Value| value.scalar_text().map_or_else(|| value.clone(), Value::from);
    let mut given_tags = Vec::new();
    for element in given.elements() {
        // A map of tags can have one that is called `key`, but a pair has little else.
        let is_pair = matches!(given, Value::List(_)) || value_of_pair(element).is_some();
        let name = field(element, "name").filter(|_| matches!(given, Value::List(_)));
        let key = field(element, "key").or(field(element, "tagKey")).or(name).filter(|_| is_pair);
        if let Some(key) = key.unwrap_or(element).scalar_text() {
            given_tags.push((key.into(), value_of_pair(element).map(as_text).unwrap_or_default()));
        } else if key.is_none() {
            given_tags.extend(element.entries().map(|(key, value)| (key.clone(), as_text(value))));
        }
    }
    let mut tags = Map::from(given_tags);
    // The provider never shows AWS's own tags.
    tags.retain(|key, _| !key.starts_with("aws:"));
    tags
}

fn value_of_pair(pair: &Value) -> Option<&Value> {
    field(pair, "value").or(field(pair, "tagValue"))
}
