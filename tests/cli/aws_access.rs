//! How AWS is reached: roles, `aws login` and private certificate authorities. STS is a stand-in.

use sha2::{Digest, Sha256};

use crate::backends::four_applies;
use crate::support::namespace::{isolated, serve};
use crate::support::object_store::Response;
use crate::support::sandbox::{ACCESS_KEY, SECRET_KEY};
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
}

#[test]
#[ignore = "needs MinIO, OpenSSL and unshare"]
fn a_private_authority_is_trusted_through_the_variable_or_the_backend() {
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
        sandbox.set("AWS_CA_BUNDLE", "ca.crt").run("ingest s3://absent").says(heard);
    });
}
