//! Terragrunt units and trees, from their caches.

use crate::support::histories::WEB;
use crate::support::tools::{Minio, installed};
use crate::support::*;

fn tree() -> (ObjectStore, Sandbox) {
    let mut bucket = Bucket::new();
    for key in ["app", "network", "stale", "unrelated"] {
        bucket.apply(&format!("{key}.tfstate"), "ana@laptop", State::new().put(WEB, json!({"id": key})));
    }
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.write("live/terragrunt.hcl", "");
    initialise(&sandbox, "live/prod/app", "a/old", "states", "stale");
    let stale = std::fs::File::open(sandbox.path("live/prod/app/.terragrunt-cache/a/old/.terraform/terraform.tfstate"));
    stale.unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    initialise(&sandbox, "live/prod/app", "a/new/modules/app", "states", "app");
    initialise(&sandbox, "live/.terragrunt-stack/network", "a/b", "states", "network");
    (server, sandbox)
}

fn initialise(sandbox: &Sandbox, unit: &str, place: &str, bucket: &str, key: &str) {
    let backend = json!({"type": "s3", "config": {"bucket": bucket, "key": format!("{key}.tfstate")}});
    let cache = format!("{unit}/.terragrunt-cache/{place}");
    sandbox.write(&format!("{unit}/terragrunt.hcl"), "");
    sandbox.write(&format!("{cache}/terragrunt.hcl"), "");
    sandbox
        .write(&format!("{cache}/.terraform/terraform.tfstate"), json!({"version": 3, "backend": backend}).to_string());
}

#[test]
fn a_unit_is_one_state_and_a_tree_is_looked_through_again_at_each_ingest() {
    let (_server, sandbox) = tree();
    assert_eq!(sandbox.json("ingest live/prod/app --as app --db unit.db").column("states", "state"), ["app"]);
    assert_eq!(
        sandbox.json("ingest live --as live").column("states", "state"),
        ["live/network.tfstate", "live/app.tfstate"]
    );
    initialise(&sandbox, "live/twin", "a/b", "states", "app");
    initialise(&sandbox, "live/unapplied", "a/b", "states", "nothing");
    initialise(&sandbox, "live/zone", "a/b", "states", "unrelated");
    assert_eq!(sandbox.json("ingest").column("states", "new_versions"), [0, 0, 1]);
}

#[test]
fn a_unit_that_cannot_be_read_is_named_and_the_others_are_kept() {
    let (_server, sandbox) = tree();
    sandbox.write("live/fresh/terragrunt.hcl", "");
    initialise(&sandbox, "live/broken", "a/b", "missing", "app");
    let output =
        sandbox.run("ingest live --format json").exits(3).says("no initialised backend (fresh)").says("live/broken");
    assert_eq!(output.json().list("states").len(), 2);
    sandbox.ok("ingest live --exclude fresh --exclude broken");
    sandbox.run("ingest live/fresh").exits(2).says("terragrunt run --all init");
    sandbox.run("ingest live/broken").exits(2).says("the bucket does not exist");
}

#[test]
#[ignore = "needs Terragrunt, OpenTofu and MinIO"]
fn a_real_tree_is_read_and_its_configuration_is_not_run() {
    let minio = Minio::start();
    minio.create_versioned_bucket("states");
    let mut sandbox = minio.sandbox();
    sandbox.set("PATH", &format!("{}:/usr/bin:/bin", installed("bin").display()));
    let backend = minio.backend("states", "${path_relative_to_include()}/terraform.tfstate");
    sandbox.write(
        "live/root.hcl",
        format!(
            "locals {{ ran = run_cmd(\"touch\", \"{}\") }}\n\
             generate \"backend\" {{\npath = \"backend.tf\"\nif_exists = \"overwrite\"\ncontents = <<END\n{backend}\nEND\n}}\n",
            sandbox.path("ran").display()
        ),
    );
    let (include, resource) =
        ("include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n", r#"resource "terraform_data" "a" {}"#);
    sandbox.write("live/plain/terragrunt.hcl", include);
    sandbox.write("live/plain/main.tf", resource);
    sandbox
        .write("live/sourced/terragrunt.hcl", format!("{include}terraform {{ source = \"../../modules//deep/one\" }}"));
    sandbox.write("modules/deep/one/main.tf", resource);
    sandbox.tool("terragrunt run --all --non-interactive --working-dir live -- apply");
    std::fs::remove_file(sandbox.path("ran")).unwrap();
    assert_eq!(
        sandbox.json("ingest live").column("states", "state"),
        ["plain/terraform.tfstate", "sourced/terraform.tfstate"]
    );
    assert_eq!(sandbox.json("ingest live/sourced").column("states", "state"), ["sourced/terraform.tfstate"]);
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_unit_with_a_local_state_is_a_snapshot_and_filters_take_paths_or_keys() {
    let (_server, sandbox) = tree();
    sandbox.write("live/fresh/terragrunt.hcl", "");
    sandbox.write("live/local/terragrunt.hcl", "");
    sandbox.write("live/local/.terragrunt-cache/a/b/main.tf", "");
    sandbox.write("live/local/.terragrunt-cache/a/b/terraform.tfstate", State::new().bytes());
    for (pattern, state) in
        [("local", "local/terraform.tfstate"), ("prod/*", "app.tfstate"), ("network.tfstate", "network.tfstate")]
    {
        assert_eq!(sandbox.json(&format!("ingest live --include '{pattern}'")).column("states", "state"), [state]);
    }
}
