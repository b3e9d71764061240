//! Evidence that has been through a browser, a ticket or GitLab's runner.

use serde_json::{Value as Json, json};

use super::prefixes::recorded_logs;
use super::{content, outline, pieces};
use crate::evidence::{FileContent, Piece};

const NO_CHANGES: &str = "No changes. Your infrastructure matches the configuration.\n";

/// The ways in which a browser or an editor gives spaces back.
const COPIES: [fn(&str) -> String; 3] =
    [|text| text.replace(' ', "\u{a0}"), |text| text.replace("  ", "\u{a0} "), |text| text.replace("  ", " \u{a0}")];
const SURROUNDINGS: [fn(&str) -> String; 7] = [
    |json| format!("```json\n{json}\n```\n"),
    |json| {
        format!(
            "[INC-7] See [the console](https://example.com) {{sic}}:\r\n\r\n~~~\r\n{json}\r\n~~~\r\n- [ ] ask {{dana}}\r\n"
        )
    },
    |json| format!("1. Found this:\n   ```\n   {}\n   ```\n", json.replace('\n', "\n   ")),
    |json| format!("> ```\n> {}\n> ```\n", json.replace('\n', "\n> ")),
    |json| format!("look:\n```{json}```\n"),
    |json| format!("[dana@laptop ~]$ cat saved.json\n{json}\n[dana@laptop ~]$\n"),
    |json| format!("```hcl\ntags = {{\n```\n```json\n{{\n  \"Version\": \"2012-10-17\"\n}}\n```\n```\n{json}\n```"),
];

fn record(id: &str) -> Json {
    json!({
        "eventID": id, "eventTime": "2026-03-02T14:00:00Z", "eventName": "ModifyDBInstance", "eventSource": "rds.amazonaws.com",
        "userIdentity": {"arn": "arn:aws:iam::1:user/sam"}, "requestParameters": {"note": "a \"quoted } [ text", "ports": [1, -2]},
    })
}

/// Compact and indented, in each surrounding, and as each browser copies it.
fn pastes_of(json: &Json) -> Vec<String> {
    let mut pastes = Vec::new();
    for text in [json.to_string(), format!("{json:#}")] {
        pastes.extend(SURROUNDINGS.map(|surround| surround(&text)));
    }
    for copy in COPIES {
        pastes.extend([copy(&format!("{json:#}")), copy(&SURROUNDINGS[1](&format!("{json:#}")))]);
    }
    pastes
}

#[test]
fn pasted_records_read_like_clean_ones() {
    let looked_up = json!({"Events": [{"CloudTrailEvent": record("a").to_string()}]});
    for json in [record("a"), json!([record("a")]), json!({"Records": [record("a")]}), looked_up] {
        let (_, expected) = content(json.to_string()).unwrap();
        assert_eq!(expected.len(), 1);
        for paste in pastes_of(&json).into_iter().chain([format!("{json:#}\n```\nSee [1] and {{that}}.\n")]) {
            assert!(matches!(content(&paste), Ok((FileContent::Trail(1), events)) if events == expected), "{paste}");
        }
    }
}

#[test]
fn a_pasted_plan_reads_like_a_clean_one() {
    let change =
        json!({"actions": ["update"], "before": {"id": "db", "note": "a b"}, "after": {"id": "db", "note": "c d"}});
    let plan = json!({
        "format_version": "1.2", "planned_values": {},
        "resource_changes": [{"address": "db.main", "mode": "managed", "type": "db", "name": "main", "change": change}],
    });
    assert_eq!(outline(plan.to_string()), ["plan succeeded; to update db.main"]);
    for paste in pastes_of(&plan) {
        let read: Vec<Piece> = pieces(&paste).into_iter().map(|piece| Piece { line: None, ..piece }).collect();
        assert!(read == pieces(plan.to_string()), "{paste}");
    }
}

#[test]
fn notes_with_several_pastes_give_them_all() {
    let notes = format!("```\n{:#}\n```\nThen:\n```\n{NO_CHANGES}```\nAnd:\n```\n{}\n```\n", record("a"), record("b"));
    assert!(matches!(content(notes), Ok((FileContent::Mixed(pieces, 2), _)) if pieces.len() == 1));
}

#[test]
fn a_paste_with_a_part_left_out_is_refused_with_its_place() {
    let whole = format!("{:#}", record("a"));
    for damaged in [whole.replace("\"userIdentity\"", "...\n\"userIdentity\""), whole[..whole.len() - 9].to_owned()] {
        let error = content(format!("Notes\n```\n{damaged}\n```\n")).err().unwrap();
        assert!(format!("{error:#}").contains("counting from line 3"), "{error:#}");
    }
}

#[test]
fn other_json_in_a_log_is_part_of_the_log() {
    for json in ["{\n  \"eventTime\": \"2026-03-02T14:00:00Z\"\n}\n", "{\n  \"format_version\": \"1.2\",\n", "[\n"] {
        let log = format!("Output:\n{json}{NO_CHANGES}");
        assert!(matches!(content(&log), Ok((FileContent::Pieces(pieces), _)) if pieces.len() == 1), "{log}");
    }
}

#[test]
fn a_log_that_a_browser_copied_reads_like_a_clean_one() {
    for log in recorded_logs() {
        let expected = pieces(&log);
        for copy in COPIES {
            assert!(pieces(copy(&log)) == expected, "{}", copy(&log));
        }
    }
}

#[test]
fn a_values_own_no_break_space_is_kept() {
    let log = "Terraform will perform the following actions:\n\n  # db.main will be updated in-place\n  ~ resource \"db\" \"main\" {\n      \
               ~ note = \"Bonjour\" -> \"Bonjour\u{a0}!\"\n    }\n\nPlan: 0 to add, 1 to change, 0 to destroy.\n";
    assert!(super::stored(&pieces(log)[0]).contains("Bonjour\u{a0}!"));
}

#[test]
fn lines_that_gitlab_split_are_joined_across_other_streams() {
    const TIME: &str = "2026-03-02T14:00:00.000000Z";
    for log in recorded_logs() {
        let (mut whole, mut split) = (String::new(), String::new());
        for line in log.lines() {
            let (start, rest) = line.split_at(line.floor_char_boundary(line.len() / 2));
            let other = format!("{TIME} 00O ::debug::from the runner");
            whole += &format!("{TIME} 01O {line}\n{other}\n{other}\n");
            split += &format!("{TIME} 01O {start}\n{other}\n{TIME} 01O+{rest}\n");
        }
        assert!(!pieces(&split).is_empty() && pieces(&split) == pieces(&whole), "{split}");
    }
}

#[test]
fn a_cut_paste_is_never_dropped_in_silence() {
    let before_its_id = "{\n  \"eventVersion\": \"1.10\",\n  \"userIdentity\": {},\n  \"eventTime\": \"2026";
    assert!(content(format!("```\n{before_its_id}\n```\n```\n{:#}\n```\n", record("a"))).is_err());
    let beside_a_log =
        format!("Plan:\n{{\n  \"format_version\": \"1.2\",\n  \"planned_values\": {{\n```\n{NO_CHANGES}");
    assert_eq!(pieces(beside_a_log)[0].unread.first, Some(2));
}
