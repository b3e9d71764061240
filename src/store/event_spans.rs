//! Which accounts, regions and times the stored CloudTrail events are of.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use foldhash::HashSet;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::damage::Damage;
use super::{Lookup, Store, TrailSpan};
use crate::evidence::{Agent, Event};
use crate::sorting::Sorting;
use crate::spans::TimeSpan;
use crate::time::{Period, Time, Window};
use crate::tolerances::{ROUNDING, TRAIL_SILENCE};

/// A time for which there is CloudTrail of one account and region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TrailInterval {
    pub account: String,
    pub region: String,
    pub from: Time,
    pub to: Time,
    pub events: usize,
    /// Whether CloudTrail was asked for just this time. A file's span is only that of its events.
    pub looked_up: bool,
}

const TRAIL_SUMMARY: &str = "trail_summary";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct TrailSummary {
    pub events: usize,
    pub first: Option<Time>,
    pub last: Option<Time>,
    pub intervals: Vec<TrailInterval>,
    /// The times for which no write can be missing: what files span, and what was looked up once no event could still arrive.
    /// Each ends just before its `to`.
    pub complete: Vec<TrailInterval>,
}

/// The events of one account and region in one pack.
#[derive(Clone, PartialEq)]
struct PackSpan {
    pack: i64,
    account: String,
    region: String,
    events: usize,
    first: Time,
    last: Time,
}

impl TrailInterval {
    /// Joins the intervals of one account and region that follow on from each other. Between files there can be silence.
    pub fn joined(mut intervals: Vec<Self>) -> Vec<Self> {
        intervals.order_by(|a, b| {
            (&a.account, &a.region, a.looked_up, a.from).cmp(&(&b.account, &b.region, b.looked_up, b.from))
        });
        let mut joined = Vec::<Self>::new();
        for next in intervals {
            let silence = if next.looked_up { 0 } else { TRAIL_SILENCE };
            let follows = |last: &&mut Self| {
                (&last.account, &last.region, last.looked_up) == (&next.account, &next.region, next.looked_up)
                    && next.from - last.to <= silence
            };
            match joined.last_mut().filter(follows) {
                Some(last) => {
                    last.to = last.to.max(next.to);
                    last.events += next.events;
                }
                None => joined.push(next),
            }
        }
        joined
    }
}

fn spans_of<'a>(pack: i64, events: impl Iterator<Item = &'a Event>) -> Vec<PackSpan> {
    let mut by_place = BTreeMap::<(&str, &str), PackSpan>::new();
    for event in events {
        let span = by_place.entry((&event.account, &event.region)).or_insert_with(|| PackSpan {
            pack,
            account: event.account.clone(),
            region: event.region.clone(),
            events: 0,
            first: event.time,
            last: event.time,
        });
        span.events += 1;
        span.first = span.first.min(event.time);
        span.last = span.last.max(event.time);
    }
    by_place.into_values().collect()
}

impl Store {
    pub(super) fn add_event_spans<'a>(&self, pack: i64, events: impl Iterator<Item = &'a Event>) -> Result<()> {
        for span in spans_of(pack, events) {
            self.run(
                "INSERT OR REPLACE INTO event_spans VALUES (?, ?, ?, ?, ?, ?)",
                params![span.pack, span.account, span.region, span.events, span.first, span.last],
            )?;
        }
        Ok(())
    }

    pub fn rebuild_event_spans(&self) -> Result<()> {
        self.drop_trail_summary()?;
        self.run("DELETE FROM event_spans", [])?;
        for pack in self.packs()? {
            self.add_event_spans(pack, self.all_events_in(pack)?.iter())?;
        }
        Ok(())
    }

    pub fn event_spans_agree(&self) -> Result<bool> {
        Ok(self.stored_spans()? == self.spans_from_packs()? && self.trail_summary()? == self.fresh_trail_summary()?)
    }

    fn stored_spans(&self) -> Result<Vec<PackSpan>> {
        let sql = "SELECT pack, account, region, events, first_event, last_event FROM event_spans ORDER BY 1, 2, 3";
        self.all(sql, [], |row| {
            Ok(PackSpan {
                pack: row.get(0)?,
                account: row.get(1)?,
                region: row.get(2)?,
                events: row.get(3)?,
                first: row.get(4)?,
                last: row.get(5)?,
            })
        })
    }

    fn spans_from_packs(&self) -> Result<Vec<PackSpan>> {
        let mut spans = Vec::new();
        for pack in self.packs()? {
            spans.extend(spans_of(pack, self.all_events_in(pack)?.iter()));
        }
        Ok(spans)
    }

    /// A file covers each account and region that is in it from its first event to its last, wherever those happened.
    fn trail_intervals(&self) -> Result<Vec<TrailInterval>> {
        let sql = "SELECT s.account, s.region, f.first_event, f.last_event, sum(s.events)
                   FROM evidence_files f CROSS JOIN event_packs p ON p.file = f.id CROSS JOIN event_spans s ON s.pack = p.id
                   WHERE f.events IS NOT NULL AND f.lookup IS NULL GROUP BY f.id, s.account, s.region";
        let mut intervals = self.all(sql, [], |row| {
            let (account, region, from, to) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?);
            Ok(TrailInterval { account, region, from, to, events: row.get(4)?, looked_up: false })
        })?;
        for file in self.lookup_files()? {
            let Some(Lookup { account, region, covered, .. }) = file.lookup else { continue };
            let mut events = file.trail.map_or(0, |trail| trail.events);
            for TimeSpan { from, to } in covered {
                let (account, region, events) = (account.clone(), region.clone(), std::mem::take(&mut events));
                intervals.push(TrailInterval { account, region, from, to, events, looked_up: true });
            }
        }
        Ok(intervals)
    }

    /// All of CloudTrail in brief. It is kept until a file of calls changes.
    pub fn trail_summary(&self) -> Result<TrailSummary> {
        match self.setting(TRAIL_SUMMARY)? {
            Some(json) => serde_json::from_slice(&json).context(Damage("the summary of CloudTrail")),
            None => self.fresh_trail_summary(),
        }
    }

    fn fresh_trail_summary(&self) -> Result<TrailSummary> {
        let TrailSpan { events, first, last, .. } = self.trail_span()?;
        let intervals = TrailInterval::joined(self.trail_intervals()?);
        Ok(TrailSummary { events, first, last, complete: self.complete_trail(&intervals)?, intervals })
    }

    pub fn save_trail_summary(&self) -> Result<()> {
        if self.setting(TRAIL_SUMMARY)?.is_none() {
            self.set_setting(TRAIL_SUMMARY, &serde_json::to_vec(&self.fresh_trail_summary()?)?)?;
        }
        Ok(())
    }

    pub(super) fn drop_trail_summary(&self) -> Result<()> {
        self.run("DELETE FROM settings WHERE name = ?", [TRAIL_SUMMARY]).map(drop)
    }

    fn complete_trail(&self, intervals: &[TrailInterval]) -> Result<Vec<TrailInterval>> {
        let mut complete = Vec::from_iter(intervals.iter().filter(|interval| !interval.looked_up).cloned());
        complete.iter_mut().for_each(|interval| interval.to = interval.to + ROUNDING);
        for Lookup { account, region, settled, .. } in self.lookup_files()?.into_iter().filter_map(|file| file.lookup) {
            for TimeSpan { from, to } in settled {
                let (account, region) = (account.clone(), region.clone());
                complete.push(TrailInterval { account, region, from, to, events: 0, looked_up: true });
            }
        }
        Ok(complete)
    }

    /// The ids of the events that were fetched for a time, and of some around it. Those in files do not count, since a file
    /// can be removed.
    pub fn event_ids_during(&self, span: TimeSpan) -> Result<HashSet<String>> {
        let sql = "SELECT DISTINCT s.pack FROM event_spans s JOIN event_packs p ON p.id = s.pack
                   JOIN evidence_files f ON f.id = p.file WHERE f.lookup IS NOT NULL AND s.last_event >= ? AND s.first_event < ?";
        let mut ids = HashSet::default();
        for pack in self.column::<i64>(sql, [span.from, span.to])? {
            ids.extend(self.all_events_in(pack)?.into_iter().map(|event| event.id));
        }
        Ok(ids)
    }

    pub fn has_events_in(&self, period: Period) -> Result<bool> {
        let sql = "SELECT 1 FROM event_spans WHERE last_event >= ? AND first_event < ?";
        Ok(self.scalar::<i64>(sql, period.bounds())?.is_some())
    }

    /// The calls that Terraform made within any of `windows`, oldest first. One that was added in two files comes once.
    pub fn terraform_events_during(&self, windows: &[Window]) -> Result<Vec<Event>> {
        let from = windows.iter().map(|window| window.earliest.map_or(Time(i64::MIN), Time::whole_seconds)).min();
        let mut packs = BTreeSet::new();
        self.each("SELECT pack, first_event, last_event FROM event_spans WHERE last_event >= ?", [from], |row| {
            let (first, last) = (row.get(1)?, row.get(2)?);
            if windows.iter().any(|window| window.overlaps(first, last)) {
                packs.insert(row.get::<_, i64>(0)?);
            }
            Ok(())
        })?;
        let is_wanted =
            |event: &Event| event.agent == Agent::Terraform && windows.iter().any(|window| window.contains(event.time));
        let mut events = Vec::new();
        for pack in packs {
            events.extend(self.all_events_in(pack)?.into_iter().filter(is_wanted));
        }
        Event::sort_and_dedup(&mut events);
        Ok(events)
    }
}
