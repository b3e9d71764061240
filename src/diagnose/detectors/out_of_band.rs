//! `out-of-band`: an attribute was changed outside Terraform.
//!
//! It is innocent when something else is meant to own the value, such as an autoscaler; `[[ignore]]` is for that.

use super::drift::{self, Episode, foreign_calls, was_real};
use super::echo::{Echo, Referrers, echo};
use crate::correlate::{Attempt, sets_value};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity, Window};
use crate::diff::Edit;
use crate::terraform::{Address, Value};
use crate::text::some_of;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let (mut findings, referrers) = (Vec::new(), Referrers::default());
    let all: Vec<_> =
        case.resources().into_iter().map(|address| (address, drift::episodes(case, claims, address))).collect();
    for (address, episodes) in &all {
        let contested = episodes.iter().filter(|episode| episode.is_contested(case, address));
        contested.filter_map(|episode| episode.call).for_each(|call| claims.add_call(call, address));
    }
    for (address, episodes) in all {
        // One call shows in the resource that manages the value, and again in any that echoes it.
        let is_own = |episode: &Episode| {
            episode.is_contested(case, address)
                || episode.call.is_none_or(|call| !claims.has_call_elsewhere(call, address))
        };
        let mut episodes: Vec<Episode> = episodes
            .into_iter()
            .filter(is_own)
            .filter_map(|episode| weigh(case, &referrers, address, episode))
            .collect();
        episodes.sort_by_cached_key(|episode| (episode.base, episode.run, prominence(case, episode)));
        while !episodes.is_empty() {
            // Attributes that were noticed together are one change, unless CloudTrail shows separate calls.
            let main = episodes.remove(0);
            let same_call = |other: &Episode| match (main.call, other.call) {
                (Some(own), Some(call)) => own.id == call.id,
                // What the configuration sets does not change by itself, so that call did not cause it.
                (Some(_), None) => !other.is_configured(),
                (None, call) => call.is_none(),
            };
            let companions: Vec<Episode> = episodes
                .extract_if(.., |other| (other.base, other.run) == (main.base, main.run) && same_call(other))
                .collect();
            findings.push(describe(case, claims, address, &main, &companions));
        }
    }
    findings
}

/// Drops what something else explains, and doubts what something else may.
fn weigh<'a>(
    case: &Case<'a>,
    referrers: &Referrers<'a>,
    address: &Address,
    mut episode: Episode<'a>,
) -> Option<Episode<'a>> {
    // A return to the value before may be a failed update showing through, which `reverted` reports.
    let (arrived, previous) = case.arrival(address, &episode.edit.path, episode.base);
    let may_be_failure = previous
        .is_some_and(|edit| case.same(&edit.before, &episode.edit.after) && !was_real(case, address, edit, arrived));
    if episode.call.is_some() || episode.is_contested(case, address) {
        return (episode.call.is_some() || !may_be_failure).then_some(episode);
    }
    match echo(case, referrers, address, &episode) {
        Some(Echo::Sure) => return None,
        Some(Echo::Perhaps(relative)) => (episode.echoes, episode.confidence) = (Some(relative), Confidence::Possible),
        None => {}
    }
    (!may_be_failure).then_some(episode)
}

/// Sorts the attribute that someone set before those that followed from it.
fn prominence(case: &Case, episode: &Episode) -> [bool; 3] {
    [episode.call.is_none(), !episode.is_configured(), !case.names_a_resource(&episode.edit.after)]
}

fn describe(case: &Case, claims: &mut Claims, address: &Address, main: &Episode, companions: &[Episode]) -> Finding {
    let edits: Vec<&Edit> = [main].into_iter().chain(companions).map(|episode| &episode.edit).collect();
    let (old, new) = case.contrast(&main.edit, address);
    let stale = case.stale_at(main.call, main.base);
    let is_cosmetic = edits.iter().all(|edit| edit.path.root() == Some("tags"));
    let severity = if is_cosmetic { Severity::Low } else { Severity::Medium };
    let mut finding = case.finding(Kind::OutOfBand, severity, main.confidence, main.absorbed.unwrap_or(stale));
    case.about_edits(&mut finding, address, &edits, main.base);
    (finding.state_value, finding.real_value) = (main.edit.before.clone(), main.edit.after.clone());
    (finding.last_good, finding.began) =
        (Some(case.version(stale)), main.call.map_or(main.window, |call| Window::at(call.time)));
    finding.caused_by = main.call.map(|call| call.actor.clone());
    finding.recorded_by = main.absorbed.and_then(|at| case.history.author(at)).map(str::to_owned);
    case.tell_last_good(&mut finding, old.clone());
    finding.evidence.extend(main.call.map(|call| case.at_event("changed", call)));
    if main.call.is_none() {
        finding.evidence.extend(
            foreign_calls(case, address, main.window).rev().take(3).map(|event| case.at_event("perhaps", event)),
        );
    }
    finding.evidence.extend(main.sightings.first().map(|seen| case.at_sighting(seen, &new)));
    let again = format!("the same; {} runs saw it in all", main.sightings.len());
    finding.evidence.extend(main.sightings.iter().skip(1).next_back().map(|seen| case.at_sighting(seen, &again)));
    finding.evidence.extend(main.absorbed.map(|at| case.at_write("absorbed", at, "the state took the new value")));
    let claim_upto = end(case, &mut finding, address, main);

    finding.summary = match (main.call, main.confidence) {
        (Some(call), _) => format!("{} changed this {}, from {old} to {new}.", call.actor, call.agent.means()),
        (None, _) if let Some(relative) = main.echoes => format!(
            "This went from {old} to {new} with no apply setting it. It may only follow from the change to {relative}."
        ),
        (None, Confidence::Possible) => format!(
            "This went from {old} to {new} in a run that seems only to have read it, so it was changed outside Terraform."
        ),
        (None, _) => format!("This was changed outside Terraform, from {old} to {new}."),
    };
    if !finding.side_effects.is_empty() {
        finding.summary += &format!(" {} changed with it.", some_of(&finding.side_effects, 3));
    }
    finding.summary += &aftermath(case, address, main, finding.recorded_by.as_deref());
    let (from, to) = (main.window.earliest.unwrap_or_default(), main.window.latest);
    finding.would_settle = Some(if main.call.is_some() {
        case.refresh_command(address)
    } else {
        case.trail_command(address, main.base, from, to)
    });
    finding.advice = finding.ended.latest.is_none().then(|| {
        "Put the value you want in the configuration and apply; or keep this one, and acknowledge the finding.".into()
    });
    edits.iter().for_each(|edit| {
        claims.add(case, address, &edit.path, main.absorbed.unwrap_or(main.base), claim_upto.or(main.absorbed))
    });
    finding
}

/// Why plans were silent, and who recorded it.
fn aftermath(case: &Case, address: &Address, main: &Episode, recorded_by: Option<&str>) -> String {
    let (dossier, path) = (case.runs.dossier(address), &main.edit.path);
    let silent: Vec<_> = main
        .sightings
        .iter()
        .filter(|seen| dossier.intent_in(seen.run).is_none_or(|intent| !intent.may_change(path)))
        .collect();
    // A plan does not export dynamic blocks, so a block's absence from it proves nothing.
    let is_unset =
        |names: &Vec<String>| !path.has_index() && names.iter().all(|name| Some(name.as_str()) != path.root());
    let silence = match main.sightings.iter().find_map(|seen| seen.configured.as_ref()) {
        _ if silent.is_empty() => String::new(),
        Some(names) if is_unset(names) => {
            " Plans proposed no change to it, because it is not set in the configuration.".into()
        }
        // A refresh-only plan proposes nothing in any case, and only a plan that changes something is surely not one.
        _ if silent
            .iter()
            .all(|seen| case.run(seen.run).plan.as_ref().is_none_or(|plan| plan.piece.planned.is_empty())) =>
        {
            String::new()
        }
        _ => " A plan saw it and proposed no change to it, so the configuration leaves it unset, ignores it or agrees."
            .into(),
    };
    let recorder = match (main.absorbed, recorded_by, main.run) {
        (Some(_), Some(actor), _) => format!(" A later run by {actor} only recorded it."),
        (Some(_), None, _) => " A later run only recorded it.".into(),
        (None, _, Some(_)) => " The state never took it.".into(),
        (None, _, None) => " Only CloudTrail shows it: no plan or version has.".into(),
    };
    silence + &recorder
}

/// It ends when the value is put back or Terraform sets another; absorbing it does not count. Returns how far to claim.
fn end(case: &Case, finding: &mut Finding, address: &Address, main: &Episode) -> Option<usize> {
    let (path, dossier) = (&main.edit.path, case.runs.dossier(address));
    let departure = case.departure(address, path, main.absorbed.unwrap_or(main.base));
    let until = departure.as_ref().map_or(usize::MAX, |departure| departure.at);
    let since = finding.began.latest.unwrap_or_default();
    let first_run = main
        .sightings
        .last()
        .map(|seen| seen.run)
        .or(main.run)
        .unwrap_or_else(|| case.runs.all.iter().position(|run| run.ended >= since).unwrap_or(usize::MAX));
    let overwrites = |attempt: &&Attempt| {
        attempt.run >= first_run
            && case.has_set(address, attempt, path)
            && case.run(attempt.run).after().is_some_and(|after| after < until)
    };
    let undo =
        Edit { path: path.clone(), before: main.edit.after.clone(), after: main.edit.before.clone(), noise: false };
    let mut calls = case.trail.of(address).iter().filter(|event| event.error.is_none() && event.time > since);
    let undone = calls
        .find(|event| sets_value(case.recorded.differ, event, &undo))
        .filter(|event| case.versions.get(until).is_none_or(|next| event.time < next.time));
    let clean = first_run
        .checked_sub(usize::from(main.run.is_none()))
        .filter(|run| *run < case.runs.all.len() && main.absorbed.is_none())
        .and_then(|run| case.next_clean_refresh(address, run, until));
    let restores = |value: &Option<Value>| case.same(value, &main.edit.before);
    match (main.absorbed, dossier.attempts.iter().find(overwrites), departure) {
        (None, Some(attempt), _)
            if undone.is_none_or(|event| event.time >= case.run(attempt.run).started.whole_seconds()) =>
        {
            case.resolve_by_run(
                finding,
                attempt.run,
                case.at_attempt("resolved", attempt, "an apply put the value back"),
            );
            case.run(attempt.run).base
        }
        (_, _, Some(departure)) if undone.is_none() || main.absorbed.is_some() => {
            let is_drifting_on =
                !restores(&departure.value) && departure.value.is_some() && case.was_only_read(address, departure.at);
            let value = case.show(&departure.value, address);
            case.resolve(
                finding,
                departure.at,
                &if is_drifting_on { format!("{value}, which came from outside too") } else { value },
            );
            Some(if is_drifting_on { departure.at - 1 } else { departure.at })
        }
        _ => {
            if let Some(event) = undone {
                finding.end(None, event.time, None);
                finding.tell(case.at_event("resolved", event));
            } else if let Some(run) = clean {
                finding.end(Some(since), case.run(run).ended, None);
                finding.tell(case.in_run("resolved", run, "a refresh read the old value again".into(), None));
                // The call's parameter may not be this attribute at all.
                finding.confidence = if main.run.is_none() { Confidence::Possible } else { finding.confidence };
            } else if main.absorbed.is_none() {
                case.doubt_after(finding, first_run.saturating_sub(usize::from(main.run.is_none())));
            }
            Some(main.absorbed.unwrap_or(main.base))
        }
    }
}
