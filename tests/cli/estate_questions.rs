//! Questions that start from a symptom, and not from a state's name.

use crate::support::histories::WEB;
use crate::support::story::{Step, Story};
use crate::support::*;

const GROUP: &str = "aws_security_group.web";

/// From 09:00 on, one write in ten minutes: `a`, `b`, `a`, `b` with no lock, and `a` with no change.
fn two_states() -> (Bucket, Sandbox) {
    let (mut bucket, mut a, mut b) = (Bucket::new(), State::new(), State::new());
    b.lineage = "another".into();
    bucket.apply(
        "a.tfstate",
        "runner@ci",
        a.put(WEB, json!({"id": "i-0422f", "arn": "arn:aws:ec2:::instance/i-0422f", "size": 1})),
    );
    bucket.apply("b.tfstate", "runner@ci", b.put(GROUP, json!({"id": "sg-1", "port": 22})));
    bucket.apply("a.tfstate", "ana@laptop", a.set(WEB, "size", 2));
    bucket.write("b.tfstate", b.set(GROUP, "port", 2222));
    bucket.wait(600);
    bucket.apply("a.tfstate", "lee@laptop", &mut a);
    let sandbox = Sandbox::with(&bucket);
    (bucket, sandbox)
}

#[test]
fn a_diff_of_two_times_covers_every_state() {
    let (mut bucket, sandbox) = two_states();
    let diff = sandbox.json("diff '2026-03-02 09:15' latest");
    assert_eq!(diff.column("changes", "state"), ["b.tfstate", "a.tfstate"]);
    assert_eq!(diff.column("changes", "after"), [2222, 2]);
    assert_eq!(sandbox.json("diff '2026-03-02 09:05' '2026-03-02 09:15'").column("states", "state"), ["b.tfstate"]);
    sandbox.run("diff 1h latest --exit-code").success().says("No changes in 2 states.");
    sandbox
        .run("diff 2026-03-01 latest")
        .says("It had no content at the first time.")
        .says("by ana@laptop, lee@laptop, runner@ci");

    bucket.delete("b.tfstate");
    sandbox.ingest(&bucket).success();
    sandbox.run("diff '2026-03-02 09:45' latest --exit-code").exits(1).says("The whole state is missing");
}

#[test]
fn log_names_what_changed_in_one_order_and_folds_the_rest() {
    let (_, sandbox) = two_states();
    let log = sandbox.json("log");
    assert_eq!(
        log.column("versions", "addresses"),
        [json!([]), json!([GROUP]), json!([WEB]), json!([GROUP]), json!([WEB])]
    );
    sandbox.run("log").says("~ aws_instance.web").says("1 version by lee@laptop").says("changed no resource or output");
    sandbox.run("log --all").says("no changes apply by lee@laptop");
    sandbox.run("log -p").says("size: 1 -> 2").says("port: 22 -> 2222");
    assert_eq!(sandbox.json("log -p --since '2026-03-02 09:15'").column("changes", "after"), [2222, 2]);
}

#[test]
fn an_unknown_writer_is_never_dropped_from_an_answer_about_people() {
    let (_, sandbox) = two_states();
    sandbox.run("log --actor laptop").says("the writer is unknown for 1 version").says("--actor unknown");
    let unknown = sandbox.json("log --actor unknown");
    assert_eq!(
        (unknown.column("versions", "state"), &unknown["unknown_writers"]),
        (vec![json!("b.tfstate")], &json!(1))
    );
    sandbox.run("log").says("The writer is unknown for 1 of 5 versions.");
}

#[test]
fn an_apply_that_undid_drift_says_that_it_changed_reality() {
    let mut story = Story::new(&[(WEB, json!({"id": "i-1", "size": 1}))]);
    story.apply(&[Step::Drifted(WEB), Step::Did("update", WEB)], |_| ());
    story.apply(&[Step::Did("update", WEB)], |state| _ = state.set(WEB, "size", 2));
    let sandbox = story.sandbox();
    assert_eq!(sandbox.json("log").column("unrecorded", "addresses"), [json!([WEB])]);
    sandbox.run("log").says("This apply changed aws_instance.web in reality, and no version shows that change.");
}

#[test]
fn an_id_or_arn_works_wherever_an_address_does() {
    let (mut bucket, sandbox) = two_states();
    for command in ["show", "trace", "blame", "log --address", "diff latest~2 latest --address", "diagnose"] {
        let by_address = sandbox.json(&format!("{command} {WEB}"));
        for name in ["i-0422f", "arn:aws:ec2:::instance/i-0422f"] {
            assert_eq!(sandbox.json(&format!("{command} {name}")), by_address, "{command} {name}");
        }
    }
    let mut c = State::new();
    c.put("aws_s3_bucket_versioning.logs", json!({"id": "logs.example"}));
    bucket.apply(
        "c.tfstate",
        "runner@ci",
        c.put("aws_s3_bucket.logs", json!({"id": "logs.example", "arn": "arn:aws:s3:::logs.example"})),
    );
    bucket.apply(
        "c.tfstate",
        "runner@ci",
        c.put("aws_eip.a", json!({"id": "eip-1"})).put("aws_eip.b", json!({"id": "eip-0"})),
    );
    bucket.apply("c.tfstate", "runner@ci", c.set("aws_eip.a", "id", "eip-2").put("aws_eip.c", json!({"id": "eip-0"})));
    sandbox.ingest(&bucket).success();
    assert_eq!(sandbox.json("show logs.example").column("resources", "address"), ["aws_s3_bucket.logs"]);
    sandbox.run("trace eip-1").success().says("eip-1 was aws_eip.a until").says("in c.tfstate");
    sandbox.run("trace eip-0").exits(2).says("eip-0 belongs to 2 resources").says("aws_eip.c --state c.tfstate");
}

#[test]
fn log_and_blame_name_only_what_was_asked_about() {
    let sandbox = Recording::named("platform-split").ingested();
    let shown = sandbox.run("log --address module.monitoring").says("outside --address");
    assert!(!shown.stdout.contains("aws_kms_key"), "{shown}");
    let groups = "module.monitoring.aws_cloudwatch_log_group.this";
    let blame = sandbox.json(&format!("blame {groups} retention_in_days"));
    assert_eq!(blame.column("attributes", "attribute"), ["retention_in_days"; 5]);
    sandbox.run(&format!("blame {groups} retention_in_day")).exits(2).says("did you mean retention_in_days?");
}

#[test]
fn a_findings_id_shows_that_finding_alone() {
    let sandbox = Recording::named("state-surgery").ingested();
    let all = sandbox.json("diagnose --all");
    let possible = all.entry("findings", "confidence", "possible");
    assert_eq!(sandbox.json(&format!("diagnose {}", &possible.text("id")[..6]))["findings"], json!([possible]));
    sandbox.run("diagnose 0000000000").exits(2).says("no finding has the id");
}

#[test]
fn search_puts_whole_values_first_and_finds_what_only_evidence_shows() {
    let (_, sandbox) = two_states();
    assert_eq!(sandbox.json("search 22").column("matches", "whole"), [true, false, false, false]);
    assert_eq!(sandbox.json("search 22 --limit 1").column("matches", "value"), [22]);

    let mut story = Story::new(&[(GROUP, json!({"id": "sg-1", "port": 443}))]);
    story.console("ec2", "AuthorizeSecurityGroupIngress", json!({"groupId": "sg-1", "fromPort": 3389}));
    story.plan(&[(GROUP, json!({"port": 3389}), json!({"port": 443}))]);
    let found = story.sandbox().json("search 3389");
    assert_eq!(found.list("matches").len(), 0);
    assert_eq!(found.column("evidence_matches", "type"), ["cloudtrail", "observed"]);
    assert_eq!(found.column("evidence_matches", "address"), [GROUP, GROUP]);
    assert_eq!(story.sandbox().json("search 443")["evidence_matches"], json!([]));
}

#[test]
fn a_finding_shows_how_two_long_values_differ() {
    let list =
        |last: &str| (0..9).map(|number| format!("10.0.{number}.0/24")).chain([last.into()]).collect::<Vec<String>>();
    let image = |tag: &str| format!("111122223333.dkr.ecr.eu-west-1.amazonaws.com/platform/services/portal:{tag}");
    let mut story = Story::new(&[
        (WEB, json!({"id": "i-1", "image": image("1.4.2")})),
        (GROUP, json!({"id": "sg-1", "cidrs": list("10.1.0.0/16")})),
    ]);
    story.plan(&[
        (WEB, json!({"image": image("1.5.0")}), json!({})),
        (GROUP, json!({"cidrs": list("0.0.0.0/0")}), json!({})),
    ]);
    let shown = story.sandbox().run("diagnose --all").says("portal:1.4.2").says("portal:1.5.0").says("0.0.0.0/0");
    assert!(!shown.stdout.contains("111122223333") && !shown.stdout.contains("10.0.3.0"), "{shown}");
}

#[test]
fn at_80_columns_no_name_or_time_is_broken() {
    let mut sandbox = Recording::named("network-week").with_evidence();
    let addresses = sandbox.json("show").column("resources", "address");
    let last = sandbox.json("states")["states"][0].text("last")[..19].replace('T', " ");
    sandbox.set("COLUMNS", "80");
    assert!(sandbox.ok("states").contains(&last));
    for command in ["show", "log -p", "diff 1 latest"] {
        let shown = sandbox.ok(command);
        let fitting = addresses.iter().filter_map(Value::as_str).filter(|address| address.len() < 79);
        for address in fitting.filter(|address| command == "show" || address.contains("grpc")) {
            assert!(shown.contains(address), "{command} breaks {address}:\n{shown}");
        }
    }
    for command in ["log", "diagnose --all", "evidence list", "trace aws_security_group.jump_host"] {
        let shown = sandbox.ok(command);
        assert!(shown.lines().all(|line| !line.ends_with("2026-12-25")), "{command} breaks a time:\n{shown}");
    }
}
