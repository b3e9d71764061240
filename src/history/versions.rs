//! One state's versions, and what each object held in them.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::Serialize;

use super::trace::ShownChanges;
use super::version_list::Versions;
use crate::correlate::VersionChange;
use crate::diff::{Action, Change, Differ, Edit};
use crate::evidence::Provenance;
use crate::secrets::Redactor;
use crate::sentence::Command;
use crate::sorting::Sorting;
use crate::store::{Held, Object, Position, Reliance, State, Store, Version, current_version};
use crate::terraform::{Address, AddressPattern, Instance, Mode, Path};
use crate::time::Time;

/// From each position on, what an object held; oldest first.
pub(super) type Tenure = Vec<(Position, Option<Held>)>;

/// What every answer says of the state that it is about.
#[derive(Clone, Debug, Default, Serialize)]
pub struct StateName {
    #[serde(rename = "state")]
    pub name: String,
    #[serde(rename = "state_id")]
    pub url: String,
    #[serde(skip)]
    pub row: i64,
    /// What `--state` must say to select it, unless it is the only one.
    #[serde(skip)]
    selector: Option<String>,
}

impl StateName {
    pub fn new(state: &State, selector: Option<String>) -> Self {
        Self { name: state.name().to_owned(), url: state.url.clone(), row: state.row, selector }
    }

    /// Its name, or its URL where another state has that name.
    pub fn unique(&self) -> &str {
        self.selector.as_deref().unwrap_or(&self.name)
    }

    /// A tfhist command about this state.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut words = vec!["tfhist"];
        words.extend(arguments);
        if let Some(selector) = &self.selector {
            words.extend(["--state", selector]);
        }
        Command::new(&words)
    }
}

pub struct History<'a> {
    pub store: &'a Store,
    pub state: State,
    pub versions: Versions<'a>,
    pub name: StateName,
    tenures: RefCell<HashMap<i64, Rc<Tenure>>>,
    repeated_serials: OnceCell<HashSet<u64>>,
    /// Set while stored content predates a secret that is now known, as it does for `ack` during an ingest.
    redactor: Option<Redactor>,
    /// The first error of a look-up for the layers that work on plain data, and cannot fail.
    pub(super) failure: RefCell<Option<anyhow::Error>>,
    /// What has been asked of the clock, of other states and of CloudTrail.
    pub reliance: RefCell<Reliance>,
}

impl<'a> History<'a> {
    /// For versions that are not saved as they are here.
    pub fn of_versions(store: &'a Store, state: State, versions: Vec<Version>) -> Result<Self> {
        let (name, versions) = (StateName::new(&state, None), Versions::of(store, state.row, versions));
        Self::new(store, state, name, versions)
    }

    pub(super) fn new(store: &'a Store, state: State, name: StateName, versions: Versions<'a>) -> Result<Self> {
        Ok(Self {
            redactor: state.scrub_upto.map(|_| store.redactor(Some(state.row))).transpose()?,
            tenures: RefCell::default(),
            repeated_serials: OnceCell::new(),
            name,
            store,
            state,
            versions,
            failure: RefCell::default(),
            reliance: RefCell::default(),
        })
    }

    /// For work inside [`Self::with_recorded`], which cannot fail by itself. An error gives nothing, and then fails that call.
    pub fn or_nothing<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.failure.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    /// The newest version that can be read, of those up to `at`.
    pub fn readable_at(&self, at: Position) -> Option<Position> {
        self.previous(at.next())
    }

    /// Its serial, if no other version has that too.
    pub fn own_serial(&self, at: Position) -> Option<u64> {
        let repeated = self.repeated_serials.get_or_init(|| {
            let mut seen = HashSet::default();
            self.versions
                .iter()
                .filter_map(|version| version.header.serial)
                .filter(|serial| !seen.insert(*serial))
                .collect()
        });
        self.versions[at].header.serial.filter(|serial| !repeated.contains(serial))
    }

    /// Whether the state was ingested at this time or later.
    pub fn was_ingested_since(&self, time: Time) -> bool {
        let was_ingested = self.state.last_ingest >= Some(time);
        if !was_ingested {
            self.reliance.borrow_mut().wait_for(time);
        }
        was_ingested
    }

    pub fn differ(&self) -> Differ<'a> {
        Differ::new(&self.store.key)
    }

    /// Its name, or its URL where another state has that name.
    pub fn unique_name(&self) -> &str {
        self.name.unique()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.name.command(arguments)
    }

    pub fn positions(&self) -> impl DoubleEndedIterator<Item = Position> + Clone + use<> {
        (0..self.versions.len()).map(Position)
    }

    /// The newest version that can be read.
    pub fn last_readable(&self) -> Option<Position> {
        self.previous(Position(self.versions.len()))
    }

    /// The version that the source gives now. There is none if the whole key is gone.
    pub fn current(&self) -> Option<Position> {
        if self.versions.last()?.departure.is_none() {
            return self.positions().next_back();
        }
        current_version(&self.versions).map(Position)
    }

    /// The last readable version before `at`.
    pub fn previous(&self, at: Position) -> Option<Position> {
        (0..at.0).map(Position).rfind(|before| self.versions[*before].is_readable())
    }

    /// Whether what this version shows as new may be older than it: history starts here, or has a hole before it.
    pub fn is_edge(&self, at: Position) -> bool {
        self.versions[at].after_gap || self.previous(at).is_none()
    }

    /// Who made this version's changes. The oldest version that is left holds other people's work too.
    pub fn author(&self, at: Position) -> Option<&str> {
        self.versions[at].author().filter(|_| self.has_only_its_own_changes(at))
    }

    /// Where this version's changes came from.
    pub fn provenance(&self, at: Position) -> Provenance {
        let is_known = self.has_only_its_own_changes(at) && !self.versions[at].after_gap;
        if is_known { self.versions[at].writer.provenance.clone() } else { Provenance::default() }
    }

    fn has_only_its_own_changes(&self, at: Position) -> bool {
        self.previous(at).is_some() || (at == Position::FIRST && !self.starts_late())
    }

    /// Whether the state had versions before the oldest that is known, or may have had.
    pub fn starts_late(&self) -> bool {
        self.versions.first().is_some_and(|first| first.header.serial.is_none_or(|serial| serial > 1))
    }

    /// The objects that `pattern` names, in address order; all of them without one.
    pub fn objects(&self, pattern: Option<&AddressPattern>) -> Result<Vec<Object>> {
        let Some(pattern) = pattern else { return self.store.objects(self.state.row, "") };
        // One block can hold 50,000 instances, so an address that is spelled exactly is looked for as it is.
        let mut exact = self.store.objects(self.state.row, pattern.as_str())?;
        exact.retain(|found| pattern.covers(found.address.as_str()));
        if !exact.is_empty() && !pattern.as_str().contains('*') {
            return Ok(exact);
        }
        let found =
            pattern.select(self.store.objects(self.state.row, pattern.literal_prefix())?, |found| &found.address);
        if found.is_empty() { Err(self.unknown_address(pattern)?) } else { Ok(found) }
    }

    /// Those of them that the version at `at` holds. It is an error for a pattern to name none.
    pub fn present(&self, pattern: Option<&AddressPattern>, at: Position) -> Result<Vec<Object>> {
        let (objects, mut present) = (self.objects(pattern)?, Vec::new());
        for object in &objects {
            present.extend(self.held(object, at)?.map(|_| object.clone()));
        }
        match pattern {
            Some(pattern) if present.is_empty() => Err(self.absent(&objects, pattern, at)?),
            _ => Ok(present),
        }
    }

    pub fn object_at(&self, address: &Address) -> Result<Option<Object>> {
        Ok(self.store.object_at(self.state.row, address)?.map(|row| Object { row, address: address.clone() }))
    }

    pub(super) fn position(&self, version: i64) -> Option<Position> {
        self.versions.position_of_row(version)
    }

    pub(super) fn tenure(&self, object: &Object) -> Result<Rc<Tenure>> {
        if let Some(tenure) = self.tenures.borrow().get(&object.row) {
            return Ok(tenure.clone());
        }
        let revisions = self.store.revisions_of(object.row)?.into_iter();
        let mut tenure: Tenure =
            revisions.filter_map(|found| Some((self.position(found.version)?, found.held))).collect();
        tenure.order_by_key(|(at, _)| *at);
        Ok(self.tenures.borrow_mut().entry(object.row).or_insert(Rc::new(tenure)).clone())
    }

    /// The versions in which the object has other content than before, oldest first.
    pub fn revisions_with(&self, object: &Object) -> Result<Vec<Position>> {
        Ok(self.tenure(object)?.iter().filter(|(_, held)| held.is_some()).map(|(at, _)| *at).collect())
    }

    pub(super) fn held(&self, object: &Object, at: Position) -> Result<Option<Held>> {
        let tenure = self.tenure(object)?;
        Ok(tenure[..tenure.partition_point(|(from, _)| *from <= at)].last().and_then(|(_, held)| *held))
    }

    /// What the object held in the version at `at`, or in the last readable one before it.
    pub fn instance(&self, object: &Object, at: Position) -> Result<Option<Rc<Instance>>> {
        self.held(object, at)?.map(|held| self.body(&object.address, held)).transpose()
    }

    pub fn instance_at(&self, address: &Address, at: Position) -> Result<Option<Rc<Instance>>> {
        self.object_at(address)?.map_or(Ok(None), |object| self.instance(&object, at))
    }

    pub(super) fn body(&self, address: &Address, held: Held) -> Result<Rc<Instance>> {
        let stored = self.store.body(held.body)?;
        Ok(match &self.redactor {
            Some(redactor) => Rc::new(redactor.instance(address, Instance::clone(&stored)).into_inner()),
            None => stored,
        })
    }

    pub(super) fn masked(&self, address: &Address, stored: Instance) -> Instance {
        match &self.redactor {
            Some(redactor) => redactor.instance(address, stored).into_inner(),
            None => stored,
        }
    }

    /// An object's changes at or around `attribute`, oldest first.
    pub fn changes(&self, object: &Object, attribute: &Path, with_noise: bool) -> Result<Vec<VersionChange>> {
        self.changes_with_values_of(ShownChanges::ALL, object, attribute, with_noise)
    }

    /// The same, in less memory: a change that is not `shown`, and lies wholly within `attribute` comes without its values.
    pub(super) fn changes_with_values_of(
        &self,
        shown: ShownChanges,
        object: &Object,
        attribute: &Path,
        with_noise: bool,
    ) -> Result<Vec<VersionChange>> {
        let needs_values = |version: i64, Edit { path, noise, .. }: &Edit| {
            let is_shown = self.position(version) >= Some(shown.from) && (shown.with_noise || !noise);
            is_shown || attribute.has_index() || path.is_empty() || !attribute.covers(path)
        };
        let stored = self.store.changes_of(object, attribute, with_noise, &needs_values)?.into_iter();
        let entries = stored
            .filter_map(|stored| Some(VersionChange { at: self.position(stored.version)?, change: stored.change }));
        let mut entries: Vec<VersionChange> = entries.collect();
        entries.iter_mut().for_each(|entry| self.mask(&mut entry.change));
        entries.order_by_key(|entry| entry.at);
        Ok(entries)
    }

    /// Everything that one version changed, in address order.
    pub fn changes_at(&self, at: Position) -> Result<Vec<Change>> {
        let (version, mut changes) = (self.versions[at].row, Vec::new());
        for revision in self.store.revisions_at(version)? {
            let stored = self.store.changes_at(&self.store.object(revision.object)?, version)?;
            changes.extend(stored.into_iter().map(|stored| stored.change));
        }
        changes.iter_mut().for_each(|change| self.mask(change));
        changes.order_by(|a, b| a.address.cmp(&b.address));
        Ok(changes)
    }

    /// The resources and outputs that one version changed, and how.
    pub fn actions_at(&self, at: Position) -> Result<BTreeMap<Address, Vec<Action>>> {
        let mut actions = BTreeMap::<Address, Vec<Action>>::new();
        for (address, action) in self.store.actions_at(self.versions[at].row)? {
            if address.mode() != Mode::Data {
                actions.entry(address).or_default().push(action);
            }
        }
        Ok(actions)
    }

    pub(super) fn mask(&self, change: &mut Change) {
        let Some(redactor) = &self.redactor else { return };
        for value in [&mut change.edit.before, &mut change.edit.after].into_iter().flatten() {
            redactor.mask(Some(&change.address), &change.edit.path, value);
        }
    }
}
