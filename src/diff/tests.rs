//! What counts as a change.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value as Json, json};

use super::{Detail, Differ, Edit, Side, Touched, between, details};
use crate::secrets::FingerprintKey;
use crate::terraform::testing::{address, check, json, path, values};
use crate::terraform::{Instance, PathStep, Value};

fn key() -> FingerprintKey {
    FingerprintKey::new(b"key")
}

fn instance(attributes: &Json) -> Instance {
    Instance { attributes: json(&attributes.to_string()), ..Instance::default() }
}

/// The paths that changed, with noise in brackets.
fn changed_between(before: &Instance, after: &Instance) -> Vec<String> {
    let spell = |edit: Edit| if edit.noise { format!("({})", edit.path) } else { edit.path.to_string() };
    Differ::new(&key()).instances(before, after).into_iter().map(spell).collect()
}

fn changed(before: Json, after: Json) -> Vec<String> {
    changed_between(&instance(&before), &instance(&after))
}

fn details_of(before: Json, after: Json) -> Vec<Detail> {
    let (before, after) = (Some(json(&before.to_string())), Some(json(&after.to_string())));
    details(Differ::new(&key()), &Edit { before, after, ..Edit::default() })
}

fn policy(statements: Json) -> Json {
    json!({"Version": "2012-10-17", "Statement": statements}).to_string().into()
}

/// Applies `edits`, whose paths all pass through `value` after `depth` steps.
fn replay(value: Option<&Value>, edits: &[&Edit], depth: usize) -> Option<Value> {
    if let Some(whole) = edits.iter().find(|edit| edit.path.0.len() == depth) {
        return whole.after.clone();
    }
    let mut below = BTreeMap::<&PathStep, Vec<&Edit>>::new();
    let mut value = value?.clone();
    // Removed blocks are named by their old index, so they go first, from the back.
    for edit in edits.iter().rev() {
        match (&mut value, &edit.path.0[depth..], &edit.after) {
            (Value::List(items), [PathStep::Index(index)], None) => {
                assert_eq!(Some(items.to_mut().remove(*index)), edit.before)
            }
            _ => below.entry(&edit.path.0[depth]).or_default().insert(0, edit),
        }
    }
    for (step, edits) in below {
        let is_new = edits[0].path.0.len() == depth + 1 && edits[0].before.is_none();
        match (&mut value, step) {
            (Value::List(items), PathStep::Index(index)) if is_new => {
                items.to_mut().insert(*index, edits[0].after.clone()?)
            }
            (Value::List(items), PathStep::Index(index)) => {
                items.to_mut()[*index] = replay(items.get(*index), &edits, depth + 1)?
            }
            (Value::Map(map), PathStep::Key(key)) => {
                let member = replay(map.remove(key).as_ref(), &edits, depth + 1);
                map.extend(member.map(|member| (key.clone(), member)));
            }
            _ => panic!("{} leads nowhere", edits[0].path),
        }
    }
    Some(value)
}

#[test]
fn replaying_the_edits_rebuilds_the_later_value() {
    let scalars = ["null", "\"\"", "\"a\"", "\"b\"", "1", "1.0", "true", r#""{\"a\":1}""#, r#""{ \"a\": 1 }""#];
    let value = || values(&["name", "x", "y"], scalars.map(json).into());
    let blocks = || proptest::collection::vec(value(), 0..5);
    check((blocks(), blocks(), blocks(), 0..5usize), |(shared, old, new, place)| {
        let place = place.min(shared.len());
        let before = Value::List([&old[..], &shared].concat().into());
        let after = Value::List([&shared[..place], &new, &shared[place..]].concat().into());
        let edits = Differ::new(&key()).values(&before, &after);
        assert_eq!(edits.is_empty(), before == after);
        assert_eq!(replay(Some(&before), &edits.iter().collect::<Vec<_>>(), 0), Some(after));
    });
}

#[test]
fn one_new_or_edited_block_is_one_change() {
    let rule = |port: u32| json!({"port": port, "protocol": "tcp", "cidrs": ["10.0.0.0/8"]});
    let rules = |ports: &[u32]| json!({"rule": ports.iter().map(|port| rule(*port)).collect::<Json>()});
    assert_eq!(changed(rules(&[80, 443]), rules(&[22, 80, 443])), ["rule[0]"]);
    assert_eq!(changed(rules(&[22, 80, 443]), rules(&[22, 443])), ["rule[1]"]);
    assert_eq!(changed(rules(&[22, 80, 443]), rules(&[80, 443, 2222])), ["rule[2].port", "(rule)"]);
    assert_eq!(changed(rules(&[80, 443]), rules(&[443, 80])), ["rule"]);
}

#[test]
fn an_attribute_is_followed_back_through_shifted_blocks() {
    let before = json(r#"{"env":[{"name":"b","value":1},{"name":"c","value":1}]}"#);
    let after = json(r#"{"env":[{"name":"a","value":3},{"name":"b","value":1},{"name":"c","value":2}]}"#);
    let origin = |text| Differ::new(&key()).origin_of(&path(text).0, &before, &after);
    assert_eq!(origin("env[1].value"), Some(path("env[0].value")));
    assert_eq!((origin("env[0].value"), origin("env[2].value")), (None, None));
}

#[test]
fn a_list_of_scalars_is_one_attribute() {
    assert_eq!(changed(json!({"zones": ["a", "b"]}), json!({"zones": ["b", "c"]})), ["zones"]);
    let expected =
        [Detail::Removed { path: path(""), value: "a".into() }, Detail::Added { path: path(""), value: "c".into() }];
    assert_eq!(details_of(json!(["a", "b"]), json!(["b", "c"])), expected);
    assert_eq!(details_of(json!(["a", "b"]), json!(["b", "a"])), [Detail::Reordered { path: path("") }]);
}

#[test]
fn one_changed_action_reads_as_that_action() {
    let allow = |actions: Json, resource| json!({"Effect": "Allow", "Action": actions, "Resource": resource});
    let (logs, queue) = (allow(json!("logs:*"), "l"), allow(json!("sqs:*"), "q"));
    let before = policy(json!([allow(json!("s3:Get"), "b"), logs, queue]));
    let after = policy(json!([allow(json!(["s3:Put", "s3:Get"]), "b"), queue, logs]));
    assert_eq!(
        details_of(before, after),
        [Detail::Added { path: path("Statement[0].Action"), value: "s3:Put".into() }]
    );
}

#[test]
fn order_and_spelling_in_a_policy_are_noise() {
    let changed = |before, after| changed(json!({"policy": policy(before)}), json!({"policy": policy(after)}));
    let one = json!({"Sid": "", "Action": ["b", "a"], "Resource": "*", "Condition": {"Bool": {"mfa": true}}});
    let same = json!([{"Resource": ["*"], "Action": ["a", "b"], "Condition": {"Bool": {"mfa": ["true"]}}}]);
    assert_eq!(changed(one, same), ["(policy)"]);
    assert_eq!(
        changed(json!([{"Action": "a"}, {"Action": "b"}]), json!([{"Action": "b"}, {"Action": "a"}])),
        ["(policy)"]
    );
    assert_eq!(changed(json!({"Action": "a"}), json!({"Action": "a", "NotResource": []})), ["policy"]);
    assert_eq!(changed(json!(["a", "b"]), json!(["b", "a"])), ["(policy)"]);
    assert_eq!(changed(json!(["a", "b"]), json!(["a", "c"])), ["policy"]);
}

#[test]
fn order_matters_in_other_documents() {
    let changed = |before: &str, after: &str| changed(json!({"task": before}), json!({"task": after}));
    assert_eq!(changed(r#"{"command":["a","b"]}"#, r#"{"command":["b","a"]}"#), ["task"]);
    assert_eq!(changed(r#"{"a":1,"b":2}"#, r#"{ "b": 2, "a": 1, "mounts": [] }"#), ["(task)"]);
}

#[test]
fn a_multi_line_string_is_compared_by_line() {
    let expected = [Detail::LineRemoved { line: 2, text: "b".into() }, Detail::LineAdded { line: 2, text: "x".into() }];
    assert_eq!(details_of(json!("a\nb\nc\n"), json!("a\nx\nc\n")), expected);
}

#[test]
fn null_against_empty_or_absent_is_noise_but_not_against_false() {
    let before = json!({"a": null, "b": null, "c": {"gone": null}, "d": null, "e": null});
    let after = json!({"a": [], "b": "", "c": {}, "d": false, "e": 0});
    assert_eq!(changed(before, after), ["(a)", "(b)", "(c.gone)", "d", "e"]);
}

#[test]
fn numbers_differ_in_any_digit() {
    let size = |digits: &str| json!({"size": digits.parse::<Json>().unwrap()});
    assert_eq!(changed(size("123456789012345678901234567890"), size("123456789012345678901234567891")), ["size"]);
    assert_eq!(changed(size("10"), size("10.0")), ["(size)"]);
    assert_eq!(changed(size("10"), size("1")), ["size"]);
}

#[test]
fn the_upgrade_from_flat_attributes_is_noise() {
    let flat = json!({"id": "a", "on": "true", "ports": ["443", "80"], "size": "1", "zone": "a"});
    let typed = json!({"id": "a", "on": true, "ports": [80, 443], "size": 1, "unset": null, "zone": "b"});
    let changed = changed_between(&Instance { flat: true, ..instance(&flat) }, &instance(&typed));
    assert_eq!(changed, ["(on)", "(ports)", "(size)", "(unset)", "zone"]);
}

#[test]
fn only_a_top_level_attribute_can_come_with_a_provider_upgrade() {
    let after = json!({"id": "a", "labels": {"new": "x"}, "region": "eu"});
    assert_eq!(changed(json!({"id": "a", "labels": {}}), after), ["labels.new", "(region)"]);
}

#[test]
fn tags_all_is_noise_only_where_it_echoes_tags() {
    let before = json!({"tags": null, "tags_all": {"Default": "1"}});
    let after = json!({"tags": {"Team": "a"}, "tags_all": {"Default": "2", "Team": "a"}});
    assert_eq!(changed(before, after), ["tags", "tags_all.Default", "(tags_all.Team)"]);
}

#[test]
fn a_secret_differs_only_from_another_value() {
    let key = key();
    let (differ, masked) = (Differ::new(&key), Value::Secret(key.of_value(&"one".into())));
    assert_eq!(differ.values(&masked, &"one".into()), []);
    assert!(!differ.equivalent(Some(&masked), Some(&Value::Secret(key.of_value(&"two".into())))));
}

/// Each version is a list of (address, id); an id that ends in `!` is tainted.
fn actions(before: &[(&str, &str)], after: &[(&str, &str)]) -> Vec<String> {
    let mut touched = BTreeMap::new();
    for (body, (text, id)) in before.iter().chain(after).enumerate() {
        let item = touched.entry(text).or_insert(Touched { address: address(text), before: None, after: None });
        *if body < before.len() { &mut item.before } else { &mut item.after } =
            Some(Side { body: body as i64, tainted: id.ends_with('!') });
    }
    let load = |body: i64| {
        let id = [before, after].concat()[body as usize].1;
        Ok(Rc::new(Instance { tainted: id.ends_with('!'), ..instance(&json!({"id": id.trim_end_matches('!')})) }))
    };
    let mut actions = Vec::new();
    between(Differ::new(&key()), &touched.into_values().collect::<Vec<_>>(), load, |_, changes| {
        actions.extend(changes.iter().map(|change| match &change.moved_from {
            Some(from) => format!("{} {from} to {}", change.action, change.address),
            None => format!("{} {}", change.action, change.address),
        }));
        Ok(())
    })
    .unwrap();
    actions
}

#[test]
fn a_move_is_one_real_id_leaving_and_arriving_with_one_type() {
    assert_eq!(actions(&[("t.a", "1")], &[("t.b", "1")]), ["move t.a to t.b"]);
    assert_eq!(actions(&[("t.a", "none")], &[("t.b", "none")]), ["delete t.a", "create t.b"]);
    assert_eq!(actions(&[("t.a", "1")], &[("u.b", "1")]), ["delete t.a", "create u.b"]);
    assert_eq!(actions(&[("t.a", "1")], &[("t.b", "1"), ("t.c", "1")]), ["delete t.a", "create t.b", "create t.c"]);
}

#[test]
fn replacement_taint_and_deposed_objects_are_changes() {
    let deposed = "t.a (deposed object 0a1b2c3d)";
    assert_eq!(
        actions(&[("t.a", "1")], &[("t.a", "2"), (deposed, "1")]),
        ["replace t.a", &format!("depose {deposed}")]
    );
    assert_eq!(actions(&[("t.a", "1")], &[("t.a", "1!")]), ["taint t.a"]);
    assert_eq!(actions(&[("t.a", "1!")], &[("t.a", "1")]), ["untaint t.a"]);
    assert_eq!(actions(&[("t.a", "1!")], &[("t.a", "2!")]), ["replace t.a", "taint t.a"]);
    assert_eq!(actions(&[("data.t.a", "1")], &[("data.t.a", "2")]), ["update data.t.a"]);
}
