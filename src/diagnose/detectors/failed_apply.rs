//! `failed-apply`: an update failed, yet the state recorded the new value.
//!
//! It is innocent when the call took effect and only the wait for it failed, which a later refresh shows.

use std::rc::Rc;

use crate::correlate::{Attempt, is_drift_noise, sets_value};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, FindingStatus, Kind, Severity, Window};
use crate::diff::{Action, Edit};
use crate::evidence::{Agent, Event, StepResult, Verb};
use crate::history::Entry;
use crate::terraform::{Address, Value};
use crate::text::{count, some_of};
use crate::time::SECOND;

/// One run's failed update of one resource.
struct Failure<'a> {
    address: &'a Address,
    run: usize,
    at: usize,
    /// What the state took. The best proven comes first.
    edits: Vec<&'a Edit>,
    logged: Option<&'a Attempt>,
    rejected: Option<&'a Rc<Event>>,
}

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (address, entries) in case.managed() {
        let has_errors =
            case.runs.dossier(address).attempts.iter().any(|attempt| attempt.result == Some(StepResult::Errored))
                || case.trail.of(address).iter().any(|event| event.error.is_some());
        let by_run =
            entries.chunk_by(|a, b| case.runs.index_of(a.at) == case.runs.index_of(b.at)).filter(|_| has_errors);
        for written in by_run {
            if let Some(failure) = failure(case, claims, address, written) {
                findings.push(describe(case, claims, &failure));
            }
        }
    }
    findings
}

fn is_secret(edit: &Edit) -> bool {
    edit.after.as_ref().is_some_and(Value::holds_secret)
}

/// `written` is what one run changed in the resource.
fn failure<'a>(case: &'a Case, claims: &Claims, address: &'a Address, written: &'a [Entry]) -> Option<Failure<'a>> {
    let (at, index) = (written[0].at, case.runs.index_of(written[0].at));
    let (run, dossier) = (case.run(index), case.runs.dossier(address));
    if written.iter().any(|entry| !matches!(entry.change.action, Action::Update | Action::Move))
        || case.was_applied(address, at)
    {
        return None;
    }
    let logged = dossier
        .attempts_in(index)
        .iter()
        .find(|attempt| attempt.verb == Verb::Update && attempt.result == Some(StepResult::Errored));
    // A write outside any lock or log has no known start.
    let from = if run.started < run.ended {
        run.started
    } else {
        case.recorded.previous(at).map_or(run.started, |previous| case.versions[previous].time)
    };
    let calls =
        case.trail.of(address).iter().filter(|event| {
            event.agent == Agent::Terraform && (from - SECOND..=run.ended + SECOND).contains(&event.time)
        });
    let call = |edit: &Edit, failed: bool| {
        calls.clone().find(|event| event.error.is_some() == failed && sets_value(case.recorded.differ, event, edit))
    };
    let drift = dossier.sighting_in(case.runs.planner_of(index));
    let is_only_call = calls.clone().all(|event| event.error.is_some());
    let was_asked_for = |edit: &&Edit| match logged {
        Some(attempt) => attempt
            .plan()
            .map_or(drift.is_none_or(|seen| seen.edit_at(&edit.path).is_none()), |plan| plan.may_change(&edit.path)),
        // CloudTrail hides a secret, but one that changed beside nothing but rejected calls was in them.
        None => call(edit, true).is_some() || (is_secret(edit) && is_only_call && calls.clone().next().is_some()),
    };
    let edits =
        written.iter().map(|entry| &entry.change.edit).filter(|edit| !edit.path.is_empty() && !is_drift_noise(edit));
    let edits = edits.filter(|edit| !claims.has_change(address, &edit.path, at) && call(edit, false).is_none());
    let mut edits: Vec<&Edit> = edits.filter(was_asked_for).collect();
    let error =
        logged.and_then(|attempt| attempt.error.as_deref()).unwrap_or_default().to_lowercase().replace(['_', ' '], "");
    let is_blamed = |edit: &Edit| edit.path.root().is_some_and(|name| error.contains(&name.replace('_', "")));
    edits.sort_by_key(|edit| {
        (call(edit, true).is_none(), drifted_back(case, address, edit, at).is_none(), !is_blamed(edit), is_secret(edit))
    });
    let rejected = call(edits.first()?, true).or_else(|| calls.clone().find(|_| is_only_call));
    Some(Failure { address, run: index, at, edits, logged, rejected })
}

/// A refresh that read the old value while the state held the new: its sighting, or `None` for the version it wrote.
fn drifted_back(case: &Case, address: &Address, edit: &Edit, at: usize) -> Option<Option<usize>> {
    let departure = case.departure(address, &edit.path, at);
    let until = departure.as_ref().map_or(usize::MAX, |departure| departure.at);
    let mut sightings =
        case.runs.dossier(address).sightings.iter().enumerate().filter(|(_, seen)| (at..until).contains(&seen.base));
    let seen =
        sightings.find(|(_, seen)| seen.edit_at(&edit.path).is_some_and(|drift| case.same(&drift.after, &edit.before)));
    let written_back = departure
        .filter(|departure| case.same(&departure.value, &edit.before) && case.was_only_read(address, departure.at));
    seen.map(|(index, _)| Some(index)).or(written_back.map(|_| None))
}

fn describe(case: &Case, claims: &mut Claims, failure: &Failure) -> Finding {
    let (address, at, main) = (failure.address, failure.at, failure.edits[0]);
    let (dossier, run) = (case.runs.dossier(address), case.run(failure.run));
    let (good, bad) = case.contrast(main, address);
    let mut finding = case.finding(Kind::FailedApply, Severity::High, Confidence::Likely, at);
    case.about_edits(&mut finding, address, &failure.edits, at - 1);
    (finding.state_value, finding.real_value) = (main.after.clone(), main.before.clone());
    finding.caused_by = run.actor().or(failure.rejected.map(|event| event.actor.as_str())).map(str::to_owned);
    case.tell_last_good(&mut finding, good.clone());
    finding.evidence.extend(failure.logged.map(|attempt| case.at_attempt("failed", attempt, "the update failed")));
    // The log has given the error's whole message already.
    let code = |event: &Event| event.error.as_deref()?.split(": ").next().map(str::to_owned);
    let brief =
        |event: &Event| Event { error: failure.logged.and(code(event)).or(event.error.clone()), ..event.clone() };
    finding.evidence.extend(failure.rejected.map(|event| case.at_event("rejected", &brief(event))));
    finding.tell(case.at_write("diverged", at, &bad));

    let ending = end(case, &mut finding, failure);
    let seen = drifted_back(case, address, main, at)
        .filter(|seen| seen.is_none_or(|seen| dossier.sightings[seen].run <= ending.run));
    finding.evidence.extend(seen.flatten().map(|seen| case.at_sighting(&dossier.sightings[seen], &good)));
    let mut trusting = 0;
    for index in (failure.run + 1..ending.run).filter(|index| case.run(*index).whole_log().is_some()) {
        let (later, planned_in) = (case.run(index), case.runs.planner_of(index));
        if let Some(again) = dossier.attempts_in(index).iter().find(|attempt| !attempt.succeeded()) {
            finding.tell(case.at_attempt("failed", again, "it failed again"));
        } else if !later.refreshed(address)
            && case.run(planned_in).plan.as_ref().is_none_or(|plan| plan.piece.drift.is_empty())
            && dossier.sighting_in(planned_in).is_none()
            && dossier.attempts_in(index).is_empty()
        {
            let who = later.actor().map_or(String::new(), |actor| format!(" by {actor}"));
            finding.tell(case.in_run("trusted", index, format!("an apply{who} went ahead on this value"), None));
            trusting += 1;
        }
    }
    let is_proven = failure.rejected.is_some() && failure.logged.is_some();
    let may_be_drift =
        failure.logged.is_some_and(|attempt| attempt.plan().is_none()) && dossier.sighting_in(failure.run).is_some();
    finding.confidence = match seen {
        Some(_) => Confidence::Confirmed,
        None if is_proven => Confidence::Confirmed,
        None if failure.rejected.is_none() && (ending.is_doubtful || may_be_drift) => Confidence::Possible,
        None => Confidence::Likely,
    };
    let certainty = if finding.confidence == Confidence::Confirmed { "" } else { "probably " };
    finding.summary = format!(
        "An update failed, yet the state said {bad} {} while the real value was {certainty}{good}.",
        finding.lasted()
    );
    if trusting > 0 {
        finding.summary += &format!(" {} trusted it.", count(trusting, "apply"));
    }
    if !finding.side_effects.is_empty() {
        finding.summary +=
            &format!(" The same write changed {}, which may be false too.", some_of(&finding.side_effects, 3));
    }
    finding.would_settle = Some(match finding.ended.latest {
        Some(_) => case.trail_command(address, at, run.started, run.ended),
        None => case.refresh_command(address),
    });
    finding.advice = finding
        .ended
        .latest
        .is_none()
        .then(|| "Run `terraform apply -refresh-only`, mend the cause of the error, and apply again.".into());
    if let Some(secret) = failure.edits.iter().find(|edit| is_secret(edit) && !was_set_since(case, failure, edit)) {
        finding.advice = Some(format!(
            "No refresh reads {} back, and Terraform believes that it is set. Give it a new value, and apply.",
            secret.path
        ));
        if finding.status == FindingStatus::Resolved {
            (finding.status, finding.ended) = (FindingStatus::Unknown, Window::default());
            finding.summary += &format!(" Nothing shows that {} was set since.", secret.path);
        }
    }
    for edit in &failure.edits {
        let departure = case.departure(address, &edit.path, at).map(|departure| departure.at);
        claims.add(case, address, &edit.path, at, ending.claim_upto.or(departure));
    }
    finding
}

fn was_set_since(case: &Case, failure: &Failure, edit: &Edit) -> bool {
    let mut later = case
        .runs
        .dossier(failure.address)
        .attempts
        .iter()
        .filter(|attempt| attempt.run > failure.run && attempt.succeeded());
    let tries_it =
        |attempt: &Attempt| attempt.plan().map_or(failure.edits.len() == 1, |plan| plan.may_change(&edit.path));
    case.departure(failure.address, &edit.path, failure.at).is_some() || later.any(tries_it)
}

struct Ending {
    /// The run that ended it, or one past the last.
    run: usize,
    /// Set when it ended while the state kept the value.
    claim_upto: Option<usize>,
    /// A refresh found the new value real, so the update may have worked after all.
    is_doubtful: bool,
}

fn end(case: &Case, finding: &mut Finding, failure: &Failure) -> Ending {
    let (address, main, dossier) = (failure.address, failure.edits[0], case.runs.dossier(failure.address));
    let departure = case.departure(address, &main.path, failure.at);
    let until = departure.as_ref().map_or(usize::MAX, |departure| departure.at);
    let is_retry = |attempt: &&Attempt| {
        attempt.run > failure.run
            && case.has_set(address, attempt, &main.path)
            && case.run(attempt.run).after().is_some_and(|after| after < until)
    };
    let retry = dossier.attempts.iter().find(is_retry);
    let is_accepted = |event: &&Rc<Event>| {
        let is_in_time = event.time > case.versions[failure.at].time
            && case.versions.get(until).is_none_or(|next| event.time < next.time);
        is_in_time && event.error.is_none() && sets_value(case.recorded.differ, event, main)
    };
    let accepted = case
        .trail
        .of(address)
        .iter()
        .find(is_accepted)
        .filter(|event| retry.is_none_or(|retry| event.time < case.run(retry.run).started - SECOND));
    // A secret is never read back, so a clean refresh says nothing about it.
    let is_readable = !is_secret(main);
    let clean = case
        .next_clean_refresh(address, failure.run, until)
        .filter(|run| is_readable && retry.is_none_or(|retry| *run < retry.run));
    let kept =
        |run: usize, is_doubtful| Ending { run, claim_upto: case.run(run).after().max(Some(failure.at)), is_doubtful };
    if let Some(event) = accepted {
        finding.end(None, event.time, None);
        finding.tell(case.at_event("resolved", event));
        let run =
            case.runs.all.iter().rposition(|run| run.started.whole_seconds() <= event.time).unwrap_or(failure.run);
        kept(run.max(failure.run), false)
    } else if let Some(run) = clean {
        finding.tell(case.in_run(
            "resolved",
            run,
            "a refresh found the state right; the update may have taken effect after all".into(),
            None,
        ));
        finding.end(None, case.run(run).ended, None);
        finding.ended = Window::between(case.versions[failure.at].time, case.run(run).ended);
        kept(run, true)
    } else if let Some(retry) = retry {
        case.resolve_by_run(finding, retry.run, case.at_attempt("resolved", retry, "a retry succeeded"));
        kept(retry.run, false)
    } else if let Some(departure) = departure {
        case.resolve(finding, departure.at, &case.show(&departure.value, address));
        Ending { run: case.runs.index_of(departure.at), claim_upto: None, is_doubtful: false }
    } else if let Some(update) = dossier
        .attempts
        .iter()
        .find(|attempt| attempt.run > failure.run && attempt.succeeded() && attempt.plan().is_none())
    {
        finding.status = FindingStatus::Unknown;
        finding.tell(case.at_attempt("perhaps", update, "an update succeeded; its log does not say of what"));
        Ending { run: update.run, claim_upto: None, is_doubtful: false }
    } else {
        if is_readable {
            case.doubt_after(finding, failure.run);
        }
        Ending { run: case.runs.all.len(), claim_upto: None, is_doubtful: false }
    }
}
