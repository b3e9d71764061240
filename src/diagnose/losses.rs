//! Real objects that a state no longer tracks, or never did, and whether they came back.

use super::case::Case;
use super::finding::{Finding, Loss};
use crate::correlate::{Position, RunIndex};
use crate::evidence::{StepResult, Verb};
use crate::terraform::{Address, is_real_id};
use crate::text::some_of;

const LISTED: usize = 3;

impl Case<'_> {
    /// The object that a run created at the address, as far as its log and its plan tell of it.
    pub fn untracked(&self, address: &Address, index: RunIndex) -> Loss {
        let (run, planner) = (&self.runs[index], &self.runs[self.runs.planner_of(index)]);
        let mut steps = run.log().into_iter().flat_map(|log| &log.steps);
        let created = steps.rfind(|step| step.address == *address && step.verb == Verb::Create);
        // Logs that an older release read have only the first id that they mention, which may be a predecessor's.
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

/// "aws_instance.web (id i-1) and 2 more".
pub fn with_ids<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> String {
    let name = |loss: &Loss| match &loss.id {
        Some(id) => format!("{} (id {id})", loss.address),
        None => loss.address.to_string(),
    };
    some_of(losses.into_iter().map(name), LISTED)
}
