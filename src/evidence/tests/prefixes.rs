//! Whatever is put around Terraform's lines, they read the same.

use std::path::Path;

use regex::Regex;
use serde_json::json;

use super::human_logs::{APPLIED, ENDED, ERROR, FAILED, PLAN, STARTED, prefixed, without_boxes};
use super::{outline, pieces};
use crate::evidence::Piece;
use crate::sorting::Sorting;
use crate::terraform::testing::{address, json};
use crate::time::Time;

/// As CDKTF prints: each construct's path after its address, and the stack's name only where a write begins.
fn as_cdktf(log: &str) -> String {
    let log = log.replace("db.main", "db.main (Db/main)");
    let line = |line: &str| {
        let is_first = line.starts_with("db.") || line.starts_with("  # ") || line.starts_with('╷');
        format!("{:<7}{line}\n", if is_first { "shop1" } else { "" })
    };
    log.lines().map(line).collect()
}

fn wrapped(log: &str, record: impl Fn(&str) -> serde_json::Value) -> String {
    log.lines().map(|line| format!("{}\n", record(line))).collect()
}

#[test]
fn a_failed_apply_reads_the_same_from_every_ci_system() {
    let (output, log) = ([PLAN, STARTED].concat(), [PLAN, STARTED, ERROR].concat());
    let coloured = log.replace("->", "\x1b[33m->\x1b[0m").replace('│', "\x1b[31m│\x1b[0m");
    let atlantis = Regex::new("(?m)^( +)~ ").unwrap().replace_all(&log, "!$1 ");
    let garbled = |[top, side, bottom]: [&str; 3]| log.replace('╷', top).replace('│', side).replace('╵', bottom);
    let events: Vec<_> = log.lines().map(|line| json!({"timestamp": 1772460000000_u64, "message": line})).collect();
    let entry = |(index, line)| json!({"timestamp": format!("2026-03-02T14:00:00.{index:03}Z"), "textPayload": line});
    let mut newest_first: Vec<_> = log.lines().enumerate().map(entry).collect();
    newest_first.reverse();
    let characters: Vec<char> = log.chars().collect();
    let writes = characters.chunks(70).map(|write| json!({"tf-path": "tofu", "msg": String::from_iter(write)}));
    let stamp = "2026-03-02T14:00:00.1234567Z ";
    for (name, log) in [
        ("plain", log.clone()),
        ("no colour", without_boxes(&log)),
        ("colour", prefixed("\x1b[0m\x1b[1m", &coloured)),
        ("code page 437", garbled(["Γò╖", "Γöé", "Γò╡"])),
        ("code page 850", garbled(["ÔòÀ", "Ôöé", "ÔòÁ"])),
        ("code page 1252", garbled(["â•·", "â”‚", "â•µ"])),
        ("no code page", garbled(["???", "???", "???"])),
        ("CRLF", log.replace('\n', "\r\n")),
        ("GitHub Actions", prefixed(stamp, &format!("{log}Error: Terraform exited with code 1."))),
        ("gh run view", prefixed(&format!("deploy\tApply\t{stamp}"), &coloured.replace('\x1b', "^["))),
        ("GitLab", prefixed("2026-03-02T14:00:00.123456Z 01O ", &format!("section_start:1:script\r\x1b[0K{coloured}"))),
        ("Azure DevOps", prefixed(stamp, &(output.clone() + &prefixed("##[error]", ERROR)))),
        ("Cloud Build", prefixed("Step #3 - \"apply\": ", &log).replace(": \n", ":\n")),
        ("CDKTF", as_cdktf(&log)),
        (
            "Atlantis",
            format!("Ran Apply for dir: `db` workspace: `default`\n```diff\n{}```\n", without_boxes(&atlantis)),
        ),
        ("a quotation", prefixed("> ", &log)),
        ("Terragrunt", prefixed("14:00:00.123 STDOUT [prod/db] terraform1.11.4: ", &log)),
        ("key-value", prefixed("time=2026-03-02UTC14:00:00Z level=stdout prefix=db tf-path=tofu msg=", &log)),
        ("Terragrunt's JSON", writes.map(|record| format!("{record}\n")).collect()),
        ("Docker", wrapped(&log, |line| json!({"log": format!("{line}\n"), "stream": "stdout"}))),
        ("CloudWatch", format!("{:#}", json!({"events": events}))),
        ("Cloud Logging, the newest first", format!("{:#}", json!(newest_first))),
        ("CircleCI", json!([{"message": log, "time": "2026-03-02T14:00:00Z", "type": "out"}]).to_string()),
        ("Jenkins", prefixed("\x1b[8mha:////4MbC+x/AAAA==\x1b[0m", &log)),
        ("levels", prefixed("[INFO] ", &output) + &prefixed("[ERROR] ", ERROR)),
        ("other words for errors", prefixed("job says: ", &output) + &prefixed("job shouts: ", &without_boxes(ERROR))),
        ("a closing summary", prefixed("STDOUT [db] tofu: ", &log) + "* Failed to execute\n" + &prefixed("  ", ERROR)),
    ] {
        assert_eq!(outline(&log), [FAILED], "{name}");
        let run = &pieces(&log)[0];
        assert_eq!(run.planned[0].after, json(r#"{"id":"orders","version":"15"}"#), "{name}");
        assert!(run.refreshed(&address("db.main")) && run.unread.lines == 0, "{name}");
    }
}

#[test]
fn a_prefix_or_an_envelope_dates_its_line() {
    for log in [
        prefixed("[2026-03-02 14:00:00] job | ", PLAN),
        prefixed("time=2026-03-02UTC14:00:00Z msg=", PLAN),
        prefixed("2026-03-02 15:00:00 +0100 | ", PLAN),
        prefixed("2026-03-02T15:00:00,000+01:00 ", PLAN),
        wrapped(PLAN, |line| json!({"timestamp": 1772460000000_u64, "message": line})),
    ] {
        assert_eq!(pieces(log)[0].started, Time::parse("2026-03-02 14:00"));
    }
}

#[test]
fn parallel_commands_are_separate_runs() {
    for (first, second) in [
        ("STDOUT [dev] tofu: ", "STDOUT [prod] tofu: "),
        ("eu-west-1 | ", "eu-west-2 | "),
        ("01-net> ", "02-net> "),
        ("[01-db] ", "[02-db] "),
        ("[111111111111] ", "[222222222222] "),
        ("[東京] ", "[大阪] "),
    ] {
        let first = prefixed(first, &[PLAN, STARTED, ENDED].concat());
        let second = prefixed(second, &[PLAN, STARTED, ERROR].concat());
        let mut lines: Vec<_> = first.lines().enumerate().chain(second.lines().enumerate()).collect();
        lines.order_by_key(|(number, _)| *number);
        assert_eq!(outline(lines.iter().map(|(_, line)| format!("{line}\n")).collect::<String>()), [APPLIED, FAILED]);
    }
}

#[test]
fn a_script_that_repeats_a_summary_is_no_run() {
    let log = [PLAN, STARTED, ENDED, "::notice::Plan: 0 to add, 1 to change, 0 to destroy.\n"].concat();
    assert_eq!(outline(log), [APPLIED]);
}

#[test]
fn a_stale_commit_and_the_owner_of_a_schedule_are_not_taken_for_the_jobs() {
    let stated = |lines: &str| pieces([lines, PLAN].concat())[0].provenance.clone();
    assert_eq!(stated("HEAD is now at cecf8a2 Fix\n").commit.as_deref(), Some("cecf8a2"));
    assert_eq!(stated("HEAD is now at cecf8a2 Fix\nSwitched to a new branch 'main'\n").commit, None);
    assert_eq!(stated("GITHUB_ACTOR=dana\nGITHUB_EVENT_NAME=push\n").triggered_by.as_deref(), Some("dana"));
    assert_eq!(stated("GITHUB_ACTOR=dana\nGITHUB_EVENT_NAME=schedule\n").triggered_by, None);
    assert_eq!(stated("Started by upstream project \"a\"\nStarted by user Dana\n").triggered_by, None);
}

#[test]
fn the_commit_of_a_push_is_the_answer_to_git_log() {
    let commit_in = |lines: &str| pieces([lines, PLAN].concat())[0].provenance.commit.clone();
    let (commit, other) = ("cecf8a21".repeat(5), "0a1b2c3d".repeat(5));
    let checkout = |commit: &str| format!("[command]/usr/bin/git log -1 --format=%H\n{commit}\n");
    let reused = format!("HEAD is now at 0a1b2c3 Old\nSwitched to a new branch 'main'\n{}", checkout(&commit));
    assert_eq!(commit_in(&reused), Some(commit.clone()));
    assert_eq!(commit_in(&format!("[command]/usr/bin/git log -1 --format='%H'\n'{commit}'\n")), Some(commit.clone()));
    assert_eq!(commit_in(&(checkout(&commit) + &checkout(&other))), None);
    assert_eq!(commit_in(&format!("sha1sum plan\n{commit}\n")), None);
}

#[test]
fn an_error_with_no_place_is_the_only_open_steps_if_an_api_gave_it() {
    let failed_at = |error: &str| pieces([PLAN, STARTED, "\n", error].concat())[0].failures[0].address.clone();
    assert_eq!(failed_at("Error: error updating (orders): LimitExceeded\n"), Some(address("db.main")));
    assert_eq!(failed_at("Error: The runner has received a shutdown signal.\n"), None);
}

pub fn recorded_logs() -> Vec<String> {
    let recordings = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/incidents")).unwrap();
    let folders = recordings.filter_map(|recording| std::fs::read_dir(recording.ok()?.path().join("evidence")).ok());
    let mut files: Vec<_> = folders.flatten().map(|file| file.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "log" || extension == "jsonl"));
    files.sort();
    files.iter().map(|file| std::fs::read_to_string(file).unwrap()).collect()
}

/// Any characters, with a line's number or a time of day in some places.
fn any_prefix(rng: &mut fastrand::Rng) -> impl Fn(usize) -> String + use<> {
    const PARTS: [&str; 12] = ["{number}", "{clock}", " ", "  ", "\t", "│ ", "é", "job-7", "# ", "\"", ": ", "| "];
    let mut parts = Vec::new();
    for _ in 0..rng.usize(1..8) {
        parts.push(if rng.bool() {
            PARTS[rng.usize(..PARTS.len())].to_owned()
        } else {
            rng.char('!'..='~').to_string()
        });
    }
    let template = parts.concat();
    move |line| {
        let clock = format!("[14:{:02}:{:02}]", line / 60 % 60, line % 60);
        template.replace("{number}", &format!("({line:3})")).replace("{clock}", &clock)
    }
}

#[test]
fn any_prefix_leaves_a_recorded_logs_reading_unchanged() {
    let (logs, mut rng) = (recorded_logs(), fastrand::Rng::with_seed(1));
    assert!(logs.len() > 100);
    let mut faults = Vec::new();
    for log in &logs {
        let expected: Vec<Piece> = pieces(log);
        assert!(expected.iter().all(|piece| piece.unread.lines == 0), "{log}");
        for _ in 0..3 {
            let prefix = any_prefix(&mut rng);
            let changed: String = log.lines().enumerate().map(|(at, line)| format!("{}{line}\n", prefix(at))).collect();
            if pieces(&changed) != expected {
                faults.push(format!("{:?}: {:?} for {:?}", prefix(0), outline(&changed), outline(log)));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
