//! What every finding about divergences has: its ids, resources, attributes, values and window.

use std::rc::Rc;

use super::folding::{Incident, Strand};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Difference, Finding, OpenValue, Severity};
use crate::diagnose::losses::is_unread;
use crate::diagnose::moment::Point;
use crate::diagnose::outline::about_attributes;
use crate::diagnose::statement::{Contrast, Kind, NextQuestion, Statement};
use crate::diff::{Edit, as_time, is_drift_noise};
use crate::evidence::{Delta, Shown};
use crate::sorting::Sorting;
use crate::store::{Position, Span};
use crate::terraform::value_json::Exact;
use crate::terraform::{Path, Value};
use crate::timeline::{Cause, Confidence, Divergence, Doubt, Fact, Layout, Unit, confidence, value_at};
use crate::tolerances::ONE_EDIT;

/// A set with more changes than this is not put together again for each of them.
const MAX_MEMBER_CHANGES: usize = 200;
/// Of a routine's calls, and of the refreshes that read one value, this many are anchors.
const MAX_ANCHORS: usize = 20;

/// `at` is the first version that shows it, and `base` the one whose value it starts from.
pub fn outline(
    case: &Case,
    incident: &Incident,
    kind: Kind,
    severity: Severity,
    at: Position,
    base: Position,
) -> Finding {
    let main = incident.main();
    let (address, found) = (main.address(), main.first);
    let mut finding = case.finding(kind, severity, main.confidence, at);
    match found.unit.path() {
        Some(path) => {
            identify(case, &mut finding, incident, base);
            about_attributes(&mut finding, address, incident.own().filter_map(|strand| strand.first.unit.path()));
            finding.next = Some(case.trace_of(address, path, &[Some(base), Some(at), found.recorded_in]));
            set_values(case, &mut finding, main, at);
            finding.contrast = Some(contrast(incident));
        }
        None => {
            case.about_resource(&mut finding, address);
            finding.next = Some(NextQuestion::Trace(address.clone(), None));
        }
    }
    add_divergences(case, &mut finding, incident);
    finding.open_values = open_values(case, incident);
    finding.began = found.began;
    if found.call.is_none() {
        finding.began = incident.strands.iter().fold(found.began, |began, strand| began.around(strand.first.began));
    }
    finding.blame_nobody();
    finding.caused_by_principal = found.event().map(|event| event.principal.clone());
    finding
}

/// Gives the finding the resources of all its strands, and the spans in which the state had them wrong.
pub fn add_divergences(case: &Case, finding: &mut Finding, incident: &Incident) {
    finding.addresses = incident.strands.iter().map(|strand| strand.address().clone()).collect();
    finding.addresses.order();
    finding.addresses.dedup();
    for strand in &incident.strands {
        let mut witnesses = Vec::new();
        for found in strand.divergences() {
            finding.divergences.push(found.number);
            finding.differences.push(difference(case, *strand, found));
            witnesses.extend(found.event().map(|event| event.id.clone()));
            witnesses.extend(found.recorded_in.map(|at| case.versions[at].id.clone()));
            witnesses.extend(found.step.iter().chain(&found.readings).filter_map(|fact| fact.citation()));
        }
        let anchor = |witness: &String| case.anchor(strand.address(), strand.first.unit.path(), witness);
        finding.aliases.anchors.extend(witnesses.iter().take(MAX_ANCHORS).map(anchor));
    }
}

fn difference(case: &Case, strand: Strand, found: &Divergence) -> Difference {
    let point_of = |fact: &Rc<Fact>| Point::of_fact(case.versions, fact);
    let (recorded, ended) = (found.recorded_in.map(|at| case.point(at)), found.ended_by.as_ref().map(point_of));
    let (from, until) = match found.cause {
        Cause::FailedApply | Cause::Reverted => (recorded.unwrap_or(point_of(found.origin())), ended),
        Cause::Outside | Cause::Unpersisted => (point_of(found.origin()), recorded.into_iter().chain(ended).min()),
    };
    let span =
        Span { from: from.version.unwrap_or_default(), until: until.and_then(|until| Some(until.version?.next())) };
    let mut addresses = vec![strand.address().clone()];
    addresses.extend(strand.chronicle.resource.addresses_in(span).filter(|other| *other != strand.address()).cloned());
    Difference {
        addresses,
        unit: found.unit.clone(),
        state_value: found.state_value.clone(),
        real_value: found.real_value.clone(),
        confidence: confidence(found),
        from,
        until,
        unsure_from: found.perhaps_ended_by.as_ref().map(point_of),
    }
}

/// Of the incident's main attribute. Of a set, only the members that differ.
fn contrast(incident: &Incident) -> Contrast {
    let main = incident.main();
    let Some(set) = main.first.unit.set() else {
        return Contrast::Values { state: main.first.state_value.clone(), real: main.last.real_value.clone() };
    };
    let members = |side: fn(&Divergence) -> Option<&Value>| {
        let in_set = incident.own().filter(|strand| strand.first.unit.set() == Some(set));
        in_set
            .filter_map(|strand| side(strand.first))
            .filter(|member| **member != Value::Null)
            .cloned()
            .map(Exact)
            .collect()
    };
    Contrast::Members {
        state: members(|found| Some(&found.state_value)),
        real: members(|found| found.real_value.as_ref()),
    }
}

/// An id is made from the edits that `diff` would show, where a plan or a version gives those, and else from the units.
fn identify(case: &Case, finding: &mut Finding, incident: &Incident, base: Position) {
    let address = incident.main().address();
    let mut edits = Vec::new();
    for strand in incident.own() {
        let Some(own) = edit_of_unit(strand.first) else { continue };
        let is_clock =
            strand.first.doubt == Some(Doubt::NobodySetsIt) && own.after.as_ref().and_then(as_time).is_some();
        if is_clock && !edits.is_empty() {
            continue;
        }
        finding.aliases.ids.push(case.id_of_edit(address, &own, base));
        let mut shown = edits_as_shown(case, strand);
        shown.retain(|edit| edit.path.overlaps(&own.path) && !is_drift_noise(edit));
        if shown.is_empty() {
            edits.push(own);
        }
        edits.append(&mut shown);
    }
    case.identify(finding, address, &edits.iter().collect::<Vec<_>>(), base);
}

/// From the value that came first to the one that came second.
fn edit_of_unit(found: &Divergence) -> Option<Edit> {
    let (state, real) = (Some(found.state_value.clone()), found.real_value.clone());
    let (before, after) =
        if matches!(found.cause, Cause::FailedApply | Cause::Reverted) { (real, state) } else { (state, real) };
    // A member that is gone is known by what it was.
    let after = if found.unit.set().is_some() && after == Some(Value::Null) { before.clone() } else { after };
    Some(Edit { path: found.unit.path()?.clone(), before, after, noise: false })
}

fn edits_as_shown(case: &Case, strand: Strand) -> Vec<Edit> {
    let (found, address) = (strand.first, strand.address());
    let plan_of = |fact: &Fact| case.runs.all.get(fact.planner.0).and_then(|run| run.plan.as_ref());
    let deltas = match found.cause {
        Cause::Outside => found.readings.iter().find_map(|reading| plan_of(reading)).map(|stored| &stored.piece.drift),
        Cause::Unpersisted => plan_of(found.origin()).map(|stored| &stored.piece.planned),
        Cause::FailedApply | Cause::Reverted => None,
    };
    let is_whole = |delta: &&Delta| delta.address == *address && delta.shown == Shown::Everything;
    if let Some(delta) = deltas.into_iter().flatten().find(is_whole) {
        return case.recorded.differ.values(&delta.before, &delta.after);
    }
    let Some(at) = found.recorded_in.filter(|_| found.cause != Cause::Unpersisted) else { return Vec::new() };
    let changes = case.changes_in(address, Span { from: at, until: Some(at.next()) });
    changes.iter().map(|changed| changed.change.edit.clone()).filter(|edit| !edit.path.is_empty()).collect()
}

fn set_values(case: &Case, finding: &mut Finding, main: Strand, at: Position) {
    let found = main.first;
    let Some(set) = found.unit.set() else {
        finding.state_value = Some(found.state_value.clone());
        finding.real_value = main.last.real_value.clone();
        return;
    };
    let held_at = if found.cause == Cause::Outside { found.opened_by.base.unwrap_or(at) } else { at };
    let Some(held) = main.chronicle.resource.instance(case.recorded, held_at) else { return };
    finding.real_value = real_set(case, main, set, &held.attributes);
    finding.state_value = Some(value_at(&held.attributes, set));
}

/// The state's members, with all that had diverged in this set at the time put right.
fn real_set(case: &Case, main: Strand, set: &Path, held: &Value) -> Option<Value> {
    let all = &main.chronicle.divergences;
    let first = all.partition_point(|found| found.unit < Unit::Member { set: set.clone(), key: Value::Null });
    let in_set: Vec<&Divergence> =
        all[first..].iter().take_while(|found| found.unit.set() == Some(set)).take(MAX_MEMBER_CHANGES + 1).collect();
    if in_set.len() > MAX_MEMBER_CHANGES {
        return None;
    }
    let layout = Layout::new(case.recorded.differ, main.chronicle.resource.kind());
    let mut members = layout.members(set, value_at(held, set).items(), held.text_of("id"));
    let place = |fact: &Fact| (fact.slot, fact.call().map(|event| event.time));
    let (slot, call_time) = place(main.first.origin());
    let then = (slot, call_time.map(|time| time + ONE_EDIT));
    for found in in_set {
        let Unit::Member { key, .. } = &found.unit else { continue };
        let has_ended =
            found.ended_by.as_ref().is_some_and(|end| place(end) <= then) && !std::ptr::eq(found, main.first);
        if place(found.origin()) <= then && !has_ended {
            members.insert(key.clone(), found.real_value.clone()?);
        }
    }
    Some(Value::List(members.into_values().filter(|member| *member != Value::Null).collect()))
}

/// Why the finding is no surer than it is.
pub fn doubt(strand: Strand) -> Option<Statement> {
    let found = strand.first;
    let is_only_cause_in_doubt = matches!(found.doubt, Some(Doubt::MayBeFailure | Doubt::MayBePlanned));
    if strand.confidence > Confidence::Possible && !is_only_cause_in_doubt {
        return None;
    }
    if found.contradicted_by.is_some() && found.doubt != Some(Doubt::Deferred) {
        return Some(Statement::Contradicted(found.cause));
    }
    match (found.doubt?, &found.echoes) {
        (Doubt::MayBeEcho, Some(relative)) => Some(Statement::MayBeEchoOf(relative.clone())),
        (doubt, _) => Some(Statement::Doubt(doubt, found.cause)),
    }
}

/// The values that the incident leaves wrong, each beside what the state holds today.
fn open_values(case: &Case, incident: &Incident) -> Vec<OpenValue> {
    let main = incident.main().first;
    let is_its_own_change = |strand: &&Strand| {
        let found = strand.first;
        let only_followed = found.cause == Cause::Outside && main.call.is_some() && found.call.is_none();
        let is_side_effect = only_followed || matches!(found.doubt, Some(Doubt::NobodySetsIt | Doubt::MayBeEcho));
        found.unit.path() == main.unit.path() || !is_side_effect
    };
    let open = incident.strands.iter().filter(|strand| strand.last.end().is_none());
    open.filter(is_its_own_change).map(|strand| open_value(case, strand)).collect()
}

fn open_value(case: &Case, strand: &Strand) -> OpenValue {
    let (found, resource) = (strand.first, &strand.chronicle.resource);
    let now = case.history.current();
    let held = now.and_then(|now| resource.instance(case.recorded, now));
    let today = held.and_then(|held| value_of(case, &found.unit, resource.kind(), &held.attributes));
    let known = [Some(&found.state_value), Some(&strand.last.state_value), strand.last.real_value.as_ref()];
    let is_known = |today: &Value| known.iter().any(|value| case.same(&value.cloned(), &Some(today.clone())));
    let root = found.unit.path().and_then(Path::root);
    let configured = strand.chronicle.configured_for(found);
    let is_configured = configured.map(|names| names.iter().any(|name| Some(name.as_str()) == root));
    OpenValue {
        address: resource.address_at(now).clone(),
        unit: found.unit.clone(),
        recorded: found.state_value.clone(),
        real: strand.last.real_value.clone(),
        is_outdated: strand.last.real_value.is_some() && today.is_some_and(|today| !is_known(&today)),
        is_unread: !found.was_read_by_a_refresh()
            && found.unit.path().is_some_and(|path| is_unread(resource.kind(), path, &found.state_value)),
        is_configured: if strand.last.is_contested { Some(true) } else { is_configured },
    }
}

fn value_of(case: &Case, unit: &Unit, kind: &str, attributes: &Value) -> Option<Value> {
    let value = value_at(attributes, unit.path()?);
    let Unit::Member { set, key } = unit else { return Some(value) };
    let layout = Layout::new(case.recorded.differ, kind);
    Some(layout.members(set, value.items(), attributes.text_of("id")).remove(key).unwrap_or_default())
}
