//! State formats 1 to 3 (Terraform 0.11 and older): modules holding maps of flat resources.

use serde::Deserialize;

use super::{Address, Instance, Key, Marked, Mode, Unreadable, Value, flatmap};

#[derive(Deserialize)]
pub struct LegacyModule {
    path: Option<Vec<String>>,
    #[serde(default)]
    outputs: Value,
    #[serde(default)]
    resources: Value,
}

impl LegacyModule {
    pub fn has_resources(&self) -> bool {
        !self.resources.is_empty()
    }
}

pub fn instances(modules: &[LegacyModule]) -> Result<Vec<Marked>, Unreadable> {
    let mut out = Vec::new();
    for module in modules {
        let path = module.path.as_deref().and_then(|path| path.split_first());
        let Some((_root, path)) = path else { return Err(Unreadable::Invalid("a module has no path".into())) };
        // Terraform drops the outputs of child modules when it upgrades a state.
        if path.is_empty() {
            out.extend(Marked::outputs(&module.outputs));
        }
        for (key, resource) in module.resources.entries() {
            let address = address(path, key)
                .ok_or_else(|| Unreadable::Invalid("a resource's key is not of the form TYPE.NAME".into()))?;
            let list = |name| resource.items_of(name);
            let primary = resource.get("primary").filter(|primary| **primary != Value::Null);
            // Format 1 lists tainted objects beside the primary; the first stands in for a missing one.
            let mut tainted = list("tainted").iter();
            match primary {
                Some(primary) => out.push(instance(address.clone(), primary, false)),
                None => out.extend(tainted.next().map(|object| instance(address.clone(), object, true))),
            }
            let others =
                list("deposed").iter().map(|object| (object, false)).chain(tainted.map(|object| (object, true)));
            for (index, (object, tainted)) in others.enumerate() {
                out.push(instance(address.with_deposed(Some(format!("{:08x}", index + 1))), object, tainted));
            }
        }
    }
    Ok(out)
}

fn address(path: &[String], key: &str) -> Option<Address> {
    let (mode, key) = key.strip_prefix("data.").map_or((Mode::Managed, key), |key| (Mode::Data, key));
    let mut parts = key.splitn(3, '.');
    let modules = path.iter().map(|name| (name.clone(), None)).collect();
    let resource = Address::resource(modules, mode, parts.next()?, parts.next()?);
    let index = parts.next().map(|index| index.parse().map(Key::Count)).transpose().ok()?;
    Some(resource.instance(index, None))
}

fn instance(address: Address, object: &Value, tainted: bool) -> Marked {
    let mut attributes = flatmap::expand(object.get("attributes").unwrap_or(&Value::Null));
    if let (Value::Map(map), Some(id)) = (&mut attributes, object.get("id").filter(|id| !id.is_empty())) {
        map.get_or_insert("id", id.clone());
    }
    let tainted = tainted || object.get("tainted") == Some(&Value::Bool(true));
    Marked {
        address,
        instance: Instance { attributes, tainted, flat: true },
        marks: Vec::new(),
        schema_version: None,
        identity: Value::Null,
    }
}
