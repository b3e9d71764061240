//! Finds a finding by its id.

use anyhow::Result;

use super::diagnosis::diagnose;
use super::finding::Finding;
use crate::error::hinted;
use crate::history::Catalogue;
use crate::store::{State, Store};

const SHORTEST_ID: usize = 4;

/// The one finding, ignored or not, whose id starts with `id`.
pub fn find_by_id(catalogue: &Catalogue, names: &[String], id: &str) -> Result<(State, Finding)> {
    let store = catalogue.store;
    let mut found = Vec::new();
    if names.is_empty() && store.indexes_findings()? {
        let likely: Result<Vec<State>> = store.likely_places_of(id)?.into_iter().map(|row| store.state(row)).collect();
        found = with_id(catalogue, likely?, id)?;
    }
    if found.is_empty() {
        found = with_id(catalogue, catalogue.select(names)?, id)?;
    }
    if found.len() > 1 {
        return Err(hinted(format!("several findings have an id that starts with {id}"), "give more of it"));
    }
    found.pop().ok_or_else(|| hinted(format!("no finding has the id {id}"), "`tfhist diagnose --all` lists them"))
}

/// Those whose own id starts so or, if there are none, those that had such an id with less evidence.
fn with_id(catalogue: &Catalogue, states: Vec<State>, id: &str) -> Result<Vec<(State, Finding)>> {
    if id.len() < SHORTEST_ID {
        return Ok(Vec::new());
    }
    let (mut by_id, mut by_other_id) = (Vec::new(), Vec::new());
    for state in states {
        for finding in diagnose(&catalogue.history(&state)?, &[])?.findings {
            if finding.id.starts_with(id) {
                by_id.push((state.clone(), finding));
            } else if finding.other_ids.iter().any(|other| other.starts_with(id)) {
                by_other_id.push((state.clone(), finding));
            }
        }
    }
    Ok(if by_id.is_empty() { by_other_id } else { by_id })
}

/// In a database of many states, notes the ids in those that have changed.
pub fn index_findings(store: &Store) -> Result<()> {
    if !store.indexes_findings()? {
        return Ok(());
    }
    let catalogue = Catalogue::new(store);
    store.transaction(|| {
        for row in store.unindexed_states()? {
            // A damaged state must not fail an ingest of the others. The questions about it report the damage.
            let diagnosis = catalogue.history(&store.state(row)?).and_then(|history| diagnose(&history, &[]));
            let findings = diagnosis.map(|diagnosis| diagnosis.findings).unwrap_or_default();
            store.index_findings(
                row,
                findings.iter().flat_map(|finding| finding.other_ids.iter().chain([&finding.id])),
            )?;
        }
        Ok(())
    })
}
