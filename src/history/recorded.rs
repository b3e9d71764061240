//! Hands a history to the layers that work on plain data.

use std::cell::RefCell;
use std::collections::BTreeSet;

use anyhow::Result;
use foldhash::HashMap;

use super::stored_calls::StoredCalls;
use super::versions::History;
use crate::correlate::{CallLog, Recorded, Run, Runs};
use crate::evidence::StepResult;
use crate::store::{Object, Position, StoredPiece};
use crate::terraform::{Address, Mode, Path, Value};
use crate::timeline::{Changes, Inputs, Timelines, Wanted};

impl History<'_> {
    /// Runs `work` on what the state recorded.
    pub fn with_recorded<T>(&self, work: impl FnOnce(Recorded) -> T) -> Result<T> {
        let objects = RefCell::new(HashMap::default());
        let object = |address: &Address| -> Option<Object> {
            let mut objects = objects.borrow_mut();
            objects.entry(address.clone()).or_insert_with(|| self.or_nothing(self.object_at(address))).clone()
        };
        let instance = |address: &Address, at: Position| self.or_nothing(self.instance(&object(address)?, at));
        let revisions = |address: &Address| {
            let tenure = object(address).map(|object| self.or_nothing(self.tenure(&object))).unwrap_or_default();
            tenure.iter().map(|(at, _)| *at).collect()
        };
        let actions = |at: Position| self.or_nothing(self.store.actions_at(self.versions[at].row));
        let outcome = work(Recorded {
            versions: &self.versions,
            differ: self.differ(),
            instance: &instance,
            revisions: &revisions,
            actions: &actions,
            is_ingested_until: &|time| self.was_ingested_since(time),
        });
        self.failure.take().map_or(Ok(outcome), Err)
    }

    pub fn runs(&self) -> Result<Runs> {
        self.runs_of(self.store.pieces_of_state(Some(self.state.row))?)
    }

    /// The same runs, and that of a plan which is not stored.
    pub fn runs_with(&self, plan: StoredPiece) -> Result<Runs> {
        let mut pieces = self.store.pieces_of_state(Some(self.state.row))?;
        pieces.push(plan);
        self.runs_of(pieces)
    }

    /// The same runs, whose plans and logs are whole only for these resources.
    pub fn runs_about(&self, addresses: &BTreeSet<Address>) -> Result<Runs> {
        self.runs_of(self.pieces_about(addresses)?)
    }

    pub(super) fn pieces_about(&self, addresses: &BTreeSet<Address>) -> Result<Vec<StoredPiece>> {
        let mut pieces = Vec::new();
        self.store.each_piece_of_state(Some(self.state.row), |mut stored| {
            stored.piece.keep_only(|address| addresses.contains(address));
            pieces.push(stored);
        })?;
        Ok(pieces)
    }

    /// The same runs, for knowing which there were.
    pub fn runs_in_outline(&self) -> Result<Runs> {
        self.runs_about(&BTreeSet::new())
    }

    pub fn runs_of(&self, pieces: Vec<StoredPiece>) -> Result<Runs> {
        let locks = self.store.locks(self.state.row)?;
        let calls = StoredCalls::of(self)?;
        let calls = calls.as_ref().map(|calls| calls as &dyn CallLog);
        self.with_recorded(|recorded| Runs::new(recorded, locks, pieces, calls))
    }

    /// The resources that the run's log shows as changed, and that none of its versions changed.
    pub fn unrecorded_by(&self, run: &Run) -> Result<BTreeSet<Address>> {
        let steps = run.log().into_iter().flat_map(|log| &log.steps);
        let done = steps.filter(|step| step.result == StepResult::Done && step.address.is_managed());
        let mut addresses: BTreeSet<Address> = done.map(|step| step.address.with_deposed(None)).collect();
        let is_newer_than_ingest = run.wrote.is_empty() && !self.was_ingested_since(run.ended);
        let is_before_history = run.wrote.is_empty() && run.base.is_none();
        let mut versions = run.wrote.iter().map(|at| &self.versions[*at]);
        if addresses.is_empty()
            || is_newer_than_ingest
            || is_before_history
            || versions.any(|version| !version.is_readable())
        {
            return Ok(BTreeSet::new());
        }
        // The version that the run wrote may be the one that is missing.
        let next = run.after().and_then(|after| self.versions.get(after.0 + 1));
        if next.is_some_and(|next| next.after_gap || !next.is_readable()) {
            return Ok(BTreeSet::new());
        }
        for at in &run.wrote {
            for address in self.actions_at(*at)?.keys() {
                addresses.remove(&address.with_deposed(None));
            }
        }
        Ok(addresses)
    }

    /// The changes of every resource and output.
    pub fn all_changes(&self) -> Result<Changes> {
        self.changes_of(self.objects(None)?.iter().filter(|object| object.address.mode() != Mode::Data))
    }

    pub(super) fn changes_of<'o>(&self, objects: impl Iterator<Item = &'o Object>) -> Result<Changes> {
        let mut all = Vec::new();
        for object in objects {
            all.push((object.address.clone(), self.changes(object, &Path::default(), false)?));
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
