//! An `unpersisted` resource: a log shows it being created, and no version has it. A killed apply leaves these.
//!
//! It is innocent when someone removed it by hand afterwards.

use crate::correlate::Attempt;
use crate::diagnose::case::Case;
use crate::diagnose::claims::Claims;
use crate::diagnose::finding::{Confidence, Finding, Kind, Severity, Window};
use crate::evidence::Verb;
use crate::terraform::Address;
use crate::text::shell_word;

pub fn detect(case: &Case, _: &mut Claims) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (address, dossier) in &case.runs.dossiers {
        for creation in dossier.attempts.iter().filter(|attempt| attempt.verb == Verb::Create && attempt.succeeded()) {
            let Some((_, after)) = case.run(creation.run).effect(case.recorded) else { continue };
            findings.extend(
                (case.recorded.instance)(address, after).is_none().then(|| describe(case, address, creation, after)),
            );
        }
    }
    findings
}

fn describe(case: &Case, address: &Address, creation: &Attempt, at: usize) -> Finding {
    let run = case.run(creation.run);
    // With no lock to place the run, the version that it wrote may be one that it was not matched with.
    let confidence = if run.lock.is_some() { Confidence::Likely } else { Confidence::Possible };
    let mut finding = case.finding(Kind::Unpersisted, Severity::High, confidence, at);
    case.about_resource(&mut finding, address.as_str());
    (finding.began, finding.last_good) = (Window::at(creation.time), run.base.map(|base| case.version(base)));
    (finding.caused_by, finding.recorded_by) = (run.actor().map(str::to_owned), None);
    let id = run.log().and_then(|log| log.mentions.get(address)).and_then(|mention| mention.id.as_str());
    let named = id.map_or(String::new(), |id| format!(" as {id}"));
    finding.summary = format!(
        "An apply created this resource{named}, and the state that it left does not have it. It probably exists, unmanaged."
    );
    finding.tell(case.at_attempt("created", creation, "the creation succeeded"));
    let later = case
        .runs
        .dossier(address)
        .attempts
        .iter()
        .find(|attempt| attempt.run > creation.run && attempt.error.is_some());
    finding.evidence.extend(later.map(|attempt| case.at_attempt("failed", attempt, "a later run failed on it")));
    let arrived = case.changes_between(address, at, usize::MAX).first().map(|entry| entry.at);
    let has_same_id = |at: &usize| {
        (case.recorded.instance)(address, *at)
            .is_some_and(|held| id.is_none_or(|id| held.attributes.text_of("id") == Some(id)))
    };
    arrived.filter(has_same_id).into_iter().for_each(|at| case.resolve(&mut finding, at, "the state has it"));
    finding.would_settle =
        Some(format!("terraform import {} {}", shell_word(address.as_str()), shell_word(id.unwrap_or("ID"))));
    finding.advice = Some("Import it, which fails if it does not exist; or delete it by hand.".into());
    finding.next = Some(case.history.command(&["log", "--since", &run.started.whole_seconds().to_string()]));
    finding
}
