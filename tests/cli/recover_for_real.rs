//! Real Terraform and OpenTofu lose resources, and get them back by the commands that `diagnose` and `recover` print.

use crate::support::sandbox::{BINARY, Output};
use crate::support::tools::{Minio, installed};
use crate::support::*;

const PASSPHRASE: &str = "a throwaway passphrase";

const ROOT: &str = r#"
    variable "names" { default = ["a", "b c"] }
    resource "terraform_data" "database" {}
    module "queues" {
      source = "./queues"
      names  = var.names
    }
"#;
const MODULE: &str = r#"
    variable "names" {}
    resource "terraform_data" "queue" { for_each = toset(var.names) }
"#;
const ENCRYPTION: &str = r#"terraform {
      encryption {
        key_provider "pbkdf2" "main" {
          passphrase = "a throwaway passphrase"
          iterations = 200000
        }
        method "aes_gcm" "main" { keys = key_provider.pbkdf2.main }
        state {
          method   = method.aes_gcm.main
          enforced = true
        }
      }
    }"#;

/// A working directory with its state in MinIO.
struct Project {
    program: &'static str,
    minio: Minio,
    sandbox: Sandbox,
}

impl Project {
    fn applied(program: &'static str, more: &str) -> Self {
        let minio = Minio::start();
        minio.create_versioned_bucket("states");
        let mut sandbox = minio.sandbox();
        sandbox.set("TFHIST_PASSPHRASE", PASSPHRASE);
        sandbox.write("main.tf", [&minio.backend("states", KEY), ROOT, more].join("\n"));
        sandbox.write("queues/main.tf", MODULE);
        sandbox.init(program, ".");
        let project = Self { program, minio, sandbox };
        project.run("apply -auto-approve");
        project
    }

    fn run(&self, arguments: &str) -> String {
        self.sandbox.tool(&format!("{} {arguments}", self.program))
    }

    /// Adds a queue, and returns the version from before.
    fn grow(&self) -> String {
        let before = self.minio.current("states", KEY);
        self.sandbox.write("terraform.tfvars", r#"names = ["a", "b c", "new"]"#);
        self.run("apply -auto-approve");
        before
    }

    fn ids(&self) -> Vec<Value> {
        let state: Value = self.run("state pull").parse().unwrap();
        let instances = state.list("resources").iter().flat_map(|resource| resource.list("instances"));
        instances.map(|instance| instance["attributes"]["id"].clone()).collect()
    }

    fn run_as_printed(&self, command: &str) {
        match command.split_once(' ').unwrap() {
            ("tfhist", arguments) => drop(self.sandbox.ok(arguments)),
            // A state with only built-in resources does not say which program wrote it.
            ("terraform" | "tofu", arguments) => drop(self.run(arguments)),
            _ => panic!("an unexpected command: {command}"),
        }
    }

    /// Follows the way of this kind, for the one finding that there must be.
    fn recovers(&self, kind: &str, way: &str, ids: &[Value]) {
        self.sandbox.ok("ingest .");
        let found = self.sandbox.json("diagnose --all");
        assert_eq!(found.column("findings", "kind"), [kind]);
        self.sandbox.run("diagnose --fail-on high").exits(1);
        let ways = self.sandbox.json(found["findings"][0].text("recover").strip_prefix("tfhist ").unwrap());
        assert_eq!(ways["ways"][0]["kind"], way, "{ways:#}");
        for command in ways["ways"][0].list("commands") {
            self.run_as_printed(command.as_str().unwrap());
        }
        self.run("plan -detailed-exitcode");
        assert_eq!(self.ids(), ids);
        self.sandbox.ok("ingest .");
        let after = self.sandbox.json("diagnose --all");
        assert_eq!(after.column("findings", "id"), found.column("findings", "id"), "{after:#}");
        assert_eq!(after.column("findings", "status"), ["resolved"]);
    }

    fn loses_by_state_rm(&self) {
        let ids = self.ids();
        self.run(r#"state rm terraform_data.database 'module.queues.terraform_data.queue["b c"]'"#);
        self.sandbox.ok("ingest .");
        self.sandbox.pipe(self.run("plan"), "evidence add - --at 0m").success();
        self.recovers("forgotten", "put-back", &ids);
    }
}

const PROGRAMS: [&str; 2] = ["terraform", "tofu"];

#[test]
#[ignore = "needs Terraform, OpenTofu and MinIO"]
fn after_state_rm() {
    for program in PROGRAMS {
        let password = if program == "terraform" { r#"resource "random_password" "db" { length = 20 }"# } else { "" };
        Project::applied(program, password).loses_by_state_rm();
    }
}

#[test]
#[ignore = "needs Terraform, OpenTofu and MinIO"]
fn after_state_rm_of_a_tainted_object() {
    for program in PROGRAMS {
        let project = Project::applied(program, "");
        project.run("taint terraform_data.database");
        project.loses_by_state_rm();
    }
}

#[test]
#[ignore = "needs OpenTofu and MinIO"]
fn after_state_rm_in_an_encrypted_state() {
    let project = Project::applied("tofu", ENCRYPTION);
    project.loses_by_state_rm();
    assert!(project.sandbox.ok("export latest").contains("encrypted_data"));
    assert!(project.sandbox.ok("recover --to latest~1").contains("tofu state push"));
}

#[test]
#[ignore = "needs Terraform, OpenTofu and MinIO"]
fn after_the_object_is_deleted() {
    for program in PROGRAMS {
        let project = Project::applied(program, "");
        let ids = project.ids();
        project.minio.delete("states", KEY);
        project.recovers("state-deleted", "restore", &ids);
    }
}

#[test]
#[ignore = "needs Terraform, OpenTofu and MinIO"]
fn after_the_newest_version_is_purged() {
    for (program, seal_key, way) in
        [("terraform", "", "import"), ("tofu", "", "import"), ("terraform", SEAL_KEY, "put-back")]
    {
        let mut project = Project::applied(program, "");
        project.grow();
        let ids = project.ids();
        project.sandbox.set("TFHIST_SEAL_KEY", seal_key).ok("ingest .");
        project.minio.purge("states", KEY, &project.minio.current("states", KEY));
        project.recovers("version-purged", way, &ids);
    }
}

#[test]
#[ignore = "needs Terraform, OpenTofu and MinIO"]
fn after_an_old_version_is_restored() {
    for program in PROGRAMS {
        let project = Project::applied(program, "");
        let (old, ids) = (project.grow(), project.ids());
        project.sandbox.ok("ingest .");
        project.minio.put("states", KEY, project.sandbox.ok(&format!("export id:{old}")).into_bytes());
        project.recovers("rollback", "put-back", &ids);
    }
}

/// `fixtures/imports/run.sh` has the steps. It runs with no network but its own loopback interface.
#[test]
#[ignore = "needs Terraform, its AWS provider, moto and unshare"]
fn the_aws_provider_imports_by_the_tables_ids_and_by_identities() {
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", std::fs::read(fixture("imports/main.tf")).unwrap());
    let mut command = sandbox.program("unshare");
    command.args(["--map-root-user", "--net", "--pid", "--fork", "sh"]).arg(fixture("imports/run.sh"));
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("TOOLS", installed("")).env("TFHIST", BINARY);
    Output::of("run.sh", command.spawn().unwrap()).success();

    let objects = |file: &str| -> Vec<Value> {
        let state: Value = serde_json::from_slice(&sandbox.read(file)).unwrap();
        let resources = state.list("resources").iter();
        let mut objects = Vec::new();
        for resource in resources {
            // An API Gateway method that is imported by its identity keeps its import id: `a/b/GET` for `agm-a-b-GET`.
            let id = resource["instances"][0]["attributes"].text("id").trim_start_matches("agm-").replace('/', "-");
            objects.push(json!([resource["type"], id]));
        }
        objects
    };
    assert!(objects("original.tfstate").len() >= 25);
    for way in ["ids", "identities"] {
        assert_eq!(objects(&format!("{way}/result.json")), objects("original.tfstate"), "by {way}");
        let blocks = String::from_utf8(sandbox.read(&format!("{way}/imports.tf"))).unwrap();
        assert!(
            !blocks.contains("NOT IMPORTED") && blocks.contains("identity = {") == (way == "identities"),
            "{blocks}"
        );
    }
}
