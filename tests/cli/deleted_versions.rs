//! Versions that leave the bucket: by a lifecycle rule, or by somebody's hand.

use crate::support::histories::{WEB, grow, growing};
use crate::support::*;

struct Scene {
    bucket: Bucket,
    server: ObjectStore,
    sandbox: Sandbox,
}

impl Scene {
    fn new(bucket: Bucket) -> Self {
        let server = ObjectStore::s3(&bucket);
        let sandbox = server.sandbox();
        sandbox.ok("ingest s3://states");
        Self { bucket, server, sandbox }
    }

    fn remove(&mut self, ids: &[String]) {
        ids.iter().for_each(|id| self.bucket.expire(id));
        self.server.update(&self.bucket);
    }

    /// Ingests, and returns each finding's kind, severity and status.
    fn findings(&self) -> Vec<String> {
        self.server.update(&self.bucket);
        self.sandbox.ok("ingest");
        self.sandbox.ok("verify");
        let gist = |finding: &Value| ["kind", "severity", "status"].map(|field| finding.text(field)).join(" ");
        self.sandbox.json("diagnose --all").list("findings").iter().map(gist).collect()
    }
}

#[test]
fn latest_follows_the_bucket_and_what_was_deleted_stays_readable() {
    let (bucket, ids) = growing(3);
    let mut scene = Scene::new(bucket);
    scene.remove(&ids[2..]);
    scene.sandbox.run("verify --source").exits(1).says("somebody deleted 1 version");
    assert_eq!(scene.findings(), ["version-purged high open"]);

    let sandbox = &scene.sandbox;
    let size_at =
        |version: &str| sandbox.json(&format!("show --at {version}"))["resources"][0]["attributes"]["size"].clone();
    assert_eq!([size_at("latest"), size_at("0m"), size_at(&ids[2])], [2, 2, 3]);
    assert_eq!(sandbox.json("log").column("versions", "in_source"), [false, true, true]);
    sandbox.run("diagnose --fail-on low").exits(1);
    let finding = &sandbox.json("diagnose")["findings"][0];
    assert_eq!(finding["caused_by"], Value::Null);
    sandbox.ok(&format!("ack {} --note meant", finding.text("id")));
    assert_eq!(sandbox.json("verify --source")["source_purged"], 1);
}

#[test]
fn the_next_write_is_no_lost_update_and_has_no_author_for_what_was_undone() {
    for is_noticed_first in [true, false] {
        let (bucket, ids) = growing(3);
        let mut scene = Scene::new(bucket);
        scene.remove(&ids[2..]);
        if is_noticed_first {
            scene.findings();
        }
        let mut state = State::new();
        state.serial = 2;
        scene.bucket.apply(KEY, "ana@laptop", state.put(WEB, json!({"id": "i-1", "size": 7})));
        assert_eq!(scene.findings(), ["version-purged high resolved"]);
        assert_eq!(scene.sandbox.json("diff")["changes"][0]["actor"], Value::Null);
    }
}

#[test]
fn the_oldest_versions_expire_and_one_from_the_middle_is_purged() {
    let (bucket, ids) = growing(5);
    let mut scene = Scene::new(bucket);
    scene.remove(&ids[..2]);
    assert_eq!(scene.findings(), [] as [&str; 0]);
    assert_eq!(scene.sandbox.json("verify --source")["source_expired"], 2);
    scene.remove(&ids[3..4]);
    assert_eq!(scene.findings(), ["version-purged medium open"]);
    assert_eq!(scene.sandbox.json("show")["resources"][0]["version_id"], ids[4]);
}

#[test]
fn a_key_that_is_purged_whole_is_found_alone_or_among_others() {
    for has_neighbour in [false, true] {
        let (mut bucket, _) = growing(3);
        if has_neighbour {
            grow(&mut bucket, "other.tfstate", 1);
        }
        let mut scene = Scene::new(bucket);
        scene.bucket.objects.retain(|object| !object.key.starts_with(KEY));
        assert_eq!(scene.findings(), ["version-purged high open"]);
        assert_eq!(scene.sandbox.json("states --state prod").column("states", "status"), ["missing"]);
        scene.sandbox.run("show --state prod").success().says("gone from its source");
        scene.sandbox.run("verify --source").exits(1).says("somebody deleted 3 versions");
    }
}

#[test]
fn a_listing_that_does_not_cover_a_key_says_nothing_of_it() {
    let (mut bucket, _) = growing(2);
    grow(&mut bucket, "other.tfstate", 2);
    let mut scene = Scene::new(bucket.clone());
    scene.sandbox.ok("ingest s3://states/other.tfstate");
    scene.sandbox.ok("ingest s3://states --exclude 'prod*'");
    bucket.objects.retain(|object| object.key.starts_with("other"));
    let elsewhere = ObjectStore::s3(&bucket);
    scene.sandbox.set("AWS_ENDPOINT_URL", &elsewhere.endpoint()).ok("ingest s3://states");
    assert!(!scene.sandbox.json("log").column("versions", "in_source").contains(&json!(false)));
}

#[test]
fn a_deleted_state_that_then_expires_is_not_purged() {
    let (mut bucket, _) = growing(2);
    bucket.delete(KEY);
    let mut scene = Scene::new(bucket);
    scene.bucket.objects.clear();
    assert_eq!(scene.findings(), ["state-deleted high open"]);
}

#[test]
fn deleting_a_delete_marker_or_a_bad_version_is_the_repair() {
    let (mut bucket, ids) = growing(2);
    let marker = bucket.delete(KEY);
    let mut scene = Scene::new(bucket);
    scene.remove(&[marker]);
    assert_eq!(scene.findings(), ["state-deleted high resolved"]);
    assert_eq!(scene.sandbox.json("show")["resources"][0]["version_id"], ids[1]);

    let (mut bucket, _) = growing(2);
    let mut emptied = State::new();
    emptied.serial = 2;
    bucket.lock(KEY, "ana@laptop", "state-rm");
    let bad = bucket.write(KEY, &mut emptied);
    bucket.unlock(KEY);
    let mut scene = Scene::new(bucket);
    scene.remove(&[bad]);
    assert_eq!(scene.findings(), ["version-purged low resolved", "forgotten low resolved"]);
}

#[test]
fn a_version_that_is_listed_again_is_no_longer_gone() {
    let (bucket, ids) = growing(3);
    let mut scene = Scene::new(bucket.clone());
    scene.remove(&ids[2..]);
    scene.findings();
    scene.bucket = bucket;
    assert_eq!(scene.findings(), [] as [&str; 0]);
}

#[test]
fn the_views_and_search_call_current_only_what_the_bucket_gives_now() {
    let (bucket, ids) = growing(3);
    let mut scene = Scene::new(bucket);
    let current = |scene: &Scene| {
        scene.sandbox.ok("ingest");
        let query = "SELECT from_version_id FROM v1_resources WHERE until_version_id IS NULL";
        let in_view = scene.sandbox.json(&format!("sql '{query}'")).column("rows", "from_version_id");
        for size in ["2", "3"] {
            let matches = scene.sandbox.json(&format!("search {size}"));
            let found = matches.entry("matches", "attribute", "size");
            assert_eq!(found["until_version_id"].is_null(), in_view.contains(&found["from_version_id"]), "{size}");
        }
        in_view
    };
    assert_eq!(current(&scene), [&*ids[2]]);
    scene.remove(&ids[2..]);
    assert_eq!(current(&scene), [&*ids[1]]);
    scene.sandbox.run("search 3").says("(deleted from the source)");
    scene.bucket.delete(KEY);
    scene.server.update(&scene.bucket);
    assert_eq!(current(&scene), [""; 0]);
}

#[test]
fn a_held_lock_that_one_listing_lacked_is_not_released() {
    let (mut bucket, _) = growing(2);
    let unlocked = bucket.clone();
    bucket.lock(KEY, "ana@laptop", "OperationTypeApply");
    let mut scene = Scene::new(bucket.clone());
    for listed in [unlocked, bucket] {
        scene.bucket = listed;
        scene.findings();
    }
    assert_eq!(scene.sandbox.rows("SELECT count(*) FROM v1_locks WHERE released IS NULL"), [json!([1])]);
}
