//! Masking hides secrets, and leaves the names that an investigation runs on.

use crate::support::*;

const GROUP: &str = "aws_security_group.web";

fn group() -> Value {
    json!({"id": "sg-0123456789abcdef0", "name": "web-frontend-prod", "description": "for web-frontend-prod"})
}

fn attributes(sandbox: &Sandbox, address: &str) -> Value {
    sandbox.json(&format!("show {address}"))["resources"][0]["attributes"].clone()
}

#[test]
fn a_parameter_that_holds_a_name_masks_it_neither_in_its_own_state_nor_in_another() {
    for kind in ["String", "SecureString"] {
        let parameter = json!({"id": "/web/group", "name": "/web/group", "type": kind, "value": "web-frontend-prod"});
        let (mut bucket, mut own, mut other) = (Bucket::new(), State::new(), State::new());
        own.put(GROUP, group()).put("aws_ssm_parameter.own", parameter.clone());
        bucket.write("own.tfstate", &mut own);
        other.put("aws_security_group.copy", group());
        bucket.write("other.tfstate", &mut other);
        let sandbox = Sandbox::with(&bucket);
        assert_eq!(attributes(&sandbox, GROUP), group(), "{kind}");
        assert_eq!(attributes(&sandbox, "aws_security_group.copy"), group(), "{kind}");
        assert_eq!(attributes(&sandbox, "aws_ssm_parameter.own")["value"], masked());
    }
}

#[test]
fn a_project_id_that_is_marked_once_hides_no_id_or_image() {
    let service = json!({"id": "projects/shop-prod-417/services/api", "image": "gcr.io/shop-prod-417/api:2"});
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    state.put("google_cloud_run_service.api", service.clone());
    state.put("google_project_service.run", json!({"id": "run", "project": "shop-prod-417"}));
    bucket.write(KEY, state.mark("google_project_service.run", "project"));
    let sandbox = Sandbox::with(&bucket);
    assert_eq!(attributes(&sandbox, "google_cloud_run_service.api"), service);
    assert_eq!(attributes(&sandbox, "google_project_service.run")["project"], masked());
}

#[test]
fn an_image_beside_a_secret_in_a_helm_document_still_diffs() {
    let values =
        |tag| format!("image:\n  tag: {tag}\nauth:\n  existingSecret: redis-auth\n  password: plantedletters\n");
    let (mut bucket, mut state) = (Bucket::new(), State::new());
    for tag in ["v7", "v8"] {
        bucket.write(KEY, state.put("helm_release.redis", json!({"id": "redis", "values": [values(tag)]})));
    }
    let sandbox = Sandbox::with(&bucket);
    sandbox.assert_nothing_shows(&["plantedletters"]);
    sandbox.run("diff").success().says("tag: v7").says("tag: v8");
    assert!(attributes(&sandbox, "helm_release.redis").to_string().contains("existingSecret: redis-auth"));
}

#[test]
fn helms_copy_of_a_sensitive_value_is_masked() {
    let release = json!({
        "id": "app",
        "set_sensitive": [{"name": "db.motto", "value": "opensesame"}],
        "metadata": [{"values": r#"{"db":{"motto":"opensesame"},"replicas":3}"#}],
    });
    let mut bucket = Bucket::new();
    bucket.write(KEY, State::new().put("helm_release.app", release));
    let sandbox = Sandbox::with(&bucket);
    sandbox.assert_nothing_shows(&["opensesame"]);
    assert!(attributes(&sandbox, "helm_release.app").to_string().contains("replicas"));
}
