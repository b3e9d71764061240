//! Instants, spans and the spellings people and tools give them.

use std::fmt;
use std::ops::{Add, Sub};
use std::sync::LazyLock;

use chrono::{DateTime, NaiveDate, NaiveDateTime, SecondsFormat, TimeZone, Utc};
use chrono_tz::Tz;
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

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
        parse_age(text).map(|age| Self::now() - age).or_else(|| Self::parse_in(text, zone))
    }

    fn parse_in(text: &str, zone: Tz) -> Option<Self> {
        let text = text.trim();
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
        Some(Self(zone.from_local_datetime(&local).earliest()?.timestamp_millis()))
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
        let format = if zone == Tz::UTC { "%F %TZ" } else { "%F %T%:z" };
        self.utc().with_timezone(&zone).format(format).to_string()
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
    pub fn contains(&self, time: Time) -> bool {
        self.overlaps(Some(time), Some(time))
    }

    pub fn overlaps(&self, from: Option<Time>, to: Option<Time>) -> bool {
        self.since.zip(to).is_none_or(|(since, to)| to >= since)
            && self.until.zip(from).is_none_or(|(until, from)| from < until)
    }
}

/// When something happened, as closely as it is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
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
        assert_eq!(Time::parse(&expected.display(Tz::Asia__Kolkata)), Some(expected));
        assert_eq!(Time::parse_argument("2026-03-02 15:00", Tz::Europe__Paris), Some(expected));
        assert_eq!(Time::parse("02/03/2026"), None);
    }

    #[test]
    fn finds_a_timestamp_in_a_file_name() {
        let found = |name| Time::in_file_name(name).map(|time| time.to_string());
        assert_eq!(found("006-20260302T140001Z-apply.log").unwrap(), "2026-03-02T14:00:01Z");
        assert_eq!(found("terraform-v2026-03-02-140001-250.tfstate").unwrap(), "2026-03-02T14:00:01.250Z");
        assert_eq!(found("job-920260302140001.log"), None);
    }
}
