//! Notes which stored versions have left their source, and tells a lifecycle rule's work from a person's.
//!
//! A lifecycle rule removes the oldest versions first, and never a current one that has content. So a version that goes
//! while it is current, or while an older one stays, was deleted by its id.

use anyhow::Result;

use super::job::{Ingest, Ingested, Summary};
use crate::source::{ListedVersion, Scope, SourceSpec, TimeBasis};
use crate::store::{Departure, Leaving, Origin, State, Status, Version};
use crate::text::count;
use crate::time::Time;

/// How each version of `origin` that its listing lacks has left. `is_listed` has an entry for each version.
pub fn leavings(
    versions: &[Version],
    origin: i64,
    is_listed: &[bool],
    newest_entry: Option<&ListedVersion>,
) -> Vec<(usize, Leaving)> {
    let is_there = |at: usize| is_listed[at] || (versions[at].origin != origin && versions[at].departure.is_none());
    let last_there = (0..versions.len()).rfind(|at| is_there(*at));
    let oldest_content = (0..versions.len()).find(|at| is_listed[*at] && versions[*at].status != Status::Deleted);
    // Once a deleted state's versions have expired, a rule can remove its delete marker too.
    let has_died_of_age = newest_entry.is_none() && versions.last().is_some_and(|last| last.status == Status::Deleted);
    let is_newer_than_all_stored = |entry: &ListedVersion| {
        last_there.is_none_or(|last| versions[last].id != entry.id || versions[last].etag != entry.etag)
    };
    let has_new_write = newest_entry.is_some_and(is_newer_than_all_stored);
    let mut found = Vec::new();
    for (at, version) in versions.iter().enumerate() {
        if is_listed[at] || version.origin != origin || version.time_basis == TimeBasis::Snapshot {
            continue;
        }
        let was_current = Some(at) > last_there && !has_new_write;
        let leaving = if version.time_basis != TimeBasis::Bucket || has_died_of_age {
            Leaving::Expired
        } else if was_current {
            Leaving::Withdrawn
        } else if oldest_content.is_some_and(|oldest| oldest < at) && version.id != "null" {
            Leaving::Purged
        } else {
            Leaving::Expired
        };
        found.push((at, leaving));
    }
    found
}

impl Ingest<'_> {
    /// Returns a warning if a version is newly found to have been deleted.
    pub(super) fn note_departures(
        &self,
        state: &State,
        versions: &mut [Version],
        origin: i64,
        is_listed: &[bool],
        newest_entry: Option<&ListedVersion>,
    ) -> Result<Option<String>> {
        let (store, noticed, mut deleted) = (self.store, Time::now(), 0);
        for (version, _) in versions.iter_mut().zip(is_listed).filter(|(_, is_listed)| **is_listed) {
            if version.origin == origin && version.departure.take().is_some() {
                store.save_departure(state.row, version)?;
                store.set_unsettled(state.row, true)?;
            }
        }
        for (at, manner) in leavings(versions, origin, is_listed, newest_entry) {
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
            format!(
                "{}: somebody deleted {deleted} from the source; `tfhist diagnose` says what that undid",
                state.name()
            )
        }))
    }

    /// The origins whose key the listing would show, and does not.
    pub(super) fn vanished_origins(&self, spec: &SourceSpec, scope: &Scope) -> Result<Vec<Origin>> {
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
        summary.warnings.extend(self.note_departures(&state, &mut versions, origin.row, &is_listed, None)?);
        self.store.set_last_ingest(state.row, Time::now())?;
        let (source, versions) = (spec.url.clone(), versions.len());
        summary.states.push(Ingested { state, source, versions, new_versions: 0, downloaded: 0, read_again: 0 });
        Ok(())
    }
}
