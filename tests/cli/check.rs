//! `check`: each risk, and the ordinary plans that must pass.

use chrono::{DateTime, Utc};

use crate::support::sandbox::Output;
use crate::support::story::{Step, Story};
use crate::support::*;

const GROUP: &str = "aws_cloudwatch_log_group.app";
const SUBNET: &str = "aws_subnet.private";
const SUBNET_ID: &str = "subnet-0a1b2c3d4e5f60001";
const DAYS: &str = "retention_in_days";

fn stack(uses_locks: bool) -> Story {
    let arn = "arn:aws:logs:us-east-1:123456789012:log-group:/app";
    let group = json!({"id": "/app", "name": "/app", "arn": arn, DAYS: 7});
    Story::at(KEY, uses_locks, &[(SUBNET, json!({"id": SUBNET_ID})), (GROUP, group)])
}

/// Writes a plan's text to `plan.txt`, and checks that.
fn check(sandbox: &Sandbox, change: &str, flags: &str) -> Output {
    let refresh = format!("{SUBNET}: Refreshing state... [id={SUBNET_ID}]");
    let start = "Terraform will perform the following actions:";
    sandbox
        .write("plan.txt", format!("{refresh}\n\n{start}\n\n{change}\n\nPlan: 0 to add, 1 to change, 0 to destroy.\n"));
    sandbox.run(&format!("check plan.txt {flags}"))
}

fn block(sign: char, address: &str, what: &str, line: &str) -> String {
    let (kind, name) = address.split_once('.').unwrap();
    format!("  # {address} will be {what}\n  {sign} resource \"{kind}\" \"{name}\" {{\n      {sign} {line}\n    }}")
}

fn days(from: u32, to: u32) -> String {
    block('~', GROUP, "updated in-place", &format!("{DAYS} = {from} -> {to}"))
}

#[track_caller]
fn only_risk(sandbox: &Sandbox, change: &str) -> Value {
    let found = check(sandbox, change, "--format json").exits(1).json();
    assert_eq!(found.list("risks").len(), 1, "{found:#}");
    found["risks"][0].clone()
}

fn after_a_fix_by(person: &str, uses_locks: bool) -> Story {
    let mut story = stack(uses_locks);
    story.console_as(person, "logs", "PutRetentionPolicy", json!({"logGroupName": "/app", "retentionInDays": 90}));
    story
}

#[test]
fn a_plan_that_undoes_a_fix_names_its_author_and_stores_nothing() {
    for uses_locks in [true, false] {
        let story = after_a_fix_by("dana", uses_locks);
        let sandbox = story.sandbox();
        let before = sandbox.read("tfhist.db");
        let risk = only_risk(sandbox, &days(90, 7));
        assert_eq!(
            [&risk["kind"], &risk["address"], &risk["attribute"], &risk["caused_by"]],
            ["undoes", GROUP, DAYS, "dana"]
        );
        assert!(sandbox.read("tfhist.db") == before);

        sandbox.write("tfhist.toml", format!("[[ignore]]\naddress = '{GROUP}'\nreason = 'Tuned by hand'"));
        check(sandbox, &days(90, 7), "").success();
        sandbox.write("tfhist.toml", "");
        sandbox.ok(&format!("ack {} --note Over", risk.text("finding_id")));
        check(sandbox, &days(90, 7), "").success();
    }
}

#[test]
fn an_ordinary_plan_gets_one_line() {
    let story = stack(false);
    let output = check(story.sandbox(), &days(7, 30), "").success().says("No risk").says("Last ingest");
    assert_eq!(output.stdout.lines().count(), 1, "{output}");
}

#[test]
fn a_comment_has_no_live_markup() {
    let story = after_a_fix_by("@everyone<img>[x](y)", false);
    let comment = check(story.sandbox(), &days(90, 7), "--format markdown").exits(1).says("everyone").stdout;
    let outside_code: String = comment.split('`').step_by(2).collect();
    for markup in ["@everyone", "<img>", "[x](y)"] {
        assert!(!outside_code.contains(markup), "{comment}");
    }
}

#[test]
fn a_plan_recreates_what_left_the_state_unless_it_was_destroyed() {
    let creation = block('+', GROUP, "created", "name = \"/app\"");
    let mut story = stack(true);
    story.run("state-rm", |state| _ = state.remove(GROUP));
    assert_eq!(only_risk(story.sandbox(), &creation)["kind"], "recreates");

    let mut twin = stack(true);
    twin.apply(&[Step::Did("delete", GROUP)], |state| _ = state.remove(GROUP));
    check(twin.sandbox(), &creation, "").success();
}

#[test]
fn to_create_what_the_refresh_looked_for_undoes_a_deletion() {
    let creation = block('+', SUBNET, "created", "id = (known after apply)");
    for uses_locks in [true, false] {
        let risk = only_risk(stack(uses_locks).sandbox(), &creation);
        assert_eq!(
            [&risk["kind"], &risk["address"], &risk["caused_by"]],
            [&json!("undoes"), &json!(SUBNET), &Value::Null]
        );
    }
}

#[test]
fn the_first_plan_of_a_new_workspace_passes() {
    let story = stack(false);
    Story::at("stage.tfstate", false, &[(GROUP, json!({"id": "/stage"}))]).load_into(story.sandbox(), "stage");
    let creation = block('+', GROUP, "created", "name = \"/qa\"");
    let plan = format!(
        "Terraform will perform the following actions:\n\n{creation}\n\nPlan: 1 to add, 0 to change, 0 to destroy.\n"
    );
    story.sandbox().pipe(plan, "check -").success();
}

#[test]
fn a_plan_breaks_what_another_state_uses() {
    let destruction = block('-', SUBNET, "destroyed", &format!("id = \"{SUBNET_ID}\" -> null"));
    let story = stack(false);
    check(story.sandbox(), &destruction, "").success();
    let server = json!({"id": "i-0a1b2c3d4e5f60003", "subnet_id": SUBNET_ID});
    let mut app = State::new();
    app.lineage = "another".into();
    let mut bucket = Bucket::new();
    bucket.write("app.tfstate", app.put("aws_instance.app", server));
    story.sandbox().ingest(&bucket).success();
    let risk = only_risk(story.sandbox(), &destruction);
    assert!(risk["kind"] == "breaks" && risk.text("summary").contains("app.tfstate"), "{risk:#}");
}

#[test]
fn a_stale_branch_reverts_the_apply_of_another_commit() {
    let group = json!({"id": "/app", DAYS: 7});
    let start = Utc::now() - chrono::TimeDelta::days(1);
    let mut story = Story::since(start, false, &[(SUBNET, json!({"id": SUBNET_ID})), (GROUP, group)]);
    story.apply(&[Step::Did("update", GROUP)], |state| _ = state.set(GROUP, DAYS, 30));
    let (name, log) = story.files.pop().unwrap();
    let sandbox = story.sandbox();
    sandbox.write(&name, log);
    sandbox.ok(&format!("evidence add {name} --commit 7224f997 --actor alice"));
    let risk = only_risk(sandbox, &days(30, 7));
    assert_eq!([&risk["kind"], &risk["caused_by"]], ["reverts", "alice"]);
    check(sandbox, &days(30, 14), "").success();
    check(sandbox, &days(30, 7), "--commit 7224f997").success();
}

#[test]
fn a_plan_is_stale_once_the_state_has_changed() {
    let mut story = stack(false);
    story.plan(&[(GROUP, json!({}), json!({DAYS: 14}))]);
    let (_, plan) = story.files.pop().unwrap();
    story.sandbox().pipe(&plan, "check -").success();
    story.bucket.wait(3600);
    story.unlogged(|state| _ = state.set(GROUP, DAYS, 30));
    assert_eq!(
        story.sandbox().pipe(&plan, "check - --format json").exits(1).json().column("risks", "kind"),
        ["stale-plan"]
    );
}

#[test]
fn what_is_no_whole_plan_never_passes() {
    let story = stack(false);
    let refresh = format!("{SUBNET}: Refreshing state... [id={SUBNET_ID}]\n");
    let cut_short = format!("{refresh}\nTerraform will perform the following actions:\n\n{}", days(7, 30));
    for text in
        ["", "hello", "{}", &refresh, &cut_short, &format!("{refresh}\nError: No valid credential sources found\n")]
    {
        story.sandbox().pipe(text, "check -").exits(2).says("hint:");
    }
}

/// Each plan is checked against the versions and the evidence that were there before it.
#[test]
fn of_all_recorded_plans_only_the_one_that_trusts_a_failed_upgrade_has_a_risk() {
    let mut risks = Vec::new();
    for recording in Recording::all() {
        let sandbox = recording.laid_out();
        let mut names =
            Vec::from_iter(sandbox.path("evidence").read_dir().unwrap().map(|file| file.unwrap().file_name()));
        names.sort();
        let mut earlier = Vec::new();
        for name in names.iter().map(|name| name.to_str().unwrap()) {
            let path = format!("evidence/{name}");
            if !name.ends_with(".plan.json") {
                earlier.push(path);
                continue;
            }
            let plan: Value = serde_json::from_slice(&sandbox.read(&path)).unwrap();
            let named = DateTime::parse_from_str(&format!("{}+0000", &name[4..19]), "%Y%m%dT%H%M%S%z").unwrap();
            let time = plan["timestamp"].as_str().map_or(named, |time| time.parse().unwrap());
            let mut bucket = recording.bucket.clone();
            bucket.objects.retain(|object| object.time < time && !object.key.ends_with(".tflock"));
            if !bucket.objects.is_empty() {
                sandbox.ingest(&bucket).success();
                if !earlier.is_empty() {
                    sandbox.ok(&format!("evidence add {}", std::mem::take(&mut earlier).join(" ")));
                }
                let found = sandbox.run(&format!("check {path} --format json")).json();
                risks.extend(
                    found
                        .list("risks")
                        .iter()
                        .map(|risk| format!("{} {} {}", recording.name, &name[..3], risk.text("kind"))),
                );
            }
            earlier.push(path);
        }
    }
    assert_eq!(risks, ["eks-failed-upgrade 008 unreliable"]);
}
