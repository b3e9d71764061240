//! Among many states, work on one leaves the others alone. Damage to the others shows that they were not read.

use crate::support::histories::{WEB, grow};
use crate::support::*;

fn execute(sandbox: &Sandbox, sql: &str) {
    rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap().execute(sql, []).unwrap();
}

fn log_of(id: &str) -> String {
    format!("{WEB}: Refreshing state... [id={id}]\n\nNo changes. Your infrastructure matches the configuration.\n")
}

#[test]
fn a_new_version_has_only_the_evidence_matched_again_that_it_bears_on() {
    let (mut bucket, mut dev) = (Bucket::new(), State::new());
    bucket.apply("dev.tfstate", "ana", dev.put(WEB, json!({"id": "i-1"})));
    bucket.apply("stage.tfstate", "ana", State::new().put(WEB, json!({"id": "i-1"})));
    let sandbox = Sandbox::with(&bucket);
    sandbox.write("stage.log", log_of("i-1"));
    sandbox.write("early.log", log_of("i-2").replace(WEB, "aws_instance.new"));
    sandbox.ok("evidence add stage.log --state stage");
    sandbox.ok("evidence add early.log");
    execute(&sandbox, "UPDATE evidence SET data = x'00' WHERE state IS NOT NULL");

    bucket.apply("dev.tfstate", "ana", dev.put("aws_instance.new", json!({"id": "i-2"})));
    sandbox.ingest(&bucket).success();
    assert_eq!(sandbox.json("evidence list --state dev").column("evidence", "source"), ["early.log"]);
    assert_eq!(sandbox.json("evidence list --state dev").column("evidence", "state"), ["dev.tfstate"]);
}

/// Sixty states, of which the last was rolled back. Returns that finding's id too.
fn estate() -> (Sandbox, String) {
    let mut bucket = Bucket::new();
    let mut ids = Vec::new();
    for number in 0..60 {
        ids = grow(&mut bucket, &format!("{number:02}.tfstate"), 3);
    }
    let oldest = bucket.body(&ids[0]).to_vec();
    bucket.put("59.tfstate", oldest);
    let sandbox = Sandbox::with(&bucket);
    let id = sandbox.json("diagnose --state 59.tfstate").entry("findings", "kind", "rollback").text("id").to_owned();
    (sandbox, id)
}

#[test]
fn a_findings_id_costs_only_its_own_state() {
    let (sandbox, id) = estate();
    execute(&sandbox, "UPDATE changes SET exact = x'00' WHERE object = 1");
    sandbox.run("log -p --state 00.tfstate").exits(2);
    assert_eq!(sandbox.json(&format!("ack {} --note seen", &id[..6]))["state"], "59.tfstate");
}

#[test]
fn an_id_in_a_state_with_no_stored_diagnosis_is_found_all_the_same() {
    let (sandbox, id) = estate();
    execute(&sandbox, "DELETE FROM diagnoses");
    assert_eq!(sandbox.json(&format!("ack {id} --note seen"))["state"], "59.tfstate");
}
