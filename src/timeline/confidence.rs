//! The one place that decides how sure a divergence is.
//!
//! There are two independent kinds of source: those that say a change was *asked for* (a call, or an apply's log), and
//! those that say what was *real* (a refresh). A divergence is confirmed when both agree on the value. It is likely when
//! one shows it and none contradicts it, and otherwise possible.

use super::divergence::{Cause, Divergence};
use super::fact::{Doubt, FactKind, Fate, Told};
use super::streak::Streak;
use crate::evidence::Agent;
use crate::text::named_enum;
use crate::tolerances::{APPLIES_FOR_CONFIRMED_PERPETUAL_DIFF, APPLIES_FOR_LIKELY_PERPETUAL_DIFF};

named_enum!(Confidence { Possible = "possible", Likely = "likely", Confirmed = "confirmed" });

pub fn confidence(divergence: &Divergence) -> Confidence {
    if divergence.is_refused_as_existing {
        Confidence::Confirmed
    } else if divergence.was_not_read_back() {
        by_sources(divergence).max(Confidence::Likely)
    } else {
        by_sources(divergence)
    }
}

fn by_sources(divergence: &Divergence) -> Confidence {
    if divergence.contradicted_by.is_some() {
        return Confidence::Possible;
    }
    let is_witnessed = divergence.is_witnessed();
    match divergence.doubt {
        None => {}
        // A refresh that reads the value settles whether, and by whom, it was set.
        Some(Doubt::Guessed | Doubt::WhoseRun | Doubt::OutcomeUnknown) if is_witnessed => {}
        // Two changes from outside, there and back, would look the same.
        Some(Doubt::MayBeDrift) if is_witnessed => return Confidence::Likely,
        Some(Doubt::Deferred) if is_witnessed && divergence.cause == Cause::Outside => {}
        Some(Doubt::VersionsUnsure) if divergence.cause == Cause::Unpersisted && is_read_in_a_plan(divergence) => {}
        Some(Doubt::NobodySetsIt | Doubt::Rewritten) if is_by_a_person(divergence) => {}
        Some(Doubt::NoValue) if is_witnessed && divergence.cause == Cause::Outside && divergence.call.is_some() => {
            return Confidence::Likely;
        }
        // That the state is wrong was read, and only the cause is in doubt.
        Some(Doubt::MayBeFailure | Doubt::MayBePlanned) => return Confidence::Likely,
        Some(_) => return Confidence::Possible,
    }
    let is_confirmed = match divergence.cause {
        Cause::Outside => divergence.call.is_some() && is_witnessed,
        Cause::Unpersisted => is_known_to_have_worked(divergence) && is_witnessed,
        Cause::FailedApply => {
            let is_refusal_proven = divergence.call.is_some() && divergence.step.is_some();
            is_witnessed || (is_refusal_proven && divergence.was_real_value_seen)
        }
        Cause::Reverted => return Confidence::Possible,
    };
    if is_confirmed { Confidence::Confirmed } else { Confidence::Likely }
}

/// Here the sources that agree are the logs of several runs.
pub fn streak_confidence(streak: &Streak) -> Confidence {
    match streak.applied() {
        APPLIES_FOR_CONFIRMED_PERPETUAL_DIFF.. => Confidence::Confirmed,
        APPLIES_FOR_LIKELY_PERPETUAL_DIFF.. => Confidence::Likely,
        _ => Confidence::Possible,
    }
}

/// A plan's own drift does not depend on which versions the history has.
fn is_read_in_a_plan(divergence: &Divergence) -> bool {
    divergence.readings.iter().any(|reading| reading.version().is_none())
}

fn is_by_a_person(divergence: &Divergence) -> bool {
    let is_guess = divergence.call.as_ref().is_some_and(|call| call.doubt == Some(Doubt::Guessed));
    let is_person = divergence.event().is_some_and(|event| matches!(event.agent, Agent::Console | Agent::Other));
    is_person && divergence.cause == Cause::Outside && (!is_guess || divergence.is_witnessed())
}

fn is_known_to_have_worked(divergence: &Divergence) -> bool {
    let mut attempts = divergence.call.iter().chain(&divergence.step);
    attempts.any(|attempt| attempt.kind == FactKind::Tried(Fate::Worked) && attempt.value != Told::Unstated)
}
