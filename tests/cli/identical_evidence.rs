//! Two runs can print the same bytes, and one run's file can be copied.

use crate::support::histories::{WEB, grow, growing};
use crate::support::*;

fn log() -> String {
    format!("{WEB}: Refreshing state... [id=i-1]\n\nNo changes. Your infrastructure matches the configuration.\n")
}

fn listed(sandbox: &Sandbox, field: &str) -> Vec<Value> {
    sandbox.json("evidence list").column("evidence", field)
}

#[test]
fn at_other_times_they_are_other_runs_and_each_can_be_removed() {
    let sandbox = Sandbox::with(&growing(3).0);
    for hour in 10..13 {
        sandbox.write(&format!("logs/20260302T{hour}0000Z.log"), log());
    }
    sandbox.run("evidence add logs").success().says("Added 3 files");
    sandbox.run("evidence add logs").success().says("3 known already");
    let ids = listed(&sandbox, "id");
    sandbox.ok(&format!("evidence remove {}", ids[0].as_str().unwrap()));
    assert_eq!(listed(&sandbox, "id"), ids[1..]);
    sandbox.ok("verify");
}

#[test]
fn for_another_state_it_is_another_run_also_from_a_pipe() {
    let mut bucket = Bucket::new();
    grow(&mut bucket, "dev.tfstate", 2);
    grow(&mut bucket, "stage.tfstate", 2);
    let sandbox = Sandbox::with(&bucket);
    for state in ["dev", "stage", "stage"] {
        sandbox.pipe(log(), &format!("evidence add - --state {state} --at 2026-03-02T12:00:00Z")).success();
    }
    assert_eq!(listed(&sandbox, "state"), ["dev.tfstate", "stage.tfstate"]);
}

#[test]
fn a_copy_is_one_run_and_one_with_no_time_is_warned_of() {
    let sandbox = Sandbox::with(&growing(3).0);
    for name in ["a/20260302T100000Z.log", "b/20260302T100000Z.log"] {
        sandbox.write(name, log());
    }
    assert_eq!(sandbox.json("evidence add a b")["warnings"], json!([]));
    assert_eq!(listed(&sandbox, "source").len(), 1);

    for name in ["first.log", "second.log"] {
        sandbox.write(name, format!("\n{}", log()));
    }
    sandbox.run("evidence add first.log second.log").success().says("treated as a copy");
}

#[test]
fn adding_the_same_path_again_corrects_its_time() {
    let sandbox = Sandbox::with(&growing(3).0);
    sandbox.write("plan.log", log());
    sandbox.ok("evidence add plan.log --at 2026-03-02T10:00:00Z");
    sandbox.ok("evidence add ./plan.log --at 2026-03-02T11:00:00Z");
    assert_eq!(listed(&sandbox, "time"), ["2026-03-02T11:00:00Z"]);
}

#[test]
fn the_same_name_in_another_folder_is_another_file() {
    let mut bucket = Bucket::new();
    grow(&mut bucket, "dev.tfstate", 2);
    grow(&mut bucket, "stage.tfstate", 2);
    let sandbox = Sandbox::with(&bucket);
    for state in ["dev", "stage"] {
        sandbox.write(&format!("{state}/apply.log"), log());
        let mut command = sandbox.command(&format!("evidence add apply.log --state {state} --db ../tfhist.db"));
        assert!(command.current_dir(sandbox.path(state)).output().unwrap().status.success());
    }
    assert_eq!(listed(&sandbox, "state"), ["dev.tfstate", "stage.tfstate"]);
}
