//! What Cloud Storage and Azure must do as S3 does, on stand-ins that serve the same bucket.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::histories::WEB;
use crate::support::object_store::{Response, Service};
use crate::support::*;

const OTHERS: [Service; 3] = [Service::Gcs, Service::Azure, Service::AzureSnapshots];
const WRITERS: [&str; 4] = ["ana@laptop", "runner@ci", "lee@desk", "runner@ci"];

/// Four applies, which set the size to 1, 2, 3 and 4, each after somebody else's plan.
pub fn four_applies() -> (Bucket, State, Vec<String>) {
    let (mut bucket, mut state, mut ids) = (Bucket::new(), State::new(), Vec::new());
    for (size, who) in (1..).zip(WRITERS) {
        bucket.lock(KEY, "planner@ci", "OperationTypePlan");
        bucket.unlock(KEY);
        ids.push(bucket.apply(KEY, who, state.put(WEB, json!({"id": "i-1", "size": size}))));
    }
    (bucket, state, ids)
}

fn sizes(sandbox: &Sandbox) -> Vec<Value> {
    sandbox.json("trace aws_instance.web size").column("changes", "after")
}

fn project(list: &[Value], fields: &[&str]) -> Vec<Value> {
    list.iter().map(|entry| fields.iter().map(|field| entry[field].clone()).collect()).collect()
}

/// The changes and the findings, with nothing that names a version by its id.
fn results(service: Service, recording: &Recording) -> (Vec<Value>, Vec<Value>) {
    let server = ObjectStore::serve(service, &recording.bucket);
    server.contents().page_size = 7;
    let mut sandbox = recording.laid_out();
    server.give_access(&mut sandbox);
    sandbox.ok(&server.ingest());
    sandbox.ok("evidence add evidence");
    let query = "SELECT state, time, serial, address, attribute, action, before, after, actor, after_gap FROM v1_changes \
                 ORDER BY state, position, address, attribute";
    let changes = sandbox.json(&format!("sql '{query}'")).list("rows").to_vec();
    let fields = [
        "state",
        "kind",
        "severity",
        "confidence",
        "status",
        "addresses",
        "attribute",
        "state_value",
        "real_value",
        "caused_by",
        "recorded_by",
    ];
    (changes, project(sandbox.json("diagnose --all").list("findings"), &fields))
}

#[test]
fn every_recording_gives_the_same_changes_and_findings_from_each_service() {
    for recording in Recording::all() {
        let expected = results(Service::S3, &recording);
        assert!(!expected.0.is_empty());
        for service in [Service::Gcs, Service::Azure] {
            let (changes, findings) = results(service, &recording);
            assert_eq!(findings, expected.1, "{} from {service:?}", recording.name);
            assert_eq!(changes, expected.0, "{} from {service:?}", recording.name);
        }
    }
}

#[test]
fn snapshots_alone_give_the_same_for_a_failed_apply() {
    let recording = Recording::named("eks-failed-upgrade");
    assert_eq!(results(Service::AzureSnapshots, &recording), results(Service::S3, &recording));
}

#[test]
fn each_version_is_downloaded_once_and_keeps_its_writer_however_often_it_is_ingested() {
    for service in OTHERS {
        let (whole, ..) = four_applies();
        let server = ObjectStore::serve(service, &whole);
        let (sandbox, mut downloaded) = (server.sandbox(), 0);
        // An ingest after every single step, also in the middle of a run.
        for steps in 4..=whole.objects.len() {
            let mut so_far = whole.clone();
            so_far.objects.truncate(steps);
            server.update(&so_far);
            downloaded += sandbox.json(&server.ingest())["states"][0]["downloaded"].as_u64().unwrap();
        }
        assert_eq!((downloaded, sizes(&sandbox)), (4, vec![json!(1), json!(2), json!(3), json!(4)]), "{service:?}");
        assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "actor"), WRITERS, "{service:?}");
        assert_eq!(sandbox.json("diagnose --all")["findings"], json!([]), "{service:?}");
        server.take_requests();
        assert_eq!(sandbox.run("ingest --quiet").success().stderr, "");
        assert!(server.take_requests().iter().all(|request| request.is_listing()), "{service:?}");
        sandbox.ok("verify --source");
    }
}

#[test]
fn passing_faults_and_altered_downloads_are_tried_again() {
    let faults: [fn(Response) -> Response; 5] = [
        |_| Response::new(503, ""),
        |_| Response::new(429, ""),
        Response::cut_short,
        |answer| answer.with_body(|body| body[..body.len() - 1].to_vec()),
        |answer| {
            answer.with_body(|body| {
                body.iter().map(|byte| if *byte == b'{' || *byte == b'<' { b'[' } else { *byte }).collect()
            })
        },
    ];
    for service in OTHERS {
        for fault in faults {
            let (server, requests) = (ObjectStore::serve(service, &four_applies().0), AtomicUsize::new(0));
            server.inject(
                move |_, answer| if requests.fetch_add(1, Ordering::SeqCst) % 2 == 0 { fault(answer) } else { answer },
            );
            let sandbox = server.sandbox();
            sandbox.ok(&format!("{} --concurrency 1", server.ingest()));
            assert_eq!(sizes(&sandbox), [1, 2, 3, 4], "{service:?}");
        }
    }
}

#[test]
fn a_download_that_stays_altered_is_not_stored_and_the_next_ingest_goes_on() {
    for service in OTHERS {
        let server = ObjectStore::serve(service, &four_applies().0);
        server.inject(|_, answer| {
            answer.with_body(|body| String::from_utf8_lossy(body).replace("\"size\": 2", "\"size\": 7").into_bytes())
        });
        let sandbox = server.sandbox();
        sandbox.run(&server.ingest()).exits(3).says("does not match its checksum");
        assert_eq!(sizes(&sandbox), [1, 3, 4], "{service:?}");
        server.heal();
        assert_eq!(sandbox.json("ingest").column("states", "downloaded"), [1]);
        assert_eq!(sizes(&sandbox), [1, 2, 3, 4], "{service:?}");
    }
}

#[test]
fn a_stalled_download_is_given_up_and_tried_again() {
    for service in [Service::Gcs, Service::Azure] {
        let (server, downloads) = (ObjectStore::serve(service, &four_applies().0), AtomicUsize::new(0));
        server.inject(move |request, answer| {
            match !request.is_listing() && downloads.fetch_add(1, Ordering::SeqCst) == 0 {
                true => answer.stalled(),
                false => answer,
            }
        });
        let sandbox = server.sandbox();
        sandbox.ok(&format!("{} --timeout 1", server.ingest()));
        assert_eq!(sizes(&sandbox), [1, 2, 3, 4]);
    }
}

#[test]
fn a_page_token_that_comes_again_is_an_error() {
    type PageWithToken = fn(usize) -> String;
    let pages: [(Service, PageWithToken); 3] = [
        (Service::Gcs, |n| json!({"kind": "storage#objects", "nextPageToken": n.to_string()}).to_string()),
        (Service::Azure, |n| format!("<EnumerationResults><Blobs/><NextMarker>{n}</NextMarker></EnumerationResults>")),
        (Service::S3, |n| {
            format!(
                "<ListVersionsResult><IsTruncated>true</IsTruncated><NextKeyMarker>{n}</NextKeyMarker></ListVersionsResult>"
            )
        }),
    ];
    for (service, page) in pages {
        let (server, requests) = (ObjectStore::serve(service, &Bucket::new()), AtomicUsize::new(0));
        server.inject(move |_, _| Response::new(200, page(requests.fetch_add(1, Ordering::SeqCst) % 2)));
        server.sandbox().run(&server.ingest()).exits(2).says("it repeated a page token");
        assert_eq!(server.take_requests().len(), 3);
    }
}

#[test]
fn originals_come_back_and_a_state_is_recovered_only_from_a_fresh_ingest() {
    for service in OTHERS {
        let (mut bucket, mut state, ids) = four_applies();
        let server = ObjectStore::serve(service, &bucket);
        let sandbox = server.sandbox();
        sandbox.ok(&server.ingest());
        for (serial, id) in (1..).zip(&ids) {
            assert_eq!(sandbox.ok(&format!("export {serial}")).as_bytes(), bucket.body(id), "{service:?}");
        }
        for id in sandbox.json("log").column("versions", "version_id") {
            sandbox.ok(&format!("show --at {}", id.as_str().unwrap()));
        }
        bucket.lock(KEY, "planner@ci", "OperationTypePlan");
        bucket.unlock(KEY);
        server.update(&bucket);
        sandbox.ok("recover --to 2 -o back.tfstate");
        bucket.apply(KEY, "lee@desk", state.set(WEB, "size", 5));
        server.update(&bucket);
        sandbox.run("recover --to 2 -o late.tfstate").exits(2).says("has changed in its source since the last ingest");
        assert_eq!(sandbox.json("verify --source")["source_matched"], 4, "{service:?}");
        assert!(server.take_requests().iter().all(|request| request.method == "GET"));
    }
}

#[test]
fn a_purge_is_a_finding_and_expiry_is_none() {
    for service in OTHERS {
        let (whole, _, ids) = four_applies();
        let written = |index: usize| whole.object(&ids[index]).time;
        // A snapshot is made when its content is replaced.
        let shift = usize::from(service == Service::AzureSnapshots);
        let purged = (written(1 + shift), written(2 + shift));
        // Azure's copies of the second version from later locks stay.
        let expired = (whole.objects[0].time, written(1) + chrono::TimeDelta::seconds(5));
        for ((from, until), kinds) in [(purged, vec!["version-purged"]), (expired, vec![])] {
            let server = ObjectStore::serve(service, &whole);
            let (sandbox, mut bucket) = (server.sandbox(), whole.clone());
            sandbox.ok(&server.ingest());
            bucket.hide(from, until);
            server.update(&bucket);
            sandbox.run("verify --source").exits(i32::from(!kinds.is_empty()));
            assert_eq!(sandbox.json("ingest").column("states", "new_versions"), [0], "{service:?} {kinds:?}");
            assert_eq!(sandbox.json("diagnose --all").column("findings", "kind"), kinds, "{service:?}");
            assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "actor"), WRITERS);
        }
    }
}

#[test]
fn a_history_with_a_hole_blames_nobody_for_it_and_shows_no_deletion() {
    for service in OTHERS {
        let (mut bucket, _, ids) = four_applies();
        let shift = usize::from(service == Service::AzureSnapshots);
        bucket.hide(bucket.object(&ids[1 + shift]).time, bucket.object(&ids[2 + shift]).time);
        let server = ObjectStore::serve(service, &bucket);
        let sandbox = server.sandbox();
        sandbox.ok(&server.ingest());
        let log = sandbox.json("log");
        assert_eq!(log.column("versions", "serial"), [4, 3, 1], "{service:?}");
        let third = &log["versions"][1];
        assert!(third["after_gap"] == true && (third["actor"].is_null() || third["actor"] == WRITERS[2]), "{third}");
    }
}

#[test]
fn a_deletion_is_found_and_resolved_though_no_marker_records_it() {
    for service in [Service::Gcs, Service::Azure] {
        let (mut bucket, mut state, _) = four_applies();
        bucket.delete(KEY);
        let server = ObjectStore::serve(service, &bucket);
        let sandbox = server.sandbox();
        for _ in 0..2 {
            sandbox.ok(&server.ingest());
            let findings = sandbox.json("diagnose");
            assert_eq!(
                project(findings.list("findings"), &["kind", "status", "caused_by"]),
                [json!(["state-deleted", "open", null])]
            );
        }
        sandbox.ok("recover --to 4 -o back.tfstate");
        bucket.now = chrono::Utc::now() + chrono::TimeDelta::seconds(5);
        bucket.write(KEY, &mut state);
        server.update(&bucket);
        sandbox.ok("ingest");
        assert_eq!(
            project(sandbox.json("diagnose").list("findings"), &["kind", "status"]),
            [json!(["state-deleted", "resolved"])]
        );
        sandbox.ok("verify --source");
    }
}

#[test]
fn what_one_short_listing_suggested_is_taken_back() {
    for service in [Service::Gcs, Service::Azure] {
        for was_whole_before in [true, false] {
            let (whole, _, ids) = four_applies();
            let mut short = whole.clone();
            short.hide(whole.object(&ids[3]).time, whole.now + chrono::TimeDelta::hours(1));
            let server = ObjectStore::serve(service, &whole);
            let sandbox = server.sandbox();
            if was_whole_before {
                sandbox.ok(&server.ingest());
            }
            for bucket in [&short, &whole] {
                server.update(bucket);
                sandbox.ok(&server.ingest());
            }
            assert_eq!(sandbox.statuses(), ["ok"; 4], "{service:?} {was_whole_before}");
            assert_eq!(sandbox.json("diagnose --all")["findings"], json!([]), "{service:?} {was_whole_before}");
            assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "actor"), WRITERS);
            sandbox.ok("verify --source");
        }
    }
}

#[test]
fn a_listing_that_is_too_large_or_stalls_is_refused() {
    for service in [Service::S3, Service::Gcs] {
        let server = ObjectStore::serve(service, &Bucket::new());
        server.inject(|_, _| Response::new(200, vec![b' '; 65 << 20]));
        server.sandbox().run(&server.ingest()).exits(2).says("over the limit of 64 MiB");
        server.inject(|_, answer| answer.stalled());
        server.sandbox().run(&format!("{} --timeout 1", server.ingest())).exits(2).says("raise --timeout");
    }
}

#[test]
fn config_entries_reach_each_service_and_a_diagnosis_says_what_it_cannot_show() {
    let servers = [Service::Gcs, Service::Azure].map(|service| ObjectStore::serve(service, &four_applies().0));
    let (mut sandbox, mut config) = (Sandbox::new(), String::new());
    for (server, name) in servers.iter().zip(["google", "azure"]) {
        server.give_access(&mut sandbox);
        config += &format!(
            "[[source]]\nurl = '{}/{KEY}'\nname = '{name}'\nendpoint = '{}'\n",
            server.url(),
            server.endpoint()
        );
    }
    sandbox.write("tfhist.toml", config);
    assert_eq!(sandbox.json("ingest").column("states", "state"), ["google", "azure"]);
    sandbox.run("diagnose --state google").success().says("Soft-deleted generations");
    sandbox.run("diagnose --state azure").success().says("Azure does not record that a blob was deleted");
    sandbox.run("report --state google --format markdown -o -").success().says("deleted generations");
}

#[test]
fn a_remote_state_in_another_backend_is_followed_by_its_settings() {
    let backends = [
        (Service::Gcs, "gcs", json!({"bucket": "states", "prefix": "network/"})),
        (
            Service::Azure,
            "azurerm",
            json!({"storage_account_name": "lab", "container_name": "states", "key": "network/default.tfstate"}),
        ),
    ];
    for (service, backend, config) in backends {
        let (mut bucket, mut network, mut app) = (Bucket::new(), State::new(), State::new());
        for subnet in ["subnet-0a1b2c3d4e", "subnet-0f9e8d7c6b"] {
            bucket.apply("network/default.tfstate", "ana@laptop", network.output("subnet", subnet, false));
            app.put(
                "data.terraform_remote_state.network",
                json!({"backend": backend, "config": config, "outputs": {"subnet": subnet}}),
            );
            bucket.apply("app/default.tfstate", "runner@ci", app.put(WEB, json!({"id": "i-1", "subnet_id": subnet})));
        }
        let server = ObjectStore::serve(service, &bucket);
        let sandbox = server.sandbox();
        sandbox.ok(&server.ingest());
        let origin = &sandbox.json("blame aws_instance.web subnet_id")["attributes"][0]["came_from"][0];
        assert_eq!((origin.text("state"), origin.text("actor")), ("network/default.tfstate", "ana@laptop"));
    }
}

#[test]
fn the_empty_state_that_a_backend_writes_before_a_push_is_part_of_the_repair() {
    for service in [Service::Gcs, Service::Azure] {
        let (mut bucket, mut state, _) = four_applies();
        bucket.delete(KEY);
        let mut empty = State::new();
        empty.lineage = "made-by-init".into();
        // The recovered file has the next serial, and the push adds one.
        state.serial += 1;
        for (operation, content) in [("init", &mut empty), ("state-push", &mut state)] {
            bucket.lock(KEY, "repairer@laptop", operation);
            bucket.write(KEY, content);
            bucket.unlock(KEY);
        }
        let server = ObjectStore::serve(service, &bucket);
        let sandbox = server.sandbox();
        sandbox.ok(&server.ingest());
        let findings = project(sandbox.json("diagnose").list("findings"), &["kind", "status", "caused_by"]);
        assert_eq!(findings, [json!(["state-deleted", "resolved", null])], "{service:?}");
    }
}
