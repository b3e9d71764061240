//! Objects that leave a state, and states that are swapped or shared.

use crate::support::story::{Step::*, Story};
use crate::support::*;

const DB: &str = "aws_db_instance.orders";
const QUEUE: &str = "aws_sqs_queue.jobs";

fn database(id: &str) -> Value {
    json!({"id": id, "identifier": "orders"})
}

fn story(uses_locks: bool) -> Story {
    Story::at(KEY, uses_locks, &[(QUEUE, json!({"id": "jobs", "delay": 0})), (DB, database("db-1"))])
}

const WANTS_TO_CREATE: &str = "Terraform used the selected providers to generate the following execution plan.
  # aws_db_instance.orders will be created
Plan: 1 to add, 0 to change, 0 to destroy.";

#[test]
fn state_rm_is_possible_alone_likely_once_a_plan_wants_it_and_confirmed_when_it_exists() {
    let mut story = story(true);
    story.run("state-rm", |state| _ = state.remove(DB));
    let id = story.finds(json!({"kind": "forgotten", "severity": "low", "confidence": "possible"}))["id"].clone();
    story.human_log("OperationTypePlan", WANTS_TO_CREATE, |_| ());
    story.finds(json!({"id": id, "severity": "high", "confidence": "likely", "status": "open", "address": DB}));
    let refusal =
        format!("{DB}: Creating...\n\nError: DBInstanceAlreadyExists\n\n  with {DB},\n  on main.tf line 1:\n");
    story.human_log("OperationTypeApply", &format!("{WANTS_TO_CREATE}\n{refusal}"), |_| ());
    story.finds(json!({"id": id, "confidence": "confirmed"}));
    let back = story.run("import", |state| _ = state.put("aws_db_instance.renamed", database("db-1")));
    story.finds(json!({"id": id, "resolved_version_id": back, "advice": null, "recover": null}));
}

#[test]
fn an_import_that_leaves_the_import_id_in_id_resolves_the_finding() {
    let address = "aws_api_gateway_method.get";
    let method = |id: &str| json!({"id": id, "rest_api_id": "a1b2c3", "resource_id": "d4e5f6", "http_method": "GET"});
    let mut story = Story::new(&[(DB, database("db-1")), (address, method("agm-a1b2c3-d4e5f6-GET"))]);
    story.run("state-rm", |state| _ = state.remove(address));
    let back = story.run("import", |state| _ = state.put(address, method("a1b2c3/d4e5f6/GET")));
    story.finds(json!({"kind": "forgotten", "resolved_version_id": back}));
}

#[test]
fn an_apply_that_creates_it_again_leaves_the_old_one_lost() {
    let mut story = story(true);
    story.run("state-rm", |state| _ = state.remove(DB));
    story.unlogged(|state| _ = state.put(DB, database("db-2")));
    assert!(story.finds(json!({"confidence": "likely", "status": "open"})).text("summary").contains("db-1"));
}

#[test]
fn an_address_that_is_used_again_much_later_is_only_possible() {
    let mut story = story(true);
    story.run("state-rm", |state| _ = state.remove(DB));
    story.unlogged(|state| _ = state.set(QUEUE, "delay", 5));
    story.human_log("OperationTypePlan", WANTS_TO_CREATE, |_| ());
    story.finds(json!({"kind": "forgotten", "confidence": "possible"}));
}

#[test]
fn a_destroy_is_no_finding_with_its_log_or_alone_under_an_apply_lock() {
    let mut logged = story(false);
    logged.apply(&[Did("delete", DB)], |state| _ = state.remove(DB));
    let mut locked = story(true);
    locked.unlogged(|state| _ = state.remove(DB));
    assert_eq!([logged.findings(), locked.findings()], [[] as [Value; 0], []]);
}

#[test]
fn a_possible_loss_that_a_plan_wants_to_create_is_named_without_all() {
    let mut story = story(false);
    story.unlogged(|state| _ = state.remove(DB));
    story.human_log("OperationTypePlan", WANTS_TO_CREATE, |_| ());
    story.sandbox().run("diagnose").success().says(&format!("{DB} may have left the state without being destroyed"));
}

#[test]
fn a_creation_over_a_tracked_object_loses_it_and_a_replacement_does_not() {
    let creation = format!("{DB}: Creating...\n{DB}: Creation complete after 5s [id=db-2]\nApply complete!");
    let mut stale = story(true);
    stale.human_log("OperationTypeApply", &creation, |state| _ = state.put(DB, database("db-2")));
    assert!(stale.finds(json!({"kind": "forgotten", "confidence": "likely"})).text("summary").contains("db-1"));

    let mut replaced = story(true);
    replaced.apply(&[Did("delete", DB), Did("create", DB)], |state| _ = state.put(DB, database("db-2")));
    assert_eq!(replaced.findings(), [] as [Value; 0]);
}

#[test]
fn a_run_that_could_not_save_is_one_finding_until_its_state_is_pushed() {
    let log = format!(
        "{QUEUE}: Modifying... [id=jobs]\n{QUEUE}: Modifications complete after 1s [id=jobs]
         {DB}: Destroying... [id=db-1]\n{DB}: Destruction complete after 1s
         {DB}: Creating...\n{DB}: Creation complete after 5s [id=db-2]\n\nError: Failed to persist state to backend\n"
    );
    let unsaved = || {
        let mut story = story(true);
        story.human_log("OperationTypeApply", &log, |_| ());
        story
    };
    let mut story = unsaved();
    let finding = story.finds(json!({"kind": "unpersisted", "severity": "high", "addresses": [DB, QUEUE]}));
    assert!(finding.text("summary").contains("db-2") && finding.text("advice").contains("state push errored.tfstate"));
    let pushed = story.run("state-push", |state| _ = state.put(DB, database("db-2")).set(QUEUE, "delay", 5));
    story.finds(json!({"id": finding["id"], "resolved_version_id": pushed}));

    let mut story = unsaved();
    story.unlogged(|state| _ = state.set(QUEUE, "delay", 5));
    assert!(story.finds(json!({"status": "open"})).text("advice").starts_with("Do not push"));
}

#[test]
fn a_restore_that_also_drops_something_else_stays_a_finding() {
    let mut story = story(true);
    let good = story.current();
    story.run("state-rm", |state| _ = state.remove(DB));
    let old_bytes = story.bucket.body(&good).to_vec();
    let mut with_more = story.bucket.clone();
    story.bucket.put(KEY, &old_bytes);
    story.finds(json!({"kind": "forgotten", "status": "resolved", "last_good_version_id": good}));

    with_more.apply(KEY, "ana", story.state.put("aws_vpc.new", json!({"id": "vpc-9"})));
    with_more.put(KEY, &old_bytes);
    let findings = Sandbox::with(&with_more).json("diagnose");
    assert!(findings.entry("findings", "kind", "rollback").text("summary").contains("vpc-9"));
}

#[test]
fn last_good_is_never_a_version_that_another_finding_calls_bad() {
    let mut story = story(true);
    let good = story.current();
    story.run("state-rm", |state| _ = state.remove(DB));
    story.human_log("OperationTypePlan", WANTS_TO_CREATE, |_| ());
    story.bucket.delete(KEY);
    let findings = story.sandbox().json("diagnose");
    assert_eq!(findings.column("findings", "last_good_version_id"), [good.as_str(); 2]);
}

fn servers(state: &mut State, name: &str, ids: &str) {
    for number in 0..3 {
        state.put(&format!("aws_instance.{name}{number}"), json!({"id": format!("i-{ids}{number}")}));
    }
}

#[test]
fn a_swap_names_the_other_state_and_an_apply_that_replaces_everything_is_none() {
    let (mut bucket, mut prod, mut dev) = (Bucket::new(), State::new(), State::new());
    servers(&mut prod, "web", "p");
    servers(&mut dev, "web", "d");
    let good = bucket.apply("prod.tfstate", "ana", &mut prod);
    bucket.apply("dev.tfstate", "ana", &mut dev);
    servers(&mut prod, "web", "d");
    let mut applied = bucket.clone();
    applied.apply("prod.tfstate", "ana", &mut prod);
    assert_eq!(Sandbox::with(&applied).json("diagnose --all")["findings"], json!([]));

    bucket.lock("prod.tfstate", "sam", "state-push");
    bucket.write("prod.tfstate", &mut prod);
    bucket.unlock("prod.tfstate");
    let found = Sandbox::with(&bucket).json("diagnose --all");
    assert_eq!(found.column("findings", "confidence"), ["confirmed"]);
    assert!(found.entry("findings", "kind", "content-swap").text("summary").contains("those of dev.tfstate"));

    let old_bytes = bucket.body(&good).to_vec();
    bucket.put("prod.tfstate", old_bytes);
    assert_eq!(Sandbox::with(&bucket).json("diagnose --all").column("findings", "status"), ["resolved"]);
}

#[test]
fn two_configurations_in_one_key_are_possible_after_one_turn_each_and_then_likely() {
    let mut bucket = Bucket::new();
    let mut seen = Vec::new();
    for (serial, name) in (0..).zip(["site", "shop", "site", "shop"]) {
        let mut state = State::new();
        state.serial = serial;
        servers(&mut state, name, &serial.to_string());
        bucket.apply(KEY, "ana", &mut state);
        let findings = Sandbox::with(&bucket).json("diagnose --all");
        let shared = findings.list("findings").iter().find(|finding| finding["kind"] == "shared-key");
        seen.push(shared.map(|finding| (finding["confidence"].clone(), findings.list("findings").len())));
    }
    assert_eq!(seen, [None, None, Some((json!("possible"), 1)), Some((json!("likely"), 1))]);
}

#[test]
fn a_schema_version_that_goes_down_or_up_shows_in_diff() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put(DB, database("db-1"));
    for number in [2, 1, 2] {
        state.instance(DB)["schema_version"] = number.into();
        bucket.write(KEY, &mut state);
    }
    let sandbox = Sandbox::with(&bucket);
    let listed = |line: &str, list: &str| {
        let diff = sandbox.json(line);
        json!(["address", "before", "after"].map(|field| diff.column(list, field)))
    };
    assert_eq!(listed("diff 2", "schema_downgrades"), json!([[DB], [2], [1]]));
    assert_eq!(listed("diff 3", "schema_upgrades"), json!([[DB], [1], [2]]));
    sandbox.run("diff 2 --exit-code").exits(1).says("schema_version went down from 2 to 1");
    assert_eq!(sandbox.json("diff 3")["schema_downgrades"], json!([]));
}

#[test]
fn an_object_is_not_tracked_because_another_one_has_the_same_id() {
    let table = |region: &str| json!({"id": "orders", "arn": format!("arn:aws:dynamodb:{region}:1:table/orders")});
    let permission = |function: &str| json!({"id": "Allow", "statement_id": "Allow", "function_name": function});
    for (kept, lost) in [(table("east"), table("west")), (permission("a"), permission("b"))] {
        let mut story = Story::new(&[("aws_thing.kept", kept), ("aws_thing.lost", lost)]);
        story.run("state-rm", |state| _ = state.remove("aws_thing.lost"));
        story.finds(json!({"kind": "forgotten", "status": "open"}));
        story.sandbox().ok("recover --to 1 --address aws_thing.lost -o back.tfstate");
    }
}

#[test]
fn a_rollback_over_a_replacement_loses_the_new_object_until_it_is_put_back() {
    let mut story = story(true);
    let old_bytes = story.state.bytes();
    story.unlogged(|state| _ = state.put(DB, database("db-2")));
    story.bucket.put(KEY, old_bytes);
    let finding = story.finds(json!({"kind": "rollback", "status": "open"}));
    assert!(finding.text("summary").contains("db-2"));
    let ways = story.sandbox().json(&format!("recover {}", finding.text("id")));
    assert!(ways.entry("ways", "kind", "import")["commands"].to_string().contains(&format!("state rm {DB}")));

    story.sandbox().ok(&format!("recover {} -o back.tfstate", finding.text("id")));
    let repaired = story.sandbox().read("back.tfstate");
    assert!(!String::from_utf8_lossy(&repaired).contains("db-1"));
    story.bucket.put(KEY, repaired);
    story.finds(json!({"id": finding["id"], "status": "resolved"}));
}

#[test]
fn to_put_back_some_of_what_was_lost_is_no_new_incident() {
    let mut story = story(true);
    let old_bytes = story.state.bytes();
    story.unlogged(|state| _ = state.put("aws_vpc.b", json!({"id": "vpc-b"})));
    story.unlogged(|state| _ = state.put("aws_vpc.c", json!({"id": "vpc-c"})));
    story.bucket.put(KEY, old_bytes);
    let id = story.finds(json!({"kind": "rollback"})).text("id").to_owned();
    for (address, status) in [("aws_vpc.b", "open"), ("aws_vpc.c", "resolved")] {
        story.sandbox().ok(&format!("recover {id} --address {address} -o back.tfstate --force"));
        let repaired = story.sandbox().read("back.tfstate");
        story.bucket.lock(KEY, "ana", "state-push");
        story.bucket.put(KEY, repaired);
        story.bucket.unlock(KEY);
        story.finds(json!({"id": id, "status": status}));
    }
}

#[test]
fn a_deleted_state_is_not_restored_to_a_version_that_lacks_a_real_object() {
    let mut story = story(false);
    let mut stale = story.state.clone();
    story.unlogged(|state| _ = state.put("aws_vpc.b", json!({"id": "vpc-b"})));
    story.bucket.write(KEY, stale.put("aws_vpc.c", json!({"id": "vpc-c"})));
    story.bucket.delete(KEY);
    let findings = story.sandbox().json("diagnose");
    let id = findings.entry("findings", "kind", "state-deleted").text("id");
    story.sandbox().ok(&format!("recover {id} -o back.tfstate"));
    assert!(String::from_utf8_lossy(&story.sandbox().read("back.tfstate")).contains("vpc-c"));
    story.sandbox().run("recover --to 1 -o old.tfstate").success().says("vpc-c");
}

#[test]
fn the_first_write_after_a_deleted_version_is_checked_too() {
    let mut story = story(true);
    let (good, survivor) = (story.current(), story.state.clone());
    let deleted = story.unlogged(|state| _ = state.set(QUEUE, "delay", 5));
    story.sandbox();
    story.bucket.expire(&deleted);
    story.sandbox();
    story.state = survivor;
    story.run("state-rm", |state| _ = state.remove(DB));
    let findings = story.sandbox().json("diagnose --all");
    assert_eq!(findings.entry("findings", "kind", "forgotten")["last_good_version_id"], good);
}

#[test]
fn the_log_of_a_run_that_could_not_save_is_not_taken_for_the_retry() {
    let log =
        "aws_vpc.new: Creating...\naws_vpc.new: Creation complete after 1s [id=vpc-1]\n\nError: Failed to save state\n";
    let mut story = story(false);
    story.human_log("OperationTypeApply", log, |_| ());
    story.unlogged(|state| _ = state.put("aws_vpc.new", json!({"id": "vpc-2"})));
    assert!(story.finds(json!({"kind": "unpersisted", "status": "open"})).text("advice").starts_with("Do not push"));

    let sandbox = Sandbox::with(&story.bucket);
    sandbox.write("apply.log", log);
    sandbox.ok("evidence add apply.log");
    sandbox.run("diagnose").success().says("An apply failed in apply.log");
}

#[test]
fn the_state_that_was_copied_is_not_accused_and_shared_names_prove_nothing() {
    let (mut bucket, mut prod, mut dev) = (Bucket::new(), State::new(), State::new());
    servers(&mut prod, "web", "p");
    bucket.write("prod.tfstate", &mut prod);
    for ids in ["d", "e"] {
        servers(&mut dev, "web", ids);
        bucket.write("dev.tfstate", &mut dev);
    }
    servers(&mut prod, "web", "e");
    bucket.write("prod.tfstate", &mut prod);
    assert_eq!(Sandbox::with(&bucket).json("diagnose").column("findings", "state"), ["prod.tfstate"]);

    let (mut bucket, mut states) = (Bucket::new(), [("dev.tfstate", State::new()), ("prod.tfstate", State::new())]);
    for name in ["migrate-1", "migrate-2"] {
        for (key, state) in &mut states {
            state.put("kubernetes_job.m", json!({"id": format!("app/{name}"), "metadata": [{"name": name}]}));
            bucket.write(key, state);
        }
    }
    assert_eq!(Sandbox::with(&bucket).json("diagnose --all")["findings"], json!([]));
}

#[test]
fn blue_and_green_beside_something_that_stays_are_no_likely_shared_key() {
    let mut bucket = Bucket::new();
    for (serial, colour) in (0..).zip(["blue", "green", "blue", "green"]) {
        let mut state = State::new();
        state.serial = serial;
        servers(state.put("aws_vpc.main", json!({"id": "vpc-1"})), colour, &serial.to_string());
        bucket.apply(KEY, "ana", &mut state);
    }
    assert_eq!(Sandbox::with(&bucket).json("diagnose")["findings"], json!([]));
}
