//! Finds the evidence that an object has been destroyed.
//!
//! To leave out an object that exists loses it, so only a log, an applied plan or a call counts. A refresh that did not find
//! it does not, since an expired token has that effect too. And the destruction must be the last word: a later run that saved
//! the object may have made it again under the same name. Older content that was written back says nothing either way.

use anyhow::Result;
use foldhash::HashMap;

use super::object_calls::ObjectCalls;
use crate::calls::Effect;
use crate::correlate::{RunIndex, Runs};
use crate::diagnose::{Loss, Tracking};
use crate::evidence::{StepResult, Verb};
use crate::history::History;
use crate::store::{Position, Span};
use crate::terraform::{Address, Operation, Value, is_real_id};
use crate::timeline::{About, Doubt, Fact, FactKind, Fate, Timelines, Told, Unit, Wanted};

pub struct Destructions {
    runs: Runs,
    timelines: Timelines,
    calls: ObjectCalls,
    /// By the instance's address, and also by the id that the log gives it, since a run can move it first.
    reports: HashMap<String, Vec<Testimony>>,
}

/// One run's word that it destroyed an object.
#[derive(Clone)]
struct Testimony {
    run: RunIndex,
    address: Address,
    id: Option<String>,
    /// The file and the line.
    source: String,
}

impl Destructions {
    pub fn of(history: &History) -> Result<Self> {
        let runs = history.runs()?;
        let timelines = history.timelines(&runs, &history.all_changes()?, Wanted::All)?;
        let mut reports = HashMap::<String, Vec<Testimony>>::default();
        for report in runs.iter().flat_map(|(index, _)| reports_of(&runs, index)) {
            for name in report.id.iter().cloned().chain([report.address.instance_text().to_owned()]) {
                reports.entry(name).or_default().push(report.clone());
            }
        }
        Ok(Self { runs, timelines, calls: ObjectCalls::of(history)?, reports })
    }

    /// The file and line, or the event, that shows it.
    pub fn evidence_for(&self, tracking: Tracking, loss: &Loss) -> Result<Option<String>> {
        match self.while_held(tracking, loss) {
            Some(evidence) => Ok(Some(evidence)),
            None => self.after_it_left(tracking, loss),
        }
    }

    /// A timeline ends when the state drops the object, so later calls are looked up by the object's names.
    fn after_it_left(&self, tracking: Tracking, loss: &Loss) -> Result<Option<String>> {
        let Some((lost, held_at)) = tracking.as_held(loss).zip(loss.held_at) else { return Ok(None) };
        let calls = self.calls.after(tracking.history, &lost, tracking.recorded.versions[held_at].time)?;
        let is_about_existence = |effect: &Effect| matches!(effect, Effect::Create | Effect::Delete);
        let last = calls.iter().rfind(|(_, effects)| effects.iter().any(is_about_existence));
        let Some((call, _)) = last.filter(|(_, effects)| effects.contains(&Effect::Delete)) else { return Ok(None) };
        let is_saved_since =
            last_saved(tracking, loss).is_some_and(|at| tracking.recorded.versions[at].time >= call.time);
        Ok((!is_saved_since).then(|| format!("event {}", call.id)))
    }

    fn while_held(&self, tracking: Tracking, loss: &Loss) -> Option<String> {
        for (address, stay) in tracking.stays_of(loss) {
            let last_saved = last_saved_in(tracking, stay);
            let since = Span { from: last_saved.unwrap_or(stay.from), until: stay.until };
            let evidence = self.in_log(tracking, loss, &address, since).or_else(|| self.in_calls(&address, since));
            if evidence.is_some() || last_saved.is_some() {
                return evidence;
            }
        }
        None
    }

    /// Whether the run ended after the span's first version was written, and by the write that ends the span.
    fn is_within(&self, run: RunIndex, span: Span) -> bool {
        let first = self.runs.index_of(span.from);
        let is_late_enough = run > first || (run == first && self.runs[run].after() > Some(span.from));
        is_late_enough && span.until.is_none_or(|until| run <= self.runs.index_of(until))
    }

    fn in_log(&self, tracking: Tracking, loss: &Loss, address: &Address, span: Span) -> Option<String> {
        let is_about_it = |report: &&Testimony| {
            // The id that a log gives an address is that of its current object.
            let ids = report.id.as_ref().zip(loss.id.as_ref()).filter(|_| address.deposed().is_none());
            if let Some((reported, own)) = ids {
                return reported == own && report.address.kind() == address.kind();
            }
            match (report.address.deposed(), address.deposed()) {
                (Some(_), Some(_)) => report.address == *address,
                // One run can depose an object and destroy it.
                (Some(_), None) => tracking.managed(&report.address, span.from).is_none(),
                // A `-json` log names a deposed object by the address of the current one, which then stays.
                (None, Some(_)) => span.until.is_some_and(|until| {
                    tracking.is_tracked(&tracking.loss_of(&address.with_deposed(None), span.from), until)
                }),
                (None, None) => true,
            }
        };
        let names = loss.id.as_deref().into_iter().chain([address.instance_text()]);
        let reports = names.filter_map(|name| self.reports.get(name)).flatten();
        let report = reports.filter(|report| self.is_within(report.run, span)).find(is_about_it)?;
        Some(report.source.clone())
    }

    fn in_calls(&self, address: &Address, span: Span) -> Option<String> {
        let facts = &self.timelines.chronicle_of(address, span.from)?.facts;
        let is_sure_call = |fact: &Fact| {
            let has_worked = matches!(fact.kind, FactKind::Set | FactKind::Tried(Fate::Worked));
            let is_about_existence = fact.about == About::Unit(Unit::Existence);
            has_worked && is_about_existence && fact.call().is_some() && fact.doubt != Some(Doubt::Guessed)
        };
        let is_in_span = |fact: &Fact| match fact.kind {
            FactKind::Set => fact.base.is_some_and(|base| span.contains(base)),
            _ => self.is_within(fact.slot.run, span),
        };
        let mut deletion = None;
        for fact in facts.iter().filter(|fact| is_sure_call(fact)) {
            let is_deletion = fact.value == Told::Value(Value::Null);
            if is_deletion && is_in_span(fact) {
                deletion = fact.citation();
            } else if !is_deletion && fact.kind == FactKind::Set {
                deletion = None;
            }
        }
        deletion
    }
}

/// The last version in which a run saved the object.
pub fn last_saved(tracking: Tracking, loss: &Loss) -> Option<Position> {
    tracking.stays_of(loss).into_iter().find_map(|(_, stay)| last_saved_in(tracking, stay))
}

fn last_saved_in(tracking: Tracking, stay: Span) -> Option<Position> {
    let end = stay.until.map_or(tracking.recorded.versions.len(), |until| until.0);
    (stay.from.0..end).rev().map(Position).find(|at| is_saved_by_a_run(tracking, *at))
}

/// Whether the version is a run's own work, and not older content that was pushed or copied back.
fn is_saved_by_a_run(tracking: Tracking, at: Position) -> bool {
    let (versions, version) = (tracking.recorded.versions, &tracking.recorded.versions[at]);
    let step = tracking.recorded.previous(at).and_then(|before| version.serial_step(&versions[before]));
    version.is_readable() && !version.operation_is(Operation::StatePush) && step.is_none_or(|step| step > 0)
}

fn reports_of(runs: &Runs, index: RunIndex) -> Vec<Testimony> {
    let (run, mut reports) = (&runs[index], Vec::new());
    let cite = |file: &str, line: Option<usize>| line.map_or(file.to_owned(), |line| format!("{file}:{line}"));
    if let Some(log) = &run.log {
        for step in log.piece.steps.iter().filter(|step| step.verb == Verb::Delete && step.result == StepResult::Done) {
            let (address, source) = (step.address.clone(), cite(&log.file.name, step.line));
            let mention = log.piece.mentions.get(&address).filter(|mention| mention.refreshed);
            let id = mention.and_then(|mention| mention.id.as_str()).filter(|id| is_real_id(id)).map(str::to_owned);
            reports.push(Testimony { run: index, address, id, source });
        }
    } else if run.is(Operation::Apply) && !run.wrote.is_empty() {
        for plan in runs[runs.planner_of(index)].pieces() {
            for delta in plan.piece.planned.iter().filter(|delta| matches!(delta.verb, Verb::Delete | Verb::Replace)) {
                let id = delta.before.text_of("id").filter(|id| is_real_id(id)).map(str::to_owned);
                let source = cite(&plan.file.name, delta.line);
                reports.push(Testimony { run: index, address: delta.address.clone(), id, source });
            }
        }
    }
    reports
}
