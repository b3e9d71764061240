//! How long an answer may take, and how large it may be. `docs/reference.md` states these limits.

use std::time::{Duration, Instant};

use super::fault::NetFault;

/// For a page of a listing, a token or an error.
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
/// An answer must bring this much within each timeout, so that a drip counts as a stall.
const PROGRESS_BYTES: u64 = 32 << 10;
const TIMEOUTS_FOR_A_DOCUMENT: u32 = 6;
pub(super) const TIMEOUTS_FOR_A_DOWNLOAD: u32 = 360;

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AnswerSize {
    /// It is held in memory whole, and nothing says beforehand how large it is.
    Document,
    /// Its reader knows where to stop.
    Download,
}

/// Holds the body of one answer to the limits.
pub(super) struct Meter {
    service: &'static str,
    timeout: Duration,
    content: AnswerSize,
    started: Instant,
    bytes: u64,
    /// When it last made progress, and how much it had then.
    progressed: Instant,
    bytes_then: u64,
}

impl Meter {
    pub fn start(service: &'static str, timeout: Duration, content: AnswerSize) -> Self {
        let now = Instant::now();
        Self { service, timeout, content, started: now, bytes: 0, progressed: now, bytes_then: 0 }
    }

    /// When it has stalled, unless more arrives.
    pub fn deadline(&self) -> Instant {
        self.progressed + self.timeout
    }

    pub fn count(&mut self, bytes: usize, now: Instant) -> Result<(), NetFault> {
        let service = self.service;
        self.bytes += bytes as u64;
        if self.bytes - self.bytes_then >= PROGRESS_BYTES {
            (self.progressed, self.bytes_then) = (now, self.bytes);
        }
        if now > self.deadline() {
            return Err(NetFault::stalled(service));
        }
        if self.content == AnswerSize::Document && self.bytes > MAX_DOCUMENT_BYTES {
            let cause = format!("an answer of {service} is over the limit of {} MiB", MAX_DOCUMENT_BYTES >> 20);
            return Err(NetFault::lasting(cause, "check the endpoint and any proxy"));
        }
        let longest = match self.content {
            AnswerSize::Document => self.timeout * TIMEOUTS_FOR_A_DOCUMENT,
            AnswerSize::Download => self.timeout * TIMEOUTS_FOR_A_DOWNLOAD,
        };
        if now - self.started > longest {
            let cause = format!("an answer of {service} did not end within {} s", longest.as_secs());
            return Err(NetFault::lasting(cause, "check the endpoint and any proxy, or raise --timeout"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The second at which an answer that goes on at this rate is given up.
    fn given_up_at(content: AnswerSize, bytes_a_second: usize) -> Option<u64> {
        let mut meter = Meter::start("it", Network::default().timeout, content);
        let started = meter.started;
        (1..10_000).find(|second| meter.count(bytes_a_second, started + Duration::from_secs(*second)).is_err())
    }

    #[test]
    fn no_rate_keeps_an_answer_going_for_ever() {
        assert_eq!(given_up_at(AnswerSize::Document, 1), Some(11));
        assert_eq!(given_up_at(AnswerSize::Download, 1000), Some(11));
        assert_eq!(given_up_at(AnswerSize::Document, 10_000), Some(61));
        assert_eq!(given_up_at(AnswerSize::Document, 16 << 20), Some(5));
        assert_eq!(given_up_at(AnswerSize::Download, 10_000), Some(3601));
    }
}
