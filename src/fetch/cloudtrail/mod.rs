//! Fetches write events from CloudTrail's event history.
//!
//! `needs.rs` works out the accounts, regions and times. The windows of open questions are asked for first, each with a share
//! of the budget. One that is too busy for its share is also asked for by its resource's name, which finds most calls and
//! proves nothing. Both kinds of look-up go on by turns until the window is covered. Then the places take turns at the rest, the newest first.

mod callers;
mod client;
mod keeper;
mod needs;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::job::FetchJob;
use crate::spans::{TimeSpan, merged};
use crate::store::{Obstacle, ObstacleKind};
use crate::text::count;
use crate::time::{SECOND, Time};
use crate::tolerances::LOOKUP_REACH;
use callers::Callers;
use client::{Filter, Stop, Throttle};
use keeper::Keeper;
use needs::{Question, Site};

pub use needs::TrailRequest;

/// So many pages are stored together, and then the next place has its turn.
const PAGES_PER_TURN: u32 = 10;

#[derive(Default)]
pub struct TrailResult {
    pub requests: u32,
    /// Those that were not stored already.
    pub events: usize,
    /// How many accounts and regions were wanted.
    pub places: usize,
    pub obstacles: Vec<Obstacle>,
}

struct Lookups<'a> {
    fetch: &'a FetchJob<'a>,
    callers: Callers<'a>,
    keeper: Keeper<'a>,
    pace: Throttle,
    obstacles: BTreeMap<Site, Stop>,
    of_unknown_account: Vec<EmptyAnswer>,
    /// What this fetch has asked for by name. Only the part that is settled is stored for the next one.
    searched: BTreeMap<String, Vec<TimeSpan>>,
}

/// What was asked for, and found empty, before the caller's account was known.
struct EmptyAnswer {
    caller: usize,
    site: Site,
    span: TimeSpan,
}

pub fn fetch_events(fetch: &FetchJob, request: &TrailRequest) -> Result<TrailResult> {
    let callers = Callers::new(fetch, &request.accesses)?;
    let needs = needs::find(fetch, request, &callers.default_region())?;
    let mut lookups = Lookups {
        fetch,
        callers,
        keeper: Keeper::new(fetch.store)?,
        pace: Throttle::new(fetch.budget),
        obstacles: BTreeMap::new(),
        of_unknown_account: Vec::new(),
        searched: BTreeMap::new(),
    };
    let reach = TimeSpan { from: Time::now().whole_seconds() - LOOKUP_REACH, ..fetch.span() };
    let share = (fetch.budget / 2 / needs.questions.len().max(1) as u32).max(1);
    for question in &needs.questions {
        let span = question.span.within(reach);
        if !lookups.advance(&question.site, span, share)? {
            lookups.ask_by_name(question, span, share.min(PAGES_PER_TURN))?;
        }
    }
    for question in &needs.questions {
        let span = question.span.within(reach);
        while !lookups.advance(&question.site, span, PAGES_PER_TURN)? {
            lookups.ask_by_name(question, span, PAGES_PER_TURN)?;
        }
    }
    let mut waiting: BTreeSet<&Site> = needs.sites.keys().collect();
    while !waiting.is_empty() {
        for site in waiting.clone() {
            if lookups.advance(site, needs.sites[site].within(reach), PAGES_PER_TURN)? {
                waiting.remove(site);
            }
        }
    }
    let mut result = TrailResult {
        requests: lookups.pace.spent,
        events: lookups.keeper.added,
        places: needs.sites.len(),
        ..TrailResult::default()
    };
    for (site, span) in &needs.sites {
        result.obstacles.extend(lookups.conclude(site, span.from < reach.from)?);
    }
    Ok(result)
}

impl Lookups<'_> {
    /// Fetches up to `pages` pages of what is missing, the newest first. Returns whether there is nothing more to do for it.
    fn advance(&mut self, site: &Site, wanted: TimeSpan, mut pages: u32) -> Result<bool> {
        while !self.obstacles.contains_key(site) {
            let Some(span) = self.missing(site, wanted)?.pop() else { break };
            if pages == 0 {
                return Ok(false);
            }
            let before = self.pace.spent;
            self.ask(site, span, Filter::Writes, pages.min(PAGES_PER_TURN))?;
            pages = pages.saturating_sub(self.pace.spent - before);
        }
        Ok(true)
    }

    fn missing(&mut self, site: &Site, wanted: TimeSpan) -> Result<Vec<TimeSpan>> {
        let account = match &site.account {
            Some(account) => Some(account.as_str()),
            None => self.callers.of(site)?.ok().and_then(|caller| self.callers.account_of(caller)),
        };
        let mut covered = account.map(|account| self.keeper.covered(account, &site.region)).unwrap_or_default();
        covered.extend(self.of_unknown_account.iter().filter(|empty| empty.site == *site).map(|empty| empty.span));
        Ok(wanted.without(&covered))
    }

    /// Fetches up to `pages` pages for each name, from where its last look-up stopped. Such a look-up returns reads too, and
    /// one refresh of a bucket makes a dozen, so the write that is wanted can be many pages down.
    fn ask_by_name(&mut self, question: &Question, wanted: TimeSpan, pages: u32) -> Result<()> {
        let (store, site) = (self.fetch.store, &question.site);
        for name in &question.names {
            let key = format!("cloudtrail:{site}/{name}");
            let mut searched: Vec<TimeSpan> =
                store.mark_of(&key)?.and_then(|mark| serde_json::from_str(&mark).ok()).unwrap_or_default();
            let known = [&searched[..], self.searched.get(&key).map_or(&[], Vec::as_slice)].concat();
            let missing = self.missing(site, wanted)?;
            let newest = missing.into_iter().flat_map(|span| span.without(&known)).last();
            let Some(span) = newest.filter(|_| !self.obstacles.contains_key(site)) else { continue };
            let found = self.ask(site, span, Filter::Resource(name), pages)?;
            self.searched.entry(key.clone()).or_default().extend(found);
            searched.extend(found.map(|span| self.keeper.settled_part(span)));
            store.mark_seen(&key, &serde_json::to_string(&merged(searched))?)?;
        }
        Ok(())
    }

    /// Stores what it gets, with the time that this covers, and notes whatever stops it. Returns the part of the span for
    /// which it got every event that fits the filter.
    fn ask(&mut self, site: &Site, span: TimeSpan, filter: Filter, pages: u32) -> Result<Option<TimeSpan>> {
        // Credentials can prompt, so they come before the line of progress.
        let caller = match self.callers.of(site)? {
            Ok(caller) => caller,
            Err(stop) => {
                self.obstacles.insert(site.clone(), stop);
                return Ok(None);
            }
        };
        let (requests, events) = (self.pace.spent, count(self.keeper.added, "event"));
        (self.fetch.progress)(&format!(
            "CloudTrail of {site}: {requests} of at most {} requests, {events}",
            self.fetch.budget
        ));
        let answer = self.callers.client(caller).look_up(&site.region, span, filter, pages, &mut self.pace);
        self.keeper.clock_lead = self.keeper.clock_lead.max(self.callers.client(caller).clock_lead());
        // Events come newest first, and the page after the last may have more of the same second.
        let from = if answer.is_whole { Some(span.from) } else { answer.oldest.map(|oldest| oldest + SECOND) };
        let searched = from.map(|from| TimeSpan { from, ..span }.within(span));
        let covered = searched.filter(|_| filter == Filter::Writes);
        if let Some(event) = answer.events.iter().find(|event| !event.account.is_empty()) {
            self.callers.learn_account(caller, &event.account)?;
        }
        match self.callers.account_of(caller).map(str::to_owned) {
            Some(account) => {
                self.keeper.keep(&account, &site.region, answer.events, covered)?;
                for empty in self.of_unknown_account.extract_if(.., |empty| empty.caller == caller) {
                    self.keeper.keep(&account, &empty.site.region, Vec::new(), Some(empty.span))?;
                }
            }
            None => {
                self.of_unknown_account.extend(covered.map(|span| EmptyAnswer { caller, site: site.clone(), span }))
            }
        }
        if let Some(stop) = answer.stop {
            self.obstacles.insert(site.clone(), stop);
        }
        Ok(searched)
    }

    /// Records why a place has a gap, if it has one.
    fn conclude(&mut self, site: &Site, is_too_old: bool) -> Result<Option<Obstacle>> {
        let is_unknown = self.of_unknown_account.iter().any(|empty| empty.site == *site);
        let unknown =
            is_unknown.then(|| Stop { kind: ObstacleKind::UnknownAccount, detail: self.callers.doubt().to_owned() });
        let too_old = is_too_old.then(|| Stop { kind: ObstacleKind::TooOld, detail: String::new() });
        let (account, region) = (site.account.clone().unwrap_or_default(), site.region.clone());
        let Some(Stop { kind, detail }) = self.obstacles.remove(site).or(unknown).or(too_old) else {
            self.fetch.store.clear_trail_obstacle(&account, &region)?;
            return Ok(None);
        };
        let obstacle = Obstacle { account, region, kind, detail };
        self.fetch.store.save_trail_obstacle(&obstacle)?;
        Ok(Some(obstacle))
    }
}
