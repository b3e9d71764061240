//! Each rule has a sample that it must catch, and a look-alike that must stay visible. Names and text have their
//! own tables beside them.

mod providers;

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzEncoder;
use serde_json::{Value as Json, json};

use super::seal::SealKey;
use super::{FingerprintKey, Knowledge, Redactor, Rules};
use crate::terraform::testing::{address, check, json, path, values};
use crate::terraform::{Instance, Path, Value};

const SECRET: &str = "planted <horse> & 1";

fn blank() -> Redactor {
    Redactor::new(FingerprintKey::new(b"key"), Rules::default(), Knowledge::default())
}

fn learn(redactor: &mut Redactor, at: &str, attributes: Json, marks: &[Path]) {
    redactor.learn(&address(at), &json(&attributes.to_string()), marks);
}

/// A redactor that has met [`SECRET`] on an earlier run, and so knows it only from the database.
fn knowing() -> Redactor {
    let mut earlier = blank();
    learn(&mut earlier, "db.main", json!({"password": SECRET}), &[]);
    let stored = serde_json::to_string(&earlier.take_learned()).unwrap();
    assert!(!stored.contains("horse"));
    Redactor::new(FingerprintKey::new(b"key"), Rules::default(), serde_json::from_str(&stored).unwrap())
}

fn masked(redactor: &Redactor, at: &str, attributes: Json) -> Vec<String> {
    let instance = Instance { attributes: json(&attributes.to_string()), ..Instance::default() };
    let paths = redactor.instance(&address(at), instance).attributes.secret_paths(&Path::default());
    paths.iter().map(Path::to_string).collect()
}

#[test]
fn a_secret_name_masks_a_value_but_not_a_reference_or_setting() {
    let attributes = json!({
        "master_password": "x", "pin_token": 123456, "passwords": {"app": "x"},
        "secret_name": "db", "kms_key_id": "k", "password_length": 24, "max_token": 100, "manage_password": true,
        "secret": "arn:aws:secretsmanager:eu-west-1:1:secret:db", "authorization": "NONE", "unset_password": "",
    });
    assert_eq!(masked(&blank(), "t.a", attributes), ["master_password", "passwords.app", "pin_token"]);
    assert_eq!(masked(&blank(), "output.db_password", json!({"value": "x"})), ["value"]);
    assert!(masked(&blank(), "output.secret_name", json!({"value": "x"})).is_empty());
}

#[test]
fn the_providers_schema_masks_what_no_name_gives_away() {
    let attributes = || json!({"name": "/app/url", "value": "x"});
    assert_eq!(masked(&blank(), "aws_ssm_parameter.a", attributes()), ["value"]);
    assert_eq!(masked(&blank(), "module.m.data.aws_ssm_parameter.a", attributes()), ["value"]);
    assert!(masked(&blank(), "aws_ec2_tag.a", attributes()).is_empty());
    let nested = json!({"validator": [{"content": "x", "type": "LAMBDA"}]});
    assert_eq!(masked(&blank(), "aws_appconfig_configuration_profile.a", nested), ["validator[0].content"]);
}

#[test]
fn a_mark_in_any_version_holds_for_every_instance_of_that_resource() {
    let mut redactor = blank();
    learn(&mut redactor, "module.m[0].t.a[0]", json!({}), &[path("input.motto")]);
    let attributes = || json!({"input": {"motto": ["x"], "size": 1}});
    assert_eq!(masked(&redactor, "module.m[1].t.a[1]", attributes()), ["input.motto"]);
    assert!(masked(&redactor, "module.m[0].t.b", attributes()).is_empty());
}

#[test]
fn environment_lists_and_documents_keep_all_but_the_secret() {
    let environment = json!([{"name": "DB_PASSWORD", "value": "x"}, {"name": "DB_HOST", "value": "db"}]);
    assert_eq!(masked(&blank(), "t.a", json!({"env": environment})), ["env[0].value"]);
    let task = json!([{"image": "app:1", "environment": environment}]).to_string();
    assert_eq!(masked(&blank(), "t.a", json!({"task": task})), ["task[0].environment[0].value"]);
    let manifest = |kind| json!({"manifest": {"kind": kind, "data": {"motto": "x"}}});
    assert_eq!(masked(&blank(), "t.a", manifest("Secret")), ["manifest.data.motto"]);
    assert!(masked(&blank(), "t.a", manifest("ConfigMap")).is_empty());
}

#[test]
fn a_copy_is_found_however_it_is_wrapped() {
    let gzip = |text: &str| {
        let mut bytes = Vec::new();
        GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut bytes).unwrap();
        bytes
    };
    let wrappings = |text: &str| {
        let query: String = form_urlencoded::byte_serialize(text.as_bytes()).collect();
        json!({
            "base64": BASE64_STANDARD.encode(format!("login {text}")),
            "document": json!({"note": text}).to_string(),
            "go_json": format!("data: {}", json!(text).to_string().replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")),
            "gzip": BASE64_STANDARD.encode(gzip(text)),
            "keyed": {text: 1},
            "script": format!("login '{text}'"),
            "url": format!("https://example.com/?q={query}"),
        })
    };
    let expected = ["base64", "document.note", "go_json", "gzip", "keyed", "script", "url"];
    assert_eq!(masked(&knowing(), "t.a", wrappings(SECRET)), expected);
    assert!(masked(&knowing(), "t.a", wrappings("planted <horse> & 2")).is_empty());
}

#[test]
fn copies_of_short_common_or_public_values_stay_visible() {
    for value in ["short-1", "Production", "eu-west-1", "subnet-0123abcd"] {
        let mut redactor = blank();
        learn(&mut redactor, "t.a", json!({"input": value}), &[path("input")]);
        assert_eq!(masked(&redactor, "t.a", json!({"input": value, "copy": value})), ["input"], "{value}");
    }
}

#[test]
fn a_secret_structure_does_not_hide_its_host_elsewhere() {
    let mut redactor = blank();
    let connection = json!({"host": "db1.internal.example", "user": "reporting", "password": "only words"});
    learn(&mut redactor, "t.a", json!({"connection": connection.to_string()}), &[path("connection")]);
    assert_eq!(
        masked(&redactor, "t.b", json!({"a": "db1.internal.example", "b": "reporting", "c": "only words"})),
        ["c"]
    );
}

#[test]
fn the_users_rules_outrank_the_rest_and_masking_wins() {
    let patterns = |patterns: &[&str]| patterns.iter().map(|pattern| pattern.to_string()).collect();
    let rules = Rules { mask: patterns(&["t.note", "*.both"]), reveal: patterns(&["t.a.public_token", "both"]) };
    let redactor = Redactor::new(FingerprintKey::new(b"key"), rules, Knowledge::default());
    let attributes = || json!({"both": "x", "note": "x", "notes": "x", "public_token": "x"});
    assert_eq!(masked(&redactor, "t.a[0]", attributes()), ["both", "note"]);
    assert_eq!(masked(&redactor, "u.a", attributes()), ["both", "public_token"]);
}

#[test]
fn a_message_keeps_the_words_around_its_secrets() {
    let mut message = format!("refused {SECRET} for postgres://app:hunter22@db/orders");
    knowing().mask_text(&mut message);
    assert_eq!(message, "refused (sensitive) for postgres://app:(sensitive)@db/orders");
}

#[test]
fn masking_changes_no_digest_and_survives_storage() {
    let document = json!({"token": "x", "note": [SECRET], "size": 1}).to_string();
    let scalars = vec![Value::Null, Value::Bool(true), json("1234567"), "x".into(), SECRET.into(), (&*document).into()];
    let (key, at) = (FingerprintKey::new(b"key"), address("t.a"));
    let (unaware, mut aware) = (blank(), knowing());
    learn(&mut aware, "t.a", json!({}), &[path("marked")]);
    check(values(&["password", "marked", "plain", "$secret"], scalars), |attributes| {
        let clear = Instance { attributes, ..Instance::default() };
        let early = unaware.instance(&at, clear.clone()).into_inner();
        let late = aware.instance(&at, early.clone()).into_inner();
        let stored = serde_json::to_string(&late).unwrap();
        assert_eq!(key.of_instance(&at, &early), key.of_instance(&at, &clear));
        assert_eq!(key.of_instance(&at, &late), key.of_instance(&at, &clear));
        assert_eq!(late, *aware.instance(&at, clear), "a secret learned late is masked as one known all along");
        assert_eq!(serde_json::from_str::<Instance>(&stored).unwrap(), late);
        assert!(!stored.contains("horse"), "{stored}");
    });
}

#[test]
fn different_values_and_keys_give_different_fingerprints() {
    let key = FingerprintKey::new(b"key");
    let texts = ["null", "false", "1", r#""1""#, "[1]", "[[1]]", "[]", "{}", r#"{"a":1}"#, r#"{"b":1}"#];
    let fingerprints: std::collections::BTreeSet<_> = texts.iter().map(|text| key.of_value(&json(text))).collect();
    assert_eq!(fingerprints.len(), texts.len());
    assert_ne!(key.of_bytes(b"x"), FingerprintKey::new(b"other").of_bytes(b"x"));
}

#[test]
fn a_sealed_original_opens_only_as_itself_under_its_key() {
    let (key, other) = (SealKey::parse(&"ab".repeat(32)).unwrap(), SealKey::parse(&"cd".repeat(32)).unwrap());
    let sealed = key.seal(b"second version", b"first version", b"digest").unwrap();
    assert_eq!(key.open(&sealed, b"first version", b"digest").unwrap(), b"second version");
    assert!(key.open(&sealed, b"first version", b"another digest").is_err());
    assert!(other.open(&sealed, b"first version", b"digest").is_err() && other.id != key.id);
    assert!(SealKey::parse("abcd").is_err());
}

#[test]
fn a_studied_instance_is_masked_by_what_is_known_when_it_is_stored() {
    let name = "orders-7f3a9c21e5";
    let masked_after = |meanwhile: &dyn Fn(&mut Redactor)| {
        let mut redactor = knowing();
        learn(&mut redactor, "t.other", json!({"password": name}), &[]);
        let attributes = json!({"a": SECRET, "b": "another horse & 22", "c": "x", "d": name});
        let instance = Instance { attributes: json(&attributes.to_string()), ..Instance::default() };
        let studied = redactor.study(&address("t.a"), instance, &[]);
        meanwhile(&mut redactor);
        let paths = redactor.studied(studied).attributes.secret_paths(&Path::default());
        paths.iter().map(Path::to_string).collect::<Vec<_>>()
    };
    assert_eq!(masked_after(&|_| {}), ["a", "d"]);
    assert_eq!(masked_after(&|redactor| redactor.learn_secrets(vec!["another horse & 22".into()])), ["a", "b", "d"]);
    assert_eq!(masked_after(&|redactor| redactor.learn_marks(&address("t.a"), &[path("c")])), ["a", "c", "d"]);
    assert_eq!(masked_after(&|redactor| redactor.spare(&address("aws_s3_bucket.orders"), name)), ["a"]);
}

#[test]
fn a_studied_instance_loses_the_copies_of_its_own_secret() {
    let attributes = json(&json!({"password": SECRET, "note": format!("it is {SECRET}")}).to_string());
    let mut redactor = blank();
    let studied = redactor.study(&address("t.a"), Instance { attributes, ..Instance::default() }, &[]);
    assert!(!serde_json::to_string(&*redactor.studied(studied)).unwrap().contains("horse"));
}
