//! Tells the members of a set of blocks apart.

use std::collections::BTreeMap;

use crate::calls::Members;
use crate::diff::{canonical, is_blank, protocol_name};
use crate::terraform::{Map, Value};

/// Each member by its key. `own_id` is the id of the resource that has the set.
///
/// Where the table of calls gives no rule, a block's whole content is its key, so an edit is a removal and an addition.
pub fn by_key<'a>(
    blocks: impl IntoIterator<Item = &'a Value>,
    rule: Option<&Members>,
    own_id: Option<&str>,
) -> BTreeMap<Value, Value> {
    let mut members = BTreeMap::new();
    for block in blocks.into_iter().filter(|block| !is_blank(block)) {
        let Some(rule) = rule else {
            members.insert(canonical(block), block.clone());
            continue;
        };
        for member in spread(block, rule, own_id) {
            let mut key = member.clone();
            key.retain(|name, _| rule.key.iter().chain(&rule.spread).any(|own| own == name));
            members.insert(canonical(&Value::Map(key)), Value::Map(member));
        }
    }
    members
}

/// A provider groups the sources of rules as it likes, and a call names one, so each source is a member of its own.
fn spread(block: &Value, rule: &Members, own_id: Option<&str>) -> Vec<Map> {
    let mut shared = Map::new();
    for (name, field) in block.entries() {
        if !field.is_empty() && !rule.spread.iter().chain(&rule.ignore).any(|own| own == name) {
            shared.insert(name, field.clone());
        }
    }
    if let Some(protocol) = shared.get("protocol").and_then(Value::scalar_text).map(protocol_name) {
        // EC2 ignores the ports of a rule for all protocols.
        if protocol == "-1" {
            shared.retain(|name, _| !name.ends_with("_port"));
        }
        shared.insert("protocol", protocol.into());
    }
    let with = |name: &str, source: Value| {
        let mut member = shared.clone();
        member.insert(name, source);
        member
    };
    let mut members = Vec::new();
    for name in &rule.spread {
        let Some(field) = block.get(name).filter(|field| !field.is_zero()) else { continue };
        for source in field.elements() {
            members.push(match source {
                Value::Bool(_) => with(name, source.clone()),
                Value::String(id) if Some(id.as_str()) == own_id => with("self", Value::Bool(true)),
                _ => with(name, Value::list_of(source.clone())),
            });
        }
    }
    if members.is_empty() { vec![shared] } else { members }
}
