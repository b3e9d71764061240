//! A span in which one subject's real value was not what the state, or Terraform, had made it.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::fact::{Doubt, Fact, FactKind, Told};
use super::unit::Unit;
use crate::evidence::Event;
use crate::secrets::is_credential;
use crate::store::Position;
use crate::terraform::{Address, Value};
use crate::time::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    /// Somebody's call, or a reading that nothing explains.
    Outside,
    /// The state recorded what a refused attempt wanted.
    FailedApply,
    /// An attempt worked, and the state did not follow.
    Unpersisted,
    /// A run with no log changed the state, and a refresh read the value from before. It failed, or was undone.
    Reverted,
}

#[derive(Clone, Debug)]
pub struct Divergence {
    /// Tells it from the state's others, once all are found.
    pub number: usize,
    pub unit: Unit,
    pub cause: Cause,
    pub state_value: Value,
    /// `None` if it is not known.
    pub real_value: Option<Value>,
    /// For a change from outside: what was real before it, and before those that it replaced.
    pub displaced: Option<Value>,
    pub began: Window,
    /// The fact at which the sweep found it.
    pub opened_by: Rc<Fact>,
    /// The call that made the change, or that was refused.
    pub call: Option<Rc<Fact>>,
    /// The step of an apply that made the change, or that failed.
    pub step: Option<Rc<Fact>>,
    /// The refreshes that read the real value.
    pub readings: Vec<Rc<Fact>>,
    /// For a failed apply: whether the real value was seen just before it, and not only supposed.
    pub was_real_value_seen: bool,
    /// Reality has changed since, so a later reading of the same value says nothing about this one.
    pub is_overtaken: bool,
    /// The version that took the foreign value, the false value, or at last the unpersisted one.
    pub recorded_in: Option<Position>,
    /// Later attempts that went the same way.
    pub repeats: Vec<Rc<Fact>>,
    /// Whether a plan set out to undo it.
    pub is_contested: bool,
    /// For a creation that was not saved: whether the next one was told that the object exists.
    pub is_refused_as_existing: bool,
    pub doubt: Option<Doubt>,
    /// The resource whose change it may only follow from.
    pub echoes: Option<Address>,
    /// A reading that it cannot be true beside.
    pub contradicted_by: Option<Rc<Fact>>,
    /// What may have ended it without leaving a trace.
    pub perhaps_ended_by: Option<Rc<Fact>>,
    pub adopted_by: Option<Rc<Fact>>,
    pub ended_by: Option<Rc<Fact>>,
}

impl Divergence {
    /// Whether a plan or log showed it as drift, which proves that the provider reads this value back.
    pub fn was_read_by_a_refresh(&self) -> bool {
        self.cause == Cause::Outside && self.opened_by.kind == FactKind::Read && self.opened_by.version().is_none()
    }

    /// Whether it is about a password or the like, which no refresh reads back. `kind` is the type of its resource.
    pub fn is_about_credential(&self, kind: &str) -> bool {
        self.state_value.holds_secret() && self.unit.path().is_some_and(|path| is_credential(kind, path))
    }

    pub fn new(unit: &Unit, cause: Cause, state_value: Value, real_value: Option<Value>, opened_by: &Rc<Fact>) -> Self {
        Self {
            number: 0,
            unit: unit.clone(),
            cause,
            state_value,
            real_value,
            displaced: None,
            began: opened_by.window,
            opened_by: opened_by.clone(),
            call: None,
            step: None,
            readings: Vec::new(),
            was_real_value_seen: false,
            is_overtaken: false,
            recorded_in: None,
            repeats: Vec::new(),
            is_contested: false,
            is_refused_as_existing: false,
            doubt: opened_by.doubt,
            echoes: None,
            contradicted_by: None,
            perhaps_ended_by: None,
            adopted_by: None,
            ended_by: None,
        }
    }

    /// Takes a call or an attempt as the cause of what a refresh found.
    pub fn attribute_to(&mut self, fact: &Rc<Fact>) {
        if matches!(fact.kind, FactKind::Tried(_)) {
            self.cause = Cause::Unpersisted;
        }
        if fact.call().is_some() {
            self.call = Some(fact.clone());
        } else {
            self.step = Some(fact.clone());
        }
        self.began = fact.window;
        self.doubt =
            if matches!(fact.value, Told::Hidden | Told::Unstated) { Some(Doubt::NoValue) } else { fact.doubt };
    }

    pub fn event(&self) -> Option<&Rc<Event>> {
        self.call.as_ref()?.call()
    }

    /// The call or step that it comes from; else the reading that found it.
    pub fn origin(&self) -> &Rc<Fact> {
        self.call.as_ref().or(self.step.as_ref()).unwrap_or(&self.opened_by)
    }

    /// Whether a refresh read the real value, or a version took it after the run that failed to.
    pub fn is_witnessed(&self) -> bool {
        !self.readings.is_empty()
            || (self.recorded_in.is_some() && matches!(self.cause, Cause::Outside | Cause::Unpersisted))
    }

    pub fn is_unsaved_creation(&self) -> bool {
        self.cause == Cause::Unpersisted && self.unit == Unit::Existence && self.state_value == Value::Null
    }

    /// Whether Terraform itself says that it did not save the object that it had created.
    pub fn was_not_read_back(&self) -> bool {
        let error = self.step.as_ref().and_then(|step| step.step()?.error.as_deref());
        self.is_unsaved_creation() && error.is_some_and(|error| error.contains("was present, but now absent"))
    }

    /// Adoption ends an outside change although the value stays.
    pub fn end(&self) -> Option<&Rc<Fact>> {
        self.adopted_by.as_ref().or(self.ended_by.as_ref())
    }
}
