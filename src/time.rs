//! Instants, spans and the spellings people and tools give them.

use std::fmt;
use std::ops::{Add, Sub};
use std::sync::LazyLock;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta, Utc};
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::time_zone::Tz;

pub const SECOND: i64 = 1000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Self {
        Self(Utc::now().timestamp_millis())
    }

    /// A time as a tool wrote it. One that names no zone is UTC.
    pub fn parse(text: &str) -> Option<Self> {
        Self::parse_in(text, Tz::UTC)
    }

    /// A time as a person typed it, or an age such as `90m`.
    pub fn parse_argument(text: &str, zone: Tz) -> Option<Self> {
        Self::parse_relative(text, zone, Self::now()).or_else(|| Self::parse_in(text, zone))
    }

    /// The same for the end of a span. At 14:10, the span from 14:00 to 14:30 does not end yesterday.
    pub fn parse_end(text: &str, zone: Tz, start: Option<Self>) -> Option<Self> {
        let time = Self::parse_argument(text, zone)?;
        if start.is_some_and(|start| time <= start) && parse_clock(text.trim()).is_some() {
            return Self::parse_argument(&format!("today {text}"), zone);
        }
        Some(time)
    }

    /// `now`, `90m`, `2 hours ago`, `today`, `yesterday 14:05`, or `14:05` for the last time that the clock showed it.
    fn parse_relative(text: &str, zone: Tz, now: Self) -> Option<Self> {
        if let Some(age) = parse_age(text) {
            return Some(now - age);
        }
        let today = zone.clock_at(now.utc()).date_naive();
        let on = |day: NaiveDate, clock: NaiveTime| {
            // Where summer time begins, one hour is missing from the day.
            let local = day.and_time(clock);
            let found = [local, local + TimeDelta::hours(1)].map(|local| zone.time_of(local));
            Some(Self(found.into_iter().flatten().next()?.timestamp_millis()))
        };
        let text = text.to_lowercase();
        match text.split_whitespace().collect::<Vec<_>>()[..] {
            ["now"] => Some(now),
            ["today"] => on(today, NaiveTime::MIN),
            ["yesterday"] => on(today.pred_opt()?, NaiveTime::MIN),
            ["today", clock] => on(today, parse_clock(clock)?),
            ["yesterday", clock] => on(today.pred_opt()?, parse_clock(clock)?),
            [age, "ago"] => Some(now - parse_age(age)?),
            [number, unit, "ago"] => Some(now - parse_age_in_words(number, unit)?),
            [clock] => {
                let clock = parse_clock(clock)?;
                on(today, clock).filter(|time| *time <= now).or_else(|| on(today.pred_opt()?, clock))
            }
            _ => None,
        }
    }

    fn parse_in(text: &str, zone: Tz) -> Option<Self> {
        let text = text.trim();
        // Each printed version id is checked for being a time, and trying all the formats is slow.
        if !text.contains(['-', ':', 'T']) {
            return None;
        }
        if let Ok(time) = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text)) {
            return Some(Self(time.timestamp_millis()));
        }
        // Terraform prints a lock's time as Go does: `2026-03-02 14:00:00.5 +0000 UTC`.
        let with_offset = ["%F %T%.f %z %Z", "%F %T%.f %#z", "%FT%T%.f%#z", "%F %R%#z", "%FT%R%#z", "%Y%m%dT%H%M%S%#z"];
        if let Some(time) = with_offset.iter().find_map(|format| DateTime::parse_from_str(text, format).ok()) {
            return Some(Self(time.timestamp_millis()));
        }
        let (text, zone) = text.strip_suffix(" UTC").map_or((text, zone), |text| (text, Tz::UTC));
        let local = ["%F %T%.f", "%FT%T%.f", "%F %R", "%FT%R", "%Y/%m/%d %T%.f"]
            .iter()
            .find_map(|format| NaiveDateTime::parse_from_str(text, format).ok())
            .or_else(|| NaiveDate::parse_from_str(text, "%F").ok()?.and_hms_opt(0, 0, 0))?;
        Some(Self(zone.time_of(local)?.timestamp_millis()))
    }

    /// The UTC timestamp inside a file name, such as `20260302T140000Z` or `2026-03-02-140000-123`.
    pub fn in_file_name(name: &str) -> Option<Self> {
        static STAMP: LazyLock<Regex> = LazyLock::new(|| {
            let stamp = r"(?:^|[^0-9])(20\d\d)[-_]?(\d\d)[-_]?(\d\d)[T_ -]?(\d\d)[-_:.]?(\d\d)(?:[-_:.]?(\d\d)(?:[-.](\d{3}))?)?(?:[^0-9]|$)";
            Regex::new(&stamp.replace(r"\d", "[0-9]")).expect("a valid pattern")
        });
        let found = STAMP.captures(name)?;
        let part = |index| found.get(index).and_then(|digits| digits.as_str().parse::<u32>().ok()).unwrap_or(0);
        let date = NaiveDate::from_ymd_opt(part(1) as i32, part(2), part(3))?;
        Some(Self(date.and_hms_milli_opt(part(4), part(5), part(6), part(7))?.and_utc().timestamp_millis()))
    }

    pub fn whole_seconds(self) -> Self {
        Self(self.0 - self.0.rem_euclid(SECOND))
    }

    fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    /// For people, to the second. `parse` reads it back.
    pub fn display(self, zone: Tz) -> String {
        let clock = zone.clock_at(self.utc());
        let mut text = clock.to_rfc3339_opts(SecondsFormat::Secs, zone.is_utc());
        if let Some(place) = text.find('T') {
            text.replace_range(place..=place, " ");
        }
        text
    }

    pub fn date(self, zone: Tz) -> String {
        zone.clock_at(self.utc()).format("%F").to_string()
    }

    pub fn clock(self, zone: Tz) -> String {
        zone.clock_at(self.utc()).format("%T").to_string()
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(time: std::time::SystemTime) -> Self {
        Self(DateTime::<Utc>::from(time).timestamp_millis())
    }
}

/// RFC 3339 in UTC.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.utc().to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("not a time"))
    }
}

impl Add<i64> for Time {
    type Output = Self;

    fn add(self, milliseconds: i64) -> Self {
        Self(self.0.saturating_add(milliseconds))
    }
}

impl Sub<i64> for Time {
    type Output = Self;

    fn sub(self, milliseconds: i64) -> Self {
        Self(self.0.saturating_sub(milliseconds))
    }
}

impl Sub for Time {
    type Output = i64;

    fn sub(self, earlier: Self) -> i64 {
        self.0.saturating_sub(earlier.0)
    }
}

/// From `since` (inclusive) to `until` (exclusive); either end may be open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Period {
    pub since: Option<Time>,
    pub until: Option<Time>,
}

impl Period {
    /// With the first and the last time there is for its open ends.
    pub fn bounds(self) -> (Time, Time) {
        (self.since.unwrap_or(Time(i64::MIN)), self.until.unwrap_or(Time(i64::MAX)))
    }

    pub fn contains(&self, time: Time) -> bool {
        self.overlaps(Some(time), Some(time))
    }

    pub fn overlaps(&self, from: Option<Time>, to: Option<Time>) -> bool {
        self.since.zip(to).is_none_or(|(since, to)| to >= since)
            && self.until.zip(from).is_none_or(|(until, from)| from < until)
    }
}

/// When something happened, as closely as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub earliest: Option<Time>,
    pub latest: Option<Time>,
}

impl Window {
    pub fn at(time: Time) -> Self {
        Self::between(time, time)
    }

    pub fn between(earliest: Time, latest: Time) -> Self {
        Self { earliest: Some(earliest.min(latest)), latest: Some(latest) }
    }

    /// `time` may have lost its fraction of a second.
    pub fn contains(self, time: Time) -> bool {
        self.earliest.is_none_or(|earliest| earliest.whole_seconds() <= time)
            && self.latest.is_none_or(|latest| time <= latest)
    }

    pub fn overlaps(self, first: Time, last: Time) -> bool {
        self.earliest.is_none_or(|earliest| earliest.whole_seconds() <= last)
            && self.latest.is_none_or(|latest| first <= latest)
    }

    /// The narrowest window that holds both.
    pub fn around(self, other: Self) -> Self {
        Self {
            earliest: self.earliest.min(other.earliest),
            latest: self.latest.zip(other.latest).map(|(a, b)| a.max(b)),
        }
    }
}

/// `90s`, `90m`, `12h`, `3d` or `2w`, in milliseconds.
pub fn parse_age(text: &str) -> Option<i64> {
    let units = [('s', SECOND), ('m', MINUTE), ('h', HOUR), ('d', DAY), ('w', 7 * DAY)];
    let (digits, unit) = units.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(*suffix)?, unit)))?;
    // Seven digits and a `d` are the start of a version id.
    digits.parse::<u32>().ok().filter(|_| digits.len() < 7).map(|number| i64::from(number) * unit)
}

fn parse_age_in_words(number: &str, unit: &str) -> Option<i64> {
    let number: u32 = if matches!(number, "a" | "an") { 1 } else { number.parse().ok()? };
    let unit = match unit.strip_suffix('s').unwrap_or(unit) {
        "second" | "sec" => SECOND,
        "minute" | "min" => MINUTE,
        "hour" | "h" => HOUR,
        "day" | "d" => DAY,
        "week" => 7 * DAY,
        _ => return None,
    };
    Some(i64::from(number) * unit)
}

fn parse_clock(text: &str) -> Option<NaiveTime> {
    if !text.contains(':') {
        return None;
    }
    NaiveTime::parse_from_str(text, "%T").or_else(|_| NaiveTime::parse_from_str(text, "%R")).ok()
}

/// A length of time in its two largest units.
pub fn describe_duration(milliseconds: i64) -> String {
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s")];
    let Some(largest) = units.iter().position(|(size, _)| milliseconds >= *size) else {
        return "under a second".into();
    };
    let (size, name) = units[largest];
    match units.get(largest + 1).map(|(smaller, name)| (milliseconds % size / smaller, name)) {
        Some((rest, smaller_name)) if rest > 0 => format!("{} {name} {rest} {smaller_name}", milliseconds / size),
        _ => format!("{} {name}", milliseconds / size),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_as_tools_print_them() {
        let expected = Time::parse("2026-03-02T14:00:00Z").unwrap();
        for text in [
            "2026-03-02 14:00",
            "2026-03-02 14:00:00Z",
            "2026-03-02 14:00Z",
            "2026-03-02T14:00:00+00:00",
            "2026-03-02T14:00:00.000Z",
            "2026-03-02 15:00:00+01:00",
            "2026-03-02 14:00:00.000000000 +0000 UTC",
            "2026-03-02 15:00:00 +0100 CET",
            "2026-03-02 14:00:00 UTC",
            "Mon, 02 Mar 2026 14:00:00 GMT",
            "20260302T140000Z",
        ] {
            assert_eq!(Time::parse(text), Some(expected), "{text}");
        }
        assert_eq!(Time::parse(&expected.display(Tz::named("Asia/Kolkata").unwrap())), Some(expected));
        assert_eq!(Time::parse_argument("2026-03-02 15:00", Tz::named("Europe/Paris").unwrap()), Some(expected));
        assert_eq!(Time::parse("02/03/2026"), None);
    }

    #[test]
    fn reads_times_as_people_say_them() {
        let now = Time::parse("2026-03-02T14:10:00Z").unwrap();
        let read = |text, zone| Time::parse_relative(text, zone, now).map(|time| time.to_string());
        for (text, expected) in [
            ("14:05", "2026-03-02T14:05:00Z"),
            ("9:05:30", "2026-03-02T09:05:30Z"),
            ("23:50", "2026-03-01T23:50:00Z"),
            ("Today", "2026-03-02T00:00:00Z"),
            ("yesterday 14:05", "2026-03-01T14:05:00Z"),
            ("1 hour ago", "2026-03-02T13:10:00Z"),
            ("an hour ago", "2026-03-02T13:10:00Z"),
            ("90m ago", "2026-03-02T12:40:00Z"),
            ("2 days ago", "2026-02-28T14:10:00Z"),
        ] {
            assert_eq!(read(text, Tz::UTC).unwrap(), expected, "{text}");
        }
        assert_eq!(read("today", Tz::named("Pacific/Auckland").unwrap()).unwrap(), "2026-03-02T11:00:00Z");
        for text in ["25:00", "14", "1 month ago", "tomorrow"] {
            assert_eq!(read(text, Tz::UTC), None, "{text}");
        }
    }

    #[test]
    fn finds_a_timestamp_in_a_file_name() {
        let found = |name| Time::in_file_name(name).map(|time| time.to_string());
        assert_eq!(found("006-20260302T140001Z-apply.log").unwrap(), "2026-03-02T14:00:01Z");
        assert_eq!(found("terraform-v2026-03-02-140001-250.tfstate").unwrap(), "2026-03-02T14:00:01.250Z");
        assert_eq!(found("job-920260302140001.log"), None);
    }
}
