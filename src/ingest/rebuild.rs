//! Builds derived tables again from the record.

use anyhow::Result;

use super::derive::rederive;
use crate::store::{Chore, Derived, State, Store};

/// Rebuilds the parts that other code than this derived, as after an upgrade.
pub(super) fn rebuild_outdated(store: &Store) -> Result<()> {
    for part in Derived::PARTS {
        if !store.is_current(part)? {
            rebuild(store, part, &store.states()?)?;
            store.mark_current(part)?;
        }
    }
    Ok(())
}

/// Matches and diagnoses are only marked as due.
pub fn rebuild(store: &Store, part: Derived, states: &[State]) -> Result<()> {
    match part {
        Derived::Changes => {
            for state in states {
                store.transaction(|| rebuild_changes(store, state))?;
            }
            Ok(())
        }
        Derived::Matches => store.transaction(|| {
            for state in states {
                store.set_unsettled(state.row, true)?;
            }
            store.set_due(Chore::PlaceEvidence, true)
        }),
        Derived::Clues => store.set_due(Chore::PlaceEvidence, true),
        Derived::EventNames => store.transaction(|| store.rebuild_event_index()),
        Derived::EventSpans => store.transaction(|| store.rebuild_event_spans()),
        Derived::Diagnoses => store.drop_all_diagnoses(),
    }
}

fn rebuild_changes(store: &Store, state: &State) -> Result<()> {
    rederive(store, state.row)?;
    store.drop_diagnoses_around(state.row)?;
    for object in store.objects(state.row, "")? {
        store.remove_unused_bodies(object.row)?;
        store.rebuild_names(&object)?;
    }
    Ok(())
}
