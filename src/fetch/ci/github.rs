//! GitHub Actions, and Gitea, which serves most of the same paths.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::api::Api;
use super::repository::Repository;
use super::system::{
    CiSystem, Job, LONGEST_WAIT, SCHEDULE, Visit, Visitor, commit_at, listed, number_of, text_at, time_of,
};
use crate::evidence::Provenance;
use crate::spans::{TimeSpan, merged};
use crate::store::{Review, Store};
use crate::terraform::Value;
use crate::time::{SECOND, Time};
use crate::tolerances::PROMPTLY;

/// A list with a filter ends here, however many runs fit.
const MAX_FILTERED: u64 = 1000;
/// Gitea calls the size of a page `limit`.
const PAGE_SIZE: &str = "per_page=100&limit=100";

pub struct GitHub<'a> {
    api: &'a Api,
    root: String,
    /// Notes for which times each run's jobs were visited, so that a fetch which stopped at its budget gets further next time.
    memory: Option<&'a Store>,
    short_lists: Cell<u32>,
}

impl<'a> GitHub<'a> {
    pub fn new(api: &'a Api, repository: &Repository, memory: Option<&'a Store>) -> Self {
        Self { api, root: format!("repos/{}", repository.path), memory, short_lists: Cell::new(0) }
    }

    /// Visits the pages of a list until it ends, or `visit` returns false. It is given the new entries, and their total.
    fn each_page(&self, path: &str, field: &str, mut visit: impl FnMut(&[&Value], u64) -> Result<bool>) -> Result<()> {
        let mut seen = BTreeSet::new();
        for number in 1.. {
            let page = self.api.json(&format!("{}/{path}&{PAGE_SIZE}&page={number}", self.root))?;
            let total = self.api.required(number_of(&page, "total_count"))?;
            let entries: Vec<&Value> =
                page.items_of(field).iter().filter(|entry| seen.insert(number_of(entry, "id"))).collect();
            if entries.is_empty() && (seen.len() as u64) < total.min(MAX_FILTERED) {
                self.short_lists.set(self.short_lists.get() + 1);
            }
            if entries.is_empty() || !visit(&entries, total)? || seen.len() as u64 >= total {
                break;
            }
        }
        Ok(())
    }

    fn jobs_of(&self, run: &Value, wanted: &[TimeSpan], visit: Visitor) -> Result<()> {
        let (Some(id), span) = (number_of(run, "id"), span_of(run)) else { return Ok(()) };
        let note = format!("{}/{}/actions/runs/{id} until {}", self.api.base(), self.root, span.to);
        let needed = merged(wanted.iter().map(|other| other.within(span)).collect());
        let mark = self.memory.filter(|_| !needed.is_empty()).map(|store| store.mark_of(&note)).transpose()?.flatten();
        let visited: Vec<TimeSpan> = mark.and_then(|mark| serde_json::from_str(&mark).ok()).unwrap_or_default();
        if needed.iter().all(|span| span.without(&visited).is_empty()) {
            return Ok(());
        }
        let (mut jobs, short_lists) = (Vec::new(), self.short_lists.get());
        self.each_page(&format!("actions/runs/{id}/jobs?filter=all"), "jobs", |page, _| {
            jobs.extend(page.iter().filter_map(|job| job_of(job, run, id)));
            Ok(true)
        })?;
        let starts: Vec<(Option<u64>, Time)> = jobs.iter().map(|job| (job.attempt, job.started)).collect();
        let mut is_done = run.text_of("status") == Some("completed") && self.short_lists.get() == short_lists;
        for mut job in jobs.into_iter().filter(|job| job.is_during(wanted)) {
            let as_late = starts.iter().filter(|(attempt, started)| *attempt == job.attempt && *started >= job.started);
            job.is_last_to_start = as_late.count() == 1;
            is_done &= visit(job)? == Visit::Done;
        }
        match self.memory.filter(|_| is_done) {
            Some(store) => store.mark_seen(&note, &serde_json::to_string(&merged([visited, needed].concat()))?),
            None => Ok(()),
        }
    }

    /// The pull request that was merged as the job's commit.
    fn pull_request_of(&self, job: &Job) -> Result<Option<Value>> {
        let Some(commit) = &job.provenance.commit else { return Ok(None) };
        let pulls = self.api.optional_list(&format!("{}/commits/{commit}/pulls", self.root))?;
        let is_merged_as_it =
            |pull: &&Value| pull.text_of("merge_commit_sha") == Some(commit) && time_of(pull, "merged_at").is_some();
        Ok(pulls.items().iter().find(is_merged_as_it).cloned())
    }

    fn approvers_of(&self, pull: &Value, job: &Job) -> Result<Option<String>> {
        let Some(number) = number_of(pull, "number") else { return Ok(None) };
        let mut verdicts = BTreeMap::new();
        for review in
            self.api.optional_list(&format!("{}/pulls/{number}/reviews?{PAGE_SIZE}", self.root))?.items().iter()
        {
            // A comment leaves a reviewer's verdict as it was, and one given afterwards approved nothing.
            let counts = review.text_of("state") != Some("COMMENTED")
                && time_of(review, "submitted_at").is_some_and(|time| time <= job.started);
            if let Some(name) = text_at(review, &["user", "login"]).filter(|_| counts) {
                verdicts.insert(name, review.text_of("state") == Some("APPROVED"));
            }
        }
        Ok(listed(verdicts.into_iter().filter(|(_, has_approved)| *has_approved).map(|(name, _)| name).collect()))
    }
}

impl CiSystem for GitHub<'_> {
    fn each_job(&self, wanted: &[TimeSpan], visit: Visitor) -> Result<()> {
        let mut ranges =
            merged(wanted.iter().map(|span| TimeSpan { from: span.from - LONGEST_WAIT, ..*span }).collect());
        let earliest = ranges.first().map(|range| range.from);
        while let Some(range) = ranges.pop() {
            let created = format!("{}..{}", range.from.whole_seconds(), (range.to - 1).whole_seconds());
            let mut is_filtered = true;
            self.each_page(&format!("actions/runs?created={created}"), "workflow_runs", |runs, total| {
                // Gitea ignores the filter, so its one list has every run.
                is_filtered &= runs.iter().all(|run| {
                    time_of(run, "created_at").is_some_and(|time| range.overlaps(TimeSpan::holding(time, time)))
                });
                if is_filtered && total > MAX_FILTERED && range.to - range.from > 2 * SECOND {
                    let middle = (range.from + (range.to - range.from) / 2).whole_seconds();
                    ranges.extend([TimeSpan { to: middle, ..range }, TimeSpan { from: middle, ..range }]);
                    return Ok(false);
                }
                for run in runs {
                    self.jobs_of(run, wanted, visit)?;
                }
                Ok(is_filtered || runs.iter().any(|run| start_of(run).is_none_or(|start| Some(start) >= earliest)))
            })?;
            if !is_filtered {
                break;
            }
        }
        Ok(())
    }

    fn had_short_list(&self) -> bool {
        self.short_lists.get() > 0
    }

    fn log_path(&self, job: &Job) -> String {
        format!("{}/actions/jobs/{}/logs", self.root, job.id)
    }

    /// The approvers are those of the job's deployment or, if none is known, those of its pull request.
    fn full_provenance(&self, job: &Job) -> Result<(Provenance, Review)> {
        let mut provenance = job.provenance.clone();
        if let Some(attempt) = job.attempt.filter(|_| provenance.triggered_by.is_none()) {
            let run = self.api.optional_json(&format!("{}/actions/runs/{}/attempts/{attempt}", self.root, job.run))?;
            provenance.triggered_by = starter_of(&run);
        }
        let reviews = self.api.optional_list(&format!("{}/actions/runs/{}/approvals", self.root, job.run))?;
        provenance.approved_by = approver_of_deployment(&reviews, job);
        let mut review = Review::default();
        if let Some(pull) = self.pull_request_of(job)? {
            provenance.pull_request = pull.text_of("html_url").and_then(Provenance::public_url);
            if provenance.approved_by.is_none() {
                (provenance.approved_by, review.author) =
                    (self.approvers_of(&pull, job)?, text_at(&pull, &["user", "login"]));
            }
        }
        Ok((provenance, review))
    }
}

/// GitHub lists the approvals of a whole run, with their environments, and with neither job nor attempt. A job deploys to the
/// environment that its name has. If it names none, the run's only approval is that of the job that started last.
fn approver_of_deployment(reviews: &Value, job: &Job) -> Option<String> {
    let reviews = reviews.items();
    let approvals: Vec<&Value> = reviews.iter().filter(|review| review.text_of("state") == Some("approved")).collect();
    let job_name = job.name.to_lowercase();
    let is_in_job_name = |environment: &Value| {
        let name = environment.text_of("name").unwrap_or_default().to_lowercase();
        let is_whole_word = |(start, _): (usize, &str)| {
            let neighbours = [job_name[..start].chars().next_back(), job_name[start + name.len()..].chars().next()];
            !neighbours.into_iter().flatten().any(char::is_alphanumeric)
        };
        !name.is_empty() && job_name.match_indices(&name).any(is_whole_word)
    };
    let mut own = approvals.clone();
    own.retain(|approval| approval.items_of("environments").iter().any(is_in_job_name));
    if own.is_empty() && approvals.len() == 1 && job.is_last_to_start {
        own = approvals;
    }
    let names: BTreeSet<String> = own.iter().filter_map(|approval| text_at(approval, &["user", "login"])).collect();
    // Several people approved several attempts.
    names.first().filter(|_| names.len() == 1).cloned()
}

fn start_of(run: &Value) -> Option<Time> {
    time_of(run, "created_at").or(time_of(run, "started_at"))
}

fn span_of(run: &Value) -> TimeSpan {
    let end = time_of(run, "updated_at")
        .or(time_of(run, "completed_at"))
        .filter(|_| run.text_of("status") == Some("completed"));
    TimeSpan::holding(start_of(run).unwrap_or(Time(0)), end.unwrap_or_else(Time::now))
}

fn starter_of(run: &Value) -> Option<String> {
    let is_first_attempt = number_of(run, "run_attempt").is_none_or(|attempt| attempt <= 1);
    if run.text_of("event") == Some(SCHEDULE) && is_first_attempt {
        return Some(SCHEDULE.into());
    }
    ["triggering_actor", "trigger_actor", "actor"].into_iter().find_map(|field| text_at(run, &[field, "login"]))
}

/// `None` for a job that did not run in this attempt.
fn job_of(job: &Value, run: &Value, run_id: u64) -> Option<Job> {
    let has_ended = job.text_of("status") == Some("completed");
    if job.text_of("conclusion") == Some("skipped") || (!has_ended && job.text_of("status") != Some("in_progress")) {
        return None;
    }
    let (started, attempt) = (time_of(job, "started_at")?, number_of(job, "run_attempt"));
    // A run tells of its last attempt, which somebody else may have started.
    let is_last_attempt = attempt.zip(number_of(run, "run_attempt")).is_none_or(|(own, last)| own >= last);
    // A new attempt lists the jobs that it did not repeat once more, with their old times.
    let attempt_began = if is_last_attempt { time_of(run, "run_started_at") } else { time_of(job, "created_at") };
    if attempt > Some(1) && attempt_began.is_some_and(|began| started < began - PROMPTLY) {
        return None;
    }
    let provenance = Provenance {
        commit: commit_at(run, &["head_sha"]),
        pipeline: run.text_of("html_url").and_then(Provenance::public_url),
        triggered_by: starter_of(run).filter(|_| is_last_attempt),
        ..Provenance::default()
    };
    let ended = has_ended.then(|| time_of(job, "completed_at").unwrap_or(started));
    let (id, name) = (number_of(job, "id")?, text_at(job, &["name"]).unwrap_or_default());
    Some(Job { id, started, ended, provenance, run: run_id, attempt, name, ..Job::default() })
}
