//! The facts that come from outside an apply: other people's calls, refreshes and plans.

use std::rc::Rc;

use super::state::{Basis, Sweep};
use crate::calls::{only_removes, refuses_duplicates};
use crate::terraform::Value;
use crate::time::Window;
use crate::timeline::divergence::{Cause, Divergence};
use crate::timeline::fact::{Doubt, Fact, FactKind, FactSource, Fate, Told};
use crate::timeline::unit::Unit;
use crate::tolerances::TIME_TO_UNDO;

impl Sweep<'_> {
    pub fn set(&mut self, call: &Rc<Fact>) {
        let Some(value) = self.value_of(call) else {
            if call.kind == FactKind::Set && call.value == Told::Hidden && call.doubt.is_none() {
                return self.overwrite(call);
            }
            self.unproven.push(call.clone());
            return self.unseen(call);
        };
        if self.changes_nothing(&value) && !self.shows_it_was_undone(call) {
            return self.name_late_caller(call);
        }
        if call.doubt == Some(Doubt::Guessed) {
            return self.unproven.push(call.clone());
        }
        let may_be_resent =
            matches!(&self.basis, Basis::Assumed { former: Some(former), .. } if self.timeline.alike(&value, former));
        // A call that did not say what it removed has removed this, if it could be added again.
        let removal = self.unproven.pop().filter(|_| self.changes_nothing(&value));
        self.unproven.clear();
        let (displaced, is_put_back) = (self.terraforms_value(), self.puts_back(&value));
        self.change_reality(Some(value), Basis::Called, removal.as_ref().unwrap_or(call));
        if call.kind == FactKind::Set && !self.is_state_right() && !self.is_creation() && !is_put_back {
            let mut found = Divergence { call: Some(call.clone()), displaced, ..self.divergence(Cause::Outside, call) };
            if may_be_resent && self.timeline.unit.set().is_none() {
                found.doubt = found.doubt.or(Some(Doubt::MayBeResent));
            }
            self.open.push(found);
        }
    }

    /// The call surely changed the value, and does not say to what.
    fn overwrite(&mut self, call: &Rc<Fact>) {
        let displaced = self.terraforms_value();
        self.unproven.clear();
        self.change_reality(None, Basis::Called, call);
        self.open.push(Divergence { call: Some(call.clone()), displaced, ..self.divergence(Cause::Outside, call) });
    }

    /// What was real before the changes from outside that still stand. One that the configuration accepts does not count.
    pub(super) fn terraforms_value(&mut self) -> Option<Value> {
        match self.open_of(Cause::Outside).filter(|found| found.adopted_by.is_none()) {
            Some(found) => found.displaced.clone(),
            None => self.real.clone(),
        }
    }

    /// Whoever undoes a change from outside mends it, even if the state has taken that change meanwhile.
    pub(super) fn puts_back(&mut self, value: &Value) -> bool {
        let timeline = self.timeline;
        let found = self.open_of(Cause::Outside).filter(|found| found.adopted_by.is_none());
        found.and_then(|found| found.displaced.as_ref()).is_some_and(|displaced| timeline.alike(value, displaced))
    }

    /// Adding a rule again works only if it has been removed since somebody else's call added it.
    fn shows_it_was_undone(&mut self, call: &Fact) -> bool {
        let was_added_by_a_call = self.open_of(Cause::Outside).is_some_and(|found| found.call.is_some());
        was_added_by_a_call && call.kind == FactKind::Set && call.call().is_some_and(|event| refuses_duplicates(event))
    }

    /// Creating what the state does not track is nobody's fault, and often comes before an import.
    fn is_creation(&self) -> bool {
        *self.timeline.unit == Unit::Existence && self.recorded == Value::Null
    }

    /// A call made while a run was under way comes after that run's refresh here, and may really have come before it.
    fn name_late_caller(&mut self, call: &Rc<Fact>) {
        if let Some(found) = self.change_that_its_run_recorded(call) {
            return self.open.push(found);
        }
        let Some(found) = self.open_of(Cause::Outside) else { return };
        if found.call.is_none() && found.began.contains(call.time) && call.kind == FactKind::Set {
            found.attribute_to(call);
        }
    }

    /// A slow update reads its resource again at the end, and so saves what somebody changed meanwhile.
    fn change_that_its_run_recorded(&mut self, call: &Rc<Fact>) -> Option<Divergence> {
        let (former, recorded_by) = self.unexplained_write.take()?;
        let is_before_write = recorded_by.slot.run == call.slot.run && call.time <= recorded_by.time;
        let is_unexplained = self.open_of(Cause::Outside).is_none();
        if call.kind != FactKind::Set || !is_before_write || !is_unexplained || self.changes_nothing(&former) {
            return None;
        }
        self.basis = Basis::Called;
        Some(Divergence {
            state_value: former.clone(),
            displaced: Some(former),
            recorded_in: recorded_by.version(),
            call: Some(call.clone()),
            ..self.divergence(Cause::Outside, call)
        })
    }

    pub fn read(&mut self, reading: &Rc<Fact>) {
        if reading.value == Told::Hidden {
            return self.read_hidden_drift(reading);
        }
        let Some(value) = self.value_of(reading) else { return };
        self.last_reading = Some((reading.slot.run, value.clone()));
        if self.is_real(&value) {
            self.bear_out(value, reading);
        } else if self.is_change_waiting(&value) {
            self.known_at = reading.window.earliest;
        } else {
            self.read_new_value(value, reading);
        }
    }

    fn bear_out(&mut self, value: Value, reading: &Rc<Fact>) {
        self.unproven.retain(|fact| fact.doubt == Some(Doubt::Deferred));
        let is_drift = !self.timeline.same(&value, &self.recorded);
        for divergence in self.standing() {
            divergence.perhaps_ended_by = None;
            if is_drift {
                divergence.real_value = Some(value.clone());
                divergence.readings.push(reading.clone());
            }
        }
        self.know(Some(value), Basis::Read, reading);
    }

    /// Until its maintenance window, a deferred change reads as if it had not been made.
    fn is_change_waiting(&mut self, value: &Value) -> bool {
        let timeline = self.timeline;
        self.standing().any(|found| {
            found.doubt == Some(Doubt::Deferred) && !found.is_witnessed() && timeline.same(&found.state_value, value)
        })
    }

    fn read_new_value(&mut self, value: Value, reading: &Rc<Fact>) {
        let explanation = self.take_explanation(&value);
        let is_as_recorded = self.timeline.same(&value, &self.recorded);
        let began = Window { earliest: self.known_at, latest: reading.window.latest };
        let old_basis = self.basis.clone();
        let was_planned = self.unlocked_plan.take().is_some_and(|wanted| self.timeline.alike(&wanted, &value));
        if explanation.is_none() {
            if is_as_recorded && self.is_refusal_unreadable(reading) {
                return;
            }
            self.weaken_what_it_contradicts(is_as_recorded, reading);
        }
        let had_no_value = self.real.is_none();
        if let Some(found) = self.open_of(Cause::Outside).filter(|_| had_no_value && !is_as_recorded) {
            found.real_value = Some(value.clone());
            return self.bear_out_first_value(value, reading);
        }
        let displaced = self.terraforms_value();
        let repair = explanation.as_ref().filter(|fact| fact.kind == FactKind::Set && self.puts_back(&value));
        if let Some(call) = repair {
            self.end(call, |cause| cause == Cause::Outside);
        }
        self.change_reality(Some(value.clone()), Basis::Read, reading);
        if is_as_recorded || self.is_creation() || repair.is_some() {
            return;
        }
        let readings = vec![reading.clone()];
        let mut found = Divergence { began, readings, displaced, ..self.divergence(Cause::Outside, reading) };
        match (explanation, old_basis) {
            (Some(fact), _) if fact.kind == FactKind::Followed => return,
            (Some(fact), _) => found.attribute_to(&fact),
            (None, Basis::Assumed { former: Some(former), recorded_by }) if self.timeline.same(&former, &value) => {
                if reading.time - recorded_by.time > TIME_TO_UNDO {
                    found.doubt = found.doubt.or(Some(Doubt::MayBeFailure));
                } else {
                    found.cause = Cause::Reverted;
                    found.began = Window::at(recorded_by.time);
                    found.recorded_in = recorded_by.version();
                }
            }
            (None, Basis::Distrusted) => found.doubt = Some(Doubt::StateDistrusted),
            (None, _) if was_planned => found.doubt = found.doubt.or(Some(Doubt::MayBePlanned)),
            (None, _) => {}
        }
        self.open.push(found);
    }

    fn bear_out_first_value(&mut self, value: Value, reading: &Rc<Fact>) {
        self.real = Some(value.clone());
        if let Some(found) = self.open_of(Cause::Outside).filter(|found| found.call.is_none()) {
            found.doubt = reading.doubt;
        }
        self.bear_out(value, reading);
    }

    /// The unproven fact that accounts for a new real value. One that hides its value does so only if nobody else
    /// could be meant.
    pub(super) fn take_explanation(&mut self, value: &Value) -> Option<Rc<Fact>> {
        let unproven = std::mem::take(&mut self.unproven);
        let is_exact = |fact: &&Rc<Fact>| self.value_of(fact).is_some_and(|asked| self.timeline.alike(&asked, value));
        if let Some(exact) = unproven.iter().rfind(is_exact) {
            return Some(exact.clone());
        }
        let is_addition = self.timeline.unit.set().is_some() && *value != Value::Null;
        let can_explain = |fact: &&Rc<Fact>| !is_addition || !fact.call().is_some_and(|event| only_removes(event));
        let valueless: Vec<&Rc<Fact>> =
            unproven.iter().filter(|fact| self.value_of(fact).is_none()).filter(can_explain).collect();
        let caller = |fact: &Fact| fact.call().map(|event| event.principal.clone());
        let last = valueless.last()?;
        valueless.iter().all(|other| caller(other) == caller(last)).then(|| Rc::clone(last))
    }

    /// When CloudTrail shows the refusal and no retry, a refresh with no drift may just not read this attribute. The left
    /// side of a planned change that only repeats the state is weaker still, and does not outweigh a logged refusal.
    fn is_refusal_unreadable(&mut self, reading: &Rc<Fact>) -> bool {
        let is_shaken = self.is_shaken;
        let Some(failure) = self.open_of(Cause::FailedApply) else { return false };
        let is_left_side = matches!(reading.value, Told::Value(_)) && matches!(reading.source, FactSource::File(_));
        let was_refused = failure.step.as_ref().is_some_and(|step| step.kind == FactKind::Tried(Fate::Refused));
        let is_outweighed = failure.call.is_some() || (is_left_side && was_refused);
        if is_shaken || !is_outweighed || failure.is_witnessed() {
            return false;
        }
        failure.perhaps_ended_by.get_or_insert_with(|| reading.clone());
        true
    }

    /// Nothing explains why the reading is not the value that was taken for real.
    fn weaken_what_it_contradicts(&mut self, is_as_recorded: bool, reading: &Rc<Fact>) {
        let is_shaken = self.is_shaken;
        let is_overwrite = |found: &&mut Divergence| found.real_value.is_none() && !found.is_witnessed();
        if let Some(found) = self.open_of(Cause::Outside).filter(is_overwrite).filter(|_| is_as_recorded && !is_shaken)
        {
            found.contradicted_by = Some(reading.clone());
        }
        for found in self.standing().filter(|found| !found.is_witnessed()) {
            if !is_shaken && (is_as_recorded || found.cause == Cause::Outside) {
                found.contradicted_by = Some(reading.clone());
            } else if found.cause == Cause::FailedApply && !is_as_recorded && !found.was_real_value_seen {
                // The change from outside may have come before the failure.
                found.real_value = None;
            }
        }
    }

    /// The real value differs from the state's, and the log does not say how.
    fn read_hidden_drift(&mut self, reading: &Rc<Fact>) {
        if !self.is_state_right() {
            return;
        }
        let began = Window { earliest: self.known_at, latest: reading.window.latest };
        let explanation = self.take_explanation(&Value::Null).filter(|fact| fact.kind == FactKind::Set);
        self.change_reality(None, Basis::Read, reading);
        let mut found =
            Divergence { began, readings: vec![reading.clone()], ..self.divergence(Cause::Outside, reading) };
        if let Some(call) = explanation {
            found.attribute_to(&call);
        }
        found.doubt = Some(Doubt::NoValue);
        self.open.push(found);
    }

    pub fn planned(&mut self, plan: &Rc<Fact>) {
        if plan.doubt == Some(Doubt::MayBePlanned) {
            self.unlocked_plan = self.value_of(plan);
        }
        let keeps_it = match plan.value {
            Told::Unstated | Told::KnownAfterApply => return,
            _ => self.value_of(plan).is_some_and(|wanted| self.changes_nothing(&wanted)),
        };
        if let Some(found) = self.open_of(Cause::Outside).filter(|_| !keeps_it) {
            found.is_contested = true;
            found.adopted_by = None;
        }
    }

    /// A plan that wanted to undo a change and no longer does shows that the configuration was edited to accept it.
    pub fn accepted(&mut self, plan: &Rc<Fact>) {
        let is_absorbed = self.is_state_right();
        let was_just_read = self.last_reading.as_ref().is_some_and(|(run, _)| *run == plan.planner);
        // Terraform removes a tag that the configuration lacks, whereas an optional attribute may be left as it is.
        let is_tag = self.timeline.unit.path().is_some_and(|path| path.root() == Some("tags"));
        let Some(found) = self.open_of(Cause::Outside) else { return };
        let would_undo = found.is_contested || is_tag;
        let shows_adoption = plan.kind == FactKind::Adopted || (would_undo && plan.doubt.is_none());
        if !shows_adoption || !(is_absorbed || was_just_read) || found.adopted_by.is_some() {
            return;
        }
        if plan.doubt.is_none() {
            found.adopted_by = Some(plan.clone());
        } else {
            found.perhaps_ended_by.get_or_insert_with(|| plan.clone());
        }
    }

    pub fn vanished(&mut self, fact: &Rc<Fact>) {
        self.unproven.clear();
        self.change_reality(None, Basis::Distrusted, fact);
    }
}
