//! The names by which an investigation knows a resource. They are not masked for being a copy of a secret.

use std::ops::Range;

use super::appearance::looks_generated;
use crate::terraform::Address;

/// Whether a resource's id, ARN or name is public. A `random_string` has its value as its id, and a data source that
/// fetches a URL has that URL.
pub fn is_identity(address: &Address, name: &str) -> bool {
    let is_random = address.kind().starts_with("random_") && address.kind() != "random_pet";
    !is_random && !name.contains("://")
}

/// Whether the text at `part` of an identity is a name too: all of it, a segment of its path, or some of its words.
/// AppSync puts an API key into that key's id, so a generated value among the words is not.
pub fn is_name_within(identity: &str, part: Range<usize>) -> bool {
    let Some(text) = identity.get(part.clone()) else { return false };
    let edges = [identity[..part.start].chars().next_back(), identity[part.end..].chars().next()];
    let is_segment = edges.iter().flatten().all(|edge| *edge == '/');
    let is_words = edges.iter().flatten().all(|edge| !edge.is_alphanumeric());
    is_segment || (is_words && !looks_generated(text))
}
