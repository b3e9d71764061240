//! The two ways to an original's secrets, `export` and `--show-sensitive`, and OpenTofu's encryption.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::TimeDelta;
use sha2::{Digest, Sha256};

use crate::support::bucket::timestamp;
use crate::support::histories::{WEB, growing};
use crate::support::*;

const PASSWORDS: [&str; 2] = ["first-password-1", "second-password-2"];

fn rotated() -> (Bucket, [String; 2]) {
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    let ids = PASSWORDS.map(|password| bucket.write(KEY, state.put(WEB, json!({"id": "i-1", "password": password}))));
    (bucket, ids)
}

/// Its source is gone, so only the sealed copies are left.
fn sealed(bucket: &Bucket) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY).ingest(bucket).success();
    fs::remove_dir_all(sandbox.path("bucket")).unwrap();
    sandbox
}

#[test]
fn export_gives_the_exact_bytes_from_the_source() {
    let (bucket, ids) = rotated();
    let sandbox = Sandbox::with(&bucket);
    assert_eq!(sandbox.ok("export 1").as_bytes(), bucket.body(&ids[0]));
    sandbox.ok("export latest -o copy.tfstate");
    assert_eq!(sandbox.json("log")["versions"][0]["sha256"], hex::encode(Sha256::digest(sandbox.read("copy.tfstate"))));

    sandbox.write(&format!("bucket/objects/{}", ids[0]), bucket.body(&ids[1]));
    sandbox.run("export 1 -o altered.tfstate").exits(2).says("SHA-256");
    assert!(!sandbox.path("altered.tfstate").exists());
    fs::remove_file(sandbox.path(&format!("bucket/objects/{}", ids[0]))).unwrap();
    sandbox.run("export 1").exits(2).says("TFHIST_SEAL_KEY");
    sandbox.run("export 1 --redacted").success().says("i-1");
}

#[test]
fn sealed_originals_outlive_the_source() {
    // Longer than one chain of deltas.
    let (bucket, ids) = growing(210);
    let sandbox = sealed(&bucket);
    for index in [0, 1, 199, 200, 209] {
        assert_eq!(sandbox.ok(&format!("export {}", ids[index])).as_bytes(), bucket.body(&ids[index]));
    }
    sandbox.ok("verify");
}

#[test]
fn a_wrong_seal_key_is_refused_by_name() {
    let (bucket, _) = rotated();
    let mut sandbox = sealed(&bucket);
    sandbox.set("TFHIST_SEAL_KEY", &SEAL_KEY.replace('0', "1"));
    sandbox.run("export 1").exits(2).says("TFHIST_SEAL_KEY is the wrong key");
    sandbox.ingest(&bucket).exits(2).says("TFHIST_SEAL_KEY is the wrong key");
    sandbox.set("TFHIST_SEAL_KEY", "short").run("export 1").exits(2).says("64 hex digits");
}

#[test]
fn show_sensitive_reads_the_originals_and_stores_nothing() {
    let (bucket, _) = rotated();
    for sandbox in [Sandbox::with(&bucket), sealed(&bucket)] {
        assert_eq!(sandbox.json("show --show-sensitive")["resources"][0]["attributes"]["password"], PASSWORDS[1]);
        assert_eq!(sandbox.json("diff --show-sensitive").column("changes", "before"), [PASSWORDS[0]]);
        assert_eq!(
            sandbox.json("trace aws_instance.web password --show-sensitive").column("changes", "after"),
            PASSWORDS
        );
        assert_eq!(
            sandbox.json("blame aws_instance.web --show-sensitive").column("attributes", "value"),
            ["i-1", PASSWORDS[1]]
        );
        sandbox.assert_database_hides(&PASSWORDS);
    }
}

#[test]
#[cfg(unix)]
fn files_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let sandbox = Sandbox::with(&rotated().0);
    sandbox.write("existing.tfstate", "");
    for line in ["export 1 -o new.tfstate", "export 1 -o existing.tfstate", "backup copy.db"] {
        sandbox.ok(line);
    }
    for name in ["tfhist.db", "new.tfstate", "existing.tfstate", "copy.db"] {
        assert_eq!(sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600, "{name}");
    }
}

#[test]
fn a_passphrase_can_come_on_a_later_run() {
    let recording = Recording::named("opentofu-encrypted");
    let (mut sandbox, passphrase) = (Sandbox::new(), recording.truth.text("passphrase"));
    sandbox.ingest(&recording.bucket).exits(3).says("TFHIST_PASSPHRASE");
    sandbox.ok("ingest");
    assert_eq!(sandbox.statuses(), [&["ok"; 3][..], &["encrypted"; 4]].concat());
    // Real key derivations are slow, so the wrong passphrase is tried on one version only.
    let first = recording.truth.text("first_encrypted_version_id");
    let until = timestamp(recording.bucket.object(first).time + TimeDelta::seconds(1));
    sandbox.set("TFHIST_PASSPHRASE", "not-the-right-passphrase");
    sandbox.run(&format!("ingest --until {until}")).exits(3).says("does not open it");

    sandbox.set("TFHIST_PASSPHRASE", "").set("PORTAL_PASSPHRASE", passphrase);
    sandbox.write("tfhist.toml", "[[source]]\nurl = 'bucket'\npassphrase_env = 'PORTAL_PASSPHRASE'");
    sandbox.ok("ingest");
    assert_eq!(
        sandbox.json("trace terraform_data.settings input.replicas").column("changes", "after"),
        [1, 2, 3, 4, 5]
    );
    assert_eq!(sandbox.json(&format!("diff {first}"))["changes"], json!([]));
    assert_eq!(sandbox.ok(&format!("export {first}")).as_bytes(), recording.bucket.body(first));
    assert_eq!(sandbox.rows("SELECT DISTINCT actor, after_gap FROM v1_versions"), [json!(["runner@ci-01", 0])]);
    sandbox.ok("verify");
    sandbox.assert_database_hides(&[passphrase]);
}

#[test]
fn other_key_providers_and_absurd_iteration_counts_are_recorded_as_encrypted() {
    let pbkdf2 =
        json!({"salt": "c2FsdA==", "iterations": 4_000_000_000_u64, "hash_function": "sha512", "key_length": 32});
    for (provider, meta, cause) in
        [("gcp_kms", json!({"ciphertext": "AAAA"}), "gcp_kms"), ("pbkdf2", pbkdf2, "iterations")]
    {
        let meta = json!({format!("key_provider.{provider}.main"): BASE64_STANDARD.encode(meta.to_string())});
        let envelope = json!({"serial": 1, "lineage": "l", "meta": meta, "encrypted_data": "A".repeat(64), "encryption_version": "v0"});
        let (mut bucket, mut sandbox) = (Bucket::new(), Sandbox::new());
        bucket.put(KEY, envelope.to_string());
        sandbox.set("TFHIST_PASSPHRASE", "a passphrase of some length").ingest(&bucket).success().says(cause);
        assert_eq!(sandbox.statuses(), ["encrypted"]);
    }
}
