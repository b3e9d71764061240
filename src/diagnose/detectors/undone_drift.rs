//! An `out-of-band` change that an apply put back, from a log that gives no values for it.
//!
//! It is innocent when the drift was noise and the update had another reason.

use super::drift::{foreign_calls, last_matched};
use crate::correlate::{Attempt, is_about};
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity, Window};
use crate::diff::Edit;
use crate::evidence::Verb;
use crate::terraform::{Address, Path};

pub fn detect(case: &Case, claims: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (address, dossier) in &case.runs.dossiers {
        for update in dossier.attempts.iter().filter(|attempt| attempt.verb == Verb::Update && attempt.succeeded()) {
            let Some((base, after)) = case.run(update.run).effect(case.recorded) else { continue };
            let path =
                put_back(case, address, update, base, after).filter(|path| !claims.has_value(address, path, base));
            findings.extend(path.map(|path| describe(case, address, update, path, base)));
        }
    }
    findings
}

/// An update that leaves the state as it was can only have put reality back. The path is empty if the log gives none.
fn put_back(case: &Case, address: &Address, update: &Attempt, base: usize, after: usize) -> Option<Path> {
    let changes = case.changes_between(address, base, after);
    match update.plan() {
        Some(plan) => {
            let is_kept = |path: &&Path| changes.iter().all(|entry| entry.change.edit.path.root() != path.root());
            let is_held =
                |path: &&Path| case.recorded.value(address, path, base).is_some_and(|value| !value.is_empty());
            plan.hidden.iter().filter(is_kept).find(is_held).filter(|_| case.run(plan.run).refreshed(address)).cloned()
        }
        None => {
            (changes.is_empty() && case.runs.dossier(address).sighting_in(update.run).is_some()).then(Path::default)
        }
    }
}

fn describe(case: &Case, address: &Address, update: &Attempt, path: Path, base: usize) -> Finding {
    let (from, to) = (last_matched(case, address, &path, base, update.run), case.run(update.run).started);
    let calls: Vec<_> = foreign_calls(case, address, Window::between(from, to)).collect();
    let call = calls.iter().rfind(|event| is_about(event, address));
    let stale = case.stale_at(call.copied(), base);
    let mut finding = case.finding(
        Kind::OutOfBand,
        Severity::Medium,
        if call.is_some() { Confidence::Likely } else { Confidence::Possible },
        stale,
    );
    match path.is_empty() {
        true => case.about_resource(&mut finding, address.as_str()),
        false => case.about_edits(&mut finding, address, &[&Edit { path, ..Edit::default() }], base),
    }
    (finding.last_good, finding.began) =
        (Some(case.version(stale)), call.map_or(Window::between(from, to), |call| Window::at(call.time)));
    (finding.caused_by, finding.recorded_by) = (call.map(|call| call.actor.clone()), None);
    let cause =
        call.map_or("a change from outside".into(), |call| format!("what {} did {}", call.actor, call.agent.means()));
    finding.summary = format!(
        "An apply had to update this to make it what the state said already, so it probably undid {cause}. Its log gives no values."
    );
    finding.evidence.extend(calls.iter().rev().take(3).map(|event| {
        case.at_event(if call.is_some_and(|call| call.id == event.id) { "changed" } else { "perhaps" }, event)
    }));
    let seen = case.runs.dossier(address).sighting_in(update.run);
    finding.evidence.extend(seen.map(|seen| case.at_sighting(seen, "something other than the state held")));
    case.resolve_by_run(&mut finding, update.run, case.at_attempt("resolved", update, "an apply updated it"));
    finding.would_settle = Some(case.trail_command(address, base, from, to));
    finding.next = Some(case.history.command(&["trace", address.as_str()]));
    finding
}
