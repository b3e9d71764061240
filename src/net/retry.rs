//! The one policy for trying a request again.
//!
//! A fault gets a few quick attempts. Throttling gets more than a minute, because most services count requests by the
//! minute. Its pauses double, and none is shorter than the server asks. If the server asks for more time than is left,
//! the request fails at once.

use std::time::{Duration, Instant};

use super::fault::{NetFault, Retry};

const ATTEMPTS: u32 = 6;
/// A stall costs a whole timeout, so it counts as this many attempts.
const STALL_WEIGHT: u32 = 2;
/// A request that is throttled waits for this many timeouts in all.
const TIMEOUTS_OF_THROTTLING: u32 = 7;
const SHORTEST_THROTTLED_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_THROTTLED_PAUSE: Duration = Duration::from_secs(8);

pub trait Retriable {
    fn retry(&self) -> Retry;
}

impl Retriable for NetFault {
    fn retry(&self) -> Retry {
        self.retry
    }
}

/// Repeats `attempt` through passing faults, and returns its last outcome.
pub fn with_retries<T, E: Retriable>(timeout: Duration, mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let mut backoff = Backoff::new(timeout);
    loop {
        let started = Instant::now();
        let error = match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        match backoff.pause_after(error.retry(), started.elapsed()) {
            Some(pause) => std::thread::sleep(pause),
            None => return Err(error),
        }
    }
}

/// The pauses between the attempts at one request.
struct Backoff {
    timeout: Duration,
    faults: u32,
    throttled_for: Duration,
}

impl Backoff {
    fn new(timeout: Duration) -> Self {
        Self { timeout, faults: 0, throttled_for: Duration::ZERO }
    }

    /// `None` if there is to be no further attempt. `took` is how long the last one did.
    fn pause_after(&mut self, retry: Retry, took: Duration) -> Option<Duration> {
        match retry {
            Retry::Never => None,
            Retry::Soon => {
                self.faults += if took >= self.timeout { STALL_WEIGHT } else { 1 };
                (self.faults < ATTEMPTS).then(|| with_jitter(Duration::from_millis(25 << self.faults)))
            }
            Retry::Throttled(asked_for) => {
                self.throttled_for += took;
                let left = (self.timeout * TIMEOUTS_OF_THROTTLING).saturating_sub(self.throttled_for);
                let asked_for = asked_for.unwrap_or_default();
                if left.is_zero() || asked_for > left {
                    return None;
                }
                let own = with_jitter(self.throttled_for.clamp(SHORTEST_THROTTLED_PAUSE, LONGEST_THROTTLED_PAUSE));
                let pause = own.max(asked_for).min(left);
                self.throttled_for += pause;
                Some(pause)
            }
        }
    }
}

/// From half to one and a half times as long, so that downloads which failed together do not come back together.
fn with_jitter(pause: Duration) -> Duration {
    let random = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
    pause.mul_f64(0.5 + random)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::net::Network;

    fn pauses(retry: Retry) -> Vec<Duration> {
        let mut backoff = Backoff::new(Network::default().timeout);
        std::iter::from_fn(|| backoff.pause_after(retry, Duration::ZERO)).collect()
    }

    #[test]
    fn throttling_is_waited_out_for_over_a_minute_in_uneven_steps_and_a_fault_is_not() {
        let first = pauses(Retry::Throttled(None));
        assert_eq!(first.iter().sum::<Duration>(), Duration::from_secs(70));
        assert!(first.len() < 35, "{first:?}");
        assert_ne!(first, pauses(Retry::Throttled(None)));
        assert!(pauses(Retry::Soon).iter().sum::<Duration>() < Duration::from_secs(3));
        assert!(pauses(Retry::Never).is_empty());
    }

    #[test]
    fn no_attempt_comes_sooner_than_the_server_asks() {
        let minute = Duration::from_secs(60);
        assert_eq!(pauses(Retry::Throttled(Some(minute))), [minute]);
        assert!(pauses(Retry::Throttled(Some(10 * minute))).is_empty());
    }
}
