//! Makes a call's value comparable with a masked one in the state.
//!
//! A stored call is masked without knowing which attribute each of its parameters sets, so here it is masked again as the
//! state would have it. Fingerprints agree only if type and order do, and the masked value no longer shows either. So each
//! spelling that the call's value can have is tried against the fingerprints that the resource is known to have had.

use foldhash::HashSet;

use super::gatherer::Gatherer;
use crate::calls::Effect;
use crate::diff::{may_be_respelled, same};
use crate::sorting::Sorting;
use crate::terraform::{Fingerprint, Path, Value};
use crate::timeline::call_matching::MatchedCall;
use crate::timeline::fact::Told;
use crate::timeline::layout::value_at;

impl Gatherer<'_> {
    /// Of the masked values in the facts so far.
    pub fn fingerprints_met(&self) -> HashSet<Fingerprint> {
        let mut met = HashSet::default();
        for fact in &self.facts {
            met.extend(fact.from.as_ref().and_then(Value::mask));
            if let Told::Value(value) = &fact.value {
                met.extend(value.mask());
            }
        }
        met
    }

    pub fn masked(&self, effect: &Effect, call: &MatchedCall, met: &HashSet<Fingerprint>) -> Effect {
        let (Effect::Set(path, given)
        | Effect::Blocks(path, given)
        | Effect::Add(path, given)
        | Effect::Remove(path, given)) = effect
        else {
            return effect.clone();
        };
        let held = call.held.as_ref().map(|held| value_at(&held.attributes, path)).unwrap_or_default();
        let as_state_would = |mut value: Value| {
            (self.inputs.mask)(self.resource.address_at(call.base), path, &mut value);
            value
        };
        if matches!(effect, Effect::Blocks(..)) {
            return Effect::Blocks(path.clone(), as_state_would(given.clone()));
        }
        if matches!(effect, Effect::Set(..)) {
            return self.masked_setting(path, given, &held, as_state_would(given.clone()), met);
        }
        let alone = as_state_would(Value::list_of(given.clone()));
        let member = match alone.items().only() {
            Some(same) if same == given && !has_masked_member(&held) => return effect.clone(),
            Some(_) if !given.is_container() => self.masked_member(given, &held),
            _ => return Effect::Hide(path.clone()),
        };
        if matches!(effect, Effect::Add(..)) {
            Effect::Add(path.clone(), member)
        } else {
            Effect::Remove(path.clone(), member)
        }
    }

    /// `masked` is what the state's rules make of `given`.
    fn masked_setting(
        &self,
        path: &Path,
        given: &Value,
        held: &Value,
        masked: Value,
        met: &HashSet<Fingerprint>,
    ) -> Effect {
        let differ = self.layout.differ;
        if has_masked_member(held) || has_masked_member(&masked) {
            let members = given.items().iter().map(|member| self.masked_member(member, held));
            return Effect::Set(path.clone(), Value::List(members.collect()));
        }
        if !matches!(masked, Value::Secret(_)) && !matches!(held, Value::Secret(_)) {
            return Effect::Set(path.clone(), masked);
        }
        if same(differ, held, &masked) || given.is_empty() {
            return Effect::Set(path.clone(), masked);
        }
        let mut fingerprints = spellings(given).into_iter().map(|spelling| differ.fingerprint(&spelling));
        if let Some(known) =
            fingerprints.find(|fingerprint| met.contains(fingerprint) || held.mask() == Some(*fingerprint))
        {
            return Effect::Set(path.clone(), Value::Secret(known));
        }
        // Two fingerprints say that two values differ, and not that they mean something different.
        let is_structure = given.document().is_some() || given.leaves().iter().any(|(inner, _)| !inner.is_empty());
        if !held.is_empty() && (is_structure || may_be_respelled(path)) {
            return Effect::Hide(path.clone());
        }
        Effect::Set(path.clone(), masked)
    }

    /// A list's secret members are marked by their place, which a call need not keep. So only a member that the state
    /// has in the clear stays so.
    fn masked_member(&self, member: &Value, held: &Value) -> Value {
        if held.items().contains(member) {
            member.clone()
        } else {
            Value::Secret(self.layout.differ.fingerprint(member))
        }
    }
}

fn has_masked_member(list: &Value) -> bool {
    list.items().iter().any(|member| member.mask().is_some())
}

/// The value with each type that an attribute can give it. Terraform writes a set in order.
fn spellings(given: &Value) -> Vec<Value> {
    let mut spellings = vec![given.clone()];
    let mut members = given.items().to_vec();
    if let Some(text) = given.scalar_text() {
        spellings.push(text.into());
        spellings.extend(serde_json::from_str(&text.to_lowercase()).ok().filter(|typed: &Value| !typed.is_container()));
        members = text.split(',').map(|member| member.trim().into()).collect();
        spellings.push(Value::List(members.clone().into()));
    }
    if given.mask().is_some() {
        members = vec![given.clone()];
    }
    if let [only] = &members[..] {
        spellings.push(only.clone());
    }
    members.order();
    spellings.push(Value::List(members.into()));
    spellings
}
