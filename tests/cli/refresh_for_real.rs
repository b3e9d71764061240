//! `--refresh` and `check` with real Terraform, OpenTofu and Terragrunt, the real AWS provider on moto, and locks in DynamoDB.
#![cfg(unix)]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::http::Server;
use crate::support::namespace::isolated;
use crate::support::tools::{Minio, installed};
use crate::support::*;

const GROUP: &str = "aws_cloudwatch_log_group.app";
const PASSWORD: &str = "planted-hunter2-password";

const CONFIGURATION: &str = r#"
    terraform {
      required_providers { aws = { source = "registry.terraform.io/hashicorp/aws" } }
    }
    variable "days" {}
    variable "password" { sensitive = true }
    provider "aws" {
      skip_credentials_validation = true
      skip_metadata_api_check     = true
      skip_requesting_account_id  = true
    }
    resource "aws_cloudwatch_log_group" "app" {
      name              = "/app"
      retention_in_days = var.days
    }
    resource "terraform_data" "database" { input = var.password }
"#;

fn files_below(folder: &Path, files: &mut BTreeMap<PathBuf, Vec<u8>>) {
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let kind = entry.file_type().unwrap();
        if kind.is_dir() {
            files_below(&entry.path(), files);
        } else if kind.is_file() {
            files.insert(entry.path(), std::fs::read(entry.path()).unwrap());
        }
    }
}

fn working_directory(sandbox: &Sandbox) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    files_below(&sandbox.path("infra"), &mut files);
    // Terragrunt rewrites its own notes on what it has copied into its cache.
    files.retain(|path, _| !path.file_name().unwrap().to_str().unwrap().starts_with(".terragrunt-"));
    files
}

fn set_days_in_the_console(days: u32) {
    moto::call("logs", "Logs_20140328.PutRetentionPolicy", &json!({"logGroupName": "/app", "retentionInDays": days}));
}

/// `run` is what goes before a Terraform command's name.
fn a_change_outside_is_found_named_and_adopted(program: &str, run: &str) {
    let minio = Minio::start();
    minio.create_versioned_bucket("states");
    let mut sandbox = minio.sandbox();
    moto::start(&sandbox);
    let writes_to_lock_table = Arc::new(AtomicUsize::new(0));
    let writes = writes_to_lock_table.clone();
    let lock_table = Server::start(move |request| {
        let [target, authorization] = ["x-amz-target", "authorization"].map(|name| request.header(name).unwrap());
        writes.fetch_add(usize::from(!target.ends_with("GetItem")), Ordering::SeqCst);
        moto::forward(target, authorization, &request.body)
    });
    sandbox.set("AWS_ENDPOINT_URL_DYNAMODB", &lock_table.url()).set("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS", moto::URL);
    sandbox.set("PATH", &format!("{}:/usr/bin:/bin", installed("bin").display())).set("TF_VAR_password", PASSWORD);
    sandbox.write("infra/backend.tf", minio.backend_with_dynamodb("states", KEY));
    sandbox.write("infra/main.tf", CONFIGURATION);
    if program == "terragrunt" {
        sandbox.write("infra/terragrunt.hcl", "");
    }
    let terraform = |line: &str| sandbox.tool(&format!("{run} {line}"));
    terraform(&format!("init -plugin-dir '{}'", installed("plugins").display()));
    terraform("apply -auto-approve -var days=7");
    set_days_in_the_console(90);

    let investigate = "investigate --refresh --no-cloudtrail";
    let failed = sandbox.run(investigate).exits(3).says(&format!("Running `{program} plan -refresh-only -lock=false`"));
    failed.says("No value for required variable").says("-var-file").says("No findings in what could be seen");

    let untouched =
        || (working_directory(&sandbox), minio.current("states", KEY), writes_to_lock_table.load(Ordering::SeqCst));
    let before = untouched();
    let found = sandbox.run(&format!("{investigate} --format json -- -var days=7")).success().json();
    assert!(untouched() == before, "the refresh wrote something");
    let finding = found.entry("findings", "address", GROUP);
    assert_eq!(
        [&finding["kind"], &finding["status"], &finding["real_value"]],
        [&json!("out-of-band"), &json!("open"), &json!(90)]
    );
    assert_eq!(found.list("findings").len(), 1);
    assert!(sandbox.json("status")["states"][0]["reality_read"].is_string());

    let check = |days: u32| sandbox.pipe(terraform(&format!("plan -var days={days}")), "check - --format json");
    let risks = check(7).exits(1).json();
    assert_eq!(risks.entry("risks", "kind", "undoes")["finding_id"], finding["id"]);
    check(90).success();
    if program == "terraform" {
        crate::recipes::check_with_each_recipe(&mut sandbox, "7", "90");
    }

    sandbox.tool(&format!("{run} apply -auto-approve -var days=90"));
    sandbox.ok(&format!("evidence fetch refresh infra --address {GROUP} -- -var days=90"));
    assert_eq!(sandbox.json("diagnose").column("findings", "status"), ["resolved"]);
    sandbox.assert_database_hides(&[PASSWORD]);
}

#[test]
#[ignore = "needs Terraform, its AWS provider, MinIO, moto and unshare"]
fn with_terraform() {
    isolated(|| a_change_outside_is_found_named_and_adopted("terraform", "terraform -chdir=infra"));
}

#[test]
#[ignore = "needs OpenTofu, the AWS provider, MinIO, moto and unshare"]
fn with_opentofu() {
    isolated(|| a_change_outside_is_found_named_and_adopted("tofu", "tofu -chdir=infra"));
}

#[test]
#[ignore = "needs Terragrunt, OpenTofu, the AWS provider, MinIO, moto and unshare"]
fn with_terragrunt() {
    let run = "terragrunt run --non-interactive --tf-forward-stdout --working-dir infra --";
    isolated(|| a_change_outside_is_found_named_and_adopted("terragrunt", run));
}

/// A wrapper holds Terraform's `show` back, so that each signal comes while the plan is on the disk.
#[test]
#[ignore = "needs Terraform"]
fn no_signal_leaves_the_plan_behind() {
    use std::os::unix::fs::PermissionsExt;

    use crate::support::namespace::system;

    let mut sandbox = Sandbox::new();
    sandbox.write(
        "infra/main.tf",
        format!(r#"resource "terraform_data" "database" {{ input = sensitive("{PASSWORD}") }}"#),
    );
    sandbox.tool("terraform -chdir=infra apply -auto-approve");
    let (terraform, waiting) = (installed("bin/terraform"), sandbox.path("waiting"));
    let wrapper = format!(
        "#!/bin/sh\nif [ $1 = show ]; then : > '{}'; exec /bin/sleep 60; fi\nexec '{}' \"$@\"\n",
        waiting.display(),
        terraform.display()
    );
    let (program, temporary) = (sandbox.path("wrapper"), sandbox.path("temporary"));
    sandbox.write("wrapper", wrapper);
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::create_dir(&temporary).unwrap();
    sandbox.set("TFHIST_TERRAFORM", program.to_str().unwrap()).set("TMPDIR", temporary.to_str().unwrap());
    for signal in ["INT", "TERM", "HUP", "KILL"] {
        let mut child = sandbox.spawn("evidence fetch refresh infra");
        wait_until("Terraform has made its plan", || waiting.exists());
        let folder = temporary.read_dir().unwrap().next().unwrap().unwrap().path();
        assert!(folder.join("refresh.tfplan").exists());
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
        system(&format!("sh -c 'kill -{signal} {}'", child.id()));
        assert!(!child.wait().unwrap().success());
        wait_until("the folder is gone", || temporary.read_dir().unwrap().next().is_none());
        std::fs::remove_file(&waiting).unwrap();
    }
    sandbox.assert_database_hides(&[PASSWORD]);
}

#[test]
#[ignore = "needs Terraform and MinIO"]
fn a_part_of_a_state_or_another_workspace_is_no_reading_of_it() {
    let minio = Minio::start();
    minio.create_versioned_bucket("states");
    let mut sandbox = minio.sandbox();
    sandbox.set("PATH", installed("bin").to_str().unwrap());
    sandbox.write("infra/backend.tf", minio.backend("states", KEY));
    sandbox.write("infra/main.tf", r#"resource "terraform_data" "part" { count = 2 }"#);
    for line in ["init", "apply -auto-approve", "workspace new stage", "apply -auto-approve"] {
        sandbox.tool(&format!("terraform -chdir=infra {line}"));
    }
    let states_read =
        || sandbox.json("status").column("states", "reality_read").iter().filter(|time| time.is_string()).count();
    sandbox.run("evidence fetch refresh infra --address terraform_data.part[0]").success().says("TF_WORKSPACE");
    assert_eq!(states_read(), 0);
    sandbox
        .run(&format!("investigate infra --refresh --no-cloudtrail --state s3://states/{KEY}"))
        .exits(3)
        .says("workspace stage is selected");
    assert_eq!(states_read(), 1);
}
