//! The IANA time zones, which are built in so that every machine reads a time alike.
//!
//! The data is `tzdb`'s. That of `chrono-tz` holds a pointer for each transition, and the loader's work on those made every
//! command a millisecond slower.

use std::fmt;

use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, TimeDelta, Utc};
use tz::TimeZoneRef;

#[derive(Clone, Copy)]
pub struct Tz {
    name: &'static str,
    rules: TimeZoneRef<'static>,
}

impl Tz {
    pub const UTC: Self = Self { name: "UTC", rules: TimeZoneRef::utc() };

    /// Case does not matter.
    pub fn named(name: &str) -> Option<Self> {
        if name == Self::UTC.name {
            return Some(Self::UTC);
        }
        let name = tzdb::TZ_NAMES.iter().find(|known| known.eq_ignore_ascii_case(name))?;
        Some(Self { name, rules: tzdb::tz_by_name(name)? })
    }

    pub fn is_utc(self) -> bool {
        self.name == Self::UTC.name
    }

    fn offset_at(self, time: DateTime<Utc>) -> FixedOffset {
        let seconds = self.rules.find_local_time_type(time.timestamp()).map_or(0, |local| local.ut_offset());
        FixedOffset::east_opt(seconds).unwrap_or(Utc.fix())
    }

    /// What the clocks of this zone show at that time.
    pub fn clock_at(self, time: DateTime<Utc>) -> DateTime<FixedOffset> {
        time.with_timezone(&self.offset_at(time))
    }

    /// The first time at which they show `clock`. There is none in the hour that the start of summer time skips.
    pub fn time_of(self, clock: NaiveDateTime) -> Option<DateTime<Utc>> {
        let mut times = Vec::new();
        for days in [-1, 1] {
            let offset = self.offset_at(clock.and_utc().checked_add_signed(TimeDelta::days(days))?);
            let time = clock.checked_sub_offset(offset)?.and_utc();
            if self.offset_at(time) == offset {
                times.push(time);
            }
        }
        times.into_iter().min()
    }
}

impl fmt::Display for Tz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_time_is_the_first_of_two_in_autumn_and_none_in_spring() {
        let paris = Tz::named("europe/paris").unwrap();
        let time_of = |clock: &str| paris.time_of(clock.parse().unwrap()).map(|time| time.to_rfc3339());
        assert_eq!(time_of("2026-10-25T02:30:00").unwrap(), "2026-10-25T00:30:00+00:00");
        assert_eq!(time_of("2026-10-25T03:30:00").unwrap(), "2026-10-25T02:30:00+00:00");
        assert_eq!(time_of("2026-03-29T02:30:00"), None);
        assert_eq!(time_of("2050-07-01T12:00:00").unwrap(), "2050-07-01T10:00:00+00:00");
        assert_eq!(paris.to_string(), "Europe/Paris");
    }
}
