//! Gathers the signs that an attribute changed outside Terraform, one [`Episode`] for each foreign value.

use std::rc::Rc;

use crate::correlate::{Sighting, as_time, is_drift_noise, same_schema, sets_value, values_set};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Window};
use crate::diff::{Action, Edit};
use crate::evidence::{Agent, Event};
use crate::history::Entry;
use crate::terraform::{Address, Path};
use crate::time::{SECOND, Time};

pub struct Episode<'a> {
    /// From the state's value to the real one.
    pub edit: Edit,
    /// The version that was current when it was first noticed, and the run that noticed it.
    pub base: usize,
    pub run: Option<usize>,
    /// When the change can have been made.
    pub window: Window,
    pub sightings: Vec<&'a Sighting>,
    /// The version that took the foreign value into the state.
    pub absorbed: Option<usize>,
    pub call: Option<&'a Rc<Event>>,
    pub confidence: Confidence,
    /// A resource whose change it may only follow from.
    pub echoes: Option<&'a Address>,
}

impl Episode<'_> {
    /// Whether a plan set out to undo it, which it never does to an echo.
    pub fn is_contested(&self, case: &Case, address: &Address) -> bool {
        let mut intents = self.sightings.iter().filter_map(|seen| case.runs.dossier(address).intent_in(seen.run));
        intents.any(|intent| intent.edit_at(&self.edit.path).is_some())
    }

    pub fn is_configured(&self) -> bool {
        self.sightings.iter().any(|seen| seen.is_configured(&self.edit.path))
    }
}

/// The last successful call from outside Terraform, within `window`, that asks for the edit's new value.
pub fn foreign_call<'a>(case: &'a Case, address: &Address, edit: &Edit, window: Window) -> Option<&'a Rc<Event>> {
    foreign_calls(case, address, window).rfind(|event| sets_value(case.recorded.differ, event, edit))
}

pub fn foreign_calls<'a>(
    case: &'a Case,
    address: &Address,
    window: Window,
) -> impl DoubleEndedIterator<Item = &'a Rc<Event>> + use<'a> {
    let is_within = move |time: Time| {
        window.earliest.is_none_or(|from| time >= from - SECOND) && window.latest.is_none_or(|to| time <= to + SECOND)
    };
    case.trail
        .of(address)
        .iter()
        .filter(move |event| event.agent != Agent::Terraform && event.error.is_none() && is_within(event.time))
}

/// Whether a log or CloudTrail shows that the edit which a version recorded really took effect.
pub fn was_real(case: &Case, address: &Address, edit: &Edit, at: usize) -> bool {
    let span = case.versions[at.saturating_sub(1)].time - SECOND..=case.versions[at].time + SECOND;
    let mut calls = case.trail.of(address).iter().filter(|event| event.error.is_none() && span.contains(&event.time));
    case.was_applied(address, at)
        || case.was_only_read(address, at)
        || calls.any(|event| sets_value(case.recorded.differ, event, edit))
}

/// The last moment before run `before` at which the state is known to have matched the resource.
///
/// A plan proves nothing: it may have skipped the refresh, and the human output hides drift.
pub fn last_matched(case: &Case, address: &Address, path: &Path, base: usize, before: usize) -> Time {
    let arrived = case.runs.index_of(case.arrival(address, path, base).0);
    let dossier = case.runs.dossier(address);
    let read_it = |index: &usize| {
        let run = case.run(*index);
        run.whole_log().is_some()
            && dossier.sighting_in(*index).is_none()
            && (run.refreshed(address) || dossier.attempts_in(*index).iter().any(|attempt| attempt.succeeded()))
    };
    let run = case.run((arrived..before).rev().find(read_it).unwrap_or(arrived));
    // A saved plan brings in what was read when it was made.
    run.applies.map_or(run.started, |planner| case.run(planner).started)
}

pub fn episodes<'a>(case: &'a Case, claims: &Claims, address: &Address) -> Vec<Episode<'a>> {
    let mut episodes: Vec<Episode> = Vec::new();
    for seen in &case.runs.dossier(address).sightings {
        for edit in seen.edits.iter().filter(|edit| {
            !claims.has_value(address, &edit.path, seen.base) && (seen.is_configured(&edit.path) || !is_clock(edit))
        }) {
            match episodes.iter_mut().rev().find(|episode| continues(case, address, episode, edit, seen.base, seen.run))
            {
                Some(episode) => episode.sightings.push(seen),
                None => episodes.push(Episode {
                    sightings: vec![seen],
                    ..noticed(case, address, edit, seen.base, seen.run, Confidence::Likely)
                }),
            }
        }
    }
    let may_be_foreign = foreign_calls(case, address, Window::default()).next().is_some();
    for Entry { at, change } in case.changes_of(address).iter().filter(|entry| entry.change.action == Action::Update) {
        let (edit, run) = (&change.edit, case.runs.index_of(*at));
        if (episodes.is_empty() && !may_be_foreign && !case.was_only_read(address, *at)) || is_drift_noise(edit) {
            continue;
        }
        let base = case.recorded.previous(*at).unwrap_or(0);
        if let Some(episode) =
            episodes.iter_mut().rev().find(|episode| continues(case, address, episode, edit, base, run))
        {
            episode.absorbed = Some(*at);
        } else if !claims.has_change(address, &edit.path, *at) && !is_clock(edit) {
            episodes.extend(absorbed_unseen(case, address, edit, base, *at));
        }
    }
    let explained =
        |event: &Rc<Event>| episodes.iter().any(|episode| episode.call.is_some_and(|call| call.id == event.id));
    let unseen = foreign_calls(case, address, Window::default())
        .filter(|event| event.agent != Agent::Service && !explained(event));
    let unseen: Vec<Episode> = unseen.flat_map(|event| from_call(case, claims, address, event)).collect();
    episodes.extend(unseen);
    episodes
}

/// Timestamps such as `latest_restorable_time` move by themselves.
fn is_clock(edit: &Edit) -> bool {
    as_time(&edit.after).is_some()
}

/// Whether this is the same foreign value, with nothing in between that can have put the old one back.
fn continues(case: &Case, address: &Address, episode: &Episode, edit: &Edit, base: usize, run: usize) -> bool {
    let last_seen = episode.sightings.last().map_or(run, |seen| seen.run);
    let mut attempts =
        case.runs.dossier(address).attempts.iter().filter(|attempt| (last_seen..run).contains(&attempt.run));
    episode.absorbed.is_none()
        && episode.base <= base
        && (episode.edit.path == edit.path || (edit.path.has_index() && episode.edit.path.root() == edit.path.root()))
        && case.same(&episode.edit.after, &edit.after)
        && case.arrival(address, &edit.path, base).0 <= episode.base
        && !attempts.any(|attempt| {
            attempt.succeeded() && attempt.intent.as_ref().is_none_or(|intent| intent.may_change(&edit.path))
        })
}

fn noticed<'a>(
    case: &'a Case,
    address: &Address,
    edit: &Edit,
    base: usize,
    run: usize,
    confidence: Confidence,
) -> Episode<'a> {
    let latest = if case.run(run).is_undated {
        case.versions.get(base + 1).map(|next| next.time)
    } else {
        Some(case.run(run).ended)
    };
    let window = Window { earliest: Some(last_matched(case, address, &edit.path, base, run)), latest };
    let call = foreign_call(case, address, edit, window);
    let confidence = if call.is_some() { Confidence::Confirmed } else { confidence };
    Episode {
        edit: edit.clone(),
        base,
        run: Some(run),
        window,
        sightings: Vec::new(),
        absorbed: None,
        call,
        confidence,
        echoes: None,
    }
}

/// A change in the state that no plan showed as drift, but that its run cannot have made or CloudTrail explains.
fn absorbed_unseen<'a>(case: &'a Case, address: &Address, edit: &Edit, base: usize, at: usize) -> Option<Episode<'a>> {
    let (index, run) = (case.runs.index_of(at), case.runs.writer_of(at));
    // A log with no sign of a refresh may have lost its top, and with it the step.
    let is_shown =
        run.refreshed(address) || case.runs.dossier(address).sighting_in(case.runs.planner_of(index)).is_some();
    let episode =
        noticed(case, address, edit, base, index, if is_shown { Confidence::Likely } else { Confidence::Possible });
    let [before, after] = [base, at].map(|at| (case.recorded.instance)(address, at));
    let is_upgrade = before
        .zip(after)
        .is_none_or(|(a, b)| a.flat != b.flat || (!a.flat && !same_schema(&a.attributes, &b.attributes)));
    let was_planned = case
        .runs
        .dossier(address)
        .attempts_in(index)
        .iter()
        .any(|attempt| attempt.plan().is_some_and(|plan| plan.may_change(&edit.path)));
    let is_foreign = if episode.call.is_some() { !was_planned } else { case.was_only_read(address, at) && !is_upgrade };
    is_foreign.then_some(Episode { absorbed: Some(at), ..episode })
}

/// A call that sets an attribute to a value that no plan or version has shown.
fn from_call<'a>(case: &'a Case, claims: &Claims, address: &Address, event: &'a Rc<Event>) -> Vec<Episode<'a>> {
    let base = case.recorded.current_at(event.time).filter(|base| case.versions[*base].is_readable());
    let Some((base, held)) = base.and_then(|base| Some((base, (case.recorded.instance)(address, base)?))) else {
        return Vec::new();
    };
    let episode = |edit: Edit| Episode {
        edit,
        base,
        run: None,
        window: Window::at(event.time),
        sightings: Vec::new(),
        absorbed: None,
        call: Some(event),
        confidence: Confidence::Likely,
        echoes: None,
    };
    values_set(event, &held.attributes)
        .into_iter()
        .filter(|edit| !claims.has_value(address, &edit.path, base))
        .map(episode)
        .collect()
}
