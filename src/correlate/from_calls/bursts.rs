//! Cuts Terraform's calls into bursts, and finds those that a version can be the end of.
//!
//! A burst is one session's calls, minutes apart at most, between two versions. A version belongs with the bursts whose
//! resources it changes, if it follows them closely. It can also follow after a long silence, but only if Terraform had
//! something slow to wait for.

use super::state_calls::{StateCall, is_of_aws};
use crate::correlate::recorded::Recorded;
use crate::diff::Action;
use crate::sorting::Sorting;
use crate::store::Position;
use crate::time::Time;
use crate::tolerances::pace::Pace;
use crate::tolerances::{NEAR_LOCK, QUIET, pace};

/// Its calls are oldest first, and there is at least one.
pub struct Burst<'c> {
    pub calls: Vec<&'c StateCall>,
}

impl Burst<'_> {
    pub fn first(&self) -> Time {
        self.calls[0].event.time
    }

    /// The first one after it, which may not exist.
    pub fn next_version(&self) -> Position {
        self.calls[0].base.map_or(Position::FIRST, Position::next)
    }

    pub fn last(&self) -> Time {
        self.calls[self.calls.len() - 1].event.time
    }
}

/// `calls` are oldest first, and no version lies between any two.
pub fn cut<'c>(calls: &[&'c StateCall]) -> Vec<Burst<'c>> {
    let mut bursts = Vec::<Burst>::new();
    for call in calls {
        let own = bursts.iter_mut().rfind(|burst| burst.calls[0].event.is_of_same_session(&call.event));
        match own.filter(|burst| call.event.time - burst.last() <= QUIET) {
            Some(burst) => burst.calls.push(call),
            None => bursts.push(Burst { calls: vec![call] }),
        }
    }
    bursts
}

/// The calls of the run that wrote a version.
#[derive(Default)]
pub struct WriterCalls<'c> {
    pub calls: Vec<&'c StateCall>,
    /// The silence before the version was so long that a later run may have written it.
    pub is_doubtful: bool,
}

/// Takes out of `bursts`, which come just before the version, those of the run that wrote it.
pub fn claim<'c>(recorded: Recorded, at: Position, bursts: &mut Vec<Burst<'c>>) -> WriterCalls<'c> {
    let written = recorded.versions[at].time;
    let touching = bursts.extract_if(.., |burst| burst.calls.iter().any(|call| call.touches(recorded, at)));
    let mut stretches = stretches_of(touching.collect());
    let mut claim = WriterCalls::default();
    while let Some(stretch) = stretches.pop_if(|stretch| leads_up_to(recorded, at, stretch, &claim.calls)) {
        if claim.calls.is_empty() {
            claim.is_doubtful = written - stretch.last() > pace_of(recorded, at, &stretch.calls).usual;
        }
        claim.calls.splice(..0, stretch.calls);
    }
    for stretch in stretches {
        bursts.append(&mut cut(&stretch.calls));
    }
    if claim.calls.is_empty() {
        // A run that only puts drift back, or is refused, can write a version that shows nothing of it.
        let changes_something = |burst: &Burst| burst.calls.iter().any(|call| call.objects_changed().next().is_some());
        let just_before =
            bursts.extract_if(.., |burst| written - burst.last() <= NEAR_LOCK && changes_something(burst));
        claim.calls.extend(just_before.flat_map(|burst| burst.calls));
        claim.calls.order_by_key(|call| call.event.time);
    }
    claim
}

/// Joins the bursts that follow each other closely, whatever their session: a run has one for each provider block.
fn stretches_of(mut bursts: Vec<Burst>) -> Vec<Burst> {
    bursts.order_by_key(Burst::first);
    let mut stretches = Vec::<Burst>::new();
    for mut burst in bursts {
        match stretches.last_mut().filter(|stretch| burst.first() - stretch.last() <= QUIET) {
            Some(stretch) => {
                stretch.calls.append(&mut burst.calls);
                stretch.calls.order_by_key(|call| call.event.time);
            }
            None => stretches.push(burst),
        }
    }
    stretches
}

/// Whether the run of `stretch` went on to make the `later` calls, if there are any, and to write the version.
fn leads_up_to(recorded: Recorded, at: Position, stretch: &Burst, later: &[&StateCall]) -> bool {
    let longest = pace_of(recorded, at, &stretch.calls).longest;
    let Some(next) = later.first() else { return recorded.versions[at].time - stretch.last() <= longest };
    // Credentials can be renewed during a long wait, and then only the principal stays.
    let is_same_caller = stretch.calls.iter().any(|call| call.event.principal == next.event.principal);
    let is_repeated = later.iter().any(|call| stretch.calls.iter().any(|earlier| call.repeats(earlier)));
    if !is_same_caller || is_repeated || next.event.time - stretch.last() > longest {
        return false;
    }
    // Terraform saves as soon as a slow resource is done. So a call with no version before it is for that same resource.
    !saves_as_it_goes(recorded, at) || stretch.calls.iter().any(|call| call.shares_a_target_with(next))
}

/// Terraform does so since 1.5, and so does every OpenTofu.
fn saves_as_it_goes(recorded: Recorded, at: Position) -> bool {
    let release = recorded.versions[at].header.terraform_version.as_deref().unwrap_or_default();
    let numbers: Vec<u32> = release.split('.').map_while(|number| number.parse().ok()).collect();
    numbers[..] >= [1, 5][..]
}

/// How long a run that made these calls can take to write the version.
pub fn pace_of(recorded: Recorded, at: Position, calls: &[&StateCall]) -> Pace {
    let actions = (recorded.actions)(at);
    let has_other_provider = actions.iter().any(|(address, _)| address.is_managed() && !is_of_aws(address));
    let creates = actions.iter().any(|(address, action)| is_of_aws(address) && *action == Action::Create);
    // CloudTrail does not show a Helm release or a provisioner, and not every creation can be matched with its call.
    let least = if has_other_provider || creates { pace::USUAL } else { pace::QUICK };
    slowest(calls).max(least)
}

pub fn slowest(calls: &[&StateCall]) -> Pace {
    let accepted = calls.iter().filter(|call| call.event.error.is_none());
    accepted.map(|call| pace::of(&call.event.service)).max().unwrap_or(pace::QUICK)
}
