//! The state representation of `terraform show -json`, which has no serial or lineage.

use super::{Address, Instance, Key, Map, Marked, Path, Unreadable, Value};

/// Other commands' JSON has a `format_version` too, and must not read as a state with no resources.
pub(super) fn state(shown: &Value) -> Result<Vec<Marked>, Unreadable> {
    let is_header = |key: &str| matches!(key, "format_version" | "terraform_version" | "checks");
    match shown.get("values") {
        Some(values) => instances(values),
        None if shown.entries().all(|(key, _)| is_header(key)) => Ok(Vec::new()),
        None => Err(Unreadable::NotAState),
    }
}

/// Reads the `values` object.
fn instances(values: &Value) -> Result<Vec<Marked>, Unreadable> {
    let mut out: Vec<Marked> = values.get("outputs").into_iter().flat_map(Marked::outputs).collect();
    let mut modules: Vec<&Value> = values.get("root_module").into_iter().collect();
    while let Some(module) = modules.pop() {
        modules.extend(module.items_of("child_modules"));
        for resource in module.items_of("resources") {
            let marked = instance(module.text_of("address"), resource);
            out.push(marked.ok_or_else(|| Unreadable::Invalid("a resource has a malformed address".into()))?);
        }
    }
    Ok(out)
}

/// One entry of a module's `resources`. `None` if its address is malformed.
pub fn instance(module: Option<&str>, resource: &Value) -> Option<Marked> {
    let attributes = resource.get("values").filter(|values| matches!(values, Value::Map(_)));
    let instance = Instance {
        attributes: attributes.cloned().unwrap_or(Value::Map(Map::new())),
        tainted: resource.get("tainted") == Some(&Value::Bool(true)),
        flat: false,
    };
    let marks = resource.get("sensitive_values").map_or(Vec::new(), flagged);
    Some(Marked { address: address(module, resource)?, instance, marks, schema_version: None, identity: Value::Null })
}

/// Terraform 0.12 left the module and the instance key out of `address`.
fn address(module: Option<&str>, resource: &Value) -> Option<Address> {
    let text = resource.text_of("address")?;
    let address = match module.filter(|_| !text.starts_with("module.")) {
        Some(module) => Address::parse(&format!("{module}.{text}"))?,
        None => Address::parse(text)?,
    };
    let deposed = resource.text_of("deposed_key").map(str::to_owned);
    Some(match resource.get("index").and_then(Key::from_value) {
        Some(key) => address.instance(Some(key), deposed),
        None => address.with_deposed(deposed),
    })
}

/// The paths that are `true` in a mask such as `sensitive_values` or `after_unknown`.
pub fn flagged(mask: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    for (path, leaf) in mask.leaves() {
        let members = leaf.items().iter().enumerate().filter(|(_, member)| **member == Value::Bool(true));
        paths.extend(members.map(|(index, _)| path.index(index)));
        if *leaf == Value::Bool(true) {
            paths.push(path);
        }
    }
    paths
}
