//! Decides which listed keys are states, which state each belongs to, and what to read from it.

use anyhow::Result;

use super::fetch::{Fetched, fetch};
use super::job::{IngestJob, Summary, may_mend};
use super::locks;
use super::recognition::find_stored;
use super::reconcile::{MergeTarget, reconcile};
use crate::error::hinted;
use crate::sentence::{Text, text};
use crate::sorting::Sorting;
use crate::source::{Keyring, Listed, Source, SourceSpec, prefetch};
use crate::store::{Lock, State, Status, Store, Version};
use crate::terraform::{StateReader, Unreadable, looks_like_state};

const SNIFF_BYTES: u64 = 64 << 10;

pub struct Plan<'a> {
    pub listed: &'a Listed,
    pub state: State,
    pub version_count: usize,
    pub new: usize,
    pub work: Work,
    /// Of versions that have been deleted from the source.
    pub warning: Option<Text>,
}

pub enum Work {
    Read(Reads),
    /// Its versions are not kept, since those of a whole estate take much memory.
    Nothing {
        ends_unread: bool,
    },
}

pub struct Reads {
    pub versions: Vec<Version>,
    /// (position, index in the listing) of each version to read.
    pub wanted: Vec<(usize, usize)>,
    pub locks: Vec<(Lock, usize)>,
    /// The versions up to this row were listed by earlier ingests.
    pub last_old_row: i64,
}

impl IngestJob<'_> {
    /// Drops the keys that hold something else. One that is not named like a state is opened once to see.
    pub(super) fn keep_states(
        &self,
        source: &dyn Source,
        keys: Vec<Listed>,
        summary: &mut Summary,
    ) -> Result<Vec<Listed>> {
        let (mut states, mut doubtful) = (Vec::new(), Vec::new());
        for listed in keys {
            match listed.entries.iter().rposition(|entry| entry.size > 0) {
                _ if listed.is_certain || self.store.origin_at(&listed.url)?.is_some() => states.push(listed),
                Some(newest) if !self.store.was_seen(&listed.url, &mark(&listed, newest))? => {
                    doubtful.push((listed, newest))
                }
                _ => summary.skipped += 1,
            }
        }
        let probe = |index: usize| {
            let (listed, newest) = &doubtful[index];
            source.read(&listed.key, &listed.entries[*newest], Some(SNIFF_BYTES)).map(|start| looks_like_state(&start))
        };
        let verdicts: Vec<_> = prefetch(&vec![SNIFF_BYTES; doubtful.len()], self.network.concurrency, probe, |queue| {
            doubtful.iter().map(|_| queue.next()).collect()
        });
        self.store.transaction(|| {
            for ((listed, newest), verdict) in doubtful.into_iter().zip(verdicts) {
                match verdict {
                    Ok(true) => states.push(listed),
                    Ok(false) => {
                        self.store.mark_seen(&listed.url, &mark(&listed, newest))?;
                        summary.skipped += 1;
                    }
                    Err(error) => {
                        summary.is_incomplete |= may_mend(&error);
                        summary.warnings.push(format!("cannot tell whether {} is a state: {error}", listed.url).into());
                    }
                }
            }
            Ok(())
        })?;
        states.order_by(|a, b| a.key.cmp(&b.key));
        Ok(states)
    }

    pub(super) fn plan<'a>(
        &self,
        source: &dyn Source,
        keyring: &Keyring,
        listed: &'a Listed,
        is_alone: bool,
        is_complete: bool,
    ) -> Result<Plan<'a>> {
        let store = self.store;
        let url = origin_url(store, source, listed)?;
        let state = find_state(store, source.spec(), &url, &listed.key, is_alone)?;
        let origin = store.save_origin(state.row, &url, &listed.key, source.spec())?;
        let target = MergeTarget { state: state.row, url: &state.url, origin };
        let mut merged = reconcile(self, &target, source, keyring, listed)?;
        let mut warning = None;
        if is_complete {
            for (version, is_listed) in merged.versions.iter().zip(&mut merged.is_listed) {
                *is_listed = *is_listed || (version.origin == origin && source.may_still_have(&version.id)?);
            }
            warning = self.note_departures(&state, &mut merged.versions, origin, &merged.is_listed, merged.newest)?;
        }
        let (mut locks, mut has_new_locks) = (Vec::new(), false);
        if source.capabilities().has_locks {
            let is_whole = is_complete && store.origins(state.row)?.len() == 1;
            (locks, has_new_locks) = locks::record(store, &state, listed, is_whole, &merged.versions, self.period)?;
        }
        if merged.new > 0 {
            store.journal_order(state.row, &merged.versions)?;
        }
        if store.has_events()? {
            store.unsettle_states_written_after(merged.wanted.iter().map(|(at, _)| merged.versions[*at].time))?;
        }
        if merged.new > 0 || has_new_locks {
            store.set_unsettled(state.row, true)?;
        }
        let (version_count, new) = (merged.versions.len(), merged.new);
        let work = if merged.wanted.is_empty() && locks.is_empty() {
            Work::Nothing { ends_unread: ends_unread(&merged.versions) }
        } else {
            Work::Read(Reads {
                versions: merged.versions,
                wanted: merged.wanted,
                locks,
                last_old_row: merged.last_old_row,
            })
        };
        Ok(Plan { listed, state, version_count, new, work, warning })
    }
}

/// Whether the newest version is one that nobody has been able to read yet.
pub fn ends_unread(versions: &[Version]) -> bool {
    versions.last().is_some_and(|newest| matches!(newest.status, Status::Pending | Status::Denied))
}

fn mark(listed: &Listed, entry: usize) -> String {
    format!("{} {}", listed.entries[entry].id, listed.entries[entry].etag)
}

/// A bad version in a bucket is history. A bad snapshot is a mistake, and is refused before anything is recorded.
pub fn check_snapshot(source: &dyn Source, keyring: &Keyring, listed: &Listed) -> Result<()> {
    let Some(entry) = listed.entries.first().filter(|_| !source.capabilities().is_versioned) else {
        return Ok(());
    };
    let name = if source.spec().url == "-" { "standard input" } else { &source.spec().url };
    let refuse = |fault: Unreadable| hinted(format!("cannot ingest {name}: {fault}"), fault.next_step());
    match fetch(source, keyring, &listed.key, entry) {
        Fetched::Read(download) => {
            let plain = download.plain.map_err(|(why, _)| anyhow::anyhow!("cannot ingest {name}: {why}"))?;
            let reading = StateReader::default().read(plain).map_err(refuse)?;
            (0..reading.entry_count()).try_for_each(|index| reading.entry(index).map(drop)).map_err(refuse)
        }
        Fetched::TooLarge => Err(refuse(Unreadable::TooLarge)),
        Fetched::Failed(error) => Err(error.into()),
    }
}

/// Two servers can each have a bucket of the same name.
fn origin_url(store: &Store, source: &dyn Source, listed: &Listed) -> Result<String> {
    let spec = source.spec();
    let qualified = format!("{}?endpoint={}", listed.url, spec.server().unwrap_or("aws"));
    match store.origin_at(&listed.url)? {
        _ if store.origin_at(&qualified)?.is_some() => Ok(qualified),
        Some(origin) if source.capabilities().is_remote && origin.spec.server() != spec.server() => {
            let stored = store.versions(origin.state)?;
            let ids: foldhash::HashSet<_> = listed.entries.iter().map(|entry| &entry.id).collect();
            let is_same = stored.iter().any(|version| ids.contains(&version.id))
                || find_stored(&stored, source, &listed.key, &listed.entries).iter().any(Option::is_some);
            Ok(if is_same { listed.url.clone() } else { qualified })
        }
        _ => Ok(listed.url.clone()),
    }
}

/// A source's name is its state's or, when it holds several, a prefix to their keys.
fn find_state(store: &Store, spec: &SourceSpec, url: &str, key: &str, is_alone: bool) -> Result<State> {
    let current = store.origin_at(url)?.map(|origin| store.state(origin.state)).transpose()?;
    let name = match (&spec.name, &current) {
        (Some(name), _) if name.trim().is_empty() => {
            return Err(hinted(format!("the name given to {} is empty", spec.url), "give a name, or leave it out"));
        }
        (Some(name), _) if is_alone => name.clone(),
        (Some(name), current) if current.as_ref().is_none_or(|state| state.alias.is_none()) => format!("{name}/{key}"),
        _ => return current.map_or_else(|| store.add_state(url, key), Ok),
    };
    let mut namesakes = store.states()?;
    namesakes.retain(|state| state.name() == name || state.url == name);
    let state = match (current, &namesakes[..]) {
        (Some(current), _) if namesakes.iter().any(|state| state.row == current.row) => return Ok(current),
        (None, [joined]) => return Ok(joined.clone()),
        (None, []) => store.add_state(url, key)?,
        (Some(current), []) => current,
        (Some(current), _) => {
            let hint = text!("choose another name, or `tfhist forget {url}` and ingest it again", url = current.url);
            return Err(hinted(format!("{url} is a state of its own already, and another is named {name}"), hint));
        }
        (None, _) => return Err(hinted(format!("several states are named {name}"), "give --as the URL of one")),
    };
    store.set_alias(state.row, &name)?;
    store.state(state.row)
}
