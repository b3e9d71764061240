//! What changes when the lost objects are put back into the current state.
//!
//! Each goes to its old address. If that address holds an object which the same version has elsewhere, as after a swap of blue
//! and green, that one goes there too, and may displace a third. An object that belongs nowhere else is never overwritten,
//! unless the history shows that it is gone.

use std::collections::VecDeque;

use anyhow::Result;
use foldhash::HashMap;

use super::goal::Goal;
use super::sentences::{Cautions, is_deposed, names_with};
use super::survey::Room;
use crate::diagnose::Loss;
use crate::error::hinted;

pub struct PutBack {
    /// Each takes the place of whatever has its address.
    pub added: Vec<Loss>,
    /// Those of them that lose the mark.
    pub untainted: Vec<Loss>,
    /// The objects that leave the state.
    pub stale: Vec<Loss>,
    /// Whether the file has a deposed object.
    pub has_deposed: bool,
    pub cautions: Cautions,
}

/// The inner error says why it cannot be done.
pub fn put_back(goal: &Goal) -> Result<Result<PutBack>> {
    let (survey, losses) = (&goal.survey, &goal.missing.losses);
    if losses.is_empty() {
        return Ok(Err(goal.nothing_to_bring_back()));
    }
    if let Some(never_held) = losses.iter().find(|loss| loss.held_at.is_none()) {
        let cause = format!("no version ever held the lost {}", never_held.address);
        return Ok(Err(hinted(cause, "write import blocks with -o FILE.tf")));
    }
    let mut claims: HashMap<_, _> = losses.iter().map(|loss| (loss.address.clone(), loss.held_at)).collect();
    let mut waiting: VecDeque<Loss> = losses.iter().cloned().collect();
    let (mut added, mut moved, mut stale, mut in_the_way) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    while let Some(loss) = waiting.pop_front() {
        match survey.room_for(&loss, goal.current)? {
            Room::Free => {}
            Room::Stale(occupant) => stale.push(occupant),
            Room::Taken(occupant) => in_the_way.push(occupant),
            Room::Misplaced { occupant, place } => {
                let there = Loss { id: occupant.id.clone(), held_at: loss.held_at, ..Loss::at(&place) };
                match claims.insert(place.clone(), loss.held_at) {
                    None => waiting.push_back(there),
                    Some(version) if version == loss.held_at => {}
                    Some(_) => in_the_way.push(occupant.clone()),
                }
                moved.push((occupant, place));
            }
        }
        added.push(loss);
    }
    if !in_the_way.is_empty() {
        return Ok(Err(why_there_is_no_room(&in_the_way, added.len())));
    }
    let mut untainted = Vec::new();
    for loss in &added {
        if survey.managed(loss)?.instance.tainted {
            untainted.push(loss.clone());
        }
    }
    let mut cautions = goal.missing.cautions.clone();
    cautions.add(&moved, |number| {
        format!("To make room, it moves {number} as that version has it: {}.", names_with(&moved, "goes to"))
    });
    cautions.add_stale(&stale);
    cautions.add_deposed(&added, &untainted);
    cautions.add_untainted(&untainted);
    let kept = goal.current.map_or(Ok(Vec::new()), |current| survey.objects_in(current))?;
    let has_deposed = added.iter().chain(&kept).any(is_deposed);
    Ok(Ok(PutBack { added, untainted, stale, has_deposed, cautions }))
}

fn why_there_is_no_room(in_the_way: &[Loss], addresses: usize) -> anyhow::Error {
    let first = &in_the_way[0];
    let id = first.id.as_ref().map_or(String::new(), |id| format!(" (id {id})"));
    let mut cause = format!("{} now holds another object{id}, which would be lost in turn", first.address);
    if in_the_way.len() > 1 {
        cause += &format!(", and so do {} more of the {addresses} addresses", in_the_way.len() - 1);
    }
    let mut hint =
        "give each such object a block of its own in the configuration, move it there with `terraform state mv`, \
                    ingest, and try again"
            .to_owned();
    if in_the_way.len() < addresses {
        hint += "; or choose the other addresses with --address";
    }
    hinted(cause, hint)
}
