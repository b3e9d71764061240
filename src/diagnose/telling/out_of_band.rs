//! `out-of-band`: a value was changed, or a resource deleted, outside Terraform.

use std::rc::Rc;

use super::contrast::{Contrast, contrast};
use super::doubts::doubt;
use super::ending::{reopen_for_the_rest, tell_end, tell_readings};
use super::outline::{other_resources, outline, side_effects};
use crate::correlate::Position;
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, FindingStatus, Kind, Severity};
use crate::diagnose::folding::{Incident, Repetition, Strand};
use crate::diagnose::identity::finding_id;
use crate::evidence::{Agent, Event};
use crate::terraform::{Operation, Path};
use crate::timeline::{Confidence, Divergence, Doubt, Fact, FactKind, Told, Unit};

/// How many of the calls that it may have been are listed.
const CANDIDATES: usize = 3;

pub fn tell(case: &Case, incident: &Incident) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let stale = found.origin().base.unwrap_or(Position::FIRST);
    let base = found.opened_by.base.unwrap_or(stale);
    let first_bad = found.recorded_in.unwrap_or(stale);
    let mut finding = outline(case, incident, Kind::OutOfBand, severity(incident), first_bad, base);
    finding.last_good = Some(case.version(stale));
    finding.caused_by = found.event().map(|event| event.actor.clone());
    finding.recorded_by = found.recorded_in.and_then(|at| case.author(at));
    if found.unit == Unit::Existence {
        finding.id = case.id_of_deletion(address, base);
        tell_deletion(case, &mut finding, main);
    } else {
        tell_change(case, &mut finding, incident);
    }
    if matches!(main.repetition, Repetition::Routine(_)) {
        // Whoever acknowledged the first change did not review the rest.
        finding.id = finding_id(&[&finding.id, "routine"]);
        finding.other_ids.clear();
    }
    if found.call.is_none() {
        for call in main.chronicle.calls_in_window(found).rev().take(CANDIDATES) {
            finding.tell(case.at_fact("possibly", call, ""));
        }
    }
    tell_end(case, &mut finding, incident);
    if matches!(main.repetition, Repetition::Returning(_)) && main.last.end().is_some_and(is_by_an_apply) {
        // The last apply is no likelier to have ended it than those before.
        finding.reopen_as_unknown();
    }
    let lead = if found.call.is_some() { "The same call changed" } else { "The same refresh found this in" };
    finding.summary += &other_resources(&finding, address, lead);
    finding.summary += &doubt(main);
    finding.summary += &unseen_applies(case, found);
    let rest = reopen_for_the_rest(&mut finding, incident);
    finding.summary += &rest;
    finding.would_settle = match found.call {
        Some(_) if found.is_about_credential(address.kind()) => None,
        Some(_) => Some(case.refresh_command(address)),
        None => Some(case.trail_command(address, base, finding.began)),
    };
    if finding.status != FindingStatus::Resolved {
        finding.advice = Some(advice(main).into());
    }
    finding
}

fn is_by_an_apply(end: &Rc<Fact>) -> bool {
    matches!(end.kind, FactKind::Tried(_))
}

fn severity(incident: &Incident) -> Severity {
    let is_tag = |strand: &Strand| matches!(strand.first.unit.path().and_then(Path::root), Some("tags" | "labels"));
    if incident.strands.iter().any(|strand| strand.first.unit == Unit::Existence) {
        Severity::High
    } else if incident.strands.iter().all(is_tag) {
        Severity::Low
    } else {
        Severity::Medium
    }
}

fn tell_change(case: &Case, finding: &mut Finding, incident: &Incident) {
    let main = incident.main();
    let (found, Contrast { state, real, change }) = (main.first, contrast(case, incident));
    finding.summary = match (found.event(), main.repetition) {
        (Some(event), Repetition::Routine(calls)) => format!(
            "{} changed this {calls} times in a row {}. The state had {state} at first, and the last change was to {real}.",
            event.caller(),
            event.agent.means()
        ),
        (Some(event), _) => {
            let is_sure = main.confidence > Confidence::Possible && found.doubt != Some(Doubt::NoValue);
            let verb = if is_sure { "changed" } else { "probably changed" };
            format!("{} {verb} this {}, {change}.{}", event.caller(), event.agent.means(), other_run(event))
        }
        (None, _) if main.confidence == Confidence::Possible || found.doubt == Some(Doubt::MayBePlanned) => {
            format!("This changed {change}, and no apply is known to have set it.")
        }
        (None, _) => format!("This was changed outside Terraform, {change}."),
    };
    if !finding.side_effects.is_empty() {
        finding.summary += &format!(" {} changed too.", side_effects(finding));
    }
    match main.repetition {
        Repetition::Once => {
            finding.summary += silence_of_plans(main);
            finding.summary += &aftermath(found, finding.recorded_by.as_deref());
            finding.summary += &repair(case, found);
        }
        Repetition::Returning(times) => {
            finding.summary += &format!(" It keeps coming back after applies undo it: {times} times so far.");
            tell_readings(case, finding, found, &format!("a refresh read {real}"));
        }
        Repetition::Routine(_) => {}
    }
    case.tell_last_good(finding, state);
    let mut calls: Vec<_> =
        incident.own().flat_map(|strand| [&strand.first.call, &strand.last.call]).flatten().collect();
    calls.sort_by_key(|call| (call.time, call.citation()));
    calls.dedup_by_key(|call| call.citation());
    for call in calls.into_iter().take(CANDIDATES) {
        finding.tell(case.at_fact("changed", call, ""));
    }
    tell_readings(case, finding, main.last, &format!("a refresh read {real}"));
    if let Some(at) = found.recorded_in {
        finding.tell(case.at_write("recorded", at, "the state recorded the new value"));
    }
}

fn tell_deletion(case: &Case, finding: &mut Finding, main: Strand) {
    let found = main.first;
    finding.summary = match found.event() {
        Some(event) => format!(
            "{} {} this resource {} while the state still tracked it.{}",
            event.caller(),
            if main.confidence > Confidence::Possible { "deleted" } else { "probably deleted" },
            event.agent.means(),
            other_run(event)
        ),
        None => "This resource was deleted outside Terraform while the state still tracked it.".into(),
    };
    case.tell_last_good(finding, "the state tracks it".into());
    if let Some(call) = &found.call {
        finding.tell(case.at_fact("deleted", call, ""));
    }
    tell_readings(case, finding, found, "a refresh did not find it");
    if let Some(at) = found.recorded_in {
        finding.tell(case.at_write("recorded", at, "the state dropped it"));
    }
}

fn other_run(event: &Event) -> &'static str {
    match event.agent {
        Agent::Terraform => {
            " The call came from a Terraform run that wrote nothing to this state, such as another stack's."
        }
        _ => "",
    }
}

/// A plan does not export dynamic blocks, so a block's absence from it proves nothing.
fn silence_of_plans(strand: Strand) -> &'static str {
    let found = strand.first;
    let (Unit::Attribute(path), Some(configured)) = (&found.unit, strand.chronicle.configured_for(found)) else {
        return "";
    };
    let is_configured = configured.iter().any(|name| Some(name.as_str()) == path.root());
    if is_configured || found.is_contested || path.has_index() || found.doubt.is_some() {
        return "";
    }
    " Plans proposed no change to it, because it is not set in the configuration."
}

fn aftermath(found: &Divergence, recorded_by: Option<&str>) -> String {
    match (found.recorded_in, recorded_by) {
        (Some(_), Some(actor)) => {
            format!(" A later run by {actor} saved it in the state, but did not make the change.")
        }
        (Some(_), None) => " A later run saved it in the state, but did not make the change.".into(),
        (None, _) if found.readings.is_empty() => " Only CloudTrail shows it: no plan or version has.".into(),
        (None, _) => " The state never recorded this value.".into(),
    }
}

/// Putting a value back is no finding, although it leaves a state that had taken the change behind once more.
fn repair(case: &Case, found: &Divergence) -> String {
    let Some(end) = found.ended_by.as_ref().filter(|end| end.kind == FactKind::Set && found.recorded_in.is_some())
    else {
        return String::new();
    };
    match (end.call(), &end.value) {
        (Some(call), Told::Value(value))
            if found.adopted_by.is_none() && case.same(&Some(value.clone()), &found.displaced) =>
        {
            format!(" Then {} put the earlier value back, which the state shows only after a refresh.", call.caller())
        }
        _ => String::new(),
    }
}

/// Without its log, what an apply changed and did not save looks like a change from outside.
fn unseen_applies(case: &Case, found: &Divergence) -> String {
    let earlier = case.runs.all[..found.opened_by.slot.run.0.min(case.runs.all.len())].iter().rev();
    let mut in_window = earlier.take_while(|run| Some(run.started) > found.began.earliest);
    if found.call.is_none() && in_window.any(|run| run.is(Operation::Apply) && run.log.is_none()) {
        return " An apply with no log ran in that time, and can also have made the change without saving it.".into();
    }
    String::new()
}

fn advice(strand: Strand) -> &'static str {
    if strand.first.unit == Unit::Existence {
        "An apply creates it again, empty. If it should stay gone, take it out of the configuration."
    } else if strand.first.is_about_credential(strand.address().kind()) && strand.first.real_value.is_none() {
        "No refresh reads this value back, so no plan will show the change. Give it a new value in the configuration, and apply."
    } else if matches!(strand.repetition, Repetition::Routine(_)) {
        "If this caller is meant to own the value, add the attribute to ignore_changes and write an [[ignore]] rule."
    } else if matches!(strand.repetition, Repetition::Returning(_)) {
        "Another apply will not end this. Put the value in the configuration, or add the attribute to ignore_changes."
    } else if strand.first.unit.set().is_some() && !strand.first.is_contested {
        "No plan is known to undo this. Remove or restore the entry by hand, or manage it in the way that you manage the others."
    } else {
        "Put the value that you want in the configuration, and apply. Or keep this value, and mark the finding as reviewed with `tfhist ack`."
    }
}
