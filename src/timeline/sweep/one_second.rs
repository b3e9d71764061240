//! Calls in one second, which CloudTrail gives in no order.
//!
//! Only the last call's value lasts. EC2 refuses to add a rule that is there, or to remove one that is not, so such calls
//! can only have succeeded in turn. Among other calls, the last is the one that the next reading agrees with. Where
//! neither decides, the value is unknown.

use std::rc::Rc;

use super::state::Sweep;
use crate::calls::{created_types, refuses_duplicates};
use crate::terraform::Value;
use crate::timeline::fact::{Doubt, Fact, FactKind, Told};
use crate::timeline::unit::Unit;

impl Sweep<'_> {
    /// `calls` are other people's, all of one second. `later` is the rest of the timeline.
    pub fn set_in_one_second(&mut self, calls: &[&Rc<Fact>], later: &[&Rc<Fact>]) {
        let mut waiting = calls.to_vec();
        while let Some(first) = waiting.first().copied() {
            let mut rivals = vec![waiting.remove(0)];
            rivals.extend(waiting.extract_if(.., |other| self.are_rivals(first, other)));
            // What one call does has an order.
            if rivals.iter().all(|other| other.call().map(Rc::as_ptr) == first.call().map(Rc::as_ptr)) {
                rivals.iter().for_each(|call| self.set(call));
                continue;
            }
            match self.last_of(&rivals, self.next_reading(later).as_ref()) {
                Some(last) => self.set_ending_with(&rivals, last),
                None => self.set_to_one_of(&rivals),
            }
        }
    }

    /// Edits of different members of a list do not get in each other's way.
    fn are_rivals(&self, a: &Fact, b: &Fact) -> bool {
        match (&a.value, &b.value) {
            (Told::Value(_), Told::Value(_)) => a.doubt != Some(Doubt::Guessed) && b.doubt != Some(Doubt::Guessed),
            (Told::With(a) | Told::Without(a), Told::With(b) | Told::Without(b)) => self.timeline.same(a, b),
            _ => false,
        }
    }

    /// What a refresh reads or a version records, before anything else can have changed the value.
    fn next_reading(&self, later: &[&Rc<Fact>]) -> Option<Value> {
        for fact in later {
            match fact.kind {
                FactKind::Set | FactKind::Followed | FactKind::Tried(_) | FactKind::Vanished => return None,
                FactKind::Read | FactKind::Recorded(_) if fact.value != Told::Unstated => return self.value_of(fact),
                _ => {}
            }
        }
        None
    }

    /// The call whose value lasted, if anything shows which. `next` is the value that was seen after them.
    pub(super) fn last_of<'f>(&self, calls: &[&'f Rc<Fact>], next: Option<&Value>) -> Option<&'f Rc<Fact>> {
        let possible = self.that_can_be_last(calls);
        let last = *possible.last()?;
        if possible.iter().all(|call| self.value_of(last).is_some_and(|value| self.agrees_with(call, &value))) {
            return Some(last);
        }
        possible.into_iter().rfind(|call| next.is_some_and(|next| self.agrees_with(call, next)))
    }

    fn that_can_be_last<'f>(&self, calls: &[&'f Rc<Fact>]) -> Vec<&'f Rc<Fact>> {
        let is_existence = *self.timeline.unit == Unit::Existence;
        let mut events = calls.iter().filter_map(|call| call.call());
        if !events.any(|event| refuses_duplicates(event) || (is_existence && !created_types(event).is_empty())) {
            return calls.to_vec();
        }
        let (removals, additions): (Vec<_>, Vec<_>) =
            calls.iter().copied().partition(|call| call.value == Told::Value(Value::Null));
        let was_there = *self.real.as_ref().unwrap_or(&self.recorded) != Value::Null;
        match (usize::from(was_there) + additions.len()).checked_sub(removals.len()) {
            Some(0) => removals,
            Some(1) => additions,
            // CloudTrail lacks a call, or the state was wrong.
            _ => calls.to_vec(),
        }
    }

    fn agrees_with(&self, call: &Fact, value: &Value) -> bool {
        let has = |member: &Value| value.items().iter().any(|other| self.timeline.same(other, member));
        match &call.value {
            Told::With(member) => has(member),
            Told::Without(member) => !has(member),
            _ => self.value_of(call).is_some_and(|asked| self.timeline.alike(&asked, value)),
        }
    }

    /// A value that its own caller replaced within the second was only a step of one edit.
    fn set_ending_with(&mut self, calls: &[&Rc<Fact>], last: &Rc<Fact>) {
        for call in calls.iter().filter(|call| !is_by_same_caller(call, last)) {
            self.set(call);
        }
        self.set(last);
    }

    /// The value surely changed, and by one caller's doing, only if no call is anybody else's or asks for the old value.
    fn set_to_one_of(&mut self, calls: &[&Rc<Fact>]) {
        let first = calls[0];
        let may_be_unchanged = |call: &&Rc<Fact>| self.value_of(call).is_none_or(|value| self.changes_nothing(&value));
        let is_sure = calls.iter().all(|call| is_by_same_caller(call, first)) && !calls.iter().any(may_be_unchanged);
        let doubt = if is_sure { first.doubt } else { Some(Doubt::NoValue) };
        if !is_sure {
            self.unproven.extend(calls.iter().copied().cloned());
        }
        self.set(&Rc::new(Fact { value: Told::Hidden, doubt, ..Fact::clone(first) }));
    }
}

fn is_by_same_caller(a: &Fact, b: &Fact) -> bool {
    a.call().map(|event| &event.principal) == b.call().map(|event| &event.principal)
}
