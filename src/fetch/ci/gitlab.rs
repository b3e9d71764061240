//! GitLab CI/CD.

use std::collections::BTreeSet;

use anyhow::Result;

use super::http::Api;
use super::repository::Repository;
use super::system::{CiSystem, Job, LONGEST_WAIT, SCHEDULE, commit_at, listed, number_of, text_at, time_of};
use crate::evidence::Provenance;
use crate::spans::TimeSpan;
use crate::terraform::Value;

/// The jobs that have run, or are running.
const SCOPES: &str = "scope%5B%5D=success&scope%5B%5D=failed&scope%5B%5D=canceled&scope%5B%5D=running";

pub struct GitLab<'a> {
    api: &'a Api,
    root: String,
}

impl<'a> GitLab<'a> {
    pub fn new(api: &'a Api, repository: &Repository) -> Self {
        Self { api, root: format!("projects/{}", repository.path.replace('/', "%2F")) }
    }
}

impl CiSystem for GitLab<'_> {
    /// The list has no filter for time, so it is read from the newest job until all are too old.
    fn each_job(&self, wanted: &[TimeSpan], visit: &mut dyn FnMut(Job) -> Result<()>) -> Result<()> {
        let (earliest, mut seen) = (wanted.first().map(|span| span.from - LONGEST_WAIT), BTreeSet::new());
        for number in 1.. {
            let page = self.api.json(&format!("{}/jobs?{SCOPES}&per_page=100&page={number}", self.root))?;
            self.api.required(matches!(page, Value::List(_)).then_some(()))?;
            let jobs: Vec<&Value> = page.items().iter().filter(|job| seen.insert(number_of(job, "id"))).collect();
            for job in jobs.iter().filter_map(|job| job_of(job)).filter(|job| job.is_during(wanted)) {
                visit(job)?;
            }
            if jobs.last().is_none_or(|job| time_of(job, "created_at").is_some_and(|created| Some(created) < earliest))
            {
                break;
            }
        }
        Ok(())
    }

    fn log_path(&self, job: &Job) -> String {
        format!("{}/jobs/{}/trace", self.root, job.id)
    }

    /// The approvers are those of the merge request that was merged as the job's commit.
    fn full_provenance(&self, job: &Job) -> Result<Provenance> {
        let Some(commit) = &job.provenance.commit else { return Ok(job.provenance.clone()) };
        let requests = self.api.optional_json(&format!("{}/repository/commits/{commit}/merge_requests", self.root))?;
        let is_merged_as_it = |request: &&Value| {
            let result =
                ["merge_commit_sha", "squash_commit_sha", "sha"].into_iter().find_map(|field| request.text_of(field));
            result == Some(commit) && time_of(request, "merged_at").is_some_and(|merged| merged <= job.started)
        };
        let Some(number) = requests.items().iter().find(is_merged_as_it).and_then(|request| number_of(request, "iid"))
        else {
            return Ok(job.provenance.clone());
        };
        let approvals = self.api.optional_json(&format!("{}/merge_requests/{number}/approvals", self.root))?;
        let names =
            approvals.items_of("approved_by").iter().filter_map(|approval| text_at(approval, &["user", "username"]));
        Ok(Provenance { approved_by: listed(names.collect()), ..job.provenance.clone() })
    }
}

/// `None` for a job that was cancelled before it ran.
fn job_of(job: &Value) -> Option<Job> {
    let is_scheduled = text_at(job, &["pipeline", "source"]).is_some_and(|source| source == SCHEDULE);
    let url = text_at(job, &["pipeline", "web_url"]).or_else(|| text_at(job, &["web_url"]));
    let provenance = Provenance {
        commit: commit_at(job, &["commit", "id"]),
        pipeline: url.and_then(|url| Provenance::public_url(&url)),
        triggered_by: if is_scheduled { Some(SCHEDULE.into()) } else { text_at(job, &["user", "username"]) },
        approved_by: None,
    };
    let (started, ended) = (time_of(job, "started_at")?, time_of(job, "finished_at"));
    let run = job.get("pipeline").and_then(|pipeline| number_of(pipeline, "id")).unwrap_or_default();
    Some(Job { id: number_of(job, "id")?, started, ended, provenance, run, attempt: None })
}
