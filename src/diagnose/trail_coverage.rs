//! For which accounts, regions and intervals there is CloudTrail, for which a state needs it, and why that is missing.

use serde::Serialize;

use crate::history::Place;
use crate::spans::{TimeSpan, merged};
use crate::store::{Obstacle, ObstacleKind, TrailInterval};
use crate::time::Time;
use crate::time_zone::Tz;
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
    /// The cause and what to do about it, in whole sentences.
    pub remedy: String,
}

impl TrailGap {
    pub fn in_words(&self, zone: Tz) -> String {
        let account = self.account.as_ref().map_or(String::new(), |account| format!(" of account {account}"));
        let region = self.region.as_ref().map_or(String::new(), |region| format!(" in {region}"));
        let (from, to) = (self.from.display(zone), self.to.display(zone));
        let time = if from == to { format!("at {from}") } else { format!("from {from} to {to}") };
        format!("The CloudTrail{account}{region} is missing {time}.")
    }
}

/// The cause of a gap and what to do about it.
pub fn remedy(kind: ObstacleKind, detail: &str) -> String {
    let again = "`tfhist evidence fetch cloudtrail`";
    match kind {
        ObstacleKind::TooOld => {
            "CloudTrail's event history has only 90 days. For older events, add a trail's files with \
             `tfhist evidence add s3://BUCKET/AWSLogs/ACCOUNT/CloudTrail/REGION/`."
                .into()
        }
        ObstacleKind::Denied if !detail.is_empty() => format!("Access was denied: {detail}. Then run {again}."),
        ObstacleKind::Denied => format!("Access was denied. Allow cloudtrail:LookupEvents, and run {again}."),
        ObstacleKind::Budget => {
            format!("The look-up stopped at its budget of {detail}. Run {again} to go on from there.")
        }
        ObstacleKind::OtherAccount => format!(
            "The credentials are for account {detail}. Run {again} with the --profile or --role-arn of the resources' account."
        ),
        ObstacleKind::UnknownAccount => format!(
            "The look-up found nothing, and STS did not say which account the credentials are for ({detail}). Allow access to \
             STS, and run {again}."
        ),
        ObstacleKind::Failed => format!("The look-up failed: {detail}. Run {again} to try again."),
        ObstacleKind::NotFetched => format!("Run {again} to fetch it."),
    }
}

/// The parts of `needed` that `intervals` do not cover in a place. A file that ends close to a gap's end closes that gap.
pub fn gaps(intervals: &[TrailInterval], obstacles: &[Obstacle], place: &Place, needed: TimeSpan) -> Vec<TrailGap> {
    let is_there = |account: &str, region: &str| {
        place.account.as_ref().is_none_or(|own| own == account) && place.region.as_ref().is_none_or(|own| own == region)
    };
    let own: Vec<&TrailInterval> =
        intervals.iter().filter(|interval| is_there(&interval.account, &interval.region)).collect();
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
        .find(|obstacle| obstacle.kind != ObstacleKind::TooOld && is_there(&obstacle.account, &obstacle.region));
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
            gaps.push(TrailGap { account, region, from, to, reason, remedy: remedy(reason, detail) });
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
        let gaps =
            gaps(&TrailInterval::joined(intervals), &[], &place, TimeSpan { from: Time(0), to: Time(10 * DAY + 1) });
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
