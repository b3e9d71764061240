//! State formats 1 to 4, `show -json`, and versions that are none of them.

use crate::support::histories::{WEB, growing};
use crate::support::reference::assert_shows;
use crate::support::sandbox::{BINARY, Output};
use crate::support::*;

fn history(versions: &[Value]) -> Sandbox {
    let mut bucket = Bucket::new();
    for version in versions {
        bucket.put(KEY, version.to_string());
    }
    Sandbox::with(&bucket)
}

fn legacy(format: u8) -> Value {
    let mut attributes = json!({
        "id": "i-1", "port": "80", "monitoring": "true", "tags.a.b": "c",
        "rule.#": "1", "rule.2541437006.cidrs.#": "1", "rule.2541437006.cidrs.0": "10.0.0.0/8",
    });
    attributes[if format == 3 { "tags.%" } else { "tags.#" }] = "1".into();
    let output = if format == 1 { json!("x") } else { json!({"type": "string", "value": "x", "sensitive": false}) };
    let resource = json!({"type": "aws_instance", "primary": {"id": "i-1", "attributes": attributes}});
    json!({"version": format, "serial": format, "modules": [
        {"path": ["root"], "outputs": {"name": output}, "resources": {}},
        {"path": ["root", "app"], "outputs": {}, "resources": {"aws_instance.web.0": resource}},
    ]})
}

#[test]
fn upgrading_from_format_1_to_4_changes_nothing() {
    let mut typed = State::new();
    let attributes = json!({
        "id": "i-1", "port": 80, "monitoring": true, "tags": {"a.b": "c"}, "rule": [{"cidrs": ["10.0.0.0/8"]}], "unset": null,
    });
    typed.put("module.app.aws_instance.web[0]", attributes).output("name", "x", false).serial = 4;
    let sandbox = history(&[legacy(1), legacy(2), legacy(3), typed.json()]);
    assert_eq!(sandbox.statuses(), ["ok"; 4]);
    assert_eq!(sandbox.json("show --at 1")["resources"][0]["attributes"]["rule"], json!([{"cidrs": ["10.0.0.0/8"]}]));
    for serial in ["2", "3", "4", "1 4"] {
        assert_eq!(sandbox.json(&format!("diff {serial}"))["changes"], json!([]));
    }
    assert_eq!(sandbox.json("diff 4 --noise").column("changes", "attribute"), ["monitoring", "port", "unset"]);
}

#[test]
fn format_3_has_tainted_and_deposed_objects() {
    let resource =
        json!({"type": "aws_instance", "primary": {"id": "i-2", "tainted": true}, "deposed": [{"id": "i-1"}]});
    let state = json!({"version": 3, "serial": 1, "modules": [{"path": ["root"], "resources": {WEB: resource}}]});
    let shown = history(&[state]).json("show");
    assert_eq!(shown.column("resources", "tainted"), [true, false]);
    assert_eq!(shown.column("resources", "deposed"), [json!(null), json!("00000001")]);
    assert_eq!(shown.column("resources", "attributes"), [json!({"id": "i-2"}), json!({"id": "i-1"})]);
}

#[test]
fn format_4_keeps_every_key_and_every_digit() {
    let big: Value = "123456789012345678901234567890.000000000000000000001".parse().unwrap();
    let mut state = State::new();
    state.put("a_b.c[0]", json!({"id": "old"})).depose("a_b.c[0]", "1f2e3d4c");
    for address in ["a_b.c[0]", r#"a_b.c["0"]"#, r#"module.m["x.y]"].module.n[2].data.a_b.c["é \"q\""]"#] {
        state.put(address, json!({"id": address, "big": big}));
    }
    state.taint("a_b.c[0]").output("url", "https://example.com", false).serial = u64::MAX;
    let sandbox = history(&[state.json()]);
    assert_shows(&sandbox.json("show"), &state.json(), "the state");
    assert_eq!(sandbox.json("log").column("versions", "serial"), [u64::MAX]);
    sandbox.run("show output.url").success().says("https://example.com");
}

#[test]
fn show_json_is_a_snapshot_equal_to_its_raw_state() {
    let mut raw = State::new();
    raw.put(
        "module.m.terraform_data.x",
        json!({"id": "1", "input": {"value": {"n": 1}, "type": ["object", {"n": "number"}]}}),
    );
    let resource = json!({
        "address": "module.m.terraform_data.x", "mode": "managed", "type": "terraform_data", "name": "x",
        "values": {"id": "1", "input": {"n": 1}}, "sensitive_values": {},
    });
    let root = json!({"child_modules": [{"address": "module.m", "resources": [resource]}]});
    let sandbox = Sandbox::new();
    sandbox.pipe(raw.bytes(), "ingest - --as prod --at 2026-03-01").success();
    sandbox
        .pipe(json!({"format_version": "1.0", "values": {"root_module": root}}).to_string(), "ingest - --as prod")
        .success();
    assert_eq!(sandbox.statuses(), ["ok", "ok"]);
    assert_eq!(sandbox.json("diff --noise")["changes"], json!([]));
}

#[test]
#[cfg(target_os = "linux")]
fn bad_versions_are_recorded_as_such_within_a_gigabyte() {
    let (mut bucket, ids) = growing(1);
    let good = String::from_utf8(bucket.body(&ids[0]).to_vec()).unwrap();
    let deep = |open: &str, close: &str| format!("{}1{}", open.repeat(1_000_000), close.repeat(1_000_000));
    let cases = [
        (String::new(), "empty", "empty"),
        (good[..good.len() / 2].to_owned(), "unreadable", "cut short"),
        ("<html>Access Denied</html>".to_owned(), "unreadable", "not valid JSON"),
        (good.replace("\"version\": 4", "\"version\": 5"), "unreadable", "format 5"),
        (good.replace("\"size\": 1", &format!("\"size\": {}", deep("[", "]"))), "unreadable", "nested"),
        (good.replace("\"size\": 1", &format!("\"size\": {}", deep("{\"a\":", "}"))), "unreadable", "nested"),
        (deep("{\"a\":", "}"), "unreadable", "it is"),
    ];
    let bad: Vec<_> = cases.iter().map(|(body, ..)| bucket.put(KEY, body)).collect();
    bucket.put(KEY, good.replace("\"size\": 1", "\"size\": 2"));
    let sandbox = Sandbox::new();
    bucket.export(&sandbox.path("bucket"));
    let script = "ulimit -d 1000000; exec \"$0\" ingest bucket";
    Output::of(script, sandbox.program("/bin/sh").args(["-c", script, BINARY]).spawn().unwrap()).success();

    let log = sandbox.json("log");
    for (id, (_, status, cause)) in bad.iter().zip(&cases) {
        assert_eq!(log.entry("versions", "version_id", id)["status"], *status);
        sandbox.run(&format!("show --at {id}")).exits(2).says(cause);
    }
    let trace = sandbox.json("trace aws_instance.web size");
    assert_eq!(trace.column("changes", "action"), ["create", "update"]);
    assert_eq!(trace.column("changes", "after_gap"), [false, true]);
}
