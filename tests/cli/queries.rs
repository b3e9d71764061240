//! The reading commands: how they name things, and what they answer.

use std::fs;

use crate::support::histories::{WEB, grow, growing};
use crate::support::*;

const BLUE: &str = r#"module.app.aws_instance.web["blue"]"#;

/// An instance that is created, resized, moved and given another address.
fn moved() -> (Sandbox, [String; 4]) {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put("aws_vpc.main", json!({"id": "vpc-1"}));
    let ids = [
        bucket.apply(KEY, "ana@laptop", state.put(WEB, json!({"id": "i-1", "size": 1, "ip": "10.0.0.7"}))),
        bucket.apply(KEY, "runner@ci", state.set(WEB, "size", 2)),
        bucket.apply(KEY, "ana@laptop", state.rename(WEB, BLUE)),
        bucket.apply(KEY, "sam@laptop", state.set(BLUE, "ip", "10.0.0.8")),
    ];
    (Sandbox::with(&bucket), ids)
}

#[test]
fn a_version_can_be_named_in_many_ways() {
    let (bucket, ids) = growing(4);
    let sandbox = Sandbox::with(&bucket);
    for name in [
        "2",
        "3~1",
        "latest~2",
        &ids[1][..8],
        &format!("id:{}", ids[1]),
        "'2026-03-02 09:15'",
        "2026-03-02T10:15:00+01:00",
        "'2026-03-02 10:15' --tz Europe/Paris",
        "2026-03-03~2",
    ] {
        assert_eq!(sandbox.json(&format!("show --at {name}"))["resources"][0]["attributes"]["size"], 2, "{name}");
    }
    sandbox.run("show --at 9").exits(2).says("tfhist log");
    sandbox.run("show --at 2020-01-01").exits(2).says("2026-03-02");
}

#[test]
fn a_repeated_serial_lists_its_candidates() {
    let (mut bucket, ids) = growing(2);
    let copy = bucket.put(KEY, bucket.clone().body(&ids[0]));
    Sandbox::with(&bucket).run("show --at 1").exits(2).says(&ids[0][..8]).says(&copy[..8]);
}

#[test]
fn a_state_is_chosen_by_name_pattern_or_address() {
    let mut bucket = Bucket::new();
    grow(&mut bucket, "prod/web.tfstate", 1);
    grow(&mut bucket, "staging/web.tfstate", 2);
    bucket.write("prod/dns.tfstate", State::new().put("aws_route53_zone.main", json!({"id": "Z1"})));
    let sandbox = Sandbox::with(&bucket);
    let versions = |flags: &str| sandbox.json(&format!("log {flags}")).list("versions").len();
    assert_eq!(["", "--state staging", "--state 'prod/*'", "--state dns --state staging"].map(versions), [4, 2, 2, 3]);
    assert_eq!(sandbox.json("blame aws_route53_zone.main").column("attributes", "state"), ["prod/dns.tfstate"]);
    sandbox.run("show").exits(2).says("--state");
    sandbox.run("log --state web").exits(2).says("staging/web.tfstate");
}

#[test]
fn log_is_newest_first_and_can_be_filtered() {
    let (sandbox, ids) = moved();
    let log = sandbox.json("log");
    assert_eq!(log.column("versions", "actor"), ["sam@laptop", "ana@laptop", "runner@ci", "ana@laptop"]);
    assert_eq!(log.column("versions", "operation"), ["apply"; 4]);
    let serials = |flags: &str| sandbox.json(&format!("log {flags}")).column("versions", "serial");
    assert_eq!(serials("--actor ana@laptop"), [3, 1]);
    assert_eq!(serials("--address aws_vpc.main"), [1]);
    assert_eq!(serials("--since 2026-03-02T09:10:40Z --until 2026-03-02T09:31:40Z"), [3, 2]);

    let limited = sandbox.json("log --limit 1");
    assert_eq!(limited.column("versions", "version_id"), ids[3..]);
    assert!(!limited.list("warnings").is_empty(), "the list was cut silently");
}

#[test]
fn diff_compares_any_two_versions() {
    let sandbox = Sandbox::with(&growing(4).0);
    let sides = |versions: &str| {
        let diff = sandbox.json(&format!("diff {versions}"));
        json!([diff["changes"][0]["before"], diff["changes"][0]["after"]])
    };
    assert_eq!(["", "2", "1 4", "4 1"].map(sides), [json!([3, 4]), json!([1, 2]), json!([1, 4]), json!([4, 1])]);
    sandbox.run("diff --exit-code").exits(1);
    sandbox.ok("diff 2 2 --exit-code");
}

#[test]
fn trace_follows_a_move_from_either_end() {
    let (sandbox, _) = moved();
    for address in [WEB, "module.app.aws_instance.web[blue]", "module.app", "'*.web[blue]'"] {
        let trace = sandbox.json(&format!("trace {address} ip"));
        assert_eq!(trace.column("changes", "action"), ["create", "move", "update"], "{address}");
    }
}

#[test]
fn blame_looks_through_a_move_and_admits_the_edge_of_history() {
    let (sandbox, ids) = moved();
    let origin = |flags: &str, attribute| {
        let blame = sandbox.json(&format!("blame module.app.aws_instance.web[blue] {flags}"));
        let entry = blame.entry("attributes", "attribute", attribute);
        json!([entry["version_id"], entry["actor"], entry["origin"]])
    };
    assert_eq!(origin("", "size"), json!([ids[1], "runner@ci", "changed"]));
    assert_eq!(origin("", "ip"), json!([ids[3], "sam@laptop", "changed"]));
    assert_eq!(origin("--at 3", "ip")[0], ids[0]);

    let (mut bucket, ids) = growing(3);
    bucket.expire(&ids[0]);
    let blame = Sandbox::with(&bucket).json("blame aws_instance.web");
    assert_eq!(blame.column("attributes", "origin"), ["at_or_before", "changed"]);
    assert_eq!(blame["attributes"][0]["actor"], Value::Null);
}

#[test]
fn search_gives_the_span_of_each_appearance() {
    let (sandbox, ids) = moved();
    let span =
        |found: &Value| json!([found["address"], found["value"], found["from_version_id"], found["until_version_id"]]);
    assert_eq!(
        sandbox.json("search 10.0.0.").list("matches").iter().map(span).collect::<Vec<_>>(),
        [
            json!([WEB, "10.0.0.7", ids[0], ids[2]]),
            json!([BLUE, "10.0.0.7", ids[2], ids[3]]),
            json!([BLUE, "10.0.0.8", ids[3], null]),
        ]
    );
}

#[test]
fn a_mistyped_name_gets_a_suggestion() {
    let (sandbox, _) = moved();
    for command in ["show", "trace", "blame", "diff --address", "log --address"] {
        sandbox.run(&format!("{command} aws_vpc.mian")).exits(2).says("did you mean aws_vpc.main");
    }
    sandbox.run("trace aws_instance.web szie").exits(2).says("did you mean size");
}

#[test]
fn sql_reads_the_views_and_nothing_else() {
    let (sandbox, _) = moved();
    assert_eq!(sandbox.rows("SELECT count(*), max(serial) FROM v1_versions WHERE actor LIKE 'ana%'"), [json!([2, 3])]);
    let before = sandbox.answers();
    for query in [
        "SELECT * FROM versions",
        "SELECT * FROM settings",
        "WITH v1_x AS (SELECT * FROM settings) SELECT * FROM v1_x",
        "DELETE FROM journal",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA user_version = 9",
    ] {
        sandbox.run(&format!("sql \"{query}\"")).exits(2);
    }
    assert!(!sandbox.path("other.db").exists());
    sandbox.assert_answers(&before);
}

#[test]
fn reading_commands_create_nothing_and_work_on_a_read_only_copy() {
    let commands =
        ["states", "log", "show", "diff", "trace aws_vpc.main", "blame aws_vpc.main", "search vpc", "verify"];
    let (empty, (sandbox, _)) = (Sandbox::new(), moved());
    let bytes = sandbox.read("tfhist.db");
    sandbox.write("copy é/#1?.db", &bytes);
    let mut permissions = sandbox.path("copy é/#1?.db").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(sandbox.path("copy é/#1?.db"), permissions).unwrap();
    for command in commands.into_iter().chain(["diagnose", "evidence list", "sql 'SELECT 1'"]) {
        empty.run(command).exits(2).says("tfhist ingest");
        assert_eq!(sandbox.json(&format!("{command} --db 'copy é/#1?.db'"))["format_version"], 1);
    }
    assert_eq!(fs::read_dir(empty.root()).unwrap().count(), 0);
    assert_eq!(fs::read_dir(sandbox.path("copy é")).unwrap().count(), 1);
    assert!(sandbox.read("copy é/#1?.db") == bytes);
}
