//! Finishes the work that depends on whole states, whichever run flagged it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::attach::place_evidence;
use super::rebuild::rebuild_outdated;
use super::scrub::{scrub_evidence, scrub_keys, scrub_state};
use super::secret_calls::scrub_calls;
use super::shared_secrets::share_secrets;
use crate::correlate::{attribute, writers};
use crate::history::History;
use crate::sentence::Text;
use crate::source::capabilities_of;
use crate::store::{Chore, Store, Version, follows_gap};
use crate::text::count;

/// What was masked after it had been stored.
#[derive(Default)]
pub struct Settled {
    pub objects: usize,
    pub files: usize,
    /// A reader kept old pages alive.
    is_lingering: bool,
}

impl Settled {
    pub fn warnings(&self) -> Vec<Text> {
        let scrubbed = (self.objects + self.files > 0).then(|| {
            format!(
                "values now known to be secret were masked in the stored history of {} and in {}; \
                 older copies of the database, and reports made from it, still hold them",
                count(self.objects, "object"),
                count(self.files, "evidence file")
            )
        });
        let lingering = self.is_lingering.then(|| {
            "another process is reading the database, so removed content stays in its -wal file; \
             run `tfhist redact` when it has finished"
                .into()
        });
        scrubbed.map(Text::words).into_iter().chain(lingering).collect()
    }
}

pub fn settle(store: &Store) -> Result<Settled> {
    let mut settled = Settled::default();
    let mut files = BTreeSet::new();
    rebuild_outdated(store)?;
    // Placing evidence can teach a state new secrets, and masking an id can move evidence.
    while !store.is_settled()? {
        store.transaction(|| match_up(store))?;
        for state in store.states()?.iter().filter(|state| state.scrub_upto.is_some()) {
            settled.objects += store.transaction(|| scrub_state(store, state.row))?;
        }
        if store.is_due(Chore::ShareSecrets)? {
            store.transaction(|| share_secrets(store))?;
        }
        if store.is_due(Chore::MaskKeys)? {
            settled.objects += store.transaction(|| scrub_keys(store))?;
        }
        files.extend(store.transaction(|| scrub_calls(store))?);
        if store.is_due(Chore::ScrubEvidence)? {
            files.extend(store.transaction(|| scrub_evidence(store))?);
        }
    }
    settled.files = files.len();
    settled.is_lingering = store.is_due(Chore::Purge)? && !store.purge()?;
    Ok(settled)
}

/// Matches evidence to states, and writers to versions.
fn match_up(store: &Store) -> Result<()> {
    place_evidence(store)?;
    for state in store.states()?.iter().filter(|state| state.unsettled) {
        settle_writers(store, state.row, &mut store.versions(state.row)?)?;
    }
    Ok(())
}

pub(super) fn settle_writers(store: &Store, state: i64, versions: &mut [Version]) -> Result<()> {
    refresh_writers(store, state, versions)?.into_iter().try_for_each(|at| store.set_writer(&versions[at]))?;
    store.drop_diagnoses_around(state)?;
    store.set_unsettled(state, false)
}

/// Works out the versions' writers and gaps afresh, and returns the positions at which they were different.
pub fn refresh_writers(store: &Store, state: i64, versions: &mut [Version]) -> Result<Vec<usize>> {
    let mut events = Vec::new();
    if store.has_events()? {
        let ids: Vec<_> = versions.iter().map(|version| store.key.of_bytes(version.id.as_bytes())).collect();
        events = store.events_naming(&ids)?;
    }
    let mut origins = store.origins(state)?;
    origins.retain(|origin| capabilities_of(&origin.spec.url).names_writers);
    let naming_origins: Vec<i64> = origins.iter().map(|origin| origin.row).collect();
    let mut old = Vec::new();
    for (at, writer) in writers(versions, &store.locks(state)?, &events, &naming_origins).into_iter().enumerate() {
        old.push((std::mem::replace(&mut versions[at].writer, writer), versions[at].after_gap));
        versions[at].after_gap = follows_gap(versions, at);
    }
    let has_unlocked_write = versions.iter().any(|version| version.writer.lock.is_none());
    if store.has_provenance(state)? || (has_unlocked_write && store.has_events()?) {
        add_what_runs_know(store, state, versions)?;
    }
    let has_changed = |at: &usize| old[*at].0 != versions[*at].writer || old[*at].1 != versions[*at].after_gap;
    Ok((0..versions.len()).filter(has_changed).collect())
}

fn add_what_runs_know(store: &Store, state: i64, versions: &mut [Version]) -> Result<()> {
    let history = History::of_versions(store, store.state(state)?, versions.to_vec())?;
    let runs = history.runs_in_outline()?;
    history.with_recorded(|recorded| {
        for at in recorded.positions() {
            attribute(&mut versions[at.0].writer, recorded, runs.writer_of(at), at);
        }
    })
}
