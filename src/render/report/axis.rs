//! A time axis. Places are percentages, so that a drawing fits any width while its text keeps its size.
//!
//! If the states were busy at two times far apart, all that happened would be squeezed into two dots. So an axis can have
//! one pause, in which no state has anything to show. It is drawn short, and the rest keeps one scale.

use chrono::{DateTime, NaiveTime};
use serde::Serialize;

use crate::time::{DAY, HOUR, MINUTE, SECOND, Time};
use crate::time_zone::Tz;

/// Percent at each end, so that the first and last marks are whole.
const MARGIN: f64 = 2.0;
/// As many labels as a phone has room for.
const MAX_TICKS: i64 = 6;
/// Percent between the middles of two labels, which lets them fit side by side on a phone.
const MIN_TICK_DISTANCE: f64 = 15.0;
/// A pause is drawn this many times shorter than the rest.
const PAUSE_DIVISOR: i64 = 12;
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
    pub pause: Option<[Time; 2]>,
}

#[derive(Serialize)]
pub struct Tick {
    x: f64,
    label: String,
}

impl Axis {
    pub fn new(from: Time, to: Time) -> Self {
        Self { from, to, pause: None }
    }

    /// One that holds all of these, which are in the order of their beginnings.
    pub fn around(axes: &[Self]) -> Self {
        let Some(first) = axes.first() else { return Self::new(Time::default(), Time::default()) };
        let mut whole = *first;
        let mut longest = [first.to, first.to];
        for axis in axes {
            if axis.from - whole.to > longest[1] - longest[0] {
                longest = [whole.to, axis.from];
            }
            whole.to = whole.to.max(axis.to);
        }
        let idle = longest[1] - longest[0];
        let busy = (whole.to - whole.from) - idle;
        if busy >= SECOND && idle > busy {
            whole.pause = Some(longest);
        }
        whole
    }

    /// In milliseconds, with the pause as short as it is drawn.
    pub fn length(self) -> i64 {
        self.distance_to(self.to)
    }

    fn distance_to(self, time: Time) -> i64 {
        let Some([start, end]) = self.pause.filter(|[start, _]| time > *start) else { return time - self.from };
        let before = start - self.from;
        let drawn_pause = (before + (self.to - end)) / PAUSE_DIVISOR;
        if time < end { before + drawn_pause / 2 } else { before + drawn_pause + (time - end) }
    }

    /// A time beyond either end is at the very edge.
    pub fn place(self, time: Time) -> f64 {
        if time < self.from {
            return 0.0;
        }
        if time > self.to {
            return 100.0;
        }
        let share = if self.to == self.from { 0.5 } else { self.distance_to(time) as f64 / self.length() as f64 };
        ((MARGIN + share * (100.0 - 2.0 * MARGIN)) * 100.0).round() / 100.0
    }

    /// At times that are round on the zone's clocks.
    pub fn ticks(self, zone: Tz) -> Vec<Tick> {
        let length = self.length();
        let mut steps = STEPS.iter().flat_map(|(unit, multiples)| multiples.iter().map(move |times| unit * times));
        let step = steps.find(|step| length / step < MAX_TICKS).unwrap_or(length / MAX_TICKS);
        let stretches = match self.pause {
            Some([start, end]) => vec![[self.from, start], [end, self.to]],
            None => vec![[self.from, self.to]],
        };
        let mut ticks = Vec::<Tick>::new();
        for [from, to] in stretches {
            for (time, label) in (0..=MAX_TICKS).filter_map(|index| round_time(from, step, index, zone)) {
                let x = self.place(time);
                // A label nearer to the edge would be cut off.
                let fits = (6.0..=94.0).contains(&x) && ticks.last().is_none_or(|last| x - last.x >= MIN_TICK_DISTANCE);
                if fits && (from..=to).contains(&time) {
                    ticks.push(Tick { x, label });
                }
            }
        }
        ticks
    }
}

/// The time that is `index` steps after the last round one up to `from`, and its label.
fn round_time(from: Time, step: i64, index: i64, zone: Tz) -> Option<(Time, String)> {
    let clock = zone.clock_at(DateTime::from_timestamp_millis(from.0)?).naive_local().and_utc().timestamp_millis();
    let local = DateTime::from_timestamp_millis((clock.div_euclid(step) + index) * step)?.naive_utc();
    let time = Time(zone.time_of(local)?.timestamp_millis());
    let format = match step {
        _ if step > 56 * DAY => "%b %Y",
        _ if step >= DAY || local.time() == NaiveTime::MIN => "%b %-d",
        _ if step >= MINUTE => "%R",
        _ => "%T",
    };
    Some((time, local.format(format).to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(from: &str, to: &str, zone: Tz) -> Vec<String> {
        let axis = Axis::new(Time::parse(from).unwrap(), Time::parse(to).unwrap());
        axis.ticks(zone).into_iter().map(|tick| tick.label).collect()
    }

    #[test]
    fn ticks_are_round_in_the_readers_zone() {
        assert_eq!(labels("2026-03-02 09:10", "2026-03-02 12:50", Tz::UTC), ["10:00", "11:00", "12:00"]);
        assert_eq!(
            labels("2026-03-02 16:10", "2026-03-02 19:50", Tz::named("Asia/Kolkata").unwrap()),
            ["22:00", "23:00", "Mar 3", "01:00"]
        );
        assert_eq!(
            labels("2026-10-23 12:00", "2026-10-27 12:00", Tz::named("Europe/Paris").unwrap()),
            ["Oct 24", "Oct 25", "Oct 26", "Oct 27"]
        );
    }

    #[test]
    fn a_single_moment_is_in_the_middle() {
        assert_eq!(Axis::new(Time(5), Time(5)).place(Time(5)), 50.0);
    }

    #[test]
    fn a_long_pause_is_drawn_short_and_the_order_stays() {
        let hours = |from: i64, to: i64| Axis::new(Time(from * HOUR), Time(to * HOUR));
        assert_eq!(Axis::around(&[hours(1, 20), hours(2, 3), hours(19, 22)]).pause, None);

        let axis = Axis::around(&[hours(1, 3), hours(2, 4), hours(19, 22)]);
        assert_eq!(axis.pause, Some([Time(4 * HOUR), Time(19 * HOUR)]));
        let places = [1, 4, 10, 19, 22].map(|hour| axis.place(Time(hour * HOUR)).round());
        assert_eq!(places, [2.0, 46.0, 50.0, 54.0, 98.0]);
        let labels: Vec<String> = axis.ticks(Tz::UTC).into_iter().map(|tick| tick.label).collect();
        assert_eq!(labels, ["02:00", "04:00", "20:00"]);
    }
}
