//! Histories that real Terraform and OpenTofu wrote: their content and their writers.

use crate::support::reference::assert_shows;
use crate::support::*;

#[test]
fn show_equals_every_stored_version() {
    for recording in Recording::all() {
        let sandbox = Sandbox::new();
        sandbox.ingest(&recording.bucket);
        for object in recording.bucket.state_versions() {
            let Some(body) = &object.body else { continue };
            let state: Value = serde_json::from_slice(body).unwrap();
            if state.get("encrypted_data").is_none() {
                let shown = sandbox.json(&format!("show --state {} --at {}", object.key, object.id));
                assert_shows(&shown, &state, &format!("{} {}", recording.name, object.id));
            }
        }
    }
}

fn assert_actors(recordings: impl Iterator<Item = Recording>) {
    let (mut named, mut all) = (0, 0);
    for recording in recordings {
        let sandbox = Sandbox::new();
        sandbox.ingest(&recording.bucket);
        let log = sandbox.json("log");
        assert_eq!(log.list("versions").len(), recording.bucket.state_versions().count());
        for step in recording.truth.list("steps") {
            for written in step.list("wrote") {
                let version = log.entry("versions", "version_id", written.text("version_id"));
                if !version["actor"].is_null() {
                    assert_eq!(version["actor"], step["actor"], "{}: {}", recording.name, step["what"]);
                    named += 1;
                }
                all += 1;
            }
        }
    }
    println!("{named} of {all} versions have an actor");
    assert!(named * 100 >= all * 80);
}

#[test]
fn most_versions_have_an_actor_and_none_the_wrong_one() {
    assert_actors(Recording::all().into_iter());
}

#[test]
fn actors_hold_with_times_in_whole_seconds() {
    assert_actors(Recording::all().into_iter().map(Recording::in_whole_seconds));
}

#[test]
fn s3_and_a_bucket_export_give_the_same_answers() {
    let recording = Recording::named("state-surgery").in_whole_seconds();
    let server = ObjectStore::s3(&recording.bucket);
    let sandbox = server.sandbox();
    sandbox.ok("ingest s3://states");
    sandbox.assert_answers(&recording.ingested().answers());
}

#[test]
fn evidence_may_arrive_before_its_versions() {
    for name in ["eks-failed-upgrade", "state-surgery", "healthy"] {
        let recording = Recording::named(name);
        let (usual, reversed) = (recording.with_evidence(), recording.laid_out());
        reversed.ok("evidence add evidence");
        reversed.ok("ingest bucket");
        reversed.assert_answers(&usual.answers());
    }
}

#[test]
fn a_trace_leads_to_the_failed_upgrade() {
    let recording = Recording::named("eks-failed-upgrade");
    let trace = recording.with_evidence().json("trace aws_eks_cluster.main version");
    assert_eq!(trace.column("changes", "after")[..4], ["1.24", "1.25", "1.26", "1.25"]);
    assert_eq!(trace["changes"][2]["version_id"], recording.truth["expected_findings"][0]["first_bad_version_id"]);
    let events = trace.column("events", "type");
    for kind in ["planned", "applied", "errored", "observed", "cloudtrail"] {
        assert!(events.contains(&kind.into()), "no {kind} in {events:?}");
    }
}
