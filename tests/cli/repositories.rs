//! `investigate` at the root of a repository.

use crate::support::histories::grow;
use crate::support::sandbox::Output;
use crate::support::*;

fn git(sandbox: &Sandbox, arguments: &[&str]) -> String {
    Output::of("git", sandbox.program("git").args(arguments).spawn().unwrap()).success().stdout
}

fn repository() -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("PATH", &std::env::var("PATH").unwrap());
    git(&sandbox, &["init", "-q"]);
    sandbox
}

fn initialise(sandbox: &Sandbox, folder: &str, key: &str) {
    let pointer = json!({"version": 3, "backend": {"type": "s3", "config": {"bucket": "states", "key": key, "region": "us-east-1"}}});
    sandbox.write(&format!("{folder}/main.tf"), "");
    sandbox.write(&format!("{folder}/.terraform/terraform.tfstate"), pointer.to_string());
}

#[test]
fn it_reads_each_initialised_directory_and_keeps_the_database_out_of_git() {
    let (mut bucket, mut sandbox) = (Bucket::new(), repository());
    for name in ["app", "network"] {
        grow(&mut bucket, &format!("{name}.tfstate"), 2);
        initialise(&sandbox, &format!("envs/prod/{name}"), &format!("{name}.tfstate"));
    }
    sandbox.write("modules/vpc/main.tf", "");
    sandbox.write("envs/dev/backend.tf", "terraform {\n  backend \"s3\" {}\n}\n");
    let server = ObjectStore::s3(&bucket);
    server.contents().buckets.insert("states".into(), bucket);
    sandbox.set("AWS_ENDPOINT_URL", &server.endpoint());
    let output = sandbox.run("investigate --no-cloudtrail").success().says("4 new versions of 2 states");
    output.says("no state was read for ./envs/dev; run `terraform init`");
    assert!(!git(&sandbox, &["status", "--porcelain"]).contains("tfhist"));
}

#[test]
fn a_run_that_read_nothing_leaves_no_file() {
    let sandbox = repository();
    sandbox.run("investigate").exits(2).says("no initialised working directory");
    sandbox.write("infra/main.tf", "");
    sandbox.run("investigate infra").exits(2).says("terraform init");
    sandbox.run("evidence fetch refresh infra").exits(2).says("terraform init");
    assert_eq!(git(&sandbox, &["status", "--porcelain", "--ignored"]), "?? infra/\n");
}
