//! Facts from versions: what the state recorded.

use std::rc::Rc;

use super::gatherer::{Gatherer, all_attributes};
use crate::diff::same_schema;
use crate::store::Position;
use crate::terraform::{Instance, Operation, Value};
use crate::timeline::fact::{About, Doubt, Fact, FactKind, FactSource, Manner, Phase, Told};
use crate::timeline::unit::{EXISTS, Unit, UnitChange};

impl Gatherer<'_> {
    pub fn add_versions(&mut self) {
        let mut before: Option<Rc<Instance>> = None;
        for at in self.revisions.clone() {
            let after = self.instance(Some(at));
            match (&before, &after) {
                (Some(before), Some(after)) if self.is_same_object(before, after, at) => {
                    self.add_edits(before, after, at)
                }
                (None, None) => {}
                _ => self.add_arrival_or_departure(before.as_ref(), after.as_ref(), at),
            }
            before = after;
        }
    }

    fn is_same_object(&self, before: &Instance, after: &Instance, at: Position) -> bool {
        let has_new_id =
            before.id().zip(after.id()).is_some_and(|(old, new)| !self.layout.differ.equivalent(Some(old), Some(new)));
        !has_new_id && !self.inputs.recorded.starts_afresh(at)
    }

    /// Whether the version came from a copy or a stale writer, and not from a run that read the one before.
    fn is_restored(&self, at: Position) -> bool {
        let recorded = self.inputs.recorded;
        let version = &recorded.versions[at];
        let step = recorded.previous(at).and_then(|previous| version.serial_step(&recorded.versions[previous]));
        version.operation_is(Operation::StatePush) || step.is_some_and(|step| step <= 0)
    }

    fn add_edits(&mut self, before: &Instance, after: &Instance, at: Position) {
        let manner = if self.is_restored(at) { Manner::Restored } else { Manner::Edited };
        let is_upgrade =
            before.flat != after.flat || (!after.flat && !same_schema(&before.attributes, &after.attributes));
        let changes = self.layout.changes(&before.attributes, &after.attributes);
        for UnitChange { unit, before, after } in changes.clone() {
            let fact = self.recording(About::Unit(unit), manner, Told::Value(after), at);
            self.facts.push(Fact { from: Some(before), ..fact });
        }
        let written = self.written.entry(self.inputs.runs.index_of(at)).or_default();
        written.changes.extend(changes.into_iter().map(|change| (at, change)));
        written.is_upheaval |= is_upgrade || manner == Manner::Restored;
    }

    fn add_arrival_or_departure(&mut self, before: Option<&Rc<Instance>>, after: Option<&Rc<Instance>>, at: Position) {
        let is_restored = self.is_restored(at);
        let manner = if is_restored {
            Manner::Restored
        } else if (before.is_some() && after.is_some()) || self.inputs.recorded.starts_afresh(at) {
            Manner::Fresh
        } else {
            Manner::Edited
        };
        let existence = if after.is_some() { EXISTS } else { Value::Null };
        self.facts.push(self.recording(About::Unit(Unit::Existence), manner, Told::Value(existence), at));
        let attributes = after.map_or(Told::Value(Value::Null), |after| Told::AsIn(after.clone()));
        let is_distrusted = is_restored || after.is_some_and(|after| after.tainted);
        let fresh = self.recording(all_attributes(), Manner::Fresh, attributes, at);
        self.facts.push(Fact { doubt: is_distrusted.then_some(Doubt::StateDistrusted), ..fresh });
        self.written.entry(self.inputs.runs.index_of(at)).or_default().is_upheaval = true;
    }

    fn recording(&self, about: About, manner: Manner, value: Told, at: Position) -> Fact {
        let mut fact = self.fact(about, FactKind::Recorded(manner), value, self.inputs.runs.index_of(at), Phase::Apply);
        fact.source = FactSource::Version(at);
        fact.base = self.inputs.recorded.previous(at);
        fact.time = self.inputs.recorded.versions[at].time;
        // A saved plan brings in what was read when it was made.
        fact.window.earliest = Some(self.run(fact.planner).started);
        fact
    }
}
