//! Pairs the instances of two versions, telling moves and replacements from creations and deletions.

use std::rc::Rc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use super::{Differ, Edit};
use crate::terraform::{Address, Instance, Mode, Value, is_real_id};
use crate::text::named_enum;

named_enum!(Action {
    Create = "create",
    Update = "update",
    Delete = "delete",
    /// An attribute of an instance whose id changed.
    Replace = "replace",
    Move = "move",
    Taint = "taint",
    Untaint = "untaint",
    /// A superseded object was left beside its replacement.
    Depose = "depose",
});

/// A change to one attribute or, when the edit's path is empty, to the whole instance.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub address: Address,
    pub action: Action,
    pub moved_from: Option<Address>,
    pub edit: Edit,
}

impl Change {
    fn whole(address: &Address, action: Action) -> Self {
        Self { address: address.clone(), action, moved_from: None, edit: Edit::default() }
    }
}

/// An instance that has not been loaded yet: creating 50,000 of them must not need them all in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Side {
    pub body: i64,
    pub tainted: bool,
}

/// An address whose content differs between two versions.
#[derive(Clone, Debug)]
pub struct Touched {
    pub address: Address,
    pub before: Option<Side>,
    pub after: Option<Side>,
}

/// Hands `emit` the changes at each touched address in turn.
pub fn between(
    differ: Differ,
    touched: &[Touched],
    load: impl Fn(i64) -> Result<Rc<Instance>>,
    mut emit: impl FnMut(&Touched, Vec<Change>) -> Result<()>,
) -> Result<()> {
    let moves = find_moves(touched, &load)?;
    let moved_away: HashSet<&Address> = moves.values().map(|source| &source.address).collect();
    for item in touched {
        let (address, source) = (&item.address, moves.get(&item.address));
        let before = source.map_or(item.before, |source| source.before);
        let mut changes = Vec::new();
        changes.extend(
            source.map(|source| Change {
                moved_from: Some(source.address.clone()),
                ..Change::whole(address, Action::Move)
            }),
        );
        let mut was_tainted = before.is_some_and(|side| side.tainted);
        match (before, item.after) {
            (Some(before), Some(after)) => {
                let (before, after) = (load(before.body)?, load(after.body)?);
                let new_id =
                    before.id().zip(after.id()).is_some_and(|(old, new)| !differ.equivalent(Some(old), Some(new)));
                let action = if new_id && address.mode() == Mode::Managed { Action::Replace } else { Action::Update };
                // A replacement that fails again is a new tainted object.
                was_tainted &= !(action == Action::Replace && after.tainted);
                let edits = differ.instances(&before, &after).into_iter();
                changes.extend(edits.map(|edit| Change { edit, ..Change::whole(address, action) }));
            }
            (None, _) if address.deposed().is_some() => changes.push(Change::whole(address, Action::Depose)),
            (None, _) => changes.push(Change::whole(address, Action::Create)),
            (_, None) if moved_away.contains(address) => {}
            (_, None) => changes.push(Change::whole(address, Action::Delete)),
        }
        match item.after.map(|side| side.tainted) {
            Some(true) if !was_tainted => changes.push(Change::whole(address, Action::Taint)),
            Some(false) if was_tainted => changes.push(Change::whole(address, Action::Untaint)),
            _ => {}
        }
        emit(item, changes)?;
    }
    Ok(())
}

/// For each address that an instance moved to, where it came from.
fn find_moves(touched: &[Touched], load: impl Fn(i64) -> Result<Rc<Instance>>) -> Result<HashMap<&Address, &Touched>> {
    let managed = || touched.iter().filter(|item| item.address.is_managed());
    let leaving = || managed().filter(|item| item.after.is_none());
    let arriving = || managed().filter(|item| item.before.is_none());
    let kinds_leaving: HashSet<&str> = leaving().map(|item| item.address.kind()).collect();
    let kinds: HashSet<&str> =
        arriving().map(|item| item.address.kind()).filter(|kind| kinds_leaving.contains(kind)).collect();
    let mut by_id = HashMap::<(&str, Value), (Vec<&Touched>, Vec<&Touched>)>::default();
    for item in leaving().chain(arriving()).filter(|item| kinds.contains(item.address.kind())) {
        let Some(side) = item.before.or(item.after) else { continue };
        if let Some(id) = load(side.body)?.id().filter(|id| id.as_str().is_none_or(is_real_id)) {
            let (left, arrived) = by_id.entry((item.address.kind(), id.clone())).or_default();
            if item.after.is_none() { left } else { arrived }.push(item);
        }
    }
    let unique = by_id.into_values().filter(|(left, arrived)| left.len() == 1 && arrived.len() == 1);
    Ok(unique.map(|(left, arrived)| (&arrived[0].address, left[0])).collect())
}

impl Action {
    pub fn ends_an_object(self) -> bool {
        matches!(self, Self::Delete | Self::Replace)
    }
}
