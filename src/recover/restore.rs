//! What changes when a whole older version is restored.
//!
//! The file is that version, without the objects that must not come back. Where the current state has a successor at the
//! address of such an object, the successor stays.

use anyhow::Result;
use foldhash::HashSet;

use super::fate::Survival;
use super::goal::Goal;
use super::sentences::{Cautions, is_deposed, names, names_with};
use super::survey::Room;
use crate::diagnose::Loss;
use crate::store::Position;
use crate::terraform::Address;
use crate::text::some_of;

#[derive(Default)]
pub struct Restore {
    /// What it has that the current state lacks.
    pub restored: Vec<Loss>,
    /// The version's objects that are not in the file.
    pub left_out: Vec<Loss>,
    /// The newest state's objects that take their places.
    pub successors: Vec<Loss>,
    pub untainted: Vec<Loss>,
    /// The newest state's objects that are not in the file.
    pub dropped: Vec<Loss>,
    /// Whether it drops an object that may exist, and that no other state has.
    pub loses_objects: bool,
    /// Whether the file has a deposed object.
    pub has_deposed: bool,
    /// Whether every object of the version is left out.
    pub is_emptied: bool,
    /// Whether any resource gets an older value.
    pub has_older_values: bool,
    pub cautions: Cautions,
}

pub fn restore(goal: &Goal, version: Position) -> Result<Restore> {
    let missing = goal.sort(goal.lacked_of(version)?)?;
    let left_out = missing.left_out.into_iter().map(|(loss, _)| loss).collect();
    let mut restore = Restore { restored: missing.losses, left_out, ..Restore::default() };
    let objects = goal.survey.objects_in(version)?;
    restore.is_emptied = !objects.is_empty() && objects.len() == restore.left_out.len();
    let last_readable = goal.history.last_readable();
    if let Some(newest) = goal.current.or(last_readable) {
        note_what_is_dropped(goal, &mut restore, version, newest)?;
        note_older_values(goal, &mut restore, version, newest)?;
    }
    let deposed = addresses_of(objects.iter().filter(|object| is_deposed(object)));
    note_moves_and_taints(goal, &mut restore, objects, version)?;
    restore.has_deposed = !deposed.is_subset(&addresses_of(&restore.left_out));
    restore.cautions.0.extend(missing.cautions.0);
    restore.cautions.add_deposed(&restore.restored, &restore.untainted);
    restore.cautions.add_untainted(&restore.untainted);
    Ok(restore)
}

fn note_what_is_dropped(goal: &Goal, restore: &mut Restore, version: Position, newest: Position) -> Result<()> {
    let survey = &goal.survey;
    let mut newer = survey.lacked(newest, version)?;
    let listed = addresses_of(&newer);
    let mut replaced = HashSet::default();
    for loss in restore.restored.iter().chain(&goal.missing.losses) {
        match survey.room_for(loss, goal.current)? {
            Room::Stale(occupant) => drop(replaced.insert(occupant.address)),
            // An object with no id, such as a password, shows only as other values, unless a finding knows better.
            Room::Taken(occupant) if occupant.id.is_none() && !listed.contains(&occupant.address) => {
                newer.push(occupant)
            }
            _ => {}
        }
    }
    let vacated = addresses_of(&restore.left_out);
    let (mut own, mut stale, mut foreign) = (Vec::new(), Vec::new(), Vec::new());
    for object in newer {
        match survey.fate_of(&object)? {
            Survival::HeldBy(holder) => foreign.push((object.clone(), holder)),
            Survival::Destroyed(_) => stale.push(object.clone()),
            _ if vacated.contains(&object.address) => {
                restore.successors.push(object);
                continue;
            }
            _ if replaced.contains(&object.address) => stale.push(object.clone()),
            _ => own.push(object.clone()),
        }
        restore.dropped.push(object);
    }
    restore.loses_objects = !own.is_empty();
    let Restore { cautions, successors, .. } = restore;
    cautions.add(&own, |number| {
        format!("It drops {number} from the state, and nothing manages what it drops: {}.", names(&own))
    });
    cautions.add(&foreign, |number| {
        format!("It drops {number} that another state has too: {}.", names_with(&foreign, "is"))
    });
    cautions.add_stale(&stale);
    cautions.add(successors, |number| {
        format!("It keeps {number} of the newest state, in place of what it leaves out: {}.", names(successors.iter()))
    });
    Ok(())
}

fn note_older_values(goal: &Goal, restore: &mut Restore, version: Position, newest: Position) -> Result<()> {
    let changes = goal.history.compare(Some(newest), version)?;
    let changes = changes.iter().filter(|change| change.address.is_managed() && !change.edit.noise);
    let changes = changes.filter(|change| !change.edit.path.is_empty());
    let mut reverted: Vec<&Address> = changes.map(|change| &change.address).collect();
    reverted.dedup();
    let told = addresses_of([&restore.dropped, &restore.restored, &restore.left_out].into_iter().flatten());
    reverted.retain(|address| !told.contains(*address));
    restore.has_older_values = !reverted.is_empty();
    restore.cautions.add(&reverted, |_| format!("It takes {} back to older values.", some_of(&reverted, 3)));
    Ok(())
}

/// An object that has moved since goes back to its old address, which the configuration may no longer have. If the version has
/// it at both, as in the middle of a move, only today's address keeps it.
fn note_moves_and_taints(goal: &Goal, restore: &mut Restore, objects: Vec<Loss>, version: Position) -> Result<()> {
    let places = match goal.current {
        Some(current) => goal.survey.places(&objects, current)?,
        None => vec![None; objects.len()],
    };
    let left_out = addresses_of(&restore.left_out);
    let (mut moved, mut doubled) = (Vec::new(), Vec::new());
    goal.survey.tracking(|tracking| {
        let is_tainted =
            |address: &Address, at| tracking.managed(address, at).is_some_and(|held| held.instance.tainted);
        for (object, place) in objects.into_iter().zip(places).filter(|(object, _)| !left_out.contains(&object.address))
        {
            if let Some(place) = place.clone().filter(|place| *place != object.address) {
                if tracking.other_place_at(&object, version).as_ref() == Some(&place) {
                    doubled.push((object, place));
                    continue;
                }
                moved.push((object.clone(), place));
            }
            let is_tainted_today = place.zip(goal.current).is_some_and(|(place, current)| is_tainted(&place, current));
            if is_tainted(&object.address, version) && !is_tainted_today {
                restore.untainted.push(object);
            }
        }
    })?;
    restore.cautions.add(&moved, |number| {
        format!(
            "It gives {number} an older address: {}. Unless the configuration goes back too, or has a `moved` block, the next \
             apply destroys such an object and creates another.",
            names_with(&moved, "is now")
        )
    });
    restore.cautions.add(&doubled, |number| {
        format!("It leaves out the second address of {number}: {}.", names_with(&doubled, "stays only as"))
    });
    restore.left_out.extend(doubled.into_iter().map(|(object, _)| object));
    Ok(())
}

fn addresses_of<'a>(objects: impl IntoIterator<Item = &'a Loss>) -> HashSet<Address> {
    objects.into_iter().map(|object| object.address.clone()).collect()
}
