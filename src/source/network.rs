//! What all remote sources share: patience, retries, and paging that ends.

use std::time::{Duration, Instant};

use anyhow::Result;
use foldhash::HashSet;

use super::listing::ReadError;
use super::spec::SourceSpec;
use crate::error::hinted;

const ATTEMPTS: u32 = 6;
/// A stall costs a whole timeout, so it counts as this many attempts.
const STALL_WEIGHT: u32 = 2;

#[derive(Clone, Copy)]
pub struct Network {
    pub concurrency: usize,
    /// How long a request may go without progress.
    pub timeout: Duration,
}

impl Default for Network {
    fn default() -> Self {
        Self { concurrency: 16, timeout: Duration::from_secs(10) }
    }
}

/// Repeats `attempt` through passing faults.
pub fn with_retries<T>(patience: Duration, mut attempt: impl FnMut() -> Result<T, ReadError>) -> Result<T, ReadError> {
    let mut attempts = 0;
    loop {
        let started = Instant::now();
        let error = match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        attempts += if started.elapsed() >= patience { STALL_WEIGHT } else { 1 };
        if attempts >= ATTEMPTS || !error.is_worth_a_retry() {
            return Err(error);
        }
        std::thread::sleep(Duration::from_millis(25 << attempts));
    }
}

pub fn stalled(service: &str, patience: Duration) -> ReadError {
    ReadError::Failed(format!("{service} sent nothing for {} s; try again, or raise --timeout", patience.as_secs()))
}

/// The page tokens that one listing has been given.
#[derive(Default)]
pub struct PageTokens(HashSet<String>);

impl PageTokens {
    pub fn advance(&mut self, token: &str) -> Result<(), ReadError> {
        if self.0.insert(token.to_owned()) {
            return Ok(());
        }
        Err(ReadError::Fatal(
            "the server's listing does not advance: it repeated a page token; check the endpoint".into(),
        ))
    }
}

/// The spec, with the environment's endpoint in place of a remembered one.
pub fn with_endpoints(spec: &SourceSpec, in_environment: Option<String>) -> Result<SourceSpec> {
    let mut spec = spec.clone();
    spec.endpoint = spec.endpoint.map(checked_endpoint).transpose()?;
    spec.default_endpoint = in_environment.or(spec.default_endpoint).map(checked_endpoint).transpose()?;
    Ok(spec)
}

/// An endpoint is stored and printed, so it must hold no credential.
fn checked_endpoint(endpoint: String) -> Result<String> {
    let hint = "give credentials through the environment or a profile";
    if endpoint.contains('@') {
        return Err(hinted("the endpoint holds a user name or password", hint));
    }
    if endpoint.contains('?') {
        return Err(hinted("the endpoint has a query, which can hold a token", hint));
    }
    Ok(if endpoint.contains("://") { endpoint } else { format!("https://{endpoint}") })
}
