//! Walks one subject's timeline, and finds the spans in which the state and reality differed.
//!
//! The sweep keeps two things: the value that the state has recorded, and what is known of the real one. Each fact moves
//! one of them. When a fact leaves the two different, a divergence opens, and the kind of fact gives its cause.
//!
//! An outside change lasts while its value is real, even after the state has taken it. A failed or unpersisted apply lasts
//! until the state changes or reality agrees with it. So one of each can be open at once.

mod apply;
mod outside;
mod state;
#[cfg(test)]
mod tests;

use super::divergence::Divergence;
use super::fact::{FactKind, Phase};
use super::subject::Timeline;
use state::Sweep;

/// In the order in which they began.
pub fn sweep(timeline: &Timeline) -> Vec<Divergence> {
    let mut sweep = Sweep::new(timeline);
    for simultaneous in timeline.facts.chunk_by(|a, b| a.slot == b.slot) {
        if simultaneous[0].slot.phase == Phase::Apply {
            sweep.apply(simultaneous);
            continue;
        }
        for fact in simultaneous {
            match fact.kind {
                FactKind::Read => sweep.read(fact),
                FactKind::Set | FactKind::Followed => sweep.set(fact),
                FactKind::Planned => sweep.planned(fact),
                FactKind::LeftAlone | FactKind::Adopted => sweep.accepted(fact),
                FactKind::Vanished => sweep.vanished(fact),
                FactKind::Unseen => sweep.unseen(fact),
                FactKind::Recorded(_) | FactKind::Tried(_) | FactKind::Denied => {}
            }
        }
    }
    sweep.finish()
}
