//! GitLab CI/CD.

use std::cell::Cell;
use std::collections::BTreeSet;

use anyhow::Result;

use super::http::Api;
use super::repository::Repository;
use super::system::{CiSystem, Job, LONGEST_WAIT, SCHEDULE, Visitor, commit_at, listed, number_of, text_at, time_of};
use crate::evidence::Provenance;
use crate::spans::{TimeSpan, merged};
use crate::terraform::Value;
use crate::time::Time;

/// The jobs that have run, or are running.
const SCOPES: &str = "scope%5B%5D=success&scope%5B%5D=failed&scope%5B%5D=canceled&scope%5B%5D=running";

pub struct GitLab<'a> {
    api: &'a Api,
    root: String,
    /// Every wanted job that was created after this time has been visited.
    listed_back_to: Cell<Option<Time>>,
}

impl<'a> GitLab<'a> {
    pub fn new(api: &'a Api, repository: &Repository) -> Self {
        Self { api, root: format!("projects/{}", repository.path.replace('/', "%2F")), listed_back_to: Cell::new(None) }
    }

    fn page(&self, number: u32) -> Result<Value> {
        let page = self.api.json(&format!("{}/jobs?{SCOPES}&per_page=100&page={number}", self.root))?;
        self.api.required(matches!(page, Value::List(_)).then_some(page))
    }

    /// The first page, from `first` on, that is empty or reaches back before `time`. Steps double until one is too far, and
    /// are then halved, so that the jobs in between cost few requests.
    fn first_page_before(&self, time: Time, first: u32) -> Result<(u32, Value)> {
        let reaches = |page: &Value| oldest_in(page).is_none_or(|oldest| oldest < time);
        let (mut low, mut high, mut page) = (first, first, self.page(first)?);
        while !reaches(&page) {
            (low, high) = (high + 1, high + (high - first + 1));
            page = self.page(high)?;
        }
        while low < high {
            let middle = low + (high - low) / 2;
            let tried = self.page(middle)?;
            if reaches(&tried) {
                (high, page) = (middle, tried);
            } else {
                low = middle + 1;
            }
        }
        Ok((high, page))
    }

    /// A person can start or retry a job of a scheduled pipeline. Only the others are the schedule's.
    fn starter_of(&self, job: &Job) -> Result<Option<String>> {
        let Some(user) = &job.scheduled_as else { return Ok(job.provenance.triggered_by.clone()) };
        let pipeline = self.api.optional_json(&format!("{}/pipelines/{}", self.root, job.run))?;
        let owner = text_at(&pipeline, &["user", "username"]);
        Ok(owner.map(|owner| if owner == *user { SCHEDULE.into() } else { user.clone() }))
    }
}

fn oldest_in(page: &Value) -> Option<Time> {
    page.items().iter().filter_map(|job| time_of(job, "created_at")).min()
}

impl CiSystem for GitLab<'_> {
    /// The list has no filter for time, and the newest job comes first.
    fn each_job(&self, wanted: &[TimeSpan], visit: Visitor) -> Result<()> {
        let mut ranges =
            merged(wanted.iter().map(|span| TimeSpan { from: span.from - LONGEST_WAIT, ..*span }).collect());
        let (mut next_page, mut seen) = (1, BTreeSet::new());
        while let Some(range) = ranges.last() {
            let (number, page) = self.first_page_before(range.to, next_page)?;
            let items = page.items();
            let jobs: Vec<&Value> = items.iter().filter(|job| seen.insert(number_of(job, "id"))).collect();
            for job in jobs.iter().filter_map(|job| job_of(job)).filter(|job| job.is_during(wanted)) {
                visit(job)?;
            }
            let Some(oldest) = oldest_in(&page).filter(|_| !jobs.is_empty()) else { break };
            self.listed_back_to.set(Some(oldest));
            ranges.retain(|range| range.from <= oldest);
            next_page = number + 1;
        }
        Ok(())
    }

    fn complete_since(&self) -> Option<Time> {
        self.listed_back_to.get().map(|created| created + LONGEST_WAIT)
    }

    fn log_path(&self, job: &Job) -> String {
        format!("{}/jobs/{}/trace", self.root, job.id)
    }

    /// The approvers are those of the merge request that was merged as the job's commit.
    fn full_provenance(&self, job: &Job) -> Result<Provenance> {
        let provenance = Provenance { triggered_by: self.starter_of(job)?, ..job.provenance.clone() };
        let Some(commit) = &job.provenance.commit else { return Ok(provenance) };
        let requests = self.api.optional_json(&format!("{}/repository/commits/{commit}/merge_requests", self.root))?;
        let is_merged_as_it = |request: &&Value| {
            let result =
                ["merge_commit_sha", "squash_commit_sha", "sha"].into_iter().find_map(|field| request.text_of(field));
            result == Some(commit) && time_of(request, "merged_at").is_some_and(|merged| merged <= job.started)
        };
        let Some(number) = requests.items().iter().find(is_merged_as_it).and_then(|request| number_of(request, "iid"))
        else {
            return Ok(provenance);
        };
        let approvals = self.api.optional_json(&format!("{}/merge_requests/{number}/approvals", self.root))?;
        let names =
            approvals.items_of("approved_by").iter().filter_map(|approval| text_at(approval, &["user", "username"]));
        Ok(Provenance { approved_by: listed(names.collect()), ..provenance })
    }
}

/// `None` for a job that was cancelled before it ran.
fn job_of(job: &Value) -> Option<Job> {
    let is_scheduled = text_at(job, &["pipeline", "source"]).is_some_and(|source| source == SCHEDULE);
    let user = text_at(job, &["user", "username"]);
    let url = text_at(job, &["pipeline", "web_url"]).or_else(|| text_at(job, &["web_url"]));
    let provenance = Provenance {
        commit: commit_at(job, &["commit", "id"]),
        pipeline: url.and_then(|url| Provenance::public_url(&url)),
        triggered_by: user.clone().filter(|_| !is_scheduled),
        approved_by: None,
    };
    let (started, ended) = (time_of(job, "started_at")?, time_of(job, "finished_at"));
    let run = job.get("pipeline").and_then(|pipeline| number_of(pipeline, "id")).unwrap_or_default();
    let scheduled_as = user.filter(|_| is_scheduled);
    Some(Job { id: number_of(job, "id")?, started, ended, provenance, run, scheduled_as, ..Job::default() })
}
