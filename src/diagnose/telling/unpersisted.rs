//! `unpersisted`: an apply changed something, and the state did not follow.

use std::rc::Rc;

use super::contrast::{Contrast, contrast};
use super::doubts::doubt;
use super::ending::{reopen_for_the_rest, tell_end, tell_readings};
use super::outline::{other_resources, outline, side_effects};
use crate::correlate::{Position, Run};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Kind, Severity};
use crate::diagnose::folding::Incident;
use crate::diagnose::lost::refusal_as_existing;
use crate::terraform::Value;
use crate::time::Window;
use crate::timeline::{About, Confidence, Divergence, Fact, FactKind, Fate, Unit};

pub fn tell(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let run = &case.runs[found.origin().slot.run];
    let at = run.after().unwrap_or(Position::FIRST);
    let is_creation = found.unit == Unit::Existence && found.state_value == Value::Null;
    let severity = if is_creation { Severity::High } else { Severity::Medium };
    let mut finding = outline(case, incident, Kind::Unpersisted, severity, at, at);
    finding.began = found.origin().window;
    finding.last_good = run.base.map(|base| case.version(base));
    finding.blame_run(run);
    finding.caused_by = finding.caused_by.take().or(found.event().map(|event| event.actor.clone()));
    finding.recorded_by = run.actor().filter(|_| !is_creation).map(str::to_owned);
    tell_end(case, &mut finding, incident);
    finding.would_settle = Some(match finding.status {
        FindingStatus::Resolved => case.trail_command(address, at, Window::between(run.started, run.ended)),
        _ => case.refresh_command(address),
    });
    if finding.status != FindingStatus::Resolved {
        let advice = if finding.has_only_unread_values() {
            "No refresh reads this value back. Apply again: that sends it once more, and records it."
        } else {
            "Run `terraform apply -refresh-only`, so that the state and its outputs get the real value."
        };
        finding.advice = Some(advice.into());
    }
    if is_creation {
        tell_creation(case, &mut finding, incident, run);
    } else if found.unit == Unit::Existence {
        finding.summary = format!("An apply destroyed this resource, but the state kept it {}.", finding.lasted());
        tell_attempt(case, &mut finding, found, "the deletion");
        tell_readings(case, &mut finding, found, "a refresh did not find it");
    } else {
        tell_update(case, &mut finding, incident, run);
    }
    finding.summary += &other_resources(&finding, address, "The same happened in that run to");
    if finding.confidence == main.confidence {
        finding.summary += &doubt(main);
    }
    let rest = reopen_for_the_rest(&mut finding, incident);
    finding.summary += &rest;
    finding
}

fn has_worked(found: &Divergence) -> bool {
    found.origin().kind == FactKind::Tried(Fate::Worked)
}

fn tell_attempt(case: &Case, finding: &mut Finding, found: &Divergence, what: &str) {
    // Within one second, the call comes before the log's word on it.
    if let Some(call) = &found.call {
        finding.tell(case.at_fact("applied", call, ""));
    }
    if let Some(step) = &found.step {
        let (label, outcome) = match (step.kind, step.step()) {
            (_, None) => ("planned", "was planned; no log shows whether it was made"),
            (_, Some(report)) if report.error.is_some() => ("failed", "ended with an error"),
            (FactKind::Tried(Fate::Worked), _) => ("applied", "succeeded"),
            _ => ("applied", "began, and the log ends before it does"),
        };
        finding.tell(case.at_fact(label, step, &format!("{what} {outcome}")));
    }
}

fn tell_update(case: &Case, finding: &mut Finding, incident: &Incident, run: &Run) {
    let found = incident.main().first;
    let Contrast { state, real, change } = contrast(case, incident);
    case.tell_last_good(finding, state.clone());
    tell_attempt(case, finding, found, "the update");
    if let Some(at) = run.wrote.last() {
        finding.tell(case.at_write("diverged", *at, &format!("still {state}")));
    }
    tell_readings(case, finding, found, &format!("a refresh read {real}"));
    let lasted = finding.lasted();
    finding.summary = if has_worked(found) {
        format!("An apply changed this {change}, but the state kept the old value {lasted}.")
    } else {
        format!(
            "An apply that is not known to have finished left {state} in the state, and a later refresh read {real}."
        )
    };
    if !finding.side_effects.is_empty() {
        finding.summary += &format!(" The same happened to {}.", side_effects(finding));
    }
}

fn tell_creation(case: &Case, finding: &mut Finding, incident: &Incident, run: &Run) {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let loss = case.untracked(address, found.origin().slot.run);
    let id = loss.id.as_deref();
    let named = id.map_or(String::new(), |id| format!(" as {id}"));
    finding.summary = format!("An apply created this resource{named}, but did not save it in the state.");
    tell_attempt(case, finding, found, "the creation");
    let is_later_failure = |fact: &&Rc<Fact>| {
        let is_in_span =
            fact.slot.run > found.origin().slot.run && found.end().is_none_or(|end| fact.slot.run < end.slot.run);
        is_in_span && fact.about == About::Resource && fact.step().is_some_and(|report| report.error.is_some())
    };
    if let Some(later) = main.chronicle.facts.iter().find(is_later_failure) {
        finding.tell(case.at_fact("failed", later, "a later run failed on it"));
    }
    let error = found.step.as_ref().and_then(|step| step.step()?.error.as_deref());
    if error.is_some_and(|error| error.contains("was present, but now absent")) {
        // Terraform itself says that it did not save the object, whichever versions the run wrote.
        finding.confidence = finding.confidence.max(Confidence::Likely);
        finding.summary += " The provider could not read it back after creating it.";
    }
    if finding.status == FindingStatus::Unknown {
        // No later apply can have touched an object that the state does not have.
        finding.status = FindingStatus::Open;
        finding.evidence.retain(|moment| moment.label != "possibly");
    }
    if refusal_as_existing(main.chronicle, found.origin()).is_some() {
        finding.confidence = Confidence::Confirmed;
        finding.summary += " The next attempt to create it failed with \"already exists\".";
    }
    let held =
        finding.resolved.as_ref().and_then(|version| main.chronicle.resource.instance(case.recorded, version.at));
    if held.is_some_and(|held| id.is_some_and(|id| held.attributes.text_of("id") != Some(id))) {
        finding.reopen_as_unknown();
        finding.summary += " A later apply gave its address to another object.";
    }
    if finding.status != FindingStatus::Resolved {
        finding.summary += " It probably exists, unmanaged.";
        finding.would_settle = None;
        finding.advice = Some("Try to import it, which fails if it does not exist. Or delete it by hand.".into());
        let others = incident.strands.iter().filter(|strand| strand.first.unit == Unit::Existence);
        let lost = others.filter(|strand| strand.last.end().is_none() || strand.is_of_same_resource(&main));
        finding.losses = lost.map(|strand| case.untracked(strand.address(), strand.first.origin().slot.run)).collect();
    }
    finding.next = Some(case.log_command(run));
}
