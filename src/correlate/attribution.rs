//! Gives a run the commit and the people that its plan or log came with, if that is surely the run's own.

use std::collections::BTreeSet;

use super::agreement::of_steps;
use super::recorded::Recorded;
use super::run::Run;
use crate::evidence::{Piece, Provenance};
use crate::source::Claim;
use crate::store::{ActorBasis, Position, Writer};
use crate::terraform::Address;

pub fn provenance_of(recorded: Recorded, run: &Run) -> Provenance {
    let known = run.pieces().rev().fold(Provenance::default(), |known, stored| known.or(&stored.provenance()));
    let mut known = if known.is_empty() || is_sure(recorded, run) { known } else { Provenance::default() };
    if let Some(Claim::Commit { id, .. }) = run.wrote.first().and_then(|at| recorded.versions[*at].claim.as_ref()) {
        known.commit.get_or_insert_with(|| id.clone());
    }
    known
}

/// With no lock, a log can be near a write by chance, and a name must not rest on that. The write must show what the log did.
/// If it does not, it must fall between times that the log itself states, and change no resource that the log leaves out.
fn is_sure(recorded: Recorded, run: &Run) -> bool {
    let Some(log) = run.log().filter(|_| run.lock.is_none() && !run.wrote.is_empty()) else { return true };
    let steps = of_steps(recorded, log, run);
    if steps.contradicted > 0 {
        return false;
    }
    steps.borne_out > 0 || (log.ended.is_some() && explains_all_changes(recorded, log, run))
}

fn explains_all_changes(recorded: Recorded, log: &Piece, run: &Run) -> bool {
    let Some(after) = run.after() else { return true };
    let counts = run.wrote.iter().map(|at| recorded.versions[*at].counts);
    let changed = counts.map(|counts| counts.added + counts.changed + counts.removed).max().unwrap_or(0);
    let stepped = log.steps.iter().map(|step| &step.address);
    let mut named: BTreeSet<&Address> = stepped.chain(log.drift.iter().map(|drift| &drift.address)).collect();
    named.retain(|address| recorded.differs(address, run.base, after));
    named.len() >= changed
}

/// Adds what the run knows to the writer of one of its versions. A lock or a data event that names a writer comes
/// first, then whoever started the job, and last the credentials of the run's calls.
pub fn attribute(writer: &mut Writer, recorded: Recorded, run: &Run, at: Position) {
    let version = &recorded.versions[at];
    // A deletion and a copy are made by hand, whatever runs at that time.
    let is_copy = || recorded.versions[..at.0].iter().any(|earlier| earlier.sha256 == version.sha256);
    let has_nothing_to_add = run.provenance.is_empty() && run.own_calls().is_none();
    if has_nothing_to_add || writer.basis == ActorBasis::Ambiguous || version.is_wiped() || is_copy() {
        return;
    }
    writer.provenance = run.provenance.clone();
    if writer.actor.is_none() && run.provenance.triggered_by.is_some() {
        let is_given =
            run.pieces().any(|stored| stored.file.attribution.given.triggered_by == run.provenance.triggered_by);
        writer.actor = run.provenance.triggered_by.clone();
        writer.basis = if is_given { ActorBasis::Given } else { ActorBasis::Ci };
    }
    let Some(own) = run.own_calls().filter(|_| writer.actor.is_none()) else { return };
    if let Some((name, principal)) = own.sure_caller() {
        (writer.actor, writer.basis) = (Some(name.clone()), ActorBasis::Calls);
        writer.principal.get_or_insert_with(|| principal.clone());
    } else {
        (writer.candidates, writer.basis) = (own.callers.keys().cloned().collect(), ActorBasis::Ambiguous);
    }
}
