//! Stores fetched events, together with the times for which they are complete.

use std::collections::BTreeMap;

use anyhow::Result;
use sha2::Digest;

use crate::evidence::Event;
use crate::ingest::evidence_redactor;
use crate::secrets::Redactor;
use crate::spans::{TimeSpan, merged};
use crate::store::{EVENTS_PER_PACK, EvidenceFile, Lookup, Occasion, Store, TrailSpan};
use crate::time::{SECOND, Time};
use crate::tolerances::LATE_ARRIVAL;

/// A file of evidence grows with each look-up until it has this many. All of it is digested each time.
const EVENTS_PER_FILE: usize = 5000;

pub struct Keeper<'a> {
    store: &'a Store,
    redactor: Redactor,
    /// By account and region: the times that need not be asked for.
    covered: BTreeMap<(String, String), Vec<TimeSpan>>,
    /// On this machine's clock.
    started: Time,
    /// How far that clock is ahead of CloudTrail's. An answer cannot cover what is still to come there.
    pub clock_lead: i64,
    pub added: usize,
}

impl<'a> Keeper<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        let mut covered = BTreeMap::<_, Vec<TimeSpan>>::new();
        for lookup in store.lookup_files()?.into_iter().filter_map(|file| file.lookup) {
            covered.entry((lookup.account, lookup.region)).or_default().extend(lookup.settled);
        }
        Ok(Self { store, redactor: evidence_redactor(store)?, covered, started: Time::now(), clock_lead: 0, added: 0 })
    }

    pub fn covered(&self, account: &str, region: &str) -> Vec<TimeSpan> {
        self.covered.get(&(account.to_owned(), region.to_owned())).cloned().unwrap_or_default()
    }

    /// The part in which no event can still arrive.
    pub fn settled_part(&self, span: TimeSpan) -> TimeSpan {
        TimeSpan { to: span.to.min((self.started - self.clock_lead - LATE_ARRIVAL).whole_seconds()), ..span }
    }

    pub fn keep(
        &mut self,
        account: &str,
        region: &str,
        mut events: Vec<Event>,
        covered: Option<TimeSpan>,
    ) -> Result<()> {
        let store = self.store;
        self.covered.entry((account.to_owned(), region.to_owned())).or_default().extend(covered);
        Event::sort_and_dedup(&mut events);
        if let Some((first, last)) = events.first().zip(events.last()) {
            let stored = store.event_ids_during(TimeSpan::holding(first.time, last.time))?;
            events.retain(|event| !stored.contains(&event.id));
        }
        if events.is_empty() && covered.is_none_or(TimeSpan::is_empty) {
            return Ok(());
        }
        self.added += events.len();
        store.transaction(|| {
            let (mut file, mut lookup) = self.file_with_room(account, region)?;
            let mut trail = file.trail.unwrap_or_default();
            for pack in events.chunks(EVENTS_PER_PACK) {
                pack.iter().for_each(|event| trail.add(event.time));
                store.add_events(
                    file.row,
                    &pack.iter().map(|event| self.redactor.evidence(event.clone())).collect::<Vec<_>>(),
                )?;
            }
            let has_come_until = (Time::now() - self.clock_lead).whole_seconds() + SECOND;
            lookup.settled.extend(covered.map(|span| self.settled_part(span)));
            lookup.covered.extend(covered.map(|span| TimeSpan { to: span.to.min(has_come_until), ..span }));
            (lookup.covered, lookup.settled) = (merged(lookup.covered), merged(lookup.settled));
            (file.trail, file.lookup) = (Some(trail), Some(lookup));
            store.save_evidence_file(&file, Occasion::Ordinary)
        })
    }

    fn file_with_room(&self, account: &str, region: &str) -> Result<(EvidenceFile, Lookup)> {
        let name = format!("cloudtrail:{account}/{region}");
        let sha256 = sha2::Sha256::digest(&name).into();
        let newest = self.store.evidence_files_with(&sha256)?.into_iter().max_by_key(|file| file.copy);
        if let Some(
            file @ EvidenceFile {
                lookup: Some(lookup), trail: Some(TrailSpan { events: ..EVENTS_PER_FILE, .. }), ..
            },
        ) = &newest
        {
            return Ok((file.clone(), lookup.clone()));
        }
        let mut file =
            EvidenceFile { name, sha256, copy: newest.map_or(1, |full| full.copy + 1), ..EvidenceFile::default() };
        file.row = self.store.start_evidence_file(&file)?;
        Ok((file, Lookup { account: account.to_owned(), region: region.to_owned(), ..Lookup::default() }))
    }
}
