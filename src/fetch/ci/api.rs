//! GET requests to a CI system's API. The token goes to that API's origin, and to no other.

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use url::Url;

use super::repository::{Facts, Repository};
use crate::error::hinted;
use crate::ingest::Packed;
use crate::net::{
    Http, HttpAnswer, Incoming, NetFault, Network, Request, Retriable, Retry, private_address, with_retries,
};
use crate::sentence::Text;
use crate::terraform::Value;
use crate::text::count;
use crate::time::{SECOND, Time, describe_duration};

/// What GitHub's manual asks for, where a rate limit does not say how long it lasts.
const USUAL_PAUSE: Duration = Duration::from_secs(60);
const MAX_EXPLANATION_CHARS: usize = 200;

/// Marks an error after which no further request is of use.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    /// At a limit, which will pass.
    #[error("not all CI logs were fetched")]
    Paused,
    #[error("cannot fetch CI logs")]
    Refused,
}

fn halt(cause: String, hint: impl Into<Text>) -> anyhow::Error {
    hinted(cause, hint).context(Halt::Refused)
}

enum Reply<T> {
    Content(T),
    /// With the status that says so.
    Absent(u16),
}

pub enum JobLog {
    Text(Packed),
    /// The server says that it had one.
    Expired,
    /// There is none, or it is empty, or over the limit for a file.
    Absent,
}

/// Why one attempt failed: the error to report if it was the last, and whether to make another.
struct ApiSetback(anyhow::Error, Retry);

impl Retriable for ApiSetback {
    fn retry(&self) -> Retry {
        self.1
    }
}

pub struct Api {
    http: Http,
    timeout: Duration,
    base: Url,
    token: String,
    facts: Facts,
    repository: String,
    budget: u32,
    requests: Cell<u32>,
    unanswered: Cell<u32>,
}

impl Api {
    pub fn new(repository: &Repository, budget: u32, network: Network) -> Result<Self> {
        let facts = repository.kind.facts();
        let token =
            repository.token().filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic())).ok_or_else(|| {
                let hint = format!("set {} to a token with {}", facts.token_variables.join(" or "), facts.permission);
                hinted(format!("there is no token for {}, which gives logs only with one", facts.name), hint)
            })?;
        let base = private_address(repository.kind.api()?.as_str(), facts.api_variable)?;
        Ok(Self {
            // A long list of jobs can take the server a while.
            http: Http::new(facts.name, Network { timeout: 2 * network.timeout, ..network }),
            timeout: network.timeout,
            base,
            token,
            facts,
            repository: repository.to_string(),
            budget,
            requests: Cell::new(0),
            unanswered: Cell::new(0),
        })
    }

    pub fn base(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    pub fn requests(&self) -> u32 {
        self.requests.get()
    }

    /// How often the server has not given something that is optional.
    pub fn unanswered(&self) -> u32 {
        self.unanswered.get()
    }

    /// How far this machine's clock is ahead of the server's.
    pub fn clock_lead(&self) -> i64 {
        self.http.clock.lead()
    }

    pub fn server_time(&self) -> Time {
        Time::now() - self.clock_lead()
    }

    pub fn json(&self, path: &str) -> Result<Value> {
        self.required(self.page(path)?)
    }

    /// `None` for a page further down a list than the server goes, which GitLab answers with 405.
    pub fn page(&self, path: &str) -> Result<Option<Value>> {
        match self.read_json(path, &[403, 404, 405])? {
            Reply::Content(page) => Ok(Some(page)),
            Reply::Absent(405) => Ok(None),
            Reply::Absent(_) => {
                let Facts { api_variable, permission, .. } = self.facts;
                let hint = format!("check the name and {api_variable}, and that the token has {permission}");
                Err(halt(format!("{} does not exist, or the token may not read its jobs", self.repository), hint))
            }
        }
    }

    /// Null if the server does not have it, or the token may not read it.
    pub fn optional_json(&self, path: &str) -> Result<Value> {
        self.optional(path, |_| true)
    }

    pub fn optional_list(&self, path: &str) -> Result<Value> {
        self.optional(path, |answer| matches!(answer, Value::List(_)))
    }

    fn optional(&self, path: &str, fits: impl Fn(&Value) -> bool) -> Result<Value> {
        match self.read_json(path, &[403, 404, 422])? {
            Reply::Content(answer) if fits(&answer) => return Ok(answer),
            _ => self.unanswered.set(self.unanswered.get() + 1),
        }
        Ok(Value::Null)
    }

    /// For what every answer of this API has.
    pub fn required<T>(&self, part: Option<T>) -> Result<T> {
        part.ok_or_else(|| {
            let cause = format!("{} does not answer as {}'s API does", self.base(), self.facts.name);
            halt(cause, format!("check {}, and any proxy", self.facts.api_variable))
        })
    }

    fn read_json(&self, path: &str, absent: &[u16]) -> Result<Reply<Value>> {
        Ok(match self.get(path, absent, Incoming::document)? {
            Reply::Content(answer) => Reply::Content(self.required(serde_json::from_slice(&answer.body).ok())?),
            Reply::Absent(status) => Reply::Absent(status),
        })
    }

    pub fn log(&self, path: &str) -> Result<JobLog> {
        Ok(match self.get(path, &[404, 410], |incoming| incoming.stream(|body| Packed::read(body)))? {
            Reply::Content(Some(log)) if log.size > 0 => JobLog::Text(log),
            Reply::Absent(410) => JobLog::Expired,
            _ => JobLog::Absent,
        })
    }

    /// A status in `absent` is no error. Each attempt counts against the budget.
    fn get<T>(&self, path: &str, absent: &[u16], read: impl Fn(Incoming) -> Result<T, NetFault>) -> Result<Reply<T>> {
        let url = Url::parse(&format!("{}/{path}", self.base()))?;
        let outcome = with_retries(self.timeout, || {
            self.check_budget()?;
            self.requests.set(self.requests.get() + 1);
            let outcome = self.attempt(url.clone(), absent, &read);
            // With no request left, there is nothing to wait for.
            if outcome.as_ref().is_err_and(|setback| setback.retry() != Retry::Never) {
                self.check_budget()?;
            }
            outcome
        });
        outcome.map_err(|ApiSetback(error, _)| error)
    }

    fn check_budget(&self) -> Result<(), ApiSetback> {
        if self.requests.get() < self.budget {
            return Ok(());
        }
        let cause = format!("its budget of {} is used up", count(self.budget as usize, "request"));
        Err(ApiSetback(hinted(cause, "run it again to go on, or raise --budget").context(Halt::Paused), Retry::Never))
    }

    fn attempt<T>(
        &self,
        url: Url,
        absent: &[u16],
        read: impl Fn(Incoming) -> Result<T, NetFault>,
    ) -> Result<Reply<T>, ApiSetback> {
        let Facts { name, token_variables, permission, headers, .. } = self.facts;
        let mut request = Request::get(url).with_bearer(&self.token);
        for (header, value) in headers {
            request = request.with(header, *value);
        }
        let incoming = self.http.follow(request).map_err(|fault| self.setback(fault))?;
        if incoming.head.status == 200 {
            return read(incoming).map(Reply::Content).map_err(|fault| self.setback(fault));
        }
        let answer = incoming.document().map_err(|fault| self.setback(fault))?;
        if let Some(wait) = rate_limit_of(&answer) {
            let when = describe_duration(wait.as_millis() as i64);
            let hint = format!("run it again in {when}; what was fetched is kept");
            let error = hinted(format!("{name}'s rate limit is used up"), hint).context(Halt::Paused);
            return Err(ApiSetback(error, Retry::Throttled(Some(wait))));
        }
        let answer = answer.unless_passing_fault(name).map_err(|fault| self.setback(fault))?;
        match answer.status {
            status if absent.contains(&status) => Ok(Reply::Absent(status)),
            status @ (401 | 403) => {
                let hint = format!("set {} to a token that has not expired, with {permission}", token_variables[0]);
                Err(ApiSetback(halt(format!("{name} refused the token ({status})"), hint), Retry::Never))
            }
            status => {
                let json = answer.json();
                let message = json.text_of("message").unwrap_or_default().replace(&self.token, "***");
                let explanation: String = message.chars().take(MAX_EXPLANATION_CHARS).collect();
                let cause = format!("it answered {status} {explanation}");
                Err(self.setback(NetFault::lasting(cause.trim_end(), "")))
            }
        }
    }

    fn setback(&self, fault: NetFault) -> ApiSetback {
        let hint = format!("check the network and {}, and try again", self.facts.api_variable);
        ApiSetback(halt(format!("cannot read from {}: {}", self.base(), fault.cause), hint), fault.retry)
    }
}

/// How long to wait, if the request was refused for being one too many.
fn rate_limit_of(answer: &HttpAnswer) -> Option<Duration> {
    let is_used_up =
        ["x-ratelimit-remaining", "ratelimit-remaining"].into_iter().any(|name| answer.header(name) == Some("0"));
    let reset = answer.header("x-ratelimit-reset").or(answer.header("ratelimit-reset")).filter(|_| is_used_up);
    let reset = reset.and_then(|seconds| seconds.parse::<u32>().ok());
    let until_reset = reset.map(|seconds| answer.wait_until(Time(i64::from(seconds) * SECOND)));
    // GitHub's secondary limit may show only in the message.
    let message = String::from_utf8_lossy(&answer.body).to_lowercase();
    let says_so = message.contains("rate limit") || message.contains("abuse detection");
    match (answer.status, answer.retry_after().or(until_reset)) {
        (403 | 429, Some(wait)) => Some(wait.max(Duration::from_secs(1))),
        (429, None) => Some(USUAL_PAUSE),
        (403, None) if says_so => Some(USUAL_PAUSE),
        _ => None,
    }
}
