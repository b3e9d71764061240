//! `unpersisted`: an update succeeded, but the state kept the old value, usually because the read-back was stale.
//!
//! When the API accepted the call and ignored it, the state is right; a refresh that finds no drift shows that.

use std::rc::Rc;

use super::drift::foreign_call;
use super::perpetual_diff::unlanded;
use crate::correlate::{Attempt, Citation, Intent, values_set};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, FindingStatus, Kind, Severity, Window};
use crate::diff::Edit;
use crate::evidence::{Agent, Event, StepResult, Verb};
use crate::terraform::Address;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for address in case.resources() {
        let logged = case.runs.dossier(address).attempts.iter().filter(|attempt| attempt.verb == Verb::Update);
        let (certain, vague): (Vec<_>, Vec<_>) =
            logged.partition(|attempt| attempt.succeeded() && attempt.plan().is_some());
        let calls = attempts_in_trail(case, address);
        for (attempt, needs_proof) in certain
            .into_iter()
            .map(|attempt| (attempt, false))
            .chain(calls.iter().chain(vague).map(|attempt| (attempt, true)))
        {
            let Some((mut edits, false)) = unlanded(case, address, attempt) else { continue };
            let at = case.run(attempt.run).after().unwrap_or(0);
            if attempt.plan().is_none() {
                edits = next_drift(case, address, attempt, at);
            }
            edits.retain(|edit| !claims.has_value(address, &edit.path, at));
            edits.sort_by_key(|edit| proof(case, address, edit, attempt, at).is_none());
            // Short of a plan and a log, only a refresh that reads the new value shows that it was set at all.
            if edits.first().is_some_and(|main| !needs_proof || proof(case, address, main, attempt, at).is_some()) {
                findings.push(describe(case, claims, address, attempt, &edits));
            }
        }
    }
    findings
}

/// Terraform's successful calls during an apply, each as an attempt to set what its parameters name.
fn attempts_in_trail(case: &Case, address: &Address) -> Vec<Attempt> {
    let attempt = |event: &Rc<Event>| {
        let begun = case.runs.all.partition_point(|run| run.started.whole_seconds() <= event.time);
        let run =
            (0..begun).rev().take(3).find(|run| case.run(*run).is_apply() && event.time <= case.run(*run).ended)?;
        let edits = values_set(event, &(case.recorded.instance)(address, case.run(run).base?)?.attributes);
        let (verb, source, none) = (Verb::Update, Citation::from(&**event), Vec::new);
        let intent = Some(Rc::new(Intent {
            run,
            verb,
            source: source.clone(),
            has_values: true,
            edits,
            unknown: none(),
            hidden: none(),
        }));
        Some(Attempt { run, verb, result: Some(StepResult::Done), time: event.time, source, error: None, intent })
    };
    case.trail
        .of(address)
        .iter()
        .filter(|event| event.agent == Agent::Terraform && event.error.is_none())
        .filter_map(attempt)
        .collect()
}

/// After an update whose values are not known, whatever the very next refresh finds may be what it set.
fn next_drift(case: &Case, address: &Address, attempt: &Attempt, at: usize) -> Vec<Edit> {
    let (dossier, later) = (case.runs.dossier(address), case.changes_between(address, at, usize::MAX));
    let until = later.first().map_or(usize::MAX, |entry| entry.at);
    let is_next = |run: usize| {
        case.next_clean_refresh(address, attempt.run, until).is_none_or(|clean| clean > run)
            && dossier.attempts.iter().all(|other| other.run <= attempt.run || other.run >= run)
    };
    let seen =
        dossier.sightings.iter().find(|seen| seen.run > attempt.run && seen.base < until && !seen.edits.is_empty());
    let absorbed = || {
        later.iter().take_while(|entry| {
            entry.at == until && case.was_only_read(address, until) && is_next(case.runs.index_of(until))
        })
    };
    let absorbed = || absorbed().map(|entry| entry.change.edit.clone()).filter(|edit| !edit.path.is_empty()).collect();
    let mut edits: Vec<Edit> = seen.filter(|seen| is_next(seen.run)).map_or_else(absorbed, |seen| seen.edits.clone());
    edits.retain(|edit| {
        foreign_call(case, address, edit, Window { earliest: Some(attempt.time), latest: None }).is_none()
    });
    edits
}

/// The run whose refresh read the new value.
fn proof(case: &Case, address: &Address, edit: &Edit, attempt: &Attempt, at: usize) -> Option<usize> {
    let departure = case.departure(address, &edit.path, at);
    let until = departure.as_ref().map_or(usize::MAX, |departure| departure.at);
    let mut sightings =
        case.runs.dossier(address).sightings.iter().filter(|seen| seen.run > attempt.run && seen.base < until);
    let seen =
        sightings.find(|seen| seen.edit_at(&edit.path).is_some_and(|drift| case.same(&drift.after, &edit.after)));
    let absorbed = departure
        .filter(|departure| case.same(&departure.value, &edit.after) && case.was_only_read(address, departure.at));
    seen.map(|seen| seen.run).or(absorbed.map(|departure| case.runs.index_of(departure.at)))
}

fn describe(case: &Case, claims: &mut Claims, address: &Address, attempt: &Attempt, edits: &[Edit]) -> Finding {
    let (main, run) = (&edits[0], case.run(attempt.run));
    let at = run.after().unwrap_or(0);
    let (proof, departure) = (proof(case, address, main, attempt, at), case.departure(address, &main.path, at));
    let clean =
        case.next_clean_refresh(address, attempt.run, departure.as_ref().map_or(usize::MAX, |departure| departure.at));
    let confidence = match proof {
        _ if !attempt.succeeded() || attempt.plan().is_none() => Confidence::Possible,
        // With neither lock nor version to place it, the run's write may be one that it was not matched with.
        _ if run.lock.is_none()
            && run.wrote.is_empty()
            && proof.is_none_or(|run| case.runs.dossier(address).sighting_in(run).is_none()) =>
        {
            Confidence::Possible
        }
        Some(_) => Confidence::Confirmed,
        None if clean.is_some() => Confidence::Possible,
        None => Confidence::Likely,
    };
    let mut finding = case.finding(Kind::Unpersisted, Severity::Medium, confidence, at);
    case.about_edits(&mut finding, address, &edits.iter().collect::<Vec<_>>(), at);
    (finding.state_value, finding.real_value) = (main.before.clone(), main.after.clone());
    (finding.began, finding.last_good) = (Window::at(attempt.time), run.base.map(|base| case.version(base)));
    (finding.caused_by, finding.recorded_by) = (run.actor().map(str::to_owned), run.actor().map(str::to_owned));
    let (old, new) = case.contrast(main, address);
    case.tell_last_good(&mut finding, old.clone());
    finding.evidence.extend(
        attempt
            .plan()
            .map(|plan| case.in_run("planned", plan.run, format!("{old} to {new}"), Some(plan.source.to_string()))),
    );
    let outcome = if attempt.succeeded() { "the update succeeded" } else { "the update did not finish" };
    finding.evidence.extend(attempt.result.map(|_| case.at_attempt("applied", attempt, outcome)));
    finding.evidence.extend((!run.wrote.is_empty()).then(|| case.at_write("diverged", at, &format!("still {old}"))));
    let seen = proof.and_then(|run| case.runs.dossier(address).sighting_in(run));
    finding.evidence.extend(seen.map(|seen| case.at_sighting(seen, &new)));
    if let Some(clean) = clean.filter(|_| proof.is_none()) {
        finding.tell(case.in_run(
            "refreshed",
            clean,
            "a refresh found no drift, so the API may have ignored the change".into(),
            None,
        ));
        finding.status = FindingStatus::Unknown;
    }
    match &departure {
        Some(departure) => case.resolve(&mut finding, departure.at, &case.show(&departure.value, address)),
        None => {
            finding.advice =
                Some("Run `terraform apply -refresh-only`, so that the state and its outputs catch up.".into())
        }
    }
    let lasted = finding.lasted();
    finding.summary = match (attempt.succeeded(), attempt.plan()) {
        (true, Some(_)) => format!("An apply set this to {new} and succeeded, but the state kept {old} {lasted}."),
        (true, None) => format!(
            "An update succeeded and left {old} in the state; the next refresh read {new}. Its log does not say what it set, so this may also be a change from outside."
        ),
        (false, _) => format!(
            "An apply that is not known to have finished left {old} in the state, and a later refresh read {new}. That apply may have set it, or it may be a change from outside."
        ),
    };
    finding.would_settle = Some(if departure.is_some() || proof.is_some() {
        case.trail_command(address, at, run.started, run.ended)
    } else {
        case.refresh_command(address)
    });
    for edit in edits {
        let departure = case.departure(address, &edit.path, at).map(|departure| departure.at);
        claims.add(
            case,
            address,
            &edit.path,
            at,
            clean.filter(|_| proof.is_none()).and_then(|run| case.run(run).after()).or(departure),
        );
    }
    finding
}
