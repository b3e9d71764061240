//! How AWS is reached: roles, `aws login` and private certificate authorities. STS is a stand-in.

use std::io::{Read, Write};
use std::process::Stdio;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::backends::four_applies;
use crate::support::cloudtrail::CloudTrail;
use crate::support::namespace::{isolated, serve};
use crate::support::object_store::Response;
use crate::support::sandbox::{ACCESS_KEY, Output, SECRET_KEY};
use crate::support::tools::installed;
use crate::support::*;

pub const ROLE: &str = "arn:aws:iam::123456789012:role/audit";

fn pointer(config: Value) -> String {
    json!({"version": 3, "backend": {"type": "s3", "config": config}}).to_string()
}

/// STS's answer, with the access key `of-role`.
pub fn role_assumed() -> Response {
    let keys = "<AccessKeyId>of-role</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>\
                    <Expiration>2099-01-01T00:00:00Z</Expiration>";
    Response::new(
        200,
        format!(
            "<AssumeRoleResponse><AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult></AssumeRoleResponse>"
        ),
    )
}

fn with_sts(answer: impl Fn() -> Response + Send + Sync + 'static) -> ObjectStore {
    let server = ObjectStore::s3(&four_applies().0);
    server.inject(move |request, usual| if request.method == "POST" { answer() } else { usual });
    server
}

fn without_keys(server: &ObjectStore) -> Sandbox {
    let mut sandbox = server.sandbox();
    sandbox.unset("AWS_ACCESS_KEY_ID").unset("AWS_SECRET_ACCESS_KEY");
    sandbox
}

#[test]
fn a_backends_role_is_assumed_with_its_session_name_source_identity_and_tags() {
    let server = with_sts(role_assumed);
    let sandbox = server.sandbox();
    let role = json!({
        "role_arn": ROLE, "session_name": "night", "source_identity": "ana", "tags": {"team": "sre"}, "transitive_tag_keys": ["team"],
    });
    sandbox
        .write(".terraform/terraform.tfstate", pointer(json!({"bucket": "states", "key": KEY, "assume_role": role})));
    let config = format!(
        "[[source]]\nurl = 's3://states'\nrole_arn = '{ROLE}'\nsession_name = 'night'\nsource_identity = 'ana'\n\
         session_tags = {{ team = 'sre' }}\ntransitive_tag_keys = ['team']"
    );
    sandbox.write("other.toml", config);
    for line in ["ingest .", "export 1", "ingest --config other.toml"] {
        sandbox.ok(line);
        let requests = server.take_requests();
        let names = [
            "RoleSessionName",
            "SourceIdentity",
            "Tags.member.1.Key",
            "Tags.member.1.Value",
            "TransitiveTagKeys.member.1",
        ];
        assert_eq!(
            names.map(|name| requests[0].parameter(name).unwrap()),
            ["night", "ana", "team", "sre", "team"],
            "{line}"
        );
        assert!(requests[1..].iter().all(|request| request.is_signed_with("of-role")), "{line}");
    }
}

#[test]
fn a_refusal_by_sts_is_a_sentence_with_the_right_hint() {
    let cases = [
        ("AccessDenied", "not authorized to perform: sts:AssumeRole", "the role's trust policy must accept it"),
        ("AccessDenied", "not authorized to perform: sts:TagSession", "must allow sts:TagSession"),
        (
            "AccessDenied",
            "sts:AssumeRole with an explicit deny in a service control policy",
            "allowing it will not help",
        ),
        ("ExpiredToken", "", "credentials have expired"),
        ("InvalidClientTokenId", "", "STS rejected the caller's credentials"),
    ];
    for (code, message, words) in cases {
        let error =
            format!("<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>");
        let server = with_sts(move || Response::new(403, error.clone()));
        let sandbox = server.sandbox();
        let profiles = format!(
            "[profile audit]\nrole_arn = {ROLE}\nsource_profile = me\n[profile me]\naws_access_key_id = a\naws_secret_access_key = b\n"
        );
        sandbox.write(".aws/config", profiles);
        for flags in [format!("--role-arn {ROLE}"), "--profile audit".into()] {
            let output =
                sandbox.run(&format!("ingest s3://states {flags}")).exits(2).says("cannot assume the").says(words);
            assert!(!output.stderr.contains('{'), "{output}");
        }
    }
}

#[test]
fn a_profile_of_aws_login_works_and_says_when_to_log_in_again() {
    let server = ObjectStore::s3(&four_applies().0);
    let (sandbox, session) = (without_keys(&server), "arn:aws:iam::123456789012:user/ana");
    sandbox.write(".aws/config", format!("[default]\nlogin_session = {session}\n[profile sso]\nsso_start_url = https://example.com\nsso_region = us-east-1\nsso_account_id = 1\nsso_role_name = r\n"));
    sandbox.run("ingest s3://states").exits(2).says("run `aws login` again");
    sandbox.run("ingest s3://states --profile sso").exits(2).says("run `aws sso login` again");
    let keys = json!({
        "accessKeyId": "of-login", "secretAccessKey": "s", "sessionToken": "t", "accountId": "123456789012", "expiresAt": "2099-01-01T00:00:00Z",
    });
    let cached =
        json!({"accessToken": keys, "tokenType": "aws_sigv4", "refreshToken": "r", "clientId": "c", "dpopKey": "k"});
    sandbox.write(&format!(".aws/login/cache/{}.json", hex::encode(Sha256::digest(session))), cached.to_string());
    sandbox.ok("ingest s3://states");
    assert!(server.take_requests().iter().all(|request| request.is_signed_with("of-login")));
}

#[test]
fn a_ca_bundle_that_cannot_be_used_is_named() {
    let mut sandbox = ObjectStore::s3(&Bucket::new()).sandbox();
    sandbox.write("empty.pem", "no certificate");
    sandbox.write("damaged.pem", "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n");
    for (file, words) in
        [("missing.pem", "No such file"), ("empty.pem", "holds no certificate"), ("damaged.pem", "number 1 is damaged")]
    {
        sandbox.set("AWS_CA_BUNDLE", file).run("ingest s3://states").exits(2).says(file).says(words);
    }
    sandbox.write(".aws/config", "[default]\nca_bundle = ~/empty.pem\n");
    sandbox.run("ingest s3://states").exits(2).says("damaged.pem");
    sandbox.unset("AWS_CA_BUNDLE").run("ingest s3://states").exits(2).says("holds no certificate");
}

#[test]
#[ignore = "needs MinIO, OpenSSL and unshare"]
fn a_private_authority_is_trusted_through_the_variable_the_backend_or_the_profile() {
    isolated(|| {
        let mut sandbox = Sandbox::new();
        sandbox.make_certificate("IP:127.0.0.1");
        sandbox.write("data/states/.keep", "");
        sandbox
            .set("MINIO_ROOT_USER", ACCESS_KEY)
            .set("MINIO_ROOT_PASSWORD", SECRET_KEY)
            .set("AWS_ENDPOINT_URL", "https://127.0.0.1:9000");
        serve(
            sandbox.program(installed("bin/minio")).args([
                "server",
                "--address",
                "127.0.0.1:9000",
                "--certs-dir",
                ".",
                "data",
            ]),
            9000,
        );
        sandbox.run("ingest s3://absent").exits(2).says("set AWS_CA_BUNDLE");
        // Only a client that has got through TLS hears that.
        let heard = "the bucket does not exist";
        sandbox.write(
            "infra/.terraform/terraform.tfstate",
            pointer(json!({"bucket": "absent", "key": KEY, "custom_ca_bundle": "../ca.crt"})),
        );
        sandbox.run("ingest infra").says(heard);
        sandbox.write(".aws/config", format!("[profile own]\nca_bundle = {}\n", sandbox.path("ca.crt").display()));
        sandbox.set("AWS_PROFILE", "own").run("ingest s3://absent").says(heard);
        sandbox.unset("AWS_PROFILE").set("AWS_CA_BUNDLE", "ca.crt").run("ingest s3://absent").says(heard);
    });
}

/// A profile `human` whose program prompts, waits for a line, and notes each run in the file `runs`.
fn with_prompting_profile(server: &ObjectStore) -> Sandbox {
    let sandbox = without_keys(server);
    let keys = json!({"Version": 1, "AccessKeyId": "of-process", "SecretAccessKey": "s", "Expiration": "2099-01-01T00:00:00Z"});
    sandbox.write(
        "ask.sh",
        format!("echo run >> runs\necho 'MFA code:' >&2\nread code\n[ \"$code\" = 123456 ] && echo '{keys}'\n"),
    );
    let profiles = format!(
        "[profile human]\ncredential_process = /bin/sh ask.sh planted-argument\n\
         [profile audit]\nrole_arn = {ROLE}\nsource_profile = human\n"
    );
    sandbox.write(".aws/config", profiles);
    sandbox
}

#[test]
fn a_prompt_for_credentials_is_seen_and_can_be_answered_after_every_timeout() {
    let server = ObjectStore::s3(&four_applies().0);
    let mut sandbox = with_prompting_profile(&server);
    sandbox.set("AWS_PROFILE", "human");
    let mut child = sandbox.command("ingest s3://states --timeout 1").stdin(Stdio::piped()).spawn().unwrap();
    let mut prompt = [0; 9];
    child.stderr.as_mut().unwrap().read_exact(&mut prompt).unwrap();
    assert_eq!(&prompt, b"MFA code:");
    // Longer than the SDK waits for credentials, and than a listing may take.
    std::thread::sleep(Duration::from_secs(7));
    child.stdin.take().unwrap().write_all(b"123456\n").unwrap();
    Output::of("ingest", child).success();
    assert!(server.take_requests().iter().all(|request| request.is_signed_with("of-process")));
    assert_eq!(sandbox.read("runs"), b"run\n");
}

#[test]
fn one_prompt_serves_every_source_role_and_service() {
    let server = with_sts(role_assumed);
    let mut bucket = Bucket::new();
    bucket.now = chrono::Utc::now() - chrono::TimeDelta::days(1);
    for key in ["a.tfstate", "b.tfstate", "c.tfstate"] {
        bucket.apply(key, "ana", State::new().put("aws_vpc.main", json!({"id": key})));
    }
    server.update(&bucket);
    let trail = CloudTrail::serve("123456789012", Vec::new());
    let mut sandbox = with_prompting_profile(&server);
    let config = format!(
        "[[source]]\nurl = 's3://states/a.tfstate'\nprofile = 'human'\n\
         [[source]]\nurl = 's3://states/b.tfstate'\nprofile = 'audit'\n\
         [[source]]\nurl = 's3://states/c.tfstate'\nprofile = 'human'\nrole_arn = '{ROLE}'\n\
         [[evidence]]\nurl = 'cloudtrail:'\nprofile = 'human'\nendpoint = '{}'\n",
        trail.url()
    );
    sandbox.write("tfhist.toml", config);
    sandbox.set("AWS_ENDPOINT_URL_STS", &server.endpoint());
    sandbox.pipe("123456\n", "investigate").success().says("of 3 states");
    let requests = server.take_requests();
    let mut of_roles = requests.iter().filter(|request| ["b.tfstate", "c.tfstate"].contains(&&*request.key));
    assert!(of_roles.all(|request| request.is_signed_with("of-role")) && !trail.take_lookups().is_empty());
    assert_eq!(sandbox.read("runs"), b"run\n");

    let declined =
        sandbox.pipe("wrong\n", "investigate").exits(2).says("credential_process of the profile human failed");
    assert!(!declined.stderr.contains("planted-argument"), "{declined}");
    assert_eq!(sandbox.read("runs"), b"run\nrun\n");
}

#[test]
fn keys_in_the_environment_spare_the_prompt_unless_the_profile_is_asked_for() {
    let server = ObjectStore::s3(&four_applies().0);
    let mut sandbox = with_prompting_profile(&server);
    sandbox.set("AWS_PROFILE", "human").set("AWS_ACCESS_KEY_ID", ACCESS_KEY).set("AWS_SECRET_ACCESS_KEY", SECRET_KEY);
    sandbox.ok("ingest s3://states");
    assert!(!sandbox.path("runs").exists());
    sandbox.pipe("123456\n", "ingest s3://states --profile human").success().says("MFA code:");
}

#[test]
fn an_endpoint_outranks_fips_and_dual_stack() {
    let server = with_sts(role_assumed);
    let mut sandbox = server.sandbox();
    let config = json!({"bucket": "states", "key": KEY, "use_fips_endpoint": true, "assume_role": {"role_arn": ROLE}});
    sandbox.write(".terraform/terraform.tfstate", pointer(config));
    sandbox.set("AWS_USE_DUALSTACK_ENDPOINT", "true");
    assert_eq!(sandbox.json("ingest .").column("states", "versions"), [4]);
}
