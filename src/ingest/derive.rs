//! Works out a version's changes from its revisions. Ingest, scrubbing and `verify` all go this one way.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashMap;
use sha2::Digest;

use crate::diff::{Action, Change, Differ, Touched, between};
use crate::store::{Counts, Held, Object, Store, Version};
use crate::terraform::{Address, Fingerprint, Mode};

/// What each address holds in one version.
pub type Live = BTreeMap<Address, Held>;

/// An object whose body differs from the version before.
pub struct Touch {
    pub object: Object,
    pub before: Option<Held>,
    pub after: Option<Held>,
}

pub fn content_digest(live: &Live) -> Fingerprint {
    let digests: Vec<Fingerprint> = live.values().map(|held| held.digest).collect();
    let mut content = Fingerprint::default();
    content.copy_from_slice(&sha2::Sha256::digest(digests.as_flattened())[..size_of::<Fingerprint>()]);
    content
}

pub fn count_resources(live: &Live) -> usize {
    live.keys().filter(|address| address.is_managed()).count()
}

/// Hands `emit` each touched object's changes.
pub fn derive(
    store: &Store,
    touches: &[Touch],
    mut emit: impl FnMut(&Object, Vec<Change>) -> Result<()>,
) -> Result<Counts> {
    let sides = |touch: &Touch| Touched {
        address: touch.object.address.clone(),
        before: touch.before.map(Held::side),
        after: touch.after.map(Held::side),
    };
    let (touched, mut counts) = (touches.iter().map(sides).collect::<Vec<_>>(), Counts::default());
    let mut objects = touches.iter().map(|touch| &touch.object);
    between(
        Differ::new(&store.key),
        &touched,
        |body| store.body(body),
        |item, changes| {
            counts.noise += changes.iter().filter(|change| change.edit.noise).count();
            match changes.iter().find(|change| !change.edit.noise).map(|change| change.action) {
                _ if item.address.mode() != Mode::Managed => {}
                Some(Action::Create | Action::Depose) => counts.added += 1,
                Some(Action::Delete) => counts.removed += 1,
                Some(_) => counts.changed += 1,
                None => {}
            }
            objects.next().map_or(Ok(()), |object| emit(object, changes))
        },
    )?;
    Ok(counts)
}

pub fn save_changes(store: &Store, state: i64, version: i64, touches: &[Touch]) -> Result<Counts> {
    let counts = derive(store, touches, |object, changes| store.set_changes(state, object.row, version, changes))?;
    store.set_counts(version, counts)?;
    Ok(counts)
}

/// Visits each readable version in order, with what it touched and what it then held.
pub fn replay(
    store: &Store,
    state: i64,
    mut visit: impl FnMut(&Version, &[Touch], &Live) -> Result<()>,
) -> Result<Live> {
    let objects: HashMap<i64, Object> = store.objects(state, "")?.into_iter().map(|found| (found.row, found)).collect();
    let mut live = Live::new();
    for version in store.versions(state)?.iter().filter(|version| version.is_readable()) {
        let mut touches = Vec::new();
        for revision in store.revisions_at(version.row)? {
            let object = objects.get(&revision.object).cloned().map_or_else(|| store.object(revision.object), Ok)?;
            let before = match revision.held {
                Some(held) => live.insert(object.address.clone(), held),
                None => live.remove(&object.address),
            };
            touches.push(Touch { object, before, after: revision.held });
        }
        visit(version, &touches, &live)?;
    }
    Ok(live)
}

/// Rebuilds a state's changes, counts and heads from the record.
pub fn rederive(store: &Store, state: i64) -> Result<()> {
    store.clear_changes(state)?;
    let live = replay(store, state, |version, touches, live| {
        save_changes(store, state, version.row, touches)?;
        store.set_resources(version.row, count_resources(live))
    })?;
    store
        .objects(state, "")?
        .iter()
        .try_for_each(|object| store.set_head(object.row, live.get(&object.address).copied()))
}
