//! Finds the resources that each call is about, and the run that it belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::HashMap;

use super::call_placement::{CallPlacement, Caller};
use super::dossier::Dossier;
use super::fact::{Phase, Slot};
use super::inputs::Inputs;
use super::referrers::Referrers;
use super::resource::{Resource, ResourceIndex, Resources};
use crate::calls::{self, Effect, Home, Meaning, NameIndex};
use crate::correlate::{Run, RunIndex};
use crate::diff::Action;
use crate::evidence::{Agent, Event, Verb};
use crate::store::Position;
use crate::terraform::{Fingerprint, Instance, Path, Value};

pub struct MatchedCall {
    pub event: Rc<Event>,
    pub meaning: Meaning,
    /// The call is not in the table.
    pub is_guess: bool,
    pub caller: Caller,
    pub slot: Slot,
    /// The version that was current, and what that held.
    pub base: Option<Position>,
    pub held: Option<Rc<Instance>>,
    /// The attributes that only mirror another managed resource, which this call is really about.
    mirrored: Vec<Path>,
    /// Another resource has the object that this call created.
    is_created_elsewhere: bool,
}

impl MatchedCall {
    pub fn own_run(&self) -> Option<RunIndex> {
        (self.caller == Caller::OwnRun).then_some(self.slot.run)
    }

    pub fn is_for_another_resource(&self, effect: &Effect) -> bool {
        match effect.path() {
            Some(path) => self.mirrored.contains(path),
            None => self.is_created_elsewhere && *effect == Effect::Create,
        }
    }
}

pub struct CallMatcher<'a> {
    inputs: Inputs<'a>,
    resources: &'a Resources,
    dossiers: &'a BTreeMap<ResourceIndex, Dossier<'a>>,
    names: NameIndex<'a, ResourceIndex>,
    home: Home,
}

impl<'a> CallMatcher<'a> {
    pub fn new(
        inputs: Inputs<'a>,
        resources: &'a Resources,
        dossiers: &'a BTreeMap<ResourceIndex, Dossier<'a>>,
    ) -> Self {
        let mut names = NameIndex::new(inputs.recorded.differ);
        for (index, resource) in resources.iter().filter(|(_, resource)| resource.kind().starts_with("aws")) {
            let mut learn = |attributes: &Value| names.learn(&index, resource.kind(), attributes);
            for at in identity_changes(inputs, resource) {
                resource.instance(inputs.recorded, at).iter().for_each(|instance| learn(&instance.attributes));
            }
            let planned = dossiers.get(&index).into_iter().flatten().filter_map(|(_, notes)| notes.planned.as_ref());
            planned.filter(|planned| planned.part.verb == Verb::Create).for_each(|planned| learn(&planned.part.after));
        }
        Self { inputs, resources, dossiers, home: names.home(), names }
    }

    pub fn names(&self) -> Vec<Fingerprint> {
        self.names.names()
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    /// Each resource's calls, oldest first as `events` are.
    pub fn match_all(&self, events: Vec<Event>, referrers: &Referrers) -> BTreeMap<ResourceIndex, Vec<MatchedCall>> {
        let mut candidates = BTreeMap::<ResourceIndex, Vec<Rc<Event>>>::new();
        for event in events.into_iter().map(Rc::new) {
            for index in self.names.named_by(&event, &|index, visit| self.each_form(*index, visit)) {
                candidates.entry(index).or_default().push(event.clone());
            }
        }
        let placement = CallPlacement::new(self.inputs);
        let mut matched = BTreeMap::new();
        for (index, events) in candidates {
            let resource = self.resources.get(index);
            let revisions = resource.revisions(self.inputs.recorded);
            let mut touched: BTreeSet<RunIndex> = revisions.iter().map(|at| self.inputs.runs.index_of(*at)).collect();
            let all_notes = self.dossiers.get(&index).into_iter().flatten();
            touched.extend(all_notes.filter(|(_, notes)| !notes.steps.is_empty()).map(|(run, _)| *run));
            let found = events
                .iter()
                .filter_map(|event| self.match_one(index, &revisions, event, placement.place(event, &touched)));
            let mut found = self.without_namesakes(found);
            drop_unfounded_refusals(&mut found, &touched);
            matched.insert(index, found);
        }
        self.mark_shared_calls(&mut matched, referrers);
        matched
    }

    fn each_form(&self, index: ResourceIndex, visit: &mut dyn FnMut(&Value)) {
        let (recorded, resource) = (self.inputs.recorded, self.resources.get(index));
        for at in resource.revisions(recorded) {
            resource.instance(recorded, at).iter().for_each(|instance| visit(&instance.attributes));
        }
        let planned = self.dossiers.get(&index).into_iter().flatten().filter_map(|(_, notes)| notes.planned.as_ref());
        planned.filter(|planned| planned.part.verb == Verb::Create).for_each(|planned| visit(&planned.part.after));
    }

    /// After a rename, the old name is free for another object, until an apply can have put it back.
    fn without_namesakes(&self, calls: impl Iterator<Item = MatchedCall>) -> Vec<MatchedCall> {
        let (mut kept, mut renamed_before) = (Vec::new(), None::<RunIndex>);
        for call in calls {
            let runs_since = |run: RunIndex| self.inputs.runs.all.iter().take(call.slot.run.0).skip(run.0);
            if call.own_run().is_none() && renamed_before.is_some_and(|run| !runs_since(run).any(Run::may_apply)) {
                continue;
            }
            let renames =
                |held: &Rc<Instance>| call.meaning.effects.iter().any(|effect| effect.renames(&held.attributes));
            let has_renamed =
                call.event.error.is_none() && !call.meaning.is_deferred && call.held.as_ref().is_some_and(renames);
            renamed_before = has_renamed.then_some(call.slot.run);
            kept.push(call);
        }
        kept
    }

    fn match_one(
        &self,
        index: ResourceIndex,
        revisions: &[Position],
        event: &Rc<Event>,
        (caller, slot): (Caller, Slot),
    ) -> Option<MatchedCall> {
        let (recorded, resource) = (self.inputs.recorded, self.resources.get(index));
        let own_run = (caller == Caller::OwnRun).then(|| &self.inputs.runs[slot.run]);
        // A call precedes the write that records it, also within one second.
        let base = own_run.map_or_else(|| recorded.current_at(event.time - 1), |run| run.base);
        let instance = |at: Option<Position>| resource.instance(recorded, at?);
        let held = instance(base).filter(|_| base.is_some_and(|base| recorded.versions[base].is_readable()));
        let call = |meaning, is_guess, held| MatchedCall {
            event: event.clone(),
            meaning,
            is_guess,
            caller,
            slot,
            base,
            held,
            mirrored: Vec::new(),
            is_created_elsewhere: false,
        };
        if let Some(held) = held.filter(|held| self.home.admits(event, &held.attributes)) {
            if let Some(meaning) = calls::meaning_of_any(recorded.differ, event, resource.kind(), &held.attributes) {
                return Some(call(meaning, false, Some(held)));
            }
            if !calls::is_in_table(event)
                && calls::names_resource(recorded.differ, event, resource.kind(), &held.attributes)
            {
                let effects = calls::guess(recorded.differ, event, resource.kind(), &held.attributes);
                return Some(call(
                    Meaning { unproven: effects.clone(), effects, is_deferred: false },
                    true,
                    Some(held),
                ));
            }
        }
        // The call can be about an object that the state does not hold yet, or no longer.
        let (earlier, later) = revisions.split_at(revisions.partition_point(|at| Some(*at) <= base));
        let next = later.iter().find_map(|at| instance(Some(*at)));
        let last = earlier.iter().rev().find_map(|at| instance(Some(*at))).filter(|_| instance(base).is_none());
        let notes = own_run.and_then(|_| self.dossiers.get(&index)?.get(&self.inputs.runs.planner_of(slot.run)));
        let planned =
            notes.and_then(|notes| notes.planned.as_ref()).filter(|planned| planned.part.verb == Verb::Create);
        let others = [&next, &last].into_iter().flatten().map(|instance| &instance.attributes);
        let others = planned.map(|planned| &planned.part.after).into_iter().chain(others);
        let mut admitted = others.filter(|attributes| self.home.admits(event, attributes));
        let meaning =
            admitted.find_map(|attributes| calls::meaning(recorded.differ, event, resource.kind(), attributes))?;
        Some(call(meaning, false, None))
    }

    /// One call can show in the resource that manages a value, and again in one that mirrors it.
    fn mark_shared_calls(&self, matched: &mut BTreeMap<ResourceIndex, Vec<MatchedCall>>, referrers: &Referrers) {
        let mut by_event = HashMap::<*const Event, Vec<ResourceIndex>>::default();
        for (index, calls) in matched.iter() {
            for call in calls.iter().filter(|call| !call.is_guess) {
                by_event.entry(Rc::as_ptr(&call.event)).or_default().push(*index);
            }
        }
        for (index, calls) in matched.iter_mut() {
            let kind = self.resources.get(*index).kind();
            for call in calls {
                let others: Vec<&Resource> = by_event
                    .get(&Rc::as_ptr(&call.event))
                    .into_iter()
                    .flatten()
                    .filter(|other| *other != index)
                    .map(|other| self.resources.get(*other))
                    .collect();
                let after = call.own_run().and_then(|run| self.inputs.runs[run].after());
                let is_held = |other: &Resource, at: Option<Position>| {
                    at.is_some_and(|at| other.instance(self.inputs.recorded, at).is_some())
                };
                call.is_created_elsewhere =
                    !is_held(self.resources.get(*index), after) && others.iter().any(|other| is_held(other, after));
                for path in call.meaning.effects.iter().filter_map(Effect::path) {
                    let managers = calls::managers_of(kind, path);
                    let is_manager = |other: &Resource| {
                        managers.iter().any(|manager| manager == other.kind())
                            && (is_held(other, call.base) || is_held(other, after))
                    };
                    let has_manager = || {
                        let held = call.held.iter().flat_map(|held| referrers.of(&held.attributes));
                        held.map(|other| self.resources.get(other)).any(is_manager)
                    };
                    let is_mirrored = others.iter().copied().any(is_manager)
                        || (!managers.is_empty() && call.caller == Caller::OwnRun && has_manager());
                    if is_mirrored {
                        call.mirrored.push(path.clone());
                    }
                }
                self.disown_if_no_step(*index, call, others.is_empty());
            }
        }
    }

    /// A whole log names every resource that its run touched, so any other call was for another resource or run.
    fn disown_if_no_step(&self, index: ResourceIndex, call: &mut MatchedCall, is_only_match: bool) {
        let Some(run) = call.own_run().filter(|run| self.inputs.runs[*run].whole_log().is_some()) else { return };
        let notes = self.dossiers.get(&index).and_then(|dossier| dossier.get(&run));
        if notes.is_some_and(|notes| !notes.steps.is_empty()) {
            return;
        }
        if is_only_match && call.mirrored.is_empty() && call.event.agent == Agent::Terraform {
            call.caller = Caller::UnknownRun;
            call.slot.phase = Phase::DuringRun;
        } else {
            call.mirrored = call.meaning.effects.iter().filter_map(Effect::path).cloned().collect();
            call.is_created_elsewhere = true;
        }
    }
}

/// A denied call that names no resource fits each of its type. It counts for one that its run touched, and for which the same
/// call did not work.
fn drop_unfounded_refusals(calls: &mut Vec<MatchedCall>, touched: &BTreeSet<RunIndex>) {
    let accepted = calls.iter().filter(|call| call.event.error.is_none());
    let accepted: BTreeSet<(Option<RunIndex>, String)> =
        accepted.map(|call| (call.own_run(), call.event.name.clone())).collect();
    calls.retain(|call| {
        let is_nameless = call.event.is_bare_refusal() && call.event.refused_resource().is_none();
        let is_founded = || {
            call.own_run().is_some_and(|run| touched.contains(&run))
                && !accepted.contains(&(call.own_run(), call.event.name.clone()))
        };
        !is_nameless || is_founded()
    });
}

/// The versions in which the resource can have got another name.
fn identity_changes(inputs: Inputs, resource: &Resource) -> BTreeSet<Position> {
    let mut positions = BTreeSet::new();
    for changed in resource.changes(inputs.changes) {
        let is_renamed = matches!(changed.change.edit.path.root(), Some("name" | "identifier" | "arn"));
        if is_renamed || matches!(changed.change.action, Action::Create | Action::Replace | Action::Move) {
            positions.insert(changed.at);
        }
    }
    positions
}
