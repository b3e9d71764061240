//! Every tolerance, threshold and weight by which evidence is placed and judged, each with its reason.
//!
//! Times are in milliseconds.

use crate::time::{DAY, HOUR, MINUTE, SECOND};

// Clocks and runs

/// How far a client's clock may be from AWS's. Signed requests to most AWS services fail beyond this.
pub const CLOCK_SKEW: i64 = 5 * MINUTE;
/// S3 and CloudTrail drop the fraction of a second.
pub const ROUNDING: i64 = SECOND;
/// A command takes its lock, and a write reaches the bucket, this soon.
pub const PROMPTLY: i64 = 3 * SECOND;
/// Even on a slow machine, a run takes its lock this soon after its first line.
pub const LOCK_DELAY: i64 = 10 * SECOND;
/// A plan or log this close to a lock belongs to it, whatever the run wrote.
pub const NEAR_LOCK: i64 = 15 * SECOND;
/// Two states were locked at different moments only if their locks began this far apart.
pub const LOCKS_APART: i64 = 2 * SECOND;
/// A file can be named when its job is queued, this long before Terraform starts. A later write is another run's.
pub const QUEUED: i64 = HOUR;
/// How far a local time can be from UTC.
pub const WIDEST_ZONE: i64 = 14 * HOUR;
/// A run's last write comes just before it unlocks. One long before may be someone else's, made without the lock.
pub const LAST_WRITE: i64 = 10 * MINUTE;
/// Few runs take longer. It bounds a run whose lock was never released, or whose start is not known.
pub const LONGEST_RUN: i64 = 2 * HOUR;
/// Even a run that restores a database ends within this time. An older lock was left behind.
pub const LONGEST_LOCK: i64 = 12 * HOUR;
/// Most runs are over by then. It bounds a run whose end is not known, where a longer one would hide a finding.
pub const USUAL_RUN: i64 = 15 * MINUTE;
/// Runs of one state seldom overlap, so only this many on each side of a moment can have been under way.
pub const OVERLAPPING_RUNS: usize = 3;

/// One run's calls are at most this far apart, unless it waits for something slow.
pub const QUIET: i64 = 3 * MINUTE;
/// Most slow updates are over by then. A later version names only a caller whose role is known to apply that state.
pub const STRANGERS_SILENCE: i64 = 45 * MINUTE;

/// How long Terraform waits for a service after its call, by the provider's timeouts.
pub mod pace {
    use super::{HOUR, MINUTE, QUIET, USUAL_RUN};

    #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Pace {
        /// After a longer silence, the version may be a later run's, and names nobody.
        pub usual: i64,
        /// After a longer silence, the run is taken to have died.
        pub longest: i64,
    }

    pub const QUICK: Pace = Pace { usual: QUIET, longest: QUIET };
    pub const USUAL: Pace = Pace { usual: USUAL_RUN, longest: HOUR };
    const SLOW: Pace = Pace { usual: 90 * MINUTE, longest: 6 * HOUR };

    /// These only store settings.
    const QUICK_SERVICES: [&str; 12] =
        ["ecr", "events", "iam", "kms", "logs", "monitoring", "route53", "s3", "secretsmanager", "sns", "sqs", "ssm"];
    /// These move data, or replace nodes one by one.
    const SLOW_SERVICES: [&str; 14] = [
        "airflow",
        "amazonmq",
        "cloudformation",
        "cloudfront",
        "dms",
        "ds",
        "dynamodb",
        "eks",
        "elasticache",
        "es",
        "fsx",
        "kafka",
        "rds",
        "redshift",
    ];

    pub fn of(service: &str) -> Pace {
        if QUICK_SERVICES.contains(&service) {
            QUICK
        } else if SLOW_SERVICES.contains(&service) {
            SLOW
        } else {
            USUAL
        }
    }
}

// Placing evidence

/// More of a plan's or log's changes would only repeat the verdict on a run.
pub const SAMPLE_OF_CHANGES: usize = 20;
/// More of its ids would only repeat the verdict on a state.
pub const SAMPLE_OF_IDS: usize = 60;
/// The votes of this many plans and logs are enough to find a clock's offset.
pub const SAMPLE_OF_CLOCKS: usize = 40;

/// What counts against a run as the place of a plan or log. Each is added to the distance between the two in time.
pub mod penalty {
    use super::{NEAR_LOCK, PROMPTLY, SECOND};

    /// The versions speak against it, so any other run nearby is a better place.
    pub const CONTRADICTED: i64 = NEAR_LOCK;
    /// With no lock and nothing borne out, only the time speaks for it.
    pub const UNSUPPORTED: i64 = NEAR_LOCK;
    /// A binary plan says less than its JSON, which gets the run first.
    pub const BINARY_PLAN: i64 = NEAR_LOCK;
    /// An apply that fails while planning logs no more than a plan does, but that is rare.
    pub const PLAN_UNDER_APPLY_LOCK: i64 = PROMPTLY;
    /// A write outside any lock is the second choice, after the lock that it may have fallen under.
    pub const NO_LOCK: i64 = PROMPTLY;
    /// A file is more often named when its run starts than when it ends, and no run writes as it starts.
    pub const WRITE_AT_START: i64 = PROMPTLY;
    /// A retry leaves no trace either, so this only breaks a tie.
    pub const TRACELESS: i64 = SECOND / 2;
}

// Findings

/// This many changes in a row by one caller are a routine, such as an autoscaler's, and not separate incidents.
pub const ROUTINE_CHANGES: usize = 5;
/// Somebody can make the same change twice. Drift that is undone and back this many times has something behind it.
pub const RETURNS_OF_DRIFT: usize = 3;
/// A nightly job undoes an apply sooner. What stays away for longer, across other applies, is a new incident.
pub const DRIFT_STAYS_AWAY: i64 = 2 * DAY;
/// This many resources in one run are one event. Fewer are easier to act on one by one.
pub const MANY_RESOURCES: usize = 5;
/// An object that moves between states arrives in one at most this long before or after it leaves the other.
pub const HANDOVER: i64 = 7 * DAY;
/// For `recover`, a state that imported an object this long before the old one dropped it has taken it over.
pub const LONGEST_HANDOVER: i64 = DAY;
/// Whoever imports an object in order to move it takes it out of the old state within this time.
pub const TIME_TO_FINISH_A_MOVE: i64 = HOUR;
/// A pipeline applies the states that use a replaced object within this time.
pub const TIME_TO_FOLLOW_A_REPLACEMENT: i64 = HOUR;
/// A lock is stale after this long, or after `STALE_LOCK_FACTOR` times what nine in ten of the state's locks last.
pub const SHORTEST_STALE_LOCK: i64 = HOUR;
pub const STALE_LOCK_FACTOR: i64 = 3;
/// Few branches live longer, so a plan that takes back an older apply is meant to.
pub const RECENT_APPLY: i64 = 14 * DAY;
/// Evidence can come this late. A finding that had ended before then, when it is first seen, is a backfill and no news.
pub const LATE_NEWS: i64 = 2 * DAY;
/// The console saves one edit of a set as a removal and an addition, this close together.
pub const ONE_EDIT: i64 = 10 * SECOND;
/// An old value that is read this soon after a run with no log was probably never changed: nobody undoes a change so fast.
pub const TIME_TO_UNDO: i64 = 15 * MINUTE;
/// A shorter value, such as 1 or true, can be in a call by chance.
pub const DISTINCTIVE_CHARS: usize = 5;
/// Once is a failure to save, twice is a habit, and three times leaves no doubt.
pub const APPLIES_FOR_LIKELY_PERPETUAL_DIFF: usize = 2;
pub const APPLIES_FOR_CONFIRMED_PERPETUAL_DIFF: usize = 3;
/// Three flips are also one revert and a second try; four are not.
pub const FLIPS_FOR_POSSIBLE_FLAPPING: usize = 3;
pub const FLIPS_FOR_LIKELY_FLAPPING: usize = 4;
/// Flips that are more versions apart are separate decisions.
pub const VERSIONS_BETWEEN_FLIPS: usize = 3;
/// A false value seldom outlives this many versions, since any refresh corrects it.
pub const VERSIONS_UNTIL_REVERT: usize = 20;
/// How many versions after an output the attribute that it mirrors may catch up.
pub const VERSIONS_UNTIL_CATCH_UP: usize = 10;

// Coverage

/// A quiet account has no writes for hours. A longer silence between two CloudTrail files is taken for a gap.
pub const TRAIL_SILENCE: i64 = DAY;
/// CloudTrail that begins or ends this close to a history counts as covering that end of it.
pub const TRAIL_MARGIN: i64 = HOUR;
/// How far back LookupEvents reaches.
pub const LOOKUP_REACH: i64 = 90 * DAY;
/// An event or a job can take this long to show up, so the last minutes are asked for again.
pub const LATE_ARRIVAL: i64 = 15 * MINUTE;

/// A question about the present is not told that an ingest this recent is in the past.
pub const FRESH_INGEST: i64 = 10 * MINUTE;

/// Two configurations that change places this often are no refactoring that was reverted.
pub const SWITCHES_FOR_LIKELY: usize = 3;

/// Fewer objects are all replaced in many an ordinary apply.
pub const FEWEST_WITHOUT_PROOF: usize = 3;

/// A shorter id can be that of an account or a region, which the settings of many types share.
pub const SHORTEST_RANDOM_ID: usize = 16;

/// A shorter atom is inside another string by chance, unless the two change together.
pub const DISTINCTIVE_INSIDE_CHARS: usize = 12;

/// An output that more states have is too common to know a state by.
pub const MOST_LOOK_ALIKES: usize = 32;

/// Every zone is a multiple of this from UTC.
pub const ZONE_STEP: i64 = 15 * MINUTE;
