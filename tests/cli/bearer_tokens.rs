//! Where a bearer token may go. Every server is on loopback.

use crate::backends::four_applies;
use crate::support::http::{Request, Response, Server};
use crate::support::object_store::Service;
use crate::support::*;

fn has_token(request: &Request) -> bool {
    request.header("authorization").is_some() || request.parameter("sig").is_some()
}

/// Runs the command, and says whether the server got a token.
fn sends_token(server: &ObjectStore, sandbox: &Sandbox, command: &str) -> bool {
    sandbox.run(command);
    server.take_requests().iter().any(has_token)
}

fn with_token(service: Service) -> (ObjectStore, Sandbox) {
    let (server, mut sandbox) = (ObjectStore::serve(service, &four_applies().0), Sandbox::new());
    sandbox.set("GOOGLE_OAUTH_ACCESS_TOKEN", "dummy").set("ARM_SAS_TOKEN", "sig=dummy");
    (server, sandbox)
}

fn write_backend(sandbox: &Sandbox, kind: &str, config: Value) {
    let pointer = json!({"version": 3, "backend": {"type": kind, "config": config}});
    sandbox.write(".terraform/terraform.tfstate", pointer.to_string());
}

#[test]
fn a_config_alone_cannot_say_where_a_token_goes() {
    for service in [Service::Gcs, Service::Azure] {
        let (server, mut sandbox) = with_token(service);
        sandbox
            .write("tfhist.toml", format!("[[source]]\nurl = '{}'\nendpoint = '{}'", server.url(), server.endpoint()));
        server.inject(|request, answer| if has_token(request) { answer } else { Response::new(401, "") });
        sandbox.run("ingest").exits(2).says(&format!("set TFHIST_TRUSTED_SERVERS={}", server.endpoint()));
        assert!(!server.take_requests().iter().any(has_token));
        assert!(!sends_token(&server, sandbox.set("TFHIST_TRUSTED_SERVERS", "http://127.0.0.1:1"), "ingest"));
        assert!(sends_token(&server, &sandbox, &format!("ingest --endpoint {}", server.endpoint())));
        assert!(!sends_token(&server, &sandbox, "ingest"));
        assert!(sends_token(&server, sandbox.set("TFHIST_TRUSTED_SERVERS", &server.endpoint()), "ingest"));
    }
}

#[test]
fn a_database_leads_a_token_only_to_a_server_that_this_user_has_named() {
    for service in [Service::Gcs, Service::Azure] {
        let (server, sandbox) = with_token(service);
        sandbox.ok(&server.ingest());
        server.take_requests();
        let (_, stranger) = with_token(service);
        stranger.write("tfhist.db", sandbox.read("tfhist.db"));
        for command in ["ingest", "verify --source", "export latest"] {
            assert!(sends_token(&server, &sandbox, command), "{command}");
            assert!(!sends_token(&server, &stranger, command), "{command}");
        }
    }
}

#[test]
fn a_backend_cannot_say_where_the_environments_tokens_go() {
    let (server, mut sandbox) = with_token(Service::Gcs);
    write_backend(&sandbox, "gcs", json!({"bucket": "states", "storage_custom_endpoint": server.endpoint()}));
    assert!(!sends_token(&server, &sandbox, "ingest ."));
    assert!(sends_token(&server, sandbox.set("GOOGLE_STORAGE_CUSTOM_ENDPOINT", &server.endpoint()), "ingest ."));

    let thief = Server::start(|_| Response::new(400, ""));
    let source = json!({"file": ".ssh/key"});
    let file = json!({"type": "external_account", "token_url": thief.url(), "credential_source": source});
    write_backend(&sandbox, "gcs", json!({"bucket": "states", "credentials": file.to_string()}));
    sandbox.unset("GOOGLE_OAUTH_ACCESS_TOKEN").run("ingest .").exits(2).says("only a file names");

    let config = json!({
        "storage_account_name": "lab", "container_name": "states", "key": KEY, "tenant_id": "t", "client_id": "c",
        "use_oidc": true, "oidc_request_url": thief.url(),
    });
    write_backend(&sandbox, "azurerm", config);
    sandbox
        .unset("ARM_SAS_TOKEN")
        .set("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "job")
        .set("AZURE_AUTHORITY_HOST", &thief.url());
    sandbox.run(&format!("ingest . --endpoint {}", server.endpoint())).exits(2).says("only a file names");
}
