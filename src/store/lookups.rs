//! What CloudTrail has been asked for, and what stood in the way of the rest.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::spans::TimeSpan;
use crate::text::named_enum;

/// The look-ups whose events one file of evidence holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lookup {
    pub account: String,
    pub region: String,
    /// The times for which it has every write. Events that were asked for by a resource's name cover none.
    pub covered: Vec<TimeSpan>,
    /// Those of them that were old enough when they were asked for, so that no event can still arrive.
    pub settled: Vec<TimeSpan>,
}

named_enum!(ObstacleKind {
    /// LookupEvents has only 90 days.
    TooOld = "too-old",
    Denied = "denied",
    Budget = "budget",
    OtherAccount = "other-account",
    UnknownAccount = "unknown-account",
    Failed = "failed",
    NotFetched = "not-fetched",
});

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    /// Empty for a state whose resources name no account.
    pub account: String,
    pub region: String,
    pub kind: ObstacleKind,
    /// The cause, as part of a sentence.
    pub detail: String,
}

impl Store {
    pub fn trail_obstacles(&self) -> Result<Vec<Obstacle>> {
        self.all("SELECT account, region, kind, detail FROM trail_obstacles", [], |row| {
            Ok(Obstacle { account: row.get(0)?, region: row.get(1)?, kind: row.get(2)?, detail: row.get(3)? })
        })
    }

    pub fn save_trail_obstacle(&self, Obstacle { account, region, kind, detail }: &Obstacle) -> Result<()> {
        self.run("INSERT OR REPLACE INTO trail_obstacles VALUES (?, ?, ?, ?)", params![account, region, kind, detail])
            .map(drop)
    }

    pub fn clear_trail_obstacle(&self, account: &str, region: &str) -> Result<()> {
        self.run("DELETE FROM trail_obstacles WHERE account = ? AND region = ?", [account, region]).map(drop)
    }
}
