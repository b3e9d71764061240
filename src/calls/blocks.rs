//! Turns a structure of a request into the provider's blocks.
//!
//! Each field takes its name in snake case, unless the type's [`Translation`] gives it another. There is no schema here, so
//! the blocks that the state holds serve as examples: they show which fields this version of the provider has, and their types.
//!
//! The result says no more than the request does. A field that is known to be unset is null, and one whose value is
//! unknown is left out. A block with no fields at all is a marker, such as `block {}`.

use super::conversion::{as_attribute, as_tags};
use super::parameters::{Parameters, field};
use super::row::Translation;
use crate::terraform::{Map, Value};

/// What APIs call a feature that is switched off. A provider often has no block for one.
const OFF: [&str; 3] = ["disabled", "none", "off"];

/// A field of a block, or the attribute itself.
#[derive(Clone, Copy)]
struct BlockField<'a> {
    parent: &'a str,
    name: &'a str,
    /// What a request leaves out of the blocks here is unset.
    is_complete: bool,
}

impl BlockField<'_> {
    /// The table names a field as `name`, or as `parent.name`.
    fn is(self, label: &str) -> bool {
        label == self.name || label.split_once('.') == Some((self.parent, self.name))
    }

    fn is_among(self, labels: &[String]) -> bool {
        labels.iter().any(|label| self.is(label))
    }
}

impl Translation {
    /// The attribute `name`, of which the state holds `held`. `None` if nothing is known of it.
    pub fn attribute(&self, name: &str, given: &Value, held: &Value) -> Option<Value> {
        self.value(BlockField { parent: "", name, is_complete: false }, given, &[held])
    }

    /// `examples` are the values that the state has at this place.
    fn value(&self, place: BlockField, given: &Value, examples: &[&Value]) -> Option<Value> {
        if place.is_among(&self.skip) || given.mask().is_some() || examples.iter().any(|held| held.mask().is_some()) {
            return None;
        }
        if place.is_among(&self.if_configured) && examples.iter().all(|held| held.is_unset()) {
            return None;
        }
        let members = self.members(place, given);
        let example = examples.iter().copied().find(|held| !held.is_empty()).or(examples.first().copied());
        if place.is_among(&self.maps) {
            return readable(Value::Map(as_tags(given)), examples);
        }
        if members.iter().all(|member| member.is_empty()) {
            if place.is_among(&self.markers) && !members.is_empty() {
                return Some(Value::list_of(Value::Map(Map::new())));
            }
            return (!place.is_among(&self.filled)).then_some(Value::Null);
        }
        let has_structures = members.iter().any(|member| member.is_container());
        let has_blocks = example.is_some_and(|held| held.items().iter().any(Value::is_container));
        match example {
            None | Some(Value::List(_)) if has_structures => self.blocks(place, &members, examples),
            _ if has_blocks => None,
            Some(held) if has_structures => as_attribute(given, held).filter(|document| !document.is_container()),
            _ => readable(self.scalars(place, given, &members, example)?, examples),
        }
    }

    /// The members of a list, however it is wrapped, or else the one value.
    fn members<'v>(&self, place: BlockField, given: &'v Value) -> Vec<&'v Value> {
        let keeps_wrapper = self.fields.contains_key(&format!("{}.items", place.name));
        let list = if is_wrapped_list(given) && !keeps_wrapper { field(given, "items") } else { Some(given) };
        list.into_iter().flat_map(Value::elements).map(without_number).collect()
    }

    fn scalars(&self, place: BlockField, given: &Value, members: &[&Value], example: Option<&Value>) -> Option<Value> {
        let spellings = self.values.iter().find(|(label, _)| place.is(label));
        let mut scalars = Vec::new();
        for member in members {
            scalars.push(match spellings {
                Some((_, spellings)) => spellings.get(member.scalar_text()?)?.clone(),
                None => (*member).clone(),
            });
        }
        match (example, &scalars[..]) {
            (Some(Value::List(_)), _) => Some(Value::List(scalars.into())),
            (Some(held), [only]) if *held != Value::Null => as_attribute(only, held),
            (Some(held), _) if *held != Value::Null => Some(Value::Null),
            (_, [only]) if !given.is_container() => Some(only.clone()),
            _ => Some(Value::List(scalars.into())),
        }
    }

    fn blocks(&self, place: BlockField, structures: &[&Value], examples: &[&Value]) -> Option<Value> {
        let place = BlockField { is_complete: place.is_complete || place.is_among(&self.complete), ..place };
        let examples: Vec<&Value> = examples.iter().flat_map(|list| list.items()).collect();
        if examples.iter().any(|held| held.scalar_text().is_some() || held.mask().is_some()) {
            return None;
        }
        if let [only] = structures
            && field(only, "enabled").is_some_and(|flag| flag.scalar_text() == Some("false"))
        {
            return Some(disabled(&examples));
        }
        let is_marker = place.is_among(&self.markers);
        let mut blocks = Vec::new();
        for structure in structures {
            let block = self.block(place, structure, &examples);
            if block.is_empty() && !is_marker {
                return None;
            }
            let block = Value::Map(block);
            if is_marker || !examples.is_empty() || !is_off(&block) {
                blocks.push(block);
            }
        }
        Some(if blocks.is_empty() { Value::Null } else { Value::List(blocks.into()) })
    }

    fn block(&self, place: BlockField, structure: &Value, examples: &[&Value]) -> Map {
        let inner = |name| BlockField { parent: place.name, name, is_complete: place.is_complete };
        let given = self.named_fields(place.name, structure);
        let mut block = Map::new();
        for (name, value) in &given {
            let held: Vec<&Value> = examples.iter().filter_map(|example| example.get(name)).collect();
            let provider_lacks_it = held.is_empty() && !examples.is_empty();
            if !provider_lacks_it && let Some(value) = self.value(inner(name), value, &held) {
                block.insert(name, value);
            }
        }
        for (name, held) in examples.iter().flat_map(|example| example.entries()) {
            let own = inner(name);
            let is_unknown = own.is_among(&self.filled) || own.is_among(&self.skip) || held.mask().is_some();
            if !given.contains_key(name) && !is_unknown && (place.is_complete || own.is_among(&self.markers)) {
                block.insert(name, Value::Null);
            }
        }
        block
    }

    /// The structure's fields under the provider's names.
    fn named_fields(&self, parent: &str, structure: &Value) -> Map {
        let (mut named, mut renamed) = (Map::new(), Vec::new());
        for (label, parameter) in &self.fields {
            let (own_parent, name) = label.split_once('.').unwrap_or((parent, label));
            if own_parent == parent {
                renamed.extend(parameter.split('|').filter_map(|path| path.split('.').next()));
                if let Some(value) = Parameters::whole(structure).value_or_empty(parameter) {
                    named.insert(name, value);
                }
            }
        }
        for (name, value) in structure.entries() {
            let is_renamed = renamed.iter().any(|other| other.eq_ignore_ascii_case(name));
            if !is_renamed && !is_bookkeeping(name, value) && *value != Value::Null {
                named.get_or_insert(&snake_case(name), value.clone());
            }
        }
        named
    }
}

/// What else a form says of a feature that it switches off means nothing. A block with no such switch goes.
fn disabled(examples: &[&Value]) -> Value {
    if examples.iter().any(|held| held.get("enabled").is_some()) {
        Value::list_of(Value::Map(Map::of_one("enabled", Value::Bool(false))))
    } else {
        Value::Null
    }
}

/// A masked value cannot be compared, and the state may mask what the request shows.
fn readable(value: Value, examples: &[&Value]) -> Option<Value> {
    let is_masked = value.holds_secret() || examples.iter().any(|held| held.holds_secret());
    (!is_masked && !value.holds_placeholder()).then_some(value)
}

/// EC2 puts a list under `items`, and CloudFront also counts it.
fn is_wrapped_list(given: &Value) -> bool {
    let is_of_wrapper = |name: &str| ["items", "quantity", "enabled"].contains(&name.to_lowercase().as_str());
    let has_list = field(given, "items").or(field(given, "quantity")).is_some();
    has_list && given.entries().all(|(name, _)| is_of_wrapper(name))
}

/// Newer EC2 calls number the members of a list, and write a scalar as `{"tag": 1, "content": "sg-1"}`.
fn without_number(member: &Value) -> &Value {
    member.get("content").filter(|_| member.get("tag").is_some()).unwrap_or(member)
}

fn is_bookkeeping(name: &str, value: &Value) -> bool {
    name == "xmlns" || (matches!(name, "tag" | "quantity") && matches!(value, Value::Number(_)))
}

fn is_off(value: &Value) -> bool {
    match value {
        Value::Map(fields) => fields.values().all(is_off),
        Value::List(members) => members.iter().all(|member| !member.is_empty() && is_off(member)),
        scalar => scalar.is_zero() || scalar.as_str().is_some_and(|text| OFF.contains(&text.to_lowercase().as_str())),
    }
}

/// CloudTrail lowers a name's first letter, so `sSEAlgorithm` is `SSEAlgorithm`, and becomes `sse_algorithm`.
fn snake_case(name: &str) -> String {
    let mut letters: Vec<char> = name.chars().collect();
    if let Some(first) = letters.first_mut() {
        first.make_ascii_uppercase();
    }
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let follows_word = index > 0 && !letters[index - 1].is_ascii_uppercase();
        let follows_acronym = index > 0 && letters.get(index + 1).is_some_and(char::is_ascii_lowercase);
        if letter.is_ascii_uppercase() && (follows_word || follows_acronym) {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
