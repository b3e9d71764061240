//! Makes a state that a plain `terraform state push` accepts: one with the current lineage and the next serial.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::freshness;
use super::goal::{Goal, Standing};
use super::raw_state::RawState;
use crate::correlate::Position;
use crate::diagnose::{Loss, with_ids};
use crate::error::hinted;
use crate::terraform::Address;
use crate::terraform::encryption::Envelope;
use crate::text::{count, some_of};

pub struct StateFile {
    pub text: String,
    pub serial: u64,
    /// What it has that the current state lacks.
    pub restored: Vec<Address>,
    pub warnings: Vec<String>,
}

pub fn state_file(goal: &Goal) -> Result<StateFile> {
    let mut warnings = Vec::from_iter(freshness::check(goal)?);
    let (serial, lineage) = next_header(goal)?;
    let (base, text) = match (goal.whole.filter(|_| goal.wants_whole), goal.current) {
        (Some(version), _) => {
            warnings.extend(what_a_restore_drops(goal, version)?);
            (version, text_of(goal, version)?)
        }
        (None, Some(current)) => (current, with_losses(goal, current)?),
        (None, None) => {
            return Err(hinted(
                "there is no current state to put instances into",
                "leave out --address, to restore a whole version",
            ));
        }
    };
    let cannot_use = || format!("cannot make a state from version {}", goal.history.short_id(base.0));
    let text = RawState::parse(&text).and_then(|state| state.renumbered(serial, lineage)).with_context(cannot_use)?;
    if Envelope::parse(&goal.originals.bytes(base.0)?).is_some() {
        warnings.push(
            "the file is not encrypted, since `tofu state push` reads only plain files; the push encrypts it again"
                .into(),
        );
    }
    let restored = goal.losses.iter().map(|loss| loss.address.clone()).collect();
    Ok(StateFile { text, serial, restored, warnings })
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
    goal.originals.text(version.0).map_err(|error| {
        let hint = "write import blocks with -o FILE.tf, which need only the database";
        if goal.history.versions[version.0].departure.is_some() { hinted(error.to_string(), hint) } else { error }
    })
}

/// The objects that the newest state has and the version lacks, and the others of which that state knows more.
pub fn what_a_restore_drops(goal: &Goal, version: Position) -> Result<Option<String>> {
    let last_readable = goal.history.previous(goal.history.versions.len()).map(Position);
    let Some(newest) = goal.current.or(last_readable) else { return Ok(None) };
    let mut dropped = goal.tracking(|tracking| tracking.losses_between(newest, version))?;
    for loss in &goal.losses {
        // An object with no id, such as a password, shows only as other values.
        let is_listed = dropped.iter().any(|other| other.address == loss.address);
        if let (Standing::Displaced(id), false) = (goal.standing_of(loss)?, is_listed) {
            dropped.push(Loss { id, ..Loss::at(&loss.address) });
        }
    }
    let changes = goal.history.compare(Some(newest.0), version.0)?;
    let changes = changes.iter().filter(|change| change.address.is_managed() && !change.edit.noise);
    let mut reverted: Vec<&Address> = changes.map(|change| &change.address).collect();
    reverted.dedup();
    reverted.retain(|address| dropped.iter().chain(&goal.losses).all(|loss| loss.address != **address));
    let predecessors = goal.predecessors()?;
    dropped.retain(|loss| predecessors.iter().all(|destroyed| destroyed.address != loss.address));
    let (foreign, own): (Vec<Loss>, Vec<Loss>) =
        goal.tracking(|tracking| dropped.into_iter().partition(|loss| tracking.other_state_with(loss).is_some()))?;
    let mut effects = Vec::new();
    if !own.is_empty() {
        effects.push(format!("drops {} from the state: {}", count(own.len(), "object"), with_ids(&own)));
    }
    if let Some(first) = foreign.first() {
        let other = goal.tracking(|tracking| tracking.other_state_with(first))?.unwrap_or_default();
        effects.push(format!("drops {} that the state {other} has too", count(foreign.len(), "object")));
    }
    if !reverted.is_empty() {
        effects.push(format!("takes {} back to older values", some_of(reverted, 3)));
    }
    let name = goal.history.short_id(version.0);
    Ok((!effects.is_empty()).then(|| format!("restoring the whole of {name} {}", effects.join("; and it "))))
}

/// Why the losses cannot be put back as they were, if so.
pub fn obstacle(goal: &Goal) -> Result<Option<anyhow::Error>> {
    if goal.losses.is_empty() {
        return Ok(Some(hinted(
            "no object is missing from the current state",
            "run it without -o to see the ways back",
        )));
    }
    let mut displaced = Vec::new();
    for loss in &goal.losses {
        if loss.held_at.is_none() {
            let cause = format!("no version ever held the lost {}", loss.address);
            return Ok(Some(hinted(cause, "write import blocks with -o FILE.tf")));
        }
        if let Standing::Displaced(other) = goal.standing_of(loss)? {
            displaced.push(Loss { id: other, ..Loss::at(&loss.address) });
        }
    }
    let Some(first) = displaced.first() else { return Ok(None) };
    let id = first.id.as_ref().map_or(String::new(), |id| format!(" (id {id})"));
    let mut cause = format!("{} now holds another object{id}, which would be lost in turn", first.address);
    if displaced.len() > 1 {
        cause += &format!(", and so do {} more of the {} addresses", displaced.len() - 1, goal.losses.len());
    }
    let mut hint = "move each such object with `terraform state mv`, ingest, and try again".to_owned();
    if displaced.len() < goal.losses.len() {
        hint += "; or choose the other addresses with --address";
    }
    Ok(Some(hinted(cause, hint)))
}

fn with_losses(goal: &Goal, current: Position) -> Result<String> {
    let mut by_version = BTreeMap::<Position, Vec<&Loss>>::new();
    for loss in &goal.losses {
        by_version.entry(loss.held_at.unwrap_or(current)).or_default().push(loss);
    }
    let texts: Vec<String> = by_version.keys().map(|version| text_of(goal, *version)).collect::<Result<_>>()?;
    obstacle(goal)?.map_or(Ok(()), Err)?;
    let cannot_use = |version: Position| format!("cannot use version {}", goal.history.short_id(version.0));
    let keys = goal.history.store.secret_keys()?;
    let mut additions = Vec::new();
    for ((version, losses), text) in by_version.iter().zip(&texts) {
        let wanted: foldhash::HashSet<&Address> = losses.iter().map(|loss| &loss.address).collect();
        for mut block in RawState::parse(text).and_then(|state| state.blocks()).with_context(|| cannot_use(*version))? {
            block.instances.retain(|(address, _)| wanted.contains(&keys.mask(address)));
            if !block.instances.is_empty() {
                additions.push(block);
            }
        }
    }
    let text = text_of(goal, current)?;
    RawState::parse(&text).and_then(|state| state.with_instances(additions)).with_context(|| cannot_use(current))
}
