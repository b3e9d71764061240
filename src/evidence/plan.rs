//! The output of `terraform show -json PLANFILE`.
//!
//! Each resource stays text until its turn comes, and is parsed only if no earlier plan had the same text.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::configuration::{Module, RootModule};
use super::plan_memory::{Gist, PlanMemory};
use super::{Delta, Outcome, Piece, PieceKind, Shown, Verb};
use crate::secrets::Redactor;
use crate::terraform::show_json::{self, flagged};
use crate::terraform::{Address, Marked, Mode, Value};
use crate::time::Time;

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
    resource_drift: Option<Vec<Box<RawValue>>>,
    resource_changes: Option<Vec<Box<RawValue>>>,
    output_changes: Option<BTreeMap<String, Change>>,
}

#[derive(Deserialize)]
struct PriorState {
    values: Option<PriorValues>,
}

#[derive(Deserialize)]
struct PriorValues {
    #[serde(default)]
    outputs: Value,
    root_module: Option<PriorModule>,
}

#[derive(Deserialize)]
struct PriorModule {
    address: Option<String>,
    resources: Option<Vec<Box<RawValue>>>,
    child_modules: Option<Vec<PriorModule>>,
}

#[derive(Deserialize)]
struct Configuration {
    root_module: Option<RootModule>,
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

/// A piece in the making.
struct Draft<'a> {
    piece: Piece,
    teacher: Redactor,
    memory: &'a mut PlanMemory,
}

impl Plan {
    /// `None` for JSON that is no plan. `teacher` is a blank redactor, which collects what the plan marks.
    pub fn into_piece(self, mut teacher: Redactor, memory: &mut PlanMemory) -> serde_json::Result<Option<Piece>> {
        let has_content =
            self.planned_values.is_some() || self.configuration.is_some() || self.resource_changes.is_some();
        if self.format_version.is_none() || !has_content {
            return Ok(None);
        }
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
            for value in [&change.before, &change.after] {
                teacher.learn_variable(&name, value, sensitive);
            }
        }
        let mut draft = Draft { piece, teacher, memory };
        for text in self.resource_drift.unwrap_or_default() {
            let drift = draft.resource_change(text.get())?;
            draft.piece.drift.extend(drift);
        }
        if !draft.piece.drift.is_empty() {
            let root = root.parse()?;
            for drift in &mut draft.piece.drift {
                compare_with_configuration(drift, &root, &self.variables);
            }
        }
        for text in self.resource_changes.unwrap_or_default() {
            let planned = draft.resource_change(text.get())?;
            draft.piece.planned.extend(planned);
        }
        // A refresh-only plan lists no unchanged resources, so only this says which state it is of.
        if let Some(values) = self.prior_state.and_then(|state| state.values) {
            draft.prior_state(values)?;
        }
        Ok(Some(Piece { secrets: draft.teacher.take_learned(), ..draft.piece }))
    }
}

impl Draft<'_> {
    fn take_in(&mut self, gist: &Gist) {
        for address in &gist.addresses {
            self.piece.mention(address, gist.id.as_deref());
        }
        if let Some(address) = &gist.unchanged {
            self.piece.mention(address, None).unchanged = true;
        }
        if !gist.secrets.is_empty() {
            self.teacher.absorb(gist.secrets.clone());
        }
    }

    fn resource_change(&mut self, text: &str) -> serde_json::Result<Option<Delta>> {
        if let Some(gist) = self.memory.recall(text) {
            self.take_in(&gist);
            return Ok(None);
        }
        let changed: ResourceChange = serde_json::from_str(text)?;
        // An ephemeral resource has an address that no state holds.
        let Some(address) = Address::parse(&changed.address) else { return Ok(None) };
        let gist = changed.gist(&address, &mut self.teacher);
        self.take_in(&gist);
        let delta = changed.change.into_delta(address.with_deposed(changed.deposed));
        if delta.is_none() {
            self.memory.keep(text, Rc::new(gist));
        }
        Ok(delta)
    }

    fn prior_state(&mut self, values: PriorValues) -> serde_json::Result<()> {
        for Marked { address, instance, marks, .. } in Marked::outputs(&values.outputs) {
            self.teacher.learn(&address, &instance.attributes, &marks);
        }
        let mut modules: Vec<PriorModule> = values.root_module.into_iter().collect();
        while let Some(module) = modules.pop() {
            modules.extend(module.child_modules.unwrap_or_default());
            for text in module.resources.unwrap_or_default() {
                self.prior_resource(module.address.as_deref(), text.get())?;
            }
        }
        Ok(())
    }

    fn prior_resource(&mut self, module: Option<&str>, text: &str) -> serde_json::Result<()> {
        if let Some(gist) = self.memory.recall(text) {
            self.take_in(&gist);
            return Ok(());
        }
        let resource: Value = serde_json::from_str(text)?;
        let Some(Marked { address, instance, marks, .. }) = show_json::instance(module, &resource) else { return Ok(()) };
        let gist = Gist {
            secrets: self.teacher.lesson_of(&address, &instance.attributes, &marks),
            id: instance.attributes.text_of("id").map(str::to_owned),
            addresses: address.is_managed().then_some(address).into_iter().collect(),
            unchanged: None,
        };
        self.take_in(&gist);
        // Terraform 0.12 left the module out of a resource's text.
        if module.is_none() || resource.text_of("address").is_some_and(|own| own.starts_with("module.")) {
            self.memory.keep(text, Rc::new(gist));
        }
        Ok(())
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
    fn gist(&self, address: &Address, teacher: &mut Redactor) -> Gist {
        let (own, change) = (address.with_deposed(self.deposed.clone()), &self.change);
        let marks = [flagged(&change.before_sensitive), flagged(&change.after_sensitive)].concat();
        let mut secrets = teacher.lesson_of(&own, &change.before, &marks);
        if change.after != change.before {
            secrets.values.extend(teacher.lesson_of(&own, &change.after, &marks).values);
        }
        // Until the plan is applied, the state knows a moved resource by its old address.
        let former = self.previous_address.as_deref().and_then(Address::parse);
        Gist {
            addresses: former.into_iter().chain([own]).collect(),
            id: change.before.text_of("id").map(str::to_owned),
            unchanged: (change.actions == ["no-op"]).then(|| address.clone()),
            secrets,
        }
    }
}

impl Change {
    fn into_delta(self, address: Address) -> Option<Delta> {
        let verb = match self.actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            _ if address.mode() != Mode::Managed => return None,
            ["create"] => Verb::Create,
            ["update"] => Verb::Update,
            ["delete"] => Verb::Delete,
            ["forget"] => Verb::Forget,
            [_, _] => Verb::Replace,
            _ => return None,
        };
        if verb == Verb::Create {
            return Some(Delta::creation(address, &self.after, None));
        }
        let delta = Delta::new(address, verb, None);
        if !matches!(verb, Verb::Update | Verb::Replace) {
            return Some(delta);
        }
        let unknown = flagged(&self.after_unknown);
        Some(Delta { shown: Shown::Everything, before: self.before, after: self.after, unknown, ..delta })
    }
}
