//! State format 4 (Terraform 0.12 and later, and all of OpenTofu).

use serde::Deserialize;

use super::address::parse_modules;
use super::{Address, Instance, Key, Marked, Mode, Path, PathStep, Unreadable, Value, flatmap};

#[derive(Default, Deserialize)]
pub struct ResourceJson {
    pub module: Option<String>,
    pub mode: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub instances: Option<Vec<InstanceJson>>,
}

impl ResourceJson {
    pub fn address(&self) -> Result<Address, Unreadable> {
        let modules = parse_modules(self.module.as_deref().unwrap_or_default())
            .ok_or_else(|| Unreadable::Invalid("a resource has a malformed module address".into()))?;
        let mode = match self.mode.as_str() {
            "managed" => Mode::Managed,
            "data" => Mode::Data,
            _ => return Err(Unreadable::Invalid("a resource's mode is neither managed nor data".into())),
        };
        Ok(Address::resource(modules, mode, &self.kind, &self.name))
    }
}

/// Just enough of an instance to tell its address.
#[derive(Deserialize)]
pub struct ObjectKey {
    #[serde(default)]
    index_key: Value,
    deposed: Option<String>,
}

impl ObjectKey {
    pub fn address(self, resource: &Address) -> Result<Address, Unreadable> {
        let key = Key::from_value(&self.index_key);
        if key.is_none() && self.index_key != Value::Null {
            return Err(Unreadable::Invalid(format!("{resource} has a malformed instance key")));
        }
        Ok(resource.instance(key, self.deposed.filter(|key| !key.is_empty())))
    }
}

#[derive(Deserialize)]
pub struct InstanceJson {
    #[serde(default)]
    index_key: Value,
    deposed: Option<String>,
    status: Option<String>,
    #[serde(default)]
    attributes: Value,
    #[serde(default)]
    attributes_flat: Value,
    #[serde(default)]
    sensitive_attributes: Value,
    #[serde(default)]
    schema_version: Value,
    #[serde(default)]
    identity: Value,
}

impl InstanceJson {
    pub fn into_marked(self, resource: &Address) -> Result<Marked, Unreadable> {
        let address = ObjectKey { index_key: self.index_key, deposed: self.deposed }.address(resource)?;
        let flat = self.attributes == Value::Null && self.attributes_flat != Value::Null;
        let attributes = match self.attributes {
            Value::Null => flatmap::expand(&self.attributes_flat),
            Value::Map(mut map) => {
                map.values_mut().for_each(unwrap_dynamic);
                Value::Map(map)
            }
            _ => return Err(Unreadable::Invalid(format!("the attributes of {address} are not an object"))),
        };
        let marks = self.sensitive_attributes.items().iter().map(sensitive_path);
        let instance = Instance { attributes, tainted: self.status.as_deref() == Some("tainted"), flat };
        let schema_version = self.schema_version.scalar_text().and_then(|digits| digits.parse().ok());
        Ok(Marked { address, instance, marks: marks.collect(), schema_version, identity: self.identity })
    }
}

/// A step that cannot be read ends the path early, which masks more and never less.
fn sensitive_path(steps: &Value) -> Path {
    let step = |step: &Value| {
        let value = step.get("value")?;
        match value.get("value").unwrap_or(value) {
            Value::String(key) => Some(PathStep::Key(key.clone())),
            Value::Number(digits) => digits.parse().ok().map(PathStep::Index),
            _ => None,
        }
    };
    Path(steps.items().iter().map_while(step).collect())
}

/// Turns `{"value": V, "type": T}` into V, as plans and sensitive paths spell it.
fn unwrap_dynamic(value: &mut Value) {
    match value {
        Value::Map(map) => {
            let wrapped = map.len() == 2 && map.get("value").zip(map.get("type")).is_some_and(|(v, t)| fits(v, t));
            if wrapped {
                *value = map.remove("value").unwrap_or_default();
            } else {
                map.values_mut().for_each(unwrap_dynamic);
            }
        }
        // A member of a list with these two keys is an ordinary block, such as a typed parameter.
        Value::List(items) => items.to_mut().iter_mut().for_each(|item| match item {
            Value::Map(block) => block.values_mut().for_each(unwrap_dynamic),
            other => unwrap_dynamic(other),
        }),
        _ => {}
    }
}

fn fits(value: &Value, kind: &Value) -> bool {
    let collection = kind.items().first().and_then(Value::as_str).filter(|_| kind.items().len() >= 2);
    matches!(
        (kind.as_str(), collection, value),
        (Some("string"), _, Value::String(_) | Value::Null)
            | (Some("number"), _, Value::Number(_) | Value::Null)
            | (Some("bool"), _, Value::Bool(_) | Value::Null)
            | (_, Some("list" | "set" | "tuple"), Value::List(_) | Value::Null)
            | (_, Some("map" | "object"), Value::Map(_) | Value::Null)
    )
}
