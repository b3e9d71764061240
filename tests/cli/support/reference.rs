//! A naive second reading of a format 4 state, to compare `show` with.

use std::collections::BTreeMap;

use super::{Json, Value};

/// By address and deposed key.
fn instances(state: &Value) -> BTreeMap<(String, Option<&str>), &Value> {
    let mut found = BTreeMap::new();
    for resource in state["resources"].as_array().into_iter().flatten() {
        let data = (resource["mode"] == "data").then_some("data");
        let parts = [resource["module"].as_str(), data, resource["type"].as_str(), resource["name"].as_str()];
        let block = parts.into_iter().flatten().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
        for instance in resource["instances"].as_array().into_iter().flatten() {
            let key = instance.get("index_key").map(|key| format!("[{key}]")).unwrap_or_default();
            found.insert((format!("{block}{key}"), instance["deposed"].as_str()), instance);
        }
    }
    found
}

/// Requires `show`'s JSON to hold all of `state` and nothing else, apart from what it masks.
#[track_caller]
pub fn assert_shows(shown: &Value, state: &Value, place: &str) {
    let mut expected = instances(state);
    for resource in shown.list("resources") {
        let address = resource.text("address");
        let Some(instance) = expected.remove(&(address.to_owned(), resource["deposed"].as_str())) else {
            panic!("{place} has no {address}")
        };
        assert_eq!(resource["tainted"], instance["status"] == "tainted", "{place}: {address}");
        if let Some(attributes) = instance.get("attributes") {
            assert_same(&resource["attributes"], attributes, &format!("{place}: {address}"));
        }
    }
    assert!(expected.is_empty(), "{place}: not shown: {:?}", expected.keys());
    assert_eq!(shown.list("outputs").len(), state["outputs"].as_object().map_or(0, |outputs| outputs.len()), "{place}");
}

#[track_caller]
fn assert_same(shown: &Value, stored: &Value, place: &str) {
    let is_wrapper = |value: &Value| value.as_object().is_some_and(|map| map.len() == 2 && map.contains_key("type"));
    match (shown, stored) {
        _ if shown == stored || *shown == super::masked() => {}
        _ if is_wrapper(stored) && !is_wrapper(shown) => assert_same(shown, &stored["value"], place),
        (Value::Array(shown), Value::Array(stored)) if shown.len() == stored.len() => {
            shown.iter().zip(stored).for_each(|(shown, stored)| assert_same(shown, stored, place));
        }
        (Value::Object(shown), Value::Object(stored)) if shown.len() == stored.len() => {
            stored.iter().for_each(|(key, stored)| assert_same(&shown[key], stored, &format!("{place}.{key}")));
        }
        // A JSON string with a secret inside is masked member by member.
        (_, Value::String(text))
            if text.trim_start().starts_with(['{', '[']) && shown.to_string().contains("sensitive") =>
        {
            let document = shown.as_str().map_or(shown.clone(), |text| serde_json::from_str(text).unwrap());
            assert_same(&document, &serde_json::from_str(text).unwrap(), place);
        }
        _ => panic!("{place}: shown {shown}, stored {stored}"),
    }
}
