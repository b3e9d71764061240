//! The sources that are not S3: folders, files, standard input and local working directories.

use crate::support::histories::{WEB, growing};
use crate::support::*;

fn sized(size: u64) -> Vec<u8> {
    let mut state = State::new();
    state.serial = size;
    state.put(WEB, json!({"id": "i-1", "size": size})).bytes()
}

fn sizes(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json("trace aws_instance.web size").column("changes", "after")
}

#[test]
fn a_folder_is_one_state_in_the_order_of_its_names() {
    let sandbox = Sandbox::new();
    for (number, size) in [(1, 1), (2, 5), (10, 3)] {
        sandbox.write(&format!("versions/{number}.tfstate"), sized(size));
    }
    sandbox.write("versions/README.md", "notes");
    sandbox.ok("ingest versions");
    assert_eq!(sizes(&sandbox), [1, 5, 3]);
    assert_eq!(sandbox.json("log").column("versions", "version_id"), ["10.tfstate", "2.tfstate", "1.tfstate"]);

    sandbox.write("versions/11.tfstate", sized(4));
    assert_eq!(sandbox.json("ingest").column("states", "new_versions"), [1]);
}

#[test]
fn a_subfolder_is_another_state() {
    let sandbox = Sandbox::new();
    for name in ["all/prod/1.json", "all/prod/2.json", "all/staging/1.json"] {
        sandbox.write(name, sized(name.len() as u64));
    }
    let ingest = sandbox.json("ingest all");
    assert_eq!(ingest.column("states", "state"), ["prod", "staging"]);
    assert_eq!(ingest.column("states", "versions"), [2, 1]);
}

#[test]
fn rclone_names_give_the_order_and_the_time() {
    let sandbox = Sandbox::new();
    sandbox.write("copy/terraform-v2026-03-02-140000-123.tfstate", sized(7));
    sandbox.write("copy/terraform-v2026-03-01-090000-000.tfstate", sized(8));
    sandbox.write("copy/terraform.tfstate", sized(2));
    sandbox.ok("ingest copy");
    assert_eq!(sizes(&sandbox), [8, 7, 2]);
    assert_eq!(sandbox.json("show --at '2026-03-02 15:00'")["resources"][0]["attributes"]["size"], 7);
}

#[test]
fn snapshots_from_a_pipe_build_a_history_of_changes_seen() {
    let sandbox = Sandbox::new();
    for (day, size) in [(1, 1), (2, 1), (3, 2), (4, 1)] {
        sandbox.pipe(sized(size), &format!("ingest - --as prod --at 2026-03-0{day}")).success();
    }
    assert_eq!(sandbox.statuses(), ["ok"; 3]);
    assert_eq!(sizes(&sandbox), [1, 2, 1]);
    sandbox.pipe(sized(1), "ingest -").exits(2).says("--as");
    sandbox.pipe(sized(1), "ingest - --as ''").exits(2).says("empty");
}

#[test]
fn a_file_joins_an_existing_state_by_name() {
    let sandbox = Sandbox::with(&growing(2).0);
    sandbox.write("errored.tfstate", sized(3));
    for _ in 0..2 {
        assert_eq!(sandbox.json(&format!("ingest errored.tfstate --as {KEY}")).column("states", "versions"), [3]);
    }
    assert_eq!(sizes(&sandbox), [1, 2, 3]);
}

#[test]
fn a_working_directory_with_another_backend_is_a_snapshot_or_says_how_to_take_one() {
    let sandbox = Sandbox::new();
    sandbox.write("infra/main.tf", "");
    sandbox.run("ingest infra").exits(2).says("terraform init");
    sandbox.write("infra/terraform.tfstate", sized(1));
    sandbox.ok("ingest infra");
    assert_eq!(sizes(&sandbox), [1]);
    sandbox.write("infra/.terraform/terraform.tfstate", r#"{"version": 3, "backend": {"type": "http", "config": {}}}"#);
    sandbox.run("ingest infra").exits(2).says("terraform state pull");
}

#[test]
fn look_alikes_are_refused_with_what_to_do() {
    let plan = json!({"format_version": "1.2", "planned_values": {}, "resource_changes": []});
    let pointer = json!({"version": 3, "backend": {"type": "s3", "config": {"bucket": "states"}}});
    for (content, advice) in [(plan, "tfhist evidence add"), (pointer, "working directory")] {
        let sandbox = Sandbox::new();
        sandbox.write("file.json", content.to_string());
        sandbox.run("ingest file.json").exits(2).says(advice);
    }
}

#[test]
fn a_period_limits_an_ingest_and_can_be_widened() {
    let (bucket, _) = growing(4);
    let sandbox = Sandbox::new();
    bucket.export(&sandbox.path("bucket"));
    sandbox.ok("ingest bucket --since 2026-03-02T09:10:40Z --until 2026-03-02T09:31:40Z");
    assert_eq!(sizes(&sandbox), [2, 3]);
    sandbox.ok("ingest bucket");
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
}
