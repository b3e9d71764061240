//! Keeps each state's diagnosis in the database, and checks it.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::IgnoredAny;

use super::coverage::tally_of;
use super::excerpt::{Excerpt, Focus};
use super::finding::{Finding, FindingStatus};
use super::run_record::{CoverageTally, Overview};
use super::stored::{Diagnosed, save_keys};
use crate::history::{Catalogue, History, current_locations};
use crate::store::{FindingFilter, FindingListing, Store, is_damage};
use crate::time::Period;

/// Diagnoses each state that has no current diagnosis, and stores that.
pub fn save_diagnoses(store: &Store) -> Result<()> {
    let catalogue = Catalogue::new(store);
    store.transaction(|| store.save_trail_summary())?;
    for row in store.undiagnosed_states()? {
        let outcome = store.transaction(|| {
            let state = store.state(row)?;
            match store.diagnosis::<IgnoredAny>(&state)? {
                Some(_) => store.renew_diagnosis(row),
                None => save(catalogue.history(&state)?),
            }
        });
        match outcome {
            // A damaged state must not fail an ingest of the others. The questions about it report the damage.
            Err(error) if is_damage(&error) => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

fn diagnosed_afresh(history: History) -> Result<Excerpt> {
    let diagnosed = Diagnosed::afresh(&history)?;
    Excerpt::of(Focus::new(Rc::new(history), Rc::new(diagnosed), Period::default(), &[])?)
}

fn save(history: History) -> Result<()> {
    let whole = diagnosed_afresh(history)?;
    let (history, diagnosis) = (&whole.history, whole.diagnosed.fresh.as_ref().context("a fresh diagnosis")?);
    let (store, state) = (history.store, history.state.row);
    store.set_diagnosis(state, &diagnosis.reliance, &(&diagnosis.overview, tally_of(&whole, &whole.blind_spots())))?;
    save_keys(store, state, &diagnosis.keys)?;
    for (number, finding) in diagnosis.findings.iter().enumerate() {
        store.add_finding(state, number, &listing_of(finding), finding)?;
    }
    for run in &diagnosis.runs {
        store.add_run(state, run.number, run.extent(&history.versions), run)?;
    }
    for change in &diagnosis.unrecorded {
        store.add_unrecorded_change(state, change.when, change)?;
    }
    for call in &diagnosis.outside_calls {
        store.add_outside_call(state, call.time, call.actor.as_deref(), call)?;
    }
    for (version, rows) in &diagnosis.causes {
        rows.iter().try_for_each(|row| store.add_cause(state, *version, row))?;
    }
    for place in &diagnosis.places {
        store.add_place(state, place.listing, &(&place.spot, place.inferred_zone))?;
    }
    for (body, location) in current_locations(store, state)? {
        store.add_remote_location(state, body, &location)?;
    }
    store.save_sieve_of_state(state)
}

fn listing_of(finding: &Finding) -> FindingListing<'_> {
    FindingListing {
        id: &finding.id,
        kind: finding.kind.as_str(),
        severity: finding.severity.as_str(),
        confidence: finding.confidence.as_str(),
        status: finding.status.as_str(),
        is_resolved: finding.status == FindingStatus::Resolved,
        address: finding.address.as_deref(),
        attribute: finding.attribute.as_ref().map(ToString::to_string),
        caused_by: finding.caused_by.as_deref(),
        began: finding.time(),
        span: finding.span(),
    }
}

/// Whether what is stored for the state, if anything, is what its record gives.
pub fn stored_diagnosis_agrees(history: History) -> Result<bool> {
    let (store, state, all) = (history.store, history.state.clone(), Period::default());
    let Some((overview, tally)) = store.diagnosis::<(Overview, CoverageTally)>(&state)? else { return Ok(true) };
    let (stored, whole) = (Diagnosed::of(&Catalogue::new(store), &state)?, diagnosed_afresh(history)?);
    let (fresh, state) = (whole.diagnosed.fresh.as_ref().context("a fresh diagnosis")?, state.row);
    for version in whole.history.versions.iter() {
        let stored = BTreeSet::from_iter(store.causes(state, version.row)?);
        if stored != fresh.causes.get(&version.row).into_iter().flatten().cloned().collect() {
            return Ok(false);
        }
    }
    let places = fresh.places.iter().filter_map(|place| stored.place_of(place.listing.piece).transpose());
    Ok(are_equal(&overview, &fresh.overview)?
        && are_equal(&tally, &tally_of(&whole, &whole.blind_spots()))?
        && are_equal(&store.findings::<Finding>(state, FindingFilter::default())?, &fresh.findings)?
        && are_equal(&stored.runs(all)?, &fresh.runs)?
        && are_equal(&stored.unrecorded(all)?, &fresh.unrecorded)?
        && are_equal(&stored.outside_calls(all)?, &fresh.outside_calls)?
        && are_equal(&places.collect::<Result<Vec<_>>>()?, &fresh.places)?
        && store.remote_locations(state)? == current_locations(store, state)?
        && store.sieve_of_state_agrees(state)?)
}

fn are_equal<T: Serialize>(stored: &T, fresh: &T) -> Result<bool> {
    Ok(serde_json::to_vec(stored)? == serde_json::to_vec(fresh)?)
}
