//! How results look: formats, widths, colour, and values that try to be more than text.

use std::process::Stdio;

use crate::support::histories::{WEB, growing};
use crate::support::sandbox::Output;
use crate::support::*;

const QUERIES: [&str; 8] = [
    "states",
    "log",
    "show aws_instance.web",
    "diff",
    "trace aws_instance.web",
    "blame aws_instance.web",
    "search needle",
    "sql \"SELECT after ->> '$' FROM v1_changes\"",
];
/// Those of `QUERIES` that print attribute values.
const WITH_VALUES: std::ops::RangeFrom<usize> = 2..;

fn holding(value: &str) -> Sandbox {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.apply(KEY, "runner@ci", state.put(WEB, json!({"id": "i-1", "note": "before"})));
    bucket.apply(KEY, "runner@ci", state.set(WEB, "note", value));
    Sandbox::with(&bucket)
}

fn cells(csv: &str) -> Vec<String> {
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap);
    records.flat_map(|record| record.iter().map(str::to_owned).collect::<Vec<_>>()).collect()
}

#[test]
fn every_query_has_four_formats() {
    let sandbox = holding("a needle, \"quoted\"\nand a second line");
    for query in QUERIES {
        let json = sandbox.json(query);
        assert_eq!((&json["format_version"], &json["warnings"]), (&json!(1), &json!([])), "{query}");
        assert!(!cells(&sandbox.ok(&format!("{query} --format csv"))).is_empty(), "{query}");
        let (table, markdown) = (sandbox.ok(query), sandbox.ok(&format!("{query} --format markdown")));
        assert!(!table.is_empty() && !markdown.is_empty() && table != markdown, "{query}");
    }
}

#[test]
fn only_tables_shorten_a_huge_value() {
    let huge = format!("needle{}end", "x".repeat(100_000));
    let sandbox = holding(&huge);
    for query in &QUERIES[WITH_VALUES] {
        assert!(query.starts_with("sql") || sandbox.ok(query).len() < 10_000, "{query}");
    }
    for query in QUERIES[WITH_VALUES].iter().filter(|query| !query.starts_with("sql")) {
        for format in ["json", "csv"] {
            assert!(sandbox.ok(&format!("{query} --format {format}")).contains(&huge), "{query} as {format}");
        }
    }
}

#[test]
fn tables_fit_the_terminal() {
    let mut sandbox = Recording::named("eks-failed-upgrade").with_evidence();
    for width in [80, 200] {
        sandbox.set("COLUMNS", &width.to_string());
        for query in QUERIES.into_iter().chain(["show", "diff 1", "evidence list"]) {
            let table = sandbox.ok(&query.replace(WEB, "aws_eks_cluster.main").replace("needle", "arn:"));
            assert!(table.lines().all(|line| line.chars().count() <= width), "{query} in {width} columns:\n{table}");
        }
    }
}

#[test]
fn colour_needs_a_terminal_or_the_flag() {
    let mut sandbox = holding("needle");
    assert!(!sandbox.ok("diff").contains('\x1b'));
    assert!(sandbox.ok("diff --color always").contains('\x1b'));
    for format in ["json", "csv", "markdown"] {
        assert!(!sandbox.ok(&format!("diff --color always --format {format}")).contains('\x1b'), "{format}");
    }
    assert!(!sandbox.set("CLICOLOR_FORCE", "1").set("NO_COLOR", "1").ok("diff").contains('\x1b'));
}

#[test]
fn hostile_values_stay_text() {
    let sandbox = holding("=needle+1 | <script> `x` \x1b]0;title\x07 \u{9b}31m \r");
    for query in &QUERIES[WITH_VALUES] {
        for format in ["table --color always", "markdown", "csv", "json"] {
            let text = sandbox.ok(&format!("{query} --format {format}"));
            assert!(text.contains("needle"), "{query} as {format}:\n{text}");
            assert!(!text.contains("\x1b]") && !text.contains(['\x07', '\u{9b}']), "{query} as {format}: {text:?}");
        }
        assert!(
            cells(&sandbox.ok(&format!("{query} --format csv"))).iter().all(|cell| !cell.starts_with('=')),
            "{query}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::with(&growing(2).0);
    for line in ["log", "log --format json", "log --format csv", "export latest", "completions bash", "man"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let child = sandbox.command(line).stdout(Stdio::from(writer)).spawn().unwrap();
        assert_eq!(Output::of(line, child).success().stderr, "");
    }
}

#[test]
fn every_command_has_examples_completions_and_a_manual_entry() {
    let sandbox = Sandbox::new();
    let (completions, manual) = (sandbox.ok("completions bash"), sandbox.ok("man"));
    let commands = "ingest states log show diff trace blame search evidence diagnose ack report export verify redact \
                    forget backup sql demo";
    for command in commands.split_whitespace() {
        sandbox.run(&format!("{command} --help")).success().says("Example");
        assert!(completions.contains(command) && manual.contains(command), "{command}");
    }
}
