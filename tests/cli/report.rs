//! What an audit report covers and says, in each of its formats.

use std::collections::HashMap;

use crate::support::histories::{WEB, grow, growing};
use crate::support::*;

pub const FORMATS: [&str; 4] = ["html", "md", "csv", "json"];

#[track_caller]
pub fn report(sandbox: &Sandbox, extension: &str, flags: &str) -> String {
    sandbox.ok(&format!("report -o report.{extension} {flags}"));
    String::from_utf8(sandbox.read(&format!("report.{extension}"))).unwrap()
}

pub fn csv_rows(csv: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn upgrade() -> Sandbox {
    Recording::named("eks-failed-upgrade").with_evidence()
}

/// Without the line that says when it was made.
fn timeless(report: &str) -> Vec<&str> {
    report.lines().filter(|line| !line.contains("Made by tfhist") && !line.contains("\"generated_at\"")).collect()
}

#[test]
fn the_extension_or_the_format_flag_picks_the_format() {
    let sandbox = Sandbox::with(&growing(2).0);
    let html = "<!doctype html>";
    for (extension, format, start) in [
        ("HTM", "table", html),
        ("html", "table", html),
        ("md", "markdown", "# "),
        ("csv", "csv", "type,"),
        ("json", "json", "{"),
    ] {
        let written = report(&sandbox, extension, "");
        assert!(written.starts_with(start), "{written}");
        assert_eq!(timeless(&sandbox.ok(&format!("report -o - --format {format}"))), timeless(&written));
    }
    sandbox.run("report -o report.pdf").exits(2).says(".html, .htm, .md, .csv or .json");
    assert!(!sandbox.path("report.pdf").exists());
    sandbox.run("report -o nowhere/report.md").exits(2).says("cannot write");
}

#[test]
fn json_and_csv_have_the_rows_of_the_commands() {
    let sandbox = upgrade();
    let (json, diagnosis, log) = (sandbox.json("report -o -"), sandbox.json("diagnose"), sandbox.json("log"));
    assert_eq!((&json["format_version"], &json["warnings"]), (&json!(1), &json!([])));
    assert_eq!((&json["findings"], &json["coverage"]), (&diagnosis["findings"], &diagnosis["coverage"]));
    assert!(json.list("versions").iter().eq(log.list("versions").iter().rev()));
    assert!(log.list("runs").iter().all(|run| json.list("runs").contains(run)));
    let diff = |version: &Value| sandbox.json(&format!("diff {}", version.text("version_id"))).list("changes").to_vec();
    let diffs: Vec<Value> = json.list("versions").iter().flat_map(diff).collect();
    assert_eq!(json.list("changes").len(), diffs.len());
    for (change, diff) in json.list("changes").iter().zip(&diffs) {
        assert!(diff.as_object().unwrap().iter().all(|(name, value)| change.get(name) == Some(value)), "{change}");
    }
    assert!(sandbox.json("report -o - --noise").list("changes").len() > json.list("changes").len());
    sandbox.ok(&format!("verify --head {}", json.text("journal_head")));

    let rows = csv_rows(&report(&sandbox, "csv", ""));
    for (kind, list, field) in
        [("finding", "findings", "id"), ("version", "versions", "sha256"), ("change", "changes", "address")]
    {
        let cells: Vec<Value> = rows.iter().filter(|row| row["type"] == kind).map(|row| json!(row[field])).collect();
        assert_eq!(cells, json.column(list, field));
    }
}

#[test]
fn the_printed_command_makes_the_same_report_again() {
    let sandbox = Recording::named("state-surgery").with_evidence();
    let flags = "--since 9000d --state '*app*' --address '*.audit' --address module.tenants --all --tz Asia/Tokyo";
    let command = sandbox.json(&format!("report -o - {flags}")).text("command").to_owned();
    assert!(!command.contains("9000d") && command.contains("--since 2"), "{command}");
    let absolute = command.strip_prefix("tfhist report -o report.json ").unwrap();
    for extension in FORMATS {
        for flags in ["", absolute] {
            let [first, second] = [(); 2].map(|()| report(&sandbox, extension, flags));
            assert_eq!(timeless(&first), timeless(&second));
        }
    }
    assert_eq!(sandbox.json(&format!("report -o - {absolute}")).text("command"), command);
    assert!(report(&sandbox, "html", absolute).contains("+09:00</time>"));
}

#[test]
fn a_period_states_and_addresses_narrow_it() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.apply(KEY, "ana@laptop", state.put(WEB, json!({"id": "i-9", "size": 1})));
    bucket.apply(KEY, "ana@laptop", state.put("aws_vpc.main", json!({"id": "vpc-1"})));
    bucket.apply(KEY, "ana@laptop", state.rename(WEB, "aws_instance.www").put("aws_eip.ip", json!({"id": "e"})));
    grow(&mut bucket, "other.tfstate", 2);
    let sandbox = Sandbox::with(&bucket);
    let serials = |flags: &str| sandbox.json(&format!("report -o - {flags}")).column("versions", "serial");
    assert_eq!(serials("--state other"), [1, 2]);
    assert_eq!(serials("--since '2026-03-02 09:05' --until '2026-03-02 09:15'"), [2]);
    assert_eq!(serials("--address aws_instance.www"), [1, 3], "it follows the move");
    assert_eq!(serials("--address aws_vpc.main --address aws_eip.ip"), [2, 3]);
    for extension in FORMATS {
        assert!(!report(&sandbox, extension, "--address aws_instance.www").contains("aws_eip"));
    }
    sandbox.run("report -o - --address aws_vpc.mian").exits(2).says("aws_vpc.main");
    assert!(report(&sandbox, "html", "--since 2030-01-01").contains("No versions to look at"));
}

#[test]
fn a_post_mortem_has_one_finding_and_what_happened_around_it() {
    let sandbox = upgrade();
    let finding = sandbox.json("diagnose").list("findings")[0].clone();
    let flags = format!("--finding {}", &finding.text("id")[..6]);
    let json = sandbox.json(&format!("report -o - {flags}"));
    assert_eq!(json.list("findings"), [finding]);
    assert_eq!(json.column("versions", "serial"), [4, 5, 6, 7]);
    assert!(json.column("runs", "outcome").contains(&json!("failed")));
    assert!(report(&sandbox, "md", &flags).contains("## Runs"));
    assert!(report(&sandbox, "html", &flags).contains("<h1>Post-mortem timeline</h1>"));
    sandbox.run("report -o - --finding 00000000").exits(2).says("no finding has the id");
}

#[test]
fn no_findings_comes_with_what_could_not_be_seen() {
    let sandbox = Sandbox::with(&growing(3).0);
    for extension in ["html", "md", "csv"] {
        let text = report(&sandbox, extension, "");
        assert!(
            text.contains("No findings in what could be seen") && text.contains("3 of 3 runs have no log"),
            "{text}"
        );
    }
}

#[test]
fn a_finding_of_unknown_status_is_not_called_resolved() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put(WEB, json!({"id": "i-1", "size": 1})).put("aws_vpc.main", json!({"id": "vpc-1", "size": 1}));
    bucket.apply(KEY, "runner@ci", &mut state);
    let mut older = state.clone();
    bucket.apply(KEY, "runner@ci", state.set(WEB, "size", 2).set("aws_vpc.main", "size", 2));
    bucket.put(KEY, older.bytes());
    // Only one of the two changes that the rollback undid is made again.
    bucket.apply(KEY, "runner@ci", older.set(WEB, "size", 2));
    let sandbox = Sandbox::with(&bucket);
    assert_eq!(sandbox.json("report -o -").column("findings", "status"), ["unknown"]);
    for extension in ["html", "md"] {
        let text = report(&sandbox, extension, "");
        assert!(text.contains("1 finding needs attention") && text.contains("1 finding: 1 may be open."), "{text}");
    }
    assert!(report(&upgrade(), "md", "").contains("**2 findings, all resolved.**"));
}

#[test]
fn findings_that_are_left_out_are_counted() {
    let sandbox = Recording::named("eks-failed-upgrade").ingested();
    let (some, all) = (sandbox.json("report -o -"), sandbox.json("report -o - --all"));
    let hidden = all.list("findings").len() - some.list("findings").len();
    assert!(hidden > 0 && some["coverage"]["hidden_findings"] == hidden);
    assert!(some.text("verdict").contains(&format!("Not listed: {hidden} possible")));

    let sandbox = upgrade();
    sandbox.write("tfhist.toml", "[[ignore]]\nkind = 'failed-apply'\nreason = 'known'\n");
    assert!(sandbox.json("report -o -").list("findings").is_empty());
    assert!(report(&sandbox, "html", "").contains("Not listed: 2 ignored findings"));
}

#[test]
fn an_acknowledgement_is_shown_and_is_not_a_resolution() {
    let sandbox = Recording::named("asg-console-change").with_evidence();
    assert!(report(&sandbox, "html", "").contains("1 finding needs attention"));
    sandbox.ok(&format!(
        "ack {} --by sam --note 'agreed in review'",
        sandbox.json("diagnose").list("findings")[0].text("id")
    ));
    for extension in ["html", "md"] {
        let text = report(&sandbox, extension, "--db ./tfhist.db");
        for words in [
            "acknowledged, but not resolved",
            "Acknowledged by sam",
            "agreed in review",
            "tfhist --db ./tfhist.db trace",
        ] {
            assert!(text.contains(words), "{words} in {text}");
        }
    }
}

#[test]
fn a_change_after_a_gap_has_no_actor() {
    let (mut bucket, ids) = growing(3);
    bucket.expire(&ids[1]);
    let sandbox = Sandbox::with(&bucket);
    assert_eq!(sandbox.json("report -o -").entry("changes", "action", "update")["actor"], Value::Null);
    let markdown = report(&sandbox, "md", "");
    assert!(markdown.contains("follows a gap, so it may also hold other people's changes"), "{markdown}");
    assert!(
        markdown.contains("| runner@ci | 2 | 1 | 0 |") && markdown.contains("| Unknown, after a gap | – | 0 | 1 |"),
        "{markdown}"
    );
    assert!(report(&sandbox, "html", "").contains("follows <a href=\"#gap\">a gap</a>"));
}

#[test]
fn the_demo_writes_a_report() {
    let sandbox = Sandbox::new();
    sandbox.run("demo here").success().says("Wrote here/report.html");
    assert!(String::from_utf8(sandbox.read("here/report.html")).unwrap().contains("2 findings need attention"));
}
