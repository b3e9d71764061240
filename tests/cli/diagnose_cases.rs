//! `diagnose` on the small cases in `fixtures/cases`, each of which stands for a kind of wrong answer.

use std::fs;
use std::path::Path;

use crate::support::*;

/// `has` and `lacks` are text in the JSON.
fn has_the_text(json: &Value, wanted: &Value) -> bool {
    let text = format!("{json:#}");
    let parts = |name: &str| wanted[name].as_array().cloned().unwrap_or_default();
    let is_there = |part: &Value| text.contains(part.as_str().unwrap());
    parts("has").iter().all(is_there) && !parts("lacks").iter().any(is_there)
}

fn fits(finding: &Value, wanted: &Value) -> bool {
    let is_field = |name: &str| !["has", "lacks"].contains(&name);
    let mut fields = wanted.as_object().unwrap().iter().filter(|(name, _)| is_field(name));
    fields.all(|(name, value)| finding[name] == *value) && has_the_text(finding, wanted)
}

fn differences(mut found: Vec<Value>, all_wanted: &[Value]) -> Vec<String> {
    let mut faults = Vec::new();
    for wanted in all_wanted {
        match found.iter().position(|finding| fits(finding, wanted)) {
            Some(index) => drop(found.remove(index)),
            None => faults.push(format!("no finding fits {wanted}")),
        }
    }
    faults.extend(found.iter().map(|finding| format!("unexpected: {}", finding.text("summary"))));
    faults
}

fn faults_of(folder: &Path) -> Vec<String> {
    let case: Value = serde_json::from_slice(&fs::read(folder.join("case.json")).unwrap()).unwrap();
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("ingest '{}'", folder.join("bucket").display()));
    if folder.join("evidence").exists() {
        sandbox.ok(&format!("evidence add '{}'", folder.join("evidence").display()));
    }
    let mut faults = Vec::new();
    if let Some(wanted) = case["findings"].as_array() {
        faults = differences(sandbox.json("diagnose").list("findings").to_vec(), wanted);
    }
    for wanted in case["commands"].as_array().into_iter().flatten() {
        let words: Vec<&str> = wanted.list("args").iter().filter_map(Value::as_str).collect();
        if let ["evidence", "add", path, ..] = words[..] {
            std::os::unix::fs::symlink(folder.join(path), sandbox.path(path)).unwrap();
        }
        let line = shlex::try_join(words).unwrap();
        if !has_the_text(&sandbox.json(&line), wanted) {
            faults.push(format!("{line} does not fit {wanted}"));
        }
    }
    faults
}

#[test]
fn every_case_gives_its_findings_and_no_others() {
    let (mut cases, mut faults) = (0, Vec::new());
    for entry in fs::read_dir(fixture("cases")).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        cases += 1;
        let name = entry.file_name();
        faults.extend(faults_of(&entry.path()).iter().map(|fault| format!("{}: {fault}", name.display())));
    }
    assert!(cases > 0);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
