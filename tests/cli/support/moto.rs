//! moto, in a test that is `isolated`.

use serde_json::{Value, json};

use super::Sandbox;
use super::http::Response;
use super::namespace::serve;
use super::tools::installed;

pub const URL: &str = "http://127.0.0.1:5000";

/// With the DynamoDB table `locks`.
pub fn start(sandbox: &Sandbox) {
    serve(sandbox.program(installed("python/bin/moto_server")).args(["-H", "127.0.0.1", "-p", "5000"]), 5000);
    let table = json!({
        "TableName": "locks", "BillingMode": "PAY_PER_REQUEST", "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}],
    });
    call("dynamodb", "DynamoDB_20120810.CreateTable", &table);
}

/// For the services that speak JSON.
#[track_caller]
pub fn call(service: &str, target: &str, parameters: &Value) {
    let scope = format!("AWS4-HMAC-SHA256 Credential=test/20260101/us-east-1/{service}/aws4_request, Signature=none");
    assert_eq!(forward(target, &scope, parameters.to_string().as_bytes()).status, 200, "{target}");
}

pub fn forward(target: &str, authorization: &str, body: &[u8]) -> Response {
    let request = ureq::post(URL).config().http_status_as_error(false).build();
    let request = request.header("x-amz-target", target).header("authorization", authorization);
    let mut reply = request.content_type("application/x-amz-json-1.1").send(body).unwrap();
    Response::new(reply.status().as_u16(), reply.body_mut().read_to_vec().unwrap())
}
