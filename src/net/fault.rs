//! Why one attempt at a request failed.

use std::time::Duration;

/// Whether another attempt may work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retry {
    Never,
    Soon,
    /// The server asks for fewer requests, and may say how long to wait.
    Throttled(Option<Duration>),
}

/// It never quotes a URL, which can hold a token.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}; {hint}")]
pub struct NetFault {
    pub cause: String,
    pub hint: &'static str,
    pub retry: Retry,
}

impl NetFault {
    pub fn passing(cause: impl Into<String>, hint: &'static str) -> Self {
        Self { cause: cause.into(), hint, retry: Retry::Soon }
    }

    pub fn lasting(cause: impl Into<String>, hint: &'static str) -> Self {
        Self { cause: cause.into(), hint, retry: Retry::Never }
    }

    pub fn stalled(service: &str) -> Self {
        Self::passing(format!("{service} stopped sending, or sends too slowly"), "try again, or raise --timeout")
    }
}
