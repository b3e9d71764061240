//! Each state format is read into the one model, and whatever is no state is told by name.

use crate::terraform::testing::{json, path};
use crate::terraform::{LockInfo, Marked, Unreadable, read_whole};

fn instances(state: &str) -> Vec<Marked> {
    read_whole(state.as_bytes()).unwrap().1
}

fn addresses(instances: &[Marked]) -> Vec<&str> {
    instances.iter().map(|marked| marked.address.as_str()).collect()
}

fn format_4(instances: &str) -> String {
    format!(r#"{{"version":4,"resources":[{{"mode":"managed","type":"t","name":"a","instances":[{instances}]}}]}}"#)
}

#[test]
fn numbers_keep_every_digit() {
    let attributes = r#"{"big":123456789012345678901234567890,"minus":-1,"third":0.33333333333333333333333333}"#;
    let read = instances(&format_4(&format!(r#"{{"attributes":{attributes}}}"#)));
    assert_eq!(serde_json::to_string(&read[0].instance.attributes).unwrap(), attributes);
}

#[test]
fn dynamic_values_are_unwrapped_as_sensitive_paths_expect() {
    let read = instances(&format_4(
        r#"{"attributes":{"input":{"value":{"s":["x"]},"type":["object",{"s":["list","string"]}]},
            "parameter":[{"value":"x","type":"string"}],"record":{"value":"x","type":"TXT"}},
          "sensitive_attributes":[[{"type":"get_attr","value":"input"},{"type":"get_attr","value":"s"},
            {"type":"index","value":{"value":0,"type":"number"}}]]}"#,
    ));
    let expected =
        r#"{"input":{"s":["x"]},"parameter":[{"value":"x","type":"string"}],"record":{"value":"x","type":"TXT"}}"#;
    assert_eq!(read[0].instance.attributes, json(expected));
    assert_eq!(read[0].marks, [path("input.s[0]")]);
}

#[test]
fn format_3_has_modules_counts_and_deposed_objects() {
    let read = instances(
        r#"{"version":3,"modules":[{"path":["root"],"outputs":{"url":{"value":"u","sensitive":true}}},
          {"path":["root","m"],"outputs":{"dropped":{"value":"d"}},"resources":{"data.t.d":{"primary":{"id":"d"}},
            "t.a.1":{"primary":{"id":"new","tainted":true},"deposed":[{"id":"old"}]}}}]}"#,
    );
    let deposed = "module.m.t.a[1] (deposed object 00000001)";
    assert_eq!(addresses(&read), ["output.url", "module.m.data.t.d", "module.m.t.a[1]", deposed]);
    assert_eq!(read[0].marks, [path("value")]);
    assert!(read[2].instance.tainted && !read[3].instance.tainted);
    assert_eq!(read[3].instance.attributes, json(r#"{"id":"old"}"#));
}

#[test]
fn show_json_is_a_snapshot_with_marks() {
    let read = instances(
        r#"{"format_version":"1.0","values":{"root_module":{"child_modules":[{"address":"module.m","resources":[
          {"address":"module.m.t.a[0]","index":0,"values":{"l":["a","b"]},"sensitive_values":{"l":[false,true]}}]}]}}}"#,
    );
    assert_eq!(addresses(&read), ["module.m.t.a[0]"]);
    assert_eq!(read[0].marks, [path("l[1]")]);
    assert_eq!(instances(r#"{"format_version":"1.0"}"#), []);
}

#[test]
fn what_is_no_state_is_told_by_name() {
    let too_deep = format_4(&format!(r#"{{"attributes":{{"a":{}{}}}}}"#, "[".repeat(1_000_000), "]".repeat(1_000_000)));
    for (text, expected) in [
        (" \n", "it is empty"),
        ("tfstate\x01", "binary state format"),
        ("PK\x03\x04", "it is a plan"),
        (r#"{"format_version":"1.2","planned_values":{}}"#, "it is a plan"),
        (r#"{"version":3,"backend":{"type":"s3"}}"#, "backend pointer"),
        (r#"{"encryption_version":"v0"}"#, "encrypted"),
        (r#"{"version":5}"#, "state format 5"),
        (r#"{"name":"app"}"#, "no state format version"),
        (r#"{"format_version":"1.0","valid":true}"#, "no state format version"),
        (r#"{"version":4,"resources":["#, "cut short"),
        ("<html>", "not valid JSON at line 1"),
        ("Switched to prod\n{\"version\":4,\"serial\":1}", "starts on line 2"),
        (&format_4("{},{}"), "holds t.a twice"),
        (&too_deep, "nested deeper"),
    ] {
        let fault = read_whole(text.as_bytes()).unwrap_err().to_string();
        assert!(fault.contains(expected), "{fault:?} lacks {expected:?}");
    }
}

#[test]
fn a_fault_quotes_no_value() {
    let fault = read_whole(br#"{"version":4,"resources":"hunter22"}"#).unwrap_err();
    assert_eq!(fault, Unreadable::Json("a field is missing or has the wrong type at line 1, column 35".into()));
}

#[test]
fn a_lock_names_its_holder_unless_it_is_damaged() {
    let lock =
        LockInfo::parse(br#"{"Operation":"OperationTypeApply","Who":"ci@runner","Created":"2026-03-02T14:00:00Z"}"#);
    assert!(lock.operation == Some(crate::terraform::Operation::Apply) && lock.created.is_some());
    assert_eq!(lock.who.as_deref(), Some("ci@runner"));
    assert_eq!(LockInfo::parse(br#"{"Who":"ci@run"#), LockInfo::default());
}
