//! Flat attribute maps become nested values without losing any.

use proptest::prelude::*;

use crate::terraform::flatmap::expand;
use crate::terraform::testing::{check, fuzz, json, mutated_text, values};
use crate::terraform::{Map, Value};

/// One key to a line.
const SAMPLES: &[&str] = &[
    "id\nports.#\nports.0\nports.1\ntags.%\ntags.Name\ntags.acme.io/tier\n",
    "rule.#\nrule.2541437006.cidrs.#\nrule.2541437006.cidrs.0\nrule.~17.port\nrule.-3.labels.%\nrule.-3.labels.a.b\n",
    "old.#\nold.key\ngrid.#\ngrid.0.#\ngrid.0.0\nby_zone.%\nby_zone.a.#\nby_zone.a.0\n",
];
const TOKENS: &[&str] = &[".", "#", "%", ".#", ".%", ".0", "a.", "~", "-", "\n", "é", "99999999999999999999"];

/// What Terraform 0.11 wrote for `value`.
fn flatten(prefix: &str, value: &Value, out: &mut Map) {
    let (marker, members): (_, Vec<_>) = match value {
        Value::List(items) => ("#", items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()),
        Value::Map(map) => ("%", map.iter().map(|(key, member)| (key.to_string(), member)).collect()),
        scalar => return out.insert(prefix, scalar.clone()),
    };
    out.insert(&format!("{prefix}.{marker}"), Value::from(members.len().to_string()));
    members.into_iter().for_each(|(key, member)| flatten(&format!("{prefix}.{key}"), member, out));
}

/// Gives each key itself as its value, so that each can be looked for afterwards.
fn assert_nothing_is_lost(keys: &str) {
    let expanded = expand(&Value::Map(keys.lines().map(|key| (key.into(), key.into())).collect()));
    let scalars = expanded.scalars();
    for key in keys.lines().filter(|key| !key.ends_with(".#") && !key.ends_with(".%")) {
        assert_eq!(scalars.iter().filter(|scalar| **scalar == key).count(), 1, "{key:?} in {expanded}");
    }
    assert_eq!(json(&serde_json::to_string(&expanded).unwrap()), expanded);
}

#[test]
fn expanding_undoes_flattening() {
    check(values(&["a", "b", "0"], vec!["x".into(), "1".into(), "".into()]), |value| {
        let mut flat = Map::new();
        value.entries().for_each(|(key, member)| flatten(key, member, &mut flat));
        assert_eq!(expand(&Value::Map(flat)), value);
    });
}

#[test]
fn rebuilds_lists_sets_and_maps_with_dotted_keys() {
    let flat = r##"{"id":"x","ports.#":"2","ports.10":"b","ports.9":"a","tags.%":"1","tags.acme.io/tier":"1",
        "old.#":"1","old.k":"v","rule.#":"1","rule.2541437006.cidrs.#":"0","rule.2541437006.port":"80",
        "later":"74D93920-ED26-11E3-AC10-0800200C9A66"}"##;
    let expected = r#"{"id":"x","old":{"k":"v"},"ports":["a","b"],"rule":[{"cidrs":[],"port":"80"}],
        "tags":{"acme.io/tier":"1"},"later":null}"#;
    assert_eq!(expand(&json(flat)), json(expected));
}

#[test]
fn a_key_that_is_both_a_value_and_a_collection_keeps_both() {
    assert_nothing_is_lost("ports\nports.#\nports.0");
    assert_nothing_is_lost("ports.#\nports.0\nports.0.name");
}

#[test]
fn a_very_deep_key_stays_flat() {
    assert_nothing_is_lost(&"a.".repeat(100_000));
}

fn damaged_keys() -> impl Strategy<Value = String> {
    mutated_text(SAMPLES, TOKENS)
}

#[test]
fn irregular_keys_lose_no_value() {
    check(damaged_keys(), |keys| assert_nothing_is_lost(&keys));
}

#[test]
#[ignore = "fuzzes for TFHIST_FUZZ_SECONDS"]
fn fuzz_flat_attributes() {
    fuzz("flat attributes", damaged_keys(), |keys| assert_nothing_is_lost(&keys));
}
