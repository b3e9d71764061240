//! What every finding about a divergence has: its id, resources, attributes, values and window.

use crate::correlate::{Position, Span};
use crate::diagnose::case::Case;
use crate::diagnose::finding::{Finding, Kind, Severity};
use crate::diagnose::folding::{Incident, Strand};
use crate::diff::{Edit, as_time, is_drift_noise};
use crate::evidence::{Delta, Shown};
use crate::terraform::{Address, Path, Value};
use crate::text::{count, some_of};
use crate::timeline::{Cause, Divergence, Doubt, Fact, Layout, Unit, value_at};
use crate::tolerances::ONE_EDIT;

/// A set with more changes than this is not put together again for each of them.
const MAX_MEMBER_CHANGES: usize = 200;
const LISTED: usize = 3;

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
            case.about_attributes(&mut finding, address, incident.own().filter_map(|strand| strand.first.unit.path()));
            finding.next = Some(case.trace_command(address, path, &[Some(base), Some(at), found.recorded_in]));
            set_values(case, &mut finding, main, at);
        }
        None => {
            finding.about_resource(address);
            finding.next = Some(case.tfhist(&["trace", address.as_str()]));
        }
    }
    finding.addresses = incident.strands.iter().map(|strand| strand.address().clone()).collect();
    finding.addresses.sort_unstable();
    finding.addresses.dedup();
    finding.open_values = case.open_values(incident);
    finding.began = found.began;
    if found.call.is_none() {
        finding.began = incident.strands.iter().fold(found.began, |began, strand| began.around(strand.first.began));
    }
    finding.blame_nobody();
    finding.caused_by_principal = found.event().map(|event| event.principal.clone());
    finding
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
        finding.other_ids.push(case.id_of_edit(address, &own, base));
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

/// " The same happened to 3 other resources: ...", or nothing.
pub fn other_resources(finding: &Finding, main: &Address, lead: &str) -> String {
    let others: Vec<&Address> = finding.addresses.iter().filter(|other| *other != main).collect();
    if others.is_empty() {
        return String::new();
    }
    format!(" {lead} {}: {}.", count(others.len(), "other resource"), some_of(others, LISTED))
}

pub fn side_effects(finding: &Finding) -> String {
    some_of(&finding.side_effects, LISTED)
}
