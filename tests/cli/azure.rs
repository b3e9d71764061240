//! What is particular to Azure: folding, the writer in the metadata, and credentials. All on stand-ins.

use std::os::unix::fs::PermissionsExt;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::backends::four_applies;
use crate::support::histories::WEB;
use crate::support::http::{Response, Server};
use crate::support::object_store::{Service, azure_error};
use crate::support::*;

const BOTH: [Service; 2] = [Service::Azure, Service::AzureSnapshots];

fn ingested(service: Service, bucket: &Bucket) -> (ObjectStore, Sandbox) {
    let server = ObjectStore::serve(service, bucket);
    let sandbox = server.sandbox();
    sandbox.ok(&server.ingest());
    (server, sandbox)
}

/// Rewrites the XML of every listing.
fn rewrite(server: &ObjectStore, change: impl Fn(&str) -> String + Send + Sync + 'static) {
    server.inject(move |request, answer| match request.is_listing() {
        true => answer.with_body(|body| change(str::from_utf8(body).unwrap()).into_bytes()),
        false => answer,
    });
}

#[test]
fn the_versions_that_only_locking_made_cost_no_download_and_give_the_locks() {
    let (server, sandbox) = ingested(Service::Azure, &four_applies().0);
    assert_eq!(server.take_requests().iter().filter(|request| !request.is_listing()).count(), 4);
    let locks = sandbox.json("sql 'SELECT operation, unixepoch(released) - unixepoch(taken) AS seconds FROM v1_locks'");
    assert_eq!(locks.column("rows", "operation"), ["plan", "apply"].repeat(4));
    assert_eq!(locks.column("rows", "seconds"), [10, 20].repeat(4));
    sandbox.run("log").success().says("2026-03-02T09:00:30.0000000Z");
}

#[test]
fn they_are_folded_without_checksums_too() {
    let server = ObjectStore::serve(Service::Azure, &four_applies().0);
    rewrite(&server, |xml| xml.replace("Content-MD5>", "Other>"));
    let sandbox = server.sandbox();
    assert_eq!(sandbox.json(&server.ingest()).column("states", "downloaded"), [4]);
    assert_eq!(sandbox.json("trace aws_instance.web size").column("changes", "after"), [1, 2, 3, 4]);
}

#[test]
fn a_later_locker_is_not_taken_for_the_writer_of_a_version_that_has_expired() {
    for service in BOTH {
        let (mut bucket, _, ids) = four_applies();
        bucket.hide(bucket.objects[0].time, bucket.object(&ids[1]).time + chrono::TimeDelta::seconds(100));
        let log = ingested(service, &bucket).1.json("log");
        assert_eq!(
            log.column("versions", "actor"),
            [json!("runner@ci"), json!("lee@desk"), json!(null)],
            "{service:?}"
        );
        assert_eq!(log.column("versions", "time_basis"), ["bucket", "bucket", "at-or-before"]);
    }
}

#[test]
fn a_write_that_inherits_a_broken_lock_is_not_its_holders() {
    for service in BOTH {
        let (mut bucket, mut state, _) = four_applies();
        bucket.lock(KEY, "killed@ci", "OperationTypeApply");
        bucket.write(KEY, state.set(WEB, "size", 5));
        bucket.wait(3 * 3600);
        bucket.write(KEY, state.set(WEB, "size", 6));
        bucket.apply(KEY, "ana@laptop", state.set(WEB, "size", 7));
        let log = ingested(service, &bucket).1.json("log -n 3");
        // Only versions show that the lock was never released.
        let first_write = if service == Service::Azure { json!(null) } else { json!("killed@ci") };
        assert_eq!(log.column("versions", "actor"), [json!("ana@laptop"), json!(null), first_write], "{service:?}");
        assert_eq!(log["versions"][1]["actor_candidates"], json!(["killed@ci"]));
    }
}

#[test]
fn a_version_that_is_made_current_again_does_not_bring_its_old_writer() {
    let (mut bucket, _, ids) = four_applies();
    let old_lock =
        bucket.objects.iter().rfind(|object| object.time < bucket.object(&ids[1]).time).unwrap().body.clone().unwrap();
    bucket.put(KEY, bucket.object(&ids[1]).body.clone().unwrap());
    let server = ObjectStore::serve(Service::Azure, &bucket);
    let metadata = format!(
        "<Metadata><terraformlockid>{}</terraformlockid></Metadata></Blob></Blobs>",
        BASE64_STANDARD.encode(old_lock)
    );
    rewrite(&server, move |xml| xml.replace("<Metadata></Metadata></Blob></Blobs>", &metadata));
    let sandbox = server.sandbox();
    sandbox.ok(&server.ingest());
    let diagnosis = sandbox.json("diagnose");
    assert_eq!(
        (diagnosis.column("findings", "kind"), &diagnosis["findings"][0]["caused_by"]),
        (vec![json!("rollback")], &json!(null))
    );
    assert_eq!(sandbox.json("log")["versions"][0]["actor_candidates"], json!([]));
    assert_eq!(sandbox.json("sql 'SELECT count(*) AS n FROM v1_locks'").column("rows", "n"), [8]);
}

#[test]
fn with_versions_and_snapshots_together_each_write_counts_once() {
    let (bucket, ..) = four_applies();
    let (snapshots, seen) = (ObjectStore::serve(Service::AzureSnapshots, &bucket), Arc::new(Mutex::new(String::new())));
    let copy = seen.clone();
    rewrite(&snapshots, move |xml| {
        *copy.lock().unwrap() = xml
            .split_inclusive("</Blob>")
            .filter(|blob| blob.contains("<Snapshot>"))
            .map(|blob| &blob[blob.find("<Blob>").unwrap()..])
            .collect();
        xml.to_owned()
    });
    snapshots.sandbox().ok(&snapshots.ingest());
    let server = ObjectStore::serve(Service::Azure, &bucket);
    rewrite(&server, move |xml| xml.replace("<Blobs>", &format!("<Blobs>{}", seen.lock().unwrap())));
    let sandbox = server.sandbox();
    sandbox.ok(&server.ingest());
    let versions = |sandbox: &Sandbox| sandbox.json("log")["versions"].clone();
    assert_eq!(versions(&sandbox), versions(&ingested(Service::Azure, &bucket).1));
}

#[test]
fn a_blob_with_no_history_is_a_snapshot_at_each_ingest_and_says_so() {
    let (mut bucket, mut state, _) = four_applies();
    let server = ObjectStore::serve(Service::AzureSnapshots, &bucket);
    // Such an account also refuses to be asked for versions.
    server.inject(|request, answer| match request.parameter("include").is_some_and(|what| what.contains("versions")) {
        true => azure_error(400, "FeatureNotYetSupportedForHierarchicalNamespaceAccounts"),
        false => answer,
    });
    let sandbox = server.sandbox();
    for (size, new) in [(None, 1), (None, 0), (Some(5), 1)] {
        bucket.lock(KEY, "ana@laptop", "OperationTypeApply");
        if let Some(size) = size {
            bucket.write(KEY, state.set(WEB, "size", size));
        }
        bucket.unlock(KEY);
        bucket.hide(bucket.objects[0].time, bucket.now);
        server.update(&bucket);
        let output = sandbox
            .run(&format!("{} --format json", server.ingest()))
            .success()
            .says("turn on the account's blob versioning");
        assert_eq!(output.json().column("states", "new_versions"), [new]);
    }
    assert_eq!(sandbox.json("log").column("versions", "actor"), [json!(null), json!(null)]);
    assert_eq!(sandbox.json("diagnose --all")["findings"], json!([]));
    sandbox.ok("verify --source");
}

#[test]
fn a_state_that_was_deleted_with_its_snapshots_is_gone_though_a_plan_has_made_its_blob_again() {
    let (mut bucket, ..) = four_applies();
    let (server, sandbox) = ingested(Service::AzureSnapshots, &bucket);
    bucket.delete(KEY);
    bucket.lock(KEY, "planner@ci", "OperationTypePlan");
    bucket.unlock(KEY);
    server.update(&bucket);
    sandbox.ok("ingest");
    sandbox.run("diagnose").says("The state was emptied while it tracked 1 resource");
}

#[test]
fn a_sas_token_is_sent_and_never_kept_or_shown() {
    let signature = "c2VjcmV0LXNpZ25hdHVyZQ";
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    let path = format!("https://lab.blob.core.windows.net/states/{KEY}?sv=2022-11-02&sig={signature}");
    let lock =
        json!({"ID": "1", "Operation": "OperationTypeApply", "Who": "ana@laptop", "Version": "1.11.4", "Path": path});
    bucket.put(&format!("{KEY}.tflock"), lock.to_string());
    bucket.write(KEY, state.put(WEB, json!({"id": "i-1"})));
    let (server, mut sandbox) = (ObjectStore::serve(Service::Azure, &bucket), Sandbox::new());
    sandbox.set("ARM_SAS_TOKEN", &format!("?sv=2022-11-02&sig={signature}%3D")).ok(&server.ingest());
    assert!(server.take_requests().iter().all(|request| request.parameter("sig") == Some(&format!("{signature}="))));
    assert_eq!(sandbox.json("log").column("versions", "actor"), ["ana@laptop"]);
    sandbox.assert_nothing_shows(&[signature.to_owned(), BASE64_STANDARD.encode(lock.to_string())]);

    server.inject(move |_, _| {
        Response::new(403, format!("<Error><Code>AuthenticationFailed</Code><Message>{signature}</Message></Error>"))
    });
    let pasted = [
        format!("az://lab/states?sig={signature}"),
        format!("az://lab/states --endpoint {}?sig={signature}", server.endpoint()),
    ];
    for arguments in ["", &pasted[0], &pasted[1]] {
        let output = sandbox.run(&format!("ingest {arguments}")).exits(2).says("token");
        assert!(!output.to_string().split_once('\n').unwrap().1.contains(signature), "{output}");
    }
}

#[test]
fn each_entra_identity_gets_a_token_for_storage() {
    let entra = Server::start(|request| {
        let proof =
            ["client_secret", "client_assertion", "resource"].into_iter().find_map(|name| request.parameter(name));
        match (&*request.path, proof) {
            ("tenant/oauth2/v2.0/token", Some("expired")) => {
                Response::new(401, r#"{"error": "invalid_client", "error_codes": [7000222]}"#)
            }
            ("tenant/oauth2/v2.0/token", Some(proof))
                if request.parameter("scope") == Some("https://storage.azure.com/.default") =>
            {
                Response::json(json!({"access_token": format!("for-{proof}"), "expires_in": 3599}))
            }
            ("machine", Some("https://storage.azure.com")) if request.header("metadata") == Some("true") => {
                Response::json(json!({"access_token": "for-machine", "expires_in": "3599"}))
            }
            ("github", _) if request.header("authorization") == Some("Bearer job") => {
                Response::json(json!({"value": "job"}))
            }
            ("pipeline", _) if request.method == "POST" && request.parameter("api-version") == Some("7.1") => {
                Response::json(json!({"oidcToken": request.parameter("serviceConnectionId")}))
            }
            _ => Response::new(400, ""),
        }
    });
    let pipeline = format!("{}/pipeline", entra.url());
    let (machine, github) = (format!("{}/machine", entra.url()), format!("{}/github?v=2", entra.url()));
    let server = ObjectStore::serve(Service::Azure, &four_applies().0);
    let run_with = |variables: &[(&str, &str)]| {
        let mut sandbox = Sandbox::new();
        sandbox.write("token", "file\n");
        sandbox.write(
            "bin/az",
            "#!/bin/sh\n[ \"$4\" = https://storage.azure.com ] && echo '{\"accessToken\": \"for-cli\"}'",
        );
        std::fs::set_permissions(sandbox.path("bin/az"), PermissionsExt::from_mode(0o755)).unwrap();
        sandbox
            .set("AZURE_AUTHORITY_HOST", &entra.url())
            .set("ARM_TENANT_ID", "tenant")
            .set("ARM_CLIENT_ID", "client")
            .set("PATH", "none");
        for (name, value) in variables {
            sandbox.set(name, value);
        }
        sandbox.run(&server.ingest())
    };
    let cases: [(&[(&str, &str)], &str); 7] = [
        (&[("ARM_CLIENT_SECRET", "secret")], "secret"),
        (&[("ARM_USE_OIDC", "true"), ("ARM_OIDC_TOKEN", "given")], "given"),
        (&[("ARM_USE_AKS_WORKLOAD_IDENTITY", "true"), ("AZURE_FEDERATED_TOKEN_FILE", "token")], "file"),
        (
            &[
                ("ARM_USE_OIDC", "true"),
                ("ACTIONS_ID_TOKEN_REQUEST_URL", &github),
                ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job"),
            ],
            "job",
        ),
        (
            &[
                ("ARM_USE_OIDC", "true"),
                ("ARM_OIDC_REQUEST_URL", &pipeline),
                ("SYSTEM_ACCESSTOKEN", "job"),
                ("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "connection"),
            ],
            "connection",
        ),
        (&[("ARM_USE_MSI", "true"), ("ARM_MSI_ENDPOINT", &machine)], "machine"),
        (&[("PATH", "bin")], "cli"),
    ];
    for (variables, token) in cases {
        run_with(variables).success();
        assert!(
            server
                .take_requests()
                .iter()
                .all(|request| request.header("authorization") == Some(&format!("Bearer for-{token}")))
        );
    }
    run_with(&[]).exits(2).says("there are no Azure credentials");
    run_with(&[("ARM_CLIENT_SECRET", "expired")]).exits(2).says("(AADSTS7000222)");
    run_with(&[("ARM_CLIENT_CERTIFICATE_PATH", "a.pfx")]).exits(2).says("az login --service-principal");
    server.inject(|_, _| azure_error(403, "AuthorizationPermissionMismatch"));
    run_with(&[("ARM_CLIENT_SECRET", "secret")]).exits(2).says("Storage Blob Data Reader");
}

#[test]
fn an_account_whose_address_only_resource_manager_knows_needs_an_endpoint() {
    let server = ObjectStore::serve(Service::Azure, &four_applies().0);
    let mut sandbox = Sandbox::new();
    // With no credentials to be found, nothing could be sent even if the refusal were missing.
    sandbox.set("ARM_METADATA_HOSTNAME", "management.stack.example").set("ARM_USE_CLI", "false");
    sandbox.run("ingest az://lab/states").exits(2).says("names a private cloud");
    server.give_access(&mut sandbox);
    sandbox.ok(&server.ingest());

    server.inject(|_, _| Response::new(502, ""));
    sandbox.set("ARM_LOOKUP_BLOB_ENDPOINT", "true").run(&server.ingest()).exits(2).says("lookup_blob_endpoint");
}

#[test]
fn a_working_directory_has_its_own_workspaces() {
    let mut bucket = Bucket::new();
    for key in ["a b&c", "a b&cenv:staging", "a b&c.backup"] {
        bucket.apply(key, "ana@laptop", State::new().put(WEB, json!({"id": key})));
    }
    let (server, sandbox) = (ObjectStore::serve(Service::Azure, &bucket), Sandbox::new());
    let config = json!({"storage_account_name": "lab", "container_name": "states", "key": "a b&c", "sas_token": "sig=in-the-backend"});
    sandbox.write(
        ".terraform/terraform.tfstate",
        json!({"version": 3, "backend": {"type": "azurerm", "config": config}}).to_string(),
    );
    let ingested = sandbox.json(&format!("ingest . --endpoint {}/lab", server.endpoint()));
    assert_eq!(ingested.column("states", "state"), ["a b&c", "a b&cenv:staging"]);
    assert_eq!(sandbox.json("verify --source")["source_matched"], 2);
    sandbox.assert_database_hides(&["in-the-backend"]);
}

#[test]
fn an_upload_that_replaces_a_runs_write_is_not_that_runs() {
    let (bucket, mut state, _) = four_applies();
    let (server, sandbox) = ingested(Service::AzureSnapshots, &bucket);
    let mut later = bucket.clone();
    for size in [5, 6] {
        later.write(KEY, state.set(WEB, "size", size));
        later.hide(bucket.now, later.now);
        server.update(&later);
        assert_eq!([0, 1].map(|_| sandbox.json("ingest")["states"][0]["new_versions"].clone()), [1, 0]);
    }
    let log = sandbox.json("log -n 3");
    assert_eq!(log.column("versions", "actor"), [json!(null), json!(null), json!("runner@ci")]);
    assert_eq!(log.column("versions", "time_basis"), ["at-or-before", "at-or-before", "bucket"]);
    assert_eq!(sandbox.json("diagnose --all")["findings"], json!([]));
}

#[test]
fn a_plan_adds_no_version_to_a_blob_with_no_checksum() {
    let (mut bucket, _, ids) = four_applies();
    bucket.hide(bucket.objects[0].time, bucket.now);
    let server = ObjectStore::serve(Service::AzureSnapshots, &bucket);
    rewrite(&server, |xml| xml.replace("Content-MD5>", "Other>"));
    let sandbox = server.sandbox();
    sandbox.ok(&server.ingest());
    bucket.lock(KEY, "planner@ci", "OperationTypePlan");
    bucket.unlock(KEY);
    server.update(&bucket);
    assert_eq!(sandbox.json("ingest").column("states", "new_versions"), [0]);
    assert_eq!(sandbox.ok("export latest").as_bytes(), bucket.body(&ids[3]));
    sandbox.ok("verify --source");
}

#[test]
fn a_deletion_has_a_window_and_a_second_one_is_a_finding_of_its_own() {
    let (mut bucket, _, ids) = four_applies();
    let (server, sandbox) = ingested(Service::Azure, &bucket);
    for is_deleted in [true, false, true] {
        if is_deleted {
            bucket.delete(KEY);
        } else {
            bucket.put(KEY, bucket.object(&ids[3]).body.clone().unwrap());
        }
        server.update(&bucket);
        sandbox.ok("ingest");
    }
    let diagnosis = sandbox.json("diagnose");
    assert_eq!(diagnosis.column("findings", "kind"), ["state-deleted"; 2]);
    diagnosis.entry("findings", "status", "open");
    let began = &diagnosis.entry("findings", "status", "resolved")["began"];
    assert_eq!(began.text("earliest").parse(), Ok(bucket.object(&ids[3]).time));
    sandbox.run("diagnose").says("the object was deleted, at this time or earlier");
}

#[test]
fn a_listing_that_lacks_the_current_blob_leaves_no_deletion_behind() {
    for service in [Service::Azure, Service::AzureSnapshots] {
        let server = ObjectStore::serve(service, &four_applies().0);
        let sandbox = server.sandbox();
        for _ in 0..2 {
            rewrite(&server, |xml| match xml.rfind("<Blob>").zip(xml.rfind("</Blobs>")) {
                Some((start, end)) => [&xml[..start], &xml[end..]].concat(),
                None => xml.to_owned(),
            });
            sandbox.ok(&server.ingest());
            assert!(sandbox.json("log").column("versions", "status").contains(&json!("deleted")), "{service:?}");
            server.heal();
            sandbox.ok(&server.ingest());
            assert_eq!(sandbox.json("diagnose --all")["findings"], json!([]), "{service:?}");
            sandbox.ok("verify");
        }
    }
}
