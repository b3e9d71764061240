//! Writes `import` blocks. What cannot be imported, or not without a guess, is a comment that says why.

use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashSet;
use serde::Deserialize;

use super::goal::Goal;
use super::hcl::quoted;
use super::raw_state::RawState;
use super::sentences::{Cautions, names};
use super::survey::Room;
use crate::diagnose::Loss;
use crate::sentence::Audience;
use crate::store::Position;
use crate::terraform::{Address, ImportId, MapKey, Path, Value, import_id};
use crate::text::{count, printable};

/// How such a file begins.
pub const HEADING: &str = "# Imports that tfhist wrote";

#[derive(Default)]
pub struct ImportBlocks {
    pub text: String,
    pub imported: Vec<Address>,
    /// Those that have only a comment.
    pub left_out: Vec<Address>,
    /// Why each of those has no block.
    pub reasons: Vec<String>,
    /// The entries that must leave the state before their addresses can be imported to.
    pub stale: Vec<Loss>,
    pub(super) cautions: Cautions,
    pub warnings: Vec<String>,
}

impl ImportBlocks {
    fn leave_out(&mut self, loss: &Loss, reason: String) {
        self.text += &format!("\n# NOT IMPORTED: {}\n# {}\n", printable(loss.address.as_str()), printable(&reason));
        self.reasons.push(reason);
        self.left_out.push(loss.address.clone());
    }
}

pub fn import_blocks(goal: &Goal) -> Result<ImportBlocks> {
    if goal.missing.losses.is_empty() {
        return Err(goal.nothing_to_bring_back());
    }
    let mut file = ImportBlocks::default();
    let identities = identities(goal, &mut file.warnings)?;
    file.text = format!(
        "{HEADING} for {}. Each address must be in the configuration.\n\
         # Review the plan before you apply it, and delete this file afterwards.\n",
        printable(goal.history.state.name())
    );
    let mut tainted = Vec::new();
    for loss in &goal.missing.losses {
        let (room, held) = (goal.survey.room_for(loss, goal.current)?, goal.survey.managed(loss)?.instance);
        let key = match key_of(loss, &held.attributes, &room, identities.get(&loss.address)) {
            Ok(key) => key,
            Err(reason) => {
                file.leave_out(loss, reason);
                continue;
            }
        };
        if let Room::Stale(occupant) = room {
            let removal = goal.terraform(&["state", "rm", loss.address.as_str()]).spell(&Audience::default());
            let advice = format!("The state has the object that this one replaced. First run: {removal}");
            file.text += &format!("\n# {}", printable(&advice));
            file.stale.push(occupant);
        }
        file.text += &format!("\nimport {{\n  to = {}\n{key}}}\n", loss.address);
        file.imported.push(loss.address.clone());
        tainted.extend(held.tainted.then_some(loss));
    }
    for (loss, reason) in &goal.missing.left_out {
        file.leave_out(loss, reason.clone());
    }
    file.cautions = goal.missing.cautions.clone();
    file.cautions.add_stale(&file.stale);
    file.cautions.add(&tainted, |number| {
        let names = names(tainted.iter().copied());
        format!("The state had {number} as tainted, and an import does not keep that mark: {names}.")
    });
    file.warnings.extend(file.cautions.0.clone());
    if !file.left_out.is_empty() {
        let number = count(file.left_out.len(), "object");
        file.warnings.push(format!("the file has no import block for {number}; its comments say why"));
    }
    Ok(file)
}

/// The lines of a block that say which object it is, or else why there can be no block.
fn key_of(loss: &Loss, attributes: &Value, room: &Room, identity: Option<&Value>) -> Result<String, String> {
    if loss.address.has_masked_key() {
        return Err(
            "Its `for_each` key is secret, and no secret goes into this file. Use -o FILE.tfstate instead.".into()
        );
    }
    let kind = loss.address.kind();
    let id = import_id(kind, attributes).with_region(kind, attributes);
    let its_id = loss.id.as_ref().map_or("Its id is not known.".into(), |id| format!("Its id is {}.", quoted(id)));
    if loss.address.deposed().is_some() {
        return Err(format!("A deposed object cannot be imported. {its_id} Put it back with -o FILE.tfstate instead."));
    }
    if let Room::Misplaced { place, .. } = room {
        return Err(format!(
            "This address has the object that belongs at {place}. {its_id} Put both back with -o FILE.tfstate instead."
        ));
    }
    if let Room::Taken(_) = room {
        if matches!(id, ImportId::Impossible) {
            return Err(format!("Another object has this address now, and the type {kind} cannot be imported."));
        }
        let by = if let ImportId::Known(id) = &id { format!("Its import id is {}.", quoted(id)) } else { its_id };
        return Err(format!("Another object has this address now, so import the lost one at a new address. {by}"));
    }
    if let Some(lines) = identity.and_then(identity_lines) {
        return Ok(lines);
    }
    let instead = if loss.held_at.is_some() { " Put it back with -o FILE.tfstate instead." } else { "" };
    match id {
        ImportId::Known(id) => Ok(format!("  id = {}\n", quoted(&id))),
        ImportId::Impossible => Err(format!("The type {kind} cannot be imported.{instead}")),
        ImportId::Secret => {
            Err(format!("It is imported by a value that is secret, and no secret goes into this file.{instead}"))
        }
        ImportId::Incomplete(form) => {
            Err(format!("The type {kind} is imported by {form}, and not all of that is known. {its_id}"))
        }
        ImportId::NotInTable => Err(format!(
            "tfhist does not know the import id of the type {kind}. See \"Import\" in the provider's documentation. {its_id}{instead}"
        )),
    }
}

/// The database does not keep them, so they come from the originals. One with a secret in it is left out.
fn identities(goal: &Goal, warnings: &mut Vec<String>) -> Result<BTreeMap<Address, Value>> {
    let mut by_version = BTreeMap::<Position, HashSet<&Address>>::new();
    for loss in &goal.missing.losses {
        if let Some(version) = loss.held_at {
            by_version.entry(version).or_default().insert(&loss.address);
        }
    }
    let (redactor, mut found) = (goal.history.store.redactor(Some(goal.history.state.row))?, BTreeMap::new());
    for (version, addresses) in by_version {
        let text = match goal.originals.text(version) {
            Ok(text) => text,
            Err(error) => {
                warnings.push(format!("the blocks use ids, and not identities: {error}"));
                continue;
            }
        };
        for (address, mut identity) in
            identities_in(&text).into_iter().filter(|(address, _)| addresses.contains(address))
        {
            redactor.mask(Some(&address), &Path::default(), &mut identity);
            if !identity.holds_secret() {
                found.insert(address, identity);
            }
        }
    }
    Ok(found)
}

/// Older formats have none.
fn identities_in(text: &str) -> Vec<(Address, Value)> {
    #[derive(Deserialize)]
    struct WithIdentity {
        identity: Value,
    }
    let blocks = RawState::parse(text).and_then(|state| state.blocks()).unwrap_or_default();
    let instances = blocks.into_iter().flat_map(|block| block.instances);
    instances
        .filter_map(|(address, text)| Some((address, serde_json::from_str::<WithIdentity>(text).ok()?.identity)))
        .collect()
}

/// `None` unless it is a map of scalars with plain names, as every provider's is.
fn identity_lines(identity: &Value) -> Option<String> {
    let fields: Vec<(&MapKey, &Value)> = identity.entries().filter(|(_, value)| **value != Value::Null).collect();
    let width = fields.iter().map(|(name, _)| name.len()).max()?;
    let mut lines = String::from("  identity = {\n");
    for (name, value) in fields {
        name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(())?;
        let literal = value.as_str().map(quoted).or(value.scalar_text().map(str::to_owned))?;
        lines += &format!("    {name:<width$} = {literal}\n");
    }
    Some(lines + "  }\n")
}
