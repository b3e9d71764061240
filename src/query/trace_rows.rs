//! A trace as the state beside reality. One row is one thing that happened, however many sources tell of it.
//!
//! Each write is a row, and takes the plans, log lines and calls of its own run as its evidence. A run that wrote nothing of the
//! resource has a row for what it read and one for what it tried. Each call from outside is a row. The real value after a row is
//! what the findings say; where they are silent, it is what the row itself proves, or else stays as it was.

use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::inquiry::Secrets;
use super::reality::{Reality, real_value};
use super::trace::{InstanceWrite, TraceAnswer, TraceEntry};
use crate::correlate::RunIndex;
use crate::diagnose::{Difference, Finding, Kind, Point};
use crate::diff::{Action, Change, Differ};
use crate::evidence::StepResult;
use crate::history::{EventKind, Leg, Sighting, TraceEvent};
use crate::sorting::Sorting;
use crate::store::{ChangeCause, Position};
use crate::terraform::{Address, Instance, Operation, Path, Value};
use crate::timeline::Layout;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Happening {
    Write,
    Call,
    Reading,
    Attempt,
    Plan,
}

pub struct TraceRow<'t, 'a> {
    pub happening: Happening,
    /// The one that says most.
    pub main: &'t TraceEntry<'a>,
    /// Its events, oldest first.
    pub evidence: Vec<&'t TraceEvent>,
    /// After it, for one attribute of one resource. Null if that is not set or not there.
    pub state_value: Option<Value>,
    /// `None` if it is not known.
    pub real_value: Option<Value>,
    pub is_wrong: bool,
    pub was_wrong: bool,
    /// Whether that was only for a change outside Terraform, which recording does not mend.
    pub was_changed_outside: bool,
    /// Its place among the entries.
    index: usize,
}

impl TraceRow<'_, '_> {
    /// An apply that worked or a drift with no values, which nothing ties to the attribute.
    pub fn is_beside_the_point(&self) -> bool {
        let says_nothing = |event: &&TraceEvent| {
            event.attribute.is_none()
                && matches!(
                    event.what,
                    Sighting::Step { result: StepResult::Done, .. }
                        | Sighting::Planned(_)
                        | Sighting::DriftWithoutValues
                )
        };
        self.happening != Happening::Plan
            && self.main.write().is_none()
            && self.state_value.is_some()
            && !self.is_wrong
            && !self.was_wrong
            && self.evidence.iter().all(says_nothing)
    }

    /// The attribute's new value, if the row is an update that gave it a plain one. An index can name another block afterwards.
    fn written_scalar(&self, attribute: &Path) -> Option<Value> {
        let [only] = &self.main.write()?.changes[..] else { return None };
        let Change { action, edit, .. } = &only.change;
        if *action != Action::Update || edit.path != *attribute || attribute.has_index() {
            return None;
        }
        edit.after.clone().filter(|value| value.scalar_text().is_some())
    }

    fn point(&self) -> Point {
        let of_events = self.evidence.iter().filter(|_| self.happening == Happening::Attempt);
        of_events.map(|event| Point::after(event.base, event.time)).fold(self.main.point(), Point::max)
    }
}

impl<'a> TraceAnswer<'a> {
    pub fn has_values(&self) -> bool {
        self.is_one_resource && !self.attribute.is_empty()
    }

    /// Those of a finding's that are about what is traced, oldest first.
    pub fn differences_of<'f>(&self, finding: &'f Finding) -> Vec<&'f Difference> {
        let stays = || self.journey.legs.iter().flat_map(|leg| &leg.stays);
        let is_traced =
            |difference: &&Difference| stays().any(|stay| difference.concerns(&stay.object.address, &self.attribute));
        let mut differences: Vec<&Difference> = finding.differences.iter().filter(is_traced).collect();
        differences.order_by_key(|difference| difference.from);
        differences
    }

    /// Oldest first.
    pub fn rows(&self, secrets: Secrets) -> Result<Vec<TraceRow<'_, 'a>>> {
        let mut by_resource = HashMap::<(i64, &Address), Vec<(usize, &TraceEntry)>>::default();
        for (index, entry) in self.entries.iter().enumerate() {
            by_resource.entry((entry.history.state.row, entry.address())).or_default().push((index, entry));
        }
        let mut rows: Vec<TraceRow> =
            by_resource.into_values().flat_map(|entries| rows_of_resource(&entries)).collect();
        rows.order_by_key(|row| row.index);
        for (Leg { history, .. }, findings) in self.journey.legs.iter().zip(&self.findings_of_legs) {
            let (reality, mut revealer) = (Reality::new(findings), secrets.revealer(history)?);
            let (mut real, mut wrong) = (None, HashMap::<&Address, bool>::default());
            for row in rows.iter_mut().filter(|row| row.main.history.state.row == history.state.row) {
                let address = row.main.address();
                let [proven, possible] = reality.differences(address, &self.attribute, row.point());
                let before = wrong.remove(address);
                (row.was_wrong, row.was_changed_outside) = (before.is_some(), before == Some(true));
                row.is_wrong = !proven.is_empty();
                let is_from_outside = proven.iter().all(|(finding, _)| finding.kind == Kind::OutOfBand);
                wrong.extend(row.is_wrong.then_some((address, is_from_outside)));
                if !self.has_values() || address.deposed().is_some() {
                    continue;
                }
                let at = row.main.point().version.and_then(|at| history.readable_at(at));
                // Reading the whole instance for each row would be most of a long trace's time.
                let written = row.written_scalar(&self.attribute).filter(|_| !row.is_wrong);
                let held = match at {
                    Some(at) if written.is_none() => history.instance_at(address, at)?.unwrap_or_default(),
                    _ => Rc::default(),
                };
                let mut state = written.or_else(|| held.attributes.at(&self.attribute.0)).unwrap_or_default();
                real = if row.is_wrong {
                    real_value(history.differ(), address, &held, &self.attribute, proven.iter().map(|(_, own)| *own))
                } else {
                    proven_by(row, &self.attribute, &state, real)
                        .filter(|_| possible.is_empty() || row.happening == Happening::Reading)
                };
                row.real_value = real.clone();
                if let Some((revealer, at)) = revealer.as_mut().zip(at) {
                    row.real_value
                        .iter_mut()
                        .chain([&mut state])
                        .try_for_each(|value| revealer.reveal(value, address, at))?;
                }
                let as_members = |value: Value| as_members(history.differ(), address, &held, &self.attribute, value);
                (row.state_value, row.real_value) = (Some(as_members(state)), row.real_value.take().map(as_members));
            }
        }
        Ok(rows)
    }
}

/// `entries` are those of one address in one state, each with its place among all.
fn rows_of_resource<'t, 'a>(entries: &[(usize, &'t TraceEntry<'a>)]) -> Vec<TraceRow<'t, 'a>> {
    let new_row = |happening, index, main| TraceRow {
        happening,
        main,
        index,
        evidence: Vec::new(),
        state_value: None,
        real_value: None,
        is_wrong: false,
        was_wrong: false,
        was_changed_outside: false,
    };
    let writes = entries.iter().filter(|(_, entry)| entry.write().is_some());
    let mut rows: Vec<TraceRow> = writes.map(|(index, entry)| new_row(Happening::Write, *index, *entry)).collect();
    let written: Vec<&InstanceWrite> = rows.iter().filter_map(|row| row.main.write()).collect();
    let mut of_run = HashMap::<(RunIndex, Happening), usize>::default();
    let mut last_reading: Option<usize> = None;
    let mut plans: Vec<(usize, &TraceEntry)> = Vec::new();
    let mut writes_passed = 0;
    for (index, entry) in entries.iter().copied() {
        let Some(event) = entry.event() else {
            rows[writes_passed].evidence.extend(plans.drain(..).filter_map(|(_, plan)| plan.event()));
            (writes_passed, last_reading) = (writes_passed + 1, None);
            continue;
        };
        let happening = match event.kind() {
            _ if event.run.is_none() => Happening::Call,
            EventKind::Observed => Happening::Reading,
            EventKind::Planned => Happening::Plan,
            _ => Happening::Attempt,
        };
        let own_write = event.run_wrote.and_then(|(first, last)| {
            let place = written.partition_point(|write| write.at <= last).checked_sub(1)?;
            let has_recorded =
                || written[place].changes.iter().any(|change| !change.explanation.cause.may_be_the_runs());
            (written[place].at >= first && (happening != Happening::Reading || has_recorded())).then_some(place)
        });
        let is_same_reading = |row: &usize| {
            happening == Happening::Reading
                && rows[*row]
                    .evidence
                    .iter()
                    .any(|own| (&own.what, &own.attribute, &own.after) == (&event.what, &event.attribute, &event.after))
        };
        let known = own_write
            .or(event.run.and_then(|run| of_run.get(&(run, happening)).copied()))
            .or(last_reading.filter(is_same_reading));
        if known.is_none() && happening == Happening::Plan {
            plans.push((index, entry));
            continue;
        }
        let place = known.unwrap_or_else(|| {
            rows.push(new_row(happening, index, entry));
            last_reading = (happening == Happening::Reading).then_some(rows.len() - 1);
            rows.len() - 1
        });
        of_run.extend(event.run.filter(|_| own_write.is_none()).map(|run| ((run, happening), place)));
        let row = &mut rows[place];
        if happening == Happening::Attempt {
            row.evidence.extend(plans.drain(..).filter_map(|(_, plan)| plan.event()));
        }
        row.evidence.push(event);
        // A log's word on a step says more than a call.
        if row.happening == Happening::Attempt
            && (event.call().is_none()
                || row.main.event().is_some_and(|main| main.call().is_some() && !main.has_failed()))
        {
            (row.main, row.index) = (entry, index);
        }
    }
    if let Some((index, last)) = plans.last().copied() {
        rows.push(TraceRow {
            evidence: plans.iter().filter_map(|(_, plan)| plan.event()).collect(),
            ..new_row(Happening::Plan, index, last)
        });
    }
    rows.iter_mut().for_each(|row| row.evidence.order_by_key(|event| (event.base, event.time.whole_seconds())));
    rows
}

/// The real value after a row at which no finding says that the state was wrong. `before` is the real value until then.
fn proven_by(row: &TraceRow, attribute: &Path, state: &Value, before: Option<Value>) -> Option<Value> {
    if let Some(write) = row.main.write() {
        let is_inherited =
            row.main.history.is_edge(write.at) && (write.at != Position::FIRST || row.main.history.starts_late());
        return match write.explanation().cause {
            ChangeCause::Applied | ChangeCause::Refreshed | ChangeCause::Echo => Some(state.clone()),
            ChangeCause::Edited if write.has(Action::Move) || write.has(Action::Delete) => before,
            // The provider reads what it has just created or imported.
            ChangeCause::Unknown | ChangeCause::Edited
                if write.has(Action::Create)
                    && !is_inherited
                    && write.explanation().finding_id.is_none()
                    && !row.main.history.versions[write.at].operation_is(Operation::StatePush) =>
            {
                Some(state.clone())
            }
            _ if row.was_wrong && write.explanation().cause == ChangeCause::Unknown => Some(state.clone()),
            _ if write.changes.iter().all(|own| {
                matches!(own.explanation.cause, ChangeCause::Applied | ChangeCause::Refreshed | ChangeCause::Echo)
            }) =>
            {
                Some(state.clone())
            }
            _ => None,
        };
    }
    let event = row.main.event()?;
    let stated = event.after.clone().filter(|_| event.attribute.as_ref() == Some(attribute) && !is_block(event));
    match row.happening {
        Happening::Plan => before,
        _ if event.has_failed() => before,
        Happening::Call | Happening::Reading if stated.is_some() => stated,
        _ if row.was_wrong => Some(state.clone()),
        Happening::Call | Happening::Reading if event.attribute.is_some() => None,
        _ => before,
    }
}

/// Whether the event's value is one member of a set.
fn is_block(event: &TraceEvent) -> bool {
    matches!(event.after, Some(Value::Map(_))) && event.before.is_none()
}

/// The state and the evidence group and order the members of a set differently.
fn as_members(differ: Differ, address: &Address, held: &Instance, attribute: &Path, value: Value) -> Value {
    let is_set = !value.items().is_empty() && value.items().iter().all(|item| matches!(item, Value::Map(_)));
    if !is_set {
        return value;
    }
    let members = Layout::new(differ, address.kind()).members(attribute, value.items(), held.attributes.text_of("id"));
    Value::List(members.into_values().collect())
}
