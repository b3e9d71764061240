//! Real Terraform with its locks in DynamoDB, so that only its calls show where a run begins and ends.
//!
//! The provider and the locks go to moto, through a proxy that writes a CloudTrail record of each call that changes a
//! log group.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use chrono::{SubsecRound, Utc};

use crate::support::bucket::timestamp;
use crate::support::cloudtrail::CloudTrail;
use crate::support::http::{Request, Response, Server};
use crate::support::namespace::isolated;
use crate::support::tools::Minio;
use crate::support::*;

const ACCOUNT: &str = "123456789012";
/// Terraform saves in the middle of a run when a resource is done and this long has passed since it last did.
const BETWEEN_SAVES: Duration = Duration::from_secs(21);

const CONFIGURATION: &str = r#"
    variable "caller" {}
    variable "days" {}
    provider "aws" {
      access_key                  = var.caller
      secret_key                  = "unused"
      skip_credentials_validation = true
      skip_metadata_api_check     = true
      skip_requesting_account_id  = true
    }
    resource "aws_cloudwatch_log_group" "app" {
      count             = 4
      name              = "/app/${count.index}"
      retention_in_days = var.days
    }
"#;

#[derive(Default)]
struct Seen {
    records: Vec<Value>,
    locks_taken: usize,
}

/// The creation of each log group takes one save longer than that of the one before it.
fn forward(request: &Request, seen: &Mutex<Seen>) -> Response {
    let [target, authorization] = ["x-amz-target", "authorization"].map(|name| request.header(name).unwrap());
    let name = target.rsplit('.').next().unwrap();
    let parameters: Value = serde_json::from_slice(&request.body).unwrap();
    if name == "PutItem" && parameters["Item"].get("Info").is_some() {
        seen.lock().unwrap().locks_taken += 1;
    }
    if matches!(name, "CreateLogGroup" | "PutRetentionPolicy") {
        let caller = authorization.split(['=', '/']).nth(1).unwrap();
        seen.lock().unwrap().records.push(json!({
            "eventID": format!("{caller}-{name}-{}", parameters["logGroupName"]),
            "eventTime": timestamp(Utc::now().trunc_subsecs(0)),
            "eventSource": "logs.amazonaws.com", "eventName": name, "awsRegion": "us-east-1", "recipientAccountId": ACCOUNT,
            "userIdentity": {"arn": format!("arn:aws:sts::{ACCOUNT}:assumed-role/deploy/{caller}"), "accessKeyId": caller},
            "userAgent": request.header("user-agent"), "requestParameters": parameters,
        }));
    }
    if name == "CreateLogGroup" {
        let number: u32 = parameters.text("logGroupName").trim_start_matches("/app/").parse().unwrap();
        thread::sleep(BETWEEN_SAVES * number);
    }
    moto::forward(target, authorization, &request.body)
}

#[test]
#[ignore = "needs Terraform, its AWS provider, MinIO, moto and unshare"]
fn an_apply_that_saves_several_times_has_one_writer_and_no_finding() {
    isolated(|| {
        let minio = Minio::start();
        minio.create_versioned_bucket("states");
        let mut sandbox = minio.sandbox();
        moto::start(&sandbox);
        let seen = Arc::new(Mutex::new(Seen::default()));
        let shared = seen.clone();
        let proxy = Server::start(move |request| forward(request, &shared));
        sandbox.set("AWS_ENDPOINT_URL_DYNAMODB", &proxy.url()).set("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS", &proxy.url());

        sandbox.write("infra/backend.tf", minio.backend_with_dynamodb("states", KEY));
        sandbox.write("infra/main.tf", CONFIGURATION);
        sandbox.init("terraform", "infra");
        sandbox.tool("terraform -chdir=infra apply -auto-approve -var caller=alice -var days=7");
        sandbox.tool("terraform -chdir=infra apply -auto-approve -var caller=bob -var days=30");
        assert!(seen.lock().unwrap().locks_taken >= 2);

        let trail = CloudTrail::serve(ACCOUNT, seen.lock().unwrap().records.clone());
        trail.connect(&mut sandbox);
        let found = sandbox.json("investigate infra --all");
        assert_eq!(found["findings"], json!([]));
        assert_eq!([&found["coverage"]["runs"], &found["coverage"]["versions_without_actor"]], [2, 0]);
        let log = sandbox.json("log --all");
        let actors = log.column("versions", "actor");
        assert!(actors.len() >= 4 && actors[0] == "bob" && actors[1..].iter().all(|actor| actor == "alice"), "{log:#}");
        assert!(log.column("versions", "actor_basis").iter().all(|basis| basis == "calls"));
    });
}
