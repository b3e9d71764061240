//! Makes a state that a plain `terraform state push` accepts: one with the current lineage and the next serial.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use foldhash::HashSet;

use super::freshness;
use super::goal::Goal;
use super::put_back::put_back;
use super::raw_state::{RawState, StateEdit};
use super::restore::restore;
use super::sentences::review;
use crate::diagnose::Loss;
use crate::error::hinted;
use crate::store::Position;
use crate::terraform::Address;
use crate::terraform::encryption::Envelope;

pub struct StateFile {
    pub text: String,
    pub serial: u64,
    /// What it has that the current state lacks.
    pub restored: Vec<Address>,
    /// What was asked for, and is not in it.
    pub left_out: Vec<Address>,
    /// What the current state has and it lacks.
    pub dropped: Vec<Address>,
    /// Which plan may be applied after the push.
    pub review: String,
    pub warnings: Vec<String>,
}

pub fn state_file(goal: &Goal) -> Result<StateFile> {
    let doubt = freshness::check(goal)?;
    let (serial, lineage) = next_header(goal)?;
    let (base, mut file) = match (goal.whole.filter(|_| goal.wants_whole), goal.current) {
        (Some(version), _) => (version, whole(goal, version, serial)?),
        (None, Some(current)) => (current, with_losses(goal, current, serial)?),
        (None, None) if goal.missing.losses.is_empty() => return Err(goal.nothing_to_bring_back()),
        (None, None) => {
            return Err(hinted(
                "there is no current state to put instances into",
                "leave out --address, to restore a whole version",
            ));
        }
    };
    let renumbered = RawState::parse(&file.text).and_then(|state| state.renumbered(serial, lineage));
    file.text = renumbered.with_context(|| cannot_use(goal, base))?;
    file.warnings.extend(doubt);
    if Envelope::parse(&goal.originals.bytes(base)?).is_some() {
        file.warnings.push(
            "the file is not encrypted, since `tofu state push` reads only plain files; the push encrypts it again"
                .into(),
        );
    }
    Ok(file)
}

/// A push wants a higher serial than the source's. One more, and no more, is refused if the source is written meanwhile.
/// Where the source has no state, anything is accepted, and the old lineage goes on.
fn next_header<'a>(goal: &Goal<'a>) -> Result<(u64, Option<&'a str>)> {
    let history = goal.history;
    let highest = history.versions.iter().filter_map(|version| version.header.serial).max().unwrap_or(0);
    let Some(at) = history.current().filter(|at| !history.versions[*at].is_wiped()) else {
        return Ok((highest.saturating_add(1), None));
    };
    let (current, name) = (&history.versions[at], history.short_id(at));
    match current.header.serial {
        Some(serial) if current.is_readable() => Ok((serial.saturating_add(1), current.header.lineage.as_deref())),
        None if current.is_readable() => Err(hinted(
            format!("the current version {name} is `terraform show -json` output, which has no serial or lineage"),
            "ingest the state itself, or write import blocks with -o FILE.tf",
        )),
        _ => Err(hinted(
            format!(
                "the current version {name} cannot be read ({}), so nothing shows what a push would replace",
                current.status
            ),
            "`tfhist log` says why. Terraform cannot push over a damaged state either: keep a copy, delete the object \
             or commit the file's removal, ingest, and try again",
        )),
    }
}

fn text_of(goal: &Goal, version: Position) -> Result<String> {
    goal.originals.text(version).map_err(|error| {
        let hint = "write import blocks with -o FILE.tf, which need only the database";
        if goal.history.versions[version].departure.is_some() { hinted(error.to_string(), hint) } else { error }
    })
}

fn whole(goal: &Goal, version: Position, serial: u64) -> Result<StateFile> {
    let mut text = text_of(goal, version)?;
    let plan = restore(goal, version)?;
    if plan.is_emptied {
        let cause = format!("no object of version {} can come back", goal.history.short_id(version));
        return Err(hinted(cause, plan.cautions.text()));
    }
    // A version that needs no edit can be in any format.
    if !plan.left_out.is_empty() || !plan.untainted.is_empty() {
        text = edited(goal, (version, &text), &plan.successors, &plan.left_out, &plan.untainted)?;
    }
    let (restored, left_out, dropped) =
        (addresses(&plan.restored), addresses(&plan.left_out), addresses(&plan.dropped));
    Ok(StateFile {
        text,
        serial,
        restored,
        left_out,
        dropped,
        review: review(plan.has_deposed),
        warnings: plan.cautions.0,
    })
}

fn with_losses(goal: &Goal, current: Position, serial: u64) -> Result<StateFile> {
    let plan = put_back(goal)??;
    let text = edited(goal, (current, &text_of(goal, current)?), &plan.added, &[], &plan.untainted)?;
    let (restored, dropped) = (addresses(&goal.missing.losses), addresses(&plan.stale));
    let left_out = goal.missing.left_out.iter().map(|(loss, _)| loss.address.clone()).collect();
    Ok(StateFile {
        text,
        serial,
        restored,
        left_out,
        dropped,
        review: review(plan.has_deposed),
        warnings: plan.cautions.0,
    })
}

/// `base` is a version and its text. Each added object is copied from the version that held it.
fn edited(goal: &Goal, base: (Position, &str), added: &[Loss], removed: &[Loss], untainted: &[Loss]) -> Result<String> {
    let mut by_version = BTreeMap::<Position, HashSet<&Address>>::new();
    for loss in added {
        by_version.entry(loss.held_at.unwrap_or(base.0)).or_default().insert(&loss.address);
    }
    let texts: Vec<String> = by_version.keys().map(|version| text_of(goal, *version)).collect::<Result<_>>()?;
    let keys = goal.history.store.secret_keys()?;
    let mut additions = Vec::new();
    for ((version, wanted), text) in by_version.iter().zip(&texts) {
        let blocks =
            RawState::parse(text).and_then(|state| state.blocks()).with_context(|| cannot_use(goal, *version))?;
        let mut found = 0;
        for mut block in blocks {
            block.instances.retain(|(address, _)| wanted.contains(&keys.mask(address)));
            found += block.instances.len();
            additions.extend((!block.instances.is_empty()).then_some(block));
        }
        if found != wanted.len() {
            let cause = format!("{}: not every instance is at its address there", cannot_use(goal, *version));
            return Err(hinted(cause, "write import blocks with -o FILE.tf"));
        }
    }
    let unusable = || cannot_use(goal, base.0);
    let state = RawState::parse(base.1).with_context(unusable)?;
    // The database masks a secret `for_each` key, and the file has it in the clear.
    let mut in_file = BTreeMap::new();
    for block in state.blocks().with_context(unusable)?.iter().chain(&additions) {
        in_file.extend(block.instances.iter().map(|(address, _)| (keys.mask(address), address.clone())));
    }
    let as_in_file = |loss: &Loss| in_file.get(&loss.address).unwrap_or(&loss.address).clone();
    let (removed, untainted) = (removed.iter().map(as_in_file).collect(), untainted.iter().map(as_in_file).collect());
    state.edited(StateEdit { additions, removed, untainted }).with_context(unusable)
}

fn addresses<T: FromIterator<Address>>(objects: &[Loss]) -> T {
    objects.iter().map(|object| object.address.clone()).collect()
}

fn cannot_use(goal: &Goal, version: Position) -> String {
    format!("cannot make a state from version {}", goal.history.short_id(version))
}
