//! `stale-reference`: a state holds the id or ARN of an object that another state's run destroyed or replaced.
//!
//! Each value that looks like a reference is followed to the objects that have had it. It is dead if none has it now. States
//! are applied one after the other, so a reference that is mended soon is nothing, and one that has only just died is possible.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::Result;

use crate::correlate::VersionChange;
use crate::diagnose::case::Case;
use crate::diagnose::finding::Severity;
use crate::diagnose::ids::finding_id;
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::outline::about_attributes;
use crate::diagnose::references::{borrows_name, is_live_reference, outlives_its_resource};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Statement};
use crate::diagnose::{Finding, Moment};
use crate::diff::Action;
use crate::evidence::{StepResult, Verb};
use crate::history::{Catalogue, History};
use crate::store::{Owner, Position, Store, StoredPiece};
use crate::terraform::{Address, Instance, Operation, Path, Value, is_reference};
use crate::time::Window;
use crate::timeline::Confidence;
use crate::tolerances::TIME_TO_FOLLOW_A_REPLACEMENT;

/// A resource of this state that held a name, until this version if it no longer does.
struct Use<'a> {
    address: &'a Address,
    attribute: Path,
    until: Option<Position>,
}

/// The version of another state in which the object with a name went.
struct Death<'a> {
    history: Rc<History<'a>>,
    address: Address,
    at: Position,
    was_replaced: bool,
}

pub fn detect(case: &Case) -> Result<Vec<Finding>> {
    let (store, mut findings) = (case.history.store, Vec::new());
    let catalogue = Catalogue::new(store);
    for (name, uses) in uses(case) {
        let owners = store.owners_of_name(&name)?;
        if owners.iter().any(|owner| owner.state == case.history.state.row) {
            continue;
        }
        let holder = holder_of(store, &owners, &name)?;
        case.history.reliance.borrow_mut().note_reference(&name, holder);
        if holder.is_some() {
            continue;
        }
        let Some(death) = last_death(&catalogue, &owners, &name)? else {
            continue;
        };
        let died = death.history.versions[death.at].time;
        let outlasts_it =
            |own: &Use| own.until.is_none_or(|until| case.versions[until].time - died > TIME_TO_FOLLOW_A_REPLACEMENT);
        let stale: Vec<Use> = uses.into_iter().filter(outlasts_it).collect();
        if !stale.is_empty()
            && let Some(confidence) = proof_of_destruction(&death, &name)?
        {
            findings.push(describe(case, &name, &stale, &death, confidence));
        }
    }
    Ok(findings)
}

/// By name: what the managed resources hold now, and what their changes took away.
fn uses<'a>(case: &Case<'a>) -> BTreeMap<String, Vec<Use<'a>>> {
    let mut uses = BTreeMap::<String, Vec<Use>>::new();
    let Some(now) = case.history.last_readable() else { return uses };
    for (address, changes) in case.all_changes().filter(|(address, _)| address.is_managed()) {
        let mut note = |attribute: &str, value: &Value, kept: &BTreeSet<&str>, until| {
            let is_live = is_live_reference(address, attribute);
            for name in value.scalars().into_iter().filter(|text| is_live && !kept.contains(text) && is_reference(text))
            {
                uses.entry(name.to_owned()).or_default().push(Use {
                    address,
                    attribute: Path::default().key(attribute),
                    until,
                });
            }
        };
        let mut held = vec![(now, None)];
        for VersionChange { at, change } in changes.iter().copied() {
            if change.action == Action::Delete {
                held.extend(case.recorded.previous(*at).map(|before| (before, Some(*at))));
            } else if let (Some(attribute), Some(before)) = (change.edit.path.root(), &change.edit.before) {
                note(attribute, before, &change.edit.after.iter().flat_map(Value::scalars).collect(), Some(*at));
            }
        }
        for (at, until) in held {
            for (attribute, value) in
                (case.recorded.instance)(address, at).iter().flat_map(|own| own.attributes.entries())
            {
                note(attribute, value, &BTreeSet::new(), until);
            }
        }
    }
    uses
}

fn has_name(instance: &Instance, name: &str) -> bool {
    instance.real_id() == Some(name) || instance.arn() == Some(name)
}

/// The body that has the name now.
fn holder_of(store: &Store, owners: &[Owner], name: &str) -> Result<Option<i64>> {
    for body in owners.iter().filter_map(|owner| owner.head) {
        if has_name(&*store.body(body)?, name) {
            return Ok(Some(body));
        }
    }
    Ok(None)
}

fn last_death<'a>(catalogue: &Catalogue<'a>, owners: &[Owner], name: &str) -> Result<Option<Death<'a>>> {
    let mut deaths = Vec::new();
    for Owner { state, object, .. } in owners {
        let history = catalogue.shared_history(*state)?;
        for possession in history.possessions_of(object)? {
            let held = history.as_last_seen(&possession)?;
            let is_its_own_name = held.arn() == Some(name) || (has_name(&held, name) && held.is_unmistakable());
            if let Some(at) = possession.until.filter(|_| is_its_own_name && !borrows_name(&object.address, name)) {
                let was_replaced = history.instance(object, at)?.is_some();
                deaths.push(Death { history: history.clone(), address: object.address.clone(), at, was_replaced });
            }
        }
    }
    Ok(deaths.into_iter().max_by_key(|death| (death.history.versions[death.at].time, death.history.state.url.clone())))
}

/// How sure it is that the object no longer exists. `None` if it only left its state.
fn proof_of_destruction(death: &Death, name: &str) -> Result<Option<Confidence>> {
    let Death { history, address, at, .. } = death;
    let version = &history.versions[*at];
    let follows_on = history.previous(*at).is_some_and(|before| {
        version.shares_lineage(&history.versions[before]) && version.serial_step(&history.versions[before]) > Some(0)
    });
    let is_by_apply = version.writer.operation.as_ref().is_none_or(|operation| *operation == Operation::Apply);
    if !follows_on || !is_by_apply || !version.is_readable() {
        return Ok(None);
    }
    let held = history.instance_at(address, at.previous().unwrap_or_default())?.unwrap_or_default();
    if outlives_its_resource(address, &held) {
        return Ok(None);
    }
    let id = held.real_id().unwrap_or(name);
    let (own, mut verbs) = (address.with_deposed(None), BTreeSet::new());
    history.store.each_piece_of_state(Some(history.state.row), |StoredPiece { piece, .. }| {
        if [address, &own]
            .iter()
            .any(|address| piece.mentions.get(*address).is_some_and(|mention| mention.id.as_str() == Some(id)))
        {
            let done = piece
                .steps
                .iter()
                .filter(|step| step.result == StepResult::Done && step.address.instance_text() == own.as_str());
            verbs.extend(done.map(|step| step.verb));
            verbs.extend(
                piece
                    .planned
                    .iter()
                    .filter(|delta| delta.address == own && delta.verb == Verb::Forget)
                    .map(|delta| delta.verb),
            );
        }
    })?;
    Ok(match (verbs.contains(&Verb::Delete), verbs.contains(&Verb::Forget)) {
        (true, _) => Some(Confidence::Confirmed),
        (_, true) => None,
        _ if death.was_replaced || version.operation_is(Operation::Apply) => Some(Confidence::Likely),
        _ => Some(Confidence::Possible),
    })
}

fn describe(case: &Case, name: &str, uses: &[Use], death: &Death, proof: Confidence) -> Finding {
    let (other, died) = (&death.history, death.history.versions[death.at].time);
    let main = uses.iter().find(|own| own.until.is_none()).unwrap_or(&uses[0]);
    let end = uses.iter().map(|own| own.until).collect::<Option<Vec<_>>>().and_then(|ends| ends.into_iter().max());
    let has_lasted = end.is_some() || case.history.was_ingested_since(died + TIME_TO_FOLLOW_A_REPLACEMENT);
    let confidence = if has_lasted { proof } else { Confidence::Possible };
    let current = case.recorded.current_at(died);
    let mut finding = case.finding(Kind::StaleReference, Severity::High, confidence, current.unwrap_or_default());
    finding.id = finding_id(&[&case.history.state.url, Kind::StaleReference.as_str(), name]);
    about_attributes(&mut finding, main.address, [&main.attribute].into_iter());
    finding.addresses =
        uses.iter().filter(|own| own.until.is_none() == end.is_none()).map(|own| own.address.clone()).collect();
    finding.addresses.dedup();
    (finding.began, finding.last_good, finding.first_bad, finding.recorded_by) = (Window::at(died), None, None, None);
    finding.state_value = Some(name.into());
    finding.blame_nobody();
    (finding.caused_by, finding.provenance) = (other.author(death.at).map(str::to_owned), other.provenance(death.at));
    let (state, address) = (other.state.name().to_owned(), death.address.clone());
    finding.tell(Moment::after(
        Label::Deleted,
        current,
        died,
        Note::DestroyedElsewhere { state: state.clone(), address: address.clone() },
    ));
    finding.say(Statement::HoldsDeadName { name: name.to_owned(), state, address, was_replaced: death.was_replaced });
    match (end, case.history.last_readable()) {
        (Some(end), _) => case.resolve(&mut finding, end, Note::NoLongerHoldsName),
        (None, now) => {
            finding.evidence.extend(now.map(|now| case.at_version(Label::Now, now, Note::HoldsName)));
            finding.advice.push(Advice::PlanAgainstNewId);
        }
    }
    finding.next = Some(NextQuestion::Trace(main.address.clone(), Some(main.attribute.clone())));
    finding
}
