//! Cuts the blocks that a call gives into facts about single units.
//!
//! A request leaves out what the API fills in, so it describes a block only in part. In a single block, each field that
//! the request gives is a unit. In a set, a member is told by its whole content, so each requested member is looked for
//! among those that the set is known to have had. The call may also have changed what it does not give: that is hidden.

use std::collections::{BTreeMap, BTreeSet};

use crate::calls::Effect;
use crate::diff::{Differ, alike, is_choice, is_marker, same};
use crate::terraform::{Path, PathStep, Value};
use crate::timeline::call_matching::MatchedCall;
use crate::timeline::fact::{About, Fact, FactKind, Fate, Told};
use crate::timeline::gather::gatherer::Gatherer;
use crate::timeline::layout::{is_blocks, value_at};
use crate::timeline::unit::Unit;

/// A member that a set has had.
struct KnownMember {
    key: Value,
    block: Value,
    /// Only a refresh or another version shows it, so it may be what the API made of this very request.
    may_be_result: bool,
}

impl Gatherer<'_> {
    /// A call can be the first to give a list its second block.
    pub fn learn_from_calls(&mut self, calls: &[MatchedCall]) {
        for effect in calls.iter().flat_map(|call| &call.meaning.effects) {
            if let Effect::Blocks(path, blocks) = effect {
                self.layout.learn_below(path, blocks);
            }
        }
    }

    pub(super) fn add_blocks(&mut self, held: &Value, path: &Path, requested: &Value, fact: Fact) {
        let old = value_at(held, path);
        let mut told = self.values_asked_for(held, path, requested);
        if fact.kind == FactKind::Tried(Fate::Worked) {
            told.retain(|unit, value| !self.is_saved_otherwise(&fact, unit, value));
        }
        for (unit, value) in told {
            let from = unit.path().filter(|_| unit.set().is_none()).and_then(|own| old.at(&own.0[path.0.len()..]));
            self.facts.push(Fact { about: About::Unit(unit), value: Told::Value(value), from, ..fact.clone() });
        }
        self.facts.push(Fact { about: About::Within(path.clone()), ..super::with_hidden_value(fact) });
    }

    /// A provider sends settings that it does not keep. So a run that saved the resource knows better than its own call.
    fn is_saved_otherwise(&self, call: &Fact, unit: &Unit, value: &Value) -> bool {
        let has_saved = self.written.contains_key(&call.slot.run);
        let saved = self.instance(self.run(call.slot.run).after()).filter(|_| has_saved);
        let (Some(saved), Some(path)) = (saved, unit.path()) else { return false };
        let mut kept = value_at(&saved.attributes, path);
        if let Unit::Member { key, .. } = unit {
            let mut members = self.layout.members(path, kept.items(), saved.attributes.text_of("id"));
            kept = members.remove(key).unwrap_or_default();
        }
        !alike(self.layout.differ, path, value, &kept)
    }

    /// For the units that the call changes, and those that any other fact is about.
    fn values_asked_for(&self, held: &Value, path: &Path, requested: &Value) -> BTreeMap<Unit, Value> {
        let mut changes = Vec::new();
        self.layout.compare(path, &value_at(held, path), requested, held.text_of("id"), &mut changes);
        let mut units: BTreeSet<&Unit> = changes.iter().map(|change| &change.unit).collect();
        for fact in &self.facts {
            if let About::Unit(unit) = &fact.about
                && unit.path().is_some_and(|own| path.covers(own))
            {
                units.insert(unit);
            }
        }
        let (mut told, mut sets) = (BTreeMap::new(), BTreeSet::new());
        for unit in units {
            let Some(own) = unit.path() else { continue };
            let Some(value) = requested_at(requested, &own.0[path.0.len()..]) else { continue };
            if value.mask().is_some() || value_at(held, own).mask().is_some() {
                continue;
            }
            if unit.set().is_none() {
                if !is_blocks(value.items()) || value.items().only().is_some_and(is_choice) {
                    told.insert(unit.clone(), value.clone());
                }
            } else if sets.insert(own) {
                for (key, block) in self.members_asked_for(held, own, value) {
                    told.insert(Unit::Member { set: own.clone(), key }, block);
                }
            }
        }
        told
    }

    /// Each member by its key, with null for one that the set lacks after the call.
    fn members_asked_for(&self, held: &Value, set: &Path, requested: &Value) -> BTreeMap<Value, Value> {
        let known = self.known_members(held, set);
        let (mut told, mut unsure, mut has_new_member) = (BTreeMap::new(), BTreeSet::new(), false);
        for (key, block) in self.layout.members(set, requested.items(), held.text_of("id")) {
            let fitting: Vec<&KnownMember> =
                known.iter().filter(|member| block_fits(self.layout.differ, set, &block, &member.block)).collect();
            match fitting.first() {
                Some(first) if fitting.iter().all(|other| other.key == first.key) => {
                    told.insert(first.key.clone(), first.block.clone());
                }
                Some(_) => unsure.extend(fitting.iter().map(|member| &member.key)),
                None => {
                    has_new_member = true;
                    told.insert(key, block);
                }
            }
        }
        for member in &known {
            let may_stay = unsure.contains(&member.key) || (has_new_member && member.may_be_result);
            if !may_stay {
                told.entry(member.key.clone()).or_default();
            }
        }
        told
    }

    /// Those that the state holds come first.
    fn known_members(&self, held: &Value, set: &Path) -> Vec<KnownMember> {
        let members = self.layout.members(set, value_at(held, set).items(), held.text_of("id"));
        let mut known: Vec<KnownMember> =
            members.into_iter().map(|(key, block)| KnownMember { key, block, may_be_result: false }).collect();
        let mut seen = BTreeSet::new();
        for fact in &self.facts {
            let About::Unit(Unit::Member { set: own, key }) = &fact.about else { continue };
            let Told::Value(block @ Value::Map(_)) = &fact.value else { continue };
            if own == set && seen.insert(block) {
                known.push(KnownMember {
                    key: key.clone(),
                    block: block.clone(),
                    may_be_result: fact.call().is_none(),
                });
            }
        }
        known
    }
}

/// `None` if the request does not say. A block lacks the fields that are unknown, but a map lacks the keys that are unset.
fn requested_at<'v>(requested: &'v Value, steps: &[PathStep]) -> Option<&'v Value> {
    match (requested, steps) {
        (Value::Null | Value::Secret(_), _) | (_, []) => Some(requested),
        (Value::List(blocks), [PathStep::Index(index), PathStep::Key(name), rest @ ..]) => {
            requested_at(blocks.get(*index)?.get(name)?, rest)
        }
        (Value::Map(map), [PathStep::Key(key)]) => Some(map.get(key).unwrap_or(&Value::Null)),
        _ => None,
    }
}

/// Whether `actual` can be what the API made of the requested block, which lies in the list at `path`.
fn block_fits(differ: Differ, path: &Path, requested: &Value, actual: &Value) -> bool {
    requested.entries().all(|(name, field)| {
        field_fits(differ, &path.index(0).key(name), field, actual.get(name).unwrap_or(&Value::Null))
    })
}

fn field_fits(differ: Differ, path: &Path, requested: &Value, actual: &Value) -> bool {
    if requested.mask().is_some() || actual.mask().is_some() {
        return true;
    }
    if is_marker(requested) || is_marker(actual) {
        return requested.is_empty() == actual.is_empty() && (is_marker(requested) || requested.is_unset());
    }
    if matches!(requested, Value::Map(_)) {
        return same(differ, requested, actual);
    }
    if !is_blocks(requested.items()) {
        return alike(differ, path, requested, actual);
    }
    let (requested, actual) = (requested.items(), actual.items());
    let fits = |block: &Value, other: &Value| block_fits(differ, path, block, other);
    let has_place = |block: &Value| actual.iter().chain([&Value::Null]).any(|other| fits(block, other));
    let is_asked_for = |other: &Value| requested.iter().any(|block| fits(block, other));
    requested.iter().all(has_place) && actual.iter().all(is_asked_for)
}
