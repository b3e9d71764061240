//! A secret stays secret in each state that `terraform_remote_state` takes it to, and names stay readable there.

use crate::support::*;

const SECRET: &str = "k7Lm2Qp9Xw4zRt55";
const CLUSTER: &str = "Orders7Cluster2B";
const FUNCTION: &str = "aws_lambda_function.api";

/// A state that reads these outputs from `NAME.tfstate`, and gives them to a function.
fn reader(of: &str, outputs: Value) -> State {
    let config = json!({"bucket": "states", "key": format!("{of}.tfstate")});
    let mut state = State::new();
    state.put("data.terraform_remote_state.up", json!({"backend": "s3", "config": config, "outputs": outputs}));
    state.put(FUNCTION, json!({"id": "api", "environment": outputs}));
    state
}

/// One database for each order in which the states can arrive, with one ingest for each state.
fn in_both_orders(states: &[(&str, &State)]) -> [Sandbox; 2] {
    [states.to_vec(), states.iter().rev().copied().collect()].map(|order| {
        let (sandbox, mut bucket) = (Sandbox::new(), Bucket::new());
        for (name, state) in order {
            bucket.put(&format!("{name}.tfstate"), state.bytes());
            sandbox.ingest(&bucket).success();
        }
        sandbox.ok("verify");
        sandbox
    })
}

fn environment(sandbox: &Sandbox, state: &str) -> Value {
    sandbox.json(&format!("show {FUNCTION} --state {state}"))["resources"][0]["attributes"]["environment"].clone()
}

#[test]
fn a_sensitive_output_is_masked_along_a_chain_of_states() {
    let mut first = State::new();
    first.output("seed", SECRET, true);
    let mut second = reader("first", json!({"seed": SECRET}));
    second.output("line", &format!("run {SECRET} now"), false);
    let third = reader("second", json!({"line": format!("run {SECRET} now")}));
    for sandbox in in_both_orders(&[("first", &first), ("second", &second), ("third", &third)]) {
        sandbox.assert_database_hides(&[SECRET]);
        assert_eq!(environment(&sandbox, "third")["line"], "run (sensitive) now");
    }
}

#[test]
fn the_names_in_sensitive_outputs_stay_readable() {
    let outputs = json!({"vpc": "vpc-0123456789abcdef0", "cluster": CLUSTER, "login": json!({"cluster": CLUSTER, "seed": SECRET}).to_string()});
    let mut first = State::new();
    first.put("aws_emr_cluster.main", json!({"id": CLUSTER}));
    for name in ["vpc", "cluster", "login"] {
        first.output(name, outputs.text(name), true);
    }
    for sandbox in in_both_orders(&[("first", &first), ("second", &reader("first", outputs.clone()))]) {
        sandbox.assert_database_hides(&[SECRET]);
        let shown = environment(&sandbox, "second");
        assert_eq!((&shown["vpc"], &shown["cluster"]), (&outputs["vpc"], &outputs["cluster"]));
    }
}

#[test]
fn a_value_that_the_outputs_own_history_lacks_is_masked_too() {
    let mut first = State::new();
    first.output("seed", "rotated-since-7", true).output("pin", "a1b2", true);
    for sandbox in
        in_both_orders(&[("first", &first), ("second", &reader("first", json!({"seed": SECRET, "pin": "a1b2"})))])
    {
        sandbox.assert_database_hides(&[SECRET]);
        let read = sandbox.json("show data.terraform_remote_state.up --state second");
        assert_eq!(read["resources"][0]["attributes"]["outputs"]["pin"], masked());
    }
}

#[test]
fn a_reader_that_uses_an_output_as_a_password_masks_it_at_its_source() {
    let mut first = State::new();
    first.output("seed", SECRET, false).output("user", "reporting", false);
    let mut second = reader("first", json!({"seed": SECRET, "user": "reporting"}));
    second
        .put("example_login.main", json!({"password": SECRET, "user": "reporting"}))
        .mark("example_login.main", "user");
    for sandbox in in_both_orders(&[("first", &first), ("second", &second)]) {
        sandbox.assert_database_hides(&[SECRET]);
        sandbox.run("show output.user --state first").success().says("reporting");
    }
}
