//! The time that a line's prefix or envelope states.

use std::sync::LazyLock;

use regex::Regex;

use crate::time::Time;

#[derive(Clone, Copy)]
pub struct Stamp {
    pub time: Time,
    /// If not, it was read as UTC, and may be local time.
    pub names_zone: bool,
}

impl Stamp {
    pub fn exact(time: Time) -> Self {
        Self { time, names_zone: true }
    }
}

/// The first date with a time of day. Terragrunt puts the zone's name between the two.
pub fn time_in(text: &str) -> Option<Stamp> {
    static STAMP: LazyLock<Regex> = LazyLock::new(|| {
        let date = "(?<date>[0-9]{4}[-/][0-9]{2}[-/][0-9]{2})";
        let clock = "(?<clock>[0-9:]{8}(?:[.,][0-9]+)?)";
        let zone = "(?<zone>Z|UTC|GMT|[+-][0-9]{2}:?[0-9]{2})";
        Regex::new(&format!("{date}(?<between>T| |UTC){clock}(?: ?{zone})?")).expect("a valid pattern")
    });
    let found = STAMP.captures(text)?;
    let zone = found.name("zone").map(|zone| zone.as_str());
    let offset = zone.filter(|zone| zone.starts_with(['+', '-'])).unwrap_or("Z");
    let time =
        Time::parse(&format!("{}T{}{offset}", found["date"].replace('/', "-"), found["clock"].replace(',', ".")))?;
    Some(Stamp { time, names_zone: zone.is_some() || &found["between"] == "UTC" })
}
