//! Reads a state's diagnosis.
//!
//! A command that writes ends by diagnosing the states that it has touched. If a reader finds a state with no current
//! diagnosis, as after a kill or in an older database, it diagnoses that state in memory.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;

use super::causes::Causes;
use super::diagnosis::{Diagnosis, diagnose};
use super::finding::{Finding, FindingStatus};
use super::ids::FindingKeys;
use super::placements::PiecePlace;
use super::review::FindingRule;
use super::run_record::{CoverageTally, Overview, RunRecord};
use super::unrecorded::Unrecorded;
use crate::history::{Catalogue, History, StateName, TraceEvent};
use crate::store::{Acknowledgement, FindingFilter, State, Store, Version};
use crate::time::Period;

/// To look for more than these in each stored finding takes longer than to parse it.
const FEW_ADDRESSES: usize = 16;

/// One state's diagnosis, wherever it comes from.
pub struct Diagnosed<'a> {
    store: &'a Store,
    pub name: StateName,
    pub overview: Overview,
    /// Of the whole history. Only a stored diagnosis has it.
    pub tally: Option<CoverageTally>,
    pub(super) fresh: Option<Diagnosis>,
    state: State,
    /// The config's `[[severity]]` entries.
    pub severity_rules: &'a [FindingRule],
    findings: OnceCell<Rc<[Finding]>>,
    /// Those of the version that was last asked about, with its row.
    causes: RefCell<Option<(i64, Rc<Causes>)>>,
}

impl<'a> Diagnosed<'a> {
    pub fn of(catalogue: &Catalogue<'a>, state: &State) -> Result<Self> {
        let name = catalogue.name_of(state)?;
        Ok(match catalogue.store.diagnosis(state)? {
            Some((overview, tally)) => Self::new(catalogue.store, state, name, overview, Some(tally), None),
            None => Self::afresh(&catalogue.history(state)?)?,
        })
    }

    pub(super) fn afresh(history: &History<'a>) -> Result<Self> {
        let fresh = diagnose(history)?;
        Ok(Self::new(history.store, &history.state, history.name.clone(), fresh.overview.clone(), None, Some(fresh)))
    }

    fn new(
        store: &'a Store,
        state: &State,
        name: StateName,
        overview: Overview,
        tally: Option<CoverageTally>,
        fresh: Option<Diagnosis>,
    ) -> Self {
        Self {
            store,
            name,
            overview,
            tally,
            fresh,
            state: state.clone(),
            severity_rules: &[],
            findings: OnceCell::new(),
            causes: RefCell::default(),
        }
    }

    /// In the order in which they began, with their acknowledgements. Ignored ones are among them.
    pub fn findings(&self) -> Result<&[Finding]> {
        Ok(self.shared_findings()?)
    }

    fn shared_findings(&self) -> Result<&Rc<[Finding]>> {
        if let Some(findings) = self.findings.get() {
            return Ok(findings);
        }
        let findings = self.findings_that_fit(FindingFilter::default())?;
        Ok(self.findings.get_or_init(|| findings.into()))
    }

    pub fn findings_that_fit(&self, filter: FindingFilter) -> Result<Vec<Finding>> {
        let fits = |finding: &&Finding| {
            finding.overlaps(filter.period) && !(filter.only_unresolved && finding.status == FindingStatus::Resolved)
        };
        let findings = match &self.fresh {
            Some(fresh) => fresh.findings.iter().filter(fits).cloned().collect(),
            None => self.store.findings::<Finding>(self.name.row, filter)?,
        };
        self.with_what_applies_on_reading(findings)
    }

    /// All that are about the whole state or name an address which starts in one of these ways, and perhaps more.
    pub fn findings_at(&self, starts: &[&str]) -> Result<Rc<[Finding]>> {
        if self.fresh.is_some() || self.findings.get().is_some() || starts.len() > FEW_ADDRESSES {
            return self.shared_findings().cloned();
        }
        Ok(self.with_what_applies_on_reading(self.store.findings_naming(self.name.row, starts)?)?.into())
    }

    fn with_what_applies_on_reading(&self, mut findings: Vec<Finding>) -> Result<Vec<Finding>> {
        let given = if findings.is_empty() { Vec::new() } else { self.store.acknowledgements(self.name.row)? };
        let mut given: HashMap<String, Acknowledgement> =
            given.into_iter().map(|(_, given)| (given.finding.clone(), given)).collect();
        for finding in &mut findings {
            finding.state = self.name.clone();
            finding.acknowledgement = given.remove(&finding.id);
            finding.first_seen = self.store.first_sighting(self.name.row, &finding.id)?;
            if let Some(severity) = self
                .severity_rules
                .iter()
                .find(|rule| rule.matches(&self.state, finding))
                .and_then(|rule| rule.severity)
            {
                finding.regrade(severity);
            }
        }
        Ok(findings)
    }

    /// Of the plan or log with this row.
    pub fn place_of(&self, piece: i64) -> Result<Option<PiecePlace>> {
        let Some(Diagnosis { places, .. }) = &self.fresh else {
            let stored = self.store.place_of_piece(piece)?;
            return Ok(stored.map(|(listing, (spot, inferred_zone))| PiecePlace { listing, spot, inferred_zone }));
        };
        Ok(places.binary_search_by_key(&piece, |place| place.listing.piece).ok().map(|index| places[index].clone()))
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

pub(super) fn save_keys(store: &Store, state: i64, keys: &FindingKeys) -> Result<()> {
    keys.iter().try_for_each(|(key, id)| store.set_finding_key(state, key, id))
}
