//! Compares strings that hold JSON as documents, and IAM policies by what they allow.

use super::{Differ, Edit};
use crate::terraform::Value;

/// The real differences between two documents, or `None` unless both strings hold one.
pub fn edits(differ: Differ, before: &Value, after: &Value) -> Option<Vec<Edit>> {
    let (mut before, mut after) = (before.document()?.into_owned(), after.document()?.into_owned());
    let is_policy = before.get("Statement").is_some() && after.get("Statement").is_some();
    if is_policy {
        normalise_policy(&mut before, Place::Top);
        normalise_policy(&mut after, Place::Top);
    }
    let mut edits = differ.values(&before, &after);
    edits.retain(|edit| if is_policy { matters_in_policy(edit) } else { !edit.noise });
    Some(edits)
}

/// The document that a string holds. Two policies that differ only in spelling give the same one.
pub fn normalised_document(value: &Value) -> Option<Value> {
    let mut document = value.document()?.into_owned();
    normalise_policy(&mut document, Place::Top);
    Some(document)
}

/// An empty list grants nothing where an absent one may grant everything, and statements have no order.
fn matters_in_policy(edit: &Edit) -> bool {
    let sides = || [&edit.before, &edit.after].into_iter().flatten();
    let orders_statements = edit.path.0.len() == 1 && edit.path.root() == Some("Statement");
    !orders_statements && (!edit.noise || sides().any(|value| value.is_container() && value.is_empty()))
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    Statement,
    /// Below `Action`, `Principal`, `Condition` and the like, where one value means a list of one.
    Set,
}

fn normalise_policy(value: &mut Value, place: Place) {
    match (value, place) {
        (Value::Map(map), Place::Top) => {
            if let Some(statements) = map.get_mut("Statement") {
                wrap(statements);
                normalise_policy(statements, Place::Statement);
            }
        }
        (Value::List(statements), Place::Statement) => {
            statements.to_mut().iter_mut().for_each(|s| normalise_policy(s, place))
        }
        (Value::Map(map), Place::Statement) => {
            let sets = map.iter_mut().filter(|(key, _)| !matches!(key.as_str(), "Sid" | "Effect"));
            sets.for_each(|(_, member)| normalise_policy(member, Place::Set));
        }
        (Value::Map(map), Place::Set) => map.values_mut().for_each(|member| normalise_policy(member, place)),
        (value, Place::Set) => {
            wrap(value);
            if let Value::List(members) = value {
                let members = members.to_mut();
                for member in members.iter_mut() {
                    *member = member.scalar_text().map_or_else(|| member.clone(), Value::from);
                }
                members.sort_unstable();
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
