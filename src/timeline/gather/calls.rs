//! Facts from API calls: what this state's runs tried, and what everybody else set.

use std::collections::BTreeMap;

use super::gatherer::{Gatherer, all_attributes};
use crate::calls::{Effect, may_be_created};
use crate::correlate::RunIndex;
use crate::evidence::StepResult;
use crate::secrets::is_credential;
use crate::terraform::{Path, Value};
use crate::time::Window;
use crate::timeline::call_matching::MatchedCall;
use crate::timeline::call_placement::Caller;
use crate::timeline::fact::{About, Doubt, Fact, FactKind, FactSource, Fate, Phase, Slot, Told};
use crate::timeline::layout::value_at;
use crate::timeline::unit::{EXISTS, Unit};

impl Gatherer<'_> {
    /// `calls` are oldest first.
    pub fn add_calls(&mut self, calls: &[MatchedCall]) {
        let mut by_run = BTreeMap::<RunIndex, Vec<&MatchedCall>>::new();
        for call in calls {
            if let Some(run) = call.own_run() {
                by_run.entry(run).or_default().push(call);
            }
        }
        let met = if calls.is_empty() { Default::default() } else { self.fingerprints_met() };
        for call in calls {
            let in_run = by_run.get(&call.slot.run).map_or(&[][..], Vec::as_slice);
            let fact = self.fact_of_call(call, in_run);
            self.facts.push(fact.clone());
            for effect in &call.meaning.effects {
                self.add_effect(call, &self.masked(effect, call, &met), &fact);
            }
        }
        for (run, calls) in by_run {
            self.add_rest_of_refused_update(run, &calls);
        }
    }

    /// The call as a fact about the resource. `in_run` are the own calls of the run that it falls in.
    fn fact_of_call(&self, call: &MatchedCall, in_run: &[&MatchedCall]) -> Fact {
        let event = &call.event;
        let mut fact = Fact {
            about: About::Resource,
            kind: if event.error.is_some() { FactKind::Denied } else { FactKind::Set },
            value: Told::Unstated,
            from: None,
            slot: call.slot,
            planner: call.slot.run,
            base: call.base,
            window: Window::at(event.time),
            time: event.time,
            source: FactSource::Call(event.clone()),
            doubt: None,
        };
        match call.caller {
            Caller::OwnRun => {
                fact.kind = FactKind::Tried(self.fate_of(call, in_run));
                fact.planner = self.inputs.runs.planner_of(call.slot.run);
                fact.doubt = self.doubt_about_writes(self.run(call.slot.run));
            }
            Caller::UnknownRun => fact.doubt = Some(Doubt::WhoseRun),
            Caller::Outside => {}
        }
        if call.slot.phase == Phase::DuringRun && self.is_after_own_attempts(call, in_run) {
            fact.slot.phase = Phase::AfterRun;
        }
        if call.meaning.is_deferred {
            fact.doubt = Some(Doubt::Deferred);
        }
        if call.is_guess {
            fact.doubt = Some(Doubt::Guessed);
        }
        fact
    }

    fn is_after_own_attempts(&self, call: &MatchedCall, in_run: &[&MatchedCall]) -> bool {
        let run = self.run(call.slot.run);
        let steps = self.notes(call.slot.run).into_iter().flat_map(|notes| &notes.steps);
        let step_times = steps.filter_map(|step| step.part.time).map(|time| time + run.skew);
        let last = step_times.chain(in_run.iter().map(|own| own.event.time)).max();
        last.is_some_and(|last| call.event.time > last)
    }

    /// An API can accept a change and fail to make it, which shows as a failed step with no refused call.
    fn fate_of(&self, call: &MatchedCall, in_run: &[&MatchedCall]) -> Fate {
        let mut steps = self.notes(call.slot.run).into_iter().flat_map(|notes| &notes.steps);
        let has_failed = steps.any(|step| step.part.result == StepResult::Errored);
        let is_creation = call.meaning.effects.contains(&Effect::Create);
        if call.event.error.is_some() {
            Fate::Refused
        } else if has_failed && !is_creation && in_run.iter().all(|other| other.event.error.is_none()) {
            Fate::Unknown
        } else {
            Fate::Worked
        }
    }

    fn add_effect(&mut self, call: &MatchedCall, effect: &Effect, call_fact: &Fact) {
        let mut fact = call_fact.clone();
        if call.is_for_another_resource(effect) {
            if call.event.error.is_some() {
                return;
            }
            fact.kind = FactKind::Followed;
            fact.doubt = None;
            if fact.slot.phase == Phase::Apply {
                fact.slot = Slot { phase: Phase::AfterRun, ..fact.slot };
            }
        } else if call.is_guess && call.own_run().is_some() && call.event.error.is_none() {
            fact.kind = FactKind::Tried(Fate::Unknown);
        }
        let held = call.held.as_ref().map(|held| &held.attributes);
        match (effect, held) {
            (Effect::Create, _) => self.add_created(call, fact),
            (Effect::Delete, Some(_)) => self.add_deleted(call, fact),
            (_, None) => {}
            (Effect::Set(path, value), Some(held)) => self.add_set(held, path, value, fact),
            (Effect::Hide(path), Some(held)) => self.add_hidden(held, path, fact),
            (Effect::Add(path, member), Some(held)) => self.add_member(held, path, member, Direction::Joins, fact),
            (Effect::Remove(path, member), Some(held)) => self.add_member(held, path, member, Direction::Leaves, fact),
        }
    }

    fn add_created(&mut self, call: &MatchedCall, fact: Fact) {
        // A call that also sets values, such as PutBucketPolicy, is as often an update.
        if fact.kind == FactKind::Tried(Fate::Worked)
            && call.meaning.effects.iter().all(|effect| *effect == Effect::Create)
        {
            self.add_rebirth(&fact);
        }
        self.facts.push(Fact { about: About::Unit(Unit::Existence), value: Told::Value(EXISTS), ..fact });
    }

    fn add_deleted(&mut self, call: &MatchedCall, mut fact: Fact) {
        if fact.kind == FactKind::Tried(Fate::Worked) {
            // It may be half of a replacement, whose other half no call can be matched with.
            let run = self.run(call.slot.run);
            let is_still_held = self.instance(run.after()).is_some();
            if is_still_held
                && (run.whole_log().is_some() || !run.wrote.is_empty() || !may_be_created(self.resource.kind()))
            {
                return;
            }
        }
        if matches!(fact.kind, FactKind::Set | FactKind::Followed) && !call.is_guess {
            self.facts.push(Fact { about: all_attributes(), kind: FactKind::Vanished, ..fact.clone() });
        }
        fact.about = About::Unit(Unit::Existence);
        fact.value = Told::Value(Value::Null);
        self.facts.push(fact);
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
        fact.value = Told::Hidden;
        match fact.kind {
            // Some calls list a hidden structure whether or not they change it.
            FactKind::Tried(Fate::Worked) => fact.doubt = Some(Doubt::NoRefreshShown),
            FactKind::Set => fact.doubt = Some(Doubt::NoValue),
            _ => {}
        }
        let is_leaf = held.at(&path.0).is_some_and(|old| !old.is_container() && !old.is_empty())
            && path
                .0
                .len()
                .checked_sub(1)
                .is_none_or(|last| !matches!(held.at(&path.0[..last]), Some(Value::Secret(_))));
        fact.about = if is_leaf { About::Unit(Unit::Attribute(path.clone())) } else { About::Within(path.clone()) };
        self.facts.push(fact);
    }

    fn add_member(&mut self, held: &Value, path: &Path, member: &Value, direction: Direction, fact: Fact) {
        if matches!(value_at(held, path), Value::Secret(_)) {
            return self.add_hidden(held, path, fact);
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

    /// A provider stops at its first refused call. With no log, what the state took besides may never have been sent:
    /// the other members of the set, and secrets, which no record shows.
    fn add_rest_of_refused_update(&mut self, run: RunIndex, calls: &[&MatchedCall]) {
        let Some(refused) = calls.last().filter(|_| calls.iter().all(|call| call.event.error.is_some())) else {
            return;
        };
        let Some(written) = self.written.get(&run).filter(|_| self.run(run).log.is_none()) else { return };
        let refused_paths: Vec<&Path> = refused.meaning.effects.iter().filter_map(Effect::path).collect();
        let mut facts = Vec::new();
        for (_, change) in &written.changes {
            let is_credential = change.unit.path().is_some_and(|path| is_credential(self.resource.kind(), path));
            if is_credential || change.unit.set().is_some_and(|set| refused_paths.contains(&set)) {
                let fact = self.fact_of_call(refused, calls);
                facts.push(Fact { about: About::Unit(change.unit.clone()), value: Told::Hidden, ..fact });
            }
        }
        self.facts.append(&mut facts);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Joins,
    Leaves,
}
