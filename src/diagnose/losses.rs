//! What a state has lost: real objects that it does not track, and values that no refresh brings back.

use super::case::Case;
use super::finding::Finding;
use super::statement::Advice;
use super::tracking::Loss;
use crate::correlate::RunIndex;
use crate::diff::{Action, Change, is_drift_noise};
use crate::evidence::{StepResult, Verb};
use crate::secrets::is_credential;
use crate::store::Position;
use crate::terraform::{Address, Path, Value, is_real_id};
use crate::timeline::is_never_read_back;

impl Case<'_> {
    /// The object that a run created at the address, as far as its log and its plan tell of it.
    pub fn untracked(&self, address: &Address, index: RunIndex) -> Loss {
        let (run, planner) = (&self.runs[index], &self.runs[self.runs.planner_of(index)]);
        let mut steps = run.log().into_iter().flat_map(|log| &log.steps);
        let created = steps.rfind(|step| step.address == *address && step.verb == Verb::Create);
        // A log that was stored in format 1 has only the first id that they mention, which may be a predecessor's.
        let had_predecessor = run.base.is_some_and(|base| (self.recorded.instance)(address, base).is_some());
        let mentioned = run.log().and_then(|log| log.mentions.get(address)).filter(|_| !had_predecessor);
        let id = created.and_then(|step| step.id.as_str()).or(mentioned.and_then(|mention| mention.id.as_str()));
        let mut planned = planner.pieces().flat_map(|stored| &stored.piece.planned);
        let planned = planned.find(|delta| delta.address == *address && delta.verb == Verb::Create);
        let mut steps = run.log().into_iter().flat_map(|log| &log.steps);
        let has_destroyed = steps.any(|step| {
            step.address.instance_text() == address.instance_text()
                && step.verb == Verb::Delete
                && step.result == StepResult::Done
        });
        Loss {
            address: address.clone(),
            replaced_at: run.base.filter(|_| has_destroyed),
            id: id.filter(|id| is_real_id(id)).map(str::to_owned),
            held_at: None,
            planned: planned.map(|delta| delta.after.clone()).unwrap_or_default(),
        }
    }

    /// Gives the finding the losses that have not come back from `from` on. If all have, returns when the last did.
    pub fn note_losses(&self, finding: &mut Finding, losses: Vec<Loss>, from: Position) -> Option<Position> {
        let mut last_return = from;
        for loss in losses {
            match self.tracking().return_of(&loss, from) {
                Some(back) => last_return = last_return.max(back),
                None => finding.losses.push(loss),
            }
        }
        finding.losses.is_empty().then_some(last_return)
    }
}

/// Whether a refresh leaves this value in the state, whatever is real.
pub fn is_unread(kind: &str, path: &Path, value: &Value) -> bool {
    is_never_read_back(kind, path) || (value.holds_secret() && is_credential(kind, path))
}

pub fn changes_unread_value(change: &Change) -> bool {
    let mut values = change.edit.before.iter().chain(&change.edit.after);
    values.any(|value| is_unread(change.address.kind(), &change.edit.path, value))
}

/// For a state that has lost these changes to older content.
pub fn advice_for_outdated<'c>(undone: impl IntoIterator<Item = &'c Change>) -> Advice {
    let undone = undone.into_iter().filter(|change| change.address.is_managed() && !change.edit.noise);
    let (unread, others): (Vec<&Change>, Vec<&Change>) = undone.partition(|change| changes_unread_value(change));
    let unread: Vec<Path> = unread.iter().map(|change| change.edit.path.clone()).collect();
    Advice::Outdated { needs_refresh: unread.is_empty() || !others.is_empty(), unread }
}

/// Whether it gives an attribute of a real object another value.
pub fn is_real_update(change: &Change) -> bool {
    change.address.is_managed()
        && change.action == Action::Update
        && !change.edit.noise
        && !is_drift_noise(&change.edit)
}
