//! Every change to a resource or an attribute, with the evidence in between, in one order across states.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::rc::Rc;

use anyhow::Result;

use super::comparison::{Depth, ExplainedChange, unfolded};
use super::inquiry::{Cut, Freshness, Inquiry, Secrets};
use crate::diagnose::{Finding, Point, common};
use crate::diff::{Action, Edit};
use crate::history::{EventKind, Handover, History, Holding, Identified, Journey, Leg, ShownChanges, Stay, TraceEvent};
use crate::sorting::Sorting;
use crate::store::{Explanation, Object, Position};
use crate::terraform::{Address, AddressPattern, Path};
use crate::time::{Period, Time};

pub struct TraceQuestion {
    /// Or a resource's id or ARN. That follows the object, whatever its address holds before or after.
    pub address: AddressPattern,
    pub attribute: Path,
    pub period: Period,
    pub with_noise: bool,
    /// Of changes.
    pub limit: Option<usize>,
    pub depth: Depth,
}

pub struct TraceAnswer<'a> {
    pub journey: Journey<'a>,
    /// The object, if it was asked for by its id.
    pub identified: Option<Identified>,
    pub attribute: Path,
    pub is_one_resource: bool,
    /// Oldest first.
    pub entries: Vec<TraceEntry<'a>>,
    pub cut: Option<Cut>,
    /// What happened in the period, whatever the limit.
    pub tally: TraceTally<'a>,
    pub findings: Vec<Finding>,
    /// For each leg, all that can say what its resources really were, whatever the period and `[[ignore]]`.
    pub(super) findings_of_legs: Vec<Rc<[Finding]>>,
    pub hidden_noise: usize,
    pub freshness: Freshness,
}

pub struct TraceEntry<'a> {
    pub history: Rc<History<'a>>,
    /// Never falls within a state, so that sorting by it keeps the bucket's order.
    order: Time,
    pub content: Traced,
}

pub enum Traced {
    Write(InstanceWrite),
    Event(Box<TraceEvent>),
}

/// One instance's changes in one version.
pub struct InstanceWrite {
    pub at: Position,
    /// Never empty.
    pub changes: Vec<ExplainedChange>,
    pub moved_from: Option<Address>,
    /// The changes are then a creation or a deletion only to this one state.
    pub transfer: Option<Transfer>,
}

/// A move to or from another state.
pub struct Transfer {
    pub is_arrival: bool,
    pub other_state: String,
    /// Unless it is the same.
    pub other_address: Option<Address>,
    /// What this state holds differently from the one that it came from.
    pub differences: Vec<Edit>,
}

#[derive(Default)]
pub struct TraceTally<'a> {
    pub versions: usize,
    pub has_writes: bool,
    /// The versions that changed a value, and those that removed the resource.
    pub changed_in: Vec<ShortId<'a>>,
    pub removed_in: Vec<ShortId<'a>>,
    /// The plans that had it as "known after apply".
    pub unknown_in: BTreeSet<String>,
    /// The caller of each call outside Terraform, by the event's id.
    pub callers: BTreeMap<String, String>,
}

/// A version's short id, which is worked out only if it is shown.
pub struct ShortId<'a> {
    history: Rc<History<'a>>,
    at: Position,
}

impl fmt::Display for ShortId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.history.short_id(self.at))
    }
}

impl TraceEntry<'_> {
    pub fn write(&self) -> Option<&InstanceWrite> {
        if let Traced::Write(write) = &self.content { Some(write) } else { None }
    }

    pub fn event(&self) -> Option<&TraceEvent> {
        if let Traced::Event(event) = &self.content { Some(event) } else { None }
    }

    pub fn address(&self) -> &Address {
        match &self.content {
            Traced::Write(write) => &write.changes[0].change.address,
            Traced::Event(event) => &event.address,
        }
    }

    pub fn point(&self) -> Point {
        match &self.content {
            Traced::Write(write) => Point::of_version(&self.history.versions, write.at),
            Traced::Event(event) => Point::after(event.base, event.time),
        }
    }
}

impl InstanceWrite {
    pub fn has(&self, action: Action) -> bool {
        self.changes.iter().any(|explained| explained.change.action == action)
    }

    /// What its changes agree on.
    pub fn explanation(&self) -> Explanation {
        common(&Vec::from_iter(self.changes.iter().map(|explained| explained.explanation.clone())))
    }
}

impl<'a> Inquiry<'a> {
    pub fn trace(&self, question: &TraceQuestion, secrets: Secrets) -> Result<TraceAnswer<'a>> {
        let identified = self.catalogue.identify(&self.states, &question.address)?;
        let journey = match &identified {
            Some(object) => self.catalogue.journey_of_object(&object.held)?,
            None => self.catalogue.journey(&self.states, &question.address)?,
        };
        journey.check_attribute(&question.attribute)?;
        let is_current = |object: &&Object| object.address.deposed().is_none();
        let is_one_resource = identified.is_some()
            || journey.legs[0].history.objects(Some(&question.address))?.iter().filter(is_current).count() == 1;
        let mut answer = TraceAnswer {
            freshness: Freshness::of(journey.legs.iter().map(|leg| &leg.history.state), question.period.until),
            journey,
            identified,
            attribute: question.attribute.clone(),
            is_one_resource,
            entries: Vec::new(),
            cut: None,
            tally: TraceTally::default(),
            findings: Vec::new(),
            findings_of_legs: Vec::new(),
            hidden_noise: 0,
        };
        for leg in 0..answer.journey.legs.len() {
            read_leg(question, leg, &mut answer)?;
            self.add_findings_of_leg(question, leg, &mut answer)?;
        }
        for handover in &answer.journey.handovers {
            drop_repeated_calls(&mut answer.entries, handover);
        }
        answer.entries.order_by_key(|entry| entry.order);
        answer.entries.iter().for_each(|entry| answer.tally.add(entry));
        answer.cut = keep_newest(&mut answer.entries, question.limit);
        self.explain(&mut answer, secrets)?;
        Ok(answer)
    }

    fn add_findings_of_leg(&self, question: &TraceQuestion, leg: usize, answer: &mut TraceAnswer) -> Result<()> {
        let Leg { history, stays } = &answer.journey.legs[leg];
        let mut starts: Vec<&str> = stays.iter().map(|stay| stay.object.address.as_str()).collect();
        starts.push(question.address.literal_prefix());
        let candidates = self.diagnosed(&history.state)?.findings_at(&starts)?;
        for finding in candidates.iter() {
            let at = finding.first_bad.as_ref().map(|bad| bad.at);
            let is_of_stay = |stay: &Stay| {
                finding.addresses.contains(&stay.object.address) && at.is_none_or(|at| stay.span.contains(at))
            };
            let is_about_it =
                stays.iter().any(is_of_stay) || (answer.identified.is_none() && finding.is_about(&question.address));
            if is_about_it
                && finding.concerns(&question.attribute)
                && finding.overlaps(question.period)
                && !self.is_ignored(&history.state, finding)
            {
                answer.findings.push(finding.clone());
            }
        }
        answer.findings_of_legs.push(candidates);
        Ok(())
    }

    /// Adds what is needed only for the changes that are shown.
    fn explain(&self, answer: &mut TraceAnswer, secrets: Secrets) -> Result<()> {
        for Leg { history, .. } in &answer.journey.legs {
            let (diagnosed, mut revealer) = (self.diagnosed(&history.state)?, secrets.revealer(history)?);
            for entry in answer.entries.iter_mut().filter(|entry| entry.history.state.row == history.state.row) {
                let Traced::Write(write) = &mut entry.content else { continue };
                let causes = diagnosed.causes(&history.versions[write.at])?;
                for ExplainedChange { change, explanation, came_from } in &mut write.changes {
                    *explanation = causes.of(&change.address, &change.edit);
                    *came_from = self.links.came_from(history, write.at, &change.address, &change.edit)?;
                    if let Some(revealer) = &mut revealer {
                        revealer.reveal_change(
                            change,
                            write.moved_from.as_ref(),
                            history.previous(write.at),
                            write.at,
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Adds one state's changes and events, in its own order.
fn read_leg(question: &TraceQuestion, leg: usize, answer: &mut TraceAnswer) -> Result<()> {
    let (Leg { history, stays }, period) = (&answer.journey.legs[leg], question.period);
    let shown = ShownChanges { from: first_within_limit(question, history, stays)?, with_noise: question.with_noise };
    let (mut traced, stays) = history.trace_from(stays.clone(), &question.attribute, true, shown)?;
    traced.retain(|entry| period.contains(history.versions[entry.at].time));
    answer.hidden_noise += traced.iter().filter(|entry| entry.change.edit.noise && !question.with_noise).count();
    answer.tally.versions += history.versions.iter().filter(|version| period.contains(version.time)).count();
    let mut events =
        history.events(&stays, &question.attribute)?.into_iter().filter(|event| period.contains(event.time)).peekable();

    let is_spelled_out = question.depth == Depth::Full || !question.attribute.is_empty() || answer.is_one_resource;
    let mut order = Time(i64::MIN);
    let mut add = |time: Time, content| {
        order = order.max(time);
        answer.entries.push(TraceEntry { history: history.clone(), order, content });
    };
    for group in traced.chunk_by(|a, b| (a.at, &a.change.address) == (b.at, &b.change.address)) {
        let (at, stored) = (group[0].at, Vec::from_iter(group.iter().map(|entry| entry.change.clone())));
        let spelled = is_spelled_out.then_some(&question.attribute);
        let changes = unfolded(history, &stored, history.previous(at), at, spelled, question.with_noise)?;
        let Some(first) = changes.first() else { continue };
        while let Some(event) = events.next_if(|event| event.base < Some(at)) {
            add(event.time, Traced::Event(Box::new(event)));
        }
        let transfer = transfer_at(&answer.journey, history, at, &first.address, &question.attribute)?;
        let unexplained = |change| ExplainedChange { change, explanation: Explanation::UNKNOWN, came_from: Vec::new() };
        let moved_from = stored.into_iter().find_map(|change| change.moved_from);
        let write = InstanceWrite { at, changes: changes.into_iter().map(unexplained).collect(), moved_from, transfer };
        add(history.versions[at].time, Traced::Write(write));
    }
    events.for_each(|event| add(event.time, Traced::Event(Box::new(event))));
    Ok(())
}

/// The limit leaves out every change before this version, so their values need not be read.
fn first_within_limit(question: &TraceQuestion, history: &History, stays: &[Stay]) -> Result<Position> {
    let Some(limit) = question.limit else { return Ok(Position::FIRST) };
    let none = ShownChanges { from: Position(history.versions.len()), with_noise: false };
    let (mut traced, _) = history.trace_from(stays.to_vec(), &question.attribute, question.with_noise, none)?;
    traced.retain(|entry| {
        !entry.change.edit.path.is_empty() && question.period.contains(history.versions[entry.at].time)
    });
    traced.dedup_by_key(|entry| entry.at);
    Ok(traced.iter().nth_back(limit).map_or(Position::FIRST, |entry| entry.at))
}

/// If the address came from another state in the version at `at`, or left for one.
fn transfer_at(
    journey: &Journey,
    history: &History,
    at: Position,
    address: &Address,
    attribute: &Path,
) -> Result<Option<Transfer>> {
    let here = (history.state.row, at, address);
    for handover in &journey.handovers {
        let Handover { from, to } = handover;
        let (old, new) = (&from.possession.last.address, &to.possession.first.address);
        let transfer = |is_arrival, other: &Holding, other_address: &Address| Transfer {
            is_arrival,
            other_state: other.history.unique_name().to_owned(),
            other_address: (old != new).then(|| other_address.clone()),
            differences: Vec::new(),
        };
        if here == (from.history.state.row, handover.left_in(), old) {
            return Ok(Some(transfer(false, to, new)));
        }
        if here == (to.history.state.row, to.possession.from, new) {
            let edits = handover.differences()?.into_iter().filter_map(|edit| edit.narrowed(attribute));
            return Ok(Some(Transfer {
                differences: edits.filter(|edit| !edit.noise).collect(),
                ..transfer(true, from, old)
            }));
        }
    }
    Ok(None)
}

/// Both states of a handover find the object's CloudTrail calls. Each call is kept in the state that had the object then.
fn drop_repeated_calls(entries: &mut Vec<TraceEntry>, handover: &Handover) {
    let call_in = |entry: &TraceEntry, holding: &Holding| {
        let event = entry.event().filter(|event| event.kind() == EventKind::CloudTrail)?;
        let addresses = [&holding.possession.first.address, &holding.possession.last.address];
        let is_own = entry.history.state.row == holding.history.state.row && addresses.contains(&&event.address);
        is_own.then(|| (event.source.clone(), event.time))
    };
    let calls_in = |holding| entries.iter().filter_map(|entry| call_in(entry, holding)).collect::<BTreeSet<_>>();
    let (old, new) = (calls_in(&handover.from), calls_in(&handover.to));
    let arrived = handover.to.arrived();
    entries.retain(|entry| {
        if let Some(call) = call_in(entry, &handover.from) {
            return call.1 < arrived || !new.contains(&call);
        }
        call_in(entry, &handover.to).is_none_or(|call| call.1 >= arrived || !old.contains(&call))
    });
}

/// The evidence that led up to a change which the limit leaves out goes with it.
fn keep_newest(entries: &mut Vec<TraceEntry>, limit: Option<usize>) -> Option<Cut> {
    let mut writes: Vec<usize> = (0..entries.len()).filter(|index| entries[*index].write().is_some()).collect();
    let cut = Cut::keep_newest(&mut writes, limit)?;
    let first = writes.first().copied().unwrap_or(entries.len());
    let lead = entries.get(first).and_then(|entry| Some((entry.history.state.row, entry.write()?.at.previous())));
    let mut older: Vec<TraceEntry> = entries.drain(..first).collect();
    older.retain(|entry| {
        lead.is_some_and(|(state, base)| {
            entry.history.state.row == state && entry.event().is_some_and(|event| event.base >= base)
        })
    });
    entries.splice(..0, older);
    Some(cut)
}

impl<'a> TraceTally<'a> {
    fn add(&mut self, entry: &TraceEntry<'a>) {
        let write = match &entry.content {
            Traced::Write(write) => write,
            Traced::Event(event) => {
                self.callers.extend(event.outside_call().map(|call| (call.id.clone(), call.actor.clone())));
                self.unknown_in.extend(event.unknown.then(|| event.source.clone()));
                return;
            }
        };
        self.has_writes = true;
        let mut changes = write.changes.iter().map(|explained| &explained.change).filter(|_| write.transfer.is_none());
        let is_changed = write.transfer.as_ref().is_some_and(|transfer| !transfer.differences.is_empty())
            || changes
                .clone()
                .any(|change| matches!(change.action, Action::Update | Action::Replace) && !change.edit.noise);
        let is_removed = changes.any(|change| change.action == Action::Delete && change.address.deposed().is_none());
        let is_its_own = |id: &ShortId| (id.history.state.row, id.at) == (entry.history.state.row, write.at);
        for (ids, belongs) in [(&mut self.changed_in, is_changed), (&mut self.removed_in, is_removed)] {
            if belongs && !ids.last().is_some_and(is_its_own) {
                ids.push(ShortId { history: entry.history.clone(), at: write.at });
            }
        }
    }
}
