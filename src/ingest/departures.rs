//! Notes which stored versions have left their source, and tells a lifecycle rule's work from a person's.
//!
//! A lifecycle rule removes the oldest versions first, and never a current one that has content. So a version that goes
//! while it is current, or while an older one stays, was deleted by its id.

use anyhow::Result;

use super::job::{IngestJob, Ingested, Summary};
use crate::sentence::{Text, text};
use crate::source::{Keeping, ListingScope, SourceSpec, TimeBasis};
use crate::store::{Departure, Leaving, Origin, State, Status, Version};
use crate::text::count;
use crate::time::Time;

/// The last entry of a key's listing.
#[derive(Clone, Copy, PartialEq)]
pub enum Newest {
    /// The key is gone.
    None,
    Stored,
    NotStored,
}

impl Newest {
    /// `matches` has the stored version of each entry.
    pub fn among(matches: &[Option<usize>]) -> Self {
        match matches.last() {
            None => Self::None,
            Some(Some(_)) => Self::Stored,
            Some(None) => Self::NotStored,
        }
    }
}

/// How each version of `origin` that its listing lacks has left. `is_listed` has an entry for each version.
pub fn leavings(versions: &[Version], origin: i64, is_listed: &[bool], newest: Newest) -> Vec<(usize, Leaving)> {
    let is_there = |at: usize| is_listed[at] || (versions[at].origin != origin && versions[at].departure.is_none());
    let last_there = (0..versions.len()).rfind(|at| is_there(*at));
    // Versions and copies can expire under different rules, so each kind speaks only for its own.
    let oldest_unless = |other_kind: Keeping| {
        let has_content = |version: &Version| version.status != Status::Deleted && version.keeping != other_kind;
        (0..versions.len()).find(|at| is_listed[*at] && has_content(&versions[*at]))
    };
    let (oldest_version, oldest_copy) = (oldest_unless(Keeping::AsCopy), oldest_unless(Keeping::AsVersion));
    // Once a deleted state's versions have expired, a rule can remove its delete marker too.
    let has_died_of_age = newest == Newest::None && versions.last().is_some_and(|last| last.status == Status::Deleted);
    let mut found = Vec::new();
    for (at, version) in versions.iter().enumerate() {
        if is_listed[at] || version.origin != origin || version.time_basis == TimeBasis::Snapshot {
            continue;
        }
        let is_file = matches!(version.time_basis, TimeBasis::FileName | TimeBasis::FileTime);
        let was_current = Some(at) > last_there && newest != Newest::NotStored;
        let oldest_alike = match version.keeping {
            Keeping::AsVersion => oldest_version,
            Keeping::AsCopy => oldest_copy,
            Keeping::UntilOverwritten | Keeping::Inferred => None,
        };
        // The first write after versioning was turned off can have overwritten it.
        let precedes_unversioned = versions.get(at + 1).is_some_and(|next| next.keeping == Keeping::UntilOverwritten);
        let leaving = if is_file || has_died_of_age {
            Leaving::Expired
        } else if was_current {
            Leaving::Withdrawn
        } else if oldest_alike.is_some_and(|oldest| oldest < at)
            && !(precedes_unversioned && version.keeping == Keeping::AsVersion)
        {
            Leaving::Purged
        } else {
            Leaving::Expired
        };
        found.push((at, leaving));
    }
    found
}

impl IngestJob<'_> {
    /// Returns a warning if a version is newly found to have been deleted.
    pub(super) fn note_departures(
        &self,
        state: &State,
        versions: &mut [Version],
        origin: i64,
        is_listed: &[bool],
        newest: Newest,
    ) -> Result<Option<Text>> {
        let (store, noticed, mut deleted) = (self.store, Time::now(), 0);
        for (version, _) in versions.iter_mut().zip(is_listed).filter(|(_, is_listed)| **is_listed) {
            if version.origin == origin && version.departure.take().is_some() {
                store.save_departure(state.row, version)?;
                store.set_unsettled(state.row, true)?;
            }
        }
        for (at, manner) in leavings(versions, origin, is_listed, newest) {
            let version = &mut versions[at];
            if version.departure.is_none() {
                version.departure = Some(Departure { manner, last_seen: state.last_ingest, noticed });
                store.save_departure(state.row, version)?;
                store.set_unsettled(state.row, true)?;
                deleted += usize::from(version.is_purged());
            }
        }
        let deleted = (deleted > 0).then(|| count(deleted, "version"));
        Ok(deleted.map(|deleted| {
            text!(
                "{state}: somebody deleted {deleted} from the source; `tfhist diagnose` says what that undid",
                state = state.name(),
                deleted
            )
        }))
    }

    /// The origins whose key the listing would show, and does not.
    pub(super) fn vanished_origins(&self, spec: &SourceSpec, scope: &ListingScope) -> Result<Vec<Origin>> {
        let mut vanished = Vec::new();
        for prefix in &scope.url_prefixes {
            for origin in self.store.origins_starting(prefix)? {
                let is_same_server = origin.spec.server() == spec.server();
                let is_new = vanished.iter().all(|known: &Origin| known.row != origin.row);
                if is_same_server && spec.admits(&origin.key) && !scope.keys.contains(&origin.key) && is_new {
                    vanished.push(origin);
                }
            }
        }
        Ok(vanished)
    }

    pub(super) fn note_vanished(&self, origin: &Origin, spec: &SourceSpec, summary: &mut Summary) -> Result<()> {
        let (state, mut versions) = (self.store.state(origin.state)?, self.store.versions(origin.state)?);
        let is_listed = vec![false; versions.len()];
        summary.warnings.extend(self.note_departures(&state, &mut versions, origin.row, &is_listed, Newest::None)?);
        self.store.set_last_ingest(state.row, Time::now())?;
        let (source, versions) = (spec.url.clone(), versions.len());
        summary.states.push(Ingested { state, source, versions, new_versions: 0, downloaded: 0, read_again: 0 });
        Ok(())
    }
}
