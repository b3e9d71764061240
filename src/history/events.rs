//! What plans, logs and CloudTrail say about the things being traced: the facts of their timelines, one to a line.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::trace::Stay;
use super::versions::History;
use crate::correlate::{Run, RunIndex, Runs};
use crate::diff::{Differ, Edit, same};
use crate::evidence::{Agent, Call, Event, Invocation, StepResult, Verb};
use crate::sorting::Sorting;
use crate::store::{Position, Span};
use crate::terraform::{Address, Path, Value, stored};
use crate::text::named_enum;
use crate::time::Time;
use crate::timeline::{About, Chronicle, Citation, Fact, FactKind, FactSource, Timelines, Told, Unit, Wanted};

named_enum!(EventKind { Planned = "planned", Applied = "applied", Errored = "errored", Observed = "observed", CloudTrail = "cloudtrail" });

#[derive(Clone, Serialize, Deserialize)]
pub struct TraceEvent {
    pub time: Time,
    pub what: Sighting,
    pub source: String,
    pub address: Address,
    pub attribute: Option<Path>,
    #[serde(with = "stored::optional")]
    pub before: Option<Value>,
    #[serde(with = "stored::optional")]
    pub after: Option<Value>,
    /// Planned as "known after apply".
    pub unknown: bool,
    pub actor: Option<String>,
    /// The version that was current when it happened.
    pub base: Option<Position>,
    /// The run that it is a part of. A call from outside has none.
    #[serde(skip)]
    pub run: Option<RunIndex>,
    /// The first and the last version that this run wrote.
    #[serde(skip)]
    pub run_wrote: Option<(Position, Position)>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Sighting {
    Drift,
    DriftWithoutValues,
    HiddenDrift,
    Gone,
    Planned(Verb),
    Step {
        verb: Verb,
        result: StepResult,
        error: Option<String>,
    },
    Call(Call),
    /// A change to the resource set off this `action` block.
    Action {
        name: String,
        result: StepResult,
    },
}

impl TraceEvent {
    pub fn kind(&self) -> EventKind {
        match self.what {
            Sighting::Drift | Sighting::DriftWithoutValues | Sighting::HiddenDrift | Sighting::Gone => {
                EventKind::Observed
            }
            Sighting::Planned(_) => EventKind::Planned,
            Sighting::Step { result: StepResult::Done, .. } | Sighting::Action { result: StepResult::Done, .. } => {
                EventKind::Applied
            }
            Sighting::Step { .. } | Sighting::Action { .. } => EventKind::Errored,
            Sighting::Call(_) => EventKind::CloudTrail,
        }
    }

    pub fn call(&self) -> Option<&Call> {
        if let Sighting::Call(call) = &self.what { Some(call) } else { None }
    }

    /// Its call, if that was made outside Terraform and did not fail.
    pub fn outside_call(&self) -> Option<&Call> {
        self.call().filter(|call| call.agent != Agent::Terraform && call.error.is_none())
    }

    pub fn has_failed(&self) -> bool {
        self.kind() == EventKind::Errored || self.call().is_some_and(|call| call.error.is_some())
    }
}

impl History<'_> {
    /// Oldest first.
    pub fn events(&self, stays: &[Stay], attribute: &Path) -> Result<Vec<TraceEvent>> {
        let addresses: BTreeSet<Address> = stays.iter().map(|stay| stay.object.address.clone()).collect();
        let (pieces, has_calls) = (self.pieces_about(&addresses)?, self.store.has_events()?);
        if pieces.is_empty() && !has_calls {
            return Ok(Vec::new());
        }
        let runs = self.runs_of(pieces)?;
        if !has_calls && !runs.all.iter().any(|run| run.has_evidence()) {
            return Ok(Vec::new());
        }
        let changes = self.changes_of(stays.iter().map(|stay| &stay.object))?;
        let timelines = self.timelines(&runs, &changes, Wanted::Addresses(&addresses))?;
        let mut events = Vec::new();
        for chronicle in timelines.chronicles() {
            events.extend(Lister::new(self.differ(), &runs, chronicle, attribute).events());
        }
        if attribute.is_empty() {
            events.extend(actions_set_off_by(&addresses, &runs));
        }
        let mut spans = HashMap::<&Address, Vec<_>>::default();
        for stay in stays {
            spans.entry(&stay.object.address).or_default().push(stay.span);
        }
        events.retain(|event| {
            let next = event.base.map_or(Position::FIRST, Position::next);
            let around = Span { from: event.base.unwrap_or_default(), until: Some(next.next()) };
            spans.get(&event.address).into_iter().flatten().any(|span| span.overlaps(around))
        });
        // Within one second, an apply plans, then makes its calls, and then logs how the step ended.
        let stage = |kind| match kind {
            EventKind::Observed | EventKind::Planned => 0,
            EventKind::CloudTrail => 1,
            EventKind::Applied | EventKind::Errored => 2,
        };
        events.order_by_key(|event| (event.base, event.time.whole_seconds(), stage(event.kind())));
        Ok(events)
    }

    /// The calls outside Terraform that name a resource while the state had it. Oldest first.
    pub fn outside_calls(&self, runs: &Runs, timelines: &Timelines) -> Result<Vec<TraceEvent>> {
        let whole = Path::default();
        let mut calls = Vec::new();
        let has_outside_call = |fact: &Rc<Fact>| fact.call().is_some_and(|call| call.agent != Agent::Terraform);
        for chronicle in timelines.chronicles().filter(|chronicle| chronicle.facts.iter().any(has_outside_call)) {
            for event in Lister::new(self.differ(), runs, chronicle, &whole).events() {
                let Some(base) = event.base else { continue };
                if event.outside_call().is_some() && self.instance_at(&event.address, base)?.is_some() {
                    calls.push(event);
                }
            }
        }
        calls.order_by_key(|event| event.time);
        Ok(calls)
    }
}

fn actions_set_off_by(addresses: &BTreeSet<Address>, runs: &Runs) -> Vec<TraceEvent> {
    let mut events = Vec::new();
    for (index, run) in runs.iter() {
        let Some(stored) = &run.log else { continue };
        for Invocation { action, trigger, result, time, line } in &stored.piece.invocations {
            let Some(address) = trigger.as_ref().filter(|trigger| addresses.contains(*trigger)) else { continue };
            events.push(TraceEvent {
                time: time.map_or(run.ended, |time| time + run.skew),
                what: Sighting::Action { name: action.clone(), result: *result },
                source: Citation { file: stored.file.name.as_str().into(), line: *line }.to_string(),
                address: address.clone(),
                attribute: None,
                before: None,
                after: None,
                unknown: false,
                actor: run.actor().map(str::to_owned),
                base: run.base,
                run: Some(index),
                run_wrote: run.wrote.first().copied().zip(run.wrote.last().copied()),
            });
        }
    }
    events
}

struct Lister<'a> {
    differ: Differ<'a>,
    runs: &'a Runs,
    chronicle: &'a Chronicle,
    attribute: &'a Path,
    /// The facts that concern the attribute, by the call that gave them or the run that planned them.
    by_call: HashMap<&'a str, Vec<&'a Fact>>,
    by_plan: HashMap<RunIndex, Vec<&'a Fact>>,
    /// The runs that planned anything for the resource, and those that have a step for it.
    planners: HashMap<RunIndex, &'a Fact>,
    appliers: BTreeSet<RunIndex>,
}

impl<'a> Lister<'a> {
    fn new(differ: Differ<'a>, runs: &'a Runs, chronicle: &'a Chronicle, attribute: &'a Path) -> Self {
        let (by_call, by_plan, planners, appliers) = Default::default();
        let mut lister = Self { differ, runs, chronicle, attribute, by_call, by_plan, planners, appliers };
        for fact in chronicle.facts.iter().map(|fact| &**fact) {
            if fact.step().is_some() {
                lister.appliers.insert(fact.slot.run);
            }
            match (fact.call(), fact.kind) {
                (None, FactKind::Planned) if fact.about == About::Resource => {
                    lister.planners.insert(fact.slot.run, fact);
                }
                _ if !lister.concerns(fact) => {}
                (Some(event), _) => lister.by_call.entry(&event.id).or_default().push(fact),
                (None, FactKind::Planned) => lister.by_plan.entry(fact.slot.run).or_default().push(fact),
                (None, _) => {}
            }
        }
        lister
    }

    fn concerns(&self, fact: &Fact) -> bool {
        match &fact.about {
            About::Unit(Unit::Existence) => fact.kind != FactKind::Vanished,
            About::Unit(unit) => unit.path().is_some_and(|path| path.overlaps(self.attribute)),
            About::Within(path) => path.overlaps(self.attribute),
            About::AllBut(_) | About::Everything | About::Resource => false,
        }
    }

    fn events(&self) -> Vec<TraceEvent> {
        let mut events = Vec::new();
        for fact in &self.chronicle.facts {
            let is_whole = fact.about == About::Resource;
            match (&fact.source, fact.kind) {
                (FactSource::Call(event), _) if is_whole => events.extend(self.of_call(fact, event)),
                (FactSource::Step(..), FactKind::Tried(_)) if is_whole => events.extend(self.of_step(fact)),
                (FactSource::File(_), FactKind::Planned) if is_whole => events.extend(self.of_plan(fact)),
                (FactSource::File(_), FactKind::Read) if is_whole || self.concerns(fact) => {
                    events.extend(self.of_reading(fact))
                }
                _ => {}
            }
        }
        events
    }

    fn event(&self, fact: &Fact, what: Sighting) -> TraceEvent {
        let is_from_outside = fact.call().is_some() && !matches!(fact.kind, FactKind::Tried(_));
        let run = self.runs.all.get(fact.slot.run.0).filter(|_| !is_from_outside);
        let caller = fact.call().map(|call| call.actor.as_str());
        TraceEvent {
            time: fact.time,
            what,
            source: fact.citation().unwrap_or_default(),
            address: self.chronicle.address_for(fact).clone(),
            attribute: None,
            before: None,
            after: None,
            unknown: false,
            actor: caller.or(run.and_then(Run::actor)).map(str::to_owned),
            base: fact.base,
            run: run.map(|_| fact.slot.run),
            run_wrote: run.and_then(|run| run.wrote.first().copied().zip(run.wrote.last().copied())),
        }
    }

    /// The part of the fact's change that lies at or below the attribute.
    fn edit(&self, fact: &Fact) -> Option<Edit> {
        let (About::Unit(unit), Told::Value(value)) = (&fact.about, &fact.value) else { return None };
        let is_member = unit.set().is_some();
        let side = |value: Option<&Value>| value.filter(|value| !is_member || **value != Value::Null).cloned();
        let edit = Edit {
            path: unit.path()?.clone(),
            before: side(fact.from.as_ref()),
            after: side(Some(value)),
            noise: false,
        };
        if fact.from.as_ref().is_some_and(|from| same(self.differ, from, value)) {
            return None;
        }
        if is_member { Some(edit) } else { edit.narrowed(self.attribute) }
    }

    fn with_edit(plain: &TraceEvent, edit: Edit) -> TraceEvent {
        TraceEvent { attribute: Some(edit.path), before: edit.before, after: edit.after, ..plain.clone() }
    }

    fn of_reading(&self, fact: &Fact) -> Option<TraceEvent> {
        let what = match (&fact.about, &fact.value) {
            (About::Resource, _) => Sighting::DriftWithoutValues,
            (About::Unit(Unit::Existence), _) => Sighting::Gone,
            (_, Told::Hidden) => Sighting::HiddenDrift,
            _ => return Some(Self::with_edit(&self.event(fact, Sighting::Drift), self.edit(fact)?)),
        };
        Some(self.event(fact, what))
    }

    fn of_plan(&self, plan: &Fact) -> Vec<TraceEvent> {
        let Told::Change(verb) = plan.value else { return Vec::new() };
        let plain = self.event(plan, Sighting::Planned(verb));
        let facts = self.by_plan.get(&plan.slot.run).map_or(&[][..], Vec::as_slice);
        let mut events = Vec::new();
        for fact in facts {
            match (&fact.about, &fact.value) {
                // A replacement leaves every computed attribute unknown, which is no news unless one was asked about.
                (About::Within(path), Told::KnownAfterApply) if verb == Verb::Update || !self.attribute.is_empty() => {
                    events.push(TraceEvent { attribute: Some(path.clone()), unknown: true, ..plain.clone() });
                }
                _ => events.extend(self.edit(fact).map(|edit| Self::with_edit(&plain, edit))),
            }
        }
        let is_hidden =
            |fact: &&Fact| !matches!(fact.value, Told::Value(_)) || fact.about == About::Unit(Unit::Existence);
        let may_concern_it = self.attribute.is_empty() || verb == Verb::Delete || facts.iter().any(is_hidden);
        if events.is_empty() && may_concern_it && !self.appliers.contains(&plan.slot.run) {
            events.push(plain);
        }
        events
    }

    fn of_step(&self, fact: &Fact) -> Option<TraceEvent> {
        let step = fact.step()?;
        let is_about_something_else =
            self.planners.contains_key(&fact.planner) && !self.by_plan.contains_key(&fact.planner);
        if step.verb == Verb::Update && is_about_something_else && !self.attribute.is_empty() {
            return None;
        }
        Some(self.event(fact, Sighting::Step { verb: step.verb, result: step.result, error: step.error.clone() }))
    }

    fn of_call(&self, fact: &Fact, event: &Rc<Event>) -> Option<TraceEvent> {
        let effects = self.by_call.get(event.id.as_str()).map_or(&[][..], Vec::as_slice);
        if !self.attribute.is_empty() && effects.is_empty() {
            return None;
        }
        let plain = self.event(fact, Sighting::Call(Call::from(&**event)));
        let mut edits: Vec<Edit> = effects.iter().filter_map(|effect| self.edit(effect)).collect();
        let Some(edit) = edits.pop().filter(|_| edits.is_empty()) else { return Some(plain) };
        // What the state held need not be what the call changed it from, but a removed member is known by that alone.
        let before = edit.before.clone().filter(|_| edit.after.is_none());
        Some(Self::with_edit(&plain, Edit { before, ..edit }))
    }
}
