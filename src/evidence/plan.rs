//! Plans: the output of `terraform show -json PLANFILE`, and the binary plan file itself.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use anyhow::{Result, anyhow, bail};
use foldhash::HashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use zip::ExtraField;

use super::configuration::Module;
use super::limits::MAX_FILE_BYTES;
use super::{Delta, Outcome, Piece, PieceKind, Shown, Verb};
use crate::secrets::Redactor;
use crate::terraform::show_json::{self, flagged};
use crate::terraform::{Address, Header, Marked, Mode, Value, read_whole};
use crate::time::{SECOND, Time};

#[derive(Deserialize)]
pub struct Plan {
    format_version: Option<IgnoredAny>,
    planned_values: Option<IgnoredAny>,
    timestamp: Option<String>,
    errored: Option<bool>,
    #[serde(default)]
    variables: Value,
    configuration: Option<Configuration>,
    prior_state: Option<PriorState>,
    resource_drift: Option<Vec<ResourceChange>>,
    resource_changes: Option<Vec<ResourceChange>>,
    output_changes: Option<BTreeMap<String, Change>>,
}

#[derive(Deserialize)]
struct PriorState {
    #[serde(default)]
    values: Value,
}

#[derive(Deserialize)]
struct Configuration {
    root_module: Option<Module>,
}

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
    previous_address: Option<String>,
    deposed: Option<String>,
    change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
    before_sensitive: Value,
    after_sensitive: Value,
}

impl Plan {
    /// `None` for JSON that is no plan. `teacher` is a blank redactor, which collects what the plan marks.
    pub fn into_piece(self, mut teacher: Redactor) -> Option<Piece> {
        self.format_version?;
        (self.planned_values.is_some() || self.configuration.is_some() || self.resource_changes.is_some())
            .then_some(())?;
        let mut piece = Piece::new(PieceKind::Plan);
        piece.started = self.timestamp.as_deref().and_then(Time::parse);
        piece.outcome = if self.errored == Some(true) { Outcome::Failed } else { Outcome::Succeeded };

        let root = self.configuration.and_then(|configuration| configuration.root_module).unwrap_or_default();
        for (name, variable) in self.variables.entries() {
            let sensitive = root.is_sensitive_variable(name);
            teacher.learn_variable(name, variable.get("value").unwrap_or(&Value::Null), sensitive);
        }
        for (name, change) in self.output_changes.unwrap_or_default() {
            let sensitive = [&change.before_sensitive, &change.after_sensitive].contains(&&Value::Bool(true));
            [&change.before, &change.after]
                .into_iter()
                .for_each(|value| teacher.learn_variable(&name, value, sensitive));
        }
        for drifted in self.resource_drift.unwrap_or_default() {
            if let Some(mut drift) = drifted.into_delta(&mut piece, &mut teacher) {
                compare_with_configuration(&mut drift, &root, &self.variables);
                piece.drift.push(drift);
            }
        }
        for changed in self.resource_changes.unwrap_or_default() {
            if changed.change.actions == ["no-op"]
                && let Some(address) = Address::parse(&changed.address)
            {
                piece.mention(&address, None).unchanged = true;
            }
            let planned = changed.into_delta(&mut piece, &mut teacher);
            piece.planned.extend(planned);
        }
        // A refresh-only plan lists no unchanged resources, so only this says which state it is of.
        let prior = self.prior_state.and_then(|state| show_json::instances(&state.values).ok());
        for Marked { address, instance, marks } in prior.unwrap_or_default() {
            teacher.learn(&address, &instance.attributes, &marks);
            if address.is_managed() {
                piece.mention(&address, instance.attributes.text_of("id"));
            }
        }
        piece.secrets = teacher.take_learned();
        Some(piece)
    }
}

/// Notes what the configuration says about a resource that drifted.
fn compare_with_configuration(drift: &mut Delta, root: &Module, inputs: &Value) {
    let Some(declared) = root.find(&drift.address, inputs) else { return };
    let configured = declared.attributes();
    for name in &configured {
        let real = drift.after.get(name);
        if real != drift.before.get(name) && declared.value_of(name).as_ref() == real {
            drift.adopted.push(name.clone());
        }
    }
    drift.configured = Some(configured);
}

impl ResourceChange {
    fn into_delta(self, piece: &mut Piece, teacher: &mut Redactor) -> Option<Delta> {
        // An ephemeral resource has an address that no state holds.
        let (address, change) = (Address::parse(&self.address)?.with_deposed(self.deposed), self.change);
        let marks = [flagged(&change.before_sensitive), flagged(&change.after_sensitive)].concat();
        teacher.learn(&address, &change.before, &marks);
        teacher.learn(&address, &change.after, &marks);
        // Until the plan is applied, the state knows a moved resource by its old address.
        for known_as in self.previous_address.as_deref().and_then(Address::parse).iter().chain([&address]) {
            piece.mention(known_as, change.before.text_of("id"));
        }
        let verb = match change.actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            _ if address.mode() != Mode::Managed => return None,
            ["create"] => Verb::Create,
            ["update"] => Verb::Update,
            ["delete"] => Verb::Delete,
            ["forget"] => Verb::Forget,
            [_, _] => Verb::Replace,
            _ => return None,
        };
        if verb == Verb::Create {
            return Some(Delta::creation(address, &change.after, None));
        }
        let delta = Delta::new(address, verb, None);
        if !matches!(verb, Verb::Update | Verb::Replace) {
            return Some(delta);
        }
        let unknown = flagged(&change.after_unknown);
        Some(Delta { shown: Shown::Everything, before: change.before, after: change.after, unknown, ..delta })
    }
}

/// A plan file holds the state before and after its refresh, so it shows drift. What it would change is in a
/// private format, and is not read. `None` for any other zip file.
pub fn read_binary(bytes: Vec<u8>, mut teacher: Redactor) -> Result<Option<Piece>> {
    let mut archive =
        zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| anyhow!("it is a damaged zip file: {error}"))?;
    let Some(index) = archive.index_for_name("tfplan") else { return Ok(None) };
    let written = archive.by_index(index)?.extra_data_fields().find_map(|field| match field {
        ExtraField::ExtendedTimestamp(stamp) => stamp.mod_time(),
        _ => None,
    });
    let mut state = |name: &str| -> Result<Option<(Header, Vec<Marked>)>> {
        let Ok(member) = archive.by_name(name) else { return Ok(None) };
        let mut bytes = Vec::new();
        if member.size() > MAX_FILE_BYTES
            || member.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES
        {
            bail!("the state inside it is over the limit of 1 GiB");
        }
        read_whole(&bytes).map(Some).map_err(|fault| anyhow!("the state inside it cannot be read: {fault}"))
    };
    let Some((header, refreshed)) = state("tfstate")? else { bail!("it is a plan file with no state inside") };
    let stored = state("tfstate-prev")?.map_or_else(|| refreshed.clone(), |(_, instances)| instances);

    let mut piece = Piece::new(PieceKind::Plan);
    piece.outcome = Outcome::Succeeded;
    piece.started = written.map(|seconds| Time(i64::from(seconds) * SECOND));
    piece.base = header.serial.zip(header.lineage);
    let after: HashMap<&Address, &Value> =
        refreshed.iter().map(|marked| (&marked.address, &marked.instance.attributes)).collect();
    for Marked { address, instance, .. } in stored.iter().filter(|marked| marked.address.is_managed()) {
        let (before, drift) = (&instance.attributes, |verb| Delta::new(address.clone(), verb, None));
        piece.mention(address, before.text_of("id"));
        piece.drift.extend(match after.get(address) {
            Some(&after) => (after != before).then(|| Delta {
                shown: Shown::Everything,
                before: before.clone(),
                after: after.clone(),
                ..drift(Verb::Update)
            }),
            None => Some(drift(Verb::Delete)),
        });
    }
    for Marked { address, instance, marks } in stored.into_iter().chain(refreshed) {
        teacher.learn(&address, &instance.attributes, &marks);
    }
    piece.secrets = teacher.take_learned();
    Ok(Some(piece))
}
