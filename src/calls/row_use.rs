//! The effects of one row that fits a call and a resource.

use super::conversion::{as_attribute, as_tags};
use super::edited_rule::{Likeness, likeness};
use super::effect::{Effect, Meaning};
use super::parameters::Parameters;
use super::row::{Existence, Member, Row, Translation};
use super::table::{TABLE, members_of};
use crate::diff::Differ;
use crate::terraform::{List, Map, Path, PathStep, Value};

pub(super) struct RowUse<'a> {
    pub differ: Differ<'a>,
    pub row: &'a Row,
    pub parameters: &'a Parameters<'a>,
    pub kind: &'a str,
    /// The resource's attributes in the state.
    pub held: &'a Value,
}

impl RowUse<'_> {
    pub fn add_to(&self, meaning: &mut Meaning) {
        let settings = self.settings();
        let mut effects = Vec::new();
        match self.row.effect {
            Some(Existence::Create) => effects.push(Effect::Create),
            Some(Existence::Delete) => effects.push(Effect::Delete),
            Some(Existence::Lose) if self.changes_any(&settings) && !meaning.effects.contains(&Effect::Lose) => {
                effects.push(Effect::Lose);
            }
            Some(Existence::Lose) | None => {}
        }
        let hidden = self.hidden(&settings);
        effects.extend(settings);
        effects.extend(self.blocks());
        effects.extend(hidden);
        effects.extend(self.joins_and_leaves());
        effects.extend(self.edited_member(&mut meaning.unproven));
        effects.extend(self.map_entries());
        effects.retain(|effect| effect.path().is_none_or(|path| has_place_for(self.held, &path.0)));
        meaning.effects.append(&mut effects);
    }

    fn old(&self, attribute: &Path) -> Value {
        self.held.at(&attribute.0).unwrap_or_default()
    }

    fn settings(&self) -> Vec<Effect> {
        let mut effects = Vec::new();
        for (attribute, parameter) in &self.row.set {
            if let Some(given) = self.parameters.value(parameter) {
                effects.push(set_or_hide(attribute.clone(), self.new_value(attribute, given)));
            }
        }
        effects.extend(self.keyed_setting());
        effects
    }

    fn keyed_setting(&self) -> Option<Effect> {
        let pair = self.row.pair.as_ref()?;
        let key = self.parameters.value(&pair.key)?;
        let given = self.parameters.value(&pair.value)?;
        let path = keyed_path(self.row, key.as_str()?)?;
        let value = self.new_value(&path, given);
        Some(set_or_hide(path, value))
    }

    fn new_value(&self, attribute: &Path, mut given: Value) -> Option<Value> {
        if let Some(spellings) = self.row.translate.get(attribute) {
            return spellings.get(given.scalar_text()?).cloned();
        }
        let old = self.old(attribute);
        if let Some(spelling) = self.row.read_as.get(attribute) {
            given = spelling.read_back(given, &old, self.held, self.parameters)?;
        }
        as_attribute(&given, &old)
    }

    /// Whether one of the effects sets another value than the state's.
    fn changes_any(&self, effects: &[Effect]) -> bool {
        effects.iter().any(|effect| {
            let Effect::Set(path, new) = effect else { return false };
            let Some(old) = self.held.at(&path.0) else { return false };
            let are_both_unset = old.is_zero() && new.is_zero();
            !are_both_unset && !self.differ.equivalent(Some(&old), Some(new))
        })
    }

    fn blocks(&self) -> Vec<Effect> {
        let own = TABLE.types.get(self.kind);
        let owner = own.and_then(|own| TABLE.types.get(own.blocks_like.as_deref()?)).or(own);
        let by_names_alone = Translation::default();
        let translation = owner.map_or(&by_names_alone, |owner| &owner.blocks);
        let mut effects = Vec::new();
        for (attribute, parameter) in self.row.blocks.iter().filter(|(_, given)| self.parameters.mentions(given)) {
            let name = attribute.keys().next_back().unwrap_or_default();
            let old = match self.old(attribute) {
                Value::Null => Value::List(List::new()),
                old => old,
            };
            let given = self.parameters.value(parameter);
            effects.push(match given.and_then(|given| translation.attribute(name, &given, &old)) {
                Some(blocks) => Effect::Blocks(attribute.clone(), blocks),
                None => Effect::Hide(attribute.clone()),
            });
        }
        effects
    }

    /// A form that changes one of the row's `settings` may only send the hidden value along.
    fn hidden(&self, settings: &[Effect]) -> Vec<Effect> {
        let mut effects = Vec::new();
        for (attribute, parameter) in &self.row.hidden {
            if self.parameters.mentions(parameter) {
                effects.push(Effect::Hide(attribute.clone()));
            }
        }
        for (attribute, parameter) in &self.row.overwrites {
            let is_shown = settings.iter().any(|effect| matches!(effect, Effect::Set(path, _) if path == attribute));
            if is_shown || !self.parameters.mentions(parameter) {
                continue;
            }
            let path = attribute.clone();
            effects.push(if self.changes_any(settings) { Effect::Hide(path) } else { Effect::Overwrite(path) });
        }
        effects
    }

    fn joins_and_leaves(&self) -> Vec<Effect> {
        let mut effects = Vec::new();
        for (attribute, member) in &self.row.add {
            let added = self.members(attribute, member).into_iter();
            effects.extend(added.map(|member| Effect::Add(attribute.clone(), member)));
        }
        for (attribute, member) in &self.row.remove {
            let removed = self.members(attribute, member).into_iter();
            effects.extend(removed.map(|member| Effect::Remove(attribute.clone(), member)));
        }
        effects
    }

    /// The edited member joins the set that it is most like. Where that is in doubt, the effects are also `unproven`.
    fn edited_member(&self, unproven: &mut Vec<Effect>) -> Vec<Effect> {
        let mut candidates = Vec::new();
        for (attribute, member) in &self.row.edit {
            let Some(rule) = members_of(self.kind, attribute) else { continue };
            for edited in self.members(attribute, member) {
                let likeness = likeness(&edited, &self.old(attribute), rule, self.held.text_of("id"));
                candidates.push((likeness, Effect::Add(attribute.clone(), edited)));
            }
        }
        let best = candidates.iter().map(|(likeness, _)| *likeness).max();
        candidates.retain(|(likeness, _)| Some(*likeness) == best && *likeness != Likeness::Same);
        let effects: Vec<Effect> = candidates.into_iter().map(|(_, effect)| effect).collect();
        if effects.len() > 1 || best != Some(Likeness::Alike) {
            unproven.extend(effects.iter().cloned());
        }
        effects
    }

    fn members(&self, attribute: &Path, member: &Member) -> Vec<Value> {
        let fields = match member {
            Member::Scalar(parameter) => {
                let given = self.parameters.value(parameter);
                return given.iter().flat_map(Value::elements).cloned().collect();
            }
            Member::Block(fields) => fields,
        };
        let mut block = Map::new();
        for (name, parameter) in fields {
            if let Some(given) = self.parameters.value(parameter) {
                block.insert(name, given);
            }
        }
        let Some(rule) = members_of(self.kind, attribute) else { return Vec::new() };
        let telling = if rule.spread.is_empty() { &rule.key } else { &rule.spread };
        let is_told = telling.iter().any(|name| block.contains_key(name));
        let block = Value::Map(block);
        if is_told && !block.holds_placeholder() { vec![block] } else { Vec::new() }
    }

    /// Tags, unless the row names another map.
    fn map_entries(&self) -> Vec<Effect> {
        let all = self.row.map.clone().unwrap_or_else(|| Path::default().key("tags"));
        let given = |parameter: &Option<String>| self.parameters.value(parameter.as_deref()?);
        let mut effects = Vec::new();
        if let Some(tags) = given(&self.row.retag) {
            let is_readable = !tags.holds_placeholder() && !matches!(tags, Value::Secret(_));
            effects.push(set_or_hide(all.clone(), is_readable.then(|| Value::Map(as_tags(&tags)))));
        }
        for (key, value) in given(&self.row.tag).iter().flat_map(as_tags) {
            if Value::from(key.as_str()).holds_placeholder() {
                effects.push(self.hidden_entries(&all));
            } else {
                effects.push(set_or_hide(all.key(&key), Some(value)));
            }
        }
        for (key, value) in given(&self.row.untag).iter().flat_map(as_tags) {
            if Value::from(key.as_str()).holds_placeholder() {
                effects.push(self.hidden_entries(&all));
                continue;
            }
            // EC2 removes a tag whose value is given only if it has that value.
            let own = ["tags", "tags_all"].iter().find_map(|tags| self.held.get(tags)?.get(&key));
            let is_other_value =
                !value.is_empty() && own.is_some_and(|own| !self.differ.equivalent(Some(own), Some(&value)));
            effects.push(if is_other_value {
                Effect::Hide(all.key(&key))
            } else {
                Effect::Set(all.key(&key), Value::Null)
            });
        }
        effects
    }

    /// A call that does nothing but tag was made to change the tags. A form may only send them back.
    fn hidden_entries(&self, map: &Path) -> Effect {
        let only_tags = self.row.effect.is_none() && self.row.attributes().next().is_none();
        if only_tags { Effect::Overwrite(map.clone()) } else { Effect::Hide(map.clone()) }
    }
}

/// The attribute that a key stands for, or the entry of a map.
fn keyed_path(row: &Row, key: &str) -> Option<Path> {
    for (attribute, pattern) in &row.keyed {
        if pattern == key {
            return Some(attribute.clone());
        }
        if let Some(entry) = pattern.strip_suffix('*').and_then(|start| key.strip_prefix(start)) {
            // A JSON pointer escapes these two characters.
            return Some(attribute.key(&entry.replace("~1", "/").replace("~0", "~")));
        }
    }
    None
}

fn set_or_hide(path: Path, value: Option<Value>) -> Effect {
    match value {
        Some(value) if !value.holds_placeholder() => Effect::Set(path, value),
        _ => Effect::Hide(path),
    }
}

/// The state's version of the provider may not have the attribute. A map takes any key, and an empty list any block.
fn has_place_for(held: &Value, steps: &[PathStep]) -> bool {
    match steps {
        [PathStep::Key(name), PathStep::Index(index), rest @ ..] => held
            .get(name)
            .is_some_and(|blocks| blocks.items().get(*index).is_none_or(|block| has_place_for(block, rest))),
        [PathStep::Key(name), ..] => held.get(name).is_some(),
        _ => true,
    }
}
