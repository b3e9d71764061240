//! Masks what was stored before it was known to be secret.

use std::collections::BTreeSet;

use anyhow::Result;

use super::derive::{content_digest, rederive, replay};
use super::shared_secrets::is_link;
use crate::secrets::{Redactor, Rules};
use crate::store::{Chore, Occasion, Store, Version};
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
        for object in &objects {
            if redactor.suspects_key_of(&object.address) {
                store.each_body(object.row, |_, text| {
                    redactor.learn_keys(&object.address, &Store::parse_body(text)?.attributes);
                    Ok(())
                })?;
            }
        }
        store.set_scrub_upto(state, None)?;
        store.add_knowledge(state, &redactor.take_learned())?;
    }
    let exposed: Vec<_> =
        objects.iter().zip(exposed).filter_map(|(object, exposed)| exposed.then_some(object)).collect();
    for object in &exposed {
        store.rewrite_bodies(object, |instance| redactor.instance(&object.address, instance))?;
    }
    if store.mask_identities(state, &redactor)? {
        store.set_due(Chore::Purge, true)?;
    }
    if exposed.iter().any(|object| is_link(&object.address)) {
        store.set_due(Chore::ShareSecrets, true)?;
    }
    if !exposed.is_empty() {
        renew_what_is_derived(store, state)?;
    }
    Ok(exposed.len())
}

fn renew_what_is_derived(store: &Store, state: i64) -> Result<()> {
    rederive(store, state)?;
    store.set_unsettled(state, true)?;
    store.set_due(Chore::PlaceEvidence, true)?;
    store.set_due(Chore::Purge, true)
}

/// Masks the secret `for_each` keys in stored addresses. Returns how many objects had one.
pub fn scrub_keys(store: &Store) -> Result<usize> {
    let (keys, mut states, mut exposed) = (store.secret_keys()?, BTreeSet::new(), 0);
    for (state, object) in store.objects_with_string_key()? {
        let masked = keys.mask(&object.address);
        if masked != object.address {
            store.rename_object(object.row, &masked)?;
            states.insert(state);
            exposed += 1;
        }
    }
    for state in states {
        renew_digests(store, state)?;
        renew_what_is_derived(store, state)?;
    }
    store.set_due(Chore::MaskKeys, false)?;
    Ok(exposed)
}

/// A version's digest covers its addresses, so each version that held a renamed object enters the journal again.
fn renew_digests(store: &Store, state: i64) -> Result<()> {
    let url = store.state(state)?.url;
    replay(store, state, |version, _, live| {
        let content = Some(content_digest(live));
        if content == version.content {
            return Ok(());
        }
        store.record_reading(&url, &Version { content, ..version.clone() }, Occasion::KeyMasked)
    })?;
    Ok(())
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

/// Returns the files that held something that is now masked.
pub fn scrub_evidence(store: &Store) -> Result<BTreeSet<i64>> {
    let (secrets, mut exposed) = (store.probes_of_new_secrets(), BTreeSet::new());
    store.set_due(Chore::ScrubEvidence, false)?;
    let mut redactor = evidence_redactor(store)?;
    let clean = store.states_without(&secrets)?;
    let suspects = store.states()?.into_iter().map(|state| state.row).filter(|row| !clean.contains(row));
    for state in suspects.map(Some).chain([None]) {
        for row in store.piece_rows_of_state(state)? {
            let Some(stored) = store.piece(row)? else { continue };
            stored.piece.teach_keys(&mut redactor);
            let masked = redactor.evidence(stored.piece.clone());
            if *masked != stored.piece {
                store.replace_piece(row, &masked)?;
                exposed.insert(stored.file.row);
            }
        }
    }
    for pack in store.packs_that_may_hold(&secrets)? {
        let events = store.all_events_in(pack)?;
        let masked: Vec<_> = events.iter().map(|event| redactor.evidence(event.clone())).collect();
        if !masked.iter().map(|event| &**event).eq(&events) {
            store.replace_events(pack, &masked)?;
            exposed.extend(store.file_of_pack(pack)?);
        }
    }
    note_masked_files(store, &exposed)?;
    store.add_secret_keys(&redactor.take_learned().keys)?;
    Ok(exposed)
}

/// They enter the journal again.
pub fn note_masked_files(store: &Store, files: &BTreeSet<i64>) -> Result<()> {
    for row in files {
        if let Some(file) = store.evidence_file(*row)? {
            store.save_evidence_file(&file, Occasion::Ordinary)?;
            store.set_due(Chore::Purge, true)?;
        }
    }
    Ok(())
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
