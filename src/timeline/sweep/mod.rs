//! Walks one subject's timeline, and finds the spans in which the state and reality differed.
//!
//! The sweep keeps two things: the value that the state has recorded, and what is known of the real one. Each fact moves
//! one of them. When a fact leaves the two different, a divergence opens, and the kind of fact gives its cause.
//!
//! An outside change lasts while its value is real, even after the state has taken it. A failed or unpersisted apply lasts
//! until the state changes or reality agrees with it. So one of each can be open at once.

mod apply;
mod one_second;
mod outside;
mod state;
#[cfg(test)]
mod tests;

use super::divergence::Divergence;
use super::fact::{Fact, FactKind, Phase};
use super::subject::Timeline;
use state::Sweep;

/// In the order in which they began.
pub fn sweep(timeline: &Timeline) -> Vec<Divergence> {
    let mut sweep = Sweep::new(timeline);
    let mut later = &timeline.facts[..];
    for together in timeline.facts.chunk_by(|a, b| are_judged_together(a, b)) {
        later = &later[together.len()..];
        let fact = together[0];
        match fact.kind {
            _ if fact.slot.phase == Phase::Apply => sweep.apply(together),
            FactKind::Read => sweep.read(fact),
            FactKind::Set | FactKind::Followed => sweep.set_in_one_second(together, later),
            FactKind::Planned => sweep.planned(fact),
            FactKind::LeftAlone | FactKind::Adopted => sweep.accepted(fact),
            FactKind::Vanished => sweep.vanished(fact),
            FactKind::Unseen => sweep.unseen(fact),
            FactKind::Recorded(_) | FactKind::Tried(_) | FactKind::Denied => {}
        }
    }
    sweep.finish()
}

/// All that one run tried and recorded is, and so are the calls of one second.
fn are_judged_together(a: &Fact, b: &Fact) -> bool {
    let is_call = |fact: &Fact| matches!(fact.kind, FactKind::Set | FactKind::Followed) && fact.call().is_some();
    a.slot == b.slot && (a.slot.phase == Phase::Apply || (is_call(a) && is_call(b) && a.time == b.time))
}
