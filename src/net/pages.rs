//! Makes sure that a listing ends. `docs/reference.md` states these limits.
//!
//! A server may send a page with few entries or none, so an empty page alone is no fault. But a listing has to earn its
//! pages with entries that it has not sent before, and it may hold only so many of those.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use foldhash::HashSet;
use foldhash::quality::RandomState;

use super::fault::NetFault;

const MAX_ENTRIES: usize = 2_000_000;
const MAX_NAME_BYTES: usize = 512 << 20;
const FREE_PAGES: usize = 500;
const ENTRIES_FOR_A_PAGE: usize = 10;
/// A listing has stopped if it brings nothing new in so many pages, and also in so many timeouts.
const IDLE_PAGES: usize = 10;
const IDLE_TIMEOUTS: u32 = 6;

pub struct Pages {
    timeout: Duration,
    hasher: RandomState,
    tokens: HashSet<u64>,
    entries: HashSet<u64>,
    name_bytes: usize,
    last_news: Instant,
    idle_pages: usize,
}

impl Pages {
    pub fn new(timeout: Duration) -> Self {
        Self {
            timeout,
            hasher: RandomState::default(),
            tokens: HashSet::default(),
            entries: HashSet::default(),
            name_bytes: 0,
            last_news: Instant::now(),
            idle_pages: 0,
        }
    }

    /// Counts one version of a key. Returns false if the listing has had it before.
    pub fn is_new(&mut self, key: &str, id: &str) -> bool {
        let is_new = self.entries.insert(self.hasher.hash_one((key, id)));
        if is_new {
            self.name_bytes += key.len() + id.len();
            self.idle_pages = 0;
        }
        is_new
    }

    /// Comes before the request for the page that `token` names.
    pub fn advance(&mut self, token: &str) -> Result<(), NetFault> {
        let stuck = |why: &str| {
            NetFault::lasting(format!("the server's listing does not advance: {why}"), "check the endpoint")
        };
        if !self.tokens.insert(self.hasher.hash_one(token)) {
            return Err(stuck("it repeated a page token"));
        }
        if self.entries.len() >= MAX_ENTRIES || self.name_bytes >= MAX_NAME_BYTES {
            let cause = "the listing is over the limit of 2,000,000 versions, or of 512 MiB for their names";
            return Err(NetFault::lasting(cause, "give several narrower prefixes"));
        }
        if self.idle_pages == 0 {
            self.last_news = Instant::now();
        }
        self.idle_pages += 1;
        let is_idle = self.idle_pages > IDLE_PAGES && self.last_news.elapsed() > self.timeout * IDLE_TIMEOUTS;
        let (pages, entries) = (self.tokens.len(), self.entries.len());
        if is_idle || pages > FREE_PAGES + entries / ENTRIES_FOR_A_PAGE {
            return Err(stuck(&format!("{pages} pages had only {entries} versions")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The page after which a listing is refused, if that is one of the first 2,000.
    fn refused_after(timeout: Duration, ids_on: impl Fn(usize) -> Vec<usize>) -> Option<usize> {
        let mut pages = Pages::new(timeout);
        (1..=2000).find(|page| {
            for id in ids_on(*page) {
                pages.is_new("key", &id.to_string());
            }
            pages.advance(&page.to_string()).is_err()
        })
    }

    #[test]
    fn a_listing_goes_on_only_while_it_brings_enough_that_is_new() {
        let minute = Duration::from_secs(60);
        assert_eq!(refused_after(minute, |_| vec![]), Some(501));
        assert_eq!(refused_after(minute, |_| (0..20).collect()), Some(503));
        assert_eq!(refused_after(minute, |page| vec![page]), Some(556));
        assert_eq!(refused_after(minute, |page| (page * 10..page * 10 + 10).collect()), None);
        assert_eq!(refused_after(Duration::ZERO, |_| vec![]), Some(11));
    }
}
