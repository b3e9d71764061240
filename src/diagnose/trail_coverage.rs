//! For which accounts, regions and intervals there is CloudTrail, and for which a state needs it.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::calls::Scope;
use crate::store::TrailInterval;
use crate::time::Time;
use crate::tolerances::{TRAIL_MARGIN, TRAIL_SILENCE};

/// An interval for which an account and region that a state uses has no CloudTrail.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TrailGap {
    /// `None` for a state whose resources have no ARN.
    pub account: Option<String>,
    pub region: Option<String>,
    pub from: Time,
    pub to: Time,
}

/// Joins the intervals of one account and region that follow on from each other.
pub fn joined(mut intervals: Vec<TrailInterval>) -> Vec<TrailInterval> {
    intervals.sort_unstable();
    let mut joined = Vec::<TrailInterval>::new();
    for next in intervals {
        match joined.last_mut() {
            Some(last)
                if last.account == next.account
                    && last.region == next.region
                    && next.from - last.to <= TRAIL_SILENCE =>
            {
                last.to = last.to.max(next.to);
                last.events += next.events;
            }
            _ => joined.push(next),
        }
    }
    joined
}

/// The parts of a history from `from` to `to` that `intervals` do not cover, in each place that the ARNs name.
pub fn gaps<'a>(
    intervals: &[TrailInterval],
    arns: impl Iterator<Item = &'a str>,
    from: Time,
    to: Time,
) -> Vec<TrailGap> {
    let mut places = BTreeSet::new();
    for scope in arns.filter_map(Scope::of_arn).filter(|scope| !scope.account.is_empty()) {
        places.insert((Some(scope.account.clone()), scope.logging_region().map(str::to_owned)));
    }
    if places.is_empty() {
        places.insert((None, None));
    }
    let mut gaps = Vec::new();
    for (account, region) in places {
        let is_there = |interval: &&TrailInterval| {
            account.as_ref().is_none_or(|own| *own == interval.account)
                && region.as_ref().is_none_or(|own| *own == interval.region)
        };
        let mut covering: Vec<&TrailInterval> = intervals.iter().filter(is_there).collect();
        covering.retain(|interval| interval.to + TRAIL_MARGIN >= from && interval.from - TRAIL_MARGIN <= to);
        covering.sort_by_key(|interval| interval.from);
        let gap = |from, to| TrailGap { account: account.clone(), region: region.clone(), from, to };
        let mut covered_until = from;
        for interval in &covering {
            if interval.from - covered_until > TRAIL_MARGIN {
                gaps.push(gap(covered_until, interval.from));
            }
            covered_until = covered_until.max(interval.to);
        }
        if covering.is_empty() || to - covered_until > TRAIL_MARGIN {
            gaps.push(gap(covered_until, to));
        }
    }
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY;

    fn interval(account: &str, region: &str, from: i64, to: i64) -> TrailInterval {
        TrailInterval {
            account: account.into(),
            region: region.into(),
            from: Time(from * DAY),
            to: Time(to * DAY),
            events: 1,
        }
    }

    fn days_without(intervals: Vec<TrailInterval>, arn: &str) -> Vec<(i64, i64)> {
        let gaps = gaps(&joined(intervals), [arn].into_iter(), Time(0), Time(10 * DAY));
        gaps.iter().map(|gap| (gap.from.0 / DAY, gap.to.0 / DAY)).collect()
    }

    #[test]
    fn another_account_or_region_covers_nothing() {
        let queue = "arn:aws:sqs:eu-west-1:111:jobs";
        assert_eq!(days_without(vec![interval("111", "eu-west-1", 0, 10)], queue), []);
        assert_eq!(days_without(vec![interval("222", "eu-west-1", 0, 10)], queue), [(0, 10)]);
        assert_eq!(days_without(vec![interval("111", "us-east-1", 0, 10)], queue), [(0, 10)]);
        assert_eq!(days_without(vec![interval("111", "us-east-1", 0, 10)], "arn:aws:iam::111:role/app"), []);
    }

    #[test]
    fn files_that_follow_on_are_joined_and_a_long_silence_is_a_gap() {
        let files = vec![
            interval("111", "eu-west-1", 1, 2),
            interval("111", "eu-west-1", 3, 4),
            interval("111", "eu-west-1", 8, 10),
        ];
        assert_eq!(days_without(files, "arn:aws:sqs:eu-west-1:111:jobs"), [(0, 1), (4, 8)]);
    }
}
