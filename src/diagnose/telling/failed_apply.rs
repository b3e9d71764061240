//! `failed-apply`: an update failed, yet the state recorded the new value.

use super::contrast::{Contrast, contrast};
use super::doubts::doubt;
use super::ending::{reopen_for_the_rest, tell_end, tell_readings};
use super::outline::{other_resources, outline, side_effects};
use crate::correlate::Position;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Kind, Moment, OpenValue, Severity};
use crate::diagnose::folding::{Incident, Strand};
use crate::diagnose::moments::call_in_words;
use crate::diagnose::open_values::how_to_send_again;
use crate::text::count;
use crate::time::Window;
use crate::timeline::{Confidence, Divergence, value_at};

pub fn tell(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let run = &case.runs[found.origin().slot.run];
    let at = found.recorded_in.or(run.after()).unwrap_or(Position::FIRST);
    let base = found.recorded_in.and_then(Position::previous).unwrap_or(at);
    let mut finding = outline(case, incident, Kind::FailedApply, Severity::High, at, base);
    finding.blame_run(run);
    finding.caused_by = finding.caused_by.take().or(found.event().map(|event| event.actor.clone()));
    let Contrast { state, real, .. } = contrast(case, incident);
    if found.recorded_in.is_none() {
        // The state had the value before, and reality had left it.
        finding.last_good = None;
        finding.recorded_by = None;
    }
    case.tell_last_good(&mut finding, last_good_value(case, main, &real));
    tell_failure(case, &mut finding, found);
    if let Some(at) = found.recorded_in {
        finding.tell(case.at_write("diverged", at, &state));
    }
    tell_end(case, &mut finding, incident);
    tell_readings(case, &mut finding, found, &format!("a refresh read {real}"));
    for again in &found.repeats {
        finding.tell(case.at_fact("failed", again, "it failed again"));
    }
    let trusting = tell_trusting_applies(case, &mut finding, main);

    let lasted = finding.lasted();
    let certainty =
        if main.confidence == Confidence::Confirmed || found.real_value.is_none() { "" } else { "probably " };
    finding.summary =
        format!("An update failed, but the state said {state} {lasted} while the real value was {certainty}{real}.");
    if trusting > 0 {
        finding.summary += &format!(" {} ran with that wrong value.", count(trusting, "apply"));
    }
    if !finding.side_effects.is_empty() {
        finding.summary += &format!(" The same write changed {}, which may be wrong too.", side_effects(&finding));
    }
    finding.summary += &other_resources(&finding, address, "The same happened in that run to");
    finding.summary += &doubt(main);
    finding.would_settle = Some(match finding.status {
        FindingStatus::Resolved => case.trail_command(address, at, Window::between(run.started, run.ended)),
        _ => case.refresh_command(address),
    });
    let rest = reopen_for_the_rest(&mut finding, incident);
    finding.summary += &rest;
    finding.advice = advice(&finding);
    finding
}

/// The version before the failure holds the real value, unless that had changed outside Terraform.
fn last_good_value(case: &Case, main: Strand, real: &str) -> String {
    let found = main.first;
    let Some((path, at)) = found.unit.path().zip(found.recorded_in.and_then(|at| case.recorded.previous(at))) else {
        return real.to_owned();
    };
    let held = main.chronicle.resource.instance(case.recorded, at).map(|held| value_at(&held.attributes, path));
    if found.unit.set().is_some() || case.same(&held, &found.real_value) {
        real.to_owned()
    } else {
        case.show(&held, main.address())
    }
}

fn tell_failure(case: &Case, finding: &mut Finding, found: &Divergence) {
    if let Some(step) = &found.step {
        finding.tell(case.at_fact("failed", step, "the update failed"));
    }
    let (Some(call), Some(event)) = (&found.call, found.event()) else { return };
    // The log has given the error's whole message already.
    let code = event.error.as_deref().and_then(|error| error.split(": ").next());
    let error = if found.step.is_some() { code } else { event.error.as_deref() };
    let label = if error.is_some() { "rejected" } else { "called" };
    finding.tell(Moment { note: call_in_words(event, error), ..case.at_fact(label, call, "") });
}

/// Returns how many applies went ahead without reading the resource while its value was false.
fn tell_trusting_applies(case: &Case, finding: &mut Finding, main: Strand) -> usize {
    let (found, mut trusting) = (main.first, 0);
    let later = case.runs.iter().skip(found.origin().slot.run.0 + 1);
    for (index, run) in later.take_while(|(index, _)| found.end().is_none_or(|end| *index < end.slot.run)) {
        let planner = case.runs.planner_of(index);
        let address = main.chronicle.resource.address_at(run.base);
        let may_have_read_it = case.runs[planner].refreshed(address)
            || case.runs[planner].plan.as_ref().is_some_and(|plan| !plan.piece.drift.is_empty());
        let has_step = || case.runs.has_step_for(index, |other| other == address);
        if run.whole_log().is_some() && !may_have_read_it && !has_step() {
            let who = run.actor().map_or(String::new(), |actor| format!(" by {actor}"));
            finding.tell(case.in_run("used", index, format!("an apply{who} ran while the state had the wrong value")));
            trusting += 1;
        }
    }
    trusting
}

fn advice(finding: &Finding) -> Option<String> {
    let (unread, read): (Vec<&OpenValue>, Vec<&OpenValue>) =
        finding.open_values.iter().partition(|open| open.is_unread);
    let Some((path, value)) = unread.iter().find_map(|open| Some((open.unit.path()?, &open.recorded))) else {
        let advice = "Run `terraform apply -refresh-only`, remove the cause of the error, and apply again.";
        return (finding.status != FindingStatus::Resolved).then(|| advice.into());
    };
    let how = how_to_send_again(path, value);
    let rest = if read.is_empty() { "" } else { " That apply also tries the other values again." };
    Some(format!("No refresh reads {path} back, and Terraform believes that it is set. {how}{rest}"))
}
