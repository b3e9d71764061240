//! Applies the table's rows to one call and one resource.

use super::effect::{Effect, Meaning};
use super::identity::identifies;
use super::parameters::Parameters;
use super::row::{Existence, Identity, Row, Type};
use super::row_use::RowUse;
use super::table::{ANY_TYPE, TABLE};
use crate::diff::Differ;
use crate::evidence::Event;
use crate::terraform::{Path, Value};

/// `None` unless one of the rows, which are all for this call and type, is about the resource that `held` describes.
pub(super) fn meaning_of(differ: Differ, rows: &[&Row], event: &Event, kind: &str, held: &Value) -> Option<Meaning> {
    let known = TABLE.types.get(kind);
    let mut meaning = None::<Meaning>;
    for row in rows.iter().filter(|row| suits_state(row, held)) {
        let own_type = type_of(row, kind);
        let Some(identity) = row.identity.as_ref().or(own_type.map(|known| &known.identity)) else { continue };
        let is_account_wide = own_type.is_some_and(|known| known.account_wide);
        for parameters in choices(row, event) {
            let fits = |identity| identifies(differ, identity, &parameters, held, known);
            if applies(row, &parameters) && (is_account_wide || fits(identity)) && !fits(&row.unless) {
                let meaning = meaning.get_or_insert_default();
                RowUse { differ, row, parameters: &parameters, kind, held }.add_to(meaning);
                meaning.is_deferred |= row.deferred_unless.as_ref().is_some_and(|flag| !is_true(&parameters, flag));
            }
        }
    }
    let mut meaning = meaning?;
    let all = meaning.effects.clone();
    if all.contains(&Effect::Delete) && all.contains(&Effect::Create) {
        // Route 53 edits a record by deleting and creating it in one batch.
        meaning.effects.retain(|effect| effect.path().is_some());
    }
    let is_overwritten = |path: &Path| all.contains(&Effect::Overwrite(path.clone()));
    meaning.effects.retain(|effect| !matches!(effect, Effect::Hide(path) if is_overwritten(path)));
    Some(meaning)
}

fn type_of(row: &Row, kind: &str) -> Option<&'static Type> {
    TABLE.types.get(if row.types.iter().any(|other| other == kind) { kind } else { ANY_TYPE })
}

/// What a call must give in order to fit the row. `None` if it need give nothing.
pub(super) fn identity_of<'r>(row: &'r Row, kind: &str) -> Option<&'r Identity> {
    let own_type = type_of(row, kind);
    let is_account_wide = own_type.is_some_and(|known| known.account_wide);
    row.identity.as_ref().or(own_type.map(|known| &known.identity)).filter(|_| !is_account_wide)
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

pub(super) fn only_creates(row: &Row, event: &Event) -> bool {
    row.effect == Some(Existence::Create)
        && row.set.is_empty()
        && row.blocks.is_empty()
        && choices(row, event).iter().any(|parameters| applies(row, parameters))
}

pub(super) fn choices<'a>(row: &'a Row, event: &'a Event) -> Vec<Parameters<'a>> {
    match &row.each {
        Some(list) => Parameters::for_each(&event.parameters, list),
        None => vec![Parameters::whole(&event.parameters)],
    }
}

fn is_true(parameters: &Parameters, flag: &str) -> bool {
    parameters.value(flag).is_some_and(|value| value.scalar_text() == Some("true"))
}

fn suits_state(row: &Row, held: &Value) -> bool {
    let has_value = |attribute: &Path| held.at(&attribute.0).is_some_and(|value| !value.is_empty());
    row.when_held.iter().all(|(attribute, wanted)| has_value(attribute) == *wanted)
}

pub(super) fn applies(row: &Row, parameters: &Parameters) -> bool {
    let holds = |(parameter, wanted): (&String, &Value)| {
        let given = parameters.value(parameter);
        match wanted {
            Value::Bool(is_present) => given.is_some() == *is_present,
            _ => given.is_some_and(|given| has_text(&given, wanted.scalar_text().unwrap_or_default())),
        }
    };
    let has_no_others = row.only.is_empty() || parameters.has_only(&row.only);
    !is_true(parameters, "dryRun") && has_no_others && row.when.iter().all(holds)
}

/// `a|b` is either text, and `!a` is any value but that one.
fn has_text(given: &Value, wanted: &str) -> bool {
    match wanted.strip_prefix('!') {
        Some(other) => given.scalar_text() != Some(other),
        None => wanted.split('|').any(|text| given.scalar_text() == Some(text)),
    }
}
