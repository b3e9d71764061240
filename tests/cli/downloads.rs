//! A download is recorded only if it is the version that the bucket listed.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use crate::support::histories::growing;
use crate::support::object_store::Response;
use crate::support::*;

const INGEST: &str = "ingest s3://states";

fn half(answer: Response) -> Response {
    answer.with_body(|body| body[..body.len() / 2].to_vec())
}

fn proxys_page(answer: Response) -> Response {
    answer.with_body(|_| b"<html><body>Please sign in to the network.</body></html>".to_vec())
}

/// Still a state, and of the same size.
fn other_digit(answer: Response) -> Response {
    answer.with_body(|body| String::from_utf8_lossy(body).replace("i-1", "i-7").into_bytes())
}

const DAMAGES: [fn(Response) -> Response; 3] = [half, proxys_page, other_digit];

#[test]
fn a_damaged_download_is_tried_again_within_the_run() {
    for damage in DAMAGES {
        let (bucket, ids) = growing(3);
        let (server, is_first) = (ObjectStore::s3(&bucket), AtomicBool::new(true));
        server.inject_at(
            &ids[1],
            move |answer| if is_first.swap(false, Ordering::SeqCst) { damage(answer) } else { answer },
        );
        let sandbox = server.sandbox();
        sandbox.ok(INGEST);
        sandbox.assert_answers(&Sandbox::with(&bucket).answers());
    }
}

#[test]
fn a_version_that_always_comes_damaged_stays_pending_until_it_comes_whole() {
    for (damage, cause) in DAMAGES.into_iter().zip(["another size", "another size", "checksum"]) {
        let (bucket, ids) = growing(3);
        let server = ObjectStore::s3(&bucket);
        server.inject_at(&ids[1], damage);
        let sandbox = server.sandbox();
        sandbox.run(INGEST).exits(3).says(cause);
        assert_eq!(sandbox.statuses(), ["ok", "pending", "ok"]);

        server.heal();
        sandbox.ok(INGEST);
        sandbox.assert_answers(&Sandbox::with(&bucket).answers());
    }
}

#[test]
fn wrong_bytes_are_refused_though_nothing_else_is_new() {
    let (bucket, ids) = growing(3);
    let mut earlier = bucket.clone();
    earlier.expire(&ids[2]);
    let server = ObjectStore::s3(&earlier);
    let sandbox = server.sandbox();
    sandbox.ok(INGEST);
    server.update(&bucket);
    server.inject_at(&ids[2], other_digit);
    sandbox.run(INGEST).exits(3).says("checksum");
    server.inject_at(&ids[2], |answer| answer.with_header("x-amz-version-id", "another"));
    sandbox.run(INGEST).exits(3).says("another version");
    server.heal();
    sandbox.run(INGEST).success().says("Read 1 version that an earlier ingest left unread");
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
}

#[test]
fn bytes_that_nothing_could_prove_wrong_are_read_once_more_and_replaced() {
    let (mut bucket, _) = growing(3);
    // A lock that matches its ETag would prove them wrong.
    bucket.objects.retain(|object| object.key == KEY);
    let server = ObjectStore::s3(&bucket);
    server.inject(|request, answer| if request.key == KEY { other_digit(answer) } else { answer });
    let sandbox = server.sandbox();
    sandbox.run(INGEST).success().says("3 downloads did not match the MD5");
    server.heal();
    sandbox.ok(INGEST);
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
    sandbox.ok("verify --source");
    assert_eq!(sandbox.json(INGEST).column("states", "downloaded"), [0]);
}

#[test]
fn the_checksum_that_s3_keeps_is_asked_for_and_checked() {
    let (mut bucket, ids) = growing(2);
    bucket.objects.iter_mut().for_each(|object| object.etag += "-2");
    let checksum = BASE64_STANDARD.encode(Sha256::digest(bucket.body(&ids[1])));
    let server = ObjectStore::s3(&bucket);
    server.inject_at(&ids[1], move |answer| other_digit(answer).with_header("x-amz-checksum-sha256", &checksum));
    let sandbox = server.sandbox();
    sandbox.run(INGEST).exits(3).says("checksum");
    assert_eq!(sandbox.statuses(), ["ok", "pending"]);
    let requests = server.take_requests();
    let download = requests.iter().find(|request| request.version() == Some(&ids[1])).unwrap();
    assert_eq!(download.header("x-amz-checksum-mode"), Some("ENABLED"));
}

#[test]
fn etags_that_only_look_like_md5_are_no_fault() {
    let (mut bucket, _) = growing(4);
    for (number, object) in bucket.objects.iter_mut().enumerate() {
        object.etag = format!("{number:032}");
    }
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    sandbox.ok(INGEST);
    assert_eq!(sandbox.statuses(), ["ok"; 4]);
    assert_eq!([0, 1].map(|_| sandbox.json(INGEST)["states"][0]["downloaded"].clone()), [4, 0]);
}

#[test]
fn the_etag_of_a_version_under_a_kms_key_is_no_checksum() {
    let (mut bucket, ids) = growing(3);
    bucket.objects.iter_mut().find(|object| object.id == ids[2]).unwrap().etag = "0".repeat(32);
    let server = ObjectStore::s3(&bucket);
    server.inject_at(&ids[2], |answer| answer.with_header("x-amz-server-side-encryption", "aws:kms"));
    let sandbox = server.sandbox();
    sandbox.ok(INGEST);
    assert_eq!(sandbox.statuses(), ["ok"; 3]);
}

#[test]
fn a_file_of_an_export_that_is_cut_short_is_read_once_it_is_whole() {
    let (bucket, ids) = growing(3);
    let sandbox = Sandbox::new();
    bucket.export(&sandbox.path("bucket"));
    sandbox.write(&format!("bucket/objects/{}", ids[1]), &bucket.body(&ids[1])[..100]);
    sandbox.run("ingest bucket").exits(3).says("another size");
    sandbox.ingest(&bucket).success();
    assert_eq!(sandbox.statuses(), ["ok"; 3]);
}

#[test]
fn a_proxys_not_found_leaves_the_version_pending() {
    for page in ["<html><body>Not Found</body></html>", ""] {
        let (bucket, ids) = growing(3);
        let server = ObjectStore::s3(&bucket);
        server.inject_at(&ids[1], move |_| Response::new(404, page));
        let sandbox = server.sandbox();
        sandbox.run(INGEST).exits(3).says("may be a proxy's");
        assert_eq!(sandbox.statuses(), ["ok", "pending", "ok"]);
    }
}
