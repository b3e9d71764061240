//! Relates CloudTrail events to resources and their attributes, which the APIs spell in their own ways.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;

use crate::diff::{Differ, Edit};
use crate::evidence::Event;
use crate::terraform::{Address, Path, Value};

const REMOVING_VERBS: [&str; 8] =
    ["Delete", "Terminate", "Remove", "Revoke", "Untag", "Detach", "Disassociate", "Deregister"];
/// A shorter value, such as 1 or true, can be in a call by chance.
const DISTINCTIVE: usize = 5;

/// The events that name each managed resource, oldest first.
#[derive(Default)]
pub struct Trail(pub BTreeMap<Address, Vec<Rc<Event>>>);

impl Trail {
    /// `names` are the ids, ARNs and names that each address has had.
    pub fn new(names: &[(String, bool, Address)], events: Vec<Event>) -> Self {
        let (mut owners, mut arns) = (HashMap::<&str, Vec<&Address>>::default(), HashMap::default());
        for (name, _, address) in names.iter().filter(|(.., address)| address.is_managed()) {
            owners.entry(name).or_default().push(address);
            if name.starts_with("arn:") {
                arns.insert(address, name.as_str());
            }
        }
        let mut trail = Self::default();
        for event in events.into_iter().map(Rc::new) {
            let named = event.names().into_iter().filter_map(|name| Some((name, owners.get(name)?)));
            let named = named.flat_map(|(name, owners)| owners.iter().map(move |address| (name, *address)));
            let fitting = named.filter(|(name, address)| {
                name.starts_with("arn:") || arns.get(address).is_none_or(|arn| is_in_scope(&event, arn))
            });
            for address in fitting.map(|(_, address)| address).collect::<BTreeSet<_>>() {
                trail.0.entry(address.clone()).or_default().push(event.clone());
            }
        }
        trail
    }

    pub fn of(&self, address: &Address) -> &[Rc<Event>] {
        self.0.get(address).map_or(&[], Vec::as_slice)
    }
}

/// Names repeat across services, regions and accounts.
fn is_in_scope(event: &Event, arn: &str) -> bool {
    let [_, _, service, region, account, ..] = arn.split(':').collect::<Vec<_>>()[..] else { return true };
    let agree = |a: &str, b: &str| a.is_empty() || b.is_empty() || a == b;
    let service = if service == "cloudwatch" { "monitoring" } else { service };
    (agree(service, &event.service) || event.service == "tagging")
        && agree(region, &event.region)
        && agree(account, &event.account)
}

/// `vPCZoneIdentifier` and `vpc_zone_identifier` are one word, and so are a plural and its singular.
fn plain_name(name: &str) -> String {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    letters.trim_end_matches('s').to_owned()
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

/// The parameter that has the attribute's name.
fn parameter<'a>(value: &'a Value, name: &str) -> Option<&'a Value> {
    let direct = value.entries().find(|(key, _)| plain_name(key) == name).map(|(_, value)| value);
    direct.or_else(|| {
        value.entries().map(|(_, inner)| inner).chain(value.items()).find_map(|inner| parameter(inner, name))
    })
}

/// Whether the call asks for the edit's new value.
pub fn sets_value(differ: Differ, event: &Event, edit: &Edit) -> bool {
    let (before, after) = (words(edit.before.as_ref()), words(edit.after.as_ref()));
    let named = edit.path.keys().last().and_then(|key| parameter(&event.parameters, &plain_name(key)));
    let is_removal = REMOVING_VERBS.iter().any(|verb| event.name.starts_with(verb));
    if named.is_some_and(|named| !is_removal && !after.is_empty() && words(Some(named)) == after) {
        return true;
    }
    if edit.after.as_ref().is_some_and(|value| value.document().is_some()) {
        return event.parameters.leaves().iter().any(|(_, leaf)| differ.equivalent(Some(leaf), edit.after.as_ref()));
    }
    let mut given = words(Some(&event.parameters));
    given.extend(
        event.parameters.leaves().iter().flat_map(|(path, _)| path.keys().map(str::to_lowercase).collect::<Vec<_>>()),
    );
    let changed = if is_removal { before.difference(&after) } else { after.difference(&before) };
    let changed: Vec<&String> = changed.filter(|word| !matches!(word.as_str(), "false" | "0")).collect();
    // A tag is named by its key, which an API passes as a value.
    let names_key =
        edit.path.0.len() > 1 && edit.path.keys().last().is_some_and(|key| given.contains(&key.to_lowercase()));
    let is_unset = is_removal && after.is_empty() && (names_key || names_attribute(event, &edit.path));
    let is_telling = names_key || changed.iter().any(|word| word.len() >= DISTINCTIVE);
    is_unset || (!changed.is_empty() && is_telling && changed.iter().all(|word| given.contains(*word)))
}

/// As `DeleteRetentionPolicy` does `retention_in_days`.
fn names_attribute(event: &Event, path: &Path) -> bool {
    let first_word = path.root().and_then(|root| root.split('_').next()).unwrap_or_default();
    first_word.len() >= DISTINCTIVE && event.name.to_lowercase().contains(first_word)
}

/// Whether the call deletes the resource itself, and not a part of it.
pub fn is_deletion(event: &Event, address: &Address) -> bool {
    let noun = ["Delete", "Terminate", "Release"].iter().find_map(|verb| event.name.strip_prefix(verb));
    noun.is_some_and(|noun| {
        plain_name(address.kind()).ends_with(&plain_name(noun))
            || plain_name(noun).ends_with(&plain_name(address.kind().rsplit('_').next().unwrap_or_default()))
    })
}

/// The attributes of `held` that the call names and gives another value.
pub fn values_set(event: &Event, held: &Value) -> Vec<Edit> {
    let is_update = !["Create", "Run", "Start"].iter().chain(&REMOVING_VERBS).any(|verb| event.name.starts_with(verb));
    let edit = |(name, value): (&String, &Value)| {
        let given = event.parameters.entries().find(|(key, _)| plain_name(key) == plain_name(name))?.1;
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
    held.entries().filter(|_| is_update).filter_map(edit).collect()
}
