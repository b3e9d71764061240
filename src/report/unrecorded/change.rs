//! One change that no version shows when it happens.

use std::rc::Rc;

use crate::diff::Action;
use crate::evidence::{Agent, Event, Provenance};
use crate::terraform::{Address, Path, Value};
use crate::text::named_enum;
use crate::time::{Time, Window};
use crate::timeline::Confidence;

named_enum!(UnrecordedKind {
    OutOfBand = "out-of-band",
    Unpersisted = "unpersisted",
    PerpetualDiff = "perpetual-diff",
    Applied = "applied",
});

pub struct Unrecorded {
    pub kind: UnrecordedKind,
    pub when: Window,
    pub confidence: Confidence,
    pub actor: Option<String>,
    /// Whether the evidence only suggests that the actor did it.
    pub is_actor_inferred: bool,
    pub principal: Option<String>,
    pub provenance: Provenance,
    pub call: Option<Rc<Event>>,
    /// The finding that tells of it, which the report may not list.
    pub finding_id: Option<String>,
    /// The position of a later version that took the new value.
    pub recorded_in: Option<usize>,
    /// In address order.
    pub effects: Vec<Effect>,
}

/// What it did to one attribute, or to a resource as a whole. Each field is `None` if it is not known.
#[derive(Clone, Default)]
pub struct Effect {
    pub address: Option<Address>,
    pub attribute: Option<Path>,
    pub action: Option<Action>,
    /// Null is a value: the attribute was not set, or the set lacked the block.
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Unrecorded {
    /// By when it had happened, or else after when.
    pub fn time(&self) -> Time {
        self.when.latest.or(self.when.earliest).unwrap_or_default()
    }

    pub fn proven_actor(&self) -> Option<&str> {
        self.actor.as_deref().filter(|_| !self.is_actor_inferred)
    }

    pub fn possible_actor(&self) -> Option<&str> {
        self.actor.as_deref().filter(|_| self.is_actor_inferred)
    }

    pub fn has_deletion(&self) -> bool {
        self.effects.iter().any(|effect| effect.action == Some(Action::Delete))
    }

    pub fn title(&self) -> &'static str {
        let is_by_terraform = self.call.as_ref().is_some_and(|event| event.agent == Agent::Terraform);
        match self.kind {
            UnrecordedKind::OutOfBand if is_by_terraform => "Changed by another Terraform run",
            UnrecordedKind::OutOfBand => "Changed outside Terraform",
            UnrecordedKind::PerpetualDiff => "Applied again and again, and never in the state",
            UnrecordedKind::Unpersisted => "Applied, but not saved in the state",
            UnrecordedKind::Applied => "Changed by an apply, with no change in the state",
        }
    }
}
