//! Two forms of `forgotten`, in which a refresh did not find an object that nobody had deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::Accident;
use crate::calls::Scope;
use crate::diagnose::case::Case;
use crate::diagnose::finding::Severity;
use crate::diagnose::moment::{Label, Note, Progress};
use crate::diagnose::statement::{Advice, Kind, Statement};
use crate::diagnose::{FindingStatus, Loss, Whereabouts};
use crate::evidence::Verb;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::terraform::Address;
use crate::time::Window;
use crate::timeline::{Cause, Chronicle, Confidence, Divergence, Fact, Unit};

/// One object that a refresh did not find.
struct Absence<'a> {
    chronicle: &'a Chronicle,
    found: &'a Divergence,
    loss: Loss,
}

/// `explained` are the divergences that other accidents account for.
pub fn detect(case: &Case, explained: &BTreeSet<usize>) -> Vec<Accident> {
    // A plan and its apply both miss it, so they are grouped by the version that they started from.
    let mut by_base = BTreeMap::<Position, Vec<Absence>>::new();
    for chronicle in case.timelines.chronicles() {
        for found in chronicle.divergences.iter().filter(|found| !explained.contains(&found.number)) {
            let is_unexplained = found.unit == Unit::Existence && found.cause == Cause::Outside && found.call.is_none();
            if let Some(base) = found.opened_by.base.filter(|_| is_unexplained) {
                let loss = case.tracking().loss_of(chronicle.resource.address_at(Some(base)), base);
                by_base.entry(base).or_default().push(Absence { chronicle, found, loss });
            }
        }
    }
    let mut accidents = Vec::new();
    for (base, mut absences) in by_base {
        if let Some((old, new)) = other_place(case, base, &absences) {
            let is_of_aws = |absence: &mut Absence| absence.loss.address.provider() == "aws";
            let lost: Vec<Absence> = absences.extract_if(.., is_of_aws).collect();
            accidents.push(looked_elsewhere(case, &lost, old, new));
        }
        accidents.extend(absences.iter().filter_map(|absence| told_it_exists(case, absence)));
    }
    accidents
}

/// The place of the missing objects and that of their successors, if all that the state had in the first place is missing
/// and every successor is somewhere else.
fn other_place(case: &Case, base: Position, absences: &[Absence]) -> Option<(String, String)> {
    let mut moves = BTreeSet::new();
    for Absence { found, loss, .. } in absences {
        let Some(run) = found.end().and_then(|end| case.runs.all.get(end.slot.run.0)) else { continue };
        let scope_at = |at| Some(Scope::of(&(case.recorded.instance)(&loss.address, at)?.attributes));
        if let Some((old, new)) =
            scope_at(base).zip(run.after().and_then(scope_at)).filter(|(old, _)| !old.region.is_empty())
        {
            moves.insert((old, new));
        }
    }
    if moves.iter().any(|(old, new)| !differ(&old.region, &new.region) && !differ(&old.account, &new.account)) {
        return None;
    }
    let (old, new) = moves.pop_last()?;
    let is_still_there = |address: &Address| {
        let scope = (case.recorded.instance)(address, base).map(|held| Scope::of(&held.attributes));
        let is_in_old_place =
            scope.is_some_and(|scope| scope.region == old.region && !differ(&scope.account, &old.account));
        // S3 finds a bucket from any region.
        let is_regional = address.is_managed() && !address.kind().starts_with("aws_s3_");
        is_regional && is_in_old_place && absences.iter().all(|absence| absence.loss.address != *address)
    };
    if case.all_changes().any(|(address, _)| is_still_there(address)) {
        return None;
    }
    let name = |scope: &Scope| match differ(&old.account, &new.account) {
        true => format!("account {} in {}", scope.account, scope.region),
        false => scope.region.clone(),
    };
    Some((name(&old), name(&new)))
}

fn differ(a: &str, b: &str) -> bool {
    !a.is_empty() && !b.is_empty() && a != b
}

fn looked_elsewhere(case: &Case, absences: &[Absence], old: String, new: String) -> Accident {
    let mut accident = outline(case, absences, Confidence::Likely);
    let finding = &mut accident.finding;
    let objects = absences.iter().map(|absence| absence.loss.clone()).collect();
    finding.say(Statement::LookedElsewhere { old, new, objects });
    let recreated =
        absences.iter().filter_map(|absence| case.runs.all.get(absence.found.end()?.slot.run.0)?.after()).max();
    finding.evidence.extend(recreated.map(|at| case.at_write(Label::Recreated, at, Note::NewObjects)));
    if finding.status != FindingStatus::Resolved {
        finding.advice.push(Advice::PointProviderBack);
    }
    accident
}

fn told_it_exists(case: &Case, absence: &Absence) -> Option<Accident> {
    let Absence { chronicle, found, loss } = absence;
    let is_in_its_time = |fact: &&Rc<Fact>| fact.slot >= found.opened_by.slot;
    let refusal = chronicle.creations().find(is_in_its_time).filter(|first| first.is_refused_as_existing())?;
    let mut accident = outline(case, std::slice::from_ref(absence), Confidence::Confirmed);
    let finding = &mut accident.finding;
    finding.say(Statement::DroppedButExists(vec![loss.clone()]));
    finding.tell(case.at_fact(Label::Failed, refusal, Note::Step(Verb::Create, Progress::Failed)));
    if finding.status != FindingStatus::Resolved {
        finding.advice.push(Advice::AfterRemoval(Whereabouts::StillExists));
    }
    Some(accident)
}

/// Nobody is blamed: whoever ran the refresh did not ask for this.
fn outline(case: &Case, absences: &[Absence], confidence: Confidence) -> Accident {
    let reading = &absences[0].found.opened_by;
    let good = reading.base.unwrap_or_default();
    let losses: Vec<Loss> = absences.iter().map(|absence| absence.loss.clone()).collect();
    let mut later = case.recorded.positions().skip(good.next().0).filter(|at| case.versions[*at].is_readable());
    let dropped_in = later.find(|at| !case.tracking().is_tracked(&losses[0], *at));
    let mut finding = case.finding(Kind::Forgotten, Severity::High, confidence, dropped_in.unwrap_or(good));
    finding.id = case.id_of_deletion(&losses[0].address, good);
    finding.addresses = losses.iter().map(|loss| loss.address.clone()).collect();
    finding.addresses.order();
    finding.address = Address::common_parent(&finding.addresses);
    finding.began = Window::at(reading.time);
    finding.last_good = Some(case.version(good));
    finding.blame_nobody();
    let holds = Note::Holds(finding.addresses.clone());
    case.tell_last_good(&mut finding, holds);
    finding.tell(case.at_fact(Label::Observed, reading, Note::NotFound));
    if let Some(at) = dropped_in {
        finding.tell(case.at_write(Label::Removed, at, Note::Resources(Some(losses.len()))));
        if let Some(back) = case.note_losses(&mut finding, losses, at) {
            case.resolve(&mut finding, back, Note::ObjectsBack);
        }
    }
    Accident { finding, explains: absences.iter().map(|absence| absence.found.number).collect() }
}
