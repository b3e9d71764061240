//! Stores the content of one state's versions, writing only what each one changes.

use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::derive::{Live, Touch, content_digest, count_resources, save_changes};
use super::fetch::Download;
use super::secret_calls::may_get_secret_by_call;
use super::shared_secrets::{is_link, may_share_a_secret};
use crate::secrets::seal::SealKey;
use crate::secrets::{Redacted, Redactor, Studied};
use crate::store::{Chore, Derived, Held, Labels, Object, Status, Store, Version, previous_readable};
use crate::terraform::{Address, Fingerprint, Instance, Marked, Path, StateReader, Unreadable, VersionReading};

/// Of JSON. Changed instances past this much are parsed a second time rather than kept.
const KEPT_BYTES: usize = 4 << 20;
/// How many sealed originals may have to be opened to reach one.
const SEAL_CHAIN: usize = 200;

/// An instance that differs from the version before.
struct ChangedInstance {
    entry: usize,
    address: Address,
    digest: Fingerprint,
    kept: Option<Studied>,
}

/// How a version differs from the one before.
#[derive(Default)]
struct Surveyed {
    arrivals: Vec<ChangedInstance>,
    /// In a version that is read again: the entries that are as before, and whose bodies are yet to be masked anew.
    unchanged: Vec<(usize, Address)>,
    /// In a version that is read again: the values that were taken for secrets, and are none.
    harmless: Vec<Fingerprint>,
    departures: Vec<Address>,
    /// Those that are not what they were.
    labels: Vec<(Address, Labels)>,
    /// The ids, ARNs and names of the instances that were looked at.
    identities: Vec<(Address, String)>,
}

pub struct StateWriter<'a> {
    store: &'a Store,
    state: i64,
    objects: HashMap<Address, i64>,
    /// The stored addresses that have a secret key, by their masked spelling. They stay until `settle` renames them.
    awaiting_mask: HashMap<Address, Address>,
    live: Live,
    /// How many of `live` are managed resources.
    resources: usize,
    /// By object, at the same version as `live`.
    labels: HashMap<i64, Labels>,
    /// The position of the version that `live` and `reader` stand at; `Some(None)` is before the first.
    cursor: Option<Option<usize>>,
    reader: StateReader,
    redactor: Redactor,
    /// The version after a late arrival, whose changes are derived again once, before the commit.
    displaced: Option<usize>,
    /// The next readable version, once looked for. Versions are written in order, so it holds until it is passed.
    next: Option<Option<usize>>,
    /// The bodies that hold what today's rules make of their instances.
    fresh_bodies: HashSet<i64>,
    /// The last original sealed: its version, its bytes and the length of its chain.
    sealed: Option<(i64, Arc<Vec<u8>>, usize)>,
}

impl<'a> StateWriter<'a> {
    pub fn new(store: &'a Store, state: i64) -> Result<Self> {
        Ok(Self {
            store,
            state,
            objects: HashMap::default(),
            awaiting_mask: HashMap::default(),
            live: Live::new(),
            resources: 0,
            labels: HashMap::default(),
            cursor: None,
            reader: StateReader::default(),
            redactor: store.redactor(Some(state))?,
            displaced: None,
            next: None,
            fresh_bodies: HashSet::default(),
            sealed: None,
        })
    }

    /// Stores `bytes` as the content of `versions[position]`, or says why they are no state. A version that has content
    /// already is read again: it keeps the bodies that it still holds, masked by today's rules.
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
        let is_read_again = versions[position].is_readable();
        self.seek(previous_readable(versions, position), next.is_none() && !is_read_again)?;
        let surveyed = self.reader.read(bytes).and_then(|reading| Ok((self.survey(&reading, is_read_again)?, reading)));
        let (mut surveyed, reading) = match surveyed {
            Ok(surveyed) => surveyed,
            Err(fault) => {
                self.reader = StateReader::default();
                return Ok(Err(fault));
            }
        };
        self.save_lessons(&surveyed)?;
        if self.learn_keys(&surveyed, &reading)? {
            self.find_objects_awaiting_mask();
            surveyed = self.survey(&reading, is_read_again)?;
        }

        let (row, next_row) = (versions[position].row, next.map(|next| versions[next].row));
        let mut former = HashMap::default();
        if is_read_again {
            former.extend(self.store.revisions_at(row)?.into_iter().map(|revision| (revision.object, revision.held)));
        }
        for (entry, address) in surveyed.unchanged {
            let object = self.object(&address)?;
            let masked = self.redactor.instance(&address, reading.entry(entry)?.0.instance);
            self.keep_masked_anew(&object, self.live[&address], masked)?;
        }
        let mut touches = Vec::new();
        for arrival in surveyed.arrivals {
            let (object, before) = (self.object(&arrival.address)?, self.live.get(&arrival.address).copied());
            let later = next_row.map(|next| self.store.revision(object.row, next)).transpose()?.flatten();
            let stored = [former.get(&object.row).copied().flatten(), later.and_then(|later| later.held)];
            let stored = stored.into_iter().flatten().find(|held| held.digest == arrival.digest);
            let after = match stored {
                Some(held) if !is_read_again => held,
                Some(held) => {
                    self.keep_masked_anew(&object, held, self.masked(arrival, &reading)?)?;
                    held
                }
                None => {
                    let (digest, masked) = (arrival.digest, self.masked(arrival, &reading)?);
                    self.note_what_may_spread(&object.address, &masked)?;
                    self.store.add_body(&object, masked, digest, before)?
                }
            };
            self.live.insert(object.address.clone(), after);
            touches.push(Touch { object, before, after: Some(after) });
        }
        for address in surveyed.departures {
            touches.push(Touch { object: self.object(&address)?, before: self.live.remove(&address), after: None });
        }
        for (address, labels) in surveyed.labels {
            self.save_labels(&address, labels, row, next_row)?;
        }
        if self.save_revisions(row, next_row, &touches, former)? && is_read_again {
            self.note_rewritten()?;
        }
        let version = &mut versions[position];
        version.counts = save_changes(self.store, self.state, row, &touches)?;
        for touch in touches.iter().filter(|touch| touch.object.address.is_managed()) {
            self.resources += usize::from(touch.after.is_some());
            self.resources -= usize::from(touch.before.is_some());
        }
        version.resources = self.resources;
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
        self.labels.clear();
        if let Some(position) = position {
            self.labels = self.store.labels_at(self.state, position)?;
        }
        for (object, head) in self.store.heads(self.state)? {
            let held = match position {
                Some(position) if !is_newest => self.store.held_at(object.row, position)?,
                _ => position.and(head),
            };
            self.live.extend(held.map(|held| (object.address.clone(), held)));
            self.objects.insert(object.address, object.row);
        }
        self.resources = count_resources(&self.live);
        self.find_objects_awaiting_mask();
        Ok(())
    }

    /// Finds what arrived and what left, and learns every secret before anything is stored.
    fn survey(&mut self, reading: &VersionReading, is_read_again: bool) -> Result<Surveyed, Unreadable> {
        let (mut surveyed, mut present, mut changed_bytes) = (Surveyed::default(), HashSet::default(), 0);
        for entry in 0..reading.entry_count() {
            let (Marked { address, instance, marks, schema_version, identity }, size) = reading.entry(entry)?;
            let address = self.stored_address(&address);
            if let Some(labels) = schema_version.map(|schema_version| Labels { schema_version, identity })
                && !self.has_labels(&address, &labels)
            {
                surveyed.labels.push((address.clone(), labels));
            }
            let digest = self.store.key.of_instance(&address, &instance);
            let studied = self.redactor.study(&address, instance, &marks);
            let instance = studied.instance();
            if is_read_again {
                surveyed.harmless.extend(self.redactor.unlearn(&address, &instance.attributes));
            }
            surveyed.identities.extend(instance.names().map(|(name, _)| (address.clone(), name.to_owned())));
            if reading.removed.is_none() {
                present.insert(address.clone());
            }
            match self.live.get(&address).filter(|held| held.digest == digest) {
                Some(held) if is_read_again && !self.fresh_bodies.contains(&held.body) => {
                    surveyed.unchanged.push((entry, address));
                }
                Some(_) => {}
                None => {
                    changed_bytes += size;
                    let kept = (changed_bytes <= KEPT_BYTES || changed_bytes == size).then_some(studied);
                    surveyed.arrivals.push(ChangedInstance { entry, address, digest, kept });
                }
            }
        }
        let absent = || self.live.keys().filter(|address| !present.contains(*address)).cloned().collect();
        let as_stored = |removed: &Vec<Address>| removed.iter().map(|address| self.stored_address(address)).collect();
        Ok(Surveyed { departures: reading.removed.as_ref().map_or_else(absent, as_stored), ..surveyed })
    }

    fn stored_address(&self, address: &Address) -> Address {
        let masked = self.redactor.keys().mask(address);
        self.awaiting_mask.get(&masked).cloned().unwrap_or(masked)
    }

    fn find_objects_awaiting_mask(&mut self) {
        let spellings = self.objects.keys().map(|stored| (self.redactor.keys().mask(stored), stored.clone()));
        self.awaiting_mask = spellings.filter(|(masked, stored)| masked != stored).collect();
    }

    /// Saves which `for_each` keys of the new objects are secret. Returns whether any is, and was not known to be.
    fn learn_keys(&mut self, surveyed: &Surveyed, reading: &VersionReading) -> Result<bool> {
        for ChangedInstance { entry, address, .. } in &surveyed.arrivals {
            if !self.objects.contains_key(address) && self.redactor.suspects_key_of(address) {
                self.redactor.learn_keys(address, &reading.entry(*entry)?.0.instance.attributes);
            }
        }
        let learned = self.redactor.take_learned();
        self.store.add_knowledge(self.state, &learned)?;
        Ok(!learned.keys.is_empty())
    }

    /// A new body can show that another state, or a stored call, holds a secret.
    fn note_what_may_spread(&self, address: &Address, masked: &Instance) -> Result<()> {
        if is_link(address) && may_share_a_secret(self.store, address, masked)? {
            self.store.set_due(Chore::ShareSecrets, true)?;
        }
        if may_get_secret_by_call(&self.redactor, address) {
            self.store.note_unmasked_calls(Some(self.state), 0)?;
        }
        Ok(())
    }

    /// Saves the secrets that are new. None may be taken for a secret that is also the name of something.
    fn save_lessons(&mut self, surveyed: &Surveyed) -> Result<()> {
        let learned = self.redactor.take_learned();
        if !learned.values.is_empty() {
            self.store.spare_identities(&mut self.redactor, Some(self.state))?;
        }
        for (address, identity) in &surveyed.identities {
            self.redactor.spare(address, identity);
        }
        self.store.remove_secret_values(self.state, &surveyed.harmless)?;
        self.store.add_knowledge(self.state, &learned)
    }

    fn object(&mut self, address: &Address) -> Result<Object> {
        let row = match self.objects.get(address) {
            Some(row) => *row,
            None => *self.objects.entry(address.clone()).or_insert(self.store.add_object(self.state, address)?),
        };
        Ok(Object { row, address: address.clone() })
    }

    fn has_labels(&self, address: &Address, labels: &Labels) -> bool {
        let known = self.objects.get(address).and_then(|object| self.labels.get(object));
        known.map_or(*labels == Labels::default(), |known| known == labels)
    }

    /// An identity repeats attributes under their own names, so it is masked as they are.
    fn save_labels(&mut self, address: &Address, mut labels: Labels, row: i64, next: Option<i64>) -> Result<()> {
        let object = self.object(address)?.row;
        self.redactor.mask(Some(address), &Path::default(), &mut labels.identity);
        let old = self.labels.insert(object, labels.clone());
        self.store.set_labels(object, row, next.filter(|_| old.is_some()), &old.unwrap_or_default(), &labels)
    }

    fn masked(&self, arrival: ChangedInstance, reading: &VersionReading) -> Result<Redacted<Instance>> {
        Ok(match arrival.kept {
            Some(studied) => self.redactor.studied(studied),
            None => self.redactor.instance(&arrival.address, reading.entry(arrival.entry)?.0.instance),
        })
    }

    fn keep_masked_anew(&mut self, object: &Object, held: Held, masked: Redacted<Instance>) -> Result<()> {
        self.fresh_bodies.insert(held.body);
        if *masked != *self.store.body(held.body)? {
            self.note_what_may_spread(&object.address, &masked)?;
            self.store.replace_body(object.row, held, masked)?;
            self.note_rewritten()?;
        }
        Ok(())
    }

    /// Other versions' changes, the objects' names and the matches of evidence were derived from the old content.
    fn note_rewritten(&self) -> Result<()> {
        self.store.mark_outdated(Derived::Changes)?;
        self.store.set_due(Chore::PlaceEvidence, true)?;
        self.store.set_due(Chore::Purge, true)
    }

    /// Makes `touches` the revisions of the version `row`, in place of the `former` ones. Returns whether they differ.
    fn save_revisions(
        &self,
        row: i64,
        next: Option<i64>,
        touches: &[Touch],
        mut former: HashMap<i64, Option<Held>>,
    ) -> Result<bool> {
        let mut is_different = false;
        for touch in touches {
            let was = former.remove(&touch.object.row).unwrap_or(touch.before);
            if was != touch.after {
                self.store.set_revision(touch.object.row, row, touch.after)?;
                self.keep_successor(touch.object.row, next, was, touch.after)?;
                is_different = true;
            }
        }
        for (object, was) in former {
            self.store.remove_revision(object, row)?;
            let now = self.live.get(&self.store.object(object)?.address).copied();
            self.keep_successor(object, next, was, now)?;
            is_different = true;
        }
        Ok(is_different)
    }

    /// When an object comes to hold `now` in place of `was`, the version after must go on holding what it held.
    fn keep_successor(&self, object: i64, next: Option<i64>, was: Option<Held>, now: Option<Held>) -> Result<()> {
        let Some(next) = next else { return self.store.set_head(object, now) };
        match self.store.revision(object, next)? {
            Some(later) if later.held == now => self.store.remove_revision(object, next),
            None if was != now => self.store.set_revision(object, next, was),
            _ => Ok(()),
        }
    }
}
