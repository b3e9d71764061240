//! `partial-apply`: a run ended with an object tainted or deposed.
//!
//! `terraform taint` is innocent, and so is an object that is in that condition only in the middle of a run.

use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity};
use crate::diff::Action;
use crate::evidence::{Agent, StepResult};
use crate::history::Entry;
use crate::terraform::{Address, Path};
use crate::text::shell_word;
use crate::time::HOUR;

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    let marks =
        case.changes.values().flatten().filter(|entry| matches!(entry.change.action, Action::Taint | Action::Depose));
    for entry in marks {
        let (address, run) = (entry.change.address.with_deposed(None), case.runs.writer_of(entry.at));
        let (last, end) = (run.after().unwrap_or(entry.at), cleared(case, &entry.change.address, entry.at));
        let is_new_object = case.changes_between(&entry.change.address, entry.at.saturating_sub(1), entry.at).len() > 1
            || entry.at == 0;
        let is_by_hand =
            entry.change.action == Action::Taint && !run.is_apply() && (run.operation().is_some() || !is_new_object);
        let is_told = claims.has_version(entry.at) || claims.has_value(&address, &Path::default(), entry.at);
        let has_succeeded = run.whole_log().is_some() && !run.has_failed();
        if !is_by_hand && !is_told && !has_succeeded && end.is_none_or(|end| end > last) {
            claims.add(case, &address, &Path::default(), entry.at, end);
            findings.push(describe(case, entry, &address, last, end));
        }
    }
    findings
}

/// The first version after `after` without the deposed or tainted object.
fn cleared(case: &Case, address: &Address, after: usize) -> Option<usize> {
    let is_left = |at: usize| {
        (case.recorded.instance)(address, at).is_some_and(|held| held.tainted || address.deposed().is_some())
    };
    let afresh = (after + 1..case.versions.len()).filter(|at| case.versions[*at].after_gap);
    let own = case.changes_between(address, after, usize::MAX).iter().map(|entry| entry.at).find(|at| !is_left(*at));
    match case.moved(address, after).filter(|(_, at)| own.is_none_or(|own| *at < own)) {
        Some((target, at)) => cleared(case, target, at),
        None => own.into_iter().chain(afresh.into_iter().find(|at| !is_left(*at))).min(),
    }
}

fn describe(case: &Case, entry: &Entry, address: &Address, last: usize, end: Option<usize>) -> Finding {
    let (run, attempts) = (case.runs.writer_of(last), case.runs.dossier(address).attempts_in(case.runs.index_of(last)));
    let error = attempts.iter().find(|attempt| attempt.result == Some(StepResult::Errored));
    // With no lock or log to say where a run ends, this may be a version from the middle of one.
    let may_be_midway = match &run.lock {
        Some(lock) => lock.released.is_none() && last + 1 == case.versions.len(),
        None => {
            run.log.is_none()
                && end == Some(last + 1)
                && case.versions[last + 1].time - case.versions[last].time < HOUR / 4
        }
    };
    let is_inherited = case.history.is_edge(entry.at)
        && case.history.author(entry.at).is_none()
        && entry.change.action == Action::Taint;
    let during = run.started.whole_seconds()..=run.ended;
    let rejected = case
        .trail
        .of(address)
        .iter()
        .rfind(|event| event.agent == Agent::Terraform && during.contains(&event.time))
        .filter(|event| event.error.is_some());
    let confidence = match error.map(drop).or(rejected.map(drop)) {
        Some(()) => Confidence::Confirmed,
        None if may_be_midway || is_inherited => Confidence::Possible,
        None => Confidence::Likely,
    };
    let mut finding = case.finding(Kind::PartialApply, Severity::Medium, confidence, last);
    case.about_resource(&mut finding, address.as_str());
    finding.last_good = case.recorded.previous(entry.at).map(|good| case.version(good));
    let (left, meaning, advice) = match entry.change.address.deposed() {
        Some(key) => (
            format!("deposed object {key}"),
            "Its replacement was created, but the old object was not destroyed",
            "The next apply destroys the old object.",
        ),
        None => (
            "tainted".into(),
            "The object was created, but not completed, and is tainted",
            "The next apply replaces it; `terraform untaint` keeps it.",
        ),
    };
    finding
        .evidence
        .extend(error.map(|attempt| case.at_attempt("failed", attempt, &format!("the {} failed", attempt.verb))));
    finding.evidence.extend(rejected.filter(|_| error.is_none()).map(|event| case.at_event("rejected", event)));
    finding.tell(case.at_write("left", last, &left));
    match end {
        Some(end) => case.resolve(&mut finding, end, "cleared"),
        None => finding.advice = Some(advice.into()),
    }
    finding.summary = format!("An apply stopped half-way. {meaning}; it stayed that way {}.", finding.lasted());
    finding.would_settle = Some(match address.kind().starts_with("aws") {
        true => case.trail_command(address, last, run.started, run.ended),
        // No refresh can tell how a run ended, but a plan says whether the object is still to be replaced.
        false => format!("terraform plan {}", shell_word(&format!("-target={address}"))),
    });
    if confidence < Confidence::Confirmed {
        let log = "That run's log would give the error: add it with `tfhist evidence add`.";
        finding.advice = Some(finding.advice.map_or(log.into(), |advice| format!("{advice} {log}")));
    }
    finding.next = Some(case.history.command(&["trace", address.as_str()]));
    finding
}
