//! What S3 does wrong. After the next ingest, the database must equal a clean run's.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::histories::{grow, growing};
use crate::support::object_store::{Response, error};
use crate::support::*;

/// A server with four versions, and their ids.
fn serve() -> (ObjectStore, Vec<String>) {
    let (bucket, ids) = growing(4);
    (ObjectStore::s3(&bucket), ids)
}

#[track_caller]
fn assert_recovers(server: &ObjectStore, sandbox: &Sandbox) {
    server.heal();
    sandbox.ok("ingest s3://states");
    let clean = server.sandbox();
    clean.ok("ingest s3://states");
    sandbox.assert_answers(&clean.answers());
}

fn denied() -> Response {
    error(403, "AccessDenied", "Access Denied")
}

const PASSING_FAULTS: [fn(Response) -> Response; 3] = [
    |_| error(503, "SlowDown", "Please reduce your request rate."),
    |_| error(500, "InternalError", "We encountered an internal error."),
    Response::cut_short,
];

#[test]
fn passing_faults_are_retried_within_the_run() {
    for fault in PASSING_FAULTS {
        let ((server, _), tried) = (serve(), Mutex::new(HashSet::new()));
        server.inject(move |request, answer| {
            let is_first = tried.lock().unwrap().insert(request.version().map(str::to_owned));
            if is_first { fault(answer) } else { answer }
        });
        let sandbox = server.sandbox();
        sandbox.ok("ingest s3://states");
        assert_eq!(sandbox.statuses(), ["ok"; 4]);
        assert_recovers(&server, &sandbox);
    }
}

fn lasting_fault_leaves_one_version_pending(fault: fn(Response) -> Response, message: &str) {
    let (server, ids) = serve();
    server.inject_at(&ids[1], fault);
    let sandbox = server.sandbox();
    sandbox.run("ingest s3://states --timeout 1").exits(3).says(message);
    assert_eq!(sandbox.statuses(), ["ok", "pending", "ok", "ok"]);
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after_gap"), [false, true, false]);
    assert_recovers(&server, &sandbox);
}

#[test]
fn lasting_throttling() {
    lasting_fault_leaves_one_version_pending(PASSING_FAULTS[0], "503 SlowDown");
}

#[test]
fn throttling_gets_more_attempts_than_a_fault() {
    let ((server, ids), refusals) = (serve(), AtomicUsize::new(0));
    server.inject_at(&ids[1], move |answer| {
        if refusals.fetch_add(1, Ordering::SeqCst) < 6 { PASSING_FAULTS[0](answer) } else { answer }
    });
    server.sandbox().ok("ingest s3://states");
}

#[test]
fn a_body_that_is_always_cut_short() {
    lasting_fault_leaves_one_version_pending(Response::cut_short, "cut short");
}

#[test]
fn a_body_that_always_stalls() {
    lasting_fault_leaves_one_version_pending(Response::stalled, "--timeout");
}

#[test]
fn a_listing_with_broken_xml_is_not_taken_for_a_short_one() {
    let (server, _) = serve();
    let sandbox = server.sandbox();
    server.inject(|_, answer| answer.with_body(|xml| xml[..xml.len() / 2].to_vec()));
    sandbox.run("ingest s3://states").exits(2).says("cut short");
    assert_recovers(&server, &sandbox);
}

#[test]
fn a_version_that_expires_between_listing_and_reading_is_history() {
    let (mut bucket, ids) = growing(4);
    let server = ObjectStore::s3(&bucket);
    server.inject_at(&ids[1], |_| error(404, "NoSuchVersion", "The specified version does not exist."));
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    bucket.expire(&ids[1]);
    server.update(&bucket);
    sandbox.ok("ingest s3://states");
    assert_eq!(sandbox.statuses(), ["ok", "missing", "ok", "ok"]);

    let clean = Sandbox::with(&bucket);
    let changes = "SELECT version_id, attribute, before, after, actor, after_gap FROM v1_changes ORDER BY time";
    assert_eq!(sandbox.rows(changes), clean.rows(changes));
}

#[test]
fn an_archived_version_is_incomplete_once_and_read_when_restored() {
    let (server, ids) = serve();
    server.inject_at(&ids[0], |_| error(403, "InvalidObjectState", "The operation is not valid for the storage class"));
    let sandbox = server.sandbox();
    let first = sandbox.run("ingest s3://states").exits(3).says("restore");
    assert!(!first.stderr.contains("denied"), "{first}");
    sandbox.ok("ingest s3://states");
    assert_eq!(sandbox.statuses(), ["archived", "ok", "ok", "ok"]);
    assert_recovers(&server, &sandbox);
}

#[test]
fn one_denied_key_does_not_stop_the_others() {
    let mut bucket = Bucket::new();
    for key in ["a.tfstate", "b.tfstate", "c.tfstate"] {
        grow(&mut bucket, key, 25);
    }
    let server = ObjectStore::s3(&bucket);
    server.inject(|request, answer| if request.key.starts_with("b.") { denied() } else { answer });
    let sandbox = server.sandbox();
    for _ in 0..2 {
        sandbox.run("ingest s3://states").exits(3).says("s3:GetObjectVersion");
    }
    assert_eq!(
        sandbox.rows("SELECT DISTINCT state, status FROM v1_versions ORDER BY 1"),
        [json!(["a.tfstate", "ok"]), json!(["b.tfstate", "denied"]), json!(["c.tfstate", "ok"])]
    );
    assert_recovers(&server, &sandbox);
}

#[test]
fn one_key_that_keeps_failing_does_not_stop_the_others() {
    let mut bucket = Bucket::new();
    for key in ["a.tfstate", "b.tfstate"] {
        grow(&mut bucket, key, 12);
    }
    let server = ObjectStore::s3(&bucket);
    server.inject(|request, answer| if request.key.starts_with("a.") { PASSING_FAULTS[1](answer) } else { answer });
    let sandbox = server.sandbox();
    sandbox.run("ingest s3://states --concurrency 32").exits(3).says("500 InternalError");
    assert_eq!(sandbox.rows("SELECT DISTINCT status FROM v1_versions WHERE state = 'b.tfstate'"), [json!(["ok"])]);
    assert_recovers(&server, &sandbox);
}

#[test]
fn a_source_that_is_down_is_given_up() {
    let mut bucket = Bucket::new();
    for number in 0..200 {
        grow(&mut bucket, &format!("{number}.tfstate"), 1);
    }
    let server = ObjectStore::s3(&bucket);
    server.inject(|request, answer| if request.is_listing() { answer } else { PASSING_FAULTS[1](answer) });
    let sandbox = server.sandbox();
    sandbox.run("ingest s3://states --concurrency 64").exits(3).says("stopped reading");
    assert!(server.take_downloads().into_iter().collect::<HashSet<_>>().len() < 400);
    assert_recovers(&server, &sandbox);
}

#[test]
fn errors_name_the_missing_permission() {
    let (server, ids) = serve();
    server.inject(|_, _| denied());
    server.sandbox().run("ingest s3://states").exits(2).says("s3:ListBucketVersions");
    server.inject_at(&ids[0], |_| error(403, "AccessDenied", "User: x is not authorized to perform: kms:Decrypt"));
    server.sandbox().run("ingest s3://states").exits(3).says("kms:Decrypt");
}

#[test]
fn an_explicit_deny_is_not_answered_with_advice_to_allow_the_action() {
    let (server, _) = serve();
    let message =
        "User: x is not authorized to perform: s3:ListBucketVersions with an explicit deny in a resource-based policy";
    server.inject(move |_, _| error(403, "AccessDenied", message));
    let output = server.sandbox().run("ingest s3://states").exits(2);
    let output = output.says("a resource-based policy explicitly denies s3:ListBucketVersions");
    assert!(!output.stderr.contains("it needs"), "{output}");
}

#[test]
fn credentials_that_expire_mid_run_keep_what_was_read() {
    let (server, ids) = serve();
    server.inject_at(&ids[2], |_| error(400, "ExpiredToken", "The provided token has expired."));
    let sandbox = server.sandbox();
    sandbox.run("ingest s3://states").exits(3).says("credentials have expired");
    assert_eq!(sandbox.statuses(), ["ok", "ok", "pending", "pending"]);
    assert_recovers(&server, &sandbox);
}

#[test]
fn missing_credentials_say_how_to_give_some() {
    let (server, _) = serve();
    let mut sandbox = server.sandbox();
    sandbox.set("AWS_ACCESS_KEY_ID", "").set("AWS_SECRET_ACCESS_KEY", "");
    sandbox.run("ingest s3://states").exits(2).says("--profile");
}

#[test]
fn a_customer_key_is_sent_for_the_versions_that_need_it() {
    let key = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";
    let (server, ids) = serve();
    server.inject(move |request, answer| {
        let header = |name| request.header(&format!("x-amz-server-side-encryption-customer-{name}"));
        let needs_key = request.version().is_some_and(|id| ids[2..].iter().any(|encrypted| encrypted == id));
        match (needs_key, [header("algorithm"), header("key"), header("key-md5")]) {
            (false, [None, None, None]) => answer,
            (true, sent) if sent == ["AES256", key, "hRasmdxgYDKV3nvbahU1MA=="].map(Some) => answer,
            (true, _) => error(400, "InvalidRequest", "The object was stored using a form of Server Side Encryption."),
            (false, _) => error(400, "InvalidRequest", "The encryption parameters are not applicable to this object."),
        }
    });
    let mut sandbox = server.sandbox();
    sandbox.run("ingest s3://states").exits(3).says("AWS_SSE_CUSTOMER_KEY");
    sandbox.set("AWS_SSE_CUSTOMER_KEY", key).ok("ingest s3://states");
    assert_eq!(sandbox.statuses(), ["ok"; 4]);
    sandbox.assert_database_hides(&[key]);
}
