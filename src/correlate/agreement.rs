//! Whether what a plan or log says is borne out by the versions around a run.

use super::recorded::Recorded;
use super::run::Run;
use crate::diff::{Action, Differ, Edit, is_drift_noise, member_changes};
use crate::evidence::{self, Delta, Piece, PieceKind, Shown, StepResult, Verb};
use crate::store::Position;
use crate::terraform::{Address, Fingerprint, Operation, Path, PathStep, Value, is_real_id};
use crate::tolerances::SAMPLE_OF_CHANGES;

#[derive(Clone, Copy, Default)]
pub struct Agreement {
    pub borne_out: usize,
    /// Steps that left no trace, which a retry or a perpetual diff explains.
    pub traceless: usize,
    /// Those of them that only set what the state held already, and so could leave none.
    pub restoring: usize,
    pub contradicted: usize,
}

impl Agreement {
    pub fn is_full(self) -> bool {
        self.borne_out > 0 && self.traceless == self.restoring && self.contradicted == 0
    }

    /// Most steps show, and none is contradicted.
    pub fn is_fair(self) -> bool {
        self.borne_out > 0 && self.borne_out >= self.traceless - self.restoring && self.contradicted == 0
    }
}

/// Whether the run's kind allows it to be the one that the piece comes from.
pub fn is_compatible(piece: &Piece, run: &Run) -> bool {
    let Some(lock) = &run.lock else { return piece.applied };
    match lock.operation() {
        None => piece.applied || run.wrote.is_empty(),
        Some(Operation::Plan) => !piece.applied,
        // An apply that fails while planning, or is declined, logs no more than a plan does.
        Some(Operation::Apply | Operation::Refresh) => piece.kind == PieceKind::Log,
        Some(_) => false,
    }
}

/// How a log's steps compare with what the run wrote.
pub fn of_steps(recorded: Recorded, log: &Piece, run: &Run) -> Agreement {
    let mut agreement = Agreement::default();
    let Some(after) = run.after().filter(|after| recorded.versions[*after].is_readable()) else { return agreement };
    if log.steps.is_empty() && log.applied && has_saved_its_drift(recorded, log, run.base, after) {
        agreement.borne_out = 1;
    }
    for step in log.steps.iter().filter(|step| step.result != StepResult::Unfinished).take(SAMPLE_OF_CHANGES) {
        let has_changed = shows_step(recorded, log, step, run.base, after);
        let is_missing = step.verb != Verb::Delete && (recorded.instance)(&step.address, after).is_none();
        let planned = log.planned.iter().filter(|delta| delta.address == step.address);
        let plain: Vec<Edit> = planned.flat_map(|delta| edits_of(recorded.differ, delta)).filter(is_plain).collect();
        let holds =
            |edit: &Edit, value: &Option<Value>| recorded.holds(&step.address, &edit.path, after, value.as_ref());
        let took_another =
            has_changed && plain.iter().any(|edit| !holds(edit, &edit.before) && !holds(edit, &edit.after));
        let has_landed = plain.is_empty() || plain.iter().any(|edit| holds(edit, &edit.after));
        let held = (recorded.instance)(&step.address, after);
        let has_another_id = step.id.as_str().is_some_and(is_real_id)
            && !step.id.holds_placeholder()
            && held.is_some_and(|held| held.real_id().is_some() && held.id() != Some(&step.id));
        match step.result {
            StepResult::Done if is_missing || took_another || has_another_id => agreement.contradicted += 1,
            _ if has_changed && has_landed => agreement.borne_out += 1,
            StepResult::Done => {
                agreement.traceless += 1;
                agreement.restoring +=
                    usize::from(!plain.is_empty() && plain.iter().all(|edit| holds(edit, &edit.after)));
            }
            _ => {}
        }
    }
    agreement
}

/// A refresh-only apply has no steps. What it writes starts from the left side of its drift, and no longer has that.
fn has_saved_its_drift(recorded: Recorded, log: &Piece, base: Option<Position>, after: Position) -> bool {
    let starts_there = base.is_some_and(|base| starts_from(recorded, log, base) == Some(true));
    !log.drift.is_empty() && starts_there && starts_from(recorded, log, after) == Some(false)
}

/// Whether the versions differ where the step was to change something.
fn shows_step(recorded: Recorded, log: &Piece, step: &evidence::Step, base: Option<Position>, after: Position) -> bool {
    // The oldest version differs from nothing in every resource, which bears out no update.
    let Some(base) = base else { return step.verb == Verb::Create && recorded.differs(&step.address, None, after) };
    let planned = log.planned.iter().find(|delta| delta.address == step.address && delta.verb == Verb::Update);
    let [old, new] = [base, after].map(|at| (recorded.instance)(&step.address, at));
    let (Some(planned), Some(old), Some(new)) = (planned.filter(|delta| delta.shown != Shown::Nothing), &old, &new)
    else {
        return old != new;
    };
    let is_planned = |name: &str| {
        let mut unread = planned.unknown.iter().chain(&planned.hidden);
        planned.before.get(name) != planned.after.get(name) || unread.any(|path| path.root() == Some(name))
    };
    new.attributes.entries().any(|(name, value)| old.attributes.get(name) != Some(value) && is_planned(name))
}

fn is_plain(edit: &Edit) -> bool {
    !edit.path.has_index() && edit.after.as_ref().is_some_and(|value| value.scalar_text().is_some())
}

/// Whether the values that a piece starts from are those of the version at `base`. `None` if it gives none.
pub fn starts_from(recorded: Recorded, piece: &Piece, base: Position) -> Option<bool> {
    let mut verdict = None;
    for delta in starting_deltas(piece) {
        let Some(held) = (recorded.instance)(&delta.address, base) else {
            // A plan knows a resource by the address that it is about to be moved to.
            let is_moved = || (recorded.actions)(base.next()).contains(&(delta.address.clone(), Action::Move));
            if recorded.after(base).is_some() && is_moved() {
                continue;
            }
            return Some(false);
        };
        for edit in edits_of(recorded.differ, delta) {
            if !starts_from_held(recorded.differ, &edit, &held.attributes, delta.shown) {
                return Some(false);
            }
        }
        verdict = Some(true);
    }
    verdict
}

/// A sample of those whose left side is what the state held.
fn starting_deltas(piece: &Piece) -> impl Iterator<Item = &Delta> {
    let has_drifted = |planned: &Delta| piece.drift.iter().any(|drift| drift.address == planned.address);
    let deltas = piece.drift.iter().chain(piece.planned.iter().filter(move |planned| !has_drifted(planned)));
    deltas.filter(|delta| delta.shown != Shown::Nothing).take(SAMPLE_OF_CHANGES)
}

/// Values that a version must hold, spelled just so, for the piece to start from it.
pub fn starting_values(differ: Differ, piece: &Piece) -> Vec<(Address, Fingerprint)> {
    let has_one_spelling =
        |value: &&Value| value.scalar_text().is_some() && !value.is_zero() && value.document().is_none();
    let mut values = Vec::new();
    for delta in starting_deltas(piece) {
        for edit in edits_of(differ, delta) {
            let left = match (&edit.before, &edit.after) {
                (Some(Value::List(before)), Some(Value::List(after))) => member_changes(before, after).0,
                (Some(before), _) if !matches!(edit.path.0.last(), Some(PathStep::Index(_))) => vec![before],
                _ => Vec::new(),
            };
            let left = left.into_iter().filter(has_one_spelling);
            values.extend(left.map(|value| (delta.address.clone(), differ.fingerprint(value))));
        }
    }
    values
}

/// The differences that mean something and that can be compared with a version as they stand.
fn edits_of(differ: Differ, delta: &Delta) -> Vec<Edit> {
    let is_partial = |edit: &Edit| {
        let is_text = edit.before.as_ref().and_then(Value::as_str).is_some_and(|text| text.contains('\n'));
        let is_encoded = delta.encoded.iter().any(|path| path.overlaps(&edit.path));
        is_encoded || (delta.shown == Shown::Changes && is_text)
    };
    let is_unknown = |edit: &Edit| delta.unknown.iter().any(|unknown| unknown.overlaps(&edit.path));
    let is_masked = |edit: &Edit| [&edit.before, &edit.after].into_iter().flatten().any(Value::holds_placeholder);
    let mut edits = differ.values(&delta.before, &delta.after);
    edits.retain(|edit| !is_drift_noise(edit) && !is_unknown(edit) && !is_partial(edit) && !is_masked(edit));
    edits
}

/// A human log hides the blocks and members that do not change, so its indexes and lists are only partial.
fn starts_from_held(differ: Differ, edit: &Edit, held: &Value, shown: Shown) -> bool {
    let is_whole_block = matches!(edit.path.0.last(), Some(PathStep::Index(_)));
    if is_whole_block && (edit.before.is_none() || edit.after.is_none()) {
        return true;
    }
    let before = edit.before.as_ref().unwrap_or(&Value::Null);
    let mut places = places_like(held, Path::default(), &edit.path.0);
    places.push(edit.path.clone());
    for place in places {
        let value = held.at(&place.0).unwrap_or_default();
        if differ.equivalent(Some(&value), Some(before)) || (value.is_zero() && before.is_zero()) {
            return true;
        }
        if let (Value::List(all), Value::List(listed)) = (&value, before) {
            let (unlisted, foreign) = member_changes(all, listed);
            if foreign.is_empty() && (unlisted.is_empty() || shown == Shown::Changes) {
                return true;
            }
        }
    }
    false
}

/// Every path in `value` that differs from `steps` only in its indexes.
fn places_like(value: &Value, base: Path, steps: &[PathStep]) -> Vec<Path> {
    match steps.split_first() {
        None => vec![base],
        Some((PathStep::Key(key), rest)) => places_like(value.get(key).unwrap_or(&Value::Null), base.key(key), rest),
        Some((PathStep::Index(_), rest)) => value
            .items()
            .iter()
            .enumerate()
            .flat_map(|(index, item)| places_like(item, base.index(index), rest))
            .collect(),
    }
}
