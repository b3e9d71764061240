//! A format 4 state that a test edits between writes.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

#[derive(Clone, Debug)]
pub struct State {
    pub serial: u64,
    pub lineage: String,
    pub terraform_version: String,
    /// By address, which may end in ` deposed KEY`.
    instances: BTreeMap<String, Value>,
    outputs: Map<String, Value>,
}

impl State {
    pub fn new() -> Self {
        Self {
            serial: 0,
            lineage: "0cab45c0-b1d0-a04e-c385-2e8f2ce3e16e".into(),
            terraform_version: "1.11.4".into(),
            instances: BTreeMap::new(),
            outputs: Map::new(),
        }
    }

    /// Adds or replaces an instance. A string key in `address` is written as JSON: `web["blue"]`.
    pub fn put(&mut self, address: &str, attributes: Value) -> &mut Self {
        let instance = json!({"schema_version": 0, "attributes": attributes, "sensitive_attributes": []});
        self.instances.insert(address.to_owned(), instance);
        self
    }

    pub fn set(&mut self, address: &str, attribute: &str, value: impl Into<Value>) -> &mut Self {
        self.instance(address)["attributes"][attribute] = value.into();
        self
    }

    pub fn remove(&mut self, address: &str) -> &mut Self {
        self.instances.remove(address).unwrap();
        self
    }

    pub fn rename(&mut self, from: &str, to: &str) -> &mut Self {
        let instance = self.instances.remove(from).unwrap();
        self.instances.insert(to.to_owned(), instance);
        self
    }

    pub fn taint(&mut self, address: &str) -> &mut Self {
        self.instance(address)["status"] = "tainted".into();
        self
    }

    /// Sets the current object aside, as `create_before_destroy` does.
    pub fn depose(&mut self, address: &str, key: &str) -> &mut Self {
        self.rename(address, &format!("{address} deposed {key}"))
    }

    /// Lists a top-level attribute in `sensitive_attributes`.
    pub fn mark(&mut self, address: &str, attribute: &str) -> &mut Self {
        let paths = self.instance(address)["sensitive_attributes"].as_array_mut().unwrap();
        paths.push(json!([{"type": "get_attr", "value": attribute}]));
        self
    }

    pub fn output(&mut self, name: &str, value: &str, sensitive: bool) -> &mut Self {
        self.outputs.insert(name.to_owned(), json!({"value": value, "type": "string", "sensitive": sensitive}));
        self
    }

    /// The instance as the file holds it, for edits that have no method.
    pub fn instance(&mut self, address: &str) -> &mut Value {
        self.instances.get_mut(address).unwrap_or_else(|| panic!("the state has no {address}"))
    }

    pub fn json(&self) -> Value {
        let mut blocks = BTreeMap::<&str, Vec<Value>>::new();
        for (address, instance) in &self.instances {
            let mut fields = Map::new();
            let (address, deposed) = address.split_once(" deposed ").map_or((&**address, None), |(a, b)| (a, Some(b)));
            let (block, key) = split_key(address);
            fields.extend(key.map(|key| ("index_key".to_owned(), key)));
            fields.extend(deposed.map(|key| ("deposed".to_owned(), key.into())));
            fields.extend(instance.as_object().unwrap().clone());
            blocks.entry(block).or_default().push(fields.into());
        }
        let resources: Vec<_> = blocks.into_iter().map(|(block, instances)| resource(block, instances)).collect();
        json!({
            "version": 4,
            "terraform_version": self.terraform_version,
            "serial": self.serial,
            "lineage": self.lineage,
            "outputs": self.outputs,
            "resources": resources,
            "check_results": null,
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        format!("{:#}\n", self.json()).into_bytes()
    }
}

fn split_key(address: &str) -> (&str, Option<Value>) {
    let Some(open) = address.strip_suffix(']') else { return (address, None) };
    let keyed = |(at, _)| Some((&open[..at], Some(serde_json::from_str(&open[at + 1..]).ok()?)));
    open.match_indices('[').find_map(keyed).unwrap_or_else(|| panic!("the key of {address} is not JSON"))
}

fn resource(block: &str, instances: Vec<Value>) -> Value {
    let mut parts = block.rsplitn(3, '.');
    let (name, kind, prefix) = (parts.next().unwrap(), parts.next().unwrap(), parts.next().unwrap_or_default());
    let (module, mode) = match prefix.strip_suffix("data") {
        Some(module) if module.is_empty() || module.ends_with('.') => (module.trim_end_matches('.'), "data"),
        _ => (prefix, "managed"),
    };
    let provider = format!("provider[\"registry.terraform.io/hashicorp/{}\"]", kind.split('_').next().unwrap());
    let mut resource = json!({"module": module, "mode": mode, "type": kind, "name": name, "provider": provider, "instances": instances});
    if module.is_empty() {
        resource.as_object_mut().unwrap().shift_remove("module");
    }
    resource
}
