//! Reading needs no room to write. Each test mounts a small file system that only it can see.

use crate::support::histories::{WEB, growing};
use crate::support::sandbox::{BINARY, Output};
use crate::support::*;

/// Copies the database to `disk/`, runs `preparation`, and asks questions there.
fn assert_answers_after(sandbox: &Sandbox, preparation: &str) {
    for question in ["log", "diagnose --all", &format!("trace {WEB} size"), "search i-1", "verify"] {
        let script = format!(
            "set -e; mkdir -p disk; mount -t tmpfs -o size=2m none disk; cp tfhist.db disk/; {preparation}
             TMPDIR=$PWD/disk {BINARY} --db disk/tfhist.db --format json {question}"
        );
        let mut command = sandbox.program("unshare");
        command.env("PATH", std::env::var_os("PATH").unwrap()).args([
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            &script,
        ]);
        let answer = Output::of(question, command.spawn().unwrap()).success().stdout;
        assert_eq!(answer.replace("--db disk/tfhist.db ", ""), sandbox.ok(&format!("--format json {question}")));
    }
}

const FILL: &str = "cat /dev/zero > disk/filler 2> /dev/null || true";
const MAKE_READ_ONLY: &str = "mount -o remount,ro,bind disk";

#[test]
#[ignore = "needs unshare and a mount namespace"]
fn a_full_disk() {
    assert_answers_after(&Sandbox::with(&growing(3).0), FILL);
}

#[test]
#[ignore = "needs unshare and a mount namespace"]
fn a_read_only_mount_with_an_empty_wal() {
    assert_answers_after(&Sandbox::with(&growing(3).0), &format!("touch disk/tfhist.db-wal; {MAKE_READ_ONLY}"));
}

#[test]
#[ignore = "needs unshare and a mount namespace"]
fn versions_that_are_only_in_the_wal_are_seen_on_either() {
    let sandbox = Sandbox::with(&growing(2).0);
    // While another connection is open, a writer leaves its commits in the `-wal` file.
    let reader = rusqlite::Connection::open(sandbox.path("tfhist.db")).unwrap();
    reader.execute_batch("BEGIN; SELECT count(*) FROM versions").unwrap();
    sandbox.ingest(&growing(4).0).success();
    assert!(!sandbox.read("tfhist.db-wal").is_empty());
    for last_step in [FILL, MAKE_READ_ONLY] {
        assert_answers_after(&sandbox, &format!("cp tfhist.db-wal disk/; {last_step}"));
    }
}
