//! Reads the ways in which a version can be named, and names one in hints.

use anyhow::Result;

use super::History;
use crate::error::hinted;
use crate::sentence::text;
use crate::store::{Leaving, Position, Version};
use crate::terraform::Address;
use crate::text::{count, some_of};
use crate::time::Time;
use crate::time_zone::Tz;

pub(super) const MIN_ID: usize = 8;
const FORMS: &str = "a version is a serial, `latest`, 8 or more characters of its id, a time such as 14:05 or an age \
                     such as 3d. `latest~2` is two versions before the latest";

impl History<'_> {
    pub fn resolve(&self, name: &str, zone: Tz) -> Result<Position> {
        let steps = |(base, steps): (_, &str)| Some((base, if steps.is_empty() { 1 } else { steps.parse().ok()? }));
        let is_id = || self.versions.has_id(name);
        let Some((base, steps)) = name.rsplit_once('~').and_then(steps).filter(|_| !is_id()) else {
            return self.resolve_base(name, zone);
        };
        let at = self.resolve(base, zone)?;
        at.0.checked_sub(steps)
            .map(Position)
            .ok_or_else(|| self.no_version(format!("{base} has only {} before it", count(at.0, "version"))))
    }

    /// Like `resolve`, for a version whose content is needed. `latest` may fall back, with a warning.
    pub fn resolve_readable(&self, name: &str, zone: Tz) -> Result<(Position, Option<String>)> {
        let at = self.resolve(name, zone)?;
        let version = &self.versions[at];
        let why = version.detail.as_deref().unwrap_or(version.status.as_str());
        let fault = || format!("version {} of {} has no content ({why})", self.short_id(at), self.state.name());
        match self.previous(at) {
            _ if version.is_readable() => Ok((at, self.warning_of_deletion(at).filter(|_| name == "latest"))),
            Some(earlier) if name == "latest" => Ok((
                earlier,
                Some(format!("the latest {}; using {}, the last that has", fault(), self.short_id(earlier))),
            )),
            Some(earlier) => {
                Err(hinted(fault(), format!("the last readable one before it is {}", self.short_id(earlier))))
            }
            None => Err(self.no_version(fault())),
        }
    }

    /// For `latest`, which is the version at `at`.
    fn warning_of_deletion(&self, at: Position) -> Option<String> {
        let (name, newest) = (self.state.name(), Position(self.versions.len() - 1));
        if self.current().is_none() {
            return Some(format!(
                "{name} is gone from its source; using {}, the last version that it had",
                self.short_id(at)
            ));
        }
        let is_rolled_back = at < newest && self.versions.iter().skip(at.next().0).any(Version::is_purged);
        is_rolled_back.then(|| {
            let (deleted, current) = (self.short_id(newest), self.short_id(at));
            format!("version {deleted} of {name} was deleted from its source, so the latest is {current} again")
        })
    }

    fn resolve_base(&self, name: &str, zone: Tz) -> Result<Position> {
        let all = |fits: &dyn Fn(&Version) -> bool| self.positions().filter(|at| fits(&self.versions[*at])).collect();
        let with_whole_id = |id: &str| -> Vec<Position> { all(&|version| version.id == id) };
        let with_id = |id: &str, shortest: usize| -> Vec<Position> {
            let exact = with_whole_id(id);
            if exact.is_empty() && id.len() >= shortest { all(&|version| version.id.starts_with(id)) } else { exact }
        };
        let found: Vec<Position> = if let Some(id) = name.strip_prefix("id:") {
            with_id(id, 1)
        } else if name == "latest" {
            self.current().or(self.positions().next_back()).into_iter().collect()
        } else if let Some(serial) = name.parse().ok().filter(|_| !name.starts_with('+')) {
            let numbered = all(&|version| version.header.serial == Some(serial));
            if numbered.is_empty() { with_id(name, MIN_ID) } else { numbered }
        } else if let Some(time) = Time::parse_argument(name, zone).filter(|_| with_whole_id(name).is_empty()) {
            return self.current_at(time, zone);
        } else {
            with_id(name, MIN_ID)
        };
        let describe = |at: &Position| format!("{} ({})", self.short_id(*at), self.versions[*at].time.display(zone));
        let part = if name.parse::<u64>().is_ok() { "serial" } else { "id" };
        match found[..] {
            [at] => Ok(at),
            [] if Address::parse(name)
                .is_some_and(|address| self.object_at(&address).is_ok_and(|found| found.is_some())) =>
            {
                Err(hinted(
                    format!("{name} is an address, not a version"),
                    text!("use --address, or {trace}", trace = self.command(&["trace", name])),
                ))
            }
            [] => Err(self.no_version(format!("{} has no version {name}", self.state.name()))),
            _ => Err(hinted(
                format!("{} of {} have the {part} {name}", count(found.len(), "version"), self.state.name()),
                format!("give one of {}", some_of(found.iter().map(describe), 10)),
            )),
        }
    }

    fn current_at(&self, time: Time, zone: Tz) -> Result<Position> {
        self.version_at(time).ok_or_else(|| {
            let start = self.versions.first().map_or("nowhere".into(), |first| first.time.display(zone));
            self.no_version(format!("no version is known at {}: the history starts at {start}", time.display(zone)))
        })
    }

    /// The version that was current then.
    pub fn version_at(&self, time: Time) -> Option<Position> {
        // Times are printed to the second, and one that is pasted back must name the version it was printed for.
        let limit = if time == time.whole_seconds() { time + 999 } else { time };
        let was_gone = |version: &Version| {
            version.departure.is_some_and(|gone| gone.manner == Leaving::Withdrawn && gone.noticed <= limit)
        };
        let by_then = |version: &Version| version.time <= limit;
        let in_source = self.versions.iter().rposition(|version| by_then(version) && !was_gone(version));
        in_source.or(self.versions.iter().rposition(by_then)).map(Position)
    }

    fn no_version(&self, cause: String) -> anyhow::Error {
        hinted(cause, text!("{log} lists the versions; {FORMS}", log = self.command(&["log"]), FORMS))
    }

    /// The shortest name that `resolve` reads as this version and no other.
    pub fn short_id(&self, at: Position) -> String {
        let (id, neighbours) = (self.versions[at].id.as_str(), self.versions.ids_beside(at));
        let neighbours = neighbours.iter();
        if neighbours.clone().any(|other| other == id) {
            return self.versions[at].time.to_string();
        }
        let shared = neighbours.map(|other| id.chars().zip(other.chars()).take_while(|(a, b)| a == b).count()).max();
        // A file's name is its id, and is easier to know whole.
        let is_file_name = id.contains(".tfstate") || id.ends_with(".json");
        // A generation and an Azure version id are times, which begin alike and are needed whole by their own tools.
        let is_time =
            id.starts_with("deleted-") || (id.len() >= 16 && id.parse::<u64>().is_ok()) || Time::parse(id).is_some();
        if is_time {
            return id.to_owned();
        }
        let length = if is_file_name { id.len() } else { MIN_ID.max(shared.unwrap_or(0) + 1) };
        let short: String = id.chars().take(length).collect();
        let reads_otherwise = short.parse::<u64>().is_ok()
            || Time::parse_argument(&short, Tz::UTC).is_some()
            || short.starts_with('-')
            || short == "latest";
        if reads_otherwise { format!("id:{short}") } else { short }
    }
}
