//! What every fetch is given.

use crate::source::Network;
use crate::spans::TimeSpan;
use crate::store::{State, Store};
use crate::time::{Period, SECOND, Time};

/// At CloudTrail's two requests a second, this takes two and a half minutes, and brings up to 15,000 events.
pub const DEFAULT_BUDGET: u32 = 300;

pub struct FetchJob<'a> {
    pub store: &'a Store,
    pub states: &'a [State],
    pub period: Period,
    /// The most requests to one service.
    pub budget: u32,
    pub network: Network,
    /// Called with what is being done.
    pub progress: &'a dyn Fn(&str),
}

impl FetchJob<'_> {
    /// The period in whole seconds, up to now at most.
    pub(super) fn span(&self) -> TimeSpan {
        let end = Time::now().whole_seconds() + SECOND;
        let to = self.period.until.map_or(end, |until| end.min((until - 1).whole_seconds() + SECOND));
        TimeSpan { from: self.period.since.unwrap_or(Time(0)).whole_seconds(), to }
    }
}
