//! The detectors for what Terraform did to itself. Much of it looks like a change from outside, so they are asked first.

mod conflict;
mod not_gone;
mod self_deleted;
mod stale_lock;
mod stale_reference;

use std::collections::BTreeSet;

use super::incidents::{self, Incident};
use crate::diagnose::Finding;
use crate::diagnose::case::Case;
use crate::diagnose::statement::Kind;
use crate::terraform::Value;
use crate::timeline::{Cause, Divergence, Unit};

pub use stale_lock::detect as stale_locks;
pub use stale_reference::detect as stale_references;

pub struct Accident {
    pub finding: Finding,
    /// The numbers of the divergences that it accounts for.
    explains: BTreeSet<usize>,
}

pub fn detect(case: &Case) -> Vec<Accident> {
    let mut accidents = self_deleted::detect(case);
    accidents.extend(conflict::detect(case));
    let explained = accidents.iter().flat_map(|accident| &accident.explains).copied().collect();
    accidents.extend(not_gone::detect(case, &explained));
    accidents
}

/// Gives each accident the strands that it accounts for, with their ids. Returns what is left of the incident.
pub fn take_their_part<'a>(
    case: &Case,
    accidents: &mut [Accident],
    mut incident: Incident<'a>,
) -> Option<Incident<'a>> {
    for Accident { finding, explains } in accidents {
        let strands: Vec<_> =
            incident.strands.extract_if(.., |strand| explains.contains(&strand.first.number)).collect();
        if strands.is_empty() {
            continue;
        }
        let mut part = incidents::describe(case, &Incident { strands });
        if finding.kind == Kind::Forgotten {
            // The object was never gone, so the state was right to have it.
            part.differences.clear();
        }
        finding.absorb(part);
    }
    (!incident.strands.is_empty()).then_some(incident)
}

/// Whether a refresh did not find the object, or one of the state's own runs deleted it, and nobody else is known to have.
fn is_unexplained_absence(found: &Divergence) -> bool {
    let is_absence = found.unit == Unit::Existence && found.state_value != Value::Null;
    is_absence && (found.cause == Cause::Unpersisted || (found.cause == Cause::Outside && found.call.is_none()))
}
