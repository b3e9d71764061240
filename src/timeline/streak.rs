//! A pattern over a timeline: run after run applies the same change, and the state never takes it.

use std::rc::Rc;

use super::fact::{About, Doubt, Fact, FactKind, Fate, Told};
use super::subject::Timeline;
use super::unit::Unit;
use crate::terraform::Value;

#[derive(Clone, Debug)]
pub struct Streak {
    pub unit: Unit,
    pub state_value: Value,
    /// `None` if it is planned as "known after apply".
    pub wanted: Option<Value>,
    /// One for each run.
    pub attempts: Vec<Rc<Fact>>,
    /// A plan after the last attempt that proposes it once more.
    pub replanned: Option<Rc<Fact>>,
    /// The first run that left it out.
    pub ended_by: Option<Rc<Fact>>,
}

impl Streak {
    /// How many of its attempts a log shows to have succeeded.
    pub fn applied(&self) -> usize {
        let is_logged = |fact: &&Rc<Fact>| fact.kind == FactKind::Tried(Fate::Worked) && fact.call().is_none();
        self.attempts.iter().filter(is_logged).count()
    }
}

struct StreakFinder<'a> {
    timeline: &'a Timeline<'a>,
    recorded: Value,
    current: Option<Streak>,
    /// Updates with no values that came just before, and may have been the same.
    blind: Vec<Rc<Fact>>,
    found: Vec<Streak>,
}

/// A streak begins with an attempt that the state does not take. It goes on while each run does the same, and ends when
/// the state changes or a run no longer plans it. A refresh that reads another value shows that it was no such thing.
pub fn streaks(timeline: &Timeline) -> Vec<Streak> {
    if *timeline.unit == Unit::Existence {
        return Vec::new();
    }
    let mut finder =
        StreakFinder { timeline, recorded: Value::Null, current: None, blind: Vec::new(), found: Vec::new() };
    for in_run in timeline.facts.chunk_by(|a, b| a.slot.run == b.slot.run) {
        finder.visit(in_run);
    }
    finder.close();
    finder.found
}

impl StreakFinder<'_> {
    fn visit(&mut self, in_run: &[&Rc<Fact>]) {
        let of_kind = |is_it: fn(FactKind) -> bool| in_run.iter().copied().filter(move |fact| is_it(fact.kind));
        let differs = |fact: &&Rc<Fact>| {
            self.timeline.stated(fact).is_some_and(|value| !self.timeline.same(&value, &self.recorded))
        };
        let has_drift = of_kind(|kind| matches!(kind, FactKind::Read | FactKind::Set)).any(|fact| differs(&fact));
        let write = of_kind(|kind| matches!(kind, FactKind::Recorded(_))).next_back().filter(differs);
        if has_drift {
            self.discard_if_it_took_effect(in_run);
        }
        if let Some(write) = write {
            self.recorded = self.timeline.stated(write).unwrap_or_default();
            self.end_with(write);
            return self.close();
        }
        let may_have_worked =
            |fact: &&Rc<Fact>| fact.kind == FactKind::Tried(Fate::Worked) || fact.doubt == Some(Doubt::Supposed);
        let attempts = || of_kind(|kind| matches!(kind, FactKind::Tried(_))).filter(may_have_worked);
        if has_drift {
            self.close();
        } else if let Some(attempt) = attempts().find(|fact| fact.step().is_some()).or(attempts().next_back()) {
            self.attempted(attempt);
        } else if let Some(plan) = of_kind(|kind| kind == FactKind::Planned).next() {
            self.planned(plan);
        } else if let Some(silence) = of_kind(|kind| kind == FactKind::LeftAlone).next() {
            self.blind.clear();
            self.end_with(silence);
        }
    }

    fn discard_if_it_took_effect(&mut self, in_run: &[&Rc<Fact>]) {
        let wanted = self.current.as_ref().and_then(|streak| streak.wanted.as_ref());
        let mut read =
            in_run.iter().filter(|fact| fact.kind == FactKind::Read).filter_map(|fact| self.timeline.stated(fact));
        if read.any(|value| wanted.is_some_and(|wanted| self.timeline.alike(wanted, &value))) {
            self.current = None;
        }
    }

    fn attempted(&mut self, attempt: &Rc<Fact>) {
        let wanted = match &attempt.value {
            Told::Value(wanted) if !self.timeline.same(wanted, &self.recorded) => Some(wanted.clone()),
            Told::KnownAfterApply if matches!(attempt.about, About::Unit(_)) => None,
            Told::KnownAfterApply if self.current.is_none() || self.is_current(None) => {
                return self.attempted_blindly(attempt);
            }
            Told::Unstated if attempt.doubt == Some(Doubt::NoValue) => return self.attempted_blindly(attempt),
            _ => return,
        };
        if !self.is_current(wanted.as_ref()) {
            let mut attempts = std::mem::take(&mut self.blind);
            attempts.retain(|blind| wanted.is_none() || blind.value != Told::KnownAfterApply);
            self.close();
            let (unit, state_value) = (self.timeline.unit.clone(), self.recorded.clone());
            self.current = Some(Streak { unit, state_value, wanted, attempts, replanned: None, ended_by: None });
        }
        self.attempted_blindly(attempt);
    }

    fn attempted_blindly(&mut self, attempt: &Rc<Fact>) {
        let Some(streak) = &mut self.current else { return self.blind.push(attempt.clone()) };
        streak.attempts.push(attempt.clone());
        streak.replanned = None;
        streak.ended_by = None;
    }

    fn planned(&mut self, plan: &Rc<Fact>) {
        let is_again = match &plan.value {
            Told::Value(wanted) => self.is_current(Some(wanted)),
            Told::KnownAfterApply => self.is_current(None),
            _ => false,
        };
        if let Some(streak) = self.current.as_mut().filter(|_| is_again) {
            streak.replanned = Some(plan.clone());
            streak.ended_by = None;
        }
    }

    fn is_current(&self, wanted: Option<&Value>) -> bool {
        self.current.as_ref().is_some_and(|streak| match (&streak.wanted, wanted) {
            (Some(own), Some(wanted)) => self.timeline.same(own, wanted),
            (own, wanted) => own.is_none() && wanted.is_none(),
        })
    }

    /// It is over for now. A run with `-target` leaves it out too, so it can still go on.
    /// A plan that may have been refresh-only gives way to a run that says more.
    fn end_with(&mut self, fact: &Rc<Fact>) {
        let Some(streak) = &mut self.current else { return };
        if streak
            .ended_by
            .as_ref()
            .is_none_or(|earlier| earlier.doubt == Some(Doubt::Supposed) && fact.doubt != earlier.doubt)
        {
            streak.ended_by = Some(fact.clone());
        }
    }

    fn close(&mut self) {
        self.blind.clear();
        if let Some(streak) = self.current.take()
            && (streak.attempts.len() > 1 || streak.replanned.is_some())
        {
            self.found.push(streak);
        }
    }
}
