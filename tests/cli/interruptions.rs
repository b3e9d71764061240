//! What the machine does wrong: kills, a full disk, and other processes on the same database.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use crate::support::histories::{eventful, growing};
use crate::support::sandbox::{BINARY, Output};
use crate::support::*;

const SECRET: &str = "late-secret-1";

fn estate() -> Bucket {
    let mut bucket = Bucket::new();
    eventful(&mut bucket, "a.tfstate", 1, 12);
    eventful(&mut bucket, "b.tfstate", 2, 6);
    bucket
}

/// Holds back one version. The receiver hears when it is asked for, and dropping the sender lets it go.
fn hold(server: &ObjectStore, id: &str) -> (mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((ask, asked), (release, released)) = (mpsc::channel(), mpsc::channel());
    let released = Mutex::new(released);
    server.inject_at(id, move |answer| {
        ask.send(()).ok();
        released.lock().unwrap().recv().ok();
        answer
    });
    (asked, release)
}

/// An ingest that has stored the first two of four versions, and waits for the third.
fn ingest_half_way(server: &ObjectStore, sandbox: &Sandbox, ids: &[String]) -> (Child, mpsc::Sender<()>) {
    let (asked, release) = hold(server, &ids[2]);
    let mut ingest = sandbox.spawn("ingest s3://states");
    asked.recv().unwrap();
    while sandbox.statuses() != ["ok", "ok", "pending", "pending"] {
        assert!(ingest.try_wait().unwrap().is_none(), "the ingest ended without showing its progress");
    }
    (ingest, release)
}

#[test]
fn a_hundred_kills_lose_nothing() {
    let server = ObjectStore::s3(&estate());
    let new_sandbox = || {
        let mut sandbox = server.sandbox();
        sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY);
        sandbox
    };
    // Pauses make the ingest commit as it goes, so that kills fall between transactions as well as inside them.
    let served = AtomicUsize::new(0);
    server.inject(move |_, answer| {
        if served.fetch_add(1, Ordering::Relaxed) % 8 == 7 {
            std::thread::sleep(Duration::from_millis(60));
        }
        answer
    });
    let (clean, started) = (new_sandbox(), Instant::now());
    clean.ok("ingest s3://states --concurrency 2");
    let (mut whole_run, expected) = (started.elapsed(), clean.answers());

    let (mut rng, mut kills, mut was_half_done) = (fastrand::Rng::with_seed(9), 0, false);
    while kills < 100 || (!was_half_done && kills < 1000) {
        let sandbox = new_sandbox();
        for _ in 0..5 {
            let mut ingest = sandbox.spawn("ingest s3://states --concurrency 2");
            std::thread::sleep(whole_run.mul_f64(rng.f64() * rng.f64().sqrt()));
            ingest.kill().unwrap();
            if let finished @ Output { status: Some(_), .. } = Output::of("ingest", ingest) {
                finished.success();
                break;
            }
            kills += 1;
            let checked = sandbox.run("verify");
            if checked.status != Some(0) {
                checked.exits(2).says("there is no database");
            } else if !was_half_done {
                let statuses = sandbox.statuses();
                was_half_done = ["ok", "pending"].iter().all(|status| statuses.contains(&json!(status)));
            }
        }
        // The machine's load changes, and the kills have to keep spanning a whole run.
        let started = Instant::now();
        sandbox.ok("ingest s3://states --concurrency 2");
        whole_run = whole_run.max(started.elapsed());
        sandbox.assert_answers(&expected);
        sandbox.assert_database_hides(&[SECRET]);
    }
    assert!(was_half_done, "no kill fell between the first version's commit and the last's");
}

#[test]
fn kills_while_adding_evidence_lose_nothing() {
    let recording = Recording::named("healthy");
    let (clean, sandbox) = (recording.ingested(), recording.ingested());
    let started = Instant::now();
    clean.ok("evidence add evidence");
    let (whole_run, mut rng) = (started.elapsed(), fastrand::Rng::with_seed(9));
    for _ in 0..10 {
        let mut adding = sandbox.spawn("evidence add evidence");
        std::thread::sleep(whole_run.mul_f64(rng.f64() / 2.0));
        adding.kill().unwrap();
        adding.wait().unwrap();
        sandbox.ok("verify");
    }
    sandbox.ok("evidence add evidence");
    sandbox.assert_answers(&clean.answers());
}

#[test]
#[cfg(unix)]
fn ctrl_c_keeps_what_was_read() {
    let (bucket, ids) = growing(4);
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    let (ingest, release) = ingest_half_way(&server, &sandbox, &ids);
    let signal = format!("kill -INT {}", ingest.id());
    assert!(sandbox.program("/bin/sh").args(["-c", &signal]).status().unwrap().success());
    assert_ne!(Output::of("ingest", ingest).status, Some(0));
    drop(release);

    sandbox.ok("verify");
    server.take_requests();
    sandbox.ok("ingest");
    assert!(server.take_downloads().iter().all(|id| ids[2..].contains(id)));
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
}

/// A limit on file size fails writes as a full disk does, and needs no privileges.
#[test]
#[cfg(unix)]
fn a_full_disk_is_an_error_and_damages_nothing() {
    let (bucket, mut failures) = (estate(), 0);
    let expected = Sandbox::with(&bucket).answers();
    for blocks in [0, 40, 160, 320, 400, 480, 640, 800] {
        let sandbox = Sandbox::new();
        bucket.export(&sandbox.path("bucket"));
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" ingest bucket");
        let output = Output::of(&script, sandbox.program("/bin/sh").args(["-c", &script, BINARY]).spawn().unwrap());
        if output.status != Some(0) {
            output.exits(2).says("disk");
            failures += 1;
        }
        sandbox.ok("ingest bucket");
        sandbox.assert_answers(&expected);
        sandbox.assert_database_hides(&[SECRET]);
    }
    assert!(failures >= 4, "only {failures} limits were reached");
}

#[test]
fn a_second_ingest_waits_for_the_first() {
    let (bucket, ids) = growing(4);
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    let (first, release) = ingest_half_way(&server, &sandbox, &ids);
    let (mut second, mut note) = (sandbox.spawn("ingest s3://states --format json"), String::new());
    BufReader::new(second.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
    assert!(note.contains("waiting"), "{note}");
    drop(release);

    Output::of("ingest", first).success();
    assert_eq!(Output::of("ingest", second).success().json().column("states", "new_versions"), [0]);
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
}

#[test]
fn ingests_that_race_to_create_the_database_all_succeed() {
    let (bucket, sandbox) = (estate(), Sandbox::new());
    bucket.export(&sandbox.path("bucket"));
    for ingest in [(); 4].map(|()| sandbox.spawn("ingest bucket")) {
        Output::of("ingest", ingest).success();
    }
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
}

#[test]
fn queries_and_backups_work_during_an_ingest() {
    let (bucket, ids) = growing(4);
    let server = ObjectStore::s3(&bucket);
    let sandbox = server.sandbox();
    let (ingest, release) = ingest_half_way(&server, &sandbox, &ids);
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), [1, 2]);
    for line in ["states", "diagnose", "verify", "backup copy.db", "verify --db copy.db"] {
        sandbox.ok(line);
    }
    drop(release);
    Output::of("ingest", ingest).success();
    sandbox.assert_answers(&Sandbox::with(&bucket).answers());
}
