//! Says of each change what the run that wrote its version had to do with it.
//!
//! A change that a divergence tells of has that divergence's cause. Any other is judged by what its own run did to the
//! resource: a step or a call that set the value applied it, and a run that is known to have left the resource alone only
//! recorded it. Where nothing says, the cause is unknown.
//!
//! Most changes of a version have one cause, so the result has a row for the version, rows for the objects that differ from
//! that, and rows for the attributes that differ from their object.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::case::Case;
use super::finding::{Finding, Tellers};
use super::moment::Label;
use super::statement::Kind;
use crate::correlate::{Run, RunIndex};
use crate::diff::{Action, Change, Edit, alike};
use crate::evidence::{Step, StepResult, Verb};
use crate::sorting::Sorting;
use crate::store::{CauseRow, ChangeCause, Explanation, Position};
use crate::terraform::{Address, Operation, Path, Value};
use crate::timeline::{
    About, Cause, Chronicle, Confidence, Divergence, Doubt, Fact, FactKind, Fate, Layout, Phase, Told, Unit, confidence,
};

/// The rows of one version.
pub struct Causes {
    by_address: HashMap<Option<Address>, Vec<CauseRow>>,
}

impl Causes {
    pub(super) fn new(rows: Vec<CauseRow>) -> Self {
        let mut by_address = HashMap::<_, Vec<CauseRow>>::default();
        for row in rows {
            by_address.entry(row.address.clone()).or_default().push(row);
        }
        Self { by_address }
    }

    /// Of a change that the version made, or of a part of one.
    pub fn of(&self, address: &Address, edit: &Edit) -> Explanation {
        let own = self.by_address.get(&Some(address.clone())).map_or(&[][..], Vec::as_slice);
        let of_attributes = || own.iter().filter(|row| !row.attribute.is_empty() && !edit.path.is_empty());
        let is_same_way = |row: &&CauseRow| row.is_removal == is_removal(edit);
        let row = of_attributes()
            .filter(is_same_way)
            .find(|row| row.attribute == edit.path)
            .or_else(|| of_attributes().filter(is_same_way).find(|row| row.attribute.overlaps(&edit.path)))
            .or_else(|| of_attributes().find(|row| row.attribute.overlaps(&edit.path) && !edit.path.has_index()))
            .or_else(|| own.iter().find(|row| row.attribute.is_empty()))
            .or_else(|| self.by_address.get(&None)?.first());
        row.map_or(Explanation::UNKNOWN, |row| row.explanation.clone())
    }
}

fn is_removal(edit: &Edit) -> bool {
    edit.before.is_some() && edit.after.is_none()
}

/// By the version's row.
pub(super) fn explain_changes(case: &Case, told: &Tellers) -> BTreeMap<i64, Vec<CauseRow>> {
    let mut findings_at = HashMap::<Position, Vec<&Finding>>::default();
    for finding in told.findings.iter().filter(|finding| finding.confidence > Confidence::Possible) {
        if let Some(bad) = &finding.first_bad {
            findings_at.entry(bad.at).or_default().push(finding);
        }
    }
    let divergences = DivergencesByVersion::new(case);
    let mut all = BTreeMap::new();
    for at in case.recorded.positions().filter(|at| case.versions[*at].is_readable()) {
        let (index, run) = (case.runs.index_of(at), case.runs.writer_of(at));
        let findings = findings_at.remove(&at).unwrap_or_default();
        let steps = run.log().into_iter().flat_map(|log| &log.steps);
        let mut stepped = HashMap::<&str, Vec<&Step>>::default();
        for step in steps {
            stepped.entry(step.address.instance_text()).or_default().push(step);
        }
        let imports = run.imports().into_iter().collect();
        let rows = Judge { case, told, divergences: &divergences, findings, at, index, run, stepped, imports }.rows();
        if !rows.is_empty() {
            all.insert(case.versions[at].row, rows);
        }
    }
    all
}

/// The divergences and echoes that each version recorded or ended, by the address that it has for their resource.
struct DivergencesByVersion<'a>(HashMap<(Position, &'a Address), Vec<(&'a Divergence, VersionRole)>>);

#[derive(Clone, Copy, PartialEq)]
enum VersionRole {
    Recorded,
    Corrected,
    Echoed,
}

impl<'a> DivergencesByVersion<'a> {
    fn new(case: &Case<'a>) -> Self {
        let mut all = HashMap::<_, Vec<_>>::default();
        for chronicle in case.timelines.chronicles() {
            let mut add = |at: Option<Position>, found, role| {
                if let Some(at) = at {
                    all.entry((at, chronicle.resource.address_at(Some(at)))).or_default().push((found, role));
                }
            };
            for found in &chronicle.divergences {
                add(found.recorded_in, found, VersionRole::Recorded);
                let end = found.ended_by.as_ref().filter(|end| !brings_a_third_value(case, found, end));
                if matches!(found.cause, Cause::FailedApply | Cause::Reverted) {
                    add(end.and_then(|end| end.version()), found, VersionRole::Corrected);
                }
            }
            for echo in &chronicle.echoes {
                add(echo.recorded_in, echo, VersionRole::Echoed);
            }
        }
        Self(all)
    }
}

/// A version that ends a divergence with another value than the real one has done more than correct the state.
fn brings_a_third_value(case: &Case, found: &Divergence, end: &Fact) -> bool {
    let (Told::Value(recorded), Some(real)) = (&end.value, &found.real_value) else { return false };
    !alike(case.recorded.differ, &found.unit.path().cloned().unwrap_or_default(), recorded, real)
}

/// Judges the changes of one version.
struct Judge<'a> {
    case: &'a Case<'a>,
    told: &'a Tellers<'a>,
    divergences: &'a DivergencesByVersion<'a>,
    /// The proven findings whose first bad version it is.
    findings: Vec<&'a Finding>,
    at: Position,
    index: RunIndex,
    run: &'a Run,
    /// The steps in the run's log, by instance.
    stepped: HashMap<&'a str, Vec<&'a Step>>,
    imports: HashSet<&'a Address>,
}

impl Judge<'_> {
    fn rows(&self) -> Vec<CauseRow> {
        let usual = self.of_version();
        let row = |address: Option<&Address>, edit: &Edit, explanation| CauseRow {
            address: address.cloned(),
            attribute: edit.path.clone(),
            is_removal: is_removal(edit),
            explanation,
        };
        let mut rows =
            Vec::from_iter((usual != Explanation::UNKNOWN).then(|| row(None, &Edit::default(), usual.clone())));
        if usual.cause == ChangeCause::Edited {
            return rows;
        }
        let mut groups: Vec<_> =
            self.case.changes_at(self.at).chunk_by(|a, b| a.change.address == b.change.address).collect();
        groups.order_by_key(|group| !group[0].change.address.is_managed());
        let mut not_applied = HashMap::<&Value, Explanation>::default();
        for group in groups {
            let changes: Vec<&Change> = group.iter().map(|changed| &changed.change).collect();
            let address = &changes[0].address;
            let explained = if address.is_managed() {
                self.of_resource(&changes)
            } else {
                changes.iter().map(|change| self.of_output(change, &not_applied)).collect()
            };
            let of_object = match changes.iter().position(|change| change.edit.path.is_empty()) {
                Some(whole) => explained[whole].clone(),
                None => common(&explained),
            };
            let mut written = BTreeSet::new();
            for (change, explanation) in changes.iter().zip(explained) {
                if let Some(value) = change.edit.after.as_ref().filter(|_| explanation.cause != ChangeCause::Applied) {
                    not_applied.entry(value).or_insert_with(|| explanation.clone());
                }
                let is_new =
                    !change.edit.path.is_empty() && written.insert((&change.edit.path, is_removal(&change.edit)));
                if explanation != of_object && is_new {
                    rows.push(row(Some(address), &change.edit, explanation));
                }
            }
            if of_object != usual {
                rows.push(row(Some(address), &Edit::default(), of_object));
            }
        }
        rows
    }

    /// Whether the version can hold what unseen runs did.
    fn holds_unseen_work(&self) -> bool {
        let is_first_ever = self.at == Position::FIRST && !self.case.history.starts_late();
        self.case.recorded.is_edge(self.at) && !is_first_ever
    }

    /// Of what the run did not set about changing.
    fn of_version(&self) -> Explanation {
        let is_overwrite =
            |finding: &&&Finding| matches!(finding.kind, Kind::Rollback | Kind::ContentSwap | Kind::LineageChange);
        let overwrite = self.findings.iter().find(is_overwrite);
        let is_by_hand = self
            .run
            .operation()
            .is_some_and(|operation| !matches!(operation, Operation::Apply | Operation::Refresh | Operation::Plan));
        let is_copied = overwrite.is_some_and(|finding| finding.kind != Kind::LineageChange);
        if is_copied || (is_by_hand && (!self.holds_unseen_work() || self.run.is(Operation::StatePush))) {
            let finding_id = overwrite.or(self.findings.first()).map(|finding| finding.id.clone());
            return Explanation { finding_id, ..self.by_the_run(ChangeCause::Edited) };
        }
        let is_all_known = self.run.whole_log().is_some() || self.run.is(Operation::Refresh);
        if is_all_known && !self.holds_unseen_work() { nobodys(ChangeCause::Refreshed) } else { Explanation::UNKNOWN }
    }

    fn by_the_run(&self, cause: ChangeCause) -> Explanation {
        Explanation { cause, caused_by: self.case.author(self.at), finding_id: None }
    }

    /// An output that takes a value which was not applied only passes that on.
    fn of_output(&self, change: &Change, not_applied: &HashMap<&Value, Explanation>) -> Explanation {
        let has_applied = self.run.whole_log().is_some() || self.run.own_calls().is_some();
        match change.edit.after.as_ref().and_then(|value| not_applied.get(value)) {
            Some(explanation) => explanation.clone(),
            None if has_applied && !self.holds_unseen_work() => self.by_the_run(ChangeCause::Applied),
            None => self.of_version(),
        }
    }

    /// One for each of the changes, which are those of one instance.
    fn of_resource(&self, changes: &[&Change]) -> Vec<Explanation> {
        let address = &changes[0].address;
        let chronicle = self.case.timelines.chronicle_of(&address.with_deposed(None), self.at);
        let facts = chronicle.map_or(&[][..], |chronicle| self.facts_since_base(chronicle));
        let mut units = Vec::new();
        for fact in
            facts.iter().filter(|fact| fact.version() == Some(self.at) && matches!(fact.kind, FactKind::Recorded(_)))
        {
            if let About::Unit(unit) = &fact.about {
                let unrecorded = chronicle.map_or(&[][..], |chronicle| self.facts_since_recorded(chronicle, unit));
                units.push((unit, self.of_unit(address, unit, &fact.value, unrecorded)));
            }
        }
        let explain = |change: &&Change| {
            if let Some(explanation) = self.by_finding(change) {
                return explanation;
            }
            match change.action {
                Action::Move => self.by_the_run(ChangeCause::Edited),
                Action::Update => self.of_update(change, &units, facts),
                _ => self.of_object(change, facts),
            }
        };
        changes.iter().map(explain).collect()
    }

    /// From the run that wrote the version before, up to and including this version's run.
    fn facts_since_base<'c>(&self, chronicle: &'c Chronicle) -> &'c [Rc<Fact>] {
        let by_then = &chronicle.facts[..chronicle.facts.partition_point(|fact| fact.slot.run <= self.index)];
        let earlier_run = self.run.base.map(|base| self.case.runs.index_of(base));
        &by_then[by_then.partition_point(|fact| Some(fact.slot.run) <= earlier_run && fact.slot.run < self.index)..]
    }

    /// From the run that last recorded the unit's attribute, up to and including this version's run. A run refreshes before it
    /// applies, so what it does to another resource shows in this one only at a later refresh.
    fn facts_since_recorded<'c>(&self, chronicle: &'c Chronicle, unit: &Unit) -> &'c [Rc<Fact>] {
        let by_then = &chronicle.facts[..chronicle.facts.partition_point(|fact| fact.slot.run <= self.index)];
        let is_recording = |fact: &&Rc<Fact>| {
            let is_about_it = match &fact.about {
                About::Unit(other) => other.path() == unit.path(),
                _ => true,
            };
            matches!(fact.kind, FactKind::Recorded(_)) && fact.slot.run < self.index && is_about_it
        };
        let Some(last) = by_then.iter().rfind(is_recording) else { return by_then };
        &by_then[by_then.partition_point(|fact| (fact.slot.run, fact.slot.phase) < (last.slot.run, Phase::DuringRun))..]
    }

    /// For what a lost update dropped, and what left the state without being destroyed.
    fn by_finding(&self, change: &Change) -> Option<Explanation> {
        let is_its_doing = |finding: &&&Finding| match finding.kind {
            Kind::LostUpdate if change.action == Action::Update => {
                let mut differences = finding.differences.iter();
                differences.any(|difference| difference.concerns(&change.address, &change.edit.path))
            }
            Kind::LostUpdate => finding.addresses.contains(&change.address),
            Kind::Forgotten | Kind::MassRemoval => {
                change.action == Action::Delete && finding.addresses.contains(&change.address)
            }
            _ => false,
        };
        let finding = self.findings.iter().find(is_its_doing)?;
        let is_refusal = finding.has_moment(Label::Refused) || finding.has_moment(Label::Observed);
        let cause = if is_refusal { ChangeCause::Failed } else { ChangeCause::Edited };
        Some(Explanation { cause, caused_by: finding.caused_by.clone(), finding_id: Some(finding.id.clone()) })
    }

    fn by_divergence(&self, address: &Address, unit: &Unit) -> Option<Explanation> {
        let (found, role) =
            self.divergences.0.get(&(self.at, address))?.iter().rfind(|(found, _)| found.unit == *unit)?;
        if *role == VersionRole::Echoed {
            return Some(nobodys(ChangeCause::Echo));
        }
        let is_proven = confidence(found) > Confidence::Possible;
        let explanation = match (found.cause, role) {
            (Cause::FailedApply, VersionRole::Recorded) if is_proven => self.by_the_run(ChangeCause::Failed),
            (Cause::FailedApply | Cause::Reverted, VersionRole::Recorded) => Explanation::UNKNOWN,
            (Cause::FailedApply | Cause::Reverted, _) if found.is_witnessed() => nobodys(ChangeCause::Refreshed),
            (Cause::Outside, _) if is_proven => {
                let caller = found.event().filter(|_| found.doubt != Some(Doubt::NoValue));
                Explanation { caused_by: caller.map(|event| event.actor.clone()), ..nobodys(ChangeCause::Refreshed) }
            }
            (Cause::Unpersisted, _) if is_proven => {
                let actor = self.case.runs[found.origin().slot.run].actor();
                Explanation { caused_by: actor.map(str::to_owned), ..nobodys(ChangeCause::Refreshed) }
            }
            _ if self.is_left_alone(address) || found.readings.iter().any(|reading| reading.version().is_none()) => {
                nobodys(ChangeCause::Refreshed)
            }
            _ => Explanation::UNKNOWN,
        };
        Some(Explanation { finding_id: self.told.id_of(found), ..explanation })
    }

    fn is_left_alone(&self, address: &Address) -> bool {
        self.of_version().cause == ChangeCause::Refreshed && !self.stepped.contains_key(address.instance_text())
    }

    /// `None` if no fact speaks of the unit. `value` is what the version recorded.
    fn of_unit(&self, address: &Address, unit: &Unit, value: &Told, facts: &[Rc<Fact>]) -> Option<Explanation> {
        if let Some(explanation) = self.by_divergence(address, unit) {
            return Some(explanation);
        }
        let path = unit.path().cloned().unwrap_or_default();
        let has_the_value = |fact: &Fact| match (&fact.value, value) {
            (Told::Value(told), Told::Value(recorded)) => alike(self.case.recorded.differ, &path, told, recorded),
            _ => true,
        };
        let mut read = None;
        for fact in facts.iter().rev().filter(|fact| matches!(&fact.about, About::Unit(own) if own == unit)) {
            match fact.kind {
                FactKind::Tried(Fate::Worked) if fact.slot.run == self.index && fact.doubt != Some(Doubt::Supposed) => {
                    return Some(self.by_the_run(ChangeCause::Applied));
                }
                FactKind::Followed if has_the_value(fact) => return Some(nobodys(ChangeCause::Echo)),
                FactKind::Set
                    if has_the_value(fact) && fact.doubt.is_none() && matches!(fact.value, Told::Value(_)) =>
                {
                    let caused_by = fact.call().map(|event| event.actor.clone());
                    return Some(Explanation { caused_by, ..nobodys(ChangeCause::Refreshed) });
                }
                FactKind::Read if has_the_value(fact) && fact.version().is_none() && fact.value != Told::Unstated => {
                    read = Some(nobodys(ChangeCause::Refreshed))
                }
                _ => {}
            }
        }
        read
    }

    fn of_update(&self, change: &Change, units: &[(&Unit, Option<Explanation>)], facts: &[Rc<Fact>]) -> Explanation {
        let path = &change.edit.path;
        // Tags and their copy in `tags_all` are one unit.
        let as_tag = Path::default().key("tags").join(&path.0[1.min(path.0.len())..]);
        let path = if path.root() == Some("tags_all") { &as_tag } else { path };
        let mut own: Vec<_> =
            units.iter().filter(|(unit, _)| unit.path().is_some_and(|own| own.overlaps(path))).collect();
        if own.iter().any(|(_, explanation)| *explanation != own[0].1) {
            let keys = own[0].0.set().map(|set| self.member_keys(change, set)).unwrap_or_default();
            let is_its_member = |unit: &Unit| matches!(unit, Unit::Member { key, .. } if keys.contains(key));
            if own.iter().any(|(unit, _)| is_its_member(unit)) {
                own.retain(|(unit, _)| is_its_member(unit));
            }
        }
        let otherwise = || self.by_what_the_run_did(change, facts);
        let explained: Vec<Explanation> =
            own.iter().map(|(_, found)| found.clone().unwrap_or_else(otherwise)).collect();
        if explained.is_empty() { otherwise() } else { common(&explained) }
    }

    /// Of the block that came or went. A block that only changed may have had another index, so it has none.
    fn member_keys(&self, change: &Change, set: &Path) -> BTreeSet<Value> {
        let Some(block) = change.edit.after.as_ref().xor(change.edit.before.as_ref()) else { return BTreeSet::new() };
        let held = (self.case.recorded.instance)(&change.address, self.at);
        let layout = Layout::new(self.case.recorded.differ, change.address.kind());
        layout.members(set, [block], held.as_ref().and_then(|held| held.attributes.text_of("id"))).into_keys().collect()
    }

    /// For an attribute that no source names.
    fn by_what_the_run_did(&self, change: &Change, facts: &[Rc<Fact>]) -> Explanation {
        let own = || {
            facts
                .iter()
                .filter(|fact| fact.slot.run == self.index || fact.slot.run == self.case.runs.planner_of(self.index))
        };
        let has_unstated_drift = own().any(|fact| fact.kind == FactKind::Read && fact.about == About::Resource);
        let is_set_by_a_call = |fact: &Rc<Fact>| {
            let is_about_it =
                matches!(&fact.about, About::Within(path) if !path.is_empty() && path.overlaps(&change.edit.path));
            is_about_it && fact.kind == FactKind::Tried(Fate::Worked) && fact.call().is_some()
        };
        let steps = self.stepped.get(change.address.instance_text());
        let has_succeeded = steps.is_some_and(|steps| steps.iter().all(|step| step.result == StepResult::Done));
        if self.holds_unseen_work() {
            Explanation::UNKNOWN
        } else if (has_succeeded && !has_unstated_drift) || own().any(is_set_by_a_call) {
            self.by_the_run(ChangeCause::Applied)
        } else if steps.is_none() {
            self.of_version()
        } else {
            Explanation::UNKNOWN
        }
    }

    /// For an object that came, went, was replaced or got a mark.
    fn of_object(&self, change: &Change, facts: &[Rc<Fact>]) -> Explanation {
        let address = &change.address;
        if let Some(explanation) =
            self.by_divergence(address, &Unit::Existence).filter(|_| change.action != Action::Replace)
        {
            return explanation;
        }
        let steps = self.stepped.get(address.instance_text()).map_or(&[][..], Vec::as_slice);
        let is_forgotten = steps.iter().any(|step| step.verb == Verb::Forget);
        if is_forgotten || self.imports.contains(address) {
            return self.by_the_run(ChangeCause::Edited);
        }
        let is_tried = |fact: &Rc<Fact>| {
            let is_own_attempt =
                fact.slot.run == self.index && matches!(fact.kind, FactKind::Tried(Fate::Worked | Fate::Unknown));
            is_own_attempt && fact.about == About::Unit(Unit::Existence)
        };
        // Only an apply gives an address a new object in one write, or leaves the old one beside it.
        let is_replaced = matches!(change.action, Action::Replace | Action::Depose) && self.run.is(Operation::Apply);
        let has_step = steps.iter().any(|step| step.verb != Verb::Update);
        if has_step
            || facts.iter().any(is_tried)
            || (is_replaced && steps.is_empty() && self.run.whole_log().is_none() && !self.holds_unseen_work())
        {
            return self.by_the_run(ChangeCause::Applied);
        }
        match change.action {
            Action::Replace => self.by_what_the_run_did(change, facts),
            Action::Delete if self.is_left_alone(address) => nobodys(ChangeCause::Refreshed),
            _ => Explanation::UNKNOWN,
        }
    }
}

fn nobodys(cause: ChangeCause) -> Explanation {
    Explanation { cause, ..Explanation::UNKNOWN }
}

/// What several explanations agree on.
pub fn common(all: &[Explanation]) -> Explanation {
    let Some(first) = all.first().filter(|first| all.iter().all(|other| other.cause == first.cause)) else {
        return Explanation::UNKNOWN;
    };
    let agreed = |part: fn(&Explanation) -> &Option<String>| {
        part(first).clone().filter(|_| all.iter().all(|other| part(other) == part(first)))
    };
    Explanation {
        cause: first.cause,
        caused_by: agreed(|one| &one.caused_by),
        finding_id: agreed(|one| &one.finding_id),
    }
}
