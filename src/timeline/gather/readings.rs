//! Facts from refreshes and plans: what was read, and what was intended.

use super::gatherer::{Gatherer, Intent, all_attributes};
use crate::correlate::{Run, RunIndex};
use crate::diff::same_schema;
use crate::evidence::{Delta, Outcome, Shown, Verb};
use crate::terraform::{Instance, Operation, Path, PathStep, Value};
use crate::timeline::dossier::Cited;
use crate::timeline::fact::{About, Citation, Doubt, Fact, FactKind, FactSource, Phase, Told};
use crate::timeline::layout::value_at;
use crate::timeline::sides::Sides;
use crate::timeline::unit::{EXISTS, Unit, UnitChange};

impl Gatherer<'_> {
    pub fn add_refresh_and_plan(&mut self, index: RunIndex) {
        let run = self.run(index);
        let notes = self.notes(index);
        if let Some(drift) = notes.and_then(|notes| notes.drift.as_ref()) {
            self.add_drift(index, drift);
        } else if self.shows_absence_of_drift(index) {
            self.add_clean_reading(index);
        }
        match notes.and_then(|notes| notes.planned.as_ref()) {
            Some(planned) => self.add_plan(index, planned),
            None if run.applies.is_none() => self.add_silence_of_plan(index),
            None => {}
        }
        self.add_what_is_as_configured(index);
    }

    /// Only a value that the state has taken since its creation can be a change from outside that was adopted.
    fn add_what_is_as_configured(&mut self, index: RunIndex) {
        let run = self.run(index);
        let Some(stored) = run.plan.as_ref().filter(|_| !self.first_changes.is_empty()) else { return };
        let Some(names) = self.mention(run, &stored.piece).and_then(|mention| mention.as_configured.clone()) else {
            return;
        };
        for name in names.iter().filter(|name| self.first_changes.get(*name).is_some_and(|first| *first < index)) {
            let about = About::Unit(Unit::Attribute(Path::default().key(name)));
            let source = FactSource::File(Citation { file: stored.file.name.as_str().into(), line: None });
            let fact = self.fact(about, FactKind::Adopted, Told::Unstated, index, Phase::Plan);
            self.facts.push(Fact { source, ..fact });
        }
    }

    pub fn note_first_changes(&mut self) {
        for (index, written) in &self.written {
            for (_, change) in &written.changes {
                if let Unit::Attribute(Path(steps)) = &change.unit
                    && let [PathStep::Key(name)] = &steps[..]
                {
                    self.first_changes.entry(name.to_string()).or_insert(*index);
                }
            }
        }
    }

    /// A human log hides drift, and a plan's JSON that has none may not have refreshed at all.
    fn shows_absence_of_drift(&self, index: RunIndex) -> bool {
        let run = self.run(index);
        let lists_all =
            run.log().is_some_and(|log| log.lists_all_drift && (log.applied || log.outcome == Outcome::Succeeded));
        (lists_all || run.plan.is_some()) && self.was_refreshed(index)
    }

    /// The refresh read what the state held, for every unit that it is not known to have read otherwise.
    pub fn add_clean_reading(&mut self, index: RunIndex) {
        self.facts.push(self.fact(About::Everything, FactKind::Read, Told::AsRecorded, index, Phase::Refresh));
    }

    pub fn add_reading(&mut self, index: RunIndex, change: UnitChange, source: FactSource, doubt: Option<Doubt>) {
        if !self.units_read.entry(index).or_default().insert(change.unit.clone()) {
            return;
        }
        let is_gone = change.unit == Unit::Existence && change.after == Value::Null;
        let fact =
            self.fact(About::Unit(change.unit), FactKind::Read, Told::Value(change.after), index, Phase::Refresh);
        let fact = Fact { from: Some(change.before), source, doubt, ..fact };
        if is_gone {
            self.facts.push(Fact { about: all_attributes(), kind: FactKind::Vanished, ..fact.clone() });
        }
        self.facts.push(fact);
    }

    pub fn add_disappearance(&mut self, index: RunIndex, source: FactSource, doubt: Option<Doubt>) {
        self.add_reading(
            index,
            UnitChange { unit: Unit::Existence, before: EXISTS, after: Value::Null },
            source,
            doubt,
        );
    }

    fn add_drift(&mut self, index: RunIndex, drift: &Cited<Delta>) {
        let Some(held) = self.held_before(self.run(index)) else { return };
        let source = FactSource::File(drift.at_line(drift.part.line));
        if drift.part.verb == Verb::Delete {
            return self.add_disappearance(index, source, None);
        }
        let Some(sides) = self.drift_sides.remove(&index) else {
            let fact = self.fact(About::Resource, FactKind::Read, Told::Unstated, index, Phase::Refresh);
            return self.facts.push(Fact { source, ..fact });
        };
        if is_upgrade(&held, drift.part) {
            return;
        }
        // Drift that does not start from the state's value is from another version than this run's base.
        let misfits = self.layout.changes(&held.attributes, &sides.left);
        for change in self.layout.changes(&sides.left, &sides.right) {
            if misfits.iter().any(|misfit| misfit.unit == change.unit) {
                self.add_unstated_reading(index, change.unit);
                continue;
            }
            if change
                .unit
                .path()
                .and_then(Path::root)
                .is_some_and(|name| drift.part.adopted.iter().any(|own| own == name))
            {
                let about = About::Unit(change.unit.clone());
                let fact = self.fact(about, FactKind::Adopted, Told::Unstated, index, Phase::Plan);
                self.facts.push(Fact { source: source.clone(), ..fact });
            }
            self.add_reading(index, change, source.clone(), None);
        }
        for path in &sides.hidden {
            self.add_hidden_drift(index, &held, path, source.clone());
        }
        if drift.part.shown == Shown::Everything {
            self.add_clean_reading(index);
        }
    }

    /// Keeps a clean reading of the whole resource from saying anything about this unit.
    pub fn add_unstated_reading(&mut self, index: RunIndex, unit: Unit) {
        if !self.units_read.get(&index).is_some_and(|read| read.contains(&unit)) {
            self.facts.push(self.fact(About::Unit(unit), FactKind::Read, Told::Unstated, index, Phase::Refresh));
        }
    }

    pub fn add_hidden_drift(&mut self, index: RunIndex, held: &Instance, path: &Path, source: FactSource) {
        let (unit, value) = (Unit::Attribute(path.clone()), value_at(&held.attributes, path));
        if !value.is_container() && !value.is_empty() && self.units_read.entry(index).or_default().insert(unit.clone())
        {
            let fact = self.fact(About::Unit(unit), FactKind::Read, Told::Hidden, index, Phase::Refresh);
            self.facts.push(Fact { source, ..fact });
        }
    }

    fn add_plan(&mut self, index: RunIndex, planned: &Cited<Delta>) {
        let (run, delta) = (self.run(index), planned.part);
        let source = FactSource::File(planned.at_line(delta.line));
        let plan = |gatherer: &Self, about, value, from| Fact {
            from,
            source: source.clone(),
            ..gatherer.fact(about, FactKind::Planned, value, index, Phase::Plan)
        };
        self.facts.push(plan(self, About::Resource, Told::Change(delta.verb), None));
        let held = self.held_before(run);
        if delta.verb == Verb::Create {
            self.facts.push(plan(self, About::Unit(Unit::Existence), Told::Value(EXISTS), None));
            // A plan hides drift that it can mend, but creating what the state holds and a refresh looked for shows it.
            if held.is_some() && self.was_refreshed(index) {
                self.add_disappearance(index, source.clone(), self.doubt_about_base(run));
            }
        }
        let (Some(held), Some(sides)) = (held, self.plan_sides.remove(&index)) else {
            if matches!(delta.verb, Verb::Update | Verb::Replace) {
                self.facts.push(plan(self, all_attributes(), Told::Unstated, None));
            }
            return;
        };
        let mut intent = self.intent_of(delta, &sides);
        intent.restored = intent.changes.iter().map(|change| change.unit.clone()).collect();
        for new_to_state in self.layout.changes(&held.attributes, &sides.right) {
            intent.restored.remove(&new_to_state.unit);
        }
        if !is_upgrade(&held, delta) {
            self.add_left_side(index, &held, &sides, &intent, &source);
        }
        for change in &intent.changes {
            let (value, from) = (Told::Value(change.after.clone()), Some(change.before.clone()));
            let doubt = (run.lock.is_none() && run.is(Operation::Plan)).then_some(Doubt::MayBePlanned);
            self.facts.push(Fact { doubt, ..plan(self, About::Unit(change.unit.clone()), value, from) });
        }
        for path in &intent.hidden {
            self.facts.push(plan(self, About::Within(path.clone()), Told::Hidden, None));
        }
        for path in &intent.unknown {
            self.facts.push(plan(self, About::Within(path.clone()), Told::KnownAfterApply, None));
        }
        if delta.verb == Verb::Update {
            let changed = intent.changes.iter().map(|change| &change.unit);
            let planned_paths =
                changed.filter_map(Unit::path).chain(&intent.hidden).chain(&intent.unknown).cloned().collect();
            let fact = self.fact(all_attributes(), FactKind::LeftAlone, Told::Unstated, index, Phase::Plan);
            self.facts.push(Fact { about: About::AllBut(planned_paths), source, ..fact });
        }
        self.intents.insert(index, intent);
    }

    fn intent_of(&self, delta: &Delta, sides: &Sides) -> Intent {
        let mut intent = Intent { hidden: sides.hidden.clone(), unknown: delta.unknown.clone(), ..Intent::default() };
        for change in self.layout.changes(&sides.left, &sides.right) {
            let Some(path) = change.unit.path() else { continue };
            if !delta.unknown.iter().chain(&sides.hidden).any(|unread| unread.overlaps(path)) {
                intent.changes.push(change);
            } else if change.unit.set().is_some() && !intent.hidden.contains(path) {
                // A member that is not wholly known has no key, so nothing is known of any.
                intent.hidden.push(path.clone());
            }
        }
        intent
    }

    /// The left side of a planned change is what the refresh read. Only a refresh can make it differ from the state.
    fn add_left_side(&mut self, index: RunIndex, held: &Instance, sides: &Sides, intent: &Intent, source: &FactSource) {
        let run = self.run(index);
        for change in self.layout.changes(&held.attributes, &sides.left) {
            let planned = intent.changes.iter().find(|planned| planned.unit == change.unit);
            let puts_it_back =
                planned.is_some_and(|planned| planned.after == change.before || change.unit.set().is_some());
            let doubt = if puts_it_back { None } else { self.doubt_about_base(run) };
            self.add_reading(index, change, source.clone(), doubt);
        }
        if !self.was_refreshed(index) {
            return;
        }
        let delta = self.notes(index).and_then(|notes| notes.planned.as_ref()).map(|planned| planned.part);
        for UnitChange { unit, before, .. } in intent.changes.clone() {
            // What a log hides of a value was taken from the state, and is no reading.
            if matches!(&unit, Unit::Attribute(path) if delta.is_some_and(|delta| delta.shows_only_part_of(path))) {
                continue;
            }
            self.add_reading(index, UnitChange { unit, before: before.clone(), after: before }, source.clone(), None);
        }
    }

    /// A plan that is newer than the last ingest may have started from a version that is not known.
    fn doubt_about_base(&self, run: &Run) -> Option<Doubt> {
        let is_followed = run.after().is_some_and(|after| self.inputs.recorded.after(after).is_some());
        let is_ingested =
            run.lock.is_some() || !run.wrote.is_empty() || (self.inputs.recorded.is_ingested_until)(run.started);
        let is_sure = run.is_wholly_recorded(self.inputs.recorded) || (is_ingested && !is_followed && !run.is_undated);
        (!is_sure).then_some(Doubt::VersionsUnsure)
    }

    /// A refresh-only plan proposes nothing in any case, and only a plan that changes something is surely not one.
    fn add_silence_of_plan(&mut self, index: RunIndex) {
        let run = self.run(index);
        for stored in run.pieces().filter(|stored| stored.piece.outcome != Outcome::CutShort) {
            let piece = &stored.piece;
            let Some(mention) = self.mention(run, piece) else { continue };
            let is_sure = mention.unchanged || (mention.refreshed && !piece.planned.is_empty());
            if is_sure && (piece.applied || piece.outcome == Outcome::Succeeded) {
                return self.facts.push(self.fact(
                    About::Everything,
                    FactKind::LeftAlone,
                    Told::Unstated,
                    index,
                    Phase::Plan,
                ));
            }
        }
        if run.has_evidence() && !run.has_failed() && !run.is(Operation::Refresh) {
            let fact = self.fact(About::Everything, FactKind::LeftAlone, Told::Unstated, index, Phase::Plan);
            let doubt = if run.whole_log().is_some() { Doubt::NoRefreshShown } else { Doubt::Supposed };
            self.facts.push(Fact { doubt: Some(doubt), ..fact });
        }
    }
}

/// A new version of the provider has other attributes, and rewrites values as it upgrades them.
fn is_upgrade(held: &Instance, delta: &Delta) -> bool {
    delta.shown == Shown::Everything && !held.flat && !same_schema(&held.attributes, &delta.before)
        || (delta.shown == Shown::Everything && delta.unknown.is_empty() && !same_schema(&delta.before, &delta.after))
}
