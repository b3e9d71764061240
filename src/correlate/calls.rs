//! Reads what an API call does to a resource's attributes, which each API spells in its own way.

use std::collections::BTreeSet;

use crate::diff::{Differ, Edit};
use crate::evidence::Event;
use crate::terraform::{Address, Path, Value};

const REMOVING_VERBS: [&str; 8] =
    ["Delete", "Terminate", "Remove", "Revoke", "Untag", "Detach", "Disassociate", "Deregister"];
/// Other calls, such as `PublishVersion`, have parameters that describe something else than the resource.
const UPDATING_VERBS: [&str; 5] = ["Put", "Update", "Modify", "Set", "Change"];
/// A shorter value, such as 1 or true, can be in a call by chance.
const DISTINCTIVE: usize = 5;
/// A name this long is still known when one side adds a unit, as in `visibility_timeout_seconds`.
const LONG_NAME: usize = 12;

fn starts_with_any(event: &Event, verbs: &[&str]) -> bool {
    verbs.iter().any(|verb| event.name.starts_with(verb))
}

/// `vPCZoneIdentifier` and `vpc_zone_identifier` are one word, and so are a plural and its singular.
fn plain_name(name: &str) -> String {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    letters.trim_end_matches('s').to_owned()
}

fn is_same_name(a: &str, b: &str) -> bool {
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let is_unit = |rest: &str| ["unit", "second", "insecond", "day", "inday"].contains(&rest);
    short == long || (short.len() >= LONG_NAME && long.strip_prefix(short).is_some_and(is_unit))
}

/// The scalars in a value, with comma-joined lists taken apart.
fn words(value: Option<&Value>) -> BTreeSet<String> {
    let scalars = value.map(Value::scalars).unwrap_or_default();
    scalars
        .iter()
        .flat_map(|text| text.split(','))
        .map(|word| word.trim().to_lowercase())
        .filter(|word| !word.is_empty())
        .collect()
}

/// The parameters down to `depth` levels, by their plain names, the outermost first.
fn settings(value: &Value, depth: usize) -> Vec<(String, &Value)> {
    let named = value.text_of("attributeName").zip(value.get("attributeValue"));
    let own = named.into_iter().chain(value.entries().map(|(name, inner)| (name.as_str(), inner)));
    let unwrapped = |inner: &'_ Value| inner.entries().count() == 1 && inner.get("value").is_some();
    let mut found: Vec<_> = own
        .map(|(name, inner)| (plain_name(name), inner.get("value").filter(|_| unwrapped(inner)).unwrap_or(inner)))
        .collect();
    if depth > 1 {
        found.extend(
            value.entries().map(|(_, inner)| inner).chain(value.items()).flat_map(|inner| settings(inner, depth - 1)),
        );
    }
    found
}

/// Whether the call asks for the edit's new value.
pub fn sets_value(differ: Differ, event: &Event, edit: &Edit) -> bool {
    let (before, after) = (words(edit.before.as_ref()), words(edit.after.as_ref()));
    let (name, is_removal) =
        (plain_name(edit.path.keys().last().unwrap_or_default()), starts_with_any(event, &REMOVING_VERBS));
    let settings = settings(&event.parameters, usize::MAX);
    let mut named = settings.iter().filter(|(other, _)| is_same_name(other, &name));
    if (!is_removal && !after.is_empty() && named.any(|(_, value)| words(Some(value)) == after))
        || switches(event, &name, &after)
    {
        return true;
    }
    if edit.after.as_ref().is_some_and(|value| value.document().is_some()) {
        return event.parameters.leaves().iter().any(|(_, leaf)| differ.equivalent(Some(leaf), edit.after.as_ref()));
    }
    let (given, names_key) = (words(Some(&event.parameters)), names_key(event, &edit.path));
    let changed = if is_removal { before.difference(&after) } else { after.difference(&before) };
    let changed: Vec<&String> = changed.filter(|word| !matches!(word.as_str(), "false" | "0")).collect();
    let is_unset = is_removal && after.is_empty() && (names_key || names_attribute(event, &edit.path));
    let is_telling = names_key || changed.iter().any(|word| word.len() >= DISTINCTIVE);
    is_unset || (!changed.is_empty() && is_telling && changed.iter().all(|word| given.contains(*word)))
}

/// `DisableKeyRotation` sets `enable_key_rotation` to false, and `DisableRule` a state to DISABLED.
fn switches(event: &Event, name: &str, after: &BTreeSet<String>) -> bool {
    [("Enable", "true", "enabled"), ("Disable", "false", "disabled")].iter().any(|(verb, flag, word)| {
        event
            .name
            .strip_prefix(verb)
            .is_some_and(|noun| after.contains(*word) || (after.contains(*flag) && name.contains(&plain_name(noun))))
    })
}

/// Whether the call names a map's key, such as a tag's, which an API can pass as a value.
pub fn names_key(event: &Event, path: &Path) -> bool {
    let Some(key) = path.keys().last().filter(|_| path.0.len() > 1 && !path.has_index()) else { return false };
    event.parameters.scalars().contains(&key)
        || event.parameters.leaves().iter().any(|(path, _)| path.keys().any(|other| other == key))
}

/// As `DeleteRetentionPolicy` does `retention_in_days`.
fn names_attribute(event: &Event, path: &Path) -> bool {
    let first_word = path.root().and_then(|root| root.split('_').next()).unwrap_or_default();
    first_word.len() >= DISTINCTIVE && event.name.to_lowercase().contains(first_word)
}

fn last_word(address: &Address) -> String {
    plain_name(address.kind().rsplit('_').next().unwrap_or_default())
}

/// Whether the call's name says that it is for this type of resource. Several can share an id, as a bucket's parts do.
pub fn is_about(event: &Event, address: &Address) -> bool {
    event.name.to_lowercase().contains(&last_word(address))
}

/// Whether the call deletes the resource itself, and not a part of it.
pub fn is_deletion(event: &Event, address: &Address) -> bool {
    let noun = ["Delete", "Terminate", "Release"].iter().find_map(|verb| event.name.strip_prefix(verb));
    // Lambda ends its calls' names with the API's date.
    let noun = noun
        .map(|noun| plain_name(noun.trim_end_matches(|c: char| c.is_ascii_digit())))
        .filter(|noun| !noun.is_empty());
    noun.is_some_and(|noun| plain_name(address.kind()).ends_with(&noun) || noun.ends_with(&last_word(address)))
}

/// The attributes of `held` that the call names and gives another value.
pub fn values_set(event: &Event, held: &Value) -> Vec<Edit> {
    let settings = if starts_with_any(event, &UPDATING_VERBS) { settings(&event.parameters, 2) } else { Vec::new() };
    let is_outermost = |given: &Value| event.parameters.entries().any(|(_, value)| std::ptr::eq(value, given));
    let edit = |(name, value): (&String, &Value)| {
        let plain = plain_name(name);
        // A one-word name, such as `description`, can be an inner structure's own.
        let given = settings
            .iter()
            .find(|(other, given)| is_same_name(other, &plain) && (name.contains('_') || is_outermost(given)))?
            .1;
        let after = match (value, given) {
            (Value::List(members), Value::String(joined)) if members.iter().all(|member| !member.is_container()) => {
                Value::List(joined.split(',').map(Value::from).collect())
            }
            (Value::Number(_), Value::Number(_)) | (Value::Bool(_), Value::Bool(_)) => given.clone(),
            // Some services log every parameter as text.
            (Value::Number(_) | Value::Bool(_), Value::String(text)) => serde_json::from_str(text)
                .ok()
                .filter(|typed| std::mem::discriminant(typed) == std::mem::discriminant(value))?,
            (Value::String(_), Value::String(text)) if !text.starts_with("HIDDEN_") && given.document().is_none() => {
                given.clone()
            }
            _ => return None,
        };
        let is_identity = matches!(name.as_str(), "id" | "arn" | "name" | "identifier");
        let edit =
            Edit { path: Path::default().key(name), before: Some(value.clone()), after: Some(after), noise: false };
        (!is_identity && words(edit.before.as_ref()) != words(edit.after.as_ref())).then_some(edit)
    };
    held.entries().filter(|_| !settings.is_empty()).filter_map(edit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::Agent;
    use crate::secrets::FingerprintKey;
    use crate::terraform::testing::{json, path};

    fn call(name: &str, parameters: &str) -> Event {
        let [id, service, region, account, actor, principal] = <[String; 6]>::default();
        let (time, name, parameters) = (Default::default(), name.to_owned(), json(parameters));
        Event {
            edition: crate::evidence::Edition::OF_EVENTS,
            id,
            time,
            service,
            name,
            region,
            account,
            actor,
            principal,
            agent: Agent::Console,
            error: None,
            parameters,
            version_id: None,
        }
    }

    #[test]
    fn each_spelling_sets_its_value_and_no_other() {
        let key = FingerprintKey::new(b"test");
        for (name, parameters, attribute, old, new) in [
            ("UpdateGroup", r#"{"vPCZoneIdentifier": "b,c"}"#, "vpc_zone_identifier", r#"["a"]"#, r#"["c", "b"]"#),
            (
                "SetTopicAttributes",
                r#"{"attributeName": "DisplayName", "attributeValue": "b"}"#,
                "display_name",
                r#""a""#,
                r#""b""#,
            ),
            ("UpdateTable", r#"{"throughput": {"readCapacityUnits": 50}}"#, "read_capacity", "5", "50"),
            (
                "SetQueueAttributes",
                r#"{"attributes": {"VisibilityTimeout": "99"}}"#,
                "visibility_timeout_seconds",
                "30",
                "99",
            ),
            (
                "ModifySubnetAttribute",
                r#"{"mapPublicIpOnLaunch": {"value": true}}"#,
                "map_public_ip_on_launch",
                "false",
                "true",
            ),
            ("DisableKeyRotation", "{}", "enable_key_rotation", "true", "false"),
            ("DisableRule", "{}", "state", r#""ENABLED""#, r#""DISABLED""#),
            ("CreateTags", r#"{"tags": [{"key": "Owner", "value": "b"}]}"#, "tags.Owner", r#""a""#, r#""b""#),
            ("DeleteRetentionPolicy", "{}", "retention_in_days", "14", "null"),
        ] {
            let edit = |before, after| Edit {
                path: path(attribute),
                before: Some(json(before)),
                after: Some(json(after)),
                noise: false,
            };
            assert!(sets_value(Differ::new(&key), &call(name, parameters), &edit(old, new)), "{name}");
            assert!(!sets_value(Differ::new(&key), &call(name, parameters), &edit(new, old)), "{name}, reversed");
        }
    }

    #[test]
    fn only_an_update_of_the_resource_itself_sets_its_attributes() {
        let held = json(r#"{"description": "mine"}"#);
        assert_eq!(values_set(&call("UpdateFunction", r#"{"description": "new"}"#), &held).len(), 1);
        assert_eq!(values_set(&call("PublishVersion", r#"{"description": "new"}"#), &held), []);
        assert_eq!(values_set(&call("UpdateFunction", r#"{"alias": {"description": "new"}}"#), &held), []);
    }
}
