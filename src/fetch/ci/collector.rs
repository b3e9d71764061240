//! Downloads each job's log, and decides whether the job is done with.

use std::io::Read;

use anyhow::{Result, anyhow};

use super::api::{Api, Halt, JobLog};
use super::backlog::{Backlog, Lack, Waiting};
use super::repository::Repository;
use super::system::{CiSystem, Job, Visit};
use crate::error::{as_warning, hinted};
use crate::fetch::job::FetchJob;
use crate::ingest::{Adder, Given, JobFacts, Offer, Packed};
use crate::store::Store;
use crate::text::count;
use crate::time::{DAY, Time};

/// After so many jobs in a row could not be fetched, the fault is the server's or the token's.
const FAILURES_IN_A_ROW: usize = 3;
/// No log can expire sooner.
const SHORTEST_RETENTION: i64 = DAY;

pub struct Collector<'a> {
    pub fetch: &'a FetchJob<'a>,
    pub repository: &'a Repository,
    pub system: &'a dyn CiSystem,
    pub api: &'a Api,
    pub adder: Adder<'a>,
    pub backlog: Backlog<'a>,
    pub expired: usize,
    pub failures_in_a_row: usize,
    /// When the first of the jobs that are still running began.
    pub running_since: Option<Time>,
}

impl Collector<'_> {
    /// For a job that the list has.
    pub fn take(&mut self, job: &Job) -> Result<Visit> {
        if job.ended.is_none() {
            self.running_since = Some(self.running_since.map_or(job.started, |since| since.min(job.started)));
            return Ok(Visit::Unfinished);
        }
        if self.adder.options.reread {
            self.try_job(job, None)?;
        } else if self.fetch.store.was_seen(&self.name_of(job), self.api.base())? {
            self.adder.tally.known += 1;
        } else if self.backlog.find(job)?.is_none() {
            self.try_job(job, None)?;
        }
        Ok(Visit::Done)
    }

    /// For the jobs that earlier fetches left. Running out of requests is a fault only if one of them had failed.
    pub fn catch_up(&mut self, jobs: &[Waiting]) -> Result<()> {
        for (index, waiting) in jobs.iter().enumerate() {
            match self.try_job(&waiting.job, Some(waiting.lack)) {
                Err(error) if error.downcast_ref() == Some(&Halt::Paused) => {
                    let has_failed_job = jobs[index..].iter().any(|waiting| waiting.lack == Lack::Answer);
                    return if has_failed_job { Err(error) } else { Ok(()) };
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn name_of(&self, job: &Job) -> String {
        format!("{}/jobs/{}", self.repository, job.id)
    }

    /// Afterwards the job is done or in the backlog, unless there is an error. `lack` is what it lacked before.
    fn try_job(&mut self, job: &Job, lack: Option<Lack>) -> Result<()> {
        let (name, requests, kept) = (self.name_of(job), self.api.requests(), count(self.adder.tally.added, "log"));
        (self.fetch.progress)(&format!(
            "{}: {requests} of at most {} requests, {kept}",
            self.repository, self.fetch.budget
        ));
        let outcome = match lack {
            Some(Lack::People(row)) if self.is_file_of(row, job)? => self.add_people(&name, job, row),
            // Somebody has removed the log.
            Some(Lack::People(_)) => Ok(None),
            _ => self.download(&name, job),
        };
        match outcome {
            Ok(None) => {
                self.fetch.store.mark_seen(&name, self.api.base())?;
                self.backlog.remove(job)?;
            }
            Ok(Some(lack)) => self.backlog.put(job, lack)?,
            Err(error) if error.downcast_ref() == Some(&Halt::Refused) => {
                self.backlog.put(job, Lack::Answer)?;
                self.failures_in_a_row += 1;
                if self.failures_in_a_row >= FAILURES_IN_A_ROW {
                    return Err(error);
                }
                self.adder.tally.failures.push(error.context(format!("left out {name}")));
                return Ok(());
            }
            Err(error) => return Err(error),
        }
        self.failures_in_a_row = 0;
        Ok(())
    }

    fn is_file_of(&self, row: i64, job: &Job) -> Result<bool> {
        Ok(self.fetch.store.evidence_file(row)?.is_some_and(|file| file.name == self.name_of(job)))
    }

    /// Returns what is still lacking.
    fn download(&mut self, name: &str, job: &Job) -> Result<Option<Lack>> {
        let lack = match self.api.log(&self.system.log_path(job))? {
            JobLog::Text(log) => return self.add(name, job, &log),
            JobLog::Expired if job.started + SHORTEST_RETENTION < self.api.server_time() => None,
            JobLog::Expired | JobLog::Absent => Some(Lack::Log),
        };
        self.expired += 1;
        Ok(lack)
    }

    /// Who approved a job costs requests, so that is asked only once its log has turned out to be Terraform's.
    fn add(&mut self, name: &str, job: &Job, log: &Packed) -> Result<Option<Lack>> {
        let offer = Offer {
            job: JobFacts { started: Some(job.started), provenance: job.provenance.clone() },
            ..Offer::new(name, log.size, Given::AmongOthers)
        };
        let (files, skipped) = (self.adder.tally.files.len(), self.adder.tally.skipped);
        match self.adder.file(offer, || log.open()) {
            Err(error) if Store::is_failure(&error) => return Err(error),
            Err(error) => self.adder.tally.warnings.push(as_warning(&error)),
            Ok(()) => {}
        }
        if let Some(&row) = self.adder.tally.files.get(files) {
            return self.add_people(name, job, row);
        }
        let mut start = Vec::new();
        log.open()?.take(256).read_to_end(&mut start)?;
        match Look::of(&String::from_utf8_lossy(&start)) {
            Look::RunnersLog => Ok(None),
            Look::OtherText => Ok(Some(Lack::Log)),
            Look::Page => {
                self.adder.tally.skipped = skipped;
                let hint = "let any proxy pass the host that stores the logs, and fetch again";
                Err(hinted("the answer is a web page or a message, and no log", hint).context(Halt::Refused))
            }
        }
    }

    fn add_people(&mut self, name: &str, job: &Job, row: i64) -> Result<Option<Lack>> {
        let unanswered = self.api.unanswered();
        match self.system.full_provenance(job) {
            Ok((provenance, review)) => {
                self.adder.attribute(row, provenance, (self.api.unanswered() == unanswered).then_some(review))?
            }
            Err(error) if error.is::<Halt>() => return Err(error),
            Err(error) => return Err(anyhow!("who approved {name} is not known: {error}").context(Halt::Refused)),
        }
        Ok((self.api.unanswered() > unanswered).then_some(Lack::People(row)))
    }
}

/// What an answer with no Terraform output in it seems to be.
#[derive(Debug, PartialEq)]
enum Look {
    RunnersLog,
    /// HTML, XML or JSON, as a proxy or an error has.
    Page,
    OtherText,
}

impl Look {
    /// GitHub and Gitea put a time before each line. GitLab's runner may do that too, and names itself first.
    fn of(start: &str) -> Self {
        let start = start.trim_start_matches('\u{feff}').trim_start();
        let first_word = start.split_whitespace().next().unwrap_or_default();
        if start.starts_with(['<', '{']) {
            Self::Page
        } else if Time::parse(first_word).is_some() || start.contains("Running with gitlab-runner") {
            Self::RunnersLog
        } else {
            Self::OtherText
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runners_own_text_shows_that_a_job_ran_no_terraform() {
        for (start, look) in [
            ("\u{feff}2026-03-02T14:00:00.1234567Z Current runner version", Look::RunnersLog),
            ("\x1b[0KRunning with gitlab-runner 18.0.0", Look::RunnersLog),
            ("\n<!DOCTYPE html>", Look::Page),
            (r#"{"message": "Not Found"}"#, Look::Page),
            ("Blocked by policy", Look::OtherText),
        ] {
            assert_eq!(Look::of(start), look, "{start}");
        }
    }
}
