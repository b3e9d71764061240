//! `managed-twice`: two states hold the same real object at once, so that each apply can undo or destroy the other's work.
//!
//! The object must have a full identity, such as an ARN. The finding belongs to the state that got it later. A move between
//! states overlaps too, so a short overlap that has ended is nothing, and one that has only just begun is only possible.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::case::Case;
use super::finding::{Finding, Severity};
use super::ids::finding_id;
use super::moment::{Label, Moment, Note};
use super::statement::{Advice, Kind, NextQuestion, Statement};
use crate::diff::Action;
use crate::history::{Catalogue, History, Holding, Possession};
use crate::terraform::{Address, Operation, Path};
use crate::time::{Time, Window};
use crate::timeline::Confidence;
use crate::tolerances::{HANDOVER, TIME_TO_FINISH_A_MOVE};

/// One object, while this state and another one both held it.
struct Overlap<'a> {
    own: Possession,
    other: Holding<'a>,
    identity: String,
    began: Time,
    ended: Option<Time>,
}

pub fn detect(case: &Case) -> Result<Vec<Finding>> {
    let catalogue = Catalogue::new(case.history.store);
    let mut groups = BTreeMap::<_, Vec<(Overlap, Confidence)>>::new();
    for overlap in overlaps(&catalogue, case.history)? {
        if !is_later(case.history, &overlap) {
            continue;
        }
        if let Some(confidence) = judge(case.history, &overlap)? {
            let run = case.runs.index_of(overlap.own.from);
            let key = (overlap.other.history.state.url.clone(), run, overlap.ended.is_some());
            groups.entry(key).or_default().push((overlap, confidence));
        }
    }
    Ok(groups.values().map(|group| describe(case, group)).collect())
}

/// The rows of the states that got an object of this one later, and so have the finding about it.
pub fn later_managers(history: &History) -> Result<BTreeSet<i64>> {
    let overlaps = overlaps(&Catalogue::new(history.store), history)?;
    Ok(overlaps.iter().filter(|found| !is_later(history, found)).map(|found| found.other.history.state.row).collect())
}

fn overlaps<'a>(catalogue: &Catalogue<'a>, history: &History) -> Result<Vec<Overlap<'a>>> {
    let mut overlaps = Vec::new();
    if !history.store.has_several_states()? {
        return Ok(overlaps);
    }
    let shared = history.store.shared_identities(history.state.row)?.into_iter();
    let shared: BTreeSet<(String, String)> = shared
        .filter(|(object, _)| object.address.is_managed())
        .map(|(object, id)| (object.address.kind().to_owned(), id))
        .collect();
    for (kind, id) in shared {
        for own in history.possessions(&kind, &id)? {
            let held = history.as_last_seen(&own)?;
            let Some(identity) = held.full_identity() else { continue };
            for other in catalogue.holdings_elsewhere(history, &own)? {
                if other.history.as_last_seen(&other.possession)?.full_identity() != Some(identity) {
                    continue;
                }
                let began = history.arrival_time(&own).max(other.arrived());
                let ended = history.departure_time(&own).into_iter().chain(other.left()).min();
                let is_overlap = match ended {
                    Some(ended) => ended > began,
                    None => history.has_now(&own) && other.history.has_now(&other.possession),
                };
                if is_overlap {
                    overlaps.push(Overlap { own: own.clone(), other, identity: identity.to_owned(), began, ended });
                }
            }
        }
    }
    Ok(overlaps)
}

fn is_later(history: &History, Overlap { own, other, .. }: &Overlap) -> bool {
    (history.arrival_time(own), &history.state.url) > (other.arrived(), &other.history.state.url)
}

fn judge(history: &History, overlap: &Overlap) -> Result<Option<Confidence>> {
    let other = &overlap.other.history;
    let is_copy = is_copy_of(history, other) || is_copy_of(other, history);
    if is_copy && history.versions[overlap.own.from].shares_lineage(&other.versions[overlap.other.possession.from]) {
        return Ok(None);
    }
    let changed_here = changed_during(history, &overlap.own, overlap)?;
    let changed_there = changed_during(other, &overlap.other.possession, overlap)?;
    if let Some(ended) = overlap.ended {
        let is_a_move = ended - overlap.began <= HANDOVER && !(changed_here && changed_there);
        return Ok((!is_a_move && !is_copy).then_some(Confidence::Likely));
    }
    let too_long = overlap.began + TIME_TO_FINISH_A_MOVE + 1;
    let has_lasted = history.state.last_ingest.min(other.state.last_ingest) >= Some(too_long);
    if !has_lasted {
        history.reliance.borrow_mut().wait_for(too_long);
    }
    let mut later = other.versions.iter().filter(|version| version.time > overlap.began);
    let is_still_applied = later.any(|version| version.operation_is(Operation::Apply));
    let is_likely = !is_copy && (has_lasted || is_still_applied || changed_there);
    Ok(Some(if is_likely { Confidence::Likely } else { Confidence::Possible }))
}

/// Whether all that `stale` holds now is what `live` once held: it was left behind when the backend changed.
pub fn is_copy_of(stale: &History, live: &History) -> bool {
    let Some(last) = stale.last_readable().map(|at| &stale.versions[at]) else { return false };
    // The version that was copied may have expired since.
    let oldest = live.versions.iter().find(|version| version.is_readable());
    if oldest.is_some_and(|oldest| {
        oldest.shares_lineage(last) && oldest.header.serial > last.header.serial && oldest.time > last.time
    }) {
        return true;
    }
    let mut same = live.versions.iter().filter(|version| version.content == last.content);
    same.any(|version| last.resources > 1 || version.shares_lineage(last))
}

fn changed_during(history: &History, possession: &Possession, overlap: &Overlap) -> Result<bool> {
    let changes = history.changes(&possession.last, &Path::default(), false)?;
    let mut times = changes
        .iter()
        .filter(|entry| entry.change.action == Action::Update)
        .map(|entry| history.versions[entry.at].time);
    Ok(times.any(|time| time > overlap.began && overlap.ended.is_none_or(|ended| time < ended)))
}

fn describe(case: &Case, group: &[(Overlap, Confidence)]) -> Finding {
    let first = &group[0].0;
    let (other, at) = (&first.other, first.own.from);
    let there = other.history.unique_name().to_owned();
    let confidence = group.iter().map(|(_, confidence)| *confidence).max().unwrap_or(Confidence::Possible);
    let mut finding = case.finding(Kind::ManagedTwice, Severity::High, confidence, at);
    finding.id = finding_id(&[&finding.id, &other.history.state.url, &first.identity]);
    finding.other_state_id = Some(other.history.state.url.clone());
    finding.addresses = group.iter().map(|(overlap, _)| overlap.own.last.address.clone()).collect();
    finding.other_addresses = group.iter().map(|(overlap, _)| overlap.other.possession.last.address.clone()).collect();
    finding.address = Address::common_parent(&finding.addresses);
    // An import can be the right first half of a move that somebody else had to finish.
    finding.blame_nobody();
    finding.say(Statement::ManagedTwice { state: there.clone(), identity: first.identity.clone() });
    // Each object is an anchor, so the finding keeps its id for as long as one of them is held twice.
    for (overlap, _) in group {
        let witness = finding_id(&[&other.history.state.url, &case.versions[overlap.own.from].id]);
        finding.aliases.anchors.push(case.anchor(&overlap.own.first.address, None, &witness));
    }

    let (version, address) = (other.history.short_id(other.possession.from), other.possession.first.address.clone());
    finding.tell(Moment::after(
        Label::First,
        None,
        other.arrived(),
        Note::GotElsewhere { state: there.clone(), version, address },
    ));
    finding.tell(case.at_write(Label::Second, at, Note::Got(first.own.first.address.clone())));
    let last = group.iter().map(|(overlap, _)| overlap).max_by_key(|overlap| overlap.ended).unwrap_or(first);
    match (last.ended, last.own.until, last.other.possession.until) {
        (Some(ended), Some(until), _) if case.versions[until].time == ended => {
            case.resolve(&mut finding, until, Note::LeftTheState);
        }
        (Some(ended), _, Some(until)) => {
            finding.end(Window::at(ended), None);
            let note = Note::LeftElsewhere { state: there, version: other.history.short_id(until) };
            finding.tell(Moment::after(Label::Resolved, case.recorded.current_at(ended), ended, note));
        }
        _ => {}
    }
    finding.advice.push(Advice::ChooseOneState);
    finding.next = Some(NextQuestion::Trace(first.own.last.address.clone(), None));
    finding
}
