//! End to end with real Terraform, OpenTofu, MinIO and rclone.

use std::process::Command;

use crate::support::histories::WEB;
use crate::support::sandbox::{BINARY, Output};
use crate::support::tools::Minio;
use crate::support::*;

const SETTINGS: &str = r#"
    variable "replicas" { type = number }
    resource "terraform_data" "settings" { input = { replicas = var.replicas, name = "portal" } }
"#;

fn output_of(program: &str, argument: &str) -> String {
    String::from_utf8(Command::new(program).arg(argument).output().unwrap().stdout).unwrap().trim().to_owned()
}

fn applies_are_traced_and_blamed(program: &str) {
    let minio = Minio::start();
    minio.create_versioned_bucket("states");
    let mut sandbox = minio.sandbox();
    let user = output_of("id", "-un");
    sandbox.set("USER", &user);
    sandbox.write("infra/backend.tf", minio.backend("states", KEY));
    sandbox.write("infra/main.tf", SETTINGS);
    sandbox.init(program, "infra");
    let apply =
        |replicas: u8| sandbox.tool(&format!("{program} -chdir=infra apply -auto-approve -var replicas={replicas}"));
    let ids = [1, 3, 2].map(|replicas| {
        apply(replicas);
        minio.current("states", KEY)
    });
    sandbox.tool(&format!("{program} -chdir=infra taint terraform_data.settings"));
    sandbox.tool(&format!("{program} -chdir=infra workspace new staging"));
    apply(9);

    assert_eq!(sandbox.json("ingest infra").column("states", "state"), [&format!("env:/staging/{KEY}"), KEY]);
    let of_default = |command: &str| sandbox.json(&format!("{command} --state {KEY}"));
    let trace = of_default("trace terraform_data.settings input.replicas");
    assert_eq!(trace.column("changes", "after"), [1, 3, 2]);
    assert_eq!(trace.column("changes", "version_id"), ids);
    assert_eq!(of_default("log").column("versions", "operation"), ["taint", "apply", "apply", "apply"]);

    let (blame, actor) = (of_default("blame terraform_data.settings"), format!("{user}@{}", output_of("uname", "-n")));
    for (attribute, id) in [("input.replicas", &ids[2]), ("input.name", &ids[0])] {
        let entry = blame.entry("attributes", "attribute", attribute);
        assert_eq!((entry.text("version_id"), entry.text("actor")), (&**id, &*actor));
    }
    sandbox.ok("verify --source");

    for snapshot in ["state pull", "show -json"] {
        let state = sandbox.tool(&format!("{program} -chdir=infra {snapshot}"));
        sandbox.pipe(state, &format!("ingest - --as env:/staging/{KEY}")).success();
        let last = sandbox.json("trace terraform_data.settings input.replicas --state staging");
        assert_eq!(last.column("changes", "after"), [9], "{snapshot}");
    }
}

#[test]
#[ignore = "needs Terraform and MinIO"]
fn terraform_applies_are_traced_and_blamed() {
    applies_are_traced_and_blamed("terraform");
}

#[test]
#[ignore = "needs OpenTofu and MinIO"]
fn opentofu_applies_are_traced_and_blamed() {
    applies_are_traced_and_blamed("tofu");
}

#[test]
#[ignore = "needs Terraform and its tls and random providers"]
fn a_real_private_key_and_password_reach_no_output() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "infra/main.tf",
        r#"
        variable "round" {}
        resource "tls_private_key" "ca" {
          algorithm   = "ECDSA"
          ecdsa_curve = var.round == "1" ? "P256" : "P384"
        }
        resource "random_password" "db" {
          length  = 20 + var.round
          special = false
        }
        resource "terraform_data" "copies" {
          input = {
            blob  = nonsensitive(tls_private_key.ca.private_key_pem)
            boot  = base64encode("echo '${nonsensitive(tls_private_key.ca.private_key_openssh)}'")
            start = "connect ${nonsensitive(random_password.db.result)}"
          }
        }
        output "public" { value = tls_private_key.ca.public_key_openssh }
        output "leaked" { value = nonsensitive(random_password.db.result) }
        "#,
    );
    sandbox.init("terraform", "infra");
    let terraform = |arguments: &str| sandbox.tool(&format!("terraform -chdir=infra {arguments}"));
    let mut secrets = Vec::new();
    for round in 1..=2 {
        sandbox
            .write(&format!("ci/{round}-plan.log"), terraform(&format!("plan -out={round}.tfplan -var round={round}")));
        sandbox.write(&format!("ci/{round}.tfplan"), sandbox.read(&format!("infra/{round}.tfplan")));
        sandbox.write(&format!("ci/{round}.plan.json"), terraform(&format!("show -json {round}.tfplan")));
        sandbox.write(&format!("ci/{round}-apply.jsonl"), terraform(&format!("apply -json {round}.tfplan")));
        sandbox.ok("ingest infra");
        let state: Value = terraform("state pull").parse().unwrap();
        let attributes = |kind| &state.entry("resources", "type", kind)["instances"][0]["attributes"];
        secrets.push(attributes("random_password").text("result").to_owned());
        let key = attributes("tls_private_key");
        let public = [key.text("public_key_pem"), key.text("public_key_openssh")].concat().replace('\n', "");
        for name in ["private_key_pem", "private_key_pem_pkcs8", "private_key_openssh"] {
            // A private key repeats its public half, which is no secret.
            let lines = key.text(name).lines().filter(|line| line.len() >= 64 && !public.contains(line));
            secrets.extend(lines.map(str::to_owned));
        }
    }
    sandbox.ok("evidence add ci");
    sandbox.assert_nothing_shows(&secrets);
    let diff = sandbox.json("diff --address tls_private_key.ca");
    assert_eq!(diff.entry("changes", "attribute", "private_key_pem")["after"], masked());
    assert!(diff.entry("changes", "attribute", "public_key_pem").text("after").contains("PUBLIC KEY"));
}

#[test]
#[ignore = "needs MinIO"]
fn minio_pages_through_a_long_history_under_an_awkward_key() {
    let (minio, key, mut state) = (Minio::start(), "équipe a+b/état 1.tfstate", State::new());
    minio.create_versioned_bucket("states");
    for size in 1..=1010 {
        state.serial = size;
        minio.put("states", key, state.put(WEB, json!({"id": "i-1", "size": size})).bytes());
    }
    let sandbox = minio.sandbox();
    assert_eq!(sandbox.json("ingest s3://states").column("states", "state"), [key]);
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), Vec::from_iter(1..=1010));
}

#[test]
#[ignore = "needs rclone and MinIO"]
fn a_copy_made_by_rclone_is_a_history() {
    let (minio, mut state) = (Minio::start(), State::new());
    minio.create_versioned_bucket("states");
    let mut sandbox = minio.sandbox();
    for (name, value) in [("TYPE", "s3"), ("PROVIDER", "Minio"), ("ENV_AUTH", "true"), ("ENDPOINT", &minio.endpoint)] {
        sandbox.set(&format!("RCLONE_CONFIG_MINIO_{name}"), value);
    }
    for sizes in [[5, 3, 4], [9, 1, 2]] {
        for size in sizes {
            state.serial += 1;
            minio.put("states", KEY, state.put(WEB, json!({"id": "i-1", "size": size})).bytes());
        }
        sandbox.tool("rclone copy --s3-versions minio:states copy");
        assert_eq!(sandbox.json("ingest copy").column("states", "new_versions"), [3]);
    }
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), [5, 3, 4, 9, 1, 2]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_two_source_schedule_goes_red_and_then_green() {
    let servers = [Minio::start(), Minio::start()];
    let (sandbox, mut state) = (Sandbox::new(), State::new());
    let mut config = String::new();
    for (name, minio) in ["prod", "staging"].iter().zip(&servers) {
        minio.create_versioned_bucket("states");
        config += &format!("[[source]]\nurl = 's3://states/{KEY}'\nname = '{name}'\nendpoint = '{}'\n", minio.endpoint);
    }
    sandbox.write("tfhist.toml", config);
    for size in 1..=3 {
        state.put(WEB, json!({"id": "i-1", "size": size})).serial = size;
        servers.iter().for_each(|minio| minio.put("states", KEY, state.bytes()));
    }
    let scheduled_run = || {
        assert_eq!(sandbox.run("ingest --quiet").success().stderr, "");
        sandbox.ok("states --stale 1h");
        sandbox.run("diagnose --fail-on medium --format json")
    };
    assert_eq!(scheduled_run().success().json()["findings"], json!([]));

    servers[0].delete("states", KEY);
    let red = scheduled_run().exits(1).json();
    let finding = red.entry("findings", "kind", "state-deleted");
    assert_eq!(finding["state"], "prod");
    scheduled_run().exits(1);

    sandbox.ok(&format!("ack {} --note 'decommissioned on purpose' --by ana", finding.text("id")));
    let green = scheduled_run().success().json();
    assert_eq!(green.column("findings", "acknowledged"), [true]);
    assert_eq!(green["findings"][0]["acknowledgement"]["by"], "ana");
    sandbox.ok("verify --source");
}

#[test]
#[ignore = "needs util-linux's `script` for a terminal"]
fn a_terminal_gets_a_progress_bar_and_colour() {
    let mut sandbox = Recording::named("state-surgery").laid_out();
    sandbox.set("TERM", "xterm").set("TFHIST", BINARY);
    let on_terminal = |arguments: &str| {
        let line = format!("\"$TFHIST\" {arguments}");
        Output::of(&line, sandbox.program("/usr/bin/script").args(["-qec", &line, "/dev/null"]).spawn().unwrap())
            .success()
    };
    on_terminal("ingest bucket").says("downloads");
    on_terminal("log").says("\x1b[");
}

#[test]
#[ignore = "needs Terraform"]
fn a_plans_json_goes_before_its_binary_file() {
    let sandbox = Sandbox::new();
    sandbox.write("main.tf", r#"resource "terraform_data" "a" { input = 1 }"#);
    sandbox.init("terraform", ".");
    sandbox.tool("terraform apply -auto-approve");
    sandbox.ok("ingest terraform.tfstate --at 1h");
    sandbox.tool("terraform plan -refresh-only -out=a.tfplan");
    sandbox.write("b.json", sandbox.tool("terraform show -json a.tfplan"));
    sandbox.ok("evidence add a.tfplan b.json");
    let sources = sandbox.json("log").column("runs", "sources");
    assert!(sources.contains(&json!(["b.json"])), "{sources:?}");
}
