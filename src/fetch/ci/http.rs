//! GET requests to a CI system's API. The token goes to that API's origin, and to no other.

use std::cell::Cell;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, anyhow};
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};
use url::Url;

use super::repository::{Facts, Repository};
use crate::error::hinted;
use crate::ingest::Packed;
use crate::source::Network;
use crate::terraform::Value;
use crate::text::count;
use crate::time::{SECOND, Time, describe_duration};

const ATTEMPTS: u32 = 3;
const MAX_REDIRECTS: usize = 5;
/// A rate limit that lasts longer ends the fetch.
const LONGEST_PAUSE: i64 = 60 * SECOND;
const MAX_JSON_BYTES: u64 = 64 << 20;

/// Marks an error after which no further request is of use.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    /// At a limit, which will pass.
    #[error("not all CI logs were fetched")]
    Paused,
    #[error("cannot fetch CI logs")]
    Refused,
}

fn halt(cause: String, hint: impl Into<String>) -> anyhow::Error {
    hinted(cause, hint).context(Halt::Refused)
}

enum Reply<T> {
    Content(T),
    /// With the status that says so.
    Absent(u16),
}

impl<T> Reply<T> {
    fn content(self) -> Option<T> {
        match self {
            Self::Content(content) => Some(content),
            Self::Absent(_) => None,
        }
    }
}

pub struct Api {
    agent: Agent,
    base: Url,
    token: String,
    facts: Facts,
    repository: String,
    budget: u32,
    requests: Cell<u32>,
}

impl Api {
    pub fn new(repository: &Repository, budget: u32, network: Network) -> Result<Self> {
        let facts = repository.kind.facts();
        let token =
            repository.token().filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic())).ok_or_else(|| {
                let hint = format!("set {} to a token with {}", facts.token_variables.join(" or "), facts.permission);
                hinted(format!("there is no token for {}, which gives logs only with one", facts.name), hint)
            })?;
        let patience = Some(3 * network.timeout);
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("tfhist/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_resolve(patience)
            .timeout_connect(Some(network.timeout))
            .timeout_per_read(patience);
        let (agent, base) = (config.build().new_agent(), repository.kind.api()?);
        Ok(Self { agent, base, token, facts, repository: repository.to_string(), budget, requests: Cell::new(0) })
    }

    pub fn base(&self) -> &str {
        self.base.as_str().trim_end_matches('/')
    }

    pub fn requests(&self) -> u32 {
        self.requests.get()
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
        Ok(self.read_json(path, &[403, 404, 422])?.content().unwrap_or_default())
    }

    /// For what every answer of this API has.
    pub fn required<T>(&self, part: Option<T>) -> Result<T> {
        part.ok_or_else(|| {
            let cause = format!("{} does not answer as {}'s API does", self.base(), self.facts.name);
            halt(cause, format!("check {}, and any proxy", self.facts.api_variable))
        })
    }

    fn read_json(&self, path: &str, absent: &[u16]) -> Result<Reply<Value>> {
        let read =
            |mut body: Body| body.with_config().limit(MAX_JSON_BYTES).read_to_vec().map_err(ureq::Error::into_io);
        Ok(match self.get(path, absent, read)? {
            Reply::Content(bytes) => Reply::Content(self.required(serde_json::from_slice(&bytes).ok())?),
            Reply::Absent(status) => Reply::Absent(status),
        })
    }

    /// `None` for a log that has expired, or is over the limit for a file.
    pub fn download(&self, path: &str) -> Result<Option<Packed>> {
        Ok(self.get(path, &[404, 410], |body| Packed::read(body.into_reader()))?.content().flatten())
    }

    /// A status in `absent` is no error. A fault of the network or the server is tried again.
    fn get<T>(&self, path: &str, absent: &[u16], read: impl Fn(Body) -> std::io::Result<T>) -> Result<Reply<T>> {
        let mut fault = String::new();
        for attempt in 1..=ATTEMPTS {
            let mut pause = i64::from(attempt) * SECOND / 2;
            match self.follow(path) {
                Err(error) if error.is::<Halt>() => return Err(error),
                Err(error) => fault = error.to_string(),
                Ok(mut response) => match (response.status().as_u16(), rate_limit_of(&mut response)) {
                    (_, Some(wait)) if wait > LONGEST_PAUSE || attempt == ATTEMPTS => {
                        let cause = format!("{}'s rate limit is used up", self.facts.name);
                        let hint = format!("run it again in {}; what was fetched is kept", describe_duration(wait));
                        return Err(hinted(cause, hint).context(Halt::Paused));
                    }
                    (_, Some(wait)) => pause = wait,
                    (200, _) => match read(response.into_body()) {
                        Ok(content) => return Ok(Reply::Content(content)),
                        Err(error) => fault = error.to_string(),
                    },
                    (status, _) if absent.contains(&status) => return Ok(Reply::Absent(status)),
                    (status @ (401 | 403), _) => {
                        let hint = format!(
                            "set {} to a token that has not expired, with {}",
                            self.facts.token_variables[0], self.facts.permission
                        );
                        return Err(halt(format!("{} refused the token ({status})", self.facts.name), hint));
                    }
                    (status, _) => fault = format!("it answered {status}"),
                },
            }
            if attempt < ATTEMPTS && self.requests.get() < self.budget {
                sleep(Duration::from_millis(pause.unsigned_abs()));
            }
        }
        Err(halt(
            format!("cannot read from {}: {fault}", self.base()),
            format!("check the network and {}, and try again", self.facts.api_variable),
        ))
    }

    /// A redirect's URL is signed, so it is a secret too, and no error quotes it.
    fn follow(&self, path: &str) -> Result<Response<Body>> {
        if self.requests.get() >= self.budget {
            let cause = format!("its budget of {} is used up", count(self.budget as usize, "request"));
            return Err(hinted(cause, "run it again to go on, or raise --budget").context(Halt::Paused));
        }
        self.requests.set(self.requests.get() + 1);
        let (mut url, mut is_at_home) = (Url::parse(&format!("{}/{path}", self.base()))?, true);
        for _ in 0..=MAX_REDIRECTS {
            // Once another origin has chosen the way, it must not lead the token back to a path of its choice.
            is_at_home &= url.origin() == self.base.origin();
            let mut request = self.agent.get(url.as_str());
            if is_at_home {
                request = request.header("Authorization", format!("Bearer {}", self.token));
                for (name, value) in self.facts.headers {
                    request = request.header(*name, *value);
                }
            }
            let response = request.call().map_err(|error| match error {
                ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => {
                    anyhow!("it redirected to a URL that cannot be used")
                }
                other => other.into(),
            })?;
            let Some(location) = header(&response, "location").filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            let is_as_safe = |next: &Url| next.scheme() == "https" || next.scheme() == url.scheme();
            url = url
                .join(location)
                .ok()
                .filter(is_as_safe)
                .ok_or_else(|| anyhow!("it redirected to a URL that is not secure"))?;
        }
        Err(anyhow!("it redirected too often"))
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// How long to wait, if the request was refused for being one too many.
fn rate_limit_of(response: &mut Response<Body>) -> Option<i64> {
    let seconds = |name: &str| Some(header(response, name)?.parse::<i64>().ok()?.saturating_mul(SECOND));
    let is_used_up =
        ["x-ratelimit-remaining", "ratelimit-remaining"].into_iter().any(|name| header(response, name) == Some("0"));
    let reset = seconds("x-ratelimit-reset").or(seconds("ratelimit-reset")).filter(|_| is_used_up);
    let wait = seconds("retry-after").or(reset.map(|reset| Time(reset) - Time::now()));
    match response.status().as_u16() {
        429 => Some(wait.unwrap_or(LONGEST_PAUSE).max(SECOND)),
        403 if wait.is_some() => wait.max(Some(SECOND)),
        // GitHub's secondary limit may show only in the message. Its manual then asks for a minute's wait.
        403 => {
            let message = response.body_mut().read_to_string().unwrap_or_default().to_lowercase();
            (message.contains("rate limit") || message.contains("abuse detection")).then_some(LONGEST_PAUSE)
        }
        _ => None,
    }
}
