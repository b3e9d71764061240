//! A time axis. Places are percentages, so that a drawing fits any width while its text keeps its size.

use chrono::{DateTime, NaiveTime, TimeZone};
use chrono_tz::Tz;
use serde::Serialize;

use crate::time::{DAY, HOUR, MINUTE, SECOND, Time};

/// Percent at each end, so that the first and last marks are whole.
const MARGIN: f64 = 2.0;
/// As many labels as a phone has room for.
const MAX_TICKS: i64 = 6;
const STEPS: [(i64, &[i64]); 4] = [
    (SECOND, &[1, 2, 5, 10, 15, 30]),
    (MINUTE, &[1, 2, 5, 10, 15, 30]),
    (HOUR, &[1, 2, 3, 6, 12]),
    (DAY, &[1, 2, 4, 7, 14, 28, 56, 91, 182, 364]),
];

#[derive(Clone, Copy, Serialize)]
pub struct Axis {
    pub from: Time,
    pub to: Time,
}

#[derive(Serialize)]
pub struct Tick {
    x: f64,
    label: String,
}

impl Axis {
    /// A time beyond either end is at the very edge.
    pub fn place(self, time: Time) -> f64 {
        let share = if self.to == self.from { 0.5 } else { (time - self.from) as f64 / (self.to - self.from) as f64 };
        match time {
            _ if time < self.from => 0.0,
            _ if time > self.to => 100.0,
            _ => ((MARGIN + share * (100.0 - 2.0 * MARGIN)) * 100.0).round() / 100.0,
        }
    }

    /// At times that are round on the zone's clocks.
    pub fn ticks(self, zone: Tz) -> Vec<Tick> {
        let span = self.to - self.from;
        let mut steps = STEPS.iter().flat_map(|(unit, multiples)| multiples.iter().map(move |times| unit * times));
        let step = steps.find(|step| span / step < MAX_TICKS).unwrap_or(span / MAX_TICKS);
        let Some(from) = DateTime::from_timestamp_millis(self.from.0) else { return Vec::new() };
        let clock = from.with_timezone(&zone).naive_local().and_utc().timestamp_millis();
        let tick = |index: i64| {
            let local = DateTime::from_timestamp_millis((clock.div_euclid(step) + index) * step)?.naive_utc();
            let x = self.place(Time(zone.from_local_datetime(&local).earliest()?.timestamp_millis()));
            let format = match step {
                _ if step > 56 * DAY => "%b %Y",
                _ if step >= DAY || local.time() == NaiveTime::MIN => "%b %-d",
                _ if step >= MINUTE => "%R",
                _ => "%T",
            };
            // A label nearer to the edge would be cut off.
            (6.0..=94.0).contains(&x).then(|| Tick { x, label: local.format(format).to_string() })
        };
        (0..=MAX_TICKS).filter_map(tick).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(from: &str, to: &str, zone: Tz) -> Vec<String> {
        let axis = Axis { from: Time::parse(from).unwrap(), to: Time::parse(to).unwrap() };
        axis.ticks(zone).into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn ticks_are_round_in_the_readers_zone() {
        assert_eq!(labels("2026-03-02 09:10", "2026-03-02 12:50", Tz::UTC), ["10:00", "11:00", "12:00"]);
        assert_eq!(
            labels("2026-03-02 16:10", "2026-03-02 19:50", Tz::Asia__Kolkata),
            ["22:00", "23:00", "Mar 3", "01:00"]
        );
        assert_eq!(
            labels("2026-10-23 12:00", "2026-10-27 12:00", Tz::Europe__Paris),
            ["Oct 24", "Oct 25", "Oct 26", "Oct 27"]
        );
    }

    #[test]
    fn a_single_moment_is_in_the_middle() {
        assert_eq!(Axis { from: Time(5), to: Time(5) }.place(Time(5)), 50.0);
    }
}
