//! Stand-ins for the APIs of GitHub Actions and GitLab, built from their documentation.

use std::sync::{Arc, Mutex, MutexGuard};

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use super::Sandbox;
use super::bucket::timestamp;
use super::http::{Request, Response, Server};

pub const TOKEN: &str = "planted-ci-token";

/// One job, in a run or pipeline of its own. Its id is its place in the list, from 1.
#[derive(Clone)]
pub struct Job {
    pub started: DateTime<Utc>,
    pub is_running: bool,
    /// `None` once it has expired.
    pub log: Option<String>,
    pub actor: String,
    pub event: String,
    /// The server fails when it is asked for the log.
    pub is_broken: bool,
    /// Who ran the workflow again, an hour later, without this job.
    pub rerun_by: Option<String>,
}

impl Job {
    pub fn new(started: DateTime<Utc>, actor: &str, log: &str) -> Self {
        Self {
            started,
            is_running: false,
            log: Some(log.into()),
            actor: actor.into(),
            event: "push".into(),
            is_broken: false,
            rerun_by: None,
        }
    }

    fn ended(&self) -> Option<String> {
        (!self.is_running).then(|| timestamp(self.started + TimeDelta::seconds(30)))
    }

    fn status(&self) -> &str {
        if self.is_running { "in_progress" } else { "completed" }
    }
}

pub fn commit_of(id: usize) -> String {
    format!("{id:08x}").repeat(5)
}

#[derive(Default)]
pub struct Service {
    /// The oldest first.
    pub jobs: Vec<Job>,
    /// Sent first, one to a request, in place of the right answers.
    pub faults: Vec<Response>,
    /// Sent as every log, in place of the right answer.
    pub log_fault: Option<(u16, &'static str)>,
    pub hides_approvals: bool,
    /// How far its clock is behind.
    pub lag: TimeDelta,
    /// GitLab refuses the pages of its list of jobs after this one.
    pub last_page: Option<usize>,
    pub requests: Vec<Request>,
    /// Those that reached the other origin, to which logs are redirected.
    pub storage_requests: Vec<Request>,
}

pub struct Ci {
    api: Server,
    _storage: Server,
    service: Arc<Mutex<Service>>,
}

impl Ci {
    /// Serves the repository `acme/infra`.
    pub fn serve(jobs: Vec<Job>) -> Self {
        let service = Arc::new(Mutex::new(Service { jobs, ..Service::default() }));
        let shared = service.clone();
        let storage = Server::start(move |request| {
            let mut service = shared.lock().unwrap();
            service.storage_requests.push(request.clone());
            Response::new(200, service.jobs[request.path.parse::<usize>().unwrap() - 1].log.clone().unwrap())
        });
        let (shared, storage_url) = (service.clone(), storage.url());
        let api = Server::start(move |request| answer(&mut shared.lock().unwrap(), request, &storage_url));
        Self { api, _storage: storage, service }
    }

    pub fn connect(&self, sandbox: &mut Sandbox) {
        sandbox.set("GITHUB_API_URL", &self.api.url()).set("GITHUB_TOKEN", TOKEN);
        sandbox.set("CI_API_V4_URL", &format!("{}/api/v4", self.api.url())).set("GITLAB_TOKEN", TOKEN);
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }

    /// The paths that were asked for since this was last called.
    pub fn take_paths(&self) -> Vec<String> {
        std::mem::take(&mut self.service().requests).into_iter().map(|request| request.path).collect()
    }
}

fn ok(body: Value) -> Response {
    Response::new(200, body.to_string())
}

fn page(request: &Request, all: &[Value]) -> Vec<Value> {
    let [size, number] = ["per_page", "page"].map(|name| request.parameter(name).unwrap().parse::<usize>().unwrap());
    all.iter().skip(size * (number - 1)).take(size).cloned().collect()
}

fn answer(service: &mut Service, request: &Request, storage: &str) -> Response {
    service.requests.push(request.clone());
    if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
        return Response::new(401, "{}");
    } else if !service.faults.is_empty() {
        return service.faults.remove(0);
    }
    let parts: Vec<&str> = request.path.split('/').collect();
    let answer = match &parts[..] {
        [.., "logs" | "trace"] if let Some((status, body)) = service.log_fault => Response::new(status, body),
        [.., "approvals" | "pulls"] if service.hides_approvals => Response::new(404, "{}"),
        ["repos", "acme", "infra", rest @ ..] => github(&service.jobs, request, rest, storage),
        ["api", "v4", "projects", "acme", "infra", rest @ ..] => gitlab(service, request, rest),
        _ => Response::new(404, "{}"),
    };
    answer.with_header("date", &(Utc::now() - service.lag).to_rfc2822())
}

fn newest_first(jobs: &[Job]) -> impl Iterator<Item = (usize, &Job)> {
    jobs.iter().enumerate().rev().map(|(index, job)| (index + 1, job))
}

/// Runs with an even id had a deployment approved. The others are of a pull request that was reviewed.
/// A request that names no version of the API gets the newest, which has no `merge_commit_sha`.
fn github(jobs: &[Job], request: &Request, path: &[&str], storage: &str) -> Response {
    let job = |id: &str| &jobs[id.parse::<usize>().unwrap() - 1];
    let review = |name, state| json!({"user": {"login": name}, "state": state, "submitted_at": "2020-01-01T00:00:00Z"});
    match *path {
        ["actions", "runs"] => {
            let (from, to) = request.parameter("created").unwrap().split_once("..").unwrap();
            let fitting = newest_first(jobs).filter(|(_, job)| {
                (from.parse::<DateTime<Utc>>().unwrap()..=to.parse().unwrap()).contains(&job.started)
            });
            let run = |(id, job): (usize, &Job)| {
                let mut run = json!({
                    "id": id, "status": job.status(), "event": job.event, "created_at": timestamp(job.started), "updated_at": job.ended(),
                    "head_sha": commit_of(id), "html_url": format!("https://git.example/acme/infra/actions/runs/{id}"), "run_attempt": 1,
                    "actor": {"login": "somebody-else"}, "triggering_actor": {"login": job.actor},
                });
                if let Some(name) = &job.rerun_by {
                    let later = json!(timestamp(job.started + TimeDelta::hours(1)));
                    (run["run_attempt"], run["triggering_actor"]) = (json!(2), json!({"login": name}));
                    (run["run_started_at"], run["updated_at"]) = (later.clone(), later);
                }
                run
            };
            let runs: Vec<Value> = fitting.map(run).collect();
            ok(json!({"total_count": runs.len(), "workflow_runs": page(request, &runs[..runs.len().min(1000)])}))
        }
        ["actions", "runs", id, "jobs"] => {
            let (number, job) = (id.parse::<u64>().unwrap(), job(id));
            let listed = json!({"id": number, "status": job.status(), "started_at": timestamp(job.started), "completed_at": job.ended(), "run_attempt": 1});
            let mut all = vec![listed];
            if job.rerun_by.is_some() {
                all.insert(0, all[0].clone());
                (all[0]["id"], all[0]["run_attempt"]) = (json!(number + 1000), json!(2));
            }
            ok(json!({"total_count": all.len(), "jobs": page(request, &all)}))
        }
        ["actions", "runs", id, "attempts", "1"] => ok(json!({"triggering_actor": {"login": job(id).actor}})),
        ["actions", "jobs", id, "logs"] if job(id).is_broken => Response::new(500, "{}"),
        ["actions", "jobs", id, "logs"] if job(id).log.is_none() => Response::new(410, "{}"),
        ["actions", "jobs", id, "logs"] => {
            Response::new(302, "").with_header("location", &format!("{storage}/{id}?sig=planted-signature"))
        }
        ["actions", "runs", id, "approvals"] if id.parse::<u64>().unwrap() % 2 == 0 => {
            ok(json!([review("lee", "approved")]))
        }
        ["actions", "runs", _, "approvals"] => ok(json!([])),
        ["commits", _, "pulls"] if request.header("x-github-api-version") != Some("2022-11-28") => {
            ok(json!([{"number": 7, "merged_at": "2020-01-01T00:00:00Z"}]))
        }
        ["commits", commit, "pulls"] => {
            ok(json!([{"number": 7, "merge_commit_sha": commit, "merged_at": "2020-01-01T00:00:00Z"}]))
        }
        ["pulls", "7", "reviews"] => ok(json!([
            review("kim", "APPROVED"),
            review("kim", "COMMENTED"),
            review("max", "APPROVED"),
            review("max", "DISMISSED")
        ])),
        _ => Response::new(404, "{}"),
    }
}

fn gitlab(service: &Service, request: &Request, path: &[&str]) -> Response {
    let jobs = &service.jobs;
    let listed = |(id, job): (usize, &Job)| {
        json!({
            "id": id, "created_at": timestamp(job.started), "started_at": timestamp(job.started), "finished_at": job.ended(),
            "user": {"username": job.actor}, "commit": {"id": commit_of(id)}, "pipeline": {"id": id, "source": job.event},
            "web_url": format!("https://git.example/acme/infra/-/jobs/{id}"),
        })
    };
    let is_past_limit = |last: usize| request.parameter("page").unwrap().parse::<usize>().unwrap() > last;
    match *path {
        ["jobs"] if service.last_page.is_some_and(is_past_limit) => {
            Response::new(405, json!({"error": "Offset pagination has a maximum allowed offset"}).to_string())
        }
        ["jobs"] => ok(json!(page(request, &newest_first(jobs).map(listed).collect::<Vec<_>>()))),
        ["pipelines"] => {
            let [after, before] = ["updated_after", "updated_before"]
                .map(|name| request.parameter(name).unwrap().parse::<DateTime<Utc>>().unwrap());
            let wants_children = request.parameter("source") == Some("parent_pipeline");
            let fits = |(_, job): &(usize, &Job)| {
                (after..=before).contains(&job.started) && (job.event == "parent_pipeline") == wants_children
            };
            let pipeline = |(id, job): (usize, &Job)| json!({"id": id, "created_at": timestamp(job.started)});
            ok(json!(page(request, &newest_first(jobs).filter(fits).map(pipeline).collect::<Vec<_>>())))
        }
        ["pipelines", id, "jobs"] => {
            let id: usize = id.parse().unwrap();
            ok(json!(page(request, &[listed((id, &jobs[id - 1]))])))
        }
        ["pipelines", _] => ok(json!({"user": {"username": "dana"}})),
        ["jobs", id, "trace"] => jobs[id.parse::<usize>().unwrap() - 1]
            .log
            .clone()
            .map_or(Response::new(404, "{}"), |log| Response::new(200, log)),
        ["repository", "commits", commit, "merge_requests"] => {
            ok(json!([{"iid": 7, "merge_commit_sha": commit, "merged_at": "2020-01-01T00:00:00Z"}]))
        }
        ["merge_requests", "7", "approvals"] => ok(json!({"approved_by": [{"user": {"username": "kim"}}]})),
        _ => Response::new(404, "{}"),
    }
}
