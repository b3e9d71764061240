//! `recover` on made-up histories. `recover_for_real.rs` has Terraform follow it.

use std::os::unix::fs::PermissionsExt;

use crate::support::histories::WEB;
use crate::support::story::{Step, Story};
use crate::support::*;

const SERVICE: &str = r#"module.app.aws_ecs_service.web["blue"]"#;
const SIBLING: &str = r#"module.app.aws_ecs_service.web["green"]"#;
const PASSWORD: &str = "random_password.db";

/// A state that lost a service and a password by `state rm`, and then gained a network.
fn story() -> Story {
    let service =
        |name: &str| json!({"id": format!("arn:aws:ecs:r:1:service/prod/{name}"), "cluster": "prod", "name": name});
    let password = json!({"id": "none", "result": "Zq9x-planted"});
    let mut story = Story::new(&[(SIBLING, service("green")), (SERVICE, service("blue")), (PASSWORD, password)]);
    story.unlogged(|state| {
        state.instance(SERVICE)["private"] = "eyJhIjoxfQ==".into();
        state.instance(SERVICE)["dependencies"] = json!(["aws_vpc.main"]);
    });
    story.run("state-rm", |state| _ = state.remove(SERVICE).remove(PASSWORD));
    story.unlogged(|state| _ = state.put("aws_vpc.new", json!({"id": "vpc-9"})));
    story
}

fn id_of(story: &Story) -> String {
    story.findings()[0].text("id").to_owned()
}

fn text(sandbox: &Sandbox, file: &str) -> String {
    String::from_utf8(sandbox.read(file)).unwrap()
}

#[test]
fn the_ways_come_safest_first_and_a_whole_restore_says_what_it_drops() {
    let story = story();
    let found = story.sandbox().json(&format!("recover {}", id_of(&story)));
    assert_eq!(found.column("ways", "kind"), ["put-back", "import", "restore"]);
    assert!(found.entry("ways", "kind", "restore").text("effect").contains("aws_vpc.new (id vpc-9)"));
    story.sandbox().run("recover --to 2 -o all.tfstate").success().says("drops 1 object");
    let whole: Value = serde_json::from_slice(&story.sandbox().read("all.tfstate")).unwrap();
    assert_eq!((&whole["serial"], whole.list("resources").len()), (&json!(5), 2));
}

#[test]
fn a_state_file_is_the_current_state_with_the_same_bytes_put_back() {
    let mut story = story();
    let (id, sandbox) = (id_of(&story), story.sandbox());
    sandbox.ok(&format!("recover {id} -o back.tfstate"));
    assert_eq!(std::fs::metadata(sandbox.path("back.tfstate")).unwrap().permissions().mode() & 0o777, 0o600);
    let (written, old) = (text(sandbox, "back.tfstate"), sandbox.ok("export 2"));
    let instance = &old[old.find(r#""index_key": "blue""#).unwrap()..old.find(r#""aws_vpc.main""#).unwrap()];
    assert!(written.contains(instance) && written.contains("Zq9x-planted") && written.contains("vpc-9"), "{written}");

    story.bucket.put(KEY, &written);
    let diff = story.sandbox().json("diff");
    assert!(diff.column("changes", "action").iter().all(|action| action == "create"), "{diff}");
    story.finds(json!({"id": id, "status": "resolved"}));
    story.sandbox().run(&format!("recover {id}")).success().says("nothing to recover");
    story.sandbox().run(&format!("recover {id} -o again.tfstate")).exits(2).says("resolved");
}

#[test]
fn only_the_chosen_addresses_are_put_back() {
    let story = story();
    story.sandbox().ok(&format!("recover --to 2 --address {PASSWORD} -o one.tfstate"));
    assert!(!text(story.sandbox(), "one.tfstate").contains("blue"));
    story.sandbox().run(&format!("recover --to 2 --address '{SIBLING}' -o x.tfstate")).exits(2).says("already");
}

#[test]
fn it_refuses_a_source_that_has_moved_on_and_an_address_that_holds_another_object() {
    let mut story = story();
    let (id, sandbox) = (id_of(&story), Sandbox::new());
    story.load_into(&sandbox, "story");
    story.unlogged(|state| _ = state.put(PASSWORD, json!({"id": "none", "result": "Zq9x-another"})));
    story.bucket.export(&sandbox.path("story/bucket"));
    sandbox.run("recover --to 2 -o x.tfstate").exits(2).says("since the last ingest");
    story.sandbox().run(&format!("recover {id} -o x.tfstate")).exits(2).says("now holds another object");
    assert!(!sandbox.path("x.tfstate").exists() && !story.sandbox().path("x.tfstate").exists());
}

#[test]
fn import_blocks_have_real_ids_or_say_why_not_and_hold_no_secret() {
    let mut story = Story::new(&[
        (SERVICE, json!({"id": "arn:aws:ecs:r:1:service/prod/blue", "cluster": "prod", "name": "blue"})),
        ("aws_iam_role.app", json!({"id": "app"})),
        ("aws_s3_bucket.odd", json!({"id": "a\"${b}\n"})),
        (PASSWORD, json!({"id": "none", "result": "Zq9x-planted"})),
        ("null_resource.once", json!({"id": "1"})),
        ("example_thing.x", json!({"id": "x-1"})),
    ]);
    story.unlogged(|state| {
        state.instance("aws_iam_role.app")["identity"] = json!({"account_id": "1", "name": "app", "region": null})
    });
    story.bucket.delete(KEY);
    let sandbox = story.sandbox();
    sandbox.run(&format!("recover {} -o imports.tf", id_of(&story))).success().says("no import block for 3 objects");
    insta::assert_snapshot!(text(sandbox, "imports.tf"));

    sandbox.write("main.tf", "# mine");
    sandbox.run("recover --to 1 -o main.tf").exits(2).says("did not write it");
    sandbox.run("recover --to 1 -o notes.txt").exits(2).says("end it in .tf");
}

#[test]
fn a_resource_with_a_region_of_its_own_is_imported_from_that_region() {
    let mut story = Story::new(&[("aws_vpc.peer", json!({"id": "vpc-1", "region": "eu-west-1"}))]);
    story.bucket.delete(KEY);
    story.sandbox().ok(&format!("recover {} -o imports.tf", id_of(&story)));
    assert!(text(story.sandbox(), "imports.tf").contains(r#"id = "vpc-1@eu-west-1""#));
}

#[test]
fn what_only_a_purged_version_held_is_imported_or_comes_from_its_sealed_copy() {
    for is_sealed in [false, true] {
        let (mut bucket, mut state) = (Bucket::new(), State::new());
        bucket.apply(KEY, "ana", state.put(WEB, json!({"id": "i-1"})));
        let newest = bucket.apply(KEY, "ana", state.put("aws_vpc.new", json!({"id": "vpc-9"})));
        let server = ObjectStore::s3(&bucket);
        let mut sandbox = server.sandbox();
        sandbox.set("TFHIST_SEAL_KEY", if is_sealed { SEAL_KEY } else { "" }).ok("ingest s3://states");
        bucket.expire(&newest);
        server.update(&bucket);
        sandbox.ok("ingest");
        let id = sandbox.json("diagnose")["findings"][0].text("id").to_owned();
        let expected: &[&str] = if is_sealed { &["put-back", "import", "restore"] } else { &["import"] };
        assert_eq!(sandbox.json(&format!("recover {id}")).column("ways", "kind"), expected);
        sandbox.run(&format!("recover {id} -o x.tfstate")).exits(if is_sealed { 0 } else { 2 });
        assert!(server.take_requests().iter().all(|request| request.method == "GET"));
    }
}

#[test]
fn a_refresh_is_not_said_to_bring_back_what_a_rollback_dropped() {
    let mut story = Story::new(&[(WEB, json!({"id": "i-1", "size": 1}))]);
    let old = story.state.bytes();
    story.unlogged(|state| _ = state.set(WEB, "size", 2).put("aws_vpc.new", json!({"id": "vpc-9"})));
    story.bucket.put(KEY, old);
    let found = story.sandbox().json(&format!("recover {}", id_of(&story)));
    let refresh = found.entry("ways", "kind", "refresh");
    assert_eq!(refresh.text("effect"), format!("The state records the real values of {WEB}. Nothing real changes."));
    assert_eq!(refresh["commands"], json!([format!("terraform apply -refresh-only -target={WEB}")]));
}

#[test]
fn a_whole_restore_says_that_it_drops_a_newer_object_with_no_id() {
    let mut story = Story::new(&[(WEB, json!({"id": "i-1"})), (PASSWORD, json!({"id": "none", "result": "Zq9x-old"}))]);
    story.run("state-rm", |state| _ = state.remove(PASSWORD));
    story.unlogged(|state| _ = state.put(PASSWORD, json!({"id": "none", "result": "Zq9x-new"})));
    let found = story.sandbox().json(&format!("recover {}", id_of(&story)));
    assert!(found.entry("ways", "kind", "restore").text("effect").contains("drops 1 object"), "{found}");
}

#[test]
fn an_instance_is_not_put_into_a_resource_with_another_kind_of_key() {
    let mut story = Story::new(&[("aws_s3_bucket.logs[0]", json!({"id": "a"}))]);
    story.run("state-rm", |state| _ = state.remove("aws_s3_bucket.logs[0]"));
    story.unlogged(|state| _ = state.put(r#"aws_s3_bucket.logs["x"]"#, json!({"id": "b"})));
    story.sandbox().run("recover --to 1 --address aws_s3_bucket.logs -o back.tfstate").exits(2).says("`for_each`");
}

#[test]
fn the_ways_back_from_two_open_findings_name_each_other() {
    let sandbox = Recording::named("state-surgery").with_evidence();
    let found = sandbox.json("diagnose");
    let [removal, lineage, deletion] = ["mass-removal", "lineage-change", "state-deleted"]
        .map(|kind| found.entry("findings", "kind", kind).text("id").to_owned());
    sandbox
        .run(&format!("recover {lineage}"))
        .says(&format!("does NOT have the 12 objects that the open finding {removal} (mass-removal) lost"))
        .says("Restore at most one whole version")
        .says(&format!("start with the oldest of these findings: {removal}"))
        .says("and so do 15 more of the 16 addresses")
        .says("the type null_resource cannot be imported");
    sandbox
        .run(&format!("recover {removal}"))
        .says("This version has 4 of the 16 objects")
        .says("it has the earlier objects at their addresses");
    sandbox.run(&format!("recover {deletion}")).says("It was not restored then").says("the state still lacks objects");
    assert_eq!(sandbox.json(&format!("recover {deletion}"))["other_finding_ids"], json!([removal, lineage]));
}

#[test]
fn no_state_file_is_replaced_without_force_and_no_command_names_one_that_exists() {
    let story = story();
    let sandbox = story.sandbox();
    for command in ["recover --to 2", "export 2"] {
        for (file, content) in [("prod.tfstate", &b"damaged"[..]), ("recovered.tfstate", &story.state.bytes())] {
            sandbox.write(file, content);
            sandbox.run(&format!("{command} -o {file}")).exits(2).says("--force");
            assert_eq!(sandbox.read(file), content);
            sandbox.ok(&format!("{command} -o {file} --force"));
            sandbox.ok(&format!("{command} -o {file}"));
        }
    }
    sandbox.write("pulled.json", story.state.bytes());
    sandbox.run("export 2 --redacted -o pulled.json").exits(2).says("--force");
    let commands = sandbox.json("recover --to 2")["ways"][0]["commands"].clone();
    assert_eq!(commands[1], "terraform state push recovered-2.tfstate");
}

#[test]
fn what_a_log_or_a_call_shows_destroyed_comes_back_only_when_asked_for() {
    let server = json!({"id": "i-0123456789", "arn": "arn:aws:ec2:us-east-1:123456789012:instance/i-0123456789"});
    for is_logged in [true, false] {
        let mut story = Story::new(&[("aws_vpc.main", json!({"id": "vpc-1"})), (WEB, server.clone())]);
        if is_logged {
            story.apply(&[Step::Did("delete", WEB)], |state| _ = state.remove(WEB));
        } else {
            story.console(
                "ec2",
                "TerminateInstances",
                json!({"instancesSet": {"items": [{"instanceId": "i-0123456789"}]}}),
            );
            story.unlogged(|state| _ = state.remove(WEB));
        }
        let sandbox = story.sandbox();
        sandbox.run("recover --to 1 -o imports.tf").exits(2).says("as destroyed");
        sandbox.run("recover --to 1 -o without.tfstate").success().says("as destroyed");
        sandbox.run("recover --to 1 --all-objects -o with.tfstate").success().says("as destroyed");
        assert!(
            !text(sandbox, "without.tfstate").contains("i-0123") && text(sandbox, "with.tfstate").contains("i-0123")
        );
    }
}

#[test]
fn an_object_that_was_made_again_under_its_name_is_not_taken_for_destroyed() {
    let (logs, attributes) = ("aws_s3_bucket.logs", json!({"id": "logs", "bucket": "logs"}));
    let mut story = Story::new(&[(WEB, json!({"id": "i-1"})), (logs, attributes.clone())]);
    story.apply(&[Step::Did("delete", logs)], |state| _ = state.remove(logs));
    story.unlogged(|state| _ = state.put(logs, attributes));
    story.run("state-rm", |state| _ = state.remove(logs));
    assert_eq!(story.sandbox().json("recover --to 1 -o back.tfstate")["addresses"], json!([logs]));
}

#[test]
fn a_moved_object_with_no_id_is_not_put_back_beside_itself() {
    let mut story = Story::new(&[("kubernetes_manifest.old", json!({"manifest": {"kind": "Issuer"}}))]);
    story.run("state-mv", |state| _ = state.rename("kubernetes_manifest.old", "kubernetes_manifest.new"));
    story.sandbox().run("recover --to 1 --address kubernetes_manifest.old -o back.tfstate").exits(2).says("already");
}

#[test]
fn the_ways_say_what_can_block_a_push_with_and_without_lock_files() {
    let mut locked = story();
    locked.bucket.lock(KEY, "ana@laptop", "OperationTypeApply");
    locked.sandbox().run("recover --to 2").success().says("locked by ana@laptop");

    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.write(KEY, state.put(WEB, json!({"id": "i-1"})));
    bucket.delete(KEY);
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    sandbox.run("recover --to 1").success().says("`Digest`");
}

#[test]
fn an_object_that_was_handed_over_stays_out_also_once_it_is_destroyed_there() {
    let server = json!({"id": "i-1", "arn": "arn:aws:ec2:us-east-1:1:instance/i-1"});
    let mut story = Story::new(&[("aws_vpc.main", json!({"id": "vpc-1"})), (WEB, server.clone())]);
    story.run("state-rm", |state| _ = state.remove(WEB));
    let mut other = Story::at("other.tfstate", true, &[("aws_vpc.other", json!({"id": "vpc-2"}))]);
    other.bucket.wait(3600);
    other.run("import", |state| _ = state.put("aws_instance.taken", server));
    let (sandbox, command) = (story.sandbox(), format!("recover --state {KEY} --to 1 --address {WEB} -o back.tfstate"));
    other.load_into(sandbox, "other");
    sandbox.run(&command).exits(2).says("aws_instance.taken in the state other.tfstate");
    other.apply(&[Step::Did("delete", "aws_instance.taken")], |state| _ = state.remove("aws_instance.taken"));
    other.load_into(sandbox, "other");
    sandbox.run(&command).exits(2).says("as destroyed");
}

#[test]
fn a_backup_in_the_database_does_not_keep_a_deleted_state_from_coming_back() {
    let mut story = Story::new(&[(WEB, json!({"id": "i-1"}))]);
    story.bucket.put("backup.tfstate", story.state.bytes());
    story.bucket.delete(KEY);
    let sandbox = story.sandbox();
    sandbox.run(&format!("recover --state {KEY} --to 1 -o back.tfstate")).success().says("backup.tfstate");
    assert!(text(sandbox, "back.tfstate").contains("i-1"));
}

#[test]
fn an_object_that_was_terminated_after_it_left_the_state_stays_out() {
    let mut story = Story::new(&[("aws_vpc.main", json!({"id": "vpc-1"})), (WEB, json!({"id": "i-0123456789"}))]);
    story.run("state-rm", |state| _ = state.remove(WEB));
    story.bucket.wait(90_000);
    story.console("ec2", "TerminateInstances", json!({"instancesSet": {"items": [{"instanceId": "i-0123456789"}]}}));
    story.sandbox().run("recover --to 1 -o back.tfstate").success().says("as destroyed");
    assert!(!text(story.sandbox(), "back.tfstate").contains("i-0123"));
}

#[test]
fn entries_with_one_import_id_are_one_object_in_this_state_and_in_another() {
    let (old, new) = ("aws_iam_role_policy_attachment.old", "aws_iam_role_policy_attachment.new");
    let link = |id: &str| json!({"id": id, "role": "app", "policy_arn": "arn:aws:iam::aws:policy/ReadOnlyAccess"});
    let mut story = Story::new(&[(WEB, json!({"id": "i-1"})), (old, link("app-2024010100000001"))]);
    story.run("state-rm", |state| _ = state.remove(old));
    let command = format!("recover --state {KEY} --to 1 --address {old} -o back.tfstate");

    let mut other = Story::at("other.tfstate", true, &[("aws_vpc.other", json!({"id": "vpc-2"}))]);
    other.bucket.wait(3600);
    other.unlogged(|state| _ = state.put(new, link("app-2025060600000002")));
    let both = Sandbox::new();
    story.load_into(&both, "story");
    other.load_into(&both, "other");
    both.run(&command).says(&format!("{new} in the state other.tfstate"));

    story.unlogged(|state| _ = state.put(new, link("app-2025060600000002")));
    story.sandbox().run(&command).exits(2).says("already");
    story.sandbox().run(&format!("recover {}", id_of(&story))).success().says(&format!("is now {new}"));
}

#[test]
fn a_namesake_in_another_account_or_of_long_standing_is_no_handover() {
    for (account, wait) in [(2, 60), (1, 30 * 86_400)] {
        let (mut bucket, mut own, mut other) = (Bucket::new(), State::new(), State::new());
        for (key, state, name, account) in [(KEY, &mut own, "a", 1), ("other.tfstate", &mut other, "b", account)] {
            let id = format!("vpc-{name}");
            state.put("aws_vpc.main", json!({"id": id, "arn": format!("arn:aws:ec2:us-east-1:{account}:vpc/{id}")}));
            bucket.apply(key, "ana", state.put("postgresql_database.app", json!({"id": "app", "name": "app"})));
        }
        bucket.wait(wait);
        bucket.delete(KEY);
        let found = Sandbox::with(&bucket).json(&format!("recover --state {KEY} --to 1 -o back.tfstate"));
        assert_eq!(found["left_out"], json!([]), "{found}");
        assert!(!found.to_string().contains("state rm"), "{found}");
    }
}

#[test]
fn a_restore_that_drops_live_objects_comes_after_a_way_that_keeps_them() {
    let mut story = Story::new(&[("aws_vpc.main", json!({"id": "vpc-1"})), (WEB, json!({"id": "i-1"}))]);
    story.bucket.delete(KEY);
    story.bucket.put(KEY, {
        let mut fresh = State::new().put(WEB, json!({"id": "i-2"})).json();
        fresh["lineage"] = "another".into();
        fresh.to_string()
    });
    let sandbox = story.sandbox();
    let command =
        format!("recover {}", sandbox.json("diagnose").entry("findings", "kind", "lineage-change").text("id"));
    let found = sandbox.json(&command);
    assert_eq!(found.column("ways", "kind"), ["make-room", "import", "restore"]);
    assert_eq!(found["ways"][0]["commands"][0], format!("terraform state mv {WEB} {WEB}_newer"));
    let text = sandbox.ok(&command);
    assert!(!text.contains("safest") && !text.contains("enough"), "{text}");
}

#[test]
fn a_way_tells_its_dangers_first_and_asks_for_a_plan_that_its_file_can_give() {
    let mut story = Story::new(&[("aws_vpc.main", json!({"id": "vpc-1"})), (WEB, json!({"id": "i-1"}))]);
    story.unlogged(|state| _ = state.depose(WEB, "abcd1234").put(WEB, json!({"id": "i-2"})).taint(WEB));
    story.bucket.delete(KEY);
    let found = story.sandbox().json("recover --to 2");
    let effect = found.entry("ways", "kind", "restore").text("effect");
    assert!(effect.find("the only one that works").unwrap() < effect.find("nothing real").unwrap(), "{effect}");
    assert!(!effect.contains("destroys nothing"), "{effect}");
    story.sandbox().run("recover --to 2 -o back.tfstate").success().says("destroys only deposed objects");
}
