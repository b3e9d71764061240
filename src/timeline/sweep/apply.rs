//! What one run tried and what it recorded, which only mean something together.

use std::rc::Rc;

use super::state::{Basis, Sweep};
use crate::terraform::Value;
use crate::time::Window;
use crate::timeline::divergence::{Cause, Divergence};
use crate::timeline::fact::{Doubt, Fact, FactKind, Fate, Manner, Told};
use crate::timeline::unit::Unit;

/// A run's attempt on the subject, from its log, its call, or both.
struct Attempt<'f> {
    fate: Fate,
    /// `None` if neither gives the value.
    wanted: Option<Value>,
    step: Option<&'f Rc<Fact>>,
    call: Option<&'f Rc<Fact>>,
    /// The one that the outcome is taken from.
    deciding: &'f Rc<Fact>,
}

/// The version in which the run first changed the subject, and the value that the run left.
struct FirstWrite<'f> {
    fact: &'f Rc<Fact>,
    manner: Manner,
    value: Value,
}

impl Sweep<'_> {
    pub fn apply(&mut self, facts: &[&Rc<Fact>]) {
        let unseen = facts.iter().find(|fact| fact.kind == FactKind::Unseen);
        if let Some(unseen) = unseen {
            self.unseen(unseen);
        }
        let write = self.write_among(facts);
        if let Some(write) = write.as_ref().filter(|write| write.manner != Manner::Edited) {
            return self.start_over(write);
        }
        match self.attempt_among(facts, write.as_ref().map_or(&self.recorded, |write| &write.value)) {
            Some(attempt) if attempt.fate == Fate::Worked => self.worked(&attempt, write.as_ref()),
            Some(attempt) => self.did_not_finish(&attempt, write.as_ref()),
            None => {
                if let Some(write) = &write {
                    self.record(write, unseen.is_some());
                }
            }
        }
    }

    fn write_among<'f>(&self, facts: &[&'f Rc<Fact>]) -> Option<FirstWrite<'f>> {
        let mut write = None::<FirstWrite>;
        for fact in facts {
            let FactKind::Recorded(manner) = fact.kind else { continue };
            let value = self.value_of(fact).unwrap_or_default();
            match &mut write {
                Some(write) if manner == Manner::Edited => write.value = value,
                _ => write = Some(FirstWrite { fact, manner, value }),
            }
        }
        // A slow replacement is absent from the versions that are written in the middle of it.
        write.filter(|write| write.manner != Manner::Edited || !self.timeline.same(&write.value, &self.recorded))
    }

    /// A call says more than a log, because one step can make several calls of which only some fail.
    fn attempt_among<'f>(&self, facts: &[&'f Rc<Fact>], left_in_state: &Value) -> Option<Attempt<'f>> {
        let tries = || facts.iter().copied().filter(|fact| matches!(fact.kind, FactKind::Tried(_)));
        let step = tries().rfind(|fact| fact.call().is_none());
        let calls: Vec<&Rc<Fact>> = tries().filter(|fact| fact.call().is_some()).collect();
        let call = self.deciding_call(&calls, left_in_state);
        // The plan before a run with no log need not be the one that it applied.
        let step = step.filter(|step| step.doubt != Some(Doubt::Supposed) || calls.is_empty());
        let deciding = match (call, step) {
            (Some(call), Some(step)) if fate_of(call) != Fate::Worked && fate_of(step) == Fate::Worked => step,
            (Some(call), Some(step)) if fate_of(call) == Fate::Unknown && fate_of(step) == Fate::Refused => step,
            _ => call.or(step)?,
        };
        let wanted = step.into_iter().chain(call).find_map(|fact| self.value_of(fact));
        let fate = fate_of(deciding);
        Some(Attempt { fate, wanted, step, call: call.filter(|call| fate_of(call) == fate), deciding })
    }

    /// Many calls repeat the settings that they leave alone, and calls in one second are in no order.
    fn deciding_call<'f>(&self, calls: &[&'f Rc<Fact>], left_in_state: &Value) -> Option<&'f Rc<Fact>> {
        let is_change = |call: &&Rc<Fact>| self.value_of(call).is_none_or(|value| !self.changes_nothing(&value));
        let accepted = || calls.iter().copied().filter(|call| fate_of(call) != Fate::Refused);
        let last_second = accepted().map(|call| call.time).max();
        let mut latest: Vec<&Rc<Fact>> = accepted().filter(|call| Some(call.time) == last_second).collect();
        // A provider changes a rule by removing it and adding it again.
        let has_removal = latest.iter().any(|call| matches!(call.value, Told::Value(Value::Null) | Told::Without(_)));
        if let Some(last) = self.last_of(&latest, Some(left_in_state)).filter(|_| has_removal) {
            latest = vec![last];
        }
        let latest = latest.into_iter().rfind(is_change);
        latest.or_else(|| calls.iter().copied().filter(|call| fate_of(call) == Fate::Refused).rfind(is_change))
    }

    fn start_over(&mut self, write: &FirstWrite) {
        self.recorded = write.value.clone();
        self.unproven.clear();
        if write.manner == Manner::Restored {
            self.end(write.fact, |cause| cause != Cause::Outside);
            self.basis = Basis::Distrusted;
            return;
        }
        self.end(write.fact, |_| true);
        let basis = if write.fact.doubt.is_some() { Basis::Distrusted } else { Basis::Logged };
        self.know(Some(write.value.clone()), basis, write.fact);
    }

    /// The state takes a new value, which ends all that was wrong with the old one.
    fn take(&mut self, write: &FirstWrite) {
        self.recorded = write.value.clone();
        self.end(write.fact, |cause| cause != Cause::Outside);
    }

    /// The state changes, and no attempt of the run accounts for that.
    fn record(&mut self, write: &FirstWrite, is_unseen: bool) {
        if self.is_real(&write.value) {
            for found in self.standing().filter(|found| matches!(found.cause, Cause::Outside | Cause::Unpersisted)) {
                found.recorded_in = found.recorded_in.or(write.fact.version());
                found.perhaps_ended_by = None;
            }
            self.real = Some(write.value.clone());
            return self.take(write);
        }
        if self.was_read_for(write) {
            // A saved plan brings in what it read, although reality has moved on.
            let timeline = self.timeline;
            let is_it = |found: &&mut Divergence| {
                found.real_value.as_ref().is_some_and(|real| timeline.same(real, &write.value))
            };
            if let Some(found) = self.last_ended().filter(is_it) {
                found.recorded_in = found.recorded_in.or(write.fact.version());
            }
            return self.take(write);
        }
        if self.real.is_none() && !is_unseen && self.open_of(Cause::Outside).is_some_and(|found| found.call.is_some()) {
            return self.record_hidden_change(write);
        }
        // A run that can have made the change itself is no proof of what a call with no value did.
        let is_borne_out = |fact: &Rc<Fact>| fact.doubt == Some(Doubt::Guessed) || !is_unseen;
        let guess = self.take_explanation(&write.value).filter(|fact| fact.kind == FactKind::Set && is_borne_out(fact));
        let unexplained_write =
            self.real.clone().map(|former| (former, write.fact.clone())).filter(|_| guess.is_none());
        let (before, displaced) = (self.recorded.clone(), self.terraforms_value());
        let repair = guess.as_ref().filter(|_| self.puts_back(&write.value));
        if let Some(call) = repair {
            self.end(call, |cause| cause == Cause::Outside);
        }
        let former = self.real.clone().filter(|_| *self.timeline.unit != Unit::Existence);
        self.take(write);
        let basis = if is_unseen { Basis::Assumed { former, recorded_by: write.fact.clone() } } else { Basis::Logged };
        self.change_reality(Some(write.value.clone()), basis, write.fact);
        self.unexplained_write = unexplained_write;
        if let Some(call) = guess.as_ref().filter(|_| repair.is_none()) {
            let found = self.divergence(Cause::Outside, call);
            self.open.push(Divergence {
                state_value: before,
                displaced,
                recorded_in: write.fact.version(),
                call: Some(call.clone()),
                ..found
            });
        }
    }

    /// The state gives the value that a call hid.
    fn record_hidden_change(&mut self, write: &FirstWrite) {
        if let Some(found) = self.open_of(Cause::Outside) {
            found.real_value = Some(write.value.clone());
            found.recorded_in = write.fact.version();
        }
        self.real = Some(write.value.clone());
        self.take(write);
    }

    fn was_read_for(&self, write: &FirstWrite) -> bool {
        let reading = self.last_reading.as_ref();
        reading.is_some_and(|(run, value)| *run == write.fact.planner && self.timeline.same(value, &write.value))
    }

    fn worked(&mut self, attempt: &Attempt, write: Option<&FirstWrite>) {
        let Some(wanted) = &attempt.wanted else { return self.worked_blindly(attempt, write) };
        let basis = if attempt.call.is_some() { Basis::Called } else { Basis::Logged };
        let left = write.map_or(&self.recorded, |write| &write.value);
        let is_followed = self.timeline.alike(wanted, left);
        if self.changes_nothing(wanted) {
            if let Some(found) = self.open_of(Cause::Unpersisted).filter(|_| !is_followed) {
                found.repeats.push(attempt.deciding.clone());
            }
            if let Some(write) = write {
                self.take(write);
                self.real = Some(write.value.clone());
            }
            return;
        }
        self.unproven.clear();
        let kept_old_value = write.is_none_or(|write| self.is_real(&write.value) || self.was_read_for(write));
        if let Some(write) = write {
            self.take(write);
        }
        // Any other value in the state is what the API made of the request.
        if is_followed || !kept_old_value {
            let ending = write.map_or(attempt.step.unwrap_or(attempt.deciding), |write| write.fact);
            return self.change_reality(Some(self.recorded.clone()), basis, ending);
        }
        self.change_reality(Some(wanted.clone()), basis, attempt.deciding);
        self.open.push(self.of_attempt(Cause::Unpersisted, attempt));
    }

    /// The log gives no value, so the state after the update is the best that is known.
    fn worked_blindly(&mut self, attempt: &Attempt, write: Option<&FirstWrite>) {
        let step = attempt.deciding;
        match (write, step.doubt) {
            (Some(write), _) if self.is_real(&write.value) => self.record(write, false),
            (Some(write), _) => {
                self.unproven.clear();
                self.take(write);
                self.change_reality(Some(write.value.clone()), Basis::Logged, write.fact);
            }
            (None, _) if step.value == Told::KnownAfterApply => self.is_shaken = true,
            (None, Some(Doubt::NoRefreshShown)) => self.unseen(step),
            // The update made reality what the state says, so it undid whatever drift there was.
            (None, _) if !self.is_state_right() => {
                self.change_reality(Some(self.recorded.clone()), Basis::Logged, step)
            }
            (None, doubt) => {
                self.know(Some(self.recorded.clone()), Basis::Logged, step);
                // An update that changed nothing in the state, and undid no drift, changed something that was lost.
                if doubt == Some(Doubt::NoValue) {
                    self.unproven.push(step.clone());
                }
            }
        }
    }

    /// The attempt was refused, or nobody knows how it ended.
    fn did_not_finish(&mut self, attempt: &Attempt, write: Option<&FirstWrite>) {
        let has_error = attempt.fate == Fate::Refused || attempt.step.is_some_and(|step| has_failed(step));
        // A call that may have asked for anything says less than somebody's call that is known to have set this.
        let may_be_drift = attempt.wanted.is_none() && attempt.step.is_none() && self.has_hidden_change();
        if let Some(write) = write.filter(|_| may_be_drift) {
            return self.record(write, false);
        }
        if has_error && self.holds_what_was_wanted(attempt, write) {
            return self.fail(attempt, write);
        }
        if attempt.fate == Fate::Unknown {
            self.unseen(attempt.deciding);
        }
        match write {
            Some(write) => self.record(write, true),
            None if attempt.fate == Fate::Unknown => self.unproven.push(attempt.deciding.clone()),
            None => {}
        }
    }

    fn has_hidden_change(&self) -> bool {
        self.unproven.iter().any(|fact| fact.kind == FactKind::Set && fact.value == Told::Hidden)
    }

    fn holds_what_was_wanted(&self, attempt: &Attempt, write: Option<&FirstWrite>) -> bool {
        let left = write.map_or(&self.recorded, |write| &write.value);
        let was_only_read = write.is_some_and(|write| self.was_read_for(write));
        if *self.timeline.unit == Unit::Existence || self.is_real(left) || was_only_read {
            return false;
        }
        match &attempt.wanted {
            // With no write, the state's value is false only if the real one is known to differ.
            Some(wanted) => self.timeline.alike(wanted, left) && (write.is_some() || self.real.is_some()),
            None => write.is_some() && attempt.deciding.value != Told::KnownAfterApply,
        }
    }

    fn fail(&mut self, attempt: &Attempt, write: Option<&FirstWrite>) {
        if let Some(write) = write {
            self.take(write);
        } else if let Some(earlier) = self.open_of(Cause::FailedApply) {
            earlier.perhaps_ended_by = None;
            return earlier.repeats.push(attempt.step.unwrap_or(attempt.deciding).clone());
        }
        let mut found = self.of_attempt(Cause::FailedApply, attempt);
        let was_just_read = self.last_reading.as_ref().is_some_and(|(run, _)| *run == attempt.deciding.planner);
        // Where people are changing the value, CloudTrail may lack their last call.
        let was_set_by_own_call = matches!(self.basis, Basis::Called) && self.open_of(Cause::Outside).is_none();
        found.was_real_value_seen = was_just_read || was_set_by_own_call;
        found.doubt = match attempt.deciding.doubt {
            _ if attempt.fate == Fate::Unknown => Some(Doubt::OutcomeUnknown),
            Some(Doubt::MayBeDrift) => Some(Doubt::MayBeDrift),
            Some(Doubt::VersionsUnsure) if write.is_none() => Some(Doubt::VersionsUnsure),
            _ => None,
        };
        if let Some(write) = write {
            found.began = Window::at(write.fact.time);
            found.recorded_in = write.fact.version();
        }
        self.is_shaken = false;
        self.open.push(found);
    }

    fn of_attempt(&self, cause: Cause, attempt: &Attempt) -> Divergence {
        Divergence {
            step: attempt.step.cloned(),
            call: attempt.call.cloned(),
            ..self.divergence(cause, attempt.deciding)
        }
    }
}

fn fate_of(fact: &Fact) -> Fate {
    match fact.kind {
        FactKind::Tried(fate) => fate,
        _ => Fate::Unknown,
    }
}

fn has_failed(step: &Fact) -> bool {
    step.step().is_some_and(|report| report.error.is_some())
}
