//! Stores the content of one state's versions, writing only what each one changes.

use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::derive::{Live, Touch, content_digest, count_resources, save_changes};
use super::fetch::Download;
use crate::secrets::Redactor;
use crate::secrets::seal::SealKey;
use crate::store::{Held, Object, Status, Store, Version, previous_readable};
use crate::terraform::{Address, Fingerprint, Instance, Reading, StateReader, Unreadable};

/// Of JSON. Changed instances past this much are parsed a second time rather than kept.
const KEPT_BYTES: usize = 4 << 20;
/// How many sealed originals may have to be opened to reach one.
const SEAL_CHAIN: usize = 200;

/// An instance that differs from the version before.
struct Arrival {
    entry: usize,
    address: Address,
    digest: Fingerprint,
    instance: Option<Instance>,
}

/// How a version differs from the one before.
struct Surveyed {
    arrivals: Vec<Arrival>,
    departures: Vec<Address>,
    /// The ids, ARNs and names of the instances that were looked at.
    identities: Vec<(Address, String)>,
}

pub struct StateWriter<'a> {
    store: &'a Store,
    state: i64,
    objects: HashMap<Address, i64>,
    live: Live,
    /// The position of the version that `live` and `reader` stand at; `Some(None)` is before the first.
    cursor: Option<Option<usize>>,
    reader: StateReader,
    redactor: Redactor,
    /// The version after a late arrival, whose changes are derived again once, before the commit.
    displaced: Option<usize>,
    /// The next readable version, once looked for. Versions are written in order, so it holds until it is passed.
    next: Option<Option<usize>>,
    /// The last original sealed: its version, its bytes and the length of its chain.
    sealed: Option<(i64, Arc<Vec<u8>>, usize)>,
}

impl<'a> StateWriter<'a> {
    pub fn new(store: &'a Store, state: i64) -> Result<Self> {
        Ok(Self {
            store,
            state,
            objects: HashMap::default(),
            live: Live::new(),
            cursor: None,
            reader: StateReader::default(),
            redactor: store.redactor(Some(state))?,
            displaced: None,
            next: None,
            sealed: None,
        })
    }

    /// Stores `bytes` as the content of `versions[position]`, or says why they are no state.
    pub fn write(
        &mut self,
        versions: &mut [Version],
        position: usize,
        bytes: Arc<Vec<u8>>,
    ) -> Result<Result<(), Unreadable>> {
        let known = self.next.filter(|next| next.is_none_or(|next| next > position));
        let next = *self.next.insert(
            known.unwrap_or_else(|| (position + 1..versions.len()).find(|later| versions[*later].is_readable())),
        );
        if self.displaced != next {
            self.flush(versions)?;
        }
        self.seek(previous_readable(versions, position), next.is_none())?;
        let surveyed = self.reader.read(bytes).and_then(|reading| Ok((self.survey(&reading)?, reading)));
        let (Surveyed { arrivals, departures, identities }, reading) = match surveyed {
            Ok(surveyed) => surveyed,
            Err(fault) => {
                self.reader = StateReader::default();
                return Ok(Err(fault));
            }
        };
        self.save_lessons(&identities)?;

        let (row, next_row) = (versions[position].row, next.map(|next| versions[next].row));
        let mut touches = Vec::new();
        for arrival in arrivals {
            let (object, before) = (self.object(&arrival.address)?, self.live.get(&arrival.address).copied());
            let later = next_row.map(|next| self.store.revision(object.row, next)).transpose()?.flatten();
            let after = match later.and_then(|later| later.held).filter(|held| held.digest == arrival.digest) {
                Some(held) => held,
                None => self.add_body(&reading, object.row, arrival, before)?,
            };
            self.live.insert(object.address.clone(), after);
            touches.push(Touch { object, before, after: Some(after) });
        }
        for address in departures {
            touches.push(Touch { object: self.object(&address)?, before: self.live.remove(&address), after: None });
        }
        for touch in &touches {
            self.store.add_revision(touch.object.row, row, touch.after)?;
            match next_row {
                Some(next) => self.keep_successor(touch, next)?,
                None => self.store.set_head(touch.object.row, touch.after)?,
            }
        }
        let version = &mut versions[position];
        version.counts = save_changes(self.store, self.state, row, &touches)?;
        version.resources = count_resources(&self.live);
        (version.status, version.header, version.content) =
            (Status::Ok, reading.header, Some(content_digest(&self.live)));
        (self.cursor, self.displaced) = (Some(Some(position)), next);
        Ok(Ok(()))
    }

    /// Must precede every commit.
    pub fn flush(&mut self, versions: &mut [Version]) -> Result<()> {
        let Some(position) = self.displaced.take() else { return Ok(()) };
        let mut touches = Vec::new();
        for revision in self.store.revisions_at(versions[position].row)? {
            let (object, before) =
                (self.store.object(revision.object)?, self.store.held_at(revision.object, position - 1)?);
            touches.push(Touch { object, before, after: revision.held });
        }
        versions[position].counts = save_changes(self.store, self.state, versions[position].row, &touches)?;
        Ok(())
    }

    pub fn seal(&mut self, key: &SealKey, versions: &[Version], position: usize, download: &Download) -> Result<()> {
        let row = versions[position].row;
        if self.store.is_sealed(row)? {
            return Ok(());
        }
        if let Some(previous) = position.checked_sub(1).map(|previous| versions[previous].row)
            && self.sealed.is_none()
            && let Ok((bytes, chain)) = self.store.unseal(key, previous, None)
        {
            self.sealed = Some((previous, Arc::new(bytes), chain));
        }
        let base = self.sealed.take().filter(|(.., chain)| *chain < SEAL_CHAIN);
        let base_bytes = base.as_ref().map(|(row, bytes, _)| (*row, bytes.as_slice()));
        self.store.seal(key, row, &download.sha256, &download.original, base_bytes)?;
        self.sealed = Some((row, download.original.clone(), base.map_or(1, |(.., chain)| chain + 1)));
        Ok(())
    }

    fn seek(&mut self, position: Option<usize>, is_newest: bool) -> Result<()> {
        if self.cursor == Some(position) {
            return Ok(());
        }
        (self.cursor, self.reader) = (Some(position), StateReader::default());
        self.live.clear();
        for (object, head) in self.store.heads(self.state)? {
            let held = match position {
                Some(position) if !is_newest => self.store.held_at(object.row, position)?,
                _ => position.and(head),
            };
            self.live.extend(held.map(|held| (object.address.clone(), held)));
            self.objects.insert(object.address, object.row);
        }
        Ok(())
    }

    /// Finds what arrived and what left, and learns every secret before anything is stored.
    fn survey(&mut self, reading: &Reading) -> Result<Surveyed, Unreadable> {
        let mut identities = Vec::new();
        let (mut arrivals, mut present, mut kept) = (Vec::new(), HashSet::default(), 0);
        for entry in 0..reading.entry_count() {
            let (marked, size) = reading.entry(entry)?;
            let digest = self.store.key.of_instance(&marked.address, &marked.instance);
            self.redactor.learn(&marked.address, &marked.instance.attributes, &marked.marks);
            identities.extend(marked.instance.names().map(|(name, _)| (marked.address.clone(), name.to_owned())));
            if reading.removed.is_none() {
                present.insert(marked.address.clone());
            }
            if self.live.get(&marked.address).is_none_or(|held| held.digest != digest) {
                kept += size;
                let instance = (kept <= KEPT_BYTES || kept == size).then_some(marked.instance);
                arrivals.push(Arrival { entry, address: marked.address, digest, instance });
            }
        }
        let absent = || self.live.keys().filter(|address| !present.contains(*address)).cloned().collect();
        Ok(Surveyed { arrivals, departures: reading.removed.clone().unwrap_or_else(absent), identities })
    }

    /// Saves the secrets that are new. None may be taken for a secret that is also the name of something.
    fn save_lessons(&mut self, identities: &[(Address, String)]) -> Result<()> {
        let learned = self.redactor.take_learned();
        if !learned.values.is_empty() {
            self.store.spare_identities(&mut self.redactor, Some(self.state))?;
        }
        for (address, identity) in identities {
            self.redactor.spare(address, identity);
        }
        self.store.add_knowledge(self.state, &learned)
    }

    fn object(&mut self, address: &Address) -> Result<Object> {
        let row = match self.objects.get(address) {
            Some(row) => *row,
            None => *self.objects.entry(address.clone()).or_insert(self.store.add_object(self.state, address)?),
        };
        Ok(Object { row, address: address.clone() })
    }

    fn add_body(&self, reading: &Reading, object: i64, arrival: Arrival, previous: Option<Held>) -> Result<Held> {
        let instance = match arrival.instance {
            Some(instance) => instance,
            None => reading.entry(arrival.entry)?.0.instance,
        };
        self.store.add_body(object, self.redactor.instance(&arrival.address, instance), arrival.digest, previous)
    }

    /// A version that arrives late must leave the one after it holding what it held.
    fn keep_successor(&self, touch: &Touch, next: i64) -> Result<()> {
        match self.store.revision(touch.object.row, next)? {
            Some(later) if later.held == touch.after => self.store.remove_revision(touch.object.row, next),
            Some(_) => Ok(()),
            None => self.store.add_revision(touch.object.row, next, touch.before),
        }
    }
}
