//! Sets of times, for keeping track of what has been fetched and what is still wanted.

use serde::{Deserialize, Serialize};

use crate::sorting::Sorting;
use crate::time::{SECOND, Time};

/// From `from` up to, but not including, `to`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimeSpan {
    pub from: Time,
    pub to: Time,
}

impl TimeSpan {
    /// The whole seconds that it takes to hold both times, since services count in those.
    pub fn holding(first: Time, last: Time) -> Self {
        Self { from: first.whole_seconds(), to: last.whole_seconds() + SECOND }
    }

    pub fn is_empty(self) -> bool {
        self.from >= self.to
    }

    /// What the two have in common, which may be empty.
    pub fn within(self, other: Self) -> Self {
        Self { from: self.from.max(other.from), to: self.to.min(other.to) }
    }

    pub fn overlaps(self, other: Self) -> bool {
        !self.within(other).is_empty()
    }

    /// Its parts that none of `covered` has, the oldest first.
    pub fn without(self, covered: &[Self]) -> Vec<Self> {
        let (mut parts, mut from) = (Vec::new(), self.from);
        for other in merged(covered.to_vec()).into_iter().filter(|other| other.overlaps(self)) {
            parts.push(Self { from, to: other.from });
            from = other.to;
        }
        parts.push(Self { from, to: self.to });
        parts.retain(|part| !part.is_empty());
        parts
    }
}

/// The same times in as few spans as can hold them, the oldest first.
pub fn merged(mut spans: Vec<TimeSpan>) -> Vec<TimeSpan> {
    spans.order();
    let mut merged: Vec<TimeSpan> = Vec::new();
    for span in spans.into_iter().filter(|span| !span.is_empty()) {
        match merged.last_mut() {
            Some(last) if span.from <= last.to => last.to = last.to.max(span.to),
            _ => merged.push(span),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_has_exactly_the_moments_that_nothing_covers() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut span = || TimeSpan { from: Time(rng.i64(0..20)), to: Time(rng.i64(0..20)) };
        for _ in 0..500 {
            let (wanted, covered) = (span(), [span(), span(), span()]);
            let left = wanted.without(&covered);
            for moment in (0..20).map(Time) {
                let has = |span: &TimeSpan| span.from <= moment && moment < span.to;
                assert_eq!(left.iter().any(has), has(&wanted) && !covered.iter().any(has));
            }
        }
    }
}
