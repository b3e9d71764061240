//! An `out-of-band` deletion: a resource that the state tracks no longer exists.
//!
//! It is innocent for things that expire by design, such as a spot instance.

use std::rc::Rc;

use super::drift::{foreign_calls, last_matched};
use crate::correlate::{is_about, is_deletion};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity, Window};
use crate::diagnose::telling::finding_id;
use crate::diff::Action;
use crate::evidence::{Event, Verb};
use crate::terraform::{Address, Path};

/// A sign that the resource was gone while the version at `base` was current.
struct Sign {
    base: usize,
    /// The run that noticed, unless only CloudTrail shows it.
    run: Option<usize>,
    confidence: Confidence,
}

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for address in case.resources() {
        let mut told_upto = None;
        for sign in signs(case, address) {
            if told_upto.is_none_or(|upto| sign.base >= upto)
                && !claims.has_value(address, &Path::default().key("id"), sign.base)
            {
                let (finding, upto) = describe(case, claims, address, &sign);
                claims.add(case, address, &Path::default(), sign.base, upto);
                told_upto = Some(upto.unwrap_or(usize::MAX).max(sign.base + 1));
                findings.push(finding);
            }
        }
    }
    findings
}

fn signs(case: &Case, address: &Address) -> Vec<Sign> {
    let dossier = case.runs.dossier(address);
    let seen = dossier.sightings.iter().filter(|seen| seen.is_gone).map(|seen| Sign {
        base: seen.base,
        run: Some(seen.run),
        confidence: Confidence::Likely,
    });
    let mut signs: Vec<Sign> = seen.collect();
    for at in
        case.changes_of(address).iter().filter(|entry| entry.change.action == Action::Delete).map(|entry| entry.at)
    {
        let (index, run) = (case.runs.index_of(at), case.runs.writer_of(at));
        let was_planned = dossier.intent_in(case.runs.planner_of(index)).is_some();
        let confidence = if run.refreshed(address) { Confidence::Likely } else { Confidence::Possible };
        signs.extend((case.was_only_read(address, at) && !was_planned).then_some(Sign {
            base: at - 1,
            run: Some(index),
            confidence,
        }));
    }
    // A plan hides drift that it can mend, but creating what the state holds and a refresh just looked for shows it.
    for intent in
        dossier.intents.iter().filter(|intent| intent.verb == Verb::Create && case.run(intent.run).refreshed(address))
    {
        let held = case
            .run(intent.run)
            .effect(case.recorded)
            .filter(|(base, _)| (case.recorded.instance)(address, *base).is_some());
        signs.extend(held.map(|(base, _)| Sign { base, run: Some(intent.run), confidence: Confidence::Likely }));
    }
    for event in foreign_calls(case, address, Window::default()).filter(|event| is_deletion(event, address)) {
        let base = case
            .recorded
            .current_at(event.time)
            .filter(|base| case.versions[*base].is_readable() && (case.recorded.instance)(address, *base).is_some());
        let is_noticed = |base: &usize| {
            signs.iter().any(|sign| {
                sign.run.is_some()
                    && sign.base >= *base
                    && case.arrival(address, &Path::default().key("id"), sign.base).0 <= *base
            })
        };
        signs.extend(base.filter(|base| !is_noticed(base)).map(|base| Sign {
            base,
            run: None,
            confidence: Confidence::Likely,
        }));
    }
    signs.sort_by_key(|sign| (sign.base, sign.run));
    signs
}

/// The call that deleted it. One with no id of its own, such as a route, is named by what it refers to.
fn deletion<'a>(case: &'a Case, address: &Address, base: usize, window: Window) -> Option<&'a Rc<Event>> {
    let held = (case.recorded.instance)(address, base)?;
    let values = held.attributes.scalars();
    let owners = values.iter().flat_map(|value| case.owners(value));
    let mut indirect = owners.flat_map(|owner| foreign_calls(case, &owner, window).collect::<Vec<_>>());
    let is_only_about_it = |event: &&Rc<Event>| {
        is_deletion(event, address) && event.parameters.scalars().iter().all(|text| values.contains(text))
    };
    foreign_calls(case, address, window)
        .rfind(|event| is_deletion(event, address))
        .or_else(|| indirect.find(is_only_about_it))
}

/// Also returns the version by which the resource existed again.
fn describe(case: &Case, claims: &mut Claims, address: &Address, sign: &Sign) -> (Finding, Option<usize>) {
    let (id, dossier) = (Path::default().key("id"), case.runs.dossier(address));
    let window = match sign.run {
        Some(run) => Window::between(last_matched(case, address, &id, sign.base, run), case.run(run).ended),
        None => Window {
            earliest: Some(case.versions[sign.base].time),
            latest: case.versions.get(sign.base + 1).map(|next| next.time),
        },
    };
    let call = deletion(case, address, sign.base, window);
    call.into_iter().for_each(|call| claims.add_call(call, address));
    let stale = case.stale_at(call, sign.base);
    let mut later = case
        .changes_between(address, sign.base, usize::MAX)
        .iter()
        .filter(|entry| matches!(entry.change.action, Action::Delete | Action::Create | Action::Replace))
        .peekable();
    let dropped = later.next_if(|entry| entry.change.action == Action::Delete).map(|entry| entry.at);
    let confidence = if call.is_some() && (sign.run.is_some() || dropped.is_some()) {
        Confidence::Confirmed
    } else {
        sign.confidence
    };
    let mut finding = case.finding(Kind::OutOfBand, Severity::High, confidence, dropped.unwrap_or(stale));
    finding.id =
        finding_id(&[&finding.state_id, address.as_str(), &case.versions[case.arrival(address, &id, sign.base).0].id]);
    (finding.address, finding.last_good) = (Some(address.to_string()), Some(case.version(stale)));
    (finding.began, finding.caused_by) =
        (call.map_or(window, |call| Window::at(call.time)), call.map(|call| call.actor.clone()));
    finding.recorded_by = dropped.and_then(|at| case.history.author(at)).map(str::to_owned);
    case.tell_last_good(&mut finding, "the state tracks it".into());
    finding.evidence.extend(call.map(|call| case.at_event("deleted", call)));
    if let Some(run) = sign.run.filter(|run| case.run(*run).has_evidence()) {
        let source = dossier.sighting_in(run).map(|seen| seen.source.to_string());
        finding.tell(case.in_run("observed", run, "a refresh did not find it".into(), source));
    }
    finding.evidence.extend(dropped.map(|at| case.at_write("absorbed", at, "the state dropped it")));

    // An object that is named by its id can be created again without any version changing.
    let is_rebuild = |run: usize| sign.run.map_or(case.run(run).base >= Some(sign.base), |noticed| run >= noticed);
    let rebuilt = dossier
        .attempts
        .iter()
        .find(|attempt| attempt.verb == Verb::Create && attempt.succeeded() && is_rebuild(attempt.run));
    let back = later.next().map(|entry| entry.at);
    let mut calls = case
        .trail
        .of(address)
        .iter()
        .filter(|event| event.error.is_none() && finding.began.latest.is_some_and(|gone| event.time >= gone));
    let created = calls.find(|event| event.name.starts_with("Create") && is_about(event, address));
    match (rebuilt.filter(|attempt| back.is_none() || case.run(attempt.run).after() <= back), back) {
        (Some(attempt), _) => case.resolve_by_run(
            &mut finding,
            attempt.run,
            case.at_attempt("resolved", attempt, "an apply created it again"),
        ),
        (None, Some(at)) => case.resolve(&mut finding, at, "it exists again"),
        (None, None) if let Some(event) = created => {
            finding.end(None, event.time, None);
            finding.tell(case.at_event("resolved", event));
        }
        (None, None) => {
            sign.run.into_iter().filter(|_| dropped.is_none()).for_each(|run| case.doubt_after(&mut finding, run));
            finding.advice = Some(
                "An apply creates it again, empty. If it should stay gone, take it out of the configuration.".into(),
            )
        }
    }
    finding.summary = match call {
        Some(call) => {
            format!("{} deleted this resource {} while the state still tracked it.", call.actor, call.agent.means())
        }
        None => "This resource was deleted outside Terraform while the state still tracked it.".into(),
    };
    let (from, to) = (window.earliest.unwrap_or_default(), window.latest);
    finding.would_settle = Some(if call.is_some() {
        case.refresh_command(address)
    } else {
        case.trail_command(address, sign.base, from, to)
    });
    finding.next = Some(case.history.command(&["trace", address.as_str()]));
    (finding, rebuilt.and_then(|attempt| case.run(attempt.run).after()).into_iter().chain(back).min())
}
