//! Cuts what a call sets into facts about single units.

mod blocks;

use super::gatherer::Gatherer;
use crate::calls::Effect;
use crate::secrets::is_credential;
use crate::terraform::{Path, Value};
use crate::timeline::fact::{About, Doubt, Fact, FactKind, Fate, Told};
use crate::timeline::layout::value_at;
use crate::timeline::unit::Unit;

impl Gatherer<'_> {
    /// `held` is what the state had, and `fact` the call as a whole.
    pub fn add_setting(&mut self, held: &Value, effect: &Effect, fact: Fact) {
        match effect {
            Effect::Set(path, value) => self.add_set(held, path, value, fact),
            Effect::Blocks(path, blocks) => self.add_blocks(held, path, blocks, fact),
            Effect::Hide(path) => self.add_hidden(held, path, with_hidden_value(fact)),
            Effect::Overwrite(path) => self.add_overwritten(held, path, fact),
            Effect::Add(path, member) => self.add_member(held, path, member, Direction::Joins, fact),
            Effect::Remove(path, member) => self.add_member(held, path, member, Direction::Leaves, fact),
            Effect::Create | Effect::Delete | Effect::Lose => {}
        }
    }

    fn add_set(&mut self, held: &Value, path: &Path, value: &Value, fact: Fact) {
        let old = value_at(held, path);
        if !matches!(old, Value::Map(_))
            && !matches!(value, Value::Map(_))
            && !old.items().iter().any(Value::is_container)
        {
            let about = About::Unit(Unit::Attribute(path.clone()));
            return self.facts.push(Fact { about, value: Told::Value(value.clone()), from: Some(old), ..fact });
        }
        // The call replaces a whole map or set, so it unsets whatever it does not give.
        let (mut given, mut changed) = (Vec::new(), Vec::new());
        self.layout.compare(path, &Value::Null, value, held.text_of("id"), &mut given);
        self.layout.compare(path, &old, value, held.text_of("id"), &mut changed);
        changed.retain(|change| given.iter().all(|given| given.unit != change.unit));
        for change in given.into_iter().chain(changed) {
            self.facts.push(Fact { about: About::Unit(change.unit), value: Told::Value(change.after), ..fact.clone() });
        }
        self.facts.push(Fact { about: About::Within(path.clone()), value: Told::Value(Value::Null), ..fact });
    }

    fn add_hidden(&mut self, held: &Value, path: &Path, mut fact: Fact) {
        let is_leaf = held.at(&path.0).is_some_and(|old| !old.is_container() && !old.is_empty())
            && path
                .0
                .len()
                .checked_sub(1)
                .is_none_or(|last| !matches!(held.at(&path.0[..last]), Some(Value::Secret(_))));
        fact.about = if is_leaf { About::Unit(Unit::Attribute(path.clone())) } else { About::Within(path.clone()) };
        self.facts.push(fact);
    }

    /// Somebody else's call surely changed the attribute as a whole, though not each part of it. Terraform's own may only
    /// have sent what the state holds.
    fn add_overwritten(&mut self, held: &Value, path: &Path, mut fact: Fact) {
        // A new password does not wait for a maintenance window, as the rest of its call may.
        if fact.doubt == Some(Doubt::Deferred) && is_credential(self.resource.kind(), path) {
            fact.doubt = None;
        }
        if fact.kind != FactKind::Set || fact.doubt.is_some() {
            return self.add_hidden(held, path, with_hidden_value(fact));
        }
        if value_at(held, path).is_container() {
            self.facts.push(Fact { about: About::Within(path.clone()), ..with_hidden_value(fact.clone()) });
        }
        self.facts.push(Fact { about: About::Unit(Unit::Attribute(path.clone())), value: Told::Hidden, ..fact });
    }

    fn add_member(&mut self, held: &Value, path: &Path, member: &Value, direction: Direction, fact: Fact) {
        if matches!(value_at(held, path), Value::Secret(_)) {
            return self.add_hidden(held, path, with_hidden_value(fact));
        }
        if !member.is_container() {
            let value =
                if direction == Direction::Joins { Told::With(member.clone()) } else { Told::Without(member.clone()) };
            return self.facts.push(Fact { about: About::Unit(Unit::Attribute(path.clone())), value, ..fact });
        }
        for (key, block) in self.layout.members(path, [member], held.text_of("id")) {
            let about = About::Unit(Unit::Member { set: path.clone(), key });
            let (from, value) = if direction == Direction::Joins { (None, block) } else { (Some(block), Value::Null) };
            self.facts.push(Fact { about, from, value: Told::Value(value), ..fact.clone() });
        }
        if fact.kind == FactKind::Tried(Fate::Worked) && self.run(fact.slot.run).log.is_none() {
            self.add_adoption_of_set(&fact, path.clone(), false);
        }
    }
}

/// Some calls list a hidden structure whether or not they change it.
fn with_hidden_value(fact: Fact) -> Fact {
    let doubt = match fact.kind {
        FactKind::Tried(Fate::Worked) => Some(Doubt::NoRefreshShown),
        FactKind::Set => Some(Doubt::NoValue),
        _ => fact.doubt,
    };
    Fact { value: Told::Hidden, doubt, ..fact }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Joins,
    Leaves,
}
