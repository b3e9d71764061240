//! Reads a call that the table does not have, by how its parameters are spelled.

use std::collections::BTreeSet;

use super::conversion::as_attribute;
use super::effect::Effect;
use super::identity::is_own_name;
use super::scope::Scope;
use super::table::{event_sources_of, operation_of};
use crate::diff::Differ;
use crate::evidence::Event;
use crate::terraform::{Path, Value};
use crate::tolerances::DISTINCTIVE_CHARS;

/// Other calls, such as `PublishVersion`, have parameters that describe something else than the resource.
const UPDATING_VERBS: [&str; 5] = ["Put", "Update", "Modify", "Set", "Change"];
const DELETING_VERBS: [&str; 2] = ["Delete", "Terminate"];

/// Whether the call goes to the resource's own service and uses its id, ARN or name.
pub fn names_resource(differ: Differ, event: &Event, kind: &str, held: &Value) -> bool {
    let scope = Scope::of(held);
    let sources = event_sources_of(kind);
    let is_service_unknown = sources.is_empty() && scope.event_source().is_empty();
    let is_its_service =
        is_service_unknown || sources.contains(&event.service.as_str()) || scope.event_source() == event.service;
    let mut given = event.parameters.leaves().into_iter().flat_map(|(_, leaf)| leaf.elements());
    is_its_service && given.any(|value| is_own_name(differ, value, held))
}

/// What a call that names the resource seems to do to it.
pub fn guess(differ: Differ, event: &Event, kind: &str, held: &Value) -> Vec<Effect> {
    if seems_to_delete(event, kind, held) {
        return vec![Effect::Delete];
    }
    if !is_update(event) {
        return Vec::new();
    }
    let (given, own) = (event.parameters.leaves(), held.leaves());
    let mut effects = Vec::new();
    for (path, value) in &own {
        let name = plain_name(path.keys().next_back().unwrap_or_default());
        let is_named_so = |other: &Path| other.keys().next_back().is_some_and(|key| plain_name(key) == name);
        let mut parameters = given.iter().filter(|(other, _)| is_named_so(other));
        let (Some((_, parameter)), None) = (parameters.next(), parameters.next()) else { continue };
        let is_ambiguous = own.iter().filter(|(other, _)| is_named_so(other)).count() > 1;
        let is_identity = is_own_name(differ, value, held);
        // S3 marks a request with an empty parameter, and EC2 writes one for all that a request left out.
        if is_ambiguous || is_identity || parameter.is_empty() {
            continue;
        }
        effects.extend(as_attribute(parameter, value).map(|value| Effect::Set(path.clone(), value)));
    }
    effects
}

/// Whether the call updates something and has the whole of a value that cannot be there by chance.
pub fn carries_value(differ: Differ, event: &Event, value: &Value) -> bool {
    if !is_update(event) {
        return false;
    }
    if value.document().is_some() {
        let is_it =
            |given: &Value| as_attribute(given, value).is_some_and(|it| differ.equivalent(Some(&it), Some(value)));
        let top_level = event.parameters.entries().map(|(_, given)| given);
        return top_level.chain(event.parameters.leaves().into_iter().map(|(_, leaf)| leaf)).any(is_it);
    }
    let given: BTreeSet<&str> = event.parameters.scalars().into_iter().collect();
    let wanted = value.scalars();
    let is_distinctive = wanted.iter().any(|text| text.len() >= DISTINCTIVE_CHARS && *text != "false");
    is_distinctive && wanted.iter().all(|text| given.contains(text))
}

fn is_update(event: &Event) -> bool {
    UPDATING_VERBS.iter().any(|verb| event.name.starts_with(verb))
}

/// The call is named after the type, and names nothing but the resource: with more, it deletes only a part.
fn seems_to_delete(event: &Event, kind: &str, held: &Value) -> bool {
    let Some(noun) = DELETING_VERBS.iter().find_map(|verb| operation_of(event).strip_prefix(verb)) else {
        return false;
    };
    let own: BTreeSet<&str> = held.scalars().into_iter().collect();
    let mut texts = event.parameters.entries().filter_map(|(_, given)| given.as_str());
    !noun.is_empty() && plain_name(kind).ends_with(&plain_name(noun)) && texts.all(|text| own.contains(text))
}

/// `vPCZoneIdentifier` and `vpc_zone_identifier` are one word, and so are a plural and its singular.
fn plain_name(name: &str) -> String {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    letters.trim_end_matches('s').to_owned()
}
