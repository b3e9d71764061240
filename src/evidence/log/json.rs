//! The events of `-json` output. They name resources and ids, and never an attribute's value.

use super::mixture::Mixture;
use super::nameless_errors::ErrorPlace;
use super::runs::LogRuns;
use crate::evidence::{Delta, Failure, Invocation, Outcome, StepResult, Verb, Zone};
use crate::terraform::{Address, Value};
use crate::time::Time;

pub fn read(runs: &mut LogRuns, mixture: &mut Mixture, event: &Value) {
    let Some(kind) = event.text_of("type") else { return };
    if kind == "version" {
        runs.end_run();
        mixture.start_run(&runs.finished);
    }
    if let Some(time) = event.text_of("@timestamp").and_then(Time::parse) {
        (runs.time, runs.zone) = (Some(time), Zone::Stated);
    }
    let line = runs.line;
    let payload = event.get("hook").or(event.get("change")).unwrap_or(&Value::Null);
    if let Some(invocation) = Invocation::of_event(kind, payload) {
        return runs.add_invocation(invocation);
    }
    let address = payload.get("resource").and_then(|resource| resource.text_of("addr")).and_then(Address::parse);
    let id = payload.text_of("id_value").filter(|_| payload.text_of("id_key").is_none_or(|key| key == "id"));
    let verb = payload
        .text_of("action")
        .and_then(|action| if action == "remove" { Some(Verb::Forget) } else { action.parse().ok() });
    if is_out_of_order(runs, kind, event, address.as_ref().filter(|_| verb.is_some())) {
        mixture.note_disorder();
    }
    match (kind, address.as_ref().filter(|address| address.is_managed()).zip(verb)) {
        ("apply_start", Some((address, verb))) => mixture.start_step(address, verb, id, runs.time, line),
        ("apply_complete", Some((address, verb))) => mixture.complete_step(address, verb, id, runs.time, line),
        _ => {}
    }
    if let Some(address) = address.as_ref().filter(|_| kind == "planned_change" && payload.get("importing").is_some()) {
        runs.run().imports.insert(address.clone());
    }
    match (kind, address, verb) {
        ("apply_start", Some(address), Some(verb)) => runs.start_step(address, verb, id),
        ("apply_complete", Some(address), Some(verb)) => runs.end_step(address, verb, id, StepResult::Done),
        ("apply_errored", Some(address), Some(verb)) => runs.end_step(address, verb, id, StepResult::Errored),
        ("planned_change" | "resource_drift", Some(address), Some(verb)) => {
            let run = runs.run();
            run.mention(&address, None);
            if kind == "resource_drift" { &mut run.drift } else { &mut run.planned }
                .push(Delta::new(address, verb, line));
        }
        (_, Some(address), _) => runs.run().mention(&address, id).refreshed |= kind == "refresh_complete",
        ("change_summary", ..) => {
            let run = runs.run();
            run.applied |= is_summary_of_apply(event);
            run.outcome = Outcome::Succeeded;
        }
        ("outputs", ..) => {
            let run = runs.run();
            for (name, _) in event.get("outputs").into_iter().flat_map(Value::entries) {
                run.mention(&Address::output(name), None);
            }
        }
        ("diagnostic", ..) => {
            let diagnostic = event.get("diagnostic").unwrap_or(&Value::Null);
            if diagnostic.text_of("severity") == Some("error") {
                let parts = ["summary", "detail"].into_iter().filter_map(|part| diagnostic.text_of(part));
                let message = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
                let address = diagnostic.text_of("address").and_then(Address::parse);
                let failure = Failure { address, message, line }.with_address_from_message();
                runs.run();
                mixture.add_failure(&failure);
                let place = if diagnostic.get("range").is_some() { ErrorPlace::Somewhere } else { ErrorPlace::Nowhere };
                runs.add_failure(failure, place);
            }
        }
        ("version", ..) => runs.run().lists_all_drift = true,
        ("init_output", ..) if !runs.has_begun_work() => runs.discard_run(),
        _ => {}
    }
}

fn is_summary_of_apply(event: &Value) -> bool {
    event.get("changes").and_then(|changes| changes.text_of("operation")).is_some_and(|name| name != "plan")
}

/// Whether one command cannot have printed the event after what the current run has so far.
fn is_out_of_order(runs: &LogRuns, kind: &str, event: &Value, subject: Option<&Address>) -> bool {
    let run = &runs.current;
    let has_summary = run.outcome == Outcome::Succeeded;
    match kind {
        "change_summary" if is_summary_of_apply(event) => {
            let has_other_steps = run.steps.iter().any(|step| step.result != StepResult::Done);
            (has_summary && run.applied) || has_other_steps || !run.failures.is_empty()
        }
        "change_summary" | "resource_drift" => has_summary || run.applied,
        "planned_change" | "refresh_start" | "refresh_complete" => run.applied,
        "apply_complete" | "apply_errored" => {
            subject.is_some_and(|address| address.is_managed() && !runs.is_under_way(address))
        }
        "apply_start" => subject.is_some_and(|address| has_summary && run.applied || run.failure_of(address).is_some()),
        _ => false,
    }
}
