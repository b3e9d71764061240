//! Changes to real resources that no version shows when they happen.
//!
//! `calls` has one for each CloudTrail call from outside the state's runs that changed a value. `findings` has those that
//! no such call explains: drift that a refresh read, and what a run did that the state did not record. `applies` has what other
//! applies changed with no change in the state. An `[[ignore]]` rule silences a finding and not the change behind it, just
//! as it leaves a version's changes in the list.

mod applies;
mod calls;
mod change;
mod findings;

use anyhow::Result;

use super::part::Part;
use crate::diagnose::{Diagnosis, Finding};
use crate::history::History;
use crate::timeline::{Timelines, Wanted};
pub use change::{Effect, Unrecorded};

/// `None` if there is neither a call nor a finding to look up in them, which spares building them.
pub fn timelines(history: &History, diagnosis: &Diagnosis) -> Result<Option<Timelines>> {
    if !history.store.has_events()? && !all_findings(diagnosis).any(findings::tells_a_change) {
        return Ok(None);
    }
    Ok(Some(history.timelines(&diagnosis.runs, &history.all_changes()?, Wanted::All)?))
}

/// Oldest first.
pub fn find(part: &Part, diagnosis: &Diagnosis, timelines: Option<&Timelines>) -> Result<Vec<Unrecorded>> {
    let all: Vec<&Finding> = all_findings(diagnosis).collect();
    let mut changes = applies::find(&part.history, &diagnosis.runs, timelines, &all)?;
    if let Some(timelines) = timelines {
        changes.extend(calls::find(timelines, &all));
        changes.extend(findings::find(timelines, &diagnosis.runs, &all));
    }
    changes.retain_mut(|change| {
        change.effects.retain(|effect| effect.address.as_ref().is_none_or(|address| part.has_address(address)));
        !change.effects.is_empty() && part.period.overlaps(change.when.earliest, change.when.latest)
    });
    changes.sort_by_key(Unrecorded::time);
    Ok(changes)
}

fn all_findings(diagnosis: &Diagnosis) -> impl Iterator<Item = &Finding> {
    diagnosis.findings.iter().chain(&diagnosis.ignored)
}
