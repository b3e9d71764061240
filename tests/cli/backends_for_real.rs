//! Real Terraform and OpenTofu write a failed apply through fake-gcs-server and Azurite.
//!
//! The real AWS provider manages a log group on a stand-in, which refuses one update. The provider records it all the same.

use std::sync::Mutex;

use crate::support::http::{Response, Server};
use crate::support::namespace::{isolated, serve, system};
use crate::support::object_store::AZURE_KEY;
use crate::support::sandbox::Output;
use crate::support::tools::installed;
use crate::support::*;

const GROUP: &str = "aws_cloudwatch_log_group.app";
const REFUSED_DAYS: u64 = 90;

fn cloudwatch_logs() -> Server {
    let days = Mutex::new(None);
    Server::start(move |request| {
        let (body, mut days) = (serde_json::from_slice::<Value>(&request.body).unwrap(), days.lock().unwrap());
        match request.header("x-amz-target").unwrap().split_once('.').unwrap().1 {
            "PutRetentionPolicy" if body["retentionInDays"] == REFUSED_DAYS => {
                return Response::new(
                    400,
                    r#"{"__type": "InvalidParameterException", "message": "Refused by policy"}"#,
                );
            }
            "PutRetentionPolicy" => *days = body["retentionInDays"].as_u64(),
            "DescribeLogGroups" => {
                let arn = "arn:aws:logs:us-east-1:123456789012:log-group:app";
                return Response::json(
                    json!({"logGroups": [{"logGroupName": "app", "arn": arn, "retentionInDays": *days}]}),
                );
            }
            _ => {}
        }
        Response::json(json!({}))
    })
}

fn configuration(backend: &str, logs: &Server) -> String {
    let endpoint = logs.url();
    format!(
        r#"terraform {{
          required_providers {{
            aws = {{ source = "registry.terraform.io/hashicorp/aws" }}
          }}
          {backend}
        }}
        provider "aws" {{
          skip_credentials_validation = true
          skip_requesting_account_id  = true
          endpoints {{ logs = "{endpoint}" }}
        }}
        variable "days" {{ type = number }}
        resource "aws_cloudwatch_log_group" "app" {{
          name              = "app"
          retention_in_days = var.days
        }}"#
    )
}

/// `sandbox` can reach the backend, whose default workspace is the state `key`.
fn a_failed_apply_is_diagnosed(sandbox: &Sandbox, program: &str, backend: &str, key: &str) {
    let logs = cloudwatch_logs();
    sandbox.write(&format!("{program}/main.tf"), configuration(backend, &logs));
    sandbox.init(program, program);
    // A lock names its holder as USER@HOST.
    for (host, days) in [("laptop", 7), ("ci", REFUSED_DAYS), ("desk", 14)] {
        system(&format!("hostname {host}"));
        let mut command = sandbox.program(installed(&format!("bin/{program}")));
        command.args([
            &format!("-chdir={program}"),
            "apply",
            "-auto-approve",
            "-no-color",
            &format!("-var=days={days}"),
        ]);
        let output = Output::of(program, command.spawn().unwrap()).exits(i32::from(days == REFUSED_DAYS));
        sandbox.write(&format!("{program}-logs/{host}.log"), output.stdout + &output.stderr);
    }
    sandbox.tool(&format!("{program} -chdir={program} workspace new staging"));
    sandbox.tool(&format!("{program} -chdir={program} workspace select default"));

    let json = |line: &str| sandbox.json(&format!("--db {program}.db {line}"));
    assert_eq!(json(&format!("ingest {program}")).list("states").len(), 2);
    json(&format!("evidence add {program}-logs"));
    let trace = json(&format!("trace {GROUP} retention_in_days --state {key}"));
    assert_eq!(trace.column("changes", "after"), [7, REFUSED_DAYS, 14]);
    let hosts: Vec<_> =
        trace.list("changes").iter().map(|change| change.text("actor").split_once('@').unwrap().1).collect();
    assert_eq!(hosts, ["laptop", "ci", "desk"]);
    let diagnosis = json("diagnose");
    let [finding] = diagnosis.list("findings") else { panic!("{diagnosis:#}") };
    let fields = ["kind", "address", "attribute", "state_value", "real_value", "status"].map(|field| &finding[field]);
    assert_eq!(json!(fields), json!(["failed-apply", GROUP, "retention_in_days", REFUSED_DAYS, 7, "resolved"]));
    assert!(finding.text("caused_by").ends_with("@ci"), "{finding:#}");

    json(&format!("recover --to {} --state {key} -o back.tfstate", finding.text("last_good_version_id")));
    sandbox.tool(&format!("{program} -chdir={program} state push ../back.tfstate"));
    std::fs::remove_file(sandbox.path("back.tfstate")).unwrap();
    assert_eq!(json("ingest").column("states", "new_versions").iter().filter(|new| **new == 1).count(), 1);
    assert_eq!(json(&format!("log -n 1 --state {key}")).column("versions", "operation"), ["state-push"]);
    assert_eq!(json("verify --source")["ok"], true);
}

#[test]
#[ignore = "needs Terraform, OpenTofu, the AWS provider, fake-gcs-server and unshare"]
fn through_fake_gcs_server() {
    isolated(|| {
        let sandbox = Sandbox::new();
        let arguments = "-scheme http -host 127.0.0.1 -port 4443 -backend memory -public-host 127.0.0.1:4443 -external-url http://127.0.0.1:4443";
        serve(sandbox.program(installed("bin/fake-gcs-server")).args(arguments.split(' ')), 4443);
        let create = ureq::post("http://127.0.0.1:4443/storage/v1/b").config().proxy(None).build();
        create.send(r#"{"name": "states", "versioning": {"enabled": true}}"#).unwrap();
        for program in ["terraform", "tofu"] {
            let backend = format!(
                r#"backend "gcs" {{
                  bucket                  = "states"
                  prefix                  = "{program}"
                  access_token            = "dummy"
                  storage_custom_endpoint = "http://127.0.0.1:4443/storage/v1/"
                }}"#
            );
            a_failed_apply_is_diagnosed(&sandbox, program, &backend, &format!("{program}/default.tfstate"));
        }
    });
}

/// Terraform uses the account key, and OpenTofu a SAS token, which it writes into its locks.
#[test]
#[ignore = "needs Terraform, OpenTofu, the AWS provider, Azurite, OpenSSL and unshare"]
fn through_azurite() {
    isolated(|| {
        let mut sandbox = Sandbox::new();
        sandbox.make_certificate("DNS:lab.blob.core.windows.net");
        sandbox.write("hosts", "127.0.0.1 localhost lab.blob.core.windows.net\n");
        system(&format!("mount --bind {} /etc/hosts", sandbox.path("hosts").display()));
        let authority = sandbox.path("ca.crt").display().to_string();
        sandbox
            .set("SSL_CERT_FILE", &authority)
            .set("NODE_EXTRA_CA_CERTS", &authority)
            .set("PATH", &std::env::var("PATH").unwrap());
        let arguments = "--blobHost 127.0.0.1 --blobPort 443 --cert public.crt --key private.key --inMemoryPersistence \
                         --disableTelemetry --skipApiVersionCheck";
        let mut azurite = sandbox.program(installed("node/node_modules/.bin/azurite-blob"));
        serve(azurite.args(arguments.split(' ')).env("AZURITE_ACCOUNTS", format!("lab:{AZURE_KEY}")), 443);
        let sas = create_container(&sandbox);
        for (program, variable, secret) in [("terraform", "ARM_ACCESS_KEY", AZURE_KEY), ("tofu", "ARM_SAS_TOKEN", &sas)]
        {
            let backend = format!(
                r#"backend "azurerm" {{
                  storage_account_name = "lab"
                  container_name       = "states"
                  key                  = "a b/{program}.tfstate"
                  snapshot             = true
                }}"#
            );
            a_failed_apply_is_diagnosed(
                sandbox.set(variable, secret),
                program,
                &backend,
                &format!("'a b/{program}.tfstate'"),
            );
            let wrong = secret.replace("ZHVt", "AAAA").replace("sig=", "sig=AAAA");
            sandbox
                .set(variable, &wrong)
                .run("ingest az://lab/states --db wrong.db")
                .exits(2)
                .says("Azure rejected the")
                .says(variable);
            sandbox.unset(variable);
        }
        let signature = sas.split_once("sig=").unwrap().1;
        std::fs::rename(sandbox.path("tofu.db"), sandbox.path("tfhist.db")).unwrap();
        sandbox.assert_database_hides(&[&signature[..20]]);
    });
}

/// Returns a SAS token from Azure's own SDK. It is the account's, because Azurite refuses a container's for a snapshot.
fn create_container(sandbox: &Sandbox) -> String {
    let script = format!(
        "const azure = require('{}');
         const key = new azure.StorageSharedKeyCredential('lab', '{AZURE_KEY}');
         const account = new azure.BlobServiceClient('https://lab.blob.core.windows.net', key);
         const url = account.generateAccountSasUrl(undefined, azure.AccountSASPermissions.parse('racwdl'));
         account.createContainer('states').then(() => console.log(url.split('?')[1]));",
        installed("node/node_modules/@azure/storage-blob").display()
    );
    Output::of("node", sandbox.program("node").args(["-e", &script]).spawn().unwrap())
        .success()
        .stdout
        .trim()
        .to_owned()
}
