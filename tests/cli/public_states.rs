//! Other projects' test files, read in place from `../shared/public-states`. Its `SOURCES.md` describes them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::reference::assert_shows;
use crate::support::*;

/// What Terraform itself refuses, and the cause that our message must name.
const REFUSED: [(&str, &str); 7] = [
    ("terraform/edge/not-json.tfstate", "not valid JSON"),
    ("terraform/edge/zero-bytes.tfstate", "empty"),
    ("terraform/edge/backend-pointer.tfstate", "backend pointer"),
    ("terraform-0.11/v1-empty-path.tfstate", "not a valid state"),
    ("opentofu/edge/encrypted-envelope.tfstate", "encrypted"),
    ("driftctl/edge/invalid-json.tfstate", "not valid JSON"),
    ("driftctl/edge/invalid-terraform-version.tfstate", "version"),
];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/public-states")
}

fn files(wanted: fn(&str) -> bool) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), vec![root()]);
    while let Some(folder) = folders.pop() {
        let entries = fs::read_dir(&folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
        for path in entries.map(|entry| entry.unwrap().path()) {
            match path.is_dir() {
                true => folders.push(path),
                false => files.push(path.strip_prefix(root()).unwrap().to_str().unwrap().to_owned()),
            }
        }
    }
    files.retain(|name| wanted(name));
    assert!(!files.is_empty());
    files
}

fn quoted(name: &str) -> String {
    shlex::try_quote(root().join(name).to_str().unwrap()).unwrap().into_owned()
}

/// The changes from one file to another, when both are snapshots of one state.
fn changes(before: &str, after: &str) -> Vec<Value> {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("ingest {} --as one --at 2026-01-01", quoted(before)));
    sandbox.ok(&format!("ingest {} --as one --at 2026-01-02", quoted(after)));
    let summary = |change: &Value| json!([change["address"], change["action"], change["attribute"]]);
    sandbox.json("diff 2026-01-01 2026-01-02").list("changes").iter().map(summary).collect()
}

#[test]
#[ignore = "needs ../shared/public-states"]
fn every_state_that_terraform_accepts_is_read_in_full() {
    let is_state =
        |name: &str| name.ends_with(".tfstate") || (name.starts_with("inframap/") && name.ends_with(".json"));
    let mut names = files(is_state);
    names.retain(|name| REFUSED.iter().all(|(refused, _)| refused != name));
    for name in &names {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("ingest {}", quoted(name)));
        let state: Value = serde_json::from_slice(&fs::read(root().join(name)).unwrap()).unwrap();
        let shown = sandbox.json("show");
        if state["version"] == 4 {
            assert_shows(&shown, &state, name);
        } else {
            let modules = state["modules"].as_array().into_iter().flatten();
            let resources = modules.filter_map(|module| module["resources"].as_object()).flatten();
            let objects = resources.filter(|(_, resource)| !resource["primary"].is_null()).count();
            assert_eq!(shown.list("resources").len(), objects, "{name}");
        }
        sandbox.ok("verify");
    }
    println!("{} states read", names.len());
}

#[test]
#[ignore = "needs ../shared/public-states"]
fn the_rest_get_a_message_that_names_the_cause() {
    for (name, cause) in REFUSED {
        // Through a pipe, so that the cause cannot be found in the file's name.
        Sandbox::new().pipe(fs::read(root().join(name)).unwrap(), "ingest - --as one").exits(2).says(cause);
    }
}

#[test]
#[ignore = "needs ../shared/public-states"]
fn equivalent_files_show_no_change() {
    for before in files(|name| name.starts_with("terraform/roundtrip/") && name.ends_with(".out.tfstate")) {
        assert_eq!(changes(&before.replace(".out.", ".in."), &before), [Value::Null; 0], "{before}");
    }
    for pair in ["0.12.28", "0.13.5", "0.14.8", "0.15.5", "1.0.0"].windows(2) {
        let [before, after] = [0, 1].map(|side| format!("terraboard/terraform_1_{}.tfstate", pair[side]));
        assert_eq!(changes(&before, &after), [Value::Null; 0], "{before}");
    }
}

#[test]
#[ignore = "needs ../shared/public-states"]
fn recorded_transitions_show_what_was_done() {
    for (case, expected) in [
        ("drift_simple", ""),
        ("drift_refresh_only", "drift update string"),
        ("moved_simple", "second move"),
        ("moved_with_drift", "base_after move, base_after update string, dependent update string"),
        ("basic_json_string_update", "json update string"),
        ("basic_set_update", "set update set"),
        ("basic_map_null", "map update map"),
        ("simple_object_replace", "object replace id"),
    ] {
        let file = |name| format!("opentofu/transitions/{case}/{name}");
        let describe = |change: &Value| {
            let name = change[0].as_str().unwrap().rsplit('.').next();
            [name, change[1].as_str(), change[2].as_str()].into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        let found: Vec<_> = changes(&file("before.tfstate"), &file("after.show.json")).iter().map(describe).collect();
        assert_eq!(found.join(", "), expected, "{case}");
    }
}

#[test]
#[ignore = "needs ../shared/public-states"]
fn every_plan_and_log_is_evidence_and_no_state() {
    let is_evidence = |name: &str| {
        ["/plans/", "/ui-logs/", "/plan.json", "/apply-events.json"].iter().any(|part| name.contains(part))
    };
    for name in files(is_evidence) {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("ingest {}", quoted(&name))).exits(2);
        sandbox.ok(&format!("evidence add {}", quoted(&name)));
        assert!(!sandbox.json("evidence list").list("evidence").is_empty(), "{name}");
    }
}
