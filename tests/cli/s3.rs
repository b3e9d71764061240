//! Ingest from S3, through the real SDK.

use crate::support::histories::{WEB, grow, growing};
use crate::support::object_store::{Response, error};
use crate::support::sandbox::{ACCESS_KEY, SECRET_KEY};
use crate::support::*;

fn estate() -> Bucket {
    let mut bucket = Bucket::new();
    for key in ["app/main.tfstate", "app/main.tfstate.old", "app/network", "apparel/gone.tfstate"] {
        grow(&mut bucket, key, 2);
    }
    grow(&mut bucket, "env:/staging/app/main.tfstate", 1);
    bucket.delete("apparel/gone.tfstate");
    bucket.put("app/notes.txt", "not a state");
    bucket.put("app/", "");
    bucket
}

fn states_after(server: &ObjectStore, arguments: &str) -> Vec<Value> {
    server.sandbox().json(&format!("ingest {arguments}")).column("states", "state")
}

#[test]
fn a_long_history_under_an_awkward_key_arrives_whole_and_in_order() {
    let key = "équipe a+b/état 100%.tfstate";
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    let mut write = |size| {
        // Many versions to a second, so that only the listing gives their order.
        bucket.wait(if size % 50 == 0 { 0 } else { -10 });
        bucket.write(key, state.put(WEB, json!({"id": "i-1", "size": size})))
    };
    let ids: Vec<String> = (0..1050).map(&mut write).collect();
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    assert_eq!(sandbox.json(&format!("ingest 's3://states/{key}'")).column("states", "state"), [key]);

    assert_eq!(server.take_requests().iter().filter(|request| request.is_listing()).count(), 2);
    let trace = sandbox.json("trace aws_instance.web size");
    assert_eq!(trace.column("changes", "version_id"), ids);
    assert_eq!(trace.column("changes", "after"), Vec::from_iter(0..1050));
}

#[test]
fn a_source_is_a_key_a_prefix_or_a_bucket() {
    let server = ObjectStore::s3(&estate());
    assert_eq!(states_after(&server, "s3://states/app/main.tfstate"), ["app/main.tfstate"]);
    assert_eq!(states_after(&server, "s3://states/app"), ["app/main.tfstate", "app/main.tfstate.old", "app/network"]);
    assert_eq!(
        states_after(&server, "s3://states"),
        [
            "app/main.tfstate",
            "app/main.tfstate.old",
            "app/network",
            "apparel/gone.tfstate",
            "env:/staging/app/main.tfstate"
        ]
    );
    server.sandbox().run("ingest s3://states/nothing").exits(2).says("found no state");
    server.sandbox().run("ingest s3://absent").exits(2).says("bucket does not exist");
}

#[test]
fn filters_choose_keys() {
    let server = ObjectStore::s3(&estate());
    assert_eq!(
        states_after(&server, "s3://states --include 'app/*' --exclude '*.old'"),
        ["app/main.tfstate", "app/network"]
    );
}

#[test]
fn the_size_of_a_page_changes_no_answer() {
    let server = ObjectStore::s3(&estate());
    let whole = server.sandbox();
    whole.ok("ingest s3://states");
    server.contents().page_size = 1;
    let paged = server.sandbox();
    paged.ok("ingest s3://states");
    paged.assert_answers(&whole.answers());
}

#[test]
fn a_second_run_downloads_only_what_is_new() {
    let mut bucket = estate();
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    server.take_requests();

    assert_eq!(sandbox.json("ingest s3://states").column("states", "new_versions"), [0; 5]);
    assert_eq!(server.take_downloads(), [""; 0]);

    let new = bucket.put("app/network", State::new().bytes());
    server.update(&bucket);
    assert_eq!(sandbox.json("ingest").entry("states", "state", "app/network")["new_versions"], 1);
    assert_eq!(server.take_downloads(), [new]);
}

#[test]
fn a_write_and_a_deletion_in_one_second_keep_their_order() {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    for _ in 0..2 {
        bucket.write(KEY, state.put(WEB, json!({"id": "i-1"})));
        bucket.wait(-10);
        bucket.delete(KEY);
        bucket.wait(-10);
    }
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    assert_eq!(sandbox.statuses(), ["ok", "deleted", "ok", "deleted"]);
}

#[test]
fn locks_far_from_any_write_are_not_downloaded() {
    let (mut bucket, _) = growing(2);
    for _ in 0..300 {
        bucket.lock(KEY, "drift@cron", "OperationTypePlan");
        bucket.unlock(KEY);
    }
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    assert_eq!(server.take_downloads().len(), 4);
    assert_eq!(sandbox.json("log").column("versions", "actor"), ["runner@ci"; 2]);
}

#[test]
fn a_working_directory_leads_to_its_backend_and_workspaces() {
    let server = ObjectStore::s3(&estate());
    let config = json!({
        "bucket": "states", "key": "app/main.tfstate", "region": "eu-west-1", "workspace_key_prefix": null,
        "endpoints": {"s3": server.endpoint()}, "access_key": "backend-key", "secret_key": "backend-signing-key",
    });
    let sandbox = Sandbox::new();
    let pointer = json!({"version": 3, "backend": {"type": "s3", "config": config}});
    sandbox.write("infra/.terraform/terraform.tfstate", pointer.to_string());
    assert_eq!(
        sandbox.json("ingest infra").column("states", "state"),
        ["app/main.tfstate", "env:/staging/app/main.tfstate"]
    );
    assert!(server.take_requests().iter().all(|request| request.is_signed_with("backend-key")));
    sandbox.assert_database_hides(&["backend-signing-key"]);
}

#[test]
fn flags_name_the_endpoint_region_profile_and_payer() {
    let server = ObjectStore::s3(&growing(1).0);
    let sandbox = Sandbox::new();
    sandbox.write(
        ".aws/credentials",
        "[audit]\naws_access_key_id = audit-key\naws_secret_access_key = audit-signing-key\n",
    );
    let flags = format!("--endpoint {} --region eu-north-1 --profile audit --requester-pays", server.endpoint());
    for line in [&format!("ingest s3://states {flags}"), "ingest"] {
        sandbox.ok(line);
        let requests = server.take_requests();
        assert!(!requests.is_empty());
        for request in requests {
            assert!(request.is_signed_with("audit-key") && request.is_signed_with("eu-north-1"), "{request:?}");
            assert_eq!(request.header("x-amz-request-payer"), Some("requester"));
        }
    }
    sandbox.assert_database_hides(&["audit-signing-key", SECRET_KEY]);
}

#[test]
fn a_role_is_assumed_once() {
    let server = ObjectStore::s3(&growing(3).0);
    server.inject(|request, answer| match request.parameter("Action") {
        Some("AssumeRole") => Response::new(
            200,
            "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>role-key</AccessKeyId>\
             <SecretAccessKey>role-signing-key</SecretAccessKey><SessionToken>role-session</SessionToken>\
             <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>",
        ),
        _ => answer,
    });
    server.sandbox().ok("ingest s3://states --role-arn arn:aws:iam::111122223333:role/audit --external-id ticket-7");
    let requests = server.take_requests();
    assert!(requests[0].is_signed_with(ACCESS_KEY));
    assert_eq!(requests[0].parameter("ExternalId"), Some("ticket-7"));
    assert!(requests[1..].iter().all(|request| request.is_signed_with("role-key")));
}

#[test]
fn a_role_that_cannot_be_assumed_is_named_as_the_cause() {
    let server = ObjectStore::s3(&growing(1).0);
    let refusal = "<ErrorResponse><Error><Code>AccessDenied</Code>\
                   <Message>not authorized to perform: sts:AssumeRole</Message></Error></ErrorResponse>";
    server.inject(move |_, _| Response::new(403, refusal));
    let ingest = server.sandbox().run("ingest s3://states --role-arn arn:aws:iam::111122223333:role/audit");
    ingest.exits(2).says("sts:AssumeRole");
}

#[test]
fn an_sso_profile_works_until_its_login_expires() {
    let server = ObjectStore::s3(&growing(1).0);
    server.inject(|request, answer| match request.header("x-amz-sso_bearer_token") {
        Some("sso-login") => {
            let credentials = json!({
                "accessKeyId": "sso-key", "secretAccessKey": "x", "sessionToken": "y", "expiration": 32e12 as u64,
            });
            Response::new(200, json!({"roleCredentials": credentials}).to_string())
        }
        _ => answer,
    });
    let mut sandbox = server.sandbox();
    sandbox.set("AWS_ENDPOINT_URL_SSO", &server.endpoint()).set("AWS_ENDPOINT_URL_SSO_OIDC", &server.endpoint());
    sandbox.write(
        ".aws/config",
        "[profile audit]\nsso_session = work\nsso_account_id = 111122223333\nsso_role_name = Audit\n\
         [sso-session work]\nsso_start_url = https://sso.example/start\nsso_region = us-east-1\n",
    );
    // The AWS CLI names its cache by the SHA-1 of the session's name.
    let log_in = |until: &str| {
        let token = json!({"accessToken": "sso-login", "expiresAt": until});
        sandbox.write(".aws/sso/cache/e274eeff768c6396088ec6eb091f4bf4d47ab1e0.json", token.to_string());
    };
    log_in("2999-01-01T00:00:00Z");
    sandbox.ok("ingest s3://states --profile audit");
    assert!(server.take_requests()[1..].iter().all(|request| request.is_signed_with("sso-key")));
    log_in("2001-01-01T00:00:00Z");
    sandbox.run("ingest").exits(2).says("aws sso login");
}

#[test]
fn a_bucket_in_another_region_is_found() {
    for names_it_at_once in [true, false] {
        let server = ObjectStore::s3(&growing(2).0);
        server.inject(move |request, answer| match request.method.as_str() {
            _ if request.is_signed_with("ap-south-1") => answer,
            "HEAD" => Response::new(301, "").with_header("x-amz-bucket-region", "ap-south-1"),
            _ if names_it_at_once => {
                error(301, "PermanentRedirect", "").with_header("x-amz-bucket-region", "ap-south-1")
            }
            _ => error(400, "AuthorizationHeaderMalformed", "the region 'us-east-1' is wrong"),
        });
        assert_eq!(server.sandbox().json("ingest s3://states").column("states", "versions"), [2]);
    }
}

#[test]
fn the_same_key_in_two_buckets_is_two_states() {
    let server = ObjectStore::s3(&growing(1).0);
    server.contents().buckets.insert("other".into(), growing(2).0);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states s3://other");
    sandbox.run(&format!("show --state {KEY}")).exits(2).says("s3://other/").says("s3://states/");
    assert_eq!(sandbox.json(&format!("log --state s3://other/{KEY}")).list("versions").len(), 2);
}

#[test]
fn nothing_is_ever_written_to_the_bucket() {
    let server = ObjectStore::s3(&growing(2).0);
    let sandbox = server.sandbox();
    for line in ["ingest s3://states", "export latest", "verify --source"] {
        sandbox.ok(line);
        let requests = server.take_requests();
        assert!(!requests.is_empty() && requests.iter().all(|request| request.method == "GET"), "{line}: {requests:?}");
    }
}

#[test]
fn evidence_comes_from_a_prefix_once() {
    let recording = Recording::named("flapping-order");
    let (local, mut logs) = (recording.with_evidence(), Bucket::new());
    for file in std::fs::read_dir(local.path("evidence")).unwrap().map(Result::unwrap) {
        logs.put(&format!("ci/{}", file.file_name().display()), std::fs::read(file.path()).unwrap());
    }
    let server = ObjectStore::s3(&recording.bucket);
    server.contents().buckets.insert("logs".into(), logs);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    sandbox.ok("evidence add s3://logs/ci");
    server.take_requests();
    sandbox.ok("evidence add s3://logs/ci");
    assert_eq!(server.take_downloads(), [""; 0]);
    sandbox.assert_answers(&local.answers());
}
