//! Files as people save them.

use std::fs;

use crate::support::histories::{WEB, growing};
use crate::support::*;

type Saving = fn(&str) -> Vec<u8>;

const AS_TEXT: [(&str, Saving); 4] = [
    ("BOM", |text| format!("\u{feff}{text}").into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("UTF-16 LE", |text| utf16(text).into_iter().flat_map(u16::to_le_bytes).collect()),
    ("UTF-16 BE", |text| utf16(text).into_iter().flat_map(u16::to_be_bytes).collect()),
];
const AS_JSON: [(&str, Saving); 3] = [
    ("sorted keys", |text| {
        each_document(text, |mut json| {
            json.sort_all_objects();
            json.to_string()
        })
    }),
    ("reversed keys", |text| each_document(text, |json| reversed(json).to_string())),
    ("indented", |text| each_document(text, |json| format!("{json:#}").replace("\n  ", "\n\t"))),
];

/// As PowerShell's `>` writes it.
fn utf16(text: &str) -> Vec<u16> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().collect()
}

/// Text that is not JSON stays as it is.
fn each_document(text: &str, write: fn(Value) -> String) -> Vec<u8> {
    let documents: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    documents.map_or(text.to_owned(), |documents| documents.into_iter().map(|json| write(json) + "\n").collect()).into()
}

fn reversed(json: Value) -> Value {
    match json {
        Value::Object(map) => map.into_iter().rev().map(|(key, value)| (key, reversed(value))).collect(),
        Value::Array(items) => items.into_iter().map(reversed).collect(),
        scalar => scalar,
    }
}

fn save_again(sandbox: &Sandbox, folder: &str, saving: Saving) {
    for file in
        fs::read_dir(sandbox.path(folder)).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        fs::write(&file, saving(&fs::read_to_string(&file).unwrap())).unwrap();
    }
}

#[test]
fn states_locks_listings_and_evidence_read_the_same_however_they_were_saved() {
    let recording = Recording::named("eks-failed-upgrade");
    let answers = |saving: Saving| {
        let sandbox = recording.laid_out();
        for folder in ["bucket", "bucket/objects", "evidence"] {
            save_again(&sandbox, folder, saving);
        }
        fs::create_dir(sandbox.path("mes données")).unwrap();
        for (folder, command) in [("bucket", "ingest"), ("evidence", "evidence add")] {
            fs::rename(sandbox.path(folder), sandbox.path("mes données").join(folder)).unwrap();
            sandbox.ok(&format!("{command} 'mes données/{folder}'"));
        }
        let trace = sandbox.json("trace aws_eks_cluster.main");
        [
            sandbox.rows("SELECT version_id, time, serial, actor, address, attribute, before, after FROM v1_changes ORDER BY 2, 5, 6"),
            sandbox.rows("SELECT state, source, kind, time, events FROM v1_evidence ORDER BY 2"),
            trace.column("events", "type"),
            trace.column("events", "time"),
        ]
    };
    let expected = answers(|text| text.into());
    for (name, saving) in AS_TEXT.into_iter().chain(AS_JSON) {
        assert_eq!(answers(saving), expected, "{name}");
    }
}

#[test]
fn a_stray_nul_in_a_log_and_numbers_logged_as_text_change_nothing() {
    let recording = Recording::named("eks-failed-upgrade");
    let sandbox = recording.ingested();
    let quoted = regex::Regex::new(r#"("retentionInDays": )(\d+)"#).unwrap();
    let trail = String::from_utf8(sandbox.read("evidence/cloudtrail.json")).unwrap();
    assert!(quoted.is_match(&trail));
    sandbox.write("evidence/cloudtrail.json", &*quoted.replace_all(&trail, "$1\"$2\""));
    let log = "evidence/004-20261225T104617Z-apply.log";
    sandbox.write(log, [sandbox.read(log), b"\0\n".to_vec()].concat());
    sandbox.ok("evidence add evidence");
    let events = |sandbox: &Sandbox| {
        let trace = sandbox.json("trace aws_cloudwatch_log_group.cluster retention_in_days");
        ["type", "time", "after"].map(|field| trace.column("events", field))
    };
    assert_eq!(events(&sandbox), events(&recording.with_evidence()));
}

#[test]
fn a_state_saved_another_way_is_no_change() {
    let mut state = State::new();
    state.put(WEB, json!({"id": "i-1", "note": "é 🦀\nline"}));
    let (original, sandbox) = (format!("{:#}\n", state.json()), Sandbox::new());
    sandbox.pipe(&original, "ingest - --as prod").success();
    for (name, saving) in AS_TEXT.into_iter().chain(AS_JSON) {
        sandbox.pipe(saving(&original), "ingest - --as prod").success();
        assert_eq!(sandbox.json("diff --noise")["changes"], json!([]), "{name}");
        sandbox.write(&format!("folder/{name}/saved"), saving(&original));
    }
    assert_eq!(sandbox.json("ingest folder").list("states").len(), AS_TEXT.len() + AS_JSON.len());
}

#[test]
fn the_config_and_the_backend_pointer_read_the_same() {
    let server = ObjectStore::s3(&growing(1).0);
    let pointer = json!({"version": 3, "backend": {"type": "s3", "config": {"bucket": "states", "key": KEY}}});
    for (name, saving) in AS_TEXT {
        let sandbox = server.sandbox();
        sandbox.write("tfhist.toml", saving("[[source]]\nurl = 'mon dépôt'\nname = 'été'\n"));
        sandbox.write("mon dépôt/.terraform/terraform.tfstate", saving(&format!("{pointer:#}")));
        assert_eq!(sandbox.json("ingest").column("states", "state"), ["été"], "{name}");
    }
}

#[test]
fn a_wrappers_chatter_before_a_state_is_named() {
    let state = String::from_utf8(State::new().bytes()).unwrap();
    for chatter in [
        "[command]/usr/bin/terraform-bin state pull",
        "Acquiring state lock. This may take a few moments...",
        "12:00:01 INFO terragrunt",
    ] {
        for (_, saving) in AS_TEXT {
            Sandbox::new()
                .pipe(saving(&format!("{chatter}\n{state}")), "ingest - --as prod")
                .exits(2)
                .says("text before the JSON");
        }
    }
}

#[test]
fn times_are_accepted_as_terraform_the_aws_cli_and_tfhist_print_them() {
    let sandbox = Sandbox::with(&growing(3).0);
    let own = |zone: &str| {
        let table = sandbox.ok(&format!("log --tz {zone}"));
        let times = regex::Regex::new(r"2026-03-02[ T]\d\d:10:40\S*( [A-Z]{3,4}\b)?").unwrap();
        times.find(&table).unwrap_or_else(|| panic!("{table}")).as_str().to_owned()
    };
    for time in [
        "2026-03-02T09:10:40Z",
        "2026-03-02T09:10:40.000Z",
        "2026-03-02T09:10:40+00:00",
        "2026-03-02T10:10:40.123456+01:00",
        "2026-03-02 09:10:40.123456789 +0000 UTC",
        "2026-03-02 09:10:40",
        "Mon, 02 Mar 2026 09:10:40 GMT",
        sandbox.json("log")["versions"][1].text("time"),
        &own("UTC"),
        &own("America/New_York"),
    ] {
        assert_eq!(sandbox.json(&format!("show --at '{time}'"))["resources"][0]["attributes"]["size"], 2, "{time}");
    }
    sandbox.run("log --since 03/02/2026").exits(2).says("03/02/2026");
}

#[test]
fn evidence_that_was_pasted_into_a_ticket_gives_the_same_findings() {
    let recording = Recording::named("eks-failed-upgrade");
    let sandbox = recording.ingested();
    save_again(&sandbox, "evidence", |text| {
        let indented = String::from_utf8(each_document(text, |json| format!("{json:#}"))).unwrap();
        let text = if text.contains("\"@message\"") { text } else { &indented };
        format!("[INC-7] From {{the job}}:\n```\n{}\n```\nSee [1].\n", text.replace("  ", "\u{a0} ")).into()
    });
    sandbox.ok("evidence add evidence");
    let findings = |sandbox: &Sandbox| {
        let diagnosis = sandbox.json("diagnose --all");
        (diagnosis.column("findings", "summary"), diagnosis["coverage"]["cloudtrail_events"].clone())
    };
    assert_eq!(findings(&sandbox), findings(&recording.with_evidence()));
}
