//! Facts from API calls: what this state's runs tried, and what everybody else set.

use std::collections::BTreeMap;

use super::gatherer::{Gatherer, all_attributes};
use crate::calls::{Effect, may_be_created, may_be_set};
use crate::correlate::RunIndex;
use crate::evidence::StepResult;
use crate::secrets::is_credential;
use crate::terraform::{Path, Value};
use crate::time::Window;
use crate::timeline::call_matching::MatchedCall;
use crate::timeline::call_placement::Caller;
use crate::timeline::fact::{About, Doubt, Fact, FactKind, FactSource, Fate, Phase, Slot, Told};
use crate::timeline::nobody_sets::is_read_only;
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
                let mut fact = fact.clone();
                if call.meaning.unproven.contains(effect) {
                    fact.doubt = Some(Doubt::Guessed);
                }
                self.add_effect(call, &self.masked(effect, call, &met), fact);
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

    fn add_effect(&mut self, call: &MatchedCall, effect: &Effect, mut fact: Fact) {
        if call.is_for_another_resource(effect) {
            if call.event.error.is_some() {
                return;
            }
            fact.kind = FactKind::Followed;
            fact.doubt = None;
            if fact.slot.phase == Phase::Apply {
                fact.slot = Slot { phase: Phase::AfterRun, ..fact.slot };
            }
        } else if fact.doubt == Some(Doubt::Guessed) && call.own_run().is_some() && call.event.error.is_none() {
            fact.kind = FactKind::Tried(Fate::Unknown);
        }
        let held = call.held.as_ref().map(|held| &held.attributes);
        match (effect, held) {
            (Effect::Create, _) => self.add_created(call, fact),
            (Effect::Delete, Some(_)) => self.add_deleted(call, fact),
            (Effect::Lose, Some(_)) => self.add_lost(fact),
            (_, Some(held)) => self.add_setting(held, effect, fact),
            (_, None) => {}
        }
    }

    /// If a refresh no longer finds the resource, that only follows from the call's edit, and nobody deleted anything.
    fn add_lost(&mut self, fact: Fact) {
        if fact.kind == FactKind::Set {
            let (about, value) = (About::Unit(Unit::Existence), Told::Value(Value::Null));
            self.facts.push(Fact { about, value, kind: FactKind::Followed, doubt: Some(Doubt::Guessed), ..fact });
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
                && !self.ends_a_rename(&fact)
                && (run.whole_log().is_some() || !run.wrote.is_empty() || !may_be_created(self.resource.kind()))
            {
                return;
            }
        }
        if matches!(fact.kind, FactKind::Set | FactKind::Followed) && fact.doubt != Some(Doubt::Guessed) {
            self.facts.push(Fact { about: all_attributes(), kind: FactKind::Vanished, ..fact.clone() });
        }
        fact.about = About::Unit(Unit::Existence);
        fact.value = Told::Value(Value::Null);
        self.facts.push(fact);
    }

    /// A rename with no `moved` block creates the object under its new address, and may delete it after that. A log says so itself.
    fn ends_a_rename(&self, deletion: &Fact) -> bool {
        let run = self.run(deletion.slot.run);
        let is_earlier_creation = |fact: &Fact| {
            let is_creation = fact.kind == FactKind::Tried(Fate::Worked) && fact.value == Told::Value(EXISTS);
            is_creation
                && fact.about == About::Unit(Unit::Existence)
                && fact.slot.run == deletion.slot.run
                && fact.time < deletion.time
        };
        let is_renamed = self.resource.address_at(run.base) != self.resource.address_at(run.after());
        is_renamed && run.log().is_none() && self.facts.iter().any(is_earlier_creation)
    }

    /// A provider stops at its first refused call, so what the state took besides was never sent. A log says what that was.
    /// With no log, it is the other members of the set, and secrets, which no record shows. If the refused call only
    /// prepares an update, as stopping an instance does, it is all that a call can set.
    fn add_rest_of_refused_update(&mut self, run: RunIndex, calls: &[&MatchedCall]) {
        let Some(refused) = calls.last().filter(|_| calls.iter().all(|call| call.event.error.is_some())) else {
            return;
        };
        let Some(written) = self.written.get(&run) else { return };
        let refused_paths: Vec<&Path> = refused.meaning.effects.iter().filter_map(Effect::path).collect();
        let intent = self.intents.get(&self.inputs.runs.planner_of(run));
        let kind = self.resource.kind();
        let only_prepares = !refused_paths.is_empty() && refused_paths.iter().all(|path| is_read_only(kind, path));
        let mut facts = Vec::new();
        for (_, change) in &written.changes {
            let Some(path) = change.unit.path() else { continue };
            let was_never_sent = if self.run(run).log.is_some() {
                let is_planned = intent.is_some_and(|intent| intent.changes.iter().any(|own| own.unit == change.unit));
                is_planned && !refused_paths.iter().any(|own| own.overlaps(path))
            } else {
                let is_of_refused_set = change.unit.set().is_some() && refused_paths.contains(&path);
                let is_prepared = only_prepares && may_be_set(kind, path) && !is_read_only(kind, path);
                is_credential(kind, path) || is_of_refused_set || is_prepared
            };
            if was_never_sent {
                let fact = self.fact_of_call(refused, calls);
                facts.push(Fact { about: About::Unit(change.unit.clone()), value: Told::Hidden, ..fact });
            }
        }
        self.facts.append(&mut facts);
    }
}
