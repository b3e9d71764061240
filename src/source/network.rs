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
/// A request that is throttled waits for this many timeouts in all.
const TIMEOUTS_OF_THROTTLING: u32 = 3;
const SHORTEST_THROTTLED_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_THROTTLED_PAUSE: Duration = Duration::from_secs(8);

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
    let mut backoff = Backoff::new(patience);
    loop {
        let started = Instant::now();
        let error = match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        match backoff.pause_after(&error, started.elapsed()) {
            Some(pause) => std::thread::sleep(pause),
            None => return Err(error),
        }
    }
}

/// The pauses between the attempts at one request. A fault gets a few quick attempts. Throttling gets more time, because
/// a service takes a while to make room.
struct Backoff {
    patience: Duration,
    faults: u32,
    throttled_for: Duration,
}

impl Backoff {
    fn new(patience: Duration) -> Self {
        Self { patience, faults: 0, throttled_for: Duration::ZERO }
    }

    /// `None` if there is to be no further attempt. `took` is how long the last one did.
    fn pause_after(&mut self, error: &ReadError, took: Duration) -> Option<Duration> {
        if let ReadError::Throttled { retry_after, .. } = error {
            let left = (self.patience * TIMEOUTS_OF_THROTTLING).saturating_sub(self.throttled_for);
            let asked_for = retry_after.unwrap_or_default();
            if left.is_zero() || asked_for > left {
                return None;
            }
            let own = with_jitter(self.throttled_for.clamp(SHORTEST_THROTTLED_PAUSE, LONGEST_THROTTLED_PAUSE));
            let pause = own.max(asked_for).min(left);
            self.throttled_for += pause;
            return Some(pause);
        }
        self.faults += if took >= self.patience { STALL_WEIGHT } else { 1 };
        let tries_again = self.faults < ATTEMPTS && error.is_worth_a_retry();
        tries_again.then(|| with_jitter(Duration::from_millis(25 << self.faults)))
    }
}

/// From half to one and a half times as long, so that downloads which failed together do not come back together.
fn with_jitter(pause: Duration) -> Duration {
    let random = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
    pause.mul_f64(0.5 + random)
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

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(error: &ReadError) -> Vec<Duration> {
        let mut backoff = Backoff::new(Network::default().timeout);
        std::iter::from_fn(|| backoff.pause_after(error, Duration::ZERO)).collect()
    }

    fn throttled(retry_after: Option<u64>) -> ReadError {
        ReadError::Throttled { cause: String::new(), retry_after: retry_after.map(Duration::from_secs) }
    }

    #[test]
    fn throttling_is_waited_out_for_half_a_minute_in_uneven_steps_and_a_fault_is_not() {
        let first = pauses(&throttled(None));
        assert_eq!(first.iter().sum::<Duration>(), Duration::from_secs(30));
        assert!(first.len() < 25, "{first:?}");
        assert_ne!(first, pauses(&throttled(None)));
        assert!(pauses(&ReadError::Failed(String::new())).iter().sum::<Duration>() < Duration::from_secs(3));
        assert!(pauses(&ReadError::Missing).is_empty());
    }

    #[test]
    fn no_attempt_comes_sooner_than_the_server_asks() {
        assert_eq!(pauses(&throttled(Some(20))), [Duration::from_secs(20)]);
        assert!(pauses(&throttled(Some(600))).is_empty());
    }
}
