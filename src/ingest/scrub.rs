//! Masks what was stored before it was known to be secret.

use anyhow::Result;

use super::derive::rederive;
use crate::secrets::{Redactor, Rules};
use crate::store::{Chore, Occasion, Store};
use crate::terraform::Path;

/// Returns how many objects held something that is now masked.
pub fn scrub_state(store: &Store, state: i64) -> Result<usize> {
    let (mut redactor, objects) = (store.redactor(Some(state))?, store.objects(state, "")?);
    let mut exposed = vec![false; objects.len()];
    // A rule can make a value secret, and with it every copy, so this goes round until nothing new is learned.
    while let Some(upto) = store.state(state)?.scrub_upto {
        for (object, exposed) in objects.iter().zip(&mut exposed) {
            *exposed = false;
            store.each_body(object.row, |held, text| {
                if held.body <= upto {
                    *exposed |= redactor.review(&object.address, &Store::parse_body(text)?.attributes);
                }
                Ok(())
            })?;
        }
        store.spare_identities(&mut redactor, Some(state))?;
        store.set_scrub_upto(state, None)?;
        store.add_knowledge(state, &redactor.take_learned())?;
    }
    let exposed: Vec<_> =
        objects.iter().zip(exposed).filter_map(|(object, exposed)| exposed.then_some(object)).collect();
    for object in &exposed {
        store.rewrite_bodies(object, |instance| redactor.instance(&object.address, instance))?;
    }
    if !exposed.is_empty() {
        rederive(store, state)?;
        store.set_unsettled(state, true)?;
        store.set_due(Chore::PlaceEvidence, true)?;
        store.set_due(Chore::Purge, true)?;
    }
    Ok(exposed.len())
}

/// Evidence is masked with every state's secrets, and with those of plans that belong to no state yet.
pub fn evidence_redactor(store: &Store) -> Result<Redactor> {
    let mut redactor = store.redactor(None)?;
    store.each_piece_of_state(None, |stored| {
        redactor.absorb(stored.piece.secrets.clone());
        stored.piece.spare_own_ids(&mut redactor);
    })?;
    if !redactor.take_learned().values.is_empty() {
        store.spare_identities(&mut redactor, None)?;
    }
    Ok(redactor)
}

/// Returns how many files held something that is now masked.
pub fn scrub_evidence(store: &Store) -> Result<usize> {
    let (files, mut exposed) = (store.evidence_files()?, 0);
    store.set_due(Chore::ScrubEvidence, false)?;
    if files.is_empty() {
        return Ok(0);
    }
    let redactor = evidence_redactor(store)?;
    for file in files {
        let mut is_exposed = false;
        for stored in store.pieces_of_file(file.row)? {
            let masked = redactor.evidence(stored.piece.clone());
            if *masked != stored.piece {
                store.replace_piece(stored.row, &masked)?;
                is_exposed = true;
            }
        }
        for pack in store.packs_of(file.row)? {
            let events = store.all_events_in(pack)?;
            let masked: Vec<_> = events.iter().map(|event| redactor.evidence(event.clone())).collect();
            if !masked.iter().map(|event| &**event).eq(&events) {
                store.replace_events(pack, &masked)?;
                is_exposed = true;
            }
        }
        if is_exposed {
            store.save_evidence_file(&file, Occasion::Ordinary)?;
            store.set_due(Chore::Purge, true)?;
            exposed += 1;
        }
    }
    Ok(exposed)
}

/// The user's mask patterns that name nothing in the history, as a mistyped one does.
pub fn unmatched_masks(store: &Store) -> Result<Vec<String>> {
    let mut unmatched = store.rules()?.mask;
    for state in store.states()? {
        for object in store.objects(state.row, "")? {
            if unmatched.is_empty() {
                return Ok(unmatched);
            }
            store.each_body(object.row, |_, text| {
                let attributes = Store::parse_body(text)?.attributes;
                let paths = attributes
                    .secret_paths(&Path::default())
                    .into_iter()
                    .chain(attributes.leaves().into_iter().map(|(path, _)| path));
                paths.for_each(|path| unmatched.retain(|pattern| !Rules::names(pattern, &object.address, &path)));
                Ok(())
            })?;
        }
    }
    Ok(unmatched)
}
