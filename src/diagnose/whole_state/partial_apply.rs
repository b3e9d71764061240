//! `partial-apply`: a run ended with an object tainted or deposed.
//!
//! `terraform taint` is innocent, and so is an object that is in that condition only in the middle of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::correlate::VersionChange;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Severity};
use crate::diagnose::moment::{Label, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Proof, Statement, Together};
use crate::diff::Action;
use crate::evidence::StepResult;
use crate::store::{Position, Span};
use crate::terraform::{Address, Operation};
use crate::time::Window;
use crate::timeline::{About, Confidence, Fact, FactKind, Fate};
use crate::tolerances::USUAL_RUN;

pub fn detect(case: &Case, overwrites: &BTreeSet<Position>) -> Vec<Finding> {
    let (mut by_run, mut told) = (BTreeMap::<(Position, Action), Vec<Finding>>::new(), Vec::<(Address, Span)>::new());
    let changes = case.all_changes().flat_map(|(_, changes)| changes);
    for mark in changes.filter(|changed| matches!(changed.change.action, Action::Taint | Action::Depose)) {
        let (address, run) = (mark.change.address.with_deposed(None), case.runs.writer_of(mark.at));
        let last = run.after().unwrap_or(mark.at);
        let end = cleared(case, &mark.change.address, mark.at);
        let is_told = overwrites.contains(&mark.at)
            || told.iter().any(|(other, span)| *other == address && span.contains(mark.at));
        let has_succeeded = run.whole_log().is_some() && !run.has_failed();
        let outlasts_run = end.is_none_or(|end| end > last);
        if outlasts_run && !is_told && !has_succeeded && !is_by_hand(case, mark) {
            by_run.entry((last, mark.change.action)).or_default().push(describe(case, mark, &address, last, end));
            told.push((address, Span { from: mark.at, until: end }));
        }
    }
    by_run.into_values().map(|findings| case.join(findings, Together::Run)).collect()
}

/// With no lock to say so, a taint that is the only change to an object is taken for `terraform taint`.
fn is_by_hand(case: &Case, mark: &VersionChange) -> bool {
    let changes = case.changes_in(&mark.change.address, Span { from: mark.at, until: Some(mark.at.next()) });
    let is_new_object = changes.len() > 1 || mark.at == Position::FIRST;
    let is_no_apply =
        case.runs.writer_of(mark.at).operation().map_or(!is_new_object, |operation| *operation != Operation::Apply);
    mark.change.action == Action::Taint && is_no_apply
}

/// The first version after `after` without the deposed or tainted object.
fn cleared(case: &Case, address: &Address, after: Position) -> Option<Position> {
    let is_clear = |at: &Position| {
        (case.recorded.instance)(address, *at).is_none_or(|held| !held.tainted && address.deposed().is_none())
    };
    let by_change =
        case.changes_in(address, Span::onwards(after.next())).iter().map(|changed| changed.at).find(is_clear);
    if let Some(moved) = case.next_move(address, after).filter(|moved| by_change.is_none_or(|end| moved.at < end)) {
        return cleared(case, &moved.change.address, moved.at);
    }
    let mut after_gaps = case.recorded.positions().skip(after.next().0).filter(|at| case.versions[*at].after_gap);
    by_change.into_iter().chain(after_gaps.find(is_clear)).min()
}

/// The step that failed in the run that wrote `last` or, failing that, the run's last call if it was refused.
fn failure<'a>(case: &Case<'a>, address: &Address, last: Position) -> Option<&'a Rc<Fact>> {
    let facts = &case.timelines.chronicle_of(address, last)?.facts;
    let is_attempt = |fact: &&Rc<Fact>| {
        fact.slot.run == case.runs.index_of(last)
            && fact.about == About::Resource
            && matches!(fact.kind, FactKind::Tried(_))
    };
    let failed_step =
        facts.iter().filter(is_attempt).find(|fact| fact.step().is_some_and(|step| step.result == StepResult::Errored));
    let last_call = facts.iter().filter(is_attempt).rfind(|fact| fact.call().is_some());
    failed_step.or(last_call.filter(|call| call.kind == FactKind::Tried(Fate::Refused)))
}

/// With no lock or log to say where a run ends, this may be a version from the middle of one.
fn may_be_midway(case: &Case, last: Position, end: Option<Position>) -> bool {
    let run = case.runs.writer_of(last);
    match (&run.lock, case.recorded.after(last)) {
        _ if run.may_be_under_way => true,
        (Some(lock), next) => lock.released.is_none() && next.is_none(),
        (None, Some(next)) => {
            run.log.is_none() && end == Some(last.next()) && next.time - case.versions[last].time < USUAL_RUN
        }
        (None, None) => false,
    }
}

fn describe(case: &Case, mark: &VersionChange, address: &Address, last: Position, end: Option<Position>) -> Finding {
    let (run, failure) = (case.runs.writer_of(last), failure(case, address, last));
    let is_inherited =
        case.recorded.is_edge(mark.at) && case.author(mark.at).is_none() && mark.change.action == Action::Taint;
    let confidence = if failure.is_some() {
        Confidence::Confirmed
    } else if is_inherited || may_be_midway(case, last, end) {
        Confidence::Possible
    } else {
        Confidence::Likely
    };
    let mut finding = case.finding(Kind::PartialApply, Severity::Medium, confidence, last);
    case.about_resource(&mut finding, address);
    finding.last_good = case.recorded.previous(mark.at).map(|good| case.version(good));
    match failure.map(|fact| (fact, fact.step())) {
        Some((fact, Some(step))) => {
            finding.tell(case.at_fact(Label::Failed, fact, Note::Step(step.verb, Progress::Failed)))
        }
        Some((call, None)) => finding.tell(case.at_call(Label::Rejected, call)),
        None => {}
    }
    let key = mark.change.address.deposed();
    finding.tell(case.at_write(Label::Left, last, key.map_or(Note::Tainted, |key| Note::Deposed(key.to_owned()))));
    match end {
        Some(end) => case.resolve(&mut finding, end, Note::Cleared),
        None => finding.advice.push(Advice::NextApplyClears { is_deposed: key.is_some() }),
    }
    if confidence < Confidence::Confirmed {
        finding.advice.push(Advice::AddLog);
    }
    finding.say(Statement::Unfinished { is_deposed: key.is_some() });
    finding.would_settle = Some(if address.kind().starts_with("aws") {
        case.calls_about(address, last, Window::between(run.started, run.ended))
    } else {
        // No refresh can tell how a run ended, but a plan says whether the object is still to be replaced.
        Proof::PlanOf(address.clone())
    });
    finding.next = Some(NextQuestion::Trace(address.clone(), None));
    finding
}
