//! Blocks that say something only by being there.
//!
//! Providers add and drop empty blocks for no reason, so most mean nothing. But in `action { block {} }` the empty block is
//! all that its parent holds. It was chosen over its siblings, such as `count {}`, and that *choice* is a value.

use crate::terraform::{MapKey, Value};

/// Whether it is one block with nothing in it, as `count {}` is.
pub fn is_marker(value: &Value) -> bool {
    let is_empty_list = |field: &Value| matches!(field, Value::List(items) if items.is_empty());
    matches!(value.items().only(), Some(Value::Map(fields)) if fields.values().all(is_empty_list))
}

/// Whether it is a block that has one marker, and nothing else.
pub fn is_choice(block: &Value) -> bool {
    let mut given = block.entries().filter(|(_, field)| !field.is_empty());
    matches!((given.next(), given.next()), (Some((_, only)), None) if is_marker(only))
}

fn holds_choice(value: &Value) -> bool {
    is_choice(value) || value.entries().any(|(_, field)| holds_choice(field)) || value.items().iter().any(holds_choice)
}

/// Unset, and with no choice in it.
pub fn is_blank(value: &Value) -> bool {
    value.is_unset() && !holds_choice(value)
}

/// The fields of a block that say something.
pub fn given_fields(block: &Value) -> impl Iterator<Item = (&MapKey, &Value)> {
    let is_choice = is_choice(block);
    block.entries().filter(move |(_, field)| if is_choice { !field.is_empty() } else { !is_blank(field) })
}
