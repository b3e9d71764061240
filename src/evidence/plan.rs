//! The output of `terraform show -json PLANFILE`.
//!
//! Each resource stays text until its turn comes, and is parsed only if no earlier plan had the same text.

use std::rc::Rc;

use serde::Deserialize;

use super::configuration::Module;
use super::plan_memory::{Gist, PlanMemory, PlanSection};
use super::plan_outline::{PlanPart, outline};
use super::respellings::Respellings;
use super::{Delta, Outcome, Piece, PieceKind, Shown, Verb};
use crate::secrets::Redactor;
use crate::terraform::show_json::{self, flagged};
use crate::terraform::{Address, Marked, Mode, Value};
use crate::time::Time;

/// A longer value is a document or a script, which a configuration seldom has as a constant.
const MAX_SETTING_BYTES: usize = 256;

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
    previous_address: Option<String>,
    deposed: Option<String>,
    change: PlanChange,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PlanChange {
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
    respellings: Respellings,
}

/// `None` for JSON that is no plan. `teacher` is a blank redactor, which collects what the plan marks.
pub fn read(bytes: &[u8], mut teacher: Redactor, memory: &mut PlanMemory) -> serde_json::Result<Option<Piece>> {
    let plan = outline(bytes, memory)?;
    if !plan.has_format_version || !plan.has_content {
        return Ok(None);
    }
    let mut piece = Piece::new(PieceKind::Plan);
    piece.started = plan.timestamp.as_deref().and_then(Time::parse);
    piece.outcome = if plan.errored == Some(true) { Outcome::Failed } else { Outcome::Succeeded };

    let is_true = |holder: Option<&Value>, key| holder.and_then(|holder| holder.get(key)) == Some(&Value::Bool(true));
    for (name, variable) in plan.variables.entries() {
        let sensitive = is_true(plan.declared_variables.get(name), "sensitive");
        teacher.learn_variable(name, variable.get("value").unwrap_or(&Value::Null), sensitive);
    }
    for (name, change) in plan.output_changes.entries() {
        let sensitive = is_true(Some(change), "before_sensitive") || is_true(Some(change), "after_sensitive");
        for side in ["before", "after"] {
            teacher.learn_variable(name, change.get(side).unwrap_or(&Value::Null), sensitive);
        }
    }
    let mut draft = Draft { piece, teacher, memory, respellings: Respellings::default() };
    for text in plan.drift {
        let (_, drift) = draft.resource_change(text)?;
        draft.piece.drift.extend(drift);
    }
    let root = plan.root_module;
    for drift in &mut draft.piece.drift {
        compare_with_configuration(drift, &root, &plan.variables);
    }
    let is_refresh_only = plan.changes.is_empty();
    for part in plan.changes {
        let gist = draft.planned_change(part)?;
        draft.note_what_is_as_configured(&gist, &root, &plan.variables);
    }
    // A refresh-only plan lists no unchanged resources, so only its prior state says which state it is of.
    for Marked { address, instance, marks, .. } in Marked::outputs(&plan.prior_outputs) {
        draft.teacher.learn(&address, &instance.attributes, &marks);
    }
    for (module, part) in plan.prior_resources {
        let gist = match part {
            PlanPart::Known(gist) => gist,
            PlanPart::New(text) => draft.prior_resource(module.as_deref(), text)?,
        };
        draft.take_in(&gist);
        if is_refresh_only {
            draft.note_what_is_as_configured(&gist, &root, &plan.variables);
        }
    }
    Ok(Some(Piece { secrets: draft.teacher.take_learned(), ..draft.piece }))
}

impl Draft<'_> {
    fn take_in(&mut self, gist: &Gist) {
        for address in &gist.addresses {
            self.piece.mention(address, gist.id.as_deref()).unchanged |= gist.unchanged.as_ref() == Some(address);
        }
        if !gist.secrets.is_empty() {
            self.teacher.absorb(gist.secrets.clone());
        }
    }

    fn planned_change(&mut self, part: PlanPart) -> serde_json::Result<Rc<Gist>> {
        let text = match part {
            PlanPart::New(text) => text,
            PlanPart::Known(gist) => {
                self.take_in(&gist);
                return Ok(gist);
            }
        };
        let (gist, planned) = self.resource_change(text)?;
        let gist = Rc::new(gist);
        match planned {
            Some(planned) => self.piece.planned.push(planned),
            None => self.memory.keep(PlanSection::Changes, text, gist.clone()),
        }
        Ok(gist)
    }

    fn resource_change(&mut self, text: &str) -> serde_json::Result<(Gist, Option<Delta>)> {
        let mut changed: ResourceChange = serde_json::from_str(text)?;
        // An ephemeral resource has an address that no state holds.
        let Some(address) = Address::parse(&changed.address) else { return Ok((Gist::default(), None)) };
        let gist = changed.gist(&address, &mut self.teacher);
        self.take_in(&gist);
        let change = &mut changed.change;
        let secrets = flagged(&change.after_sensitive);
        self.respellings.undo(&address, &secrets, &mut change.before, &mut change.after);
        Ok((gist, changed.change.into_delta(address.with_deposed(changed.deposed))))
    }

    /// A plan also leaves alone what `ignore_changes` names, so only an equal value shows that the configuration wants it.
    fn note_what_is_as_configured(&mut self, gist: &Gist, root: &Module, inputs: &Value) {
        let Some(address) = gist.addresses.last().filter(|address| address.is_managed()) else { return };
        let Some(declared) = root.find(address, inputs) else { return };
        let is_configured = |(name, value): &&(String, Value)| {
            declared.value_of(name).is_some_and(|configured| configured.scalar_text() == value.scalar_text())
        };
        let names = gist.kept_scalars.iter().filter(is_configured).map(|(name, _)| name.clone());
        let names: Vec<String> = names.collect();
        self.piece.mention(address, None).as_configured = (!names.is_empty()).then(|| Rc::new(names));
    }

    fn prior_resource(&mut self, module: Option<&str>, text: &str) -> serde_json::Result<Rc<Gist>> {
        let resource: Value = serde_json::from_str(text)?;
        let Some(Marked { address, instance, marks, .. }) = show_json::instance(module, &resource) else {
            return Ok(Rc::default());
        };
        let gist = Rc::new(Gist {
            secrets: self.teacher.lesson_of(&address, &instance.attributes, &marks),
            id: instance.attributes.text_of("id").map(str::to_owned),
            addresses: address.is_managed().then_some(address).into_iter().collect(),
            kept_scalars: settings_of(&instance.attributes).collect(),
            unchanged: None,
        });
        // Terraform 0.12 left the module out of a resource's text.
        if module.is_none() || resource.text_of("address").is_some_and(|own| own.starts_with("module.")) {
            self.memory.keep(PlanSection::PriorState, text, gist.clone());
        }
        Ok(gist)
    }
}

/// The top-level scalars that a configuration may have as constants.
fn settings_of(attributes: &Value) -> impl Iterator<Item = (String, Value)> {
    let is_short = |value: &Value| value.scalar_text().is_some_and(|text| text.len() <= MAX_SETTING_BYTES);
    attributes
        .entries()
        .filter(move |(_, value)| is_short(value))
        .map(|(name, value)| (name.to_string(), value.clone()))
}

/// Notes what the configuration says about a resource that drifted.
fn compare_with_configuration(drift: &mut Delta, root: &Module, inputs: &Value) {
    let Some(declared) = root.find(&drift.address, inputs) else { return };
    let configured = declared.attributes();
    for name in &configured {
        let real = drift.after.get(name);
        // A variable from the command line is a string, whatever the attribute's type.
        let is_real = |wanted: &Value| {
            let is_same_text =
                wanted.scalar_text().is_some() && wanted.scalar_text() == real.and_then(Value::scalar_text);
            is_same_text || Some(wanted) == real
        };
        if real != drift.before.get(name) && declared.value_of(name).is_some_and(|wanted| is_real(&wanted)) {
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
        let kept_scalars = settings_of(&change.after).filter(|(name, value)| change.before.get(name) == Some(value));
        Gist {
            kept_scalars: kept_scalars.collect(),
            addresses: former.into_iter().chain([own]).collect(),
            id: change.before.text_of("id").map(str::to_owned),
            unchanged: (change.actions == ["no-op"]).then(|| address.clone()),
            secrets,
        }
    }
}

impl PlanChange {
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
