//! What makes a large estate quick changes no answer: stored diagnoses, sieves, versions read late and files passed over.

use std::fs::File;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use rusqlite::Connection;

use crate::support::cloud::Cloud;
use crate::support::story::Story;
use crate::support::*;

const UPDATE: &str = "UpdateFunctionConfiguration20150331v2";

fn execute(sandbox: &Sandbox, sql: &str) {
    Connection::open(sandbox.path("tfhist.db")).unwrap().execute_batch(sql).unwrap();
}

fn estate() -> Sandbox {
    let sandbox = Sandbox::new();
    for seed in 0..3 {
        Cloud::after(seed, 24, seed != 1).story.load_into(&sandbox, &seed.to_string());
    }
    sandbox
}

#[test]
fn a_limit_gives_the_end_of_the_whole_list() {
    let sandbox = estate();
    for period in ["", "--since 2026-03-02T15:00:00Z", "--until 2026-03-03T01:00:00Z"] {
        let (log, evidence) =
            (sandbox.json(&format!("log {period}")), sandbox.json(&format!("evidence list {period}")));
        for limit in [1, 4, 9] {
            let newest = sandbox.json(&format!("log {period} --limit {limit}"));
            assert_eq!(newest.list("versions"), &log.list("versions")[..limit]);
            assert_eq!(newest["unknown_writers"], log["unknown_writers"]);
            assert!(newest["warnings"][0].as_str().unwrap().contains(&format!("of {} ", log.list("versions").len())));

            let (newest, all) =
                (sandbox.json(&format!("evidence list {period} --limit {limit}")), evidence.list("evidence"));
            assert_eq!(newest.list("evidence"), &all[all.len() - limit..]);
            assert!(newest["warnings"][0].as_str().unwrap().contains(&format!("of {} ", all.len())));
        }
    }
}

#[test]
fn what_is_stored_gives_the_answers_that_the_record_does() {
    let sandbox = estate();
    let questions = [
        "status",
        "diagnose --all",
        "diagnose --since 2026-03-02T20:00:00Z --status open",
        "log --limit 7",
        "evidence list --limit 7",
        "search FUNCTION-2-a",
        "search 900",
    ];
    let stored = questions.map(|line| sandbox.json(line));
    execute(
        &sandbox,
        "DELETE FROM diagnoses; DELETE FROM event_sieves; DELETE FROM settings WHERE name = 'trail_summary'",
    );
    assert_eq!(questions.map(|line| sandbox.json(line)), stored);
}

fn function(name: &str) -> Story {
    let arn = format!("arn:aws:lambda:us-east-1:123456789012:function:{name}");
    let attributes =
        json!({"id": name, "function_name": name, "arn": arn, "timeout": 3, "password": "first-throwaway"});
    Story::at(&format!("{name}.tfstate"), true, &[("aws_lambda_function.f", attributes)])
}

#[test]
fn a_new_call_has_only_the_state_that_it_names_diagnosed_again() {
    let (sandbox, mut api, mut worker) = (Sandbox::new(), function("api"), function("worker"));
    worker.console("lambda", UPDATE, json!({"functionName": "another", "timeout": 5}));
    api.load_into(&sandbox, "api");
    worker.load_into(&sandbox, "worker");
    // White space marks the diagnoses that are there now.
    execute(&sandbox, "UPDATE diagnoses SET data = data || ' '");
    api.bucket.wait(7 * 86_400);
    api.console("lambda", UPDATE, json!({"functionName": "api", "timeout": 9}));
    api.load_into(&sandbox, "api");
    let sql = "SELECT group_concat(key) FROM diagnoses JOIN states ON id = state WHERE data LIKE '% '";
    let kept: String =
        Connection::open(sandbox.path("tfhist.db")).unwrap().query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(kept, "worker.tfstate");
    assert_eq!(sandbox.json("status").column("findings", "real_value"), [9]);
    sandbox.ok("verify");
}

#[test]
fn a_rotated_password_is_masked_in_the_older_evidence_of_other_states() {
    const PASSWORD: &str = "Second7throwaway\"Value9";
    let wrapped = BASE64_STANDARD.encode(format!("login with {PASSWORD} today"));
    let (sandbox, mut api, mut worker) = (Sandbox::new(), function("api"), function("worker"));
    worker.plan(&[("aws_lambda_function.f", json!({}), json!({"description": format!("use {PASSWORD}")}))]);
    worker.load_into(&sandbox, "worker");
    for note in [PASSWORD, &wrapped] {
        api.console("sqs", "TagQueue", json!({"note": note}));
        api.load_into(&sandbox, "api");
        api.records.clear();
        api.key.push('x');
    }
    assert_eq!(sandbox.json("search Second7").list("evidence_matches").len(), 2);
    api.key = "api.tfstate".into();
    api.unlogged(|state| _ = state.set("aws_lambda_function.f", "password", PASSWORD));
    api.bucket.export(&sandbox.path("api/bucket"));
    sandbox.ok("ingest api/bucket");
    sandbox.assert_database_hides(&["Second7", &wrapped]);
    sandbox.ok("verify");
}

#[test]
fn a_file_that_changed_and_kept_its_size_and_time_is_read_again() {
    let (sandbox, path) = (Sandbox::new(), "logs/apply.log");
    for (id, added) in [("i-1", 1), ("i-2", 1)] {
        sandbox.write(path, format!("aws_instance.web: Modifying... [id={id}]\n"));
        File::options().write(true).open(sandbox.path(path)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        assert_eq!(sandbox.json("evidence add logs")["added"], added);
        assert_eq!(sandbox.json("evidence add logs")["known"], 1);
    }
    sandbox.ok("evidence remove logs");
    assert_eq!(sandbox.json("evidence add logs")["added"], 1);
}

#[test]
fn a_damaged_version_that_is_read_late_gives_an_error_and_no_answer() {
    let sandbox = Sandbox::with(&histories::growing(30).0);
    execute(&sandbox, "UPDATE versions SET status = 'damaged' WHERE position = 29");
    for line in ["log --limit 2", "log --limit 2 --format json", "report --since 2000-01-01 -o -"] {
        assert_eq!(sandbox.run(line).exits(2).stdout, "");
    }
}

#[test]
fn a_call_finds_its_rule_among_many_of_one_group() {
    let address = |number: usize| format!("aws_vpc_security_group_ingress_rule.r{number}");
    let rule = |number: usize| {
        json!({"id": format!("sgr-{number}"), "security_group_id": "sg-0123456789", "ip_protocol": "tcp",
               "from_port": 443, "to_port": 443, "cidr_ipv4": format!("10.0.{number}.0/24")})
    };
    let addresses = Vec::from_iter((0..30).map(address));
    let rules = Vec::from_iter(addresses.iter().map(String::as_str).zip((0..30).map(rule)));
    let mut story = Story::new(&rules);
    story.unlogged(|state| _ = state.set(&address(7), "cidr_ipv4", "10.9.9.0/24"));
    story.bucket.wait(3600);
    let ranges = json!({"items": [{"cidrIp": "10.9.9.0/24"}]});
    let permission = json!({"ipProtocol": "tcp", "fromPort": 443, "toPort": 443, "ipRanges": ranges});
    let parameters = json!({"groupId": "sg-0123456789", "ipPermissions": {"items": [permission]}});
    story.console("ec2", "RevokeSecurityGroupIngress", parameters);
    story.finds(json!({"kind": "out-of-band", "address": address(7), "caused_by": "dana"}));
}
