//! Hands a history to the layers that work on plain data.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;

use super::versions::History;
use crate::correlate::{Position, Recorded, Runs, VersionChange};
use crate::evidence::Event;
use crate::store::{Object, Store, StoredPiece};
use crate::terraform::{Address, Fingerprint, Mode, Path, Value};
use crate::time::Window;
use crate::timeline::{CallLog, Changes, Inputs, Timelines, Wanted};

/// Those layers cannot fail. So a lookup that does gives them nothing, and then fails the whole.
#[derive(Default)]
struct FirstFailure(RefCell<Option<anyhow::Error>>);

impl FirstFailure {
    fn or_nothing<T: Default>(&self, outcome: Result<T>) -> T {
        outcome.unwrap_or_else(|error| {
            self.0.borrow_mut().get_or_insert(error);
            T::default()
        })
    }

    fn unless_failed<T>(&self, outcome: T) -> Result<T> {
        self.0.take().map_or(Ok(outcome), Err)
    }
}

struct StoredCalls<'a> {
    store: &'a Store,
    failure: &'a FirstFailure,
}

impl CallLog for StoredCalls<'_> {
    fn naming(&self, names: &[Fingerprint]) -> Vec<Event> {
        self.failure.or_nothing(self.store.events_naming(names))
    }

    fn by_terraform_during(&self, windows: &[Window]) -> Vec<Event> {
        self.failure.or_nothing(self.store.terraform_events_during(windows))
    }
}

impl History<'_> {
    /// Runs `work` on what the state recorded.
    pub fn with_recorded<T>(&self, work: impl FnOnce(Recorded) -> T) -> Result<T> {
        let (failure, objects) = (FirstFailure::default(), RefCell::new(HashMap::default()));
        let object = |address: &Address| -> Option<Object> {
            let mut objects = objects.borrow_mut();
            objects.entry(address.clone()).or_insert_with(|| failure.or_nothing(self.object_at(address))).clone()
        };
        let instance = |address: &Address, at: Position| failure.or_nothing(self.instance(&object(address)?, at.0));
        let revisions = |address: &Address| {
            let tenure = object(address).map(|object| failure.or_nothing(self.tenure(&object))).unwrap_or_default();
            tenure.iter().map(|(at, _)| Position(*at)).collect()
        };
        let outcome = work(Recorded {
            versions: &self.versions,
            differ: self.differ(),
            instance: &instance,
            revisions: &revisions,
        });
        failure.unless_failed(outcome)
    }

    pub fn runs(&self) -> Result<Runs> {
        self.runs_of(self.store.pieces_of_state(Some(self.state.row))?)
    }

    /// The same runs, whose plans and logs are whole only for these resources.
    pub fn runs_about(&self, addresses: &BTreeSet<Address>) -> Result<Runs> {
        let mut pieces = Vec::new();
        self.store.each_piece_of_state(Some(self.state.row), |mut stored| {
            stored.piece.keep_only(|address| addresses.contains(address));
            pieces.push(stored);
        })?;
        self.runs_of(pieces)
    }

    /// The same runs, for listing them.
    pub fn runs_in_outline(&self) -> Result<Runs> {
        self.runs_about(&BTreeSet::new())
    }

    fn runs_of(&self, pieces: Vec<StoredPiece>) -> Result<Runs> {
        let locks = self.store.locks(self.state.row)?;
        self.with_recorded(|recorded| Runs::new(recorded, locks, pieces))
    }

    /// The changes of every resource and output.
    pub fn all_changes(&self) -> Result<Changes> {
        self.changes_of(self.objects(None)?.iter().filter(|object| object.address.mode() != Mode::Data))
    }

    pub(super) fn changes_of<'o>(&self, objects: impl Iterator<Item = &'o Object>) -> Result<Changes> {
        let mut all = Vec::new();
        for object in objects {
            let traced = self.changes(object, &Path::default(), false)?.into_iter();
            let changes = traced.map(|traced| VersionChange { at: Position(traced.at), change: traced.change });
            all.push((object.address.clone(), changes.collect()));
        }
        Ok(all.into_iter().collect())
    }

    pub fn timelines(&self, runs: &Runs, changes: &Changes, wanted: Wanted) -> Result<Timelines> {
        let failure = FirstFailure::default();
        let owners = |id: &str| failure.or_nothing(self.store.owners(self.state.row, id));
        let calls = self.store.has_events()?.then_some(StoredCalls { store: self.store, failure: &failure });
        let redactor = calls.as_ref().map(|_| self.store.redactor(Some(self.state.row))).transpose()?;
        let mask = |address: &Address, path: &Path, value: &mut Value| {
            if let Some(redactor) = &redactor {
                redactor.mask(Some(address), path, value);
            }
        };
        let timelines = self.with_recorded(|recorded| {
            let inputs =
                Inputs { recorded, runs, changes, owners: &owners, mask: &mask, last_ingest: self.state.last_ingest };
            Timelines::new(inputs, calls.as_ref().map(|calls| calls as &dyn CallLog), wanted)
        })?;
        failure.unless_failed(timelines)
    }
}
