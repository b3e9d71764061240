//! Whether what a plan or log says is borne out by the versions around a run.

use super::edits::{anchored, edits_of};
use super::{Recorded, Run};
use crate::diff::Edit;
use crate::evidence::{Piece, PieceKind, Shown, StepResult, Verb};
use crate::terraform::Value;

/// More would only repeat the verdict.
const SAMPLE: usize = 20;

#[derive(Clone, Copy, Default)]
pub struct Agreement {
    pub borne_out: usize,
    /// Steps that left no trace, which a retry or a perpetual diff explains.
    pub traceless: usize,
    pub contradicted: usize,
}

impl Agreement {
    pub fn is_full(self) -> bool {
        self.borne_out > 0 && self.traceless + self.contradicted == 0
    }
}

/// Whether the run's kind allows it to be the one that the piece comes from.
pub fn is_compatible(piece: &Piece, run: &Run) -> bool {
    match run.lock.as_ref().map(|lock| lock.operation()) {
        None => piece.applied,
        Some(None) => piece.applied || run.wrote.is_empty(),
        Some(Some("plan")) => !piece.applied,
        // An apply that fails while planning, or is declined, logs no more than a plan does.
        Some(Some("apply" | "refresh")) => piece.kind == PieceKind::Log,
        Some(Some(_)) => false,
    }
}

/// How a log's steps compare with what the run wrote.
pub fn of_steps(recorded: Recorded, log: &Piece, run: &Run) -> Agreement {
    let mut agreement = Agreement::default();
    let Some(after) = run.after().filter(|after| recorded.versions[*after].is_readable()) else { return agreement };
    for step in log.steps.iter().filter(|step| step.result != StepResult::Unfinished).take(SAMPLE) {
        let has_changed = recorded.differs(&step.address, run.base, after);
        let is_missing = step.verb != Verb::Delete && (recorded.instance)(&step.address, after).is_none();
        let planned = log
            .planned
            .iter()
            .filter(|delta| delta.address == step.address)
            .flat_map(|delta| edits_of(recorded.differ, delta));
        let is_plain = |edit: &Edit| {
            !edit.path.has_index() && edit.after.as_ref().is_some_and(|value| value.scalar_text().is_some())
        };
        let plain: Vec<Edit> = planned.filter(is_plain).collect();
        let holds =
            |edit: &Edit, value: &Option<Value>| recorded.holds(&step.address, &edit.path, after, value.as_ref());
        let took_another =
            has_changed && plain.iter().any(|edit| !holds(edit, &edit.before) && !holds(edit, &edit.after));
        let has_landed = plain.is_empty() || plain.iter().any(|edit| holds(edit, &edit.after));
        match step.result {
            StepResult::Done if is_missing || took_another => agreement.contradicted += 1,
            _ if has_changed && has_landed => agreement.borne_out += 1,
            StepResult::Done => agreement.traceless += 1,
            _ => {}
        }
    }
    agreement
}

/// Whether the values that a piece starts from are those of the version at `base`. `None` if it gives none.
pub fn starts_from(recorded: Recorded, piece: &Piece, base: usize) -> Option<bool> {
    let undrifted =
        piece.planned.iter().filter(|planned| piece.drift.iter().all(|drift| drift.address != planned.address));
    let mut deltas =
        piece.drift.iter().chain(undrifted).filter(|delta| delta.shown != Shown::Nothing).take(SAMPLE).peekable();
    deltas.peek()?;
    Some(deltas.all(|delta| {
        (recorded.instance)(&delta.address, base).is_some_and(|held| {
            edits_of(recorded.differ, delta)
                .into_iter()
                .all(|edit| anchored(recorded.differ, edit, &held.attributes, delta.shown).is_some())
        })
    }))
}
