//! Facts from applies: what each step tried, and what the versions show of the refresh before it.

use std::rc::Rc;

use super::gatherer::{Gatherer, all_attributes};
use crate::correlate::{Run, RunIndex};
use crate::evidence::{self, Failure, Shown, Step, StepResult, Verb};
use crate::store::Position;
use crate::terraform::{Operation, Path, Value};
use crate::time::Window;
use crate::timeline::dossier::Cited;
use crate::timeline::fact::{About, Doubt, Fact, FactKind, FactSource, Fate, Manner, Phase, Slot, StepReport, Told};
use crate::timeline::layout::value_at;
use crate::timeline::unit::{EXISTS, Unit};
use crate::tolerances::{CLOCK_SKEW, LONGEST_RUN, QUEUED, WIDEST_ZONE};

impl Gatherer<'_> {
    pub fn add_apply(&mut self, index: RunIndex) {
        let run = self.run(index);
        let follows_gap = run.wrote.iter().any(|at| self.inputs.recorded.versions[*at].after_gap);
        if follows_gap {
            self.facts.push(self.fact(About::Everything, FactKind::Unseen, Told::Unstated, index, Phase::BeforeRun));
        }
        let shows_all_calls = run.has_only_known_calls() && self.resource.kind().starts_with("aws_");
        if is_unseen(run) && (!shows_all_calls || self.runs_with_unread_calls.contains(&index)) {
            self.facts.push(self.fact(About::Everything, FactKind::Unseen, Told::Unstated, index, Phase::Apply));
        }
        let steps = self.notes(index).map_or(&[][..], |notes| &notes.steps);
        for step in steps {
            self.add_step(index, step);
        }
        match run.whole_log() {
            _ if !steps.is_empty() => {}
            Some(log) if log.outcome == evidence::Outcome::Succeeded => self.add_dropped_update(index),
            Some(_) => {}
            None => self.add_supposed_update(index),
        }
        if !follows_gap && (run.whole_log().is_some() || run.is(Operation::Refresh)) {
            self.add_what_versions_show_was_read(index);
        }
    }

    /// An apply saves what its refresh read, so for what it did not set, its versions are a reading.
    fn add_what_versions_show_was_read(&mut self, index: RunIndex) {
        let (run, planner) = (self.run(index), self.inputs.runs.planner_of(index));
        let has_step = self.notes(index).is_some_and(|notes| !notes.steps.is_empty());
        let is_planned = self.notes(planner).is_some_and(|notes| notes.planned.is_some());
        let was_refreshed = self.was_refreshed(planner);
        // A log with no sign of a refresh may have lost its top, and with it the step.
        let doubt = (!was_refreshed && run.applies.is_none()).then_some(Doubt::NoRefreshShown);
        let Some(written) = self.written.get(&index) else {
            return self.add_clean_reading_by_apply(index, was_refreshed, has_step);
        };
        if written.is_upheaval {
            let was_dropped = self.held_before(run).is_some() && self.instance(run.after()).is_none();
            if let Some(at) = run.after().filter(|_| was_dropped && !has_step && !is_planned) {
                self.add_disappearance(planner, FactSource::Version(at), doubt);
            }
            return;
        }
        let drift = self.notes(planner).and_then(|notes| notes.drift.as_ref());
        let shows_all_drift = drift.is_some_and(|drift| drift.part.shown == Shown::Everything);
        for (at, change) in written.changes.clone() {
            // Two fingerprints do not say whether their values mean the same, and a plan that shows both does.
            if has_step || (shows_all_drift && change.after.holds_secret()) {
                self.add_unstated_reading(planner, change.unit);
            } else {
                self.add_reading(planner, change, FactSource::Version(at), doubt);
            }
        }
        self.add_clean_reading_by_apply(index, was_refreshed, has_step);
    }

    fn add_clean_reading_by_apply(&mut self, index: RunIndex, was_refreshed: bool, has_step: bool) {
        let planner = self.inputs.runs.planner_of(index);
        let shows_all_changes = self.intents.get(&planner).is_some_and(|intent| intent.hidden.is_empty());
        let run = self.run(index);
        let is_saved = run.is_wholly_recorded(self.inputs.recorded) && !self.may_end_with_next_write(run);
        if was_refreshed && is_saved && (!has_step || shows_all_changes) {
            self.add_clean_reading(planner);
        }
    }

    fn add_step(&mut self, index: RunIndex, cited: &Cited<Step>) {
        let (run, step) = (self.run(index), cited.part);
        let failure = failure_of(cited);
        let fate = match (step.result, failure) {
            (StepResult::Done, _) => Fate::Worked,
            (_, Some(failure)) if failure.follows_success() => Fate::Worked,
            (_, Some(failure)) if failure.leaves_outcome_open() => Fate::Unknown,
            (StepResult::Errored, _) => Fate::Refused,
            (StepResult::Unfinished, _) => Fate::Unknown,
        };
        let report = StepReport { verb: step.verb, result: step.result, error: failure.map(Failure::gist) };
        let citation = cited.at_line(failure.and_then(|failure| failure.line).or(step.line));
        let mut tried = self.fact(About::Resource, FactKind::Tried(fate), Told::Unstated, index, Phase::Apply);
        tried.source = FactSource::Step(citation, Rc::new(report));
        tried.time = run.ended;
        if let Some(time) = step.time {
            tried.time = time + run.skew;
            tried.window = Window::at(tried.time);
        }
        self.facts.push(tried.clone());
        tried.doubt = self.doubt_about_writes(run);
        if tried.doubt == Some(Doubt::VersionsUnsure)
            && !run.is_wholly_recorded(self.inputs.recorded)
            && run.wrote.is_empty()
        {
            // A log that is newer than the last ingest proves nothing.
            tried.kind = FactKind::Tried(if fate == Fate::Worked { Fate::Unknown } else { fate });
        }
        match step.verb {
            _ if step.address.deposed().is_some() => {}
            Verb::Update => self.add_update(index, tried),
            Verb::Create => self.add_creation(index, tried),
            Verb::Delete => self.add_deletion(index, tried),
            Verb::Replace | Verb::Forget => {}
        }
    }

    /// With neither lock nor version to place it, the run's write may be one that it was not matched with.
    pub fn doubt_about_writes(&self, run: &Run) -> Option<Doubt> {
        let is_first_run = run.base.is_none() && !run.wrote.is_empty();
        let is_unplaced = run.lock.is_none() && run.wrote.is_empty() && !self.is_known_to_have_no_write(run);
        let is_killed = run.lock.as_ref().is_some_and(|lock| lock.released.is_none())
            && (self.inputs.recorded.is_ingested_until)(run.started + LONGEST_RUN + 1);
        let is_saved = is_first_run || is_killed || run.is_wholly_recorded(self.inputs.recorded);
        let may_have_written_more = self.spans_a_stray_write(run) || self.may_end_with_next_write(run);
        (is_unplaced || !is_saved || may_have_written_more).then_some(Doubt::VersionsUnsure)
    }

    /// Its calls were weighed against the versions, or the next version came too long after its log to be its own.
    fn is_known_to_have_no_write(&self, run: &Run) -> bool {
        let next = run.after().and_then(|after| self.inputs.recorded.after(after));
        let (Some(stored), Some(next), None) = (&run.log, next, run.own_calls()) else {
            return run.own_calls().is_some();
        };
        let of_its_end = if stored.piece.ended.is_some() { CLOCK_SKEW } else { QUEUED + LONGEST_RUN };
        let of_its_zone = if stored.has_known_zone() { 0 } else { WIDEST_ZONE };
        next.time - run.ended > of_its_end + of_its_zone
    }

    /// A version was written while the run was under way, and no lock says by whom.
    fn spans_a_stray_write(&self, run: &Run) -> bool {
        let (versions, runs) = (self.inputs.recorded.versions, self.inputs.runs);
        let later = (run.after().map_or(0, |after| after.next().0)..versions.len()).map(Position);
        later.take_while(|at| versions[*at].time <= run.ended).any(|at| {
            let writer = runs.writer_of(at);
            writer.lock.is_none() && writer.log.is_none()
        })
    }

    /// Nothing says when the run ended, or that the next version is another run's.
    fn may_end_with_next_write(&self, run: &Run) -> bool {
        let has_no_end = run.lock.is_none() && run.log().is_some_and(|log| log.ended.is_none());
        let Some(next) = run.after().map(Position::next).filter(|_| has_no_end) else { return false };
        let Some(version) = self.inputs.recorded.versions.get(next.0) else { return false };
        let (runs, writer) = (self.inputs.runs, self.inputs.runs.writer_of(next));
        let before_writer = runs.all[..runs.index_of(next).0].last();
        let is_next_run = before_writer.is_some_and(|before| std::ptr::eq(before, run));
        let callers = run.own_calls().zip(writer.own_calls());
        let is_by_another = callers.is_some_and(|(own, other)| own.callers != other.callers);
        let is_soon = version.time - run.ended <= run.longest_silence();
        is_next_run && writer.lock.is_none() && writer.log.is_none() && is_soon && !is_by_another
    }

    /// With no log, or one that stops short, each planned update may have been made.
    fn add_supposed_update(&mut self, index: RunIndex) {
        let (run, planner) = (self.run(index), self.inputs.runs.planner_of(index));
        let Some(planned) = self.notes(planner).and_then(|notes| notes.planned.as_ref()) else { return };
        let has_begun = run.applies.is_some() || run.log().is_some_and(|log| log.applied);
        if has_begun && planned.part.verb == Verb::Update && self.intents.contains_key(&planner) {
            let mut tried =
                self.fact(About::Resource, FactKind::Tried(Fate::Unknown), Told::Unstated, index, Phase::Apply);
            tried.source = FactSource::File(planned.at_line(planned.part.line));
            tried.time = run.ended;
            tried.doubt = Some(Doubt::Supposed);
            self.add_update(index, tried);
        }
    }

    /// An apply leaves out an update whose unknown values turn out to change nothing.
    fn add_dropped_update(&mut self, index: RunIndex) {
        let planner = self.inputs.runs.planner_of(index);
        let Some(planned) = self.notes(planner).and_then(|notes| notes.planned.as_ref()) else { return };
        if planned.part.verb != Verb::Update {
            return;
        }
        let mut tried = self.fact(About::Resource, FactKind::Tried(Fate::Worked), Told::Unstated, index, Phase::Apply);
        tried.source = FactSource::File(planned.at_line(planned.part.line));
        tried.time = self.run(index).ended;
        match self.intents.get(&planner) {
            Some(intent) if intent.is_all_unknown() => self.add_update(index, tried),
            Some(_) => {}
            None => self.facts.push(Fact { about: all_attributes(), value: Told::KnownAfterApply, ..tried }),
        }
    }

    fn add_update(&mut self, index: RunIndex, mut tried: Fact) {
        let run = self.run(index);
        let Some(held) = self.held_before(run) else { return };
        let planner = tried.planner;
        let written = self.written.get(&index);
        let left_it_unchanged = written.is_none_or(|written| written.changes.is_empty() && !written.is_upheaval);
        let Some(intent) = self.intents.get(&planner) else { return self.add_blind_update(tried, left_it_unchanged) };
        if tried.kind == FactKind::Tried(Fate::Worked)
            && held.attributes.get("apply_immediately") == Some(&Value::Bool(false))
        {
            tried.doubt = Some(Doubt::Deferred);
        }
        let mut facts = Vec::new();
        for change in intent.changes.iter().filter(|change| !self.is_rewritten_set(index, &change.unit)) {
            let (about, value) = (About::Unit(change.unit.clone()), Told::Value(change.after.clone()));
            // No version needs to follow such a change, so its log is all the proof that there can be.
            let is_done = tried.step().is_some_and(|step| step.result == StepResult::Done);
            let kind = if is_done && intent.restored.contains(&change.unit) {
                FactKind::Tried(Fate::Worked)
            } else {
                tried.kind
            };
            facts.push(Fact { about, kind, value, from: Some(change.before.clone()), ..tried.clone() });
        }
        for path in &intent.hidden {
            facts.push(Fact { about: About::Within(path.clone()), value: Told::Hidden, doubt: None, ..tried.clone() });
        }
        let is_only_reason = intent.is_all_unknown() && left_it_unchanged;
        for path in intent.unknown.iter().filter(|path| is_only_reason && value_at(&held.attributes, path).is_empty()) {
            let about = About::Unit(Unit::Attribute(path.clone()));
            facts.push(Fact { about, value: Told::KnownAfterApply, ..tried.clone() });
        }
        let mut sets: Vec<Path> = intent.changes.iter().filter_map(|change| change.unit.set().cloned()).collect();
        let hidden = intent.hidden.clone();
        sets.dedup();
        self.facts.append(&mut facts);
        if tried.kind != FactKind::Tried(Fate::Worked) {
            return;
        }
        for set in sets {
            self.add_adoption_of_set(&tried, set, self.was_refreshed(planner));
        }
        // An update of a hidden value that leaves the state as it was can only have put reality back.
        for path in hidden.iter().filter(|_| left_it_unchanged && tried.doubt.is_none()) {
            if self.was_refreshed(planner) {
                self.add_hidden_drift(planner, &held, path, tried.source.clone());
            }
        }
    }

    /// Terraform makes a whole set what the configuration says, so what it leaves there is wanted.
    pub fn add_adoption_of_set(&mut self, tried: &Fact, set: Path, was_refreshed: bool) {
        let fact = self.fact(About::Within(set), FactKind::Adopted, Told::Unstated, tried.slot.run, Phase::AfterRun);
        let doubt = (!was_refreshed).then_some(Doubt::NoRefreshShown);
        self.facts.push(Fact { source: tried.source.clone(), time: tried.time, doubt, ..fact });
    }

    /// Whether the run gave the set a member that it neither planned nor read: the API's own form of a planned one.
    fn is_rewritten_set(&self, index: RunIndex, unit: &Unit) -> bool {
        let planner = self.inputs.runs.planner_of(index);
        let (Some(set), Some(written)) = (unit.set(), self.written.get(&index)) else { return false };
        let is_planned = |unit: &Unit| self.intents[&planner].changes.iter().any(|change| change.unit == *unit);
        let is_read = |unit: &Unit| self.units_read.get(&planner).is_some_and(|read| read.contains(unit));
        let was_written = written.changes.iter().any(|(_, change)| change.unit == *unit);
        let mut gained =
            written.changes.iter().filter(|(_, change)| change.unit.set() == Some(set) && change.before == Value::Null);
        !was_written && gained.any(|(_, change)| !is_planned(&change.unit) && !is_read(&change.unit))
    }

    /// A `-json` log with no plan beside it says that the resource was updated, and not how.
    fn add_blind_update(&mut self, tried: Fact, left_it_unchanged: bool) {
        let has_drift = self.notes(tried.planner).is_some_and(|notes| notes.drift.is_some());
        let doubt = match tried.kind {
            FactKind::Tried(Fate::Worked) if left_it_unchanged && !has_drift => Some(Doubt::NoValue),
            FactKind::Tried(Fate::Worked) if left_it_unchanged || self.was_refreshed(tried.planner) => None,
            FactKind::Tried(Fate::Worked) => Some(Doubt::NoRefreshShown),
            _ => has_drift.then_some(Doubt::MayBeDrift),
        };
        self.facts.push(Fact { about: all_attributes(), doubt, ..tried });
    }

    fn add_creation(&mut self, index: RunIndex, tried: Fact) {
        if tried.kind == FactKind::Tried(Fate::Worked) {
            self.add_rebirth(&tried);
            // A replacement can be planned for the same reason again and again.
            for change in self.intents.get(&tried.planner).map_or(&[][..], |intent| &intent.changes) {
                let (about, value) = (About::Unit(change.unit.clone()), Told::Value(change.after.clone()));
                self.facts.push(Fact { about, value, from: Some(change.before.clone()), ..tried.clone() });
            }
        }
        // The state has the new object under another address, after a move.
        let is_elsewhere = self.notes(index).is_some_and(|notes| {
            let is_held = |step: &Cited<Step>| {
                self.run(index)
                    .after()
                    .is_some_and(|at| (self.inputs.recorded.instance)(&step.part.address, at).is_some())
            };
            self.instance(self.run(index).after()).is_none() && notes.steps.iter().any(is_held)
        });
        let kind = if is_elsewhere { FactKind::Followed } else { tried.kind };
        let phase = if is_elsewhere { Phase::AfterRun } else { Phase::Apply };
        let slot = Slot { phase, ..tried.slot };
        self.facts.push(Fact { about: About::Unit(Unit::Existence), value: Told::Value(EXISTS), kind, slot, ..tried });
    }

    /// An object that is named by its id can be created again without any version showing a new one.
    pub fn add_rebirth(&mut self, tried: &Fact) {
        let run = self.run(tried.slot.run);
        let Some(instance) = self.instance(run.after()) else { return };
        if self.written.get(&tried.slot.run).is_some_and(|written| written.is_upheaval) {
            return;
        }
        let is_saved = run.whole_log().is_some() || !run.wrote.is_empty();
        self.facts.push(Fact {
            about: all_attributes(),
            kind: FactKind::Recorded(Manner::Fresh),
            value: Told::AsIn(instance),
            doubt: (!is_saved).then_some(Doubt::StateDistrusted),
            ..tried.clone()
        });
    }

    fn add_deletion(&mut self, index: RunIndex, tried: Fact) {
        let planned = self.notes(tried.planner).and_then(|notes| notes.planned.as_ref());
        let is_replacement =
            self.notes(index).is_some_and(|notes| notes.steps.iter().any(|step| step.part.verb == Verb::Create));
        // A `-json` log names a deposed object by the address of the current one, which rightly stays.
        let may_be_deposed = self.run(index).whole_log().is_some() && self.instance(self.run(index).after()).is_some();
        if is_replacement || may_be_deposed || planned.is_some_and(|planned| planned.part.verb != Verb::Delete) {
            return;
        }
        self.facts.push(Fact { about: About::Unit(Unit::Existence), value: Told::Value(Value::Null), ..tried });
    }
}

/// Whether the run can have changed something that no log tells of.
fn is_unseen(run: &Run) -> bool {
    let stops_before_apply =
        |log: &evidence::Piece| !log.applied && (log.outcome == evidence::Outcome::CutShort || !run.wrote.is_empty());
    run.may_apply() && run.log().is_none_or(stops_before_apply)
}

fn failure_of<'a>(cited: &Cited<'a, Step>) -> Option<&'a Failure> {
    let (log, step) = (&cited.stored.piece, cited.part);
    match (step.result, &log.failures[..]) {
        (StepResult::Done, _) => None,
        // An error in destroying a deposed object names no address.
        (StepResult::Errored, [only]) => Some(only),
        _ => log.failure_of(&step.address),
    }
}
