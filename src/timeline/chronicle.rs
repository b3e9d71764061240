//! All that the timelines of one resource show.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::call_matching::MatchedCall;
use super::divergence::{Cause, Divergence};
use super::dossier::Dossier;
use super::fact::{About, Doubt, Fact, FactKind, Fate, Told};
use super::gather::gather;
use super::inputs::Inputs;
use super::nobody_sets::{excuse, is_in_other_case, is_read_only};
use super::resource::Resource;
use super::streak::{Streak, streaks};
use super::subject::Subjects;
use super::sweep::sweep;
use crate::calls::carries_value;
use crate::correlate::RunIndex;
use crate::store::Position;
use crate::terraform::{Address, Path, Value};
use crate::time::Window;

pub struct Chronicle {
    pub resource: Resource,
    /// In order, without those that only say that a run passed by.
    pub facts: Vec<Rc<Fact>>,
    /// Unit by unit, and in order within each.
    pub divergences: Vec<Divergence>,
    /// What only followed from a change to another managed resource.
    pub echoes: Vec<Divergence>,
    pub streaks: Vec<Streak>,
    /// The top-level attributes that the configuration set, for each run whose plan says.
    pub configured: BTreeMap<RunIndex, Vec<String>>,
}

impl Chronicle {
    pub fn new(inputs: Inputs, resource: &Resource, dossier: &Dossier, calls: &[MatchedCall]) -> Self {
        let (mut facts, layout) = gather(inputs, resource, dossier, calls);
        let (mut divergences, mut all_streaks) = (Vec::new(), Vec::new());
        let subjects = Subjects::new(&layout, &facts);
        for timeline in subjects.timelines() {
            let (mut found, mut own_streaks) = (sweep(&timeline), streaks(&timeline));
            reconcile(&mut found, &mut own_streaks);
            divergences.append(&mut found);
            all_streaks.append(&mut own_streaks);
        }
        facts.retain(|fact| !fact.is_background() && fact.kind != FactKind::Adopted);
        facts.shrink_to_fit();
        let mut configured = BTreeMap::new();
        for (run, notes) in dossier {
            if let Some(names) = notes.drift.as_ref().and_then(|drift| drift.part.configured.clone()) {
                configured.insert(*run, names);
            }
        }
        let mut chronicle = Self {
            resource: resource.clone(),
            facts,
            divergences: Vec::new(),
            echoes: Vec::new(),
            streaks: all_streaks,
            configured,
        };
        divergences.retain(|found| !may_yet_be_saved(inputs, found));
        drop_hidden_changes_that_were_seen(&mut divergences);
        trust_sole_changes(&mut divergences);
        excuse_respelled_members(&mut divergences);
        for found in &mut divergences {
            chronicle.look_for_call_with_the_value(inputs, found);
            chronicle.excuse(inputs, found);
            found.is_refused_as_existing =
                found.is_unsaved_creation() && chronicle.refusal_as_existing(found.origin()).is_some();
        }
        chronicle.divergences = divergences;
        chronicle
    }

    pub fn creations(&self) -> impl Iterator<Item = &Rc<Fact>> {
        self.facts.iter().filter(|fact| fact.is_creation())
    }

    /// The next attempt to create it after `creation`, if that was told that it exists.
    pub fn refusal_as_existing(&self, creation: &Fact) -> Option<&Rc<Fact>> {
        let next = self.creations().find(|later| later.slot.run > creation.slot.run)?;
        next.is_refused_as_existing().then_some(next)
    }

    /// The address that the resource had when this happened.
    pub fn address_for(&self, fact: &Fact) -> &Address {
        self.resource.address_at(fact.version().or(fact.base))
    }

    /// The attributes that the configuration is known to have set when the divergence was read.
    pub fn configured_for(&self, found: &Divergence) -> Option<&[String]> {
        found.readings.iter().find_map(|reading| self.configured.get(&reading.slot.run)).map(Vec::as_slice)
    }

    /// The successful calls from outside that name the resource and fall in the window in which it diverged.
    pub fn calls_in_window(&self, found: &Divergence) -> impl DoubleEndedIterator<Item = &Rc<Fact>> {
        self.calls_in(found.began, found.opened_by.slot.run)
    }

    /// The same, for a window that ends with the run `noticed`.
    pub fn calls_in(&self, window: Window, noticed: RunIndex) -> impl DoubleEndedIterator<Item = &Rc<Fact>> {
        self.set_in(window, noticed).filter(|fact| fact.about == About::Resource)
    }

    fn set_in(&self, window: Window, noticed: RunIndex) -> impl DoubleEndedIterator<Item = &Rc<Fact>> {
        let by_then = &self.facts[..self.facts.partition_point(|fact| fact.slot.run <= noticed)];
        let first = by_then.iter().rposition(|fact| Some(fact.time) < window.earliest && fact.kind == FactKind::Set);
        by_then[first.unwrap_or(0)..]
            .iter()
            .filter(move |fact| fact.kind == FactKind::Set && window.contains(fact.time))
    }

    /// Whether a log, a refresh or a call shows that the attribute really changed, before `run` recorded that on `base`.
    pub fn shows_real_change(&self, path: &Path, run: RunIndex, base: Option<Position>) -> bool {
        let by_then = &self.facts[..self.facts.partition_point(|fact| fact.slot.run <= run)];
        let mut since_base = by_then.iter().rev().take_while(|fact| fact.slot.run == run || fact.base >= base);
        since_base.any(|fact| {
            let is_about_it =
                matches!(&fact.about, About::Unit(unit) if unit.path().is_some_and(|own| own.overlaps(path)));
            match fact.kind {
                FactKind::Tried(Fate::Worked) => fact.slot.run == run && (is_about_it || fact.step().is_some()),
                FactKind::Set | FactKind::Followed => is_about_it && fact.value != Told::Hidden,
                FactKind::Read => {
                    is_about_it && matches!(&fact.value, Told::Value(read) if Some(read) != fact.from.as_ref())
                }
                _ => false,
            }
        })
    }

    /// A call whose effect on the value the table does not give confirms drift that something else showed, if it carries the
    /// whole new value. Of several that do, the later ones only repeated it.
    fn look_for_call_with_the_value(&self, inputs: Inputs, found: &mut Divergence) {
        let Some(real) = found.real_value.as_ref().filter(|_| found.cause == Cause::Outside && found.call.is_none())
        else {
            return;
        };
        let may_set_it = |fact: &&Rc<Fact>| match (&fact.about, found.unit.path()) {
            (About::Resource, _) => fact.doubt == Some(Doubt::Guessed),
            (About::Within(hidden), Some(path)) => fact.value == Told::Hidden && hidden.covers(path),
            _ => false,
        };
        let carries_it =
            |fact: &&Rc<Fact>| fact.call().is_some_and(|event| carries_value(inputs.recorded.differ, event, real));
        let call = self.set_in(found.began, found.opened_by.slot.run).filter(may_set_it).find(carries_it).cloned();
        if let Some(call) = call {
            found.began = call.window;
            found.call = Some(call);
            found.doubt = Some(Doubt::Guessed);
        }
    }

    /// A plan never sets out to undo what nobody caused.
    fn excuse(&self, inputs: Inputs, found: &mut Divergence) {
        let Some(held) = found.opened_by.base.and_then(|base| self.resource.instance(inputs.recorded, base)) else {
            return;
        };
        let configured = self.configured_for(found).unwrap_or_default();
        let is_valued_attempt = found.cause != Cause::Outside && found.origin().value != Told::Unstated;
        let can_be_set = found.unit.path().is_none_or(|path| !is_read_only(self.resource.kind(), path));
        let is_someones_doing = is_valued_attempt || (found.is_contested && can_be_set);
        // A person's call outweighs an excuse, so one that may have changed nothing must keep its own doubt.
        let may_be_unchanged = found.doubt == Some(Doubt::NoValue) && !found.is_witnessed();
        if !is_someones_doing && !may_be_unchanged {
            let excuse = excuse(inputs.recorded.differ, self.resource.kind(), &held.attributes, configured, found);
            found.doubt = excuse.or(found.doubt);
        }
    }
}

/// A run that may still be going on has not failed to save anything.
fn may_yet_be_saved(inputs: Inputs, found: &Divergence) -> bool {
    found.cause == Cause::Unpersisted && !found.is_witnessed() && inputs.runs[found.origin().slot.run].may_be_under_way
}

/// A call can hide a whole structure. Once a version or a refresh shows which part of it changed, that part tells the story.
fn drop_hidden_changes_that_were_seen(divergences: &mut Vec<Divergence>) {
    let mut seen = BTreeSet::new();
    for found in divergences.iter().filter(|found| found.real_value.is_some()) {
        for event in found.call.iter().chain(&found.ended_by).filter_map(|fact| fact.call()) {
            seen.extend(found.unit.path().and_then(Path::root).map(|name| (event.id.clone(), name.to_owned())));
        }
    }
    divergences.retain(|found| {
        let is_hidden = found.cause == Cause::Outside && found.real_value.is_none() && found.state_value.is_container();
        let place = found.event().zip(found.unit.path().and_then(Path::root)).filter(|_| is_hidden);
        place.is_none_or(|(event, name)| !seen.contains(&(event.id.clone(), name.to_owned())))
    });
}

/// A block that is read back in another case shows as one member that goes and one that comes.
fn excuse_respelled_members(divergences: &mut [Divergence]) {
    let is_unexplained =
        |found: &Divergence| found.cause == Cause::Outside && found.call.is_none() && !found.is_contested;
    let mut by_reading = BTreeMap::<(Path, RunIndex), Vec<&mut Divergence>>::new();
    for found in divergences.iter_mut().filter(|found| is_unexplained(found)) {
        if let Some(set) = found.unit.set() {
            by_reading.entry((set.clone(), found.opened_by.slot.run)).or_default().push(found);
        }
    }
    for ((set, _), members) in by_reading {
        let stored = Value::List(members.iter().map(|found| found.state_value.clone()).collect());
        let read = Value::List(members.iter().filter_map(|found| found.real_value.clone()).collect());
        if is_in_other_case(&set, &stored, &read) {
            members.into_iter().for_each(|found| found.doubt = Some(Doubt::Rewritten));
        }
    }
}

/// A value is not merely sent along if the call changed nothing else.
fn trust_sole_changes(divergences: &mut [Divergence]) {
    let is_sure = |found: &&Divergence| found.doubt != Some(Doubt::MayBeResent) && found.real_value.is_some();
    let with_other_change: BTreeSet<String> =
        divergences.iter().filter(is_sure).filter_map(|found| Some(found.event()?.id.clone())).collect();
    for found in divergences.iter_mut().filter(|found| found.doubt == Some(Doubt::MayBeResent)) {
        if found.event().is_some_and(|event| !with_other_change.contains(&event.id)) {
            found.doubt = None;
        }
    }
}

/// An attempt that the state did not take is either unpersisted or part of a perpetual diff, and is told once.
fn reconcile(divergences: &mut Vec<Divergence>, streaks: &mut Vec<Streak>) {
    streaks.retain(|streak| {
        let is_its_attempt = |found: &Divergence| {
            found.cause == Cause::Unpersisted
                && streak.attempts.iter().any(|attempt| attempt.slot.run == found.origin().slot.run)
        };
        let stands = |found: &Divergence| {
            let is_single = streak.attempts.len() == 1 && found.contradicted_by.is_none();
            is_its_attempt(found) && (is_single || found.is_witnessed())
        };
        if divergences.iter().any(stands) {
            return false;
        }
        divergences.retain(|found| !is_its_attempt(found));
        true
    });
}
