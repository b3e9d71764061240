//! Says who wrote each version, from its source's own word, the lock held then or CloudTrail, and says nothing when it
//! cannot be sure.

use foldhash::{HashMap, HashSet};

use crate::evidence::{Event, Provenance};
use crate::sorting::Sorting;
use crate::source::{Claim, Keeping, TimeBasis};
use crate::store::{ActorBasis, Lock, Status, Version, Writer};
use crate::terraform::Operation;
use crate::time::{SECOND, Time};
use crate::tolerances::{LAST_WRITE, LONGEST_LOCK, LONGEST_RUN, NEAR_LOCK, USUAL_RUN};

/// `locks` are oldest first, and `events` those that name a version's id. `naming_origins` are the rows of the origins
/// that name their writers: a version from there with no claim had no lock, whatever was held at its time.
pub fn writers(versions: &[Version], locks: &[Lock], events: &[Event], naming_origins: &[i64]) -> Vec<Writer> {
    let mut times: Vec<Time> = versions.iter().map(|version| version.time).collect();
    times.order();
    let mut writers = Vec::new();
    for simultaneous in versions.chunk_by(|a, b| a.time == b.time) {
        let (first, mut held) = (&simultaneous[0], Vec::new());
        if first.time_basis == TimeBasis::Bucket && !naming_origins.contains(&first.origin) {
            held = held_at(locks, first.time);
        }
        writers.extend(share_out(simultaneous, &held, locks, &times));
    }
    if !naming_origins.is_empty() {
        apply_claimed_locks(versions, locks, &mut writers);
    }
    doubt_irregular(versions, &mut writers);
    for (version, writer) in versions.iter().zip(&mut writers) {
        if let Some(Claim::Commit { id, author, .. }) = &version.claim {
            let provenance = Provenance { commit: Some(id.clone()), ..Provenance::default() };
            *writer = Writer { actor: Some(author.clone()), basis: ActorBasis::Git, provenance, ..Writer::default() };
        }
    }

    let puts: HashMap<&str, &Event> =
        events.iter().filter_map(|event| Some((event.written_version()?, event))).collect();
    for (version, writer) in versions.iter().zip(&mut writers) {
        let has_own_id = version.keeping != Keeping::UntilOverwritten;
        let Some(event) = puts.get(version.id.as_str()).filter(|_| has_own_id) else { continue };
        writer.principal = Some(event.principal.clone());
        if let Some(name) = event.callers_name() {
            (writer.actor, writer.basis, writer.candidates) =
                (Some(name.to_owned()), ActorBasis::CloudTrail, Vec::new());
        }
    }
    writers
}

/// A version that names its lock needs no matching by time.
fn apply_claimed_locks(versions: &[Version], locks: &[Lock], writers: &mut [Writer]) {
    let by_id: HashMap<&str, &Lock> = locks.iter().map(|lock| (lock.version_id.as_str(), lock)).collect();
    for (at, version) in versions.iter().enumerate() {
        let Some(claim @ (Claim::Lock(id) | Claim::BrokenLock(id) | Claim::LockBefore(id))) = &version.claim else {
            continue;
        };
        let Some(lock) = by_id.get(id.as_str()).filter(|lock| lock.operation() != Some(&Operation::Plan)) else {
            continue;
        };
        let is_holders = match claim {
            Claim::Lock(_) => true,
            Claim::LockBefore(_) => {
                // A snapshot does not show whether its lock had been broken.
                let is_in_time = lock.released.is_some() || version.time - lock.taken <= USUAL_RUN;
                is_in_time && (is_next_serial(versions, at) || lock.operation() == Some(&Operation::StatePush))
            }
            _ => false,
        };
        writers[at] = if is_holders && fits(lock, version) {
            Writer { operation: lock.operation().cloned(), lock: Some(lock.row), ..holder_of(lock) }
        } else {
            ambiguous(lock.who().into_iter())
        };
    }
}

fn is_next_serial(versions: &[Version], at: usize) -> bool {
    match versions[..at].last().filter(|previous| !previous.is_wiped()) {
        Some(previous) => matches!(versions[at].serial_step(previous), Some(0 | 1)),
        // The first one listed may follow a history that has expired.
        None => versions[at].header.serial.is_some_and(|serial| serial <= 1),
    }
}

fn holder_of(lock: &Lock) -> Writer {
    let basis = if lock.who().is_some() { ActorBasis::Lock } else { ActorBasis::None };
    Writer { actor: lock.who().map(str::to_owned), basis, ..Writer::default() }
}

/// The locks that touch `time`, oldest first, apart from plans, which never write.
fn held_at(locks: &[Lock], time: Time) -> Vec<&Lock> {
    let taken = &locks[..locks.partition_point(|lock| lock.taken <= time)];
    let end = |index: usize| taken[index].released.or(taken.get(index + 1).map(|next| next.taken));
    let first = (0..taken.len()).rev().take_while(|index| end(*index).is_none_or(|end| end >= time)).last();
    taken[first.unwrap_or(taken.len())..].iter().filter(|lock| lock.operation() != Some(&Operation::Plan)).collect()
}

/// S3 times have whole seconds, so several versions and several locks can share one.
fn share_out(versions: &[Version], held: &[&Lock], locks: &[Lock], times: &[Time]) -> Vec<Writer> {
    let time = versions[0].time;
    let last_write = |lock: &Lock| {
        let within = times.partition_point(|other| lock.released.is_none_or(|released| *other <= released));
        times[..within].last().copied().unwrap_or(time)
    };
    // A run that ends by itself unlocks as soon as it has written. A lock that is broken by hand goes later.
    let has_ended_by_itself = |lock: &Lock| {
        let is_prompt = lock.released.is_some_and(|released| released - last_write(lock) <= NEAR_LOCK);
        is_prompt && time - lock.taken <= LONGEST_LOCK
    };
    // A run locks, works, writes and unlocks, so one that begins in this second wrote in it only if it was that quick.
    let is_plausible = |lock: &&Lock| match lock.released {
        Some(released) if lock.taken == time => released - time <= SECOND && last_write(lock) == time,
        Some(_) if has_ended_by_itself(lock) => true,
        Some(released) => released - last_write(lock) <= LAST_WRITE && time - lock.taken <= LONGEST_RUN,
        None => time - lock.taken <= LONGEST_RUN,
    };
    let plausible: Vec<&Lock> = held.iter().copied().filter(is_plausible).collect();
    let writes_once = |lock: &&Lock| lock.operation().is_some_and(Operation::edits_state);
    let is_one_holder = plausible.iter().all(|lock| lock.who() == plausible[0].who());
    let is_one_operation = plausible.iter().all(|lock| lock.operation() == plausible[0].operation());
    let one_each = plausible.len() == versions.len()
        && (is_one_holder || plausible.iter().filter(|lock| !writes_once(lock)).count() <= 1);
    // A run that was ruled out may have written after all: if there are more versions than runs to explain them, or
    // if the later write that ruled it out may be its successor's.
    let is_followed = |lock: &&Lock| {
        lock.released == Some(time + SECOND) && locks.binary_search_by_key(&(time + SECOND), |next| next.taken).is_ok()
    };
    let is_contested = held.iter().any(|lock| lock.who() != held[0].who())
        && (versions.len() > plausible.len() || held.iter().filter(|lock| !is_plausible(lock)).any(is_followed));
    let writer = |(index, version): (usize, &Version)| {
        let lock = match plausible.get(if one_each { index } else { 0 }) {
            Some(lock) if (one_each || is_one_holder) && !is_contested && fits(lock, version) => lock,
            _ => return ambiguous(held.iter().filter_map(|lock| lock.who())),
        };
        let is_that_run = one_each || is_one_operation;
        // Long after a run was killed, somebody else can write past its lock with `-lock=false`.
        let is_holders = time - lock.taken <= USUAL_RUN || has_ended_by_itself(lock);
        Writer {
            operation: lock.operation().filter(|_| is_that_run).cloned(),
            lock: is_that_run.then_some(lock.row),
            ..if is_holders { holder_of(lock) } else { ambiguous(lock.who().into_iter()) }
        }
    };
    versions.iter().enumerate().map(writer).collect()
}

/// A run stamps the state with its own version of Terraform.
fn fits(lock: &Lock, version: &Version) -> bool {
    let running = lock.info.as_ref().and_then(|info| info.terraform_version.as_ref());
    let versions = running.zip(version.header.terraform_version.as_ref());
    lock.operation() == Some(&Operation::StatePush)
        || versions.is_none_or(|(a, b)| a.split('-').next() == b.split('-').next())
}

fn ambiguous<'a>(names: impl Iterator<Item = &'a str>) -> Writer {
    let mut candidates: Vec<String> = names.map(str::to_owned).collect();
    candidates.order();
    candidates.dedup();
    let basis = if candidates.is_empty() { ActorBasis::None } else { ActorBasis::Ambiguous };
    Writer { basis, candidates, ..Writer::default() }
}

/// Copies, deletions and lost updates are made without regard to the lock, so its holder need not be their author.
fn doubt_irregular(versions: &[Version], writers: &mut [Writer]) {
    let (mut seen, mut previous) = (HashSet::default(), None::<usize>);
    let doubt =
        |writer: &mut Writer| *writer = ambiguous(writer.actor.iter().chain(&writer.candidates).map(String::as_str));
    for (index, version) in versions.iter().enumerate() {
        let is_copy = version.sha256.is_some_and(|sha256| !seen.insert(sha256));
        let overwritten = previous.filter(|old| version.serial_step(&versions[*old]).is_some_and(|step| step <= 0));
        let is_broken = matches!(version.status, Status::Deleted | Status::Empty | Status::Unreadable);
        if writers[index].operation != Some(Operation::StatePush) && (is_copy || is_broken || overwritten.is_some()) {
            // OpenTofu writes the same content again, under the same serial, when its encryption changes.
            let is_rewrite = !is_copy && overwritten.is_some_and(|old| is_rewritten(&versions[old], version));
            let shared = overwritten.filter(|old| !is_copy && writers[*old].lock == writers[index].lock);
            if !is_rewrite {
                shared.into_iter().chain([index]).for_each(|index| doubt(&mut writers[index]));
            }
        }
        previous = version.header.serial.map_or(previous, |_| Some(index));
    }
}

fn is_rewritten(old: &Version, new: &Version) -> bool {
    old.header.serial == new.header.serial && (old.content == new.content || new.status == Status::Encrypted)
}
