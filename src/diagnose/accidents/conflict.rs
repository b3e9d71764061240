//! `conflict`: two resources of a state manage one thing, as inline rules and a rule resource do.
//!
//! The *whole* has a list, and removes from it what its configuration lacks. The *part* is one entry of that list, and is
//! created again after each removal. So a conflict shows as a run that takes out of the whole just what a part holds, and keeps
//! that part. It is innocent if the same run changes, creates or destroys the part: the entry then only changes hands.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Accident, is_unexplained_absence};
use crate::calls::managers_of;
use crate::correlate::RunIndex;
use crate::diagnose::Finding;
use crate::diagnose::case::Case;
use crate::diagnose::finding::Severity;
use crate::diagnose::ids::finding_id;
use crate::diagnose::moment::{Label, Note};
use crate::diagnose::outline::about_attributes;
use crate::diagnose::statement::{Advice, Kind, Proof, Statement};
use crate::evidence::{Mention, Piece};
use crate::store::Position;
use crate::terraform::{Address, Instance, Path, Value};
use crate::timeline::{About, Cause, Chronicle, Confidence, Divergence, Fact, FactKind, Fate, Told, Unit};

/// Of a long fight, the finding lists this many turns at each end.
const SHOWN: usize = 3;

/// A run's plan or call that takes a part's entry out of the whole.
struct Blow<'a> {
    fact: &'a Rc<Fact>,
    unit: &'a Unit,
    part: Address,
}

pub fn detect(case: &Case) -> Vec<Accident> {
    let vanished: Vec<&Chronicle> = case
        .timelines
        .chronicles()
        .filter(|chronicle| chronicle.divergences.iter().any(is_unexplained_absence))
        .collect();
    let mut accidents = Vec::new();
    for whole in case.timelines.chronicles() {
        let mut by_part = BTreeMap::<Address, Vec<Blow>>::new();
        for fact in &whole.facts {
            if let Some(blow) = blow(case, whole, fact, &vanished) {
                by_part.entry(blow.part.clone()).or_default().push(blow);
            }
        }
        accidents.extend(by_part.into_values().filter_map(|blows| describe(case, whole, &blows)));
    }
    accidents
}

fn blow<'a>(case: &Case, whole: &Chronicle, fact: &'a Rc<Fact>, vanished: &[&Chronicle]) -> Option<Blow<'a>> {
    let (About::Unit(unit), Some(base)) = (&fact.about, fact.base) else { return None };
    let is_own_call = fact.kind == FactKind::Tried(Fate::Worked) && fact.call().is_some();
    let stands_for_plan = is_own_call && !case.runs[fact.planner].has_evidence();
    if fact.kind != FactKind::Planned && !stands_for_plan {
        return None;
    }
    let managers = managers_of(whole.resource.kind(), unit.path()?);
    let mut candidates: Vec<&Address> = vanished.iter().map(|other| other.resource.address_at(Some(base))).collect();
    if managers.is_empty() && candidates.is_empty() {
        return None;
    }
    let entry = removed_entry(fact, unit)?;
    if !is_own_call {
        let addresses = case.all_changes().map(|(address, _)| address);
        candidates.extend(addresses.filter(|address| managers.iter().any(|kind| kind == address.kind())));
    }
    let (own_address, run) = (whole.resource.address_at(Some(base)), &case.runs[fact.slot.run]);
    let held = whole.resource.instance(case.recorded, base)?;
    let is_the_part = |address: &&Address| {
        let Some(part) = (case.recorded.instance)(address, base).filter(|_| *address != own_address) else {
            return false;
        };
        let is_manager = managers.iter().any(|kind| kind == address.kind());
        let is_related = if is_manager {
            refers_to(&part, &held)
        } else {
            address.provider() == own_address.provider() && shares_a_name(&part, &held, &entry)
        };
        let mut planned = run.pieces().flat_map(|stored| &stored.piece.planned);
        is_related
            && holds_all(&part, &entry)
            && is_of_direction(&part, address, unit)
            && !planned.any(|delta| delta.address == **address)
            && run.after().is_some_and(|after| !case.recorded.differs(address, Some(base), after))
    };
    Some(Blow { fact, unit, part: candidates.into_iter().find(is_the_part)?.clone() })
}

/// The telling texts and numbers of what the fact takes out of a list, a set or a map.
fn removed_entry<'a>(fact: &'a Fact, unit: &'a Unit) -> Option<BTreeSet<&'a str>> {
    let (before, after) = match (&fact.value, &fact.from, unit) {
        (Told::Without(member), ..) => (member, &Value::Null),
        (Told::Value(Value::Null), Some(before), _) if unit.set().is_some() || unit.path()?.keys().count() > 1 => {
            (before, &Value::Null)
        }
        (Told::Value(Value::Null), None, Unit::Member { key, .. }) => (key, &Value::Null),
        (Told::Value(after), Some(before @ Value::List(_)), Unit::Attribute(_)) => (before, after),
        _ => return None,
    };
    let kept = after.scalars();
    let is_telling = |text: &&str| !["", "0", "-1", "true", "false"].contains(text) && !kept.contains(text);
    Some(before.scalars().into_iter().filter(is_telling).collect()).filter(|entry: &BTreeSet<&str>| !entry.is_empty())
}

fn holds_all(part: &Instance, entry: &BTreeSet<&str>) -> bool {
    let own = part.attributes.scalars();
    let is_same_document = |text: &str| {
        let document = Value::from(text).document().map(|document| document.into_owned());
        document.is_some()
            && part.attributes.entries().any(|(_, value)| value.document().as_deref() == document.as_ref())
    };
    entry.iter().all(|text| own.contains(text) || is_same_document(text))
}

fn refers_to(part: &Instance, whole: &Instance) -> bool {
    whole.names().any(|(name, _)| part.attributes.entries().any(|(_, value)| value.scalars().contains(&name)))
}

/// A binding and a member have one project and role, and neither names the other.
fn shares_a_name(part: &Instance, whole: &Instance, entry: &BTreeSet<&str>) -> bool {
    let mut shared = Vec::new();
    for (name, value) in
        whole.attributes.entries().filter(|(name, _)| !["id", "etag", "arn", "name", "region"].contains(&name.as_str()))
    {
        let own = value.as_str().filter(|text| !text.is_empty() && !entry.contains(text));
        shared.extend(own.zip(part.attributes.text_of(name)));
    }
    refers_to(part, whole) || (!shared.is_empty() && shared.iter().all(|(own, theirs)| own == theirs))
}

/// A rule that lets traffic out can have the ports and addresses of one that lets it in.
fn is_of_direction(part: &Instance, address: &Address, unit: &Unit) -> bool {
    let opposite = match unit.path().and_then(Path::root) {
        Some("ingress") => "egress",
        Some("egress") => "ingress",
        _ => return true,
    };
    part.attributes.text_of("type") != Some(opposite) && !address.kind().contains(opposite)
}

/// `blows` are those against one part, oldest first.
fn describe(case: &Case, whole: &Chronicle, blows: &[Blow]) -> Option<Accident> {
    let (first, part) = (blows[0].fact, &blows[0].part);
    let (base, path) = (first.base?, blows[0].unit.path()?);
    let address = whole.resource.address_at(Some(base));
    let of_part = case.timelines.chronicle_of(part, base);
    let follows_a_blow =
        |found: &&Divergence| is_unexplained_absence(found) && found.origin().slot.run >= first.slot.run;
    let absences: Vec<&Divergence> = of_part.iter().flat_map(|own| &own.divergences).filter(follows_a_blow).collect();
    let is_known_pair = managers_of(address.kind(), path).iter().any(|kind| kind == part.kind());
    let confidence = match (is_known_pair, absences.is_empty()) {
        (true, false) => Confidence::Confirmed,
        (false, true) => return None,
        _ => Confidence::Likely,
    };
    let mut finding = case.finding(Kind::Conflict, Severity::High, confidence, case.runs[first.slot.run].after()?);
    finding.id = finding_id(&[&case.history.state.url, Kind::Conflict.as_str(), address.as_str(), part.as_str()]);
    about_attributes(&mut finding, address, [path].into_iter());
    finding.addresses.push(part.clone());
    (finding.began, finding.last_good, finding.first_bad, finding.recorded_by) = (first.window, None, None, None);
    finding.blame_nobody();
    let is_applied = |blow: &Blow| blow.fact.call().is_some() || case.runs.has_step_for(blow.fact.slot.run, address);
    for blow in blows {
        let label = if is_applied(blow) { Label::Applied } else { Label::Planned };
        finding.tell(case.at_fact(
            label,
            blow.fact,
            Note::RemovesEntryOf { other: part.clone(), is_applied: is_applied(blow) },
        ));
    }
    let recreations: Vec<&Rc<Fact>> =
        absences.iter().filter_map(|found| found.end()).filter(|end| matches!(end.kind, FactKind::Tried(_))).collect();
    finding.evidence.extend(recreations.iter().map(|end| case.at_fact(Label::Recreated, end, Note::CreatedAgain)));
    finding.put_moments_in_order();
    if finding.evidence.len() > 2 * SHOWN {
        finding.evidence.drain(SHOWN..finding.evidence.len() - SHOWN);
    }
    let removals = blows.iter().filter(|blow| is_applied(blow)).count();
    finding.say(Statement::Fight { other: part.clone(), removals, recreations: recreations.len() });
    let last = blows.iter().map(|blow| blow.fact).chain(recreations).map(|fact| fact.slot.run).max()?;
    tell_end(case, &mut finding, last);
    finding.next = Some(case.trace_of(address, path, &[Some(base)]));
    let is_its_entry = |found: &&Divergence| {
        found.cause == Cause::Outside && found.call.is_none() && blows.iter().any(|blow| found.unit == *blow.unit)
    };
    let explains = whole.divergences.iter().filter(is_its_entry).chain(absences).map(|found| found.number).collect();
    Some(Accident { finding, explains })
}

/// It ends when one of the two leaves the state, or a run compares both with the configuration and changes neither.
fn tell_end(case: &Case, finding: &mut Finding, last: RunIndex) {
    let addresses = finding.addresses.clone();
    let leaves_alone = |piece: &Piece, address: &Address| {
        let was_compared = |mention: &Mention| mention.unchanged || (mention.refreshed && !piece.planned.is_empty());
        piece.mentions.get(address).is_some_and(was_compared)
            && piece.planned.iter().all(|delta| delta.address != *address)
    };
    let now = case.history.last_readable();
    let lacks =
        |address: &Address, at: Option<Position>| at.is_some_and(|at| (case.recorded.instance)(address, at).is_none());
    for (index, run) in case.runs.iter().skip(last.0 + 1) {
        if let Some(gone) = addresses.iter().find(|address| lacks(address, run.after()) && lacks(address, now)) {
            return case.resolve_by_run(
                finding,
                index,
                case.in_run(Label::Resolved, index, Note::NoLongerManaged(gone.clone())),
            );
        }
        if run.pieces().any(|stored| addresses.iter().all(|address| leaves_alone(&stored.piece, address))) {
            return case.resolve_by_run(finding, index, case.in_run(Label::Resolved, index, Note::NoLongerPlanned));
        }
    }
    finding.advice.push(Advice::ChooseOneOwner);
    finding.would_settle = Some(Proof::Plan);
}
