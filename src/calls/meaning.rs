//! Applies the table's rows to one call and one resource.

use super::conversion::{as_attribute, as_tags};
use super::effect::{Effect, Meaning};
use super::identity::identifies;
use super::parameters::Parameters;
use super::row::{Existence, Member, Row};
use super::table::{ANY_TYPE, TABLE, members_of};
use crate::diff::Differ;
use crate::evidence::Event;
use crate::terraform::{Map, Path, Step, Value};

/// `None` unless the table says that the call is about this resource, whose attributes are `held`.
pub fn meaning(differ: Differ, event: &Event, kind: &str, held: &Value) -> Option<Meaning> {
    let known = TABLE.types.get(kind);
    let ignore_case = known.is_some_and(|known| known.ignore_case);
    let mut meaning = None::<Meaning>;
    for row in TABLE.rows_for(event).filter(|row| row.types.iter().any(|other| other == kind || other == ANY_TYPE)) {
        let own_type = if row.types.iter().any(|other| other == kind) { known } else { TABLE.types.get(ANY_TYPE) };
        let Some(identity) = row.identity.as_ref().or(own_type.map(|known| &known.identity)) else { continue };
        for parameters in choices(row, event) {
            if applies(row, &parameters) && identifies(differ, identity, &parameters, held, ignore_case) {
                let meaning = meaning.get_or_insert_default();
                meaning.effects.extend(effects(differ, row, &parameters, kind, held));
                meaning.is_deferred |= row.deferred_unless.as_ref().is_some_and(|flag| !is_true(&parameters, flag));
            }
        }
    }
    if let Some(Meaning { effects, .. }) = &mut meaning
        && effects.contains(&Effect::Delete)
        && effects.contains(&Effect::Create)
    {
        // Route 53 edits a record by deleting and creating it in one batch.
        effects.retain(|effect| effect.path().is_some());
    }
    meaning
}

/// Whether the call fails if what it adds is there already, so that its success shows that it was not.
pub fn refuses_duplicates(event: &Event) -> bool {
    const NAMES: [&str; 4] =
        ["AuthorizeSecurityGroupIngress", "AuthorizeSecurityGroupEgress", "CreateRoute", "CreateNetworkAclEntry"];
    event.service == "ec2" && NAMES.contains(&event.name.as_str())
}

/// Whether the call's verb rules out that it added anything.
pub fn only_removes(event: &Event) -> bool {
    ["Revoke", "Delete", "Remove", "Detach", "Disassociate", "Deregister"]
        .iter()
        .any(|verb| event.name.starts_with(verb))
}

/// The types of resource that the call does nothing but create.
pub fn created_types(event: &Event) -> Vec<&'static str> {
    let creates = |row: &&Row| {
        row.effect == Some(Existence::Create)
            && row.set.is_empty()
            && choices(row, event).iter().any(|parameters| applies(row, parameters))
    };
    TABLE.rows_for(event).filter(creates).flat_map(|row| &row.types).map(String::as_str).collect()
}

fn choices<'a>(row: &'a Row, event: &'a Event) -> Vec<Parameters<'a>> {
    match &row.each {
        Some(list) => Parameters::for_each(&event.parameters, list),
        None => vec![Parameters::whole(&event.parameters)],
    }
}

fn is_true(parameters: &Parameters, flag: &str) -> bool {
    parameters.value(flag).is_some_and(|value| value.scalar_text() == Some("true"))
}

fn applies(row: &Row, parameters: &Parameters) -> bool {
    let holds = |(parameter, wanted): (&String, &Value)| {
        let given = parameters.value(parameter);
        match wanted {
            Value::Bool(is_present) => given.is_some() == *is_present,
            _ => {
                let mut allowed = wanted.scalar_text().unwrap_or_default().split('|');
                given.is_some_and(|given| allowed.any(|text| given.scalar_text() == Some(text)))
            }
        }
    };
    !is_true(parameters, "dryRun") && row.when.iter().all(holds)
}

fn effects(differ: Differ, row: &Row, parameters: &Parameters, kind: &str, held: &Value) -> Vec<Effect> {
    let mut effects = Vec::new();
    match row.effect {
        Some(Existence::Create) => effects.push(Effect::Create),
        Some(Existence::Delete) => effects.push(Effect::Delete),
        None => {}
    }
    for (attribute, parameter) in &row.set {
        let Some(given) = parameters.value(parameter) else { continue };
        let value = match row.translate.get(attribute) {
            Some(spellings) => given.scalar_text().and_then(|text| spellings.get(text)).cloned(),
            None => as_attribute(&given, &held.at(&attribute.0).unwrap_or_default()),
        };
        effects.push(set_or_hide(attribute.clone(), value));
    }
    for (attribute, parameter) in &row.hidden {
        if parameters.mentions(parameter) {
            effects.push(Effect::Hide(attribute.clone()));
        }
    }
    for (attribute, member) in &row.add {
        let added = members(member, parameters, kind, attribute);
        effects.extend(added.into_iter().map(|member| Effect::Add(attribute.clone(), member)));
    }
    for (attribute, member) in &row.remove {
        let removed = members(member, parameters, kind, attribute);
        effects.extend(removed.into_iter().map(|member| Effect::Remove(attribute.clone(), member)));
    }
    effects.extend(tag_effects(differ, row, parameters, held));
    effects.retain(|effect| effect.path().is_none_or(|path| has_place_for(held, &path.0)));
    effects
}

fn set_or_hide(path: Path, value: Option<Value>) -> Effect {
    match value {
        Some(value) if !value.holds_placeholder() => Effect::Set(path, value),
        _ => Effect::Hide(path),
    }
}

fn members(member: &Member, parameters: &Parameters, kind: &str, attribute: &Path) -> Vec<Value> {
    let fields = match member {
        Member::Scalar(parameter) => {
            return parameters
                .value(parameter)
                .map(|given| given.elements().into_iter().cloned().collect())
                .unwrap_or_default();
        }
        Member::Block(fields) => fields,
    };
    let mut block = Map::new();
    for (name, parameter) in fields {
        if let Some(given) = parameters.value(parameter) {
            block.insert(name.clone(), given);
        }
    }
    let Some(rule) = members_of(kind, attribute) else { return Vec::new() };
    let telling = if rule.spread.is_empty() { &rule.key } else { &rule.spread };
    let is_told = telling.iter().any(|name| block.contains_key(name));
    let block = Value::Map(block);
    if is_told && !block.holds_placeholder() { vec![block] } else { Vec::new() }
}

fn tag_effects(differ: Differ, row: &Row, parameters: &Parameters, held: &Value) -> Vec<Effect> {
    let all = Path::default().key("tags");
    let given = |parameter: &Option<String>| parameters.value(parameter.as_deref()?);
    let mut effects = Vec::new();
    if let Some(tags) = given(&row.retag) {
        let is_readable = !tags.holds_placeholder() && !matches!(tags, Value::Secret(_));
        effects.push(set_or_hide(all.clone(), is_readable.then(|| Value::Map(as_tags(&tags)))));
    }
    for (key, value) in given(&row.tag).iter().flat_map(as_tags) {
        if Value::from(key.as_str()).holds_placeholder() {
            effects.push(Effect::Hide(all.clone()));
        } else {
            effects.push(set_or_hide(all.key(&key), Some(value)));
        }
    }
    for (key, value) in given(&row.untag).iter().flat_map(as_tags) {
        // EC2 removes a tag whose value is given only if it has that value.
        let own = ["tags", "tags_all"].iter().find_map(|tags| held.get(tags)?.get(&key));
        let is_other_value = !value.is_empty() && own.is_some_and(|own| !differ.equivalent(Some(own), Some(&value)));
        effects.push(if is_other_value {
            Effect::Hide(all.key(&key))
        } else {
            Effect::Set(all.key(&key), Value::Null)
        });
    }
    effects
}

/// The state's version of the provider may not have the attribute. A map takes any key, and an empty list any block.
fn has_place_for(held: &Value, steps: &[Step]) -> bool {
    match steps {
        [Step::Key(name), Step::Index(index), rest @ ..] => held
            .get(name)
            .is_some_and(|blocks| blocks.items().get(*index).is_none_or(|block| has_place_for(block, rest))),
        [Step::Key(name), ..] => held.get(name).is_some(),
        _ => true,
    }
}
