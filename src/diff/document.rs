//! Spells an IAM policy in one way, so that two which allow the same are equal.

use crate::sorting::Sorting;
use crate::terraform::Value;

/// The document that a string holds. Two policies that differ only in spelling give the same one.
pub fn normalised_document(value: &Value) -> Option<Value> {
    let mut document = value.document()?.into_owned();
    normalise(&mut document);
    Some(document)
}

pub fn normalise(policy: &mut Value) {
    normalise_policy(policy, PolicyPlace::Top);
}

#[derive(Clone, Copy, PartialEq)]
enum PolicyPlace {
    Top,
    Statement,
    /// Below `Action`, `Principal`, `Condition` and the like, where one value means a list of one.
    Set,
}

fn normalise_policy(value: &mut Value, place: PolicyPlace) {
    match (value, place) {
        (Value::Map(map), PolicyPlace::Top) => {
            if let Some(statements) = map.get_mut("Statement") {
                wrap(statements);
                normalise_policy(statements, PolicyPlace::Statement);
            }
        }
        (Value::List(statements), PolicyPlace::Statement) => {
            statements.to_mut().iter_mut().for_each(|s| normalise_policy(s, place))
        }
        (Value::Map(map), PolicyPlace::Statement) => {
            let sets = map.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "Sid" | "Effect"));
            sets.for_each(|(_, member)| normalise_policy(member, PolicyPlace::Set));
        }
        (Value::Map(map), PolicyPlace::Set) => map.values_mut().for_each(|member| normalise_policy(member, place)),
        (value, PolicyPlace::Set) => {
            wrap(value);
            if let Value::List(members) = value {
                let members = members.to_mut();
                for member in members.iter_mut() {
                    *member = member.scalar_text().map_or_else(|| member.clone(), Value::from);
                }
                members.order();
                members.dedup();
            }
        }
        _ => {}
    }
}

fn wrap(value: &mut Value) {
    if !matches!(value, Value::List(_)) {
        *value = Value::list_of(std::mem::take(value));
    }
}
