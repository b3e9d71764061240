//! What a server's headers say about time. This machine's clock may be wrong, so it is measured against the server's.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use crate::time::{SECOND, Time};

/// A `Date` header has whole seconds and takes a while to arrive, so a smaller lead means nothing.
const LEAST_LEAD: i64 = 30 * SECOND;

/// How far this machine's clock is ahead of a server's answers. An old answer from a cache counts in the same way.
#[derive(Debug, Default)]
pub struct ServerClock {
    lead: AtomicI64,
}

impl ServerClock {
    /// `date` is the `Date` header of an answer that has just arrived.
    pub fn note(&self, date: Option<&str>) {
        if let Some(date) = date.and_then(Time::parse) {
            self.lead.fetch_max(Time::now() - date, Ordering::Relaxed);
        }
    }

    /// In milliseconds, and never below zero.
    pub fn lead(&self) -> i64 {
        let lead = self.lead.load(Ordering::Relaxed);
        if lead < LEAST_LEAD { 0 } else { lead }
    }
}

/// The wait that a `Retry-After` header asks for, in seconds or until a time on the server's clock.
pub(super) fn retry_after(header: Option<&str>, date: Option<&str>) -> Option<Duration> {
    let header = header?.trim();
    if let Ok(seconds) = header.parse::<u32>() {
        return Some(Duration::from_secs(seconds.into()));
    }
    Some(wait_until(Time::parse(header)?, date))
}

pub(super) fn wait_until(time: Time, date: Option<&str>) -> Duration {
    let now = date.and_then(Time::parse).unwrap_or_else(Time::now);
    Duration::from_millis((time - now).max(0).unsigned_abs())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_in_seconds_or_goes_by_the_servers_clock() {
        let date = Some("Mon, 02 Mar 2026 14:00:00 GMT");
        let wait = |header| retry_after(Some(header), date).map(|wait| wait.as_secs());
        assert_eq!(wait("7"), Some(7));
        assert_eq!(wait("Mon, 02 Mar 2026 14:00:45 GMT"), Some(45));
        assert_eq!(wait("Mon, 02 Mar 2026 13:00:00 GMT"), Some(0));
        assert_eq!(wait("soon"), None);
    }
}
