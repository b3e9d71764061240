//! GitLab CI/CD.

use std::cell::Cell;
use std::collections::BTreeSet;

use anyhow::Result;

use super::api::Api;
use super::repository::Repository;
use super::system::{CiSystem, Job, LONGEST_WAIT, SCHEDULE, Visitor, commit_at, listed, number_of, text_at, time_of};
use crate::evidence::Provenance;
use crate::spans::{TimeSpan, merged};
use crate::store::Review;
use crate::terraform::Value;
use crate::time::Time;

/// The jobs that have run, or are running.
const SCOPES: &str = "scope%5B%5D=success&scope%5B%5D=failed&scope%5B%5D=canceled&scope%5B%5D=running";
const PAGE_SIZE: usize = 100;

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

    /// `None` past the server's limit, which is 50,000 jobs on gitlab.com.
    fn page(&self, number: u32) -> Result<Option<Value>> {
        let page = self.api.page(&format!("{}/jobs?{SCOPES}&per_page={PAGE_SIZE}&page={number}", self.root))?;
        page.map(|page| self.list(page)).transpose()
    }

    fn list(&self, answer: Value) -> Result<Value> {
        let is_list =
            matches!(answer, Value::List(_)) && answer.items().iter().all(|item| number_of(item, "id").is_some());
        self.api.required(is_list.then_some(answer))
    }

    /// The first page, from `first` on, that is empty or reaches back before `time`. Steps double until one is too far, and
    /// are then halved, so that the jobs in between cost few requests. `None` if that page is past the server's limit.
    fn first_page_before(&self, time: Time, first: u32) -> Result<Option<(u32, Value)>> {
        let reaches = |page: &Option<Value>| page.as_ref().and_then(oldest_in).is_none_or(|oldest| oldest < time);
        let (mut low, mut high, mut page) = (first, first, self.page(first)?);
        while !reaches(&page) {
            (low, high) = (high.saturating_add(1), high.saturating_add(high - first + 1));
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
        Ok(page.map(|page| (high, page)))
    }

    /// Finds the jobs of a time through their pipelines, whose list can be filtered. That costs a request for each
    /// pipeline, so it is only for what the list of jobs does not reach.
    fn each_job_by_pipeline(&self, span: TimeSpan, visit: &mut impl FnMut(&Value) -> Result<()>) -> Result<()> {
        let (after, before) = (span.from.whole_seconds(), (span.to + LONGEST_WAIT).whole_seconds());
        // Child pipelines are listed only when they are asked for.
        for source in ["", "&source=parent_pipeline"] {
            for pipeline in
                self.whole_list(&format!("pipelines?updated_after={after}&updated_before={before}{source}"))?
            {
                let had_begun = time_of(&pipeline, "created_at").is_none_or(|created| created < span.to);
                let Some(id) = number_of(&pipeline, "id").filter(|_| had_begun) else { continue };
                for job in self.whole_list(&format!("pipelines/{id}/jobs?{SCOPES}&include_retried=true"))? {
                    visit(&job)?;
                }
            }
        }
        Ok(())
    }

    fn whole_list(&self, path: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        for number in 1.. {
            let page =
                self.list(self.api.json(&format!("{}/{path}&per_page={PAGE_SIZE}&page={number}", self.root))?)?;
            all.extend(page.items().iter().cloned());
            if page.items().len() < PAGE_SIZE {
                break;
            }
        }
        Ok(all)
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
        let mut seen = BTreeSet::new();
        let mut visit_if_wanted = |job: &Value| match job_of(job) {
            Some(job) if job.is_during(wanted) && seen.insert(job.id) => visit(job).map(drop),
            _ => Ok(()),
        };
        let (mut next_page, mut last_page) = (1, Value::Null);
        while let Some(range) = ranges.last() {
            let Some((number, page)) = self.first_page_before(range.to, next_page)? else { break };
            page.items().iter().try_for_each(&mut visit_if_wanted)?;
            // A whole page that comes twice is a cache's, and is not the end of the list.
            self.api.required((page.items().len() < PAGE_SIZE || page != last_page).then_some(()))?;
            let Some(oldest) = oldest_in(&page).filter(|_| page != last_page) else { return Ok(()) };
            self.listed_back_to.set(Some(oldest));
            ranges.retain(|range| range.from <= oldest);
            (next_page, last_page) = (number + 1, page);
        }
        // What is left lies past the last page that the server gives.
        for span in wanted.iter().rev().filter(|span| ranges.iter().any(|range| range.overlaps(**span))) {
            if self.complete_since().is_none_or(|since| span.from < since) {
                self.each_job_by_pipeline(*span, &mut visit_if_wanted)?;
                self.listed_back_to.set(Some(span.from - LONGEST_WAIT));
            }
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
    fn full_provenance(&self, job: &Job) -> Result<(Provenance, Review)> {
        let provenance = Provenance { triggered_by: self.starter_of(job)?, ..job.provenance.clone() };
        let Some(commit) = &job.provenance.commit else { return Ok((provenance, Review::default())) };
        let requests = self.api.optional_list(&format!("{}/repository/commits/{commit}/merge_requests", self.root))?;
        let is_merged_as_it = |request: &&Value| {
            let result =
                ["merge_commit_sha", "squash_commit_sha", "sha"].into_iter().find_map(|field| request.text_of(field));
            result == Some(commit) && time_of(request, "merged_at").is_some_and(|merged| merged <= job.started)
        };
        let request = requests.items().iter().find(is_merged_as_it);
        let Some((request, number)) = request.and_then(|request| Some((request, number_of(request, "iid")?))) else {
            return Ok((provenance, Review::default()));
        };
        let approvals = self.api.optional_json(&format!("{}/merge_requests/{number}/approvals", self.root))?;
        let names =
            approvals.items_of("approved_by").iter().filter_map(|approval| text_at(approval, &["user", "username"]));
        let pull_request = request.text_of("web_url").and_then(Provenance::public_url);
        let review = Review { author: text_at(request, &["author", "username"]) };
        Ok((Provenance { approved_by: listed(names.collect()), pull_request, ..provenance }, review))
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
        ..Provenance::default()
    };
    let (started, ended) = (time_of(job, "started_at")?, time_of(job, "finished_at"));
    let run = job.get("pipeline").and_then(|pipeline| number_of(pipeline, "id")).unwrap_or_default();
    let scheduled_as = user.filter(|_| is_scheduled);
    Some(Job { id: number_of(job, "id")?, started, ended, provenance, run, scheduled_as, ..Job::default() })
}
