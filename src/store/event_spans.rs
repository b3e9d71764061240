//! Which accounts, regions and times the stored CloudTrail events are of.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use foldhash::HashSet;
use rusqlite::params;
use serde::Serialize;

use super::cache::PackSpan;
use super::derivations::Derived;
use super::{Lookup, Store};
use crate::evidence::{Agent, Event};
use crate::spans::TimeSpan;
use crate::time::{Period, Time, Window};
use crate::tolerances::{ROUNDING, TRAIL_SILENCE};

/// A time for which there is CloudTrail of one account and region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TrailInterval {
    pub account: String,
    pub region: String,
    pub from: Time,
    pub to: Time,
    pub events: usize,
    /// Whether CloudTrail was asked for just this time. A file's span is only that of its events.
    pub looked_up: bool,
}

impl TrailInterval {
    /// Joins the intervals of one account and region that follow on from each other. Between files there can be silence.
    pub fn joined(mut intervals: Vec<Self>) -> Vec<Self> {
        intervals.sort_by(|a, b| {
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
        self.run("DELETE FROM event_spans", [])?;
        for pack in self.packs()? {
            self.add_event_spans(pack, self.all_events_in(pack)?.iter())?;
        }
        Ok(())
    }

    pub fn event_spans_agree(&self) -> Result<bool> {
        Ok(self.stored_spans()? == self.spans_from_packs()?)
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

    /// A database that no command has written to since format 1 has no spans, so a reader works them out, once.
    fn spans(&self) -> Result<Cow<'_, [PackSpan]>> {
        if self.is_current(Derived::EventSpans)? {
            return Ok(Cow::Owned(self.stored_spans()?));
        }
        if let Some(spans) = self.unstored_spans.get() {
            return Ok(Cow::Borrowed(spans));
        }
        let spans = self.spans_from_packs()?;
        Ok(Cow::Borrowed(self.unstored_spans.get_or_init(|| spans)))
    }

    /// A file covers each account and region that is in it from its first event to its last, wherever those happened.
    pub fn trail_intervals(&self) -> Result<Vec<TrailInterval>> {
        let sql =
            "SELECT p.id, f.id, f.first_event, f.last_event FROM event_packs p JOIN evidence_files f ON f.id = p.file";
        let (mut looked_up, mut fetched_files) = (Vec::new(), BTreeSet::new());
        for file in self.lookup_files()? {
            let Some(Lookup { account, region, covered, .. }) = file.lookup else { continue };
            fetched_files.insert(file.row);
            let mut events = file.trail.map_or(0, |trail| trail.events);
            for TimeSpan { from, to } in covered {
                let (account, region, events) = (account.clone(), region.clone(), std::mem::take(&mut events));
                looked_up.push(TrailInterval { account, region, from, to, events, looked_up: true });
            }
        }
        let mut file_of_pack = BTreeMap::<i64, (i64, Time, Time)>::new();
        self.each(sql, [], |row| {
            file_of_pack.insert(row.get(0)?, (row.get(1)?, row.get(2)?, row.get(3)?));
            Ok(())
        })?;
        let spans = self.spans()?;
        let mut intervals = BTreeMap::<(i64, &str, &str), TrailInterval>::new();
        for span in spans.iter() {
            let Some(&(file, from, to)) =
                file_of_pack.get(&span.pack).filter(|(file, ..)| !fetched_files.contains(file))
            else {
                continue;
            };
            let interval = intervals.entry((file, &span.account, &span.region)).or_insert_with(|| TrailInterval {
                account: span.account.clone(),
                region: span.region.clone(),
                from,
                to,
                events: 0,
                looked_up: false,
            });
            interval.events += span.events;
        }
        Ok(intervals.into_values().chain(looked_up).collect())
    }

    /// The times for which no write can be missing: what files span, and what was looked up once no event could still arrive.
    /// Each ends just before its `to`.
    pub fn complete_trail(&self) -> Result<Vec<TrailInterval>> {
        let mut files = self.trail_intervals()?;
        files.retain(|interval| !interval.looked_up);
        let mut complete = TrailInterval::joined(files);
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
        Ok(self.has_events()? && self.spans()?.iter().any(|span| period.overlaps(Some(span.first), Some(span.last))))
    }

    /// The calls that Terraform made within any of `windows`, oldest first. One that was added in two files comes once.
    pub fn terraform_events_during(&self, windows: &[Window]) -> Result<Vec<Event>> {
        let mut packs = BTreeSet::new();
        for span in self.spans()?.iter() {
            if windows.iter().any(|window| window.overlaps(span.first, span.last)) {
                packs.insert(span.pack);
            }
        }
        let mut events = Vec::new();
        for pack in packs {
            for event in self.all_events_in(pack)? {
                if event.agent == Agent::Terraform && windows.iter().any(|window| window.contains(event.time)) {
                    events.push(event);
                }
            }
        }
        Event::sort_and_dedup(&mut events);
        Ok(events)
    }
}
