//! Works out which state a plan or log belongs to. Evidence names none, and nothing is guessed.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;

use crate::evidence::{Outcome, Piece, StepResult};
use crate::sorting::Sorting;
use crate::store::{Attachment, Chore, Clue, Grounds, OF_UNKNOWN_STATE, Placement, State, Store, StoredPiece};
use crate::terraform::{Address, Value, is_real_id};
use crate::text::{count, some_of};
use crate::tolerances::{LOCK_DELAY, LOCKS_APART, SAMPLE_OF_IDS};

/// A piece is judged again when a state gains something that it was judged by, since that state may fit it better.
pub fn place_evidence(store: &Store) -> Result<()> {
    store.reopen_placements()?;
    let rows = if store.is_due(Chore::PlaceEvidence)? { store.piece_rows()? } else { store.pieces_to_place()? };
    each_placement(store, &rows, |stored, attachment, grounds| {
        if let Some(state) = attachment.state.filter(|_| attachment.state != stored.attachment.state) {
            store.add_knowledge(state, &stored.piece.secrets)?;
        }
        if attachment.state != stored.attachment.state {
            for state in [attachment.state, stored.attachment.state].into_iter().flatten() {
                store.set_unsettled(state, true)?;
            }
        }
        if attachment != stored.attachment {
            store.attach(stored.row, &attachment)?;
        }
        store.save_grounds(stored.row, grounds)
    })?;
    store.set_due(Chore::PlaceEvidence, false)
}

pub fn placements_are_current(store: &Store) -> Result<bool> {
    let mut are_current = true;
    each_placement(store, &store.piece_rows()?, |StoredPiece { attachment: stored, .. }, due, _| {
        are_current &= (stored.placement, stored.state) == (due.placement, due.state);
        Ok(())
    })?;
    Ok(are_current)
}

/// Where a plan that is not stored would belong.
pub fn attachment_of(store: &Store, stored: &StoredPiece) -> Result<Attachment> {
    let states = store.states()?.into_iter().map(|state| (state.row, state)).collect();
    place(store, &states, stored, &mut Grounds::default())
}

fn each_placement(
    store: &Store,
    rows: &[i64],
    mut visit: impl FnMut(&StoredPiece, Attachment, &Grounds) -> Result<()>,
) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let states: HashMap<i64, State> = store.states()?.into_iter().map(|state| (state.row, state)).collect();
    for row in rows {
        let Some(stored) = store.piece(*row)? else { continue };
        let mut grounds = Grounds::default();
        let attachment = place(store, &states, &stored, &mut grounds)?;
        visit(&stored, attachment, &grounds)?;
    }
    Ok(())
}

/// Whatever it asks the states about goes into `grounds`.
fn place<'a>(
    store: &Store,
    states: &HashMap<i64, State>,
    stored: &'a StoredPiece,
    grounds: &mut Grounds<'a>,
) -> Result<Attachment> {
    let attached = |state, reason| Attachment { placement: Placement::Attached, state: Some(state), reason };
    let unattached = |placement, reason| Attachment { placement, state: None, reason };
    if let Some(url) = &stored.file.given_state {
        grounds.clues.push(Clue::Url(url));
        return Ok(match states.values().find(|state| state.url == *url) {
            Some(state) => attached(state.row, "named with --state".into()),
            None => unattached(Placement::Pending, format!("{url} is not in the database")),
        });
    }
    let (mut candidates, mut reason) = candidates(store, &stored.piece, &mut grounds.clues)?;
    if candidates.is_none() || candidates.as_ref().is_some_and(|found| found.len() > 1) {
        let pool = candidates.clone().unwrap_or_else(|| states.keys().copied().collect());
        grounds.lock_time = stored.time();
        if let Some(state) = by_lock(store, stored, &pool)? {
            (candidates, reason) = (Some(vec![state]), format!("{reason}, and only this state was locked then"));
        }
    }
    Ok(match candidates.as_deref() {
        Some([state]) => attached(*state, reason),
        Some([]) => unattached(Placement::Pending, OF_UNKNOWN_STATE.into()),
        None => unattached(Placement::Pending, format!("{reason}, and its time does not point to one state's lock")),
        Some(several) => {
            let mut names: Vec<&str> = several.iter().filter_map(|row| Some(states.get(row)?.name())).collect();
            names.order();
            unattached(Placement::Ambiguous, format!("fits {}", some_of(names, 3)))
        }
    })
}

/// The states that its content fits best, and why. `None` when it gives nothing to go by.
fn candidates<'a>(store: &Store, piece: &'a Piece, clues: &mut Vec<Clue<'a>>) -> Result<(Option<Vec<i64>>, String)> {
    if let Some((_, lineage)) = &piece.base {
        clues.push(Clue::Lineage(lineage));
        return Ok((Some(store.states_with_lineage(lineage)?), "same lineage".into()));
    }
    // What a run created is in no state if the run could not save it, or was stopped before it did.
    let was_stopped = piece.outcome != Outcome::Succeeded && piece.refreshed_anything();
    let may_not_have_saved = piece.failed_to_save() || was_stopped;
    let is_unsaved = |id: &Value| may_not_have_saved && piece.steps.iter().any(|step| step.id == *id);
    let telling = piece.mentions.iter().filter(|(address, mention)| {
        address.is_managed() && !mention.id.holds_placeholder() && !is_unsaved(&mention.id)
    });
    let pairs =
        telling.filter_map(|(address, mention)| Some((address, mention.id.as_str().filter(|id| is_real_id(id))?)));
    let pairs: Vec<_> = pairs.take(SAMPLE_OF_IDS).collect();
    if !pairs.is_empty() {
        clues.extend(pairs.iter().flat_map(|(address, id)| [Clue::Address(address), Clue::Id(address, id)]));
        return by_ids(store, &pairs);
    }
    if piece.mentions.is_empty() {
        return Ok((None, "it names no resource".into()));
    }
    let mut votes = BTreeMap::<i64, usize>::new();
    for address in piece.mentions.keys().take(SAMPLE_OF_IDS) {
        clues.push(Clue::Address(address));
        store.states_with_address(address)?.into_iter().for_each(|state| *votes.entry(state).or_default() += 1);
    }
    let (best, named) = (votes.values().copied().max().unwrap_or(0), piece.mentions.len().min(SAMPLE_OF_IDS));
    // A creation that fails leaves its address in no state, and such a log claims nothing that could mislead.
    if best == 0 && !piece.steps.is_empty() && piece.steps.iter().all(|step| step.result == StepResult::Errored) {
        return Ok((None, "all that it names failed to be created".into()));
    }
    if best == 0 && piece.failed_to_save() {
        return Ok((None, "it could not save what it created".into()));
    }
    let fits = votes.into_iter().filter(|(_, votes)| *votes == best && best * 2 > named).map(|(state, _)| state);
    Ok((Some(fits.collect()), format!("it gives no ids, but {best} of its {named} addresses match")))
}

fn by_ids(store: &Store, pairs: &[(&Address, &str)]) -> Result<(Option<Vec<i64>>, String)> {
    let mut votes = BTreeMap::<i64, usize>::new();
    for (address, id) in pairs {
        store.states_with_pair(address, id)?.into_iter().for_each(|state| *votes.entry(state).or_default() += 1);
    }
    let best = votes.values().copied().max().unwrap_or(0);
    let mut fits = Vec::new();
    for (state, _) in votes.into_iter().filter(|(_, votes)| *votes == best && best * 2 >= pairs.len()) {
        // Dev and prod share addresses and some names; other ids at the same addresses tell them apart.
        let mut conflicts = 0;
        if best < pairs.len() {
            let held = pairs.iter().map(|(address, _)| store.object_at(state, address));
            conflicts = held.collect::<Result<Vec<_>>>()?.iter().flatten().count() - best;
        }
        fits.extend((conflicts * 4 <= best).then_some(state));
    }
    Ok((Some(fits), format!("the state has {best} of its {}", count(pairs.len(), "id"))))
}

/// The one state that was locked at the time or, of several, whose lock began then.
fn by_lock(store: &Store, stored: &StoredPiece, pool: &[i64]) -> Result<Option<i64>> {
    let Some(time) = stored.time() else { return Ok(None) };
    let mut locked = Vec::new();
    for state in pool {
        locked.extend(store.distance_to_lock(*state, time, LOCK_DELAY)?.map(|distance| (distance, *state)));
    }
    locked.order();
    Ok(match locked[..] {
        [(_, state)] => Some(state),
        [(nearest, state), (next, _), ..] if nearest <= LOCKS_APART && next > nearest + LOCKS_APART => Some(state),
        _ => None,
    })
}
