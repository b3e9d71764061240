//! A database of format 2 or later opens, whole, in this release.

use std::fs;

use crate::backends::four_applies;
use crate::git::{Checkout, FILE, INGEST, sized};
use crate::support::object_store::Service;
use crate::support::*;

const FIXTURES: [&str; 2] = ["format-2.db", "format-3.db"];

/// What each fixture was made by.
fn made_today() -> Sandbox {
    let checkout = Checkout::new();
    for size in [1, 2] {
        checkout.commit("ana", FILE, sized(size));
    }
    let mut sandbox = checkout.sandbox;
    sandbox.set("TFHIST_SEAL_KEY", SEAL_KEY).ok(&format!("{INGEST} --as git"));
    let s3 = ObjectStore::s3(&crate::promises::bucket());
    sandbox.ok(&s3.ingest());
    for (service, name) in [(Service::Gcs, "gcs"), (Service::Azure, "azure")] {
        let (mut bucket, _, ids) = four_applies();
        let server = ObjectStore::serve(service, &bucket);
        server.give_access(&mut sandbox);
        sandbox.ok(&format!("{} --as {name}", server.ingest()));
        bucket.hide(bucket.object(&ids[1]).time, bucket.object(&ids[2]).time);
        server.update(&bucket);
        sandbox.ok(&server.ingest());
    }
    let evidence = fixture("incidents/eks-failed-upgrade/evidence");
    let log = "006-20261225T104640Z-apply.jsonl";
    for file in [log, "005-20261225T104626Z.plan.json", "cloudtrail.json"] {
        sandbox.write(file, fs::read(evidence.join(file)).unwrap());
        let flags = if file == log { "--commit 0123abcd --actor lee" } else { "" };
        sandbox.ok(&format!("evidence add {file} {flags}"));
    }
    let purge = sandbox.json("diagnose --state gcs");
    sandbox.ok(&format!("ack {} --by ana --note tidied", purge.entry("findings", "kind", "version-purged").text("id")));
    sandbox
}

#[test]
fn it_answers_as_a_new_one_does_and_is_left_as_it_is() {
    let today = made_today();
    today.keep_database_as(FIXTURES[FIXTURES.len() - 1]);
    for name in FIXTURES {
        answers_as(&today, name);
    }
}

fn answers_as(today: &Sandbox, name: &str) {
    let released = Sandbox::with_database(name);
    released.assert_answers(&today.answers());
    let questions = [
        ("diagnose --all", "findings", ["id", "kind", "acknowledged", "commit"]),
        ("log", "versions", ["in_source", "actor_basis", "commit", "triggered_by"]),
    ];
    for (command, list, fields) in questions {
        let [then, now] = [&released, today].map(|sandbox| sandbox.json(command));
        assert_eq!(fields.map(|field| then.column(list, field)), fields.map(|field| now.column(list, field)));
    }
    assert_eq!(released.read("tfhist.db"), fs::read(fixture(name)).unwrap(), "reading changed the file");
}

#[test]
fn it_gives_its_originals_and_can_grow() {
    FIXTURES.into_iter().for_each(gives_originals_and_grows);
}

fn gives_originals_and_grows(name: &str) {
    let (mut sandbox, (mut bucket, mut state, ids)) = (Sandbox::with_database(name), four_applies());
    assert_eq!(sandbox.ok("export 2 --state azure").as_bytes(), bucket.body(&ids[1]));
    assert_eq!(sandbox.ok("export 1 --state git").as_bytes(), sized(1));
    let head = sandbox.json("verify").text("journal_head").to_owned();
    bucket.apply(KEY, "lee@desk", &mut state);
    for service in [Service::Gcs, Service::Azure] {
        let server = ObjectStore::serve(service, &bucket);
        server.give_access(&mut sandbox);
        let ingested = sandbox.json(&server.ingest());
        assert_eq!(
            (ingested.column("states", "versions"), ingested.column("states", "downloaded")),
            (vec![json!(5)], vec![json!(1)])
        );
    }
    sandbox.ok(&format!("verify --head {head}"));
}
