//! Hands a history to the layers that work on plain data.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;

use super::stored_calls::StoredCalls;
use super::versions::History;
use crate::correlate::{CallLog, Position, Recorded, Runs, VersionChange};
use crate::store::{Object, StoredPiece};
use crate::terraform::{Address, Mode, Path, Value};
use crate::timeline::{Changes, Inputs, Timelines, Wanted};

impl History<'_> {
    /// Runs `work` on what the state recorded.
    pub fn with_recorded<T>(&self, work: impl FnOnce(Recorded) -> T) -> Result<T> {
        let (failure, objects) = (&self.failure, RefCell::new(HashMap::default()));
        let object = |address: &Address| -> Option<Object> {
            let mut objects = objects.borrow_mut();
            objects.entry(address.clone()).or_insert_with(|| failure.or_nothing(self.object_at(address))).clone()
        };
        let instance = |address: &Address, at: Position| failure.or_nothing(self.instance(&object(address)?, at.0));
        let revisions = |address: &Address| {
            let tenure = object(address).map(|object| failure.or_nothing(self.tenure(&object))).unwrap_or_default();
            tenure.iter().map(|(at, _)| Position(*at)).collect()
        };
        let actions = |at: Position| failure.or_nothing(self.store.actions_at(self.versions[at.0].row));
        let outcome = work(Recorded {
            versions: &self.versions,
            differ: self.differ(),
            instance: &instance,
            revisions: &revisions,
            actions: &actions,
            last_ingest: self.state.last_ingest,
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
        let calls = StoredCalls::of(self)?;
        let calls = calls.as_ref().map(|calls| calls as &dyn CallLog);
        self.with_recorded(|recorded| Runs::new(recorded, locks, pieces, calls))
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
        let owners = |id: &str| self.or_nothing(self.store.owners(self.state.row, id));
        let calls = StoredCalls::of(self)?;
        let redactor = calls.as_ref().map(|_| self.store.redactor(Some(self.state.row))).transpose()?;
        let mask = |address: &Address, path: &Path, value: &mut Value| {
            if let Some(redactor) = &redactor {
                redactor.mask(Some(address), path, value);
            }
        };
        self.with_recorded(|recorded| {
            let inputs = Inputs { recorded, runs, changes, owners: &owners, mask: &mask };
            Timelines::new(inputs, calls.as_ref().map(|calls| calls as &dyn CallLog), wanted)
        })
    }
}
