//! The ways back where the state still tracks a resource, and has a wrong value for it.
//!
//! `change.rs` cuts a wrong value down to the entries that differ, and spells them for the configuration. `outside.rs` has the
//! ways after a change from outside, with the commands of `aws.rs`, and `refresh.rs` those where only the state is wrong.
//! `counterparts.rs` says which undo is out of date, and `exposure.rs` which one needs a warning.

mod aws;
mod change;
mod counterparts;
mod exposure;
mod outside;
mod refresh;
mod targets;

use anyhow::Result;

use super::goal::Goal;
use super::way::Ways;
use crate::diagnose::{Finding, Kind, Remedy};

pub fn add_ways(goal: &Goal, finding: &Finding, ways: &mut Ways) -> Result<()> {
    match (finding.kind, finding.remedy) {
        (Kind::FailedApply, _) => refresh::after_failure(goal, finding, ways),
        (Kind::OutOfBand, _) => outside::add_ways(goal, finding, ways)?,
        (Kind::Unpersisted, _) => refresh::after_unsaved_change(goal, finding, ways),
        (_, Remedy::Refresh { overwritten }) => refresh::after_overwrite(goal, finding, overwritten, ways)?,
        _ => {}
    }
    Ok(())
}
