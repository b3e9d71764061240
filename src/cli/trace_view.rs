//! The changes and events of a trace, in one order across states, and how a terminal shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::screen::{BOLD, CYAN, DIM, PLAIN, RED, Screen};
use crate::diff::{Action, Change};
use crate::evidence::Agent;
use crate::history::{EventKind, History, TraceEvent, Upstream};
use crate::report::short;
use crate::terraform::Address;
use crate::text::{count, shorten, some_of};
use crate::time::Time;

/// One instance's changes in one version.
pub struct Step {
    pub at: usize,
    pub changes: Vec<Change>,
    pub moved_from: Option<Address>,
    /// For each of the changes.
    pub came_from: Vec<Vec<Upstream>>,
    /// Shown in place of the changes, which are a creation or a deletion only to this one state.
    pub handover: Option<Moved>,
}

pub struct Moved {
    pub sentence: String,
    pub differences: Vec<Change>,
}

pub enum Happening {
    Step(Step),
    Event(TraceEvent),
}

pub struct Entry<'a> {
    pub history: Rc<History<'a>>,
    /// Never falls within a state, so that sorting by it keeps the bucket's order.
    pub order: Time,
    pub happening: Happening,
}

impl Entry<'_> {
    pub fn step(&self) -> Option<&Step> {
        match &self.happening {
            Happening::Step(step) => Some(step),
            Happening::Event(_) => None,
        }
    }

    pub fn event(&self) -> Option<&TraceEvent> {
        match &self.happening {
            Happening::Event(event) => Some(event),
            Happening::Step(_) => None,
        }
    }
}

impl Step {
    fn address(&self) -> &Address {
        &self.changes[0].address
    }

    fn shown_changes(&self) -> &[Change] {
        self.handover.as_ref().map_or(&self.changes, |moved| &moved.differences)
    }
}

#[derive(Clone, Copy)]
pub struct Headings {
    pub states: bool,
    pub addresses: bool,
}

impl Screen {
    pub fn trace(&mut self, entries: &[Entry], headings: Headings) {
        for of_state in entries.chunk_by(|a, b| a.history.state.row == b.history.state.row) {
            let history = &of_state[0].history;
            if headings.states {
                self.gap();
                self.line(2, &[(BOLD, history.unique_name())]);
            }
            let mut shown_version = None;
            for entry in of_state {
                match &entry.happening {
                    Happening::Event(event) => self.event(event, headings.addresses),
                    Happening::Step(step) => {
                        if shown_version.replace(step.at) != Some(step.at) {
                            self.version("", history, step.at);
                        }
                        self.step(history, step, headings.addresses);
                    }
                }
            }
        }
    }

    fn step(&mut self, history: &History, step: &Step, with_address: bool) {
        if let Some(moved) = &step.handover {
            self.line(4, &[(PLAIN, "  "), (BOLD, step.address().as_str()), (PLAIN, " "), (CYAN, &moved.sentence)]);
            if !moved.differences.is_empty() {
                self.instance_changes(history.differ(), &moved.differences, 6, false);
            }
            return;
        }
        self.instance_changes(history.differ(), &step.changes, 2, with_address);
        let attributes = step.changes.iter().map(|change| &change.edit.path);
        self.came_from(6, attributes.zip(step.came_from.iter().map(Vec::as_slice)));
    }

    pub fn event(&mut self, event: &TraceEvent, with_address: bool) {
        let value = |value: &Option<_>| value.as_ref().map(|value| short(value, self.value_limit()));
        let values = match (value(&event.before), value(&event.after)) {
            _ if event.unknown => "(known after apply)".into(),
            (None, Some(after)) => after,
            (before, after) => format!("{} -> {}", before.unwrap_or("unset".into()), after.unwrap_or("unset".into())),
        };
        let is_call = event.kind == EventKind::CloudTrail;
        let mut parts = Vec::new();
        if with_address {
            parts.push(format!("{},", event.address));
        }
        match &event.call {
            // Several people and jobs may run Terraform with the same credentials.
            Some(call) if call.agent == Agent::Terraform => parts.push(format!("credentials of {}:", call.caller())),
            Some(call) => parts.push(format!("{}:", call.caller())),
            None => {}
        }
        if event.attribute.is_none() || is_call {
            parts.push(shorten(&event.note, 3 * self.value_limit()).into_owned());
        }
        if let Some(path) = &event.attribute {
            parts.push(if is_call { format!("({path}: {values})") } else { format!("{path}: {values}") });
        }
        let style = if event.kind == EventKind::Errored { RED } else { CYAN };
        let (label, time) = (format!("    {:<11}", event.kind), self.time(event.time) + "  ");
        self.line(
            15,
            &[(style, &label), (DIM, &time), (PLAIN, &parts.join(" ")), (DIM, &format!("  [{}]", event.source))],
        );
    }
}

/// Within one second, an apply makes its calls before its log says how the step ended. `events` has each second's calls
/// last, as the released JSON does.
pub fn put_calls_before_outcomes(events: &mut [TraceEvent]) {
    let second_of = |event: &TraceEvent| (event.base, event.time.whole_seconds());
    let is_outcome = |event: &TraceEvent| matches!(event.kind, EventKind::Applied | EventKind::Errored);
    for of_second in events.chunk_by_mut(|a, b| second_of(a) == second_of(b)) {
        let calls = of_second.iter().filter(|event| event.kind == EventKind::CloudTrail).count();
        if let Some(first) = of_second.iter().position(is_outcome) {
            of_second[first..].rotate_right(calls);
        }
    }
}

/// What happened in all, in a period that has this many versions.
pub fn summary(entries: &[Entry], versions: usize) -> String {
    let versions_with = |is_wanted: &dyn Fn(&Change) -> bool| {
        let mut ids = Vec::new();
        for entry in entries {
            if let Some(step) = entry.step().filter(|step| step.shown_changes().iter().any(is_wanted)) {
                ids.push(entry.history.short_id(step.at));
            }
        }
        ids.dedup();
        ids
    };
    let changed =
        versions_with(&|change| matches!(change.action, Action::Update | Action::Replace) && !change.edit.noise);
    let removed = versions_with(&|change| change.action == Action::Delete && change.address.deposed().is_none());
    let mut unknown: Vec<_> =
        entries.iter().filter_map(Entry::event).filter(|event| event.unknown).map(|event| &event.source).collect();
    unknown.dedup();

    let times = |number| if number == 1 { "once".into() } else { count(number, "time") };
    let span = count(versions, "version");
    let mut sentences = Vec::new();
    if !unknown.is_empty() {
        sentences.push(format!("Planned as \"known after apply\" {}.", times(unknown.len())));
    }
    if !changed.is_empty() {
        sentences.push(format!("Changed {} in {span}: in {}.", times(changed.len()), some_of(&changed, 5)));
    } else if entries.iter().all(|entry| entry.step().is_none()) {
        sentences.push("The state has no change in that period.".into());
    } else if removed.is_empty() {
        sentences.push(format!("No value changed in the state, in {span}."));
    }
    if !removed.is_empty() {
        sentences.push(format!("Removed from the state in {}.", some_of(&removed, 5)));
    }
    let outside = entries.iter().filter_map(Entry::event).filter_map(TraceEvent::outside_call);
    let callers: BTreeMap<&str, &str> = outside.map(|call| (call.id.as_str(), call.actor.as_str())).collect();
    if !callers.is_empty() {
        let names = some_of(callers.values().collect::<BTreeSet<_>>(), 5);
        sentences.push(format!("CloudTrail shows {} outside Terraform, by {names}.", count(callers.len(), "call")));
    }
    sentences.join(" ")
}
