//! What is at hand while one resource's facts are gathered.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::correlate::{Run, RunIndex};
use crate::evidence::{Mention, Piece, Shown, StepResult};
use crate::store::Position;
use crate::terraform::{Instance, Path};
use crate::time::Window;
use crate::timeline::dossier::{Dossier, RunNotes};
use crate::timeline::fact::{About, Fact, FactKind, FactSource, Phase, Slot, Told};
use crate::timeline::inputs::Inputs;
use crate::timeline::layout::Layout;
use crate::timeline::resource::Resource;
use crate::timeline::sides::{Sides, completed};
use crate::timeline::unit::{Unit, UnitChange};

/// What one run's versions did to the resource.
#[derive(Default)]
pub struct Written {
    pub changes: Vec<(Position, UnitChange)>,
    /// It was created, replaced, removed or restored, or its schema changed. So a change says nothing about a refresh.
    pub is_upheaval: bool,
}

/// What a plan wants of the resource.
#[derive(Default)]
pub struct Intent {
    pub changes: Vec<UnitChange>,
    pub hidden: Vec<Path>,
    pub unknown: Vec<Path>,
    /// Those of the changes that only go back to what the state holds.
    pub restored: BTreeSet<Unit>,
}

impl Intent {
    pub fn is_all_unknown(&self) -> bool {
        self.changes.is_empty() && self.hidden.is_empty()
    }
}

pub struct Gatherer<'a> {
    pub inputs: Inputs<'a>,
    pub resource: &'a Resource,
    pub dossier: &'a Dossier<'a>,
    pub layout: Layout<'a>,
    pub revisions: Vec<Position>,
    pub drift_sides: BTreeMap<RunIndex, Sides<'a>>,
    pub plan_sides: BTreeMap<RunIndex, Sides<'a>>,
    pub written: BTreeMap<RunIndex, Written>,
    /// The run that first changed each top-level attribute.
    pub first_changes: BTreeMap<String, RunIndex>,
    /// For the plans that give values.
    pub intents: BTreeMap<RunIndex, Intent>,
    /// The units that each run's refresh is known to have read a value of.
    pub units_read: BTreeMap<RunIndex, BTreeSet<Unit>>,
    /// The runs that made a call about the resource whose effect the table does not give.
    pub runs_with_unread_calls: BTreeSet<RunIndex>,
    pub facts: Vec<Fact>,
}

impl<'a> Gatherer<'a> {
    pub fn new(inputs: Inputs<'a>, resource: &'a Resource, dossier: &'a Dossier<'a>) -> Self {
        let mut gatherer = Self {
            inputs,
            resource,
            dossier,
            layout: Layout::new(inputs.recorded.differ, resource.kind()),
            revisions: resource.revisions(inputs.recorded),
            drift_sides: BTreeMap::new(),
            plan_sides: BTreeMap::new(),
            written: BTreeMap::new(),
            first_changes: BTreeMap::new(),
            intents: BTreeMap::new(),
            units_read: BTreeMap::new(),
            runs_with_unread_calls: BTreeSet::new(),
            facts: Vec::new(),
        };
        gatherer.learn_from_versions();
        for (index, notes) in dossier {
            gatherer.complete_sides(*index, notes);
        }
        gatherer
    }

    /// Only a change to a whole instance, a block or a structure can bring a list its second block.
    fn learn_from_versions(&mut self) {
        let mut positions = BTreeSet::new();
        for changed in self.resource.changes(self.inputs.changes) {
            let edit = &changed.change.edit;
            let is_structure = edit.after.as_ref().is_some_and(|value| value.is_container());
            if edit.path.is_empty() || is_structure {
                positions.insert(changed.at);
            }
        }
        for at in positions {
            if let Some(instance) = self.instance(Some(at)) {
                self.layout.learn(&instance.attributes);
            }
        }
    }

    fn complete_sides(&mut self, index: RunIndex, notes: &'a RunNotes<'a>) {
        let run = self.run(index);
        let Some(held) = self.held_before(run) else { return };
        let was_applied = notes.steps.iter().any(|step| step.part.result == StepResult::Done);
        let applied = self.instance(run.after()).filter(|_| was_applied);
        let applied = applied.as_ref().map(|instance| &instance.attributes);
        for (cited, by_run) in [(&notes.drift, &mut self.drift_sides), (&notes.planned, &mut self.plan_sides)] {
            let Some(cited) = cited.as_ref().filter(|cited| cited.part.shown != Shown::Nothing) else { continue };
            let sides = completed(&self.layout, cited.part, &held.attributes, applied);
            self.layout.learn(&sides.left);
            self.layout.learn(&sides.right);
            by_run.insert(index, sides);
        }
    }

    pub fn run(&self, index: RunIndex) -> &'a Run {
        &self.inputs.runs[index]
    }

    pub fn notes(&self, index: RunIndex) -> Option<&'a RunNotes<'a>> {
        self.dossier.get(&index)
    }

    pub fn instance(&self, at: Option<Position>) -> Option<Rc<Instance>> {
        self.resource.instance(self.inputs.recorded, at?)
    }

    /// What the run started from, if that version could be read.
    pub fn held_before(&self, run: &Run) -> Option<Rc<Instance>> {
        self.instance(run.base.filter(|base| self.inputs.recorded.versions[*base].is_readable()))
    }

    /// A run that moves the resource knows it by its new address.
    pub fn mention(&self, run: &Run, piece: &'a Piece) -> Option<&'a Mention> {
        let next = run.base.map(Position::next);
        [run.after(), next, run.base].into_iter().find_map(|at| piece.mentions.get(self.resource.address_at(at)))
    }

    /// Whether the run is known to have refreshed the resource. A plan's JSON shows that only by having some drift.
    pub fn was_refreshed(&self, index: RunIndex) -> bool {
        let run = self.run(index);
        let notes = self.notes(index);
        if notes.is_some_and(|notes| notes.drift.is_some()) {
            return true;
        }
        if run.pieces().filter_map(|stored| self.mention(run, &stored.piece)).any(|mention| mention.refreshed) {
            return true;
        }
        let Some(plan) = run.plan.as_ref().filter(|stored| !stored.piece.drift.is_empty()) else { return false };
        notes.is_some_and(|notes| notes.planned.is_some())
            || self.mention(run, &plan.piece).is_some_and(|mention| mention.unchanged)
    }

    /// A fact about a run, which the caller adjusts and adds.
    pub fn fact(&self, about: About, kind: FactKind, value: Told, run: RunIndex, phase: Phase) -> Fact {
        let own = self.run(run);
        let mut window = Window::between(own.started, own.ended);
        if own.is_undated {
            window.latest = own.base.and_then(|base| self.inputs.recorded.after(base)).map(|next| next.time);
        }
        Fact {
            about,
            kind,
            value,
            from: None,
            slot: Slot { run, phase },
            planner: self.inputs.runs.planner_of(run),
            base: own.base,
            window,
            time: own.started,
            source: FactSource::Run,
            doubt: None,
        }
    }
}

/// Every attribute of the resource.
pub fn all_attributes() -> About {
    About::Within(Path::default())
}
