//! States that OpenTofu encrypted with a key from AWS KMS or a transit engine.

use std::sync::{Arc, Mutex};

use aes_gcm::Aes256Gcm;
use aes_gcm::aead::{Aead, KeyInit};
use base64::prelude::{BASE64_STANDARD, Engine};

use crate::aws_access::{ROLE, role_assumed};
use crate::support::histories::WEB;
use crate::support::http::{Response, Server};
use crate::support::namespace::{isolated, serve};
use crate::support::tools::installed;
use crate::support::*;

/// Two applies with this key provider, each ingested only later as a folder of versions.
fn encrypt_twice(sandbox: &Sandbox, provider: &str, settings: &str, aad: &str) {
    let configuration = format!(
        r#"terraform {{
          encryption {{
            key_provider "{provider}" "main" {{
              {settings}
            }}
            method "aes_gcm" "main" {{
              keys = key_provider.{provider}.main
              {aad}
            }}
            state {{ method = method.aes_gcm.main }}
          }}
        }}
        variable "size" {{ type = number }}
        resource "terraform_data" "web" {{ input = {{ size = var.size, password = "hunter2-${{var.size}}-hunter2" }} }}"#
    );
    sandbox.write("infra/main.tf", configuration);
    sandbox.init("tofu", "infra");
    for size in 1..=2 {
        sandbox.tool(&format!("tofu -chdir=infra apply -auto-approve -var size={size}"));
        let state = sandbox.read("infra/terraform.tfstate");
        assert!(String::from_utf8_lossy(&state).contains("encrypted_data"));
        sandbox.write(&format!("versions/{size}.tfstate"), state);
    }
}

fn assert_is_read(sandbox: &Sandbox) {
    sandbox.ok("ingest versions");
    assert_eq!(sandbox.json("trace terraform_data.web input.size").column("changes", "after"), [1, 2]);
    sandbox.assert_nothing_shows(&["hunter2-1-hunter2".to_owned()]);
    sandbox.run("show terraform_data.web --show-sensitive").success().says("hunter2-2-hunter2");
}

#[test]
#[ignore = "needs OpenTofu, moto and unshare"]
fn opentofu_encrypts_with_kms_and_an_aad() {
    isolated(|| {
        let mut sandbox = Sandbox::new();
        serve(sandbox.program(installed("python/bin/moto_server")).args(["-H", "127.0.0.1", "-p", "5000"]), 5000);
        sandbox.set("AWS_ENDPOINT_URL", "http://127.0.0.1:5000");
        let request = ureq::post("http://127.0.0.1:5000/")
            .config()
            .proxy(None)
            .build()
            .header("x-amz-target", "TrentService.CreateKey");
        let request =
            request.header("authorization", "AWS4-HMAC-SHA256 Credential=a/20260101/eu-west-1/kms/aws4_request");
        let key: Value = request.send("{}").unwrap().body_mut().read_to_string().unwrap().parse().unwrap();
        let settings =
            format!("kms_key_id = {}\nkey_spec = \"AES_256\"\nregion = \"eu-west-1\"", key["KeyMetadata"]["KeyId"]);
        encrypt_twice(&sandbox, "aws_kms", &settings, "aad = [1, 2, 250]");
        sandbox.run("ingest versions").exits(3).says("TFHIST_KMS_REGION");
        sandbox.set("TFHIST_KMS_REGION", "eu-west-1").run("ingest versions").exits(3).says("set TFHIST_AAD");
        assert_is_read(sandbox.set("TFHIST_AAD", "[1, 2, 250]"));
    });
}

#[test]
#[ignore = "needs OpenTofu, Vault and unshare"]
fn opentofu_encrypts_with_vaults_transit_engine() {
    isolated(|| {
        let mut sandbox = Sandbox::new();
        let arguments = [
            "server",
            "-dev-tls",
            "-dev-tls-cert-dir=.",
            "-dev-no-store-token",
            "-dev-root-token-id=dummy-root",
            "-dev-listen-address=127.0.0.1:8200",
        ];
        serve(sandbox.program(installed("bin/vault")).args(arguments), 8200);
        let authority = sandbox.path("vault-ca.pem").display().to_string();
        sandbox.set("VAULT_CACERT", &authority);
        sandbox.set("VAULT_ADDR", "https://127.0.0.1:8200").set("VAULT_TOKEN", "dummy-root");
        while !sandbox
            .program(installed("bin/vault"))
            .args(["kv", "put", "secret/ready", "a=1"])
            .output()
            .unwrap()
            .status
            .success()
        {}
        sandbox.tool("vault secrets enable -path=team/transit transit");
        sandbox.tool("vault write -f team/transit/keys/state");
        sandbox
            .unset("VAULT_ADDR")
            .unset("VAULT_TOKEN")
            .unset("VAULT_CACERT")
            .set("BAO_CACERT", &authority)
            .set("BAO_ADDR", "https://127.0.0.1:8200")
            .set("BAO_TOKEN", "dummy-root");
        encrypt_twice(&sandbox, "openbao", "key_name = \"state\"\ntransit_engine_path = \"/team/transit\"", "");
        sandbox.run("ingest versions").exits(3).says("set TFHIST_OPENBAO_KEY");
        sandbox.set("TFHIST_OPENBAO_KEY", "state").run("ingest versions").exits(3).says("give the key as MOUNT/NAME");
        sandbox
            .set("TFHIST_OPENBAO_KEY", "team/transit/other")
            .run("ingest versions")
            .exits(3)
            .says("check the key's name");
        sandbox.set("TFHIST_OPENBAO_KEY", "team/transit/state").set("BAO_TOKEN", "wrong");
        sandbox.run("ingest versions").exits(3).says("lacks `update` on team/transit/decrypt/state");
        sandbox.set("BAO_TOKEN", "dummy-root").unset("BAO_CACERT");
        sandbox.run("ingest versions").exits(3).says("is not trusted");
        assert_is_read(sandbox.set("BAO_CACERT", &authority));
    });
}

/// Three versions under two data keys. `wrap` gives the key provider's metadata for a key.
fn encrypted_history(wrap: impl Fn(String) -> Value) -> Bucket {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    for (size, key) in [(1, [1u8; 32]), (2, [1; 32]), (3, [2; 32])] {
        state.put(WEB, json!({"id": "i-1", "size": size})).serial = size;
        let sealed = Aes256Gcm::new(&key.into()).encrypt(&[0; 12].into(), &state.bytes()[..]).unwrap();
        let meta = wrap(BASE64_STANDARD.encode(key));
        let envelope = json!({
            "meta": {"main": BASE64_STANDARD.encode(meta.to_string())},
            "encrypted_data": BASE64_STANDARD.encode([&[0; 12], &sealed[..]].concat()),
            "encryption_version": "v0",
        });
        bucket.put(KEY, envelope.to_string());
    }
    bucket
}

#[test]
fn kms_is_asked_once_for_each_data_key_and_again_after_a_denial() {
    let bucket = encrypted_history(|key| json!({"ciphertext_blob": key, "encryption_context": {"team": "sre"}}));
    let requests = Arc::new(Mutex::new(0));
    let counter = requests.clone();
    let kms = Server::start(move |request| {
        *counter.lock().unwrap() += 1;
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        match request.is_signed_with("allowed")
            && request.is_signed_with("kms")
            && body["EncryptionContext"]["team"] == "sre"
        {
            true => Response::json(json!({"Plaintext": body["CiphertextBlob"]})),
            false => Response::new(400, r#"{"__type": "AccessDeniedException"}"#),
        }
    });
    let mut sandbox = Sandbox::new();
    sandbox.set("AWS_ENDPOINT_URL_KMS", &kms.url()).ingest(&bucket).exits(3).says("it needs kms:Decrypt on the key");
    assert_eq!(sandbox.json("log").column("versions", "status"), ["encrypted"; 3]);
    sandbox.write(".aws/config", "[profile keys]\naws_access_key_id = allowed\naws_secret_access_key = b\n");
    sandbox.write("tfhist.toml", "[[source]]\nurl = 'bucket'\nkms_profile = 'keys'");
    sandbox.ok("ingest");
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), [1, 2, 3]);
    assert_eq!(*requests.lock().unwrap(), 4);
}

#[test]
fn kms_is_asked_without_the_role_when_it_denies_the_role() {
    let denials = Arc::new(Mutex::new(0));
    let counter = denials.clone();
    let aws = Server::start(move |request| {
        let Ok(body) = serde_json::from_slice::<Value>(&request.body) else { return role_assumed() };
        if request.is_signed_with("of-role") {
            *counter.lock().unwrap() += 1;
            return Response::new(400, r#"{"__type": "AccessDeniedException"}"#);
        }
        Response::json(json!({"Plaintext": body["CiphertextBlob"]}))
    });
    let mut sandbox = Sandbox::new();
    encrypted_history(|key| json!({"ciphertext_blob": key})).export(&sandbox.path("bucket"));
    sandbox.set("AWS_ENDPOINT_URL", &aws.url()).ok(&format!("ingest bucket --role-arn {ROLE}"));
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), [1, 2, 3]);
    assert_eq!(*denials.lock().unwrap(), 2);
}

#[test]
fn the_transit_server_gets_the_namespace_and_a_ca_bundle_that_cannot_be_used_is_named() {
    let bucket = encrypted_history(|key| json!({"ciphertext": BASE64_STANDARD.encode(format!("vault:v1:{key}"))}));
    let transit = Server::start(|request| {
        if request.header("x-vault-namespace") != Some("team") {
            return Response::new(404, "{}");
        }
        let body: Value = serde_json::from_slice(&request.body).unwrap();
        Response::json(json!({"data": {"plaintext": body.text("ciphertext").strip_prefix("vault:v1:")}}))
    });
    let mut sandbox = Sandbox::new();
    sandbox.set("BAO_ADDR", &transit.url()).set("BAO_TOKEN", "dummy").set("TFHIST_OPENBAO_KEY", "state");
    sandbox.write("empty.pem", "no certificate");
    sandbox.set("BAO_CACERT", "empty.pem").ingest(&bucket).exits(3).says("empty.pem").says("holds no certificate");
    sandbox.unset("BAO_CACERT").run("ingest").exits(3).says("check BAO_NAMESPACE");
    sandbox.set("BAO_NAMESPACE", "team").ok("ingest");
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), [1, 2, 3]);
}
