//! What is particular to Cloud Storage: credentials, customer keys, workspaces and refusals. All on stand-ins.

use std::sync::{Arc, Mutex};

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use crate::backends::four_applies;
use crate::support::histories::WEB;
use crate::support::http::{Request, Response, Server};
use crate::support::object_store::{Service, gcs_error};
use crate::support::*;

const READ_ONLY: &str = "https://www.googleapis.com/auth/devstorage.read_only";

/// It accepts only this bearer token. The sandbox has no credentials.
fn guarded(token: &'static str) -> (ObjectStore, Sandbox) {
    let server = ObjectStore::serve(Service::Gcs, &four_applies().0);
    server.inject(move |request, answer| match request.header("authorization") == Some(&format!("Bearer {token}")) {
        true => answer,
        false => gcs_error(401, "authError"),
    });
    (server, Sandbox::new())
}

/// Answers each path with a token that is named after it.
fn token_server() -> (Server, Arc<Mutex<Vec<Request>>>) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let log = requests.clone();
    let server = Server::start(move |request| {
        log.lock().unwrap().push(request.clone());
        let token = format!("of-{}", request.bucket);
        match &*request.bucket {
            "refuses" => Response::new(400, r#"{"error": "invalid_grant", "error_description": "quotes-a-secret"}"#),
            "iam" => Response::json(json!({"accessToken": token, "expireTime": "2100-01-01T00:00:00Z"})),
            _ => Response::json(json!({
                "access_token": token, "expires_in": 3600, "token_type": "Bearer",
                "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
            })),
        }
    });
    (server, requests)
}

fn user(server: &Server, path: &str) -> Value {
    let token_uri = format!("{}/{path}", server.url());
    json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r", "token_uri": token_uri})
}

#[test]
fn a_service_accounts_key_signs_a_read_only_token() {
    let (server, mut sandbox) = (ObjectStore::serve(Service::Gcs, &four_applies().0), Sandbox::new());
    let key = RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
    let der = BASE64_STANDARD.encode(key.as_der().unwrap().as_ref());
    let file = json!({
        "type": "service_account",
        "client_email": "audit@example.iam.gserviceaccount.com",
        "private_key": format!("-----BEGIN PRIVATE KEY-----\n{der}\n-----END PRIVATE KEY-----\n"),
        "private_key_id": "1",
        "project_id": "example",
    });
    sandbox.write("key.json", format!("\u{feff}{file:#}\r\n"));
    for setting in [file.to_string(), "key.json".into()] {
        sandbox.set("GOOGLE_CREDENTIALS", &setting).ok(&server.ingest());
    }
    let requests = server.take_requests();
    let token = requests[0].header("authorization").unwrap().strip_prefix("Bearer ").unwrap();
    let (message, signature) = token.rsplit_once('.').unwrap();
    let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref());
    public.verify(message.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).unwrap()).unwrap();
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(message.split_once('.').unwrap().1).unwrap()).unwrap();
    assert_eq!((&claims["iss"], claims.text("scope")), (&file["client_email"], READ_ONLY));
    sandbox.assert_nothing_shows(&[der[100..160].to_owned(), signature.into()]);
}

#[test]
fn credentials_are_found_in_the_backends_order() {
    let (tokens, _) = token_server();
    let mut sandbox = Sandbox::new();
    let accepts = |sandbox: &Sandbox, token| sandbox.ok(&guarded(token).0.ingest());
    accepts(sandbox.set("GCE_METADATA_HOST", tokens.url().trim_start_matches("http://")), "of-computeMetadata");
    sandbox.write(".config/gcloud/application_default_credentials.json", user(&tokens, "gcloud").to_string());
    accepts(&sandbox, "of-gcloud");
    sandbox.write("default.json", user(&tokens, "default").to_string());
    accepts(sandbox.set("GOOGLE_APPLICATION_CREDENTIALS", "default.json"), "of-default");
    accepts(sandbox.set("GOOGLE_CREDENTIALS", &user(&tokens, "provider").to_string()), "of-provider");
    accepts(sandbox.set("GOOGLE_BACKEND_CREDENTIALS", &user(&tokens, "backend").to_string()), "of-backend");
    accepts(sandbox.set("GOOGLE_OAUTH_ACCESS_TOKEN", "given"), "given");
}

#[test]
fn a_workforce_user_refreshes_with_the_clients_secret_in_a_header() {
    let ((server, mut sandbox), (tokens, requests)) = (guarded("of-sts"), token_server());
    let file = json!({
        "type": "external_account_authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r",
        "token_url": format!("{}/sts", tokens.url()),
    });
    sandbox.set("GOOGLE_CREDENTIALS", &file.to_string()).ok(&server.ingest());
    let request = &requests.lock().unwrap()[0];
    assert_eq!((request.header("authorization"), request.parameter("refresh_token")), (Some("Basic Yzpz"), Some("r")));
}

#[test]
fn a_federated_identity_is_exchanged_and_then_acts_as_a_service_account() {
    let ((server, mut sandbox), (tokens, requests)) = (guarded("of-iam"), token_server());
    let url = tokens.url();
    let file = json!({
        "type": "external_account",
        "audience": "//iam.googleapis.com/pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": format!("{url}/sts"),
        "service_account_impersonation_url": format!("{url}/iam"),
        "credential_source": {
            "url": format!("{url}/ci"),
            "headers": {"Authorization": "Bearer job"},
            "format": {"type": "json", "subject_token_field_name": "access_token"},
        },
    });
    sandbox.set("GOOGLE_CREDENTIALS", &file.to_string()).ok(&server.ingest());
    let [ci, sts, iam] = &requests.lock().unwrap().clone()[..] else { panic!("not three requests") };
    assert_eq!((ci.header("authorization"), sts.parameter("subject_token")), (Some("Bearer job"), Some("of-ci")));
    assert_eq!(iam.header("authorization"), Some("Bearer of-sts"));
    assert_eq!(serde_json::from_slice::<Value>(&iam.body).unwrap()["scope"], json!([READ_ONLY]));
}

#[test]
fn bad_credentials_get_a_sentence_that_does_not_quote_them() {
    let ((server, mut sandbox), (tokens, _)) = (guarded("none"), token_server());
    let program =
        json!({"type": "external_account", "credential_source": {"executable": {"command": "quotes-a-secret"}}});
    let cases = [
        (user(&tokens, "refuses").to_string(), "Google refused them (invalid_grant); run `gcloud auth"),
        (user(&tokens, "other").to_string(), "Cloud Storage rejected the credentials (from GOOGLE_CREDENTIALS)"),
        (r#"{"private_key": "quotes-a-secret"#.into(), "its JSON is cut short"),
        ("quotes-a-secret".into(), "neither JSON nor a file"),
        (program.to_string(), "from a program"),
        (
            json!({"type": "authorized_user", "client_id": ["quotes-a-secret"], "token_uri": tokens.url()}).to_string(),
            "missing or damaged",
        ),
    ];
    for (setting, words) in cases {
        let output = sandbox.set("GOOGLE_CREDENTIALS", &setting).run(&server.ingest()).exits(2).says(words);
        assert!(!output.stderr.contains("quotes-a-secret"), "{output}");
    }
}

#[test]
fn a_denial_names_the_permission() {
    let server = ObjectStore::serve(Service::Gcs, &four_applies().0);
    let sandbox = server.sandbox();
    server.inject(|_, _| gcs_error(403, "forbidden"));
    sandbox.run(&server.ingest()).exits(2).says("it needs storage.objects.list on the bucket");
    server.inject(|request, answer| if request.is_listing() { answer } else { gcs_error(403, "forbidden") });
    sandbox.run(&server.ingest()).exits(3).says("it needs storage.objects.get on the bucket");
    server.heal();
    sandbox.run(&server.ingest().replace("states", "other")).exits(2).says("the bucket does not exist");
    assert_eq!(sandbox.json("ingest").column("states", "downloaded"), [4]);
}

#[test]
fn a_customer_key_goes_with_the_states_that_need_it_and_never_with_a_lock() {
    let (bucket, _, ids) = four_applies();
    let (server, key) = (ObjectStore::serve(Service::Gcs, &bucket), BASE64_STANDARD.encode([7; 32]));
    let (first_encrypted, expected) = (bucket.object(&ids[2]).time.timestamp_micros(), key.clone());
    server.inject(move |request, answer| {
        let generation = request.parameter("generation").map_or(0, |number| number.parse().unwrap());
        let is_encrypted = generation >= first_encrypted && request.path.ends_with(".tfstate");
        match (is_encrypted, request.header("x-goog-encryption-key")) {
            (true, sent) if sent != Some(&expected) => gcs_error(400, "resourceIsEncryptedWithCustomerEncryptionKey"),
            (false, Some(_)) => gcs_error(400, "resourceNotEncryptedWithCustomerEncryptionKey"),
            _ => answer,
        }
    });
    let mut sandbox = server.sandbox();
    sandbox
        .run(&server.ingest())
        .exits(3)
        .says("2 versions: it is encrypted with a customer key; set GOOGLE_ENCRYPTION_KEY");
    sandbox.set("GOOGLE_ENCRYPTION_KEY", "short").run("ingest").exits(2).says("is not 32 bytes in base64");
    sandbox.set("GOOGLE_ENCRYPTION_KEY", &key).ok(&format!("{} --db new.db", server.ingest()));
    sandbox.ok("ingest");
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), [1, 2, 3, 4]);
    let has_key = |request: &Request| request.header("x-goog-encryption-key").is_some();
    assert!(!server.take_requests().iter().any(|request| has_key(request) && request.path.ends_with(".tflock")));
    sandbox.assert_nothing_shows(&[key]);
}

#[test]
fn a_download_with_no_md5_is_checked_by_its_crc32c() {
    let mut bucket = Bucket::new();
    bucket.put(KEY, "123456789");
    // The check value of CRC-32C is E3069283.
    for (crc, status) in [("4waSgw==", 0), ("AAAAAA==", 3)] {
        let server = ObjectStore::serve(Service::Gcs, &bucket);
        server.inject(move |_, answer| {
            let answer =
                answer.with_body(|body| String::from_utf8_lossy(body).replace("md5Hash", "other").into_bytes());
            answer.with_header("x-goog-hash", &format!("crc32c={crc}"))
        });
        server.sandbox().run(&server.ingest()).exits(status).says("left no older generation and no lock history");
    }
}

#[test]
fn a_working_directory_has_its_own_workspaces_and_lends_its_token_to_later_commands() {
    let mut bucket = Bucket::new();
    for key in ["app/default", "app/staging", "app/other/default", "apple/default"] {
        bucket.apply(&format!("{key}.tfstate"), "ana@laptop", State::new().put(WEB, json!({"id": key})));
    }
    let (server, sandbox) = guarded("in-the-backend");
    server.update(&bucket);
    let endpoint = format!("{}/storage/v1/", server.endpoint());
    let config = json!({"bucket": "states", "prefix": "/app", "access_token": "in-the-backend", "storage_custom_endpoint": endpoint});
    sandbox.write(
        "infra/.terraform/terraform.tfstate",
        json!({"version": 3, "backend": {"type": "gcs", "config": config}}).to_string(),
    );
    assert_eq!(sandbox.json("ingest infra").column("states", "state"), ["app/default.tfstate", "app/staging.tfstate"]);
    assert_eq!(sandbox.json("log").column("versions", "actor"), ["ana@laptop"; 2]);
    assert_eq!(sandbox.json("verify --source")["source_matched"], 2);
    sandbox.assert_database_hides(&["in-the-backend"]);
}

#[test]
fn with_versioning_off_an_overwrite_is_no_purge_and_a_lock_that_was_seen_once_names_no_later_writer() {
    let (mut bucket, mut state, _) = four_applies();
    bucket.now = chrono::Utc::now();
    let server = ObjectStore::serve(Service::Gcs, &bucket);
    let (sandbox, turned_off) = (server.sandbox(), bucket.objects[bucket.objects.len() - 2].time);
    bucket.lock(KEY, "ana@laptop", "OperationTypeApply");
    server.update(&bucket);
    sandbox.ok(&server.ingest());
    bucket.unlock(KEY);
    for size in [5, 6] {
        bucket.hide(turned_off, bucket.now);
        bucket.write(KEY, state.set(WEB, "size", size));
        server.update(&bucket);
        sandbox.run("ingest").success().says("Object Versioning is off");
    }
    assert_eq!(sandbox.json("log -n 2").column("versions", "actor"), [json!(null), json!(null)]);
    assert_eq!(sandbox.json("diagnose --all")["findings"], json!([]));
}

#[test]
fn a_gap_does_not_become_a_deletion_when_its_lock_expires() {
    let (mut bucket, _, ids) = four_applies();
    let written = bucket.object(&ids[1]).time;
    bucket.hide(written, written + chrono::TimeDelta::seconds(1));
    let server = ObjectStore::serve(Service::Gcs, &bucket);
    let sandbox = server.sandbox();
    sandbox.ok(&server.ingest());
    bucket.hide(written - chrono::TimeDelta::seconds(10), written);
    server.update(&bucket);
    assert_eq!(sandbox.json("ingest").column("states", "new_versions"), [0]);
    sandbox.ok(&format!("{} --db late.db", server.ingest()));
    assert_eq!(sandbox.json("diagnose --all --db late.db").column("findings", "confidence"), ["possible"]);
}

#[test]
fn other_json_is_not_an_empty_bucket() {
    let server = ObjectStore::serve(Service::Gcs, &Bucket::new());
    server.inject(|_, _| Response::json(json!({"message": "sign in"})));
    server.sandbox().run(&server.ingest()).exits(2).says("is not a listing of Cloud Storage");
}
