//! What counts as a change.

use crate::support::histories::WEB;
use crate::support::*;

/// Two versions: `state`, and what `edit` makes of it.
fn edited(state: &mut State, edit: impl FnOnce(&mut State) -> &mut State) -> Sandbox {
    let mut bucket = Bucket::new();
    bucket.apply(KEY, "ana@laptop", state);
    bucket.apply(KEY, "runner@ci", edit(state));
    Sandbox::with(&bucket)
}

/// Two versions of one instance's attributes.
fn updated(before: Value, after: Value) -> Sandbox {
    edited(State::new().put(WEB, before), |state| state.put(WEB, after))
}

fn actions(sandbox: &Sandbox) -> Vec<String> {
    let describe = |change: &Value| format!("{} {}", change.text("action"), change.text("address"));
    let mut actions: Vec<_> = sandbox.json("diff").list("changes").iter().map(describe).collect();
    actions.dedup();
    actions
}

fn policy(actions: &[&str]) -> Value {
    json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": actions, "Resource": "arn:aws:s3:::logs/*"}]})
}

#[test]
fn a_new_block_is_one_change() {
    let rules =
        |ports: std::ops::Range<u32>| ports.map(|port| json!({"port": port, "protocol": "tcp"})).collect::<Value>();
    let diff = updated(json!({"ingress": rules(1..21)}), json!({"ingress": rules(0..21)})).json("diff");
    assert_eq!(diff.column("changes", "attribute"), ["ingress[0]"]);
    assert_eq!(diff["changes"][0].get("before"), None);
}

#[test]
fn a_list_of_scalars_is_one_attribute_shown_by_member() {
    let sandbox = updated(json!({"zones": ["kept", "dropped"]}), json!({"zones": ["gained", "kept"]}));
    assert_eq!(sandbox.json("diff").column("changes", "after"), [json!(["gained", "kept"])]);
    sandbox.run("diff").success().says("- \"dropped\"").says("+ \"gained\"");
    updated(json!({"zones": ["a", "b"]}), json!({"zones": ["b", "a"]})).run("diff").success().says("another order");
}

#[test]
fn one_changed_action_in_a_policy_reads_as_that_action() {
    let [before, after] =
        [policy(&["s3:GetObject", "s3:ListBucket"]), policy(&["s3:GetObject", "s3:ListBucket", "s3:PutObject"])];
    let diff = updated(json!({"policy": before.to_string()}), json!({"policy": after.to_string()})).ok("diff");
    assert!(diff.contains("s3:PutObject") && !diff.contains("s3:GetObject") && !diff.contains("Effect"), "{diff}");
}

#[test]
fn a_multi_line_string_is_compared_by_line() {
    let script: String = (0..50).map(|line| format!("echo step-{line}\n")).collect();
    let diff = updated(json!({"script": script}), json!({"script": script.replace("step-30", "other")})).ok("diff");
    assert!(diff.contains("echo step-30") && diff.contains("echo other") && !diff.contains("step-10"), "{diff}");
}

#[test]
fn noise_is_hidden_until_asked_for() {
    for (before, after, noise) in [
        (json!({"tags": null}), json!({"tags": {}}), "tags"),
        (json!({"id": "i-1"}), json!({"id": "i-1", "region": "eu-west-1"}), "region"),
        (
            json!({"policy": policy(&["a:A", "a:B"]).to_string()}),
            json!({"policy": format!("{:#}", policy(&["a:B", "a:A"]))}),
            "policy",
        ),
    ] {
        let sandbox = updated(before, after);
        assert_eq!(sandbox.json("diff --exit-code")["changes"], json!([]));
        assert_eq!(sandbox.json("diff --noise").column("changes", "attribute"), [noise]);
    }
    let tagged = |team| json!({"tags": {"team": team}, "tags_all": {"team": team}});
    assert_eq!(updated(tagged("a"), tagged("b")).json("diff").column("changes", "attribute"), ["tags.team"]);
}

#[test]
fn null_is_not_absent() {
    let diff =
        updated(json!({"a": 1, "tags": {"k": "v", "x": "y"}}), json!({"a": null, "tags": {"x": "y"}})).json("diff");
    assert_eq!(diff.entry("changes", "attribute", "a").get("after"), Some(&Value::Null));
    assert_eq!(diff.entry("changes", "attribute", "tags.k").get("after"), None);
}

#[test]
fn bookkeeping_is_no_change() {
    let sandbox = edited(State::new().put(WEB, json!({"id": "i-1"})), |state| {
        state.instance(WEB)["dependencies"] = json!(["aws_vpc.main"]);
        state.instance(WEB)["private"] = "bnVsbA==".into();
        state
    });
    assert_eq!(sandbox.json("diff --noise")["changes"], json!([]));
}

#[test]
fn a_move_needs_a_real_id() {
    for (id, expected) in [("i-1", &["move a_b.new"][..]), ("none", &["create a_b.new", "delete a_b.old"])] {
        let sandbox =
            edited(State::new().put("a_b.old", json!({"id": id})), |state| state.rename("a_b.old", "a_b.new"));
        assert_eq!(actions(&sandbox), expected);
    }
}

#[test]
fn replacements_taints_and_deposed_objects_are_changes() {
    let of = |edit: fn(&mut State) -> &mut State| actions(&edited(State::new().put(WEB, json!({"id": "i-1"})), edit));
    assert_eq!(of(|state| state.set(WEB, "id", "i-2")), ["replace aws_instance.web"]);
    assert_eq!(of(|state| state.taint(WEB)), ["taint aws_instance.web"]);
    assert_eq!(
        of(|state| state.depose(WEB, "1f2e3d4c").put(WEB, json!({"id": "i-2"}))),
        ["replace aws_instance.web", "depose aws_instance.web"]
    );
}

#[test]
fn a_deleted_state_is_a_gap_and_not_a_removal() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    bucket.apply(KEY, "ana@laptop", state.put(WEB, json!({"id": "i-1", "size": 1})));
    bucket.delete(KEY);
    bucket.apply(KEY, "runner@ci", state.set(WEB, "size", 2));
    let sandbox = Sandbox::with(&bucket);
    let trace = sandbox.json("trace aws_instance.web size");
    assert_eq!(trace.column("changes", "action"), ["create", "update"]);
    assert_eq!(trace.column("changes", "after_gap"), [false, true]);
    assert_eq!(sandbox.json("blame aws_instance.web").entry("attributes", "attribute", "size")["actor"], Value::Null);
}
