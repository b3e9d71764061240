//! What plans, logs and CloudTrail say about the things being traced: the facts of their timelines, one to a line.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use super::trace::Stay;
use super::versions::History;
use crate::correlate::{Position, RunIndex, Runs};
use crate::diff::{Differ, Edit, same};
use crate::evidence::{Agent, Event, StepResult, Verb};
use crate::store::Object;
use crate::terraform::{Address, Path, Value};
use crate::text::named_enum;
use crate::time::{Period, Time};
use crate::timeline::{About, Chronicle, Fact, FactKind, FactSource, Told, Unit, Wanted};

named_enum!(EventKind { Planned = "planned", Applied = "applied", Errored = "errored", Observed = "observed", CloudTrail = "cloudtrail" });

#[derive(Clone, Serialize)]
pub struct TraceEvent {
    pub time: Time,
    #[serde(rename = "type")]
    pub kind: EventKind,
    pub source: String,
    pub address: Address,
    pub attribute: Option<Path>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// Planned as "known after apply".
    pub unknown: bool,
    pub actor: Option<String>,
    pub note: String,
    /// The version that was current when it happened.
    #[serde(skip)]
    pub base: Option<Position>,
    #[serde(skip)]
    pub call: Option<Rc<Event>>,
}

impl TraceEvent {
    /// Its call, if that was made outside Terraform and did not fail.
    pub fn outside_call(&self) -> Option<&Event> {
        self.call.as_deref().filter(|call| call.agent != Agent::Terraform && call.error.is_none())
    }
}

impl History<'_> {
    /// Oldest first.
    pub fn events(&self, stays: &[Stay], attribute: &Path) -> Result<Vec<TraceEvent>> {
        let addresses: BTreeSet<Address> = stays.iter().map(|stay| stay.object.address.clone()).collect();
        let runs = self.runs_about(&addresses)?;
        if !self.store.has_events()? && !runs.all.iter().any(|run| run.has_evidence()) {
            return Ok(Vec::new());
        }
        let changes = self.changes_of(stays.iter().map(|stay| &stay.object))?;
        let timelines = self.timelines(&runs, &changes, Wanted::Addresses(&addresses))?;
        let mut events = Vec::new();
        for chronicle in timelines.chronicles() {
            events.extend(Lister::new(self.differ(), &runs, chronicle, attribute).events());
        }
        let mut spans = HashMap::<&Address, Vec<_>>::default();
        for stay in stays {
            spans.entry(&stay.object.address).or_default().push(&stay.span);
        }
        events.retain(|event| {
            let (base, next) = (event.base.unwrap_or_default().0, event.base.map_or(0, |base| base.next().0));
            spans.get(&event.address).into_iter().flatten().any(|span| span.start <= next && base < span.end)
        });
        events.sort_by_key(|event| (event.base, event.time.whole_seconds(), event.kind == EventKind::CloudTrail));
        Ok(events)
    }

    /// The calls outside Terraform in the period that name one of the objects, while the state had it. Oldest first.
    pub fn outside_calls(&self, objects: &[Object], period: Period) -> Result<Vec<TraceEvent>> {
        let changes = self.changes_of(objects.iter().filter(|object| object.address.is_managed()))?;
        let (runs, whole) = (self.runs_in_outline()?, Path::default());
        let timelines = self.timelines(&runs, &changes, Wanted::Addresses(&BTreeSet::new()))?;
        let mut calls = Vec::new();
        for chronicle in timelines.chronicles() {
            for event in Lister::new(self.differ(), &runs, chronicle, &whole).events() {
                let Some(base) = event.base else { continue };
                let is_wanted = event.outside_call().is_some() && period.contains(event.time);
                if is_wanted && self.instance_at(&event.address, base.0)?.is_some() {
                    calls.push(event);
                }
            }
        }
        calls.sort_by_key(|event| event.time);
        Ok(calls)
    }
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

    fn event(&self, kind: EventKind, fact: &Fact, note: &str) -> TraceEvent {
        let run = self.runs.all.get(fact.slot.run.0);
        TraceEvent {
            time: fact.time,
            kind,
            source: fact.citation().unwrap_or_default(),
            address: self.chronicle.address_for(fact).clone(),
            attribute: None,
            before: None,
            after: None,
            unknown: false,
            actor: run.and_then(|run| run.actor()).map(str::to_owned),
            note: note.to_owned(),
            base: fact.base,
            call: fact.call().cloned(),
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
        let note = match (&fact.about, &fact.value) {
            (About::Resource, _) => "the log notes drift, which may be noise: it gives no values",
            (About::Unit(Unit::Existence), _) => "it no longer exists",
            (_, Told::Hidden) => "the log notes drift in a value that it hides",
            _ => return Some(Self::with_edit(&self.event(EventKind::Observed, fact, "drift"), self.edit(fact)?)),
        };
        Some(self.event(EventKind::Observed, fact, note))
    }

    fn of_plan(&self, plan: &Fact) -> Vec<TraceEvent> {
        let Told::Change(verb) = plan.value else { return Vec::new() };
        let plain = self.event(EventKind::Planned, plan, verb.as_str());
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
        let unwritten = if self.runs[fact.slot.run].wrote.is_empty() { "; the run wrote no version" } else { "" };
        let (kind, note) = match (step.result, &step.error) {
            (StepResult::Done, _) => (EventKind::Applied, format!("{} succeeded{unwritten}", step.verb)),
            (_, Some(error)) => (EventKind::Errored, format!("{} failed: {error}", step.verb)),
            (StepResult::Errored, None) => (EventKind::Errored, format!("{} failed", step.verb)),
            (StepResult::Unfinished, None) => {
                (EventKind::Errored, format!("{} began, and the log ends before it does", step.verb))
            }
        };
        Some(self.event(kind, fact, &note))
    }

    fn of_call(&self, fact: &Fact, event: &Rc<Event>) -> Option<TraceEvent> {
        let effects = self.by_call.get(event.id.as_str()).map_or(&[][..], Vec::as_slice);
        let is_creation = |effect: &&Fact| {
            effect.value == Told::Value(Value::Bool(true)) && effect.about == About::Unit(Unit::Existence)
        };
        if !self.attribute.is_empty() && effects.iter().all(is_creation) {
            return None;
        }
        let failure = event.error.as_ref().map_or(String::new(), |error| format!(", failed: {error}"));
        let mut plain =
            self.event(EventKind::CloudTrail, fact, &format!("{} {}{failure}", event.name, event.agent.means()));
        plain.actor = Some(event.actor.clone());
        let mut edits: Vec<Edit> = effects.iter().filter_map(|effect| self.edit(effect)).collect();
        let Some(edit) = edits.pop().filter(|_| edits.is_empty()) else { return Some(plain) };
        // What the state held need not be what the call changed it from, but a removed member is known by that alone.
        let before = edit.before.clone().filter(|_| edit.after.is_none());
        Some(Self::with_edit(&plain, Edit { before, ..edit }))
    }
}
