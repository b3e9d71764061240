//! Finds the versions that were written without regard to the one before.

use foldhash::HashMap;

use crate::diagnose::case::Case;
use crate::source::TimeBasis;
use crate::store::Position;
use crate::terraform::Operation;
use crate::timeline::Confidence;

pub enum Overwrite {
    /// `restored` is the earlier version with the same content, unless that has expired.
    Rollback { restored: Option<Position>, confidence: Confidence },
    /// New content came without a higher serial.
    LostUpdate { lost: Position },
}

/// The order of snapshots and undated files is ours, so only a bucket's own proves that one overwrote another.
pub fn confidence_in_order(case: &Case, at: Position) -> Confidence {
    match case.versions[at].time_basis {
        TimeBasis::Bucket | TimeBasis::AtOrBefore | TimeBasis::FileName => Confidence::Confirmed,
        // Commits on two branches have no order of their own.
        TimeBasis::Commit => Confidence::Likely,
        TimeBasis::Snapshot | TimeBasis::FileTime => Confidence::Possible,
    }
}

pub fn find(case: &Case) -> Vec<(Position, Overwrite)> {
    let (mut by_content, mut found) = (HashMap::default(), Vec::new());
    for at in case.recorded.positions().filter(|at| case.versions[*at].is_readable()) {
        let version = &case.versions[at];
        let restored = by_content.insert(version.content, at);
        let Some(previous) = case.recorded.previous(at).filter(|previous| restored != Some(*previous)) else {
            continue;
        };
        let Some(step) = version.serial_step(&case.versions[previous]) else { continue };
        let is_push = version.operation_is(Operation::StatePush);
        let has_parent = || case.versions[..at.0].iter().any(|other| version.serial_step(other) == Some(1));
        let changes_a_resource = || case.changes_at(at).iter().any(|changed| changed.change.address.is_managed());
        let is_from_other_branch = || {
            let builds_on = |other| version.builds_on(other) == Some(true);
            !builds_on(&case.versions[previous]) && case.versions[..previous.0].iter().any(builds_on)
        };
        let rollback = |confidence| Overwrite::Rollback { restored, confidence };
        let overwrite = match restored {
            Some(_) if step <= 0 => rollback(confidence_in_order(case, at)),
            None if step <= 0 && is_push => rollback(Confidence::Confirmed),
            Some(_) if is_push => rollback(Confidence::Likely),
            // What it restored may have expired, and nothing that it could be a lost update of is left.
            None if step < 0 && !has_parent() && !is_from_other_branch() => {
                rollback(confidence_in_order(case, at).min(Confidence::Likely))
            }
            None if (step <= 0 || is_from_other_branch()) && changes_a_resource() => {
                Overwrite::LostUpdate { lost: previous }
            }
            _ => continue,
        };
        found.push((at, overwrite));
    }
    found
}
