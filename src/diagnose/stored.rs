//! Keeps each state's diagnosis in the database, and reads it back.
//!
//! A command that writes ends by diagnosing the states that it has touched. If a reader finds a state with no current
//! diagnosis, as after a kill or in an older database, it diagnoses that state in memory.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use serde::Serialize;

use super::causes::Causes;
use super::diagnosis::{Diagnosis, diagnose};
use super::finding::Finding;
use super::ids::FindingKeys;
use super::run_record::{Overview, RunRecord};
use super::unrecorded::Unrecorded;
use crate::history::{Catalogue, History, StateName, TraceEvent};
use crate::store::{Acknowledgement, State, Store, Version, is_damage};
use crate::time::Period;

/// One state's diagnosis, wherever it comes from.
pub struct Diagnosed<'a> {
    store: &'a Store,
    pub name: StateName,
    pub overview: Overview,
    fresh: Option<Diagnosis>,
    findings: OnceCell<Vec<Finding>>,
    /// Those of the version that was last asked about, with its row.
    causes: RefCell<Option<(i64, Rc<Causes>)>>,
}

impl<'a> Diagnosed<'a> {
    pub fn of(catalogue: &Catalogue<'a>, state: &State) -> Result<Self> {
        let (overview, fresh) = match catalogue.store.diagnosis(state)? {
            Some(overview) => (overview, None),
            None => {
                let fresh = diagnose(&catalogue.history(state)?)?;
                (fresh.overview.clone(), Some(fresh))
            }
        };
        let name = catalogue.name_of(state)?;
        Ok(Self {
            store: catalogue.store,
            name,
            overview,
            fresh,
            findings: OnceCell::new(),
            causes: RefCell::default(),
        })
    }

    /// In the order in which they began, with their acknowledgements. Ignored ones are among them.
    pub fn findings(&self) -> Result<&[Finding]> {
        if let Some(findings) = self.findings.get() {
            return Ok(findings);
        }
        let mut findings = match &self.fresh {
            Some(fresh) => fresh.findings.clone(),
            None => self.store.findings(self.name.row)?,
        };
        let given = self.store.acknowledgements(self.name.row)?.into_iter();
        let mut given: HashMap<String, Acknowledgement> =
            given.map(|(_, given)| (given.finding.clone(), given)).collect();
        for finding in &mut findings {
            finding.state = self.name.clone();
            finding.acknowledgement = given.remove(&finding.id);
        }
        Ok(self.findings.get_or_init(|| findings))
    }

    pub fn keys(&self) -> Result<FindingKeys> {
        match &self.fresh {
            Some(fresh) => Ok(fresh.keys.clone()),
            None => Ok(self.store.finding_keys(self.name.row)?.into_iter().collect()),
        }
    }

    /// Makes sure that the ids which this diagnosis shows are kept.
    pub fn keep_ids(&self) -> Result<()> {
        self.fresh.as_ref().map_or(Ok(()), |fresh| save_keys(self.store, self.name.row, &fresh.keys))
    }

    /// Oldest first. They are all that lasted into the period or wrote a version in it, and perhaps more.
    pub fn runs(&self, period: Period) -> Result<Vec<RunRecord>> {
        match &self.fresh {
            Some(fresh) => Ok(fresh.runs.clone()),
            None => self.store.runs(self.name.row, period),
        }
    }

    /// Those that can have happened in the period, oldest first.
    pub fn unrecorded(&self, period: Period) -> Result<Vec<Unrecorded>> {
        let Some(fresh) = &self.fresh else { return self.store.unrecorded_changes(self.name.row, period) };
        let own = fresh.unrecorded.iter().filter(|change| period.overlaps(change.when.earliest, change.when.latest));
        Ok(own.cloned().collect())
    }

    /// Oldest first.
    pub fn outside_calls(&self, period: Period) -> Result<Vec<TraceEvent>> {
        let Some(fresh) = &self.fresh else { return self.store.outside_calls(self.name.row, period) };
        Ok(fresh.outside_calls.iter().filter(|call| period.contains(call.time)).cloned().collect())
    }

    pub fn causes(&self, version: &Version) -> Result<Rc<Causes>> {
        if let Some((_, causes)) = self.causes.borrow().as_ref().filter(|(row, _)| *row == version.row) {
            return Ok(causes.clone());
        }
        let rows = match &self.fresh {
            Some(fresh) => fresh.causes.get(&version.row).cloned().unwrap_or_default(),
            None => self.store.causes(self.name.row, version.row)?,
        };
        let causes = Rc::new(Causes::new(rows));
        self.causes.replace(Some((version.row, causes.clone())));
        Ok(causes)
    }
}

/// Diagnoses each state that has no current diagnosis, and stores that.
pub fn save_diagnoses(store: &Store) -> Result<()> {
    let catalogue = Catalogue::new(store);
    for row in store.undiagnosed_states()? {
        match store.transaction(|| save(&catalogue.history(&store.state(row)?)?)) {
            // A damaged state must not fail an ingest of the others. The questions about it report the damage.
            Err(error) if is_damage(&error) => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

fn save(history: &History) -> Result<()> {
    let (store, state, diagnosis) = (history.store, history.state.row, diagnose(history)?);
    store.set_diagnosis(state, diagnosis.validity, &diagnosis.overview)?;
    save_keys(store, state, &diagnosis.keys)?;
    for (number, finding) in diagnosis.findings.iter().enumerate() {
        store.add_finding(state, number, finding)?;
    }
    for run in &diagnosis.runs {
        store.add_run(state, run.number, run.extent(&history.versions), run)?;
    }
    for change in &diagnosis.unrecorded {
        store.add_unrecorded_change(state, change.when, change)?;
    }
    for call in &diagnosis.outside_calls {
        store.add_outside_call(state, call.time, call)?;
    }
    for (version, rows) in &diagnosis.causes {
        rows.iter().try_for_each(|row| store.add_cause(state, *version, row))?;
    }
    Ok(())
}

fn save_keys(store: &Store, state: i64, keys: &FindingKeys) -> Result<()> {
    keys.iter().try_for_each(|(key, id)| store.set_finding_key(state, key, id))
}

/// Whether what is stored for the state, if anything, is what its record gives.
pub fn stored_diagnosis_agrees(history: &History) -> Result<bool> {
    let (store, state, all) = (history.store, history.state.row, Period::default());
    let Some(overview) = store.diagnosis::<Overview>(&history.state)? else { return Ok(true) };
    let mut fresh = diagnose(history)?;
    for version in &history.versions {
        let stored = BTreeSet::from_iter(store.causes(state, version.row)?);
        if stored != fresh.causes.remove(&version.row).into_iter().flatten().collect() {
            return Ok(false);
        }
    }
    Ok(are_equal(&[overview], &[fresh.overview])?
        && are_equal(&store.findings(state)?, &fresh.findings)?
        && are_equal(&store.runs(state, all)?, &fresh.runs)?
        && are_equal(&store.unrecorded_changes(state, all)?, &fresh.unrecorded)?
        && are_equal(&store.outside_calls(state, all)?, &fresh.outside_calls)?)
}

fn are_equal<T: Serialize>(stored: &[T], fresh: &[T]) -> Result<bool> {
    Ok(serde_json::to_vec(stored)? == serde_json::to_vec(fresh)?)
}
