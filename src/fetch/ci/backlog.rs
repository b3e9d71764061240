//! The jobs for which a server did not give all that was asked.
//!
//! A 404 or an empty log can mean that the log is gone, or can be a passing fault, and nothing tells which. So such a job
//! is never done. It is asked for again after the new jobs, with the requests that are left. After a few tries it waits
//! each time for as long as it has been waiting already, so that a log which is really gone costs little.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::system::Job;
use crate::sorting::Sorting;
use crate::store::Store;
use crate::time::Time;

const TRIES_WITHOUT_WAITING: u32 = 3;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lack {
    /// The request for its log failed. It does not wait.
    Answer,
    /// The server had no log, or gave something that may be none.
    Log,
    /// Its log is stored in this row, and the server did not say who started or approved it.
    People(i64),
}

#[derive(Serialize, Deserialize)]
pub struct Waiting {
    pub job: Job,
    pub lack: Lack,
    tries: u32,
    first_try: Time,
    last_try: Time,
}

impl Waiting {
    pub fn is_due(&self, now: Time) -> bool {
        // A clock that has been put back must not make it wait.
        let (waited, pause) = (now - self.last_try, self.last_try - self.first_try);
        self.lack == Lack::Answer || self.tries < TRIES_WITHOUT_WAITING || !(0..pause).contains(&waited)
    }
}

pub struct Backlog<'a> {
    store: &'a Store,
    prefix: String,
}

impl<'a> Backlog<'a> {
    /// `place` names the repository and its server.
    pub fn new(store: &'a Store, place: &str) -> Self {
        Self { store, prefix: format!("{place} waits for ") }
    }

    fn key(&self, job: &Job) -> String {
        format!("{}{}", self.prefix, job.id)
    }

    /// Those that were tried longest ago come first.
    pub fn all(&self) -> Result<Vec<Waiting>> {
        let marks = self.store.marks_below(&self.prefix)?;
        let mut all: Vec<Waiting> = marks.iter().filter_map(|mark| serde_json::from_str(mark).ok()).collect();
        all.order_by_key(|waiting| waiting.last_try);
        Ok(all)
    }

    pub fn find(&self, job: &Job) -> Result<Option<Waiting>> {
        Ok(self.store.mark_of(&self.key(job))?.and_then(|mark| serde_json::from_str(&mark).ok()))
    }

    pub fn put(&self, job: &Job, lack: Lack) -> Result<()> {
        let now = Time::now();
        let before = self.find(job)?.filter(|before| before.lack == lack);
        let (tries, first_try) = before.map_or((1, now), |before| (before.tries + 1, before.first_try));
        let waiting = Waiting { job: job.clone(), lack, tries, first_try, last_try: now };
        self.store.mark_seen(&self.key(job), &serde_json::to_string(&waiting)?)
    }

    pub fn remove(&self, job: &Job) -> Result<()> {
        self.store.remove_mark(&self.key(job))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::{DAY, HOUR};

    #[test]
    fn a_log_that_stays_away_is_asked_for_ever_more_seldom_and_never_given_up() {
        let mut waiting =
            Waiting { job: Job::default(), lack: Lack::Log, tries: 1, first_try: Time(0), last_try: Time(0) };
        for now in (HOUR..365 * DAY).step_by(HOUR as usize).map(Time) {
            if waiting.is_due(now) {
                (waiting.tries, waiting.last_try) = (waiting.tries + 1, now);
            }
        }
        assert_eq!(waiting.tries, 15);
        assert!(waiting.is_due(Time(2 * 365 * DAY)) && waiting.is_due(Time(0)));
    }
}
