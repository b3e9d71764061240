//! What the sweep knows at one point of a timeline, and how that changes.

use std::rc::Rc;

use crate::correlate::RunIndex;
use crate::sorting::Sorting;
use crate::terraform::Value;
use crate::time::Time;
use crate::timeline::divergence::{Cause, Divergence};
use crate::timeline::fact::{About, Fact, FactKind, Told};
use crate::timeline::subject::Timeline;

/// How the real value is known.
#[derive(Clone, Debug)]
pub enum Basis {
    Read,
    /// A call asked for it, so the API may spell it in another way.
    Called,
    /// An apply's log shows it being set.
    Logged,
    /// A run with no log recorded it. It is real unless that run failed, in which case `former` still is.
    Assumed {
        former: Option<Value>,
        recorded_by: Rc<Fact>,
    },
    /// The state's value is all there is, and there is reason not to trust it.
    Distrusted,
}

pub struct Sweep<'a> {
    pub timeline: &'a Timeline<'a>,
    pub recorded: Value,
    pub real: Option<Value>,
    pub basis: Basis,
    /// The last moment at which `real` is known to have held.
    pub known_at: Option<Time>,
    /// Whether a run since then may have changed it.
    pub is_shaken: bool,
    pub last_reading: Option<(RunIndex, Value)>,
    /// What the last plan wanted, if an apply of it could have left no trace.
    pub unlocked_plan: Option<Value>,
    /// What was real before a version that no attempt accounts for, if nothing has been learned since.
    pub unexplained_write: Option<(Value, Rc<Fact>)>,
    /// Calls and attempts that may or may not have changed the value. The next reading picks one, or none.
    pub unproven: Vec<Rc<Fact>>,
    pub open: Vec<Divergence>,
    ended: Vec<Divergence>,
}

impl<'a> Sweep<'a> {
    pub fn new(timeline: &'a Timeline<'a>) -> Self {
        Self {
            timeline,
            recorded: Value::Null,
            real: Some(Value::Null),
            basis: Basis::Distrusted,
            known_at: None,
            is_shaken: false,
            last_reading: None,
            unlocked_plan: None,
            unexplained_write: None,
            unproven: Vec::new(),
            open: Vec::new(),
            ended: Vec::new(),
        }
    }

    /// The value that a fact gives, if it can be worked out.
    pub fn value_of(&self, fact: &Fact) -> Option<Value> {
        match &fact.value {
            Told::With(member) => self.list_edited(member, Some(member)),
            Told::Without(member) => self.list_edited(member, None),
            Told::AsRecorded if self.open.iter().any(Divergence::was_read_by_a_refresh) => Some(self.recorded.clone()),
            // Few refreshes read a secret back, so one that shows no drift says nothing.
            Told::AsRecorded if self.recorded.holds_secret() && self.timeline.is_credential() => None,
            Told::AsRecorded if self.timeline.is_never_read_back() => None,
            Told::AsRecorded => Some(self.recorded.clone()),
            _ => self.timeline.stated(fact),
        }
    }

    /// The real list, or else the recorded one, without one member and perhaps with another. `None` if it is masked.
    fn list_edited(&self, removed: &Value, added: Option<&Value>) -> Option<Value> {
        let list = self.real.as_ref().unwrap_or(&self.recorded);
        if matches!(list, Value::Secret(_)) {
            return None;
        }
        let others = list.items().iter().filter(|other| !self.timeline.same(other, removed));
        let mut edited = Value::List(others.chain(added).cloned().collect());
        edited.share_lists();
        Some(edited)
    }

    /// Whether a value that was read or recorded is the real one.
    pub fn is_real(&self, value: &Value) -> bool {
        self.real.as_ref().is_some_and(|real| match self.basis {
            Basis::Called | Basis::Logged => self.timeline.alike(real, value),
            _ => self.timeline.same(real, value),
        })
    }

    /// Whether asking for this value asks for what is real already.
    pub fn changes_nothing(&self, requested: &Value) -> bool {
        self.real.as_ref().is_some_and(|real| self.timeline.alike(requested, real))
    }

    pub fn is_state_right(&self) -> bool {
        self.is_real(&self.recorded)
    }

    pub fn know(&mut self, real: Option<Value>, basis: Basis, fact: &Fact) {
        self.real = real;
        self.basis = basis;
        self.known_at = fact.window.earliest.or(self.known_at);
        self.unlocked_plan = None;
        self.unexplained_write = None;
        self.is_shaken = false;
    }

    /// Takes a new real value, and ends what that ends.
    pub fn change_reality(&mut self, real: Option<Value>, basis: Basis, fact: &Rc<Fact>) {
        self.know(real, basis, fact);
        if self.is_state_right() {
            self.end(fact, |_| true);
        } else {
            self.end(fact, |cause| cause == Cause::Outside);
        }
        for divergence in &mut self.open {
            divergence.is_overtaken = true;
        }
    }

    pub fn end(&mut self, fact: &Rc<Fact>, is_ended: impl Fn(Cause) -> bool) {
        for mut divergence in self.open.extract_if(.., |divergence| is_ended(divergence.cause)) {
            divergence.ended_by = Some(fact.clone());
            self.ended.push(divergence);
        }
    }

    /// A divergence between the recorded and the real value, as they are now.
    pub fn divergence(&self, cause: Cause, fact: &Rc<Fact>) -> Divergence {
        Divergence::new(self.timeline.unit, cause, self.recorded.clone(), self.real.clone(), fact)
    }

    pub fn open_of(&mut self, cause: Cause) -> Option<&mut Divergence> {
        self.open.iter_mut().rfind(|divergence| divergence.cause == cause)
    }

    /// The open divergences whose real value is the present one.
    pub fn standing(&mut self) -> impl Iterator<Item = &mut Divergence> {
        let (timeline, real) = (self.timeline, &self.real);
        self.open.iter_mut().filter(move |divergence| {
            let values = divergence.real_value.as_ref().zip(real.as_ref());
            !divergence.is_overtaken && values.is_some_and(|(own, real)| timeline.alike(own, real))
        })
    }

    /// Something happened that can have put the value right without any version showing it.
    pub fn unseen(&mut self, fact: &Rc<Fact>) {
        self.is_shaken = true;
        if !self.is_state_right() {
            for divergence in &mut self.open {
                divergence.perhaps_ended_by.get_or_insert_with(|| fact.clone());
            }
        }
    }

    pub fn last_ended(&mut self) -> Option<&mut Divergence> {
        self.ended.last_mut()
    }

    pub fn finish(mut self) -> Vec<Divergence> {
        self.report_unproven_calls();
        self.ended.append(&mut self.open);
        self.ended.order_by_key(|divergence| (divergence.origin().slot, divergence.began.latest));
        self.ended
    }

    /// The last call that may have changed the value, and that no reading has followed, is a possible change.
    fn report_unproven_calls(&mut self) {
        let is_outside_call = |fact: &&Rc<Fact>| fact.kind == FactKind::Set;
        let Some(call) = self.unproven.iter().rfind(is_outside_call) else { return };
        let value = self.value_of(call);
        let is_about_this_unit = matches!(call.about, About::Unit(_));
        if is_about_this_unit && value.as_ref().is_none_or(|value| !self.timeline.alike(value, &self.recorded)) {
            let divergence =
                Divergence { call: Some(call.clone()), real_value: value, ..self.divergence(Cause::Outside, call) };
            self.open.push(divergence);
        }
    }
}
