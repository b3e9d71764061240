//! `self-deleted`: a run destroyed, under one address, the very object that it holds under another.
//!
//! Where a cloud knows an object by its name, creating it again only overwrites it. So a rename with no `moved` block, or
//! `create_before_destroy`, can end by deleting what it has just created. It is innocent if the deletion came first.

use crate::diagnose::references::outlives_its_resource;
use std::rc::Rc;

use foldhash::HashMap;

use super::{Accident, is_unexplained_absence};
use crate::calls::may_be_deleted;
use crate::correlate::{Run, RunIndex};
use crate::diagnose::case::Case;
use crate::diagnose::finding::Severity;
use crate::diagnose::moment::{Label, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, NextQuestion, Proof, Statement};
use crate::diagnose::{Difference, Finding, FindingStatus, Managed, Moment};
use crate::diff::Action;
use crate::evidence::{Piece, Step, StepResult, Verb};
use crate::history::are_told_apart;
use crate::store::{Position, StoredPiece};
use crate::terraform::{Address, Value};
use crate::time::Window;
use crate::timeline::{About, Chronicle, Citation, Confidence, Divergence, Fact, FactKind, Fate, Told, Unit};

/// One object that a run destroyed, and the address at which the state still has it.
struct Casualty<'a> {
    run: RunIndex,
    destroyed: Address,
    survivor: Managed,
    /// The log's line, or the call. With neither, only the run's plan shows it.
    moment: Option<Moment>,
    chronicle: Option<&'a Chronicle>,
}

pub fn detect(case: &Case) -> Vec<Accident> {
    let mut accidents = Vec::new();
    for (index, run) in case.runs.iter() {
        let Some((base, after)) = run.base.zip(run.after()) else { continue };
        let casualties = match run.log() {
            Some(log) => by_log(case, index, log, (base, after)),
            None => by_calls_or_plan(case, index, after),
        };
        accidents.extend(casualties.into_iter().filter_map(|casualty| describe(case, casualty, after)));
    }
    accidents
}

fn by_log<'a>(case: &Case<'a>, run: RunIndex, log: &Piece, (base, after): (Position, Position)) -> Vec<Casualty<'a>> {
    let done = |verb: Verb| log.steps.iter().filter(move |step| step.verb == verb && step.result == StepResult::Done);
    let (tracking, mut casualties) = (case.tracking(), Vec::new());
    if done(Verb::Delete).next().is_none() {
        return casualties;
    }
    let creations: HashMap<&Address, &Step> = done(Verb::Create).map(|step| (&step.address, step)).collect();
    // A link, such as a policy's attachment, gets a new id each time.
    let by_import_name: HashMap<String, &Address> = creations
        .keys()
        .filter_map(|address| Some((tracking.managed(address, after)?.import_name()?, *address)))
        .collect();
    for deletion in done(Verb::Delete) {
        let own = deletion.address.with_deposed(None);
        let was_deposed = deletion.address != own && tracking.managed(&deletion.address, base).is_some();
        let Some(old) = tracking.managed(if was_deposed { &deletion.address } else { &own }, base) else { continue };
        let mut places = old.instance.real_id().map(|id| case.owners(id)).unwrap_or_default();
        places.extend(old.import_name().and_then(|name| by_import_name.get(&name).copied()).cloned());
        let survivor_at = |place: &Address| {
            let was_there_first = match creations.get(place) {
                Some(creation) => creation.line < deletion.line,
                None => *place != own || was_deposed,
            };
            let is_current = place.is_managed() && place.deposed().is_none();
            tracking.managed(place, after).filter(|held| is_current && was_there_first && is_the_same(case, &old, held))
        };
        let Some(survivor) = places.iter().find_map(survivor_at) else { continue };
        let source = case.runs[run]
            .log
            .as_ref()
            .map(|stored| Citation { file: stored.file.name.as_str().into(), line: deletion.line }.to_string());
        let time = deletion.time.map_or(case.runs[run].started, |time| time + case.runs[run].skew);
        let moment = Moment {
            source,
            ..Moment::after(Label::Deleted, Some(base), time, Note::DestroyedAs(deletion.address.clone()))
        };
        let chronicle = case.timelines.chronicle_of(&survivor.address, after);
        casualties.push(Casualty {
            run,
            destroyed: deletion.address.clone(),
            survivor,
            moment: Some(moment),
            chronicle,
        });
    }
    casualties
}

/// To the state, such a rename looks like a move.
fn by_calls_or_plan<'a>(case: &Case<'a>, run: RunIndex, after: Position) -> Vec<Casualty<'a>> {
    let mut casualties = Vec::new();
    for moved in case.runs[run].wrote.iter().flat_map(|at| case.changes_at(*at)) {
        let (Some(old), new) = (&moved.change.moved_from, &moved.change.address) else { continue };
        if moved.change.action != Action::Move || new.deposed().is_some() {
            continue;
        }
        let (Some(survivor), Some(chronicle)) =
            (case.tracking().managed(new, after), case.timelines.chronicle_of(new, after))
        else {
            continue;
        };
        let call = last_call_if_deletion(chronicle, run);
        let mut planned = case.runs[case.runs.planner_of(run)].pieces().flat_map(|stored| &stored.piece.planned);
        let was_planned = planned.any(|delta| delta.address == *old && delta.verb == Verb::Delete);
        if call.is_some() || was_planned {
            let moment = call.map(|call| case.at_call(Label::Deleted, call));
            casualties.push(Casualty { run, destroyed: old.clone(), survivor, moment, chronicle: Some(chronicle) });
        }
    }
    casualties
}

/// Calls in one second have no order, so the deletion must be later than all the run's other calls about the object.
fn last_call_if_deletion(chronicle: &Chronicle, run: RunIndex) -> Option<&Rc<Fact>> {
    let is_own_call =
        |fact: &&Rc<Fact>| fact.slot.run == run && fact.call().is_some() && fact.kind == FactKind::Tried(Fate::Worked);
    let mut calls = chronicle.facts.iter().filter(is_own_call);
    let deletion = calls
        .clone()
        .rfind(|fact| fact.about == About::Unit(Unit::Existence) && fact.value == Told::Value(Value::Null))?;
    calls.all(|other| other.time < deletion.time || other.citation() == deletion.citation()).then_some(deletion)
}

fn is_the_same(case: &Case, old: &Managed, held: &Managed) -> bool {
    let is_only_forgotten = outlives_its_resource(&old.address, &old.instance);
    old.is_same(held, case.recorded.differ) && !are_told_apart(&old.instance, &held.instance) && !is_only_forgotten
}

fn describe(case: &Case, casualty: Casualty, after: Position) -> Option<Accident> {
    let Casualty { run, destroyed, survivor: Managed { address, .. }, moment, chronicle } = casualty;
    let next_look = next_refresh(case, run, &address);
    let is_its_absence = |found: &&Divergence| {
        let noticed = found.origin().slot.run;
        is_unexplained_absence(found) && noticed >= run && next_look.is_none_or(|next| noticed <= next)
    };
    let absences: Vec<&Divergence> = chronicle.iter().flat_map(|own| &own.divergences).filter(is_its_absence).collect();
    let reading = absences.iter().find_map(|found| found.readings.first());
    let confidence = match (&moment, reading) {
        // The next refresh found it, or only a plan suggests it.
        (_, None) if next_look.is_some() || moment.is_none() => return None,
        (Some(_), Some(_)) => Confidence::Confirmed,
        (None, Some(_)) => Confidence::Likely,
        // Elsewhere one id can stand for two objects, and some types are destroyed without a call.
        (_, None) if may_be_deleted(address.kind()) => Confidence::Likely,
        (_, None) => Confidence::Possible,
    };
    let mut finding = case.finding(Kind::SelfDeleted, Severity::High, confidence, after);
    case.about_resource(&mut finding, &address);
    finding.blame_run(&case.runs[run]);
    finding.last_good = case.runs[run].base.map(|base| case.version(base));
    let moment = moment.unwrap_or_else(|| {
        case.in_run(Label::Planned, case.runs.planner_of(run), Note::Step(Verb::Delete, Progress::Planned))
    });
    finding.began = Window::at(moment.time);
    finding.say(Statement::DestroyedItsOwn { as_address: destroyed });
    finding.tell(moment);
    if !case.runs[run].wrote.is_empty() {
        finding.tell(case.at_write(Label::Diverged, after, Note::Tracked));
    }
    finding.evidence.extend(reading.map(|reading| case.at_fact(Label::Observed, reading, Note::NotFound)));
    tell_end(case, &mut finding, (run, after), absences.iter().find_map(|found| found.end()));
    add_difference(case, &mut finding, after);
    if finding.status != FindingStatus::Resolved {
        finding.advice.push(Advice::ApplyToRecreate);
        finding.would_settle = Some(Proof::RefreshOf(address.clone()));
    }
    finding.next = Some(NextQuestion::Trace(address, None));
    Some(Accident { finding, explains: absences.iter().map(|found| found.number).collect() })
}

/// The first later run that is known to have looked for the object.
fn next_refresh(case: &Case, after: RunIndex, address: &Address) -> Option<RunIndex> {
    let has_looked = |stored: &Rc<StoredPiece>| {
        let piece = &stored.piece;
        piece.refreshed(address)
            || piece.drift.iter().any(|drift| drift.address == *address)
            || (!piece.drift.is_empty() && piece.mentions.get(address).is_some_and(|mention| mention.unchanged))
    };
    case.runs.iter().skip(after.0 + 1).find(|(_, run)| run.pieces().any(has_looked)).map(|(index, _)| index)
}

fn tell_end(case: &Case, finding: &mut Finding, (run, after): (RunIndex, Position), end: Option<&Rc<Fact>>) {
    if let Some(end) = end {
        let note = if end.kind == FactKind::Read { Note::ReadWhatWasHeld } else { Note::CreatedAgain };
        return case.resolve_by_run(finding, end.slot.run, case.at_fact(Label::Resolved, end, note));
    }
    // An apply with no log creates it again under the same id, and that need leave no trace.
    let is_unseen_apply =
        |(_, later): &(RunIndex, &Run)| later.log.is_none() && later.may_apply() && later.after() > Some(after);
    if let Some((later, _)) = case.runs.iter().skip(run.0 + 1).find(is_unseen_apply) {
        finding.status = FindingStatus::Unknown;
        finding.tell(case.in_run(Label::Possibly, later, Note::ApplyWithoutLog));
    }
}

fn add_difference(case: &Case, finding: &mut Finding, after: Position) {
    let point_of = |label| finding.evidence.iter().find(|moment| moment.label == label).map(|moment| moment.point);
    let (until, unsure_from) = (point_of(Label::Resolved), point_of(Label::Possibly));
    finding.differences.push(Difference {
        addresses: finding.addresses.clone(),
        unit: Unit::Existence,
        state_value: Value::Bool(true),
        real_value: Some(Value::Null),
        confidence: finding.confidence,
        from: case.point(after),
        until,
        unsure_from,
    });
}
