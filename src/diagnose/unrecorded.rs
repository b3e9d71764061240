//! Changes to real resources that no version shows when they happen.
//!
//! There is one for each CloudTrail call from outside the state's runs that changed a value, one for each finding that no such
//! call explains, and one for what any other apply changed with no change in the state. An `[[ignore]]` rule silences a finding
//! and not the change behind it.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::finding::{Difference, Finding, Tellers};
use super::moment::Label;
use super::run_record::RunRecord;
use super::statement::{Kind, Statement};
use crate::correlate::{Run, RunIndex};
use crate::diff::Action;
use crate::evidence::{Call, Event, Provenance, StepResult, Verb};
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::{Address, Path, Value, stored};
use crate::text::named_enum;
use crate::time::{Time, Window};
use crate::timeline::{Cause, Chronicle, Confidence, Divergence, Doubt, Fact, FactKind, Told, Unit, confidence};

named_enum!(UnrecordedKind {
    OutOfBand = "out-of-band",
    Unpersisted = "unpersisted",
    PerpetualDiff = "perpetual-diff",
    Applied = "applied",
});

#[derive(Clone, Serialize, Deserialize)]
pub struct Unrecorded {
    pub kind: UnrecordedKind,
    pub when: Window,
    pub confidence: Confidence,
    pub actor: Option<String>,
    /// Whether the evidence only suggests that the actor did it.
    pub is_actor_inferred: bool,
    pub principal: Option<String>,
    pub provenance: Provenance,
    pub call: Option<Call>,
    pub finding_id: Option<String>,
    /// A later version that took the new value.
    pub recorded_in: Option<Position>,
    /// In address order.
    pub alterations: Vec<Alteration>,
}

/// What it did to one attribute, or to a resource as a whole. Each field is `None` if it is not known.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Alteration {
    pub address: Option<Address>,
    pub attribute: Option<Path>,
    /// The attribute is a set, and the values are one entry of it.
    pub is_entry: bool,
    pub action: Option<Action>,
    /// Null is a value: the attribute was not set, or the set lacked the block.
    #[serde(with = "stored::optional")]
    pub before: Option<Value>,
    #[serde(with = "stored::optional")]
    pub after: Option<Value>,
}

impl Alteration {
    fn of_unit(address: &Address, unit: &Unit, before: Option<Value>, after: Option<Value>) -> Self {
        let address = Some(address.clone());
        let Some(path) = unit.path() else {
            let action = if after == Some(Value::Null) { Action::Delete } else { Action::Create };
            return Self { address, action: Some(action), ..Self::default() };
        };
        Self {
            address,
            attribute: Some(path.clone()),
            is_entry: unit.set().is_some(),
            action: Some(Action::Update),
            before,
            after,
        }
    }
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
        self.alterations.iter().any(|alteration| alteration.action.is_some_and(Action::ends_an_object))
    }

    /// Drops what it did to other resources. Returns whether anything is left.
    pub fn narrow(&mut self, is_wanted: impl Fn(&Address) -> bool) -> bool {
        self.alterations.retain(|alteration| alteration.address.as_ref().is_none_or(&is_wanted));
        !self.alterations.is_empty()
    }
}

/// Oldest first.
pub(super) fn unrecorded_changes(case: &Case, runs: &[RunRecord], told: &Tellers) -> Vec<Unrecorded> {
    let mut changes: Vec<Unrecorded> = runs.iter().filter_map(|run| of_apply(case, run, told)).collect();
    changes.extend(of_calls(case, told));
    changes.extend(told.findings.iter().filter_map(of_finding));
    changes.order_by_key(Unrecorded::time);
    changes
}

/// One call's change to one unit.
struct Turn<'a> {
    call: &'a Event,
    alteration: Alteration,
    confidence: Confidence,
    /// The call hides its value, and is only the best explanation of what a refresh read.
    is_inferred: bool,
    recorded_in: Option<Position>,
    finding_id: Option<String>,
    /// It only put a value back.
    is_repair: bool,
}

/// A finding can stand for thousands of calls, and a call that puts a value back is no finding at all. So these come from the
/// timelines: a call changed a value if it opened a divergence or ended one. A call that did both, as the second of two in a
/// row does, changed the value from what the first had made it.
fn of_calls(case: &Case, told: &Tellers) -> Vec<Unrecorded> {
    let mut by_event = BTreeMap::<&str, Vec<Turn>>::new();
    for chronicle in case.timelines.chronicles() {
        for of_unit in chronicle.divergences.chunk_by(|a, b| a.unit == b.unit) {
            for turn in turns(chronicle, of_unit, told) {
                by_event.entry(&turn.call.id).or_default().push(turn);
            }
        }
    }
    by_event.into_values().filter_map(of_call).collect()
}

/// `divergences` are those of one unit, in order.
fn turns<'a>(chronicle: &Chronicle, divergences: &'a [Divergence], told: &Tellers) -> Vec<Turn<'a>> {
    // A fact is known by where it is in memory.
    let mut ended = HashMap::<*const Fact, &Divergence>::default();
    for found in divergences.iter().filter(|found| !found.is_overtaken) {
        ended.extend(found.ended_by.as_ref().map(|end| (Rc::as_ptr(end), found)));
    }
    let mut turns = Vec::new();
    for found in divergences.iter().filter(|found| found.cause == Cause::Outside) {
        let Some((fact, call)) = found.call.as_ref().zip(found.event()) else { continue };
        let earlier = ended.remove(&Rc::as_ptr(&found.opened_by));
        let before = earlier.map_or(Some(found.state_value.clone()), |earlier| earlier.real_value.clone());
        turns.push(Turn {
            call,
            alteration: Alteration::of_unit(chronicle.address_for(fact), &found.unit, before, found.real_value.clone()),
            confidence: confidence(found),
            is_inferred: found.doubt == Some(Doubt::NoValue),
            recorded_in: found.recorded_in,
            finding_id: told.id_of(found),
            is_repair: false,
        });
    }
    let mut put_back: Vec<&Divergence> = ended.into_values().collect();
    put_back.order_by_key(|found| found.number);
    for found in put_back {
        let Some(fact) = found.ended_by.as_ref().filter(|end| end.kind == FactKind::Set) else { continue };
        let Some(call) = fact.call() else { continue };
        let after = if let Told::Value(value) = &fact.value { Some(value.clone()) } else { None };
        let most = if fact.doubt.is_some() { Confidence::Possible } else { Confidence::Likely };
        turns.push(Turn {
            call,
            alteration: Alteration::of_unit(chronicle.address_for(fact), &found.unit, found.real_value.clone(), after),
            confidence: most.min(confidence(found)),
            is_inferred: false,
            recorded_in: None,
            finding_id: told.id_of(found),
            is_repair: true,
        });
    }
    turns
}

/// `turns` are those of one call. Its unproven turns are left out if it has any that are proven.
fn of_call(mut turns: Vec<Turn>) -> Option<Unrecorded> {
    let confidence = turns.iter().map(|turn| turn.confidence).max()?;
    turns.retain(|turn| turn.confidence >= confidence.min(Confidence::Likely));
    turns.order_by(|a, b| {
        (&a.alteration.address, &a.alteration.attribute).cmp(&(&b.alteration.address, &b.alteration.attribute))
    });
    let call = turns[0].call;
    let told = turns.iter().filter(|turn| turn.finding_id.is_some()).min_by_key(|turn| turn.is_repair);
    Some(Unrecorded {
        kind: UnrecordedKind::OutOfBand,
        when: Window::at(call.time),
        confidence,
        actor: Some(call.actor.clone()),
        is_actor_inferred: confidence == Confidence::Possible || turns.iter().all(|turn| turn.is_inferred),
        principal: Some(call.principal.clone()),
        provenance: Provenance::default(),
        call: Some(Call::from(call)),
        finding_id: told.and_then(|turn| turn.finding_id.clone()),
        recorded_in: turns.iter().filter_map(|turn| turn.recorded_in).min(),
        alterations: turns.into_iter().map(|turn| turn.alteration).collect(),
    })
}

/// Drift that a refresh read, and what a run did that the state did not record. Drift with a caller is listed call by call.
fn of_finding(finding: &Finding) -> Option<Unrecorded> {
    let kind = match finding.kind {
        Kind::OutOfBand if finding.caused_by.is_none() => UnrecordedKind::OutOfBand,
        Kind::Unpersisted => UnrecordedKind::Unpersisted,
        Kind::PerpetualDiff if finding.has_moment(Label::Applied) => UnrecordedKind::PerpetualDiff,
        _ => return None,
    };
    let recording = finding.evidence.iter().find(|moment| moment.label == Label::Recorded);
    Some(Unrecorded {
        kind,
        when: finding.began,
        confidence: finding.confidence,
        actor: finding.caused_by.clone(),
        is_actor_inferred: finding.confidence == Confidence::Possible,
        principal: finding.caused_by_principal.clone(),
        provenance: finding.provenance.clone(),
        call: None,
        finding_id: Some(finding.id.clone()),
        recorded_in: recording.and_then(|moment| moment.version.as_ref()).map(|version| version.at),
        alterations: alterations_in(finding),
    })
}

fn alterations_in(finding: &Finding) -> Vec<Alteration> {
    let (mut alterations, mut seen) = (Vec::new(), HashSet::default());
    for Difference { addresses, unit, state_value, real_value, .. } in &finding.differences {
        if seen.insert((&addresses[0], unit)) {
            alterations.push(Alteration::of_unit(&addresses[0], unit, Some(state_value.clone()), real_value.clone()));
        }
    }
    let told: HashSet<&Address> = seen.into_iter().map(|(address, _)| address).collect();
    for address in finding.addresses.iter().filter(|address| !told.contains(address)) {
        let is_creation = |statement: &Statement| match statement {
            Statement::StateUnsaved { created, .. } => created.iter().any(|loss| loss.address == *address),
            other => matches!(other, Statement::HalfCreated | Statement::CreatedByCall { .. }),
        };
        let action = match finding.kind {
            Kind::Unpersisted => finding.summary.iter().any(is_creation).then_some(Action::Create),
            _ => Some(Action::Update),
        };
        let whole = Alteration { address: Some(address.clone()), action, ..Alteration::default() };
        let (before, after) = (finding.state_value.clone(), finding.real_value.clone());
        alterations.push(Alteration { attribute: finding.attribute.clone(), before, after, ..whole.clone() });
        alterations.extend(
            finding.side_effects.iter().map(|path| Alteration { attribute: Some(path.clone()), ..whole.clone() }),
        );
    }
    if alterations.is_empty() {
        alterations.push(Alteration::default());
    }
    alterations.order_by(|a, b| a.address.cmp(&b.address));
    alterations
}

/// What an apply changed with no change in the state, as one that undoes drift does.
fn of_apply(case: &Case, record: &RunRecord, told: &Tellers) -> Option<Unrecorded> {
    let (mut alterations, mut finding_id) = (Vec::new(), None);
    let (index, when) = (RunIndex(record.number), Window::between(record.started, record.ended));
    for address in &record.unrecorded {
        let is_about_it = |finding: &&Finding| {
            let lasted = Window { earliest: finding.began.earliest, latest: finding.ended.latest };
            lasted.overlaps(record.started, record.ended) && finding.addresses.contains(address)
        };
        let mut related = told.findings.iter().filter(is_about_it);
        // Those findings have entries of their own.
        if related.clone().any(|finding| matches!(finding.kind, Kind::Unpersisted | Kind::PerpetualDiff)) {
            continue;
        }
        finding_id = finding_id.or(related.next().map(|finding| finding.id.clone()));
        let mut values = restored(case, index, address);
        if values.is_empty() {
            let action = action_on(&case.runs[index], address);
            values.push(Alteration { action, address: Some(address.clone()), ..Alteration::default() });
        }
        alterations.append(&mut values);
    }
    (!alterations.is_empty()).then(|| Unrecorded {
        kind: UnrecordedKind::Applied,
        when,
        confidence: Confidence::Confirmed,
        actor: record.actor.clone(),
        is_actor_inferred: false,
        principal: None,
        provenance: record.provenance.clone(),
        call: None,
        finding_id,
        recorded_in: None,
        alterations,
    })
}

/// The attributes that the run took from their real values back to those in the state.
fn restored(case: &Case, run: RunIndex, address: &Address) -> Vec<Alteration> {
    let chronicle = case.runs[run].base.and_then(|base| case.timelines.chronicle_of(address, base));
    let mut alterations = Vec::new();
    for found in chronicle.iter().flat_map(|chronicle| &chronicle.divergences) {
        let is_ended = found.ended_by.as_ref().is_some_and(|end| end.slot.run == run && end.step().is_some());
        let state_has_its_value = found.recorded_in.is_none() || found.cause == Cause::FailedApply;
        if is_ended && state_has_its_value && found.unit != Unit::Existence {
            alterations.push(Alteration::of_unit(
                address,
                &found.unit,
                found.real_value.clone(),
                Some(found.state_value.clone()),
            ));
        }
    }
    alterations
}

fn action_on(run: &Run, address: &Address) -> Option<Action> {
    let steps = run.log()?.steps.iter().filter(|step| step.result == StepResult::Done);
    let own = steps.filter(|step| step.address.with_deposed(None) == *address);
    match own.map(|step| step.verb).collect::<Vec<_>>()[..] {
        [Verb::Create] => Some(Action::Create),
        [Verb::Update] => Some(Action::Update),
        [Verb::Delete] => Some(Action::Delete),
        [Verb::Replace] | [Verb::Create, Verb::Delete] | [Verb::Delete, Verb::Create] => Some(Action::Replace),
        _ => None,
    }
}
