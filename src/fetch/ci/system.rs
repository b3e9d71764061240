//! What is asked of any CI system.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::evidence::Provenance;
use crate::sorting::Sorting;
use crate::spans::TimeSpan;
use crate::store::Review;
use crate::terraform::Value;
use crate::time::{DAY, Time};

/// A job is looked for among the runs that were created up to this long before it. It can wait for an approval.
pub const LONGEST_WAIT: i64 = 3 * DAY;
/// A scheduled run is listed under whoever last edited its schedule, who did not start it.
pub const SCHEDULE: &str = "schedule";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub id: u64,
    pub started: Time,
    /// `None` while it runs.
    pub ended: Option<Time>,
    /// As far as the list of jobs gives it.
    pub provenance: Provenance,
    /// The workflow run that it is part of, and which attempt at that.
    pub run: u64,
    pub attempt: Option<u64>,
    pub name: String,
    /// Whether no other job of that attempt started after it.
    pub is_last_to_start: bool,
    /// In a scheduled pipeline of GitLab's: the user that it ran as, who may only own the schedule.
    pub scheduled_as: Option<String>,
}

/// What came of visiting a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Visit {
    Done,
    /// The next fetch must come back to it.
    Unfinished,
}

pub type Visitor<'a> = &'a mut dyn FnMut(Job) -> Result<Visit>;

impl Job {
    pub fn is_during(&self, wanted: &[TimeSpan]) -> bool {
        let span = TimeSpan::holding(self.started, self.ended.unwrap_or_else(Time::now));
        wanted.iter().any(|other| other.overlaps(span))
    }
}

pub trait CiSystem {
    /// Visits each job that ran at one of the wanted times, which are in order. The newest come first.
    fn each_job(&self, wanted: &[TimeSpan], visit: Visitor) -> Result<()>;

    /// After `each_job` was stopped: the time from which on it has visited every job, if it knows that.
    fn complete_since(&self) -> Option<Time> {
        None
    }

    /// Whether a list had fewer entries than the server said, so that jobs may have been missed.
    fn had_short_list(&self) -> bool {
        false
    }

    fn log_path(&self, job: &Job) -> String;

    /// With the parts that take further requests.
    fn full_provenance(&self, job: &Job) -> Result<(Provenance, Review)>;
}

pub fn number_of(record: &Value, field: &str) -> Option<u64> {
    record.get(field)?.scalar_text()?.parse().ok()
}

/// Gitea gives the start of 1970, or of the year 1, for a time that is not set.
pub fn time_of(record: &Value, field: &str) -> Option<Time> {
    Time::parse(record.text_of(field)?).filter(|time| time.0 > DAY)
}

/// The text at the end of a path of fields.
pub fn text_at(record: &Value, fields: &[&str]) -> Option<String> {
    let value = fields.iter().try_fold(record, |value, field| value.get(field))?;
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// It goes into a request's path, so it must be nothing else.
pub fn commit_at(record: &Value, fields: &[&str]) -> Option<String> {
    text_at(record, fields).filter(|commit| commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Each of the names once, if there are any.
pub fn listed(mut names: Vec<String>) -> Option<String> {
    names.order();
    names.dedup();
    (!names.is_empty()).then(|| names.join(", "))
}
