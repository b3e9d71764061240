//! What a run changed in reality without changing the state, as an apply that undoes drift does.

use std::collections::BTreeSet;

use anyhow::Result;

use super::versions::History;
use crate::correlate::Run;
use crate::evidence::StepResult;
use crate::terraform::Address;

impl History<'_> {
    /// The resources that the run's log shows as changed, and that none of its versions changed.
    pub fn unrecorded_by(&self, run: &Run) -> Result<BTreeSet<Address>> {
        let steps = run.log().into_iter().flat_map(|log| &log.steps);
        let done = steps.filter(|step| step.result == StepResult::Done && step.address.is_managed());
        let mut addresses: BTreeSet<Address> = done.map(|step| step.address.with_deposed(None)).collect();
        let is_newer_than_ingest = run.wrote.is_empty() && Some(run.ended) > self.state.last_ingest;
        let is_before_history = run.wrote.is_empty() && run.base.is_none();
        let mut versions = run.wrote.iter().map(|at| &self.versions[at.0]);
        if addresses.is_empty()
            || is_newer_than_ingest
            || is_before_history
            || versions.any(|version| !version.is_readable())
        {
            return Ok(BTreeSet::new());
        }
        // The version that the run wrote may be the one that is missing.
        let next = run.after().and_then(|after| self.versions.get(after.0 + 1));
        if next.is_some_and(|next| next.after_gap || !next.is_readable()) {
            return Ok(BTreeSet::new());
        }
        for at in &run.wrote {
            for address in self.actions_at(at.0)?.keys() {
                addresses.remove(&address.with_deposed(None));
            }
        }
        Ok(addresses)
    }
}
