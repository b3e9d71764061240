//! For which accounts, regions and intervals there is CloudTrail, for which a state needs it, and why that is missing.

use serde::Serialize;

use crate::history::Place;
use crate::spans::{TimeSpan, merged};
use crate::store::{Obstacle, ObstacleKind, TrailInterval};
use crate::time::Time;
use crate::tolerances::{LOOKUP_REACH, TRAIL_MARGIN};

/// An interval for which an account and region that a state uses has no CloudTrail.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TrailGap {
    /// `None` for a state whose resources have no ARN.
    pub account: Option<String>,
    pub region: Option<String>,
    pub from: Time,
    pub to: Time,
    pub reason: ObstacleKind,
    /// What the obstacle said.
    #[serde(skip)]
    pub detail: String,
}

/// The parts of `needed` that `intervals` do not cover in a place. A file that ends close to a gap's end closes that gap.
pub fn trail_gaps(
    intervals: &[TrailInterval],
    obstacles: &[Obstacle],
    place: &Place,
    needed: TimeSpan,
) -> Vec<TrailGap> {
    let own: Vec<&TrailInterval> =
        intervals.iter().filter(|interval| place.includes(&interval.account, &interval.region)).collect();
    let span_of =
        |interval: &&TrailInterval| TimeSpan { from: interval.from, to: interval.to + i64::from(!interval.looked_up) };
    let borders_a_file = |gap: &TimeSpan| {
        let widened = TimeSpan { from: gap.to - TRAIL_MARGIN, to: gap.from + TRAIL_MARGIN };
        let mut files = own.iter().filter(|interval| !interval.looked_up);
        gap.to - gap.from <= TRAIL_MARGIN && files.any(|file| span_of(file).overlaps(widened))
    };
    let mut missing = needed.without(&merged(own.iter().map(span_of).collect()));
    missing.retain(|gap| !borders_a_file(gap));

    let obstacle = obstacles
        .iter()
        .find(|obstacle| obstacle.kind != ObstacleKind::TooOld && place.includes(&obstacle.account, &obstacle.region));
    let (kind, detail) = obstacle.map_or((ObstacleKind::NotFetched, ""), |obstacle| (obstacle.kind, &obstacle.detail));
    let oldest = Time::now().whole_seconds() - LOOKUP_REACH;
    let mut gaps = Vec::new();
    for gap in missing {
        let parts = [
            (TimeSpan { to: gap.to.min(oldest), ..gap }, ObstacleKind::TooOld),
            (TimeSpan { from: gap.from.max(oldest), ..gap }, kind),
        ];
        for (TimeSpan { from, to }, reason) in parts.into_iter().filter(|(part, _)| !part.is_empty()) {
            let (account, region) = (place.account.clone(), place.region.clone());
            let to = if to == needed.to { to - 1 } else { to };
            gaps.push(TrailGap { account, region, from, to, reason, detail: detail.to_owned() });
        }
    }
    gaps
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::DAY;

    fn file(account: &str, region: &str, from: i64, to: i64) -> TrailInterval {
        let (from, to) = (Time(from * DAY), Time(to * DAY));
        TrailInterval { account: account.into(), region: region.into(), from, to, events: 1, looked_up: false }
    }

    fn days_without(intervals: Vec<TrailInterval>) -> Vec<(i64, i64)> {
        let place = Place { account: Some("111".into()), region: Some("eu-west-1".into()) };
        let gaps = trail_gaps(
            &TrailInterval::joined(intervals),
            &[],
            &place,
            TimeSpan { from: Time(0), to: Time(10 * DAY + 1) },
        );
        gaps.iter().map(|gap| (gap.from.0 / DAY, gap.to.0 / DAY)).collect()
    }

    #[test]
    fn another_account_or_region_covers_nothing() {
        assert_eq!(days_without(vec![file("111", "eu-west-1", 0, 10)]), []);
        assert_eq!(days_without(vec![file("222", "eu-west-1", 0, 10)]), [(0, 10)]);
        assert_eq!(days_without(vec![file("111", "us-east-1", 0, 10)]), [(0, 10)]);
    }

    #[test]
    fn a_day_of_silence_is_no_gap_between_files_and_is_one_between_look_ups() {
        let files = [(1, 2), (3, 4), (8, 11)].map(|(from, to)| file("111", "eu-west-1", from, to));
        assert_eq!(days_without(files.to_vec()), [(0, 1), (4, 8)]);
        let lookups = files.map(|file| TrailInterval { looked_up: true, ..file });
        assert_eq!(days_without(lookups.to_vec()), [(0, 1), (2, 3), (4, 8)]);
    }
}
